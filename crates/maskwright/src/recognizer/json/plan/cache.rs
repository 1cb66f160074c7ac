//! Remembers what searches found out about an object with a condition or a count.
//!
//! The answers depend on little of an object's past, so the steps and outputs of one schema ask
//! the same few questions again and again.

use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::Progress;
use crate::Limits;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::recognizer::json::rules::{RuleId, Rules};

/// Roughly the bytes of an entry, apart from a byte for each of the rule's members.
const ENTRY_BYTES: usize = 128;
/// One cache may take so many times less than [`Limits::cache_bytes`].
const SHARE: usize = 64;

/// What a search is asked about.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ObjectSoFar {
    pub rule: RuleId,
    pub progress: Progress,
    /// How many members it has.
    pub count: u32,
}

pub(crate) struct SearchCache<T> {
    entries: RwLock<Entries<T>>,
    most_bytes: usize,
}

struct Entries<T> {
    answers: FxHashMap<ObjectSoFar, Answer<T>>,
    bytes: usize,
}

struct Answer<T> {
    value: T,
    /// The work that the search took.
    cost: usize,
}

impl<T: Clone> SearchCache<T> {
    pub fn new(limits: &Limits) -> Self {
        let entries = RwLock::new(Entries { answers: FxHashMap::default(), bytes: 0 });
        Self { entries, most_bytes: limits.cache_bytes / SHARE }
    }

    pub fn get_or_search(
        &self,
        rules: &Rules,
        object: ObjectSoFar,
        work: &mut Work,
        search: impl FnOnce(&ObjectSoFar, &mut Work) -> Result<T>,
    ) -> Result<T> {
        let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = entries.answers.get(&object) {
            return work.spend_again(known.cost).map(|()| known.value.clone());
        }
        // No lock is held through a search, so that other outputs need not wait for it.
        drop(entries);
        let before = work.left();
        let value = search(&object, work)?;
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if entries.bytes > self.most_bytes {
            *entries = Entries { answers: FxHashMap::default(), bytes: 0 };
        }
        entries.bytes += ENTRY_BYTES + rules.object(object.rule).members.len();
        entries.answers.insert(object, Answer { value: value.clone(), cost: before - work.left() });
        Ok(value)
    }
}
