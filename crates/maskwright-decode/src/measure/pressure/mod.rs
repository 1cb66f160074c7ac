//! The pressure `Λ(β) = log E_q[W^β]`, which leads from masking (β = 0) to exact sampling (β = 1).
//!
//! `W` multiplies the normalisers of the mask, the temperature, top-k, top-p and min-p.

mod chain;
mod components;
mod document;
mod paths;

use std::ops::ControlFlow;

use maskwright::{Grammar, TokenId};
use serde::Serialize;

use self::chain::Chain;
pub use self::components::{Component, Kink};
use super::progress::Tracker;
use super::sample::{self, Sample, effective_share, log_mean, log_valid_bounds};
use super::walk::Walker;
use super::{Estimate, Progress, require};
use crate::{DecodeOptions, LanguageModel, NGramModel, Result};

const MAX_BETAS: usize = 1000;

settings! {
    /// Settings for [`pressure`] and [`exact_pressure`].
    PressureOptions {
        /// The values of β, in rising order, from 0 to 100.
        betas: Vec<f64> = (0..=20).map(|step| f64::from(step) / 10.0).collect();
        /// The temperature, above 0.
        temperature: f64 = 1.0;
        /// Keeps only this many of the likeliest allowed tokens. Zero keeps all.
        top_k: usize = 0;
        /// Keeps the fewest likeliest tokens whose probabilities sum to this.
        top_p: f64 = 1.0;
        /// Keeps tokens at least this fraction as likely as the likeliest.
        min_p: f64 = 0.0;
        /// For an estimate: the outputs drawn; at least 2.
        samples: usize = 64;
        /// For an estimate: a grammar's token budget, or else the length at which outputs are cut.
        max_tokens: usize = 64;
        /// For an estimate: the seed of all random draws.
        seed: u64 = 0;
    }
}

impl PressureOptions {
    fn decoding(&self) -> Result<DecodeOptions> {
        let betas = &self.betas;
        let in_range = betas.iter().all(|beta| (0.0..=100.0).contains(beta));
        require(in_range && betas.is_sorted(), "β must rise, from 0 to at most 100")?;
        require((1..=MAX_BETAS).contains(&betas.len()), "there must be 1 to 1000 values of β")?;
        require(self.temperature > 0.0, "the pressure needs a temperature above 0")?;
        let options = DecodeOptions::default()
            .temperature(self.temperature)
            .top_k(self.top_k)
            .top_p(self.top_p)
            .min_p(self.min_p)
            .max_tokens(self.max_tokens)
            .seed(self.seed);
        options.validate()?;
        Ok(options.global_normalisation(true))
    }
}

/// The pressure of one model, prompt and constraint.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pressure {
    /// Whether it comes from a transfer matrix, or is an estimate from samples.
    pub exact: bool,
    /// The outputs behind an estimate.
    pub samples: usize,
    /// The curve.
    pub points: Vec<Point>,
    /// `−Λ′(0)`, which for a mask is KL(q‖p).
    pub push: Estimate,
    /// `Λ(1) − Λ′(0)`, which is KL(q‖p*).
    pub bias: Estimate,
    /// `Λ(1)`, which for a mask is log P(valid).
    pub log_valid: Estimate,
    /// For an estimate at a temperature of at most 1: bounds on `Λ(1)` that hold for certain.
    pub log_valid_bounds: Option<(f64, f64)>,
    /// If exact: the components in which an output can go on for ever.
    pub components: Vec<Component>,
    /// If exact: where two components trade places between neighbouring values of β.
    pub kinks: Vec<Kink>,
}

/// The pressure at one β. Where the sum over outputs diverges, it is infinite.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// β.
    pub beta: f64,
    /// Λ(β).
    pub pressure: Estimate,
    /// Λ′(β): the mean of log W when outputs are reweighted by `W^β`.
    pub slope: Estimate,
    /// Λ″(β): its variance.
    pub curvature: Estimate,
    /// The effective sample size under those weights, as a share of the samples.
    pub effective_share: f64,
}

