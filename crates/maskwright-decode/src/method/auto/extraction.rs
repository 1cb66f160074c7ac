//! Says which [additions](super::addition) to an answer may be inventions.
//!
//! An answer may well be meant to hold what the user did not write. So this is narrow: the answer
//! has copied a string from the user's words, as an extraction does, and then adds an optional
//! member with a short, free string. Lists, numbers, enums, quotes and prose always stand, and so
//! does a member that the user names, as in "Invent a pet for Ada" with the key `pet_name`.

use super::Context;
use super::addition::Judge;
use super::choice::Chooser;
use super::words::{UserWords, words};
use crate::Result;
use crate::hypothesis::{Hypothesis, spell};
use crate::run::Run;
use crate::scanner::{Scanner, State};

/// In bytes. A longer string is prose, which is unlikely however right it is.
const LONGEST_GUESS: usize = 32;
/// A shorter string may be among the user's words by chance.
const SHORTEST_COPY: usize = 3;

pub(super) struct Extraction<'r, 'c, 'a> {
    context: &'c Context<'a>,
    chooser: &'r mut Chooser<'c, 'a>,
    /// The output before the token that may add something.
    text: &'r [u8],
    /// The values before that token's comma, in lower case.
    earlier: Vec<String>,
}

impl<'r, 'c, 'a> Extraction<'r, 'c, 'a> {
    pub fn new(context: &'c Context<'a>, chooser: &'r mut Chooser<'c, 'a>, text: &'r [u8]) -> Self {
        Self { context, chooser, text, earlier: Vec::new() }
    }

    /// Whether the user wrote one of the words of this key.
    fn is_named(&self, key: &str) -> bool {
        let question = &self.context.question;
        words(key).iter().any(|word| word.len() >= SHORTEST_COPY && question.has_word(word))
    }
}

impl Judge for Extraction<'_, '_, '_> {
    const DOUBT: f64 = 1e-4;
    const LIKELY: f64 = 0.3;

    fn tries(&mut self, before_comma: &[u8], at_comma: &Scanner) -> bool {
        let (mut reading, mut has_copied) = (Scanner::default(), false);
        for &byte in self.text.iter().chain(before_comma).chain(b",") {
            // A number or an enum's member is often in a question that asks for much more.
            let is_free = reading.state == State::InString && !self.chooser.has_chosen(&reading);
            let Some(value) = reading.value_ended_by(byte) else { continue };
            has_copied |=
                is_free && value.len() >= SHORTEST_COPY && self.context.question.contains(&value);
            self.earlier.push(value.to_lowercase());
        }
        at_comma.is_in_object() && has_copied
    }

    /// A model with no order number to give copies the invoice's, which is in the user's words too.
    fn is_stated(&self, value: &str, question: &UserWords) -> bool {
        let value = value.to_lowercase();
        let is_used = self.earlier.contains(&value);
        if is_used { question.repeats(&value) } else { question.mentions(&value) }
    }

    fn goes_on(
        &mut self,
        run: &mut Run<'_>,
        written: &mut Hypothesis,
        scanner: &Scanner,
        depth: usize,
    ) -> Result<bool> {
        let is_nested = scanner.depth() != depth;
        let has_own_rule = scanner.state == State::InString
            && (self.context.is_in_quote(&spell(run.model.vocabulary(), written.output()))
                || self.chooser.is_at_choice(run, written, scanner)?);
        let is_prose = scanner.state == State::InString && scanner.lexeme.len() > LONGEST_GUESS;
        let is_asked_for = scanner.state == State::InString
            && scanner.pointer().rsplit('/').next().is_some_and(|key| self.is_named(key));
        Ok(!(is_asked_for
            || is_nested
            || scanner.state == State::InWord
            || has_own_rule
            || is_prose))
    }
}
