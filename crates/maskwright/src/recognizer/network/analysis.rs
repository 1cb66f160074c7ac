//! Fixed points over a grammar's graph. None of them recurses.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use smallvec::SmallVec;

use super::{Graph, Kind, Node, NodeId, SymbolId};
use crate::base::byte_set::ByteSet;

/// The distance from a node that cannot finish. Finite distances saturate below it.
pub(crate) const NEVER: u32 = u32::MAX;

pub(crate) fn add(first: u32, second: u32) -> u32 {
    if first == NEVER || second == NEVER {
        NEVER
    } else {
        first.saturating_add(second).min(NEVER - 1)
    }
}

/// Each vertex's targets, as linked lists in one allocation.
struct Edges {
    /// For each vertex, its newest link.
    heads: Vec<u32>,
    /// The first stands for the end of every list.
    links: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    target: u32,
    earlier: u32,
}

impl Edges {
    fn new(vertices: usize) -> Self {
        let mut links = Vec::with_capacity(2 * vertices);
        links.push(Link::default());
        Self { heads: vec![0; vertices], links }
    }

    fn add(&mut self, from: u32, to: u32) {
        let earlier = std::mem::replace(&mut self.heads[from as usize], self.links.len() as u32);
        self.links.push(Link { target: to, earlier });
    }

    fn targets(&self, from: u32) -> impl Iterator<Item = u32> {
        let mut link = self.heads[from as usize];
        std::iter::from_fn(move || {
            let Link { target, earlier } = self.links[link as usize];
            (std::mem::replace(&mut link, earlier) != 0).then_some(target)
        })
    }
}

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
        // The search runs backwards, from each `Accept` to the nodes that lead to it or call it.
        let (mut users, mut queue) = (Edges::new(count), BinaryHeap::new());
        let entry = |length: u32, id: NodeId| Reverse(u64::from(length) << 32 | u64::from(id));
        for (id, node) in (0..).zip(&graph.nodes) {
            node.successors().iter().for_each(|&next| users.add(next, id));
            match node {
                Node::Call { symbol, .. } => users.add(graph.symbol(*symbol).start, id),
                Node::Accept => {
                    let length = match graph.symbol(graph.owner(id)).kind {
                        Kind::Rule => 0,
                        // An end on a condition may need its separator.
                        Kind::Text { .. } => graph.conditions.contains_key(&id).into(),
                        Kind::Tokens(_) | Kind::Embedded(_) => outside_length(graph.owner(id)),
                    };
                    queue.push(entry(length, id));
                }
                _ => {}
            }
        }
        let (mut lengths, mut branches) = (vec![NEVER; count], vec![0; count]);
        // A fork is as near as its nearest branch, so it need not wait in the queue.
        let mut settled = Vec::new();
        while let Some(Reverse(nearest)) = queue.pop() {
            let (length, id) = ((nearest >> 32) as u32, nearest as NodeId);
            if length != NEVER && lengths[id as usize] == NEVER {
                lengths[id as usize] = length;
                settled.push(id);
            }
            while let Some(id) = settled.pop() {
                for user in users.targets(id) {
                    let length = match *graph.node(user) {
                        _ if lengths[user as usize] != NEVER => NEVER,
                        Node::Char { class, .. } => add(class_length(class), length),
                        // This is `NEVER` until both are settled. The later one brings us back.
                        Node::Call { symbol, next } => {
                            let callee = lengths[graph.symbol(symbol).start as usize];
                            add(callee, lengths[next as usize])
                        }
                        _ => {
                            (lengths[user as usize], branches[user as usize]) = (length, id);
                            settled.push(user);
                            continue;
                        }
                    };
                    if length != NEVER {
                        queue.push(entry(length, user));
                    }
                }
            }
        }
        Self { lengths, branches }
    }
}

/// For each symbol, the bytes that it can start with and those that can come after it.
pub(crate) struct Neighbours {
    pub first: Vec<ByteSet>,
    pub follow: Vec<ByteSet>,
}

pub(crate) fn first_and_follow(graph: &Graph, nullable: &[bool]) -> Neighbours {
    let count = graph.nodes.len() as u32;
    // One set for each node, then one for what follows each symbol.
    let mut sets = vec![ByteSet::EMPTY; graph.nodes.len() + graph.symbols.len()];
    let (mut seen, mut sources) = (vec![false; graph.nodes.len()], Vec::new());
    for symbol in graph.symbols.iter().filter(|symbol| !matches!(symbol.kind, Kind::Rule)) {
        sets[symbol.start as usize] = match &symbol.kind {
            Kind::Embedded(language) => language.first_bytes(),
            _ => terminal_first(graph, symbol.start, &mut seen),
        };
        sources.push(symbol.start);
    }
    let in_rules = || (0..).zip(&graph.nodes).filter(|&(id, _)| graph.is_rule(graph.owner(id)));

    // First bytes flow backwards: from a callee to its call, and past a callee that may be empty.
    let mut edges = Edges::new(sets.len());
    for (id, node) in in_rules() {
        match *node {
            Node::Call { symbol, next } => {
                edges.add(graph.symbol(symbol).start, id);
                if nullable[symbol as usize] {
                    edges.add(next, id);
                }
            }
            _ => node.successors().iter().for_each(|&next| edges.add(next, id)),
        }
    }
    propagate(&mut sets, &edges, sources);
    let first = graph.symbols.iter().map(|s| sets[s.start as usize]).collect();

    // What follows a callee must not flow back into its callers, so those edges go.
    let (mut edges, mut sources) = (Edges::new(sets.len()), Vec::new());
    for (id, node) in in_rules() {
        match *node {
            Node::Call { symbol, next } => {
                edges.add(next, count + symbol);
                sources.push(next);
                if nullable[symbol as usize] {
                    edges.add(next, id);
                }
            }
            Node::Accept => edges.add(count + graph.owner(id), id),
            _ => node.successors().iter().for_each(|&next| edges.add(next, id)),
        }
    }
    propagate(&mut sets, &edges, sources);
    Neighbours { first, follow: sets.split_off(count as usize) }
}