/// Estimates the pressure from independent outputs. The estimate reads low, the more so the fewer
/// samples are effective.
pub fn pressure(
    model: &dyn LanguageModel,
    grammar: Option<&Grammar>,
    prompt: &[TokenId],
    options: &PressureOptions,
    mut listener: impl FnMut(Progress<'_, Sample>) -> ControlFlow<()>,
) -> Result<Pressure> {
    let decoding = options.decoding()?;
    require(options.samples >= 2, "an estimate of the pressure needs at least 2 samples")?;
    let tracker = &mut Tracker { done: 0, total: options.samples, listener: &mut listener };
    let samples = sample::draw(
        &Walker::new(model),
        grammar,
        (0, prompt),
        options.samples,
        &decoding,
        tracker,
    )?;

    let weights = [samples.iter().map(|sample| sample.log_weight).collect::<Vec<_>>()];
    let estimate =
        |statistic: &dyn Fn(&[f64]) -> f64| Estimate::bootstrap(&weights, |all| statistic(&all[0]));
    let point = |&beta: &f64| Point {
        beta,
        pressure: estimate(&|weights| log_mean(weights, beta)),
        slope: estimate(&|weights| tilted_moments(weights, beta).0),
        curvature: estimate(&|weights| tilted_moments(weights, beta).1),
        effective_share: effective_share(&weights[0], beta),
    };
    Ok(Pressure {
        exact: false,
        samples: samples.len(),
        points: options.betas.iter().map(point).collect(),
        push: Estimate::mean(weights[0].iter().map(|weight| -weight)),
        bias: estimate(&sample::bias),
        log_valid: estimate(&|weights| log_mean(weights, 1.0)),
        // Above 1, a normaliser can exceed 1, so an untried token's mass bounds nothing.
        log_valid_bounds: (options.temperature <= 1.0).then(|| log_valid_bounds(&samples)),
        components: Vec::new(),
        kinks: Vec::new(),
    })
}

/// The mean and the variance of `log W` under the weights `W^beta`.
fn tilted_moments(log_weights: &[f64], beta: f64) -> (f64, f64) {
    let total = log_mean(log_weights, beta) + (log_weights.len() as f64).ln();
    let expected = |value: &dyn Fn(f64) -> f64| -> f64 {
        log_weights.iter().map(|&weight| (beta * weight - total).exp() * value(weight)).sum()
    };
    let mean = expected(&|weight| weight);
    (mean, expected(&|weight| (weight - mean).powi(2)))
}

/// The pressure of an n-gram model over outputs of every length, by transfer matrix.
///
/// The grammar, if any, must be a regex or a choice.
pub fn exact_pressure(
    model: &NGramModel,
    grammar: Option<&Grammar>,
    prompt: &[TokenId],
    options: &PressureOptions,
) -> Result<Pressure> {
    let chain = Chain::new(model, grammar, prompt, &options.decoding()?)?;
    let mut work = 0;
    let mut sum = |beta| paths::sum(&chain, beta, &mut work);
    let (masked, conditional) = (sum(0.0)?, sum(1.0)?);
    let mut points = Vec::new();
    for &beta in &options.betas {
        let (paths, doubled) = (sum(beta)?, sum(2.0 * beta)?);
        points.push(Point {
            beta,
            pressure: Estimate::exact(paths.log_weight),
            slope: Estimate::exact(paths.mean),
            curvature: Estimate::exact(paths.variance),
            effective_share: (2.0 * paths.log_weight - doubled.log_weight).exp(),
        });
    }
    let (components, kinks) = components::measure(&chain, &options.betas);
    Ok(Pressure {
        exact: true,
        samples: 0,
        points,
        push: Estimate::exact(-masked.mean),
        bias: Estimate::exact(conditional.log_weight - masked.mean),
        log_valid: Estimate::exact(conditional.log_weight),
        log_valid_bounds: None,
        components,
        kinks,
    })
}
