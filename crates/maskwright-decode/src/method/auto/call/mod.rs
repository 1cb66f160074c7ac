//! Decides on tool calls for a model that knows their format only from its prompt.
//!
//! Such a model rarely starts with `<tool_call>`, even where it would fill the call in without a
//! moment's doubt: it writes the tool's name, or prose. So the first token says little, and the
//! call is tried. It stands if it is likely as a whole, and takes its values from the user's words.
//!
//! It also goes on to a second call out of habit, and sends the same email twice. So that is tried
//! too, and stands only if it takes something new from the user's words, or is to another tool.
//!
//! With nothing to call, it may recite its prompt, up to the example and on into a call of whatever
//! tool there is. That is no call, so the reply ends before it.
//!
//! The format is always a JSON list of objects, each with a name and arguments.

use maskwright::{Grammar, Matcher, TokenId};
use maskwright_chat::BEFORE_EXAMPLE_CALL;

use super::Context;
use super::addition::{self, Judge, stems};
use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, spell};
use crate::logits::Logits;
use crate::run::Run;
use crate::scanner::{Scanner, State};

/// A first call's score is the log-probability of its choices under the mask, plus a part of its
/// first token's, less a cost for the share of its values that the user did not write, plus a reward
/// for the share of the words in the tool's name that the user did. These were chosen on 185
/// requests that need a call, and 120 that fit no tool.
const LEAST_SCORE: f64 = -4.0;
const WEIGHT_OF_FIRST_TOKEN: f64 = 0.5;
const COST_OF_UNSTATED_VALUES: f64 = 3.0;
const REWARD_FOR_STATED_NAME: f64 = 3.0;
/// A call to another tool, with nothing new in it, needs this probability of being added.
const SURE_OF_ANOTHER: f64 = 0.75;
/// The list, and then a call in it, are around its arguments.
const LIST_DEPTH: usize = 1;
const CALL_DEPTH: usize = 2;

/// A call's name, and the strings and numbers in its arguments in lower case.
#[derive(Default)]
struct Call {
    name: String,
    values: Vec<String>,
}

/// The calls that `text` has closed.
fn read_calls(text: &[u8]) -> Vec<Call> {
    let (mut scanner, mut calls, mut call) = (Scanner::default(), Vec::new(), Call::default());
    for &byte in text {
        let depth = scanner.depth();
        if let Some(value) = scanner.value_ended_by(byte).map(|value| value.to_lowercase()) {
            if depth == CALL_DEPTH {
                call.name = value;
            } else if !["", "true", "false", "null"].contains(&&*value) {
                call.values.push(value);
            }
        }
        if depth == CALL_DEPTH && scanner.depth() == LIST_DEPTH {
            calls.push(std::mem::take(&mut call));
        }
    }
    calls
}

/// Any argument may be left out, and any item of one.
struct Arguments<'q>(&'q str);

impl Judge for Arguments<'_> {
    const DOUBT: f64 = 0.02;
    const LIKELY: f64 = 0.6;

    fn question(&self) -> &str {
        self.0
    }

    fn tries(&self, _: &[u8], scanner: &Scanner) -> bool {
        scanner.depth() > CALL_DEPTH
    }

    fn goes_on(&mut self, _: &mut Run<'_>, _: &mut Hypothesis, _: &Scanner) -> Result<bool> {
        Ok(true)
    }
}

/// One step of a reply that may hold calls.
pub(super) fn step(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    context: &Context<'_>,
) -> Result<()> {
    let (vocabulary, opening) = (run.model.vocabulary(), context.call_opening.as_deref());
    let (opening, question) = (opening.unwrap_or_default(), &context.question);
    if spell(vocabulary, hypothesis.output()).ends_with(BEFORE_EXAMPLE_CALL.as_bytes())
        && let Some(ends) = run.allowed_among(hypothesis, |token| vocabulary.is_eos(token))?
    {
        run.statistics.calls_left_out += 1;
        return run.choose_within(hypothesis, &ends);
    }
    let (logits, token) = draw(run, hypothesis)?;

    if hypothesis.output().is_empty() {
        let text = spell(vocabulary, &[token]);
        if (text.is_empty() || !opening.as_bytes().starts_with(&text))
            && let Some(call) = try_first_call(run, hypothesis, &logits, opening, question)?
        {
            *hypothesis = call;
            return Ok(());
        }
    } else if scanner.depth() > 0 {
        // Prose may hold a JSON list too.
        let marker = opening.split('[').next().unwrap_or_default();
        if spell(vocabulary, hypothesis.output()).starts_with(marker.as_bytes()) {
            return match adds_call(run, scanner, token) {
                true => try_another_call(run, hypothesis, scanner, &logits, token, question),
                false => addition::choose(
                    run,
                    hypothesis,
                    scanner,
                    &logits,
                    token,
                    &mut Arguments(question),
                ),
            };
        }
    }
    run.choose(hypothesis, &logits, |_, _| token).map(drop)
}

