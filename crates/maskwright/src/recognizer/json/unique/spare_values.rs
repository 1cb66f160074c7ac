//! Cheap, distinct values for an ending that must add items to a unique array, or keys to an object.
//!
//! An array that needs 100 distinct strings has a list of 100, cheapest first. Its own items can
//! have used up only as many as they are, so the unused ones always make up the rest. What they
//! cost is then a sum, and nothing has to be written out to count it.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Value;
use crate::language::number::Numeral;
use crate::recognizer::json::plan::Bits;
use crate::recognizer::json::read::Bytes;
use crate::recognizer::json::rules::starting_with;

pub(crate) struct SpareValues {
    /// Cheapest first.
    pub list: Vec<Spare>,
    /// The punctuation that every text starts with, such as `"` or `{"`. Tokens join it to the
    /// comma before, so a list is best cut after it: `a","` then `b","`.
    pub lead: Box<[u8]>,
    /// The most tokens that any of them takes with its comma, however it is cut.
    pub most_tokens: u64,
    positions: FxHashMap<Value, usize>,
    /// Every string and key in them, sorted.
    texts: Vec<Bytes>,
    /// The significant digits of those that are numbers, sorted.
    digits: Vec<SmallVec<[u8; 32]>>,
}

pub(crate) struct Spare {
    /// The item, or the key.
    pub value: Value,
    /// The item, or the whole member.
    pub text: Box<[u8]>,
    /// From after its own lead to after the next one's.
    pub tokens: u32,
}

impl SpareValues {
    pub fn new(mut list: Vec<Spare>, lead: Box<[u8]>, most_tokens: u64) -> Self {
        list.sort_by_key(|spare| spare.tokens);
        let positions = list.iter().map(|spare| spare.value.clone()).zip(0..).collect();
        let (mut texts, mut digits) = (Vec::new(), Vec::new());
        for spare in &list {
            spare.value.collect_texts(&mut texts);
            if let Value::Number(number) = &spare.value {
                let mut own = SmallVec::new();
                number.write_digits(&mut own);
                digits.push(own);
            }
        }
        texts.sort_unstable();
        texts.dedup();
        digits.sort_unstable();
        Self { list, lead, most_tokens, positions, texts, digits }
    }

    pub fn texts_starting_with(&self, prefix: &[u8]) -> &[Bytes] {
        starting_with(&self.texts, prefix, |text| text)
    }

    /// `false` only if the numeral cannot become one of them.
    pub fn may_have_number(&self, numeral: &Numeral) -> bool {
        let mut start = SmallVec::new();
        numeral.value().write_digits(&mut start);
        !starting_with(&self.digits, &start, |digits| digits).is_empty()
    }
}

/// Which of some spare values a container has not used yet.
#[derive(Clone)]
pub(crate) struct UsedSpares {
    spares: Arc<SpareValues>,
    unused: Bits,
}

impl UsedSpares {
    /// `memo` belongs to the values that `is_used` knows of, and keeps the answer for one list.
    pub fn find(
        spares: &Arc<SpareValues>,
        memo: Option<&OnceLock<Self>>,
        is_used: impl Fn(&Value) -> bool,
    ) -> Self {
        let look_up_each = || {
            let mut unused = Bits::with_room(spares.list.len());
            let indices = (0..spares.list.len()).filter(|&it| !is_used(&spares.list[it].value));
            indices.for_each(|index| unused.insert(index));
            Self { spares: spares.clone(), unused }
        };
        match memo.map(|memo| memo.get_or_init(look_up_each)) {
            Some(known) if Arc::ptr_eq(&known.spares, spares) => known.clone(),
            _ => look_up_each(),
        }
    }

    /// The memo for the same values and one more, so that no later step looks them all up again.
    pub fn inherit(memo: &OnceLock<Self>, added: impl FnOnce() -> Value) -> OnceLock<Self> {
        memo.get().map_or_else(OnceLock::new, |known| known.clone().with(Some(&added())).into())
    }

    pub fn with(mut self, value: Option<&Value>) -> Self {
        if let Some(&index) = value.and_then(|value| self.spares.positions.get(value)) {
            self.unused.remove(index);
        }
        self
    }

    /// The indices of the unused ones, cheapest first.
    pub fn unused(&self) -> impl Iterator<Item = usize> {
        self.unused.iter()
    }

    /// The tokens in the first `count` unused ones, and the index of the one after them.
    pub fn skip(&self, mut count: usize) -> Option<(usize, usize)> {
        let (list, mut tokens) = (&self.spares.list, 0);
        for (start, &word) in (0..).step_by(64).zip(&self.unused.words) {
            // PERF: the list is sorted, so most words have one price throughout.
            let (unused, price) = (word.count_ones() as usize, list[start].tokens);
            if unused <= count && price == list[(start + 63).min(list.len() - 1)].tokens {
                (count, tokens) = (count - unused, tokens + unused * price as usize);
                continue;
            }
            let mut rest = word;
            while rest != 0 {
                let index = start + rest.trailing_zeros() as usize;
                if count == 0 {
                    return Some((tokens, index));
                }
                (count, tokens, rest) =
                    (count - 1, tokens + list[index].tokens as usize, rest & (rest - 1));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_price_of_the_unused_values_is_their_sum() {
        let value = |index: u32| Value::String(index.to_string().as_bytes().into());
        let spare = |index| Spare { value: value(index), text: [].into(), tokens: 1 + index / 150 };
        let spares = Arc::new(SpareValues::new((0..200).map(spare).collect(), [].into(), 2));
        let used = UsedSpares::find(&spares, None, |it| *it == value(3)).with(Some(&value(160)));
        // Of the first 160 that are unused, 149 cost one token and 11 cost two.
        assert_eq!(used.skip(160), Some((171, 162)));
        assert_eq!(used.skip(198), None);
    }
}
