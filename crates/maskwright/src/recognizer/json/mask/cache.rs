//! Sets of tokens that many masks share.
//!
//! A token that stays within a value, a text or a member does not depend on what the container
//! holds so far. So each such set is found once for a schema and a vocabulary, on first use.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::alike_keys::AlikeKeys;
use super::tables::{Tables, Tokens};
use crate::base::mask::TokenSet;
use crate::recognizer::budget::leading_nodes;
use crate::recognizer::json::rules::{LexemeId, Rules, ValueSetId};
use crate::recognizer::json::spelling::canonical;
use crate::{TokenId, Vocabulary};

/// A shorter `enum` is quicker to walk than to keep.
const LONG_ENUM: usize = 32;
/// A longer one would make its first step a slow one, so that work is done beforehand.
const HUGE_ENUM: usize = 2000;
const MOST_PREPARED: usize = 16;

pub(crate) struct TokenCache {
    /// The tokens that start a value and stay in it: by set, then by value skeleton.
    pub(super) values: Slots<Box<[Tokens]>>,
    /// Those that open a text and stay in it: by lexeme, then by text table.
    pub(super) texts: Slots<Vec<TokenId>>,
    /// Those that close an undeclared key and stay in its member: by object rule, then by text table.
    pub(super) other_keys: Slots<Box<Closers>>,
    pub(super) alike_keys: AlikeKeys,
    /// Those that some string of a long `enum` starts with.
    literal_starts: FxHashMap<ValueSetId, OnceLock<TokenSet>>,
}

/// The tokens that close a text: those that start with the quote, and those with text before it.
#[derive(Default)]
pub(super) struct Closers {
    pub at_once: OnceLock<Vec<TokenId>>,
    pub together: OnceLock<Vec<TokenId>>,
}

/// What a frame keeps for all the steps inside one text: the closers of any text of one lexeme that
/// is not a literal and repeats nothing.
pub(crate) struct ClosingTokens {
    pub(super) lexeme: LexemeId,
    pub(super) closers: Closers,
}

/// A table whose rows take no room until they are used.
pub(super) struct Slots<T> {
    rows: Box<[OnceLock<Row<T>>]>,
    width: usize,
}

type Row<T> = Box<[OnceLock<T>]>;

impl TokenCache {
    pub fn new(rules: &Rules, tables: &Tables, vocabulary: &Vocabulary) -> Self {
        let longer_than = |most| {
            let sets = (0..).zip(&rules.value_sets);
            sets.filter_map(move |(id, set)| (set.literals().len() > most).then_some(id))
        };
        let cache = Self {
            values: Slots::new(rules.value_sets.len(), tables.value_skeletons),
            texts: Slots::new(rules.lexemes.len(), tables.text_tables),
            other_keys: Slots::new(rules.objects.len(), tables.key_tables),
            alike_keys: AlikeKeys::default(),
            literal_starts: longer_than(LONG_ENUM).map(|id| (id, OnceLock::new())).collect(),
        };
        for id in longer_than(HUGE_ENUM).take(MOST_PREPARED) {
            cache.literal_starts(rules, id, vocabulary);
        }
        cache
    }

    /// `None` unless the set has a long `enum`.
    #[inline]
    pub(super) fn literal_starts(
        &self,
        rules: &Rules,
        set: ValueSetId,
        vocabulary: &Vocabulary,
    ) -> Option<&TokenSet> {
        Some(self.literal_starts.get(&set)?.get_or_init(|| {
            let (trie, mut tokens) = (vocabulary.trie(), Vec::new());
            for literal in rules.value_set(set).literals() {
                let spelt = canonical(literal.as_bytes());
                tokens.extend(leading_nodes(trie, &spelt).flat_map(|node| trie.values(node)));
            }
            TokenSet::new(tokens, vocabulary.mask_words())
        }))
    }
}

impl<T> Slots<T> {
    fn new(rows: usize, width: usize) -> Self {
        Self { rows: (0..rows).map(|_| OnceLock::new()).collect(), width }
    }

    #[inline]
    pub fn get(&self, row: u32, column: usize) -> &OnceLock<T> {
        let empty = || (0..self.width).map(|_| OnceLock::new()).collect();
        &self.rows[row as usize].get_or_init(empty)[column]
    }
}
