//! How often a bare prompt, a stern prompt with examples, and the constraint give a valid answer.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::failure::Judge;
use super::{Failure, Problem, Study, Subject, Task};
use crate::measure::estimate::percent;
use crate::measure::progress::Pulse;
use crate::measure::report::{Axis, Plot, quoted};
use crate::measure::walk::{Walk, Walker, stream};
use crate::measure::{Document, Estimate, Report, require};
use crate::{DecodeOptions, Result};

settings! {
    /// Settings for [`Validity`].
    ValidityOptions {
        /// The requests of each kind.
        requests: usize = 500;
        /// The most tokens in an output.
        max_tokens: usize = 96;
        /// The temperature.
        temperature: f64 = 0.7;
        /// The seed of all random draws.
        seed: u64 = 0;
        /// How many requests run in step.
        batch: usize = 75;
    }
}

/// A way of asking for a valid answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The task's prompt.
    Bare,
    /// The prompt with a warning, after examples.
    Stern,
    /// The task's prompt, under the mask.
    Constrained,
}

impl Request {
    const ALL: [Self; 3] = [Self::Bare, Self::Stern, Self::Constrained];

    fn name(self) -> &'static str {
        ["bare prompt", "stern prompt", "constraint"][self as usize]
    }
}

/// One request.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValidityTrial {
    /// How it asked.
    pub arm: Request,
    /// The index of its prompt.
    pub prompt: usize,
    /// The output. A free one stops once nothing more could change how it is judged.
    pub text: String,
    /// `None` if it is valid.
    pub failure: Option<Failure>,
    /// For a [`Failure::Mismatch`], where it breaks the grammar and what should have come there.
    #[serde(default)]
    pub reason: Option<String>,
    /// Whether it is valid, or its first JSON container is.
    pub salvageable: bool,
}

/// What one way of asking achieved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValidityArm {
    /// How it asked.
    pub arm: Request,
    /// How often.
    pub requests: usize,
    /// The share of outputs that are valid as they stand.
    pub valid: Estimate,
    /// The share that are valid once the JSON is cut out of them.
    pub salvageable: Estimate,
    /// How many outputs failed in each way.
    pub failures: BTreeMap<Failure, usize>,
    /// The first output that failed in each way.
    pub examples: BTreeMap<Failure, String>,
}

/// What [`Validity`] shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValidityReport {
    /// The model's name.
    pub model: String,
    /// The bare prompt, the stern prompt and the constraint.
    pub arms: Vec<ValidityArm>,
}

/// Prayer against lock: the valid rate of prompting, beside that of the constraint.
pub struct Validity<'a> {
    subject: Subject<'a>,
    walker: Walker<'a>,
    task: Task,
    options: ValidityOptions,
    decoding: DecodeOptions,
    examples: OnceLock<Vec<Problem>>,
}

impl<'a> Validity<'a> {
    /// The orders that the stern prompt puts before each request.
    pub const STERN: &'static str = "IMPORTANT: Reply with the answer ONLY, in exactly the form \
        that is asked for. No explanation, no Markdown, no code fences.";

    /// Without a task, it runs on [`Task::orders`].
    pub fn new(subject: Subject<'a>, task: Option<Task>, options: ValidityOptions) -> Result<Self> {
        require(options.requests > 0, "a study needs at least one request")?;
        let decoding = DecodeOptions::default()
            .temperature(options.temperature)
            .max_tokens(options.max_tokens);
        decoding.validate()?;
        let task = Task::or_orders(task)?;
        let (walker, examples) = (Walker::new(subject.model), OnceLock::new());
        Ok(Self { subject, walker, task, options, decoding, examples })
    }

    /// The stern prompt's earlier turns. The model writes them under the mask if the task has none.
    fn examples(&self, pulse: Pulse<'_>) -> Result<&[Problem]> {
        if let Some(examples) = self.examples.get() {
            return Ok(examples);
        }
        let mut examples = self.task.examples.clone();
        if examples.is_empty() {
            let mut walks = Vec::new();
            for (number, prompt) in self.task.prompts.iter().rev().cycle().take(2).enumerate() {
                let context = self.walker.read(&self.subject.ask(&[], prompt)?, pulse)?;
                let rng = stream(self.options.seed, usize::MAX - number);
                let walk = self.walker.start(context, self.options.max_tokens, rng, prompt);
                walks.push(walk.on_time(&self.task.grammar)?);
            }
            self.walker.finish(&mut walks, pulse, |walk, logits| {
                walk.sample(logits, &self.decoding).map(drop)
            })?;
            examples.extend(walks.iter().map(|walk| Problem::new(walk.notes, walk.text())));
        }
        let stern = |example: Problem| {
            Problem::new(format!("{}\n\n{}", Self::STERN, example.question), example.answer)
        };
        Ok(self.examples.get_or_init(|| examples.into_iter().map(stern).collect()))
    }

