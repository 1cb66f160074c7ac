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
/// A union keeps no more tokens than this in a list of its own.
const LONG_LIST: usize = 96;
/// A union of more is merged at once, so that making further unions of it stays cheap.
const MOST_PARTS: usize = 128;

#[derive(Default)]
pub(in crate::recognizer::earley) struct Allowed {
    /// Each is a list or has a bitmask. Bitmasks come first: the first one is copied, not added.
    parts: Box<[Arc<Allowed>]>,
    tokens: Box<[TokenId]>,
    /// If it is there, it has the whole set.
    bitmask: OnceLock<Box<[u32]>>,
    /// What writing it was expected to cost when it was made.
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
        mask_words * (4 + self.merged.load(Relaxed) / 8)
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
        tokens > mask_words / 4 + 8
    }

    pub fn of_bitmask(words: Vec<u32>) -> Arc<Self> {
        let cost = words.len() / WORDS_PER_BIT;
        Arc::new(Self { bitmask: words.into_boxed_slice().into(), cost, ..Self::default() })
    }

    /// The union of some sets and some further tokens, or `None` if it is empty. Counts the memory
    /// that it adds.
    pub fn union(
        mut sets: Vec<&Arc<Self>>,
        mut tokens: Vec<TokenId>,
        mask_words: usize,
        usage: &Usage,
    ) -> Option<Arc<Self>> {
        sort_and_dedup(&mut sets);
        if sets.len() <= 1 && tokens.is_empty() {
            return sets.pop().cloned();
        }
        // Unions are taken apart, or a list that many of them share would be written for each.
        let mut parts = Vec::with_capacity(2 * sets.len());
        for set in sets {
            if set.bitmask.get().is_some() || set.parts.is_empty() && set.cost > COST_OF_A_PART {
                parts.push(set);
            } else {
                parts.extend(&set.parts);
                tokens.extend_from_slice(&set.tokens);
            }
        }
        sort_and_dedup(&mut parts);
        tokens.sort_unstable();
        tokens.dedup();
        let mut parts = Vec::from_iter(parts.into_iter().cloned());
        // A long list becomes a part, which later unions point at and need not sort again.
        if tokens.len() > LONG_LIST {
            let list = Self::of(std::mem::take(&mut tokens), mask_words);
            usage.grow(list.own_bytes());
            parts.push(list);
        }
        let cost =
            tokens.len() + parts.iter().map(|part| COST_OF_A_PART + part.cost).sum::<usize>();
        let union = Self { cost, parts: parts.into(), tokens: tokens.into(), ..Self::default() };
        let union = match union.parts.len() > MOST_PARTS {
            true => Self::of_bitmask(union.merged(mask_words).into()),
            false => Arc::new(union),
        };
        usage.grow(union.own_bytes());
        Some(union)
    }

    pub fn own_bytes(&self) -> usize {
        let bitmask = self.bitmask.get().map_or(0, |words| size_of_val(&**words));
        size_of::<Self>() + 32 + size_of_val(&*self.parts) + size_of_val(&*self.tokens) + bitmask
    }

    /// Counts a use as part of another set. One that many masks have is worth a bitmask too.
    pub fn count_use(&self, mask_words: usize, merger: &Merger) {
        let is_slow = self.cost > mask_words / WORDS_PER_BIT + 2 * COST_OF_A_PART;
        if is_slow
            && self.bitmask.get().is_none()
            && self.paid.fetch_add(self.cost, Relaxed) > merger.price(mask_words)
            && self.bitmask.set(self.merged(mask_words)).is_ok()
        {
            merger.merged.fetch_add(1, Relaxed);
            merger.usage.grow(mask_words * size_of::<u32>());
        }
    }

    /// Adds the set to a mask.
    #[inline]
    pub fn write(&self, mask: &mut Mask<'_>, merger: &Merger) {
        if let Some(words) = self.bitmask.get() {
            return mask.allow_words(words);
        }
        self.write_parts(mask);
        self.count_use(mask.words().len(), merger);
    }

    fn write_parts(&self, mask: &mut Mask<'_>) {
        for part in &self.parts {
            match part.bitmask.get() {
                Some(words) => mask.allow_words(words),
                None => mask.allow_all(&part.tokens),
            }
        }
        mask.allow_all(&self.tokens);
    }

    fn merged(&self, mask_words: usize) -> Box<[u32]> {
        let mut words = vec![0; mask_words];
        self.write_parts(&mut Mask::new(&mut words));
        words.into()
    }
}

fn sort_and_dedup(sets: &mut Vec<&Arc<Allowed>>) {
    // `tokens` never changes, whereas another thread may add a bitmask in the middle of a sort.
    sets.sort_unstable_by_key(|set| (!set.tokens.is_empty(), Arc::as_ptr(set)));
    sets.dedup_by_key(|set| Arc::as_ptr(set));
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
        let parts = [multiples(7), multiples(100), multiples(1000)];
        let union = Allowed::union(parts.iter().collect(), vec![1], WORDS, &usage).unwrap();
        assert_eq!((union.parts.len(), union.tokens.len()), (2, 5));

        let is_in = |token: u32| {
            token == 1 || [7, 100, 1000].iter().any(|&step| token.is_multiple_of(step))
        };
        let (merger, mut row) = (Merger::new(usage), [u32::MAX; WORDS]);
        for _ in 0..20 {
            let mask = &mut Mask::new(&mut row);
            union.write(mask, &merger);
            assert!((0..32 * WORDS as u32).all(|token| mask.allows(token) == is_in(token)));
        }
        assert!(union.bitmask.get().is_some());
    }
}
