//! For one schema and one vocabulary, the tokens that stay within a value, a text or a member.
//!
//! They do not depend on what the container holds so far, so each set is found once.

use std::sync::OnceLock;

use super::tables::{Tables, Tokens};
use crate::TokenId;
use crate::recognizer::json::rules::Rules;

pub(in crate::recognizer::json) struct Openings {
    /// By node, then by value gap.
    pub(super) values: Slots<Box<[Tokens]>>,
    /// By lexeme, then by text table.
    pub(super) texts: Slots<Vec<TokenId>>,
    /// By object rule, then by text table.
    pub(super) other_keys: Slots<Box<KeyClosers>>,
}

/// The tokens that close a key which the rule does not name: at once, and with text first.
pub(super) type KeyClosers = [OnceLock<Vec<TokenId>>; 2];

/// A table whose rows take no room until they are used.
pub(super) struct Slots<T> {
    rows: Box<[OnceLock<Row<T>>]>,
    width: usize,
}

type Row<T> = Box<[OnceLock<T>]>;

impl Openings {
    pub fn new(rules: &Rules, tables: &Tables) -> Self {
        Self {
            values: Slots::new(rules.nodes.len(), tables.value_gaps),
            texts: Slots::new(rules.lexemes.len(), tables.text_tables),
            other_keys: Slots::new(rules.objects.len(), tables.key_tables),
        }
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
