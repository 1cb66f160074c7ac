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
pub(crate) enum Repertoire {
    #[default]
    All,
    /// Those in some sorted, inclusive ranges of code points.
    Only(Arc<[(u32, u32)]>),
}

impl Repertoire {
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

pub(super) struct Runs {
    /// The first character of each run, and its edge.
    pub starts: Box<[(u32, u32)]>,
    /// The edges that some ordinary character takes.
    pub ordinary_edges: Box<[u32]>,
    pub repertoire: Repertoire,
}

/// The distinct runs and repertoires of one automaton.
#[derive(Default)]
pub(super) struct RunTable {
    runs: FxHashMap<Box<[u32]>, Arc<Runs>>,
    repertoires: FxHashSet<Repertoire>,
}

impl RunTable {
    /// The runs of a row, given the edge for each class of `partition`.
    pub fn get(&mut self, by_class: &[u32], partition: &Partition, terms: &mut Terms) -> Arc<Runs> {
        terms.work.charge_ticks(by_class.len() / 8);
        if let Some(known) = self.runs.get(by_class) {
            return known.clone();
        }
        let pairs = partition.starts.iter().zip(&partition.classes);
        let mut starts: Vec<_> =
            pairs.map(|(&start, &class)| (start as u32, by_class[class as usize])).collect();
        terms.work.charge_ticks(starts.len());
        starts.dedup_by_key(|run| run.1);

        let (mut ordinary_edges, mut taken) = (Vec::new(), Vec::<(u32, u32)>::new());
        let mut takes_all = true;
        for (index, &(low, edge)) in starts.iter().enumerate() {
            let high = starts.get(index + 1).map_or(char::MAX as u32, |next| next.0 - 1);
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
        let repertoire = if takes_all { Repertoire::All } else { Repertoire::Only(taken.into()) };
        let repertoire = self.repertoires.get(&repertoire).cloned().unwrap_or(repertoire);
        self.repertoires.insert(repertoire.clone());
        let runs = Arc::new(Runs {
            starts: starts.into(),
            ordinary_edges: ordinary_edges.into(),
            repertoire,
        });
        self.runs.insert(by_class.into(), runs.clone());
        runs
    }
}
