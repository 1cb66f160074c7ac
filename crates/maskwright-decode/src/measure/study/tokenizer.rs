//! What it costs to forbid tokens that cross a boundary of the grammar, as naive masks do.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Study, Subject, Task};
use crate::hypothesis::spell;
use crate::log_space::draw;
use crate::logits::Logits;
use crate::measure::estimate::number;
use crate::measure::progress::Pulse;
use crate::measure::reading::Reader;
use crate::measure::report::{Axis, Plot, Token};
use crate::measure::walk::{Walk, Walker, stream, text_of};
use crate::measure::{Document, Estimate, Report, require};
use crate::{DecodeOptions, Error, ErrorKind, Result};

const PLOTTED_POINTS: usize = 20;

settings! {
    /// Settings for [`Tokenizer`].
    TokenizerOptions {
        /// The outputs under each kind of mask.
        samples: usize = 100;
        /// The length at which an output is cut off.
        max_tokens: usize = 64;
        /// The temperature, above 0.
        temperature: f64 = 0.7;
        /// The seed of all random draws.
        seed: u64 = 0;
        /// How many outputs are generated in step.
        batch: usize = 40;
    }
}

/// A kind of mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Masks {
    /// Allows every token that keeps the text valid.
    Aware,
    /// Also forbids a token that spans two JSON lexemes or, outside JSON, two rules or both fixed
    /// and open text.
    Naive,
}

impl Masks {
    const ALL: [Self; 2] = [Self::Aware, Self::Naive];

    fn name(self) -> &'static str {
        ["token-aware", "naive"][self as usize]
    }
}

/// One token, and how unlikely the model found it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Surprise {
    /// Its text, which is empty for the end token.
    pub text: String,
    /// Its length.
    pub bytes: usize,
    /// −log p, in nats, before any mask or temperature.
    pub surprise: f64,
}

/// One output.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TokenizerTrial {
    /// Its masks.
    pub arm: Masks,
    /// The index of its prompt.
    pub prompt: usize,
    /// Its text.
    pub text: String,
    /// Its tokens.
    pub tokens: Vec<Surprise>,
    /// Whether it reached the token limit unfinished.
    pub cut_off: bool,
}

impl TokenizerTrial {
    fn bytes(&self) -> f64 {
        self.tokens.iter().map(|token| token.bytes as f64).sum()
    }

    /// The surprise of the tokens that start within the first `bytes`.
    fn surprise(&self, bytes: usize) -> f64 {
        let mut offset = 0;
        let starts_within = |token: &&Surprise| {
            offset += token.bytes;
            offset - token.bytes < bytes
        };
        self.tokens.iter().take_while(starts_within).map(|token| token.surprise).sum()
    }
}

/// What one kind of mask did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TokenizerArm {
    /// The masks.
    pub arm: Masks,
    /// The outputs.
    pub outputs: usize,
    /// In nats a byte.
    pub surprise_per_byte: Estimate,
    /// The mean length of a token.
    pub bytes_per_token: Estimate,
    /// The share of outputs that reached the token limit unfinished.
    pub cut_off: Estimate,
    /// The mean surprise of an output's first so many bytes.
    pub running_surprise: Vec<(usize, Estimate)>,
    /// The tokens of the first output.
    pub example: Vec<Surprise>,
}

/// What [`Tokenizer`] shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TokenizerReport {
    /// The model's name.
    pub model: String,
    /// Token-aware masks, then naive ones.
    pub arms: Vec<TokenizerArm>,
    /// Naive masks' surprise minus token-aware masks', in nats a byte.
    pub difference: Estimate,
}

/// The tokenizer trap: the model's surprise under token-aware masks, and under naive ones.
pub struct Tokenizer<'a> {
    subject: Subject<'a>,
    walker: Walker<'a>,
    task: Task,
    options: TokenizerOptions,
    decoding: DecodeOptions,
    start: Reader,
}

impl<'a> Tokenizer<'a> {
    /// Without a task, it runs on [`Task::orders`].
    pub fn new(
        subject: Subject<'a>,
        task: Option<Task>,
        options: TokenizerOptions,
    ) -> Result<Self> {
        require(options.samples > 0, "a study needs at least one sample")?;
        require(
            options.temperature > 0.0,
            "this study samples, so its temperature must be above 0",
        )?;
        let decoding = DecodeOptions::default()
            .temperature(options.temperature)
            .max_tokens(options.max_tokens);
        decoding.validate()?;
        let task = Task::or_orders(task)?;
        let start = Reader::new(subject.model.vocabulary(), &task.grammar)?;
        Ok(Self { subject, walker: Walker::new(subject.model), task, options, decoding, start })
    }

    /// Draws until a token stays within the boundaries, which is the same as masking the others.
    fn step(&self, walk: &mut Walk<(TokenizerTrial, Reader)>, logits: &Logits) -> Result<()> {
        let mut next = walk.masked(logits)?.shaped(&self.decoding);
        let (trial, reader) = &mut walk.notes;
        let token = loop {
            let Some(index) = draw(next.log_probabilities(), &mut walk.rng) else {
                let message = "every allowed token crosses a boundary, so naive masks are stuck";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            };
            let (token, mut after) = (next.candidates.swap_remove(index).token, reader.clone());
            if trial.arm == Masks::Aware
                || !after.push(token)?.iter().skip(1).any(|mark| mark.boundary)
            {
                *reader = after;
                break token;
            }
        };
        let vocabulary = self.subject.model.vocabulary();
        let (text, bytes) = (text_of(vocabulary, &[token]), spell(vocabulary, &[token]).len());
        let surprise = next.logit_offset - f64::from(logits[token as usize]);
        trial.tokens.push(Surprise { text, bytes, surprise });
        walk.push(token)
    }
}

