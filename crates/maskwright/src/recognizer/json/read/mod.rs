//! Reads an output one byte at a time. This alone defines a schema's language: masks and endings
//! are held to it.
//!
//! Every state that comes out of [`Reader::advance`] can be finished. Under
//! `{"properties": {"id": {"maximum": 5}}, "required": ["id"]}`:
//!
//! | Read | Mode after it | What is checked |
//! |---|---|---|
//! | `{` | `Opened` | A frame is pushed, with a candidate for each object rule. |
//! | `"id` | `Key` | Some key that may come next starts like this. |
//! | `"` | `BeforeColon` | A new frame, whose candidate wants the values of `id`. |
//! | `:4` | `Number` | Some wanted number starts like this, so `7` would be refused. |
//! | `}` | `AfterValue` | The number is wanted, and no required key is missing. |

mod containers;
mod frame;
mod literals;
mod state;
mod text;
mod used_keys;

use std::sync::Arc;

use self::frame::Candidates;
pub(crate) use self::frame::{Candidate, Container, Frame};
pub(crate) use self::literals::{Literal, Visit};
pub(crate) use self::state::{Mode, State};
pub(crate) use self::text::{Bytes, Run, Text};
use super::alternatives::check_alternatives;
use super::plan::SearchCache;
use super::rules::{Rules, ValueSetId};
use super::spelling::{Spacing, WHITESPACE, WhitespaceRun};
use super::unique::{Value, can_differ};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::count_operation;
use crate::language::formula::TypeSet;
use crate::language::number::Numeral;
use crate::{JsonSchemaOptions, Limits};

pub(crate) const WORDS: [(&[u8], TypeSet); 3] =
    [(b"null", TypeSet::NULL), (b"true", TypeSet::TRUE), (b"false", TypeSet::FALSE)];
pub(crate) const NUMBER_BYTES: ByteSet = ByteSet::of(b"0123456789+-.eE");
const FIRST_BYTES: [(TypeSet, ByteSet); 7] = [
    (TypeSet::NULL, ByteSet::of(b"n")),
    (TypeSet::TRUE, ByteSet::of(b"t")),
    (TypeSet::FALSE, ByteSet::of(b"f")),
    (TypeSet::NUMBER, ByteSet::of(b"-0123456789")),
    (TypeSet::STRING, ByteSet::of(b"\"")),
    (TypeSet::ARRAY, ByteSet::of(b"[")),
    (TypeSet::OBJECT, ByteSet::of(b"{")),
];

pub(crate) struct Reader {
    pub rules: Rules,
    pub spacing: Spacing,
    pub limits: Limits,
    viable_members: SearchCache<Arc<[bool]>>,
}

impl Reader {
    pub fn new(rules: Rules, options: &JsonSchemaOptions) -> Self {
        let (spacing, limits) = (Spacing::of(options), options.limits);
        Self { rules, spacing, limits, viable_members: SearchCache::new(&limits) }
    }

