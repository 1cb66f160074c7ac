//! What a decoder returns: the text, how it ended and what it cost.

use maskwright::TokenId;
use serde::Serialize;

use crate::Step;

/// One generated output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// The text, without the end token or a healed prompt token's bytes.
    pub text: String,
    /// The generated tokens, the end token included.
    pub tokens: Vec<TokenId>,
    /// How the output ended.
    pub finish: Finish,
    /// Whether the token limit overruled the model on the way to this output.
    pub budget_shaped: bool,
    /// Whether this is an exact sample of the conditional distribution. Only `Exact` gives one.
    pub exact: bool,
    /// The free draft that `Draft`, `Repair` or `Auto` worked from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<String>,
    /// The work done, and what the method learnt.
    pub statistics: Statistics,
    /// For each token, the logarithm of the mass that the grammar allowed, where decoding came by
    /// it anyway: not for a fast-forwarded token, nor under `Beam`, `Exact`, `Asap` or `Smc`.
    #[serde(skip)]
    pub log_z: Vec<Option<f64>>,
    /// For the same tokens, the logarithm of each one's probability among those allowed.
    #[serde(skip)]
    pub(crate) log_choices: Vec<Option<f64>>,
    /// A record for each token, if [`trace`](crate::DecodeOptions::trace) is on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trace: Vec<Step>,
}

/// How an output ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// As the model chose. The text is in the grammar's language.
    End,
    /// Closed early: the token limit overruled the model. The text is in the grammar's language,
    /// but data may be missing or invented, so treat this as a failure unless any valid text will do.
    Closed,
    /// Cut off at the token limit, which happens only without a grammar or without the budget.
    Length,
    /// Where the listener of [`sample_until`](crate::Decoder::sample_until) ended it.
    Stopped,
}

/// The work behind one output. Reading the prompt and recording the trace are not counted.
///
/// "Valid mass" is P(valid) at the sampling temperature. With
/// [global normalisation](crate::DecodeOptions::global_normalisation) it is the sum of all valid outputs' weights.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Wall-clock time.
    pub seconds: f64,
    /// The part of it spent in the matcher.
    pub mask_seconds: f64,
    /// Forward passes of the model, however many sequences each held.
    pub model_calls: usize,
    /// Tokens of the output that were fast-forwarded.
    pub forced_tokens: usize,
    /// `Auto`: endless repetitions that were cut back.
    #[serde(skip_serializing_if = "is_zero")]
    pub loops_cut: usize,
    /// `Auto`: quotes that were left empty, since the model wanted words that the source lacks.
    #[serde(skip_serializing_if = "is_zero")]
    pub quotes_left_empty: usize,
    /// `Auto`: tool calls that were left out, since the request does not ask for them.
    #[serde(skip_serializing_if = "is_zero")]
    pub calls_left_out: usize,
    /// `Auto`: optional values that were left out, since the request does not give them.
    #[serde(skip_serializing_if = "is_zero")]
    pub values_left_out: usize,
    /// Punctuation that was guessed, since a server showed no token that the grammar allowed.
    #[serde(skip_serializing_if = "is_zero")]
    pub guessed_tokens: usize,
    /// `Speculative`: choices drafted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drafted: Option<usize>,
    /// `Speculative`: drafted choices that the model accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drafts_accepted: Option<usize>,
    /// `Exact` and `Asap`: attempts made for this output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<usize>,
    /// `Exact` and `Asap`: a lower and an upper bound on the logarithm of the valid mass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_valid_bounds: Option<(f64, f64)>,
    /// `Smc`: the logarithm of an unbiased estimate of the valid mass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_valid_estimate: Option<f64>,
    /// `Smc`: the effective sample size of the final weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effective_sample_size: Option<f64>,
    /// `Beam`: the logarithm of the model's probability for the output's tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_probability: Option<f64>,
}

impl Statistics {
    /// What was done to the output that its reader should know, in a sentence each.
    pub fn notes(&self) -> Vec<&'static str> {
        let notes = [
            (self.loops_cut, "the model repeated itself without end, and the repetition was cut"),
            (
                self.quotes_left_empty,
                "a quote was left empty, as the source lacks what the model wanted",
            ),
            (self.calls_left_out, "a call was left out, as the request does not ask for it"),
            (
                self.values_left_out,
                "an optional value was left out, as the model was only guessing it",
            ),
            (self.guessed_tokens, "the server showed no allowed token, so punctuation was guessed"),
        ];
        notes.into_iter().filter(|(count, _)| *count > 0).map(|(_, note)| note).collect()
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
