//! Which members an object may still take, and how it can be finished.

use std::cell::Cell as Counter;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::condition::{Condition, Verdict};
use super::{FREE, HIGHEST, NEVER, Plan, Prices, Progress, times};
use crate::KeyOrder;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::Count;
use crate::recognizer::json::rules::{Cell, ObjectRule};
use crate::recognizer::json::spelling::canonical;

impl ObjectRule {
    pub fn start(&self) -> Progress {
        let facts = self.condition.as_ref().map_or(0, |condition| condition.providers.len());
        let words = smallvec![0; (self.keys.len() + facts).div_ceil(64)];
        Progress { floor: 0, missing: self.required, words }
    }

    /// Whether every member that [`is_next`](Self::is_next) leads to a finished object.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.condition.is_none() && (self.count.min <= self.required || !self.loses_skipped_keys())
    }

    #[inline]
    fn loses_skipped_keys(&self) -> bool {
        self.order == KeyOrder::Schema && self.ordered > 0
    }

    /// Whether a member may come next, as far as repeats, order and the most members go.
    #[inline]
    pub fn is_next(&self, progress: &Progress, count: u32, index: u32) -> bool {
        self.due(progress).is_none_or(|due| index < due.end)
            && self.has_room(progress, count, index)
    }

    #[inline]
    fn has_room(&self, progress: &Progress, count: u32, index: u32) -> bool {
        let member = self.member(index);
        self.is_unwritten(progress, index)
            && !member.cells.is_empty()
            && (member.is_required || count + progress.missing < self.count.max)
    }

    /// The only members that may come next, if the order has a required one still ahead.
    #[inline]
    pub fn due(&self, progress: &Progress) -> Option<Range<u32>> {
        let ahead = self.members[..self.ordered as usize].get(progress.floor as usize);
        let barrier = ahead.map(|member| member.barrier).filter(|&barrier| barrier < self.ordered);
        match (self.order, barrier) {
            (KeyOrder::Relaxed, Some(barrier)) => Some(0..barrier + 1),
            (KeyOrder::Relaxed, None) if progress.missing > 0 => Some(0..self.expected),
            (_, barrier) => barrier.map(|barrier| progress.floor..barrier + 1),
        }
    }

    #[inline]
    pub fn is_unwritten(&self, progress: &Progress, member: u32) -> bool {
        let is_lost = member < progress.floor && self.loses_skipped_keys();
        !self.is_named(member) || !is_lost && !progress.bit(member as usize)
    }

    #[inline]
    pub fn after(&self, progress: &Progress, member: u32, cell: &Cell) -> Progress {
        let mut next = progress.clone();
        if self.loses_skipped_keys() || self.member(member).is_required {
            next.floor = self.ordered.min(member + 1);
        }
        next.missing -= u32::from(self.member(member).is_required);
        if self.is_named(member) {
            next.set_bit(member as usize);
        }
        cell.marks.iter().for_each(|&fact| next.set_bit(self.keys.len() + fact as usize));
        next
    }

    #[inline]
    pub fn lacks_required(&self, progress: &Progress) -> bool {
        progress.missing > 0
    }

    #[inline]
    pub fn can_close(&self, progress: &Progress, count: u32) -> bool {
        let holds = |condition: &Condition| {
            let is_set = |fact| progress.bit(self.keys.len() + fact as usize);
            let value = &mut |fact| condition.counted(fact, count).or_else(|| Some(is_set(fact)));
            condition.claim.judge(value) == Verdict::Known(true)
        };
        progress.missing == 0
            && (self.count.min..=self.count.max).contains(&count)
            && self.condition.as_deref().is_none_or(holds)
    }

    pub fn can_finish(&self, progress: &Progress, count: u32, work: &mut Work) -> Result<bool> {
        Ok(self.can_close(progress, count) || self.plan(progress, count, &FREE, work)?.is_some())
    }

    fn is_uncounted(&self) -> bool {
        self.count.min <= self.required
            && self.count.max == Count::ANY.max
            && self.condition.as_ref().is_none_or(|condition| condition.thresholds.is_empty())
    }

    /// The same object without the members that have no bearing on which others it can take.
    pub fn essence(&self, progress: &Progress, count: u32) -> (Progress, u32) {
        let mut essence = progress.clone();
        if !self.is_uncounted() {
            return (essence, count);
        }
        if !self.loses_skipped_keys() {
            essence.floor = 0;
        }
        for (word, &bits) in progress.words.iter().enumerate() {
            let mut bits = bits;
            while bits != 0 {
                let (bit, index) =
                    (bits & bits.wrapping_neg(), word * 64 + bits.trailing_zeros() as usize);
                bits ^= bit;
                let Some(member) = self.members[..self.keys.len()].get(index) else { break };
                let is_passed = (index as u32) < essence.floor;
                if is_passed || member.cells.iter().all(|cell| cell.marks.is_empty()) {
                    essence.words[word] ^= bit;
                    essence.missing += u32::from(member.is_required && !is_passed);
                }
            }
        }
        let count = self.required - essence.missing;
        (essence, count)
    }

    /// For each member, whether a finished object has it next. `progress` must be able to finish.
    pub fn offers(&self, progress: &Progress, count: u32, work: &mut Work) -> Result<Box<[bool]>> {
        let is_uncounted = self.is_uncounted();
        // The answer for a member that sets no fact, until the order skips one that does.
        let mut if_neutral = is_uncounted.then_some(true);
        let offer = |(index, member): (u32, &crate::recognizer::json::rules::Member)| {
            // An order that loses no key only delays members, and is checked apart from this.
            let is_possible = match self.loses_skipped_keys() {
                true => self.is_next(progress, count, index),
                false => self.has_room(progress, count, index),
            };
            if !is_possible {
                return Ok(false);
            }
            let is_neutral = is_uncounted && member.cells.iter().all(|cell| cell.marks.is_empty());
            if let Some(answer) = if_neutral.filter(|_| is_neutral) {
                return Ok(answer);
            }
            let mut answer = false;
            for cell in &member.cells {
                answer = answer
                    || self.can_finish(&self.after(progress, index, cell), count + 1, work)?;
            }
            if is_neutral || index < self.ordered && self.loses_skipped_keys() {
                if_neutral = is_neutral.then_some(answer);
            }
            Ok(answer)
        };
        (0..).zip(&self.members).map(offer).collect()
    }

    /// The price of a member's key, its colon and a comma.
    pub fn key_price(&self, member: u32, prices: &Prices) -> u64 {
        4 + match (member as usize).checked_sub(self.keys.len()) {
            None if prices.is_in_bytes => canonical(self.key(member).as_bytes()).len() as u64,
            None => 0,
            Some(region) => prices.lexeme(self.regions[region]),
        }
    }

    /// The price of a whole member with its cheapest value.
    pub fn member_price(&self, member: u32, prices: &Prices) -> Option<u64> {
        Some(prices.cheapest(&self.member(member).cells)? + self.key_price(member, prices))
    }

    /// A way to finish an object of `count` members so far: the cheapest, if prices are in bytes.
    pub fn plan(
        &self,
        progress: &Progress,
        count: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<Plan>> {
        work.spend(1 + self.members.len() / 16)?;
        let mut required = Plan { price: 0, next: None };
        for member in (0..self.keys.len() as u32).rev().filter(|_| progress.missing > 0) {
            if self.member(member).is_required && self.is_unwritten(progress, member) {
                let Some(price) = self.member_price(member, prices) else { return Ok(None) };
                required = required.with(member, price);
            }
        }
        let mut search =
            Search { rule: self, prices, work, looks: 0.into(), window: self.count, best: None };
        // Each stretch between thresholds gives the facts about the count one value.
        let thresholds = self.condition.iter().flat_map(|condition| &condition.thresholds);
        let mut low = 0;
        for high in thresholds.map(|entry| entry.0 - 1).chain([u32::MAX]) {
            search.window = Count { min: self.count.min.max(low), max: self.count.max.min(high) };
            let (progress, size) = (progress.clone(), count + progress.missing);
            search.explore(Attempt { progress, banned: Vec::new(), plan: required, size })?;
            low = high.saturating_add(1);
        }
        Ok(search.best)
    }
}

