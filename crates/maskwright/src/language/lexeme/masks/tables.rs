//! The token sets that a vocabulary builds once, from which lexemes assemble their masks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cache::{BlockKey, Cache};
use super::pairs::Pairs;
use super::postings::Postings;
use super::shape::{ALL_SHAPES, Characters, LOWER, SHAPES, Shapes, UPPER, shape_of};
use super::shape_trie::{ShapeTrie, Source};
use crate::base::byte_set::ByteSet;
use crate::base::mask::{Mask, widely};
use crate::language::automaton::OrdinarySet;
use crate::language::lexeme::ascii_bytes;
use crate::language::lexeme::decoder::{Decoded, Decoder, Encoding, LEAD_BYTES};
use crate::language::lexeme::padding::Padding;
use crate::vocabulary::Attachment;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Longer tokens are few enough to list.
const LONGEST_DENSE: usize = 32;

/// No more than one token in this many is [long](Tables::short).
const TOKENS_PER_LONG_ONE: usize = 128;

pub(crate) struct Tables {
    /// A trie for each shape, and one for all the tokens.
    pub(super) tries: [ShapeTrie; SHAPES.len() + 1],
    pub(super) whole_trie: ShapeTrie,
    /// For a token of those tries, the others with the same bytes.
    duplicates: FxHashMap<TokenId, Box<[TokenId]>>,
    /// For each shape, its tokens and the most characters in any of them.
    by_shape: Vec<Box<[u32]>>,
    longest: [u32; SHAPES.len() + 1],
    /// The tokens that start with some common bytes. The sets of bytes are disjoint.
    by_first_byte: Vec<(ByteSet, Box<[u32]>)>,
    /// How many tokens start with each byte.
    first_byte_counts: [u32; 256],
    by_length: [ByLength; 2],
    postings: Postings,
    pub(super) pairs: Pairs,
    /// The tokens that stop inside a character of UTF-8.
    pub(super) unfinished: Box<[TokenId]>,
    pub(in crate::language::lexeme) padding: Padding,
    /// The few tokens with more characters than this are long.
    pub(super) short: u32,
    pub(super) mask_words: usize,
    pub(super) cache: Cache,
}

/// The tokens that one encoding can read from between characters, by how many they begin.
pub(super) struct ByLength {
    /// For each token; 0 if it cannot be read.
    pub lengths: Box<[u16]>,
    /// `at_most[n]` has those of at most `n` characters.
    at_most: Vec<Box<[u32]>>,
    /// The others, shortest first.
    long: Vec<(u16, TokenId)>,
    pub all: Box<[u32]>,
}

impl Tables {
    #[inline]
    pub fn of(vocabulary: &Vocabulary) -> &Self {
        vocabulary.attached(Attachment::Lexemes, || {
            let ids = 0..vocabulary.size() as TokenId;
            let tokens = Vec::from_iter(ids.map(|id| vocabulary.text(id).unwrap_or_default()));
            Self::new(vocabulary.trie(), &tokens, vocabulary.cache_bytes())
        })
    }

    /// `tokens` holds the text of each token by id, and nothing for one that is not text.
    fn new(trie: &Trie, tokens: &[&[u8]], cache_bytes: usize) -> Self {
        let mask_words = tokens.len().div_ceil(32);
        let by_length = [Encoding::Utf8, Encoding::JsonString]
            .map(|encoding| ByLength::new(encoding, tokens, mask_words));
        let shapes: Vec<u8> = tokens.iter().map(|token| shape_of(token) as u8).collect();
        let mut by_shape = vec![vec![0; mask_words].into_boxed_slice(); SHAPES.len() + 1];
        let mut longest = [0; SHAPES.len() + 1];
        for (token, &shape) in shapes.iter().enumerate().filter(|&(id, _)| !tokens[id].is_empty()) {
            let shape = usize::from(shape);
            insert(&mut by_shape[shape], token as TokenId);
            longest[shape] = longest[shape].max(by_length[0].lengths[token].into());
        }

        let source = Source::new(trie, &shapes, &by_length[0].lengths);
        let tries = std::array::from_fn(|shape| source.select(1 << shape));
        let whole_trie = source.select(ALL_SHAPES);
        let duplicates = (0..trie.node_count() as u32).filter_map(|node| match trie.values(node) {
            [first, others @ ..] if !others.is_empty() => Some((*first, others.into())),
            _ => None,
        });

        let mut first_byte_counts = [0; 256];
        for (byte, child) in trie.children(Trie::ROOT) {
            first_byte_counts[byte as usize] = trie.subtree_values(child).len() as u32;
        }
        let ranges = [ascii_bytes(LOWER), ascii_bytes(UPPER), LEAD_BYTES];
        let is_common = |byte: &u8| {
            !byte.is_ascii_alphabetic()
                && first_byte_counts[*byte as usize] as usize > mask_words / 4
        };
        let singles = (0..0x80).filter(is_common).map(|byte| ByteSet::of(&[byte]));
        let by_first_byte = ranges.into_iter().chain(singles).map(|bytes| {
            let mut words = vec![0; mask_words].into_boxed_slice();
            allow_subtrees(trie, &bytes, &mut Mask::new(&mut words));
            (bytes, words)
        });
        let (by_first_byte, cache) = (by_first_byte.collect(), Cache::new(cache_bytes));
        let mut lengths = by_length[0].lengths.to_vec();
        let short =
            *lengths.select_nth_unstable_by(tokens.len() / TOKENS_PER_LONG_ONE, |a, b| b.cmp(a)).1;
        Self {
            postings: Postings::new(tokens),
            pairs: Pairs::new(tokens, &shapes),
            unfinished: (0..)
                .zip(tokens)
                .filter(|(_, text)| is_unfinished(text))
                .map(|(id, _)| id)
                .collect(),
            padding: Padding::new(trie),
            short: short.into(),
            tries,
            whole_trie,
            duplicates: duplicates.collect(),
            by_shape,
            longest,
            by_first_byte,
            first_byte_counts,
            by_length,
            mask_words,
            cache,
        }
    }

