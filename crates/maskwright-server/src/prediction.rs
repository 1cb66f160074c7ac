//! The model's own probabilities for one token, before any mask or temperature.

use maskwright::TokenId;
use maskwright_decode::LanguageModel;

pub(crate) struct Prediction {
    logits: Vec<f32>,
    log_total: f64,
}

impl Prediction {
    /// A model server's row is normalised already, over tokens that it does not all show.
    pub fn new(model: &dyn LanguageModel, logits: Vec<f32>) -> Self {
        let is_normalised = model.upstream().is_some();
        Self {
            log_total: if is_normalised { 0.0 } else { log_sum(logits.iter().copied()) },
            logits,
        }
    }

    pub fn log_probability(&self, token: TokenId) -> f64 {
        f64::from(self.logits[token as usize]) - self.log_total
    }

    pub fn tokens(&self) -> impl Iterator<Item = TokenId> + Clone + use<> {
        0..self.logits.len() as TokenId
    }

    /// The logarithm of the probability that the token is one of `tokens`.
    pub fn log_mass(&self, tokens: impl Iterator<Item = TokenId> + Clone) -> f64 {
        log_sum(tokens.map(|token| self.logits[token as usize])) - self.log_total
    }

    /// The `count` likeliest of `tokens`, likeliest first.
    pub fn likeliest(&self, tokens: impl Iterator<Item = TokenId>, count: usize) -> Vec<TokenId> {
        let logit = |token: &TokenId| self.logits[*token as usize];
        let order = |a: &TokenId, b: &TokenId| logit(b).total_cmp(&logit(a)).then(a.cmp(b));
        let mut tokens: Vec<_> = tokens.filter(|token| logit(token).is_finite()).collect();
        if count < tokens.len() {
            tokens.select_nth_unstable_by(count, order);
            tokens.truncate(count);
        }
        tokens.sort_unstable_by(order);
        tokens
    }
}

fn log_sum(logits: impl Iterator<Item = f32> + Clone) -> f64 {
    let largest = logits.clone().fold(f32::MIN, f32::max);
    f64::from(largest) + logits.map(|logit| f64::from(logit - largest).exp()).sum::<f64>().ln()
}
