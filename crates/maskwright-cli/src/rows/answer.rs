//! Answers the rows of a file, several at a time, so that they share the model's passes.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::thread;

use maskwright::Constraint;
use maskwright_chat::Answer;
use maskwright_decode::measure::{Case, Evaluation};
use maskwright_decode::{BatchedModel, Batcher, DecodeOptions, Finish};
use serde_json::Value;

use super::Row;
use crate::model::Model;
use crate::printer::Parts;
use crate::progress::Bar;
use crate::prompt::PromptArguments;
use crate::report::{Failure, Message, Result, say};
use crate::turn::Request;

pub const PARALLEL: NonZeroUsize = NonZeroUsize::new(8).unwrap();
/// As much as the main thread has, since a deep schema is compiled by recursion.
const STACK_BYTES: usize = 16 << 20;

/// How each row is to be asked.
#[derive(Clone)]
pub struct Answerer<'a> {
    pub model: &'a Model,
    pub prompt: PromptArguments,
    pub request: Request,
    /// The constraint on the answer. Its quotes are spans of each row's prompt, unless it says.
    pub constraint: Option<Constraint>,
    pub options: DecodeOptions,
    pub seed: u64,
    pub accepts_closed: bool,
    pub parallel: NonZeroUsize,
}

/// A row's whole answer, or why it has none.
pub type Answered = Result<Parts>;

impl Answerer<'_> {
    /// Hands `each` the answers in the order of the rows. A row fails alone, unless the cause is a
    /// model server, which would fail the rest too.
    pub fn answer_all(
        &self,
        rows: &[Row],
        mut each: impl FnMut(&Row, Answered) -> Result<()>,
    ) -> Result<()> {
        let no_thread = |cause| Message::new(format_args!("cannot start a thread: {cause}"));
        let batcher = Batcher::for_prompts(self.model.clone()).map_err(no_thread)?;
        let (next, is_stopped, mut bar) =
            (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)), Bar::new("rows"));
        let (sender, answers) = channel();
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(row) = rows.get(index) else { break };
                let is_stopped = is_stopped.clone();
                let model = batcher.join(move || is_stopped.load(Ordering::Relaxed));
                if model.is_abandoned() || sender.send((index, self.answer(row, &model))).is_err() {
                    break;
                }
            }
        };
        thread::scope(|scope| {
            let mut collect = || {
                for _ in 0..self.parallel.get().min(rows.len()) {
                    thread::Builder::new()
                        .stack_size(STACK_BYTES)
                        .spawn_scoped(scope, work)
                        .map_err(no_thread)?;
                }
                let (mut early, mut handed) = (BTreeMap::new(), 0);
                bar.show(0, rows.len());
                for (index, answer) in answers.iter().take(rows.len()) {
                    early.insert(index, answer);
                    while let Some(answer) = early.remove(&handed) {
                        match answer {
                            Err(failure @ Failure::Upstream(_)) => return Err(failure),
                            answer => bar.aside(|| each(&rows[handed], answer))?,
                        }
                        handed += 1;
                    }
                    bar.show(handed + early.len(), rows.len());
                }
                Ok(())
            };
            let result = collect();
            is_stopped.store(true, Ordering::Relaxed);
            result
        })
    }

    fn answer(&self, row: &Row, batched: &BatchedModel) -> Answered {
        let answer = std::panic::AssertUnwindSafe(|| self.answer_or_panic(row, batched));
        // Otherwise the rows after this one would wait for it for ever.
        std::panic::catch_unwind(answer)
            .unwrap_or_else(|_| Err(Message::new("an internal error").into()))
    }

    fn answer_or_panic(&self, row: &Row, batched: &BatchedModel) -> Answered {
        if let Some(fault) = &row.fault {
            return Err(Message::new(fault).into());
        }
        let mut request = self.request.clone();
        if let Some(mut constraint) = self.constraint.clone() {
            constraint.options.default_quote_source(&row.prompt);
            request.turn.answer = Some(Answer::new(&constraint)?);
        }
        if let Some(tools) = &mut request.turn.tools {
            tools.options.default_quote_source(&row.prompt);
        }
        let prompt = self.prompt.prepare(&row.prompt, &request, self.model)?;
        // A row's draws do not depend on where a run was resumed.
        let options = self.options.clone().seed(self.seed.wrapping_add((row.line as u64) << 40));
        let output = prompt.decoder(batched, self.model, &options)?.sample()?;
        let fate = match output.finish {
            Finish::Closed if !self.accepts_closed => "closed early",
            Finish::Length => "cut off",
            _ => return Ok(Parts::new(&prompt.plan, &output, self.model)),
        };
        let message = format!("the output reached the token limit and was {fate}: {}", output.text);
        Err(Failure::TokenLimit(Message::new(message).into()))
    }

    /// Grades the answers to rows with gold ones, after `adapt` has seen each.
    pub fn evaluate(&self, rows: &[Row], adapt: impl Fn(&mut Value)) -> Result<Evaluation> {
        let mut cases = Vec::new();
        self.answer_all(rows, |row, answer| {
            let gold = row.gold.clone().unwrap_or_default();
            let answer = answer
                .inspect_err(|failure| say(format_args!("line {}: {failure}", row.line)))
                .ok();
            let mut value = answer.as_ref().map(|parts| parts.to_grade(&gold));
            value.iter_mut().for_each(&adapt);
            cases.push(Case {
                gold,
                answer: value,
                fields: answer.map(|it| it.fields).unwrap_or_default(),
            });
            Ok(())
        })?;
        Ok(Evaluation::new(&cases))
    }
}
