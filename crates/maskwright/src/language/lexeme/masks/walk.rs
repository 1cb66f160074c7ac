//! Walks tries of tokens beside an automaton, for the tokens that no block has settled.
//!
//! It may also collect tokens that a block already has. It never collects a dead one.

use super::explorer::Explorer;
use super::shape_trie::{NO_TOKEN, Node, ShapeTrie};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::language::automaton::{Row, StateId};
use crate::language::lexeme::decoder::{Decoded, Decoder, Encoding};

/// Inside a character, a node with more children than this is checked before they are.
const FEW_CHILDREN: usize = 4;

pub(super) struct Walk<'a> {
    pub explorer: Explorer<'a>,
    pub encoding: Encoding,
    /// The state that tokens start from.
    pub origin: (StateId, Decoder),
    pub tokens: Vec<TokenId>,
}

/// The tokens of a trie that have more than `settled` characters.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    trie: &'a ShapeTrie,
    settled: u8,
}

/// Where the bytes that lead to a node have left the lexeme.
#[derive(Clone, Copy)]
struct Place<'a> {
    id: StateId,
    row: &'a Row,
    decoder: Decoder,
    /// The characters finished since the start of the token.
    characters: u32,
}

impl<'a> Walk<'a> {
    /// Collects the tokens that start with one of `bytes` and have more than `settled` characters.
    pub fn collect(&mut self, trie: &ShapeTrie, bytes: &ByteSet, settled: u32) -> Result<()> {
        let (id, decoder) = self.origin;
        let place = Place { id, row: self.explorer.row(id)?, decoder, characters: 0 };
        let wanted = Wanted { trie, settled: settled.min(u32::from(u8::MAX - 1)) as u8 };
        for byte in bytes.iter() {
            let node = trie.first(byte);
            if node.longest > wanted.settled {
                self.visit(wanted, std::slice::from_ref(node), place)?;
            }
        }
        Ok(())
    }

    /// Visits siblings, whose parent is at `from`.
    fn visit<'t>(
        &mut self,
        wanted: Wanted<'t>,
        mut nodes: &'t [Node],
        mut from: Place<'a>,
    ) -> Result<()> {
        while let Some((node, others)) = nodes.split_first() {
            nodes = others;
            if node.longest <= wanted.settled {
                continue;
            }
            let (mut place, length) = (from, from.characters + 1);
            let edge = match place.decoder.push(self.encoding, node.byte) {
                Decoded::Char(character) => match from.row.edge(character) {
                    Some(edge) if self.explorer.is_live(edge, length)? => Some(edge),
                    _ => continue,
                },
                Decoded::Pending if self.may_finish(wanted.trie, node, place)? => None,
                _ => continue,
            };
            if node.token != NO_TOKEN {
                self.tokens.push(node.token);
                edge.map_or(Ok(()), |edge| self.explorer.note(edge.target, length, length))?;
            }
            let children = wanted.trie.children(node);
            if children.is_empty() {
                continue;
            }
            if let Some(edge) = edge {
                (place.id, place.characters) = (edge.target, length);
                if place.id != from.id {
                    place.row = self.explorer.row(place.id)?;
                }
            }
            // PERF: most nodes are an only child, so the last sibling makes no call.
            if nodes.is_empty() {
                (nodes, from) = (children, place);
            } else {
                self.visit(wanted, children, place)?;
            }
        }
        Ok(())
    }

    /// Whether the pending character can become a live one. The answer is exact if a token ends
    /// at `node`.
    #[inline]
    fn may_finish(&mut self, trie: &ShapeTrie, node: &Node, place: Place<'_>) -> Result<bool> {
        if !place.row.takes_beyond_ascii() && !node.byte.is_ascii() {
            return Ok(false);
        }
        if node.token == NO_TOKEN && trie.children(node).len() <= FEW_CHILDREN {
            return Ok(true);
        }
        self.explorer.can_finish(place.row, place.decoder, place.characters + 1)
    }
}
