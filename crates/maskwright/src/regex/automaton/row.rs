//! All the transitions out of one state. A row never changes once it is built.

use std::sync::Arc;

use super::StateId;
use super::alphabet::ascii_range;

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

pub(crate) struct Row {
    /// The edge for each ASCII character. Those edges come first, so a byte holds the index.
    ascii_edges: [u8; 128],
    /// One for each distinct target.
    edges: Box<[Edge]>,
    /// Beyond ASCII: the first character of each run, and its edge.
    runs: Arc<[(u32, u32)]>,
    takes_beyond_ascii: bool,
    takes_all_ordinary: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    /// The ASCII characters that take this edge.
    pub ascii: u128,
    /// Whether any other character does.
    pub beyond: bool,
    /// Whether any [ordinary](is_ordinary) character does.
    pub ordinary: bool,
    /// Whether the target is known to be live without a search.
    pub is_plain: bool,
    pub target: StateId,
}

impl Row {
    pub(super) fn new(
        ascii_edges: [u8; 128],
        mut edges: Box<[Edge]>,
        runs: Arc<[(u32, u32)]>,
    ) -> Self {
        let mut takes_all_ordinary = true;
        for (index, &(low, edge)) in runs.iter().enumerate() {
            let high = runs.get(index + 1).map_or(char::MAX as u32, |next| next.0 - 1);
            if !SPACES.iter().any(|space| space.0 <= low && high <= space.1) {
                match edges.get_mut(edge as usize) {
                    Some(edge) => edge.ordinary = true,
                    None => takes_all_ordinary = false,
                }
            }
        }
        let takes_beyond_ascii = edges.iter().any(|edge| edge.beyond);
        Self { ascii_edges, edges, runs, takes_beyond_ascii, takes_all_ordinary }
    }

    pub fn takes_beyond_ascii(&self) -> bool {
        self.takes_beyond_ascii
    }

    pub fn takes_all_ordinary(&self) -> bool {
        self.takes_all_ordinary
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    #[inline]
    pub fn edge(&self, character: char) -> Option<&Edge> {
        self.edges.get(match self.ascii_edges.get(character as usize) {
            Some(&u8::MAX) => return None,
            Some(&index) => index as usize,
            None => self.runs[self.run_at(character as u32)].1 as usize,
        })
    }

    #[inline]
    fn run_at(&self, code_point: u32) -> usize {
        self.runs.partition_point(|run| run.0 <= code_point).saturating_sub(1)
    }

    /// The code points of `low..=high` that lead somewhere, as ranges with their edges.
    pub fn spans(&self, (low, high): (u32, u32)) -> impl Iterator<Item = (&Edge, u32, u32)> {
        let wanted = ascii_range(low, high);
        let edges = if wanted == 0 { &[][..] } else { &self.edges[..] };
        let ascii = edges.iter().take_while(|edge| edge.ascii != 0).flat_map(move |edge| {
            let mut bits = edge.ascii & wanted;
            std::iter::from_fn(move || {
                let first = (bits != 0).then(|| bits.trailing_zeros())?;
                let last = first + (bits >> first).trailing_ones() - 1;
                bits &= !ascii_range(first, last);
                Some((edge, first, last))
            })
        });
        let runs = (self.run_at(low)..self.runs.len())
            .take_while(move |&index| self.runs[index].0.max(low) <= high);
        ascii.chain(runs.filter_map(move |index| {
            let (start, edge) = self.runs[index];
            let end = self.runs.get(index + 1).map_or(high, |next| high.min(next.0 - 1));
            Some((self.edges.get(edge as usize)?, start.max(low), end))
        }))
    }
}
