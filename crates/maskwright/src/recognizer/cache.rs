//! The one cache of what depends on both a grammar and a vocabulary.
//!
//! It lives in the grammar, so it goes when the grammar does. Eviction changes no result, since a
//! matcher holds its own reference to the entry.

use std::sync::{Arc, PoisonError, RwLock};

use smallvec::SmallVec;

use crate::base::error::Result;
use crate::{TokenId, Vocabulary};

/// A grammar keeps this many entries.
const MOST_KEPT: usize = 4;

#[derive(PartialEq)]
struct Key {
    vocabulary: u64,
    /// Only those that make a difference to the grammar. Most do not, so requests with stop tokens
    /// of their own still share one entry.
    end_tokens: SmallVec<[TokenId; 4]>,
}

/// The newest entry comes first.
pub(super) struct PerVocabulary<T>(RwLock<Vec<(Key, Arc<T>)>>);

impl<T> Default for PerVocabulary<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> PerVocabulary<T> {
    /// The entry for `vocabulary`, built if there is none. `may_take` says whether the grammar
    /// could have a use for a special token, if that were not an end token.
    pub fn get(
        &self,
        vocabulary: &Vocabulary,
        may_take: impl Fn(TokenId) -> bool,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let matters = |&token: &TokenId| vocabulary.text(token).is_some() || may_take(token);
        let end_tokens = vocabulary.eos_token_ids().iter().copied().filter(matters).collect();
        let key = Key { vocabulary: vocabulary.id(), end_tokens };
        let find = |entries: &[(Key, Arc<T>)]| {
            entries.iter().find(|(known, _)| *known == key).map(|(_, value)| value.clone())
        };
        if let Some(known) = find(&self.0.read().unwrap_or_else(PoisonError::into_inner)) {
            return Ok(known);
        }
        // Built outside the lock, so that other vocabularies need not wait. If two threads race,
        // both go on with the first one's entry.
        let built = Arc::new(build()?);
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = find(&entries) {
            return Ok(known);
        }
        entries.truncate(MOST_KEPT - 1);
        entries.insert(0, (key, built.clone()));
        Ok(built)
    }
}
