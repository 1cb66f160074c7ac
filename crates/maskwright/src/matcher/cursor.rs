//! One output's way through one recogniser, token by token.
//!
//! A step is replaced only once the next one is known, so a refusal or an error changes nothing.

use std::sync::Arc;

use super::deadline::{Deadline, shortest_ending};
use super::history::History;
use super::{Progress, forced};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::mask::Mask;
use crate::base::work::{StepMeter, announce_slow_work};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::{TokenId, Vocabulary};

pub(super) struct Cursor<R: Recognizer> {
    recognizer: Arc<R>,
    vocabulary: Vocabulary,
    max_tokens: Option<usize>,
    now: Step<R::State>,
    earlier: History<Step<R::State>>,
}

#[derive(Clone)]
struct Step<S> {
    state: S,
    deadline: Deadline,
    token_count: usize,
    last_token: Option<TokenId>,
    is_complete: bool,
    is_finished: bool,
    budget_shaped: bool,
}

impl<R: Recognizer> Cursor<R> {
    pub fn new(
        recognizer: Arc<R>,
        vocabulary: &Vocabulary,
        max_tokens: Option<usize>,
    ) -> Result<Self> {
        if let Some(byte) = recognizer.unspellable(vocabulary.spellable()) {
            let message = format!(
                "the grammar needs the byte 0x{byte:02X} (`{}`), which is not a token",
                byte.escape_ascii()
            );
            return Err(Error::new(ErrorKind::Vocabulary, message));
        }
        let state = recognizer.start();
        let deadline = match max_tokens.map(|max_tokens| max_tokens.checked_sub(1)) {
            None => Some(Deadline::Far),
            Some(None) => None,
            Some(Some(left)) => Deadline::at_start(&*recognizer, &state, vocabulary, left)?,
        };
        let Some(deadline) = deadline else {
            let needed = shortest_ending(&*recognizer, &state, vocabulary, usize::MAX)?;
            return Err(too_few_tokens(max_tokens.unwrap_or(0), needed));
        };
        let now = Step {
            is_complete: recognizer.is_complete(&state)?,
            state,
            deadline,
            token_count: 0,
            last_token: None,
            is_finished: false,
            budget_shaped: false,
        };
        let (vocabulary, earlier) = (vocabulary.clone(), History::EMPTY);
        Ok(Self { recognizer, vocabulary, max_tokens, now, earlier })
    }

    /// How many tokens may stand between the step's next token and the end token, or `None` if
    /// the next must be the end token.
    fn room(&self, step: &Step<R::State>) -> Option<usize> {
        self.max_tokens?.checked_sub(step.token_count + 2)
    }

    #[inline]
    fn after(&self, step: &Step<R::State>, token: TokenId) -> Result<Option<Step<R::State>>> {
        let (recognizer, vocabulary) = (&*self.recognizer, &self.vocabulary);
        let (mut next, _meter) = (step.clone(), StepMeter::start());
        next.token_count += 1;
        next.last_token = Some(token);
        if vocabulary.is_eos(token) {
            next.is_finished = true;
            next.is_complete =
                step.is_complete || recognizer.closing_tokens(&step.state)?.contains(&token);
            return Ok(next.is_complete.then_some(next));
        }
        let is_live = match vocabulary.text(token) {
            Some(text) => {
                !step.is_finished && recognizer.advance_text(&mut next.state, token, text)?
            }
            None if token as usize >= vocabulary.size() => {
                let message = format!("token {token} is outside the {} tokens", vocabulary.size());
                return Err(Error::new(ErrorKind::Argument, message));
            }
            None => {
                let is_taken = vocabulary.is_special(token) && !step.is_finished;
                is_taken && recognizer.advance_special(&mut next.state, token)?
            }
        };
        if !is_live {
            return Ok(None);
        }
        if self.max_tokens.is_some() {
            let Some(room) = self.room(step) else { return Ok(None) };
            let inherited = step.deadline.after(token);
            let deadline = Deadline::at(recognizer, &next.state, vocabulary, room, inherited)?;
            let Some(deadline) = deadline else { return Ok(None) };
            next.deadline = deadline;
        }
        next.is_complete = recognizer.is_complete(&next.state)?;
        Ok(Some(next))
    }

    fn fill_near_the_limit(&mut self, mask: &mut Mask<'_>) -> Result<()> {
        announce_slow_work();
        let (recognizer, vocabulary, now) = (&*self.recognizer, &self.vocabulary, &self.now);
        if let Some(room) = self.room(now) {
            let mut budget = Budget::new(vocabulary, room);
            match recognizer.fill(&now.state, vocabulary, mask, Some(&mut budget)) {
                // The ending in hand is still a way on.
                Err(error) if error.kind() == ErrorKind::Limit => mask.words().fill(0),
                filled => filled?,
            }
            mask.allow_all(now.deadline.ending().get(..1).unwrap_or_default());
        }
        self.settle_end_tokens(mask)?;
        if !now.budget_shaped {
            let mut unlimited = vec![0; vocabulary.mask_words()];
            self.fill_from_grammar(&mut Mask::new(&mut unlimited))?;
            self.now.budget_shaped = unlimited != mask.words();
        }
        Ok(())
    }

