//! The tokens that start inside a guest and end outside it.
//!
//! What follows the guest is checked once. A step then tries only the few ways in which
//! those tokens start, and only against the guest.

use std::sync::Arc;

use smallvec::smallvec;

use super::generation::Session;
use super::guest::{Guest, GuestState};
use super::position::{Position, Visit};
use crate::TokenId;
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::vocabulary::trie::{NodeIndex, Trie};

pub(super) struct Crossing {
    /// Each token under every part of it that could end the guest, leaving an allowed rest.
    heads: Trie,
    /// The longest ending after any of those tokens.
    pub ceiling: usize,
}

impl Crossing {
    /// Shows `found` the tokens that lead from `state` out of the guest.
    pub fn tokens(
        &self,
        guest: &Guest,
        state: &GuestState,
        found: &mut impl FnMut(&[TokenId]),
    ) -> Result<()> {
        self.below(Trie::ROOT, guest, state, found)
    }

    fn below(
        &self,
        node: NodeIndex,
        guest: &Guest,
        state: &GuestState,
        found: &mut impl FnMut(&[TokenId]),
    ) -> Result<()> {
        if self.heads.height(node) == 0 {
            return Ok(());
        }
        for (byte, child) in self.heads.children_in(node, &guest.next_bytes(state)?) {
            let mut next = state.clone();
            if guest.advance(&mut next, byte)? {
                if !self.heads.values(child).is_empty() && guest.is_complete(&next)? {
                    found(self.heads.values(child));
                }
                self.below(child, guest, &next, found)?;
            }
        }
        Ok(())
    }
}

impl Session<'_> {
    pub fn crossing(&mut self, visit: &Visit) -> Result<Arc<Crossing>> {
        let (guest, sequel) = (self.guest(visit), self.sequel(smallvec![visit.call])?);
        let key = (sequel, guest.last_bytes);
        if let Some(known) = self.tables().masks.crossings.get(&key) {
            return Ok(known.clone());
        }
        let mut after = Position::default();
        self.enter(&mut after, sequel);
        let (vocabulary, next_bytes) = (&self.binding.vocabulary, self.next_bytes(&after)?);
        let trie = vocabulary.trie();
        let path =
            |node, depth| vocabulary.text(trie.subtree_values(node)[0]).map(|text| &text[..depth]);

        let (mut heads, mut ceiling) = (Vec::new(), 0);
        let mut pending = vec![(Trie::ROOT, 0)];
        while let Some((node, depth)) = pending.pop() {
            for (byte, child) in trie.children(node) {
                let below = *trie.bytes_below(child);
                if (below & next_bytes).is_empty() {
                    continue;
                }
                pending.extend((!(below & key.1).is_empty()).then_some((child, depth + 1)));
                if key.1.contains(byte)
                    && let Some(head) =
                        path(child, depth + 1).filter(|head| Guest::may_end_with(head))
                {
                    self.explore_below(child, &after, &mut |session, tokens, position| {
                        heads.extend(tokens.iter().map(|&token| (head, token)));
                        ceiling = session.ending_length(position)?.max(ceiling);
                        Ok(())
                    })?;
                }
            }
        }
        let masks = &mut self.tables_mut().masks;
        masks.bytes += 256 + 128 * heads.len();
        let crossing = Arc::new(Crossing { heads: Trie::new(heads), ceiling });
        masks.crossings.insert(key, crossing.clone());
        Ok(crossing)
    }
}
