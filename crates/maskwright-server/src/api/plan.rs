//! A request, checked and compiled. Whatever can be refused without running the model is, here.

use std::fmt::Display;
use std::ops::RangeInclusive;

use maskwright::{Grammar, Thinking, ThinkingMode, TokenId, ToolOptions};
use maskwright_decode::{DecodeOptions, LanguageModel, Method};
use maskwright_model::Chat;
use serde_json::{Value, json};

use super::constraint::{self, Constraint};
use super::prompt;
use super::request::{Extension, Logprobs, Request, Stop};
use super::tools::{self, Tools};
use super::turn::{CLOSE_THOUGHT, Layout, OPEN_THOUGHT};
use crate::App;
use crate::error::{Error, Result};

const MAX_CHOICES: usize = 128;
const MAX_TOP_LOGPROBS: usize = 20;
const MAX_STOPS: usize = 16;
const MAX_STOP_BYTES: usize = 256;
/// Each beam or particle holds a cache of its own.
const MAX_HYPOTHESES: usize = 32;
const MAX_ATTEMPTS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endpoint {
    Chat,
    Text,
}

pub(crate) struct Plan {
    /// At least one. Only a text completion has more.
    pub prompts: Vec<Vec<TokenId>>,
    /// The grammar of the whole turn: its thought, and its answer or calls.
    pub grammar: Option<Grammar>,
    pub output_prefix: Vec<TokenId>,
    /// Outputs for each prompt.
    pub samples: usize,
    pub max_tokens: usize,
    pub seed: i64,
    pub warnings: Vec<Value>,
    pub(super) chat: Option<Chat>,
    pub(super) layout: Layout,
    pub(super) method: Method,
    pub(super) options: DecodeOptions,
    pub(super) is_streamed: bool,
    pub(super) trace: bool,
    pub(super) accepts_closed: bool,
    /// How many alternatives to list, if log-probabilities are wanted at all.
    pub(super) top_logprobs: Option<usize>,
}

impl Plan {
    pub fn new(app: &App, endpoint: Endpoint, mut request: Request) -> Result<Self> {
        request.refuse_unsupported()?;
        let mut extension = request.maskwright.take().unwrap_or_default();
        let method: Method = (extension.method.as_deref().unwrap_or("mask").parse())
            .map_err(|cause| Error::invalid("maskwright.method", cause))?;
        let samples = within("n", request.n.unwrap_or(1), 1..=MAX_CHOICES)?;
        let max_tokens = request.max_completion_tokens.or(request.max_tokens);
        let max_tokens = max_tokens.unwrap_or(app.options.max_tokens);
        // Short enough to survive a JSON reader's floats.
        let seed = request.seed.unwrap_or_else(|| rand::random::<u32>().into());
        let options = decode_options(&request, &extension, method)?;
        let options = options.max_tokens(max_tokens).seed(seed.cast_unsigned());
        options.validate()?;

        let limits = app.options.limits;
        let schema_options = constraint::schema_options(&request, &extension, limits);
        let constraint = Constraint::read(&request, &schema_options, &limits)?;
        let tools = Tools::read(&request)?;
        let mut warnings = Vec::new();
        if let Some(Constraint { grammar, param, .. }) = &constraint {
            warnings.extend(grammar.warnings().iter().map(|warning| describe(param, warning)));
        }

        let (chat, prompts, thinking) = match (endpoint, &request.messages, &request.prompt) {
            (Endpoint::Chat, Some(messages), None) => {
                let instruction =
                    constraint.as_ref().and_then(|c| c.instruction(extension.show_grammar));
                let mut chat = prompt::chat(app, messages, tools.as_ref(), instruction)?;
                if let Some(budget) = extension.thinking_budget {
                    chat = chat.variable("enable_thinking", (budget > 0).into());
                }
                for (name, value) in request.chat_template_kwargs.iter().flatten() {
                    chat = chat.variable(name, value.clone());
                }
                let thinking = thinking(app, &chat, extension.thinking_budget)?;
                let prompts = vec![app.model.encode_chat(&chat)?];
                (Some(chat), prompts, thinking)
            }
            (Endpoint::Chat, ..) => {
                return Err(Error::invalid("messages", "a chat takes `messages`, and no `prompt`"));
            }
            (Endpoint::Text, None, Some(prompt))
                if tools.is_none() && extension.thinking_budget.is_none() =>
            {
                (None, prompt.encode(&app.model)?, None)
            }
            (Endpoint::Text, ..) => {
                let message = "a completion takes a `prompt`, and no messages, tools or thinking";
                return Err(Error::invalid("prompt", message));
            }
        };
        let output_prefix = extension.output_prefix.take().unwrap_or_default();
        check_prompts(app, endpoint, &prompts, samples, &output_prefix)?;

        let mut layout = Layout {
            thinking,
            tools: None,
            answer: constraint.map(|constraint| constraint.grammar),
            stops: stops(request.stop.as_ref())?,
        };
        let grammar = match tools {
            Some(tools) => {
                let options = ToolOptions::new(tools::format(app)?).schema(schema_options);
                let options = options.parallel(request.parallel_tool_calls != Some(false));
                layout.tools = Some((tools::format(app)?, tools.names()));
                let grammar = with_tools(&layout, &tools, options)?;
                // The others are the answer's, which are listed already.
                let own = grammar.warnings().iter().filter(|w| w.message().starts_with("tool `"));
                warnings.extend(own.map(|warning| describe("tools", warning)));
                Some(grammar)
            }
            None => without_tools(&layout)?,
        };

        let trace = extension.trace == Some(true);
        Ok(Self {
            prompts,
            grammar,
            output_prefix,
            samples,
            max_tokens,
            seed,
            warnings,
            chat,
            layout,
            method,
            options: options.trace(trace),
            is_streamed: request.stream == Some(true),
            trace,
            accepts_closed: extension.accept_closed == Some(true),
            top_logprobs: top_logprobs(&request)?,
        })
    }
}

