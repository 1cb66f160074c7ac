//! Remembers which members an object may take next, where finding out takes a search.
//!
//! The answer depends on little of an object's past, so the steps and outputs of one schema ask
//! the same few questions again and again.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::Schema;
use super::plan::Progress;
use super::rules::RuleId;
use super::state::Thread;
use super::work::Work;
use crate::error::Result;

/// Roughly the bytes of an entry, apart from its answer.
const ENTRY_BYTES: usize = 128;
/// A schema's share of [`Limits::cache_bytes`](crate::Limits::cache_bytes).
const SHARE: usize = 64;

#[derive(Default)]
pub(super) struct Offers(RwLock<Known>);

#[derive(Default)]
struct Known {
    answers: FxHashMap<(RuleId, Progress, u32), Arc<[bool]>>,
    bytes: usize,
}

impl Schema {
    /// At least the members that may come next. Any others are out of order or written already.
    pub(super) fn offers(
        &self,
        thread: &Thread,
        count: u32,
        work: &mut Work,
    ) -> Result<Arc<[bool]>> {
        let rule = self.rules.object(thread.rule);
        let (progress, count) = rule.essence(&thread.progress, count);
        let key = (thread.rule, progress, count);
        if let Some(answer) =
            self.offers.0.read().unwrap_or_else(PoisonError::into_inner).answers.get(&key)
        {
            return Ok(answer.clone());
        }
        let answer: Arc<[bool]> = rule.offers(&key.1, count, work)?.into();
        let mut known = self.offers.0.write().unwrap_or_else(PoisonError::into_inner);
        if known.bytes > self.limits.cache_bytes / SHARE {
            *known = Known::default();
        }
        known.bytes += ENTRY_BYTES + answer.len();
        known.answers.insert(key, answer.clone());
        Ok(answer)
    }
}
