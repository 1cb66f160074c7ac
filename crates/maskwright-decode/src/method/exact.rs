//! Exact conditional sampling by adaptive rejection (CARS), and ASAp, which never rejects.
//!
//! An attempt follows the [`Trie`]'s upper bounds, without the model, until it draws an untried
//! token. From there it samples under the mask, and survives each step with probability
//! (mass found) / (mass that the trie assumed). The factors telescope, so an attempt ends in
//! output x with probability weight(x) / upper(root), whatever the trie holds.
//!
//! Overflowing the token limit is one more way for an attempt to end, with a chance in the same
//! proportion to its weight. If that comes before an accepted output, the limit has overruled the
//! model. The output's own path cannot tell: when every long output is cut down, `[]` is left.

use std::collections::HashSet;

use super::trie::{NodeId, Trie};
use crate::hypothesis::Hypothesis;
use crate::log_space::{draw, first_wins, log_sum, log_uniform};
use crate::run::Run;
use crate::{Error, Method, Result};

/// Returns an output, and whether it is an exact sample.
pub(crate) fn sample(
    run: &mut Run<'_>,
    root: &Hypothesis,
    trie: &mut Trie,
) -> Result<(Hypothesis, bool)> {
    let rejects = run.options.method == Method::Exact;
    let size = run.model.vocabulary().size();
    let is_whole = run.model.upstream().is_none_or(|upstream| upstream.most_top_tokens() >= size);
    let mut attempts = 0;
    let mut overflowed = false;
    loop {
        attempts += 1;
        let must_finish = !rejects || attempts >= run.options.max_attempts;
        // Attempts no longer go where the trie knows of overflow, so that part is drawn here.
        let (_, upper) = trie.bounds();
        overflowed |= first_wins(trie.overflow(), upper, run.rng);
        let mut path = vec![Trie::ROOT];
        let outcome = attempt(run, root.clone(), trie, &mut path, must_finish, &mut overflowed);
        // Also after an error, so that the trie stays consistent for the next sample.
        trie.update(&path);
        if let Some((hypothesis, accepted)) = outcome? {
            run.statistics.attempts = Some(attempts);
            // The trie knows nothing of what a server did not show, which may all have been valid.
            let (lower, upper) = trie.bounds();
            run.statistics.log_valid_bounds = Some((lower, if is_whole { upper } else { 0.0 }));
            return Ok((
                Hypothesis { is_overruled: overflowed, ..hypothesis },
                rejects && accepted && is_whole,
            ));
        }
    }
}

/// Returns an output and whether it passed the rejection test, or `None` if it was abandoned.
fn attempt(
    run: &mut Run<'_>,
    mut hypothesis: Hypothesis,
    trie: &mut Trie,
    path: &mut Vec<NodeId>,
    must_finish: bool,
    overflowed: &mut bool,
) -> Result<Option<(Hypothesis, bool)>> {
    let mut known = Trie::ROOT;
    while let Some(edge) = trie.draw_edge(known, run.rng) {
        run.push(&mut hypothesis, edge.token)?;
        known = edge.child;
        path.push(known);
    }

    // Drawing the test's threshold first lets a doomed attempt stop at the step that dooms it.
    let threshold = log_uniform(run.rng);
    let mut survival = 0.0;
    // `None` once the attempt has run off a full trie.
    let mut node = Some(known);
    while !hypothesis.is_finished() {
        let logits = run.next_logits_in_full(&mut hypothesis)?;
        let mut next = run.distribution(&mut hypothesis, &logits)?;
        let log_weight = next.log_weight(&logits, run.options);
        let mut assumed = 0.0;
        if let Some(node) = node {
            let tried: HashSet<_> = trie.tried_tokens(node).collect();
            next.candidates.retain(|candidate| !tried.contains(&candidate.token));
            assumed = trie.untried(node);
        }
        let found = log_weight + log_sum(next.log_probabilities());
        let mut new_overflow = run.log_overflow(&mut hypothesis, &logits)?;
        if let Some(node) = node {
            trie.set_untried(node, found);
            if !trie.set_overflow(node, new_overflow) {
                new_overflow = f64::NEG_INFINITY;
            }
        }
        let survival_without_limit =
            survival + log_sum([found, new_overflow].into_iter()) - assumed;
        survival += found - assumed;
        if must_finish {
            // Nothing is rejected, so this is a step of `mask` and overflows as one does.
            *overflowed |= first_wins(new_overflow, found, run.rng);
        } else if survival <= threshold {
            *overflowed |= survival_without_limit > threshold;
            return Ok(None);
        }

        let index = draw(next.log_probabilities(), run.rng)
            .ok_or_else(|| Error::model("the model gave different logits for the same tokens"))?;
        let chosen = next.candidates.swap_remove(index);
        run.push(&mut hypothesis, chosen.token)?;
        let rest = log_weight + log_sum(next.log_probabilities());
        let mass = log_weight + chosen.log_probability;
        node = node.and_then(|node| trie.grow(node, chosen.token, mass, rest));
        path.extend(node);
    }
    if let Some(node) = node {
        trie.set_finished(node);
    }
    Ok(Some((hypothesis, survival > threshold)))
}
