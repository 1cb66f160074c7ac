//! How sure the model was of each value in a JSON output, from what decoding it had to compute.

use std::ops::Range;

use maskwright::{Grammar, Vocabulary};
use serde::Serialize;

use crate::Output;
use crate::hypothesis::spell;
use crate::scanner::{Scanner, State};

/// One string, number, Boolean or null in an output.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Field {
    /// Its JSON pointer.
    pub pointer: String,
    /// The model's probability for its text, among all that the grammar allowed there. A long text
    /// has many wordings, so its confidence is low even when it is right.
    pub confidence: f64,
    /// The output's tokens that spell it.
    pub tokens: Range<usize>,
}

/// Where a string under `x-quote` stands in its source, in code points.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QuoteSpan {
    /// The string's JSON pointer.
    pub pointer: String,
    /// Its first character.
    pub start: usize,
    /// The character after its last.
    pub end: usize,
}

impl QuoteSpan {
    /// Those of an answer to `grammar`. One that was cut off has none.
    pub fn all_in(answer: &str, grammar: &Grammar) -> Vec<Self> {
        let span = |quote: maskwright::Quote| Self {
            pointer: quote.pointer,
            start: quote.characters.start,
            end: quote.characters.end,
        };
        grammar.quotes(answer.as_bytes()).into_iter().flatten().map(span).collect()
    }
}

impl Output {
    /// The values of `answer`, which is the text that this output ends with. One that is not JSON is
    /// a single value. There are none unless the method chose token by token, as for
    /// [`log_z`](Self::log_z).
    pub fn fields(&self, vocabulary: &Vocabulary, answer: &str) -> Vec<Field> {
        let text = spell(vocabulary, &self.tokens);
        let answer = answer.trim().as_bytes();
        let start = text.windows(answer.len().max(1)).rposition(|window| window == answer);
        let (Some(start), true) = (start, self.log_choices.iter().any(Option::is_some)) else {
            return Vec::new();
        };
        // The index of the token that each byte of the answer is in.
        let owners = (0..).zip(&self.tokens).flat_map(|(index, &token)| {
            std::iter::repeat_n(index, spell(vocabulary, &[token]).len())
        });
        let owners = Vec::from_iter(owners.skip(start));
        let field = |(pointer, bytes): (String, Range<usize>)| {
            let tokens = owners[bytes.start]..owners[bytes.end - 1] + 1;
            let log_probability: f64 = self.log_choices[tokens.clone()].iter().flatten().sum();
            Field { pointer, confidence: log_probability.exp().min(1.0), tokens }
        };
        values(answer).into_iter().map(field).collect()
    }
}

/// The pointer and the bytes of each value. A string's quotes are left out, since the tokens that
/// hold them mostly choose layout, unless it has nothing else.
fn values(json: &[u8]) -> Vec<(String, Range<usize>)> {
    if serde_json::from_slice::<serde::de::IgnoredAny>(json).is_err() {
        return vec![(String::new(), 0..json.len())];
    }
    let (mut scanner, mut values, mut open) = (Scanner::default(), Vec::new(), None);
    for (offset, &byte) in json.iter().chain(b" ").enumerate() {
        let (finished, state) = (scanner.finished, scanner.state);
        scanner.push(byte);
        if scanner.finished > finished {
            let ended = open.take().map(|(pointer, start)| (pointer, start..offset.max(start + 1)));
            values.extend(ended);
        } else if state == State::BeforeValue && scanner.state == State::InString {
            open = Some((scanner.pointer(), offset + 1));
        } else if state == State::BeforeValue && scanner.state == State::InWord {
            open = Some((scanner.pointer(), offset));
        }
    }
    values
}
