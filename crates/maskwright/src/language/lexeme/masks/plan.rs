//! Makes the recipe for a state that the cache does not have.
//!
//! First characters are grouped by where they lead. For each group, every shape of tail is taken
//! as a block, dropped, or left to the walk. Under `[a-z]+@[a-z]+`, the group `a-z` takes all the
//! lower-case tails as a block, drops those of digits or capitals, and walks the ones with
//! punctuation, where a few hold the `@`.

use smallvec::SmallVec;

use super::cache::{BlockKey, RecipeKey};
use super::exceptions;
use super::explorer::{Explorer, Live, Reach, States};
use super::recipe::{Base, LengthBounds, Recipe, SharedBlock};
use super::shape::{
    self, ACCENTED, BARE, Characters, INCLUDED, IRREGULAR, LOWER, MIXED_CASE, SHAPES, Shapes, UPPER,
};
use super::tables::{Tables, insert};
use super::walk::Walk;
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::{Work, announce_slow_work};
use crate::language::automaton::{Automaton, OrdinarySet, StateId, UNBOUNDED};
use crate::language::lexeme::ascii_bytes;
use crate::language::lexeme::decoder::{Decoded, Decoder, Encoding};

/// A block costs about as much as a walk over one token in this many words of a mask.
const WORDS_PER_WALKED_TOKEN: usize = 32;

/// A state that takes no more ASCII characters than this, and no others, prunes a walk well.
const NARROW: u32 = 4;

/// A shape with fewer nodes than one in this many words of a mask is walked whole, if at all.
const WORDS_PER_WALKED_NODE: usize = 8;

/// Following one state costs about as much as walking this many nodes.
const NODES_PER_STATE: usize = 4;

/// A walk over this many nodes for each word of a mask takes long enough to announce.
const SLOW_WALK: usize = 8;

/// The tokens of a group that have a tail of `shapes` and at most `length` characters.
#[derive(Clone, Copy)]
struct Block {
    shapes: Shapes,
    length: u32,
}

struct Plan<'a> {
    tables: &'a Tables,
    walk: Walk<'a>,
    /// The base recipe answers for the tokens of at most this many characters.
    settled: u32,
    blocks: SmallVec<[(BlockKey, u32); 4]>,
}

pub(super) fn recipe(
    automaton: &Automaton,
    vocabulary: &Vocabulary,
    key: &RecipeKey,
    base: Option<Base>,
    work: &mut Work,
) -> Result<Recipe> {
    let RecipeKey { state: id, decoder, encoding, window, measured, .. } = *key;
    let tables = Tables::of(vocabulary);
    let length_bounds = measured.then_some(LengthBounds::NONE);
    let explorer = Explorer { automaton, window, work, length_bounds, ordinary_set: None };
    let walk = Walk { explorer, encoding, origin: (id, decoder), tokens: Vec::with_capacity(256) };
    let settled = base.as_ref().map_or(0, |base| base.length);
    let mut plan = Plan { tables, walk, settled, blocks: SmallVec::new() };
    let mut dense = None;
    if decoder.is_idle() && base.is_none() {
        dense = exceptions::live_tokens(&mut plan.walk.explorer, vocabulary, id, encoding)?;
    }
    match dense {
        Some(_) => plan.outside_blocks()?,
        None if decoder.is_idle() => plan.between_characters(id)?,
        None => plan.within_character(id, decoder)?,
    }

    let Plan { walk: Walk { explorer, mut tokens, .. }, blocks, .. } = plan;
    tables.add_duplicates(&mut tokens);
    let length_bounds = explorer.length_bounds.unwrap_or(LengthBounds::NONE);
    if let Some(mut words) = dense {
        tokens.iter().for_each(|&token| insert(&mut words, token));
        return Ok(Recipe::dense(words, length_bounds));
    }
    let blocks = blocks.iter().map(|&(ref key, length)| SharedBlock {
        words: tables.block(vocabulary.trie(), key),
        length,
    });
    Ok(Recipe::new(base, blocks.collect(), tokens, length_bounds, tables.by_length(key.counting())))
}

