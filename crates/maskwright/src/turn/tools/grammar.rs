//! Puts a turn's grammar together from its format's phrases and its tools' arguments.

use super::definition::{self, Tool};
use super::{Thought, ToolOptions};
use crate::Grammar;
use crate::base::document::Document;
use crate::base::error::{ErrorKind, Result};
use crate::frontend::builder::Builder;
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::language::Expr;
use crate::turn::format::Layout;
use crate::turn::format::phrase::{Phrase, Piece, Run};
use crate::turn::unlike;

/// The grammar of a turn that may call the tools in `json`.
pub(crate) fn compile(json: &str, options: &ToolOptions) -> Result<Grammar> {
    let document = Document::parse(0, "", json, &options.schema.limits)?;
    let tools = definition::read(document.root())?;
    let (layout, thought) = (&*options.format.0, options.thought());
    let mut turn = Turn { builder: Builder::new(options.schema.limits), options, layout, thought };
    let whole = turn.whole(&tools)?;
    turn.builder.into_grammar(&whole)
}

struct Turn<'a> {
    builder: Builder,
    options: &'a ToolOptions,
    layout: &'a Layout,
    thought: Thought,
}

/// One way for the calls to start.
struct Opening {
    /// Up to the first tool's name.
    before_name: Phrase,
    /// From that name to the end of the calls.
    rest: Part,
}

