//! Exact conditional sampling by adaptive rejection (CARS), and ASAp, which never rejects.
//!
//! An attempt follows the [`Trie`]'s upper bounds, without the model, until it draws an untried
//! token. From there it samples under the mask, and survives each step with probability
//! (mass found) / (mass that the trie assumed). The factors telescope, so an attempt ends in
//! output x with probability weight(x) / upper(root), whatever the trie holds.

use std::collections::HashSet;

use super::trie::{NodeId, Trie};
use crate::hypothesis::Hypothesis;
use crate::log_space::{draw, log_sum, log_uniform};
use crate::run::Run;
use crate::{Error, Method, Result};

/// Returns an output, and whether it is an exact sample.
pub(crate) fn sample(
    run: &mut Run<'_>,
    root: &Hypothesis,
    trie: &mut Trie,
) -> Result<(Hypothesis, bool)> {
    let rejects = run.options.method == Method::Exact;
    let mut attempts = 0;
    loop {
        attempts += 1;
        let must_finish = !rejects || attempts >= run.options.max_attempts;
        let mut path = vec![Trie::ROOT];
        let outcome = attempt(run, root.clone(), trie, &mut path, must_finish);
        // Also after an error, so that the trie stays consistent for the next sample.
        trie.update(&path);
        if let Some((hypothesis, accepted)) = outcome? {
            run.statistics.attempts = Some(attempts);
            run.statistics.log_valid_bounds = Some(trie.bounds());
            return Ok((hypothesis, rejects && accepted));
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
) -> Result<Option<(Hypothesis, bool)>> {
    let mut known = Trie::ROOT;
    while let Some(edge) = trie.draw_edge(known, run.rng) {
        // The mask is filled only so that the matcher notices when the budget changes it.
        run.mask(&mut hypothesis)?;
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
        let logits = run.next_logits(&mut hypothesis)?;
        let mut next = run.distribution(&mut hypothesis, &logits)?;
        let log_weight = next.log_weight(&logits, run.options);
        let mut assumed = 0.0;
        if let Some(node) = node {
            let tried: HashSet<_> = trie.tried_tokens(node).collect();
            next.candidates.retain(|candidate| !tried.contains(&candidate.token));
            assumed = trie.untried(node);
        }
        let found = log_weight + log_sum(next.log_probabilities());
        if let Some(node) = node {
            trie.set_untried(node, found);
        }
        survival += found - assumed;
        if survival <= threshold && !must_finish {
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
