//! Speculative decoding: draft several choices cheaply, then verify them in one pass.
//!
//! A draft is accepted with probability min(1, target / draft), and a refused one is replaced
//! from the excess of the target over the draft. So outputs are distributed as in
//! [`mask`](super::mask), whatever the drafts are.

use maskwright::TokenId;

use crate::distribution::Distribution;
use crate::hypothesis::Hypothesis;
use crate::log_space::{draw, log_uniform};
use crate::run::{Run, checked_forward};
use crate::{LanguageModel, Result, Sequence};

/// Prompt lookup matches from this many of the latest tokens down to two: one alone is mostly wrong.
const LONGEST_MATCH: usize = 4;

/// Where drafts come from.
pub(crate) enum Drafter<'a> {
    /// What followed the latest tokens when they last appeared.
    Lookup,
    Model(Box<dyn LanguageModel + 'a>, Sequence),
}

struct Draft {
    token: TokenId,
    /// What it was drawn from; `None` when it was certain.
    source: Option<Distribution>,
}

pub(crate) fn sample(
    run: &mut Run<'_>,
    mut hypothesis: Hypothesis,
    drafter: &mut Drafter<'_>,
) -> Result<Hypothesis> {
    let (mut drafted, mut accepted) = (0, 0);
    run.fast_forward(&mut hypothesis)?;
    run.stream(&mut hypothesis);
    while !hypothesis.is_finished() {
        let base = hypothesis.sequence.tokens().len();
        let mut ahead = hypothesis.clone();
        let drafts = drafter.draft(run, &mut ahead)?;
        drafted += drafts.len();

        // No choice follows a final token, and it may lie beyond the model's context.
        let length = ahead.sequence.tokens().len() - usize::from(ahead.is_finished());
        ahead.sequence.truncate(length);
        let mut rows = run.forward(&mut [ahead.sequence.query(length - base + 1)])?;

        let mut drafts = drafts.iter();
        while !hypothesis.is_finished() {
            let logits = &mut rows[hypothesis.sequence.tokens().len() - base];
            run.penalise(logits, &hypothesis);
            let draft = drafts.next();
            let token = run.choose(&mut hypothesis, logits, |run, target| match draft {
                Some(draft) => verify(run, draft, target),
                None => target.draw(run.rng),
            })?;
            if draft.is_none_or(|draft| draft.token != token) {
                break;
            }
            accepted += 1;
        }
        // Roll the verified cache back to where the output parted from the drafts.
        ahead.sequence.become_tokens(hypothesis.sequence.tokens());
        hypothesis.sequence = ahead.sequence;
        run.stream(&mut hypothesis);
    }
    run.statistics.drafted = Some(drafted);
    run.statistics.drafts_accepted = Some(accepted);
    Ok(hypothesis)
}

/// Returns the drafted token, or its replacement.
fn verify(run: &mut Run<'_>, draft: &Draft, target: &Distribution) -> TokenId {
    let Some(source) = &draft.source else {
        // For a certain draft, accepting or replacing it amounts to a plain draw.
        return target.draw(run.rng);
    };
    let log_ratio = target.log_probability(draft.token) - source.log_probability(draft.token);
    if log_uniform(run.rng) < log_ratio {
        return draft.token;
    }
    let mut drafted = vec![0.0; run.model.vocabulary().size()];
    for candidate in &source.candidates {
        drafted[candidate.token as usize] = candidate.log_probability.exp();
    }
    let excess = target.candidates.iter().map(|candidate| {
        (candidate.log_probability.exp() - drafted[candidate.token as usize]).max(0.0).ln()
    });
    match draw(excess, run.rng) {
        Some(index) => target.candidates[index].token,
        // The two differ only by rounding.
        None => target.draw(run.rng),
    }
}

impl Drafter<'_> {
    /// Extends `ahead` under the mask, and returns the choices made.
    fn draft(&mut self, run: &mut Run<'_>, ahead: &mut Hypothesis) -> Result<Vec<Draft>> {
        let mut drafts = Vec::new();
        while drafts.len() < run.options.lookahead && !ahead.is_finished() {
            let Some(draft) = self.propose(run, ahead)? else { break };
            if !run.try_push(ahead, draft.token)? {
                break;
            }
            run.fast_forward(ahead)?;
            drafts.push(draft);
        }
        Ok(drafts)
    }

    fn propose(&mut self, run: &mut Run<'_>, ahead: &mut Hypothesis) -> Result<Option<Draft>> {
        let tokens = ahead.sequence.tokens();
        match self {
            Self::Lookup => Ok(look_up(tokens).map(|token| Draft { token, source: None })),
            Self::Model(model, _)
                if model.context_length().is_some_and(|most| tokens.len() > most) =>
            {
                Ok(None)
            }
            Self::Model(model, sequence) => {
                sequence.become_tokens(tokens);
                let mut logits = checked_forward(&**model, &mut [sequence.query(1)])?;
                run.penalise(&mut logits[0], ahead);
                let source = run.distribution(ahead, &logits[0])?;
                Ok(Some(Draft { token: source.draw(run.rng), source: Some(source) }))
            }
        }
    }
}

fn look_up(tokens: &[TokenId]) -> Option<TokenId> {
    (2..=LONGEST_MATCH.min(tokens.len())).rev().find_map(|length| {
        let latest = &tokens[tokens.len() - length..];
        tokens
            .windows(length + 1)
            .rfind(|window| window.starts_with(latest))
            .map(|window| window[length])
    })
}
