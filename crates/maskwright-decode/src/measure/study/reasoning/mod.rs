//! Accuracy against the number of free tokens that a model gets before the grammar locks.
//!
//! Decoding is greedy, so every lock continues a prefix of one free answer, and the locks differ
//! in nothing else.

mod answer;
mod report;

use std::ops::Range;

use maskwright::Grammar;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::report::{ReasoningReport, ReasoningRow};
use super::{Problem, Study, Subject};
use crate::measure::progress::Pulse;
use crate::measure::require;
use crate::measure::walk::{Walk, Walker, stream, text_of};
use crate::{DecodeOptions, Result};

const INSTRUCTION: &str = "Solve the problem step by step. Then give the final answer as JSON.";
const NUMBER_ANSWER: &str = r#"\{"answer": -?(0|[1-9]\d{0,14})(\.\d{1,6})?\}"#;
const TEXT_ANSWER: &str = r#"\{"answer": "[^"\\\x00-\x1f]{1,80}"\}"#;
/// Worked examples: a question, the steps, and the answer.
const EXAMPLES: [(&str, &str, u32); 3] = [
    (
        "I have 14 marbles. I win 5 more and then lose 3. How many marbles do I have now?",
        "After winning: 14 + 5 = 19. After losing: 19 - 3 = 16.",
        16,
    ),
    (
        "I have 4 jars with 6 olives in each. I get 11 more olives. How many olives do I have now?",
        "In the jars: 4 * 6 = 24. After getting more: 24 + 11 = 35.",
        35,
    ),
    (
        "I have 21 nails. I use 8 and then find 4 more. How many nails do I have now?",
        "After using: 21 - 8 = 13. After finding: 13 + 4 = 17.",
        17,
    ),
];

settings! {
    /// Settings for [`Reasoning`].
    ReasoningOptions {
        /// The numbers of free tokens after which the grammar locks. It locks sooner if the model
        /// stops, or opens a brace.
        locks: Vec<usize> = vec![0, 8, 16, 32, 64];
        /// The length at which the free answer is cut off; at least the largest lock.
        free_tokens: usize = 96;
        /// The token budget of the constrained answer.
        max_tokens: usize = 48;
        /// How many problems run in step.
        batch: usize = 30;
    }
}

/// One try at one problem.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The most free tokens before the lock, or `None` if there is no lock.
    pub lock: Option<usize>,
    /// All that the model wrote.
    pub text: String,
    /// The answer that was read from it.
    pub answer: Option<String>,
    /// Whether it ends with a text that the grammar allows.
    pub valid: bool,
    /// Whether the answer is right.
    pub correct: bool,
}

/// Every try at one problem.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReasoningTrial {
    /// What was asked.
    pub question: String,
    /// The right answer.
    pub expected: String,
    /// Without a lock.
    pub free: Attempt,
    /// With each lock.
    pub locked: Vec<Attempt>,
}

/// The reasoning tax: what a model loses when the grammar locks before it has worked a problem out.
pub struct Reasoning<'a> {
    subject: Subject<'a>,
    walker: Walker<'a>,
    grammar: Grammar,
    problems: Vec<Problem>,
    examples: Vec<Problem>,
    instruction: String,
    options: ReasoningOptions,
}

impl<'a> Reasoning<'a> {
    /// How many [`word_problems`](super::word_problems) make a study of full size.
    pub const PROBLEMS: usize = 300;

    /// Without a grammar, the answer is `{"answer": …}`, and worked examples show that form. With
    /// one, the questions must ask for its form.
    pub fn new(
        subject: Subject<'a>,
        grammar: Option<Grammar>,
        problems: Vec<Problem>,
        options: ReasoningOptions,
    ) -> Result<Self> {
        require(!problems.is_empty(), "a study needs at least one problem")?;
        require(options.free_tokens > 0, "the free answer needs at least one token")?;
        let fits = options.locks.iter().all(|&lock| lock <= options.free_tokens);
        require(fits, "no lock may come later than the free answer's last token")?;
        let is_numeric = problems.iter().all(|problem| answer::number(&problem.answer).is_some());
        let (mut examples, mut instruction) = (Vec::new(), String::new());
        if grammar.is_none() {
            instruction = format!("{INSTRUCTION}\n\n");
            examples.extend(EXAMPLES.map(|(question, steps, answer)| {
                let answer = if is_numeric { json!(answer) } else { json!(answer.to_string()) };
                Problem::new(
                    format!("{instruction}{question}"),
                    format!("{steps}\n{{\"answer\": {answer}}}"),
                )
            }));
        }
        let built_in = || Grammar::regex(if is_numeric { NUMBER_ANSWER } else { TEXT_ANSWER });
        let (grammar, walker) = (grammar.map_or_else(built_in, Ok)?, Walker::new(subject.model));
        Ok(Self { subject, walker, grammar, problems, examples, instruction, options })
    }

