//! The tokens that stay inside a lexeme and leave it in a state that the caller wants.
//!
//! Near a token limit, a token is wanted only if the ending after it still fits. This starts from
//! the ordinary mask and takes the others away, mostly without reading them. Under `[a-z]+@[a-z]+`
//! every lower-case word ends in the same state, so one question settles them all. Under
//! `minLength` there is one question for each length of word. Only a shape of token whose members
//! get different answers at one length is walked.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cache::BlockKey;
use super::shape::{self, Characters, INCLUDED, SHAPES, Shape, Shapes};
use super::shape_trie::{NO_TOKEN, Node, ShapeTrie};
use super::tables::{Tables, contains, insert, remove};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::{Mask, widely};
use crate::base::work::{Work, announce_slow_work};
use crate::language::automaton::{OrdinarySet, UNBOUNDED};
use crate::language::lexeme::view::{Position, View};
use crate::language::lexeme::{Encoding, Lexeme, LexemeState};
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Past this many positions at one length, walking the tokens is the safer bet.
const MOST_POSITIONS: usize = 32;

/// Fewer tokens than one in this many words of a mask are quicker to walk than to sort by shape.
const WORDS_PER_WALKED_TOKEN: usize = 8;

type Positions = SmallVec<[Position; 4]>;

impl Lexeme {
    /// Allows the tokens that stay inside the lexeme and end in a state that is `wanted`. The
    /// answer must depend only on [`Lexeme::ending`] and [`Lexeme::ending_in`], since one state is
    /// asked about for all that have the same endings.
    pub fn allow_inside_where(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
        mask: &mut Mask<'_>,
        mut wanted: impl FnMut(&LexemeState) -> Result<bool>,
    ) -> Result<()> {
        if let Some((quotes, at)) = self.as_quote(state) {
            return quotes.walk(vocabulary.trie(), Trie::ROOT, at, &mut |tokens, next| {
                if wanted(&next.state())? {
                    mask.allow_all(tokens);
                }
                Ok(())
            });
        }
        let mut words = vec![0; vocabulary.mask_words()];
        self.query(state, |view, origin, work| {
            let mut inside = Mask::new(&mut words);
            view.allow_inside(vocabulary, origin, &mut inside, work)?;
            let filter = Filter {
                view,
                origin,
                vocabulary,
                tables: Tables::of(vocabulary),
                work,
                words: inside.words(),
                wanted: &mut |position| wanted(&self.state_at(view, position)),
                by_position: FxHashMap::default(),
                by_ending: FxHashMap::default(),
                ending: Vec::new(),
                unwanted: Vec::new(),
            };
            filter.run()
        })?;
        mask.allow_words(&words);
        Ok(())
    }
}

struct Filter<'a> {
    view: View<'a>,
    /// Where tokens start from.
    origin: Position,
    vocabulary: &'a Vocabulary,
    tables: &'a Tables,
    work: &'a mut Work,
    /// The mask, which starts with every token that stays inside.
    words: &'a mut [u32],
    wanted: &'a mut dyn FnMut(Position) -> Result<bool>,
    /// The answers so far.
    by_position: FxHashMap<Position, bool>,
    by_ending: FxHashMap<Vec<u8>, bool>,
    /// Room for the ending that is being looked up.
    ending: Vec<u8>,
    /// Tokens that were judged singly, and failed.
    unwanted: Vec<TokenId>,
}

