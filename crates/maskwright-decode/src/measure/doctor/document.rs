//! A diagnosis as a report.

use super::{Advice, DOMINATED_BELOW, Diagnosis, Place, Verdict};
use crate::measure::estimate::{number, probability};
use crate::measure::report::{Axis, Plot, quoted};
use crate::measure::{Document, Report};

/// Rows shown for each of content and structure, unless more raise an alarm.
const ROWS: usize = 8;
const PLOTTED: usize = 5;
/// The most findings that the report opens with.
const LEADING: usize = 3;

impl Advice {
    fn with_gain(&self) -> String {
        let Some(gain) = self.gain else { return self.message.clone() };
        let doubt = if gain.mistakes_saved.contains(0.0) { ", which could be chance" } else { "" };
        format!(
            "{} That made {} answers better and {} worse{doubt}.",
            self.message, gain.better, gain.worse
        )
    }
}

impl Verdict {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ModelDominated => "model-dominated",
            Self::GrammarDominated => "grammar-dominated",
        }
    }
}

impl Diagnosis {
    fn conclusion(&self) -> String {
        let verdict = self.verdict.name();
        if self.value_mass.value.is_nan() {
            return format!(
                "Verdict: {verdict}. The outputs hold no value for the model to choose."
            );
        }
        let doubt = match self.value_mass.contains(DOMINATED_BELOW) {
            true => " That is too close to a half to be sure; draw more samples.",
            false => "",
        };
        let mass = self.value_mass.percent();
        format!(
            "Verdict: {verdict}. For a typical value the grammar keeps {mass} of the model's mass.{doubt}"
        )
    }

    fn totals(&self) -> [[String; 2]; 6] {
        let (valid, (lower, upper)) = (self.valid, self.valid_bounds);
        let [value, low, high, lower, upper] = [valid.value, valid.low, valid.high, lower, upper]
            .map(|chance| probability(chance.ln()));
        [
            ("push, KL(q‖p)", format!("{} nats", self.push)),
            ("bias of masking, KL(q‖p*)", format!("{} nats", self.bias)),
            ("P(valid)", format!("{value} [{low}, {high}]")),
            ("P(valid), certain bounds", format!("{lower} to {upper}")),
            ("effective samples a prompt", number(self.effective_samples)),
            ("bytes forced by the grammar", self.forced_share.percent()),
        ]
        .map(|(name, value)| [name.to_owned(), value])
    }
}

impl Report for Diagnosis {
    fn document(&self) -> Document {
        let mut document = Document::new("Diagnosis");
        let leading = self.advice.iter().take_while(|advice| advice.affects_data).take(LEADING);
        let (leading, others) = self.advice.split_at(leading.count());
        document.lead(match (leading.is_empty(), self.unhelpful_advice) {
            (false, Some(_)) => "These changes made more answers right.",
            (true, Some(_)) => "No change that the doctor tried made more answers right.",
            (false, None) => "These findings may be changing your data.",
            (true, None) if self.advice.is_empty() => "No alarm: the model mostly writes what it wants to.",
            (true, None) => "The grammar changes how the model starts or spells its answer, but no field stands out.",
        });
        if !leading.is_empty() {
            document.list(leading.iter().map(Advice::with_gain));
        }
        match self.unhelpful_advice {
            Some(0) => {}
            Some(count) => document.text(format!("Findings left out, as their advice did not help or cannot be tried: {count}.")),
            None if leading.is_empty() => {}
            None => document.text("To please the model is not always to be right, so check a change against gold answers."),
        }
        if !others.is_empty() {
            document.heading("Lesser findings");
            document.list(others.iter().map(Advice::with_gain));
        }

        document.heading("Measurements");
        document.text(self.conclusion());

        let row = |place: &Place| {
            let alarm = if place.alarm { "alarm" } else { "" };
            [place.name(), place.mass.percent(), place.distortion.to_string(), alarm.into()]
        };
        for (structural, heading) in [(false, "content"), (true, "structure")] {
            let places = self.places.iter().filter(|place| place.structural == structural);
            let shown = places.enumerate().filter(|(rank, place)| *rank < ROWS || place.alarm);
            document.table(
                [heading, "mass kept, Z", "−log Z, nats", ""],
                shown.map(|shown| row(shown.1)),
            );
        }
        let worst = &self.places[..self.places.len().min(PLOTTED)];
        let names = Axis::Names(worst.iter().map(Place::name).collect());
        let points = worst.iter().enumerate().map(|(rank, place)| (rank as f64, place.distortion));
        document
            .plot(Plot::new("The worst places", names, "−log Z (nats an output)").with("", points));

        document.table(["whole output", ""], self.totals());
        let example = self.samples.first().map(|sample| quoted(&sample.text)).unwrap_or_default();
        document.note(format!(
            "From {} masked outputs at temperature 1, such as {example}. Brackets are 95% intervals. \
             A grammar dominates if it keeps under half of the mass for a typical value, and a place \
             raises an alarm if it takes a nat (63% of the mass) or more, its worst sample aside. \
             The bias and P(valid) read low when few samples are effective.",
            self.samples.len()
        ));
        document
    }
}
