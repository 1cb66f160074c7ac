//! Decides whether a reply starts with a call or with words.
//!
//! One model rarely starts with `<tool_call>`, even where it would fill the call in without a
//! moment's doubt: it writes the tool's name, or prose. So a call is tried, and stands if it is
//! *convincing*: likely as a whole, and with its values taken from the user's words.
//!
//! Another starts a call whatever it is asked, and looks up the price of Bitcoin for "Calculate the
//! Fibonacci of 20". Its call is taken back only if three things agree: the model was not sure to
//! call, the call is not convincing, and the model says no when it is asked whether the tool fits.
//! A drafted email is never convincing, so the last of these is what keeps it.

use maskwright::TokenId;

use super::trial::Trial;
use super::{Caller, SecondOpinion};
use crate::Result;
use crate::hypothesis::{Hypothesis, LeftOut, spell};
use crate::method::auto::tokens_of;
use crate::method::auto::words::stems;
use crate::method::mask;
use crate::run::{Draw, Run};

/// A call's score is the log-probability of its choices under the mask, plus a part of its first
/// token's, less a cost for the share of its values that the user did not write, plus a reward for
/// the share of the words in the tool's name that the user did. These were chosen on 185 requests
/// that need a call, and 120 that fit no tool.
const LEAST_SCORE: f64 = -4.0;
const WEIGHT_OF_FIRST_TOKEN: f64 = 0.5;
const COST_OF_UNSTATED_VALUES: f64 = 3.0;
const REWARD_FOR_STATED_NAME: f64 = 3.0;
/// A model that starts a call with this probability is taken at its word.
const SURE_TO_CALL: f64 = 0.95;
/// A tool does not fit if the model says so with this probability.
const SURE_OF_MISFIT: f64 = 0.6;

impl Caller<'_, '_> {
    /// Writes at least the first token of the reply, for which `draw` is the model's own.
    pub(super) fn start_reply(
        &self,
        run: &mut Run<'_>,
        hypothesis: &mut Hypothesis,
        draw: &Draw,
    ) -> Result<()> {
        let text = spell(run.model.vocabulary(), &[draw.token]);
        let starts_call = !text.is_empty() && self.tools.opening.as_bytes().starts_with(&text);
        let is_unsure = || draw.logits.log_probabilities()(draw.token) < SURE_TO_CALL.ln();
        let decided = match &self.tools.second_opinion {
            _ if !starts_call => self.try_call(run, hypothesis, draw)?,
            Some(opinion) if is_unsure() => Some(self.check_call(run, hypothesis, draw, opinion)?),
            _ => None,
        };
        match decided {
            Some(decided) => *hypothesis = decided,
            None => drop(run.take(hypothesis, draw, draw.token)?),
        }
        Ok(())
    }

    /// A call in place of the words that the model starts, if that is convincing.
    fn try_call(
        &self,
        run: &mut Run<'_>,
        start: &Hypothesis,
        draw: &Draw,
    ) -> Result<Option<Hypothesis>> {
        let (vocabulary, opening) = (run.model.vocabulary(), &self.tools.opening);
        let tokens = tokens_of(vocabulary, opening)?;
        let Some(&first) = tokens.first() else { return Ok(None) };
        let mut begun = start.clone();
        for token in tokens {
            if !run.try_push(&mut begun, token)? {
                return Ok(None);
            }
        }
        run.fast_forward(&mut begun)?;
        let (trial, is_convincing) = self.judge(run, begun, draw, first)?;
        Ok(is_convincing.then_some(trial.output))
    }

    /// The call that the model starts or, if its tool does not fit, the start of a reply in words.
    fn check_call(
        &self,
        run: &mut Run<'_>,
        start: &Hypothesis,
        draw: &Draw,
        opinion: &SecondOpinion<'_>,
    ) -> Result<Hypothesis> {
        let (vocabulary, mut begun) = (run.model.vocabulary(), start.clone());
        run.take(&mut begun, draw, draw.token)?;
        loop {
            let text = spell(vocabulary, begun.output());
            if text.starts_with(self.marker()) {
                break;
            }
            // `<` may also start `<html>`.
            if begun.is_finished() || !self.marker().starts_with(&text) {
                return Ok(begun);
            }
            mask::step(run, &mut begun)?;
        }
        let (trial, is_convincing) = self.judge(run, begun, draw, draw.token)?;
        let fit_prompt = if is_convincing { None } else { (opinion.fit_prompt)(&trial.call.name)? };
        if !fit_prompt.map_or(Ok(false), |prompt| says_no(run, start, &prompt))? {
            return Ok(trial.output);
        }
        // While it sees the tools, the model would only find another way into the same call.
        let mut reply = start.under_prompt(start.context(), &(opinion.prompt_without_tools)()?);
        mask::step(run, &mut reply)?;
        reply.note_left_out(0, LeftOut::Call);
        Ok(reply)
    }

    /// Writes out the call that `first_token` has begun, and says whether it is convincing.
    fn judge(
        &self,
        run: &mut Run<'_>,
        begun: Hypothesis,
        draw: &Draw,
        first_token: TokenId,
    ) -> Result<(Trial, bool)> {
        let log_first = draw.logits.log_probabilities()(first_token);
        let least = LEAST_SCORE - WEIGHT_OF_FIRST_TOKEN * log_first;
        let trial = self.write_call(run, begun, least - REWARD_FOR_STATED_NAME)?;
        let unstated = share(&trial.call.values, |value| !self.context.question.contains(value));
        let named = share(&stems(&trial.call.name), |stem| self.context.question.has_stem(stem));
        let score = trial.log_probability - COST_OF_UNSTATED_VALUES * unstated
            + REWARD_FOR_STATED_NAME * named;
        let is_convincing = trial.is_whole && !trial.call.values.is_empty() && score >= least;
        Ok((trial, is_convincing))
    }
}

fn share(texts: &[String], test: impl Fn(&str) -> bool) -> f64 {
    texts.iter().filter(|text| test(text)).count() as f64 / texts.len().max(1) as f64
}

/// Whether the model's answer to `prompt` would start with "No". It may share a beginning with the
/// prompt of `start`.
fn says_no(run: &mut Run<'_>, start: &Hypothesis, prompt: &[TokenId]) -> Result<bool> {
    let (vocabulary, mut sequence) = (run.model.vocabulary(), start.context());
    sequence.become_tokens(prompt);
    let is_no = |&token: &TokenId| {
        vocabulary.token_bytes(token).is_some_and(|it| it.trim_ascii().eq_ignore_ascii_case(b"no"))
    };
    let tokens = Vec::from_iter((0..vocabulary.size() as TokenId).filter(is_no));
    let log_probabilities = run.log_probabilities_after(&mut sequence, &tokens)?;
    Ok(log_probabilities.into_iter().map(f64::exp).sum::<f64>() >= SURE_OF_MISFIT)
}