impl Plan {
    fn with(self, member: u32, price: u64) -> Self {
        let next = Some(self.next.map_or(member, |first| first.min(member)));
        Self { price: (self.price + price).min(HIGHEST), next }
    }
}

/// Decides, member by member, which to write, until the condition holds whatever else is.
struct Search<'a> {
    rule: &'a ObjectRule,
    prices: &'a Prices,
    work: &'a mut Work,
    /// The facts and providers looked at since work was last spent.
    looks: Counter<usize>,
    window: Count,
    best: Option<Plan>,
}

/// The decisions so far.
#[derive(Clone)]
struct Attempt {
    /// A named member's bit is set once it is written, planned or left out.
    progress: Progress,
    /// The cells of regions that are left out.
    banned: Vec<(u32, u32)>,
    /// These two include every required member.
    plan: Plan,
    size: u32,
}

impl Search<'_> {
    /// Depth first, and not by recursion: a condition may have thousands of facts.
    fn explore(&mut self, first: Attempt) -> Result<()> {
        let mut pending = Vec::new();
        self.branch(first, &mut pending)?;
        while let Some(attempt) = pending.pop() {
            self.branch(attempt, &mut pending)?;
        }
        Ok(())
    }

    /// Settles an attempt, or adds those that decide one more member, the likeliest last.
    fn branch(&mut self, mut attempt: Attempt, pending: &mut Vec<Attempt>) -> Result<()> {
        let is_beaten = |best: Plan| !self.prices.is_in_bytes || best.price <= attempt.plan.price;
        if attempt.size.max(self.window.min) > self.window.max || self.best.is_some_and(is_beaten) {
            return Ok(());
        }
        let rule = self.rule;
        let Some(condition) = &rule.condition else { return self.pad(&attempt) };
        let judge = |only_required| {
            condition.claim.judge(&mut |fact| self.value(&attempt, condition, fact, only_required))
        };
        // Most conditions hold once nothing more is written, which spares deciding each member.
        let verdict = match (attempt.size >= self.window.min).then(|| judge(true)) {
            Some(holds @ Verdict::Known(true)) => holds,
            _ => judge(false),
        };
        self.work.spend(2 + self.looks.take() / 6 + attempt.progress.words.len() / 4)?;
        let provider = match verdict {
            Verdict::Known(true) => return self.pad(&attempt),
            Verdict::Known(false) => None,
            Verdict::Open { fact, .. } => self.providers(&attempt, condition, fact).next(),
        };
        let Some((index, cell)) = provider else { return Ok(()) };
        let member = rule.member(index);
        if rule.is_named(index) {
            attempt.progress.set_bit(index as usize);
            let cells = member.cells.iter().filter(|cell| self.prices.node(cell.node) != NEVER);
            pending.extend(cells.rev().map(|cell| self.with(&attempt, index, cell)));
        } else {
            pending.push(self.with(&attempt, index, &member.cells[cell as usize]));
            attempt.banned.push((index, cell));
        }
        self.work.spend(member.cells.len() + attempt.banned.len() / 16)?;
        pending.extend((!member.is_required).then_some(attempt));
        Ok(())
    }

    fn with(&self, attempt: &Attempt, index: u32, cell: &Cell) -> Attempt {
        let (rule, mut next) = (self.rule, attempt.clone());
        cell.marks.iter().for_each(|&fact| next.progress.set_bit(rule.keys.len() + fact as usize));
        let price = rule.key_price(index, self.prices) + self.prices.node(cell.node);
        let paid = rule.member_price(index, self.prices).filter(|_| rule.member(index).is_required);
        next.plan = next.plan.with(index, price - paid.unwrap_or(0));
        next.size += u32::from(paid.is_none());
        next
    }

    /// With `only_required`, as if every optional member that is undecided were left out.
    fn value(
        &self,
        attempt: &Attempt,
        condition: &Condition,
        fact: u32,
        only_required: bool,
    ) -> Option<bool> {
        self.looks.update(|looks| looks + 1 + condition.thresholds.len() / 8);
        if attempt.progress.bit(self.rule.keys.len() + fact as usize) {
            return Some(true);
        }
        condition.counted(fact, self.window.min).or_else(|| {
            let may_come = |(member, _)| !only_required || self.rule.member(member).is_required;
            (!self.providers(attempt, condition, fact).any(may_come)).then_some(false)
        })
    }

    fn providers(
        &self,
        attempt: &Attempt,
        condition: &Condition,
        fact: u32,
    ) -> impl Iterator<Item = (u32, u32)> {
        condition.providers[fact as usize].iter().copied().filter(move |&(member, cell)| {
            self.looks.update(|looks| looks + 1 + attempt.banned.len() / 16);
            self.is_open(attempt, member, cell)
        })
    }

    fn value_price(&self, member: u32, cell: u32) -> u64 {
        self.prices.node(self.rule.member(member).cells[cell as usize].node)
    }

    fn is_open(&self, attempt: &Attempt, member: u32, cell: u32) -> bool {
        self.value_price(member, cell) != NEVER
            && self.rule.is_unwritten(&attempt.progress, member)
            && !attempt.banned.contains(&(member, cell))
    }

    /// Adds the cheapest members until there are enough.
    fn pad(&mut self, attempt: &Attempt) -> Result<()> {
        let (mut plan, mut lacking) = (attempt.plan, self.window.min.saturating_sub(attempt.size));
        if lacking > 0 {
            self.work.spend(1 + self.rule.members.len() / 4)?;
            let optional = (0..).zip(&self.rule.members).filter(|entry| !entry.1.is_required);
            let priced = optional.filter_map(|(index, member)| {
                let cells = 0..member.cells.len() as u32;
                let open = cells.filter(|&cell| self.is_open(attempt, index, cell));
                let value = open.map(|cell| self.value_price(index, cell)).min()?;
                Some((value + self.rule.key_price(index, self.prices), index))
            });
            let mut spare: SmallVec<[(u64, u32); 16]> = priced.collect();
            spare.sort_unstable();
            for (price, member) in spare {
                let taken = if self.rule.is_named(member) { lacking.min(1) } else { lacking };
                if taken > 0 {
                    plan = plan.with(member, times(price, taken));
                    lacking -= taken;
                }
            }
        }
        if lacking == 0 && self.best.is_none_or(|best| plan.price < best.price) {
            self.best = Some(plan);
        }
        Ok(())
    }
}
