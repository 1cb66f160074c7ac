//! Keeps a model from filling in a call with values that nobody asked for.
//!
//! A small model that is shown a tool's arguments writes them all. Asked for an exchange rate, it
//! adds `"amount": 100`; asked for seafood, it goes on to list every other cuisine. So where the
//! call could have been closed and the model has some doubt, what it adds is tried first. That
//! stands if it takes something from the user's words, or is likely as a whole.

use maskwright::TokenId;

use crate::Result;
use crate::distribution::Distribution;
use crate::hypothesis::{Hypothesis, spell};
use crate::logits::Logits;
use crate::method::mask;
use crate::run::Run;
use crate::scanner::{Scanner, State};

/// A model that gives closing less than this probability has no doubt.
const DOUBT: f64 = 0.02;
/// A value that the user did not write needs this probability, with its comma and its key.
const LIKELY: f64 = 0.6;
/// The list of calls and the call itself are around its arguments.
const ARGUMENTS_DEPTH: usize = 3;

/// The beginnings of a text's words, which `stock` and `getStocks` have in common.
pub(super) fn stems(text: &str) -> Vec<String> {
    const LETTERS: usize = 4;
    let (mut spaced, mut follows_lower_case) = (String::new(), false);
    for letter in text.chars() {
        spaced.extend((follows_lower_case && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
        follows_lower_case = letter.is_lowercase();
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| word.chars().count() >= LETTERS);
    words.map(|word| word.chars().take(LETTERS).collect()).collect()
}

/// Where a token first has one of `separators` among the arguments: its text before that, and the
/// depth there. `",` and `"}` both have the value's closing quote before theirs.
fn place_of(separators: &[u8], text: &[u8], scanner: &Scanner) -> Option<(Vec<u8>, usize)> {
    let mut scanner = scanner.clone();
    text.iter().enumerate().find_map(|(offset, &byte)| {
        let (depth, is_quoted) = (scanner.depth(), scanner.is_quoted());
        scanner.push(byte);
        (!is_quoted && depth >= ARGUMENTS_DEPTH && separators.contains(&byte))
            .then(|| (text[..offset].into(), depth))
    })
}

/// Takes `token` inside a call, unless it adds a value that should not stand. Then it closes the
/// list or the object that the value would have been added to.
pub(super) fn choose(
    run: &mut Run<'_>,
    hypothesis: &mut Hypothesis,
    scanner: &Scanner,
    logits: &Logits,
    token: TokenId,
    question: &str,
) -> Result<()> {
    let vocabulary = run.model.vocabulary();
    let place = |separators, token| place_of(separators, &spell(vocabulary, &[token]), scanner);
    let Some(comma) = place(b",", token) else {
        return run.choose(hypothesis, logits, |_, _| token).map(drop);
    };
    let mut next = Distribution::masked(logits, run.mask_without_limit(hypothesis)?.as_deref())?;
    next.candidates.retain(|other| other.log_probability >= DOUBT.ln());
    next.candidates.retain(|other| place(b"]}", other.token).as_ref() == Some(&comma));
    let closer =
        next.candidates.iter().max_by(|a, b| a.log_probability.total_cmp(&b.log_probability));
    let Some(closer) = closer.map(|closer| closer.token) else {
        return run.choose(hypothesis, logits, |_, _| token).map(drop);
    };

    let (start, mut written) = (hypothesis.output().len(), hypothesis.clone());
    run.choose(&mut written, logits, |_, _| token)?;
    // The token that ends the addition may start another, so it is left to be drawn again.
    let mut before_its_end = written.clone();
    let values = loop {
        let text = spell(vocabulary, &written.output()[start..]);
        match added_values(scanner, &text, comma.0.len()) {
            Some(values) => break values,
            None if written.is_finished() => break Vec::new(),
            None => before_its_end = written.clone(),
        }
        mask::step(run, &mut written)?;
    };
    let asked = stems(question);
    let is_stated = |value: &String| {
        question.contains(&value.to_lowercase()) || stems(value).iter().any(|it| asked.contains(it))
    };
    let log_probability = before_its_end.log_probability_of_choices(start);
    if values.is_empty() || values.iter().any(is_stated) || log_probability >= LIKELY.ln() {
        *hypothesis = before_its_end;
    } else {
        run.choose(hypothesis, logits, |_, _| closer)?;
        run.statistics.values_left_out += 1;
    }
    Ok(())
}

/// The strings and numbers of the member or item that follows the comma at `text[comma]`, if it has
/// ended. A Boolean has no words to look for.
fn added_values(scanner: &Scanner, text: &[u8], comma: usize) -> Option<Vec<String>> {
    let (mut scanner, mut values) = (scanner.clone(), Vec::new());
    let (opening, addition) = text.split_at_checked(comma + 1)?;
    scanner.follow(opening);
    let depth = scanner.depth();
    for &byte in addition {
        let (finished, state, was_at_depth) =
            (scanner.finished, scanner.state, scanner.depth() == depth);
        let ends = was_at_depth && !scanner.is_quoted() && b",]}".contains(&byte);
        scanner.push(byte);
        let is_literal =
            state == State::InWord && scanner.lexeme.iter().all(u8::is_ascii_alphabetic);
        if scanner.finished > finished && state != State::InKey && !is_literal {
            values.push(String::from_utf8_lossy(&scanner.lexeme).into_owned());
        }
        if ends || scanner.depth() == depth && scanner.state == State::AfterValue {
            return Some(values);
        }
    }
    None
}
