//! Numbers the states: each is the set of symbols that may come at a place, with where they lead.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::recursion::Recursion;
use super::states::{Arrival, RuleId, StateId};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::recognizer::network::{Network, Node, NodeId, SymbolId};

/// A node, under the calls that were copied on the way to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Item {
    node: NodeId,
    caller: Caller,
}

/// What follows the end of an item's rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Caller {
    /// The end of the rule that the parser is in.
    Parser,
    /// The same, for the part of a rule from a cut on. The rule's loops are left to its copy.
    Cut,
    /// An index into `Search::callers`.
    Copy(u32),
}

/// Each symbol that may come, with where it leads. In ascending order.
pub(super) type Calls = Rc<[(SymbolId, Item)]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub rule: RuleId,
    pub arrival: Arrival,
    pub calls: Calls,
    /// Those of every reading of the text so far, if they are not just `calls`. With
    /// `start: x | "b"` and `x[capture]: /[ab]/`, the reading that has opened the capture has a
    /// state of its own, since it must close it too. But the lexer still runs `"b"` beside it.
    pub of_all_readings: Option<Calls>,
    pub is_accepting: bool,
    pub may_have_twin: bool,
}

impl Key {
    pub fn all_calls(&self) -> &Calls {
        self.of_all_readings.as_ref().unwrap_or(&self.calls)
    }
}

pub(super) struct Search<'a> {
    network: &'a Network,
    recursion: Recursion,
    /// Where to go on once a copied rule ends.
    callers: Numbering<Item>,
    /// The nodes that each part after a cut starts from. Their symbols follow the network's own.
    parts: Numbering<Rc<[NodeId]>>,
    pub keys: Numbering<Key>,
    pub rule_ids: FxHashMap<SymbolId, RuleId>,
}

impl<'a> Search<'a> {
    pub fn new(network: &'a Network, may_cut: bool) -> Self {
        Self {
            network,
            recursion: Recursion::new(network, may_cut),
            parts: Numbering::default(),
            callers: Numbering::default(),
            keys: Numbering::default(),
            rule_ids: FxHashMap::default(),
        }
    }

    /// The nodes that a symbol starts from, if it is a part after a cut. None of those is empty.
    pub fn part(&self, symbol: SymbolId) -> Option<&[NodeId]> {
        Some(&self.parts.list[(symbol as usize).checked_sub(self.network.graph.symbols.len())?])
    }

    pub fn may_be_empty(&self, symbol: SymbolId) -> bool {
        self.part(symbol).is_none() && self.network.facts(symbol).nullable
    }

    /// The first state of the rule that `symbol` names.
    pub fn start(&mut self, rule: RuleId, symbol: SymbolId, work: &mut Work) -> Result<StateId> {
        let items = match self.part(symbol) {
            Some(nodes) => nodes.iter().map(|&node| Item { node, caller: Caller::Cut }).collect(),
            None => {
                vec![Item { node: self.network.graph.symbol(symbol).start, caller: Caller::Parser }]
            }
        };
        let before = Key {
            rule,
            arrival: Arrival::Nothing,
            calls: items.into_iter().map(|item| (symbol, item)).collect(),
            of_all_readings: None,
            is_accepting: false,
            may_have_twin: false,
        };
        self.after(&before, |_| true, Arrival::Nothing, false, work)
    }

    /// The state that follows `key`, once a text has been read as each symbol that `is_read`.
    pub fn after(
        &mut self,
        key: &Key,
        is_read: impl Fn(SymbolId) -> bool,
        arrival: Arrival,
        may_have_twin: bool,
        work: &mut Work,
    ) -> Result<StateId> {
        let items = |calls: &Calls| {
            Vec::from_iter(calls.iter().filter(|call| is_read(call.0)).map(|call| call.1))
        };
        work.spend_ticks(key.all_calls().len() / 8)?;
        let (own, parts) = self.cut(items(&key.calls));
        let (calls, is_accepting) = self.closure(own.clone(), parts.clone(), false, work)?;
        let has_empty = || calls.iter().any(|call| self.may_be_empty(call.0));
        let all = match arrival {
            Arrival::Empty(_) => key.all_calls().clone(),
            _ if key.of_all_readings.is_some() || has_empty() => {
                // A cut may group the items of all readings otherwise than it does this one's.
                let (others, other_parts) = self.cut(items(key.all_calls()));
                self.closure([own, others].concat(), [parts, other_parts].concat(), true, work)?.0
            }
            _ => calls.clone(),
        };
        let of_all_readings = (all != calls).then_some(all);
        let key =
            Key { rule: key.rule, arrival, calls, of_all_readings, is_accepting, may_have_twin };
        Ok(self.keys.id(key) as StateId)
    }

