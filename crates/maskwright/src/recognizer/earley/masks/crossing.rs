//! The tokens that start inside an embedded language and end outside it.
//!
//! If a JSON object is followed by `</call>`, the token `"}</` crosses: its *head* `"}` may end the
//! object, and the grammar takes the rest. What follows is checked once, for every head. A step
//! then tries only the few heads, and only against the embedded language.

use super::explore::explore_below;
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::announce_slow_work;
use crate::recognizer::earley::configuration::ConfigurationId;
use crate::recognizer::earley::generation::Generation;
use crate::recognizer::earley::position::Position;
use crate::recognizer::network::embedded::{AnyReader, Edges};
use crate::vocabulary::trie::{NodeIndex, Trie};

/// All that a [`Crossing`] depends on, so that the schemas of 128 tools share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CrossingKey {
    continuation: ConfigurationId,
    last_bytes: ByteSet,
    /// The address of the function. If equal ones differ in it, that only costs a search.
    may_end_with: usize,
}

impl CrossingKey {
    pub fn new(continuation: ConfigurationId, edges: &Edges) -> Self {
        Self { continuation, last_bytes: edges.last_bytes, may_end_with: edges.may_end_with as _ }
    }
}

pub(super) struct Crossing {
    /// Each token, under each of its heads.
    heads: Trie,
    /// The longest ending after any of those tokens.
    pub bound: usize,
}

impl Crossing {
    /// `continuation` is what follows the embedded language.
    pub fn new(tables: &Generation, continuation: ConfigurationId, edges: &Edges) -> Result<Self> {
        announce_slow_work();
        let (vocabulary, after) = (&tables.binding.vocabulary, Position::at(tables, continuation));
        let (trie, next_bytes) = (vocabulary.trie(), after.next_bytes(tables)?);
        let (mut heads, mut bound) = (Vec::new(), 0);
        let mut pending = vec![(Trie::ROOT, 0)];
        while let Some((node, depth)) = pending.pop() {
            for (byte, child) in trie.children(node) {
                let below = *trie.bytes_below(child);
                if (below & next_bytes).is_empty() {
                    continue;
                }
                if !(below & edges.last_bytes).is_empty() {
                    pending.push((child, depth + 1));
                }
                if edges.last_bytes.contains(byte)
                    && let Some(text) = vocabulary.text(trie.subtree_values(child)[0])
                    && let head = &text[..=depth]
                    && (edges.may_end_with)(head)
                {
                    explore_below(tables, child, &after, &mut |tokens, position| {
                        heads.extend(tokens.iter().map(|&token| (head, token)));
                        bound = position.ending_length(tables)?.max(bound);
                        Ok(())
                    })?;
                }
            }
        }
        tables.configurations.usage.grow(256 + 128 * heads.len());
        Ok(Self { heads: Trie::new(heads), bound })
    }

    /// Shows `found` the tokens that lead from the reader's state out of its language.
    pub fn tokens(&self, reader: &AnyReader, found: &mut impl FnMut(&[TokenId])) -> Result<()> {
        self.below(Trie::ROOT, reader, found)
    }

    fn below(
        &self,
        node: NodeIndex,
        reader: &AnyReader,
        found: &mut impl FnMut(&[TokenId]),
    ) -> Result<()> {
        if self.heads.height(node) == 0 {
            return Ok(());
        }
        for (byte, child) in self.heads.children_in(node, &reader.next_bytes()?) {
            let mut next = reader.clone();
            if next.advance(byte)? {
                if !self.heads.values(child).is_empty() && next.is_complete()? {
                    found(self.heads.values(child));
                }
                self.below(child, &next, found)?;
            }
        }
        Ok(())
    }
}
