//! Lets the model work a number out before it has to write it.
//!
//! Under a schema, a model must write `{"answer": ` and then guess. A guess shows as a number that
//! it is unsure of, in answer to a question with numbers in it. That number is taken back. The
//! model answers the question in its own words, and the output goes on with those in its context.

use super::Context;
use crate::hypothesis::{Hypothesis, spell};
use crate::method::mask;
use crate::run::Run;
use crate::scanner::{Scanner, State};
use crate::{Finish, Result};

/// An answer with less than this probability among those allowed is a guess.
const SURE: f64 = 0.7;
const MOST_WORK_TOKENS: usize = 512;

pub(super) fn is_guess(log_probability: f64) -> bool {
    log_probability < SURE.ln()
}

pub(super) struct Worker<'c, 'a> {
    context: &'c Context<'a>,
    /// An output gets one chance to work.
    may_work: bool,
    has_numbers: bool,
    /// The output before the latest step that began outside a number, and its scanner.
    before: Option<(Hypothesis, Scanner)>,
    pub work: Option<String>,
}

impl<'c, 'a> Worker<'c, 'a> {
    pub fn new(context: &'c Context<'a>) -> Self {
        let has_numbers = context.question.has_numbers();
        let may_work = context.work_prompts.is_some();
        Self { context, may_work, has_numbers, before: None, work: None }
    }

    /// Called before each step.
    pub fn note(&mut self, hypothesis: &Hypothesis, scanner: &Scanner) {
        if self.may_work && self.has_numbers && scanner.state == State::BeforeValue {
            self.before = Some((hypothesis.clone(), scanner.clone()));
        }
    }

    /// How many tokens will not be taken back.
    pub fn settled(&self) -> usize {
        self.before.as_ref().map_or(usize::MAX, |(before, _)| before.output().len())
    }

    /// If a number has just ended and was a guess, has the model work, and takes the number back.
    pub fn reconsider(
        &mut self,
        run: &mut Run<'_>,
        hypothesis: &mut Hypothesis,
        scanner: &Scanner,
    ) -> Result<bool> {
        let is_in_number = |(_, before): &mut (Hypothesis, Scanner)| {
            scanner.state == State::InWord && scanner.finished == before.finished
        };
        let Some((before, _)) =
            self.before.take_if(|it| hypothesis.is_finished() || !is_in_number(it))
        else {
            return Ok(false);
        };
        let (vocabulary, mut log_probability) = (run.model.vocabulary(), 0.0);
        let written =
            hypothesis.output().iter().zip(&hypothesis.choices).skip(before.output().len());
        for (&token, choice) in written {
            let text = spell(vocabulary, &[token]);
            if !text.trim_ascii().iter().all(|byte| b"0123456789-.".contains(byte)) {
                break;
            }
            if text.iter().any(u8::is_ascii_digit) {
                log_probability += choice.map_or(0.0, |choice| choice.log_probability);
            }
        }
        if !is_guess(log_probability) {
            return Ok(false);
        }
        let Some(resumed) = self.work_first(run, before)? else { return Ok(false) };
        *hypothesis = resumed;
        Ok(true)
    }

    /// The same output under a prompt that holds the model's work. `None` if that did not end, or
    /// does not fit in the model's context: half a calculation is no better than a guess.
    pub fn work_first(
        &mut self,
        run: &mut Run<'_>,
        before: Hypothesis,
    ) -> Result<Option<Hypothesis>> {
        let prompts = self.context.work_prompts.as_ref().filter(|_| self.may_work);
        let Some((work_prompt, prompt_after)) = prompts else { return Ok(None) };
        (self.may_work, self.before) = (false, None);
        let context_length = run.model.context_length().unwrap_or(usize::MAX);
        let room = context_length.saturating_sub(before.start + run.options.max_tokens);
        if room == 0 {
            return Ok(None);
        }
        let mut sequence = before.context();
        sequence.become_tokens(&work_prompt()?);
        let limit = Some(room.min(MOST_WORK_TOKENS));
        let work =
            mask::sample(run, Hypothesis { limit, ..Hypothesis::new(sequence, None) }, false)?;
        let text =
            String::from_utf8_lossy(&spell(run.model.vocabulary(), work.output())).into_owned();
        let prompt = prompt_after(&text)?;
        if work.finish != Some(Finish::End)
            || prompt.len() + run.options.max_tokens > context_length
        {
            return Ok(None);
        }
        self.work = Some(text);
        Ok(Some(before.under_prompt(work.sequence, &prompt)))
    }
}
