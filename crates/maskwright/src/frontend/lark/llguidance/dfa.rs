//! One terminal as a deterministic automaton, written out in full.
//!
//! No edge leads to a state that cannot accept, so "this terminal can take the next character"
//! is a look-up.

use smallvec::SmallVec;

use crate::Limits;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::lark::alphabet::{Alphabet, ClassId, Classes, Letter};
use crate::language::automaton::{Automaton, UNBOUNDED};
use crate::language::{CharSet, Expr, expr};

#[derive(Clone, Default)]
pub(super) struct State {
    pub edges: SmallVec<[(ClassId, u32); 2]>,
    pub is_accepting: bool,
}

pub(super) struct Dfa {
    states: Vec<State>,
    pub start: u32,
}

impl Dfa {
    /// A lazy automaton stops at its first match.
    pub fn new(
        expr: &Expr,
        is_lazy: bool,
        classes: &mut Classes,
        limits: &Limits,
        work: &mut Work,
    ) -> Result<Self> {
        let mut states = match literal(expr) {
            Some(text) => spell(text, classes, work)?,
            None => determinise(expr, is_lazy, classes, limits, work)?,
        };
        trim(&mut states);
        Ok(Self { states, start: 0 })
    }

    /// For states that can all accept, of which the first is the start.
    pub fn from_states(states: Vec<State>) -> Self {
        Self { states, start: 0 }
    }

    pub fn state(&self, id: u32) -> &State {
        &self.states[id as usize]
    }

    pub fn step(&self, id: u32, letter: Letter, alphabet: &Alphabet) -> Option<u32> {
        let mut edges = self.state(id).edges.iter();
        edges.find(|(class, _)| alphabet.contains(*class, letter)).map(|&(_, target)| target)
    }

    /// Takes the empty text out of its language, and says whether it was in it.
    pub fn remove_empty_text(&mut self) -> bool {
        let start = self.state(self.start).clone();
        // A new state, since a loop may lead back to the old one.
        self.start = self.states.len() as u32;
        self.states.push(State { is_accepting: false, edges: start.edges });
        start.is_accepting
    }

    /// Whether each of its texts starts with `prefix`.
    pub fn starts_with(&self, prefix: &str, alphabet: &Alphabet) -> bool {
        let step = |id: u32, character: char| match self.state(id) {
            State { edges, is_accepting: false } if edges.len() == 1 => {
                let is_only = |letter| *alphabet.characters(letter) == CharSet::single(character);
                matches!(alphabet.members(edges[0].0), &[letter] if is_only(letter))
                    .then_some(edges[0].1)
            }
            _ => None,
        };
        prefix.chars().try_fold(self.start, step).is_some()
    }
}

/// The one text of an expression that is a plain string.
pub(super) fn literal(expr: &Expr) -> Option<&str> {
    match expr.node() {
        expr::Node::Literals(texts) if texts.len() == 1 => Some(&texts[0]),
        _ => None,
    }
}

fn spell(text: &str, classes: &mut Classes, work: &mut Work) -> Result<Vec<State>> {
    work.spend_ticks(8 * text.len())?;
    let mut states = Vec::new();
    for (character, next) in text.chars().zip(1..) {
        let edge = (classes.id(&CharSet::single(character), work)?, next);
        states.push(State { edges: SmallVec::from_slice(&[edge]), is_accepting: false });
    }
    states.push(State { is_accepting: true, ..State::default() });
    Ok(states)
}

fn determinise(
    expr: &Expr,
    is_lazy: bool,
    classes: &mut Classes,
    limits: &Limits,
    work: &mut Work,
) -> Result<Vec<State>> {
    let automaton = Automaton::new(expr, limits, work)?;
    let Some(start) = automaton.start() else { return Ok(vec![State::default()]) };
    // The automaton leaves the bounds of `.{3,80}` to its user, so a place also counts characters.
    let window = automaton.window();
    let (mut places, mut states) = (Numbering::default(), Vec::new());
    places.id((start, 0));
    while let Some(&(id, length)) = places.list.get(states.len()) {
        work.spend_ticks(16)?;
        let is_accepting = automaton.state(id).is_accepting() && length >= window.min;
        let longer = if window.max == UNBOUNDED { window.min.min(length + 1) } else { length + 1 };
        let mut moves = Vec::new();
        if longer <= window.max && !(is_lazy && is_accepting) {
            for (edge, low, high) in automaton.row(id, work)?.spans((0, char::MAX as u32)) {
                // Only a bound can be a surrogate, and the range then ends beside the gap.
                let low = char::from_u32(low).unwrap_or('\u{E000}');
                let high = char::from_u32(high).unwrap_or('\u{D7FF}');
                moves.extend((low <= high).then_some((edge.target, (low, high))));
            }
        }
        work.spend_ticks(moves.len())?;
        moves.sort_unstable();
        let mut state = State { is_accepting, ..State::default() };
        for group in moves.chunk_by(|a, b| a.0 == b.0) {
            let class = classes.id(&CharSet::from_ranges(group.iter().map(|m| m.1)), work)?;
            state.edges.push((class, places.id((group[0].0, longer))));
        }
        states.push(state);
    }
    Ok(states)
}

/// Removes the edges to states that cannot accept.
fn trim(states: &mut [State]) {
    let mut sources = vec![SmallVec::<[usize; 2]>::new(); states.len()];
    for (source, state) in states.iter().enumerate() {
        state.edges.iter().for_each(|&(_, target)| sources[target as usize].push(source));
    }
    let mut is_live = vec![false; states.len()];
    let mut pending = Vec::from_iter((0..states.len()).filter(|&id| states[id].is_accepting));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_live[id], true) {
            pending.extend_from_slice(&sources[id]);
        }
    }
    for state in states {
        state.edges.retain(|&mut (_, target)| is_live[target as usize]);
    }
}
