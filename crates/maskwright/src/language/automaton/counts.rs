//! Shortens unions whose branches differ only in their counts.
//!
//! Without this a search for `a{900}` would keep 900 branches, and `(\w{1,20} ?){1,30}` one for
//! each way of splitting the text so far.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::lengths::UNBOUNDED;
use super::term::{Term, TermId, TermList, Terms};

/// Each branch is compared with so many of its kind, the widest first.
const COMPARED: usize = 4;

/// A term read as `body{min,max}` and then `tail`. Those that can merge sort next to each other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LeadingCount {
    body: TermId,
    tail: TermId,
    min: u32,
    max: u32,
    whole: TermId,
}

impl Terms {
    /// Leaves sorted and distinct `branches` with the same union.
    pub fn shorten(&mut self, branches: &mut TermList) {
        // PERF: most unions have fewer than two branches with a count.
        if branches.iter().filter(|&&id| self.facts(id).count_horizon > 0).nth(1).is_none() {
            return;
        }
        self.merge_leading_counts(branches);
        self.drop_included(branches);
        branches.sort_unstable();
        branches.dedup();
    }

    fn leading_count(&self, id: TermId) -> Option<LeadingCount> {
        let (head, tail) = self.split(id);
        match *self.get(head) {
            Term::Repeat(body, min, max) if min > 1 || max != UNBOUNDED => {
                Some(LeadingCount { body, tail, min, max, whole: id })
            }
            _ => None,
        }
    }

    /// Turns `a{3}b|a{4}b` into `a{3,4}b`.
    fn merge_leading_counts(&mut self, branches: &mut TermList) {
        let mut counts = SmallVec::<[_; 8]>::new();
        branches.retain(|id| self.leading_count(*id).map(|count| counts.push(count)).is_none());
        counts.sort_unstable();
        counts.dedup_by(|next, kept| {
            let touches = (next.body, next.tail) == (kept.body, kept.tail)
                && next.min <= kept.max.saturating_add(1);
            if touches && next.max > kept.max {
                kept.max = next.max;
                let head = self.repeat(kept.body, kept.min, kept.max);
                kept.whole = self.concat(head, kept.tail);
            }
            touches
        });
        branches.extend(counts.iter().map(|count| count.whole));
    }

    /// Turns `a{0,3}b{0,5}|a{0,2}b{0,4}` into its first branch.
    fn drop_included(&mut self, branches: &mut TermList) {
        self.work.charge_ticks(2 * branches.len());
        // Branches that differ only in counts come together, those that allow the most first.
        branches.sort_unstable_by_key(|&id| {
            let facts = self.facts(id);
            (
                facts.hash_without_counts,
                Reverse((facts.lengths.max, facts.count_horizon)),
                facts.lengths.min,
                id,
            )
        });
        let (mut hash_without_counts, mut widest) = (0, TermList::new());
        branches.retain(|&mut id| {
            if std::mem::replace(&mut hash_without_counts, self.facts(id).hash_without_counts)
                != hash_without_counts
            {
                widest.clear();
            }
            let is_needed = !widest.iter().any(|&wide| self.includes(wide, id));
            if is_needed && widest.len() < COMPARED {
                widest.push(id);
            }
            is_needed
        });
    }

    /// Whether `narrow` is `wide` with the same or tighter counts along its sequence.
    fn includes(&mut self, mut wide: TermId, mut narrow: TermId) -> bool {
        while wide != narrow {
            self.work.charge_ticks(1);
            let heads = (self.split(wide), self.split(narrow));
            let ((wide_head, wide_tail), (narrow_head, narrow_tail)) = heads;
            let is_included = match (self.get(wide_head), self.get(narrow_head)) {
                _ if wide_head == narrow_head => true,
                (&Term::Repeat(body, min, max), &Term::Repeat(other, least, most)) => {
                    body == other && min <= least && most <= max
                }
                (Term::Concat(..), Term::Concat(..)) => self.includes(wide_head, narrow_head),
                _ => false,
            };
            if !is_included {
                return false;
            }
            (wide, narrow) = (wide_tail, narrow_tail);
        }
        true
    }
}
