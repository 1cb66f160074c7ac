//! `maskwright eval`: how often the answers to a file of prompts are right.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use maskwright_decode::Method;
use maskwright_decode::measure::PairedEvaluation;

use super::ReportArguments;
use crate::decoding::{DecodingArguments, method_parser};
use crate::grammar::GrammarArguments;
use crate::model::ModelArguments;
use crate::prompt::PromptArguments;
use crate::report::{Failure, Message, Result};
use crate::rows::{self, Answerer, PARALLEL};
use crate::turn::TurnArguments;

#[derive(Args)]
#[command(mut_arg("prompt", |prompt| prompt.required(false).hide(true).conflicts_with("prompts")))]
#[command(mut_arg("samples", |flag| flag.hide(true).conflicts_with("prompts")))]
#[command(mut_arg("draft_model", |flag| flag.hide(true).conflicts_with("prompts")))]
pub struct Arguments {
    /// A `.jsonl` file of rows like {"prompt": …, "gold": …}.
    #[arg(long, value_name = "FILE")]
    prompts: PathBuf,
    /// The rows that are answered at once.
    #[arg(long, value_name = "N", default_value_t = PARALLEL)]
    parallel: NonZeroUsize,
    /// Exits with status 1 if less than this share of the fields is right.
    #[arg(long, value_name = "X", value_parser = super::share)]
    fail_below: Option<f64>,
    #[command(flatten)]
    against: Against,
    #[command(flatten)]
    prompt: PromptArguments,
    #[command(flatten)]
    grammar: GrammarArguments,
    #[command(flatten)]
    turn: TurnArguments,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    decoding: DecodingArguments,
    #[command(flatten)]
    report: ReportArguments,
}

/// How a second run differs. With none of these there is only one.
#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Comparison")]
struct Against {
    /// Another grammar of the same kind.
    #[arg(
        long,
        value_name = "OTHER",
        requires = "grammar",
        conflicts_with = "choice",
        allow_hyphen_values = true
    )]
    against: Option<String>,
    /// Another system message.
    #[arg(long, value_name = "TEXT", conflicts_with = "raw")]
    against_system: Option<String>,
    /// Other prompts, with the same gold answers in the same order.
    #[arg(long, value_name = "FILE")]
    against_prompts: Option<PathBuf>,
    /// Another method, with its default settings.
    #[arg(long, value_name = "METHOD", value_parser = method_parser())]
    against_method: Option<Method>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { against, decoding, grammar, prompt, .. } = arguments;
    let rows = rows::read_all(&arguments.prompts, true)?;
    let other_rows =
        against.against_prompts.as_deref().map(|path| rows::read_all(path, true)).transpose()?;
    let other_rows = other_rows.as_ref().unwrap_or(&rows);
    if !rows.iter().map(|row| &row.gold).eq(other_rows.iter().map(|row| &row.gold)) {
        return Err(Message::new(
            "the two files must have the same gold answers, in the same order",
        )
        .into());
    }
    let settings = decoding.settings(prompt.raw)?;
    let other_settings =
        against.against_method.map(|method| decoding.with_method(method).settings(prompt.raw));
    let other_settings = other_settings.transpose()?;
    let text = rows::sample_text(&rows);
    let (constraint, request) = arguments.turn.read_for_rows(grammar, &text)?;
    let other_grammar = against.against.as_ref().map(|source| grammar.with_source(source));
    let other_grammar =
        other_grammar.map(|other| arguments.turn.read_for_rows(&other, &text)).transpose()?;

    let this = Answerer {
        model: &arguments.model.load(grammar.flags.options.limits())?,
        prompt: prompt.clone(),
        request,
        constraint,
        options: settings.options,
        seed: settings.seed,
        accepts_closed: decoding.accept_closed,
        parallel: arguments.parallel,
    };
    this.prompt.prepare("", &this.request, this.model)?.warn();
    let evaluation = this.evaluate(&rows, |_| ())?;
    let accuracy = evaluation.accuracy.value;
    let shown = if *against == Against::default() {
        arguments.report.show(&evaluation)
    } else {
        let mut other = this.clone();
        other.options = other_settings.map_or(other.options, |settings| settings.options);
        other.prompt.system = against.against_system.clone().or(other.prompt.system);
        if let Some(read) = other_grammar {
            (other.constraint, other.request) = read;
        }
        arguments
            .report
            .show(&PairedEvaluation::new(evaluation, other.evaluate(other_rows, |_| ())?))
    };
    match arguments.fail_below {
        Some(least) if accuracy < least => {
            let message = format!("{accuracy:.3} of the fields are right, which is below {least}");
            Err(Failure::Mismatch(Message::new(message).into()))
        }
        _ => shown,
    }
}
