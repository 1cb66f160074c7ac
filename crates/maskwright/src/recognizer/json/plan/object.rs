//! Which members an object may take next.
//!
//! The order of keys comes down to a range of *due* members. With the declared keys `a`, `b`, `c`
//! and `d`, of which `b` and `d` are required:
//!
//! | Written | Due in the relaxed order | Due in the schema's order |
//! |---|---|---|
//! | nothing | `a` `b` | `a` `b` |
//! | `b` | `a` `b` `c` `d` | `c` `d` |
//! | `b` `d` | all, and undeclared keys | undeclared keys |
//!
//! A due member may come if it is unwritten and there is room. Only a condition, or a minimum that
//! the order could put out of reach, calls for a search as well.

use super::condition::{Condition, Verdict};
use super::{Bits, FREE, Progress};
use crate::KeyOrder;
use crate::base::error::Result;
use crate::base::work::{Work, count_operation};
use crate::language::formula::Count;
use crate::recognizer::json::rules::{Case, Member, ObjectRule};

impl ObjectRule {
    #[inline]
    pub fn start(&self) -> Progress {
        let facts = self.condition.as_ref().map_or(0, |condition| condition.providers.len());
        Progress {
            due: 0..self.end_of_due(0, self.required),
            missing: self.required,
            bits: Bits::with_room(self.keys.len() + facts),
        }
    }

    /// The end of the due members, if no required one before `member` is missing.
    #[inline]
    fn end_of_due(&self, member: u32, missing: u32) -> u32 {
        let ahead = self.members[..self.ordered as usize].get(member as usize);
        match ahead.and_then(|member| member.next_required) {
            Some(required) => required + 1,
            // A key can be required without being declared, and so have no place in the order.
            None if self.order == KeyOrder::Relaxed && missing > 0 => self.expected,
            None => self.members.len() as u32,
        }
    }

    #[inline]
    fn loses_skipped_keys(&self) -> bool {
        self.order == KeyOrder::Schema && self.ordered > 0
    }

    /// Whether a member that [`is_next`](Self::is_next) might still leave no way to finish.
    #[inline]
    pub fn needs_search(&self) -> bool {
        self.condition.is_some() || self.count.min > self.required && self.loses_skipped_keys()
    }

    /// Whether a member may come next, as far as order, repeats and the most members go.
    #[inline]
    pub fn is_next(&self, progress: &Progress, count: u32, index: u32) -> bool {
        count_operation();
        let member = self.member(index);
        index < progress.due.end
            && self.is_unwritten(progress, index)
            && !member.cases.is_empty()
            && (member.is_required || count + progress.missing < self.count.max)
    }

    /// Whether a member can still be written, now or later. A class of keys always can.
    #[inline]
    pub fn is_unwritten(&self, progress: &Progress, member: u32) -> bool {
        !self.is_named(member)
            || member >= progress.due.start && !progress.bits.contains(member as usize)
    }

    #[inline]
    pub fn after(&self, progress: &Progress, member: u32, case: &Case) -> Progress {
        let (mut next, is_required) = (progress.clone(), self.member(member).is_required);
        next.missing -= u32::from(is_required);
        if self.loses_skipped_keys() {
            next.due.start = self.ordered.min(member + 1);
        }
        if is_required {
            next.due.end = self.end_of_due(member + 1, next.missing);
        }
        if self.is_named(member) {
            next.bits.insert(member as usize);
        }
        case.effects.iter().for_each(|&fact| next.bits.insert(self.bit_of_fact(fact)));
        next
    }

    /// The named keys that are due at the start, by [`Member::rank`].
    pub fn due_keys_at_start(&self) -> Bits {
        let mut keys = Bits::with_room(self.keys.len());
        let due = self.named_members(self.start().due);
        due.iter().for_each(|member| keys.insert(member.rank as usize));
        keys
    }

