//! Reads a grammar line by line, and the head of each definition.

use rustc_hash::FxHashMap;

use super::{Definition, Definitions, Expression, Form, Name, OUTERMOST, Scope, ScopeId};
use crate::JsonSchemaOptions;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::source::{Source, Span};
use crate::base::work::Work;
use crate::frontend::lark::dialect::{Clue, LarkDialect};

/// `dialect` chooses only whose `common` terminals are imported.
pub(in crate::frontend::lark) fn read<'a>(
    source: Source<'a>,
    dialect: LarkDialect,
    options: &'a JsonSchemaOptions,
    work: &mut Work,
) -> Result<Definitions<'a>> {
    let mut reader = Reader {
        source,
        dialect,
        options,
        work,
        definitions: Definitions { scopes: vec![Scope::default()], ..Definitions::default() },
        file: File { namespace: 0, scope: OUTERMOST, imported_at: None, is_library: false },
        namespaces: 1,
        modules: FxHashMap::default(),
        open_modules: Vec::new(),
        current: "",
    };
    reader.lines(0)?;
    reader.expect_end()?;
    Ok(reader.definitions)
}

/// Reading a grammar inside another takes the stack of several brackets, so it nests as many deep.
pub(super) const DEPTH_OF_A_GRAMMAR: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    New,
    Override,
    Extend,
}

/// The grammar that is being read: the whole text, one nested in it, or one that it imports.
#[derive(Clone)]
pub(super) struct File {
    pub namespace: u32,
    pub scope: ScopeId,
    /// The place in the main text that stands for every place in another.
    pub imported_at: Option<Span>,
    /// Whether it is one of our own, whose syntax says nothing of the author's dialect.
    pub is_library: bool,
}

pub(super) struct Reader<'a, 'w> {
    pub source: Source<'a>,
    pub dialect: LarkDialect,
    pub options: &'a JsonSchemaOptions,
    pub work: &'w mut Work,
    pub definitions: Definitions<'a>,
    pub file: File,
    pub namespaces: u32,
    /// The namespace of each grammar that has been read, by its importer's namespace and its name.
    pub modules: FxHashMap<(Option<u32>, String), u32>,
    pub open_modules: Vec<String>,
    /// The name that is being defined.
    pub current: &'a str,
}