    #[inline]
    fn fill_from_grammar(&self, mask: &mut Mask<'_>) -> Result<()> {
        if !self.now.is_finished {
            self.recognizer.fill(&self.now.state, &self.vocabulary, mask, None)?;
        }
        self.settle_end_tokens(mask)
    }

    /// Allows the end tokens exactly if the text is complete, or the grammar itself ends in them.
    #[inline]
    fn settle_end_tokens(&self, mask: &mut Mask<'_>) -> Result<()> {
        let end_tokens = self.vocabulary.eos_token_ids();
        mask.allow_all(if self.now.is_complete { end_tokens } else { &[] });
        // Tables are shared by all sets of end tokens, so they may have allowed one as text.
        if self.vocabulary.has_text_end_token() && !self.now.is_complete {
            end_tokens.iter().for_each(|&token| mask.deny(token));
        }
        if !self.now.is_complete {
            mask.allow_all(&self.recognizer.closing_tokens(&self.now.state)?);
        }
        Ok(())
    }
}

fn too_few_tokens(max_tokens: usize, ending: Option<Vec<TokenId>>) -> Error {
    let Some(needed) = ending.map(|ending| ending.len() + 1) else {
        let message = format!("max_tokens is {max_tokens}, and no output is known to fit in it");
        return Error::new(ErrorKind::Budget, message)
            .with_help("the shortest output may be very long: look for a large minimum");
    };
    let message =
        format!("max_tokens is {max_tokens}, but the shortest known output needs {needed} tokens");
    Error::new(ErrorKind::Budget, message)
        .with_help(format!("raise max_tokens to {needed} or more"))
}

impl<R> Progress for Cursor<R>
where
    R: Recognizer<State: Send + Sync> + Send + Sync + 'static,
{
    fn fill(&mut self, words: &mut [u32]) -> Result<()> {
        let (mask, _meter) = (&mut Mask::new(words), StepMeter::start());
        if self.is_near_limit() {
            self.fill_near_the_limit(mask)
        } else {
            self.fill_from_grammar(mask)
        }
    }

    fn fill_without_budget(&self, words: &mut [u32]) -> Result<()> {
        let _meter = StepMeter::start();
        self.fill_from_grammar(&mut Mask::new(words))
    }

    fn accept(&mut self, token: TokenId) -> Result<bool> {
        let Some(next) = self.after(&self.now, token)? else { return Ok(false) };
        self.earlier.push(std::mem::replace(&mut self.now, next));
        Ok(true)
    }

    fn validate(&self, tokens: &[TokenId]) -> Result<usize> {
        let mut step = self.now.clone();
        for (count, &token) in tokens.iter().enumerate() {
            let Some(next) = self.after(&step, token)? else { return Ok(count) };
            step = next;
        }
        Ok(tokens.len())
    }

    fn rollback(&mut self, count: usize) -> Result<()> {
        let accepted = self.now.token_count;
        if count > accepted {
            let message = format!("cannot roll back {count} tokens: only {accepted} were accepted");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        if let Some(step) = self.earlier.pop(count) {
            self.now = step;
        }
        Ok(())
    }

    fn fork(&self) -> Box<dyn Progress> {
        Box::new(Self {
            recognizer: self.recognizer.clone(),
            vocabulary: self.vocabulary.clone(),
            max_tokens: self.max_tokens,
            now: self.now.clone(),
            earlier: self.earlier.clone(),
        })
    }

    fn forced_text(&self) -> Result<Vec<u8>> {
        Ok(forced::text(&*self.recognizer, &self.now.state, &self.vocabulary)?.0)
    }

    fn forced_tokens(&self) -> Result<Vec<TokenId>> {
        let context = self.now.last_token.and_then(|token| self.vocabulary.text(token));
        let (state, context) = (&self.now.state, context.unwrap_or_default());
        let mut tokens = forced::tokens(&*self.recognizer, state, &self.vocabulary, context)?;
        // Near the limit, the tokeniser's split may be too long.
        tokens.truncate(self.validate(&tokens)?);
        Ok(tokens)
    }

    fn is_complete(&self) -> bool {
        self.now.is_complete
    }

    fn is_finished(&self) -> bool {
        self.now.is_finished
    }

    fn is_near_limit(&self) -> bool {
        !self.now.is_finished && !matches!(self.now.deadline, Deadline::Far)
    }

    fn eos_token_ids(&self) -> &[TokenId] {
        self.vocabulary.eos_token_ids()
    }

    fn budget_shaped(&self) -> bool {
        self.now.budget_shaped
    }

    fn describe(&self) -> String {
        let near = if matches!(self.now.deadline, Deadline::Far) { "" } else { " near the limit" };
        self.recognizer.describe(&self.now.state) + near
    }

    fn place(&self) -> String {
        self.recognizer.place(&self.now.state)
    }
}