impl Plan<'_> {
    fn between_characters(&mut self, id: StateId) -> Result<()> {
        let row = self.walk.explorer.row(id)?;
        for edge in row.edges() {
            let first = Characters::of(edge.ascii & self.walk.encoding.verbatim());
            if first.ascii != 0 && self.walk.explorer.is_live(edge, 1)? {
                self.group(first, &[edge.target])?;
            }
        }
        if row.edges().iter().any(|edge| edge.beyond) {
            let (first, mut states) = (Characters::ORDINARY, States::new());
            match self.walk.explorer.follow(&[id], first, 1, &mut states)? {
                Live::All => self.group(first, &states)?,
                Live::Some => self.walk_all(first.bytes())?,
                Live::None => self.walk_shapes(first.bytes(), IRREGULAR, 0)?,
            }
        }
        self.leading_escapes()
    }

    /// Walks the tokens that no block can hold.
    fn outside_blocks(&mut self) -> Result<()> {
        let first = Characters::with_ordinary(self.walk.encoding.verbatim());
        self.walk_shapes(first.bytes(), shape::always_walked(self.walk.encoding), 0)?;
        self.leading_escapes()
    }

    fn leading_escapes(&mut self) -> Result<()> {
        match self.walk.encoding {
            Encoding::JsonString => self.walk_all(ByteSet::of(b"\\")),
            Encoding::Utf8 => Ok(()),
        }
    }

    fn within_character(&mut self, id: StateId, decoder: Decoder) -> Result<()> {
        let row = self.walk.explorer.row(id)?;
        let mut left = decoder.next_bytes();
        // A byte that ends an escape may start a word, as in `\` and then `null`.
        for byte in (left & ascii_bytes(u128::MAX)).iter() {
            if let Decoded::Char(character) = { decoder }.push(self.walk.encoding, byte) {
                left = left & !ByteSet::of(&[byte]);
                if let Some(edge) = row.edge(character)
                    && self.walk.explorer.is_live(edge, 1)?
                {
                    self.group(Characters::of(1 << byte), &[edge.target])?;
                }
            }
        }
        self.walk_all(left)
    }

    /// Plans for the tokens that start with one of `first`, which leads to the live `states`.
    fn group(&mut self, first: Characters, states: &[StateId]) -> Result<()> {
        let bytes = first.bytes();
        let is_small =
            self.tables.count_starting(&bytes) < self.tables.mask_words / WORDS_PER_WALKED_TOKEN;
        if is_small || (!first.ordinary && self.is_narrow(states)?) {
            return self.walk_all(bytes);
        }

        self.walk_shapes(bytes, shape::always_walked(self.walk.encoding), 0)?;
        let mut open =
            shape::in_blocks(self.walk.encoding) & !BARE & self.tables.longer_than(self.settled);
        let mut blocks = SmallVec::<[Block; 4]>::new();
        let mut after_letters = None;
        // Widest first, since one answer may settle the narrower shapes too.
        while open != 0 {
            let index = open.ilog2() as usize;
            let mut shapes = INCLUDED[index] & open;
            let longest = self.tables.longest_of(shapes);
            let nodes = self.tables.tries[index].node_count();
            let Reach { mut length, longer } = self.walk.explorer.reach(
                states,
                SHAPES[index],
                longest,
                nodes / NODES_PER_STATE,
            )?;
            // Longer tokens of this shape may go either way. Narrower shapes may yet be settled.
            if longer == Live::Some {
                shapes = 1 << index;
                if length < self.tables.longest_of(shapes)
                    && self.may_occur(shapes, states, &mut after_letters)?
                {
                    // A block that would spare the walk few tokens is not worth a pass over a mask.
                    if length <= 2 || nodes < self.tables.mask_words / WORDS_PER_WALKED_NODE {
                        length = 0;
                    }
                    if nodes > SLOW_WALK * self.tables.mask_words && length <= 2 {
                        announce_slow_work();
                    }
                    self.walk_shapes(bytes, shapes, length)?;
                }
            }
            open &= !shapes;
            if length > self.settled.max(1) {
                blocks.push(Block { shapes, length });
            }
        }
        // Tokens of one character are all live. They join any block, or else are walked.
        match blocks.first_mut() {
            Some(block) => block.shapes |= BARE,
            None if first.ordinary && self.settled == 0 => {
                blocks.push(Block { shapes: BARE, length: 1 })
            }
            None => self.walk_shapes(bytes, BARE, 0)?,
        }
        for &id in states {
            self.walk.explorer.note(id, 1, 1)?;
        }
        self.keep(first, blocks);
        Ok(())
    }

    fn walk_all(&mut self, bytes: ByteSet) -> Result<()> {
        self.walk.collect(&self.tables.whole_trie, &bytes, self.settled)
    }

    /// Walks the tokens of `shapes` that start with one of `bytes` and are longer than `settled`.
    fn walk_shapes(&mut self, bytes: ByteSet, shapes: Shapes, settled: u32) -> Result<()> {
        let settled = settled.max(self.settled);
        self.tables.tries_of(shapes).try_for_each(|trie| self.walk.collect(trie, &bytes, settled))
    }

    fn is_narrow(&mut self, states: &[StateId]) -> Result<bool> {
        let &[id] = states else { return Ok(false) };
        let edges = self.walk.explorer.row(id)?.edges();
        let width: u32 = edges.iter().map(|edge| edge.ascii.count_ones()).sum();
        Ok((1..=NARROW).contains(&width) && !edges.iter().any(|edge| edge.ordinary))
    }

    /// Rules out a shape of letters if some character that it needs never follows letters.
    fn may_occur(
        &mut self,
        shape: Shapes,
        states: &[StateId],
        known: &mut Option<Characters>,
    ) -> Result<bool> {
        if shape & (MIXED_CASE | ACCENTED) == 0 {
            return Ok(true);
        }
        let found = match *known {
            Some(found) => found,
            None => self
                .walk
                .explorer
                .after_letters(states, self.tables.longest_of(MIXED_CASE | ACCENTED))?,
        };
        *known = Some(found);
        Ok(match shape {
            ACCENTED => found.ordinary,
            _ => found.ascii & LOWER != 0 && found.ascii & UPPER != 0,
        })
    }

    /// Adds one group's blocks, merged into as few as may be.
    fn keep(&mut self, first: Characters, mut blocks: SmallVec<[Block; 4]>) {
        let ordinary_set = self.walk.explorer.ordinary_set.take().unwrap_or(&OrdinarySet::All);
        blocks.sort_unstable_by_key(|block| block.length);
        blocks.dedup_by(|longer, kept| {
            let merges = longer.length == kept.length
                || self.tables.longest_of(longer.shapes) <= kept.length;
            kept.shapes |= if merges { longer.shapes } else { 0 };
            merges
        });
        for Block { shapes, length } in blocks {
            let length = if self.tables.longest_of(shapes) <= length { UNBOUNDED } else { length };
            let is_alike = |(key, old): &&mut (BlockKey, u32)| {
                (key.shapes, *old) == (shapes, length) && key.ordinary_set.is(ordinary_set)
            };
            match self.blocks.iter_mut().find(is_alike) {
                Some((key, _)) => key.first = key.first.union(first),
                None => self
                    .blocks
                    .push((BlockKey { first, shapes, ordinary_set: ordinary_set.clone() }, length)),
            }
        }
    }
}