/// The bytes that a terminal can start with. Terminals share no nodes, so they share `seen`.
fn terminal_first(graph: &Graph, start: NodeId, seen: &mut [bool]) -> ByteSet {
    let (mut first, mut pending) = (ByteSet::EMPTY, SmallVec::<[_; 16]>::from_slice(&[start]));
    while let Some(id) = pending.pop() {
        match graph.node(id) {
            _ if std::mem::replace(&mut seen[id as usize], true) => {}
            Node::Char { class, .. } => first |= graph.classes[*class as usize].first_bytes,
            node => pending.extend_from_slice(node.successors()),
        }
    }
    first
}

/// Adds each set to all those that it leads to, starting from the `sources`.
fn propagate(sets: &mut [ByteSet], edges: &Edges, sources: Vec<u32>) {
    let (mut pending, mut is_pending) = (VecDeque::from(sources), vec![false; sets.len()]);
    pending.retain(|&source| !std::mem::replace(&mut is_pending[source as usize], true));
    while let Some(from) = pending.pop_front() {
        is_pending[from as usize] = false;
        let set = sets[from as usize];
        for to in edges.targets(from) {
            if !set.is_subset(&sets[to as usize]) {
                sets[to as usize] |= set;
                if !std::mem::replace(&mut is_pending[to as usize], true) {
                    pending.push_back(to);
                }
            }
        }
    }
}

/// Which rules start with which.
pub(crate) struct LeftCorners {
    /// Rules have the same number if each can start with the other: that is left recursion.
    cycles: Vec<u32>,
    /// How many other rules can start with each one.
    users: Vec<u32>,
}

impl LeftCorners {
    pub fn new(graph: &Graph, is_nullable: impl Fn(SymbolId) -> bool) -> Self {
        let mut corners = vec![Vec::new(); graph.symbols.len()];
        let (mut users, mut seen) = (vec![0; corners.len()], vec![false; graph.nodes.len()]);
        let mut pending = Vec::new();
        for (rule, corners) in (0..).zip(&mut corners).filter(|(rule, _)| graph.is_rule(*rule)) {
            pending.push(graph.symbol(rule).start);
            while let Some(id) = pending.pop() {
                match *graph.node(id) {
                    _ if std::mem::replace(&mut seen[id as usize], true) => {}
                    Node::Call { symbol, next } => {
                        corners.extend((symbol != rule && graph.is_rule(symbol)).then_some(symbol));
                        pending.extend(is_nullable(symbol).then_some(next));
                    }
                    ref node => pending.extend(node.successors()),
                }
            }
            corners.sort_unstable();
            corners.dedup();
            corners.iter().for_each(|&corner| users[corner as usize] += 1);
        }
        Self { cycles: components(&corners), users }
    }

    /// Whether each of the two can start with the other.
    pub fn are_in_a_cycle(&self, first: SymbolId, second: SymbolId) -> bool {
        self.cycles[first as usize] == self.cycles[second as usize]
    }

    /// How many other rules can start with this one.
    pub fn users(&self, rule: SymbolId) -> usize {
        self.users[rule as usize] as usize
    }
}

/// Tarjan's algorithm: the strongly connected component of each vertex, numbered so
/// that no edge leads to a higher one.
pub(crate) fn components(edges: &[Vec<u32>]) -> Vec<u32> {
    const UNSET: u32 = u32::MAX;
    let unset = || vec![UNSET; edges.len()];
    let (mut component, mut order, mut lowest) = (unset(), unset(), unset());
    let (mut open, mut visited, mut closed) = (Vec::new(), 0, 0);
    for root in 0..edges.len() {
        // The search's own stack: each vertex on it, with the next of its edges to follow.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_one_component_and_comes_before_its_callers() {
        // 0 ─▶ 1 ⇄ 2 ─▶ 3
        assert_eq!(components(&[vec![1], vec![2], vec![1, 3], vec![]]), [2, 1, 1, 0]);
    }

    #[test]
    fn a_finite_distance_never_adds_up_to_never() {
        assert_eq!([add(NEVER - 1, 5), add(NEVER, 0), add(2, 3)], [NEVER - 1, NEVER, 5]);
    }
}
