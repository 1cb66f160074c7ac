//! Changes to the logits that come before the mask: the bias, then the three penalties.
//!
//! They define another model, which every method then treats as it would any other.

use std::collections::{HashMap, HashSet};

use maskwright::Vocabulary;

use crate::DecodeOptions;
use crate::hypothesis::Hypothesis;

/// Adjusts the logits for the next token of `hypothesis`.
pub(crate) fn apply(
    logits: &mut [f32],
    hypothesis: &Hypothesis,
    vocabulary: &Vocabulary,
    options: &DecodeOptions,
) {
    for &(token, bias) in &options.logit_bias {
        logits[token as usize] += bias as f32;
    }
    if options.repetition_penalty != 1.0 {
        let penalty = options.repetition_penalty as f32;
        // A chat's prompt holds the end token, and penalising that would only prolong the output.
        let text =
            hypothesis.sequence.tokens().iter().filter(|&&token| !vocabulary.is_special(token));
        for &token in text.collect::<HashSet<_>>() {
            let logit = &mut logits[token as usize];
            *logit = if *logit > 0.0 { *logit / penalty } else { *logit * penalty };
        }
    }
    if options.frequency_penalty != 0.0 || options.presence_penalty != 0.0 {
        let mut counts = HashMap::new();
        for &token in hypothesis.output() {
            *counts.entry(token).or_insert(0.0) += 1.0;
        }
        for (token, count) in counts {
            let penalty = options.presence_penalty + count * options.frequency_penalty;
            logits[token as usize] -= penalty as f32;
        }
    }
}
