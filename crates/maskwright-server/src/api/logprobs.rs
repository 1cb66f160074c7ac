//! The model's own log-probabilities for an output's tokens, and for what else it considered.
//!
//! They come from a pass of their own, so they mean the same for every method, and cover tokens
//! that the grammar forced without asking the model.

use maskwright::TokenId;
use maskwright_decode::{LanguageModel, Result, Sequence};
use serde::Serialize;

use crate::prediction::Prediction;

/// Rows of logits held at once; each is as wide as the vocabulary.
const ROWS_PER_PASS: usize = 64;
/// OpenAI's stand-in for minus infinity, which JSON lacks.
const IMPOSSIBLE: f64 = -9999.0;

#[derive(Serialize)]
pub(super) struct Logprob {
    pub token: String,
    pub logprob: f64,
    bytes: Vec<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_logprobs: Option<Vec<Logprob>>,
}

pub(super) struct Scorer<'a> {
    model: &'a dyn LanguageModel,
    alternatives: usize,
    /// The prompt, and the tokens scored so far.
    sequence: Sequence,
}

impl<'a> Scorer<'a> {
    pub fn new(model: &'a dyn LanguageModel, prompt: &[TokenId], alternatives: usize) -> Self {
        Self { model, alternatives, sequence: Sequence::new(prompt) }
    }

    /// Scores the next tokens. An end token has no text, and so no entry.
    pub fn score(&mut self, tokens: &[TokenId]) -> Result<Vec<Logprob>> {
        let vocabulary = self.model.vocabulary();
        let tokens: Vec<_> =
            tokens.iter().copied().filter(|&token| !vocabulary.is_eos(token)).collect();
        let mut entries = Vec::with_capacity(tokens.len());
        for chunk in tokens.chunks(ROWS_PER_PASS) {
            let (leading, last) = chunk.split_at(chunk.len() - 1);
            self.sequence.extend(leading);
            let rows = self.model.forward(&mut [self.sequence.query(chunk.len())])?;
            self.sequence.extend(last);
            for (&token, logits) in chunk.iter().zip(rows) {
                let prediction = Prediction::new(self.model, logits);
                let entry = |token| {
                    let bytes = vocabulary.token_bytes(token).unwrap_or_default();
                    Logprob {
                        token: String::from_utf8_lossy(bytes).into(),
                        logprob: prediction.log_probability(token).max(IMPOSSIBLE),
                        bytes: bytes.to_vec(),
                        top_logprobs: None,
                    }
                };
                let likeliest = prediction.likeliest(prediction.tokens(), self.alternatives);
                let top_logprobs = Some(likeliest.into_iter().map(entry).collect());
                entries.push(Logprob { top_logprobs, ..entry(token) });
            }
        }
        Ok(entries)
    }
}