impl Turn<'_> {
    fn whole(&mut self, tools: &[Tool<'_>]) -> Result<Part> {
        let callable = self.options.choice.callable(tools)?;
        let mut branches = Vec::new();
        if self.options.choice.may_answer() {
            branches.push(self.without_calls(tools)?);
        }
        if !callable.is_empty() {
            callable.iter().try_for_each(|tool| self.check_name(tool))?;
            for opening in self.openings(&callable)? {
                branches.extend(self.with_calls(&opening)?);
            }
        }
        Ok(Part::sequence([self.thought()?, Part::choice(branches)]))
    }

    fn thought(&mut self) -> Result<Part> {
        let Thought { thinking, is_implied, left_open } = &self.thought;
        let mut branches = Vec::from_iter(left_open.iter().map(|thinking| thinking.closing_part()));
        branches.push(match thinking {
            Some(thinking) if *is_implied => {
                let opened = thinking.opened_part(&mut self.builder)?;
                Part::sequence([Run::SPACE.part(), Part::marker(&thinking.open), opened]).optional()
            }
            Some(thinking) => thinking.part(&mut self.builder)?,
            None => Part::empty(),
        });
        Ok(Part::choice(branches))
    }

    /// Free text or the answer, in its channel.
    fn without_calls(&mut self, tools: &[Tool<'_>]) -> Result<Part> {
        let channel = &self.layout.text;
        let content = match &self.options.answer {
            Some(answer) => {
                let beginnings = self.beginnings(tools);
                let answer = unlike::embed(&mut self.builder, answer, beginnings)?;
                Part::sequence([answer, self.any_of(&channel.close)])
            }
            None => {
                let closed = channel.close.iter().map(|close| {
                    Ok(Part::sequence([self.free_text(close)?, self.phrase(close.pieces(), "")]))
                });
                Part::choice(closed.collect::<Result<Vec<Part>>>()?)
            }
        };
        Ok(Part::sequence([self.any_of(&channel.open), content]))
    }

    /// What an answer cannot start with: a call of any declared tool, even one that this turn may
    /// not make, or a thought that is optional.
    fn beginnings(&self, tools: &[Tool<'_>]) -> Expr {
        let (layout, names) = (self.layout, &Expr::literals(tools.iter().map(|tool| &tool.name)));
        let any_of = |phrases: &[Phrase]| {
            Expr::or(phrases.iter().map(|phrase| phrase.loose_expr(names, layout.id_length)))
        };
        let preamble = layout.preamble.iter().map(|preamble| {
            Expr::concat([
                Expr::or([any_of(&preamble.open), Expr::empty()]),
                any_of(&preamble.close),
            ])
        });
        let preamble = Expr::or(preamble.chain([Expr::empty()]));
        let call = Expr::concat([preamble, any_of(&Vec::from_iter(layout.heads()))]);
        let thought =
            self.thought.thinking.as_ref().and_then(|thinking| thinking.optional_marker());
        Expr::or([call, Expr::literals(thought)])
    }

    /// The calls at once, and after each kind of preamble.
    fn with_calls(&mut self, opening: &Opening) -> Result<Vec<Part>> {
        let Opening { before_name, rest } = opening;
        let mut branches =
            vec![Part::sequence([self.phrase(before_name.pieces(), ""), rest.clone()])];
        let (has_text, preamble) = (self.options.has_free_text(), self.layout.preamble.as_ref());
        // Where a call is required, a model may still have to write its empty preamble's markers.
        for close in self.layout.after_preamble().iter().filter(|_| has_text || preamble.is_some())
        {
            let after_text = close.then(before_name.pieces());
            let open = preamble.map(|preamble| self.any_of(&preamble.open));
            let text = has_text.then(|| self.free_text(&after_text)).transpose()?;
            let calls = [self.phrase(after_text.pieces(), ""), rest.clone()];
            branches.push(Part::sequence(open.into_iter().chain(text).chain(calls)));
        }
        Ok(branches)
    }

    fn free_text(&mut self, next: &Phrase) -> Result<Part> {
        let thought =
            self.thought.thinking.as_ref().and_then(|thinking| thinking.optional_marker());
        let excluded =
            &Vec::from_iter(self.layout.reserved.iter().map(|own| &**own).chain(thought));
        let text = FreeText { excluded, before: next.leading_text(), ..FreeText::default() };
        self.builder.free_text("text", text)
    }

    /// PERF: the tools are a choice only from the name on, so that until then one reading serves
    /// them all.
    fn openings(&mut self, tools: &[&Tool<'_>]) -> Result<Vec<Opening>> {
        let (layout, notation) = (self.layout, self.layout.notation());
        let options = self.options.schema_in_format();
        let arguments =
            tools.iter().map(|tool| tool.arguments(&mut self.builder, &notation, &options));
        let arguments = arguments.collect::<Result<Vec<Part>>>()?;

        let mut calls = Vec::new();
        for template in &layout.calls {
            let (before_name, from_name) = template.split_at_name();
            let after_name = from_name.iter().rposition(|piece| *piece == Piece::Name);
            let (named, after_name) = from_name.split_at(after_name.map_or(0, |last| last + 1));
            let tail = template.tail.pieces();
            let (common_head, common_tail) = (self.common(after_name)?, self.common(tail)?);
            let each = tools.iter().zip(&arguments).map(|(tool, arguments)| {
                let own = |pieces| self.phrase(pieces, &tool.name);
                let head = common_head.clone().unwrap_or_else(|| own(after_name));
                let tail = common_tail.clone().unwrap_or_else(|| own(tail));
                Part::sequence([own(named), head, arguments.clone(), tail])
            });
            let each = Part::choice(Vec::from_iter(each));
            calls.push((before_name, Part::symbol(self.builder.shared(&each)?)));
        }

        let mut more = Vec::new();
        for separator in layout.separator.iter().filter(|_| self.options.is_parallel()) {
            for (before_name, call) in &calls {
                let between = self.phrase(separator.then(before_name).pieces(), "");
                more.push(Part::sequence([between, call.clone()]));
            }
        }
        let more = (!more.is_empty()).then(|| Part::choice(more).star());
        let after_first = Part::sequence(more.into_iter().chain([self.any_of(&layout.close)]));

        let mut openings = Vec::new();
        for (before_name, call) in calls {
            let rest = self.builder.shared(&Part::sequence([call, after_first.clone()]))?;
            let opening = |open: &Phrase| Opening {
                before_name: open.then(before_name),
                rest: Part::symbol(rest),
            };
            openings.extend(layout.open.iter().map(opening));
        }
        Ok(openings)
    }

    /// One part for all the tools, if some pieces name none and are worth sharing. PERF: an id or a
    /// run of whitespace unrolls to many states.
    fn common(&mut self, pieces: &[Piece]) -> Result<Option<Part>> {
        if pieces.contains(&Piece::Name) || pieces.iter().all(|piece| piece.run(None).is_none()) {
            return Ok(None);
        }
        self.builder.shared(&self.phrase(pieces, "")).map(|symbol| Some(Part::symbol(symbol)))
    }

    /// In a format that addresses text as `all\n…` and a call as `$name\n…`, a tool called `all`
    /// would let any text pass for a call.
    fn check_name(&self, tool: &Tool<'_>) -> Result<()> {
        let layout = self.layout;
        let channels =
            layout.preamble.iter().chain([&layout.text]).flat_map(|channel| &channel.open);
        let thought = layout.thought.iter().map(|thought| &*thought.open);
        let markers = channels.map(Phrase::leading_text).chain(thought);
        for marker in markers.filter(|marker| !marker.trim().is_empty()) {
            let is_taken = |head: Phrase| head.named(&tool.name).leading_text().starts_with(marker);
            if layout.heads().any(is_taken) {
                let message =
                    format!("a call of `{}` would start as this format's text does", tool.name);
                let error = tool.definition.required("name")?.error(ErrorKind::Invalid, message);
                return Err(error.with_help("give the tool another name"));
            }
        }
        Ok(())
    }

    fn any_of(&self, phrases: &[Phrase]) -> Part {
        Part::choice(phrases.iter().map(|phrase| self.phrase(phrase.pieces(), "")))
    }

    fn phrase(&self, pieces: &[Piece], name: &str) -> Part {
        Part::sequence(pieces.iter().map(|piece| match (piece, piece.run(self.layout.id_length)) {
            (_, Some(run)) => run.part(),
            (Piece::Text(text), _) => Part::marker(text),
            _ => Part::text(name),
        }))
    }
}