    #[inline]
    pub(super) fn by_length(&self, encoding: Encoding) -> &ByLength {
        &self.by_length[encoding as usize]
    }

    /// The most characters in a token of `shapes`.
    pub(super) fn longest_of(&self, shapes: Shapes) -> u32 {
        let chosen = self.longest.iter().enumerate().filter(|(at, _)| shapes >> at & 1 != 0);
        chosen.map(|(_, &longest)| longest).max().unwrap_or(0)
    }

    /// The shapes that have a token of more than `length` characters.
    pub(super) fn longer_than(&self, length: u32) -> Shapes {
        (0..).zip(self.longest).map(|(at, longest)| Shapes::from(longest > length) << at).sum()
    }

    pub(super) fn tries_of(&self, shapes: Shapes) -> impl Iterator<Item = &ShapeTrie> {
        let chosen = self.tries.iter().enumerate().filter(move |(at, _)| shapes >> at & 1 != 0);
        chosen.map(|(_, trie)| trie)
    }

    /// Adds the tokens that have the same bytes as one that a walk collected.
    pub(super) fn add_duplicates(&self, tokens: &mut Vec<TokenId>) {
        if self.duplicates.is_empty() {
            return;
        }
        for index in 0..tokens.len() {
            if let Some(duplicates) = self.duplicates.get(&tokens[index]) {
                tokens.extend_from_slice(duplicates);
            }
        }
    }

    /// How many tokens start with one of `bytes`.
    pub(super) fn count_starting(&self, bytes: &ByteSet) -> usize {
        bytes.iter().map(|byte| self.first_byte_counts[byte as usize] as usize).sum()
    }

    pub(super) fn block(&self, trie: &Trie, key: &BlockKey) -> Arc<[u32]> {
        let BlockKey { first, shapes, ref ordinary_set } = *key;
        self.cache.block(key, self.mask_words, |words| {
            if first == Characters::ALL {
                let mut mask = Mask::new(words);
                let chosen = (0..SHAPES.len()).filter(|shape| shapes >> shape & 1 != 0);
                chosen.for_each(|shape| mask.allow_words(&self.by_shape[shape]));
                if let OrdinarySet::Only(ranges) = ordinary_set {
                    self.postings.deny_outside(ranges, &mut mask);
                }
                return;
            }
            // Start from the block for any first character, and keep the wanted first bytes or drop
            // the others, whichever touches fewer tokens.
            let shaped = self.block(trie, &BlockKey { first: Characters::ALL, ..key.clone() });
            let (wanted, unwanted) = (first.bytes(), Characters::ALL.bytes() & !first.bytes());
            let invert = self.cost_starting(unwanted) < self.cost_starting(wanted);
            let mut left = if invert { unwanted } else { wanted };
            let mut mask = Mask::new(words);
            for (bytes, set) in &self.by_first_byte {
                if bytes.is_subset(&left) {
                    mask.allow_words(set);
                    left = left & !*bytes;
                }
            }
            allow_subtrees(trie, &left, &mut mask);
            let flip = if invert { u32::MAX } else { 0 };
            let pairs = mask.words().iter_mut().zip(&*shaped);
            widely(|| pairs.for_each(|(word, shaped)| *word = (*word ^ flip) & shaped));
        })
    }

