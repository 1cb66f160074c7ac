//! A place in the input: a configuration, and what no table can hold beside it.
//!
//! Every guest that may start at a position has been started in it.

use smallvec::{SmallVec, smallvec};

use super::generation::Session;
use super::guest::{Guest, GuestState};
use super::tables::{Call, Calls, ConfigurationId, DEAD, Readings, check_readings};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::network::SymbolId;

/// A guest under way.
#[derive(Clone)]
pub(super) struct Visit {
    pub call: Call,
    pub state: GuestState,
}

#[derive(Clone, Default)]
pub(super) struct Position {
    pub configuration: ConfigurationId,
    pub visits: Vec<Visit>,
    /// For each terminal with a token limit that is under way, the tokens that it has left,
    /// or `None` if it must end as soon as its character does.
    pub allowances: SmallVec<[(SymbolId, Option<u32>); 1]>,
}

impl Position {
    /// Without the guests that may start there.
    pub fn bare(configuration: ConfigurationId) -> Self {
        Self { configuration, ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.configuration != DEAD || !self.visits.is_empty()
    }

    /// Whether a terminal is out of tokens in the middle of a character.
    pub fn is_closing(&self) -> bool {
        self.allowances.iter().any(|allowance| allowance.1.is_none())
    }
}

impl<'a> Session<'a> {
    pub fn guest(&self, visit: &Visit) -> &'a Guest {
        self.binding.guest(visit.call.symbol).expect("only guests are visited")
    }

    /// Moves a position on to a configuration, and says whether anything is left of it.
    #[inline]
    pub fn enter(&self, position: &mut Position, id: ConfigurationId) -> bool {
        position.configuration = id;
        let configuration = self.tables().get(id);
        if configuration.has_guests {
            for &call in &configuration.readings.entries {
                let guest = self.binding.guest(call.symbol);
                position.visits.extend(guest.map(|guest| Visit { call, state: guest.start() }));
            }
        }
        position.is_live()
    }

    #[inline]
    pub fn read_byte(&mut self, position: &mut Position, byte: u8) -> Result<bool> {
        let (binding, from) = (self.binding, position.configuration);
        let ended = if position.visits.is_empty() {
            Calls::new()
        } else {
            self.step_guests(position, byte)?
        };
        let next = match self.tables().known_step(binding, from, byte) {
            Some(next) if ended.is_empty() => next,
            None if ended.is_empty() => self.tables_mut().step(binding, from, byte)?,
            _ if from == DEAD => self.sequel(ended)?,
            _ => self
                .tables_mut()
                .derive(binding, from, ended, |lexer, id| lexer.step(binding, id, byte))?,
        };
        let is_live = self.enter(position, next);
        if position.is_closing() {
            self.end_exhausted(position);
        }
        Ok(is_live)
    }

    pub fn read_bytes(&mut self, position: &mut Position, bytes: &[u8]) -> Result<bool> {
        for &byte in self.read_known(position, bytes) {
            if !self.read_byte(position, byte)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads as far as the table of transitions alone can, and returns the rest.
    #[inline]
    fn read_known<'b>(&self, position: &mut Position, mut bytes: &'b [u8]) -> &'b [u8] {
        if !position.visits.is_empty() || position.is_closing() {
            return bytes;
        }
        let (binding, tables) = (self.binding, self.tables());
        while let [byte, rest @ ..] = bytes
            && let Some(next) = tables.known_step(binding, position.configuration, *byte)
            && next != DEAD
            && !(binding.has_guests() && tables.get(next).has_guests)
        {
            (position.configuration, bytes) = (next, rest);
        }
        bytes
    }

    /// Steps each guest, drops those that refuse, and returns those that may end.
    fn step_guests(&mut self, position: &mut Position, byte: u8) -> Result<Calls> {
        const MANY: usize = 16;
        if position.visits.len() > MANY {
            let binding = self.binding;
            check_readings(binding, &position.visits)?;
            self.tables_mut().spend(binding, position.visits.len())?;
        }
        let (mut ended, mut index) = (Calls::new(), 0);
        while let Some(visit) = position.visits.get_mut(index) {
            let guest = self.guest(visit);
            if guest.advance(&mut visit.state, byte)? {
                ended.extend(guest.is_complete(&visit.state)?.then_some(visit.call));
                index += 1;
            } else {
                position.visits.swap_remove(index);
            }
        }
        Ok(ended)
    }

    pub fn sequel(&mut self, ended: Calls) -> Result<ConfigurationId> {
        let binding = self.binding;
        match self.tables().known_sequel(&ended) {
            Some(known) => Ok(known),
            None => self.tables_mut().sequel(binding, ended),
        }
    }

