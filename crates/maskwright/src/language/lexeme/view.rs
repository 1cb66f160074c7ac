//! A lexeme within one automaton, where a state is a few plain numbers.
//!
//! A [`Lexeme`](super::Lexeme) may move to a new automaton between two calls, but never during one.
//! So each of its methods makes a [`View`], and the work is done here.

use super::{Decoded, Decoder, Encoding, ascii_bytes, decoder};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::automaton::{Automaton, Edge, StateId, Window};

/// In place of a count: no completion can fall outside the window any more.
pub(super) const SETTLED: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub automaton: &'a Automaton,
    /// The lengths that the whole text may have.
    pub window: Window,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub id: StateId,
    /// The finished characters so far, or [`SETTLED`].
    pub count: u32,
    pub decoder: Decoder,
}

impl Position {
    /// How many more characters may be finished, a pending one included.
    #[inline]
    pub fn remaining(self, window: Window) -> Window {
        match self.count {
            SETTLED => Window::ALL,
            count => window.after(count).unwrap_or(Window::exactly(0)),
        }
    }

    /// Whether every text of up to `characters` is known to step from here.
    #[inline]
    pub fn takes_any_text(self, window: Window, characters: usize) -> bool {
        self.id == StateId::ANY_TEXT
            && self.decoder.is_idle()
            && self.remaining(window).max as usize >= characters
    }
}

impl View<'_> {
    #[inline]
    pub fn is_accepting(self, at: Position) -> bool {
        at.decoder.is_idle()
            && at.count >= self.window.min
            && (at.id == StateId::ANY_TEXT || self.automaton.state(at.id).is_accepting())
    }

    /// The position after `byte`, if that is live.
    #[inline]
    pub fn step(self, at: Position, byte: u8, work: &mut Work) -> Result<Option<Position>> {
        let mut decoder = at.decoder;
        match decoder.push(self.encoding, byte) {
            Decoded::Invalid => Ok(None),
            Decoded::Char(character) => self.advance(at, character, work),
            Decoded::Pending => {
                let next = Position { decoder, ..at };
                Ok(self.can_finish_character(next, work)?.then_some(next))
            }
        }
    }

    /// After `\u00` the character may still become `a`, but no longer `中`.
    fn can_finish_character(self, at: Position, work: &mut Work) -> Result<bool> {
        let Some(window) = at.remaining(self.window).after(1) else { return Ok(false) };
        let row = self.automaton.row(at.id, work)?;
        for (edge, ..) in at.decoder.candidates().into_iter().flat_map(|span| row.spans(span)) {
            if self.automaton.fits(edge.target, window, work)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The position after a whole character, if that is live.
    #[inline]
    pub fn advance(
        self,
        at: Position,
        character: char,
        work: &mut Work,
    ) -> Result<Option<Position>> {
        match self.automaton.row(at.id, work)?.edge(character) {
            Some(edge) => self.follow(at, edge, work),
            None => Ok(None),
        }
    }

    /// The position after any character of `edge`, if that is live.
    #[inline]
    pub fn follow(self, at: Position, edge: &Edge, work: &mut Work) -> Result<Option<Position>> {
        let mut next = Position { id: edge.target, count: SETTLED, decoder: Decoder::default() };
        if at.count == SETTLED && edge.is_plain {
            return Ok(Some(next));
        }
        let Some(window) = at.remaining(self.window).after(1) else { return Ok(None) };
        // Once the window rules nothing out, counting would only keep equal states apart.
        if !window.covers(self.automaton.state(next.id).lengths()) {
            next.count = at.count + 1;
        }
        Ok(self.automaton.fits(next.id, window, work)?.then_some(next))
    }

    /// A superset of the bytes that [`View::step`] takes.
    pub fn next_bytes(self, at: Position, work: &mut Work) -> Result<ByteSet> {
        if !at.decoder.is_idle() {
            return Ok(at.decoder.next_bytes());
        }
        let mut bytes = ByteSet::EMPTY;
        if at.remaining(self.window).max == 0 {
            return Ok(bytes);
        }
        for edge in self.automaton.row(at.id, work)?.edges() {
            bytes |= ascii_bytes(edge.ascii & self.encoding.verbatim());
            if edge.beyond {
                bytes |= decoder::LEAD_BYTES;
            }
            // Any character at all can be written as an escape.
            if self.encoding == Encoding::JsonString {
                bytes.insert(b'\\');
            }
        }
        Ok(bytes)
    }
}
