//! Two versions of a grammar, diagnosed on the same prompts.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Diagnosis;
use super::places::label;
use crate::measure::report::{Axis, Plot};
use crate::measure::{Document, Estimate, Report, Role};

/// A place is left out of the table if its distortion changes by less than this many nats.
const NEGLIGIBLE: f64 = 0.05;
const PLOTTED: usize = 5;

/// What changed between two diagnoses.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The new push minus the old, in nats an output.
    pub push_change: Estimate,
    /// Every place of either version, the largest change first.
    pub changes: Vec<Change>,
    /// The old version's diagnosis.
    pub before: Diagnosis,
    /// The new version's diagnosis.
    pub after: Diagnosis,
}

/// The distortion at one place, in nats an output. It is zero in a version without the place.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// A JSON pointer into the output, or a rule's name.
    pub place: String,
    /// What its steps are for.
    pub role: Role,
    /// In the old version.
    pub before: Estimate,
    /// In the new version.
    pub after: Estimate,
    /// The new minus the old.
    pub change: Estimate,
}

impl Comparison {
    /// Compares two diagnoses, whose samples are taken to be independent.
    pub fn new(before: Diagnosis, after: Diagnosis) -> Self {
        let places = before.places.iter().chain(&after.places);
        let places: BTreeSet<_> = places.map(|place| (place.role, &place.place)).collect();
        let change = |(role, place): (Role, &String)| {
            let [before, after] = [&before, &after].map(|diagnosis| {
                let found =
                    diagnosis.places.iter().find(|each| each.role == role && each.place == *place);
                found.map_or(Estimate::exact(0.0), |found| found.distortion)
            });
            Change { place: place.clone(), role, before, after, change: after.minus(before) }
        };
        let mut changes: Vec<_> = places.into_iter().map(change).collect();
        changes.sort_by(|left, right| right.change.value.abs().total_cmp(&left.change.value.abs()));
        Self { push_change: after.push.minus(before.push), changes, before, after }
    }
}

impl Report for Comparison {
    fn document(&self) -> Document {
        let mut document = Document::new("Comparison");
        let finding = match self.push_change {
            change if change.contains(0.0) => "The samples cannot tell the two versions apart",
            change if change.value < 0.0 => "The new version pushes the model less",
            _ => "The new version pushes the model more",
        };
        document
            .lead(format!("{finding}: the push changes by {} nats an output.", self.push_change));
        let row = |name: &str, cell: fn(&Diagnosis) -> String| {
            [name.to_owned(), cell(&self.before), cell(&self.after)]
        };
        document.table(
            ["", "old", "new"],
            [
                row("verdict", |each| each.verdict.name().into()),
                row("alarms", |each| each.advice.len().to_string()),
                row("mass kept for a value", |each| each.value_mass.percent()),
                row("push, KL(q‖p)", |each| each.push.to_string()),
                row("bias, KL(q‖p*)", |each| each.bias.to_string()),
                row("bytes forced", |each| each.forced_share.percent()),
            ],
        );
        let name = |change: &Change| label(change.role, &change.place);
        let changed = self.changes.iter().filter(|each| each.change.value.abs() >= NEGLIGIBLE);
        document.table(
            ["place", "old −log Z", "new −log Z", "change"],
            changed.map(|each| {
                [
                    name(each),
                    each.before.to_string(),
                    each.after.to_string(),
                    each.change.to_string(),
                ]
            }),
        );
        let largest = || (0_u8..).map(f64::from).zip(self.changes.iter().take(PLOTTED));
        let names = Axis::Names(largest().map(|(_, each)| name(each)).collect());
        document.plot(
            Plot::new("The largest changes", names, "−log Z (nats an output)")
                .with("old", largest().map(|(rank, each)| (rank, each.before)))
                .with("new", largest().map(|(rank, each)| (rank, each.after))),
        );
        document.append(self.after.document());
        document
    }
}
