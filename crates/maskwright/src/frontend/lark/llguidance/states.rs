//! The rules as deterministic automata over symbols, so that all that may come at a place is in
//! one state.
//!
//! In `start: a | b`, `a: "x" NAME` and `b: "x" "if"`, the state after `"x"` expects both `NAME`
//! and `"if"`. To get there, the rules that are not recursive are copied into their callers, and
//! direct left recursion becomes a loop. The other rules stay calls.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::races::{Races, Rivalry};
use super::terminals::{PatternId, Terminals};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::lark::syntax::{OUTERMOST, ScopeId};
use crate::recognizer::network::analysis::components;
use crate::recognizer::network::{Graph, Kind, Network, Node, NodeId, SymbolId};

pub(super) type StateId = usize;
/// An index into [`States::rules`].
pub(super) type RuleId = usize;

pub(super) const ROOT: RuleId = 0;

/// What a rule has just read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Arrival {
    Nothing,
    /// A terminal, a token or a schema.
    Leaf(ScopeId),
    /// A text of this rule, which was not empty.
    Rule(RuleId),
    /// An empty text, since it was in this state.
    Empty(StateId),
}

#[derive(Clone, Copy)]
pub(super) enum Label {
    Leaf(SymbolId),
    /// Those texts of a terminal that give one of [`States::ties`].
    Tied(SymbolId, usize),
    Rule(RuleId),
    /// The empty text of the terminals that have one, at the start of the output. To llguidance
    /// that is a first terminal like any other, so ignored text may follow it.
    EmptyFirst,
    /// The empty text of a rule, or a mark.
    Empty(SymbolId),
}

pub(super) struct State {
    pub rule: RuleId,
    pub arrival: Arrival,
    pub edges: Vec<(Label, StateId)>,
    pub is_accepting: bool,
    /// Whether the text so far might have been read another way too, which would expect more.
    pub may_have_twin: bool,
}

/// Of some terminals that have texts in common, those that a text matches.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Tie {
    pub among: Vec<PatternId>,
    pub winners: Vec<PatternId>,
}

pub(super) struct Rule {
    pub scope: ScopeId,
    pub start: StateId,
}

pub(super) struct States<'a> {
    pub network: &'a Network,
    pub states: Vec<State>,
    pub rules: Vec<Rule>,
    pub ties: Vec<Tie>,
    scopes: &'a FxHashMap<SymbolId, ScopeId>,
    terminals: &'a Terminals,
}

/// A node, under the calls that were copied on the way to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Item {
    node: NodeId,
    /// An index into `Search::callers`.
    caller: Option<u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    rule: RuleId,
    arrival: Arrival,
    /// Each symbol that may come, with where it leads. In ascending order.
    calls: Rc<[(SymbolId, Item)]>,
    is_accepting: bool,
    may_have_twin: bool,
}

impl<'a> States<'a> {
    pub fn new(
        network: &'a Network,
        scopes: &'a FxHashMap<SymbolId, ScopeId>,
        terminals: &'a Terminals,
        races: &mut Races<'_>,
    ) -> Result<Self> {
        let mut all = Self {
            network,
            states: Vec::new(),
            rules: Vec::new(),
            ties: Vec::new(),
            scopes,
            terminals,
        };
        let mut search = Search::new(network);
        all.rule(network.root, OUTERMOST, &mut search, &mut races.work)?;
        while let Some(key) = search.keys.list.get(all.states.len()).cloned() {
            let edges = all.edges(&key, &mut search, races)?;
            let Key { rule, arrival, is_accepting, may_have_twin, .. } = key;
            all.states.push(State { rule, arrival, edges, is_accepting, may_have_twin });
        }
        Ok(all)
    }

    /// The first state at the same place in the text.
    pub fn place(&self, id: StateId) -> StateId {
        if let Arrival::Empty(first) = self.states[id].arrival { first } else { id }
    }

    /// The scope of what was read last, if anything was.
    pub fn scope_before(&self, id: StateId) -> Option<ScopeId> {
        match self.states[self.place(id)].arrival {
            Arrival::Leaf(scope) => Some(scope),
            Arrival::Rule(rule) => Some(self.rules[rule].scope),
            Arrival::Nothing | Arrival::Empty(_) => None,
        }
    }

