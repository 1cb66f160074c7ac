//! Five experiments on constrained decoding, each on real generations.
//!
//! A study is a numbered list of trials. A trial depends only on its number and the settings, so
//! a study gives the same result in any batches, and can stop and resume anywhere.

mod cascade;
mod failure;
mod journal;
mod memo;
mod methods;
mod problems;
mod reasoning;
mod reference;
mod task;
mod tokenizer;
mod universality;
mod validity;

use std::ops::{ControlFlow, Range};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::cascade::{Cascade, Pair};
pub use self::failure::Failure;
use self::journal::Journal;
pub use self::methods::{Draw, MethodRow, Methods, MethodsOptions, MethodsReport, MethodsTrial};
pub use self::problems::{Problem, word_problems};
pub use self::reasoning::{
    Attempt, Reasoning, ReasoningOptions, ReasoningReport, ReasoningRow, ReasoningTrial,
};
pub use self::reference::Reference;
pub use self::task::{Subject, Task};
pub use self::tokenizer::{
    Masks, Surprise, Tokenizer, TokenizerArm, TokenizerOptions, TokenizerReport, TokenizerTrial,
};
pub use self::universality::{
    Rung, Universality, UniversalityOptions, UniversalityReport, UniversalityRow, UniversalityTrial,
};
pub use self::validity::{
    Request, Validity, ValidityArm, ValidityOptions, ValidityReport, ValidityTrial,
};
use super::progress::Tracker;
use super::{Progress, Report};
pub use crate::Prompter;
use crate::Result;

/// An experiment.
pub trait Study {
    /// One independent piece of it.
    type Trial: Serialize + DeserializeOwned;
    /// What its trials show.
    type Report: Report;

    /// The number of its trials.
    fn size(&self) -> usize;

    /// How many trials run in step.
    fn batch(&self) -> usize;

    /// Its name and all that decides its trials, but for the grammars and the weights.
    fn settings(&self) -> Value;

    /// Runs the trials with these numbers, calling `pulse` before each pass of a model.
    fn trials(
        &self,
        numbers: Range<usize>,
        pulse: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Self::Trial>>;

    /// What any number of its first trials show.
    fn report(&self, trials: &[Self::Trial]) -> Self::Report;

    /// Runs the trials that `trials` still lacks. After an error it holds the finished ones.
    fn run(
        &self,
        trials: &mut Vec<Self::Trial>,
        mut listener: impl FnMut(Progress<'_, Self::Trial>) -> ControlFlow<()>,
    ) -> Result<Self::Report> {
        let mut tracker =
            Tracker { done: trials.len(), total: self.size(), listener: &mut listener };
        while trials.len() < self.size() {
            let numbers =
                trials.len()..self.size().min(trials.len().saturating_add(self.batch().max(1)));
            for trial in self.trials(numbers, &mut || tracker.pulse())? {
                let told = tracker.finished(&trial);
                trials.push(trial);
                told?;
            }
        }
        Ok(self.report(trials))
    }

    /// [`run`](Self::run), with the trials kept in a file, from which a later call goes on.
    ///
    /// The file is refused if it was started with other [`settings`](Self::settings) or another
    /// `context`, which should describe the grammars and the weights.
    fn resume(
        &self,
        journal: &Path,
        context: &str,
        trials: &mut Vec<Self::Trial>,
        mut listener: impl FnMut(Progress<'_, Self::Trial>) -> ControlFlow<()>,
    ) -> Result<Self::Report> {
        let mut journal = Journal::open(journal, self.settings(), context, trials)?;
        let mut written = Ok(());
        let report = self.run(trials, |progress| {
            written = progress.item.map_or(Ok(()), |trial| journal.append(trial));
            if written.is_ok() { listener(progress) } else { ControlFlow::Break(()) }
        });
        written.and(report)
    }
}

/// The settings of a study: its options without the batch size, which changes no trial, and `more`.
fn settings(name: &str, options: &impl Serialize, more: Value) -> Value {
    let mut settings = serde_json::json!(options);
    if let (Value::Object(settings), Value::Object(more)) = (&mut settings, more) {
        settings.remove("batch");
        settings.extend([("study".to_owned(), name.into())].into_iter().chain(more));
    }
    settings
}
