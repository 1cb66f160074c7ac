//! Writes the states out as an outline, in which each terminal knows its rivals.
//!
//! Ignored text stands between two symbols of a rule, so no rule starts or ends with it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::expected::Expected;
use super::lexer::{Role, StandIn};
use super::races::{Races, Rivalry};
use super::states::{Label, ROOT, StateId, States, Tie};
use super::terminals::{Halves, Manner, PatternId, Terminal, Terminals};
use crate::base::error::{Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::lark::product::{Copies, Ways};
use crate::frontend::lark::rules::{self, Input};
use crate::frontend::lark::syntax::{Definitions, OUTERMOST, ScopeId};
use crate::language::CharSet;
use crate::recognizer::network::{Network, Node, NodeId, SymbolId};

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
    Ok((emitter.builder.finish(emitter.rules[ROOT])?, emitter.stand_ins))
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
        shape: GapShape,
    },
}

/// What ignored text must be like next to an empty terminal. llguidance reads one of those only
/// if its lexer stands between two texts, and the next letter starts nothing that is expected.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct GapShape {
    /// After one: the patterns that were expected in its place, none of which starts like this.
    unlike: Vec<PatternId>,
    /// Before one: no pattern could go on from this, so its end was known without the next letter.
    is_complete: bool,
}

/// Where in a state a node stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Arrival(StateId),
    AfterGap(StateId, ScopeId),
    BeforeEmptyTerminal(StateId),
    /// In `state`, with only marks since the empty terminal that was read in `from`.
    AfterEmptyTerminal {
        state: StateId,
        from: StateId,
    },
}

