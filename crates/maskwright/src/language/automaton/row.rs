//! All the transitions out of one state. A row never changes once it is built.

use std::sync::Arc;

use super::StateId;
use super::alphabet::ascii_range;
use super::runs::{OrdinarySet, Run, Runs};

pub(crate) struct Row {
    /// The edge for each ASCII character. Those edges come first, so a byte holds the index.
    ascii_edges: [u8; 128],
    /// One for each distinct target.
    edges: Box<[Edge]>,
    beyond_ascii: Arc<Runs>,
    takes_beyond_ascii: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    /// The ASCII characters that take this edge.
    pub ascii: u128,
    /// Whether any other character does.
    pub beyond: bool,
    /// Whether any [ordinary](super::is_ordinary) character does.
    pub ordinary: bool,
    /// Whether the target is known to be live without a search.
    pub is_plain: bool,
    pub target: StateId,
}

impl Row {
    pub(super) fn new(ascii_edges: [u8; 128], mut edges: Box<[Edge]>, runs: Arc<Runs>) -> Self {
        runs.ordinary_edges.iter().for_each(|&edge| edges[edge as usize].ordinary = true);
        let takes_beyond_ascii = edges.iter().any(|edge| edge.beyond);
        Self { ascii_edges, edges, beyond_ascii: runs, takes_beyond_ascii }
    }

    pub fn takes_beyond_ascii(&self) -> bool {
        self.takes_beyond_ascii
    }

    pub fn ordinary_set(&self) -> &OrdinarySet {
        &self.beyond_ascii.ordinary_set
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    #[inline]
    pub fn edge(&self, character: char) -> Option<&Edge> {
        self.edges.get(match self.ascii_edges.get(character as usize) {
            Some(&u8::MAX) => return None,
            Some(&index) => index as usize,
            None => self.beyond_ascii.runs[self.run_at(character as u32)].edge as usize,
        })
    }

    #[inline]
    fn run_at(&self, code_point: u32) -> usize {
        self.beyond_ascii.runs.partition_point(|run| run.first <= code_point).saturating_sub(1)
    }

    /// The code points of `low..=high` that lead somewhere, as ranges with their edges.
    pub fn spans(&self, (low, high): (u32, u32)) -> impl Iterator<Item = (&Edge, u32, u32)> {
        let wanted = ascii_range(low, high);
        let edges = if wanted == 0 { &[][..] } else { &self.edges[..] };
        let ascii = edges.iter().take_while(|edge| edge.ascii != 0).flat_map(move |edge| {
            let mut bits = edge.ascii & wanted;
            // Each stretch of set bits is one range.
            std::iter::from_fn(move || {
                let first = (bits != 0).then(|| bits.trailing_zeros())?;
                let last = first + (bits >> first).trailing_ones() - 1;
                bits &= !ascii_range(first, last);
                Some((edge, first, last))
            })
        });
        let runs = (self.run_at(low)..self.beyond_ascii.runs.len())
            .take_while(move |&index| self.beyond_ascii.runs[index].first.max(low) <= high);
        ascii.chain(runs.filter_map(move |index| {
            let Run { first: start, edge } = self.beyond_ascii.runs[index];
            let end =
                self.beyond_ascii.runs.get(index + 1).map_or(high, |next| high.min(next.first - 1));
            Some((self.edges.get(edge as usize)?, start.max(low), end))
        }))
    }
}
