//! Which recursion is only a loop, and which rules can so be copied into their callers.
//!
//! `list: list "," item | item` and `list: item "," list | item` both say `item ("," item)*`. Only
//! a rule like `group: "(" group ")"` needs the parser's stack.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::recognizer::network::analysis::components;
use crate::recognizer::network::{Graph, Kind, Node, NodeId, SymbolId};

pub(super) struct Recursion {
    /// The calls of a rule by itself that nothing can come before.
    pub left_calls: FxHashSet<NodeId>,
    /// Where each rule goes on after those.
    pub loops: FxHashMap<SymbolId, Vec<NodeId>>,
    /// The calls after which nothing can come that could not come inside them.
    pub tail_calls: FxHashSet<NodeId>,
    /// For each symbol, whether it is a rule that is copied into its callers.
    pub is_copied: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Call {
    node: NodeId,
    caller: SymbolId,
    callee: SymbolId,
    next: NodeId,
}

impl Recursion {
    pub fn new(graph: &Graph) -> Self {
        let calls = Vec::from_iter((0..).zip(&graph.nodes).filter_map(|(node, it)| match *it {
            Node::Call { symbol, next } => {
                Some(Call { node, caller: graph.owner(node), callee: symbol, next })
            }
            _ => None,
        }));
        let is_after_call = reached_from(graph, calls.iter().map(|call| call.next));
        let (left, others): (Vec<Call>, Vec<Call>) = (calls.iter())
            .partition(|call| call.callee == call.caller && !is_after_call[call.node as usize]);
        let mut loops = FxHashMap::<_, Vec<_>>::default();
        left.iter().for_each(|call| loops.entry(call.caller).or_default().push(call.next));

        let leads_to_call = leading_to(graph, calls.iter().map(|call| call.node));
        // In `sum: sum "+" term`, another `"+"` may follow the `term`.
        let is_tail = |call: &&Call| {
            !leads_to_call[call.next as usize]
                && (call.callee == call.caller || !loops.contains_key(&call.caller))
        };
        let tail_calls = others.iter().filter(is_tail).map(|call| call.node).collect();
        Self {
            left_calls: left.iter().map(|call| call.node).collect(),
            is_copied: rules_to_copy(graph, &others, &tail_calls),
            loops,
            tail_calls,
        }
    }
}

fn reached_from(graph: &Graph, starts: impl Iterator<Item = NodeId>) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; graph.nodes.len()], Vec::from_iter(starts));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_reached[node as usize], true) {
            pending.extend(graph.node(node).successors());
        }
    }
    is_reached
}

fn leading_to(graph: &Graph, ends: impl Iterator<Item = NodeId>) -> Vec<bool> {
    let mut edges = Vec::new();
    for (id, node) in (0..).zip(&graph.nodes) {
        edges.extend(node.successors().iter().map(|&successor| (successor, id)));
    }
    edges.sort_unstable();
    let (mut leads, mut pending) = (vec![false; graph.nodes.len()], Vec::from_iter(ends));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut leads[node as usize], true) {
            let later = &edges[edges.partition_point(|edge| edge.0 < node)..];
            pending.extend(later.iter().take_while(|edge| edge.0 == node).map(|edge| edge.1));
        }
    }
    leads
}

/// Rules that call each other are copied all together, or not at all.
fn rules_to_copy(graph: &Graph, calls: &[Call], tail_calls: &FxHashSet<NodeId>) -> Vec<bool> {
    /// How many calls the copies may add, for one group of rules and for all of them.
    const FOR_ONE: usize = 512;
    const FOR_ALL: usize = 50_000;
    let count = graph.symbols.len();
    let mut callees = vec![Vec::new(); count];
    calls.iter().for_each(|call| callees[call.caller as usize].push(call.callee));
    let (component, allowance) = (components(&callees), FOR_ONE.min(FOR_ALL / count));
    let group_of = |symbol: SymbolId| component[symbol as usize] as usize;

    let (mut may_copy, mut uses) = (vec![true; count], vec![0_usize; count]);
    for (symbol, rule) in (0..).zip(&graph.symbols) {
        may_copy[group_of(symbol)] &= matches!(rule.kind, Kind::Rule) && rule.mark.is_none();
    }
    let mut outer_callees = vec![Vec::new(); count];
    for call in calls {
        let (caller, callee) = (group_of(call.caller), group_of(call.callee));
        if caller == callee {
            may_copy[caller] &= tail_calls.contains(&call.node);
        } else {
            outer_callees[caller].push(callee);
            uses[callee] += 1;
        }
    }
    // Groups are numbered with callees first.
    let mut sizes = vec![1_usize; count];
    for group in 0..count {
        let size: usize = outer_callees[group].iter().map(|&callee| sizes[callee]).sum();
        may_copy[group] &=
            size <= 1 || size.saturating_mul(uses[group].saturating_sub(1)) <= allowance;
        if may_copy[group] {
            sizes[group] = size;
        }
    }
    (0..count as SymbolId).map(|symbol| may_copy[group_of(symbol)]).collect()
}
