//! Which leaves of an outline may start a symbol, or come after one. A leaf is any symbol but an
//! ordinary rule.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::terminals::Terminals;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::recognizer::network::{Network, Node, NodeId, SymbolId};

pub(super) struct Neighbours<'a> {
    outline: &'a Network,
    terminals: &'a Terminals,
    /// For each symbol, where its callers go on. It is filled in on first use.
    returns: Vec<Vec<NodeId>>,
    firsts: FxHashMap<SymbolId, Rc<[SymbolId]>>,
    followers: FxHashMap<SymbolId, Rc<[SymbolId]>>,
}

impl<'a> Neighbours<'a> {
    pub fn new(outline: &'a Network, terminals: &'a Terminals) -> Self {
        let (firsts, followers) = (FxHashMap::default(), FxHashMap::default());
        Self { outline, terminals, returns: Vec::new(), firsts, followers }
    }

    pub fn firsts(&mut self, symbol: SymbolId, work: &mut Work) -> Result<Rc<[SymbolId]>> {
        if self.is_leaf(symbol) {
            return Ok([symbol].into());
        } else if let Some(known) = self.firsts.get(&symbol) {
            return Ok(known.clone());
        }
        let leaves = self.search(&[self.outline.graph.symbol(symbol).start], false, work)?;
        Ok(self.firsts.entry(symbol).or_insert(leaves).clone())
    }

    /// In any context.
    pub fn followers(&mut self, symbol: SymbolId, work: &mut Work) -> Result<Rc<[SymbolId]>> {
        if let Some(known) = self.followers.get(&symbol) {
            return Ok(known.clone());
        }
        if self.returns.is_empty() {
            self.returns.resize(self.outline.graph.symbols.len(), Vec::new());
            for node in &self.outline.graph.nodes {
                if let Node::Call { symbol, next } = *node {
                    self.returns[symbol as usize].push(next);
                }
            }
        }
        let leaves = self.search(&self.returns[symbol as usize], true, work)?;
        Ok(self.followers.entry(symbol).or_insert(leaves).clone())
    }

    fn is_leaf(&self, symbol: SymbolId) -> bool {
        !self.outline.graph.is_rule(symbol) || self.terminals.roles.contains_key(&symbol)
    }

    /// The leaves that these nodes reach without reading anything, in ascending order.
    fn search(
        &self,
        nodes: &[NodeId],
        may_return: bool,
        work: &mut Work,
    ) -> Result<Rc<[SymbolId]>> {
        let graph = &self.outline.graph;
        work.spend_ticks(graph.nodes.len() / 64)?;
        let (mut leaves, mut seen) = (Vec::new(), vec![[false; 2]; graph.nodes.len()]);
        // A rule that the search entered does not return: its caller steps over it if it may be
        // empty. So a node is visited once as one that may return, and once as one that may not.
        let mut pending = Vec::from_iter(nodes.iter().map(|&node| (node, may_return)));
        while let Some((node, may_return)) = pending.pop() {
            work.spend_ticks(1)?;
            let next = match graph.node(node) {
                _ if std::mem::replace(&mut seen[node as usize][usize::from(may_return)], true) => {
                    &[]
                }
                Node::Accept if may_return => &self.returns[graph.owner(node) as usize][..],
                call @ Node::Call { symbol, .. } => {
                    match self.is_leaf(*symbol) {
                        true => leaves.push(*symbol),
                        false => pending.push((graph.symbol(*symbol).start, false)),
                    }
                    if self.outline.facts(*symbol).nullable { call.successors() } else { &[] }
                }
                other => other.successors(),
            };
            pending.extend(next.iter().map(|&node| (node, may_return)));
        }
        leaves.sort_unstable();
        leaves.dedup();
        Ok(leaves.into())
    }
}