    fn start(&self, number: usize, pulse: Pulse<'_>) -> Result<Walk<(Request, usize)>> {
        let (arm, prompt) =
            (Request::ALL[number % 3], self.task.prompt_of(number / 3, self.options.requests));
        let request = &self.task.prompts[prompt];
        let tokens = match arm {
            Request::Stern => {
                self.subject.ask(self.examples(pulse)?, &format!("{}\n\n{request}", Self::STERN))?
            }
            _ => self.subject.ask(&[], request)?,
        };
        let (context, rng) = (self.walker.read(&tokens, pulse)?, stream(self.options.seed, number));
        let walk = self.walker.start(context, self.options.max_tokens, rng, (arm, prompt));
        if arm == Request::Constrained { walk.on_time(&self.task.grammar) } else { Ok(walk) }
    }
}

impl Study for Validity<'_> {
    type Trial = ValidityTrial;
    type Report = ValidityReport;

    fn size(&self) -> usize {
        self.options.requests.saturating_mul(3)
    }

    fn batch(&self) -> usize {
        self.options.batch
    }

    fn settings(&self) -> Value {
        let Task { prompts, examples, .. } = &self.task;
        let more = json!({"model": self.subject.name, "prompts": prompts, "examples": examples});
        super::settings("validity", &self.options, more)
    }

    fn trials(&self, numbers: Range<usize>, pulse: Pulse<'_>) -> Result<Vec<ValidityTrial>> {
        let judge = Judge::new(&self.task.judge)?;
        let mut walks =
            numbers.map(|number| self.start(number, pulse)).collect::<Result<Vec<_>>>()?;
        self.walker.finish(&mut walks, pulse, |walk, logits| {
            walk.sample(logits, &self.decoding)?;
            walk.stopped |= walk.matcher.is_none() && judge.is_settled(&walk.text());
            Ok(())
        })?;
        let trial = |walk: &Walk<_>| {
            let ((arm, prompt), text) = (walk.notes, walk.text());
            let failure = judge.failure(&text, walk.ended)?;
            let salvageable = failure.is_none() || judge.is_salvageable(&text)?;
            let reason =
                if failure == Some(Failure::Mismatch) { judge.reason(&text)? } else { None };
            Ok(ValidityTrial { arm, prompt, text, failure, reason, salvageable })
        };
        walks.iter().map(trial).collect()
    }

    fn report(&self, trials: &[ValidityTrial]) -> ValidityReport {
        let summarise = |arm| {
            let own = || trials.iter().filter(move |trial| trial.arm == arm);
            let (mut failures, mut examples) = (BTreeMap::new(), BTreeMap::new());
            for (failure, text) in own().filter_map(|trial| Some((trial.failure?, &trial.text))) {
                *failures.entry(failure).or_default() += 1;
                examples.entry(failure).or_insert_with(|| text.clone());
            }
            let valid = Estimate::share(own().map(|trial| trial.failure.is_none()));
            let salvageable = Estimate::share(own().map(|trial| trial.salvageable));
            ValidityArm { arm, requests: own().count(), valid, salvageable, failures, examples }
        };
        ValidityReport { model: self.subject.name.into(), arms: Request::ALL.map(summarise).into() }
    }
}

impl Report for ValidityReport {
    fn document(&self) -> Document {
        let mut document = Document::new(format!("Validity: {}", self.model));
        let rates = self
            .arms
            .iter()
            .map(|arm| format!("{} with the {}", percent(arm.valid.value), arm.arm.name()));
        document.lead(format!("Valid answers: {}.", rates.collect::<Vec<_>>().join(", ")));
        document.table(
            ["", "requests", "valid", "valid once the JSON is cut out"],
            self.arms.iter().map(|arm| {
                [
                    arm.arm.name().into(),
                    arm.requests.to_string(),
                    arm.valid.percent(),
                    arm.salvageable.percent(),
                ]
            }),
        );
        let names = Axis::Names(self.arms.iter().map(|arm| arm.arm.name().into()).collect());
        let series = |rate: fn(&ValidityArm) -> Estimate| {
            self.arms
                .iter()
                .map(move |arm| (f64::from(arm.arm as u8), rate(arm).map(|share| 100.0 * share)))
        };
        document.plot(
            Plot::new("Valid answers", names, "percent of requests")
                .with("as it stands", series(|arm| arm.valid))
                .with("with the JSON cut out", series(|arm| arm.salvageable)),
        );
        let failures = self.arms.iter().flat_map(|arm| {
            arm.failures.iter().map(|(failure, count)| {
                [
                    arm.arm.name().into(),
                    failure.name().into(),
                    count.to_string(),
                    quoted(&arm.examples[failure]),
                ]
            })
        });
        document.table(["", "first failure", "outputs", "example"], failures);
        document.note("Brackets are 95% Wilson intervals, for these prompts.");
        document
    }
}
