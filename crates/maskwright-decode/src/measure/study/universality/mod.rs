//! Whether different models converge on one distribution as a grammar tightens.
//!
//! All models read each output in step. Every step adds its whole KL divergence and entropy, and
//! not only the drawn token's term, so few outputs are needed.

mod ladder;
mod report;

use std::collections::HashSet;
use std::ops::Range;

use maskwright::{TokenId, Vocabulary};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::ladder::Rung;
pub use self::report::{UniversalityReport, UniversalityRow};
use super::{Study, Subject};
use crate::distribution::Distribution;
use crate::hypothesis::spell;
use crate::log_space::{entropy, log_sum};
use crate::measure::progress::Pulse;
use crate::measure::reading::Reader;
use crate::measure::require;
use crate::measure::walk::{Walk, Walker, stream};
use crate::{Error, ErrorKind, Result};

settings! {
    /// Settings for [`Universality`].
    UniversalityOptions {
        /// The text that every model continues, with no chat template.
        prompt: String = "The next line is the first line of my story.\n".into();
        /// The outputs of each model under each grammar.
        samples: usize = 16;
        /// The length at which an output is cut off.
        max_tokens: usize = 64;
        /// The seed of all random draws.
        seed: u64 = 0;
        /// How many outputs are generated in step.
        batch: usize = 42;
    }
}

/// One output of one model, read by them all. Its figures are sums over its steps, in nats.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UniversalityTrial {
    /// The index of its grammar.
    pub rung: usize,
    /// The index of the model that wrote it.
    pub source: usize,
    /// Its text.
    pub text: String,
    /// Whether it reached the token limit unfinished.
    pub cut_off: bool,
    /// Its steps, but for an ending that the grammar forced.
    pub tokens: usize,
    /// The steps at which the grammar left a choice of text.
    pub branching: usize,
    /// The source's log Z.
    pub log_z: f64,
    /// The source's entropy under the mask.
    pub entropy: f64,
    /// The logarithm of the number of ways to tokenise the text.
    pub log_tokenisations: f64,
    /// The KL divergence of each model from the source, both under the mask.
    pub divergences: Vec<f64>,
}

/// Several models under one ladder of tightening grammars.
pub struct Universality<'a> {
    subjects: Vec<Subject<'a>>,
    walkers: Vec<Walker<'a>>,
    ladder: Vec<Rung>,
    spellings: HashSet<&'a [u8]>,
    options: UniversalityOptions,
}

impl<'a> Universality<'a> {
    /// The models must share a tokenizer. Without a ladder, it runs on seven regexes of 16 bytes.
    pub fn new(
        subjects: &[Subject<'a>],
        ladder: Option<Vec<Rung>>,
        options: UniversalityOptions,
    ) -> Result<Self> {
        require(subjects.len() >= 2, "this study compares at least two models")?;
        require(
            options.samples.min(options.max_tokens) > 0,
            "a study needs at least one sample and one token",
        )?;
        subjects[1..].iter().try_for_each(|other| check_tokens(&subjects[0], other))?;
        let ladder = ladder.map_or_else(|| ladder::built_in(options.seed), Ok)?;
        require(!ladder.is_empty(), "a ladder needs at least one grammar")?;
        let vocabulary = subjects[0].model.vocabulary();
        let spellings = (0..vocabulary.size() as TokenId)
            .filter_map(|token| text_bytes(vocabulary, token))
            .collect();
        let walkers = subjects.iter().map(|subject| Walker::new(subject.model)).collect();
        Ok(Self { subjects: subjects.to_vec(), walkers, ladder, spellings, options })
    }

    /// Draws the next token of one output, given each model's walk with its distribution.
    fn step(
        &self,
        trial: &mut UniversalityTrial,
        reader: &mut Reader,
        walks: &mut [&mut Walk<Option<Distribution>>],
    ) -> Result<()> {
        let nexts: Option<Vec<_>> = walks.iter_mut().map(|walk| walk.notes.take()).collect();
        let Some(nexts) = nexts else {
            walks.iter_mut().for_each(|walk| walk.stopped = true);
            return Ok(());
        };
        let vocabulary = |index: usize| self.subjects[index].model.vocabulary();
        let outcomes: Vec<_> = nexts
            .iter()
            .enumerate()
            .map(|(index, next)| outcomes(next, vocabulary(index)))
            .collect();
        let own = &outcomes[trial.source];
        for (divergence, other) in trial.divergences.iter_mut().zip(&outcomes) {
            let terms = own.iter().zip(other).filter(|(own, _)| own.is_finite());
            *divergence += terms.map(|(own, other)| own.exp() * (own - other)).sum::<f64>();
        }
        let is_finite = trial.divergences.iter().all(|divergence| divergence.is_finite());
        require(
            is_finite,
            "one model rules out a token that another allows, so their KL is infinite",
        )?;
        trial.entropy += entropy(own.iter().copied());
        trial.log_z += nexts[trial.source].normalisers.mask;

        let token = nexts[trial.source].draw(&mut walks[trial.source].rng);
        trial.tokens += 1;
        if vocabulary(trial.source).is_eos(token) {
            trial.branching += 1;
            trial.cut_off = false;
            walks.iter_mut().for_each(|walk| walk.stopped = true);
            return Ok(());
        }
        trial.branching +=
            usize::from(reader.push(token)?.iter().any(|mark| !mark.forced && !mark.layout));
        walks.iter_mut().try_for_each(|walk| walk.push(token))?;
        // A forced ending adds no KL, and its Z would swamp those of a short output's other steps.
        if reader.matcher.is_complete() && reader.next_bytes(1)?.is_empty() {
            trial.cut_off = false;
            walks.iter_mut().for_each(|walk| walk.stopped = true);
        }
        Ok(())
    }

    fn log_tokenisations(&self, text: &[u8]) -> f64 {
        let mut ways = vec![0.0];
        for end in 1..=text.len() {
            let starts = (0..end).filter(|&start| self.spellings.contains(&text[start..end]));
            ways.push(log_sum(starts.map(|start| ways[start])));
        }
        ways[text.len()].max(0.0)
    }
}

fn text_bytes(vocabulary: &Vocabulary, token: TokenId) -> Option<&[u8]> {
    vocabulary
        .token_bytes(token)
        .filter(|_| !vocabulary.is_special(token) && !vocabulary.is_eos(token))
}

fn check_tokens(first: &Subject<'_>, other: &Subject<'_>) -> Result<()> {
    let (ours, theirs) = (first.model.vocabulary(), other.model.vocabulary());
    let size = ours.size().max(theirs.size()) as TokenId;
    let Some(token) = (0..size).find(|&token| text_bytes(ours, token) != text_bytes(theirs, token))
    else {
        return Ok(());
    };
    let message = format!(
        "{} and {} do not share a tokenizer (token {token} differs), so their steps cannot be compared",
        first.name, other.name
    );
    Err(Error::new(ErrorKind::InvalidInput, message))
}

/// The log-probability of ending, then of each token. Models may end with different tokens.
fn outcomes(next: &Distribution, vocabulary: &Vocabulary) -> Vec<f64> {
    let mut outcomes = vec![f64::NEG_INFINITY; vocabulary.size() + 1];
    for candidate in &next.candidates {
        match vocabulary.is_eos(candidate.token) {
            true => outcomes[0] = log_sum([outcomes[0], candidate.log_probability].into_iter()),
            false => outcomes[candidate.token as usize + 1] = candidate.log_probability,
        }
    }
    outcomes
}

impl Study for Universality<'_> {
    type Trial = UniversalityTrial;
    type Report = UniversalityReport;

