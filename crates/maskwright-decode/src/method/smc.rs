//! Sequential Monte Carlo: particles step under the mask, weighted by the mass it allowed.
//!
//! The mean weight is always an unbiased estimate of the valid mass, since resampling takes in
//! finished particles too and hands each survivor that mean. Particles with the same tokens are
//! held as one group, and cost the model one row.
//!
//! The weight that overflows the token limit is summed too, and takes part in the final draw. The
//! winner's own path cannot tell: when every long output is cut down, `[]` wins untouched.

use std::collections::BTreeMap;

use crate::Result;
use crate::hypothesis::Hypothesis;
use crate::log_space::{draw, first_wins, log_sum};
use crate::run::Run;

struct Group {
    hypothesis: Hypothesis,
    particles: usize,
    /// The weight of each of its particles.
    log_weight: f64,
}

impl Group {
    /// The weight of all its particles together.
    fn log_mass(&self) -> f64 {
        self.log_weight + (self.particles as f64).ln()
    }
}

pub(crate) fn sample(run: &mut Run<'_>, root: Hypothesis) -> Result<Hypothesis> {
    let particles = run.options.particles;
    let mut groups = vec![Group { hypothesis: root, particles, log_weight: 0.0 }];
    let mut log_overflow = f64::NEG_INFINITY;
    while groups.iter().any(|group| !group.hypothesis.is_finished()) {
        if effective_sample_size(&groups) < run.options.resample_below * particles as f64 {
            groups = resample(run, groups);
        }
        groups = step(run, groups, &mut log_overflow)?;
    }
    run.statistics.log_valid_estimate = Some(log_mean_weight(&groups, particles));
    run.statistics.effective_sample_size = Some(effective_sample_size(&groups));
    let chosen = draw(log_masses(&groups), run.rng).unwrap_or(0);
    let is_overruled = first_wins(log_overflow, log_sum(log_masses(&groups)), run.rng);
    Ok(Hypothesis { is_overruled, ..groups.swap_remove(chosen).hypothesis })
}

/// Extends each unfinished particle by a token, and adds to `log_overflow`.
fn step(run: &mut Run<'_>, groups: Vec<Group>, log_overflow: &mut f64) -> Result<Vec<Group>> {
    let (mut next, mut live): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| group.hypothesis.is_finished());
    if live.is_empty() {
        return Ok(next);
    }
    let rows = run.next_logits_of_each(live.iter_mut().map(|group| &mut group.hypothesis))?;
    for (mut group, logits) in live.into_iter().zip(&rows) {
        let lost = group.log_mass() + run.log_overflow(&mut group.hypothesis, logits)?;
        *log_overflow = log_sum([*log_overflow, lost].into_iter());

        let distribution = run.distribution(&mut group.hypothesis, logits)?;
        let log_weight = group.log_weight + distribution.log_weight(logits, run.options);
        for (token, particles) in tally(group.particles, || distribution.draw(run.rng)) {
            let mut hypothesis = group.hypothesis.clone();
            run.push(&mut hypothesis, token)?;
            next.push(Group { hypothesis, particles, log_weight });
        }
    }
    Ok(next)
}

fn resample(run: &mut Run<'_>, groups: Vec<Group>) -> Vec<Group> {
    let log_weight = log_mean_weight(&groups, run.options.particles);
    tally(run.options.particles, || draw(log_masses(&groups), run.rng).unwrap_or(0))
        .into_iter()
        .map(|(index, particles)| Group {
            hypothesis: groups[index].hypothesis.clone(),
            particles,
            log_weight,
        })
        .collect()
}

/// Counts the outcomes of `times` draws, in an order that a seed reproduces.
fn tally<T: Ord>(times: usize, mut draw: impl FnMut() -> T) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for _ in 0..times {
        *counts.entry(draw()).or_default() += 1;
    }
    counts
}

fn log_masses(groups: &[Group]) -> impl Iterator<Item = f64> + Clone {
    groups.iter().map(Group::log_mass)
}

fn log_mean_weight(groups: &[Group], particles: usize) -> f64 {
    log_sum(log_masses(groups)) - (particles as f64).ln()
}

/// (Σ w)² / Σ w² over the particles.
fn effective_sample_size(groups: &[Group]) -> f64 {
    let squares = groups.iter().map(|group| 2.0 * group.log_weight + (group.particles as f64).ln());
    (2.0 * log_sum(log_masses(groups)) - log_sum(squares)).exp()
}