    /// Brings a set of the due and unwritten keys up to date, once `member` has been written.
    /// PERF: only the changes are visited, so a step costs the same among thousands of keys.
    #[inline]
    pub fn update_due_keys(
        &self,
        keys: &mut Bits,
        member: u32,
        before: &Progress,
        after: &Progress,
    ) {
        for newly_due in self.named_members(before.due.end..after.due.end) {
            keys.insert(newly_due.rank as usize);
        }
        let skipped = self.named_members(before.due.start..after.due.start);
        for gone in skipped.iter().chain(self.named_members(member..member + 1)) {
            keys.remove(gone.rank as usize);
        }
    }

    #[inline]
    fn named_members(&self, range: std::ops::Range<u32>) -> &[Member] {
        let end = self.keys.len().min(range.end as usize);
        self.members.get(range.start as usize..end).unwrap_or_default()
    }

    #[inline]
    pub(super) fn bit_of_fact(&self, fact: u32) -> usize {
        self.keys.len() + fact as usize
    }

    #[inline]
    pub fn lacks_required(&self, progress: &Progress) -> bool {
        progress.missing > 0
    }

    #[inline]
    pub fn can_close(&self, progress: &Progress, count: u32) -> bool {
        let holds = |condition: &Condition| {
            let is_true = |fact| progress.bits.contains(self.bit_of_fact(fact));
            let value = &mut |fact| condition.counted(fact, count).or_else(|| Some(is_true(fact)));
            condition.claim.judge(value) == Verdict::Known(true)
        };
        progress.missing == 0
            && (self.count.min..=self.count.max).contains(&count)
            && self.condition.as_deref().is_none_or(holds)
    }

    pub fn can_finish(&self, progress: &Progress, count: u32, work: &mut Work) -> Result<bool> {
        Ok(self.can_close(progress, count)
            || self.plan(progress, count, FREE.of_members(0), work)?.is_some())
    }

    fn ignores_count(&self) -> bool {
        self.count.min <= self.required
            && self.count.max == Count::ANY.max
            && self.condition.as_ref().is_none_or(|condition| condition.thresholds.is_empty())
    }

    /// The same object and its count, without all that has no bearing on [`Self::viable_members`].
    /// Many objects then look alike, and share one search.
    pub fn simplified(&self, progress: &Progress, count: u32) -> (Progress, u32) {
        let mut simple = progress.clone();
        // An order that loses no key only delays members, which `is_next` sees to.
        if !self.loses_skipped_keys() {
            simple.due.end = u32::MAX;
        }
        if !self.ignores_count() {
            return (simple, count);
        }
        for index in progress.bits.iter().take_while(|&index| index < self.keys.len()) {
            let (member, is_behind) = (&self.members[index], (index as u32) < progress.due.start);
            if is_behind || !member.has_effects() {
                simple.bits.remove(index);
                simple.missing += u32::from(member.is_required && !is_behind);
            }
        }
        let count = self.required - simple.missing;
        (simple, count)
    }

    /// For each member, whether the object can be finished with it next. `progress` must be able
    /// to finish.
    pub fn viable_members(
        &self,
        progress: &Progress,
        count: u32,
        work: &mut Work,
    ) -> Result<Box<[bool]>> {
        // A member with no effect on the condition cannot spoil the object by itself. It can by
        // skipping a key that has one, and then so does every such member up to the next of those.
        let mut answer_without_effects = self.ignores_count().then_some(true);
        let is_viable = |(index, member): (u32, &Member)| {
            if !self.is_next(progress, count, index) {
                return Ok(false);
            }
            let is_neutral = self.ignores_count() && !member.has_effects();
            if let Some(answer) = answer_without_effects.filter(|_| is_neutral) {
                return Ok(answer);
            }
            let mut answer = false;
            for case in &member.cases {
                answer = answer
                    || self.can_finish(&self.after(progress, index, case), count + 1, work)?;
            }
            if is_neutral || index < self.ordered && self.loses_skipped_keys() {
                answer_without_effects = is_neutral.then_some(answer);
            }
            Ok(answer)
        };
        (0..).zip(&self.members).map(is_viable).collect()
    }
}

impl Member {
    /// Whether some value of it makes a fact true.
    pub fn has_effects(&self) -> bool {
        self.cases.iter().any(|case| !case.effects.is_empty())
    }
}
