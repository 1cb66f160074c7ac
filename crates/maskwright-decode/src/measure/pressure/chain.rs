//! Masked decoding of an n-gram model under a regular grammar, as a finite Markov chain.
//!
//! Every state can reach the end, or the chain is refused.

use std::collections::HashMap;

use maskwright::{Grammar, TokenId};

use crate::decoder::check_prompt;
use crate::distribution::Distribution;
use crate::logits::Logits;
use crate::measure::report::quoted;
use crate::measure::spectrum::Graph;
use crate::{DecodeOptions, Error, ErrorKind, LanguageModel, NGramModel, Result};

const MAX_STATES: usize = 20_000;

/// A state is the model's context and the grammar's state. Decoding starts in state 0.
#[derive(Default)]
pub(super) struct Chain {
    /// The log-probabilities of the text tokens under sampling.
    pub moves: Graph,
    /// Each state's log-probability of ending.
    pub ends: Vec<f64>,
    /// Each state's log-normaliser.
    pub log_z: Vec<f64>,
    /// For each state, an output of the fewest tokens that leads to it.
    pub texts: Vec<String>,
}

impl Chain {
    pub fn new(
        model: &NGramModel,
        grammar: Option<&Grammar>,
        prompt: &[TokenId],
        options: &DecodeOptions,
    ) -> Result<Self> {
        check_prompt(model, prompt)?;
        let vocabulary = model.vocabulary();
        let automaton = grammar.map(|grammar| grammar.byte_automaton(MAX_STATES)).transpose()?;
        let after = |state, token| match &automaton {
            None => Some(0),
            Some(automaton) if vocabulary.is_eos(token) => {
                automaton.is_accepting(state).then_some(state)
            }
            Some(_) if vocabulary.is_special(token) => None,
            Some(automaton) => automaton.read(state, vocabulary.token_bytes(token)?),
        };
        let recent = |tokens: &[TokenId]| {
            tokens[tokens.len().saturating_sub(model.longest_context)..].to_vec()
        };

        let mut states = vec![(recent(prompt), 0)];
        let mut numbers = HashMap::from([(states[0].clone(), 0)]);
        let mut chain = Self { texts: vec![String::new()], ..Self::default() };
        while let Some((context, state)) = states.get(chain.moves.len()).cloned() {
            let text = chain.texts[chain.moves.len()].clone();
            if states.len() > MAX_STATES {
                return Err(refusal(format!(
                    "the model and the grammar have over {MAX_STATES} states together"
                )));
            }
            let mut mask = vec![0; vocabulary.mask_words()];
            for token in 0..vocabulary.size() as TokenId {
                mask[token as usize / 32] |=
                    u32::from(after(state, token).is_some()) << (token % 32);
            }
            let logits = Logits::whole(model.logits_after(&context)?);
            let next = Distribution::masked(&logits, Some(&mask))
                .map_err(|_| stuck(&text))?
                .shaped(options);
            let (mut moves, mut end) = (Vec::new(), 0.0);
            for candidate in &next.candidates {
                if vocabulary.is_eos(candidate.token) {
                    end += candidate.log_probability.exp();
                    continue;
                }
                let context = recent(&[&context[..], &[candidate.token]].concat());
                let target = (context, after(state, candidate.token).unwrap_or(state));
                let number = numbers.entry(target).or_insert_with_key(|target| {
                    let bytes = vocabulary.token_bytes(candidate.token).unwrap_or_default();
                    chain.texts.push(format!("{text}{}", String::from_utf8_lossy(bytes)));
                    states.push(target.clone());
                    states.len() - 1
                });
                moves.push((*number, candidate.log_probability));
            }
            chain.moves.push(moves);
            chain.ends.push(f64::ln(end));
            chain.log_z.push(next.log_weight(&logits, options));
        }
        match chain.trap() {
            Some(state) => Err(stuck(&chain.texts[state])),
            None => Ok(chain),
        }
    }

    /// A state from which the end cannot be reached.
    fn trap(&self) -> Option<usize> {
        let mut sources = vec![Vec::new(); self.moves.len()];
        for (from, moves) in self.moves.iter().enumerate() {
            moves.iter().for_each(|edge| sources[edge.0].push(from));
        }
        let mut can_end = vec![false; self.moves.len()];
        let mut pending: Vec<_> =
            (0..can_end.len()).filter(|&state| self.ends[state].is_finite()).collect();
        while let Some(state) = pending.pop() {
            if !std::mem::replace(&mut can_end[state], true) {
                pending.extend(&sources[state]);
            }
        }
        can_end.iter().position(|can_end| !can_end)
    }

    /// The transfer matrix: each move's probability, times its state's normaliser to the power β.
    pub fn tilted(&self, beta: f64) -> Graph {
        let tilt = |(moves, log_z): (&Vec<(usize, f64)>, &f64)| {
            moves
                .iter()
                .map(|&(to, log_probability)| (to, log_probability + beta * log_z))
                .collect()
        };
        self.moves.iter().zip(&self.log_z).map(tilt).collect()
    }
}

fn stuck(text: &str) -> Error {
    refusal(format!("after {} the tokens that are left can never finish the output", quoted(text)))
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
