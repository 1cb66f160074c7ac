//! A vocabulary's tokens, sorted by the JSON syntax in them. Built once, for every schema.
//!
//! Tokens that differ only in whitespace, or in the text before a closing quote, share an entry,
//! so the machine is asked about a few dozen skeletons rather than about thousands of tokens.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::builder;
use crate::language::lexeme::{Candidates, Lexeme};
use crate::recognizer::json::spelling::{Blank, Ends, Spacing};
use crate::recognizer::json::text::Text;
use crate::vocabulary::Attachment;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// Each cap on whitespace has its own tables, and callers choose the cap.
const MOST_KEPT: usize = 8;

#[derive(Default)]
struct BySpacing(RwLock<Vec<(Spacing, Arc<Tables>)>>);

pub(in crate::recognizer::json) struct Tables {
    /// For a state between JSON tokens.
    pub(super) gap: Gap,
    /// The tokens of whitespace alone, by length: those without a line break, and those with one.
    pub(super) blanks: [Blanks; 2],
    /// The longest whitespace that any other token starts with, and whether one has a line break.
    pub(super) longest_lead: Blank,
    /// For a state inside a number: after its minus sign, and anywhere later.
    pub(super) after_sign: Scalars,
    pub(super) after_digit: Scalars,
    /// For a state inside a string, between characters.
    pub(super) text: TextTable,
    /// The tokens that have a quote.
    pub(super) quoted: Trie,
    /// The tokens with an escape that is unfinished, or that JSON does not require.
    pub(super) oddly_escaped: Vec<TokenId>,
    /// The tokens that end inside a character of a string.
    pub(super) unfinished: Vec<TokenId>,
    pub(super) any_text: Option<Lexeme>,
    /// How many [`ValueGap`]s there are, and how many [`TextTable`]s with each kind of index.
    pub(super) value_gaps: usize,
    pub(super) text_tables: usize,
    pub(super) key_tables: usize,
    pub reach: Reach,
}

/// How much one token can do.
#[derive(Clone, Copy)]
pub(in crate::recognizer::json) struct Reach {
    /// The most containers that it can open.
    pub brackets: usize,
    /// The most bytes in one that can finish an item or a key and go on.
    pub bytes: u64,
}

#[derive(Default)]
pub(super) struct Blanks {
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
pub(super) struct Gap {
    /// Those with nothing left but whitespace.
    pub ends: Tokens,
    /// By the bracket, comma or colon that comes next.
    pub edges: Vec<(u8, Gap)>,
    pub text: Option<Box<TextTable>>,
    pub scalars: Option<Box<Scalars>>,
    pub value: Option<Box<ValueGap>>,
}

/// The tokens of a gap that start a value, by whether they go on into the container around it.
pub(super) struct ValueGap {
    pub index: usize,
    pub within: Gap,
    pub leaving: Gap,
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
    pub at_once: Gap,
    /// Whether one of those goes on to close another item, or another key, which might be a repeat.
    pub repeats_at_once: [bool; 2],
    /// The texts before the quote in the others. A value is an index into `alone`.
    pub prefixes: Candidates,
    pub prefix_ends: Ends,
    /// Each prefix with its quote, and what is left after that.
    pub alone: Vec<(Box<[u8]>, Gap)>,
    /// All of `alone` in one, and each token's prefix.
    pub together: Gap,
    pub prefix_of: FxHashMap<TokenId, u32>,
    /// Those whose prefix is not canonical, or could equal a later key in the same token.
    pub irregular: Vec<(Box<[u8]>, TokenId)>,
    /// Present if so many can close a key that each object's share of them is worth keeping.
    pub key_index: Option<usize>,
    /// Those in `at_once`, and those in `together`, that close a key and go on past its member.
    pub past_member: [Vec<(Box<[u8]>, TokenId)>; 2],
}

impl Tables {
    /// The vocabulary's tables for this rule on whitespace.
    pub fn of(vocabulary: &Vocabulary, spacing: Spacing) -> Arc<Self> {
        let BySpacing(known) = vocabulary.attached(Attachment::Json, BySpacing::default);
        let find = |kept: &[(Spacing, Arc<Tables>)]| {
            Some(kept.iter().find(|entry| entry.0 == spacing)?.1.clone())
        };
        if let Some(tables) = find(&known.read().unwrap_or_else(PoisonError::into_inner)) {
            return tables;
        }
        let tables = Arc::new(builder::tables(vocabulary, spacing));
        let mut kept = known.write().unwrap_or_else(PoisonError::into_inner);
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, (spacing, tables.clone()));
        tables
    }
}

impl Gap {
    pub fn is_empty(&self) -> bool {
        self.ends.list.is_empty()
            && self.edges.is_empty()
            && self.text.is_none()
            && self.scalars.is_none()
    }

    /// Whether any of the tokens can go on from the quote that closes such a text.
    #[inline]
    pub fn can_follow(&self, text: &Text) -> bool {
        !self.ends.list.is_empty() || self.edges.iter().any(|edge| (edge.0 == b':') == text.is_key)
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
