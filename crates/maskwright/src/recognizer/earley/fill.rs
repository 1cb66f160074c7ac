//! Puts a position's mask together: its configuration's tokens, and each guest's.
//!
//! Under a budget, a token is allowed only if an ending of the position after it fits.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::generation::Session;
use super::masks::{Plan, Tiers};
use super::position::{Position, Visit};
use super::tables::{ConfigurationId, DEAD};
use super::walk::{Subtree, Walk};
use crate::TokenId;
use crate::base::error::Result;
use crate::base::mask::{Mask, TokenSet};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// Is shown some tokens and the position that they lead to.
type Found<'f, 'a> = dyn FnMut(&mut Session<'a>, &[TokenId], &Position) -> Result<()> + 'f;

impl<'a> Session<'a> {
    /// `room` is the number of tokens left after this one, if that may matter.
    #[inline]
    pub fn fill(
        &mut self,
        position: &Position,
        mask: &mut Mask<'_>,
        room: Option<usize>,
    ) -> Result<()> {
        if position.is_closing() {
            return self.fill_slowly(position, mask, room);
        }
        match room {
            _ if position.configuration == DEAD => {}
            None => {
                let plan = self.plan(position.configuration)?;
                let hot = plan.layer.write(mask).then(|| plan.layer.clone());
                mask.allow_set(&plan.extra);
                if let Some(layer) = hot {
                    self.tables_mut().masks.merge(&layer, mask.words().len());
                }
            }
            Some(room) => {
                let tiers = self.tiers(position.configuration)?.iter();
                tiers.take_while(|tier| tier.0 <= room).for_each(|tier| mask.allow_set(&tier.1));
            }
        }
        position.visits.iter().try_for_each(|visit| self.fill_guest(position, visit, mask, room))
    }

    fn fill_slowly(
        &mut self,
        position: &Position,
        mask: &mut Mask<'_>,
        room: Option<usize>,
    ) -> Result<()> {
        let found: &mut Found<'_, 'a> = &mut |session, tokens, next| {
            if room.is_none() || Some(session.tokens_needed(next)?) <= room {
                mask.allow_all(tokens);
            }
            Ok(())
        };
        self.explore_below(Trie::ROOT, position, found)?;
        self.explore_whole_tokens(position.configuration, found)
    }

    fn fill_guest(
        &mut self,
        position: &Position,
        visit: &Visit,
        mask: &mut Mask<'_>,
        room: Option<usize>,
    ) -> Result<()> {
        let (guest, vocabulary) = (self.guest(visit), &self.binding.vocabulary);
        let crossing = self.crossing(visit)?;
        let Some(room) = room else {
            guest.fill(&visit.state, vocabulary, mask, None)?;
            return crossing.tokens(guest, &visit.state, &mut |tokens| mask.allow_all(tokens));
        };
        if let Some(room) = self.tokens_after(visit)?.and_then(|rest| room.checked_sub(rest.len()))
        {
            guest.fill(&visit.state, vocabulary, mask, Some(&mut Budget::new(vocabulary, room)))?;
        }
        let mut leaving = Vec::new();
        crossing.tokens(guest, &visit.state, &mut |tokens| leaving.extend_from_slice(tokens))?;
        for token in leaving {
            let mut next = position.clone();
            if self.read_token(&mut next, token)? && self.tokens_needed(&next)? <= room {
                mask.allow(token);
            }
        }
        Ok(())
    }

    /// An upper bound on the shortest ending after any one token.
    pub fn ceiling(&mut self, position: &Position) -> Result<Option<usize>> {
        let mut ceiling = self.plan(position.configuration)?.ceiling;
        for visit in &position.visits {
            let inside = self.guest(visit).ending_ceiling(&visit.state, &self.binding.vocabulary);
            let Some(inside) = inside else { return Ok(None) };
            let rest = self.tables().frames.distance(visit.call.frame, visit.call.symbol);
            ceiling = ceiling
                .max(inside.saturating_add(rest as usize))
                .max(self.crossing(visit)?.ceiling);
        }
        Ok(Some(ceiling).filter(|_| !position.is_closing()))
    }

    #[inline]
    fn plan(&mut self, id: ConfigurationId) -> Result<&Plan> {
        if !self.tables().masks.plans.contains_key(&id) {
            self.make_plan(id)?;
        }
        Ok(&self.tables().masks.plans[&id])
    }

    #[cold]
    fn make_plan(&mut self, id: ConfigurationId) -> Result<()> {
        let (binding, tables) = (self.binding, self.tables_mut());
        let layer = tables.last_layer(binding, id)?;
        let threads = tables.get(id).readings.threads.iter();
        let unseen = threads.map(|thread| tables.frames.ceiling(thread.frame)).max().unwrap_or(0);
        let (mut extra, mut ceiling) = (Vec::new(), layer.ceiling as usize + unseen as usize);
        let found: &mut Found<'_, 'a> = &mut |session, tokens, next| {
            extra.extend_from_slice(tokens);
            ceiling = session.ending_length(next)?.max(ceiling);
            Ok(())
        };
        self.explore_subtrees(id, &layer.undecided, found)?;
        self.explore_whole_tokens(id, found)?;
        let extra = TokenSet::new(extra, binding.vocabulary.mask_words());
        let masks = &mut self.tables_mut().masks;
        masks.count(&extra);
        masks.plans.insert(id, Plan { layer, extra, ceiling });
        Ok(())
    }

    fn tiers(&mut self, id: ConfigurationId) -> Result<&Tiers> {
        if !self.tables().masks.tiers.contains_key(&id) {
            self.make_tiers(id)?;
        }
        Ok(&self.tables().masks.tiers[&id])
    }

    fn make_tiers(&mut self, id: ConfigurationId) -> Result<()> {
        let (binding, tables) = (self.binding, self.tables_mut());
        let threads = tables.truncate(binding, id, None);
        let findings = Walk::new(tables, binding).by_destination().everything(threads)?;
        let mut tiers = BTreeMap::<usize, Vec<TokenId>>::new();
        let (mut needs, mut start) = (FxHashMap::default(), 0);
        for (end, destination) in findings.destinations {
            if let Entry::Vacant(need) = needs.entry(destination) {
                let mut next = Position::default();
                self.enter(&mut next, destination);
                need.insert(self.tokens_needed(&next)?);
            }
            let tokens = &findings.allowed[std::mem::replace(&mut start, end)..end];
            tiers.entry(needs[&destination]).or_default().extend_from_slice(tokens);
        }
        let found: &mut Found<'_, 'a> = &mut |session, tokens, next| {
            tiers.entry(session.tokens_needed(next)?).or_default().extend_from_slice(tokens);
            Ok(())
        };
        self.explore_subtrees(id, &findings.undecided, found)?;
        self.explore_whole_tokens(id, found)?;
        let mask_words = binding.vocabulary.mask_words();
        let tiers: Tiers =
            tiers.into_iter().map(|(n, tokens)| (n, TokenSet::new(tokens, mask_words))).collect();
        let masks = &mut self.tables_mut().masks;
        tiers.iter().for_each(|tier| masks.count(&tier.1));
        masks.tiers.insert(id, tiers);
        Ok(())
    }

    /// Finds the tokens that are not read as text: whole tokens, and special ones in markers.
    fn explore_whole_tokens(
        &mut self,
        id: ConfigurationId,
        found: &mut Found<'_, 'a>,
    ) -> Result<()> {
        let binding = self.binding;
        for &token in &binding.marker_tokens {
            let mut next = Position::bare(id);
            if self.read_token(&mut next, token)? {
                found(self, &[token], &next)?;
            }
        }
        for call in self.tables().get(id).readings.entries.clone() {
            if let Some(tokens) = binding.tokens.get(&call.symbol) {
                let (sequel, mut next) = (self.sequel(smallvec![call])?, Position::default());
                self.enter(&mut next, sequel);
                let members = tokens.members(&binding.vocabulary);
                self.tables_mut().spend(binding, members.len() / 16)?;
                found(self, &members, &next)?;
            }
        }
        Ok(())
    }

    fn explore_subtrees(
        &mut self,
        id: ConfigurationId,
        subtrees: &[Subtree],
        found: &mut Found<'_, 'a>,
    ) -> Result<()> {
        for subtree in subtrees {
            let mut position = Position::bare(id);
            if self.read_bytes(&mut position, &subtree.path)? {
                self.explore(subtree.node, &position, found)?;
            }
        }
        Ok(())
    }

    fn explore(
        &mut self,
        node: NodeIndex,
        position: &Position,
        found: &mut Found<'_, 'a>,
    ) -> Result<()> {
        match self.binding.vocabulary.trie().values(node) {
            [] => {}
            tokens => found(self, tokens, position)?,
        }
        self.explore_below(node, position, found)
    }

    /// Steps a whole position, guests and all, through each token below `node`.
    pub fn explore_below(
        &mut self,
        node: NodeIndex,
        position: &Position,
        found: &mut Found<'_, 'a>,
    ) -> Result<()> {
        let trie = self.binding.vocabulary.trie();
        if trie.height(node) == 0 {
            return Ok(());
        }
        for (byte, child) in trie.children_in(node, &self.next_bytes(position)?) {
            let mut next = position.clone();
            if self.read_byte(&mut next, byte)? {
                self.explore(child, &next, found)?;
            }
        }
        Ok(())
    }
}
