//! Decides whether a list of calls goes on.
//!
//! A small model adds a second call out of habit, and sends the same email twice. So that call is
//! tried, and stands only if it takes something new from the user's words, or is to another tool.

use maskwright::{TokenId, Vocabulary};

use super::trial::Trial;
use super::{Caller, LIST_DEPTH};
use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, LeftOut};
use crate::method::auto::addition::find_comma;
use crate::run::{Draw, Run};
use crate::scanner::Scanner;

/// A call to another tool, with nothing new in it, needs this probability of being added.
const SURE_OF_ANOTHER: f64 = 0.75;

pub(super) fn adds_call(vocabulary: &Vocabulary, scanner: &Scanner, token: TokenId) -> bool {
    find_comma(vocabulary, scanner, token).is_some_and(|(_, at)| at.depth() == LIST_DEPTH)
}

impl Caller<'_, '_> {
    /// Takes the drawn token, which adds a call, if that call should stand. Otherwise it ends the list.
    pub(super) fn add_call(
        &self,
        run: &mut Run<'_>,
        hypothesis: &mut Hypothesis,
        scanner: &Scanner,
        draw: &Draw,
    ) -> Result<()> {
        let (vocabulary, mask) = (run.model.vocabulary(), run.mask_without_limit(hypothesis)?);
        let mut next = Distribution::masked(&draw.logits, mask.as_deref())?;
        next.keep_likeliest(32);
        let (adding, others): (Vec<_>, Vec<_>) =
            next.candidates.into_iter().partition(|it| adds_call(vocabulary, scanner, it.token));
        let is_sure =
            adding.iter().map(|it| it.log_probability.exp()).sum::<f64>() >= SURE_OF_ANOTHER;

        let mut begun = hypothesis.clone();
        run.take(&mut begun, draw, draw.token)?;
        let Trial { output, call, is_whole, earlier, .. } =
            self.write_call(run, begun, f64::NEG_INFINITY)?;
        let is_new = |value: &String| earlier.iter().all(|other| !other.values.contains(value));
        let stands =
            call.values.iter().any(|value| self.context.question.contains(value) && is_new(value))
                || is_sure && earlier.iter().all(|other| other.name != call.name);
        match others.first() {
            Some(ending) if is_whole && !stands => {
                let length = hypothesis.output().len();
                run.take(hypothesis, draw, ending.token)?;
                hypothesis.note_left_out(length, LeftOut::Call);
            }
            _ => *hypothesis = output,
        }
        Ok(())
    }
}
