//! Three cases in which the likeliest allowed token is a poor stand-in for the one that was wanted.
//!
//! - A model that wants to open with prose is masked into a line break, since JSON may follow that.
//!   It then lays out the rest oddly too, and answers worse. So it is made to open the JSON.
//! - One that wants a string that is not allowed is masked into a backslash, since any character can
//!   be an escape. It then spells nonsense, as in `T\u006f\u0077n`. So it must take a character.
//! - One that wants to invent a quote, such as a date for a text that has none, is masked into some
//!   unrelated words of the source. So the quote is left empty, where that is allowed.

use maskwright::{TokenId, Vocabulary};

use super::choice::Chooser;
use super::extraction::Extraction;
use super::{Context, OVERRULED, Reading, addition};
use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, LeftOut};
use crate::run::{Draw, Run};
use crate::scanner::State;

/// A quote is left empty if the words that could start it have less than this mass.
const UNWANTED_QUOTE: f64 = 0.2;
/// With this mass allowed, a rare token is the model's own choice and not the mask's.
const FREE: f64 = 0.5;

fn starts_with(vocabulary: &Vocabulary, token: TokenId, bytes: &[u8]) -> bool {
    vocabulary.token_bytes(token).and_then(<[u8]>::first).is_some_and(|byte| bytes.contains(byte))
}

/// One step under the mask, but for those cases.
pub(super) fn step<'c, 'a>(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    Reading { text, scanner, .. }: &Reading,
    mut draw: Draw,
    context: &'c Context<'a>,
    chooser: &mut Chooser<'c, 'a>,
) -> Result<()> {
    let vocabulary = run.model.vocabulary();
    let (is_first, mask) = (hypothesis.output().is_empty(), run.mask_without_limit(hypothesis)?);
    let most_allowed = || draw.logits.log_z_upper(mask.as_deref()).exp();
    let starts_string = scanner.state == State::InString && scanner.lexeme.is_empty();
    if starts_string
        && context.is_in_quote(text)
        && most_allowed() < UNWANTED_QUOTE
        && leave_empty(run, hypothesis)?
    {
        return Ok(());
    }

    let is_stalling = |token| match scanner.state {
        State::InString => !scanner.is_in_escape() && starts_with(vocabulary, token, b"\\"),
        _ => is_first && starts_with(vocabulary, token, b" \t\r\n"),
    };
    let log_probability =
        f64::from(draw.logits[draw.token as usize]) - draw.distribution.logit_offset;
    if log_probability < OVERRULED.ln() && is_stalling(draw.token) && most_allowed() < FREE {
        let mut others = Distribution::masked(&draw.logits, mask.as_deref())?;
        others.candidates.retain(|other| !is_stalling(other.token));
        // Outside JSON, a leading space may well be part of the answer.
        let opens = |token| starts_with(vocabulary, token, b"{[");
        let is_json = !is_first || others.candidates.iter().all(|other| opens(other.token));
        if is_json && !others.candidates.is_empty() {
            others.renormalise();
            draw.token = others.shaped(run.options).draw(run.rng);
        }
    }
    if context.blank_prompt.is_none() || scanner.depth() == 0 || run.options.changes_logits() {
        return run.take(hypothesis, &draw, draw.token).map(drop);
    }
    let mut judge = Extraction::new(context, chooser, text);
    addition::choose(run, hypothesis, scanner, &draw, &context.question, &mut judge)
}

/// Closes a string that has just opened, and returns whether the grammar allowed that.
fn leave_empty(run: &mut Run<'_>, hypothesis: &mut Hypothesis) -> Result<bool> {
    let vocabulary = run.model.vocabulary();
    let closers = run.allowed_among(hypothesis, |token| starts_with(vocabulary, token, b"\""))?;
    let Some(closers) = closers else { return Ok(false) };
    let length = hypothesis.output().len();
    run.choose_within(hypothesis, &closers)?;
    hypothesis.note_left_out(length, LeftOut::Quote);
    Ok(true)
}
