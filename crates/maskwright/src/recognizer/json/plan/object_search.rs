//! Finds the members that finish an object: a small satisfiability search over its condition.
//!
//! Under `dependentRequired: {"card": ["address"]}`, take the object `{"card": 1`. The condition
//! is open on the fact "has `address`". The search tries leaving `address` out, which fails, and
//! writing it, which holds. It then adds the cheapest members, if `minProperties` asks for more.

use std::cell::Cell;

use smallvec::SmallVec;

use super::condition::{Condition, Provider, Verdict};
use super::{HIGHEST, MemberPrices, NEVER, Plan, Progress, times};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::Count;
use crate::recognizer::json::rules::{Case, ObjectRule};

impl ObjectRule {
    /// The price of a whole member with its cheapest value.
    pub fn member_price(&self, member: u32, prices: MemberPrices<'_>) -> Option<u64> {
        Some(prices.values.cheapest(&self.member(member).cases)? + prices.key(member))
    }

    /// A way to finish an object of `count` members so far: the cheapest, if prices are in tokens.
    pub fn plan(
        &self,
        progress: &Progress,
        count: u32,
        prices: MemberPrices<'_>,
        work: &mut Work,
    ) -> Result<Option<Plan>> {
        work.spend(1 + self.members.len() / 16)?;
        let mut required = Plan { price: 0, next: None, has_extras: false };
        for member in (0..self.expected).rev().filter(|_| progress.missing > 0) {
            if self.member(member).is_required && self.is_unwritten(progress, member) {
                let Some(price) = self.member_price(member, prices) else { return Ok(None) };
                required = required.with(member, price);
            }
        }
        let mut search =
            Search { rule: self, prices, work, looks: 0.into(), sizes: self.count, best: None };
        // The facts about the count are constant between two thresholds, so each such range of
        // sizes is searched apart.
        let thresholds = self.condition.iter().flat_map(|condition| &condition.thresholds);
        let mut low = 0;
        for high in thresholds.map(|threshold| threshold.count - 1).chain([u32::MAX]) {
            search.sizes = Count { min: self.count.min.max(low), max: self.count.max.min(high) };
            let (progress, size) = (progress.clone(), count + progress.missing);
            search.explore(Attempt { progress, left_out: Vec::new(), plan: required, size })?;
            low = high.saturating_add(1);
        }
        Ok(search.best)
    }
}

impl Plan {
    /// The earliest member goes first, which suits every order of keys.
    fn with(self, member: u32, price: u64) -> Self {
        let next = Some(self.next.map_or(member, |first| first.min(member)));
        Self { price: (self.price + price).min(HIGHEST), next, ..self }
    }
}

/// Decides, member by member, which to write, until the condition holds whatever else is.
struct Search<'a> {
    rule: &'a ObjectRule,
    prices: MemberPrices<'a>,
    work: &'a mut Work,
    /// The facts and providers looked at since work was last spent.
    looks: Cell<usize>,
    /// How many members the finished object may have.
    sizes: Count,
    best: Option<Plan>,
}