/// Ignored text that may come in a state.
struct Gap {
    /// Of the patterns that are expected before it and after it. It is one of them itself, for as
    /// long as it may come.
    before: Rc<Rivalry>,
    after: Rc<Rivalry>,
    /// The ways on after it.
    ways: Ways,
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
        let first = copies.of(Place::Arrival(start), &mut self.builder)?;
        self.builder.set_start(rule, first);
        while let Some((node, place)) = copies.pending.pop() {
            let ways = match place {
                Place::Arrival(id) => self.ways(id, &mut copies)?,
                Place::BeforeEmptyTerminal(id) => self.ways_over_empty_terminal(id, &mut copies)?,
                Place::AfterEmptyTerminal { state, from } => {
                    self.ways_after_empty_terminal(state, from, &mut copies)?
                }
                // The state's arrival defines it.
                Place::AfterGap(..) => continue,
            };
            copies.define(node, ways, &mut self.builder)?;
        }
        Ok(())
    }

    fn ways(&mut self, id: StateId, copies: &mut Copies<Place>) -> Result<Ways> {
        let (states, state) = (self.states, &self.states.states[id]);
        let expected = Vec::from_iter(self.expected.in_state(id).iter());
        let (before, rivalry) = (self.scope_before(id, &expected), self.rivalry(&expected, None)?);
        // At the start, a gap that only an empty terminal would allow is no rival to the others.
        let expects_gap = states.scope_before(id).is_some() || self.definitions.allows_initial_skip;
        let (mut ways, mut gaps) = (Ways::new(), BTreeMap::<ScopeId, Gap>::new());
        for &(label, target) in &state.edges {
            let next = copies.of(Place::Arrival(target), &mut self.builder)?;
            let scope = match label {
                Label::Leaf(leaf) | Label::Tied(leaf, _) => Some(states.leaf_scope(leaf)),
                Label::Rule(callee) => Some(states.rules[callee].scope),
                Label::EmptyTerminal => {
                    ways.extend(match expects_gap {
                        false => self.ways_over_empty_terminal(id, copies)?,
                        true => self.way_to_empty_terminal(id, Vec::new(), copies)?,
                    });
                    continue;
                }
                Label::Empty(_) => None,
            };
            let scope = before.zip(scope).map(|(a, b)| self.definitions.common_scope(a, b));
            let Some(gap) = self.gap_in(scope, &expected, &mut gaps)? else {
                ways.push(self.way(label, target, next, &rivalry)?);
                continue;
            };
            let rivalry = if expects_gap { &gap.before } else { &rivalry };
            ways.push(self.way(label, target, next, rivalry)?);
            // After that terminal, fewer of the others are expected, and it is not known which.
            let rivalry = if expects_gap { &gap.after } else { &Rivalry::default() };
            gap.ways.push(self.way(label, target, next, rivalry)?);
        }
        // A caller steps over a rule's empty text itself, since more is expected after it.
        if state.is_accepting && (state.rule == ROOT || states.scope_before(id).is_some()) {
            ways.push(Node::Accept);
        }
        if state.is_accepting && state.rule == ROOT && self.expected.may_go_on(id) {
            for scope in [before, before.map(|_| OUTERMOST)] {
                if let Some(gap) = self.gap_in(scope, &expected, &mut gaps)? {
                    gap.ways.push(Node::Accept);
                }
            }
        }
        for (scope, gap) in gaps {
            let next = copies.of(Place::AfterGap(id, scope), &mut self.builder)?;
            copies.define(next, gap.ways, &mut self.builder)?;
            ways.push(Node::Call {
                symbol: self.gap(scope, &expected, GapShape::default())?,
                next,
            });
        }
        Ok(ways)
    }

    /// The state that an empty terminal leads to.
    fn after_empty_terminal(&self, id: StateId) -> Option<StateId> {
        let mut edges = self.states.states[id].edges.iter();
        edges.find(|(label, _)| matches!(label, Label::EmptyTerminal)).map(|&(_, target)| target)
    }

    /// Ignored text that an empty terminal may follow, if that is what allows more of it.
    fn way_to_empty_terminal(
        &mut self,
        id: StateId,
        unlike: Vec<PatternId>,
        copies: &mut Copies<Place>,
    ) -> Result<Ways> {
        let expected = Vec::from_iter(self.expected.in_state(id).iter());
        if self.after_empty_terminal(id).is_none() || self.gap_repeats(OUTERMOST, &expected) {
            return Ok(Ways::new());
        }
        let symbol = self.gap(OUTERMOST, &expected, GapShape { unlike, is_complete: true })?;
        let next = copies.of(Place::BeforeEmptyTerminal(id), &mut self.builder)?;
        Ok(smallvec![Node::Call { symbol, next }])
    }

    fn ways_over_empty_terminal(
        &mut self,
        id: StateId,
        copies: &mut Copies<Place>,
    ) -> Result<Ways> {
        let target = self.after_empty_terminal(id).expect("only such a state has this place");
        self.ways_after_empty_terminal(target, id, copies)
    }

    /// The ignored text that must follow the empty terminal that was read in `from`.
    fn ways_after_empty_terminal(
        &mut self,
        id: StateId,
        from: StateId,
        copies: &mut Copies<Place>,
    ) -> Result<Ways> {
        let [unlike, expected] =
            [from, id].map(|id| Vec::from_iter(self.expected.in_state(id).iter()));
        let mut ways = self.way_to_empty_terminal(id, unlike.clone(), copies)?;
        let symbol = self.gap(OUTERMOST, &expected, GapShape { unlike, is_complete: false })?;
        let next = copies.of(Place::AfterGap(id, OUTERMOST), &mut self.builder)?;
        ways.push(Node::Call { symbol, next });
        for &(label, state) in &self.states.states[id].edges {
            if let Label::Empty(_) = label {
                let next =
                    copies.of(Place::AfterEmptyTerminal { state, from }, &mut self.builder)?;
                ways.push(self.way(label, state, next, &Rivalry::default())?);
            }
        }
        Ok(ways)
    }

    /// The scope that ignored text may go on from in a state, if any may come there.
    fn scope_before(&self, id: StateId, expected: &[PatternId]) -> Option<ScopeId> {
        let state = &self.states.states[id];
        // A rule that is called may have an empty first terminal too, which no edge here shows.
        let has_call = state.edges.iter().any(|(label, _)| matches!(label, Label::Rule(_)))
            || state.other_symbols.iter().any(|it| !self.terminals.by_symbol.contains_key(it));
        let may_be_first =
            self.definitions.allows_initial_skip || has_call && self.has_empty_terminal(expected);
        self.states.scope_before(id).or((state.rule == ROOT && may_be_first).then_some(OUTERMOST))
    }

    fn rivalry(&mut self, expected: &[PatternId], more: Option<PatternId>) -> Result<Rc<Rivalry>> {
        let race = self.races.start(expected.iter().copied().chain(more));
        self.races.rivalry(race)
    }

    /// A state's gap for a scope, if there is a scope and it ignores something.
    fn gap_in<'g>(
        &mut self,
        scope: Option<ScopeId>,
        expected: &[PatternId],
        gaps: &'g mut BTreeMap<ScopeId, Gap>,
    ) -> Result<Option<&'g mut Gap>> {
        let Some(scope) = scope.filter(|&scope| self.terminals.ignored[scope].is_some()) else {
            return Ok(None);
        };
        Ok(Some(match gaps.entry(scope) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let ignored = self.terminals.ignored[scope];
                let again = ignored.filter(|_| !self.definitions.scopes[scope].ignores_once);
                let (before, after) =
                    (self.rivalry(expected, ignored)?, self.rivalry(expected, again)?);
                slot.insert(Gap { before, after, ways: Ways::new() })
            }
        }))
    }

    /// The node that follows an edge to `target`, whose own node is `next`.
    fn way(
        &mut self,
        label: Label,
        target: StateId,
        next: NodeId,
        rivalry: &Rivalry,
    ) -> Result<Node> {
        let symbol = match label {
            Label::Leaf(leaf) => self.leaf(leaf, rivalry, target)?,
            Label::Tied(leaf, tie) => self.tied(leaf, rivalry, &self.states.ties[tie])?,
            Label::Rule(callee) => self.rules[callee],
            Label::EmptyTerminal => unreachable!("it has ways of its own"),
            Label::Empty(empty) => match self.states.network.graph.symbol(empty).mark {
                Some(_) => self.copy(empty)?,
                None => return Ok(Node::Fork(smallvec![next])),
            },
        };
        Ok(Node::Call { symbol, next })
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

    fn gap_repeats(&self, scope: ScopeId, expected: &[PatternId]) -> bool {
        // A rule that is called may have an empty terminal, which no edge of its caller shows.
        let may_hide_one = self.states.rules.len() > 1 || self.definitions.scopes.len() > 1;
        !self.definitions.scopes[scope].ignores_once
            || may_hide_one && self.has_empty_terminal(expected)
    }

    fn gap(&mut self, scope: ScopeId, expected: &[PatternId], shape: GapShape) -> Result<SymbolId> {
        let pattern = self.terminals.ignored[scope].expect("only a scope that ignores has gaps");
        let rivals = self.rivalry(expected, Some(pattern))?.rivals(pattern).to_vec();
        let repeats = self.gap_repeats(scope, expected);
        let source = Source::Gap { scope, rivals: rivals.clone(), repeats, shape: shape.clone() };
        let role = Role::Gap { repeats, is_complete: shape.is_complete };
        self.symbol(source, |emitter| {
            let stand_in = StandIn { unlike: shape.unlike, ..StandIn::new(pattern, rivals, role) };
            emitter.stand_in("", stand_in, None)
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
            emitter.stand_in(
                name,
                StandIn { tie: Some(tie.clone()), ..StandIn::new(pattern, rivals, role) },
                None,
            )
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
        let body = self.stand_in(name, StandIn::new(pattern, rivals, role), terminal.max_tokens)?;
        if terminal.capture.is_none() && (halves.is_none() || leaves_stop) {
            return Ok(body);
        }
        let capture = terminal.capture.as_deref();
        let mut parts = vec![rules::captured(&mut self.builder, capture, Part::symbol(body))?];
        if let Some(halves) = halves.filter(|_| !leaves_stop) {
            let stop = StandIn::new(pattern, Vec::new(), Role::Stop { halves });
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
