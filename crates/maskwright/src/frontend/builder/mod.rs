//! Turns parts into a network, making a terminal of each regular stretch of a rule.
//!
//! In `pair ::= [a-z]+ "=" value`, the stretch `[a-z]+ "="` becomes one terminal, and `pair` a rule
//! that calls it and then `value`. The graph never outgrows the limit on compile work.

mod embed;
pub(crate) mod free_text;
pub(crate) mod lift;
pub(crate) mod numbering;
pub(crate) mod part;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use self::part::{Part, Shape};
use crate::Grammar;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::limits::Limits;
use crate::base::work::{Task, Work};
use crate::language::CharSet;
use crate::recognizer::earley::ContextFree;
use crate::recognizer::network::tokens::TokenChoice;
use crate::recognizer::network::{
    Branches, Class, Graph, Kind, Mark, Network, Node, NodeId, SpecialTokens, Symbol, SymbolId,
    Unless,
};

/// Building and analysing a node takes about this many units of work.
const WORK_PER_NODE: usize = 4;

/// Each is a class of characters, and the state that it leads to.
pub(crate) type Edges = SmallVec<[(u32, u32); 2]>;

/// One state of an automaton over characters. State 0 is the start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AutomatonState {
    /// A class from [`Builder::class`], and the state that it leads to.
    pub edges: Edges,
    /// States that are reached without reading anything.
    pub jumps: Branches,
    pub accepting: bool,
    /// The terminal may end here on a condition. Never for the start.
    pub accepting_unless: Option<Unless>,
}

pub(crate) struct Builder {
    pub(super) graph: Graph,
    pub limits: Limits,
    /// For work that leaves no nodes to count.
    pub work: Work,
    pub warnings: Vec<Warning>,
    /// Whether any special token may stand for its name in all text, and not only in markers. That
    /// is what XGrammar does, so a structural tag sets it before it builds anything.
    pub special_tokens_in_text: bool,
    /// How many grammars deep the embedded ones go.
    pub(super) depth: usize,
    classes: FxHashMap<(CharSet, SpecialTokens), u32>,
    /// By address. Holding the part keeps the address from being reused.
    terminals: FxHashMap<usize, (Part, SymbolId)>,
    literals: FxHashMap<(Box<str>, bool), SymbolId>,
    automata: FxHashMap<Vec<AutomatonState>, SymbolId>,
    /// By address, like `terminals`.
    pub(super) embedded: FxHashMap<usize, (Grammar, Part)>,
}

impl Builder {
    pub fn new(limits: Limits) -> Self {
        Self {
            graph: Graph::default(),
            limits,
            work: Work::new(limits.compile_work, Task::CompileGrammar),
            warnings: Vec::new(),
            special_tokens_in_text: false,
            depth: 0,
            classes: FxHashMap::default(),
            terminals: FxHashMap::default(),
            literals: FxHashMap::default(),
            automata: FxHashMap::default(),
            embedded: FxHashMap::default(),
        }
    }

    /// A rule that produces nothing until it is defined. Only a named one is ever reported.
    pub fn rule(&mut self, name: &str) -> Result<SymbolId> {
        self.declare(name.into(), Kind::Rule, Node::Fork(Branches::new()))
    }

    pub fn define(&mut self, rule: SymbolId, body: &Part) -> Result<()> {
        let accept = self.push(rule, Node::Accept)?;
        let start = self.emit(body, rule, accept)?;
        self.set_start(rule, start);
        Ok(())
    }

    /// A rule with no name, so that using `body` twice does not copy it.
    pub fn shared(&mut self, body: &Part) -> Result<SymbolId> {
        let rule = self.rule("")?;
        self.define(rule, body).map(|()| rule)
    }

    pub fn tokens(&mut self, choice: TokenChoice) -> Result<SymbolId> {
        self.declare(choice.to_string().into(), Kind::Tokens(Arc::new(choice)), Node::Accept)
    }

    /// An empty rule that says where a capture starts or ends.
    pub fn mark(&mut self, mark: Mark) -> Result<SymbolId> {
        let symbol = self.declare("".into(), Kind::Rule, Node::Accept)?;
        self.graph.symbols[symbol as usize].mark = Some(Arc::new(mark));
        Ok(symbol)
    }

    /// The id of a class of characters, which may be one of a marker's.
    pub fn class(&mut self, set: CharSet, in_marker: bool) -> u32 {
        self.class_with(set, if in_marker { SpecialTokens::InMarker } else { SpecialTokens::None })
    }