    /// The cost of collecting the tokens that start with `bytes`, counted in single bits.
    fn cost_starting(&self, mut bytes: ByteSet) -> usize {
        let mut cost = 0;
        for (group, _) in &self.by_first_byte {
            if group.is_subset(&bytes) {
                cost += self.mask_words / 4;
                bytes = bytes & !*group;
            }
        }
        cost + self.count_starting(&bytes)
    }
}

impl Characters {
    /// The bytes that start these characters in UTF-8.
    pub(super) fn bytes(self) -> ByteSet {
        ascii_bytes(self.ascii) | if self.ordinary { LEAD_BYTES } else { ByteSet::EMPTY }
    }
}

impl ByLength {
    fn new(encoding: Encoding, tokens: &[&[u8]], mask_words: usize) -> Self {
        let lengths: Box<[u16]> = tokens.iter().map(|token| length(encoding, token)).collect();
        let mut at_most = vec![vec![0; mask_words].into_boxed_slice(); LONGEST_DENSE + 1];
        let mut long = Vec::new();
        for (&length, token) in lengths.iter().zip(0..).filter(|(length, _)| **length > 0) {
            match at_most.get_mut(length as usize) {
                Some(words) => insert(words, token),
                None => long.push((length, token)),
            }
        }
        let mut all = vec![0; mask_words].into_boxed_slice();
        for words in &mut at_most {
            all.iter_mut().zip(&**words).for_each(|(word, bits)| *word |= bits);
            words.copy_from_slice(&all);
        }
        long.sort_unstable();
        long.iter().for_each(|&(_, token)| insert(&mut all, token));
        Self { lengths, at_most, long, all }
    }

    /// No token has more characters than this.
    #[inline]
    pub fn longest(&self) -> u32 {
        self.long.last().map_or(LONGEST_DENSE as u32, |last| last.0.into())
    }

    /// Allows the tokens of at most `most` characters, keeping to `among` if it is given.
    #[inline]
    pub fn allow(&self, most: u32, among: Option<&[u32]>, mask: &mut Mask) {
        if most >= self.longest() {
            return mask.allow_words(among.unwrap_or(&self.all));
        }
        let short = &self.at_most[LONGEST_DENSE.min(most as usize)];
        match among {
            Some(among) => mask.allow_both(among, short),
            None => mask.allow_words(short),
        }
        let (words, among) = (mask.words(), among.unwrap_or(&self.all));
        for &(_, token) in self.long.iter().take_while(|long| u32::from(long.0) <= most) {
            let word = (token >> 5) as usize;
            words[word] |= among[word] & 1 << (token & 31);
        }
    }

    /// Clears from `words` the tokens of `among` with more than `least` and at most `most` characters.
    pub fn deny_between(&self, least: u32, most: u32, among: &[u32], words: &mut [u32]) {
        let dense = |length: u32| &*self.at_most[LONGEST_DENSE.min(length as usize)];
        let between = dense(most).iter().zip(dense(least)).map(|(upper, lower)| upper & !lower);
        let triples = words.iter_mut().zip(among).zip(between);
        widely(|| triples.for_each(|((word, among), between)| *word &= !(among & between)));
        for &(length, token) in &self.long {
            if least < length.into() && u32::from(length) <= most {
                let word = (token >> 5) as usize;
                words[word] &= !(among[word] & 1 << (token & 31));
            }
        }
    }
}

fn is_unfinished(token: &[u8]) -> bool {
    str::from_utf8(token).is_err_and(|error| error.error_len().is_none())
}

/// How many characters the token begins, or 0 if the encoding cannot read it.
fn length(encoding: Encoding, token: &[u8]) -> u16 {
    let (mut decoder, mut count) = (Decoder::default(), 0);
    for &byte in token {
        count += u16::from(decoder.is_idle());
        if decoder.push(encoding, byte) == Decoded::Invalid {
            return 0;
        }
    }
    count
}

fn allow_subtrees(trie: &Trie, bytes: &ByteSet, mask: &mut Mask) {
    for (_, child) in trie.children_in(Trie::ROOT, bytes) {
        mask.allow_all(trie.subtree_values(child));
    }
}

pub(super) fn insert(words: &mut [u32], token: TokenId) {
    words[(token >> 5) as usize] |= 1 << (token & 31);
}

pub(super) fn remove(words: &mut [u32], token: TokenId) {
    words[(token >> 5) as usize] &= !(1 << (token & 31));
}

pub(super) fn contains(words: &[u32], token: TokenId) -> bool {
    words[(token >> 5) as usize] >> (token & 31) & 1 != 0
}
