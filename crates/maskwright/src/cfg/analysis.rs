//! Fixed points over a grammar's graph. None of them recurses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::guest::VALUE_STARTS;
use super::network::{Graph, Kind, Node, NodeId, SymbolId};
use crate::byte_set::ByteSet;

/// The distance from a node that cannot finish. Finite distances saturate below it.
pub(crate) const NEVER: u32 = u32::MAX;

pub(crate) fn add(first: u32, second: u32) -> u32 {
    if first == NEVER || second == NEVER {
        NEVER
    } else {
        first.saturating_add(second).min(NEVER - 1)
    }
}

type Edges = Vec<SmallVec<[u32; 2]>>;

/// The shortest way from each node to the end of its symbol.
pub(crate) struct Distances {
    pub lengths: Vec<u32>,
    /// For a fork, the branch to take. Following these never goes in a circle.
    pub branches: Vec<NodeId>,
}

impl Distances {
    /// Knuth's generalisation of Dijkstra's algorithm, given the length of each class
    /// and of each symbol that is matched outside the graph.
    pub fn new(
        graph: &Graph,
        class_length: impl Fn(u32) -> u32,
        outside_length: impl Fn(SymbolId) -> u32,
    ) -> Self {
        let count = graph.nodes.len();
        let mut users: Edges = vec![SmallVec::new(); count];
        let mut queue = BinaryHeap::new();
        for (id, node) in (0..).zip(&graph.nodes) {
            node.successors().iter().for_each(|&next| users[next as usize].push(id));
            match node {
                Node::Call { symbol, .. } => users[graph.symbol(*symbol).start as usize].push(id),
                Node::Accept => {
                    let length = match graph.symbol(graph.owner(id)).kind {
                        Kind::Rule | Kind::Text { .. } => 0,
                        Kind::Tokens(_) | Kind::Guest(_) => outside_length(graph.owner(id)),
                    };
                    queue.push(Reverse((length, id, id)));
                }
                _ => {}
            }
        }
        let (mut lengths, mut branches) = (vec![NEVER; count], vec![0; count]);
        while let Some(Reverse((length, id, branch))) = queue.pop() {
            if length == NEVER || lengths[id as usize] != NEVER {
                continue;
            }
            (lengths[id as usize], branches[id as usize]) = (length, branch);
            for &user in users[id as usize].iter().filter(|&&user| lengths[user as usize] == NEVER)
            {
                let length = match *graph.node(user) {
                    Node::Char { class, .. } => add(class_length(class), length),
                    Node::Call { symbol, next } => {
                        add(lengths[graph.symbol(symbol).start as usize], lengths[next as usize])
                    }
                    _ => length,
                };
                queue.push(Reverse((length, user, id)));
            }
        }
        Self { lengths, branches }
    }
}

/// For each symbol, the bytes that it can start with and those that can come after it.
pub(crate) fn first_and_follow(graph: &Graph, nullable: &[bool]) -> Vec<(ByteSet, ByteSet)> {
    let count = graph.nodes.len();
    // One set for each node, then one for what follows each symbol.
    let mut sets = vec![ByteSet::EMPTY; count + graph.symbols.len()];
    let mut edges: Edges = vec![SmallVec::new(); sets.len()];
    for (id, node) in (0..).zip(&graph.nodes) {
        match node {
            Node::Char { class, .. } => {
                sets[id as usize] = graph.classes[*class as usize].first_bytes
            }
            Node::Fork(branches) => branches.iter().for_each(|&next| edges[next as usize].push(id)),
            Node::Call { symbol, next } => {
                edges[graph.symbol(*symbol).start as usize].push(id);
                edges[*next as usize].extend(nullable[*symbol as usize].then_some(id));
            }
            Node::Accept => {
                if let Kind::Guest(_) = &graph.symbol(graph.owner(id)).kind {
                    sets[id as usize] = VALUE_STARTS;
                }
            }
        }
    }
    propagate(&mut sets, &edges);
    let firsts: Vec<ByteSet> = graph.symbols.iter().map(|s| sets[s.start as usize]).collect();

    // What follows a callee must not flow back into its callers, so those edges go.
    edges.iter_mut().for_each(SmallVec::clear);
    for (id, node) in (0..).zip(&graph.nodes) {
        let owner = graph.owner(id);
        match node {
            _ if !matches!(graph.symbol(owner).kind, Kind::Rule) => {}
            Node::Fork(branches) => branches.iter().for_each(|&next| edges[next as usize].push(id)),
            Node::Call { symbol, next } => {
                edges[*next as usize].push(count as u32 + symbol);
                edges[*next as usize].extend(nullable[*symbol as usize].then_some(id));
            }
            _ => edges[count + owner as usize].push(id),
        }
    }
    propagate(&mut sets, &edges);
    firsts.into_iter().zip(sets[count..].iter().copied()).collect()
}

fn propagate(sets: &mut [ByteSet], edges: &Edges) {
    let mut pending: std::collections::VecDeque<u32> =
        (0..sets.len() as u32).filter(|&from| !edges[from as usize].is_empty()).collect();
    while let Some(from) = pending.pop_front() {
        let set = sets[from as usize];
        for &to in &edges[from as usize] {
            if !set.is_subset(&sets[to as usize]) {
                sets[to as usize] |= set;
                pending.push_back(to);
            }
        }
    }
}

/// The components of "may start with", which hold each cycle of left recursion.
pub(crate) fn left_corner_groups(graph: &Graph, nullable: &[bool]) -> Vec<u32> {
    let mut corners = vec![Vec::new(); graph.symbols.len()];
    let mut seen = vec![false; graph.nodes.len()];
    let rules = graph.symbols.iter().filter(|symbol| matches!(symbol.kind, Kind::Rule));
    let mut pending: Vec<NodeId> = rules.map(|symbol| symbol.start).collect();
    while let Some(id) = pending.pop() {
        match graph.node(id) {
            _ if std::mem::replace(&mut seen[id as usize], true) => {}
            Node::Call { symbol, next } => {
                corners[graph.owner(id) as usize].push(*symbol);
                pending.extend(nullable[*symbol as usize].then_some(*next));
            }
            node => pending.extend(node.successors()),
        }
    }
    components(&corners)
}

/// Tarjan's algorithm: the strongly connected component of each vertex, numbered so
/// that no edge leads to a higher one.
pub(crate) fn components(edges: &[Vec<u32>]) -> Vec<u32> {
    const UNSET: u32 = u32::MAX;
    let unset = || vec![UNSET; edges.len()];
    let (mut component, mut order, mut lowest) = (unset(), unset(), unset());
    let (mut open, mut visited, mut closed) = (Vec::new(), 0, 0);
    for root in 0..edges.len() {
        let mut path = Vec::from_iter((order[root] == UNSET).then_some((root, 0)));
        while let Some((vertex, edge)) = path.pop() {
            if order[vertex] == UNSET {
                (order[vertex], lowest[vertex]) = (visited, visited);
                visited += 1;
                open.push(vertex);
            }
            match edges[vertex].get(edge).map(|&next| next as usize) {
                Some(next) if order[next] == UNSET => path.extend([(vertex, edge), (next, 0)]),
                Some(next) => {
                    if component[next] == UNSET {
                        lowest[vertex] = lowest[vertex].min(lowest[next]);
                    }
                    path.push((vertex, edge + 1));
                }
                None if lowest[vertex] == order[vertex] => {
                    while component[vertex] == UNSET
                        && let Some(member) = open.pop()
                    {
                        component[member] = closed;
                    }
                    closed += 1;
                }
                None => {}
            }
        }
    }
    component
}
