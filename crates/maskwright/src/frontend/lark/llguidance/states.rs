//! The rules as deterministic automata over symbols, so that all that may come at a place is in
//! one state.
//!
//! In `start: a | b`, `a: "x" NAME` and `b: "x" "if"`, the state after `"x"` expects both `NAME`
//! and `"if"`. To get there, the rules that are not recursive are copied into their callers, and
//! left and right recursion become loops. The other rules stay calls.

use rustc_hash::{FxHashMap, FxHashSet};

use super::races::{Races, Rivalry};
use super::recursion::inner_starts;
use super::search::{Calls, Key, Search};
use super::terminals::{PatternId, Terminals};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::lark::syntax::{OUTERMOST, ScopeId};
use crate::recognizer::network::{Network, SymbolId};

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
    /// The empty text of the terminals that have one. To llguidance that is a terminal like any
    /// other, so ignored text may follow it: at the start of the output, or a second time under
    /// `ignore_once`. Anywhere else it changes nothing, and has no edge.
    EmptyTerminal,
    /// The empty text of a rule, or a mark.
    Empty(SymbolId),
}

pub(super) struct State {
    pub rule: RuleId,
    pub arrival: Arrival,
    pub edges: Vec<(Label, StateId)>,
    /// What may come in the other readings of the text so far that are known.
    pub other_symbols: Vec<SymbolId>,
    pub is_accepting: bool,
    /// Whether the text so far might have been read in yet another way, which would expect more.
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
    /// The bytes with which it might go on where it could have ended. Past a closing bracket it is
    /// taken to be over.
    later_bytes: ByteSet,
}

pub(super) struct States<'a> {
    pub network: &'a Network,
    pub states: Vec<State>,
    pub rules: Vec<Rule>,
    pub ties: Vec<Tie>,
    scopes: &'a FxHashMap<SymbolId, ScopeId>,
    terminals: &'a Terminals,
    ignores_once: bool,
    /// Empty if the grammar ignores nothing, as it then has no use for them.
    inner_starts: Vec<ByteSet>,
}

fn symbols_of(calls: &Calls) -> Vec<SymbolId> {
    calls.chunk_by(|a, b| a.0 == b.0).map(|group| group[0].0).collect()
}

