//! Where an output stands: in which container, and at which point of JSON's syntax.

use std::sync::Arc;

use super::frame::{Candidate, Container, Frame};
use super::text::{Bytes, Run, Text};
use crate::language::formula::TypeSet;
use crate::language::number::Numeral;
use crate::recognizer::json::rules::{Rules, ValueSetId};
use crate::recognizer::json::spelling::WhitespaceRun;

/// A cheap handle: the frames are shared, and never change.
#[derive(Clone)]
pub(crate) struct State {
    /// The innermost open container.
    pub frame: Arc<Frame>,
    pub mode: Mode,
    /// The whitespace since the last JSON token.
    pub whitespace: WhitespaceRun,
}

#[derive(Clone)]
pub(crate) enum Mode {
    /// After `[` or `{`.
    Opened,
    /// After a comma in an object.
    BeforeKey,
    Key(Text),
    BeforeColon,
    BeforeValue,
    /// Inside `true`, `false` or `null`.
    Word {
        rest: &'static [u8],
        word: TypeSet,
    },
    Number(Numeral),
    String(Text),
    AfterValue,
}

impl State {
    #[inline]
    pub fn new(frame: Arc<Frame>, mode: Mode) -> Self {
        Self { frame, mode, whitespace: WhitespaceRun::default() }
    }

    /// The start of an output that is one value of a set.
    pub fn before_value(values: ValueSetId) -> Self {
        Self::new(Arc::new(Frame::outermost(values)), Mode::BeforeValue)
    }

    #[inline]
    pub fn text(&self) -> Option<&Text> {
        match &self.mode {
            Mode::Key(text) | Mode::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn with_text(&self, text: Text) -> Self {
        Self::new(
            self.frame.clone(),
            if text.is_key { Mode::Key(text) } else { Mode::String(text) },
        )
    }

    /// Whether what is being written might turn out to equal part of an earlier item of a unique
    /// array. Between members that is about the container; elsewhere, about its current value too.
    #[inline]
    pub fn may_repeat(&self) -> bool {
        self.frame.record.as_ref().is_some_and(|record| match self.mode {
            Mode::Opened | Mode::BeforeKey | Mode::Key(_) | Mode::AfterValue => {
                record.container_may_repeat()
            }
            _ => record.rivals_at_most() > 0,
        })
    }

    /// Inside a text, whether earlier keys or items might be all that some prefix can become.
    #[inline]
    pub fn must_avoid_texts(&self) -> bool {
        self.may_repeat() || matches!(self.mode, Mode::Key(_)) && self.frame.may_run_out_of_keys()
    }

    /// Moves a long text out of the state, to where the states after it can share it.
    #[cold]
    pub fn share_text(&mut self, rules: &Rules) {
        let (Mode::Key(text) | Mode::String(text)) = &mut self.mode else { return };
        let (frame, prefix) = (&*self.frame, text.decoded());
        let literal = frame.candidates.iter().find_map(|candidate| {
            if text.is_key {
                let rule = rules.object(candidate.rule);
                rule.named_starting_with(prefix).first().map(|&member| rule.key(member))
            } else {
                rules.value_set(candidate.values).literals_starting_with(prefix).first()
            }
        });
        let known = (literal.cloned().map(Bytes::from))
            .or_else(|| frame.earlier_texts(rules, text).next().cloned());
        text.share(known);
    }

    pub fn describe(&self, rules: &Rules) -> String {
        let mode = match self.mode {
            Mode::Opened | Mode::BeforeKey | Mode::BeforeColon | Mode::AfterValue => "punctuation",
            Mode::Key(_) => "key",
            Mode::BeforeValue => "value",
            Mode::Word { .. } | Mode::Number(_) => "scalar",
            Mode::String(_) => "string",
        };
        let runs = self.text().map_or(&[][..], |text| &text.runs);
        let is_free = |run: &Run| rules.lexeme(run.lexeme).is_free(&run.state);
        let text = match runs {
            [] => "",
            [only] if is_free(only) => ", any text",
            [_] => ", one lexeme",
            _ => ", several lexemes",
        };
        let has_condition = |candidate: &Candidate| {
            self.frame.container == Container::Object
                && rules.object(candidate.rule).condition.is_some()
        };
        let frame = match (&self.frame.record, &self.frame.candidates[..]) {
            (Some(_), _) => ", unique",
            (_, [_, _, ..]) => ", several rules",
            (_, [only]) if has_condition(only) => ", condition",
            _ => "",
        };
        let narrow = runs.iter().filter(|run| !is_free(run));
        let states = narrow.map(|run| format!(" {:?}", (rules.lexeme(run.lexeme), &run.state)));
        format!("{mode}{text}{frame}{}", states.collect::<String>())
    }

    /// A JSON pointer to the value that is being written.
    pub fn place(&self, rules: &Rules) -> String {
        let is_between_members =
            matches!(self.mode, Mode::Opened | Mode::BeforeKey | Mode::Key(_) | Mode::AfterValue);
        let frames = self.frame.outwards().skip(usize::from(is_between_members));
        let steps = frames.filter_map(|frame| match frame.container {
            Container::None => None,
            Container::Array => Some(format!("/{}", frame.count - 1)),
            Container::Object => {
                let key = String::from_utf8_lossy(frame.key(rules));
                Some(format!("/{}", key.replace('~', "~0").replace('/', "~1")))
            }
        });
        steps.collect::<Vec<_>>().into_iter().rev().collect()
    }
}