    /// The free answers. The model reads what their prompts have in common once.
    fn answer_freely(&self, problems: &[Problem], pulse: Pulse<'_>) -> Result<Vec<Walk<()>>> {
        let ask = |question: &str| {
            self.subject.ask(&self.examples, &format!("{}{question}", self.instruction))
        };
        let shared = self.walker.read(&ask("")?, pulse)?;
        let mut walks = Vec::new();
        for problem in problems {
            let (mut context, prompt) = (shared.clone(), ask(&problem.question)?);
            crate::decoder::check_prompt(self.subject.model, &prompt)?;
            context.become_tokens(&prompt);
            walks.push(self.walker.start(context, self.options.free_tokens, stream(0, 0), ()));
        }
        self.walker
            .finish(&mut walks, pulse, |walk, logits| walk.sample(logits, &greedy()).map(drop))?;
        Ok(walks)
    }

    /// A constrained walk after at most `lock` tokens of a free answer. Its note is their text.
    fn lock(&self, free: &Walk<()>, lock: usize) -> Result<Walk<String>> {
        let vocabulary = self.subject.model.vocabulary();
        let is_thought = |token: &&u32| {
            !vocabulary.is_eos(**token) && !text_of(vocabulary, &[**token]).contains('{')
        };
        let kept = free.output().iter().take(lock).take_while(is_thought).count();
        let (mut context, mut thought) =
            (free.sequence.clone(), text_of(vocabulary, &free.output()[..kept]));
        context.truncate(context.tokens().len() - free.output().len() + kept);
        let line_break = (0..vocabulary.size() as u32)
            .find(|&token| vocabulary.token_bytes(token) == Some(b"\n"));
        if let Some(token) = line_break.filter(|_| kept > 0 && !thought.ends_with('\n')) {
            context.extend(&[token]);
            thought.push('\n');
        }
        let mut walk = self
            .walker
            .start(context, self.options.max_tokens, stream(0, 0), thought)
            .on_time(&self.grammar)?;
        walk.fast_forward()?;
        Ok(walk)
    }
}

fn greedy() -> DecodeOptions {
    DecodeOptions::default().temperature(0.0)
}

impl Study for Reasoning<'_> {
    type Trial = ReasoningTrial;
    type Report = ReasoningReport;

    fn size(&self) -> usize {
        self.problems.len()
    }

    fn batch(&self) -> usize {
        self.options.batch
    }

    fn settings(&self) -> Value {
        let more = json!({"model": self.subject.name, "problems": self.problems, "examples": self.examples});
        super::settings("reasoning", &self.options, more)
    }

    fn trials(&self, numbers: Range<usize>, pulse: Pulse<'_>) -> Result<Vec<ReasoningTrial>> {
        let (problems, locks) =
            (self.problems.get(numbers).unwrap_or_default(), &self.options.locks);
        let free = self.answer_freely(problems, pulse)?;
        let locked = free.iter().flat_map(|free| locks.iter().map(|&lock| self.lock(free, lock)));
        let mut locked = locked.collect::<Result<Vec<_>>>()?;
        self.walker.finish(&mut locked, pulse, |walk, logits| {
            walk.sample(logits, &greedy())?;
            walk.fast_forward()
        })?;

        let mut locked = locked.iter();
        let mut trial = |(problem, free): (&Problem, &Walk<()>)| {
            let judge = |lock, thought: &str, reply: &str| {
                answer::judge(&self.grammar, problem, lock, thought, reply)
            };
            let attempts = locks
                .iter()
                .zip(&mut locked)
                .map(|(&lock, walk)| judge(Some(lock), &walk.notes, &walk.text()));
            Ok(ReasoningTrial {
                locked: attempts.collect::<Result<_>>()?,
                free: judge(None, "", &free.text())?,
                question: problem.question.clone(),
                expected: problem.answer.clone(),
            })
        };
        problems.iter().zip(&free).map(&mut trial).collect()
    }

    fn report(&self, trials: &[ReasoningTrial]) -> ReasoningReport {
        ReasoningReport::new(self.subject.name, &self.options.locks, trials)
    }
}
