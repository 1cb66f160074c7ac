//! An n-gram model: small enough to enumerate, so that samplers can be checked exactly.

use std::collections::HashMap;

use maskwright::{TokenId, Vocabulary};

use crate::{Error, ErrorKind, LanguageModel, Query, Result};

/// A table of next-token probabilities. The longest context that ends the sequence applies.
#[derive(Clone)]
pub struct NGramModel {
    vocabulary: Vocabulary,
    logits: HashMap<Vec<TokenId>, Vec<f32>>,
    pub(crate) longest_context: usize,
}

impl NGramModel {
    /// Builds a model from contexts, each with a weight for every token of the vocabulary.
    ///
    /// Weights need not sum to one. The empty context, if given, covers all others.
    pub fn from_table(
        vocabulary: &Vocabulary,
        table: impl IntoIterator<Item = (Vec<TokenId>, Vec<f64>)>,
    ) -> Result<Self> {
        let mut logits = HashMap::new();
        for (context, weights) in table {
            let usable = weights.len() == vocabulary.size()
                && weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0)
                && weights.iter().any(|weight| *weight > 0.0);
            if !usable {
                let message = format!(
                    "the context {context:?} needs {} finite weights, none negative and not all zero",
                    vocabulary.size()
                );
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            logits.insert(context, weights.iter().map(|weight| weight.ln() as f32).collect());
        }
        let longest_context = logits.keys().map(Vec::len).max().unwrap_or(0);
        Ok(Self { vocabulary: vocabulary.clone(), logits, longest_context })
    }

    pub(crate) fn logits_after(&self, tokens: &[TokenId]) -> Result<Vec<f32>> {
        let recent = &tokens[tokens.len().saturating_sub(self.longest_context)..];
        (0..=recent.len())
            .find_map(|start| self.logits.get(&recent[start..]).cloned())
            .ok_or_else(|| Error::model(format!("the n-gram table has no context for {recent:?}")))
    }
}

impl LanguageModel for NGramModel {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        batch
            .iter()
            .flat_map(|query| {
                let tokens = query.tokens();
                (tokens.len() - query.rows()..tokens.len()).map(move |last| &tokens[..=last])
            })
            .map(|tokens| self.logits_after(tokens))
            .collect()
    }
}
