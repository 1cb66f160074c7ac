//! One row of a model's logits, and what it leaves out if the model is behind a server.

use std::ops::{Deref, DerefMut};

use maskwright::TokenId;

use crate::distribution::allows;
use crate::log_space::log_sum;
use crate::upstream::TopTokens;

/// A logit for each token. In a row from an [`Upstream`](crate::Upstream) they are
/// log-probabilities, and −∞ for each token that the server did not show.
#[derive(Clone)]
pub(crate) struct Logits {
    values: Vec<f32>,
    /// `None` if every token was shown.
    unseen: Option<Unseen>,
    /// A token that the server has already drawn for this step, and that the grammar allows.
    pub drawn: Option<TokenId>,
}

#[derive(Clone, Copy)]
struct Unseen {
    /// The logarithm of the probability of all the tokens that were not shown.
    log_total: f64,
    /// No one of them is likelier than this.
    log_each: f64,
}

impl Logits {
    pub fn whole(values: Vec<f32>) -> Self {
        Self { values, unseen: None, drawn: None }
    }

    /// From the log-probabilities of the likeliest tokens, with −∞ for the rest.
    pub fn partial(values: Vec<f32>) -> Self {
        let seen = values.iter().copied().filter(|value| value.is_finite()).map(f64::from);
        let log_each = seen.clone().fold(0.0, f64::min);
        let missing = values.len() - seen.clone().count();
        // Servers round to 32 bits, so a sum of one does not show that nothing is missing.
        let total = (1.0 - log_sum(seen).exp()).max(0.0) + 1e-5;
        let log_total = total.min(1.0).ln().min(log_each + (missing as f64).ln());
        Self {
            values,
            unseen: (missing > 0).then_some(Unseen { log_total, log_each }),
            drawn: None,
        }
    }

    pub fn from_top(top: &TopTokens, size: usize) -> Self {
        let mut values = vec![f32::NEG_INFINITY; size];
        top.iter().for_each(|&(token, log_probability)| values[token as usize] = log_probability);
        Self::partial(values)
    }

    pub fn is_whole(&self) -> bool {
        self.unseen.is_none()
    }

    /// The logarithm of the probability of all that the row leaves out.
    pub fn log_unseen(&self) -> f64 {
        self.unseen.map_or(f64::NEG_INFINITY, |unseen| unseen.log_total)
    }

    /// An upper bound on the part of that which `mask` allows.
    pub fn log_unseen_allowed(&self, mask: Option<&[u32]>) -> f64 {
        let Some(Unseen { log_total, log_each }) = self.unseen else { return f64::NEG_INFINITY };
        let count = self.allowed(mask).filter(|logit| !logit.is_finite()).count();
        log_total.min(log_each + (count as f64).ln())
    }

    /// The logarithm of the sum over the tokens that were shown and that `mask` allows.
    pub fn log_seen_allowed(&self, mask: Option<&[u32]>) -> f64 {
        log_sum(self.allowed(mask).filter(|logit| logit.is_finite()))
    }

    /// log Z or, if allowed tokens were not shown, an upper bound on it.
    pub fn log_z_upper(&self, mask: Option<&[u32]>) -> f64 {
        let total = |mask| {
            log_sum([self.log_seen_allowed(mask), self.log_unseen_allowed(mask)].into_iter())
        };
        total(mask) - total(None)
    }

    /// The model's log-probability for a token or, if that was not shown, an upper bound on it.
    pub fn log_probabilities(&self) -> impl Fn(TokenId) -> f64 {
        let offset = log_sum([self.log_seen_allowed(None), self.log_unseen()].into_iter());
        move |token| match (f64::from(self.values[token as usize]), self.unseen) {
            (f64::NEG_INFINITY, Some(unseen)) => unseen.log_each,
            (logit, _) => logit - offset,
        }
    }

    fn allowed<'a>(&'a self, mask: Option<&'a [u32]>) -> impl Iterator<Item = f64> + Clone {
        let is_allowed = move |token| mask.is_none_or(|mask| allows(mask, token));
        (0..)
            .zip(&self.values)
            .filter(move |(token, _)| is_allowed(*token))
            .map(|it| f64::from(*it.1))
    }
}

impl Deref for Logits {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl DerefMut for Logits {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }
}
