//! Makes the recipe for a state that the cache does not have.
//!
//! First characters are grouped by where they lead. For each group, every shape of tail is taken
//! as a block, dropped, or left to the walk.

use smallvec::SmallVec;

use super::cache::RecipeKey;
use super::explorer::{Explorer, Live, Reach, States};
use super::recipe::{Margins, Recipe};
use super::shape::{
    ACCENTED, ALL_SHAPES, BACKSLASHED, BARE, Characters, INCLUDED, IRREGULAR, LOWER, MIXED_CASE,
    NOT_JSON, SHAPES, Shapes, UPPER,
};
use super::tables::Tables;
use super::walk::{Walk, Wanted};
use crate::Vocabulary;
use crate::byte_set::ByteSet;
use crate::error::Result;
use crate::lexeme::decoder::{Decoded, Decoder, Encoding};
use crate::lexeme::{Lexeme, ascii_bytes};
use crate::mask::{Mask, TokenSet};
use crate::regex::automaton::{StateId, UNBOUNDED};

/// A block costs about as much as a walk over one token in this many words of a mask.
const WORDS_PER_WALKED_TOKEN: usize = 32;

/// A state that takes no more ASCII characters than this, and no others, prunes a walk well.
const NARROW: u32 = 4;

/// The tokens with a first character in `first`, a tail of `shapes` and at most `length` characters.
#[derive(Clone, Copy)]
struct Block {
    first: Characters,
    shapes: Shapes,
    length: u32,
}

struct Plan<'a> {
    tables: &'a Tables,
    encoding: Encoding,
    explorer: Explorer<'a>,
    blocks: SmallVec<[Block; 4]>,
    /// What is left for the walk, by first byte.
    walks: SmallVec<[(ByteSet, Wanted); 8]>,
}

impl Lexeme {
    pub(super) fn recipe(&self, vocabulary: &Vocabulary, key: &RecipeKey) -> Result<Recipe> {
        let RecipeKey { state: id, decoder, window, measured, .. } = *key;
        let (tables, trie) = (vocabulary.lexeme_tables(), vocabulary.trie());
        let (automaton, encoding) = (&*self.automaton, self.encoding);
        let margins = measured.then_some(Margins::NONE);
        let explorer = Explorer { automaton, window, work: automaton.work(), margins };
        let mut plan =
            Plan { tables, encoding, explorer, blocks: SmallVec::new(), walks: SmallVec::new() };
        if decoder.is_idle() {
            plan.between_characters(id)?;
        } else {
            plan.within_character(id, decoder)?;
        }

        let Plan { explorer, blocks, walks, .. } = plan;
        let mut walk = Walk::new(trie, tables, encoding, explorer);
        for (bytes, wanted) in walks {
            walk.start(id, decoder, &bytes, wanted)?;
        }
        let (tokens, margins) = walk.finish();
        let blocks = blocks.iter().map(|b| (tables.block(trie, b.first, b.shapes), b.length));
        // PERF: a dense set is quicker to apply from a quarter of this size, but making one
        // touches fresh pages, and most recipes are used only a few times.
        let walked = if tokens.len() <= tables.mask_words / 4 {
            TokenSet::Sparse(tokens.into())
        } else {
            let mut words = vec![0; tables.mask_words];
            Mask::new(&mut words).allow_all(&tokens);
            TokenSet::Dense(words.into())
        };
        Ok(Recipe { blocks: blocks.collect(), walked, margins: margins.unwrap_or(Margins::NONE) })
    }
}

