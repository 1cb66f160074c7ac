//! Accuracy and validity at each lock, and each lock's paired difference from free text.

use serde::Serialize;

use super::{Attempt, ReasoningTrial};
use crate::measure::estimate::percent;
use crate::measure::report::{Axis, Plot};
use crate::measure::{Document, Estimate, Report};

/// What [`Reasoning`](super::Reasoning) shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReasoningReport {
    /// The model's name.
    pub model: String,
    /// The problems tried.
    pub problems: usize,
    /// Each lock, then free text.
    pub rows: Vec<ReasoningRow>,
}

/// One lock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReasoningRow {
    /// The most free tokens before it, or `None` for free text.
    pub lock: Option<usize>,
    /// The share of right answers.
    pub accuracy: Estimate,
    /// The share of replies that end in the grammar's form.
    pub valid: Estimate,
    /// The accuracy minus that of free text, on the same problems.
    pub against_free: Estimate,
}

impl ReasoningReport {
    pub(super) fn new(model: &str, locks: &[usize], trials: &[ReasoningTrial]) -> Self {
        let row = |lock: Option<usize>| {
            let pairs = || {
                trials.iter().filter_map(move |trial| {
                    let mut attempts = trial.locked.iter().chain([&trial.free]);
                    Some((attempts.find(|attempt| attempt.lock == lock)?, &trial.free))
                })
            };
            let gain = |(own, free): (&Attempt, &Attempt)| {
                f64::from(own.correct) - f64::from(free.correct)
            };
            ReasoningRow {
                lock,
                accuracy: Estimate::share(pairs().map(|pair| pair.0.correct)),
                valid: Estimate::share(pairs().map(|pair| pair.0.valid)),
                against_free: Estimate::mean(pairs().map(gain)).within(-1.0, 1.0),
            }
        };
        let rows = locks.iter().copied().map(Some).chain([None]).map(row).collect();
        Self { model: model.into(), problems: trials.len(), rows }
    }
}

impl ReasoningRow {
    fn name(&self) -> String {
        self.lock.map_or("no lock".into(), |lock| lock.to_string())
    }
}

impl Report for ReasoningReport {
    fn document(&self) -> Document {
        let mut document = Document::new(format!("The reasoning tax: {}", self.model));
        if let [first, .., last, free] = &self.rows[..] {
            let [first_rate, last_rate, free_rate] =
                [first, last, free].map(|row| percent(row.accuracy.value));
            document.lead(format!(
                "Of {} problems the model solves {first_rate} with {} free tokens before the lock, \
                 {last_rate} with {}, and {free_rate} in free text.",
                self.problems,
                first.name(),
                last.name()
            ));
        }
        document.table(
            ["free tokens", "right", "against free text", "valid"],
            self.rows.iter().map(|row| {
                [
                    row.name(),
                    row.accuracy.percent(),
                    row.against_free.percent(),
                    row.valid.percent(),
                ]
            }),
        );
        let series = |rate: fn(&ReasoningRow) -> Estimate| {
            let rows = self.rows.iter().enumerate();
            rows.map(move |(index, row)| (index as f64, rate(row).map(|share| 100.0 * share)))
        };
        let names = Axis::Names(self.rows.iter().map(ReasoningRow::name).collect());
        document.plot(
            Plot::new("Answers by free tokens before the lock", names, "percent of problems")
                .with("right", series(|row| row.accuracy))
                .with("valid", series(|row| row.valid)),
        );
        document.note(
            "Decoding is greedy. Free text without JSON is judged by its last number or line. \
             Brackets are 95% intervals; those against free text are paired by problem.",
        );
        document
    }
}
