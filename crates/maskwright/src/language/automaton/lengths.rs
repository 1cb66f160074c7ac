//! Lengths of texts, in characters: what a term can match, and what a caller will accept.
//!
//! Arithmetic saturates at [`UNBOUNDED`].

/// No upper limit.
pub(crate) const UNBOUNDED: u32 = u32::MAX;

/// The lengths that a text may still have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub min: u32,
    pub max: u32,
}

impl Window {
    pub const ALL: Self = Self { min: 0, max: UNBOUNDED };

    pub fn exactly(length: u32) -> Self {
        Self { min: length, max: length }
    }

    /// What is left after `count` characters, if that many fit.
    #[inline]
    pub fn after(self, count: u32) -> Option<Self> {
        let max = if self.max == UNBOUNDED { UNBOUNDED } else { self.max.checked_sub(count)? };
        Some(Self { min: self.min.saturating_sub(count), max })
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    /// Whether the window rules out nothing that `lengths` describes.
    #[inline]
    pub fn covers(self, lengths: Lengths) -> bool {
        self.min <= lengths.min && lengths.max <= self.max
    }
}

/// A set of lengths: its ends, and a bound on the distance between neighbours.
///
/// For a plain term both ends are attained. For any other they are only bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lengths {
    pub min: u32,
    pub max: u32,
    pub gap: u32,
}

impl Lengths {
    pub const fn between(min: u32, max: u32) -> Self {
        Self { min, max, gap: 1 }
    }

    pub(super) fn then(self, next: Self) -> Self {
        let (min, max) = (self.min.saturating_add(next.min), self.max.saturating_add(next.max));
        Self { min, max, gap: self.gap.max(next.gap) }
    }

    pub(super) fn or(self, other: Self) -> Self {
        let between = self.min.max(other.min).saturating_sub(self.max.min(other.max));
        let gap = self.gap.max(other.gap).max(between);
        Self { min: self.min.min(other.min), max: self.max.max(other.max), gap }
    }

    pub(super) fn repeated(self, min: u32, max: u32) -> Self {
        // One more repeat adds at least `self.min` characters.
        let gap = if min == max { self.gap } else { self.gap.max(self.min) };
        Self { min: self.min.saturating_mul(min), max: self.max.saturating_mul(max), gap }
    }

    /// Whether the set lies wholly outside `window`.
    #[inline]
    pub fn misses(self, window: Window) -> bool {
        self.min > window.max || self.max < window.min
    }

    /// Whether a set that attains both ends must have a member in `window`.
    #[inline]
    pub fn must_meet(self, window: Window) -> bool {
        !self.misses(window)
            && (self.min >= window.min
                || self.max <= window.max
                || self.gap - 1 <= window.max - window.min)
    }
}
