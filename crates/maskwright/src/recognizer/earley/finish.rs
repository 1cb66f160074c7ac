//! How soon a position can finish.
//!
//! A position has the shortest ending of its configuration, and for each open embedded language
//! that language's own endings, followed by the shortest way on from there. No token of an ending
//! spans that boundary, so an embedded language can keep to a budget without knowing what follows.

use super::configuration::{ConfigurationId, DEAD};
use super::frames::Calls;
use super::generation::Generation;
use super::position::{OpenEmbedded, Position};
use crate::TokenId;
use crate::base::error::Result;
use crate::recognizer::budget::{Budget, Ending};

/// A position that needs more tokens than this is taken to have no ending.
const MOST_TOKENS: usize = 1 << 24;

/// The shortest ending of a configuration, in the fewest tokens.
fn spelt_ending(tables: &Generation, id: ConfigurationId) -> Result<Option<Vec<TokenId>>> {
    let ending = tables.configurations.ending(id)?;
    Ok(ending.and_then(|ending| Budget::new(&tables.binding.spelling, 0).spell(&ending)))
}

impl OpenEmbedded {
    /// The shortest ending once it has ended.
    fn tokens_after(&self, tables: &Generation) -> Result<Option<Vec<TokenId>>> {
        spelt_ending(tables, tables.configurations.continuation(Calls::from_slice(&[self.call]))?)
    }

    /// How much of the `room` is left for its own text, if what follows it fits.
    pub fn room_inside(&self, tables: &Generation, room: usize) -> Result<Option<usize>> {
        Ok(self.tokens_after(tables)?.and_then(|rest| room.checked_sub(rest.len())))
    }
}

impl Position {
    pub fn endings(
        &self,
        tables: &Generation,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        let binding = &tables.binding;
        let mut show = |ending: &Ending| {
            if binding.named_tokens.reserved.is_empty() {
                return found(ending);
            }
            // The matcher would spell it with any text token, so it gets the tokens themselves.
            let tokens = Budget::new(&binding.spelling, 0).spell(ending);
            tokens.is_some_and(|tokens| {
                let specials = tokens.into_iter().map(|token| (0, token)).collect();
                found(&Ending { text: Vec::new(), specials })
            })
        };
        let own = tables.configurations.ending(self.configuration)?;
        let mut is_done = own.is_some_and(|ending| show(&ending));
        for open in &self.embedded {
            if !is_done && let Some(rest) = open.tokens_after(tables)? {
                open.reader.endings(&mut |inside| {
                    let mut whole = inside.clone();
                    whole.specials.extend(rest.iter().map(|&token| (inside.text.len(), token)));
                    is_done = show(&whole);
                    is_done
                })?;
            }
        }
        Ok(())
    }

    /// An upper bound on the bytes and whole tokens in some ending.
    pub fn ending_length(&self, tables: &Generation) -> Result<usize> {
        match self.embedded.first() {
            Some(open) if self.configuration == DEAD => {
                let inside = open.reader.shortest_ending()?;
                let rest = tables.configurations.frames.distance(open.call) as usize;
                Ok(inside.text.len() + inside.specials.len() + rest)
            }
            _ => Ok(tables.configurations.distance(self.configuration) as usize),
        }
    }

    /// Whether it is known to finish within so many tokens.
    pub fn fits(&self, tables: &Generation, room: usize) -> Result<bool> {
        let vocabulary = &tables.binding.spelling;
        let own = tables.configurations.ending(self.configuration)?;
        if own.is_some_and(|ending| Budget::new(vocabulary, room).holds(&ending, 0)) {
            return Ok(true);
        }
        for open in &self.embedded {
            if let Some(room) = open.room_inside(tables, room)?
                && open.reader.fits(&mut Budget::new(vocabulary, room))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The least room in which it [fits](Position::fits), or `usize::MAX`.
    pub fn tokens_needed(&self, tables: &Generation) -> Result<usize> {
        let (mut fewest, mut counter) = (usize::MAX, Budget::new(&tables.binding.spelling, 0));
        self.endings(tables, &mut |ending| {
            fewest = fewest.min(counter.count(ending).unwrap_or(usize::MAX));
            false
        })?;
        if self.embedded.is_empty() || fewest == usize::MAX || self.fits(tables, fewest)? {
            return Ok(fewest);
        }
        // An embedded language may judge by a quicker count than its endings', and a higher one.
        let (mut too_few, mut enough) = (fewest, 2 * fewest + 1);
        while !self.fits(tables, enough)? {
            if enough > MOST_TOKENS {
                return Ok(usize::MAX);
            }
            (too_few, enough) = (enough, 2 * enough);
        }
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            *if self.fits(tables, middle)? { &mut enough } else { &mut too_few } = middle;
        }
        Ok(enough)
    }
}
