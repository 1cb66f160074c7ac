//! Groups characters into symbols that no term of an automaton tells apart.
//!
//! Each ASCII character is its own symbol. The rest follow, one for each class of characters that
//! lie in the same sets. Symbols come in blocks of 128, so a set of them is a `u128`.

use rustc_hash::FxHashMap;

use super::term::Terms;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;
use crate::language::char_set::after;

pub(super) const BLOCK: usize = 128;

pub(super) struct Alphabet {
    /// The characters beyond ASCII.
    pub beyond: Partition,
    /// For each block, for each set of the terms, the symbols in it.
    members: Vec<u128>,
    set_count: usize,
}

impl Alphabet {
    pub fn new(terms: &mut Terms) -> Result<Self> {
        let singles: Vec<_> =
            terms.chars().filter(|c| !c.is_ascii()).map(CharSet::single).collect();
        let beyond = Partition::new(terms.sets.iter().chain(&singles), '\u{80}', &mut terms.work)?;
        let set_count = terms.sets.len();
        let size = set_count * (1 + beyond.class_count.div_ceil(BLOCK));
        terms.work.spend_ticks(size)?;
        terms.bytes += size * size_of::<u128>() + beyond.starts.len() * 8;
        let mut members = vec![0; size];
        for (index, set) in terms.sets.iter().enumerate() {
            for &(low, high) in set.ranges() {
                members[index] |= ascii_range(low as u32, high as u32);
                for &class in &beyond.classes[beyond.intervals(low, high)] {
                    let class = class as usize;
                    members[(1 + class / BLOCK) * set_count + index] |= 1 << (class % BLOCK);
                }
            }
        }
        Ok(Self { beyond, members, set_count })
    }

    pub fn symbol_count(&self) -> usize {
        BLOCK + self.beyond.class_count
    }

    pub fn symbol(&self, character: char) -> usize {
        if character.is_ascii() {
            return character as usize;
        }
        BLOCK + self.beyond.classes[self.beyond.intervals(character, character).start] as usize
    }

    pub fn members(&self, set: u32, block: usize) -> u128 {
        self.members[block * self.set_count + set as usize]
    }
}

/// The ASCII characters among `low..=high`, as bits.
pub(crate) const fn ascii_range(low: u32, high: u32) -> u128 {
    if low > high || low > 127 {
        return 0;
    }
    (u128::MAX << low) & (u128::MAX >> 127u32.saturating_sub(high))
}

/// The characters from some first one upwards, in classes that no set divides.
pub(crate) struct Partition {
    /// Where each interval starts. It ends where the next one does.
    pub starts: Vec<char>,
    pub classes: Vec<u32>,
    pub class_count: usize,
}

impl Partition {
    pub fn new<'a>(
        sets: impl Iterator<Item = &'a CharSet> + Clone,
        first: char,
        work: &mut Work,
    ) -> Result<Self> {
        let edges = sets.clone().flat_map(CharSet::ranges).flat_map(|r| [Some(r.0), after(r.1)]);
        let mut starts: Vec<char> = edges.flatten().filter(|&c| c > first).chain([first]).collect();
        work.spend_ticks(starts.len())?;
        starts.sort_unstable();
        starts.dedup();
        let mut partition = Self { classes: vec![0; starts.len()], starts, class_count: 1 };
        if partition.starts.len() == 1 {
            return Ok(partition);
        }

        // Each set moves its members out of their classes, into new ones.
        let (mut moved, mut newest) = (FxHashMap::default(), 0);
        for set in sets {
            moved.clear();
            for &(low, high) in set.ranges() {
                let intervals = partition.intervals(low, high);
                work.spend_ticks(intervals.len())?;
                for class in &mut partition.classes[intervals] {
                    *class = *moved.entry(*class).or_insert_with(|| {
                        newest += 1;
                        newest
                    });
                }
            }
        }
        moved.clear();
        for class in &mut partition.classes {
            let next = moved.len() as u32;
            *class = *moved.entry(*class).or_insert(next);
        }
        partition.class_count = moved.len();
        Ok(partition)
    }

    /// The intervals that make up `low..=high`, a range of one of the sets.
    pub fn intervals(&self, low: char, high: char) -> std::ops::Range<usize> {
        self.starts.partition_point(|&start| start < low)
            ..self.starts.partition_point(|&start| start <= high)
    }

    /// The members of each class.
    pub fn sets(&self) -> Vec<CharSet> {
        let mut ranges = vec![Vec::new(); self.class_count];
        for (index, (&start, &class)) in self.starts.iter().zip(&self.classes).enumerate() {
            let next = self.starts.get(index + 1);
            let end = next.and_then(|&next| (start..next).next_back()).unwrap_or(char::MAX);
            ranges[class as usize].push((start, end));
        }
        ranges.into_iter().map(CharSet::from_ranges).collect()
    }
}
