//! A set of an array's items, by their positions, that grows only at its end.
//!
//! Positions are kept 64 to a word, and only the words that have one. The older words are shared,
//! so adding a position does not copy the set.

use std::sync::Arc;

#[derive(Clone)]
pub(super) struct ItemSet {
    /// In ascending order.
    older: Option<Arc<[Word]>>,
    newest: Word,
    len: u32,
}

#[derive(Clone, Copy)]
struct Word {
    index: u32,
    bits: u64,
}

impl ItemSet {
    pub fn only(position: u32) -> Self {
        Self {
            older: None,
            newest: Word { index: position / 64, bits: 1 << (position % 64) },
            len: 1,
        }
    }

    /// No member may be above `position`.
    pub fn push(&mut self, position: u32) {
        let word = Self::only(position).newest;
        if word.index == self.newest.index {
            self.len += u32::from(self.newest.bits & word.bits == 0);
            self.newest.bits |= word.bits;
        } else {
            *self = Self { older: Some(self.words().collect()), newest: word, len: self.len + 1 };
        }
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    fn words(&self) -> impl Iterator<Item = Word> {
        self.older.as_deref().unwrap_or_default().iter().copied().chain([self.newest])
    }

    fn bits_at(&self, index: u32) -> u64 {
        let older = self.older.as_deref().unwrap_or_default();
        match older.binary_search_by_key(&index, |word| word.index) {
            Ok(found) => older[found].bits,
            Err(_) if index == self.newest.index => self.newest.bits,
            Err(_) => 0,
        }
    }

    /// `None` if it is empty.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let (small, large) = if self.len <= other.len { (self, other) } else { (other, self) };
        let shared = small.words().map(|it| Word { bits: it.bits & large.bits_at(it.index), ..it });
        let mut words: Vec<Word> = shared.filter(|word| word.bits != 0).collect();
        let len = words.iter().map(|word| word.bits.count_ones()).sum();
        let newest = words.pop()?;
        Some(Self { older: (!words.is_empty()).then(|| words.into()), newest, len })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn multiples_of(step: u32) -> ItemSet {
        let mut set = ItemSet::only(step);
        (2..=600 / step).for_each(|factor| set.push(factor * step));
        set
    }

    #[test]
    fn sets_intersect_across_words() {
        assert_eq!(multiples_of(4).intersection(&multiples_of(6)).map(|it| it.len()), Some(50));
        assert!(multiples_of(7).intersection(&multiples_of(101)).is_none());
    }
}
