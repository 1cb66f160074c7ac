//! What a parser knows before a reply starts: the format, the thought's markers and the tools.

use std::sync::{Arc, OnceLock};

use super::scan::{self, Match, Matches, Names, Scan};
use crate::base::byte_set::ByteSet;
use crate::base::document::Document;
use crate::base::error::Result;
use crate::frontend::request::written::Draft;
use crate::recognizer::json::Machine;
use crate::recognizer::notation::translation::Translation;
use crate::recognizer::notation::{self, Notation};
use crate::turn::format::Layout;
use crate::turn::format::phrase::Phrase;
use crate::turn::tools::{Thought, definition, schema_options};
use crate::{JsonSchemaOptions, KeyOrder, ToolOptions};

#[derive(Default)]
pub(super) struct Setup {
    pub thought: Thought,
    /// `None` if a reply is only a thought and text.
    pub calls: Option<CallSetup>,
}

pub(super) struct CallSetup {
    pub layout: Arc<Layout>,
    notation: Arc<Notation>,
    /// `None` if any name will do.
    tools: Option<Tools>,
    /// The ways for text to end and calls to follow. A constrained answer has none.
    after_text: Vec<Phrase>,
    /// The bytes at which text may give way to a marker.
    pub marker_starts: ByteSet,
}

pub(super) struct Tools {
    names: Vec<String>,
    /// In the order of the names.
    guides: Vec<Guide>,
    options: JsonSchemaOptions,
}

/// A tool's schema, which gives untyped values their types.
struct Guide {
    schema: String,
    is_strict: bool,
    /// PERF: compiled when the tool is first called, since most never are.
    machine: OnceLock<Option<Arc<Machine>>>,
}

/// The start of a call, up to its arguments.
pub(super) struct Head {
    pub found: Match,
    /// Which of the format's calls it is.
    pub template: usize,
}

impl Setup {
    pub fn new(tools: Option<&str>, options: &ToolOptions) -> Result<Self> {
        let tools = tools.map(|json| Tools::new(json, options)).transpose()?;
        Ok(Self::with_tools(tools, options))
    }

    pub fn with_tools(tools: Option<Tools>, options: &ToolOptions) -> Self {
        let layout = options.format.0.clone();
        let mut calls = CallSetup {
            notation: layout.notation(),
            tools,
            after_text: if options.answer.is_some() { Vec::new() } else { layout.after_preamble() },
            marker_starts: ByteSet::EMPTY,
            layout,
        };
        calls.marker_starts = (0..=u8::MAX).filter(|&byte| calls.may_start_marker(byte)).collect();
        Self { thought: options.thought(), calls: Some(calls) }
    }

    pub fn scan<'a>(&'a self, text: &'a [u8]) -> Scan<'a> {
        match &self.calls {
            Some(calls) => calls.scan(text),
            None => Scan::new(text, Names::Any, None),
        }
    }
}

impl CallSetup {
    fn scan<'a>(&'a self, text: &'a [u8]) -> Scan<'a> {
        let names = self.tools.as_ref().map_or(Names::Any, |tools| Names::Only(&tools.names));
        Scan::new(text, names, self.layout.id_length)
    }

    fn may_start_marker(&self, byte: u8) -> bool {
        let text = [byte];
        let mut scan = self.scan(&text);
        let closes = scan.any_of(&self.layout.text.close, &scan::start()).iter().any(|m| m.end > 0);
        self.head_after_text(&mut scan).is_some() || closes || scan.is_cut_short
    }

    /// The first call of a turn that has no text.
    pub fn head_at_start(&self, scan: &mut Scan<'_>, from: &Matches) -> Option<Head> {
        let mut starts = from.clone();
        if let Some(preamble) = &self.layout.preamble {
            let opened = scan.any_of(&preamble.open, from);
            starts.extend(scan.any_of(&preamble.close, &opened));
        }
        self.head_after(&self.layout.open, scan, &starts)
    }

    pub fn head_after_text(&self, scan: &mut Scan<'_>) -> Option<Head> {
        let starts = scan.any_of(&self.after_text, &scan::start());
        self.head_after(&self.layout.open, scan, &starts)
    }

    pub fn head_after(
        &self,
        leads: &[Phrase],
        scan: &mut Scan<'_>,
        from: &Matches,
    ) -> Option<Head> {
        let (starts, mut heads) = (scan.any_of(leads, from), Vec::new());
        for (template, call) in self.layout.calls.iter().enumerate() {
            heads.extend(
                scan.phrase(&call.head, &starts).into_iter().map(|found| (found, template)),
            );
        }
        scan::longest(heads).map(|(found, template)| Head { found, template })
    }

    /// A reader for the arguments of one call.
    pub fn translation(&self, name: &str) -> Translation {
        let tools = self.tools.as_ref().filter(|_| self.layout.syntax.needs_types());
        let guide = tools.and_then(|tools| tools.machine(name, &self.notation));
        Translation::new(self.notation.clone(), guide)
    }
}

impl Tools {
    fn new(json: &str, options: &ToolOptions) -> Result<Self> {
        let document = Document::parse(0, "", json, &options.schema.limits)?;
        let all = definition::read(document.root())?;
        // An output that no grammar held may have its keys in any order, and a keyword that cannot
        // be enforced says nothing of types.
        let schema = options.schema.clone().key_order(KeyOrder::Any).lenient(true);
        let mut tools = Self { names: Vec::new(), guides: Vec::new(), options: schema };
        for tool in options.choice.callable(&all)? {
            let (schema, is_strict) = (tool.schema()?.into_owned(), tool.is_strict()?);
            tools.names.push(tool.name.to_string());
            tools.guides.push(Guide { schema, is_strict, machine: OnceLock::new() });
        }
        Ok(tools)
    }

    /// `None` for a schema that does not compile, whose types are then guessed.
    fn machine(&self, name: &str, notation: &Notation) -> Option<Arc<Machine>> {
        let guide = &self.guides[self.names.iter().position(|known| known == name)?];
        let compile = || {
            let options = &schema_options(&self.options, guide.is_strict);
            let compiled = Draft::new(&guide.schema, options)?.compile(notation, options)?;
            notation::byte_machine(compiled.schema).map(Arc::new)
        };
        guide.machine.get_or_init(|| compile().ok()).clone()
    }
}
