//! Where the characters beyond ASCII lead. Many rows share one answer: `\p{L}` has 1,400 runs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::alphabet::Partition;
use super::term::Terms;

/// In place of an edge's index: the character leads nowhere.
pub(super) const NO_EDGE: u32 = u32::MAX;

/// The white space beyond ASCII, which `.` and `\S` set apart from all the other characters.
const SPACES: [(u32, u32); 9] = [
    (0x85, 0x85),
    (0xA0, 0xA0),
    (0x1680, 0x1680),
    (0x2000, 0x200A),
    (0x2028, 0x2029),
    (0x202F, 0x202F),
    (0x205F, 0x205F),
    (0x3000, 0x3000),
    (0xFEFF, 0xFEFF),
];

/// Whether a range beyond ASCII has no white space. Most patterns treat all such characters alike.
pub(crate) fn is_ordinary(low: u32, high: u32) -> bool {
    SPACES.iter().all(|space| high < space.0 || space.1 < low)
}

/// The [ordinary](is_ordinary) characters that a row takes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) enum OrdinarySet {
    #[default]
    All,
    /// Those in some sorted, inclusive ranges of code points.
    Only(Arc<[(u32, u32)]>),
}

impl OrdinarySet {
    /// Equality in constant time, for the rows of one automaton.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::All, Self::All) => true,
            (Self::Only(own), Self::Only(other)) => Arc::ptr_eq(own, other),
            _ => false,
        }
    }
}

/// The characters from `first` up to the next run's, which all take one edge.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first: u32,
    pub edge: u32,
}

pub(super) struct Runs {
    pub runs: Box<[Run]>,
    /// The edges that some ordinary character takes.
    pub ordinary_edges: Box<[u32]>,
    pub ordinary_set: OrdinarySet,
}

/// The distinct runs and ordinary sets of one automaton.
#[derive(Default)]
pub(super) struct RunTable {
    runs: FxHashMap<Box<[u32]>, Arc<Runs>>,
    ordinary_sets: FxHashSet<OrdinarySet>,
}

impl RunTable {
    /// The runs of a row, given the edge for each class of `partition`.
    pub fn get(&mut self, by_class: &[u32], partition: &Partition, terms: &mut Terms) -> Arc<Runs> {
        terms.work.charge_ticks(by_class.len() / 8);
        if let Some(known) = self.runs.get(by_class) {
            return known.clone();
        }
        let pairs = partition.starts.iter().zip(&partition.classes);
        let mut starts: Vec<_> = pairs
            .map(|(&start, &class)| Run { first: start as u32, edge: by_class[class as usize] })
            .collect();
        terms.work.charge_ticks(starts.len());
        starts.dedup_by_key(|run| run.edge);

        let (mut ordinary_edges, mut taken) = (Vec::new(), Vec::<(u32, u32)>::new());
        let mut takes_all = true;
        for (index, &Run { first: low, edge }) in starts.iter().enumerate() {
            let high = starts.get(index + 1).map_or(char::MAX as u32, |next| next.first - 1);
            // Tokens with such a space are always walked, so blocks need not know of them.
            if SPACES.iter().any(|space| space.0 <= low && high <= space.1) {
                continue;
            }
            if edge == NO_EDGE {
                takes_all = false;
                continue;
            }
            ordinary_edges.push(edge);
            match taken.last_mut() {
                Some(last) if last.1 + 1 == low => last.1 = high,
                _ => taken.push((low, high)),
            }
        }
        ordinary_edges.sort_unstable();
        ordinary_edges.dedup();

        terms.bytes += size_of::<Runs>() + size_of_val(by_class) + 2 * size_of_val(&starts[..]);
        let ordinary_set =
            if takes_all { OrdinarySet::All } else { OrdinarySet::Only(taken.into()) };
        // Equal sets share one allocation, so that comparing them is comparing pointers.
        let ordinary_set = self.ordinary_sets.get(&ordinary_set).cloned().unwrap_or(ordinary_set);
        self.ordinary_sets.insert(ordinary_set.clone());
        let runs = Arc::new(Runs {
            runs: starts.into(),
            ordinary_edges: ordinary_edges.into(),
            ordinary_set,
        });
        self.runs.insert(by_class.into(), runs.clone());
        runs
    }
}
