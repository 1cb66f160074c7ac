//! A regular grammar written out as a table, for those who count or weigh its paths.

use rustc_hash::FxHashMap;

use crate::base::error::{Error, ErrorKind, Result};
use crate::recognizer::compiled::{Grammar, Language};

/// A deterministic automaton over bytes. It starts in state 0, and every state can reach an
/// accepting one. It need not be minimal.
#[derive(Clone, Debug)]
pub struct ByteAutomaton {
    edges: Vec<Vec<(u8, usize)>>,
    accepting: Vec<bool>,
}

impl ByteAutomaton {
    /// The number of states.
    pub fn states(&self) -> usize {
        self.edges.len()
    }

    /// The bytes that leave a state, in order, each with the state that it leads to.
    pub fn edges(&self, state: usize) -> &[(u8, usize)] {
        self.edges.get(state).map_or(&[], Vec::as_slice)
    }

    /// Whether a text may end in this state.
    pub fn is_accepting(&self, state: usize) -> bool {
        self.accepting.get(state) == Some(&true)
    }

    /// The state that `bytes` lead to, unless one of them is refused.
    pub fn read(&self, state: usize, bytes: &[u8]) -> Option<usize> {
        bytes.iter().try_fold(state, |state, byte| {
            let edges = self.edges(state);
            Some(edges[edges.binary_search_by_key(byte, |edge| edge.0).ok()?].1)
        })
    }
}

/// Numbers the states of a regex or a choice, breadth first.
pub(crate) fn write_out(grammar: &Grammar, max_states: usize) -> Result<ByteAutomaton> {
    let Language::Regular(regular) = grammar.language() else {
        let message = "only a regex or a choice has a finite automaton";
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let lexeme = regular.unshared_lexeme()?;
    let mut states = vec![lexeme.start().clone()];
    let mut numbers = FxHashMap::from_iter([(lexeme.start().clone(), 0)]);
    let mut automaton = ByteAutomaton { edges: Vec::new(), accepting: Vec::new() };
    while let Some(state) = states.get(automaton.states()).cloned() {
        if states.len() > max_states {
            let message = format!("the grammar's automaton has over {max_states} states");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut edges = Vec::new();
        for byte in 0..=u8::MAX {
            if let Some(next) = lexeme.step(&state, byte)? {
                let number = numbers.entry(next).or_insert_with_key(|next| {
                    states.push(next.clone());
                    states.len() - 1
                });
                edges.push((byte, *number));
            }
        }
        automaton.edges.push(edges);
        automaton.accepting.push(lexeme.is_accepting(&state));
    }
    Ok(automaton)
}