impl Plan<'_> {
    fn between_characters(&mut self, id: StateId) -> Result<()> {
        let row = self.explorer.automaton.row(id, &mut self.explorer.work)?;
        for edge in row.edges() {
            let first = Characters::of(edge.ascii & self.encoding.verbatim());
            if first.ascii != 0 && self.explorer.is_live(edge, 1)? {
                self.group(first, &[edge.target])?;
            }
        }
        if row.edges().iter().any(|edge| edge.beyond) {
            let (first, mut states) = (Characters::ORDINARY, States::new());
            match self.explorer.follow(&[id], first, 1, &mut states)? {
                Live::All => self.group(first, &states)?,
                Live::Some => self.walks.push((first.bytes(), Wanted::of(ALL_SHAPES))),
                Live::None => self.walks.push((first.bytes(), Wanted::of(IRREGULAR))),
            }
        }
        if self.encoding == Encoding::JsonString {
            self.walks.push((ByteSet::of(b"\\"), Wanted::of(ALL_SHAPES)));
        }
        Ok(())
    }

    fn within_character(&mut self, id: StateId, decoder: Decoder) -> Result<()> {
        let row = self.explorer.automaton.row(id, &mut self.explorer.work)?;
        let mut left = decoder.next_bytes();
        // A byte that ends an escape may start a word, as in `\` and then `null`.
        for byte in (left & ascii_bytes(u128::MAX)).iter() {
            if let Decoded::Char(character) = { decoder }.push(self.encoding, byte) {
                left = left & !ByteSet::of(&[byte]);
                if let Some(edge) = row.edge(character)
                    && self.explorer.is_live(edge, 1)?
                {
                    self.group(Characters::of(1 << byte), &[edge.target])?;
                }
            }
        }
        self.walks.push((left, Wanted::of(ALL_SHAPES)));
        Ok(())
    }

    /// Plans for the tokens that start with one of `first`, which leads to the live `states`.
    fn group(&mut self, first: Characters, states: &[StateId]) -> Result<()> {
        let bytes = first.bytes();
        let is_json = self.encoding == Encoding::JsonString;
        let possible = if is_json { ALL_SHAPES & !NOT_JSON } else { ALL_SHAPES };
        let is_small =
            self.tables.count_starting(&bytes) < self.tables.mask_words / WORDS_PER_WALKED_TOKEN;
        if is_small || self.is_narrow(states)? {
            self.walks.push((bytes, Wanted::of(possible)));
            return Ok(());
        }

        let mut wanted = Wanted::of(if is_json { IRREGULAR | BACKSLASHED } else { IRREGULAR });
        let mut open = possible & !wanted.shapes & !BARE;
        let mut blocks = SmallVec::<[Block; 4]>::new();
        let mut after_letters = None;
        // Widest first, since one answer may settle the narrower shapes too.
        while open != 0 {
            let index = open.ilog2() as usize;
            let mut shapes = INCLUDED[index] & open;
            let longest = self.longest(shapes);
            let Reach { length, longer } = self.explorer.reach(states, SHAPES[index], longest)?;
            if longer == Live::Some {
                shapes = 1 << index;
                if length < self.longest(shapes)
                    && self.may_occur(shapes, states, &mut after_letters)?
                {
                    wanted.add(shapes, if length > 2 { length } else { 0 });
                }
            }
            open &= !shapes;
            let is_walked_anyway = wanted.shapes & shapes != 0;
            if length > 1 && !is_walked_anyway {
                blocks.push(Block { first, shapes, length });
            }
        }
        match blocks.first_mut() {
            Some(block) => block.shapes |= BARE,
            None => wanted.add(BARE, 0),
        }
        for &id in states {
            self.explorer.note(id, 1, 1)?;
        }
        self.keep(blocks);
        self.walks.push((bytes, wanted));
        Ok(())
    }

    fn is_narrow(&mut self, states: &[StateId]) -> Result<bool> {
        let &[id] = states else { return Ok(false) };
        let edges = self.explorer.automaton.row(id, &mut self.explorer.work)?.edges();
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
            None => self.explorer.after_letters(states, self.longest(MIXED_CASE | ACCENTED))?,
        };
        *known = Some(found);
        Ok(match shape {
            ACCENTED => found.ordinary,
            _ => found.ascii & LOWER != 0 && found.ascii & UPPER != 0,
        })
    }

    fn longest(&self, shapes: Shapes) -> u32 {
        let chosen = self.tables.longest.iter().enumerate().filter(|(at, _)| shapes >> at & 1 != 0);
        chosen.map(|(_, &longest)| longest).max().unwrap_or(0)
    }

    /// Adds one group's blocks, merged into as few as may be.
    fn keep(&mut self, mut blocks: SmallVec<[Block; 4]>) {
        blocks.sort_unstable_by_key(|block| block.length);
        blocks.dedup_by(|longer, kept| {
            let merges = longer.length == kept.length || self.longest(longer.shapes) <= kept.length;
            kept.shapes |= if merges { longer.shapes } else { 0 };
            merges
        });
        for mut block in blocks {
            if self.longest(block.shapes) <= block.length {
                block.length = UNBOUNDED;
            }
            let is_alike =
                |old: &&mut Block| (old.shapes, old.length) == (block.shapes, block.length);
            match self.blocks.iter_mut().find(is_alike) {
                Some(old) => old.first = old.first.union(block.first),
                None => self.blocks.push(block),
            }
        }
    }
}
