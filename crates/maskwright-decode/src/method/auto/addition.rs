//! Keeps a model from filling in optional values that nobody gave it.
//!
//! A small model that is shown some fields writes them all. Asked for a bus from Vegas, it adds
//! `"date": "2023-01-01"`; asked to find seafood, it goes on to list every other cuisine. So where
//! the grammar would let it close and it has some doubt, what it adds is tried first. That stands if
//! it takes something from the user's words, or is likely as a whole, or if closing there would
//! lose a later value that the user did give.

use maskwright::{TokenId, Vocabulary};

use super::words::UserWords;
use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, LeftOut, spell};
use crate::logits::Logits;
use crate::method::mask;
use crate::run::{Draw, Run};
use crate::scanner::{Scanner, State};

/// What follows an addition is not written out further than this. The addition then stands.
const MOST_TRIED_TOKENS: usize = 96;

/// What may be left out, which differs between a call and an answer.
pub(super) trait Judge {
    /// A model that gives closing less than this probability has no doubt.
    const DOUBT: f64;
    /// A value that the user did not write needs this probability, with its comma and its key.
    const LIKELY: f64;

    /// Whether to try what a comma adds, given what its token has before it.
    fn tries(&mut self, before_comma: &[u8], at_comma: &Scanner) -> bool;

    /// Whether a value shows that the user gave it.
    fn is_stated(&self, value: &str, question: &UserWords) -> bool {
        question.mentions(value)
    }

    /// Whether to go on with a trial that has come this far from a comma at `depth`. If not, the
    /// addition stands.
    fn goes_on(
        &mut self,
        run: &mut Run<'_>,
        written: &mut Hypothesis,
        scanner: &Scanner,
        depth: usize,
    ) -> Result<bool>;
}

/// Takes the drawn token, unless it adds a value that should not stand. Then it closes the list or
/// the object that the value would have been added to.
pub(super) fn choose<J: Judge>(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    draw: &Draw,
    question: &UserWords,
    judge: &mut J,
) -> Result<()> {
    let vocabulary = run.model.vocabulary();
    let comma = find_comma(vocabulary, scanner, draw.token);
    let comma = comma.filter(|(before, at_comma)| judge.tries(before, at_comma));
    let closer = match &comma {
        Some((before, _)) => likeliest_closer(run, hypothesis, &draw.logits, before, J::DOUBT)?,
        None => None,
    };
    let Some(((before, at_comma), closer)) = comma.zip(closer) else {
        return run.take(hypothesis, draw, draw.token).map(drop);
    };

    let (start, mut written) = (hypothesis.output().len(), hypothesis.clone());
    if run.take(&mut written, draw, draw.token)? != draw.token {
        // The token limit has chosen another.
        *hypothesis = written;
        return Ok(());
    }
    // The token that ends the addition may start another, so it is left to be drawn again.
    let mut before_its_end = written.clone();
    let values = loop {
        let mut reading = at_comma.clone();
        let addition = &spell(vocabulary, &written.output()[start..])[before.len()..];
        let values = read_addition(&mut reading, addition);
        if !judge.goes_on(run, &mut written, &reading, at_comma.depth())? {
            break Vec::new();
        } else if values.is_some() || written.is_finished() {
            break values.unwrap_or_default();
        }
        before_its_end = written.clone();
        mask::step(run, &mut written)?;
    };
    let is_likely = before_its_end.log_probability_of_choices(start) >= J::LIKELY.ln();
    if values.is_empty()
        || values.iter().any(|value| judge.is_stated(value, question))
        || is_likely
        || goes_on_to_stated_value(run, written, start, at_comma.depth(), question)?
    {
        *hypothesis = before_its_end;
        return Ok(());
    }
    run.take(hypothesis, draw, closer)?;
    hypothesis.note_left_out(start, LeftOut::Value);
    close(run, hypothesis, start, before.len())
}

