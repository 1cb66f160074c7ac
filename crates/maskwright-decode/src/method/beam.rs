//! Beam search for the outputs that the model itself finds most probable.
//!
//! Scores are not renormalised by the mask, so the best output is the mode of the exact
//! conditional. They only fall as a beam grows, which tells the search when to stop.
//!
//! The token limit has overruled the model for each output that an overflowing token outscores.

use crate::distribution::{Distribution, allows};
use crate::hypothesis::{Hypothesis, spell};
use crate::logits::Logits;
use crate::run::Run;
use crate::{Finish, Result};

pub(crate) struct Beam {
    pub hypothesis: Hypothesis,
    pub log_probability: f64,
}

/// Returns up to `beams` outputs with distinct texts, best first.
pub(crate) fn search(run: &mut Run<'_>, root: Hypothesis) -> Result<Vec<Beam>> {
    let width = run.options.beams;
    let mut live = vec![Beam { hypothesis: root, log_probability: 0.0 }];
    let mut finished: Vec<Beam> = Vec::new();
    let mut best_overflow = f64::NEG_INFINITY;
    while !live.is_empty() {
        let rows = run.next_logits_of_each(live.iter_mut().map(|beam| &mut beam.hypothesis))?;

        let mut extensions = Vec::new();
        for (parent, (beam, logits)) in live.iter_mut().zip(&rows).enumerate() {
            let overflow = likeliest_overflow(run, &mut beam.hypothesis, logits)?;
            best_overflow = best_overflow.max(beam.log_probability + overflow);

            let mut next =
                Distribution::masked(logits, run.mask(&mut beam.hypothesis)?.as_deref())?;
            // Endings leave the beam, so they must not use up its places.
            next.keep_likeliest(width.saturating_add(run.model.vocabulary().eos_token_ids().len()));
            let base = beam.log_probability + next.normalisers.mask;
            extensions.extend(
                next.candidates
                    .iter()
                    .map(|next| (base + next.log_probability, parent, next.token)),
            );
        }
        extensions.sort_by(|left, right| right.0.total_cmp(&left.0));

        let parents = std::mem::take(&mut live);
        for (log_probability, parent, token) in extensions {
            let outscored = finished.get(width - 1).is_some_and(|last| {
                last.hypothesis.finish == Some(Finish::End)
                    && last.log_probability >= log_probability
            });
            if outscored || live.len() == width {
                break;
            }
            let mut hypothesis = parents[parent].hypothesis.clone();
            run.push(&mut hypothesis, token)?;
            let beam = Beam { hypothesis, log_probability };
            if beam.hypothesis.is_finished() {
                keep_finished(run, &mut finished, beam);
            } else {
                live.push(beam);
            }
        }
    }
    for beam in &mut finished {
        beam.hypothesis.is_overruled = best_overflow > beam.log_probability;
    }
    Ok(finished)
}

/// The model's log-probability for the likeliest next token that only the limit refuses.
fn likeliest_overflow(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    logits: &Logits,
) -> Result<f64> {
    let (true, Some(fitting)) = (hypothesis.is_near_limit(), run.mask(hypothesis)?) else {
        return Ok(f64::NEG_INFINITY);
    };
    let next = Distribution::masked(logits, run.mask_without_limit(hypothesis)?.as_deref())?;
    let overflowing = next.candidates.iter().filter(|next| !allows(&fitting, next.token));
    let best = overflowing.map(|next| next.log_probability).fold(f64::NEG_INFINITY, f64::max);
    Ok(next.normalisers.mask + best)
}

/// Ranks outputs that ended above those cut off, and keeps each text's best tokenisation.
fn keep_finished(run: &Run<'_>, finished: &mut Vec<Beam>, beam: Beam) {
    let cut_off = |beam: &Beam| beam.hypothesis.finish == Some(Finish::Length);
    finished.push(beam);
    finished.sort_by(|left, right| {
        let by_score = right.log_probability.total_cmp(&left.log_probability);
        cut_off(left).cmp(&cut_off(right)).then(by_score)
    });
    let mut texts = std::collections::HashSet::new();
    finished.retain(|beam| texts.insert(spell(run.model.vocabulary(), beam.hypothesis.output())));
    finished.truncate(run.options.beams);
}
