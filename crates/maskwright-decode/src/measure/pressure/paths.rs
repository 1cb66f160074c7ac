//! Sums over all of a chain's paths, `((I − M)⁻¹ e)[start]`, by eliminating one state at a time.
//!
//! Each entry carries the mean and the variance of log W over its paths beside their total weight.
//! So both derivatives of the pressure are exact, and nothing underflows.

use std::collections::{BTreeMap, BTreeSet};

use super::chain::Chain;
use crate::log_space::log_sum;
use crate::{Error, ErrorKind, Result};

/// Entries updated, over all values of β, before a chain is refused.
const MAX_WORK: usize = 100_000_000;

/// A set of paths: their total weight, and the moments of log W among them.
#[derive(Clone, Copy)]
pub(super) struct Paths {
    pub log_weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Paths {
    const EMPTY_PATH: Self = Self { log_weight: 0.0, mean: 0.0, variance: 0.0 };
    const DIVERGENT: Self = Self { log_weight: f64::INFINITY, mean: f64::NAN, variance: f64::NAN };

    fn then(self, next: Self) -> Self {
        Self {
            log_weight: self.log_weight + next.log_weight,
            mean: self.mean + next.mean,
            variance: self.variance + next.variance,
        }
    }

    fn or(self, other: Self) -> Self {
        let log_weight = log_sum([self.log_weight, other.log_weight].into_iter());
        let (ours, theirs) =
            ((self.log_weight - log_weight).exp(), (other.log_weight - log_weight).exp());
        let spread = ours * theirs * (self.mean - other.mean).powi(2);
        Self {
            log_weight,
            mean: ours * self.mean + theirs * other.mean,
            variance: ours * self.variance + theirs * other.variance + spread,
        }
    }

    /// Any number of rounds of a loop, which is geometric. `None` if their weights diverge.
    fn repeated(self) -> Option<Self> {
        let leaves = -self.log_weight.exp_m1();
        let rounds = self.log_weight.exp() / leaves;
        (leaves > 0.0).then(|| Self {
            log_weight: -leaves.ln(),
            mean: rounds * self.mean,
            variance: rounds * self.variance + rounds / leaves * self.mean.powi(2),
        })
    }
}

/// Every path from the start to the end, weighted by `q × W^beta`.
pub(super) fn sum(chain: &Chain, beta: f64, work: &mut usize) -> Result<Paths> {
    let end = chain.moves.len();
    let mut rows = vec![BTreeMap::new(); end];
    let mut sources = vec![BTreeSet::new(); end + 1];
    let add = |rows: &mut [BTreeMap<usize, Paths>], from: usize, to: usize, paths: Paths| {
        rows[from].entry(to).and_modify(|known| *known = known.or(paths)).or_insert(paths);
    };
    for (from, moves) in chain.moves.iter().enumerate() {
        let (ending, mean) = ((end, chain.ends[from]), chain.log_z[from]);
        for &(to, log_probability) in
            moves.iter().chain([&ending]).filter(|edge| edge.1.is_finite())
        {
            add(
                &mut rows,
                from,
                to,
                Paths { log_weight: log_probability + beta * mean, mean, variance: 0.0 },
            );
            sources[to].insert(from);
        }
    }

    // The furthest states go first, which keeps the rows of a chain-like automaton short.
    for state in (0..end).rev() {
        let mut row = std::mem::take(&mut rows[state]);
        let Some(loops) = row.remove(&state).map_or(Some(Paths::EMPTY_PATH), Paths::repeated)
        else {
            return Ok(Paths::DIVERGENT);
        };
        if state == 0 {
            return Ok(loops.then(row[&end]));
        }
        for &from in std::mem::take(&mut sources[state]).range(..state) {
            let Some(entering) = rows[from].remove(&state) else { continue };
            for (&to, &leaving) in &row {
                add(&mut rows, from, to, entering.then(loops).then(leaving));
                sources[to].insert(from);
            }
            *work += row.len();
        }
        if *work > MAX_WORK {
            let message = "the model and the grammar are too tangled for an exact pressure";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
    }
    unreachable!("every chain has a start")
}
