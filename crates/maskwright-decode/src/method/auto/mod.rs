//! Masked decoding that spends more passes at the few places where masking goes wrong.
//!
//! | Where | What it does | In |
//! |---|---|---|
//! | at one of a list of texts | discounts the model's habits, and weighs whole choices | [`choice`] |
//! | at a number that the model is unsure of | lets it work freely, then asks again | [`work`] |
//! | before a reply in a tool format that is new to the model | tries the call | [`call`] |
//! | at a value that need not come, in such a call or in an [`extraction`] | tries the value | [`addition`] |
//! | where the mask refuses what the model wants | takes no blank or escape, and forces no quote | [`overruled`] |
//! | in a repetition that would never end | goes back to its start, and closes it | [`repeat`] |
//!
//! Any of these may take tokens back, so those are kept from the listener until they are final.

mod addition;
mod call;
mod choice;
mod extraction;
mod overruled;
mod repeat;
mod work;

use maskwright::{Grammar, TokenId, Vocabulary};

#[cfg(feature = "measure")]
pub(crate) use self::repeat::suspect_period;
use super::draft::DraftContext;
use super::mask;
use crate::Result;
use crate::hypothesis::{Hypothesis, spell};
use crate::run::Run;
use crate::scanner::Scanner;

/// A text was forced on the model if the mask left it less than this mass.
const OVERRULED: f64 = 0.01;

/// What is known of the request beyond its prompt's tokens. Each part turns on one of the rules.
#[derive(Default)]
pub(crate) struct Context<'a> {
    /// Whether the whole grammar is a short list of texts.
    pub is_choice: bool,
    /// The grammar, which knows where its quotes are.
    pub grammar: Option<Grammar>,
    /// The user's last message, in lower case.
    pub question: String,
    /// The prompt with that message left empty.
    pub blank_prompt: Option<Box<Prompt<'a>>>,
    /// The prompt without the instruction on form, and the one that follows the model's work.
    pub work_prompts: Option<(Box<Prompt<'a>>, Box<DraftContext<'a>>)>,
    /// The text that starts a call, up to the tool's name.
    pub call_opening: Option<String>,
}

impl Context<'_> {
    fn is_in_quote(&self, output: &[u8]) -> bool {
        self.grammar.as_ref().is_some_and(|grammar| grammar.ends_in_quote(output).unwrap_or(false))
    }
}

/// Most outputs need no other prompt, so each is made when it is wanted.
pub(crate) type Prompt<'a> = dyn Fn() -> Result<Vec<TokenId>> + Send + Sync + 'a;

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
    run.fast_forward(&mut hypothesis)?;
    loop {
        let scanner = reading.follow(vocabulary, hypothesis.output());
        if worker.reconsider(run, &mut hypothesis, scanner)?
            || repeats.cut(run, root, &mut hypothesis)?
        {
            reading = Reading::default();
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
        if chooser.is_at_choice(run, &mut hypothesis, scanner)? {
            hypothesis = chooser.choose(run, hypothesis, scanner, &mut worker)?;
        } else if context.call_opening.is_some() {
            call::step(run, &mut hypothesis, scanner, context)?;
        } else {
            overruled::step(run, &mut hypothesis, scanner, context, &mut chooser)?;
        }
    }
}

/// A scanner that keeps up with a growing output.
#[derive(Default)]
struct Reading {
    scanner: Scanner,
    tokens: usize,
}

impl Reading {
    fn follow(&mut self, vocabulary: &Vocabulary, output: &[TokenId]) -> &Scanner {
        self.scanner.follow(&spell(vocabulary, &output[self.tokens..]));
        self.tokens = output.len();
        &self.scanner
    }
}
