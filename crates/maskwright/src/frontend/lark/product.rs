//! Works the conditions on where terminals end into the rules.
//!
//! A symbol gets one variant for each pair of boundaries that it can run between. The result is
//! a plain context-free grammar, so liveness and shortest endings are exact. Conditions that
//! nothing in reach could break are dropped first, which leaves most symbols one variant.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::boundary::{Boundary, Terminals};
use super::rules::Outline;
use crate::base::error::{ErrorKind, Result};
use crate::base::work::Work;
use crate::frontend::builder::part::Part;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::recognizer::network::{Branches, Kind, Network, Node, NodeId, SymbolId, barren_warning};

pub(super) fn build(outline: Outline, work: Work) -> Result<Network> {
    let network = &outline.network;
    let mut product = Product {
        outline: &outline,
        terminals: Terminals::new(&outline, work)?,
        builder: Builder::new(network.limits),
        entries: Vec::new(),
        entry_ids: FxHashMap::default(),
        reached: Vec::new(),
        variants: FxHashMap::default(),
        undefined: Vec::new(),
    };
    let start = product.entry(network.root, Boundary::START)?;
    product.explore()?;
    let mut finished = Vec::new();
    for exit in product.entries[start].exits.clone() {
        if product.terminals.allows_end(exit) {
            finished.push(Part::symbol(product.variant(start, exit)?));
        }
    }
    while let Some((symbol, entry, exit)) = product.undefined.pop() {
        product.define(symbol, entry, exit)?;
    }
    let root = product.builder.rule("")?;
    if !finished.is_empty() {
        product.builder.define(root, &Part::choice(finished))?;
    }
    product.warn();
    product.builder.work = product.terminals.work();
    product.builder.finish(root).map_err(|error| match error.kind() {
        ErrorKind::Unsatisfiable => error.with_help(
            "a terminal takes all that it can, which may leave nothing for the next one; \
             put something between them, or make its repeat lazy",
        ),
        _ => error,
    })
}

/// A symbol of the outline, entered at some boundary.
struct Entry {
    symbol: SymbolId,
    boundary: Boundary,
    exits: Vec<Boundary>,
    /// The entries that call it, and where they go on.
    callers: Vec<(usize, NodeId)>,
    /// For a terminal, its states, and the boundary at which each may end it.
    automaton: (Vec<AutomatonState>, Vec<Option<Boundary>>),
}

struct Product<'a> {
    outline: &'a Outline,
    terminals: Terminals<'a>,
    builder: Builder,
    entries: Vec<Entry>,
    entry_ids: FxHashMap<(SymbolId, Boundary), usize>,
    /// Nodes that an entry has reached, and that are still to be followed.
    reached: Vec<(usize, NodeId, Boundary)>,
    variants: FxHashMap<(usize, Boundary), SymbolId>,
    undefined: Vec<(SymbolId, usize, Boundary)>,
}

