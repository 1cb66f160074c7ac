//! Leaves a grammar's end tokens only where nothing has to follow them.
//!
//! A host stops at an end token. So if `<|call|>` is one, then of
//!
//! ```text
//! turn ::= call+        call ::= "f" <|call|> | "g"
//! ```
//!
//! only the last call may be an `f`. Each rule that can end in such a token gets a *last* copy,
//! which must end in one, and the rule itself loses them:
//!
//! ```text
//! turn ::= call+        call ::= "g"
//! last-turn ::= call* last-call        last-call ::= "f" <|call|>
//! ```
//!
//! The output is a `turn` or a `last-turn`, and is again a network without dead ends.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Branches, Graph, Kind, Network, Node, NodeId, Symbol, SymbolId};
use crate::base::error::Result;

/// `end_symbols` are those that match end tokens and nothing else. Every symbol keeps its id.
pub(crate) fn only_at_the_end(network: &Network, end_symbols: &[SymbolId]) -> Result<Network> {
    let (original, mut graph) = (&network.graph, network.graph.clone());
    let is_last_call = |next: NodeId| network.distances.lengths[next as usize] == 0;

    // The symbol to call in place of each one when it has to end in an end token.
    let mut last: FxHashMap<SymbolId, SymbolId> = end_symbols.iter().map(|&s| (s, s)).collect();
    let mut callers: FxHashMap<SymbolId, Vec<SymbolId>> = FxHashMap::default();
    for (node, &owner) in original.nodes.iter().zip(&original.owners) {
        if let Node::Call { symbol, next } = *node
            && is_last_call(next)
        {
            callers.entry(symbol).or_default().push(owner);
        }
    }
    let (mut pending, mut rules) = (end_symbols.to_vec(), Vec::new());
    while let Some(symbol) = pending.pop() {
        for caller in callers.remove(&symbol).unwrap_or_default() {
            last.entry(caller).or_insert_with(|| {
                pending.push(caller);
                rules.push(caller);
                graph.symbols.push(original.symbol(caller).clone());
                graph.symbols.len() as SymbolId - 1
            });
        }
    }

    // First an empty node for each copy, so that the copies can refer to one another.
    let mut copies = FxHashMap::default();
    for (id, &owner) in (0..).zip(&original.owners) {
        if original.is_rule(owner)
            && let Some(&copy) = last.get(&owner)
        {
            copies.insert(id, push(&mut graph, copy, dead_end()));
        }
    }
    for rule in rules {
        graph.symbols[last[&rule] as usize].start = copies[&original.symbol(rule).start];
    }
    for (id, node) in (0..).zip(&original.nodes) {
        let calls_end = matches!(node, Node::Call { symbol, .. } if end_symbols.contains(symbol));
        if calls_end {
            graph.nodes[id as usize] = dead_end();
        }
        let Some(&copy) = copies.get(&id) else { continue };
        let owner = graph.owner(copy);
        let branches = match *node {
            Node::Call { symbol, next } => {
                let mut branches = Branches::new();
                if !calls_end {
                    let call = Node::Call { symbol, next: copies[&next] };
                    branches.push(push(&mut graph, owner, call));
                }
                if let Some(&symbol) = last.get(&symbol).filter(|_| is_last_call(next)) {
                    let next = push(&mut graph, owner, Node::Accept);
                    branches.push(push(&mut graph, owner, Node::Call { symbol, next }));
                }
                branches
            }
            // An `Accept` has no successors, so its copy is a dead end: no end token came.
            _ => node.successors().iter().map(|next| copies[next]).collect(),
        };
        graph.nodes[copy as usize] = Node::Fork(branches);
    }

    let root = graph.symbols.len() as SymbolId;
    let next = push(&mut graph, root, Node::Accept);
    let mut branches: Branches = smallvec![];
    for symbol in [Some(network.root), last.get(&network.root).copied()].into_iter().flatten() {
        branches.push(push(&mut graph, root, Node::Call { symbol, next }));
    }
    let start = push(&mut graph, root, Node::Fork(branches));
    graph.symbols.push(Symbol { name: "".into(), kind: Kind::Rule, start, mark: None });
    Network::new(graph, root, network.limits)
}

fn dead_end() -> Node {
    Node::Fork(Branches::new())
}

fn push(graph: &mut Graph, owner: SymbolId, node: Node) -> NodeId {
    graph.nodes.push(node);
    graph.owners.push(owner);
    graph.nodes.len() as NodeId - 1
}
