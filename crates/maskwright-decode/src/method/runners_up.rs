//! The likeliest ways to write another value in place of one that the caller cannot use.

use std::ops::Range;

use maskwright::TokenId;

use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, spell};
use crate::run::Run;

const TOKENS_PER_PLACE: usize = 8;

/// The start of an output that differs from another in one field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunnerUp {
    /// The other output's tokens up to some point in the field, and then a new one.
    pub tokens: Vec<TokenId>,
    /// Its probability under the mask, from the start of the field.
    pub probability: f64,
}

/// The likeliest comes first. `hypothesis` has no output yet.
pub(crate) fn find(
    run: &mut Run<'_>,
    mut hypothesis: Hypothesis,
    output: &[TokenId],
    field: Range<usize>,
) -> Result<Vec<RunnerUp>> {
    let (vocabulary, mut found, mut log_probability) = (run.model.vocabulary(), Vec::new(), 0.0);
    // The token after the field counts too, since a longer value is another one.
    for (index, &token) in output.iter().enumerate().take(field.end + 1) {
        if index >= field.start {
            let logits = run.next_logits_in_full(&mut hypothesis)?;
            let mut next = Distribution::masked(&logits, run.mask(&mut hypothesis)?.as_deref())?;
            let taken = next.log_probability(token);
            next.candidates
                .sort_by(|left, right| right.log_probability.total_cmp(&left.log_probability));
            let rest = spell(vocabulary, &output[index..]);
            let is_new = |other: TokenId| {
                let text = spell(vocabulary, &[other]);
                let (text, rest) = (text.trim_ascii_start(), rest.trim_ascii_start());
                let closes = |text: &[u8]| text.first().is_none_or(|byte| b"\",]}".contains(byte));
                // Other tokens for the same text, or other punctuation after it, change nothing.
                !(rest.starts_with(text) || closes(text) && closes(rest))
            };
            let others = next.candidates.iter().filter(|other| is_new(other.token));
            found.extend(others.take(TOKENS_PER_PLACE).map(|other| RunnerUp {
                tokens: [&output[..index], &[other.token]].concat(),
                probability: (log_probability + other.log_probability).exp(),
            }));
            log_probability += taken;
        }
        run.push(&mut hypothesis, token)?;
    }
    found.sort_by(|left, right| right.probability.total_cmp(&left.probability));
    Ok(found)
}
