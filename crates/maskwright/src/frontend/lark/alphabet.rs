//! The alphabet that all of a grammar's terminals share.
//!
//! A letter is a set of characters that no class divides, so a class is a list of letters. With
//! the classes `[a-z]` and `[x-z0-9]` the letters are `a-w`, `x-z`, `0-9` and all the rest.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::{Builder, Edges};
use crate::language::CharSet;
use crate::language::automaton::Partition;
use crate::recognizer::network::first_bytes;

pub(super) type Letter = u32;
pub(super) type ClassId = u32;

/// The classes of an alphabet that is still to be made.
#[derive(Default)]
pub(super) struct Classes {
    ids: FxHashMap<CharSet, ClassId>,
    sets: Vec<CharSet>,
}

impl Classes {
    pub fn id(&mut self, set: &CharSet, work: &mut Work) -> Result<ClassId> {
        work.spend_ticks(set.ranges().len() / 4)?;
        if let Some(&known) = self.ids.get(set) {
            return Ok(known);
        }
        self.sets.push(set.clone());
        Ok(*self.ids.entry(set.clone()).or_insert(self.sets.len() as ClassId - 1))
    }

    pub fn union(&self, classes: impl Iterator<Item = ClassId>) -> CharSet {
        CharSet::from_ranges(classes.flat_map(|class| self.sets[class as usize].ranges()).copied())
    }
}

#[derive(Default)]
pub(super) struct Alphabet {
    letters: Vec<CharSet>,
    first_bytes: Vec<ByteSet>,
    /// The letters of each class, in ascending order.
    members: Vec<Vec<Letter>>,
    /// The builder's class for each list of letters that an edge has had.
    built: FxHashMap<SmallVec<[Letter; 4]>, u32>,
}

impl Alphabet {
    pub fn new(classes: &Classes, work: &mut Work) -> Result<Self> {
        let partition = Partition::new(classes.sets.iter(), '\0', work)?;
        let mut members = vec![Vec::new(); classes.ids.len()];
        for (set, &class) in &classes.ids {
            let members = &mut members[class as usize];
            for &(low, high) in set.ranges() {
                members.extend_from_slice(&partition.classes[partition.intervals(low, high)]);
            }
            members.sort_unstable();
            members.dedup();
        }
        let letters = partition.sets();
        let first_bytes = letters.iter().map(first_bytes).collect();
        Ok(Self { letters, first_bytes, members, built: FxHashMap::default() })
    }

    pub fn letters(&self) -> std::ops::Range<Letter> {
        0..self.letters.len() as Letter
    }

    pub fn letter_of(&self, character: char) -> Letter {
        let holds_it = |letter: &CharSet| letter.contains(character);
        self.letters.iter().position(holds_it).expect("the letters cover every character") as Letter
    }

    pub fn characters(&self, letter: Letter) -> &CharSet {
        &self.letters[letter as usize]
    }

    pub fn first_bytes(&self, letter: Letter) -> ByteSet {
        self.first_bytes[letter as usize]
    }

    pub fn members(&self, class: ClassId) -> &[Letter] {
        &self.members[class as usize]
    }

    pub fn contains(&self, class: ClassId, letter: Letter) -> bool {
        self.members(class).binary_search(&letter).is_ok()
    }

    /// One edge for each target, from moves that each give a target and a letter.
    pub fn edges(&mut self, moves: &mut [(u32, Letter)], builder: &mut Builder) -> Edges {
        moves.sort_unstable();
        let edges = moves.chunk_by(|a, b| a.0 == b.0).map(|group| {
            let letters = group.iter().map(|&(_, letter)| letter).collect();
            let class = self.built.entry(letters).or_insert_with_key(|letters| {
                let sets = letters.iter().map(|&letter| &self.letters[letter as usize]);
                builder.class(CharSet::from_ranges(sets.flat_map(CharSet::ranges).copied()), false)
            });
            (*class, group[0].0)
        });
        edges.collect()
    }
}
