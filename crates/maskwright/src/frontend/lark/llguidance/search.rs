//! Numbers the states: each is the set of symbols that may come at a place, with where they lead.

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
    pub node: NodeId,
    /// An index into `Search::callers`.
    pub caller: Option<u32>,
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
    pub keys: Numbering<Key>,
    pub rule_ids: FxHashMap<SymbolId, RuleId>,
}

impl<'a> Search<'a> {
    pub fn new(network: &'a Network) -> Self {
        Self {
            network,
            recursion: Recursion::new(&network.graph),
            callers: Numbering::default(),
            keys: Numbering::default(),
            rule_ids: FxHashMap::default(),
        }
    }

    /// The first state of the rule that `symbol` names.
    pub fn start(&mut self, rule: RuleId, symbol: SymbolId, work: &mut Work) -> Result<StateId> {
        let item = Item { node: self.network.graph.symbol(symbol).start, caller: None };
        let before = Key {
            rule,
            arrival: Arrival::Nothing,
            calls: Rc::new([(symbol, item)]),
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
        let (calls, is_accepting) = self.closure(items(&key.calls), false, work)?;
        let has_empty = || calls.iter().any(|call| self.network.facts(call.0).nullable);
        let all = match arrival {
            Arrival::Empty(_) => key.all_calls().clone(),
            _ if key.of_all_readings.is_some() || has_empty() => {
                self.closure(items(key.all_calls()), true, work)?.0
            }
            _ => calls.clone(),
        };
        let of_all_readings = (all != calls).then_some(all);
        let key =
            Key { rule: key.rule, arrival, calls, of_all_readings, is_accepting, may_have_twin };
        Ok(self.keys.id(key) as StateId)
    }

    /// All the calls that these items reach without reading anything, and whether they reach the
    /// rule's end. With `passes_empty` they also go past marks, and past rules that may be empty.
    fn closure(
        &mut self,
        mut pending: Vec<Item>,
        passes_empty: bool,
        work: &mut Work,
    ) -> Result<(Calls, bool)> {
        let (mut calls, mut is_accepting, mut seen) = (Vec::new(), false, FxHashSet::default());
        let Recursion { left_calls, loops, tail_calls, is_copied } = &self.recursion;
        let graph = &self.network.graph;
        while let Some(item) = pending.pop() {
            work.spend_ticks(4)?;
            let at = |&node: &NodeId| Item { node, ..item };
            match graph.node(item.node) {
                _ if !seen.insert(item) || left_calls.contains(&item.node) => {}
                // It would only return to where this rule does, so it needs no caller of its own.
                Node::Call { symbol, .. }
                    if (is_copied[*symbol as usize] || *symbol == graph.owner(item.node))
                        && tail_calls.contains(&item.node) =>
                {
                    pending.push(at(&graph.symbol(*symbol).start));
                }
                Node::Call { symbol, next } if is_copied[*symbol as usize] => {
                    let caller = Some(self.callers.id(at(next)));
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
                Node::Accept => {
                    pending
                        .extend(loops.get(&graph.owner(item.node)).into_iter().flatten().map(at));
                    pending.extend(item.caller.map(|caller| self.callers.list[caller as usize]));
                    is_accepting |= item.caller.is_none();
                }
                fork => pending.extend(fork.successors().iter().map(at)),
            }
        }
        calls.sort_unstable();
        calls.dedup();
        Ok((calls.into(), is_accepting))
    }
}
