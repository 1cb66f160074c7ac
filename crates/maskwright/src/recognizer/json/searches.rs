//! Remembers what searches found out about an object with a condition or a count.
//!
//! The answers depend on little of an object's past, so the steps and outputs of one schema ask
//! the same few questions again and again.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::Schema;
use super::plan::{Plan, Progress};
use super::rules::RuleId;
use super::state::Thread;
use crate::base::error::Result;
use crate::base::work::Work;

/// Roughly the bytes of an entry, apart from a byte for each of the rule's members.
const ENTRY_BYTES: usize = 128;
/// Each table's share of [`Limits::cache_bytes`](crate::Limits::cache_bytes).
const SHARE: usize = 64;

#[derive(Default)]
pub(super) struct Searches {
    offers: Answers<Arc<[bool]>>,
    plans: Answers<Option<Plan>>,
}

/// A rule, its progress and the members so far.
type Question = (RuleId, Progress, u32);
/// With the bytes that they take.
type Answers<T> = RwLock<(FxHashMap<Question, T>, usize)>;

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
        self.recall(&self.searches.offers, (thread.rule, progress, count), |progress| {
            Ok(rule.offers(progress, count, work)?.into())
        })
    }

    /// The shortest way to finish an object.
    pub(super) fn object_plan(&self, question: Question, work: &mut Work) -> Result<Option<Plan>> {
        let (rule, count) = (self.rules.object(question.0), question.2);
        let mut search = |progress: &_| rule.plan(progress, count, &self.costs()?.prices, work);
        match rule.is_plain() {
            true => search(&question.1),
            false => self.recall(&self.searches.plans, question, search),
        }
    }

    fn recall<T: Clone>(
        &self,
        answers: &Answers<T>,
        question: Question,
        search: impl FnOnce(&Progress) -> Result<T>,
    ) -> Result<T> {
        if let Some(known) = answers.read().unwrap_or_else(PoisonError::into_inner).0.get(&question)
        {
            return Ok(known.clone());
        }
        let answer = search(&question.1)?;
        let mut answers = answers.write().unwrap_or_else(PoisonError::into_inner);
        if answers.1 > self.limits.cache_bytes / SHARE {
            *answers = Default::default();
        }
        answers.1 += ENTRY_BYTES + self.rules.object(question.0).members.len();
        answers.0.insert(question, answer.clone());
        Ok(answer)
    }
}
