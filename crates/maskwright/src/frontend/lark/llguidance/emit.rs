//! Writes the states out as an outline, in which each terminal knows its rivals.
//!
//! Ignored text stands between two symbols of a rule, so no rule starts or ends with it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expected::Expected;
use super::lexer::{Role, StandIn};
use super::races::{Races, Rivalry};
use super::states::{Label, StateId, States, Tie};
use super::terminals::{Halves, Manner, PatternId, Terminal, Terminals};
use crate::base::error::{Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::lark::product::{Copies, Ways};
use crate::frontend::lark::rules::{self, Input};
use crate::frontend::lark::syntax::{Definitions, OUTERMOST, ScopeId};
use crate::language::CharSet;
use crate::recognizer::network::{Network, Node, SymbolId};

pub(super) fn emit<'t>(
    input: Input<'_, '_>,
    states: &States<'_>,
    expected: &Expected<'_>,
    terminals: &'t Terminals,
    races: &mut Races<'_>,
) -> Result<(Network, FxHashMap<SymbolId, StandIn<'t>>)> {
    let mut emitter = Emitter {
        definitions: input.definitions,
        states,
        expected,
        terminals,
        races,
        builder: Builder::new(input.options.limits),
        rules: Vec::new(),
        stand_ins: FxHashMap::default(),
        symbols: FxHashMap::default(),
        warned: FxHashSet::default(),
    };
    emitter.builder.warnings.clone_from(&states.network.warnings);
    for _ in &states.rules {
        // They have no names, since each leaves out its empty text and so may well be barren.
        emitter.rules.push(emitter.builder.rule("")?);
    }
    for (rule, symbol) in states.rules.iter().zip(emitter.rules.clone()) {
        emitter.define(symbol, rule.start)?;
    }
    Ok((emitter.builder.finish(emitter.rules[0])?, emitter.stand_ins))
}

/// What a symbol of the new outline is made from.
#[derive(PartialEq, Eq, Hash)]
enum Source {
    /// A token, a schema or a mark.
    Copy(SymbolId),
    Terminal {
        symbol: SymbolId,
        rivals: Vec<PatternId>,
        leaves_stop: bool,
    },
    Tied {
        tie: Tie,
        rivals: Vec<PatternId>,
    },
    Gap {
        scope: ScopeId,
        rivals: Vec<PatternId>,
        repeats: bool,
    },
}

struct Emitter<'a, 't, 'r> {
    definitions: &'a Definitions<'a>,
    states: &'a States<'a>,
    expected: &'a Expected<'a>,
    terminals: &'t Terminals,
    races: &'a mut Races<'r>,
    builder: Builder,
    rules: Vec<SymbolId>,
    stand_ins: FxHashMap<SymbolId, StandIn<'t>>,
    symbols: FxHashMap<Source, SymbolId>,
    warned: FxHashSet<SymbolId>,
}

impl<'t> Emitter<'_, 't, '_> {
    fn define(&mut self, rule: SymbolId, start: StateId) -> Result<()> {
        let mut copies = Copies::new(rule);
        let first = copies.of(start, &mut self.builder)?;
        self.builder.set_start(rule, first);
        while let Some((node, id)) = copies.pending.pop() {
            let ways = self.ways(id, rule, &mut copies)?;
            copies.define(node, ways, &mut self.builder)?;
        }
        Ok(())
    }

