//! `maskwright pressure`: the pressure of a model under a constraint, or a grammar's own entropy.

use std::path::PathBuf;

use clap::Args;
use maskwright_decode::measure::{MaxEntropy, PressureOptions, exact_pressure, pressure};

use super::{ReportArguments, ngram, progress};
use crate::grammar::GrammarArguments;
use crate::model::ModelArguments;
use crate::prompt::PromptArguments;
use crate::report::{Message, Result};
use crate::turn::Request;

/// The curve has this many steps.
const STEPS: u32 = 20;
const UNIFORM_SAMPLES: usize = 5;

#[derive(Args)]
#[command(mut_arg("prompt", |prompt| prompt.required(false).required_unless_present_any(["ngram", "entropy"])))]
pub struct Arguments {
    /// Works the pressure out exactly, for the n-gram model in this file.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["prompt", "samples", "max_tokens", "seed"])]
    ngram: Option<PathBuf>,
    /// Shows the entropy of a regex or a choice, and draws uniform texts. Needs no model.
    #[arg(long, requires = "grammar", conflicts_with_all = ["prompt", "ngram", "max_tokens", "max_beta", "temperature", "top_k", "top_p", "min_p"])]
    entropy: bool,
    /// With --entropy: the length of the texts, in bytes [default: 16, or the nearest that the grammar has].
    #[arg(long, value_name = "BYTES", requires = "entropy")]
    length: Option<usize>,
    /// The outputs drawn [default: 64, or 5 with --entropy].
    #[arg(short = 'n', long, value_name = "N")]
    samples: Option<usize>,
    /// A grammar's token budget, or else the length at which outputs are cut.
    #[arg(long, value_name = "N", default_value_t = PressureOptions::default().max_tokens)]
    max_tokens: usize,
    /// The end of the curve, which starts at 0.
    #[arg(long, value_name = "BETA", default_value_t = 2.0)]
    max_beta: f64,
    /// The temperature, above 0.
    #[arg(long, value_name = "T", default_value_t = 1.0)]
    temperature: f64,
    /// Keeps this many of the likeliest allowed tokens; 0 keeps all.
    #[arg(long, value_name = "K", default_value_t = 0)]
    top_k: usize,
    /// Keeps the fewest likeliest allowed tokens that hold this much probability.
    #[arg(long, value_name = "P", default_value_t = 1.0)]
    top_p: f64,
    /// Keeps allowed tokens at least this fraction as likely as the likeliest.
    #[arg(long, value_name = "P", default_value_t = 0.0)]
    min_p: f64,
    /// The seed of all random draws.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    prompt: PromptArguments,
    #[command(flatten)]
    grammar: GrammarArguments,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    report: ReportArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let question = arguments.prompt.text()?;
    let compiled = arguments.grammar.quoting(&question).compile()?;
    let grammar = compiled.as_ref().map(|compiled| &compiled.grammar);
    if let Some(grammar) = grammar.filter(|_| arguments.entropy) {
        let counts = MaxEntropy::new(grammar)?;
        let length = arguments.length.unwrap_or_else(|| counts.length_near(16));
        let samples = arguments.samples.unwrap_or(UNIFORM_SAMPLES);
        return arguments.report.show(&counts.measure(length, samples, arguments.seed)?);
    }

    let Arguments { temperature, top_k, top_p, min_p, .. } = *arguments;
    if grammar.is_none() && (temperature, top_k, top_p, min_p) == (1.0, 0, 1.0, 0.0) {
        let message = Message::new("nothing constrains the model, so its pressure is 0");
        return Err(message
            .help("name a grammar, or pass --top-k, --top-p, --min-p or --temperature")
            .into());
    }
    let mut options = PressureOptions::default();
    options.betas =
        (0..=STEPS).map(|step| arguments.max_beta * f64::from(step) / f64::from(STEPS)).collect();
    (options.temperature, options.top_k, options.top_p, options.min_p) =
        (temperature, top_k, top_p, min_p);
    (options.max_tokens, options.seed) = (arguments.max_tokens, arguments.seed);
    options.samples = arguments.samples.unwrap_or(options.samples);
    let curve = if let Some(path) = &arguments.ngram {
        let (model, prompt) = ngram::read(path)?;
        exact_pressure(&model, grammar, &prompt, &options)?
    } else {
        let model = arguments.model.load(arguments.grammar.flags.options.limits())?;
        let prompt =
            arguments.prompt.prepare(&question, &Request::of(compiled.as_ref()), &model)?;
        pressure(
            &model,
            prompt.plan.grammar.as_ref(),
            &prompt.tokens,
            &options,
            progress("outputs"),
        )?
    };
    arguments.report.show(&curve)
}
