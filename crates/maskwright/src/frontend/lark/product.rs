//! Works the conditions on where terminals end into the rules.
//!
//! A boundary is what one terminal asks of the text after it: a name, say, must not be followed by
//! a letter. A symbol gets one variant for each pair of boundaries that it can run between. The
//! result is a plain context-free grammar, so liveness and shortest endings are exact. Conditions
//! that nothing in reach could break are dropped first, which leaves most symbols one variant.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::base::error::{ErrorKind, Result, Warning};
use crate::base::work::Work;
use crate::frontend::builder::part::Part;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::recognizer::network::{
    Branches, Kind, Network, Node, NodeId, SymbolId, Unless, barren_warning,
};

/// A dialect's rules for where its terminals end.
pub(super) trait Lexer {
    type Boundary: Copy + Ord + Hash;

    /// The boundary at the start of the text. It asks nothing.
    const START: Self::Boundary;

    fn work(&mut self) -> &mut Work;

    /// Whether the text may end here, or go on with a whole token or a schema.
    fn allows_end(&self, boundary: Self::Boundary) -> bool;

    /// The same boundary for text that starts with a symbol, and simpler if it can be.
    fn relax(&mut self, boundary: Self::Boundary, symbol: SymbolId) -> Result<Self::Boundary>;

    /// The states of a terminal from a boundary on.
    fn automaton(
        &mut self,
        stand_in: SymbolId,
        boundary: Self::Boundary,
        builder: &mut Builder,
    ) -> Result<Vec<State<Self::Boundary>>>;

    /// Whether a later pass must be able to tell this terminal from an equal one.
    fn is_distinct(&self, _stand_in: SymbolId) -> bool {
        false
    }
}

pub(super) struct State<B> {
    /// Where it leads. This accepts nothing.
    pub moves: AutomatonState,
    pub exit: Option<Exit<B>>,
}

/// How a terminal may end in some state.
#[derive(Clone, Copy)]
pub(super) struct Exit<B> {
    pub boundary: B,
    /// A condition on the next byte that the parser checks. PERF: it needs no variants of rules.
    pub unless: Option<Unless>,
}

impl<B> Exit<B> {
    pub fn at(boundary: B) -> Self {
        Self { boundary, unless: None }
    }
}

/// The rules and terminals with their boundaries worked in.
pub(super) struct Variants {
    pub builder: Builder,
    pub root: SymbolId,
    /// The symbol of the outline that each one was made from.
    pub originals: FxHashMap<SymbolId, SymbolId>,
    /// The variants of the terminals that go by each name.
    terminals: BTreeMap<Arc<str>, Vec<SymbolId>>,
}

