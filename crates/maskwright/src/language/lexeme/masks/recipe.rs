//! The tokens that stay inside a lexeme from one state: a few shared blocks, and a list.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::cache::Cache;
use super::tables::ByLength;
use crate::TokenId;
use crate::base::mask::Mask;
use crate::language::automaton::{Lengths, UNBOUNDED, Window};

/// PERF: merging a recipe's parts touches fresh pages, and most are used only a few times.
const USES_BEFORE_MERGING: u32 = 12;

/// PERF: setting one bit costs about as much as a vector pass over this many words.
const WORDS_PER_BIT: usize = 16;

/// A bitmask that all grammars share. Only its tokens of at most `length` characters count.
pub(super) struct SharedBlock {
    pub words: Arc<[u32]>,
    pub length: u32,
}

pub(super) type Blocks = SmallVec<[SharedBlock; 2]>;

/// Another recipe, which is right for the tokens of at most `length` characters.
pub(super) struct Base {
    pub recipe: Arc<Recipe>,
    pub length: u32,
}

pub(super) struct Recipe {
    base: Option<Base>,
    blocks: Blocks,
    walked: Box<[TokenId]>,
    pub length_bounds: LengthBounds,
    /// How many more uses come before the parts are merged; 0 if they never will be.
    countdown: AtomicU32,
    merged: OnceLock<Box<[u32]>>,
}

impl Recipe {
    pub fn new(
        base: Option<Base>,
        blocks: Blocks,
        walked: Vec<TokenId>,
        length_bounds: LengthBounds,
        by_length: &ByLength,
    ) -> Self {
        let mask_words = by_length.all.len();
        let (walked, countdown, merged) = (walked.into(), AtomicU32::new(0), OnceLock::new());
        let mut recipe = Self { base, blocks, walked, length_bounds, countdown, merged };
        // A list that takes more room than a whole mask is not worth keeping.
        if recipe.walked.len() > mask_words {
            recipe.merged = recipe.merge(by_length).into();
            (recipe.base, recipe.blocks, recipe.walked) = Default::default();
        } else if recipe.passes(mask_words) > 1 {
            recipe.countdown = USES_BEFORE_MERGING.into();
        }
        recipe
    }

    /// A recipe that is one whole mask.
    pub fn dense(words: Vec<u32>, length_bounds: LengthBounds) -> Self {
        let (base, blocks, walked, countdown) = Default::default();
        Self {
            base,
            blocks,
            walked,
            length_bounds,
            countdown,
            merged: words.into_boxed_slice().into(),
        }
    }

    /// What one use costs, in passes over a mask.
    fn passes(&self, mask_words: usize) -> usize {
        if self.merged.get().is_some() {
            return 1;
        }
        let base = self.base.as_ref().map_or(0, |base| base.recipe.passes(mask_words));
        base + self.blocks.len() + self.walked.len() * WORDS_PER_BIT / mask_words
    }

    /// Allows those of its tokens that have at most `most` characters.
    #[inline]
    pub fn allow(&self, most: u32, by_length: &ByLength, cache: &Cache, mask: &mut Mask) {
        self.write(most, by_length, mask);
        self.count_use(by_length, cache);
    }

    #[inline]
    fn count_use(&self, by_length: &ByLength, cache: &Cache) {
        match self.countdown.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
            Ok(1) if cache.reserve(size_of_val(&*by_length.all)) => {
                let _ = self.merged.set(self.merge(by_length));
            }
            Ok(_) => self.base.iter().for_each(|base| base.recipe.count_use(by_length, cache)),
            Err(_) => {}
        }
    }

    fn write(&self, most: u32, by_length: &ByLength, mask: &mut Mask) {
        if let Some(merged) = self.merged.get() {
            return by_length.allow(most, Some(merged), mask);
        }
        if let Some(base) = &self.base {
            base.recipe.write(most.min(base.length), by_length, mask);
        }
        for block in &self.blocks {
            by_length.allow(most.min(block.length), Some(&block.words), mask);
        }
        if most >= by_length.longest() {
            return mask.allow_all(&self.walked);
        }
        let words = mask.words();
        for &token in &self.walked {
            let is_short = u32::from(by_length.lengths[token as usize]) <= most;
            words[(token >> 5) as usize] |= u32::from(is_short) << (token & 31);
        }
    }

    fn merge(&self, by_length: &ByLength) -> Box<[u32]> {
        let mut words = vec![0; by_length.all.len()];
        self.write(UNBOUNDED, by_length, &mut Mask::new(&mut words));
        words.into()
    }

    /// The bytes that it holds alone.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.walked) + self.merged.get().map_or(0, |words| size_of_val(&**words))
    }
}

/// Bounds over the states in which a recipe's tokens end. They let a recipe that was made with no
/// window serve for most windows, so that a counter does not make every step a miss. Under `[a-z]+`
/// with 5 characters left, every end state needs 0 more, so the mask is the tokens of at most 5.
#[derive(Clone, Copy)]
pub(super) struct LengthBounds {
    /// The least and the most characters that those states need to finish.
    least_needed: u32,
    most_needed: u32,
    /// The most characters in a token together with its shortest completion.
    longest_with_completion: u32,
    /// Every token has a completion that makes it at least this long.
    attainable_length: u32,
    widest_gap: u32,
}

impl LengthBounds {
    pub const NONE: Self = Self {
        least_needed: UNBOUNDED,
        most_needed: 0,
        longest_with_completion: 0,
        attainable_length: UNBOUNDED,
        widest_gap: 1,
    };

    /// Takes in a state with these completions, where tokens of `shortest..=longest` characters end.
    pub fn note(&mut self, completions: Lengths, shortest: u32, longest: u32) {
        self.least_needed = self.least_needed.min(completions.min);
        self.most_needed = self.most_needed.max(completions.min);
        self.longest_with_completion =
            self.longest_with_completion.max(longest.saturating_add(completions.min));
        self.attainable_length =
            self.attainable_length.min(shortest.saturating_add(completions.max));
        self.widest_gap = self.widest_gap.max(completions.gap);
    }

    /// The part of `window` that can rule out a token.
    pub fn binding(&self, window: Window) -> Window {
        let can_reach_minimum =
            window.min <= self.attainable_length && self.widest_gap - 1 <= window.max - window.min;
        if window.min > 1 && !can_reach_minimum {
            return window;
        }
        Window {
            min: 0,
            max: if window.max >= self.longest_with_completion { UNBOUNDED } else { window.max },
        }
    }

    /// No token of up to this many characters is ruled out by `window`.
    pub fn unaffected_length(&self, window: Window) -> u32 {
        if window.min == 0 { window.max.saturating_sub(self.most_needed) } else { 0 }
    }

    /// After any token that `window` allows, some completion within it is no longer than this.
    pub fn needed(&self, window: Window) -> u32 {
        match window.min {
            0 => self.most_needed,
            min if min <= self.attainable_length => {
                self.most_needed.max(min.saturating_add(self.widest_gap))
            }
            _ => window.max,
        }
    }

    /// If a [binding](LengthBounds::binding) window only limits the characters in a token, that limit.
    pub fn as_token_length(&self, window: Window) -> Option<u32> {
        match window {
            Window::ALL => Some(UNBOUNDED),
            Window { min: 0, max } if self.least_needed == self.most_needed => {
                Some(max.saturating_sub(self.most_needed))
            }
            _ => None,
        }
    }
}
