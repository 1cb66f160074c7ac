//! Masked decoding that spends more passes at the few places where masking goes wrong.
//!
//! | Where | What it does | In |
//! |---|---|---|
//! | at one of a list of texts | discounts the model's habits, and weighs whole choices | [`choice`] |
//! | at one of a long list | asks how much likelier the message makes each label | [`labels`] |
//! | at a number that the model is unsure of | lets it work freely, then asks again | [`work`] |
//! | at a call, or before a reply, in a tool format that is new to the model | tries the call | [`call`] |
//! | at a value that need not come, in such a call or in an [`extraction`] | tries the value | [`addition`] |
//! | where the mask refuses what the model wants | takes no blank or escape, and forces no quote | [`overruled`] |
//! | in a repetition that would never end | goes back to its start, and closes it | [`repeat`] |
//!
//! Any of these may take tokens back, so those are kept from the listener until they are final.

mod addition;
mod call;
mod choice;
mod extraction;
mod labels;
mod overruled;
mod repeat;
mod words;
mod work;

use maskwright::{Grammar, Matcher, TokenId, Vocabulary};

pub(crate) use self::call::{SecondOpinion, Tools};
#[cfg(feature = "measure")]
pub(crate) use self::repeat::suspect_period;
pub(crate) use self::words::UserWords;
use super::mask;
use crate::Result;
use crate::hypothesis::{Hypothesis, spell};
use crate::run::Run;
use crate::scanner::Scanner;

/// A text was forced on the model if the mask left it less than this mass.
const OVERRULED: f64 = 0.01;
/// The power of a blank question's probability that divides a choice's. At 1, a choice can win
/// just by being rare.
const DISCOUNT: f64 = 0.85;

/// What is known of the request beyond its prompt's tokens. Each part turns on one of the rules.
#[derive(Default)]
pub(crate) struct Context<'a> {
    /// Whether the whole grammar is a short list of texts.
    pub is_choice: bool,
    /// The grammar, which knows where its quotes are.
    pub grammar: Option<Grammar>,
    pub question: UserWords,
    /// The prompt with the user's last message left empty.
    pub blank_prompt: Option<Box<Prompt<'a>>>,
    /// The prompt without the instruction on form, for any text as the user's last message.
    pub plain_prompt: Option<Box<PromptFor<'a>>>,
    /// The same for the real message, and the one that follows the model's work.
    pub work_prompts: Option<(Box<Prompt<'a>>, Box<PromptFor<'a>>)>,
    /// Present if the prompt teaches the model a tool format.
    pub tools: Option<Tools<'a>>,
}

impl Context<'_> {
    fn is_in_quote(&self, output: &[u8]) -> bool {
        self.grammar.as_ref().is_some_and(|grammar| grammar.ends_in_quote(output).unwrap_or(false))
    }
}

/// Most outputs need no other prompt, so each is made when it is wanted.
pub(crate) type Prompt<'a> = dyn Fn() -> Result<Vec<TokenId>> + Send + Sync + 'a;
/// A prompt that has a given text in it.
type PromptFor<'a> = dyn Fn(&str) -> Result<Vec<TokenId>> + Send + Sync + 'a;

/// A text in the model's own tokens.
fn tokens_of(vocabulary: &Vocabulary, text: &str) -> Result<Vec<TokenId>> {
    Ok(Matcher::new(vocabulary, &Grammar::literal(text)?)?.forced_tokens()?)
}

/// Finishes `hypothesis`, which grew from `root`. Also returns the model's free work, if it did any.
pub(crate) fn sample(
    run: &mut Run<'_>,
    root: &Hypothesis,
    mut hypothesis: Hypothesis,
    context: &Context<'_>,
) -> Result<(Hypothesis, Option<String>)> {
    // A prefix that the caller gave is never taken back.
    run.stream(&mut hypothesis);
    if hypothesis.matcher.is_none() {
        return Ok((mask::sample(run, hypothesis, true)?, None));
    }
    let vocabulary = run.model.vocabulary();
    let (mut chooser, mut worker) = (choice::Chooser::new(context), work::Worker::new(context));
    let (mut repeats, mut reading) = (repeat::Repeats::default(), Reading::default());
    // The token that closes a choice, which the other rules have yet to judge.
    let mut closing = None;
    run.fast_forward(&mut hypothesis)?;
    loop {
        reading.follow(vocabulary, hypothesis.output());
        let scanner = &reading.scanner;
        if worker.reconsider(run, &mut hypothesis, scanner)?
            || repeats.cut(run, root, &mut hypothesis, run.streamed_tokens())?
        {
            (reading, closing) = (Reading::default(), None);
            continue;
        }
        if hypothesis.is_finished() {
            return Ok((hypothesis, worker.work));
        }
        let settled = repeat::settled(hypothesis.output()).min(worker.settled());
        run.stream_until(&mut hypothesis, settled);
        if hypothesis.is_finished() {
            return Ok((hypothesis, worker.work));
        }

        worker.note(&hypothesis, scanner);
        if closing.is_none() && chooser.is_at_choice(run, &mut hypothesis, scanner)? {
            (hypothesis, closing) = chooser.choose(run, hypothesis, scanner, &mut worker)?;
            continue;
        }
        let draw = closing.take().map_or_else(|| run.draw(&mut hypothesis), Ok)?;
        if let Some(tools) = &context.tools {
            let caller = call::Caller { context, tools, root };
            caller.step(run, &mut hypothesis, &reading, draw)?;
        } else {
            overruled::step(run, &mut hypothesis, &reading, draw, context, &mut chooser)?;
        }
    }
}

/// The text of a growing output, and a scanner that has read it.
#[derive(Default)]
struct Reading {
    text: Vec<u8>,
    scanner: Scanner,
    tokens: usize,
}

impl Reading {
    fn follow(&mut self, vocabulary: &Vocabulary, output: &[TokenId]) {
        let added = spell(vocabulary, &output[self.tokens..]);
        self.scanner.follow(&added);
        self.text.extend(added);
        self.tokens = output.len();
    }
}
