//! The record of what the grammar and the sampling stages did at each token.
//!
//! It comes from a pass over the finished tokens, so it means the same for every method, and
//! covers fast-forwarded tokens too.

use maskwright::TokenId;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::distribution::{Distribution, allows};
use crate::hypothesis::Hypothesis;
use crate::log_space::{entropy, log_sum};
use crate::logits::Logits;
use crate::run::Run;

/// Rows of logits held at once; each is as wide as the vocabulary.
const ROWS_PER_PASS: usize = 64;

/// One token of an output. Logarithms and entropies are in nats.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The token.
    pub token: TokenId,
    /// Its text, with U+FFFD for part of a character.
    pub text: String,
    /// Where the grammar was before it: a JSON pointer into the output, or a rule.
    pub place: String,
    /// The model's own log-probability for it.
    pub log_probability: f64,
    /// log Z: the mass that the model gave the allowed tokens.
    pub log_z: f64,
    /// If a server left out tokens that are allowed, the most that log Z can be. Then `log_z` is
    /// the least.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_z_upper: Option<f64>,
    /// The normaliser of the temperature stage, after the mask.
    pub log_z_temperature: f64,
    /// The mass that top-k kept, after the temperature. Greedy decoding is top-k with k = 1.
    pub log_z_top_k: f64,
    /// The mass that top-p kept, after top-k.
    pub log_z_top_p: f64,
    /// The mass that min-p kept, after top-p.
    pub log_z_min_p: f64,
    /// The entropy of the model's distribution.
    pub entropy_before: f64,
    /// Its entropy after the mask.
    pub entropy_after: f64,
    /// How many allowed tokens the model gave any probability.
    pub allowed_tokens: usize,
    /// The token that the model liked best.
    pub favourite: TokenId,
    /// That token's text.
    pub favourite_text: String,
    /// The model's log-probability for it.
    pub favourite_log_probability: f64,
    /// Whether the mask ruled it out.
    pub favourite_masked: bool,
}

/// Replays `tokens` from `hypothesis`, which has no output yet.
pub(crate) fn record(
    run: &mut Run<'_>,
    mut hypothesis: Hypothesis,
    tokens: &[TokenId],
) -> Result<Vec<Step>> {
    let mut steps = Vec::with_capacity(tokens.len());
    let mut ahead = hypothesis.sequence.clone();
    for chunk in tokens.chunks(ROWS_PER_PASS) {
        let (leading, last) = chunk.split_at(chunk.len() - 1);
        ahead.extend(leading);
        let mut rows = run.forward(&mut [ahead.query(chunk.len())])?;
        ahead.extend(last);
        for (&token, logits) in chunk.iter().zip(&mut rows) {
            if !hypothesis.is_finished() {
                run.reveal_for_trace(&mut hypothesis, logits, token)?;
                steps.push(step(run, &mut hypothesis, logits, token)?);
            }
            run.push(&mut hypothesis, token)?;
        }
    }
    Ok(steps)
}

fn step(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    logits: &Logits,
    token: TokenId,
) -> Result<Step> {
    let mask = run.mask(hypothesis)?;
    let masked = Distribution::masked(logits, mask.as_deref())?;
    let (offset, allowed_tokens) = (masked.logit_offset, masked.candidates.len());
    let entropy_after = entropy(masked.log_probabilities());
    let normalisers = masked.shaped(run.options).normalisers;

    let log_probability = |token: TokenId| f64::from(logits[token as usize]) - offset;
    let log_unseen = Some(logits.log_unseen_allowed(mask.as_deref())).filter(|it| it.is_finite());
    let with_unseen = |unseen| log_sum([normalisers.mask, unseen].into_iter()).min(0.0);
    let text = |token| {
        let bytes = run.model.vocabulary().token_bytes(token).unwrap_or_default();
        String::from_utf8_lossy(bytes).into_owned()
    };
    let all_tokens = 0..logits.len() as TokenId;
    let favourite = all_tokens.clone().fold(0, |best, token| {
        if logits[token as usize] > logits[best as usize] { token } else { best }
    });
    Ok(Step {
        token,
        text: text(token),
        place: hypothesis.matcher.as_ref().map(|matcher| matcher.place()).unwrap_or_default(),
        log_probability: log_probability(token),
        log_z: normalisers.mask,
        log_z_upper: log_unseen.map(with_unseen),
        log_z_temperature: normalisers.temperature,
        log_z_top_k: normalisers.top_k,
        log_z_top_p: normalisers.top_p,
        log_z_min_p: normalisers.min_p,
        entropy_before: entropy(all_tokens.map(log_probability)),
        entropy_after,
        allowed_tokens,
        favourite,
        favourite_text: text(favourite),
        favourite_log_probability: log_probability(favourite),
        favourite_masked: mask.is_some_and(|mask| !allows(&mask, favourite)),
    })
}