pub(super) fn build<L: Lexer>(outline: &Network, lexer: &mut L) -> Result<Variants> {
    let mut product = Product {
        outline,
        lexer,
        builder: Builder::new(outline.limits),
        entries: Vec::new(),
        entry_ids: FxHashMap::default(),
        reached: Vec::new(),
        variants: FxHashMap::default(),
        undefined: Vec::new(),
    };
    let start = product.entry(outline.root, L::START)?;
    product.explore()?;
    let mut finished = Vec::new();
    for exit in product.entries[start].exits.clone() {
        if product.lexer.allows_end(exit) {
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
    product.warn_of_barren_rules();
    Ok(product.into_variants(root))
}

impl Variants {
    pub fn finish(self) -> Result<Network> {
        const GREEDY: &str = "a terminal takes all that it can, which may leave nothing for the \
                              next one; put something between them, or make the first lazy";
        let mut network = self.builder.finish(self.root).map_err(|error| match error.kind() {
            ErrorKind::Unsatisfiable => error.with_help(GREEDY),
            _ => error,
        })?;
        let warned = FxHashSet::from_iter(network.warnings.iter().map(|w| w.pointer().to_owned()));
        for (name, variants) in &self.terminals {
            if !variants.iter().any(|&symbol| network.facts(symbol).used)
                && !warned.contains(&**name)
            {
                let message = "no output can hold this, since another terminal takes its text";
                network.warnings.push(Warning::new(&**name, message));
            }
        }
        Ok(network)
    }
}

/// A symbol of the outline, entered at some boundary.
struct Entry<B> {
    symbol: SymbolId,
    boundary: B,
    exits: Vec<B>,
    /// The entries that call it, and where they go on.
    callers: Vec<(usize, NodeId)>,
    /// Those of a terminal.
    states: Vec<State<B>>,
}

struct Product<'a, L: Lexer> {
    outline: &'a Network,
    lexer: &'a mut L,
    builder: Builder,
    entries: Vec<Entry<L::Boundary>>,
    entry_ids: FxHashMap<(SymbolId, L::Boundary), usize>,
    /// Nodes that an entry has reached, and that are still to be followed.
    reached: Vec<(usize, NodeId, L::Boundary)>,
    /// By entry and exit.
    variants: FxHashMap<(usize, L::Boundary), SymbolId>,
    undefined: Vec<(SymbolId, usize, L::Boundary)>,
}

impl<L: Lexer> Product<'_, L> {
    fn entry(&mut self, symbol: SymbolId, mut boundary: L::Boundary) -> Result<usize> {
        let graph = &self.outline.graph;
        // An empty symbol hands its boundary on to whatever comes next.
        if boundary != L::START && !self.outline.facts(symbol).nullable {
            if !matches!(graph.symbol(symbol).kind, Kind::Tokens(_) | Kind::Embedded(_)) {
                boundary = self.lexer.relax(boundary, symbol)?;
            } else if self.lexer.allows_end(boundary) {
                boundary = L::START;
            }
        }
        let id = *self.entry_ids.entry((symbol, boundary)).or_insert(self.entries.len());
        if id < self.entries.len() {
            return Ok(id);
        }
        let (mut exits, mut states) = (Vec::new(), Vec::new());
        match graph.symbol(symbol).kind {
            Kind::Rule => self.reached.push((id, graph.symbol(symbol).start, boundary)),
            Kind::Text { .. } => {
                states = self.lexer.automaton(symbol, boundary, &mut self.builder)?;
                exits.extend(states.iter().filter_map(|state| Some(state.exit?.boundary)));
                exits.sort_unstable();
                exits.dedup();
            }
            // No terminal's regex sees into a token or a schema.
            _ => exits.extend((boundary == L::START).then_some(L::START)),
        }
        self.entries.push(Entry { symbol, boundary, exits, callers: Vec::new(), states });
        Ok(id)
    }

    /// Finds the exits of every entry that the start leads to.
    fn explore(&mut self) -> Result<()> {
        let mut seen = FxHashSet::default();
        while let Some((id, node, boundary)) = self.reached.pop() {
            self.lexer.work().spend_ticks(8)?;
            match *self.outline.graph.node(node) {
                _ if !seen.insert((id, node, boundary)) => {}
                Node::Call { symbol, next } => {
                    let callee = self.entry(symbol, boundary)?;
                    let callee = &mut self.entries[callee];
                    callee.callers.push((id, next));
                    self.reached.extend(callee.exits.iter().map(|&exit| (id, next, exit)));
                }
                Node::Accept if self.entries[id].exits.contains(&boundary) => {}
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

    fn variant(&mut self, id: usize, exit: L::Boundary) -> Result<SymbolId> {
        if let Some(&known) = self.variants.get(&(id, exit)) {
            return Ok(known);
        }
        let entry = &self.entries[id];
        let original = self.outline.graph.symbol(entry.symbol);
        let variant = match original.kind {
            Kind::Rule => {
                let rule = self.builder.rule(&original.name)?;
                self.builder.graph.symbols[rule as usize].mark.clone_from(&original.mark);
                self.undefined.push((rule, id, exit));
                rule
            }
            Kind::Text { token_limit } => {
                self.lexer.work().spend_ticks(2 * entry.states.len())?;
                let states = Vec::from_iter(entry.states.iter().map(|state| {
                    let end = state.exit.filter(|end| end.boundary == exit);
                    AutomatonState {
                        accepting: end.is_some_and(|end| end.unless.is_none()),
                        accepting_unless: end.and_then(|end| end.unless),
                        ..state.moves.clone()
                    }
                }));
                if token_limit.is_some() || self.lexer.is_distinct(entry.symbol) {
                    self.builder.distinct_automaton(&original.name, &states, token_limit)?
                } else {
                    self.builder.automaton(&original.name, states)?
                }
            }
            _ => {
                self.builder.declare(original.name.clone(), original.kind.clone(), Node::Accept)?
            }
        };
        self.variants.insert((id, exit), variant);
        Ok(variant)
    }

    /// Copies the nodes of an entry's rule, once for each boundary that they are reached at.
    fn define(&mut self, rule: SymbolId, id: usize, exit: L::Boundary) -> Result<()> {
        let graph = &self.outline.graph;
        let mut copies = Copies::new(rule);
        let Entry { symbol, boundary, .. } = self.entries[id];
        let start = copies.of((graph.symbol(symbol).start, boundary), &mut self.builder)?;
        self.builder.set_start(rule, start);
        while let Some((copy, (node, boundary))) = copies.pending.pop() {
            let mut ways = Ways::new();
            match *graph.node(node) {
                Node::Accept => ways.extend((boundary == exit).then_some(Node::Accept)),
                Node::Call { symbol, next } => {
                    let callee = self.entry(symbol, boundary)?;
                    for index in 0..self.entries[callee].exits.len() {
                        let exit = self.entries[callee].exits[index];
                        let next = copies.of((next, exit), &mut self.builder)?;
                        ways.push(Node::Call { symbol: self.variant(callee, exit)?, next });
                    }
                }
                ref fork => {
                    let branches = fork.successors().iter();
                    let branches = branches.map(|&b| copies.of((b, boundary), &mut self.builder));
                    ways.push(Node::Fork(branches.collect::<Result<_>>()?));
                }
            }
            copies.define(copy, ways, &mut self.builder)?;
        }
        Ok(())
    }

    /// Adds the rules that only the conditions leave barren to the outline's warnings.
    fn warn_of_barren_rules(&mut self) {
        let mut has_exit = BTreeMap::<&str, bool>::new();
        for entry in &self.entries {
            let symbol = self.outline.graph.symbol(entry.symbol);
            if matches!(symbol.kind, Kind::Rule) && !symbol.name.is_empty() {
                *has_exit.entry(&symbol.name).or_default() |= !entry.exits.is_empty();
            }
        }
        let barren = has_exit.into_iter().filter(|(_, has_exit)| !has_exit);
        self.builder.warnings.clone_from(&self.outline.warnings);
        self.builder.warnings.extend(barren.map(|(name, _)| barren_warning(name)));
    }

    fn into_variants(mut self, root: SymbolId) -> Variants {
        let (mut originals, mut terminals) = (FxHashMap::default(), BTreeMap::<_, Vec<_>>::new());
        for entry in &self.entries {
            let symbol = self.outline.graph.symbol(entry.symbol);
            if matches!(symbol.kind, Kind::Text { .. }) && !symbol.name.is_empty() {
                terminals.entry(symbol.name.clone()).or_default();
            }
        }
        for (&(entry, _), &variant) in &self.variants {
            let original = self.entries[entry].symbol;
            originals.insert(variant, original);
            if let Some(variants) = terminals.get_mut(&self.outline.graph.symbol(original).name) {
                variants.push(variant);
            }
        }
        self.builder.work = *self.lexer.work();
        Variants { builder: self.builder, root, originals, terminals }
    }
}

/// The ways on from one node.
pub(super) type Ways = SmallVec<[Node; 4]>;

/// The nodes of a new rule, one for each place that a search has reached.
pub(super) struct Copies<P> {
    rule: SymbolId,
    nodes: FxHashMap<P, NodeId>,
    /// Those that are still to be defined.
    pub pending: Vec<(NodeId, P)>,
}

impl<P: Clone + Eq + Hash> Copies<P> {
    pub fn new(rule: SymbolId) -> Self {
        let nodes = FxHashMap::with_capacity_and_hasher(24, Default::default());
        Self { rule, nodes, pending: Vec::new() }
    }

    pub fn of(&mut self, place: P, builder: &mut Builder) -> Result<NodeId> {
        if let Some(&known) = self.nodes.get(&place) {
            return Ok(known);
        }
        let node = builder.push(self.rule, Node::Fork(Branches::new()))?;
        self.pending.push((node, place.clone()));
        self.nodes.insert(place, node);
        Ok(node)
    }

    /// Makes a node go on in any one of these ways.
    pub fn define(&self, node: NodeId, mut ways: Ways, builder: &mut Builder) -> Result<()> {
        let only = if ways.len() == 1 { ways.pop() } else { None };
        let branches = ways.into_iter().map(|way| builder.push(self.rule, way));
        let branches = branches.collect::<Result<_>>()?;
        builder.set_node(node, only.unwrap_or(Node::Fork(branches)));
        Ok(())
    }
}
