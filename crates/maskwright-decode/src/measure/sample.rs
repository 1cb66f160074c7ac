//! Independent masked outputs with their weights, and what a set of them says about P(valid).

use std::collections::{BTreeMap, BTreeSet};

use maskwright::{Grammar, TokenId};
use serde::Serialize;

use super::progress::Tracker;
use super::walk::{Walk, Walker, stream};
use crate::distribution::{Candidate, Distribution, allows};
use crate::log_space::log_sum;
use crate::logits::Logits;
use crate::{DecodeOptions, Result};

/// Outputs generated in step.
const BATCH: usize = 32;

/// One masked output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// The index of its prompt.
    pub prompt: usize,
    /// Its text.
    pub text: String,
    /// log W: the sum of the logarithms of its steps' normalisers.
    pub log_weight: f64,
    #[serde(skip)]
    pub(super) steps: Vec<Drawn>,
}

/// One token of a [`Sample`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Drawn {
    pub token: TokenId,
    /// The token's probability under sampling, times the step's normaliser.
    pub log_mass: f64,
    pub log_z: f64,
    /// A bound on the allowed mass that a server did not show, and that `log_z` leaves out.
    pub log_unseen: f64,
    /// The likeliest token that the mask ruled out, and the model's probability for it.
    pub refused: Option<(TokenId, f64)>,
}

/// Draws `count` outputs for the prompt with this index.
pub(super) fn draw(
    walker: &Walker<'_>,
    grammar: Option<&Grammar>,
    (index, prompt): (usize, &[TokenId]),
    count: usize,
    options: &DecodeOptions,
    tracker: &mut Tracker<'_, Sample>,
) -> Result<Vec<Sample>> {
    let context = walker.read(prompt, &mut || tracker.pulse())?;
    let mut root = walker.start(context, options.max_tokens, stream(0, 0), Vec::new());
    if let Some(grammar) = grammar {
        root = root.on_time(grammar)?;
    }
    let mut samples = Vec::new();
    while samples.len() < count {
        let mut walks = vec![root.clone(); BATCH.min(count - samples.len())];
        for (walk, number) in walks.iter_mut().zip(samples.len()..) {
            walk.rng = stream(options.seed, index * count + number);
        }
        while !walks.is_empty() {
            tracker.pulse()?;
            walker.pass(&mut walks, |walk, logits| step(walk, logits, options))?;
            for walk in walks.extract_if(.., |walk| walk.stopped) {
                let log_weight = walk.notes.iter().map(|step| step.log_z).sum();
                let sample =
                    Sample { prompt: index, text: walk.text(), log_weight, steps: walk.notes };
                tracker.finished(&sample)?;
                samples.push(sample);
            }
        }
    }
    Ok(samples)
}

fn step(walk: &mut Walk<Vec<Drawn>>, logits: &Logits, options: &DecodeOptions) -> Result<()> {
    let mask = walk.mask()?;
    let next = Distribution::masked(logits, mask.as_deref())?.shaped(options);
    let (token, log_z) = (next.draw(&mut walk.rng), next.log_weight(logits, options));
    let log_unseen = logits.log_unseen_allowed(mask.as_deref());
    let refused = mask.and_then(|mask| likeliest(logits, |token| !allows(&mask, token)));
    let refused =
        refused.map(|best| (best.token, (best.log_probability - next.logit_offset).exp()));
    let log_mass = log_z + next.log_probability(token);
    walk.notes.push(Drawn { token, log_mass, log_z, log_unseen, refused });
    walk.push(token)
}

/// The eligible token with the largest finite logit, and that logit.
pub(super) fn likeliest(logits: &[f32], eligible: impl Fn(TokenId) -> bool) -> Option<Candidate> {
    let tokens = (0..).zip(logits).filter(|&(token, logit)| logit.is_finite() && eligible(token));
    let (token, &logit) = tokens.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    Some(Candidate { token, log_probability: logit.into() })
}

/// Certain bounds on log P(valid), from the trie of one prompt's samples.
///
/// The distinct outputs are valid, and every allowed token that no sample took may be.
pub(super) fn log_valid_bounds(samples: &[Sample]) -> (f64, f64) {
    struct Prefix {
        log_mass: f64,
        /// The most that its step's normaliser can be.
        log_z: f64,
        /// The share of that which samples have taken.
        tried: f64,
    }
    let (mut nodes, mut seen, mut outputs) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    for sample in samples {
        let (mut prefix, mut log_mass, mut is_new) = (Vec::new(), 0.0, false);
        for step in &sample.steps {
            let log_z = log_sum([step.log_z, step.log_unseen].into_iter());
            let node =
                nodes.entry(prefix.clone()).or_insert(Prefix { log_mass, log_z, tried: 0.0 });
            prefix.push(step.token);
            is_new = seen.insert(prefix.clone());
            if is_new {
                node.tried += (step.log_mass - node.log_z).exp();
            }
            log_mass += step.log_mass;
        }
        outputs.extend(is_new.then_some(log_mass));
    }
    let lower = log_sum(outputs.into_iter());
    let untried = nodes.values().map(|it| it.log_mass + it.log_z + (1.0 - it.tried).max(0.0).ln());
    (lower, log_sum(untried.chain([lower])))
}

/// `log mean exp(beta × term)`.
pub(super) fn log_mean(terms: &[f64], beta: f64) -> f64 {
    log_sum(terms.iter().map(|term| beta * term)) - (terms.len() as f64).ln()
}

/// The effective sample size under the weights `W^beta`, as a share of the samples.
pub(super) fn effective_share(log_weights: &[f64], beta: f64) -> f64 {
    (2.0 * log_mean(log_weights, beta) - log_mean(log_weights, 2.0 * beta)).exp()
}

/// KL(q‖p*), from the spread of the weights.
pub(super) fn bias(log_weights: &[f64]) -> f64 {
    (log_mean(log_weights, 1.0) - super::estimate::mean(log_weights.iter().copied())).max(0.0)
}
