//! The models' distances from each other and from maximum entropy, at each rung.

use serde::Serialize;

use super::{Rung, UniversalityTrial};
use crate::measure::estimate::{number, probability};
use crate::measure::report::{Axis, Plot};
use crate::measure::{Document, Estimate, Report};

/// What [`Universality`](super::Universality) shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UniversalityReport {
    /// The models' names.
    pub models: Vec<String>,
    /// Each rung.
    pub rows: Vec<UniversalityRow>,
}

/// The models under one grammar. Divergences are in nats.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UniversalityRow {
    /// The grammar's name.
    pub grammar: String,
    /// The outputs of all models.
    pub outputs: usize,
    /// The mean of log Z over their steps.
    pub log_z: Estimate,
    /// The KL divergence between two models for each token, averaged over ordered pairs.
    pub per_token: Estimate,
    /// The same for each step at which the grammar left a choice.
    pub per_branching_step: Estimate,
    /// For each ordered pair of models: their indices, then the same two figures.
    pub pairs: Vec<(usize, usize, Estimate, Estimate)>,
    /// The logarithm of the number of texts, if that is finite and no output was cut off.
    pub log_size: Option<f64>,
    /// For each model, a lower and an upper bound on the KL divergence of its texts from the
    /// uniform distribution. They differ by the entropy that tokenisations could hide.
    pub from_uniform: Vec<(Estimate, Estimate)>,
}

impl UniversalityReport {
    pub(super) fn new(models: Vec<String>, ladder: &[Rung], trials: &[UniversalityTrial]) -> Self {
        let row = |(index, rung): (usize, &Rung)| {
            let trials: Vec<_> = trials.iter().filter(|trial| trial.rung == index).collect();
            UniversalityRow::new(rung, models.len(), &trials)
        };
        Self { rows: ladder.iter().enumerate().map(row).collect(), models }
    }
}

impl UniversalityRow {
    fn new(rung: &Rung, models: usize, trials: &[&UniversalityTrial]) -> Self {
        let of = |source: usize| trials.iter().filter(move |trial| trial.source == source);
        let rates = |divergences: Vec<(f64, &UniversalityTrial)>| {
            let per = |steps: fn(&UniversalityTrial) -> usize| {
                Estimate::ratio(
                    divergences.iter().map(|&(nats, trial)| (nats, steps(trial) as f64)),
                )
            };
            (per(|trial| trial.tokens), per(|trial| trial.branching))
        };
        let others = (models - 1) as f64;
        let (per_token, per_branching_step) = rates(
            trials
                .iter()
                .map(|&trial| (trial.divergences.iter().sum::<f64>() / others, trial))
                .collect(),
        );
        let pairs = (0..models).flat_map(|source| (0..models).map(move |other| (source, other)));
        let pair = |(source, other): (usize, usize)| {
            let known =
                of(source).filter_map(|&trial| Some((*trial.divergences.get(other)?, trial)));
            let (per_token, per_branching_step) = rates(known.collect());
            (source, other, per_token, per_branching_step)
        };
        let log_size = rung.log_size.filter(|_| trials.iter().all(|trial| !trial.cut_off));
        let bounds = |source| {
            let log_size = log_size?;
            let lower = Estimate::mean(of(source).map(|trial| log_size - trial.entropy));
            let upper = Estimate::mean(
                of(source).map(|trial| log_size - trial.entropy + trial.log_tokenisations),
            );
            Some((lower.within(0.0, log_size), upper.within(0.0, log_size)))
        };
        Self {
            grammar: rung.name.clone(),
            outputs: trials.len(),
            log_z: Estimate::ratio(trials.iter().map(|trial| (trial.log_z, trial.tokens as f64))),
            per_token,
            per_branching_step,
            pairs: pairs.filter(|(source, other)| source != other).map(pair).collect(),
            log_size,
            from_uniform: (0..models).filter_map(bounds).collect(),
        }
    }
}

impl Report for UniversalityReport {
    fn document(&self) -> Document {
        let mut document = Document::new("Universality");
        let by_mass = |left: &&UniversalityRow, right: &&UniversalityRow| {
            left.log_z.value.total_cmp(&right.log_z.value)
        };
        if let (Some(loose), Some(tight)) =
            (self.rows.iter().max_by(by_mass), self.rows.iter().min_by(by_mass))
        {
            document.lead(format!(
                "As mean Z falls from {} to {}, the KL between the models goes from {} to {} nats \
                 a branching step.",
                probability(loose.log_z.value),
                probability(tight.log_z.value),
                loose.per_branching_step,
                tight.per_branching_step
            ));
        }
        document.table(
            ["grammar", "mean log Z", "KL a token", "KL a branching step"],
            self.rows.iter().map(|row| {
                [
                    row.grammar.clone(),
                    row.log_z.to_string(),
                    row.per_token.to_string(),
                    row.per_branching_step.to_string(),
                ]
            }),
        );
        let axis = || Axis::Logarithmic("mean Z (geometric)");
        let rows = || self.rows.iter().map(|row| (row.log_z.value.exp(), row));
        document.plot(
            Plot::new("KL between the models", axis(), "nats")
                .with("a token", rows().map(|(mass, row)| (mass, row.per_token)))
                .with("a branching step", rows().map(|(mass, row)| (mass, row.per_branching_step))),
        );

        let name =
            |index: usize| self.models[index].rsplit('/').next().unwrap_or_default().to_owned();
        document.heading("Distance from maximum entropy");
        let distances = self.rows.iter().flat_map(|row| {
            row.from_uniform.iter().enumerate().map(move |(model, (lower, upper))| {
                let size = number(row.log_size.unwrap_or(f64::NAN));
                [row.grammar.clone(), name(model), size, lower.to_string(), upper.to_string()]
            })
        });
        document.table(["grammar", "model", "log texts", "KL at least", "KL at most"], distances);
        let mut plot =
            Plot::new("KL from the uniform distribution, at least", axis(), "share of log texts");
        for model in 0..self.models.len() {
            let share = |row: &UniversalityRow| {
                Some(row.from_uniform.get(model)?.0.map(|nats| nats / row.log_size.unwrap_or(1.0)))
            };
            plot =
                plot.with(&name(model), rows().filter_map(|(mass, row)| Some((mass, share(row)?))));
        }
        document.plot(plot);

        document.heading("Each pair");
        let pairs = self.rows.iter().flat_map(|row| {
            row.pairs.iter().map(move |(source, other, per_token, per_branching_step)| {
                let pair = format!("{} ‖ {}", source + 1, other + 1);
                [row.grammar.clone(), pair, per_token.to_string(), per_branching_step.to_string()]
            })
        });
        document.table(["grammar", "models", "KL a token", "KL a branching step"], pairs);
        let models: Vec<_> = self
            .models
            .iter()
            .zip(1..)
            .map(|(name, number)| format!("{number} is {name}"))
            .collect();
        document.note(format!(
            "Model {}. KL between models is over tokens, so it counts their disagreement on how to \
             split a text. Brackets are 95% intervals.",
            models.join(", ")
        ));
        document
    }
}