fn decode_options(
    request: &Request,
    extension: &Extension,
    method: Method,
) -> Result<DecodeOptions> {
    let mut options = DecodeOptions::default()
        .method(method)
        .temperature(request.temperature.unwrap_or(1.0))
        .top_p(request.top_p.unwrap_or(1.0))
        .top_k(request.top_k.and_then(|count| count.try_into().ok()).unwrap_or(0))
        .min_p(request.min_p.unwrap_or(0.0))
        .budget(extension.budget != Some(false))
        .fast_forward(extension.fast_forward != Some(false));
    if method == Method::Beam {
        options = options.beams(within("n", request.n.unwrap_or(1), 1..=MAX_HYPOTHESES)?.max(4));
    }
    type Setter = fn(DecodeOptions, usize) -> DecodeOptions;
    let drafting = method.drafts_freely();
    let (beam, smc, exact) =
        (method == Method::Beam, method == Method::Smc, method == Method::Exact);
    let counts: [(_, _, _, _, Setter); 4] = [
        ("beams", extension.beams, beam, MAX_HYPOTHESES, DecodeOptions::beams),
        ("particles", extension.particles, smc, MAX_HYPOTHESES, DecodeOptions::particles),
        ("drafts", extension.drafts, drafting, MAX_HYPOTHESES, DecodeOptions::drafts),
        ("max_attempts", extension.max_attempts, exact, MAX_ATTEMPTS, DecodeOptions::max_attempts),
    ];
    for (name, count, applies, most, set) in counts {
        let Some(count) = count else { continue };
        let param = format!("maskwright.{name}");
        if !applies {
            return Err(Error::invalid(param, format!("the method {} has none", method.name())));
        }
        options = set(options, within(&param, count, 1..=most)?);
    }
    Ok(options)
}

