//! Writes a call out on a fork of the output, so that it can be judged whole.

use maskwright::{TokenId, Vocabulary};

use super::{Arguments, CALL_DEPTH, Caller, LIST_DEPTH};
use crate::Result;
use crate::hypothesis::{Hypothesis, spell};
use crate::method::auto::addition;
use crate::method::auto::choice::Chooser;
use crate::method::auto::repeat::Repeats;
use crate::method::auto::work::Worker;
use crate::run::Run;
use crate::scanner::Scanner;

#[derive(Default)]
pub(super) struct Call {
    pub name: String,
    /// The strings and numbers in its arguments, in lower case.
    pub values: Vec<String>,
}

pub(super) struct Trial {
    /// The output before the token that closes the call. That token may also add another call,
    /// which is a decision of its own.
    pub output: Hypothesis,
    pub call: Call,
    /// Not if it was given up, or ran into the token limit.
    pub is_whole: bool,
    pub earlier: Vec<Call>,
    /// That of the choices that the trial made.
    pub log_probability: f64,
}

/// Keeps up with the calls in a growing output.
#[derive(Default)]
struct CallReader {
    scanner: Scanner,
    tokens: usize,
    closed: Vec<Call>,
    open: Call,
}

impl CallReader {
    fn follow(&mut self, vocabulary: &Vocabulary, output: &[TokenId]) {
        for byte in spell(vocabulary, &output[self.tokens..]) {
            let depth = self.scanner.depth();
            match self.scanner.value_ended_by(byte) {
                Some(name) if depth == CALL_DEPTH => self.open.name = name,
                Some(value) => {
                    let value = value.to_lowercase();
                    let has_words = !["", "true", "false", "null"].contains(&&*value);
                    self.open.values.extend(has_words.then_some(value));
                }
                None => {}
            }
            if depth == CALL_DEPTH && self.scanner.depth() == LIST_DEPTH {
                self.closed.push(std::mem::take(&mut self.open));
            }
        }
        self.tokens = output.len();
    }
}

impl Caller<'_, '_> {
    /// Goes on with the call that has been begun. Once its tool is named, it is given up if its
    /// choices get less likely than `least`.
    pub(super) fn write_call(
        &self,
        run: &mut Run<'_>,
        mut written: Hypothesis,
        least: f64,
    ) -> Result<Trial> {
        let (vocabulary, start) = (run.model.vocabulary(), written.output().len());
        let (mut reader, mut repeats) = (CallReader::default(), Repeats::default());
        let (mut chooser, mut worker) = (Chooser::new(self.context), Worker::new(self.context));
        let mut closing = None;
        reader.follow(vocabulary, written.output());
        let (earlier, mut output) = (reader.closed.len(), written.clone());
        while reader.closed.len() == earlier {
            output = written.clone();
            let is_hopeless =
                !reader.open.name.is_empty() && written.log_probability_of_choices(start) < least;
            if written.is_finished() || is_hopeless {
                break;
            }
            let (scanner, question) = (&reader.scanner, &self.context.question);
            if repeats.cut(run, self.root, &mut written, start)? {
                (reader, output, closing) = (CallReader::default(), written.clone(), None);
            } else if closing.is_none() && chooser.is_at_choice(run, &mut written, scanner)? {
                (written, closing) = chooser.choose(run, written, scanner, &mut worker)?;
            } else {
                let draw = closing.take().map_or_else(|| run.draw(&mut written), Ok)?;
                addition::choose(run, &mut written, scanner, &draw, question, &mut Arguments)?;
            }
            reader.follow(vocabulary, written.output());
        }
        let CallReader { mut closed, open, .. } = reader;
        let whole = closed.drain(earlier..).next();
        Ok(Trial {
            log_probability: output.log_probability_of_choices(start),
            output,
            is_whole: whole.is_some(),
            call: whole.unwrap_or(open),
            earlier: closed,
        })
    }
}
