//! Compares two sets of answers to the same cases, each case with itself.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Evaluation;
use super::document::name;
use crate::measure::estimate::{number, percent};
use crate::measure::{Document, Estimate, Report};

/// How much better one set of answers is than another, on the same cases.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Gain {
    /// The mistakes that it saves in a case, on average.
    pub mistakes_saved: Estimate,
    /// The cases in which it makes fewer.
    pub better: usize,
    /// Those in which it makes more.
    pub worse: usize,
}

impl Gain {
    /// The gain of `after` over `before`.
    pub fn new(before: &Evaluation, after: &Evaluation) -> Self {
        Self::among(before, after, |_| true)
    }

    fn among(before: &Evaluation, after: &Evaluation, is_counted: impl Fn(&str) -> bool) -> Self {
        let pairs = before.mistakes(&is_counted).into_iter().zip(after.mistakes(&is_counted));
        let saved = Vec::from_iter(pairs.map(|(before, after)| before - after));
        Self {
            better: saved.iter().filter(|&&saved| saved > 0.0).count(),
            worse: saved.iter().filter(|&&saved| saved < 0.0).count(),
            mistakes_saved: Estimate::mean(saved),
        }
    }
}

/// Two sets of answers to the same cases.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PairedEvaluation {
    /// The gain of `this` over `against`.
    pub gain: Gain,
    /// The same for each field.
    pub fields: BTreeMap<String, Gain>,
    /// The answers that are being judged.
    pub this: Evaluation,
    /// Those that they are compared with.
    pub against: Evaluation,
}

impl PairedEvaluation {
    /// Pairs the cases by their order.
    pub fn new(this: Evaluation, against: Evaluation) -> Self {
        let names = this.fields.iter().chain(&against.fields).map(|it| it.field.clone());
        let gain = |name: String| {
            let gain = Gain::among(&against, &this, |field| field == name);
            (name, gain)
        };
        Self { gain: Gain::new(&against, &this), fields: names.map(gain).collect(), this, against }
    }
}

impl Report for PairedEvaluation {
    fn document(&self) -> Document {
        let mut document = Document::new("Paired comparison");
        let Gain { mistakes_saved: saved, better, worse } = self.gain;
        let verdict = match saved.contains(0.0) {
            true => "These cases do not tell the two apart",
            false if saved.value > 0.0 => "This is better than the other",
            false => "This is worse than the other",
        };
        document.lead(format!(
            "{verdict}: it has fewer mistakes in {better} cases and more in {worse}. {} of its fields \
             are right, against {}.",
            percent(self.this.accuracy.value),
            percent(self.against.accuracy.value),
        ));
        let row = |name: String, gain: &Gain| {
            [name, gain.mistakes_saved.to_string(), gain.better.to_string(), gain.worse.to_string()]
        };
        let rows = self.fields.iter().map(|(field, gain)| row(name(field), gain));
        let rows = rows.chain([row("all".into(), &self.gain)]);
        document.table(["field", "mistakes saved a case", "better", "worse"], rows);
        document.note(format!(
            "Each case is compared with itself, so the mean of {} has a far narrower interval than \
             the difference of two separate scores would.",
            number(saved.value)
        ));
        document.append(self.this.document());
        document
    }
}