    fn ways(&mut self, id: StateId, rule: SymbolId, copies: &mut Copies<StateId>) -> Result<Ways> {
        let (states, state) = (self.states, &self.states.states[id]);
        let (is_root, has_read) = (state.rule == 0, states.scope_before(id).is_some());
        let expected = Vec::from_iter(self.expected.in_state(id).iter());
        let may_start_with_gap =
            is_root && (self.definitions.allows_initial_skip || self.has_empty_terminal(&expected));
        let before = states.scope_before(id).or(may_start_with_gap.then_some(OUTERMOST));
        let race = self.races.start(expected.iter().copied());
        let rivalry = self.races.rivalry(race)?;

        let (mut ways, mut after_gap) = (Ways::new(), BTreeMap::<ScopeId, Ways>::new());
        for &(label, target) in &state.edges {
            let next = copies.of(target, &mut self.builder)?;
            let (symbol, scope) = match label {
                Label::Leaf(leaf) => (self.leaf(leaf, &rivalry, target)?, states.leaf_scope(leaf)),
                Label::Tied(leaf, tie) => {
                    (self.tied(leaf, &rivalry, &states.ties[tie])?, states.leaf_scope(leaf))
                }
                Label::Rule(callee) => (self.rules[callee], states.rules[callee].scope),
                Label::Empty(empty) if states.network.graph.symbol(empty).mark.is_none() => {
                    ways.push(Node::Fork([next].into_iter().collect()));
                    continue;
                }
                Label::Empty(mark) => {
                    ways.push(Node::Call { symbol: self.copy(mark)?, next });
                    continue;
                }
            };
            let scope = before.map(|before| self.definitions.common_scope(before, scope));
            match scope.filter(|&scope| self.terminals.ignored[scope].is_some()) {
                Some(scope) => {
                    after_gap.entry(scope).or_default().push(Node::Call { symbol, next })
                }
                None => ways.push(Node::Call { symbol, next }),
            }
        }
        // A caller steps over a rule's empty text itself, since more is expected after it.
        if state.is_accepting && (has_read || is_root) {
            ways.push(Node::Accept);
        }
        if state.is_accepting && is_root && self.expected.may_go_on(id) {
            let scopes = before.into_iter().flat_map(|before| [before, OUTERMOST]);
            for scope in scopes.filter(|&scope| self.terminals.ignored[scope].is_some()) {
                after_gap.entry(scope).or_default().push(Node::Accept);
            }
        }
        for (scope, later) in after_gap {
            let next = self.builder.push(rule, Node::Accept)?;
            copies.define(next, later, &mut self.builder)?;
            ways.push(Node::Fork([next].into_iter().collect()));
            ways.push(Node::Call { symbol: self.gap(scope, &expected)?, next });
        }
        Ok(ways)
    }

    fn symbol(
        &mut self,
        source: Source,
        make: impl FnOnce(&mut Self) -> Result<SymbolId>,
    ) -> Result<SymbolId> {
        if let Some(&known) = self.symbols.get(&source) {
            return Ok(known);
        }
        let symbol = make(self)?;
        self.symbols.insert(source, symbol);
        Ok(symbol)
    }

    fn copy(&mut self, symbol: SymbolId) -> Result<SymbolId> {
        let original = self.states.network.graph.symbol(symbol);
        self.symbol(Source::Copy(symbol), |emitter| {
            let builder = &mut emitter.builder;
            let copy =
                builder.declare(original.name.clone(), original.kind.clone(), Node::Accept)?;
            builder.graph.symbols[copy as usize].mark.clone_from(&original.mark);
            Ok(copy)
        })
    }

    /// Whether one of these may be empty. Ignored text can then come after it as after any other.
    fn has_empty_terminal(&self, expected: &[PatternId]) -> bool {
        let mut patterns =
            expected.iter().map(|&pattern| &self.terminals.patterns[pattern as usize]);
        patterns.any(|pattern| pattern.may_be_empty && pattern.manner != Manner::Ignored)
    }

    fn gap(&mut self, scope: ScopeId, expected: &[PatternId]) -> Result<SymbolId> {
        let pattern = self.terminals.ignored[scope].expect("only a scope that ignores has gaps");
        let race = self.races.start(expected.iter().copied().chain([pattern]));
        let rivals = self.races.rivalry(race)?.rivals(pattern).to_vec();
        let repeats =
            !self.definitions.scopes[scope].ignores_once || self.has_empty_terminal(expected);
        let role = Role::Gap { repeats };
        self.symbol(Source::Gap { scope, rivals: rivals.clone(), repeats }, |emitter| {
            emitter.stand_in("", StandIn { pattern, rivals, role, tie: None }, None)
        })
    }

    fn leaf(&mut self, symbol: SymbolId, rivalry: &Rivalry, target: StateId) -> Result<SymbolId> {
        let Some(terminal) = self.terminals.by_symbol.get(&symbol) else {
            return self.copy(symbol);
        };
        let name = &self.states.network.graph.symbol(symbol).name;
        let halves = terminal.halves.as_deref();
        let leaves_stop = halves.is_some_and(|halves| self.is_stop_next(terminal, halves, target));
        if halves.is_some_and(|halves| !halves.is_suffix)
            && !leaves_stop
            && self.warned.insert(symbol)
        {
            let message = "the text of `stop` stays in the output, as that of a `suffix` does, \
                           since a token cannot be taken back";
            self.builder.warnings.push(Warning::new(&**name, message));
        }
        let rivals = rivalry.rivals(terminal.pattern).to_vec();
        self.symbol(Source::Terminal { symbol, rivals: rivals.clone(), leaves_stop }, |emitter| {
            emitter.terminal(name, terminal, rivals, leaves_stop)
        })
    }