impl<'a> Reader<'a, '_> {
    /// Reads definitions and directives, up to the end of the text or of a nested grammar.
    pub fn lines(&mut self, depth: usize) -> Result<()> {
        loop {
            self.skip_lines();
            match self.source.peek() {
                None | Some('}') => return Ok(()),
                Some('%') => self.directive(depth)?,
                Some(_) => self.definition(Change::New, depth)?,
            }
            self.skip_space();
            if !matches!(self.source.peek(), None | Some('\r' | '\n' | '}')) {
                return Err(self.source.expected("the end of the line"));
            }
        }
    }

    pub fn expect_end(&self) -> Result<()> {
        self.source.peek().map_or(Ok(()), |_| Err(self.source.expected("a definition")))
    }

    pub fn definition(&mut self, change: Change, depth: usize) -> Result<()> {
        // These modifiers shape the parse tree, and not the language.
        while self.eat("!") || self.eat("?") {}
        let (name, span) = self.name()?;
        self.current = name.text;
        let mut definition = self.blank_definition();
        if self.eat("::") {
            self.expect("_")?;
            self.note(Clue::NeedsLlguidance, "a parametric rule", span.start);
            definition.is_parametric = true;
        }
        if !name.is_terminal() && self.eat("{") {
            self.note(Clue::NeedsLark, "a template", span.start);
            definition.parameters = self.list("}", |reader| Ok(reader.name()?.0.text))?;
        }
        if self.eat(".") {
            self.note(Clue::NeedsLark, "a priority", span.start);
            let sign = if !self.eat("+") && self.eat("-") { -1 } else { 1 };
            definition.priority = sign * i32::try_from(self.count()?).unwrap_or(i32::MAX);
        }
        if self.eat("[") {
            self.note(Clue::NeedsLlguidance, "a rule's options", self.source.offset - 1);
            if name.is_terminal() {
                let error = self.invalid(span.start, "only a rule takes options");
                return Err(error.with_help("write its name in lower case"));
            }
            definition.options = Some(self.rule_options(depth)?.into());
        }
        self.expect(":")?;
        definition.body = Some(self.choice(depth, false)?);
        self.define(name, span, definition, change)
    }

    pub fn blank_definition(&self) -> Definition<'a> {
        let is_imported = self.file.imported_at.is_some();
        Definition { scope: self.file.scope, is_imported, ..Definition::default() }
    }

    pub fn define(
        &mut self,
        name: Name<'a>,
        span: Span,
        mut definition: Definition<'a>,
        change: Change,
    ) -> Result<()> {
        match (self.definitions.named.remove(&name), change) {
            (Some(_), Change::New) => {
                let message = format!("`{}` is defined twice", name.text);
                let error = self.source.error(ErrorKind::Invalid, span, &message);
                return Err(error.with_help("use `%override` or `%extend`"));
            }
            (None, Change::Override | Change::Extend) => {
                return Err(self.definitions.undefined(self.source, name, &span));
            }
            (Some(Definition { body: Some(earlier), priority, options, .. }), Change::Extend) => {
                let mut branches = match earlier.form {
                    Form::Choice(branches) => branches,
                    _ => vec![earlier],
                };
                branches.extend(definition.body);
                let body = Expression { form: Form::Choice(branches), span: self.place(span) };
                let options = definition.options.or(options);
                definition = Definition { body: Some(body), priority, options, ..definition };
            }
            _ => {}
        }
        self.definitions.named.insert(name, definition);
        Ok(())
    }

    /// Skips blanks, comments and escaped line breaks, up to the end of the line.
    pub fn skip_space(&mut self) {
        loop {
            self.source.take_while(|character| matches!(character, ' ' | '\t'));
            let mut ahead = self.source;
            if ahead.eat("//") || ahead.eat("#") {
                ahead.take_while(|character| character != '\n');
            } else if !ahead.eat("\\") || {
                ahead.take_while(|character| matches!(character, ' ' | '\r'));
                !ahead.eat("\n")
            } {
                return;
            }
            self.source = ahead;
        }
    }

    pub fn skip_lines(&mut self) {
        self.skip_space();
        while !self.source.take_while(char::is_whitespace).is_empty() {
            self.skip_space();
        }
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        self.skip_space();
        self.source.eat(expected)
    }

    pub fn expect(&mut self, expected: &str) -> Result<()> {
        self.skip_space();
        self.source.expect(expected)
    }

    pub fn name(&mut self) -> Result<(Name<'a>, Span)> {
        self.skip_space();
        let start = self.source.offset;
        if !self.source.peek().is_some_and(starts_name) {
            return Err(self.source.expected("a name"));
        }
        loop {
            self.source.take_while(|c| starts_name(c) || c.is_ascii_digit());
            // The hyphen in `rule-> alias` belongs to the arrow.
            if self.source.rest().starts_with("->") || !self.source.eat("-") {
                let name = Name { namespace: self.file.namespace, text: self.source.since(start) };
                return Ok((name, start..self.source.offset));
            }
            self.note(Clue::SuggestsLlguidance, "a hyphen in a name", start);
        }
    }

    pub fn count(&mut self) -> Result<u32> {
        self.skip_space();
        self.source.number()?.ok_or_else(|| self.source.expected("a count"))
    }

    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            self.source.count_item()?;
            items.push(item(self)?);
        }
        self.expect(close).map(|()| items)
    }

    /// Where a later error about this part of the current text points.
    pub fn place(&self, span: Span) -> Span {
        self.file.imported_at.clone().unwrap_or(span)
    }

    /// An expression that was read from `start` up to here.
    pub fn expression(&self, form: Form<'a>, start: usize) -> Expression<'a> {
        Expression { form, span: self.place(start..self.source.offset) }
    }

    /// Records that what was read from `start` up to here belongs to a dialect.
    pub fn note(&mut self, clue: Clue, what: &'static str, start: usize) {
        if !self.file.is_library {
            let span = self.place(start..self.source.offset);
            self.definitions.clues.add(clue, what, span);
        }
    }

    pub fn warn(&mut self, message: impl Into<String>) {
        self.definitions.warnings.push(Warning::new(self.current, message));
    }

    pub fn invalid(&self, start: usize, message: &str) -> Error {
        self.source.error(ErrorKind::Invalid, start..self.source.offset, message)
    }

    pub fn unsupported(&self, start: usize, what: &str) -> Error {
        let message = format!("{what} cannot be enforced");
        self.source.error(ErrorKind::Unsupported, start..self.source.offset, &message)
    }
}

pub(super) fn starts_name(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}
