//! A vocabulary's tokens, sorted by the JSON syntax in them. Built once, for every schema.
//!
//! A token's *skeleton* is its brackets, commas, colons and quotes. `","`, `", "` and `.","` all
//! close a string, pass a comma and open another, so they stand or fall together. The skeletons form
//! a tree, and a mask asks the reader about its few dozen nodes and not about thousands of tokens:
//!
//! ```text
//! TextTable (inside a string)
//!   at_once: after `"` ── ends: `"`
//!                      ├─ `,` ── ends: `",` `",\n`
//!                      │      └─ text ── all_inside: `","` `", "`
//!                      └─ `}` ── ends: `"}`
//!   together: the same tree for `.",` `)",` `."}` and so on, whatever comes before the quote
//! ```

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::sort_tokens;
use crate::language::lexeme::{Candidates, Lexeme};
use crate::recognizer::json::read::Text;
use crate::recognizer::json::spelling::{LastBytes, Spacing, WhitespaceRun};
use crate::vocabulary::Attachment;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Each cap on whitespace has its own tables, and callers choose the cap.
const MOST_KEPT: usize = 8;

#[derive(Default)]
struct BySpacing(RwLock<Vec<Arc<Tables>>>);

pub(crate) struct Tables {
    pub(super) spacing: Spacing,
    /// For a state between JSON tokens.
    pub(super) skeleton: Skeleton,
    /// The tokens of whitespace alone: those without a line break, and those with one.
    pub(super) spaces: WhitespaceTokens,
    pub(super) line_breaks: WhitespaceTokens,
    /// The longest whitespace that any other token starts with, and whether one has a line break.
    pub(super) longest_lead: WhitespaceRun,
    /// For a state inside a number: after its minus sign, and anywhere later.
    pub(super) after_sign: Scalars,
    pub(super) after_digit: Scalars,
    /// For a state inside a string, between characters.
    pub(super) text: TextTable,
    /// The tokens that have a quote.
    pub(super) quoted: Trie,
    pub(super) any_text: Option<Lexeme>,
    /// How many [`ValueSkeleton`]s there are, and how many [`TextTable`]s with each kind of index.
    pub(super) value_skeletons: usize,
    pub(super) text_tables: usize,
    pub(super) key_tables: usize,
    pub reach: Reach,
}

/// How much one token can do.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// The most containers that it can open.
    pub brackets: usize,
    /// The most bytes in one that can finish an item or a key and go on.
    pub bytes: u64,
}

/// Shortest first.
#[derive(Default)]
pub(super) struct WhitespaceTokens {
    pub tokens: Vec<TokenId>,
    pub lengths: Vec<u32>,
}

/// A list, and the same tokens as a row if that is quicker to allow.
#[derive(Clone, Default)]
pub(super) struct Tokens {
    pub list: Arc<[TokenId]>,
    pub row: Option<Arc<[u32]>>,
}

/// What is left of some tokens, from a place between JSON tokens on.
#[derive(Default)]
pub(super) struct Skeleton {
    /// Those with nothing left but whitespace.
    pub ends: Tokens,
    /// By the bracket, comma or colon that comes next.
    pub edges: Vec<Edge>,
    pub text: Option<Box<TextTable>>,
    pub scalars: Option<Box<Scalars>>,
    pub value: Option<Box<ValueSkeleton>>,
}

pub(super) struct Edge {
    pub symbol: u8,
    pub rest: Skeleton,
}

/// The tokens of a skeleton that start a value, by whether they go on into the container around it.
pub(super) struct ValueSkeleton {
    pub index: usize,
    pub within: Skeleton,
    pub leaving: Skeleton,
}

/// What is left of some tokens, from the start of a word or from anywhere in a number.
pub(super) struct Scalars {
    /// Those with only digits left, which JSON's syntax takes wherever it takes any digits.
    pub all_digits: Tokens,
    pub digits: Trie,
    pub others: Trie,
}

/// What is left of some tokens, from between two characters of a string on.
#[derive(Default)]
pub(super) struct TextTable {
    /// Those that end inside the string. The vocabulary's own trie serves at the top level.
    pub all_inside: Tokens,
    pub inside: Trie,
    /// Present if those are so many that each lexeme's share of them is worth keeping.
    pub index: Option<usize>,
    /// After the quote, for those that close the string at once.
    pub at_once: Skeleton,
    /// Whether one of those goes on to close another item, or another key, which might be a repeat.
    pub closes_another_item: bool,
    pub closes_another_key: bool,
    /// The texts before the quote in the others. A value is an index into `alone`.
    pub prefixes: Candidates,
    pub prefix_last_bytes: LastBytes,
    pub alone: Vec<Prefix>,
    /// All of `alone` in one, and each token's prefix.
    pub together: Skeleton,
    pub prefix_of: FxHashMap<TokenId, u32>,
    /// The prefixes of those that go on into a later key or item, as `ab","a` does.
    pub prefixes_before_another: Vec<u32>,
    /// Those whose prefix is not canonical, or that also close a later key or item.
    pub irregular: Vec<TokenPart>,
    /// Present if so many can close a key that each object's share of them is worth keeping.
    pub key_index: Option<usize>,
    /// Those in `at_once`, and those in `together`, that close a key and go on past its member.
    pub at_once_past_member: Vec<TokenPart>,
    pub together_past_member: Vec<TokenPart>,
}

/// The tokens that have one text before a closing quote.
pub(super) struct Prefix {
    /// That text, and the quote.
    pub with_quote: Box<[u8]>,
    pub rest: Skeleton,
}

/// What is left of one token.
pub(super) struct TokenPart {
    pub bytes: Box<[u8]>,
    pub token: TokenId,
}

impl Tables {
    /// The vocabulary's tables for this rule on whitespace.
    pub fn of(vocabulary: &Vocabulary, spacing: Spacing) -> Arc<Self> {
        let BySpacing(known) = vocabulary.attached(Attachment::Json, BySpacing::default);
        let find = |kept: &[Arc<Tables>]| {
            Some(kept.iter().find(|tables| tables.spacing == spacing)?.clone())
        };
        if let Some(tables) = find(&known.read().unwrap_or_else(PoisonError::into_inner)) {
            return tables;
        }
        let tables = Arc::new(sort_tokens::tables(vocabulary, spacing));
        let mut kept = known.write().unwrap_or_else(PoisonError::into_inner);
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, tables.clone());
        tables
    }
}

impl Skeleton {
    pub fn is_empty(&self) -> bool {
        self.ends.list.is_empty()
            && self.edges.is_empty()
            && self.text.is_none()
            && self.scalars.is_none()
    }

    /// Whether any of the tokens can go on from the quote that closes such a text.
    #[inline]
    pub fn can_follow(&self, text: &Text) -> bool {
        !self.ends.list.is_empty()
            || self.edges.iter().any(|edge| (edge.symbol == b':') == text.is_key)
    }
}

impl WhitespaceTokens {
    pub fn up_to(&self, bytes: u32) -> &[TokenId] {
        &self.tokens[..self.lengths.partition_point(|&length| length <= bytes)]
    }
}

impl TextTable {
    pub fn is_empty(&self) -> bool {
        self.all_inside.list.is_empty()
            && self.at_once.is_empty()
            && self.alone.is_empty()
            && self.irregular.is_empty()
    }
}
