//! `maskwright generate`: decodes a model under a grammar, and prints the output as it comes.

use std::io::{Write, stdout};
use std::ops::ControlFlow;

use clap::Args;
use maskwright_decode::{Decoder, ErrorKind, Finish, Method, Output};

use crate::decoding::DecodingArguments;
use crate::grammar::GrammarArguments;
use crate::measure::trace::TraceArguments;
use crate::model::ModelArguments;
use crate::printer::Printer;
use crate::prompt::{self, Prompt, PromptArguments};
use crate::report::{Failure, Message, Result, say};
use crate::turn::TurnArguments;

#[derive(Args)]
pub struct Arguments {
    /// Prints each output as a line of JSON, with its statistics.
    #[arg(long)]
    json: bool,
    /// Prints all that the model would read, and stops.
    #[arg(long, help_heading = "Prompt")]
    print_prompt: bool,
    #[command(flatten)]
    trace: TraceArguments,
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
}

pub fn run(arguments: &Arguments) -> Result<()> {
    // Whatever can be refused without a model is, before one is downloaded.
    let decoding = &arguments.decoding;
    let (options, seed) = decoding.options(arguments.prompt.raw)?;
    if arguments.turn.think.is_some_and(|thought| thought as usize >= decoding.max_tokens) {
        let message = Message::new("the thought could use up all the tokens of the output");
        return Err(message.help("raise --max-tokens above --think, since it counts both").into());
    }
    let compiled = arguments.grammar.compile()?;
    let request = arguments.turn.read(compiled.as_ref(), &arguments.grammar.flags.options)?;
    let question = arguments.prompt.text()?;

    let load = |name: &str| arguments.model.load(name, arguments.grammar.flags.options.limits());
    let model = load(&arguments.model.model)?;
    let prompt = arguments.prompt.prepare(&question, &request, &model)?;
    prompt.warn();
    if arguments.print_prompt {
        return print_prompt(&prompt, arguments.json);
    }
    let draft_model = decoding.draft_model.as_deref().map(load).transpose()?;
    let (plan, options) = (&prompt.plan, options.trace(arguments.trace.is_on));
    let mut decoder = Decoder::new(&model, plan.grammar.as_ref(), &prompt.tokens, &options)?;
    if let Some(draft_model) = &draft_model {
        decoder = decoder.with_draft_model(draft_model)?;
    }
    if !arguments.prompt.raw {
        decoder =
            decoder.with_draft_context(|draft| prompt::after_draft(&model, &plan.chat, draft));
    }

    let mut outputs = Vec::new();
    for _ in 0..decoding.samples {
        let mut printer = Printer::new(plan, request.turn.tools.is_some(), arguments.json);
        let mut written = Ok(());
        let output = decoder.sample_streaming(|bytes| {
            written = printer.stream(bytes);
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        written?;
        let output = match output {
            Err(error) if error.kind() == ErrorKind::Exhausted => {
                say(format_args!("note: {error}"));
                break;
            }
            output => output?,
        };
        printer.finish(&output)?;
        if decoding.method() == Method::Exact && !output.exact {
            say(
                "note: this output is valid but not an exact sample; raise --max-attempts, or use smc",
            );
        }
        outputs.push(output);
    }
    arguments.trace.show(&outputs, &model, arguments.json)?;
    say(summary(&outputs, seed));
    report_token_limit(&outputs, plan.grammar.is_some(), decoding.accept_closed)
}

fn print_prompt(Prompt { text, tokens, .. }: &Prompt, json: bool) -> Result<()> {
    match json {
        true => writeln!(stdout(), "{}", serde_json::json!({"prompt": text, "tokens": tokens}))?,
        false => write!(stdout(), "{text}")?,
    }
    Ok(stdout().flush()?)
}

/// Fails if the limit changed a constrained output, since a script would take that for an answer.
fn report_token_limit(outputs: &[Output], has_grammar: bool, accepts_closed: bool) -> Result<()> {
    let mut failures = Vec::new();
    for (number, output) in (1..).zip(outputs) {
        let (fate, is_accepted) = match output.finish {
            Finish::Closed => ("closed early: data may be missing or invented", accepts_closed),
            Finish::Length => ("cut off", false),
            _ => continue,
        };
        let name =
            if outputs.len() == 1 { "the output".into() } else { format!("output {number}") };
        let report = format!("{name} reached the token limit and was {fate}");
        if is_accepted || !has_grammar {
            say(format_args!("note: {report}"));
        } else {
            failures.push(report);
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    let mut message = Message::new(failures.join("\n")).help("raise --max-tokens");
    if outputs.iter().any(|output| output.finish == Finish::Closed) {
        message = message.help("if any valid text will do, pass --accept-closed");
    }
    Err(Failure::TokenLimit(message.into()))
}

fn summary(outputs: &[Output], seed: Option<u64>) -> String {
    let statistics = || outputs.iter().map(|output| &output.statistics);
    let tokens: usize = outputs.iter().map(|output| output.tokens.len()).sum();
    let seconds: f64 = statistics().map(|statistics| statistics.seconds).sum();
    let masks: f64 = statistics().map(|statistics| statistics.mask_seconds).sum();
    let mut parts = vec![
        format!("{tokens} tokens in {seconds:.2} s ({:.1} tokens/s)", tokens as f64 / seconds),
        format!("masks took {:.2}% of the time", 100.0 * masks / seconds),
    ];
    let drafted: usize = statistics().filter_map(|statistics| statistics.drafted).sum();
    if drafted > 0 {
        let accepted: usize =
            statistics().filter_map(|statistics| statistics.drafts_accepted).sum();
        parts.push(format!("{accepted} of {drafted} drafts accepted"));
    }
    if let Some((lower, upper)) = statistics().next_back().and_then(|last| last.log_valid_bounds) {
        let attempts: usize = statistics().filter_map(|statistics| statistics.attempts).sum();
        parts.push(format!("{attempts} attempts"));
        parts.push(format!("P(valid) from {} to {}", scientific(lower), scientific(upper)));
    }
    let estimates: Vec<_> =
        statistics().filter_map(|statistics| statistics.log_valid_estimate).collect();
    if let Some(largest) = estimates.iter().copied().reduce(f64::max) {
        let sum: f64 = estimates.iter().map(|estimate| (estimate - largest).exp()).sum();
        let mean = largest + (sum / estimates.len() as f64).ln();
        parts.push(format!("P(valid) about {}", scientific(mean)));
    }
    parts.extend(seed.map(|seed| format!("seed {seed}")));
    parts.join("; ")
}

/// Writes `exp(logarithm)`, even if it is too small for a float.
fn scientific(logarithm: f64) -> String {
    if !logarithm.is_finite() {
        return "0".into();
    }
    let decimal = logarithm / std::f64::consts::LN_10;
    format!("{:.2}e{}", 10_f64.powf(decimal - decimal.floor()), decimal.floor())
}
