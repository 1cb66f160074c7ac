//! Which recursion is only a loop, and which rules can so be copied into their callers.
//!
//! `list: list "," item | item` and `list: item "," list | item` both say `item ("," item)*`. Only
//! a rule like `group: NAME | "(" group ")"` needs the parser's stack, and only inside its brackets.
//! So it is copied too, but for the part from its *cut* after `"("` to its end, which is called.
//! That part starts and ends where nothing else is expected, so calling it hides nothing.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::byte_set::ByteSet;
use crate::recognizer::network::analysis::components;
use crate::recognizer::network::{Graph, Kind, Network, Node, NodeId, SymbolId};

pub(super) struct Recursion {
    /// The calls of a rule by itself that nothing can come before.
    pub left_calls: FxHashSet<NodeId>,
    /// Where each rule goes on after those.
    pub loops: FxHashMap<SymbolId, Vec<NodeId>>,
    /// The calls after which nothing can come that could not come inside them.
    pub tail_calls: FxHashSet<NodeId>,
    /// The places after an opening bracket, each with the end of its rule.
    pub cuts: FxHashMap<NodeId, NodeId>,
    /// For each node, whether its rule can end from there without another terminal.
    pub may_end: Vec<bool>,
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

fn calls_in(graph: &Graph) -> Vec<Call> {
    Vec::from_iter((0..).zip(&graph.nodes).filter_map(|(node, it)| match *it {
        Node::Call { symbol, next } => {
            Some(Call { node, caller: graph.owner(node), callee: symbol, next })
        }
        _ => None,
    }))
}

impl Recursion {
    pub fn new(network: &Network, may_cut: bool) -> Self {
        let graph = &network.graph;
        let calls = calls_in(graph);
        let is_after_call = reached_from(graph, calls.iter().map(|call| call.next), |_| true);
        let (left, others): (Vec<Call>, Vec<Call>) = (calls.iter())
            .partition(|call| call.callee == call.caller && !is_after_call[call.node as usize]);
        let mut loops = FxHashMap::<_, Vec<_>>::default();
        left.iter().for_each(|call| loops.entry(call.caller).or_default().push(call.next));

        let leads_to_call = leading_to(graph, calls.iter().map(|call| call.node), |_| true);
        // In `sum: sum "+" term`, another `"+"` may follow the `term`.
        let is_tail = |call: &&Call| {
            !leads_to_call[call.next as usize]
                && (call.callee == call.caller || !loops.contains_key(&call.caller))
        };
        let tail_calls = others.iter().filter(is_tail).map(|call| call.node).collect();

        let is_terminal = |node: &Node| {
            matches!(*node, Node::Call { symbol, .. }
                if !graph.is_rule(symbol) && !network.facts(symbol).nullable)
        };
        let ends = (0..).zip(&graph.nodes).filter(|(_, node)| matches!(node, Node::Accept));
        let may_end = leading_to(graph, ends.clone().map(|(id, _)| id), |node| !is_terminal(node));
        let group = groups(graph, others.iter());
        let bracketed = others.iter().filter(|call| {
            let is_recursive = group[call.caller as usize] == group[call.callee as usize];
            may_cut && is_recursive && !may_end[call.next as usize]
        });
        let leads_to_bracketed = leading_to(graph, bracketed.map(|call| call.node), |_| true);
        let cut_after = |node: &Node| {
            let next = *node.successors().first().filter(|_| is_terminal(node))?;
            (leads_to_bracketed[next as usize] && !may_end[next as usize]).then_some(next)
        };
        let starts = graph.symbols.iter().map(|symbol| symbol.start);
        let is_outside = reached_from(graph, starts, |node| cut_after(node).is_none());
        let is_copied = rules_to_copy(graph, &others, &tail_calls, &is_outside);

        let end_of = FxHashMap::from_iter(ends.map(|(id, _)| (graph.owner(id), id)));
        let outer_calls = others.iter().filter(|call| is_outside[call.node as usize]);
        let cuts = outer_calls.filter(|call| is_copied[call.caller as usize]).filter_map(|call| {
            Some((cut_after(graph.node(call.node))?, *end_of.get(&call.caller)?))
        });
        Self {
            left_calls: left.iter().map(|call| call.node).collect(),
            loops,
            tail_calls,
            cuts: cuts.collect(),
            may_end,
            is_copied,
        }
    }
}

/// For each symbol, the bytes that any terminal inside it may start with.
pub(super) fn inner_starts(network: &Network) -> Vec<ByteSet> {
    let graph = &network.graph;
    let own =
        |symbol| if graph.is_rule(symbol) { ByteSet::EMPTY } else { network.facts(symbol).first };
    let mut calls = calls_in(graph);
    let group = groups(graph, calls.iter());
    let group_of = |symbol: SymbolId| group[symbol as usize] as usize;
    let mut of_group = vec![ByteSet::EMPTY; group.len()];
    (0..group.len() as SymbolId).for_each(|symbol| of_group[group_of(symbol)] |= own(symbol));
    // A callee's group comes first, and so is complete by the time that its callers ask.
    calls.sort_unstable_by_key(|call| group_of(call.caller));
    for call in calls {
        let inner = of_group[group_of(call.callee)];
        of_group[group_of(call.caller)] |= inner;
    }
    group.iter().map(|&group| of_group[group as usize]).collect()
}

/// For each node, whether a path leads there from one of `starts`, over nodes that it `may_pass`.
fn reached_from(
    graph: &Graph,
    starts: impl Iterator<Item = NodeId>,
    may_pass: impl Fn(&Node) -> bool,
) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; graph.nodes.len()], Vec::from_iter(starts));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_reached[id as usize], true) && may_pass(graph.node(id)) {
            pending.extend(graph.node(id).successors());
        }
    }
    is_reached
}

