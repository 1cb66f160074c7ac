//! The schema doctor: where a grammar overrules a model, what the model wanted, and what to do.

mod advice;
mod causes;
mod compare;
mod document;
mod invented;
mod places;
mod probe;
mod remedy;

use std::ops::ControlFlow;

use maskwright::{Grammar, TokenId};
use serde::Serialize;

pub use self::advice::{Advice, AdviceKind};
pub use self::compare::{Change, Comparison};
pub use self::places::Place;
use self::places::Reading;
pub use self::probe::Wanted;
pub use self::remedy::Remedy;
use super::estimate::mean;
use super::progress::Tracker;
use super::reading::Reader;
use super::sample::{self, Sample, effective_share, log_mean, log_valid_bounds};
use super::walk::{Walker, text_of};
use super::{Estimate, Evaluation, Gain, Progress, require};
use crate::{DecodeOptions, LanguageModel, Result};

/// A place, or the bias of masking, raises an alarm at this many nats an output.
const ALARM_NATS: f64 = 1.0;
/// How much a model that is not shown an enum must want an answer, for that to count as missing.
const SURE_OF_MISSING: f64 = 0.25;
/// A grammar dominates when it keeps less than this share of the model's mass for a typical value.
const DOMINATED_BELOW: f64 = 0.5;

settings! {
    /// Settings for [`doctor`].
    DoctorOptions {
        /// The outputs drawn for each prompt; at least 2.
        samples: usize = 16;
        /// The token budget of each output.
        max_tokens: usize = 256;
        /// The seed of all random draws.
        seed: u64 = 0;
    }
}

/// Who chooses the content of the outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// [`Diagnosis::value_mass`] is at least a half.
    ModelDominated,
    /// It is less.
    GrammarDominated,
}

/// What a grammar does to a model at temperature 1, averaged over the prompts.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Who chooses the content.
    pub verdict: Verdict,
    /// The share of the model's mass that the grammar keeps for a value, as a geometric mean.
    pub value_mass: Estimate,
    /// KL(q‖p), in nats an output: how hard the grammar pushes.
    pub push: Estimate,
    /// KL(q‖p*), in nats an output: how far masking is from exact sampling. It reads low.
    pub bias: Estimate,
    /// P(valid): the chance that the model writes a valid output unaided. It usually reads low.
    pub valid: Estimate,
    /// Bounds on P(valid) that hold for certain.
    pub valid_bounds: (f64, f64),
    /// How many of a prompt's samples `bias` and `valid` rest on in effect.
    pub effective_samples: f64,
    /// The share of the outputs' bytes, layout aside, for which the grammar left no choice.
    pub forced_share: Estimate,
    /// Every place, worst first. Their distortions sum to `push`.
    pub places: Vec<Place>,
    /// The findings: first those that affect the data, and within each part the worst first.
    pub advice: Vec<Advice>,
    /// If the advice was tried on gold answers, how much of it was left out for not helping.
    pub unhelpful_advice: Option<usize>,
    /// The outputs that all this was measured on.
    pub samples: Vec<Sample>,
}

impl Diagnosis {
    /// The share of the model's mass that the worst place keeps.
    pub fn worst_mass(&self) -> f64 {
        self.places.first().map_or(1.0, |place| place.mass.value)
    }

    /// A model that is shown an enum picks from it without a murmur, even if the answer is not in
    /// it. So this adds what a diagnosis of the same `questions`, `unlisted` for having no grammar in
    /// their prompts, found of an answer that a question states and an enum lacks.
    pub fn add_missing_choices(&mut self, unlisted: Self, questions: &[String]) {
        let is_stated = |wanted: &Wanted| {
            let mut words = questions.iter().map(|question| question.to_lowercase());
            !wanted.text.is_empty()
                && words.any(|words| words.contains(&wanted.text.to_lowercase()))
        };
        for mut advice in unlisted.advice {
            let Some(Remedy::AddToEnum(missing)) = &mut advice.remedy else { continue };
            let top = advice.wanted.first().filter(|top| top.probability.value >= SURE_OF_MISSING);
            let Some(top) = top.filter(|top| is_stated(top)) else { continue };
            // Here the list only taught the model the member's spelling.
            let spelling = format!("\"{}\"", top.text.to_lowercase().replace(' ', "_"));
            let is_written = |sample: &Sample| {
                sample.text.to_lowercase().replace([' ', '-'], "_").contains(&spelling)
            };
            let is_known =
                |known: &Advice| known.kind == advice.kind && known.place == advice.place;
            if self.samples.iter().any(is_written) || self.advice.iter().any(is_known) {
                continue;
            }
            missing.truncate(1);
            advice.message = format!(
                "At {} the model takes one of the choices that it is shown, but left to itself it \
                 wants {}, which the prompt states and the enum lacks. Add that answer.",
                advice.place,
                super::report::quoted(&top.text)
            );
            (advice.affects_data, advice.follows) = (true, None);
            self.advice.insert(0, advice);
        }
    }

