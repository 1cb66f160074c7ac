//! Which items an array may still take, and how it can be finished.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::{FREE, HIGHEST, NEVER, Plan, Prices, Progress, times};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::Count;
use crate::recognizer::json::rules::{ArrayRule, Cell, Repeats};

impl ArrayRule {
    pub fn start(&self) -> Progress {
        let missing = u32::from(self.repeats == Repeats::Required);
        Progress { floor: 0, missing, words: smallvec![0; self.counters.len()] }
    }

    /// `None` if the item would raise a counter too far.
    #[inline]
    pub fn after(&self, progress: &Progress, cell: &Cell) -> Option<Progress> {
        let mut next = progress.clone();
        for &counter in &cell.marks {
            let (bounds, value) =
                (self.counters[counter as usize], &mut next.words[counter as usize]);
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
        progress.missing == 0 && count >= self.count.min && self.has_counted_enough(&progress.words)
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
    fn has_counted_enough(&self, values: &[u64]) -> bool {
        self.counters.iter().zip(values).all(|(bounds, &value)| value >= bounds.min.into())
    }

    /// The cheapest way to finish an array of `count` items so far.
    pub fn plan(
        &self,
        progress: &Progress,
        count: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<Plan>> {
        // A repeat is two equal items past the prefix.
        let with_repeat = progress.missing * (count.max(self.prefix_len()) + 2);
        let least = self.count.min.max(with_repeat).max(count);
        let price = match self.counters.is_empty() {
            _ if least > self.count.max => None,
            true => self.filler_price(count, least, prices, work)?,
            false => self.search(progress, count, least, prices, work)?,
        };
        Ok(price.map(|price| Plan { price: price.min(HIGHEST), next: (price > 0).then_some(0) }))
    }

    fn filler_price(
        &self,
        from: u32,
        to: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<u64>> {
        let (mut total, rest) = (0, self.prefix_len().max(from));
        work.spend(1 + (rest - from) as usize / 16)?;
        for position in from..to.min(rest + 1) {
            let Some(price) = prices.cheapest(self.cells(position)) else { return Ok(None) };
            total += times(price + 1, if position == rest { to - rest } else { 1 });
        }
        Ok(Some(total))
    }

    /// Dijkstra's search over positions and counters.
    fn search(
        &self,
        start: &Progress,
        count: u32,
        least: u32,
        prices: &Prices,
        work: &mut Work,
    ) -> Result<Option<u64>> {
        let is_unbounded = |&counter: &u32| self.counters[counter as usize].max == Count::ANY.max;
        let fillers =
            self.cells(u32::MAX).iter().filter(|cell| cell.marks.iter().all(is_unbounded));
        let filler =
            fillers.map(|cell| prices.node(cell.node)).min().filter(|&price| price != NEVER);
        // Without a maximum, all positions from this one on are alike.
        let alike =
            if self.count.max == Count::ANY.max { least.max(self.prefix_len()) } else { u32::MAX };
        let mut queue = BinaryHeap::from([Reverse((0, count, start.words.clone()))]);
        let mut seen = FxHashSet::default();
        while let Some(Reverse((price, position, words))) = queue.pop() {
            if self.has_counted_enough(&words) {
                match filler.filter(|_| position >= self.prefix_len()) {
                    _ if position >= least => return Ok(Some(price)),
                    Some(each) => {
                        queue.push(Reverse((
                            price + times(each + 1, least - position),
                            least,
                            words,
                        )));
                        continue;
                    }
                    None => {}
                }
            }
            if position == self.count.max || !seen.insert((position.min(alike), words.clone())) {
                continue;
            }
            let progress = Progress { words, ..Progress::default() };
            for cell in self.cells(position) {
                work.spend(4 + self.counters.len() / 4)?;
                let each = prices.node(cell.node);
                // An item that raises no counter brings the end nearer only while items are lacking.
                let is_idle =
                    |next: &Progress| *next == progress && position >= least.max(self.prefix_len());
                if let Some(next) =
                    self.after(&progress, cell).filter(|n| each != NEVER && !is_idle(n))
                {
                    queue.push(Reverse((price + each + 1, position + 1, next.words)));
                }
            }
        }
        Ok(None)
    }
}
