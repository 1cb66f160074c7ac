//! Draft, then constrain: the model first answers freely, and the mask only shapes that answer.
//!
//! `Draft` puts the whole draft in the context, where the grammar never reads it. `Repair`
//! keeps the draft's longest valid stretch as output. Both aim at another distribution than the
//! model's conditional.

use maskwright::TokenId;

use super::mask;
use crate::distribution::allows;
use crate::hypothesis::{Hypothesis, spell};
use crate::run::Run;
use crate::{Finish, Method, Result, trace};

/// Builds the context of the constrained pass from the text of a draft.
pub(crate) type DraftContext<'a> = dyn Fn(&str) -> Result<Vec<TokenId>> + Send + Sync + 'a;

/// Returns an output, and the text of the draft behind it.
pub(crate) fn sample(
    run: &mut Run<'_>,
    root: &Hypothesis,
    context: Option<&DraftContext<'_>>,
) -> Result<(Hypothesis, String)> {
    let only_one = run.options.drafts == 1;
    let mut best = candidate(run, root, context, only_one)?;
    if !only_one {
        let mut best_mass = log_allowed_mass(run, root, &best.0)?;
        for _ in 1..run.options.drafts {
            let next = candidate(run, root, context, false)?;
            let mass = log_allowed_mass(run, root, &next.0)?;
            if mass > best_mass {
                (best, best_mass) = (next, mass);
            }
        }
    }
    Ok(best)
}

fn candidate(
    run: &mut Run<'_>,
    root: &Hypothesis,
    context: Option<&DraftContext<'_>>,
    streamed: bool,
) -> Result<(Hypothesis, String)> {
    let draft = mask::sample(run, Hypothesis::new(root.context(), None), false)?;
    let text = String::from_utf8_lossy(&spell(run.model.vocabulary(), draft.output())).into_owned();
    let mut sequence = draft.sequence.clone();

    let start = if run.options.method == Method::Repair {
        let (skipped, kept) = longest_valid_stretch(run, root, draft.output())?;
        sequence.truncate(draft.start + skipped);
        let mut repaired = Hypothesis::new(sequence, root.matcher.clone());
        for &token in &draft.output()[skipped..][..kept] {
            run.push(&mut repaired, token)?;
        }
        // The stretch ends at a refused token. If the grammar allows it, the limit refused it.
        if let Some(&refused) = draft.output().get(skipped + kept) {
            let mask = run.mask_without_limit(&mut repaired)?;
            repaired.is_overruled = mask.is_some_and(|mask| allows(&mask, refused));
        }
        // The draft's cache covers the kept tokens too.
        repaired.sequence = draft.sequence.clone();
        repaired.sequence.truncate(repaired.start + kept);
        repaired
    } else {
        match context {
            Some(context) => sequence.become_tokens(&context(&text)?),
            None if draft.finish == Some(Finish::End) => {
                sequence.truncate(sequence.tokens().len() - 1)
            }
            None => {}
        }
        crate::decoder::check_prompt(run.model, sequence.tokens())?;
        // An output that is copied from half a draft lacks the other half's data.
        let is_overruled = draft.finish == Some(Finish::Length);
        Hypothesis { is_overruled, ..Hypothesis::new(sequence, root.matcher.clone()) }
    };
    Ok((mask::sample(run, start, streamed)?, text))
}

/// The start and length of the first longest run of tokens that can begin an output.
fn longest_valid_stretch(
    run: &mut Run<'_>,
    root: &Hypothesis,
    draft: &[TokenId],
) -> Result<(usize, usize)> {
    let Some(matcher) = &root.matcher else { return Ok((0, draft.len())) };
    let mut best = (0, 0);
    for start in 0..draft.len() {
        let length = run.time_matcher(|| matcher.validate_tokens(&draft[start..]))?;
        if length > best.1 {
            best = (start, length);
        }
    }
    Ok(best)
}

/// Σ log Z over an output's steps, the fast-forwarded ones too.
fn log_allowed_mass(run: &mut Run<'_>, root: &Hypothesis, output: &Hypothesis) -> Result<f64> {
    let start = Hypothesis::new(output.context(), root.matcher.clone());
    Ok(trace::record(run, start, output.output())?.iter().map(|step| step.log_z).sum())
}