    fn size(&self) -> usize {
        self.options.samples.saturating_mul(self.subjects.len() * self.ladder.len())
    }

    fn batch(&self) -> usize {
        self.options.batch
    }

    fn settings(&self) -> Value {
        let models: Vec<_> = self.subjects.iter().map(|subject| subject.name).collect();
        let ladder: Vec<_> = self.ladder.iter().map(|rung| &rung.name).collect();
        super::settings("universality", &self.options, json!({"models": models, "ladder": ladder}))
    }

    fn trials(&self, numbers: Range<usize>, pulse: Pulse<'_>) -> Result<Vec<UniversalityTrial>> {
        let models = self.subjects.len();
        let (mut trials, mut readers) = (Vec::new(), Vec::new());
        let mut walks: Vec<_> = self.walkers.iter().map(|_| Vec::new()).collect();
        for number in numbers {
            let (source, rung) = (number % models, number / models % self.ladder.len());
            let (grammar, divergences) = (&self.ladder[rung].grammar, vec![0.0; models]);
            trials.push(UniversalityTrial {
                rung,
                source,
                cut_off: true,
                divergences,
                ..Default::default()
            });
            readers.push(Reader::new(self.subjects[source].model.vocabulary(), grammar)?);
            for ((subject, walker), walks) in
                self.subjects.iter().zip(&self.walkers).zip(&mut walks)
            {
                let context = walker.read(&subject.prompter.text(&self.options.prompt)?, pulse)?;
                let rng = stream(self.options.seed, number);
                walks.push(
                    walker.start(context, self.options.max_tokens, rng, None).under(grammar)?,
                );
            }
        }
        while walks.iter().flatten().any(|walk| !walk.stopped) {
            for (walker, walks) in self.walkers.iter().zip(&mut walks) {
                pulse()?;
                walker.pass(walks, |walk, logits| {
                    walk.masked(logits).map(|next| walk.notes = Some(next))
                })?;
            }
            for (index, (trial, reader)) in trials.iter_mut().zip(&mut readers).enumerate() {
                self.step(
                    trial,
                    reader,
                    &mut walks.iter_mut().map(|walks| &mut walks[index]).collect::<Vec<_>>(),
                )?;
            }
        }
        for (trial, walk) in trials.iter_mut().zip(&walks[0]) {
            trial.text = walk.text();
            trial.log_tokenisations =
                self.log_tokenisations(&spell(self.subjects[0].model.vocabulary(), walk.output()));
        }
        Ok(trials)
    }

    fn report(&self, trials: &[UniversalityTrial]) -> UniversalityReport {
        UniversalityReport::new(
            self.subjects.iter().map(|subject| subject.name.into()).collect(),
            &self.ladder,
            trials,
        )
    }
}