impl Filter<'_> {
    fn run(mut self) -> Result<()> {
        let count: u32 = widely(|| self.words.iter().map(|word| word.count_ones()).sum());
        let mut restored = Vec::new();
        if self.is_few(count as usize) || !self.origin.decoder.is_idle() {
            let bytes = self.view.next_bytes(self.origin, self.work)?;
            self.walk(&self.tables.whole_trie, bytes)?;
        } else {
            announce_slow_work();
            // A token that stops inside a character does not end where the others of its shape do.
            restored = self.judge_unfinished()?;
            self.judge_by_first_character()?;
        }
        self.tables.add_duplicates(&mut self.unwanted);
        self.unwanted.iter().for_each(|&token| remove(self.words, token));
        restored.iter().for_each(|&token| insert(self.words, token));
        Ok(())
    }

    fn is_few(&self, tokens: usize) -> bool {
        tokens < self.tables.mask_words / WORDS_PER_WALKED_TOKEN
    }

    fn is_wanted(&mut self, position: Position) -> Result<bool> {
        if let Some(&answer) = self.by_position.get(&position) {
            return Ok(answer);
        }
        self.ending.clear();
        self.view.ending(position, None, &mut self.ending, self.work)?;
        if position.remaining(self.view.window).min > 0 {
            // No text holds this byte, so it keeps the two endings apart.
            self.ending.push(0xFF);
            self.view.ending(position, Some(&self.tables.padding), &mut self.ending, self.work)?;
        }
        let answer = match self.by_ending.get(&self.ending) {
            Some(&answer) => answer,
            None => {
                let answer = (self.wanted)(position)?;
                self.by_ending.insert(self.ending.clone(), answer);
                answer
            }
        };
        self.by_position.insert(position, answer);
        Ok(answer)
    }

    /// Returns those that are wanted.
    fn judge_unfinished(&mut self) -> Result<Vec<TokenId>> {
        let mut wanted = Vec::new();
        for &token in &self.tables.unfinished {
            if !contains(self.words, token) {
                continue;
            }
            let mut position = self.origin;
            for &byte in self.vocabulary.text(token).unwrap_or_default() {
                // The token is in the mask, so every byte steps.
                position = self.view.step(position, byte, self.work)?.unwrap_or(position);
            }
            if self.is_wanted(position)? { wanted.push(token) } else { self.unwanted.push(token) }
        }
        Ok(wanted)
    }

    fn judge_by_first_character(&mut self) -> Result<()> {
        let row = self.view.automaton.row(self.origin.id, self.work)?;
        let verbatim = self.view.encoding.verbatim();
        let ascii = row.edges().iter().map(|edge| edge.ascii & verbatim);
        let beyond = row.takes_beyond_ascii().then_some(Characters::ORDINARY);
        for first in ascii.filter(|&ascii| ascii != 0).map(Characters::of).chain(beyond) {
            self.judge_group(first)?;
        }
        if self.view.encoding == Encoding::JsonString {
            self.walk(&self.tables.whole_trie, ByteSet::of(b"\\"))?;
        }
        Ok(())
    }

    /// Judges the tokens that start with one of `first`.
    fn judge_group(&mut self, first: Characters) -> Result<()> {
        let (tables, bytes) = (self.tables, first.bytes());
        if self.is_few(tables.count_starting(&bytes)) {
            return self.walk(&tables.whole_trie, bytes);
        }
        let mut walked = shape::always_walked(self.view.encoding);
        let mut open = shape::in_blocks(self.view.encoding);
        // Widest first, since one answer may settle the narrower shapes too.
        while open != 0 {
            let index = open.ilog2() as usize;
            let shapes = INCLUDED[index] & open;
            if let Some(answers) =
                self.answers_by_length(first, SHAPES[index], tables.longest_of(shapes))?
            {
                self.deny_lengths(first, shapes, &answers);
                open &= !shapes;
            } else {
                (walked, open) = (walked | 1 << index, open & !(1 << index));
            }
        }
        tables.tries_of(walked).try_for_each(|trie| self.walk(trie, bytes))
    }

    /// Whether the tokens of a shape are wanted, for each length from 1; the last answer holds for
    /// longer ones too. `None` if tokens of one length may get different answers.
    fn answers_by_length(
        &mut self,
        first: Characters,
        shape: Shape,
        longest: u32,
    ) -> Result<Option<Vec<bool>>> {
        let (mut answers, mut positions) = (Vec::new(), Positions::from_slice(&[self.origin]));
        for length in 1..=longest {
            let characters = match length {
                1 => first,
                2 => shape.first,
                _ => shape.rest,
            };
            let next = self.positions_after(&positions, characters)?;
            // Longer tokens are dead, and so not in the mask, or else end where these do.
            if next.is_empty() || (length > 2 && next.iter().all(|at| positions.contains(at))) {
                break;
            }
            if next.len() > MOST_POSITIONS {
                return Ok(None);
            }
            let answer = self.is_wanted(next[0])?;
            for &other in &next[1..] {
                if self.is_wanted(other)? != answer {
                    return Ok(None);
                }
            }
            answers.push(answer);
            positions = next;
        }
        Ok(Some(answers))
    }

    /// The live positions that some of `characters` lead to.
    fn positions_after(&mut self, from: &[Position], characters: Characters) -> Result<Positions> {
        let mut found = Positions::new();
        for &position in from {
            for edge in self.view.automaton.row(position.id, self.work)?.edges() {
                if Characters::taking(edge).meets(characters)
                    && found.len() <= MOST_POSITIONS
                    && let Some(next) = self.view.follow(position, edge, self.work)?
                    && !found.contains(&next)
                {
                    found.push(next);
                }
            }
        }
        Ok(found)
    }

    /// Denies the tokens of a block whose length has the answer `false`.
    fn deny_lengths(&mut self, first: Characters, shapes: Shapes, answers: &[bool]) {
        if !answers.contains(&false) {
            return;
        }
        let key = BlockKey { first, shapes, ordinary_set: OrdinarySet::All };
        let block = self.tables.block(self.vocabulary.trie(), &key);
        let by_length = self.tables.by_length(self.view.encoding);
        let mut shorter = 0;
        for stretch in answers.chunk_by(|a, b| a == b) {
            let last = shorter + stretch.len();
            if !stretch[0] {
                let most = if last == answers.len() { UNBOUNDED } else { last as u32 };
                by_length.deny_between(shorter as u32, most, &block, self.words);
            }
            shorter = last;
        }
    }

    /// Judges, one by one, the tokens of `trie` that start with one of `bytes`.
    fn walk(&mut self, trie: &ShapeTrie, bytes: ByteSet) -> Result<()> {
        let mut nodes = bytes.iter().map(|byte| trie.first(byte)).filter(|node| node.longest > 0);
        nodes.try_for_each(|node| self.visit(trie, node, self.origin))
    }

    fn visit(&mut self, trie: &ShapeTrie, node: &Node, from: Position) -> Result<()> {
        let Some(position) = self.view.step(from, node.byte, self.work)? else { return Ok(()) };
        if node.token != NO_TOKEN && !self.is_wanted(position)? {
            self.unwanted.push(node.token);
        }
        trie.children(node).iter().try_for_each(|child| self.visit(trie, child, position))
    }
}
