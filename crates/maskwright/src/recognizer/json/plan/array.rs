//! Which items an array may still take, and how it can be finished.
//!
//! Under `{"contains": {"const": 1}, "maxItems": 2}`, the array `[0,` may only go on with `1`: any
//! other item would leave no room to raise the counter. A plan is the proof that there is room.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::{Bits, FREE, HIGHEST, NEVER, Plan, Prices, Progress, times};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::Count;
use crate::recognizer::json::rules::{ArrayRule, Case, Repeats};

/// A partial plan. The order is the price's first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Partial {
    price: u64,
    length: u32,
    counters: Bits,
}

impl ArrayRule {
    pub fn start(&self) -> Progress {
        let missing = u32::from(self.repeats == Repeats::Required);
        Progress { due: 0..0, missing, bits: Bits::with_room(64 * self.counters.len()) }
    }

    /// `None` if the item would raise a counter too far.
    #[inline]
    pub fn after(&self, progress: &Progress, case: &Case) -> Option<Progress> {
        let mut next = progress.clone();
        for &counter in &case.effects {
            let bounds = self.counters[counter as usize];
            let value = &mut next.bits.words[counter as usize];
            if *value == u64::from(bounds.max) {
                return None;
            }
            // Counting stops where it no longer matters, so that a search meets few states.
            *value += u64::from(*value < bounds.min.into() || bounds.max != Count::ANY.max);
        }
        Some(next)
    }

    /// Notes that the last item equals an earlier one, and says whether that is allowed.
    pub fn take_repeat(&self, progress: &mut Progress) -> bool {
        progress.missing = 0;
        self.repeats != Repeats::Forbidden
    }

    #[inline]
    pub fn can_close(&self, progress: &Progress, count: u32) -> bool {
        progress.missing == 0 && count >= self.count.min && self.has_counted_enough(&progress.bits)
    }

    /// Whether an array can be finished, given that it could before its last item.
    #[inline]
    pub fn can_finish(&self, progress: &Progress, count: u32, work: &mut Work) -> Result<bool> {
        Ok(count <= self.count.max
            && (self.counters.is_empty()
                || self.can_close(progress, count)
                || self.plan(progress, count, &FREE, work)?.is_some()))
    }

    #[inline]
    fn has_counted_enough(&self, counters: &Bits) -> bool {
        self.counters.iter().zip(&counters.words).all(|(bounds, &value)| value >= bounds.min.into())
    }

    /// The cheapest way to finish an array of `count` items so far. Each comma costs one.
    pub fn plan(
        &self,
        progress: &Progress,
        count: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<Plan>> {
        // A required repeat can always be made of two equal items past the prefix.
        let with_repeat = progress.missing * (count.max(self.prefix_len()) + 2);
        let fewest = self.count.min.max(with_repeat).max(count);
        let price = if fewest > self.count.max {
            None
        } else if self.counters.is_empty() {
            self.price_of_items(count, fewest, prices, work)?
        } else {
            self.search(progress, count, fewest, prices, work)?
        };
        Ok(price.map(|price| Plan {
            price: price.min(HIGHEST),
            next: (price > 0).then_some(0),
            has_extras: price > 0,
        }))
    }

    /// The price of the cheapest items for the positions `from..to`.
    fn price_of_items(
        &self,
        from: u32,
        to: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<u64>> {
        // From `alike` on, all positions have one price, so a large minimum is a multiplication.
        let (mut total, alike) = (0, self.prefix_len().max(from));
        work.spend(1 + (alike - from) as usize / 16)?;
        for position in from..to.min(alike + 1) {
            let Some(price) = prices.cheapest(self.cases(position)) else { return Ok(None) };
            total += times(price + 1, if position == alike { to - alike } else { 1 });
        }
        Ok(Some(total))
    }

    /// Dijkstra's search over lengths and counters, for an array of at least `fewest` items.
    fn search(
        &self,
        start: &Progress,
        count: u32,
        fewest: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<u64>> {
        // Once the counters are met, the cheapest item that no maximum limits pads the rest.
        let is_unlimited = |&counter: &u32| self.counters[counter as usize].max == Count::ANY.max;
        let paddings = self.cases(u32::MAX).iter().filter(|it| it.effects.iter().all(is_unlimited));
        let padding = paddings.map(|case| prices.of(case.values)).min().filter(|&it| it != NEVER);
        let long_enough = fewest.max(self.prefix_len());
        // Without a maximum, all lengths from `long_enough` on have the same future.
        let last_distinct = if self.count.max == Count::ANY.max { long_enough } else { u32::MAX };

        let first = Partial { price: 0, length: count, counters: start.bits.clone() };
        let (mut queue, mut seen) = (BinaryHeap::from([Reverse(first)]), FxHashSet::default());
        while let Some(Reverse(Partial { price, length, counters })) = queue.pop() {
            if self.has_counted_enough(&counters) {
                if length >= fewest {
                    return Ok(Some(price));
                }
                if let Some(each) = padding.filter(|_| length >= self.prefix_len()) {
                    let price = price + times(each + 1, fewest - length);
                    queue.push(Reverse(Partial { price, length: fewest, counters }));
                    continue;
                }
            }
            if length == self.count.max
                || !seen.insert((length.min(last_distinct), counters.clone()))
            {
                continue;
            }
            let progress = Progress { bits: counters, ..Progress::default() };
            for case in self.cases(length) {
                work.spend(4 + self.counters.len() / 4)?;
                let each = prices.of(case.values);
                let Some(next) = self.after(&progress, case) else { continue };
                // An item that raises no counter brings the end nearer only while items are lacking.
                if each != NEVER && (next != progress || length < long_enough) {
                    let price = price + each + 1;
                    queue.push(Reverse(Partial { price, length: length + 1, counters: next.bits }));
                }
            }
        }
        Ok(None)
    }
}
