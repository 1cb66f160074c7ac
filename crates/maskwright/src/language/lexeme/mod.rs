//! Lexemes: regular languages as a recogniser sees them, one byte at a time.
//!
//! A lexeme is an automaton, a window of lengths and an encoding. Every state that it hands out
//! is live: some further bytes reach acceptance with a length inside the window.

mod completion;
pub(crate) mod decoder;
mod masks;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use self::decoder::{Decoded, Decoder, Encoding};
pub(crate) use self::masks::{Candidates, Tables};
use crate::Limits;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::language::Expr;
use crate::language::automaton::{Automaton, StateId, Window};

/// In place of a count: no completion can fall outside the window any more.
const SETTLED: u32 = u32::MAX;

#[derive(Clone)]
pub(crate) struct Lexeme {
    automaton: Arc<Automaton>,
    window: Window,
    encoding: Encoding,
    start: LexemeState,
}

/// A place in one lexeme. It means nothing to any other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LexemeState {
    id: StateId,
    /// The finished characters so far, or [`SETTLED`].
    count: u32,
    decoder: Decoder,
}

impl LexemeState {
    /// The character in progress.
    pub fn decoder(&self) -> Decoder {
        self.decoder
    }
}

impl Lexeme {
    /// The texts that match `expr` and have a `length` in characters, where `u32::MAX` sets no
    /// limit. `None` if there is no such text.
    pub fn new(
        expr: &Expr,
        length: RangeInclusive<u32>,
        encoding: Encoding,
        limits: &Limits,
    ) -> Result<Option<Self>> {
        let work = &mut Work::new(limits.compile_work, Task::AnalyseRegex);
        Self::metered(expr, length, encoding, limits, work)
    }

    /// [`Lexeme::new`] for a caller whose many lexemes share what is left of one limit on work.
    pub fn metered(
        expr: &Expr,
        length: RangeInclusive<u32>,
        encoding: Encoding,
        limits: &Limits,
        work: &mut Work,
    ) -> Result<Option<Self>> {
        let automaton = Automaton::shared(expr, limits, work)?;
        let window =
            automaton.window().intersection(Window { min: *length.start(), max: *length.end() });
        let start = match automaton.start().filter(|_| window.min <= window.max) {
            Some(id) => automaton.fits(id, window, work)?.then_some(id),
            None => None,
        };
        let Some(id) = start else { return Ok(None) };
        let count = if window.covers(automaton.state(id).lengths()) { SETTLED } else { 0 };
        let start = LexemeState { id, count, decoder: Decoder::default() };
        Ok(Some(Self { automaton, window, encoding, start }))
    }

    #[inline]
    pub fn start(&self) -> &LexemeState {
        &self.start
    }

    /// The state after `byte`, if that is live.
    #[inline]
    pub fn step(&self, state: &LexemeState, byte: u8) -> Result<Option<LexemeState>> {
        if self.is_free(state) && self.encoding.is_verbatim(byte) {
            return Ok(Some(state.clone()));
        }
        self.step_within(state, byte, &mut self.automaton.work())
    }

    fn step_within(
        &self,
        state: &LexemeState,
        byte: u8,
        work: &mut Work,
    ) -> Result<Option<LexemeState>> {
        let mut decoder = state.decoder;
        match decoder.push(self.encoding, byte) {
            Decoded::Invalid => Ok(None),
            Decoded::Char(character) => self.advance(state, character, work),
            Decoded::Pending => {
                let Some(window) = self.remaining(state).after(1) else { return Ok(None) };
                let row = self.automaton.row(state.id, work)?;
                for (edge, ..) in decoder.candidates().into_iter().flat_map(|span| row.spans(span))
                {
                    if self.automaton.fits(edge.target, window, work)? {
                        return Ok(Some(LexemeState { decoder, ..*state }));
                    }
                }
                Ok(None)
            }
        }
    }

    /// The state after a whole character, if that is live.
    #[inline]
    fn advance(
        &self,
        state: &LexemeState,
        character: char,
        work: &mut Work,
    ) -> Result<Option<LexemeState>> {
        let Some(edge) = self.automaton.row(state.id, work)?.edge(character) else {
            return Ok(None);
        };
        let mut next = LexemeState { id: edge.target, count: SETTLED, decoder: Decoder::default() };
        if state.count == SETTLED && edge.is_plain {
            return Ok(Some(next));
        }
        let Some(window) = self.remaining(state).after(1) else { return Ok(None) };
        if !window.covers(self.automaton.state(next.id).lengths()) {
            next.count = state.count + 1;
        }
        Ok(self.automaton.fits(next.id, window, work)?.then_some(next))
    }

    /// How many more characters may be finished, a pending one included.
    #[inline]
    fn remaining(&self, state: &LexemeState) -> Window {
        match state.count {
            SETTLED => Window::ALL,
            count => self.window.after(count).unwrap_or(Window::exactly(0)),
        }
    }

    #[inline]
    pub fn is_accepting(&self, state: &LexemeState) -> bool {
        state.decoder.is_idle()
            && state.count >= self.window.min
            && (state.id == StateId::ANY_TEXT || self.automaton.state(state.id).is_accepting())
    }

    /// Whether the state is between characters and is known to accept every further text.
    #[inline]
    pub fn is_free(&self, state: &LexemeState) -> bool {
        state.id == StateId::ANY_TEXT && state.count == SETTLED && state.decoder.is_idle()
    }

    /// Whether every text of up to `characters` is known to step from the state.
    #[inline]
    pub fn takes_any_text(&self, state: &LexemeState, characters: usize) -> bool {
        state.id == StateId::ANY_TEXT
            && state.decoder.is_idle()
            && self.remaining(state).max as usize >= characters
    }

    /// Whether every text of up to `characters` is known to be accepted after the state.
    #[inline]
    pub fn accepts_any_text(&self, state: &LexemeState, characters: usize) -> bool {
        self.takes_any_text(state, characters) && self.is_accepting(state)
    }

    /// A superset of the bytes that [`Lexeme::step`] takes.
    pub fn next_bytes(&self, state: &LexemeState) -> Result<ByteSet> {
        if !state.decoder.is_idle() {
            return Ok(state.decoder.next_bytes());
        }
        let mut bytes = ByteSet::EMPTY;
        if self.remaining(state).max == 0 {
            return Ok(bytes);
        }
        for edge in self.automaton.row(state.id, &mut self.automaton.work())?.edges() {
            bytes |= ascii_bytes(edge.ascii & self.encoding.verbatim());
            if edge.beyond {
                bytes |= decoder::LEAD_BYTES;
            }
            if self.encoding == Encoding::JsonString {
                bytes.insert(b'\\');
            }
        }
        Ok(bytes)
    }

    /// Whether a decoded text is in the language.
    pub fn matches(&self, text: &str) -> Result<bool> {
        let mut state = self.start.clone();
        for character in text.chars() {
            if self.is_free(&state) {
                break;
            }
            match self.advance(&state, character, &mut self.automaton.work())? {
                Some(next) => state = next,
                None => return Ok(false),
            }
        }
        Ok(self.is_accepting(&state))
    }
}

impl std::fmt::Debug for Lexeme {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Lexeme({}, {:?}, {:?})", self.automaton.id(), self.window, self.encoding)
    }
}

#[inline]
const fn ascii_bytes(characters: u128) -> ByteSet {
    ByteSet([characters as u64, (characters >> 64) as u64, 0, 0])
}