    pub fn leaf_scope(&self, symbol: SymbolId) -> ScopeId {
        let terminal = self.terminals.by_symbol.get(&symbol);
        terminal.map_or_else(|| self.scopes[&symbol], |terminal| terminal.scope)
    }

    fn rule(
        &mut self,
        symbol: SymbolId,
        callers_scope: ScopeId,
        search: &mut Search<'_>,
        work: &mut Work,
    ) -> Result<RuleId> {
        let rule = *search.rule_ids.entry(symbol).or_insert(self.rules.len());
        if rule == self.rules.len() {
            let item = Item { node: self.network.graph.symbol(symbol).start, caller: None };
            let start = search.state(rule, Arrival::Nothing, vec![item], false, work)?;
            let scope = self.scopes.get(&symbol).copied().unwrap_or(callers_scope);
            self.rules.push(Rule { scope, start });
        }
        Ok(rule)
    }

    fn edges(
        &mut self,
        key: &Key,
        search: &mut Search<'_>,
        races: &mut Races<'_>,
    ) -> Result<Vec<(Label, StateId)>> {
        let place = if let Arrival::Empty(first) = key.arrival { first } else { self.states.len() };
        let groups = || key.calls.chunk_by(|a, b| a.0 == b.0);
        let symbols = Vec::from_iter(groups().map(|group| group[0].0));
        let race = races.start(symbols.iter().filter_map(|&symbol| self.pattern(symbol)));
        let rivalry = races.rivalry(race)?;
        let is_tied = |symbol| self.pattern(symbol).is_some_and(|p| rivalry.tied.contains(&p));
        let tied = Vec::from_iter(symbols.iter().copied().filter(|&symbol| is_tied(symbol)));
        let mut overlapping = self.overlapping(&symbols);
        let mut edges = Vec::new();
        let splits_ties = self.may_split(&tied);
        if splits_ties {
            let may_have_twin = key.may_have_twin || tied.iter().any(|s| overlapping.contains(s));
            edges = self.tie_edges(key, &rivalry, may_have_twin, search, &mut races.work)?;
        } else {
            overlapping.extend(&tied);
        }
        for group in groups().filter(|group| !(splits_ties && tied.contains(&group[0].0))) {
            let (symbol, work) = (group[0].0, &mut races.work);
            let mut ways = Vec::new();
            if !self.network.graph.is_rule(symbol) {
                ways.push((Label::Leaf(symbol), Arrival::Leaf(self.leaf_scope(symbol))));
            } else if self.network.graph.symbol(symbol).mark.is_none() {
                let rule = self.rule(symbol, self.rules[key.rule].scope, search, work)?;
                ways.push((Label::Rule(rule), Arrival::Rule(rule)));
            }
            if self.network.facts(symbol).nullable {
                ways.push((Label::Empty(symbol), Arrival::Empty(place)));
            }
            let may_have_twin = key.may_have_twin || overlapping.contains(&symbol);
            for (label, arrival) in ways {
                let items = group.iter().map(|&(_, item)| item).collect();
                edges.push((label, search.state(key.rule, arrival, items, may_have_twin, work)?));
            }
        }
        let may_be_empty = |call: &&(SymbolId, Item)| {
            self.pattern(call.0).is_some_and(|p| self.terminals.patterns[p as usize].may_be_empty)
        };
        let items = Vec::from_iter(key.calls.iter().filter(may_be_empty).map(|&(_, item)| item));
        if place == self.rules[ROOT].start
            && !items.is_empty()
            && self.terminals.ignored[OUTERMOST].is_some()
        {
            let (arrival, work) = (Arrival::Leaf(OUTERMOST), &mut races.work);
            edges.push((
                Label::EmptyFirst,
                search.state(ROOT, arrival, items, key.may_have_twin, work)?,
            ));
        }
        Ok(edges)
    }

