//! A compiled grammar: one automaton for each symbol, all in one graph.
//!
//! A rule's nodes call symbols, and a terminal's nodes read characters. For
//! `list ::= "[" list* "]"` the graph is
//!
//! ```text
//! list:  Call(open) ─▶ Fork ─▶ Call(close) ─▶ Accept      open:   Char('[') ─▶ Accept
//!                      ▲  │                               close:  Char(']') ─▶ Accept
//!                      │  ▼
//!                   Call(list)
//! ```
//!
//! In a [`Network`], every node that can be reached can also finish. That is why the parser never
//! meets a dead end.

pub(crate) mod analysis;
pub(crate) mod embedded;
pub(crate) mod end_tokens;
pub(crate) mod tokens;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::embedded::Embedded;
use self::tokens::TokenChoice;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::limits::Limits;
use crate::language::CharSet;

pub(crate) type NodeId = u32;
pub(crate) type SymbolId = u32;
pub(crate) type Branches = SmallVec<[NodeId; 4]>;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// Reads one character of a class. Only terminals have these.
    Char { class: u32, next: NodeId },
    /// Reads a whole symbol. Only rules have these.
    Call { symbol: SymbolId, next: NodeId },
    /// Goes on at any one of its branches. With none, it is a dead end.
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
    /// For tokens and embedded languages, which are matched elsewhere, this is the `Accept` node.
    pub start: NodeId,
    pub mark: Option<Arc<Mark>>,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Rule,
    /// A terminal. Once it has taken `token_limit` tokens, it must end by its shortest way.
    Text {
        token_limit: Option<u32>,
    },
    /// One whole token.
    Tokens(Arc<TokenChoice>),
    /// A text of a language that has a recogniser of its own, such as a JSON Schema.
    Embedded(Embedded),
}

/// Where a capture starts or ends. It is carried by an empty rule, so it changes no mask.
pub(crate) enum Mark {
    Open,
    /// With the capture's name.
    Close(Arc<str>),
}

/// A condition on the end of a terminal: the next byte must not be one of `bytes`. It keeps a
/// name from ending in the middle of a word, without a copy of each rule for "after a name".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unless {
    /// ASCII only.
    pub bytes: ByteSet,
    /// A byte outside `bytes` that the grammar ignores there, so that the terminal can always end.
    pub separator: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub set: CharSet,
    pub special_tokens: SpecialTokens,
    pub first_bytes: ByteSet,
}

/// Which special tokens may be read through a class, as the characters of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SpecialTokens {
    None,
    /// The class is a character of a marker. Any token whose name is in a marker may, and so may
    /// an end token, if that completes the output.
    InMarker,
    /// Any but an end token, as in the free text of a structural tag.
    Any,
}

pub(crate) const ASCII: ByteSet = ByteSet::range(0, 0x7F);

/// The first byte of each member, and perhaps of some non-ASCII others.
pub(crate) fn first_bytes(set: &CharSet) -> ByteSet {
    const NEVER_FIRST: ByteSet = ByteSet::range(0x80, 0xC1);
    let first = |character: char| character.encode_utf8(&mut [0; 4]).as_bytes()[0];
    let ranges = set.ranges().iter().map(|&(low, high)| ByteSet::range(first(low), first(high)));
    ranges.fold(ByteSet::EMPTY, |all, range| all | range) & !NEVER_FIRST
}

impl Class {
    pub fn new(set: CharSet, special_tokens: SpecialTokens) -> Self {
        Self { first_bytes: first_bytes(&set), set, special_tokens }
    }

    /// The first range of members, as code points, cut to `low..=high`.
    pub fn within(&self, low: u32, high: u32) -> Option<(u32, u32)> {
        let ranges = self.set.ranges();
        let &(first, last) = ranges.get(ranges.partition_point(|range| (range.1 as u32) < low))?;
        (first as u32 <= high).then(|| (low.max(first as u32), high.min(last as u32)))
    }
}

/// The texts of a grammar's markers, in which a special token may stand for its name.
#[derive(Clone, Default)]
pub(crate) struct Markers {
    /// With a NUL after each.
    joined: String,
    /// PERF: every GBNF literal is a marker, and a vocabulary can have thousands of special
    /// tokens. These rule out nearly every name without a search.
    bytes: ByteSet,
    longest: usize,
}

impl Markers {
    pub fn insert(&mut self, text: &str) {
        self.joined.extend([text, "\0"]);
        self.bytes |= text.bytes().collect();
        self.longest = self.longest.max(text.len());
    }

    pub fn extend(&mut self, other: &Self) {
        self.joined.push_str(&other.joined);
        self.bytes |= other.bytes;
        self.longest = self.longest.max(other.longest);
    }

    /// Whether some marker has `name` in it.
    pub fn mention(&self, name: &[u8]) -> bool {
        (1..=self.longest).contains(&name.len())
            && name.iter().all(|&byte| self.bytes.contains(byte))
            && str::from_utf8(name).is_ok_and(|name| self.joined.contains(name))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// The symbol that each node belongs to.
    pub owners: Vec<SymbolId>,
    pub symbols: Vec<Symbol>,
    pub classes: Vec<Class>,
    pub markers: Markers,
    /// The `Accept` nodes of terminals that hold only on a condition.
    pub conditions: FxHashMap<NodeId, Unless>,
}

impl Graph {
    #[inline]
    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    #[inline]
    pub fn owner(&self, node: NodeId) -> SymbolId {
        self.owners[node as usize]
    }

    #[inline]
    pub fn symbol(&self, symbol: SymbolId) -> &Symbol {
        &self.symbols[symbol as usize]
    }

    #[inline]
    pub fn is_rule(&self, symbol: SymbolId) -> bool {
        matches!(self.symbol(symbol).kind, Kind::Rule)
    }

    /// Whether some class takes any special token.
    pub fn takes_any_special_token(&self) -> bool {
        self.classes.iter().any(|class| class.special_tokens == SpecialTokens::Any)
    }

    /// Cuts every node that cannot finish or be reached, and says which symbols are left.
    fn prune(&mut self, root: SymbolId, distances: &[u32]) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        let mut pending = vec![self.symbol(root).start];
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut reached[node as usize], true) {
                continue;
            }
            // Any other node that can finish has only successors that can, so it is enough to cut
            // the branches of forks.
            let can_finish = |node: &NodeId| distances[*node as usize] != analysis::NEVER;
            match &mut self.nodes[node as usize] {
                Node::Fork(branches) => branches.retain(|branch| can_finish(branch)),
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
    /// Whether it may be empty.
    pub nullable: bool,
    /// The bytes that it may start with.
    pub first: ByteSet,
    /// The bytes that may come after it, in any context.
    pub follow: ByteSet,
}

pub(crate) struct Network {
    pub graph: Graph,
    pub root: SymbolId,
    pub facts: Vec<Facts>,
    /// A character, a whole token and an embedded text each count as 1.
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
        let neighbours = analysis::first_and_follow(&graph, &nullable);
        let facts = (0..graph.symbols.len())
            .map(|symbol| Facts {
                used: used[symbol],
                nullable: nullable[symbol],
                first: neighbours.first[symbol],
                follow: neighbours.follow[symbol],
            })
            .collect();
        Ok(Self { graph, root, facts, distances, limits, warnings, depth: 0, work: 0 })
    }

    #[inline]
    pub fn facts(&self, symbol: SymbolId) -> &Facts {
        &self.facts[symbol as usize]
    }
}

pub(crate) fn barren_warning(rule: &str) -> Warning {
    Warning::new(rule, "this rule can produce nothing, so whatever needs it is left out")
}
