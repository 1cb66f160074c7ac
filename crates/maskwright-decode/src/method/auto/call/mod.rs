//! Decides on tool calls for a model that knows their format only from its prompt.
//!
//! Whether such a model starts a call says little about whether it should. So a call is written out
//! as a [`trial`] before it is streamed, both the [`first`] and each [`further`] one.
//!
//! With nothing to call, the model may also recite its prompt, up to the example and on into a call
//! of whatever tool there is. That is no call, so the reply ends before it.
//!
//! The format is always a JSON list of objects, each with a name and arguments.

mod first;
mod further;
mod trial;

use maskwright::TokenId;
use maskwright_chat::BEFORE_EXAMPLE_CALL;

use super::addition::{self, Judge};
use super::{Context, Prompt, Reading};
use crate::Result;
use crate::hypothesis::{Hypothesis, LeftOut};
use crate::run::{Draw, Run};
use crate::scanner::Scanner;

/// The list, and then a call in it, are around its arguments.
const LIST_DEPTH: usize = 1;
const CALL_DEPTH: usize = 2;

/// What is known of a turn's tools.
pub(crate) struct Tools<'a> {
    /// The text that starts a call, up to the tool's name.
    pub opening: String,
    /// Present if a call that the model starts may be taken back.
    pub second_opinion: Option<SecondOpinion<'a>>,
}

/// For a tool's name, the prompt that asks whether it fits the request.
type FitPrompt<'a> = dyn Fn(&str) -> Result<Option<Vec<TokenId>>> + Send + Sync + 'a;

pub(crate) struct SecondOpinion<'a> {
    pub fit_prompt: Box<FitPrompt<'a>>,
    pub prompt_without_tools: Box<Prompt<'a>>,
}

/// Writes a reply that may hold calls.
pub(super) struct Caller<'c, 'a> {
    pub tools: &'c Tools<'a>,
    pub context: &'c Context<'a>,
    /// What every output has grown from.
    pub root: &'c Hypothesis,
}

impl Caller<'_, '_> {
    pub fn step(
        &self,
        run: &mut Run<'_>,
        hypothesis: &mut Hypothesis,
        Reading { scanner, text, .. }: &Reading,
        draw: Draw,
    ) -> Result<()> {
        let (vocabulary, length) = (run.model.vocabulary(), hypothesis.output().len());
        if text.ends_with(BEFORE_EXAMPLE_CALL.as_bytes())
            && let Some(ends) = run.allowed_among(hypothesis, |token| vocabulary.is_eos(token))?
        {
            run.choose_within(hypothesis, &ends)?;
            hypothesis.note_left_out(length, LeftOut::Call);
            return Ok(());
        }
        // Prose may hold a JSON list too.
        let is_in_calls = scanner.depth() > 0 && text.starts_with(self.marker());
        if length == 0 {
            self.start_reply(run, hypothesis, &draw)
        } else if !is_in_calls {
            run.take(hypothesis, &draw, draw.token).map(drop)
        } else if further::adds_call(vocabulary, scanner, draw.token) {
            self.add_call(run, hypothesis, scanner, &draw)
        } else {
            addition::choose(
                run,
                hypothesis,
                scanner,
                &draw,
                &self.context.question,
                &mut Arguments,
            )
        }
    }

    /// What comes before the list, such as `<tool_call>`.
    fn marker(&self) -> &[u8] {
        self.tools.opening.split('[').next().unwrap_or_default().as_bytes()
    }
}

/// Any argument may be left out, and any item of one.
struct Arguments;

impl Judge for Arguments {
    const DOUBT: f64 = 0.02;
    const LIKELY: f64 = 0.6;

    fn tries(&mut self, _: &[u8], at_comma: &Scanner) -> bool {
        at_comma.depth() > CALL_DEPTH
    }

    fn goes_on(
        &mut self,
        _: &mut Run<'_>,
        _: &mut Hypothesis,
        _: &Scanner,
        _: usize,
    ) -> Result<bool> {
        Ok(true)
    }
}