    fn class_with(&mut self, set: CharSet, mut special_tokens: SpecialTokens) -> u32 {
        if self.special_tokens_in_text && special_tokens == SpecialTokens::None {
            special_tokens = SpecialTokens::Any;
        }
        *self.classes.entry((set, special_tokens)).or_insert_with_key(|(set, _)| {
            self.graph.classes.push(Class::new(set.clone(), special_tokens));
            self.graph.classes.len() as u32 - 1
        })
    }

    /// A terminal given as an automaton, which need not be deterministic or trim.
    pub fn automaton(&mut self, name: &str, states: Vec<AutomatonState>) -> Result<SymbolId> {
        if let Some(&known) = self.automata.get(&states) {
            return Ok(known);
        }
        let symbol = self.distinct_automaton(name, &states, None)?;
        self.automata.insert(states, symbol);
        Ok(symbol)
    }

    /// [`Builder::automaton`], but a new symbol even if an equal one exists.
    pub fn distinct_automaton(
        &mut self,
        name: &str,
        states: &[AutomatonState],
        token_limit: Option<u32>,
    ) -> Result<SymbolId> {
        let symbol = self.declare(name.into(), Kind::Text { token_limit }, Node::Accept)?;
        let accept = self.graph.symbol(symbol).start;
        // A placeholder for each state, so that state `n` is node `first + n`.
        let first = accept + 1;
        for _ in states {
            self.push(symbol, Node::Accept)?;
        }
        for (id, state) in (first..).zip(states) {
            let mut branches: Branches = state.jumps.iter().map(|next| first + next).collect();
            branches.extend(state.accepting.then_some(accept));
            if let Some(condition) = state.accepting_unless {
                let accept_on_condition = self.push(symbol, Node::Accept)?;
                self.graph.conditions.insert(accept_on_condition, condition);
                branches.push(accept_on_condition);
            }
            // Most states of a keyword have one edge and nothing else, and need no fork.
            if let ([], &[(class, next)]) = (&branches[..], &state.edges[..]) {
                self.set_node(id, Node::Char { class, next: first + next });
                continue;
            }
            for &(class, next) in &state.edges {
                branches.push(self.push(symbol, Node::Char { class, next: first + next })?);
            }
            self.set_node(id, Node::Fork(branches));
        }
        self.set_start(symbol, first);
        Ok(symbol)
    }

    /// [`Builder::embed`], keeping the grammar's warnings.
    pub fn embed_with_warnings(&mut self, name: &str, grammar: &Grammar) -> Result<Part> {
        let known = self.embedded.len();
        let part = self.embed(name, grammar)?;
        if self.embedded.len() > known {
            self.warnings.extend_from_slice(&grammar.warnings);
        }
        Ok(part)
    }

    pub fn into_grammar(mut self, whole: &Part) -> Result<Grammar> {
        let root = self.shared(whole)?;
        self.finish(root).map(ContextFree::grammar)
    }

    pub fn finish(self, root: SymbolId) -> Result<Network> {
        let mut network = Network::new(self.graph, root, self.limits)?;
        network.warnings.splice(..0, self.warnings);
        let work = self.limits.compile_work.saturating_sub(self.work.left());
        Ok(Network { depth: self.depth, work, ..network })
    }

    pub fn push(&mut self, owner: SymbolId, node: Node) -> Result<NodeId> {
        self.reserve(1)?;
        self.graph.nodes.push(node);
        self.graph.owners.push(owner);
        Ok(self.graph.nodes.len() as NodeId - 1)
    }

    pub fn set_node(&mut self, id: NodeId, node: Node) {
        self.graph.nodes[id as usize] = node;
    }

    pub fn set_start(&mut self, symbol: SymbolId, start: NodeId) {
        self.graph.symbols[symbol as usize].start = start;
    }

    /// Fails if this many more nodes would be too many.
    pub fn reserve(&self, nodes: usize) -> Result<()> {
        let limit = (self.limits.compile_work / WORK_PER_NODE).min(u32::MAX as usize / 2);
        if self.graph.nodes.len().saturating_add(nodes) <= limit {
            return Ok(());
        }
        let message = format!("the grammar unrolls to more than {limit} states");
        Err(Error::new(ErrorKind::Limit, message).with_help("lower its counted repeats"))
    }

    pub fn declare(&mut self, name: Arc<str>, kind: Kind, start: Node) -> Result<SymbolId> {
        let symbol = self.graph.symbols.len() as SymbolId;
        let start = self.push(symbol, start)?;
        self.graph.symbols.push(Symbol { name, kind, start, mark: None });
        Ok(symbol)
    }

