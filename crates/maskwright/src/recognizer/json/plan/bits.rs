//! A small set of indices, which states copy often.

use smallvec::{SmallVec, smallvec};

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bits {
    pub words: SmallVec<[u64; 2]>,
}

// PERF: a derived clone would copy the words one by one.
impl Clone for Bits {
    #[inline]
    fn clone(&self) -> Self {
        Self { words: SmallVec::from_slice(&self.words) }
    }
}

impl Bits {
    /// An empty set with room for the indices below `size`.
    #[inline]
    pub fn with_room(size: usize) -> Self {
        Self { words: smallvec![0; size.div_ceil(64)] }
    }

    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, index: usize) {
        self.words[index / 64] |= 1 << (index % 64);
    }

    #[inline]
    pub fn remove(&mut self, index: usize) {
        self.words[index / 64] &= !(1 << (index % 64));
    }

    /// The least member that is not below `start`.
    #[inline]
    pub fn first_from(&self, start: usize) -> Option<usize> {
        let mut index = start / 64;
        let mut word = self.words.get(index)? & u64::MAX << (start % 64);
        while word == 0 {
            index += 1;
            word = *self.words.get(index)?;
        }
        Some(index * 64 + word.trailing_zeros() as usize)
    }

    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has a member in a range that is not empty.
    #[inline]
    pub fn has_any_in(&self, range: std::ops::Range<usize>) -> bool {
        let (first, last) = (range.start / 64, (range.end - 1) / 64);
        (first..=last).any(|index| {
            let from = if index == first { u64::MAX << (range.start % 64) } else { u64::MAX };
            let up_to =
                if index == last { u64::MAX >> (63 - (range.end - 1) % 64) } else { u64::MAX };
            self.words[index] & from & up_to != 0
        })
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first_from(0), |&last| self.first_from(last + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_found_across_words() {
        let mut bits = Bits::with_room(200);
        [0, 63, 64, 199].into_iter().for_each(|index| bits.insert(index));
        bits.remove(64);
        assert_eq!(Vec::from_iter(bits.iter()), [0, 63, 199]);
        assert_eq!((bits.first_from(64), bits.first_from(200)), (Some(199), None));
        let ranges = [1..63, 1..64, 64..199, 64..200];
        assert_eq!(ranges.map(|range| bits.has_any_in(range)), [false, true, false, true]);
    }
}