    /// Keeps only the advice that leads to fewer mistakes than `before`, the most helpful first.
    /// `answer` evaluates the same cases with one remedy applied, or gives `None` if it cannot.
    pub fn keep_helpful_advice<E>(
        &mut self,
        before: &Evaluation,
        mut answer: impl FnMut(&Remedy, &str) -> Result<Option<Evaluation>, E>,
    ) -> Result<(), E> {
        let (all, mut tried) = (std::mem::take(&mut self.advice), Vec::new());
        let count = all.len();
        for advice in all {
            let Some(remedy) = &advice.remedy else { continue };
            // An option is the same remedy wherever it is suggested.
            let is_local = !matches!(
                remedy,
                Remedy::SetOption(..) | Remedy::Instruct(_) | Remedy::HideGrammar
            );
            let trial = (remedy.clone(), is_local.then(|| advice.place.clone()));
            if tried.contains(&trial) {
                continue;
            }
            tried.push(trial);
            let gain = answer(remedy, &advice.place)?.map(|after| Gain::new(before, &after));
            if gain.is_some_and(|gain| gain.mistakes_saved.value > 0.0) {
                self.advice.push(Advice { gain, affects_data: true, ..advice });
            }
        }
        let saved = |advice: &Advice| advice.gain.map_or(0.0, |gain| gain.mistakes_saved.value);
        self.advice.sort_by(|left, right| saved(right).total_cmp(&saved(left)));
        self.unhelpful_advice = Some(count - self.advice.len());
        Ok(())
    }
}

/// Samples masked outputs for each prompt, and asks the model what it wanted where it lost most.
pub fn doctor(
    model: &dyn LanguageModel,
    grammar: &Grammar,
    prompts: &[Vec<TokenId>],
    options: &DoctorOptions,
    mut listener: impl FnMut(Progress<'_, Sample>) -> ControlFlow<()>,
) -> Result<Diagnosis> {
    require(!prompts.is_empty(), "the doctor needs at least one prompt")?;
    require(options.samples >= 2, "the doctor needs at least 2 samples for each prompt")?;
    let decoding = DecodeOptions::default().max_tokens(options.max_tokens).seed(options.seed);
    decoding.validate()?;
    let total = prompts.len().saturating_mul(options.samples);
    let tracker = &mut Tracker { done: 0, total, listener: &mut listener };
    let (walker, start) = (Walker::new(model), Reader::new(model.vocabulary(), grammar)?);

    let mut samples = Vec::new();
    for prompt in prompts.iter().map(Vec::as_slice).enumerate() {
        samples.extend(sample::draw(
            &walker,
            Some(grammar),
            prompt,
            options.samples,
            &decoding,
            tracker,
        )?);
    }
    let read = |sample| Reading::new(sample, &start, model.vocabulary());
    let readings = samples.iter().map(read).collect::<Result<Vec<_>>>()?;
    let places = places::tally(&readings);
    let mut alarms = Vec::new();
    for place in places.iter().filter(|place| place.alarm) {
        let probes = probe::run(&walker, prompts, &readings, place, &mut || tracker.pulse())?;
        alarms.push((place, advice::for_place(place, &alarms, &probes)?));
    }
    let mut advice = Vec::from_iter(alarms.into_iter().map(|(_, advice)| advice));
    let texts = Vec::from_iter(prompts.iter().map(|prompt| text_of(model.vocabulary(), prompt)));
    advice.extend(invented::find(grammar, &texts, &samples));

    let by_prompt = || samples.chunks(options.samples);
    let weights: Vec<Vec<_>> =
        by_prompt().map(|group| group.iter().map(|sample| sample.log_weight).collect()).collect();
    let averaged = |statistic: fn(&[f64]) -> f64| {
        Estimate::bootstrap(&weights, |groups| mean(groups.iter().map(|group| statistic(group))))
    };
    let bias = averaged(sample::bias);
    advice.extend(advice::for_bias(bias, &weights));
    advice.sort_by_key(|advice| !advice.affects_data);
    let bounds: Vec<_> = by_prompt().map(log_valid_bounds).collect();
    let lower = mean(bounds.iter().map(|bounds| bounds.0.exp()));
    let upper = mean(bounds.iter().map(|bounds| bounds.1.exp())).max(lower);
    let value_mass = Estimate::ratio(readings.iter().map(Reading::value_distortion));
    let value_mass = value_mass.map(|nats| (-nats).exp()).within(0.0, 1.0);
    // Where the grammar leaves no value open, the mass is NaN and the model chooses nothing.
    let is_free = value_mass.value >= DOMINATED_BELOW;
    Ok(Diagnosis {
        verdict: if is_free { Verdict::ModelDominated } else { Verdict::GrammarDominated },
        value_mass,
        push: Estimate::mean(samples.iter().map(|sample| -sample.log_weight))
            .within(0.0, f64::INFINITY),
        bias,
        valid: averaged(|weights| log_mean(weights, 1.0).exp()).within(lower, upper),
        valid_bounds: (lower, upper),
        effective_samples: options.samples as f64
            * mean(weights.iter().map(|weights| effective_share(weights, 1.0))),
        forced_share: Estimate::ratio(readings.iter().map(Reading::forced_bytes)),
        places,
        advice,
        unhelpful_advice: None,
        samples,
    })
}
