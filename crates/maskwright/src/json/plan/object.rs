//! Which members an object may still take, and how it can be finished.

use smallvec::{SmallVec, smallvec};

use super::condition::{Condition, Verdict};
use super::{FREE, HIGHEST, NEVER, Plan, Prices, Progress, times};
use crate::error::Result;
use crate::json::rules::{Cell, ObjectRule};
use crate::json::spelling::canonical;
use crate::json::work::Work;
use crate::schema::Count;

impl ObjectRule {
    pub fn start(&self) -> Progress {
        let facts = self.condition.as_ref().map_or(0, |condition| condition.providers.len());
        let words = smallvec![0; (self.keys.len() + facts).div_ceil(64)];
        Progress { floor: 0, missing: self.required, words }
    }

    /// Whether every member that [`is_next`](Self::is_next) leads to a finished object.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.condition.is_none() && (self.count.min <= self.required || self.ordered == 0)
    }

    /// Whether a member may come next, as far as repeats, order and the most members go.
    #[inline]
    pub fn is_next(&self, progress: &Progress, count: u32, index: u32) -> bool {
        let member = self.member(index);
        let is_in_order = progress.floor >= self.ordered
            || index.min(self.ordered) <= self.member(progress.floor).barrier;
        is_in_order
            && self.is_unwritten(progress, index)
            && !member.cells.is_empty()
            && (member.is_required || count + progress.missing < self.count.max)
    }

    #[inline]
    pub fn is_unwritten(&self, progress: &Progress, member: u32) -> bool {
        !self.is_named(member) || member >= progress.floor && !progress.bit(member as usize)
    }

    #[inline]
    pub fn after(&self, progress: &Progress, member: u32, cell: &Cell) -> Progress {
        let mut next = progress.clone();
        next.floor = self.ordered.min(member + 1);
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
        for (word, &bits) in progress.words.iter().enumerate() {
            let mut bits = bits;
            while bits != 0 {
                let (bit, index) =
                    (bits & bits.wrapping_neg(), word * 64 + bits.trailing_zeros() as usize);
                bits ^= bit;
                let Some(member) = self.members[..self.keys.len()].get(index) else { break };
                let is_passed = (index as u32) < progress.floor;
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
        let offer = |(index, member): (u32, &crate::json::rules::Member)| {
            if !self.is_next(progress, count, index) {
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
            if is_neutral || index < self.ordered {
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
        let mut search = Search {
            rule: self,
            progress: progress.clone(),
            prices,
            work,
            window: self.count,
            banned: Vec::new(),
            best: None,
        };
        // Each stretch between thresholds gives the facts about the count one value.
        let thresholds = self.condition.iter().flat_map(|condition| &condition.thresholds);
        let mut low = 0;
        for high in thresholds.map(|entry| entry.0 - 1).chain([u32::MAX]) {
            search.window = Count { min: self.count.min.max(low), max: self.count.max.min(high) };
            search.explore(required, count + progress.missing)?;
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
    /// A named member's bit is set once it is written, planned or left out.
    progress: Progress,
    prices: &'a Prices,
    work: &'a mut Work,
    window: Count,
    /// The cells of regions that are left out.
    banned: Vec<(u32, u32)>,
    best: Option<Plan>,
}

impl Search<'_> {
    /// `plan` and `size` include every required member.
    fn explore(&mut self, plan: Plan, size: u32) -> Result<()> {
        let is_beaten = |best: Plan| !self.prices.is_in_bytes || best.price <= plan.price;
        if size.max(self.window.min) > self.window.max || self.best.is_some_and(is_beaten) {
            return Ok(());
        }
        let Some(condition) = &self.rule.condition else { return self.pad(plan, size) };
        let mut judged = 0;
        let verdict = condition.claim.judge(&mut |fact| {
            judged += 1;
            self.value(condition, fact)
        });
        self.work.spend(2 + judged / 8)?;
        match verdict {
            Verdict::Known(false) => Ok(()),
            Verdict::Known(true) => self.pad(plan, size),
            Verdict::Open { fact, .. } => match self.provider(condition, fact) {
                Some((member, _)) if self.rule.is_named(member) => self.decide(member, plan, size),
                Some((region, cell)) => {
                    self.banned.push((region, cell));
                    self.explore(plan, size)?;
                    self.banned.pop();
                    self.write(region, &self.rule.member(region).cells[cell as usize], plan, size)
                }
                None => Ok(()),
            },
        }
    }

    fn decide(&mut self, index: u32, plan: Plan, size: u32) -> Result<()> {
        let (member, before) = (self.rule.member(index), self.progress.clone());
        self.progress.set_bit(index as usize);
        if !member.is_required {
            self.explore(plan, size)?;
        }
        for cell in member.cells.iter().filter(|cell| self.prices.node(cell.node) != NEVER) {
            self.write(index, cell, plan, size)?;
        }
        self.progress = before;
        Ok(())
    }

    fn write(&mut self, index: u32, cell: &Cell, plan: Plan, size: u32) -> Result<()> {
        let (rule, before) = (self.rule, self.progress.clone());
        cell.marks.iter().for_each(|&fact| self.progress.set_bit(rule.keys.len() + fact as usize));
        let price = rule.key_price(index, self.prices) + self.prices.node(cell.node);
        match rule.member_price(index, self.prices).filter(|_| rule.member(index).is_required) {
            Some(paid) => self.explore(plan.with(index, price - paid), size)?,
            None => self.explore(plan.with(index, price), size + 1)?,
        }
        self.progress = before;
        Ok(())
    }

    fn value(&self, condition: &Condition, fact: u32) -> Option<bool> {
        if self.progress.bit(self.rule.keys.len() + fact as usize) {
            return Some(true);
        }
        let unprovided = || self.provider(condition, fact).is_none().then_some(false);
        condition.counted(fact, self.window.min).or_else(unprovided)
    }

    fn provider(&self, condition: &Condition, fact: u32) -> Option<(u32, u32)> {
        let mut providers = condition.providers[fact as usize].iter().copied();
        providers.find(|&(member, cell)| self.cell_price(member, cell).is_some())
    }

    fn cell_price(&self, member: u32, cell: u32) -> Option<u64> {
        let price = self.prices.node(self.rule.member(member).cells[cell as usize].node);
        let is_open = price != NEVER
            && self.rule.is_unwritten(&self.progress, member)
            && !self.banned.contains(&(member, cell));
        is_open.then(|| price + self.rule.key_price(member, self.prices))
    }

    /// Adds the cheapest members until there are enough.
    fn pad(&mut self, mut plan: Plan, size: u32) -> Result<()> {
        let mut lacking = self.window.min.saturating_sub(size);
        if lacking > 0 {
            self.work.spend(1 + self.rule.members.len() / 4)?;
            let optional = (0..).zip(&self.rule.members).filter(|entry| !entry.1.is_required);
            let priced = optional.filter_map(|(index, member)| {
                let cells = 0..member.cells.len() as u32;
                Some((cells.filter_map(|cell| self.cell_price(index, cell)).min()?, index))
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
