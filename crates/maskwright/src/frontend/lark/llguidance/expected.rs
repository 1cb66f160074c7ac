//! The patterns that the parser is sure to expect in each state, whatever called its rule.
//!
//! Inside one rule that is all that it expects. At a rule's edges it is what every caller expects,
//! which may be less than llguidance would find on its stack. A terminal then has fewer rivals, so
//! the error is always to allow a text that the rules describe, and never to refuse one.

use super::states::{Arrival, Label, ROOT, StateId, States};
use super::terminals::{PatternId, Terminals};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::lark::syntax::{Definitions, OUTERMOST};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct PatternSet(Vec<u64>);

impl PatternSet {
    fn insert(&mut self, pattern: PatternId) {
        self.0[pattern as usize / 64] |= 1 << (pattern % 64);
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    /// Keeps those that are in the other set too, and says whether any went.
    fn narrow(&mut self, other: &Self) -> bool {
        let words = self.0.iter_mut().zip(&other.0);
        words.fold(false, |changed, (own, other)| {
            changed | (std::mem::replace(own, *own & other) != *own)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = PatternId> {
        (0..).zip(&self.0).flat_map(|(index, &word): (u32, _)| {
            let rest = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rest.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros())
        })
    }
}

/// What may come in a state, going by its own rule and the rules that it calls.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Next {
    pub patterns: PatternSet,
    /// Whether a token or a schema may come.
    pub has_others: bool,
    pub may_end: bool,
}

/// What is sure to be expected at the edges of a rule.
#[derive(Clone)]
struct Context {
    /// At its start, by its callers.
    at_start: PatternSet,
    /// At its end, by its callers.
    after: PatternSet,
    /// At its end, by the rule itself: after `item+`, another `item`.
    at_end: PatternSet,
}

pub(super) struct Expected<'a> {
    states: &'a States<'a>,
    pub next: Vec<Next>,
    contexts: Vec<Context>,
    /// The ignored text, if it is expected between any two terminals.
    ignored: Option<PatternId>,
    allows_initial_skip: bool,
    /// For each rule, whether more might be expected once it has ended.
    may_go_on: Vec<bool>,
}

impl<'a> Expected<'a> {
    pub fn new(
        states: &'a States<'a>,
        terminals: &Terminals,
        definitions: &Definitions<'_>,
        work: &mut Work,
    ) -> Result<Self> {
        let none = PatternSet(vec![0; terminals.patterns.len().div_ceil(64)]);
        let edges: usize = states.states.iter().map(|state| state.edges.len()).sum();
        let ticks_a_round = (2 * states.states.len() * (1 + none.0.len() / 4)) + edges;
        work.spend_ticks(8 * ticks_a_round)?;
        let mut all = none.clone();
        (0..terminals.patterns.len() as PatternId).for_each(|pattern| all.insert(pattern));
        let unknown = Context { at_start: all.clone(), after: all.clone(), at_end: all };
        let is_uniform = matches!(&definitions.scopes[..], [only] if !only.ignores_once);
        let nothing = Next { patterns: none.clone(), has_others: false, may_end: false };
        let mut expected = Self {
            states,
            next: vec![nothing; states.states.len()],
            contexts: vec![unknown; states.rules.len()],
            ignored: terminals.ignored[OUTERMOST].filter(|_| is_uniform),
            allows_initial_skip: definitions.allows_initial_skip,
            may_go_on: vec![false; states.rules.len()],
        };
        (expected.contexts[ROOT].at_start, expected.contexts[ROOT].after) = (none.clone(), none);
        while expected.widen_next(terminals) {
            work.spend_ticks(ticks_a_round)?;
        }
        while expected.narrow_contexts() {
            work.spend_ticks(4 * ticks_a_round)?;
        }
        Ok(expected)
    }

    /// All the patterns that are sure to be expected in a state.
    pub fn in_state(&self, id: StateId) -> PatternSet {
        let id = self.states.place(id);
        let (state, mut patterns) = (&self.states.states[id], self.within_rule(id));
        let context = &self.contexts[state.rule];
        let is_first = state.arrival == Arrival::Nothing;
        if is_first {
            patterns.add(&context.at_start);
        } else if self.next[id].may_end {
            patterns.add(&context.after);
        }
        if let Some(ignored) = self.ignored.filter(|_| !is_first || self.allows_initial_skip) {
            patterns.insert(ignored);
        }
        patterns
    }

    /// Whether anything at all might be expected in a state. Only then is ignored text allowed.
    pub fn may_go_on(&self, id: StateId) -> bool {
        let id = self.states.place(id);
        let (state, next) = (&self.states.states[id], &self.next[id]);
        state.may_have_twin
            || next.has_others
            || next.patterns.iter().next().is_some()
            || matches!(state.arrival, Arrival::Rule(rule) if self.may_go_on[rule])
    }

    fn within_rule(&self, id: StateId) -> PatternSet {
        let mut patterns = self.next[id].patterns.clone();
        if let Arrival::Rule(rule) = self.states.states[id].arrival {
            patterns.add(&self.contexts[rule].at_end);
        }
        patterns
    }

    /// One round towards the least fixed point. Says whether it changed anything.
    fn widen_next(&mut self, terminals: &Terminals) -> bool {
        let mut has_changed = false;
        // A state mostly leads to later ones, so going backwards takes fewer rounds.
        for (id, state) in self.states.states.iter().enumerate().rev() {
            let mut next = self.next[id].clone();
            next.may_end |= state.is_accepting;
            for symbol in &state.other_symbols {
                match terminals.by_symbol.get(symbol) {
                    Some(terminal) => next.patterns.insert(terminal.pattern),
                    None => next.has_others = true,
                }
            }
            for &(label, target) in &state.edges {
                let further = match label {
                    Label::Leaf(symbol) => {
                        match terminals.by_symbol.get(&symbol) {
                            Some(terminal) => next.patterns.insert(terminal.pattern),
                            None => next.has_others = true,
                        }
                        continue;
                    }
                    Label::Tied(_, tie) => {
                        self.states.ties[tie].among.iter().for_each(|&p| next.patterns.insert(p));
                        continue;
                    }
                    Label::EmptyTerminal => continue,
                    Label::Rule(rule) => &self.next[self.states.rules[rule].start],
                    Label::Empty(_) => &self.next[target],
                };
                next.patterns.add(&further.patterns);
                next.has_others |= further.has_others;
                next.may_end |= further.may_end && matches!(label, Label::Empty(_));
            }
            has_changed |= next != self.next[id];
            self.next[id] = next;
        }
        has_changed
    }

    /// One round towards the greatest fixed point. Says whether it changed anything.
    fn narrow_contexts(&mut self) -> bool {
        let mut has_changed = false;
        for (id, state) in self.states.states.iter().enumerate() {
            if self.next[id].may_end && matches!(state.arrival, Arrival::Leaf(_) | Arrival::Rule(_))
            {
                let (at_end, may_go_on) = (self.within_rule(id), self.may_go_on(id));
                has_changed |= self.contexts[state.rule].at_end.narrow(&at_end);
                has_changed |=
                    may_go_on && !std::mem::replace(&mut self.may_go_on[state.rule], true);
            }
            for &(label, target) in &state.edges {
                let Label::Rule(callee) = label else { continue };
                let (at_start, mut after) = (self.in_state(id), self.next[target].patterns.clone());
                if self.next[target].may_end {
                    after.add(&self.contexts[state.rule].after);
                }
                has_changed |= self.contexts[callee].at_start.narrow(&at_start);
                has_changed |= self.contexts[callee].after.narrow(&after);
            }
        }
        has_changed
    }
}