    fn pattern(&self, symbol: SymbolId) -> Option<PatternId> {
        Some(self.terminals.by_symbol.get(&symbol)?.pattern)
    }

    /// Whether to give these tied terminals an edge for each set of them that a text can match.
    /// PERF: that makes a terminal for "a name but none of these keywords", so a large grammar
    /// would have hundreds, each with its own masks.
    fn may_split(&self, tied: &[SymbolId]) -> bool {
        const MOST_PATTERNS: usize = 16;
        let is_plain = |symbol: &SymbolId| {
            let terminal = &self.terminals.by_symbol[symbol];
            terminal.is_plain() && terminal.scope == self.leaf_scope(tied[0])
        };
        !tied.is_empty()
            && self.terminals.patterns.len() <= MOST_PATTERNS
            && tied.iter().all(is_plain)
    }

    /// `if` is both `"if"` and a `NAME`, so after it the parser expects what follows either.
    fn tie_edges(
        &mut self,
        key: &Key,
        rivalry: &Rivalry,
        may_have_twin: bool,
        search: &mut Search<'_>,
        work: &mut Work,
    ) -> Result<Vec<(Label, StateId)>> {
        let mut edges = Vec::new();
        for winners in rivalry.outcomes.iter().filter(|winners| rivalry.tied.contains(&winners[0]))
        {
            let wins = |call: &&(SymbolId, Item)| {
                self.pattern(call.0).is_some_and(|p| winners.contains(&p))
            };
            let (symbols, items): (Vec<_>, _) = key.calls.iter().filter(wins).copied().unzip();
            let arrival = Arrival::Leaf(self.leaf_scope(symbols[0]));
            let target = search.state(key.rule, arrival, items, may_have_twin, work)?;
            edges.push((Label::Tied(symbols[0], self.ties.len()), target));
            self.ties.push(Tie {
                among: rivalry.tied.iter().copied().collect(),
                winners: winners.clone(),
            });
        }
        Ok(edges)
    }

    /// Those of a state's symbols whose text another might read too, leaving out ties between
    /// patterns. This decides only whether ignored text may end the output.
    fn overlapping(&self, symbols: &[SymbolId]) -> FxHashSet<SymbolId> {
        if symbols.len() < 2 || self.terminals.ignored.iter().all(Option::is_none) {
            return FxHashSet::default();
        } else if symbols.iter().any(|&symbol| self.network.facts(symbol).nullable) {
            return symbols.iter().copied().collect();
        }
        // It is enough that two may start with the same byte.
        let (mut of_patterns, mut of_others, mut shared) =
            (ByteSet::EMPTY, ByteSet::EMPTY, ByteSet::EMPTY);
        let mut patterns = FxHashSet::default();
        for &symbol in symbols {
            let first = self.network.facts(symbol).first;
            if self.pattern(symbol).is_some_and(|pattern| patterns.insert(pattern)) {
                of_patterns |= first;
            } else {
                shared |= of_others & first;
                of_others |= first;
            }
        }
        shared |= of_patterns & of_others;
        symbols
            .iter()
            .copied()
            .filter(|&s| !(self.network.facts(s).first & shared).is_empty())
            .collect()
    }
}

struct Search<'a> {
    graph: &'a Graph,
    /// The calls with which a rule starts with itself, and where each rule goes on after them.
    left_calls: FxHashSet<NodeId>,
    loops: FxHashMap<SymbolId, Vec<NodeId>>,
    is_copied: Vec<bool>,
    /// Where to go on once a copied rule ends.
    callers: Numbering<Item>,
    keys: Numbering<Key>,
    rule_ids: FxHashMap<SymbolId, RuleId>,
}

impl<'a> Search<'a> {
    fn new(network: &'a Network) -> Self {
        let graph = &network.graph;
        let left_calls = left_calls(graph);
        let mut loops = FxHashMap::<_, Vec<_>>::default();
        for &call in &left_calls {
            loops.entry(graph.owner(call)).or_default().extend(graph.node(call).successors());
        }
        Self {
            graph,
            is_copied: rules_to_copy(graph, &left_calls),
            left_calls,
            loops,
            callers: Numbering::default(),
            keys: Numbering::default(),
            rule_ids: FxHashMap::default(),
        }
    }