    /// Turns the items that stand at a cut into calls, and returns the rest and those calls. In
    /// `"[" "]" | "[" list "]"`, both branches go into the one call, so they stay one reading.
    fn cut(&mut self, mut items: Vec<Item>) -> (Vec<Item>, Vec<(SymbolId, Item)>) {
        let (graph, Recursion { cuts, may_end, .. }) = (&self.network.graph, &self.recursion);
        let end_after = |item: &Item| {
            let end = cuts.get(&item.node).filter(|_| item.caller != Caller::Cut)?;
            Some(Item { node: *end, ..*item })
        };
        let mut calls = Vec::new();
        while let Some(end) = items.iter().find_map(end_after) {
            let is_in_part = |item: &mut Item| {
                let is_same_copy =
                    item.caller == end.caller && graph.owner(item.node) == graph.owner(end.node);
                is_same_copy && !may_end[item.node as usize]
            };
            let nodes = BTreeSet::from_iter(items.extract_if(.., is_in_part).map(|item| item.node));
            let part = self.parts.id(nodes.into_iter().collect());
            calls.push((graph.symbols.len() as SymbolId + part, end));
        }
        (items, calls)
    }

    /// `calls`, with all that these items reach without reading anything, and whether they reach the
    /// rule's end. With `passes_empty` they also go past marks, and past rules that may be empty.
    fn closure(
        &mut self,
        mut pending: Vec<Item>,
        mut calls: Vec<(SymbolId, Item)>,
        passes_empty: bool,
        work: &mut Work,
    ) -> Result<(Calls, bool)> {
        let (mut is_accepting, mut seen) = (false, FxHashSet::default());
        let Recursion { left_calls, loops, tail_calls, is_copied, .. } = &self.recursion;
        let graph = &self.network.graph;
        while let Some(item) = pending.pop() {
            work.spend_ticks(4)?;
            let at = |&node: &NodeId| Item { node, ..item };
            match graph.node(item.node) {
                _ if !seen.insert(item) || left_calls.contains(&item.node) => {}
                // It would only return to where this rule does, so it needs no caller of its own.
                Node::Call { symbol, .. }
                    if (is_copied[*symbol as usize] || *symbol == graph.owner(item.node))
                        && item.caller != Caller::Cut
                        && tail_calls.contains(&item.node) =>
                {
                    pending.push(at(&graph.symbol(*symbol).start));
                }
                Node::Call { symbol, next } if is_copied[*symbol as usize] => {
                    let caller = Caller::Copy(self.callers.id(at(next)));
                    pending.push(Item { node: graph.symbol(*symbol).start, caller });
                }
                Node::Call { symbol, next } => {
                    if passes_empty && self.network.facts(*symbol).nullable {
                        pending.push(at(next));
                    }
                    if !passes_empty || graph.symbol(*symbol).mark.is_none() {
                        calls.push((*symbol, at(next)));
                    }
                }
                Node::Accept if item.caller == Caller::Cut => is_accepting = true,
                Node::Accept => {
                    let loops = loops.get(&graph.owner(item.node));
                    pending.extend(loops.into_iter().flatten().map(at));
                    match item.caller {
                        Caller::Copy(caller) => pending.push(self.callers.list[caller as usize]),
                        _ => is_accepting = true,
                    }
                }
                fork => pending.extend(fork.successors().iter().map(at)),
            }
        }
        calls.sort_unstable();
        calls.dedup();
        Ok((calls.into(), is_accepting))
    }
}