    /// The terminal for a regular part. It takes its name from the rule that first uses it.
    fn terminal(&mut self, part: &Part, user: SymbolId) -> Result<SymbolId> {
        let literal = match part.shape() {
            Shape::Text { text, marker } => Some((text.clone(), *marker)),
            _ => None,
        };
        let known = match &literal {
            Some(literal) => self.literals.get(literal),
            None => self.terminals.get(&part.address()).map(|known| &known.1),
        };
        if let Some(&symbol) = known {
            return Ok(symbol);
        }
        self.reserve(part.size())?;
        let name = self.graph.symbol(user).name.clone();
        let symbol = self.declare(name, Kind::Text { token_limit: None }, Node::Accept)?;
        let start = self.emit(part, symbol, self.graph.symbol(symbol).start)?;
        self.set_start(symbol, start);
        self.literals.extend(literal.map(|literal| (literal, symbol)));
        self.terminals.insert(part.address(), (part.clone(), symbol));
        Ok(symbol)
    }

    /// Adds nodes that match `part` and go on to `next`, and returns the first of them.
    fn emit(&mut self, part: &Part, owner: SymbolId, next: NodeId) -> Result<NodeId> {
        let in_rule = matches!(self.graph.symbol(owner).kind, Kind::Rule);
        let node = match part.shape() {
            Shape::Symbol(symbol) => Node::Call { symbol: *symbol, next },
            _ if in_rule && part.is_regular() => {
                Node::Call { symbol: self.terminal(part, owner)?, next }
            }
            Shape::Class(set) => Node::Char { class: self.class(set.clone(), false), next },
            Shape::Text { text, marker } => return self.emit_text(text, *marker, owner, next),
            Shape::Lifted(body) => return self.emit(body, owner, next),
            Shape::Repeat { body, min, max } => {
                return self.emit_repeat(body, (*min, *max), owner, next);
            }
            Shape::Sequence(parts) => {
                let runs = parts.chunk_by(|a, b| in_rule && merges(a) && merges(b));
                return runs.rev().try_fold(next, |next, run| {
                    self.emit(&Part::sequence(run.iter().cloned()), owner, next)
                });
            }
            Shape::Choice(parts) => {
                // The regular branches of a rule's choice become one terminal between them.
                let (merged, mut parts): (Vec<_>, Vec<_>) =
                    parts.iter().cloned().partition(|part| in_rule && merges(part));
                parts.extend((!merged.is_empty()).then(|| Part::choice(merged)));
                let branches = parts.iter().map(|part| self.emit(part, owner, next));
                Node::Fork(branches.collect::<Result<_>>()?)
            }
        };
        self.push(owner, node)
    }

    fn emit_text(
        &mut self,
        text: &str,
        marker: bool,
        owner: SymbolId,
        next: NodeId,
    ) -> Result<NodeId> {
        if marker {
            self.graph.markers.insert(text);
        }
        text.chars().rev().try_fold(next, |next, character| {
            let class = self.class(CharSet::single(character), marker);
            self.push(owner, Node::Char { class, next })
        })
    }

    fn emit_repeat(
        &mut self,
        body: &Part,
        (min, max): (u32, Option<u32>),
        owner: SymbolId,
        exit: NodeId,
    ) -> Result<NodeId> {
        let copies = max.unwrap_or(min);
        self.reserve(copies as usize)?;
        // Each copy of a body such as `(key ":" value)` is then one call, not the whole body.
        let is_compound = !body.is_regular() && !matches!(body.shape(), Shape::Symbol(_));
        let body = &if copies > 1 && is_compound {
            Part::symbol(self.shared(body)?)
        } else {
            body.clone()
        };
        // Built from the end backwards: the loop, the optional copies, then the required ones.
        let (mut next, mut required) = (exit, min);
        if max.is_none() {
            let again = self.push(owner, Node::Accept)?;
            let first = self.emit(body, owner, again)?;
            self.set_node(again, Node::Fork(smallvec![first, exit]));
            (next, required) = if min == 0 { (again, 0) } else { (first, min - 1) };
        }
        for _ in min..copies {
            let first = self.emit(body, owner, next)?;
            next = self.push(owner, Node::Fork(smallvec![first, exit]))?;
        }
        (0..required).try_fold(next, |next, _| self.emit(body, owner, next))
    }
}

/// Whether a part should share a terminal with its neighbours. A named loop, such as
/// a string, stays apart: its masks are costly, and then serve every rule that uses it.
fn merges(part: &Part) -> bool {
    part.is_regular() && !(part.loops() && matches!(part.shape(), Shape::Lifted(_)))
}
