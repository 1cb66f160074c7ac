//! Explores an automaton along whole shapes of text, to settle many tokens without reading them.

use smallvec::SmallVec;

use super::recipe::LengthBounds;
use super::shape::{Characters, LETTERS, Shape};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::automaton::{Automaton, Edge, OrdinarySet, Row, StateId, UNBOUNDED, Window};
use crate::language::lexeme::Decoder;

/// Past this many states at once, walking the tokens is the safer bet.
const MOST_STATES: usize = 96;

/// Building a row costs about as much as following this many states.
const STATES_PER_NEW_ROW: usize = 40;

pub(super) type States = SmallVec<[StateId; 8]>;

/// How many of some texts stay live.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Live {
    All,
    Some,
    None,
}

/// Every token of a shape is live up to `length` characters; `longer` tells of the others.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub length: u32,
    pub longer: Live,
}

pub(super) struct Explorer<'a> {
    pub automaton: &'a Automaton,
    /// The window at the start of the token.
    pub window: Window,
    pub work: &'a mut Work,
    pub length_bounds: Option<LengthBounds>,
    /// The ordinary characters that answers speak of: those of the first row to take any. Where
    /// all of those are live, the others are dead.
    pub ordinary_set: Option<&'a OrdinarySet>,
}

impl<'a> Explorer<'a> {
    #[inline]
    pub fn row(&mut self, id: StateId) -> Result<&'a Row> {
        self.automaton.row(id, self.work)
    }

    /// Records that tokens of `shortest..=longest` characters may end in a live state.
    #[inline]
    pub fn note(&mut self, id: StateId, shortest: u32, longest: u32) -> Result<()> {
        if let Some(length_bounds) = &mut self.length_bounds
            && let Some(completions) = self.automaton.known_lengths(id, self.work)?
        {
            length_bounds.note(completions, shortest, longest);
        }
        Ok(())
    }

    /// Whether the edge is live as a token's `length`th character.
    #[inline]
    pub fn is_live(&mut self, edge: &Edge, length: u32) -> Result<bool> {
        if edge.is_plain && self.window == Window::ALL {
            return Ok(true);
        }
        let Some(window) = self.window.after(length) else { return Ok(false) };
        self.automaton.fits(edge.target, window, self.work)
    }

    /// Whether a pending character can become a live one, as a token's `length`th.
    pub fn can_finish(&mut self, row: &Row, decoder: Decoder, length: u32) -> Result<bool> {
        let mut is_live = false;
        for span in decoder.candidates() {
            for (edge, ..) in row.spans(span) {
                if self.is_live(edge, length)? {
                    if self.length_bounds.is_none() {
                        return Ok(true);
                    }
                    is_live = true;
                    self.note(edge.target, length, length)?;
                }
            }
        }
        Ok(is_live)
    }

    /// Follows `characters`, as a token's `length`th, from every state of `from` into `to`.
    /// `to` is complete only if all of them are live.
    pub fn follow(
        &mut self,
        from: &[StateId],
        characters: Characters,
        length: u32,
        to: &mut States,
    ) -> Result<Live> {
        let mut some_dead = false;
        to.clear();
        for &id in from {
            let row = self.row(id)?;
            let mut missing = characters.ascii;
            if characters.ordinary {
                some_dead |= !row.edges().iter().any(|edge| edge.ordinary)
                    || !self.ordinary_set.get_or_insert(row.ordinary_set()).is(row.ordinary_set());
            }
            for edge in row.edges().iter().filter(|edge| Characters::taking(edge).meets(characters))
            {
                missing &= !edge.ascii;
                if !self.is_live(edge, length)? {
                    some_dead = true;
                } else if !to.contains(&edge.target) {
                    to.push(edge.target);
                }
            }
            some_dead |= missing != 0;
            if (some_dead && !to.is_empty()) || to.len() > MOST_STATES {
                return Ok(Live::Some);
            }
        }
        Ok(if to.is_empty() { Live::None } else { Live::All })
    }

    /// How far tails of `shape` reach from `firsts`, the states after a token's first character.
    /// No token that matters has more than `longest` characters. The rest is left open once
    /// `effort` states have been followed besides one for each character.
    pub fn reach(
        &mut self,
        firsts: &[StateId],
        shape: Shape,
        longest: u32,
        mut effort: usize,
    ) -> Result<Reach> {
        let (mut from, mut to) = (&mut States::from_slice(firsts), &mut States::new());
        let automaton = self.automaton;
        let cost =
            |&id: &StateId| if automaton.state(id).has_row() { 1 } else { STATES_PER_NEW_ROW };
        let mut length = 1;
        while length < longest {
            let Some(left) = effort.checked_sub(from[1..].iter().map(cost).sum()) else {
                return Ok(Reach { length, longer: Live::Some });
            };
            effort = left;
            let characters = if length == 1 { shape.first } else { shape.rest };
            let longer = self.follow(from, characters, length + 1, to)?;
            if longer != Live::All {
                return Ok(Reach { length, longer });
            }
            length += 1;
            let least = length;
            // The states have stopped changing, so only the window can end this shape.
            if characters == shape.rest && to.iter().all(|id| from.contains(id)) {
                length = length.max(self.steady_until(to, length)?.min(longest));
                // Further characters may yet narrow the states, so only these are known.
                if length > least && length < longest && to.len() != from.len() {
                    length = least;
                }
            }
            for &id in to.iter() {
                self.note(id, least, length)?;
            }
            std::mem::swap(&mut from, &mut to);
        }
        Ok(Reach { length: UNBOUNDED, longer: Live::None })
    }

    /// The greatest length up to which `states`, live at `length`, are sure to stay so.
    fn steady_until(&mut self, states: &[StateId], length: u32) -> Result<u32> {
        if self.window.min > length {
            return Ok(length);
        }
        if self.window.max == UNBOUNDED {
            return Ok(UNBOUNDED);
        }
        let mut needed = 0;
        for &id in states {
            needed = needed.max(self.automaton.shortest(id, self.work)?.unwrap_or(0));
        }
        Ok(self.window.max - needed)
    }

    /// A superset of the characters that can follow some letters from `firsts`, within `longest`.
    pub fn after_letters(&mut self, firsts: &[StateId], longest: u32) -> Result<Characters> {
        let mut seen = SmallVec::<[StateId; 32]>::from_slice(firsts);
        let (mut found, mut layer) = (Characters::NONE, 0..seen.len());
        for _ in 1..longest {
            for index in layer.clone() {
                for edge in self.row(seen[index])?.edges() {
                    found = found.union(Characters::taking(edge));
                    if edge.ascii & LETTERS != 0 && !seen.contains(&edge.target) {
                        seen.push(edge.target);
                    }
                }
                if seen.len() > 2 * MOST_STATES {
                    return Ok(Characters::ALL);
                }
            }
            layer = layer.end..seen.len();
            if layer.is_empty() {
                break;
            }
        }
        Ok(found)
    }
}
