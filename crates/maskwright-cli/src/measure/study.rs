//! `maskwright study`: runs one of five experiments, on the built-in task or on the user's.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Subcommand};
use maskwright_decode::measure::study::{
    Methods, MethodsOptions, Reasoning, ReasoningOptions, Rung, Study, Subject, Task, Tokenizer,
    TokenizerOptions, Universality, UniversalityOptions, Validity, ValidityOptions, word_problems,
};

use super::{ReportArguments, journal, progress};
use crate::grammar::{Compiled, GrammarArguments};
use crate::model::{Model, ModelArguments};
use crate::report::{Message, Result};
use crate::rows::{self, read_json_lines};

const LARGEST_STUDY: u64 = 1_000_000;
/// Three models that share a tokenizer.
const FAMILY: [&str; 3] = [
    "HuggingFaceTB/SmolLM2-135M",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
];

#[derive(Subcommand)]
pub enum Arguments {
    /// The valid rate of a bare prompt, a stern prompt and the constraint [size: 500 requests each].
    Validity {
        /// Examples for the stern prompt, as lines of {"question": …, "answer": …} [default: the model writes them].
        #[arg(long, value_name = "FILE", requires = "grammar")]
        examples: Option<PathBuf>,
        /// The temperature.
        #[arg(long, value_name = "T", default_value_t = ValidityOptions::default().temperature)]
        temperature: f64,
        #[command(flatten)]
        shared: OnPrompts,
    },
    /// The model's surprise under token-aware and under naive masks [size: 100 outputs each].
    Tokenizer {
        /// The temperature.
        #[arg(long, value_name = "T", default_value_t = TokenizerOptions::default().temperature)]
        temperature: f64,
        #[command(flatten)]
        shared: OnPrompts,
    },
    /// Accuracy against the free tokens before the grammar locks [size: 300 problems].
    Reasoning {
        /// Lines of {"question": …, "answer": …} [default: generated word problems].
        #[arg(long, value_name = "FILE")]
        problems: Option<PathBuf>,
        /// The numbers of free tokens to try.
        #[arg(long, value_name = "N,…", value_delimiter = ',', default_values_t = ReasoningOptions::default().locks)]
        locks: Vec<usize>,
        /// The length at which the free answer is cut off.
        #[arg(long, value_name = "N", default_value_t = ReasoningOptions::default().free_tokens)]
        free_tokens: usize,
        #[command(flatten)]
        shared: OnGrammar,
    },
    /// Each sampler's distance from the exact conditional, and the cascade [size: 200 outputs each].
    Methods {
        /// The outputs that are forked for the cascade.
        #[arg(long, value_name = "N", default_value_t = MethodsOptions::default().pairs)]
        pairs: usize,
        #[command(flatten)]
        shared: OnPrompts,
    },
    /// Whether models converge as a grammar tightens [size: 16 outputs a model and grammar].
    Universality(OnLadder),
}

#[derive(Args)]
#[command(mut_arg("model", |model| model.hide(true)))]
pub struct OnLadder {
    /// Models that share a tokenizer.
    #[arg(long, value_name = "MODEL,…", value_delimiter = ',', default_values_t = FAMILY.map(String::from))]
    models: Vec<String>,
    /// One more grammar of the ladder: a regex, or a file of the kind that the first is [default: seven regexes].
    #[arg(long, value_name = "GRAMMAR", allow_hyphen_values = true)]
    rung: Vec<String>,
    /// The text that the models continue.
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    grammar: GrammarArguments,
}

#[derive(Args)]
pub struct Common {
    /// The size of the study.
    #[arg(short = 'n', long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=LARGEST_STUDY))]
    size: Option<usize>,
    /// The most tokens in an output.
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// The seed of all random draws.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Keeps each finished trial in this file, and goes on from those that it holds.
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    report: ReportArguments,
}

#[derive(Args)]
pub struct OnGrammar {
    /// Leaves the grammar out of the prompts.
    #[arg(long, requires = "grammar")]
    hide_grammar: bool,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    grammar: GrammarArguments,
}

#[derive(Args)]
pub struct OnPrompts {
    /// With a grammar of your own: what to ask the model.
    #[arg(requires = "grammar")]
    prompt: Option<String>,
    /// Or a file with a prompt on each line, or a `.jsonl` file of JSON strings.
    #[arg(long, value_name = "FILE", requires = "grammar", conflicts_with = "prompt")]
    prompts: Option<PathBuf>,
    #[command(flatten)]
    on: OnGrammar,
}

impl Common {
    fn subject<'a>(&'a self, model: &'a Model) -> Subject<'a> {
        Subject::new(&self.model.model, model, model)
    }

    /// `grammar` describes the user's grammar, so that a journal of another is refused.
    fn run(&self, study: &impl Study, grammar: &str) -> Result<()> {
        let (context, trials) = (format!("{:?} {grammar}", self.model.precision), &mut Vec::new());
        self.report.show(&match &self.journal {
            Some(path) => study.resume(path, &context, trials, progress("trials"))?,
            None => study.run(trials, progress("trials"))?,
        })
    }
}

impl OnGrammar {
    fn load(&self) -> Result<Model> {
        self.common.model.load(self.grammar.flags.options.limits())
    }

    /// The user's grammar, if any, and its description.
    fn compile(&self) -> Result<(Option<Compiled>, String)> {
        let grammar = journal::resumed(self.common.journal.as_deref(), &self.grammar)?;
        let constraint = grammar.compile()?;
        let description = constraint.as_ref().map(|found| journal::describe(&grammar.flags, found));
        Ok((constraint, description.unwrap_or_default()))
    }

    fn request(&self, prompt: &str, constraint: &Compiled) -> String {
        if self.hide_grammar {
            prompt.into()
        } else {
            format!("{prompt}\n\n{}", journal::instruction(constraint))
        }
    }
}

