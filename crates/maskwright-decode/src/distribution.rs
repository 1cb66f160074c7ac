//! One step's distribution: the model's, then the mask, temperature, top-k, top-p and min-p.
//!
//! Each stage renormalises and keeps its normaliser. Their product is what local sampling
//! hides, and what the exact methods put back.

use maskwright::TokenId;
use rand::Rng;

use crate::log_space::{draw_from_total, log_sum};
use crate::logits::Logits;
use crate::{DecodeOptions, Error, ErrorKind, Result};

/// A token and the logarithm of its probability.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub token: TokenId,
    pub log_probability: f64,
}

/// The logarithm of each stage's normaliser; zero for a stage that is off.
#[derive(Clone, Copy, Default)]
pub(crate) struct Normalisers {
    pub mask: f64,
    pub temperature: f64,
    pub top_k: f64,
    pub top_p: f64,
    pub min_p: f64,
}

/// A normalised distribution over at least one token, each with a finite log-probability.
#[derive(Clone)]
pub(crate) struct Distribution {
    pub candidates: Vec<Candidate>,
    pub normalisers: Normalisers,
    /// What turns a logit into the model's log-probability, by subtraction.
    pub logit_offset: f64,
}

impl Distribution {
    /// The model's distribution over the tokens that `mask` allows, or over all without one.
    pub fn masked(logits: &Logits, mask: Option<&[u32]>) -> Result<Self> {
        if let Some(token) =
            logits.iter().position(|&logit| logit.is_nan() || logit == f32::INFINITY)
        {
            let message = format!("the model gave token {token} the logit {}", logits[token]);
            return Err(Error::new(ErrorKind::InvalidLogits, message));
        }
        let (mut candidates, mut refused) = (Vec::new(), Vec::new());
        for (token, &logit) in (0..).zip(logits.iter()).filter(|(_, logit)| logit.is_finite()) {
            if mask.is_none_or(|mask| allows(mask, token)) {
                candidates.push(Candidate { token, log_probability: logit.into() });
            } else {
                refused.push(logit);
            }
        }
        if candidates.is_empty() {
            let message = "the model gave no allowed token a finite logit";
            return Err(Error::new(ErrorKind::InvalidLogits, message));
        }
        let mut masked =
            Self { candidates, normalisers: Normalisers::default(), logit_offset: 0.0 };
        let allowed = masked.renormalise();
        let refused = log_sum(refused.iter().copied().map(f64::from));
        masked.logit_offset = log_sum([allowed, refused, logits.log_unseen()].into_iter());
        masked.normalisers.mask = allowed - masked.logit_offset;
        Ok(masked)
    }

    /// The distribution in proportion to some weights, of which there is at least one.
    pub fn over(candidates: Vec<Candidate>) -> Self {
        let mut all = Self { candidates, normalisers: Normalisers::default(), logit_offset: 0.0 };
        all.renormalise();
        all
    }

    /// Applies the sampling stages. Temperature zero is top-k with k = 1.
    pub fn shaped(mut self, options: &DecodeOptions) -> Self {
        let greedy = options.temperature == 0.0;
        if !greedy && options.temperature != 1.0 {
            for candidate in &mut self.candidates {
                candidate.log_probability /= options.temperature;
            }
            self.normalisers.temperature = self.renormalise();
        }
        let top_k = if greedy { 1 } else { options.top_k };
        if top_k > 0 {
            self.keep_likeliest(top_k);
            self.normalisers.top_k = self.renormalise();
        }
        if options.top_p < 1.0 {
            self.keep_nucleus(options.top_p);
            self.normalisers.top_p = self.renormalise();
        }
        if options.min_p > 0.0 {
            let floor = self.log_probabilities().fold(f64::MIN, f64::max) + options.min_p.ln();
            self.candidates.retain(|candidate| candidate.log_probability >= floor);
            self.normalisers.min_p = self.renormalise();
        }
        self
    }

    /// The logarithm of the factor by which this step multiplies an output's importance weight.
    pub fn log_weight(&self, logits: &Logits, options: &DecodeOptions) -> f64 {
        let Normalisers { mask, temperature, top_k, top_p, min_p } = self.normalisers;
        // Σ p^(1/τ) over the allowed tokens.
        let allowed = mask / options.temperature + temperature;
        if options.global_normalisation {
            allowed + top_k + top_p + min_p
        } else if options.temperature == 1.0 {
            allowed
        } else {
            let tempered = |&logit| (f64::from(logit) - self.logit_offset) / options.temperature;
            allowed - log_sum(logits.iter().map(tempered))
        }
    }

    pub fn log_probabilities(&self) -> impl Iterator<Item = f64> + Clone {
        self.candidates.iter().map(|candidate| candidate.log_probability)
    }

    pub fn log_probability(&self, token: TokenId) -> f64 {
        let found = self.candidates.iter().find(|candidate| candidate.token == token);
        found.map_or(f64::NEG_INFINITY, |candidate| candidate.log_probability)
    }

    pub fn draw(&self, rng: &mut impl Rng) -> TokenId {
        self.candidates[draw_from_total(self.log_probabilities(), 0.0, rng).unwrap_or(0)].token
    }

    /// Drops all but the `count` likeliest candidates, without renormalising.
    pub fn keep_likeliest(&mut self, count: usize) {
        if count < self.candidates.len() {
            self.candidates.select_nth_unstable_by(count, likeliest_first);
            self.candidates.truncate(count);
        }
        // A draw depends on the order, which selection leaves to the standard library's version.
        self.candidates.sort_unstable_by(likeliest_first);
    }

    fn keep_nucleus(&mut self, mass: f64) {
        // Tokens below this hold under 1 − mass between them, so they need no sorting.
        let floor = ((1.0 - mass) / (2 * self.candidates.len()) as f64).ln();
        self.candidates.retain(|candidate| candidate.log_probability >= floor);
        self.candidates.sort_unstable_by(likeliest_first);
        let mut before = 0.0;
        self.candidates.retain(|candidate| {
            let needed = before < mass;
            before += candidate.log_probability.exp();
            needed
        });
    }

    pub fn renormalise(&mut self) -> f64 {
        let total = log_sum(self.log_probabilities());
        for candidate in &mut self.candidates {
            candidate.log_probability -= total;
        }
        total
    }
}

pub(crate) fn allows(mask: &[u32], token: TokenId) -> bool {
    mask[token as usize / 32] >> (token % 32) & 1 == 1
}

fn likeliest_first(left: &Candidate, right: &Candidate) -> std::cmp::Ordering {
    right.log_probability.total_cmp(&left.log_probability).then(left.token.cmp(&right.token))
}
