//! `maskwright doctor`: finds where a grammar overrules the model, and says what to do.

use std::path::PathBuf;

use clap::Args;
use maskwright::Constraint;
use maskwright_chat::Answer;
use maskwright_decode::measure::{Comparison, Diagnosis, DoctorOptions, doctor};
use maskwright_decode::{DecodeOptions, Method};

use super::{ReportArguments, journal, progress, share, trial};
use crate::grammar::{GRAMMAR_FLAGS, GrammarArguments};
use crate::model::{Model, ModelArguments};
use crate::prompt::PromptArguments;
use crate::report::{Failure, Message, Result};
use crate::rows::{self, Answerer, PARALLEL, Row};
use crate::turn::{Request, TurnArguments};

/// The outputs for each prompt that show what the model wants when it is not shown an enum.
const UNLISTED_SAMPLES: u32 = 4;

#[derive(Args)]
#[command(mut_arg("prompt", |prompt| prompt.required(false).required_unless_present("prompts")))]
pub struct Arguments {
    /// A file with a prompt on each line. If its rows have gold answers, the advice is tried on them.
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

pub fn run(arguments: &Arguments) -> Result<()> {
    let rows = match &arguments.prompts {
        Some(path) => rows::read_all(path, false)?,
        None => vec![Row { prompt: arguments.prompt.text()?, ..Row::default() }],
    };
    // All the prompts are measured under one grammar, so a quote may come from any of them.
    let texts = Vec::from_iter(rows.iter().map(|row| row.prompt.clone()));
    let read =
        |grammar: &GrammarArguments| arguments.turn.read_for_rows(grammar, &texts.join("\n"));
    let (new, request) = read(&arguments.grammar)?;
    let old = arguments
        .against
        .as_ref()
        .map(|old| read(&arguments.grammar.with_source(old)))
        .transpose()?;
    if new.is_none() && request.turn.tools.is_none() {
        return Err(nothing_to_examine());
    }

    let model = arguments.model.load(arguments.grammar.flags.options.limits())?;
    let mut diagnosis =
        arguments.examine(&model, &request, &texts, arguments.samples, arguments.seed)?;
    let has_enum = |constraint: &Constraint| {
        let references = constraint.options.resources().map(|(_, text)| text.to_owned());
        references.chain([journal::source_text(constraint)]).any(|text| text.contains("\"enum\""))
    };
    if !arguments.prompt.hide_grammar && !arguments.prompt.raw && new.as_ref().is_some_and(has_enum)
    {
        let mut unlisted = request.clone();
        unlisted.turn.answer = unlisted.turn.answer.map(Answer::hidden);
        let samples = arguments.samples.min(UNLISTED_SAMPLES);
        diagnosis.add_missing_choices(
            arguments.examine(&model, &unlisted, &texts, samples, arguments.seed)?,
            &texts,
        );
    }
    let with_gold = Vec::from_iter(rows.into_iter().filter(|row| row.gold.is_some()));
    if !with_gold.is_empty() {
        let options = DecodeOptions::default().method(Method::Auto).temperature(0.0);
        let answerer = Answerer {
            model: &model,
            prompt: arguments.prompt.clone(),
            request,
            constraint: new,
            options: options.max_tokens(arguments.max_tokens),
            seed: arguments.seed,
            accepts_closed: false,
            parallel: PARALLEL,
        };
        trial::try_advice(&mut diagnosis, &answerer, &with_gold, arguments.max_tokens)?;
    }
    let worst = diagnosis.worst_mass();
    let shown = match old {
        None => arguments.report.show(&diagnosis),
        Some((_, request)) => {
            // The comparison's intervals are for independent samples.
            let seed = arguments.seed.wrapping_add(1);
            let before = arguments.examine(&model, &request, &texts, arguments.samples, seed)?;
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
    /// Prompts the model as `generate` would.
    fn examine(
        &self,
        model: &Model,
        request: &Request,
        texts: &[String],
        samples: u32,
        seed: u64,
    ) -> Result<Diagnosis> {
        let (mut prompts, mut grammar, mut request) = (Vec::new(), None, request.clone());
        if let Some(tools) = &mut request.turn.tools {
            tools.options.default_quote_source(&texts.join("\n"));
        }
        for text in texts {
            let prompt = self.prompt.prepare(text, &request, model)?;
            // Only the question differs between the prompts, so they all have the first's plan.
            if prompts.is_empty() {
                prompt.warn();
                grammar = prompt.plan.grammar;
            }
            prompts.push(prompt.tokens);
        }
        let grammar = grammar.ok_or_else(nothing_to_examine)?;
        let mut options = DoctorOptions::default();
        (options.samples, options.max_tokens) = (samples as usize, self.max_tokens);
        options.seed = seed;
        Ok(doctor(model, &grammar, &prompts, &options, progress("outputs"))?)
    }
}
