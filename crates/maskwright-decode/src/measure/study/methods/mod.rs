//! How near each sampler comes to the exact conditional, and at what cost; and the cascade.

mod report;

use std::ops::{ControlFlow, Range};

use maskwright::Grammar;
use maskwright_chat::AFTER_DRAFT;
use rand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::report::{MethodRow, MethodsReport};
use super::memo::Memo;
use super::{Pair, Reference, Study, Subject, Task, cascade, reference};
use crate::measure::progress::Pulse;
use crate::measure::reading::Reader;
use crate::measure::require;
use crate::measure::walk::{Walker, stream};
use crate::{DecodeOptions, Decoder, Method, Result};

/// A garden path: some choices begin like a favourite answer that is not among them.
const CITIES: [&str; 8] =
    ["New Orleans", "Newark", "Los Alamos", "San Diego", "Chicago", "Boston", "Houston", "Seattle"];
const CITY_PROMPT: &str = "Name one large city in the United States. Reply with the name only.";
/// The particles of SMC, and the samples of ASAp, at which each is measured.
const EFFORTS: [usize; 4] = [2, 4, 8, 16];

settings! {
    /// Settings for [`Methods`].
    MethodsOptions {
        /// The outputs of each method, each from a fresh decoder.
        samples: usize = 200;
        /// The token budget of each of them, and the length of a draft.
        max_tokens: usize = 12;
        /// The outputs that are forked for the cascade.
        pairs: usize = 200;
        /// The token budget of each of those.
        cascade_tokens: usize = 64;
        /// The seed of all random draws.
        seed: u64 = 0;
        /// How many trials run in step.
        batch: usize = 20;
    }
}

/// One output of one method.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draw {
    /// The method's name.
    pub method: String,
    /// SMC's particles, or how many samples ASAp has drawn; 1 for the others.
    pub effort: usize,
    /// The output.
    pub text: String,
    /// The rows of logits asked for up to this output.
    pub calls: usize,
}

/// One piece of [`Methods`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MethodsTrial {
    /// The exact conditional, which comes first.
    Reference(Reference),
    /// One output of each method.
    Draws(Vec<Draw>),
    /// A pair for the cascade, unless the output had no step to fork at.
    Cascade(Option<Pair>),
}

/// Each sampler's distance from the exact conditional against its cost, and the cascade.
pub struct Methods<'a> {
    subject: Subject<'a>,
    memo: Memo<'a>,
    walker: Walker<'a>,
    small: Task,
    long: Task,
    options: MethodsOptions,
}

impl<'a> Methods<'a> {
    /// The samplers run on the task's first prompt, where its likely outputs must be few enough
    /// to list. Without a task, they choose among eight cities, and the cascade runs on
    /// [`Task::orders`].
    pub fn new(subject: Subject<'a>, task: Option<Task>, options: MethodsOptions) -> Result<Self> {
        require(options.samples > 0 || options.pairs > 0, "a study needs samples or pairs")?;
        require(
            options.max_tokens.min(options.cascade_tokens) > 0,
            "the token limit must be at least 1",
        )?;
        let cities = Task::new(Grammar::choice(CITIES)?, vec![CITY_PROMPT.into()]);
        let (small, long) = (task.clone().unwrap_or(cities), Task::or_orders(task)?);
        let (memo, walker) = (Memo::new(subject.model), Walker::new(subject.model));
        Ok(Self { subject, memo, walker, small, long, options })
    }

    /// The trials before the first of the cascade's.
    fn distance_trials(&self) -> usize {
        self.options.samples.saturating_add(usize::from(self.options.samples > 0))
    }

    fn reference(&self, pulse: Pulse<'_>) -> Result<Reference> {
        let walker = Walker::new(&self.memo);
        let context = walker.read(&self.subject.ask(&[], &self.small.prompts[0])?, pulse)?;
        let root = walker.start(context, self.options.max_tokens, stream(0, 0), 0.0);
        reference::enumerate(&walker, root.on_time(&self.small.grammar)?, pulse)
    }

    fn draws(&self, number: usize, pulse: Pulse<'_>) -> Result<Vec<Draw>> {
        let (request, mut rng) = (&self.small.prompts[0], stream(self.options.seed, number));
        let prompt = self.subject.ask(&[], request)?;
        let single = [Method::Mask, Method::Draft, Method::Exact].map(|method| (method, 1));
        let runs = single.into_iter().chain(EFFORTS.map(|particles| (Method::Smc, particles)));
        let mut draws = Vec::new();
        for (method, effort) in runs.chain([(Method::Asap, EFFORTS[EFFORTS.len() - 1])]) {
            let options = DecodeOptions::default()
                .method(method)
                .particles(effort)
                .seed(rng.random())
                .max_tokens(self.options.max_tokens)
                .max_attempts(usize::MAX)
                .fast_forward(false);
            let mut decoder =
                Decoder::new(&self.memo, Some(&self.small.grammar), &prompt, &options)?
                    .with_draft_context(|draft| {
                        self.subject.prompter.chat(&[request, draft, AFTER_DRAFT])
                    });
            self.memo.take_rows();
            let mut calls = 0;
            for effort in if method == Method::Asap { 1 } else { effort }..=effort {
                let mut stopped = Ok(());
                let output = decoder.sample_streaming(|_| {
                    stopped = pulse();
                    if stopped.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                });
                let text = stopped.and(output)?.text;
                calls += self.memo.take_rows();
                if method != Method::Asap || EFFORTS.contains(&effort) {
                    draws.push(Draw { method: method.name().into(), effort, text, calls });
                }
            }
        }
        Ok(draws)
    }

    fn pairs(&self, numbers: Range<usize>, pulse: Pulse<'_>) -> Result<Vec<Option<Pair>>> {
        let reader = Reader::new(self.subject.model.vocabulary(), &self.long.grammar)?;
        let mut walks = Vec::new();
        for number in numbers {
            let prompt = self.long.prompt_of(number - self.distance_trials(), self.options.pairs);
            let context =
                self.walker.read(&self.subject.ask(&[], &self.long.prompts[prompt])?, pulse)?;
            let (rng, notes) =
                (stream(self.options.seed, number), cascade::Notes::new(reader.clone()));
            walks.push(
                self.walker
                    .start(context, self.options.cascade_tokens, rng, notes)
                    .on_time(&self.long.grammar)?,
            );
        }
        cascade::run(&self.walker, walks, pulse)
    }
}

impl Study for Methods<'_> {
    type Trial = MethodsTrial;
    type Report = MethodsReport;

    fn size(&self) -> usize {
        self.distance_trials().saturating_add(self.options.pairs)
    }

    fn batch(&self) -> usize {
        self.options.batch
    }

    fn settings(&self) -> Value {
        let more =
            json!({"model": self.subject.name, "prompts": [self.small.prompts, self.long.prompts]});
        super::settings("methods", &self.options, more)
    }

    fn trials(&self, numbers: Range<usize>, pulse: Pulse<'_>) -> Result<Vec<MethodsTrial>> {
        let first_pair = self.distance_trials().clamp(numbers.start, numbers.end);
        let mut trials = Vec::new();
        for number in numbers.start..first_pair {
            trials.push(match number {
                0 => MethodsTrial::Reference(self.reference(pulse)?),
                _ => MethodsTrial::Draws(self.draws(number, pulse)?),
            });
        }
        trials.extend(
            self.pairs(first_pair..numbers.end, pulse)?.into_iter().map(MethodsTrial::Cascade),
        );
        Ok(trials)
    }

    fn report(&self, trials: &[MethodsTrial]) -> MethodsReport {
        MethodsReport::new(self.subject.name, trials)
    }
}