/// For each node, whether a path leads from there to one of `ends`, over nodes that it `may_pass`.
fn leading_to(
    graph: &Graph,
    ends: impl Iterator<Item = NodeId>,
    may_pass: impl Fn(&Node) -> bool,
) -> Vec<bool> {
    let mut edges = Vec::new();
    for (id, node) in (0..).zip(&graph.nodes).filter(|(_, node)| may_pass(node)) {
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

/// For each symbol, the number of its group of rules that call each other. Callees come first.
fn groups<'a>(graph: &Graph, calls: impl Iterator<Item = &'a Call>) -> Vec<u32> {
    let mut callees = vec![Vec::new(); graph.symbols.len()];
    calls.for_each(|call| callees[call.caller as usize].push(call.callee));
    components(&callees)
}

/// Rules that call each other are copied all together, or not at all. Only the calls that are
/// outside every cut are copied with them.
fn rules_to_copy(
    graph: &Graph,
    calls: &[Call],
    tail_calls: &FxHashSet<NodeId>,
    is_outside: &[bool],
) -> Vec<bool> {
    /// How many calls the copies may add, for one group of rules and for all of them.
    const FOR_ONE: usize = 512;
    const FOR_ALL: usize = 50_000;
    let count = graph.symbols.len();
    let group = groups(graph, calls.iter().filter(|call| is_outside[call.node as usize]));
    let allowance = FOR_ONE.min(FOR_ALL / count);
    let group_of = |symbol: SymbolId| group[symbol as usize] as usize;

    let (mut may_copy, mut uses) = (vec![true; count], vec![0_usize; count]);
    for (symbol, rule) in (0..).zip(&graph.symbols) {
        may_copy[group_of(symbol)] &= matches!(rule.kind, Kind::Rule) && rule.mark.is_none();
    }
    let mut outer_callees = vec![Vec::new(); count];
    for call in calls {
        let (caller, callee) = (group_of(call.caller), group_of(call.callee));
        if !is_outside[call.node as usize] {
            uses[callee] += 1;
        } else if caller == callee {
            may_copy[caller] &= tail_calls.contains(&call.node);
        } else {
            outer_callees[caller].push(callee);
            uses[callee] += 1;
        }
    }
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
