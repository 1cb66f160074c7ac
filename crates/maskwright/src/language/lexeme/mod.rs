//! Lexemes: regular languages as a recogniser sees them, one byte at a time.
//!
//! A lexeme is an automaton, a window of lengths and an encoding. Every state that it hands out
//! is live: some further bytes reach acceptance with a length inside the window.

mod completion;
pub(crate) mod decoder;
mod ending;
mod masks;
mod padding;
mod quote;
#[cfg(test)]
mod tests;
mod view;

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use self::decoder::{Decoded, Decoder, Encoding};
pub(crate) use self::masks::{Candidates, Tables};
pub(crate) use self::quote::QuoteSource;
use self::quote::{Occurrences, Quotes};
use self::view::{Position, SETTLED, View};
use crate::Limits;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::language::Expr;
use crate::language::automaton::{SavedState, SharedAutomaton, StateId, Window};

#[derive(Clone)]
pub(crate) struct Lexeme {
    automaton: Arc<SharedAutomaton>,
    window: Window,
    encoding: Encoding,
    start: LexemeState,
    /// If present, these are the lexeme's texts and they answer every question. The automaton and
    /// the window have only served to pick them.
    quotes: Option<Arc<Quotes>>,
}

/// A place in one lexeme. It means nothing to any other. Equal states have the same future, but
/// states with the same future need not be equal.
#[derive(Clone, Debug)]
pub(crate) struct LexemeState {
    position: Position,
    /// Present only if the position's id belongs to an automaton that may be dropped.
    saved: Option<Arc<SavedState>>,
}

impl LexemeState {
    /// The character in progress.
    pub fn decoder(&self) -> Decoder {
        self.position.decoder
    }

    fn identity(&self) -> (Position, Option<*const SavedState>) {
        (self.position, self.saved.as_ref().map(Arc::as_ptr))
    }
}

impl PartialEq for LexemeState {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for LexemeState {}

impl Hash for LexemeState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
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
        Self::over(SharedAutomaton::cached(expr, limits, work)?, length, encoding, work)
    }

    /// [`Lexeme::new`] over a given automaton.
    pub fn over(
        automaton: Arc<SharedAutomaton>,
        length: RangeInclusive<u32>,
        encoding: Encoding,
        work: &mut Work,
    ) -> Result<Option<Self>> {
        let first = automaton.first();
        let window =
            first.window().intersection(Window { min: *length.start(), max: *length.end() });
        let Some(id) = first.start().filter(|_| window.min <= window.max) else { return Ok(None) };
        if !automaton.has_text_within(window, work)? {
            return Ok(None);
        }
        let count = if window.covers(first.state(id).lengths()) { SETTLED } else { 0 };
        let position = Position { id, count, decoder: Decoder::default() };
        let start = LexemeState { position, saved: None };
        Ok(Some(Self { automaton, window, encoding, start, quotes: None }))
    }

    pub fn is_quote(&self) -> bool {
        self.quotes.is_some()
    }

    /// The state as a quote's, if this lexeme is one.
    #[inline]
    fn as_quote(&self, state: &LexemeState) -> Option<(&Quotes, Occurrences)> {
        self.quotes.as_deref().map(|quotes| (quotes, quotes.occurrences(state)))
    }

    #[inline]
    pub fn start(&self) -> &LexemeState {
        &self.start
    }

    /// Runs `query` on the state, in whichever automaton has room. It may be run more than once,
    /// so anything that it does besides answering must be safe to repeat.
    #[inline]
    fn query<T>(
        &self,
        state: &LexemeState,
        mut query: impl FnMut(View<'_>, Position, &mut Work) -> Result<T>,
    ) -> Result<T> {
        self.automaton.query(state.position.id, state.saved.as_ref(), |automaton, id, work| {
            let view = View { automaton, window: self.window, encoding: self.encoding };
            query(view, Position { id, ..state.position }, work)
        })
    }

    /// The state that stands for a position once its view is gone.
    #[inline]
    fn state_at(&self, view: View<'_>, position: Position) -> LexemeState {
        LexemeState { position, saved: self.automaton.save(view.automaton, position.id) }
    }

    /// The state after `byte`, if that is live.
    #[inline]
    pub fn step(&self, state: &LexemeState, byte: u8) -> Result<Option<LexemeState>> {
        if self.is_free(state) && self.encoding.is_verbatim(byte) {
            return Ok(Some(LexemeState { position: state.position, saved: None }));
        }
        self.step_unless_free(state, byte)
    }

    fn step_unless_free(&self, state: &LexemeState, byte: u8) -> Result<Option<LexemeState>> {
        if let Some((quotes, at)) = self.as_quote(state) {
            return Ok(quotes.step(at, byte).map(Occurrences::state));
        }
        self.query(state, |view, at, work| {
            Ok(view.step(at, byte, work)?.map(|next| self.state_at(view, next)))
        })
    }

    #[inline]
    pub fn is_accepting(&self, state: &LexemeState) -> bool {
        if let Some((quotes, at)) = self.as_quote(state) {
            return quotes.is_accepting(at);
        }
        let at = state.position;
        let ends_here = || match &state.saved {
            Some(saved) => saved.is_accepting,
            None => {
                at.id == StateId::ANY_TEXT || self.automaton.first().state(at.id).is_accepting()
            }
        };
        at.decoder.is_idle() && at.count >= self.window.min && ends_here()
    }

    /// Whether the state is between characters and is known to accept every further text.
    #[inline]
    pub fn is_free(&self, state: &LexemeState) -> bool {
        let at = state.position;
        at.id == StateId::ANY_TEXT && at.count == SETTLED && at.decoder.is_idle()
    }

    /// Whether every text of up to `characters` is known to step from the state.
    #[inline]
    pub fn takes_any_text(&self, state: &LexemeState, characters: usize) -> bool {
        state.position.takes_any_text(self.window, characters)
    }

    /// Whether every text of up to `characters` is known to be accepted after the state.
    #[inline]
    pub fn accepts_any_text(&self, state: &LexemeState, characters: usize) -> bool {
        self.takes_any_text(state, characters) && self.is_accepting(state)
    }

    /// A superset of the bytes that [`Lexeme::step`] takes.
    pub fn next_bytes(&self, state: &LexemeState) -> Result<ByteSet> {
        match self.as_quote(state) {
            Some((quotes, at)) => Ok(quotes.next_bytes(at)),
            None => self.query(state, |view, at, work| view.next_bytes(at, work)),
        }
    }

    /// Whether a decoded text is in the language.
    pub fn matches(&self, text: &str) -> Result<bool> {
        if let Some((quotes, start)) = self.as_quote(&self.start) {
            return Ok(quotes.matches(start, text));
        }
        let mut state = self.start.clone();
        for character in text.chars() {
            if self.is_free(&state) {
                break;
            }
            let next = self.query(&state, |view, at, work| {
                Ok(view.advance(at, character, work)?.map(|next| self.state_at(view, next)))
            })?;
            let Some(next) = next else { return Ok(false) };
            state = next;
        }
        Ok(self.is_accepting(&state))
    }
}

impl std::fmt::Debug for Lexeme {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let id = self.automaton.first().id();
        write!(formatter, "Lexeme({id}, {:?}, {:?})", self.window, self.encoding)
    }
}

#[inline]
const fn ascii_bytes(characters: u128) -> ByteSet {
    ByteSet([characters as u64, (characters >> 64) as u64, 0, 0])
}