/// Whether the container at `depth` gets a value from the user's words after the token `start`, and
/// one that the output lacks so far.
fn goes_on_to_stated_value(
    run: &mut Run<'_>,
    mut written: Hypothesis,
    start: usize,
    depth: usize,
    question: &UserWords,
) -> Result<bool> {
    let (vocabulary, mut scanner) = (run.model.vocabulary(), Scanner::default());
    let (mut earlier, mut read) = (Vec::new(), 0);
    while read < start + MOST_TRIED_TOKENS {
        if read == written.output().len() && !written.is_finished() {
            mask::step(run, &mut written)?;
        }
        let Some(&token) = written.output().get(read) else { break };
        for byte in spell(vocabulary, &[token]) {
            if let Some(value) = scanner.value_ended_by(byte).map(|value| value.to_lowercase()) {
                if read > start && question.contains(&value) && !earlier.contains(&value) {
                    return Ok(true);
                }
                earlier.push(value);
            }
            if read > start && scanner.depth() < depth {
                return Ok(false);
            }
        }
        read += 1;
    }
    Ok(true)
}

/// If a token has a comma outside a string, its text before that, and the scanner there. In `",`
/// the value's closing quote comes before the comma.
pub(super) fn find_comma<'v>(
    vocabulary: &'v Vocabulary,
    scanner: &Scanner,
    token: TokenId,
) -> Option<(&'v [u8], Scanner)> {
    let text = vocabulary.token_bytes(token).filter(|text| text.contains(&b','))?;
    let mut scanner = scanner.clone();
    for (offset, &byte) in text.iter().enumerate() {
        if byte == b',' && !scanner.is_quoted() {
            return Some((&text[..offset], scanner));
        }
        scanner.follow(&[byte]);
    }
    None
}

fn is_bracket(byte: &u8) -> bool {
    b"]}".contains(byte)
}

/// The token with which the model would write `before` and then close, if it may and it might.
fn likeliest_closer(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    logits: &Logits,
    before: &[u8],
    doubt: f64,
) -> Result<Option<TokenId>> {
    let vocabulary = run.model.vocabulary();
    let rest = |token| {
        let text = vocabulary.token_bytes(token).filter(|text| !text.is_empty())?;
        Some(text.strip_prefix(before)?.trim_ascii_start())
    };
    let next = Distribution::masked(logits, run.mask_without_limit(hypothesis)?.as_deref())?;
    let has_bracket = |token| rest(token).and_then(<[u8]>::first).is_some_and(is_bracket);
    let closers = next.candidates.iter().filter(|candidate| {
        candidate.log_probability >= doubt.ln()
            && (has_bracket(candidate.token) || rest(candidate.token) == Some(&[]))
    });
    let likeliest = closers.max_by(|a, b| a.log_probability.total_cmp(&b.log_probability));
    let Some(likeliest) = likeliest else { return Ok(None) };
    // A model that indents closes with `"`, a line break and `}`. But `"` alone is allowed before a
    // required key too, so only a token with the bracket shows that it may close.
    Ok(run.allowed_among(hypothesis, has_bracket)?.map(|_| likeliest.token))
}

/// Writes the closing bracket, if the tokens from `start` on have none after their first `skipped` bytes.
fn close(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    start: usize,
    skipped: usize,
) -> Result<()> {
    let vocabulary = run.model.vocabulary();
    for may_be_blank in [true, true, false] {
        let text = spell(vocabulary, &hypothesis.output()[start..]);
        if hypothesis.is_finished() || text.iter().skip(skipped).any(is_bracket) {
            break;
        }
        let closes = |token| {
            let text = vocabulary.token_bytes(token).unwrap_or_default();
            !text.is_empty() && text.trim_ascii_start().first().map_or(may_be_blank, is_bracket)
        };
        let Some(closers) = run.allowed_among(hypothesis, closes)? else { break };
        run.choose_within(hypothesis, &closers)?;
    }
    Ok(())
}

/// Reads a comma and the member or item after it. Returns its strings and numbers, if it has ended.
/// A Boolean has no words to look for.
fn read_addition(scanner: &mut Scanner, text: &[u8]) -> Option<Vec<String>> {
    let (comma, addition) = text.split_at_checked(1)?;
    scanner.follow(comma);
    let (depth, mut values) = (scanner.depth(), Vec::new());
    for &byte in addition {
        let is_word = scanner.state == State::InWord;
        let ends_word = is_word && scanner.depth() == depth && b",]}".contains(&byte);
        let is_literal = |value: &String| is_word && value.starts_with(char::is_alphabetic);
        values.extend(scanner.value_ended_by(byte).filter(|value| !is_literal(value)));
        if ends_word || scanner.depth() == depth && scanner.state == State::AfterValue {
            return Some(values);
        }
    }
    None
}
