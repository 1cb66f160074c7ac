//! Whether one tight step makes the later ones tighter, by intervention.
//!
//! An output is forked at a step that chooses content. One fork is denied the model's favourite
//! tokens, and the other is left alone. So the control has the same prompt, prefix and place.

use maskwright::TokenId;
use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::log_space::{draw, log_sum};
use crate::logits::Logits;
use crate::measure::progress::Pulse;
use crate::measure::reading::Reader;
use crate::measure::report::{Axis, Plot};
use crate::measure::walk::{Walk, Walker};
use crate::measure::{Document, Estimate, Role};

/// The favourites are denied until at most this share of the allowed mass is left.
const KEPT: f64 = 0.1;
/// The fork comes at the first fitting step from a random one of this many.
const FORK_STEPS: usize = 20;
const LAGS: usize = 8;

/// Two continuations of one prefix. Each lists −log Z from the fork's own step to the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pair {
    /// After the favourites were denied.
    pub pushed: Vec<f64>,
    /// Left alone.
    pub control: Vec<f64>,
}

/// What a tight step does to the steps after it. All figures are pushed minus control, in nats.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cascade {
    /// The pairs.
    pub pairs: usize,
    /// −log Z at the fork.
    pub push: Estimate,
    /// −log Z over all the later steps.
    pub later: Estimate,
    /// −log Z one step later, two steps later and so on, where both outputs last that long.
    pub by_lag: Vec<Estimate>,
}

#[derive(Clone)]
pub(super) struct Notes {
    reader: Reader,
    /// Whether the next fitting step is the fork.
    is_due: bool,
    /// The pushed and the control token, each with its step's −log Z.
    fork: Option<[(TokenId, f64); 2]>,
    distortions: Vec<f64>,
}

impl Notes {
    pub fn new(reader: Reader) -> Self {
        Self { reader, is_due: false, fork: None, distortions: Vec::new() }
    }
}

/// A pair for each walk, unless it ends before a step at which it could fork.
pub(super) fn run(
    walker: &Walker<'_>,
    mut walks: Vec<Walk<Notes>>,
    pulse: Pulse<'_>,
) -> Result<Vec<Option<Pair>>> {
    walker.finish(&mut walks, pulse, walk_to_fork)?;
    let mut forks = Vec::new();
    for walk in &walks {
        for (token, distortion) in walk.notes.fork.into_iter().flatten() {
            let mut fork = walk.clone();
            fork.notes.distortions.push(distortion);
            fork.push(token)?;
            forks.push(fork);
        }
    }
    walker.finish(&mut forks, pulse, |walk, logits| {
        let next = walk.masked(logits)?;
        walk.notes.distortions.push(-next.normalisers.mask);
        let token = next.draw(&mut walk.rng);
        walk.push(token)
    })?;
    let mut forks = forks.into_iter().map(|fork| fork.notes.distortions);
    let pair = |walk: &Walk<Notes>| {
        walk.notes.fork?;
        Some(Pair { pushed: forks.next()?, control: forks.next()? })
    };
    Ok(walks.iter().map(pair).collect())
}

fn walk_to_fork(walk: &mut Walk<Notes>, logits: &Logits) -> Result<()> {
    let mut next = walk.masked(logits)?;
    let (token, distortion) = (next.draw(&mut walk.rng), -next.normalisers.mask);
    let steps_left = FORK_STEPS.saturating_sub(walk.output().len()).max(1);
    // Each step is the chosen one with the chance that makes the choice uniform.
    walk.notes.is_due |= walk.rng.random_range(0..steps_left) == 0;
    let reader = &mut walk.notes.reader;
    if walk.notes.is_due && reader.locate(None)?.0 == Role::Value && !reader.is_forced()? {
        next.keep_likeliest(usize::MAX);
        let mut left = 1.0;
        let favourites = next.log_probabilities().take_while(|log_probability| {
            let is_needed = left > KEPT;
            left -= log_probability.exp();
            is_needed
        });
        let others = &next.candidates[favourites.count()..];
        let masses = others.iter().map(|other| other.log_probability);
        if let Some(index) = draw(masses.clone(), &mut walk.rng) {
            let pushed = (others[index].token, distortion - log_sum(masses));
            (walk.notes.fork, walk.stopped) = (Some([pushed, (token, distortion)]), true);
            return Ok(());
        }
    }
    reader.push(token)?;
    walk.push(token)
}

impl Cascade {
    pub(super) fn new(pairs: &[&Pair]) -> Self {
        let at = |lag: usize| {
            Estimate::mean(
                pairs
                    .iter()
                    .filter_map(|pair| Some(pair.pushed.get(lag)? - pair.control.get(lag)?)),
            )
        };
        let later = |steps: &[f64]| steps.iter().skip(1).sum::<f64>();
        Self {
            pairs: pairs.len(),
            push: at(0),
            later: Estimate::mean(
                pairs.iter().map(|pair| later(&pair.pushed) - later(&pair.control)),
            ),
            by_lag: (1..=LAGS).map(at).collect(),
        }
    }

    pub(super) fn describe(&self, document: &mut Document) {
        document.heading("The cascade");
        let finding = match self.later {
            later if later.contains(0.0) => "No cascade shows",
            later if later.value > 0.0 => "A tight step tightens the later ones",
            _ => "A tight step loosens the later ones",
        };
        document.lead(format!(
            "{finding}: in {} pairs, a push of {} nats changes the later steps' −log Z by {} in all.",
            self.pairs, self.push, self.later
        ));
        let lags = || (1_u8..).zip(self.by_lag.iter().copied());
        document.table(
            ["steps later", "−log Z, pushed minus control"],
            lags().map(|(lag, change)| [lag.to_string(), change.to_string()]),
        );
        let plot = Plot::new(
            "After a tight step",
            Axis::Linear("steps later"),
            "−log Z, pushed − control (nats)",
        );
        document.plot(plot.with("", lags().map(|(lag, change)| (lag.into(), change))));
    }
}