impl OnPrompts {
    /// The user's task, if any, and the description of its grammar.
    fn task(&self) -> Result<(Option<Task>, String)> {
        let (constraint, description) = self.on.compile()?;
        let Some(mut constraint) = constraint else { return Ok((None, description)) };
        let prompts = match (&self.prompt, &self.prompts) {
            (Some(prompt), _) => vec![prompt.clone()],
            (_, Some(path)) => {
                rows::read_all(path, false)?.into_iter().map(|row| row.prompt).collect()
            }
            _ => return Err(Message::new("your grammar needs a prompt, or --prompts").into()),
        };
        let prompts = prompts.iter().map(|prompt| self.on.request(prompt, &constraint)).collect();
        let mut task = Task::new(constraint.grammar, prompts);
        if let Some(schema) = &mut constraint.schema {
            (_, task.judge) = schema.compile(&self.on.grammar.flags.in_any_spelling()?.options)?;
        }
        Ok((Some(task), description))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    match arguments {
        Arguments::Validity { examples, temperature, shared } => {
            validity(examples.as_ref(), *temperature, shared)
        }
        Arguments::Tokenizer { temperature, shared } => tokenizer(*temperature, shared),
        Arguments::Reasoning { problems, locks, free_tokens, shared } => {
            let mut options = ReasoningOptions::default();
            (options.locks, options.free_tokens) = (locks.clone(), *free_tokens);
            reasoning(problems.as_ref(), options, shared)
        }
        Arguments::Methods { pairs, shared } => methods(*pairs, shared),
        Arguments::Universality(arguments) => universality(arguments),
    }
}

fn validity(examples: Option<&PathBuf>, temperature: f64, shared: &OnPrompts) -> Result<()> {
    let ((mut task, description), common) = (shared.task()?, &shared.on.common);
    if let (Some(task), Some(path)) = (&mut task, examples) {
        task.examples = read_json_lines(path)?;
    }
    let mut options = ValidityOptions::default();
    options.requests = common.size.unwrap_or(options.requests);
    options.max_tokens = common.max_tokens.unwrap_or(options.max_tokens);
    (options.temperature, options.seed) = (temperature, common.seed);
    common.run(&Validity::new(common.subject(&shared.on.load()?), task, options)?, &description)
}

fn tokenizer(temperature: f64, shared: &OnPrompts) -> Result<()> {
    let ((task, description), common) = (shared.task()?, &shared.on.common);
    let mut options = TokenizerOptions::default();
    options.samples = common.size.unwrap_or(options.samples);
    options.max_tokens = common.max_tokens.unwrap_or(options.max_tokens);
    (options.temperature, options.seed) = (temperature, common.seed);
    common.run(&Tokenizer::new(common.subject(&shared.on.load()?), task, options)?, &description)
}

fn reasoning(
    path: Option<&PathBuf>,
    mut options: ReasoningOptions,
    shared: &OnGrammar,
) -> Result<()> {
    let ((constraint, description), common) = (shared.compile()?, &shared.common);
    let mut problems = match path {
        Some(path) => read_json_lines(path)?,
        None => word_problems(common.size.unwrap_or(Reasoning::PROBLEMS), common.seed),
    };
    problems.truncate(common.size.unwrap_or(usize::MAX));
    if let Some(constraint) = &constraint {
        problems
            .iter_mut()
            .for_each(|problem| problem.question = shared.request(&problem.question, constraint));
    }
    options.max_tokens = common.max_tokens.unwrap_or(options.max_tokens);
    let grammar = constraint.map(|constraint| constraint.grammar);
    common.run(
        &Reasoning::new(common.subject(&shared.load()?), grammar, problems, options)?,
        &description,
    )
}

fn methods(pairs: usize, shared: &OnPrompts) -> Result<()> {
    let ((task, description), common) = (shared.task()?, &shared.on.common);
    let mut options = MethodsOptions::default();
    options.samples = common.size.unwrap_or(options.samples);
    options.max_tokens = common.max_tokens.unwrap_or(options.max_tokens);
    options.cascade_tokens = common.max_tokens.unwrap_or(options.cascade_tokens);
    (options.pairs, options.seed) = (pairs, common.seed);
    common.run(&Methods::new(common.subject(&shared.on.load()?), task, options)?, &description)
}

fn universality(arguments: &OnLadder) -> Result<()> {
    let OnLadder { models: names, rung, prompt, common, grammar: first } = arguments;
    let first = &journal::resumed(common.journal.as_deref(), first)?;
    let others: Vec<_> = rung.iter().map(|source| first.with_source(source)).collect();
    let (mut ladder, mut description) = (Vec::new(), String::new());
    for grammar in [first].into_iter().chain(&others) {
        if let Some(constraint) = grammar.compile()? {
            description += &journal::describe(&grammar.flags, &constraint);
            ladder.push(Rung::new(grammar.name(), constraint.grammar));
        }
    }
    let ladder = Some(ladder).filter(|ladder| !ladder.is_empty());
    let mut options = UniversalityOptions::default();
    options.samples = common.size.unwrap_or(options.samples);
    options.max_tokens = common.max_tokens.unwrap_or(options.max_tokens);
    (options.prompt, options.seed) = (prompt.clone().unwrap_or(options.prompt), common.seed);
    let load = |name: &String| common.model.load_named(name, first.flags.options.limits());
    let models = names.iter().map(load).collect::<Result<Vec<_>>>()?;
    let subjects: Vec<_> =
        names.iter().zip(&models).map(|(name, model)| Subject::new(name, model, model)).collect();
    common.run(&Universality::new(&subjects, ladder, options)?, &description)
}