    /// Reads a token as its text, as part of a marker, and as a whole.
    pub fn read_token(&mut self, position: &mut Position, token: TokenId) -> Result<bool> {
        let (binding, from) = (self.binding, position.configuration);
        let takes_it =
            |call: &Call| binding.tokens.get(&call.symbol).is_some_and(|t| t.contains(token));
        let mut ended = Calls::new();
        if !binding.tokens.is_empty() {
            ended.extend(self.tables().get(from).readings.entries.iter().copied().filter(takes_it));
        }

        let is_spelt = match binding.vocabulary.text(token) {
            Some(text) => self.read_bytes(position, text)?,
            None => self.read_marker_token(position, token)?,
        };
        if !is_spelt {
            position.configuration = DEAD;
            position.visits.clear();
        }
        if !ended.is_empty() {
            let (spelt, whole) = (position.configuration, self.sequel(ended)?);
            self.enter(position, whole);
            if spelt != DEAD {
                let mut readings = Readings::clone(&self.tables().get(spelt).readings);
                readings.merge(&self.tables().get(whole).readings);
                position.configuration = self.tables_mut().intern(binding, readings);
            }
        }
        if binding.has_token_limits {
            self.count_token(position);
        }
        Ok(position.is_live())
    }

    fn read_marker_token(&mut self, position: &mut Position, token: TokenId) -> Result<bool> {
        let binding = self.binding;
        if !binding.marker_tokens.contains(&token) {
            return Ok(false);
        }
        let mut id = position.configuration;
        for &byte in binding.vocabulary.token_bytes(token).unwrap_or_default() {
            let step = |lexer: &mut super::lexer::Lexer, id| lexer.derive(binding, id, byte, true);
            id = self.tables_mut().derive(binding, id, Calls::new(), step)?;
        }
        position.visits.clear();
        Ok(self.enter(position, id))
    }

    /// Charges a token to each limited terminal that it ended in, unless it only began there.
    pub fn count_token(&mut self, position: &mut Position) {
        let earlier = std::mem::take(&mut position.allowances);
        let tables = self.tables();
        for thread in &tables.get(position.configuration).readings.threads {
            let symbol = tables.lexer.state(thread.lexer).symbol;
            let Some(limit) = self.binding.token_limit(symbol) else { continue };
            let left = match earlier.iter().find(|allowance| allowance.0 == symbol) {
                Some((_, left)) => left.map_or(0, |left| left - 1),
                None => limit,
            };
            position.allowances.push((symbol, Some(left).filter(|&left| left > 0)));
        }
        if position.is_closing() {
            self.end_exhausted(position);
        }
    }

    /// Drops the threads that are out of tokens. What follows them is under way already.
    fn end_exhausted(&mut self, position: &mut Position) {
        let (binding, tables) = (self.binding, self.tables());
        let mut readings = Readings::clone(&tables.get(position.configuration).readings);
        readings.threads.retain(|thread| {
            let state = tables.lexer.state(thread.lexer);
            state.is_inside_character() || !position.allowances.contains(&(state.symbol, None))
        });
        position.allowances.retain(|&mut (symbol, _)| {
            readings.threads.iter().any(|thread| tables.lexer.state(thread.lexer).symbol == symbol)
        });
        position.configuration = self.tables_mut().intern(binding, readings);
    }

    pub fn next_bytes(&self, position: &Position) -> Result<ByteSet> {
        let mut bytes = self.tables().get(position.configuration).next_bytes;
        for visit in &position.visits {
            bytes |= self.guest(visit).next_bytes(&visit.state)?;
        }
        Ok(bytes)
    }

    /// The shortest ending once a guest has ended, in tokens. No token of an ending spans
    /// that boundary, so a guest can keep to a budget without knowing what follows it.
    pub fn tokens_after(&mut self, visit: &Visit) -> Result<Option<Vec<TokenId>>> {
        let sequel = self.sequel(smallvec![visit.call])?;
        let ending = self.tables().ending(self.binding, sequel)?;
        Ok(ending.and_then(|ending| Budget::new(&self.binding.vocabulary, 0).spell(&ending)))
    }

    pub fn endings(
        &mut self,
        position: &Position,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        let own = self.tables().ending(self.binding, position.configuration)?;
        let mut is_done = own.is_some_and(|ending| found(&ending));
        for visit in &position.visits {
            if !is_done && let Some(rest) = self.tokens_after(visit)? {
                self.guest(visit).endings(&visit.state, &mut |ending| {
                    let specials = rest.iter().map(|&token| (ending.text.len(), token)).collect();
                    is_done = found(&Ending { text: ending.text.clone(), specials });
                    is_done
                })?;
            }
        }
        Ok(())
    }

    /// An upper bound on the bytes and special tokens in some ending.
    pub fn ending_length(&mut self, position: &Position) -> Result<usize> {
        match position.visits.first() {
            Some(visit) if position.configuration == DEAD => {
                let rest = self.tables().frames.distance(visit.call.frame, visit.call.symbol);
                Ok(self.guest(visit).shortest(&visit.state)?.text.len() + rest as usize)
            }
            _ => Ok(self.tables().get(position.configuration).distance as usize),
        }
    }

    /// The fewest tokens in any of a position's endings.
    pub fn tokens_needed(&mut self, position: &Position) -> Result<usize> {
        let (mut fewest, mut counter) = (usize::MAX, Budget::new(&self.binding.vocabulary, 0));
        self.endings(position, &mut |ending| {
            fewest = fewest.min(counter.count(ending).unwrap_or(usize::MAX));
            false
        })?;
        Ok(fewest)
    }
}