/// The decisions so far.
#[derive(Clone)]
struct Attempt {
    /// A named member's bit is set once it is written, planned or left out.
    progress: Progress,
    /// A class of keys has no bit, so the cases of classes that were decided against are here.
    left_out: Vec<Provider>,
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
        let is_beaten =
            |best: Plan| !self.prices.values.is_in_tokens || best.price <= attempt.plan.price;
        if attempt.size.max(self.sizes.min) > self.sizes.max || self.best.is_some_and(is_beaten) {
            return Ok(());
        }
        let rule = self.rule;
        let Some(condition) = &rule.condition else { return self.pad(&attempt) };
        let judge = |only_required| {
            condition.claim.judge(&mut |fact| self.value(&attempt, condition, fact, only_required))
        };
        // Most conditions hold once nothing more is written, which spares deciding each member.
        let verdict = match (attempt.size >= self.sizes.min).then(|| judge(true)) {
            Some(holds @ Verdict::Known(true)) => holds,
            _ => judge(false),
        };
        self.work.spend(2 + self.looks.take() / 6 + attempt.progress.bits.words.len() / 4)?;
        let provider = match verdict {
            Verdict::Known(true) => return self.pad(&attempt),
            Verdict::Known(false) => None,
            Verdict::Open { fact, .. } => self.providers(&attempt, condition, fact).next(),
        };
        let Some(provider) = provider else { return Ok(()) };
        let (index, member) = (provider.member, rule.member(provider.member));
        if rule.is_named(index) {
            // A named key comes once, so choosing one of its cases rules out the others.
            attempt.progress.bits.insert(index as usize);
            let cases = member.cases.iter().filter(|it| self.prices.values.of(it.values) != NEVER);
            pending.extend(cases.rev().map(|case| self.with(&attempt, index, case)));
        } else {
            pending.push(self.with(&attempt, index, &member.cases[provider.case as usize]));
            attempt.left_out.push(provider);
        }
        self.work.spend(member.cases.len() + attempt.left_out.len() / 16)?;
        pending.extend((!member.is_required).then_some(attempt));
        Ok(())
    }

    fn with(&self, attempt: &Attempt, index: u32, case: &Case) -> Attempt {
        let (rule, mut next) = (self.rule, attempt.clone());
        case.effects.iter().for_each(|&fact| next.progress.bits.insert(rule.bit_of_fact(fact)));
        // A required member is in the plan already, at the price of its cheapest case.
        let price = self.prices.key(index) + self.prices.values.of(case.values);
        let paid = rule.member_price(index, self.prices).filter(|_| rule.member(index).is_required);
        next.plan = next.plan.with(index, price - paid.unwrap_or(0));
        next.plan.has_extras |= paid.is_none();
        next.size += u32::from(paid.is_none());
        next
    }

    /// A fact's value, or `None` while some member could still make it true. With `only_required`,
    /// as if every optional member that is undecided were left out.
    fn value(
        &self,
        attempt: &Attempt,
        condition: &Condition,
        fact: u32,
        only_required: bool,
    ) -> Option<bool> {
        self.looks.update(|looks| looks + 1 + condition.thresholds.len() / 8);
        if attempt.progress.bits.contains(self.rule.bit_of_fact(fact)) {
            return Some(true);
        }
        condition.counted(fact, self.sizes.min).or_else(|| {
            let may_come = |it: Provider| !only_required || self.rule.member(it.member).is_required;
            (!self.providers(attempt, condition, fact).any(may_come)).then_some(false)
        })
    }

    fn providers(
        &self,
        attempt: &Attempt,
        condition: &Condition,
        fact: u32,
    ) -> impl Iterator<Item = Provider> {
        condition.providers[fact as usize].iter().copied().filter(move |&provider| {
            self.looks.update(|looks| looks + 1 + attempt.left_out.len() / 16);
            self.is_undecided(attempt, provider)
        })
    }

    fn value_price(&self, Provider { member, case }: Provider) -> u64 {
        self.prices.values.of(self.rule.member(member).cases[case as usize].values)
    }

    fn is_undecided(&self, attempt: &Attempt, provider: Provider) -> bool {
        self.value_price(provider) != NEVER
            && self.rule.is_unwritten(&attempt.progress, provider.member)
            && !attempt.left_out.contains(&provider)
    }

    /// Adds the cheapest members until there are enough.
    fn pad(&mut self, attempt: &Attempt) -> Result<()> {
        let (mut plan, mut lacking) = (attempt.plan, self.sizes.min.saturating_sub(attempt.size));
        if lacking > 0 {
            self.work.spend(1 + self.rule.members.len() / 4)?;
            let optional = (0..).zip(&self.rule.members).filter(|(_, member)| !member.is_required);
            let priced = optional.filter_map(|(index, member)| {
                let cases =
                    (0..member.cases.len() as u32).map(|case| Provider { member: index, case });
                let open = cases.filter(|&case| self.is_undecided(attempt, case));
                let value = open.map(|case| self.value_price(case)).min()?;
                Some((value + self.prices.key(index), index))
            });
            let mut by_price: SmallVec<[(u64, u32); 16]> = priced.collect();
            by_price.sort_unstable();
            for (price, member) in by_price {
                // Compiling has made sure that a class has keys enough.
                let taken = if self.rule.is_named(member) { lacking.min(1) } else { lacking };
                if taken > 0 {
                    plan = Plan { has_extras: true, ..plan.with(member, times(price, taken)) };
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