/// Where the thought starts, if there can be one. A template may open it, or close it unused.
fn thinking(app: &App, chat: &Chat, budget: Option<u32>) -> Result<Option<Thinking>> {
    let reasons = app.model.chat_template().is_some_and(|source| source.contains(CLOSE_THOUGHT));
    let prompt = app.model.render_chat(chat)?;
    let ends_with = |marker| prompt.trim_end().ends_with(marker);
    let mode = match budget {
        _ if ends_with(OPEN_THOUGHT) => ThinkingMode::Opened,
        Some(1..) => ThinkingMode::Required,
        None if reasons && !ends_with(CLOSE_THOUGHT) => ThinkingMode::Optional,
        Some(0) | None => return Ok(None),
    };
    let thinking = Thinking::default().markers(OPEN_THOUGHT, CLOSE_THOUGHT).mode(mode);
    Ok(Some(budget.into_iter().fold(thinking, Thinking::max_tokens)))
}

fn with_tools(layout: &Layout, tools: &Tools<'_>, options: ToolOptions) -> Result<Grammar> {
    let options = options.choice(tools.choice.clone());
    let options = layout.answer.iter().cloned().fold(options, ToolOptions::answer);
    let options = layout.thinking.iter().cloned().fold(options, ToolOptions::thinking);
    Grammar::tools(tools.json, &options).map_err(|cause| Error::from(cause).at("tools"))
}

fn without_tools(layout: &Layout) -> Result<Option<Grammar>> {
    Ok(match (&layout.thinking, &layout.answer) {
        (None, answer) => answer.clone(),
        (Some(thinking), Some(answer)) => Some(Grammar::think(thinking, answer)?),
        (Some(thinking), None) => {
            Some(Grammar::think(thinking, &Grammar::free_text(&[OPEN_THOUGHT])?)?)
        }
    })
}

fn check_prompts(
    app: &App,
    endpoint: Endpoint,
    prompts: &[Vec<TokenId>],
    samples: usize,
    output_prefix: &[TokenId],
) -> Result<()> {
    let param = if endpoint == Endpoint::Chat { "messages" } else { "prompt" };
    if !(1..=MAX_CHOICES).contains(&(prompts.len() * samples)) {
        let message = format!("the number of prompts times `n` must be from 1 to {MAX_CHOICES}");
        return Err(Error::invalid(param, message));
    }
    let size = app.model.vocabulary().size();
    let mut tokens = prompts.iter().flatten().chain(output_prefix);
    if let Some(token) = tokens.find(|&&token| token as usize >= size) {
        return Err(Error::invalid(param, format!("token {token} is outside the model's {size}")));
    }
    let longest = prompts.iter().map(Vec::len).max().unwrap_or(0) + output_prefix.len();
    match app.model.context_length() {
        Some(limit) if longest > limit => {
            let message = format!("the prompt has {longest} tokens, but the model reads {limit}");
            Err(Error::invalid(param, message).code("context_length_exceeded"))
        }
        _ => Ok(()),
    }
}

fn stops(stop: Option<&Stop>) -> Result<Vec<String>> {
    let stops = match stop {
        None => &[],
        Some(Stop::One(stop)) => std::slice::from_ref(stop),
        Some(Stop::Several(stops)) => &stops[..],
    };
    if stops.len() > MAX_STOPS
        || stops.iter().any(|stop| !(1..=MAX_STOP_BYTES).contains(&stop.len()))
    {
        let message = format!("give at most {MAX_STOPS} strings of 1 to {MAX_STOP_BYTES} bytes");
        return Err(Error::invalid("stop", message));
    }
    Ok(stops.to_vec())
}

fn top_logprobs(request: &Request) -> Result<Option<usize>> {
    let (param, count) = match (request.logprobs, request.top_logprobs) {
        (None | Some(Logprobs::Flag(false)), None | Some(0)) => return Ok(None),
        (Some(Logprobs::Flag(true)), count) => ("top_logprobs", count.unwrap_or(0)),
        (Some(Logprobs::Count(count)), None) => ("logprobs", count),
        _ => return Err(Error::invalid("top_logprobs", "it needs `logprobs` to be true")),
    };
    within(param, count, 0..=MAX_TOP_LOGPROBS).map(Some)
}

pub(crate) fn within<T: PartialOrd + Display>(
    param: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T> {
    let message = || format!("it must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(value) } else { Err(Error::invalid(param, message())) }
}

fn describe(param: &str, warning: &maskwright::Warning) -> Value {
    json!({"param": param, "pointer": warning.pointer(), "message": warning.message()})
}