    /// The state of all the calls that these items reach without reading anything.
    fn state(
        &mut self,
        rule: RuleId,
        arrival: Arrival,
        mut pending: Vec<Item>,
        may_have_twin: bool,
        work: &mut Work,
    ) -> Result<StateId> {
        let (mut calls, mut is_accepting, mut seen) = (Vec::new(), false, FxHashSet::default());
        while let Some(item) = pending.pop() {
            work.spend_ticks(4)?;
            let at = |&node: &NodeId| Item { node, ..item };
            match self.graph.node(item.node) {
                _ if !seen.insert(item) || self.left_calls.contains(&item.node) => {}
                Node::Call { symbol, next } if self.is_copied[*symbol as usize] => {
                    let caller = Some(self.callers.id(at(next)));
                    pending.push(Item { node: self.graph.symbol(*symbol).start, caller });
                }
                Node::Call { symbol, next } => calls.push((*symbol, at(next))),
                Node::Accept => {
                    let loops = self.loops.get(&self.graph.owner(item.node));
                    pending.extend(loops.into_iter().flatten().map(at));
                    pending.extend(item.caller.map(|caller| self.callers.list[caller as usize]));
                    is_accepting |= item.caller.is_none();
                }
                fork => pending.extend(fork.successors().iter().map(at)),
            }
        }
        calls.sort_unstable();
        calls.dedup();
        let key = Key { rule, arrival, calls: calls.into(), is_accepting, may_have_twin };
        Ok(self.keys.id(key) as StateId)
    }
}

/// The calls of a rule by itself that nothing can come before.
fn left_calls(graph: &Graph) -> FxHashSet<NodeId> {
    let calls = (0..).zip(&graph.nodes).filter_map(|(id, node)| match *node {
        Node::Call { symbol, next } => Some((id, symbol, next)),
        _ => None,
    });
    let mut is_after_call = vec![false; graph.nodes.len()];
    let mut pending = Vec::from_iter(calls.clone().map(|(_, _, next)| next));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_after_call[node as usize], true) {
            pending.extend(graph.node(node).successors());
        }
    }
    let left =
        calls.filter(|&(id, symbol, _)| symbol == graph.owner(id) && !is_after_call[id as usize]);
    left.map(|(id, _, _)| id).collect()
}

/// For each symbol, whether it is a rule that is copied into its callers.
fn rules_to_copy(graph: &Graph, left_calls: &FxHashSet<NodeId>) -> Vec<bool> {
    /// How many calls the copies may add, for one rule and for all of them.
    const FOR_ONE: usize = 512;
    const FOR_ALL: usize = 50_000;
    let count = graph.symbols.len();
    let (mut callees, mut uses) = (vec![Vec::new(); count], vec![0_usize; count]);
    for (id, node) in (0..).zip(&graph.nodes) {
        if let Node::Call { symbol, .. } = *node
            && !left_calls.contains(&id)
        {
            callees[graph.owner(id) as usize].push(symbol);
            uses[symbol as usize] += 1;
        }
    }
    let (component, allowance) = (components(&callees), FOR_ONE.min(FOR_ALL / count));
    let mut callees_first = Vec::from_iter(0..count);
    callees_first.sort_by_key(|&symbol| component[symbol]);
    let (mut is_copied, mut sizes) = (vec![false; count], vec![1_usize; count]);
    for symbol in callees_first {
        let own = || callees[symbol].iter().map(|&callee| callee as usize);
        let size: usize = own().map(|callee| sizes[callee]).sum();
        let is_recursive = own().any(|callee| component[callee] == component[symbol]);
        let is_small =
            size <= 1 || size.saturating_mul(uses[symbol].saturating_sub(1)) <= allowance;
        let rule = &graph.symbols[symbol];
        if matches!(rule.kind, Kind::Rule) && rule.mark.is_none() && !is_recursive && is_small {
            (is_copied[symbol], sizes[symbol]) = (true, size);
        }
    }
    is_copied
}