impl Study for Tokenizer<'_> {
    type Trial = TokenizerTrial;
    type Report = TokenizerReport;

    fn size(&self) -> usize {
        self.options.samples.saturating_mul(2)
    }

    fn batch(&self) -> usize {
        self.options.batch
    }

    fn settings(&self) -> Value {
        let more = json!({"model": self.subject.name, "prompts": self.task.prompts});
        super::settings("tokenizer", &self.options, more)
    }

    fn trials(&self, numbers: Range<usize>, pulse: Pulse<'_>) -> Result<Vec<TokenizerTrial>> {
        let mut walks = Vec::new();
        for number in numbers {
            let (arm, prompt) =
                (Masks::ALL[number % 2], self.task.prompt_of(number / 2, self.options.samples));
            let context =
                self.walker.read(&self.subject.ask(&[], &self.task.prompts[prompt])?, pulse)?;
            let trial = TokenizerTrial {
                arm,
                prompt,
                text: String::new(),
                tokens: Vec::new(),
                cut_off: false,
            };
            let (rng, notes) = (stream(self.options.seed, number), (trial, self.start.clone()));
            // A token budget counts on long tokens, which naive masks may forbid.
            walks.push(
                self.walker
                    .start(context, self.options.max_tokens, rng, notes)
                    .under(&self.task.grammar)?,
            );
        }
        self.walker.finish(&mut walks, pulse, |walk, logits| self.step(walk, logits))?;
        let trial = |walk: Walk<(TokenizerTrial, _)>| TokenizerTrial {
            text: walk.text(),
            cut_off: !walk.ended,
            ..walk.notes.0
        };
        Ok(walks.into_iter().map(trial).collect())
    }

    fn report(&self, trials: &[TokenizerTrial]) -> TokenizerReport {
        let longest = trials.iter().map(|trial| trial.text.len()).max().unwrap_or(0);
        let summarise = |arm| {
            let own = || trials.iter().filter(move |trial| trial.arm == arm);
            let within = |bytes| {
                let surprise = Estimate::mean(own().map(|trial| trial.surprise(bytes)));
                (bytes, surprise.within(0.0, f64::INFINITY))
            };
            TokenizerArm {
                arm,
                outputs: own().count(),
                surprise_per_byte: Estimate::ratio(
                    own().map(|trial| (trial.surprise(usize::MAX), trial.bytes())),
                ),
                bytes_per_token: Estimate::ratio(
                    own().map(|trial| (trial.bytes(), trial.tokens.len() as f64)),
                ),
                cut_off: Estimate::share(own().map(|trial| trial.cut_off)),
                running_surprise: (0..=longest)
                    .step_by(longest / PLOTTED_POINTS + 1)
                    .map(within)
                    .collect(),
                example: own().next().map(|trial| trial.tokens.clone()).unwrap_or_default(),
            }
        };
        let arms = Masks::ALL.map(summarise);
        let difference = arms[1].surprise_per_byte.minus(arms[0].surprise_per_byte);
        TokenizerReport { model: self.subject.name.into(), arms: arms.into(), difference }
    }
}

impl Report for TokenizerReport {
    fn document(&self) -> Document {
        let mut document = Document::new(format!("The tokenizer trap: {}", self.model));
        let doubt = if self.difference.contains(0.0) {
            ", which is too noisy to tell from none"
        } else {
            ""
        };
        document
            .lead(format!("Naive masks add {} nats of surprise a byte{doubt}.", self.difference));
        document.table(
            ["masks", "outputs", "nats a byte", "bytes a token", "cut off"],
            self.arms.iter().map(|arm| {
                let [surprise, bytes] =
                    [arm.surprise_per_byte, arm.bytes_per_token].map(|each| each.to_string());
                [
                    arm.arm.name().into(),
                    arm.outputs.to_string(),
                    surprise,
                    bytes,
                    arm.cut_off.percent(),
                ]
            }),
        );
        let mut plot =
            Plot::new("The model's surprise so far", Axis::Linear("bytes of output"), "nats");
        for arm in &self.arms {
            plot = plot.with(
                arm.arm.name(),
                arm.running_surprise.iter().map(|(bytes, sum)| (*bytes as f64, *sum)),
            );
        }
        document.plot(plot);
        for arm in &self.arms {
            document.text(format!(
                "The first output under {} masks, shaded by surprise:",
                arm.arm.name()
            ));
            let token = |token: &Surprise| Token {
                text: format!("{}·", token.text),
                mass: (-token.surprise).exp(),
                detail: format!("{} nats", number(token.surprise)),
            };
            document.tokens(arm.example.iter().map(token).collect());
        }
        document.note(
            "Surprise is −log p before any mask. Brackets are 95% intervals, for these prompts.",
        );
        document
    }
}
