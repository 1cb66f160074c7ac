//! The doctor's findings, and which of them come first.

use serde::Serialize;

use super::probe::{self, Probe, Wanted};
use super::{ALARM_NATS, Place, Remedy, causes};
use crate::Result;
use crate::measure::estimate::{mean, number};
use crate::measure::{Estimate, Gain, sample};

/// A key is worth a change of the schema if the model wants it at least this much.
const WANTED_KEY: f64 = 0.25;

/// Why the grammar and the model disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AdviceKind {
    /// An enum lacks the model's answer.
    Enum,
    /// A string's `maxLength` cuts the model off.
    MaxLength,
    /// A value's type, range or pattern refuses the model's answer.
    Value,
    /// The model prefers another name for a key.
    KeyName,
    /// The model prefers the keys in another order.
    KeyOrder,
    /// The model wants more members or items than are allowed.
    More,
    /// The model wants to close a container, or stop, before it may.
    Fewer,
    /// The model wants to write something before its answer.
    Preamble,
    /// The model wants a Markdown code fence.
    Fence,
    /// The model wants to go on after its answer.
    Epilogue,
    /// The model wants other whitespace.
    Layout,
    /// The model wants other fixed text or punctuation.
    Syntax,
    /// The token budget cuts the model off.
    Budget,
    /// The model repeats itself.
    Loop,
    /// The model makes up an optional field's value.
    Invented,
    /// Masking is far from exact sampling.
    Bias,
}

/// One finding, and what to do about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The cause.
    pub kind: AdviceKind,
    /// The [`Place::place`] that it is about.
    pub place: String,
    /// The evidence and the remedy, in a sentence or two.
    pub message: String,
    /// Whether it is likely to change the data, and not only how the output is spelt.
    pub affects_data: bool,
    /// What the model wrote when the mask was lifted there, the likeliest first.
    pub wanted: Vec<Wanted>,
    /// A worse place, earlier in the same member, of which this may only be an effect.
    pub follows: Option<String>,
    /// The remedy, if a program can apply it.
    pub remedy: Option<Remedy>,
    /// What the remedy gained, if it was tried on gold answers.
    pub gain: Option<Gain>,
}

impl Advice {
    pub(super) fn new(kind: AdviceKind, place: String, message: String) -> Self {
        use AdviceKind::*;
        let affects_data = matches!(
            kind,
            Enum | MaxLength | Value | More | Fewer | KeyName | Budget | Loop | Invented
        );
        let (wanted, follows, remedy, gain) = Default::default();
        Self { kind, place, message, affects_data, wanted, follows, remedy, gain }
    }
}

/// `weights` holds the log W of each prompt's samples.
pub(super) fn for_bias(bias: Estimate, weights: &[Vec<f64>]) -> Option<Advice> {
    let without_lightest = |weights: &Vec<f64>| {
        let mut sorted = weights.clone();
        sorted.sort_by(f64::total_cmp);
        sample::bias(&sorted[1..])
    };
    let usual = mean(weights.iter().map(without_lightest));
    let message = format!(
        "Masking is {} nats from the model's own preferences among valid outputs, since some \
         beginnings lead to much tighter steps than others. Mend the tightest places, or sample with \
         `--method exact` or `--method smc`.",
        number(bias.value)
    );
    (usual >= ALARM_NATS).then(|| Advice::new(AdviceKind::Bias, String::new(), message))
}

/// `worse` has the advice for each worse place.
pub(super) fn for_place(
    place: &Place,
    worse: &[(&Place, Advice)],
    probes: &[Probe<'_>],
) -> Result<Advice> {
    let wanted = probe::wanted(probes);
    let typical =
        wanted.first().and_then(|top| probes.iter().find(|probe| probe.text() == top.text));
    let Some(probe) = typical else {
        let message = format!("The grammar is tight at {}.", place.name());
        return Ok(Advice::new(AdviceKind::Syntax, place.place.clone(), message));
    };
    let cause = causes::explain(place, probe, &wanted)?;
    let mut advice = Advice::new(cause.kind, place.place.clone(), cause.message);
    advice.remedy = cause.remedy;

    let is_about_key = cause.kind == AdviceKind::KeyName
        || cause.kind == AdviceKind::More && probe.charge.at.scanner.is_in_object();
    if is_about_key && wanted[0].probability.value < WANTED_KEY {
        advice.message = format!(
            "At {} the model has no one key in mind. Name the keys in the prompt.",
            place.name()
        );
        (advice.affects_data, advice.remedy) = (false, None);
    }
    // A model that is overruled stumbles for the rest of that member, and then recovers.
    let is_cause = |(other, its): &&(&Place, Advice)| {
        let rest = place.place.strip_prefix(&other.place).filter(|_| !other.place.is_empty());
        let is_within = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        its.affects_data && is_within && probe.is_after(other)
    };
    if let Some((other, _)) = worse.iter().find(is_cause) {
        advice.message +=
            &format!(" This may only be an effect of {}, so mend that first.", other.name());
        (advice.follows, advice.affects_data) = (Some(other.place.clone()), false);
    }
    Ok(Advice { wanted, ..advice })
}