    fn tied(&mut self, symbol: SymbolId, rivalry: &Rivalry, tie: &Tie) -> Result<SymbolId> {
        let name = &self.states.network.graph.symbol(symbol).name;
        let pattern = self.terminals.by_symbol[&symbol].pattern;
        let rivals = [rivalry.rivals(pattern), &tie.among].concat();
        self.symbol(Source::Tied { tie: tie.clone(), rivals: rivals.clone() }, |emitter| {
            let role = Role::Whole { may_end_early: false };
            emitter.stand_in(name, StandIn { pattern, rivals, role, tie: Some(tie.clone()) }, None)
        })
    }

    /// Whether all that may come next starts with the text of the `stop`. llguidance then lets the
    /// next terminal have that text, so in `name "\n"` with `stop="\n"` there is one line break.
    fn is_stop_next(&self, terminal: &Terminal, halves: &Halves, target: StateId) -> bool {
        let (next, Some(text)) = (&self.expected.next[target], &halves.stop_text) else {
            return false;
        };
        let starts_with_it = |pattern: PatternId| {
            self.terminals.patterns[pattern as usize].dfa.starts_with(text, &self.races.alphabet)
        };
        let may_be_other =
            next.may_end || next.has_others || self.terminals.ignored[terminal.scope].is_some();
        !may_be_other && next.patterns.iter().all(starts_with_it)
    }

    fn terminal(
        &mut self,
        name: &str,
        terminal: &'t Terminal,
        rivals: Vec<PatternId>,
        leaves_stop: bool,
    ) -> Result<SymbolId> {
        let (pattern, halves) = (terminal.pattern, terminal.halves.as_deref());
        let role = match halves {
            Some(halves) => Role::Body { halves, leaves_stop },
            None => Role::Whole { may_end_early: terminal.may_end_early },
        };
        let body =
            self.stand_in(name, StandIn { pattern, rivals, role, tie: None }, terminal.max_tokens)?;
        if terminal.capture.is_none() && (halves.is_none() || leaves_stop) {
            return Ok(body);
        }
        let capture = terminal.capture.as_deref();
        let mut parts = vec![rules::captured(&mut self.builder, capture, Part::symbol(body))?];
        if let Some(halves) = halves.filter(|_| !leaves_stop) {
            let stop =
                StandIn { pattern, rivals: Vec::new(), role: Role::Stop { halves }, tie: None };
            let stop = Part::symbol(self.stand_in(name, stop, None)?);
            parts.push(rules::captured(&mut self.builder, halves.stop_capture.as_deref(), stop)?);
        }
        self.builder.shared(&Part::sequence(parts))
    }

    fn stand_in(
        &mut self,
        name: &str,
        stand_in: StandIn<'t>,
        limit: Option<u32>,
    ) -> Result<SymbolId> {
        let whole = &self.terminals.patterns[stand_in.pattern as usize].dfa;
        let (dfa, half) = match stand_in.role {
            Role::Body { halves, .. } => (whole, Some(&halves.body)),
            Role::Stop { halves } => (&halves.stop, Some(&halves.stop)),
            Role::Whole { .. } | Role::Gap { .. } => (whole, None),
        };
        let alphabet = &self.races.alphabet;
        let letters = dfa.state(dfa.start).edges.iter().flat_map(|edge| alphabet.members(edge.0));
        let first = letters.flat_map(|&letter| alphabet.characters(letter).ranges()).copied();
        let first = CharSet::from_ranges(first);
        self.races.work.spend_ticks(8 + first.ranges().len())?;
        let may_be_empty = half.is_some_and(|half| half.state(half.start).is_accepting);
        let symbol = rules::stand_in(&mut self.builder, name, first, may_be_empty, limit)?;
        self.stand_ins.insert(symbol, stand_in);
        Ok(symbol)
    }
}