/// The next token, which is not yet taken.
fn draw(run: &mut Run<'_>, hypothesis: &mut Hypothesis) -> Result<(Logits, TokenId)> {
    let logits = run.next_logits(hypothesis)?;
    let next = run.distribution_without_limit(hypothesis, &logits)?;
    let token = logits.drawn.unwrap_or_else(|| next.draw(run.rng));
    Ok((logits, token))
}

fn adds_call(run: &Run<'_>, scanner: &Scanner, token: TokenId) -> bool {
    let mut scanner = scanner.clone();
    spell(run.model.vocabulary(), &[token]).into_iter().any(|byte| {
        let is_between_calls = scanner.depth() == LIST_DEPTH && scanner.state == State::AfterValue;
        scanner.push(byte);
        is_between_calls && byte == b','
    })
}

/// A call that has been written out.
struct Trial {
    /// The output before the token that closes the call. That token may also add another call, which
    /// is for [`step`] to decide.
    output: Hypothesis,
    call: Call,
    earlier: Vec<Call>,
    log_probability: f64,
}

/// Finishes the call that has been begun, unless its choices get less likely than `least`.
fn finish_call(
    run: &mut Run<'_>,
    mut written: Hypothesis,
    least: f64,
    question: &str,
) -> Result<Option<Trial>> {
    let vocabulary = run.model.vocabulary();
    let calls = |written: &Hypothesis| read_calls(&spell(vocabulary, written.output()));
    let (earlier, start) = (calls(&written), written.output().len());
    while !written.is_finished() && written.log_probability_of_choices(start) >= least {
        let (output, mut scanner) = (written.clone(), Scanner::default());
        scanner.follow(&spell(vocabulary, output.output()));
        let (logits, token) = draw(run, &mut written)?;
        addition::choose(run, &mut written, &scanner, &logits, token, &mut Arguments(question))?;
        if let Some(call) = calls(&written).into_iter().nth(earlier.len()) {
            let log_probability = output.log_probability_of_choices(start);
            return Ok(Some(Trial { output, call, earlier, log_probability }));
        }
    }
    Ok(None)
}

/// The output up to the end of a first call's arguments, if that call should stand.
fn try_first_call(
    run: &mut Run<'_>,
    start: &Hypothesis,
    logits: &Logits,
    opening: &str,
    question: &str,
) -> Result<Option<Hypothesis>> {
    let vocabulary = run.model.vocabulary();
    let tokens = Matcher::new(vocabulary, &Grammar::literal(opening)?)?.forced_tokens()?;
    let Some(&first) = tokens.first() else { return Ok(None) };
    let mut begun = start.clone();
    for &token in tokens.iter().filter(|&&token| !vocabulary.is_eos(token)) {
        if !run.try_push(&mut begun, token)? {
            return Ok(None);
        }
    }
    run.fast_forward(&mut begun)?;
    let least = LEAST_SCORE - WEIGHT_OF_FIRST_TOKEN * logits.log_probabilities()(first);
    let asked = stems(question);
    let stands = |Trial { call, log_probability, .. }: &Trial| {
        let unstated = share(&call.values, |value| !question.contains(value));
        let named = share(&stems(&call.name), |stem| asked.contains(stem));
        let score =
            log_probability - COST_OF_UNSTATED_VALUES * unstated + REWARD_FOR_STATED_NAME * named;
        !call.values.is_empty() && score >= least
    };
    let left_out = run.statistics.values_left_out;
    let trial = finish_call(run, begun, least - REWARD_FOR_STATED_NAME, question)?;
    let trial = trial.filter(stands);
    if trial.is_none() {
        run.statistics.values_left_out = left_out;
    }
    Ok(trial.map(|trial| trial.output))
}

fn share(texts: &[String], test: impl Fn(&String) -> bool) -> f64 {
    texts.iter().filter(|text| test(text)).count() as f64 / texts.len().max(1) as f64
}

/// Takes `token`, which adds a call, if that call should stand. Otherwise it ends the list.
fn try_another_call(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    logits: &Logits,
    token: TokenId,
    question: &str,
) -> Result<()> {
    let mut next = Distribution::masked(logits, run.mask_without_limit(hypothesis)?.as_deref())?;
    next.keep_likeliest(32);
    let (adding, others): (Vec<_>, Vec<_>) =
        next.candidates.into_iter().partition(|it| adds_call(run, scanner, it.token));
    let is_sure = adding.iter().map(|it| it.log_probability.exp()).sum::<f64>() >= SURE_OF_ANOTHER;

    let mut begun = hypothesis.clone();
    run.choose(&mut begun, logits, |_, _| token)?;
    let stands = |Trial { call, earlier, .. }: &Trial| {
        let is_new = |value: &String| earlier.iter().all(|other| !other.values.contains(value));
        call.values.iter().any(|value| question.contains(value) && is_new(value))
            || is_sure && earlier.iter().all(|other| other.name != call.name)
    };
    match (finish_call(run, begun.clone(), f64::NEG_INFINITY, question)?, others.first()) {
        (Some(trial), _) if stands(&trial) => *hypothesis = trial.output,
        (Some(_), Some(ending)) => {
            run.choose(hypothesis, logits, |_, _| ending.token)?;
            run.statistics.calls_left_out += 1;
        }
        _ => *hypothesis = begun,
    }
    Ok(())
}
