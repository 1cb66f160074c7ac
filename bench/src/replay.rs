//! Runs instances through matchers: against the clock, or against trying every token.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use maskwright::{Grammar, JsonSchemaOptions, Matcher, MatcherOptions, TokenId, Vocabulary};

use crate::corpus::Case;

pub struct Setting<'a> {
    pub vocabulary: &'a Vocabulary,
    pub options: JsonSchemaOptions,
    pub slack: Option<usize>,
}

/// The time of one step, and where it was.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub time: Duration,
    pub case: usize,
    pub text: usize,
    pub position: usize,
}

#[derive(Default)]
pub struct Timings {
    /// With the index of each one's case.
    pub first_masks: Vec<(Duration, usize)>,
    pub steps: Vec<Step>,
    pub failures: Vec<String>,
}

pub fn allows(mask: &[u32], token: TokenId) -> bool {
    mask[token as usize / 32] >> (token % 32) & 1 != 0
}

impl Setting<'_> {
    pub fn grammar(&self, case: &Case) -> maskwright::Result<Grammar> {
        Grammar::json_schema(&case.schema, &self.options)
    }

    pub fn matcher(
        &self,
        grammar: &Grammar,
        (tokens, is_valid): &(Vec<TokenId>, bool),
    ) -> maskwright::Result<Matcher> {
        let options = match self.slack.filter(|_| *is_valid) {
            Some(slack) => MatcherOptions::default().max_tokens(tokens.len() + slack),
            None => MatcherOptions::default(),
        };
        Matcher::with_options(self.vocabulary, grammar, &options)
    }

    pub fn time(&self, cases: &[Case]) -> Result<Timings> {
        let mut mask = vec![0; self.vocabulary.mask_words()];
        let mut timings = Timings::default();
        // What a vocabulary builds for its first schema is part of setting up.
        Matcher::new(self.vocabulary, &Grammar::json_schema("true", &self.options)?)?;
        for (index, case) in cases.iter().enumerate() {
            if let Err(error) = self.time_case(index, case, &mut mask, &mut timings) {
                timings.failures.push(format!("{}: {error}", case.name));
            }
        }
        Ok(timings)
    }

    fn time_case(
        &self,
        index: usize,
        case: &Case,
        mask: &mut [u32],
        timings: &mut Timings,
    ) -> Result<()> {
        let start = Instant::now();
        let grammar = self.grammar(case)?;
        Matcher::new(self.vocabulary, &grammar)?.fill_bitmask(mask)?;
        timings.first_masks.push((start.elapsed(), index));
        for (text, instance) in case.texts.iter().enumerate() {
            let (mut matcher, (tokens, is_valid)) = (self.matcher(&grammar, instance)?, instance);
            for (position, &token) in tokens.iter().enumerate() {
                let start = Instant::now();
                matcher.fill_bitmask(mask)?;
                let is_accepted = allows(mask, token) && matcher.accept_token(token)?;
                timings.steps.push(Step { time: start.elapsed(), case: index, text, position });
                if !is_accepted {
                    break;
                }
            }
            ensure!(
                matcher.is_finished() == *is_valid,
                "instance {text} is valid: {is_valid}; stopped at {matcher:?}"
            );
        }
        Ok(())
    }

    pub fn verify(&self, cases: &[Case], every: usize) -> Result<()> {
        let (mut mask, mut steps) = (vec![0; self.vocabulary.mask_words()], 0);
        for case in cases {
            let Ok(grammar) = self.grammar(case) else { continue };
            for instance in &case.texts {
                let Ok(mut matcher) = self.matcher(&grammar, instance) else { continue };
                for &next in &instance.0 {
                    steps += 1;
                    if steps % every == 0 {
                        matcher.fill_bitmask(&mut mask)?;
                        for token in 0..self.vocabulary.size() as TokenId {
                            let is_taken = matcher.validate_tokens(&[token])? == 1;
                            let text = self
                                .vocabulary
                                .token_bytes(token)
                                .unwrap_or_default()
                                .escape_ascii();
                            ensure!(
                                allows(&mask, token) == is_taken,
                                "{}: `{text}` is taken: {is_taken}, at {matcher:?}",
                                case.name
                            );
                        }
                    }
                    if !matcher.accept_token(next)? {
                        break;
                    }
                }
            }
        }
        println!("{} masks agree with trying each token", steps / every);
        Ok(())
    }
}
