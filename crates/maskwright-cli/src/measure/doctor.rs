//! `maskwright doctor`: finds where a grammar overrules the model, and says what to do.

use std::path::PathBuf;

use clap::Args;
use maskwright_decode::measure::{Comparison, Diagnosis, DoctorOptions, doctor};
use maskwright_model::Model;

use super::{ReportArguments, progress, read_prompts};
use crate::grammar::{Compiled, GRAMMAR_FLAGS, GrammarArguments};
use crate::model::ModelArguments;
use crate::prompt::PromptArguments;
use crate::report::{Failure, Message, Result};
use crate::turn::{Request, TurnArguments};

#[derive(Args)]
#[command(mut_arg("prompt", |prompt| prompt.required(false).required_unless_present("prompts")))]
pub struct Arguments {
    /// A file with a prompt on each line, or a `.jsonl` file of JSON strings.
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompts: Option<PathBuf>,
    /// An older version of the grammar, of the same kind, to compare it with.
    #[arg(
        long,
        value_name = "OLD",
        requires = "grammar",
        conflicts_with = "choice",
        allow_hyphen_values = true
    )]
    against: Option<String>,
    /// Exits with status 1 if a place keeps less than this share of the model's mass.
    #[arg(long, value_name = "X", value_parser = share)]
    fail_below: Option<f64>,
    /// The outputs drawn for each prompt.
    #[arg(short = 'n', long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(2..))]
    samples: u32,
    /// The token budget of each output.
    #[arg(long, value_name = "N", default_value_t = DoctorOptions::default().max_tokens)]
    max_tokens: usize,
    /// The seed of all random draws.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    prompt: PromptArguments,
    #[command(flatten)]
    grammar: GrammarArguments,
    #[command(flatten)]
    turn: TurnArguments,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    report: ReportArguments,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be from 0 to 1")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let new = arguments.grammar.compile()?;
    let old = arguments.against.as_ref().map(|old| arguments.grammar.with_source(old).compile());
    let old = old.transpose()?.flatten();
    let request = arguments.request(new.as_ref())?;
    if new.is_none() && request.turn.tools.is_none() {
        return Err(nothing_to_examine());
    }
    let texts = match &arguments.prompts {
        Some(path) => read_prompts(path)?,
        None => vec![arguments.prompt.text()?],
    };

    let model =
        arguments.model.load(&arguments.model.model, arguments.grammar.flags.options.limits())?;
    let diagnosis = arguments.examine(&model, &request, &texts, arguments.seed)?;
    let worst = diagnosis.worst_mass();
    let shown = match old.as_ref() {
        None => arguments.report.show(&diagnosis),
        old => {
            // The comparison's intervals are for independent samples.
            let (request, seed) = (arguments.request(old)?, arguments.seed.wrapping_add(1));
            let before = arguments.examine(&model, &request, &texts, seed)?;
            arguments.report.show(&Comparison::new(before, diagnosis))
        }
    };
    match arguments.fail_below {
        Some(least) if worst < least => {
            let message = format!(
                "the worst place keeps {worst:.3} of the model's mass, which is below {least}"
            );
            Err(Failure::Mismatch(Message::new(message).into()))
        }
        _ => shown,
    }
}

fn nothing_to_examine() -> Failure {
    let message = Message::new("there is no grammar to examine");
    message.help(GRAMMAR_FLAGS).into()
}

impl Arguments {
    fn request(&self, answer: Option<&Compiled>) -> Result<Request> {
        self.turn.read(answer, &self.grammar.flags.options)
    }

    /// Prompts the model as `generate` would.
    fn examine(
        &self,
        model: &Model,
        request: &Request,
        texts: &[String],
        seed: u64,
    ) -> Result<Diagnosis> {
        let (mut prompts, mut grammar) = (Vec::new(), None);
        for text in texts {
            let prompt = self.prompt.prepare(text, request, model)?;
            // Only the question differs between the prompts, so they all have the first's plan.
            if prompts.is_empty() {
                prompt.warn();
                grammar = prompt.plan.grammar;
            }
            prompts.push(prompt.tokens);
        }
        let grammar = grammar.ok_or_else(nothing_to_examine)?;
        let mut options = DoctorOptions::default();
        (options.samples, options.max_tokens) = (self.samples as usize, self.max_tokens);
        options.seed = seed;
        Ok(doctor(model, &grammar, &prompts, &options, progress("outputs"))?)
    }
}