impl<'a> States<'a> {
    pub fn new(
        network: &'a Network,
        scopes: &'a FxHashMap<SymbolId, ScopeId>,
        terminals: &'a Terminals,
        ignores_once: bool,
        races: &mut Races<'_>,
    ) -> Result<Self> {
        let ignores_any = terminals.ignored.iter().any(Option::is_some);
        let mut all = Self {
            network,
            states: Vec::new(),
            rules: Vec::new(),
            ties: Vec::new(),
            scopes,
            terminals,
            ignores_once,
            inner_starts: if ignores_any { inner_starts(network) } else { Vec::new() },
        };
        // A part after a cut has no name, by which its scope would be known.
        let may_cut = terminals.ignored.len() == 1;
        let mut search = Search::new(network, may_cut);
        all.rule(network.root, OUTERMOST, &mut search, &mut races.work)?;
        while let Some(key) = search.keys.list.get(all.states.len()).cloned() {
            let edges = all.edges(&key, &mut search, races)?;
            let Key { rule, arrival, is_accepting, may_have_twin, .. } = key;
            let other_symbols = key.of_all_readings.as_ref().map(symbols_of).unwrap_or_default();
            all.states.push(State {
                rule,
                arrival,
                edges,
                other_symbols,
                is_accepting,
                may_have_twin,
            });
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
            let start = search.start(rule, symbol, work)?;
            let scope = self.scopes.get(&symbol).copied().unwrap_or(callers_scope);
            let later_bytes =
                self.inner_starts.get(symbol as usize).map_or(ByteSet::EMPTY, |&it| it);
            self.rules.push(Rule { scope, start, later_bytes });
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
        let symbols = symbols_of(key.all_calls());
        let race = races.start(symbols.iter().filter_map(|&symbol| self.pattern(symbol)));
        let rivalry = races.rivalry(race)?;
        let is_tied = |symbol| self.pattern(symbol).is_some_and(|p| rivalry.tied.contains(&p));
        let tied = Vec::from_iter(symbols.iter().copied().filter(|&symbol| is_tied(symbol)));
        let mut overlapping = self.overlapping(key, &symbols, search);
        let mut edges = Vec::new();
        let splits_ties = self.may_split(&tied);
        if splits_ties {
            let may_have_twin = key.may_have_twin || tied.iter().any(|s| overlapping.contains(s));
            edges = self.tie_edges(key, &rivalry, may_have_twin, search, &mut races.work)?;
        } else {
            overlapping.extend(&tied);
        }
        for symbol in symbols_of(&key.calls) {
            if splits_ties && tied.contains(&symbol) {
                continue;
            }
            let work = &mut races.work;
            let mut ways = Vec::new();
            let is_part = search.part(symbol).is_some();
            if !is_part && !self.network.graph.is_rule(symbol) {
                ways.push((Label::Leaf(symbol), Arrival::Leaf(self.leaf_scope(symbol))));
            } else if is_part || self.network.graph.symbol(symbol).mark.is_none() {
                let rule = self.rule(symbol, self.rules[key.rule].scope, search, work)?;
                ways.push((Label::Rule(rule), Arrival::Rule(rule)));
            }
            if search.may_be_empty(symbol) {
                ways.push((Label::Empty(symbol), Arrival::Empty(place)));
            }
            for (label, arrival) in ways {
                let has_text = !matches!(label, Label::Empty(_));
                let may_have_twin = key.may_have_twin || has_text && overlapping.contains(&symbol);
                let is_read = |other| other == symbol;
                edges.push((label, search.after(key, is_read, arrival, may_have_twin, work)?));
            }
        }
        let may_be_empty = |symbol| {
            self.pattern(symbol).is_some_and(|p| self.terminals.patterns[p as usize].may_be_empty)
        };
        if (place == self.rules[ROOT].start || self.ignores_once && key.rule == ROOT)
            && key.calls.iter().any(|call| may_be_empty(call.0))
            && self.terminals.ignored[OUTERMOST].is_some()
        {
            let (arrival, work) = (Arrival::Leaf(OUTERMOST), &mut races.work);
            let target = search.after(key, may_be_empty, arrival, key.may_have_twin, work)?;
            edges.push((Label::EmptyTerminal, target));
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
            let wins = |symbol| self.pattern(symbol).is_some_and(|p| winners.contains(&p));
            let Some(&(symbol, _)) = key.calls.iter().find(|call| wins(call.0)) else { continue };
            let arrival = Arrival::Leaf(self.leaf_scope(symbol));
            let target = search.after(key, wins, arrival, may_have_twin, work)?;
            edges.push((Label::Tied(symbol, self.ties.len()), target));
            self.ties.push(Tie {
                among: rivalry.tied.iter().copied().collect(),
                winners: winners.clone(),
            });
        }
        Ok(edges)
    }

    /// Those of a state's symbols whose text another might read too, leaving out ties between
    /// patterns. This decides only whether ignored text may end the output.
    fn overlapping(
        &self,
        key: &Key,
        symbols: &[SymbolId],
        search: &Search<'_>,
    ) -> FxHashSet<SymbolId> {
        // In `start: rest "a"` with `rest: rest* "a"`, the `"a"` may still be a part of `rest`.
        let arrival = match key.arrival {
            Arrival::Empty(first) => self.states[first].arrival,
            arrival => arrival,
        };
        let of_callee = match arrival {
            Arrival::Rule(rule) => self.rules[rule].later_bytes,
            _ => ByteSet::EMPTY,
        };
        if symbols.len() < 2 && of_callee.is_empty()
            || self.terminals.ignored.iter().all(Option::is_none)
        {
            return FxHashSet::default();
        }
        // It is enough that two may start with the same byte.
        let first_bytes = |symbol| match search.part(symbol) {
            Some(_) => ByteSet::ALL,
            None => self.network.facts(symbol).first,
        };
        let (mut of_patterns, mut of_others, mut shared) =
            (ByteSet::EMPTY, of_callee, ByteSet::EMPTY);
        let mut patterns = FxHashSet::default();
        for &symbol in symbols {
            let first = first_bytes(symbol);
            if self.pattern(symbol).is_some_and(|pattern| patterns.insert(pattern)) {
                of_patterns |= first;
            } else {
                shared |= of_others & first;
                of_others |= first;
            }
        }
        shared |= of_patterns & of_others;
        symbols.iter().copied().filter(|&s| !(first_bytes(s) & shared).is_empty()).collect()
    }
}
