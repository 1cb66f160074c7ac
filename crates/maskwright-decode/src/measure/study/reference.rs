//! The exact conditional over a small language, by enumerating its tokenisations, likeliest first.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::log_space::log_sum;
use crate::measure::progress::Pulse;
use crate::measure::walk::{Walk, Walker};
use crate::{Error, ErrorKind, Result};

/// Enumeration ends when what is left could hold no more than this share of the valid mass.
const TOLERANCE: f64 = 1e-3;
/// The share left over at which the result is no use as a reference.
const USELESS: f64 = 0.05;
const MAX_PREFIXES: usize = 2000;
const MAX_BRANCHES: usize = 128;
const BATCH: usize = 16;

/// The model's own distribution over the valid texts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// Each text's probability, given that the output is valid.
    pub law: BTreeMap<String, f64>,
    /// log P(valid), from the texts found.
    pub log_valid: f64,
    /// The largest share of the valid mass that was not found.
    pub unexplored: f64,
}

/// Enumerates from a walk whose note is the logarithm of its probability.
pub(super) fn enumerate(
    walker: &Walker<'_>,
    root: Walk<f64>,
    pulse: Pulse<'_>,
) -> Result<Reference> {
    let (mut frontier, mut texts) = (vec![root], BTreeMap::new());
    let (mut found, mut dropped, mut prefixes) = (f64::NEG_INFINITY, f64::NEG_INFINITY, 0);
    let add = |total: &mut f64, term| *total = log_sum([*total, term].into_iter());
    let unexplored = loop {
        let left = log_sum(frontier.iter().map(|walk| walk.notes).chain([dropped]));
        let total = log_sum([found, left].into_iter());
        let is_hopeless = (dropped - total).exp() > USELESS;
        if (left - total).exp() < TOLERANCE
            || frontier.is_empty()
            || prefixes >= MAX_PREFIXES
            || is_hopeless
        {
            break (left - total).exp();
        }
        frontier.sort_by(|left, right| right.notes.total_cmp(&left.notes));
        frontier
            .drain(frontier.len().min(MAX_PREFIXES)..)
            .for_each(|walk| add(&mut dropped, walk.notes));
        let mut batch: Vec<_> = frontier.drain(..frontier.len().min(BATCH)).collect();
        prefixes += batch.len();
        pulse()?;
        walker.pass(&mut batch, |walk, logits| {
            let mut next = walk.masked(logits)?;
            next.keep_likeliest(usize::MAX);
            for (rank, candidate) in next.candidates.iter().enumerate() {
                let log_mass = walk.notes + next.normalisers.mask + candidate.log_probability;
                if walker.model.vocabulary().is_eos(candidate.token) {
                    add(texts.entry(walk.text()).or_insert(f64::NEG_INFINITY), log_mass);
                    add(&mut found, log_mass);
                } else if rank < MAX_BRANCHES {
                    let mut child = walk.clone();
                    child.push(candidate.token)?;
                    child.notes = log_mass;
                    frontier.push(child);
                } else {
                    add(&mut dropped, log_mass);
                }
            }
            Ok(())
        })?;
    };
    if unexplored > USELESS {
        let message = "the grammar has too many likely outputs to enumerate; use a smaller one, \
                       or 0 samples to measure only the cascade";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let law = texts.into_iter().map(|(text, log_mass)| (text, (log_mass - found).exp())).collect();
    Ok(Reference { law, log_valid: found, unexplored })
}
