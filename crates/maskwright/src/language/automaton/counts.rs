//! Shortens unions whose branches differ only in their counts.
//!
//! Without this a search for `a{900}` would keep 900 branches, and `(\w{1,20} ?){1,30}` one for
//! each way of splitting the text so far.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::lengths::UNBOUNDED;
use super::term::{Term, TermId, TermList, Terms};

/// Each branch is compared with so many of its kind, the most generous first.
const COMPARED: usize = 4;

impl Terms {
    /// Leaves sorted and distinct `branches` with the same union.
    pub fn shorten(&mut self, branches: &mut TermList) {
        if branches.iter().filter(|&&id| self.facts(id).counted > 0).nth(1).is_none() {
            return;
        }
        self.merge_leading_counts(branches);
        self.drop_included(branches);
        branches.sort_unstable();
        branches.dedup();
    }

    /// Reads a term as a counted repeat and then a tail: the body, the tail and the two counts.
    fn leading_count(&self, id: TermId) -> Option<(TermId, TermId, u32, u32)> {
        let (head, tail) = self.split(id);
        match *self.get(head) {
            Term::Repeat(body, min, max) if min > 1 || max != UNBOUNDED => {
                Some((body, tail, min, max))
            }
            _ => None,
        }
    }

    /// Turns `a{3}b|a{4}b` into `a{3,4}b`.
    fn merge_leading_counts(&mut self, branches: &mut TermList) {
        let mut counts = SmallVec::<[_; 8]>::new();
        branches
            .retain(|id| self.leading_count(*id).map(|count| counts.push((count, *id))).is_none());
        counts.sort_unstable();
        counts.dedup_by(|(next, _), (kept, id)| {
            let touches =
                (next.0, next.1) == (kept.0, kept.1) && next.2 <= kept.3.saturating_add(1);
            if touches && next.3 > kept.3 {
                kept.3 = next.3;
                let head = self.repeat(kept.0, kept.2, kept.3);
                *id = self.concat(head, kept.1);
            }
            touches
        });
        branches.extend(counts.iter().map(|&(_, id)| id));
    }

    /// Turns `a{0,3}b{0,5}|a{0,2}b{0,4}` into its first branch.
    fn drop_included(&mut self, branches: &mut TermList) {
        self.work.charge_ticks(2 * branches.len());
        branches.sort_unstable_by_key(|&id| {
            let facts = self.facts(id);
            (facts.outline, Reverse((facts.lengths.max, facts.counted)), facts.lengths.min, id)
        });
        let (mut outline, mut generous) = (0, TermList::new());
        branches.retain(|&mut id| {
            if std::mem::replace(&mut outline, self.facts(id).outline) != outline {
                generous.clear();
            }
            let is_needed = !generous.iter().any(|&wide| self.includes(wide, id));
            if is_needed && generous.len() < COMPARED {
                generous.push(id);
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
