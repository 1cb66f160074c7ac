//! An evaluation as a report.

use super::{Bin, Evaluation, FieldAccuracy, Mark};
use crate::measure::estimate::percent;
use crate::measure::report::{Axis, Plot, quoted};
use crate::measure::{Document, Report};

const SHOWN_MISTAKES: usize = 5;

pub(super) fn name(field: &str) -> String {
    if field.is_empty() { "the answer".into() } else { field.into() }
}

impl Report for Evaluation {
    fn document(&self) -> Document {
        let mut document = Document::new("Evaluation");
        document.lead(format!(
            "{} of the fields are right, and {} of the {} answers are wholly right.",
            self.accuracy.percent(),
            self.whole.percent(),
            self.cases
        ));
        if self.failed > 0 {
            document.text(format!("{} had no whole answer, and count as wrong.", self.failed));
        }
        let row = |it: &FieldAccuracy| {
            let [count, missed, invented] =
                [it.count, it.missed, it.invented].map(|n| n.to_string());
            [name(&it.field), it.accuracy.percent(), count, missed, invented]
        };
        document.table(["field", "right", "of", "missed", "invented"], self.fields.iter().map(row));
        if !self.ungraded.is_empty() {
            document.text(format!(
                "Not graded, as no gold answer has them: {}.",
                self.ungraded.join(", ")
            ));
        }

        let row =
            |bin: &Bin| [percent(bin.confidence), bin.accuracy.percent(), bin.count.to_string()];
        document.table(["confidence", "right", "of"], self.calibration.iter().map(row));
        if self.area_under_roc.is_finite() {
            document.text(format!(
                "A right value is surer than a wrong one {} of the time (the area under the ROC curve).",
                percent(self.area_under_roc)
            ));
            let bins =
                Axis::Names(self.calibration.iter().map(|bin| percent(bin.confidence)).collect());
            let points = (0..).map(f64::from).zip(self.calibration.iter().map(|bin| bin.accuracy));
            document
                .plot(Plot::new("Accuracy by confidence", bins, "share right").with("", points));
        }

        let mut wrong = Vec::from_iter(self.marks.iter().filter(|mark| !mark.right));
        wrong.sort_by(|left, right| {
            right.confidence.unwrap_or(0.0).total_cmp(&left.confidence.unwrap_or(0.0))
        });
        let row = |mark: &&Mark| {
            let [gold, answer] = [&mark.gold, &mark.answer].map(|value| quoted(&value.to_string()));
            [format!("row {}, {}", mark.case + 1, name(&mark.pointer)), gold, answer]
        };
        document.table(
            ["surest mistakes", "gold", "answer"],
            wrong.iter().take(SHOWN_MISTAKES).map(row),
        );
        document.note(
            "Brackets are 95% intervals. A field counts where either side has a value for it. Strings \
             are compared without regard to case or outer spaces, and lists item by item.",
        );
        document
    }
}
