//! Decides on tool calls for a model that knows their format only from its prompt.
//!
//! Such a model rarely starts with `<tool_call>`, even where it would fill the call in without a
//! moment's doubt: it writes the tool's name, or prose. So the first token says little, and the
//! call is tried. It stands if it is likely as a whole, and takes a value from the user's words.
//! The format is always a JSON list of objects, each with a name and arguments.

use maskwright::{Grammar, Matcher, TokenId};

use super::Context;
use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, spell};
use crate::logits::Logits;
use crate::method::mask;
use crate::run::Run;
use crate::scanner::{Scanner, State};

/// The least log-probability of a call: that of its choices under the mask, and a part of its first
/// token's. Both were chosen on 60 requests that need a call, and 60 that fit no tool.
const LEAST_LIKELY: f64 = -4.3;
const WEIGHT_OF_FIRST_TOKEN: f64 = 0.5;
/// Such a model also tosses a coin on whether to add a call, and then repeats or invents one. So
/// another needs this probability.
const SURE_OF_ANOTHER: f64 = 0.75;
/// The list, and then a call in it, are around its arguments.
const LIST_DEPTH: usize = 1;
const CALL_DEPTH: usize = 2;

/// One step of a reply that may hold calls.
pub(super) fn step(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    context: &Context<'_>,
) -> Result<()> {
    let (vocabulary, opening) = (run.model.vocabulary(), context.call_opening.as_deref());
    let opening = opening.unwrap_or_default();
    let logits = run.next_logits(hypothesis)?;
    let next = run.distribution_without_limit(hypothesis, &logits)?;
    let mut token = logits.drawn.unwrap_or_else(|| next.draw(run.rng));

    if hypothesis.output().is_empty() {
        let text = spell(vocabulary, &[token]);
        if (text.is_empty() || !opening.as_bytes().starts_with(&text))
            && let Some(call) = try_call(run, hypothesis, &logits, opening, &context.question)?
        {
            *hypothesis = call;
            return Ok(());
        }
    } else if scanner.depth() > 0 && adds_call(run, scanner, token) {
        let text = spell(vocabulary, hypothesis.output());
        // Prose may hold a JSON list too.
        if text.starts_with(opening.split('[').next().unwrap_or_default().as_bytes()) {
            token = unless_unsure(run, hypothesis, scanner, &logits, token)?;
        }
    }
    run.choose(hypothesis, &logits, |_, _| token).map(drop)
}

fn adds_call(run: &Run<'_>, scanner: &Scanner, token: TokenId) -> bool {
    let mut scanner = scanner.clone();
    spell(run.model.vocabulary(), &[token]).into_iter().any(|byte| {
        let is_between_calls = scanner.depth() == LIST_DEPTH && scanner.state == State::AfterValue;
        scanner.push(byte);
        is_between_calls && byte == b','
    })
}

/// `token`, which adds a call, if the model is sure of that. Otherwise the likeliest that does not.
fn unless_unsure(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    logits: &Logits,
    token: TokenId,
) -> Result<TokenId> {
    let mut next = Distribution::masked(logits, run.mask_without_limit(hypothesis)?.as_deref())?;
    next.keep_likeliest(32);
    let (adding, others): (Vec<_>, Vec<_>) =
        next.candidates.into_iter().partition(|it| adds_call(run, scanner, it.token));
    let is_sure = adding.iter().map(|it| it.log_probability.exp()).sum::<f64>() >= SURE_OF_ANOTHER;
    Ok(others.first().filter(|_| !is_sure).map_or(token, |other| other.token))
}

/// The output up to the end of a first call's arguments, if that call should stand.
fn try_call(
    run: &mut Run<'_>,
    start: &Hypothesis,
    logits: &Logits,
    opening: &str,
    question: &str,
) -> Result<Option<Hypothesis>> {
    let vocabulary = run.model.vocabulary();
    let tokens = Matcher::new(vocabulary, &Grammar::literal(opening)?)?.forced_tokens()?;
    let Some(&first) = tokens.first() else { return Ok(None) };
    let (mut call, mut log_probability) =
        (start.clone(), WEIGHT_OF_FIRST_TOKEN * logits.log_probabilities()(first));
    for &token in tokens.iter().filter(|&&token| !vocabulary.is_eos(token)) {
        if !run.try_push(&mut call, token)? {
            return Ok(None);
        }
    }
    run.fast_forward(&mut call)?;

    let (mut scanner, mut read, mut is_grounded) = (Scanner::default(), 0, false);
    while log_probability >= LEAST_LIKELY && !call.is_finished() {
        let before = call.clone();
        mask::step(run, &mut call)?;
        let mut has_ended = false;
        for byte in spell(vocabulary, &call.output()[read..]) {
            let (finished, state, depth) = (scanner.finished, scanner.state, scanner.depth());
            scanner.follow(&[byte]);
            if scanner.finished > finished && state != State::InKey && depth > CALL_DEPTH {
                let value = String::from_utf8_lossy(&scanner.lexeme).to_lowercase();
                is_grounded |= !value.is_empty() && question.contains(&value);
            }
            has_ended |= depth == CALL_DEPTH && scanner.depth() == LIST_DEPTH;
        }
        read = call.output().len();
        if has_ended {
            // The token that ends a call may also add another, which is for `step` to decide.
            return Ok(is_grounded.then_some(before));
        }
        let choice = call.choices[before.output().len()];
        log_probability += choice.map_or(0.0, |choice| choice.log_probability);
    }
    Ok(None)
}
