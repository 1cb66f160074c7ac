//! Each method's total variation distance from the reference, beside that of perfect sampling.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Draw, MethodsTrial};
use crate::log_space::draw;
use crate::measure::estimate::{mean, number, percent, probability};
use crate::measure::report::{Axis, Plot, quoted};
use crate::measure::study::{Cascade, Reference};
use crate::measure::walk::stream;
use crate::measure::{Document, Estimate, Report};

const NOISE_RUNS: usize = 400;
const SHOWN_TEXTS: usize = 10;

/// What [`Methods`](super::Methods) shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MethodsReport {
    /// The model's name.
    pub model: String,
    /// The exact conditional.
    pub reference: Option<Reference>,
    /// The outputs of each method.
    pub samples: usize,
    /// The distance that so many draws from the reference itself show, and its central 95%.
    pub noise: Option<Estimate>,
    /// Each method at each effort.
    pub rows: Vec<MethodRow>,
    /// What a tight step does to later ones.
    pub cascade: Cascade,
}

/// One method at one effort.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MethodRow {
    /// The method's name.
    pub method: String,
    /// SMC's particles, or how many samples ASAp has drawn; 1 for the others.
    pub effort: usize,
    /// The rows of logits asked for up to an output.
    pub calls: Estimate,
    /// The total variation distance of its outputs from the reference.
    pub distance: Estimate,
    /// Each text's share of its outputs.
    pub shares: BTreeMap<String, f64>,
}

impl MethodsReport {
    pub(super) fn new(model: &str, trials: &[MethodsTrial]) -> Self {
        let (mut reference, mut pairs, mut samples) = (None, Vec::new(), 0);
        let mut groups = BTreeMap::<_, Vec<&Draw>>::new();
        for trial in trials {
            match trial {
                MethodsTrial::Reference(found) => reference = Some(found.clone()),
                MethodsTrial::Cascade(pair) => pairs.extend(pair),
                MethodsTrial::Draws(draws) => {
                    samples += 1;
                    draws
                        .iter()
                        .enumerate()
                        .for_each(|(index, draw)| groups.entry(index).or_default().push(draw));
                }
            }
        }
        let row = |draws: &Vec<&Draw>| {
            let (texts, law) = (
                draws.iter().map(|draw| &*draw.text).collect::<Vec<_>>(),
                &reference.as_ref()?.law,
            );
            Some(MethodRow {
                method: draws[0].method.clone(),
                effort: draws[0].effort,
                calls: Estimate::mean(draws.iter().map(|draw| draw.calls as f64))
                    .within(0.0, f64::INFINITY),
                shares: shares(&texts)
                    .into_iter()
                    .map(|(text, share)| (text.into(), share))
                    .collect(),
                distance: Estimate::bootstrap(&[texts], |texts| distance(&texts[0], law))
                    .within(0.0, 1.0),
            })
        };
        Self {
            model: model.into(),
            rows: groups.values().filter_map(row).collect(),
            noise: reference
                .as_ref()
                .filter(|_| samples > 0)
                .map(|reference| noise(&reference.law, samples)),
            reference,
            samples,
            cascade: Cascade::new(&pairs),
        }
    }

    fn describe_distances(&self, reference: &Reference, noise: Estimate, document: &mut Document) {
        let near = self.rows.iter().filter(|row| row.distance.value <= noise.high);
        let cheapest = near.min_by(|left, right| left.calls.value.total_cmp(&right.calls.value));
        document.lead(match cheapest {
            Some(row) => format!(
                "The cheapest method that {} samples cannot tell from the exact conditional is \
                 {}, at {} model calls.",
                self.samples,
                row.name(),
                number(row.calls.value)
            ),
            None => "No method came within the noise of the exact conditional.".into(),
        });
        document.table(
            ["method", "model calls", "total variation distance"],
            self.rows
                .iter()
                .map(|row| [row.name(), row.calls.to_string(), row.distance.to_string()]),
        );
        let mut plot = Plot::new(
            "Distance from the exact conditional",
            Axis::Logarithmic("model calls"),
            "total variation",
        );
        for rows in self.rows.chunk_by(|left, right| left.method == right.method) {
            plot =
                plot.with(&rows[0].method, rows.iter().map(|row| (row.calls.value, row.distance)));
        }
        let calls = || self.rows.iter().map(|row| row.calls.value);
        let ends = [calls().fold(f64::MAX, f64::min), calls().fold(0.0, f64::max)];
        document.plot(
            plot.with("sampling noise", ends.map(|calls| (calls, Estimate::exact(noise.value)))),
        );

        let mut texts: Vec<_> = reference.law.iter().collect();
        texts.sort_by(|left, right| right.1.total_cmp(left.1));
        let masked =
            |text| self.rows.first().and_then(|row| row.shares.get(text)).copied().unwrap_or(0.0);
        document.table(
            ["text", "exact conditional", "share under mask"],
            texts
                .iter()
                .take(SHOWN_TEXTS)
                .map(|&(text, &chance)| [quoted(text), percent(chance), percent(masked(text))]),
        );
        document.note(format!(
            "A model call is one row of logits. Every output is from a fresh decoder, and asap's calls \
             include its earlier samples. P(valid) is {}, and enumeration missed at most {} of it. \
             {} perfect samples would show a distance of {noise}. Brackets are 95% intervals.",
            probability(reference.log_valid),
            percent(reference.unexplored),
            self.samples
        ));
    }
}

impl MethodRow {
    fn name(&self) -> String {
        match &*self.method {
            "smc" => format!("smc, {} particles", self.effort),
            "asap" => format!("asap, sample {}", self.effort),
            method => method.into(),
        }
    }
}

impl Report for MethodsReport {
    fn document(&self) -> Document {
        let mut document = Document::new(format!("Sampling methods: {}", self.model));
        if let (Some(reference), Some(noise)) = (&self.reference, self.noise) {
            self.describe_distances(reference, noise, &mut document);
        }
        if self.cascade.pairs > 0 {
            self.cascade.describe(&mut document);
        }
        document
    }
}

fn shares<'a>(texts: &[&'a str]) -> BTreeMap<&'a str, f64> {
    let mut shares = BTreeMap::new();
    texts.iter().for_each(|&text| *shares.entry(text).or_default() += 1.0 / texts.len() as f64);
    shares
}

fn distance(texts: &[&str], law: &BTreeMap<String, f64>) -> f64 {
    let excess = |(text, share): (&str, f64)| (share - law.get(text).unwrap_or(&0.0)).max(0.0);
    shares(texts).into_iter().map(excess).sum()
}

fn noise(law: &BTreeMap<String, f64>, samples: usize) -> Estimate {
    let texts: Vec<_> = law.keys().map(String::as_str).collect();
    let run = |number| {
        let mut rng = stream(0, number);
        let drawn =
            (0..samples).filter_map(|_| draw(law.values().map(|chance| chance.ln()), &mut rng));
        distance(&drawn.map(|index| texts[index]).collect::<Vec<_>>(), law)
    };
    let mut distances: Vec<_> = (0..NOISE_RUNS).map(run).collect();
    distances.sort_by(f64::total_cmp);
    let (low, high) = (distances[NOISE_RUNS / 40], distances[NOISE_RUNS - 1 - NOISE_RUNS / 40]);
    Estimate { value: mean(distances), low, high }
}
