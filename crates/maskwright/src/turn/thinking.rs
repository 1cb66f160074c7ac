//! Think, then lock: free reasoning between two markers, and then a constrained answer.

use super::unlike;
use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::builder::Builder;
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::frontend::compose::compose;
use crate::language::Expr;
use crate::matcher::check::check;
use crate::recognizer::compiled::Language;
use crate::{Grammar, Limits};

/// Reasoning models are trained to leave an empty line after their thought.
pub(super) const MAX_LINE_BREAKS: u32 = 2;

/// Who opens the thought.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ThinkingMode {
    /// The output starts with the opening marker.
    #[default]
    Required,
    /// The output starts with the opening marker, or with the answer.
    Optional,
    /// The prompt ends with the opening marker, so the output starts inside the thought.
    Opened,
}

/// How a model thinks before it answers. See [`Grammar::think`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Thinking {
    pub(super) mode: ThinkingMode,
    pub(super) open: String,
    pub(super) close: String,
    max_tokens: Option<u32>,
}

impl Default for Thinking {
    fn default() -> Self {
        let (open, close) = ("<think>".to_owned(), "</think>".to_owned());
        Self { mode: ThinkingMode::default(), open, close, max_tokens: None }
    }
}

impl Thinking {
    /// Sets who opens the thought; the model must, by default.
    pub fn mode(self, mode: ThinkingMode) -> Self {
        Self { mode, ..self }
    }

    /// Sets the [markers](Grammar::marker) around the thought; `<think>` and `</think>` by default.
    pub fn markers(self, open: impl Into<String>, close: impl Into<String>) -> Self {
        Self { open: open.into(), close: close.into(), ..self }
    }

    /// Forces the closing marker after this many tokens of thought, or as soon after as a
    /// character is whole.
    pub fn max_tokens(self, max_tokens: u32) -> Self {
        Self { max_tokens: Some(max_tokens), ..self }
    }

    /// The thought and the answer in an output, without the markers and the line breaks between
    /// them. Until the closing marker is whole, the answer is empty.
    pub fn split<'a>(&self, output: &'a str) -> (&'a str, &'a str) {
        let inside = match (self.mode, output.strip_prefix(&self.open)) {
            (ThinkingMode::Opened, _) => output,
            (_, Some(inside)) => inside,
            (ThinkingMode::Required, None) => "",
            (ThinkingMode::Optional, None) => return ("", output),
        };
        let (thought, rest) = inside.split_once(&self.close).unwrap_or((inside, ""));
        let breaks = rest.bytes().take(MAX_LINE_BREAKS as usize).take_while(|&byte| byte == b'\n');
        (thought, &rest[breaks.count()..])
    }

    /// The opening marker, if the answer may come in its place and so should not start with it.
    pub(crate) fn optional_marker(&self) -> Option<&str> {
        (self.mode == ThinkingMode::Optional).then_some(&self.open)
    }

    /// All that comes before the answer.
    pub(crate) fn part(&self, builder: &mut Builder) -> Result<Part> {
        if self.optional_marker() == Some("") {
            return Err(Error::new(
                ErrorKind::Invalid,
                "an optional thought needs an opening marker",
            ));
        }
        let opened = self.opened_part(builder)?;
        Ok(match self.mode {
            ThinkingMode::Opened => opened,
            ThinkingMode::Required => Part::sequence([Part::marker(&self.open), opened]),
            ThinkingMode::Optional => Part::sequence([Part::marker(&self.open), opened]).optional(),
        })
    }

    /// All that comes between the opening marker and the answer.
    pub(super) fn opened_part(&self, builder: &mut Builder) -> Result<Part> {
        let (excluded, max_tokens) = (&[&*self.close], self.max_tokens);
        let text = FreeText { excluded, before: &self.close, max_tokens, ..FreeText::default() };
        Ok(Part::sequence([builder.free_text("thought", text)?, self.closing_part()]))
    }

    /// The closing marker, and the line breaks after it.
    pub(super) fn closing_part(&self) -> Part {
        let line_breaks = Part::text("\n").repeat(0, Some(MAX_LINE_BREAKS));
        Part::sequence([Part::marker(&self.close), line_breaks])
    }

    /// The same with a model's own markers, unless others were set.
    pub(super) fn or_markers_of(self, model: &Self) -> Self {
        let default = Self::default();
        let is_default = self.open == default.open && self.close == default.close;
        if is_default { self.markers(&model.open, &model.close) } else { self }
    }
}

/// The grammar of a thought and then the `answer`.
pub(crate) fn compile(thinking: &Thinking, answer: &Grammar) -> Result<Grammar> {
    // A thought that passed for the answer would escape its limit.
    let open =
        thinking.optional_marker().filter(|open| !open.is_empty() && may_start_with(answer, open));
    let Some(open) = open else {
        return compose([answer], |builder, answer| {
            Ok(Part::sequence([thinking.part(builder)?].into_iter().chain(answer)))
        });
    };
    let mut builder = Builder::new(match answer.language() {
        Language::ContextFree(language) => language.limits(),
        _ => Limits::default(),
    });
    let whole =
        [thinking.part(&mut builder)?, unlike::embed(&mut builder, answer, Expr::literal(open))?];
    builder.into_grammar(&Part::sequence(whole))
}

fn may_start_with(grammar: &Grammar, text: &str) -> bool {
    let mismatch = check(grammar, text.as_bytes());
    mismatch.is_ok_and(|found| found.is_none_or(|found| found.offset() == text.len()))
}
