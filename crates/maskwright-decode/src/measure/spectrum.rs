//! The growth rates of a weighted graph: its cycles' components and their Perron roots.
//!
//! Weights are held as logarithms throughout.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Estimate;
use crate::log_space::log_sum;

const TOLERANCE: f64 = 1e-11;
/// Edges visited before an iteration settles for the bounds that it has.
const MAX_WORK: usize = 5_000_000;

/// For each state, the states that it leads to, each with a log-weight.
pub(super) type Graph = Vec<Vec<(usize, f64)>>;

/// The strongly connected components that hold a cycle, each sorted, in order of their first state.
pub(super) fn components(graph: &Graph) -> Vec<Vec<usize>> {
    let edges = graph.iter().enumerate().flat_map(|(from, edges)| {
        edges.iter().map(move |edge| (NodeIndex::new(from), NodeIndex::new(edge.0)))
    });
    let mut components: Vec<Vec<_>> = kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges))
        .iter()
        .map(|states| states.iter().map(|state| state.index()).collect())
        .collect();
    components.retain(|states| {
        states.len() > 1 || graph[states[0]].iter().any(|edge| edge.0 == states[0])
    });
    components.iter_mut().for_each(|states| states.sort_unstable());
    components.sort_unstable();
    components
}

/// The graph among `states`, which are numbered by their position.
pub(super) fn restricted(graph: &Graph, states: &[usize]) -> Graph {
    let numbers: HashMap<_, _> = states.iter().copied().zip(0..).collect();
    let inside = |&(to, weight): &(usize, f64)| Some((*numbers.get(&to)?, weight));
    states.iter().map(|&state| graph[state].iter().filter_map(inside).collect()).collect()
}

/// The logarithms of a strongly connected graph's spectral radius and of its right eigenvector.
///
/// The interval is certain: the radius lies between the least and the greatest factor by which
/// one multiplication grows an entry of any positive vector (Collatz and Wielandt).
pub(super) fn perron(graph: &Graph) -> (Estimate, Vec<f64>) {
    let edges: usize = graph.iter().map(Vec::len).sum();
    let (mut vector, mut work) = (vec![0.0; graph.len()], 0);
    loop {
        let grown = graph
            .iter()
            .map(|edges| log_sum(edges.iter().map(|(to, weight)| weight + vector[*to])));
        let growth: Vec<_> = grown.zip(&vector).map(|(new, old)| new - old).collect();
        let low = growth.iter().copied().fold(f64::INFINITY, f64::min);
        let high = growth.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let value = (low + high) / 2.0;
        work += edges;
        if high - low < TOLERANCE || work > MAX_WORK {
            return (Estimate { value, low, high }, vector);
        }
        // Half a step, since a whole one would circle for ever in a periodic graph.
        for (entry, growth) in vector.iter_mut().zip(&growth) {
            *entry += (growth - value) / 2.0;
        }
    }
}