impl Product<'_> {
    fn entry(&mut self, symbol: SymbolId, mut boundary: Boundary) -> Result<usize> {
        let network = &self.outline.network;
        if !network.facts(symbol).nullable {
            boundary = self.terminals.relax(boundary, &network.facts(symbol).first)?;
        }
        let id = *self.entry_ids.entry((symbol, boundary)).or_insert(self.entries.len());
        if id < self.entries.len() {
            return Ok(id);
        }
        let (mut exits, mut automaton) = (Vec::new(), Default::default());
        match network.graph.symbol(symbol).kind {
            Kind::Rule => self.reached.push((id, network.graph.symbol(symbol).start, boundary)),
            Kind::Text { .. } => {
                automaton = self.terminals.automaton(symbol, boundary, &mut self.builder)?;
                exits.extend(automaton.1.iter().flatten());
                exits.sort_unstable();
                exits.dedup();
            }
            // No terminal's regex sees into a token or a schema.
            _ => exits.extend(self.terminals.allows_end(boundary).then_some(Boundary::START)),
        }
        self.entries.push(Entry { symbol, boundary, exits, callers: Vec::new(), automaton });
        Ok(id)
    }

    /// Finds the exits of every entry that the start leads to.
    fn explore(&mut self) -> Result<()> {
        let mut seen = FxHashSet::default();
        while let Some((id, node, boundary)) = self.reached.pop() {
            self.terminals.spend(8)?;
            match *self.outline.network.graph.node(node) {
                _ if !seen.insert((id, node, boundary)) => {}
                Node::Call { symbol, next } => {
                    let callee = self.entry(symbol, boundary)?;
                    let callee = &mut self.entries[callee];
                    callee.callers.push((id, next));
                    self.reached.extend(callee.exits.iter().map(|&exit| (id, next, exit)));
                }
                Node::Accept => {
                    let entry = &mut self.entries[id];
                    entry.exits.push(boundary);
                    self.reached
                        .extend(entry.callers.iter().map(|&(id, next)| (id, next, boundary)));
                }
                ref fork => {
                    self.reached.extend(fork.successors().iter().map(|&b| (id, b, boundary)))
                }
            }
        }
        Ok(())
    }

    fn variant(&mut self, id: usize, exit: Boundary) -> Result<SymbolId> {
        if let Some(&known) = self.variants.get(&(id, exit)) {
            return Ok(known);
        }
        let entry = &self.entries[id];
        let original = self.outline.network.graph.symbol(entry.symbol);
        let variant = match original.kind {
            Kind::Rule => {
                let rule = self.builder.rule(&original.name)?;
                self.undefined.push((rule, id, exit));
                rule
            }
            Kind::Text { .. } => {
                let (mut states, exits) = (entry.automaton.0.clone(), &entry.automaton.1);
                states
                    .iter_mut()
                    .zip(exits)
                    .for_each(|(state, end)| state.accepting = *end == Some(exit));
                self.builder.automaton(&original.name, states)?
            }
            _ => {
                self.builder.declare(original.name.clone(), original.kind.clone(), Node::Accept)?
            }
        };
        self.variants.insert((id, exit), variant);
        Ok(variant)
    }

    fn define(&mut self, rule: SymbolId, id: usize, exit: Boundary) -> Result<()> {
        let graph = &self.outline.network.graph;
        let mut copies = FxHashMap::with_capacity_and_hasher(24, Default::default());
        let mut pending = Vec::new();
        let mut copy = |builder: &mut Builder, pending: &mut Vec<_>, place: (NodeId, Boundary)| {
            if let Some(&known) = copies.get(&place) {
                return Ok(known);
            }
            let node = builder.push(rule, Node::Fork(Branches::new()))?;
            pending.push((node, place));
            copies.insert(place, node);
            Result::Ok(node)
        };
        let Entry { symbol, boundary, .. } = self.entries[id];
        let start = copy(&mut self.builder, &mut pending, (graph.symbol(symbol).start, boundary))?;
        self.builder.set_start(rule, start);
        while let Some((target, (node, boundary))) = pending.pop() {
            let mut branches = Branches::new();
            let node = match *graph.node(node) {
                Node::Accept if boundary == exit => Node::Accept,
                Node::Call { symbol, next } => {
                    let callee = self.entry(symbol, boundary)?;
                    let mut calls = SmallVec::<[Node; 4]>::new();
                    for index in 0..self.entries[callee].exits.len() {
                        let exit = self.entries[callee].exits[index];
                        let next = copy(&mut self.builder, &mut pending, (next, exit))?;
                        calls.push(Node::Call { symbol: self.variant(callee, exit)?, next });
                    }
                    while calls.len() > 1 || !calls.is_empty() && !branches.is_empty() {
                        branches.push(self.builder.push(rule, calls.swap_remove(0))?);
                    }
                    calls.pop().unwrap_or(Node::Fork(branches))
                }
                ref fork => {
                    for &branch in fork.successors() {
                        branches.push(copy(&mut self.builder, &mut pending, (branch, boundary))?);
                    }
                    Node::Fork(branches)
                }
            };
            self.builder.set_node(target, node);
        }
        Ok(())
    }

    /// Adds the rules that only the conditions leave barren to the outline's warnings.
    fn warn(&mut self) {
        let network = &self.outline.network;
        let mut has_exit = std::collections::BTreeMap::<SymbolId, bool>::new();
        for entry in &self.entries {
            *has_exit.entry(entry.symbol).or_default() |= !entry.exits.is_empty();
        }
        let barren = has_exit.iter().filter(|entry| !entry.1).map(|e| network.graph.symbol(*e.0));
        let named =
            barren.filter(|symbol| matches!(symbol.kind, Kind::Rule) && !symbol.name.is_empty());
        self.builder.warnings.clone_from(&network.warnings);
        self.builder.warnings.extend(named.map(|symbol| barren_warning(&symbol.name)));
    }
}
