//! Walks the token trie beside an automaton, entering only subtrees with a wanted shape.
//!
//! It may also collect tokens that a block already has. It never collects a dead one.

use super::explorer::Explorer;
use super::recipe::Margins;
use super::shape::Shapes;
use super::tables::Tables;
use crate::TokenId;
use crate::byte_set::ByteSet;
use crate::error::Result;
use crate::lexeme::ascii_bytes;
use crate::lexeme::decoder::{Decoded, Decoder, Encoding};
use crate::regex::automaton::{Row, StateId, Window};
use crate::vocabulary::trie::{NodeIndex, Trie};

/// The tokens that no block has settled.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub shapes: Shapes,
    /// Shapes that are wanted only in tokens of more than `settled` characters.
    long_shapes: Shapes,
    settled: u32,
}

impl Wanted {
    pub fn of(shapes: Shapes) -> Self {
        Self { shapes, long_shapes: 0, settled: u32::MAX }
    }

    /// Also wants the tokens of `shapes` that have more than `settled` characters.
    pub fn add(&mut self, shapes: Shapes, settled: u32) {
        if settled == 0 {
            self.shapes |= shapes;
        } else {
            self.long_shapes |= shapes;
            self.settled = self.settled.min(settled);
        }
    }
}

pub(super) struct Walk<'a> {
    trie: &'a Trie,
    shapes_below: &'a [Shapes],
    encoding: Encoding,
    explorer: Explorer<'a>,
    wanted: Wanted,
    tokens: Vec<TokenId>,
}

/// Where the bytes that lead to a node have left the lexeme.
#[derive(Clone, Copy)]
struct Place {
    id: StateId,
    decoder: Decoder,
    /// Finished characters, and bytes, since the start of the token.
    characters: u32,
    bytes: u32,
}

impl<'a> Walk<'a> {
    pub fn new(
        trie: &'a Trie,
        tables: &'a Tables,
        encoding: Encoding,
        explorer: Explorer<'a>,
    ) -> Self {
        let (shapes_below, tokens) = (&tables.shapes_below, Vec::with_capacity(256));
        Self { trie, shapes_below, encoding, explorer, wanted: Wanted::of(0), tokens }
    }

    /// Collects the wanted tokens that start with one of `bytes`.
    pub fn start(
        &mut self,
        id: StateId,
        decoder: Decoder,
        bytes: &ByteSet,
        wanted: Wanted,
    ) -> Result<()> {
        self.wanted = wanted;
        let row = self.explorer.automaton.row(id, &mut self.explorer.work)?;
        let place = Place { id, decoder, characters: 0, bytes: 0 };
        for byte in bytes.iter() {
            if let Some(child) = self.trie.child(Trie::ROOT, byte).filter(|&at| self.wants(at, 1)) {
                self.enter(child, byte, place, row)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> (Vec<TokenId>, Option<Margins>) {
        (self.tokens, self.explorer.margins)
    }

    /// Whether a wanted token may end at or below `node`, which is `bytes` deep.
    #[inline]
    fn wants(&self, node: NodeIndex, bytes: u32) -> bool {
        let (shapes, wanted) = (self.shapes_below[node as usize], self.wanted);
        shapes & wanted.shapes != 0
            || (shapes & wanted.long_shapes != 0
                && bytes + self.trie.height(node) as u32 > wanted.settled)
    }

    /// Steps from `from`, whose row is `row`, along the byte that leads to `node`.
    fn enter(&mut self, node: NodeIndex, byte: u8, from: Place, mut row: &'a Row) -> Result<()> {
        let (mut place, length) = (Place { bytes: from.bytes + 1, ..from }, from.characters + 1);
        match place.decoder.push(self.encoding, byte) {
            Decoded::Invalid => return Ok(()),
            Decoded::Char(character) => match row.edge(character) {
                Some(edge) if self.explorer.is_live(edge, length)? => {
                    (place.id, place.characters) = (edge.target, length);
                    self.explorer.note(place.id, length, length)?;
                }
                _ => return Ok(()),
            },
            Decoded::Pending if self.may_finish(place.decoder, length, row)? => {}
            Decoded::Pending => return Ok(()),
        }

        let (trie, height) = (self.trie, self.trie.height(node) as u32);
        if height > 0 {
            if place.id != from.id {
                row = self.explorer.automaton.row(place.id, &mut self.explorer.work)?;
            }
            if self.loops_throughout(node, place, row) {
                self.tokens.extend_from_slice(trie.subtree_values(node));
                return self.explorer.note(place.id, length, length + height);
            }
            let next = if place.decoder.is_idle() { self.first_bytes(row) } else { ByteSet::ALL };
            for (byte, child) in trie.children(node) {
                if next.contains(byte) && self.wants(child, place.bytes + 1) {
                    self.enter(child, byte, place, row)?;
                }
            }
        }
        for &token in trie.values(node) {
            self.tokens.push(token);
        }
        Ok(())
    }

    /// A superset of the bytes that start a character of the row.
    #[inline]
    fn first_bytes(&self, row: &Row) -> ByteSet {
        let escape = u128::from(self.encoding == Encoding::JsonString) << b'\\';
        let beyond = if row.takes_beyond_ascii() { u64::MAX } else { 0 };
        ascii_bytes(row.ascii() | escape) | ByteSet([0, 0, 0, beyond])
    }

    /// Whether every token below `node` is wanted, and leaves the state as it is.
    #[inline]
    fn loops_throughout(&self, node: NodeIndex, place: Place, row: &Row) -> bool {
        let loops = row.ascii_loops() & self.encoding.verbatim();
        loops != 0
            && self.shapes_below[node as usize] & !self.wanted.shapes == 0
            && place.decoder.is_idle()
            && self.explorer.window == Window::ALL
            && self.trie.bytes_below(node).is_subset(&ascii_bytes(loops))
    }

    /// Whether the pending character can become a live one, as the token's `length`th.
    #[inline(never)]
    fn may_finish(&mut self, decoder: Decoder, length: u32, row: &Row) -> Result<bool> {
        let mut is_live = false;
        for span in decoder.candidates() {
            for (edge, ..) in row.spans(span) {
                if self.explorer.is_live(edge, length)? {
                    if self.explorer.margins.is_none() {
                        return Ok(true);
                    }
                    is_live = true;
                    self.explorer.note(edge.target, length, length)?;
                }
            }
        }
        Ok(is_live)
    }
}
