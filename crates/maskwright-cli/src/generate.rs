//! `maskwright generate`: decodes a model under a grammar, and prints the output as it comes.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::Args;
use maskwright::Constraint;
use maskwright_decode::{ErrorKind, Finish, Method, Output};
use serde_json::{Value, json};

use crate::decoding::{DecodingArguments, Settings};
use crate::grammar::GrammarArguments;
use crate::measure::journal;
use crate::measure::trace::TraceArguments;
use crate::model::ModelArguments;
use crate::printer::{Parts, Printer};
use crate::prompt::{Prompt, PromptArguments};
use crate::report::{Failure, Message, Result, say};
use crate::rows::{self, Answerer, PARALLEL, Results};
use crate::turn::{Request, TurnArguments};

#[derive(Args)]
#[command(mut_arg("prompt", |prompt| prompt.required(false).required_unless_present("prompts")))]
pub struct Arguments {
    /// Answers each line of a file. In a `.jsonl` file it is a string, or like {"id": …, "prompt": …}.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["prompt", "samples", "draft_model", "print_prompt", "is_on"])]
    prompts: Option<PathBuf>,
    /// With --prompts: writes the answers here, after those that an earlier run left.
    #[arg(short, long, value_name = "FILE", requires = "prompts", conflicts_with = "prompt")]
    output: Option<PathBuf>,
    /// With --prompts: the rows that are answered at once [default: 8].
    #[arg(long, value_name = "N", requires = "prompts", conflicts_with = "prompt")]
    parallel: Option<NonZeroUsize>,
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
    let settings = decoding.settings(arguments.prompt.raw)?;
    if arguments.turn.think.is_some_and(|thought| thought as usize >= decoding.max_tokens) {
        let message = Message::new("the thought could use up all the tokens of the output");
        return Err(message.help("raise --max-tokens above --think, since it counts both").into());
    }
    match &arguments.prompts {
        Some(path) => answer_file(arguments, path, settings),
        None => answer_prompt(arguments, settings),
    }
}

fn answer_file(arguments: &Arguments, path: &Path, settings: Settings) -> Result<()> {
    let (_, rows) = rows::read(path)?;
    let (constraint, request) =
        arguments.turn.read_for_rows(&arguments.grammar, &rows::sample_text(&rows))?;
    let description = arguments.describe(constraint.as_ref(), &request);
    let resources = constraint.iter().flat_map(|constraint| constraint.options.resources());
    let references = Vec::from_iter(resources.map(|(_, text)| text));
    let mut results = Results::open(arguments.output.as_deref(), description, &references, &rows)?;
    if results.done > 0 {
        say(format_args!("{} of {} rows are answered already", results.done, rows.len()));
    }
    if results.done < rows.len() {
        let answerer = Answerer {
            model: &arguments.model.load(arguments.grammar.flags.options.limits())?,
            prompt: arguments.prompt.clone(),
            request,
            constraint,
            options: settings.options,
            seed: settings.seed,
            accepts_closed: arguments.decoding.accept_closed,
            parallel: arguments.parallel.unwrap_or(PARALLEL),
        };
        // What would fail every row is said once.
        answerer.prompt.prepare("", &answerer.request, answerer.model)?.warn();
        answerer.answer_all(&rows[results.done..], |row, answer| results.write(row, &answer))?;
    }
    let message = Message::new(format!(
        "{} of {} rows failed; each has an `error`",
        results.failed,
        rows.len()
    ));
    match results.failed {
        0 => Ok(()),
        failed if failed == results.over_limit => {
            Err(Failure::TokenLimit(message.help("raise --max-tokens").into()))
        }
        _ => Err(message.into()),
    }
}

impl Arguments {
    /// All that the answers to a file depend on, but for its rows. A file of answers resumes only
    /// if this is unchanged, so a flag that is not given must add nothing to it.
    fn describe(&self, constraint: Option<&Constraint>, request: &Request) -> String {
        let others = json!({
            "model": self.model.model,
            "precision": self.model.precision.map(|precision| format!("{precision:?}")),
            "method": self.decoding.method().name(),
            "system": self.prompt.system,
            "raw": self.prompt.raw,
            "hide_grammar": self.prompt.hide_grammar,
            "grammar": constraint.map(journal::source_text),
            "options": self.grammar.flags.given_options(),
            "tools": request.turn.tools.as_ref().map(|tools| &tools.json),
        });
        let groups = [others, json!(self.decoding), json!(self.turn)];
        let flags = groups.iter().flat_map(|group| group.as_object().into_iter().flatten());
        let given = flags.filter(|(_, value)| !matches!(value, Value::Null | Value::Bool(false)));
        json!(BTreeMap::from_iter(given)).to_string()
    }
}

fn answer_prompt(arguments: &Arguments, settings: Settings) -> Result<()> {
    let (decoding, question) = (&arguments.decoding, arguments.prompt.text()?);
    let (_, request) = arguments.turn.read_for(&arguments.grammar, &question)?;

    let load =
        |name: &str| arguments.model.load_named(name, arguments.grammar.flags.options.limits());
    let model = load(&arguments.model.model)?;
    let prompt = arguments.prompt.prepare(&question, &request, &model)?;
    prompt.warn();
    if arguments.print_prompt {
        return print_prompt(&prompt, arguments.json);
    }
    let draft_model = decoding.draft_model.as_deref().map(load).transpose()?;
    let (plan, options) = (&prompt.plan, settings.options.trace(arguments.trace.is_on));
    let mut decoder = prompt.decoder(&model, &model, &options)?;
    if let Some(draft_model) = &draft_model {
        decoder = decoder.with_draft_model(draft_model)?;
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
        printer.finish(&output, &Parts::new(plan, &output, &model))?;
        if decoding.method() == Method::Exact && !output.exact {
            say(
                "note: this output is valid but not an exact sample; raise --max-attempts, or use smc",
            );
        }
        outputs.push(output);
    }
    arguments.trace.show(&outputs, &model, arguments.json)?;
    say(summary(&outputs, settings.is_random.then_some(settings.seed)));
    report_token_limit(&outputs, plan.grammar.is_some(), decoding.accept_closed)
}

fn print_prompt(Prompt { text, tokens, .. }: &Prompt, json: bool) -> Result<()> {
    match json {
        true => writeln!(stdout(), "{}", json!({"prompt": text, "tokens": tokens}))?,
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
    let build = if cfg!(debug_assertions) { ", in a debug build" } else { "" };
    let mut parts = vec![
        format!("{tokens} tokens in {seconds:.2} s ({:.1} tokens/s)", tokens as f64 / seconds),
        format!("masks took {:.2}% of the time{build}", 100.0 * masks / seconds),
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
