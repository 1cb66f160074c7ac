//! The tokens that stay inside a lexeme from one state: a few shared blocks, and a list.

use std::sync::Arc;

use smallvec::SmallVec;

use super::tables::ByLength;
use crate::mask::{Mask, TokenSet};
use crate::regex::automaton::{Lengths, UNBOUNDED, Window};

pub(super) struct Recipe {
    /// Each block counts only for its tokens of at most so many characters.
    pub blocks: SmallVec<[(Arc<[u32]>, u32); 2]>,
    pub walked: TokenSet,
    pub margins: Margins,
}

impl Recipe {
    /// Allows those of its tokens that have at most `most` characters.
    #[inline]
    pub fn allow(&self, most: u32, by_length: &ByLength, mask: &mut Mask) {
        for (block, limit) in &self.blocks {
            by_length.allow(most.min(*limit), Some(block), mask);
        }
        match &self.walked {
            TokenSet::Dense(words) => by_length.allow(most, Some(words), mask),
            TokenSet::Sparse(tokens) if most == UNBOUNDED => mask.allow_all(tokens),
            TokenSet::Sparse(tokens) => {
                let is_short =
                    |&&token: &&u32| u32::from(by_length.lengths[token as usize]) <= most;
                tokens.iter().filter(is_short).for_each(|&token| mask.allow(token));
            }
        }
    }

    /// The bytes that it holds alone.
    pub fn bytes(&self) -> usize {
        let (TokenSet::Sparse(words) | TokenSet::Dense(words)) = &self.walked;
        size_of_val(&**words)
    }
}

/// Bounds over the states in which a recipe's tokens end. They let a recipe that was made with no
/// window serve for most windows, so that a counter does not make every step a miss.
#[derive(Clone, Copy)]
pub(super) struct Margins {
    /// The least and the most characters that those states need to finish.
    least_needed: u32,
    most_needed: u32,
    /// The most characters in a token together with its shortest completion.
    farthest: u32,
    /// Every token has a completion that makes it at least this long.
    stretch: u32,
    widest_gap: u32,
}

impl Margins {
    pub const NONE: Self = Self {
        least_needed: UNBOUNDED,
        most_needed: 0,
        farthest: 0,
        stretch: UNBOUNDED,
        widest_gap: 1,
    };

    /// Takes in a state with these completions, where tokens of `shortest..=longest` characters end.
    pub fn note(&mut self, completions: Lengths, shortest: u32, longest: u32) {
        self.least_needed = self.least_needed.min(completions.min);
        self.most_needed = self.most_needed.max(completions.min);
        self.farthest = self.farthest.max(longest.saturating_add(completions.min));
        self.stretch = self.stretch.min(shortest.saturating_add(completions.max));
        self.widest_gap = self.widest_gap.max(completions.gap);
    }

    /// The part of `window` that can rule out a token.
    pub fn binding(&self, window: Window) -> Window {
        let can_stretch =
            window.min <= self.stretch && self.widest_gap - 1 <= window.max - window.min;
        if window.min > 1 && !can_stretch {
            return window;
        }
        Window { min: 0, max: if window.max >= self.farthest { UNBOUNDED } else { window.max } }
    }

    /// If a [binding](Margins::binding) window only limits the characters in a token, that limit.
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
