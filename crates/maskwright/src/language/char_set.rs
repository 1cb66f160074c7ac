//! Sets of Unicode scalar values.
//!
//! Ranges are sorted and neither overlap nor touch, so equal sets compare and hash equal. The
//! surrogate gap is not a gap here: U+D7FF and U+E000 are neighbours.

/// A set of characters, as inclusive ranges.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CharSet {
    ranges: Vec<(char, char)>,
}

impl CharSet {
    /// The union of inclusive ranges, in any order. A reversed range is empty.
    pub(crate) fn from_ranges(ranges: impl IntoIterator<Item = (char, char)>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|(low, high)| low <= high).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = after(kept.1).is_none_or(|following| next.0 <= following);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self { ranges }
    }

    pub(crate) fn single(character: char) -> Self {
        Self { ranges: vec![(character, character)] }
    }

    pub(crate) fn any() -> Self {
        Self { ranges: vec![('\0', char::MAX)] }
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        Self::from_ranges(self.ranges.iter().chain(&other.ranges).copied())
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let mut ranges = Vec::new();
        let (mut left, mut right) = (self.ranges(), other.ranges());
        while let (Some(a), Some(b)) = (left.first(), right.first()) {
            let (low, high) = (a.0.max(b.0), a.1.min(b.1));
            if low <= high {
                ranges.push((low, high));
            }
            if a.1 < b.1 {
                left = &left[1..];
            } else {
                right = &right[1..];
            }
        }
        Self { ranges }
    }

    pub(crate) fn complement(&self) -> Self {
        let mut ranges = Vec::with_capacity(self.ranges.len() + 1);
        let mut start = Some('\0');
        for &(low, high) in &self.ranges {
            ranges.extend(start.zip(before(low)));
            start = after(high);
        }
        ranges.extend(start.map(|start| (start, char::MAX)));
        Self { ranges }
    }

    pub(crate) fn contains(&self, character: char) -> bool {
        let index = self.ranges.partition_point(|&(_, high)| high < character);
        self.ranges.get(index).is_some_and(|&(low, _)| low <= character)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(crate) fn is_any(&self) -> bool {
        self.ranges == [('\0', char::MAX)]
    }

    /// Sorted, inclusive ranges.
    pub(crate) fn ranges(&self) -> &[(char, char)] {
        &self.ranges
    }
}

/// The next scalar value.
pub(crate) fn after(character: char) -> Option<char> {
    (character..=char::MAX).nth(1)
}

/// The previous scalar value.
fn before(character: char) -> Option<char> {
    ('\0'..character).next_back()
}