    /// Reads one byte. After `false` the state is meaningless.
    #[inline]
    pub fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        Ok(self.step(state, byte)? && self.can_differ(state)?)
    }

    /// Reads bytes until one is refused.
    pub fn advance_all(&self, state: &mut State, mut bytes: &[u8]) -> Result<bool> {
        while self.advance_within_text(state, &mut bytes)? {
            let Some(&byte) = bytes.split_off_first() else { return Ok(true) };
            if !self.advance(state, byte)? {
                break;
            }
        }
        Ok(false)
    }

    /// Inside a text, reads `bytes` up to any closing quote, and leaves the others in it.
    /// PERF: if the last byte leaves a live state then so did the rest, so only that is checked.
    #[inline]
    pub fn advance_within_text(&self, state: &mut State, bytes: &mut &[u8]) -> Result<bool> {
        let (Mode::Key(text) | Mode::String(text)) = &mut state.mode else { return Ok(true) };
        let before = bytes.len();
        text.push_plain_ascii(&self.rules, bytes);
        while let Some((&byte, rest)) = bytes.split_first()
            && (byte != b'"' || !text.decoder.is_idle())
        {
            if !text.push(&self.rules, byte)? || text.runs.is_empty() && !text.may_be_literal {
                return Ok(false);
            }
            *bytes = rest;
        }
        // A closing quote makes its own, stricter check.
        let needs_check = before > 0 && bytes.is_empty();
        Ok(!needs_check || text.is_live(&self.rules, &state.frame)? && self.can_differ(state)?)
    }

    /// Whether the state can finish without repeating an item of a unique array.
    #[inline]
    pub fn can_differ(&self, state: &State) -> Result<bool> {
        Ok(!state.may_repeat() || can_differ(self, state)?)
    }

    /// [`Reader::advance`], but it sees a repeated item only at that item's end.
    #[inline]
    pub fn step(&self, state: &mut State, byte: u8) -> Result<bool> {
        count_operation();
        match &mut state.mode {
            Mode::Key(text) | Mode::String(text) if byte != b'"' || !text.decoder.is_idle() => {
                Ok(text.push(&self.rules, byte)? && text.is_live(&self.rules, &state.frame)?)
            }
            _ => self.step_outside_text(state, byte),
        }
    }

    fn step_outside_text(&self, state: &mut State, byte: u8) -> Result<bool> {
        let rules = &self.rules;
        match &mut state.mode {
            Mode::Key(text) => {
                let Some(frame) = self.start_member(&state.frame, text)? else { return Ok(false) };
                (state.frame, state.mode) = (Arc::new(frame), Mode::BeforeColon);
                Ok(true)
            }
            Mode::String(text) => {
                let is_in = |id| {
                    let set = rules.value_set(id);
                    set.lexemes.iter().any(|&lexeme| text.is_accepted_by(rules, lexeme))
                        || text.may_be_literal && set.has_literal(text.decoded())
                };
                let is_live =
                    self.finish_value(&mut state.frame, is_in, || Value::String(text.whole()));
                state.mode = Mode::AfterValue;
                Ok(is_live)
            }
            Mode::Word { rest, word } => {
                if rest.split_off_first() != Some(&byte) {
                    return Ok(false);
                }
                if !rest.is_empty() {
                    return Ok(true);
                }
                let word = *word;
                state.mode = Mode::AfterValue;
                let is_in = |id| rules.value_set(id).types.contains(word);
                Ok(self.finish_value(&mut state.frame, is_in, || Value::word(word)))
            }
            Mode::Number(numeral) if NUMBER_BYTES.contains(byte) => {
                Ok(numeral.push(byte) && self.is_live_number(&state.frame, numeral))
            }
            // A number has no closing mark, so the byte after it both ends it and counts itself.
            Mode::Number(_) => {
                Ok(self.finish_number(state) && self.step_between_tokens(state, byte)?)
            }
            _ => self.step_between_tokens(state, byte),
        }
    }

    fn step_between_tokens(&self, state: &mut State, byte: u8) -> Result<bool> {
        if WHITESPACE.contains(byte) {
            let longer = self.spacing.after(state.whitespace, byte);
            return Ok(longer.map(|run| state.whitespace = run).is_some());
        }
        state.whitespace = WhitespaceRun::default();
        state.mode = match (&state.mode, state.frame.container, byte) {
            (Mode::BeforeValue, ..) => return self.start_value(state, byte),
            (Mode::BeforeColon, _, b':') => Mode::BeforeValue,
            (Mode::Opened | Mode::AfterValue, Container::Object, b'}')
            | (Mode::Opened | Mode::AfterValue, Container::Array, b']') => {
                return Ok(self.close(state));
            }
            (Mode::Opened, Container::Array, _) => {
                return Ok(self.start_item(state)? && self.start_value(state, byte)?);
            }
            (Mode::AfterValue, Container::Array, b',') => return self.start_item(state),
            (Mode::AfterValue, Container::Object, b',')
                if self.has_next_member(&state.frame)? =>
            {
                Mode::BeforeKey
            }
            (Mode::Opened | Mode::BeforeKey, Container::Object, b'"') => {
                let Some(text) = self.open_key(&state.frame)? else { return Ok(false) };
                Mode::Key(text)
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    fn start_value(&self, state: &mut State, byte: u8) -> Result<bool> {
        let (rules, frame) = (&self.rules, &state.frame);
        let types = frame.wanted_types(rules);
        state.mode = match byte {
            b'"' if types.contains(TypeSet::STRING) => {
                let mut text = Text::string(frame.record.is_some());
                for set in frame.candidates.iter().map(|it| rules.value_set(it.values)) {
                    text.may_be_literal |= set.literals.is_some();
                    set.lexemes.iter().for_each(|&lexeme| text.add_run(rules, lexeme));
                }
                check_alternatives(0, text.runs.len(), &self.limits)?;
                Mode::String(text)
            }
            b'[' if types.contains(TypeSet::ARRAY) => return self.open(state, Container::Array),
            b'{' if types.contains(TypeSet::OBJECT) => return self.open(state, Container::Object),
            b'-' | b'0'..=b'9' => {
                let mut numeral = Numeral::default();
                if !numeral.push(byte) || !self.is_live_number(frame, &numeral) {
                    return Ok(false);
                }
                Mode::Number(numeral)
            }
            _ => match WORDS.iter().find(|(text, word)| text[0] == byte && types.contains(*word)) {
                Some(&(text, word)) => Mode::Word { rest: &text[1..], word },
                None => return Ok(false),
            },
        };
        Ok(true)
    }

    #[inline]
    pub fn is_live_number(&self, frame: &Frame, numeral: &Numeral) -> bool {
        let sets = frame.candidates.iter().map(|candidate| self.rules.value_set(candidate.values));
        sets.filter_map(|set| set.number.as_ref()).any(|rule| rule.is_live(numeral))
    }

    /// Ends the number that the state is in, as the byte after it would.
    pub fn finish_number(&self, state: &mut State) -> bool {
        let Mode::Number(numeral) = std::mem::replace(&mut state.mode, Mode::AfterValue) else {
            return false;
        };
        let is_in = |id| {
            self.rules.value_set(id).number.as_ref().is_some_and(|rule| rule.accepts(&numeral))
        };
        self.finish_value(&mut state.frame, is_in, || Value::Number(numeral.value()))
    }

    /// Keeps the candidates whose set the finished value is in, and says whether there are any.
    /// `value` is only called inside a unique array.
    #[inline]
    pub fn finish_value(
        &self,
        frame: &mut Arc<Frame>,
        is_in: impl Fn(ValueSetId) -> bool,
        value: impl FnOnce() -> Value,
    ) -> bool {
        // PERF: wherever nothing changes the frame is kept, and so is all that its memo holds.
        if let ([only], None) = (&frame.candidates[..], &frame.record) {
            return is_in(only.values);
        }
        let mut met: Candidates =
            frame.candidates.iter().filter(|it| is_in(it.values)).cloned().collect();
        if met.is_empty() || met.len() == frame.candidates.len() && frame.record.is_none() {
            return !met.is_empty();
        }
        let record = frame.record.as_ref().map(|record| {
            let value = value();
            if record.has_item(&value) {
                met.retain(|it| self.rules.array(it.rule).take_repeat(&mut it.progress));
            }
            Box::new(record.after_value(frame.slot(&self.rules), value))
        });
        let is_live = !met.is_empty();
        *frame = Arc::new(frame.with(met, record));
        is_live
    }

    /// At least the bytes that [`Reader::step`] takes.
    pub fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        let (rules, frame) = (&self.rules, &state.frame);
        let is_array = frame.container == Container::Array;
        let after_value = ByteSet::of(if is_array { b",]" } else { b",}" });
        let bytes = match &state.mode {
            Mode::Key(text) | Mode::String(text) => return self.next_bytes_in_text(frame, text),
            Mode::Word { rest, .. } => return Ok(ByteSet::of(&rest[..1])),
            Mode::Number(_) => NUMBER_BYTES | after_value,
            Mode::AfterValue => after_value,
            Mode::BeforeColon => ByteSet::of(b":"),
            Mode::Opened if is_array => const { ByteSet::of(b"]\"[{-0123456789tfn") },
            Mode::Opened | Mode::BeforeKey => ByteSet::of(b"\"}"),
            Mode::BeforeValue => {
                let types = frame.wanted_types(rules);
                let wanted = FIRST_BYTES.iter().filter(|(of, _)| types.contains(*of));
                wanted.fold(ByteSet::EMPTY, |all, (_, bytes)| all | *bytes)
            }
        };
        Ok(bytes | WHITESPACE)
    }

    fn next_bytes_in_text(&self, frame: &Frame, text: &Text) -> Result<ByteSet> {
        let mut bytes = ByteSet::of(b"\"");
        for run in &text.runs {
            bytes |= self.rules.lexeme(run.lexeme).next_bytes(&run.state)?;
        }
        text.visit_literals(&self.rules, frame, |literal| {
            if let Some(&byte) =
                text.canonical_rest(literal.text).as_deref().and_then(<[u8]>::first)
            {
                bytes.insert(byte);
            }
            Visit::Skip(text.written().len() + 1)
        });
        Ok(bytes)
    }
}
