//! A compiled grammar: one automaton for each symbol, all in one graph.
//!
//! A rule's nodes call symbols, and a terminal's nodes read characters. In a
//! [`Network`], every node that can be reached can also finish.

pub(crate) mod analysis;
pub(crate) mod tokens;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use self::tokens::TokenChoice;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::limits::Limits;
use crate::language::CharSet;
use crate::recognizer::json;

pub(crate) type NodeId = u32;
pub(crate) type SymbolId = u32;
pub(crate) type Branches = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Char {
        class: u32,
        next: NodeId,
    },
    Call {
        symbol: SymbolId,
        next: NodeId,
    },
    /// With no branches, a dead end.
    Fork(Branches),
    /// The end of the symbol that owns the node.
    Accept,
}

impl Node {
    pub fn successors(&self) -> &[NodeId] {
        match self {
            Self::Char { next, .. } | Self::Call { next, .. } => std::slice::from_ref(next),
            Self::Fork(branches) => branches,
            Self::Accept => &[],
        }
    }
}

#[derive(Clone)]
pub(crate) struct Symbol {
    pub name: Arc<str>,
    pub kind: Kind,
    /// For tokens and guests, which are matched elsewhere, this is the `Accept` node.
    pub start: NodeId,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Rule,
    /// A terminal, which may have to end after some number of tokens.
    Text {
        token_limit: Option<u32>,
    },
    /// One whole token.
    Tokens(Arc<TokenChoice>),
    Guest(Arc<json::Schema>),
}

#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub set: CharSet,
    /// Whether the name of a special token may pass through it.
    pub marker: bool,
    pub first_bytes: ByteSet,
}

pub(crate) const ASCII: ByteSet = ByteSet::range(0, 0x7F);

/// The first byte of each member, and perhaps of some non-ASCII others.
pub(crate) fn first_bytes(set: &CharSet) -> ByteSet {
    let first = |character: char| character.encode_utf8(&mut [0; 4]).as_bytes()[0];
    let ranges = set.ranges().iter().map(|&(low, high)| ByteSet::range(first(low), first(high)));
    ranges.fold(ByteSet::EMPTY, |all, range| all | range) & !const { ByteSet::range(0x80, 0xC1) }
}

impl Class {
    pub fn new(set: CharSet, marker: bool) -> Self {
        Self { first_bytes: first_bytes(&set), set, marker }
    }

    /// The first range of members, as code points, cut to `low..=high`.
    pub fn within(&self, low: u32, high: u32) -> Option<(u32, u32)> {
        let ranges = self.set.ranges();
        let &(first, last) = ranges.get(ranges.partition_point(|range| (range.1 as u32) < low))?;
        (first as u32 <= high).then(|| (low.max(first as u32), high.min(last as u32)))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// The symbol that each node belongs to.
    pub owners: Vec<SymbolId>,
    pub symbols: Vec<Symbol>,
    pub classes: Vec<Class>,
    /// The texts in which special tokens may stand.
    pub markers: FxHashSet<Box<str>>,
}

impl Graph {
    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    pub fn owner(&self, node: NodeId) -> SymbolId {
        self.owners[node as usize]
    }

    pub fn symbol(&self, symbol: SymbolId) -> &Symbol {
        &self.symbols[symbol as usize]
    }

    /// Cuts every node that cannot finish or be reached, and says which symbols are left.
    fn prune(&mut self, root: SymbolId, distances: &[u32]) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        let mut pending = vec![self.symbol(root).start];
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut reached[node as usize], true) {
                continue;
            }
            let is_live = |node: &NodeId| distances[*node as usize] != analysis::NEVER;
            match &mut self.nodes[node as usize] {
                Node::Fork(branches) => branches.retain(|branch| is_live(branch)),
                Node::Call { symbol, .. } => pending.push(self.symbols[*symbol as usize].start),
                _ => {}
            }
            pending.extend(self.node(node).successors());
        }
        for (node, _) in self.nodes.iter_mut().zip(&reached).filter(|(_, reached)| !**reached) {
            *node = Node::Fork(Branches::new());
        }
        self.symbols.iter().map(|symbol| reached[symbol.start as usize]).collect()
    }
}

/// What the parser needs to know of a symbol.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// Whether any output passes through it.
    pub used: bool,
    pub nullable: bool,
    /// Symbols share a group if each can start with the other; callers have higher groups.
    pub group: u32,
    pub first: ByteSet,
    /// The bytes that may come after it, in any context.
    pub follow: ByteSet,
}

pub(crate) struct Network {
    pub graph: Graph,
    pub root: SymbolId,
    pub facts: Vec<Facts>,
    /// In characters, whole tokens and guests.
    pub distances: Arc<analysis::Distances>,
    pub limits: Limits,
    pub warnings: Vec<Warning>,
    /// How many grammars deep it is composed.
    pub depth: usize,
    /// The work that compiling it took, leaving out its nodes.
    pub work: usize,
}

impl Network {
    /// `root` must be a rule.
    pub fn new(mut graph: Graph, root: SymbolId, limits: Limits) -> Result<Self> {
        let distances = Arc::new(analysis::Distances::new(
            &graph,
            |class| if graph.classes[class as usize].set.is_empty() { analysis::NEVER } else { 1 },
            |_| 1,
        ));
        let distance = |symbol: &Symbol| distances.lengths[symbol.start as usize];
        let barren = (graph.symbols.iter())
            .filter(|symbol| matches!(symbol.kind, Kind::Rule) && !symbol.name.is_empty())
            .filter(|symbol| distance(symbol) == analysis::NEVER)
            .map(|symbol| &*symbol.name);
        if distance(graph.symbol(root)) == analysis::NEVER {
            let names: Vec<String> = barren.take(8).map(|name| format!("`{name}`")).collect();
            let message = match names.as_slice() {
                [] => "the grammar can produce nothing".to_owned(),
                _ => format!("the grammar can produce nothing: {} never ends", names.join(", ")),
            };
            return Err(Error::new(ErrorKind::Unsatisfiable, message));
        }
        let warnings = barren.map(barren_warning).collect();
        let nullable: Vec<bool> =
            graph.symbols.iter().map(|symbol| distance(symbol) == 0).collect();

        let used = graph.prune(root, &distances.lengths);
        let groups = analysis::left_corner_groups(&graph, &nullable);
        let facts = (analysis::first_and_follow(&graph, &nullable).into_iter().enumerate())
            .map(|(symbol, (first, follow))| Facts {
                used: used[symbol],
                nullable: nullable[symbol],
                group: groups[symbol],
                first,
                follow,
            })
            .collect();
        Ok(Self { graph, root, facts, distances, limits, warnings, depth: 0, work: 0 })
    }

    pub fn facts(&self, symbol: SymbolId) -> &Facts {
        &self.facts[symbol as usize]
    }
}

pub(crate) fn barren_warning(rule: &str) -> Warning {
    Warning::new(rule, "this rule can produce nothing, so whatever needs it is left out")
}
