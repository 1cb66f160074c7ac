//! A set of tokens that shares its bulk with other sets.
//!
//! The 90,000 tokens that spell a name are in hundreds of masks. Each of those points at one
//! bitmask of them, and lists only its own few tokens. A set that is written often is merged into
//! one bitmask, so that a step is one copy.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::TokenId;
use crate::base::mask::Mask;
use crate::recognizer::earley::store::Usage;

// Costs are counted in the time that it takes to set one bit.
/// A pass over a bitmask costs 1 for this many words.
const WORDS_PER_BIT: usize = 16;
/// Following a pointer to a part, which is seldom in the processor's cache.
const COST_OF_A_PART: usize = 24;

#[derive(Default)]
pub(in crate::recognizer::earley) struct Allowed {
    /// The costliest first, which tends to be a bitmask: the first one is copied, not added.
    parts: Box<[Arc<Allowed>]>,
    tokens: Box<[TokenId]>,
    /// If it is there, it has the whole set.
    bitmask: OnceLock<Box<[u32]>>,
    /// What writing it cost when it was made.
    cost: usize,
    /// What writing it has cost so far.
    paid: AtomicUsize,
}

/// Decides when a set has been written often enough to deserve a bitmask.
pub(in crate::recognizer::earley) struct Merger {
    usage: Arc<Usage>,
    merged: AtomicUsize,
}

impl Merger {
    pub fn new(usage: Arc<Usage>) -> Self {
        Self { usage, merged: 0.into() }
    }

    /// The price rises with each merge. A small grammar soon has all its masks merged, and a large
    /// one does not fill its cache with them.
    fn price(&self, mask_words: usize) -> usize {
        mask_words * (4 + self.merged.load(Relaxed) / 4)
    }
}

impl Allowed {
    pub fn of(tokens: Vec<TokenId>, mask_words: usize) -> Arc<Self> {
        if Self::is_many(tokens.len(), mask_words) {
            let mut words = vec![0; mask_words];
            Mask::new(&mut words).allow_all(&tokens);
            return Self::of_bitmask(words);
        }
        Arc::new(Self { cost: tokens.len(), tokens: tokens.into(), ..Self::default() })
    }

    /// Whether so many tokens are better kept as a bitmask.
    pub fn is_many(tokens: usize, mask_words: usize) -> bool {
        tokens > mask_words / 2 + 8
    }

    pub fn of_bitmask(words: Vec<u32>) -> Arc<Self> {
        let cost = words.len() / WORDS_PER_BIT;
        Arc::new(Self { bitmask: words.into_boxed_slice().into(), cost, ..Self::default() })
    }

    /// The union of some sets and some further tokens, or `None` if it is empty. Counts the memory
    /// that it adds.
    pub fn union(
        mut parts: Vec<&Arc<Self>>,
        mut tokens: Vec<TokenId>,
        mask_words: usize,
        usage: &Usage,
    ) -> Option<Arc<Self>> {
        parts.sort_unstable_by_key(|part| (std::cmp::Reverse(part.cost), Arc::as_ptr(part)));
        parts.dedup_by_key(|part| Arc::as_ptr(part));
        if parts.len() <= 1 && tokens.is_empty() {
            return parts.pop().cloned();
        }
        // A short list is cheaper to copy than to point at.
        let is_short = |part: &Self| {
            part.cost <= COST_OF_A_PART && part.parts.is_empty() && !part.tokens.is_empty()
        };
        tokens.extend(parts.iter().filter(|part| is_short(part)).flat_map(|part| &part.tokens));
        parts.retain(|part| !is_short(part));
        tokens.sort_unstable();
        tokens.dedup();
        let in_parts: usize = parts.iter().map(|part| COST_OF_A_PART + part.cost).sum();
        let mut union = Self {
            cost: in_parts + tokens.len(),
            parts: parts.into_iter().cloned().collect(),
            tokens: tokens.into(),
            ..Self::default()
        };
        // Parts may share parts, so without this bound the cost could double at every level.
        if union.cost > 4 * mask_words + 8 * COST_OF_A_PART {
            union = Self {
                bitmask: union.merged(mask_words).into(),
                cost: mask_words / WORDS_PER_BIT,
                ..Self::default()
            };
        }
        usage.grow(union.own_bytes());
        Some(Arc::new(union))
    }

    pub fn own_bytes(&self) -> usize {
        let bitmask = self.bitmask.get().map_or(0, |words| size_of_val(&**words));
        size_of::<Self>() + 32 + size_of_val(&*self.parts) + size_of_val(&*self.tokens) + bitmask
    }

    /// Adds the set to a mask.
    #[inline]
    pub fn write(&self, mask: &mut Mask<'_>, merger: &Merger) {
        match self.bitmask.get() {
            Some(words) => mask.allow_words(words),
            None => _ = self.write_and_pay(mask, Some(merger)),
        }
    }

    /// Gives what it cost.
    fn write_and_pay(&self, mask: &mut Mask<'_>, merger: Option<&Merger>) -> usize {
        if let Some(words) = self.bitmask.get() {
            mask.allow_words(words);
            return words.len() / WORDS_PER_BIT;
        }
        let mut cost = self.tokens.len();
        for part in &self.parts {
            cost += COST_OF_A_PART + part.write_and_pay(mask, merger);
        }
        mask.allow_all(&self.tokens);
        let mask_words = mask.words().len();
        if let Some(merger) = merger
            && cost > mask_words / WORDS_PER_BIT + 2 * COST_OF_A_PART
            && self.paid.fetch_add(cost, Relaxed) > merger.price(mask_words)
            && self.bitmask.set(self.merged(mask_words)).is_ok()
        {
            merger.merged.fetch_add(1, Relaxed);
            merger.usage.grow(mask_words * size_of::<u32>());
        }
        cost
    }

    fn merged(&self, mask_words: usize) -> Box<[u32]> {
        let mut words = vec![0; mask_words];
        self.write_and_pay(&mut Mask::new(&mut words), None);
        words.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_is_the_same_before_and_after_it_is_merged() {
        const WORDS: usize = 100;
        let usage = Arc::new(Usage::new(0));
        let multiples = |step| Allowed::of((0..32 * WORDS as u32).step_by(step).collect(), WORDS);
        // A bitmask, a list that is pointed at, and one that is copied.
        let parts = [multiples(7), multiples(60), multiples(1000)];
        let union = Allowed::union(parts.iter().collect(), vec![1], WORDS, &usage).unwrap();
        assert_eq!((union.parts.len(), union.tokens.len()), (2, 5));

        let is_in = |token: u32| token == 1 || [7, 60, 1000].iter().any(|step| token % step == 0);
        let (merger, mut row) = (Merger::new(usage), [u32::MAX; WORDS]);
        for _ in 0..10 {
            let mask = &mut Mask::new(&mut row);
            union.write(mask, &merger);
            assert!((0..32 * WORDS as u32).all(|token| mask.allows(token) == is_in(token)));
        }
        assert!(union.bitmask.get().is_some());
    }
}
