//! A request, checked and compiled. Whatever can be refused without running the model is, here.

use maskwright::{TokenId, Warning};
use maskwright_chat::Turn;
use maskwright_decode::{DecodeOptions, Method};
use serde_json::{Value, json};

use super::request::{Logprobs, Request, Stop};
use super::sampling::{self, within};
use super::{constraint, other_fields, prompt, tools};
use crate::App;
use crate::error::{Error, Result};

const MAX_CHOICES: usize = 128;
const MAX_TOP_LOGPROBS: usize = 20;
const MAX_STOPS: usize = 16;
const MAX_STOP_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endpoint {
    Chat,
    Text,
}

pub(crate) struct Plan {
    /// At least one. Only a text completion has more.
    pub prompts: Vec<Vec<TokenId>>,
    /// The planner's part: the chat, the grammar of the whole turn, and its parser.
    pub turn: maskwright_chat::Plan,
    pub output_prefix: Vec<TokenId>,
    /// Outputs for each prompt.
    pub samples: usize,
    pub max_tokens: usize,
    pub seed: i64,
    pub warnings: Vec<Value>,
    pub(super) endpoint: Endpoint,
    pub(super) custom_tools: Vec<String>,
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
        let samples = within("n", request.n.unwrap_or(1), 1..=MAX_CHOICES)?;
        other_fields::check(&request.others, samples)?;
        let mut extension = request.maskwright.take().unwrap_or_default();
        let method: Method = (extension.method.as_deref().unwrap_or("auto").parse())
            .map_err(|cause| Error::invalid("maskwright.method", cause))?;
        let max_tokens = max_tokens(app, &request)?;
        // To llama.cpp, -1 means random. A random one is short enough to survive a reader's floats.
        let seed = request.seed.filter(|&seed| seed != -1);
        let seed = seed.unwrap_or_else(|| rand::random::<u32>().into());
        let options =
            sampling::options(&request, &extension, method, app.model.vocabulary().size())?;
        let options = options.max_tokens(max_tokens).seed(seed.cast_unsigned());
        options.validate()?;

        let grammar_options = constraint::options(&request, &extension, app.options.limits)?;
        let (param, answer) = constraint::answer(&request, &extension, &grammar_options)?.unzip();
        let mut turn = Turn {
            answer,
            tools: tools::read(app, &request, grammar_options)?,
            thinking_budget: extension.thinking_budget,
            stops: stops(request.stop.as_ref())?,
            ..Turn::default()
        };
        let custom_tools = turn.tools.as_ref().map(tools::custom_names).unwrap_or_default();
        let (turn, prompts) = plan_turn(app, endpoint, &request, &mut turn)?;
        let output_prefix = extension.output_prefix.take().unwrap_or_default();
        check_prompts(app, endpoint, &prompts, samples, &output_prefix)?;

        Ok(Self {
            prompts,
            warnings: warnings(&turn, &param.unwrap_or_default()),
            turn,
            output_prefix,
            samples,
            max_tokens,
            seed,
            endpoint,
            custom_tools,
            method,
            options,
            is_streamed: request.stream == Some(true),
            trace: extension.trace == Some(true),
            accepts_closed: extension.accept_closed == Some(true),
            top_logprobs: top_logprobs(&request)?,
        })
    }

    /// What a reply says of the whole request, in its `maskwright` field.
    pub(super) fn describe(&self) -> Value {
        json!({"method": self.method.name(), "seed": self.seed, "warnings": self.warnings})
    }
}

fn max_tokens(app: &App, request: &Request) -> Result<usize> {
    match request.max_completion_tokens.or(request.max_tokens) {
        None => Ok(app.options.max_tokens),
        Some(-1) => Ok(app.model.context_length().unwrap_or(app.options.max_tokens)),
        Some(count) => usize::try_from(count).ok().filter(|&count| count > 0).ok_or_else(|| {
            Error::invalid("max_tokens", "it must be at least 1, or -1 for all of the context")
        }),
    }
}

/// Gives the turn its messages, plans it, and encodes its prompts.
fn plan_turn(
    app: &App,
    endpoint: Endpoint,
    request: &Request,
    turn: &mut Turn,
) -> Result<(maskwright_chat::Plan, Vec<Vec<TokenId>>)> {
    match (endpoint, &request.messages, &request.prompt) {
        (Endpoint::Chat, Some(messages), None) => {
            turn.chat = prompt::chat(request, messages)?;
            if request.reasoning_effort.as_deref() == Some("none") {
                turn.thinking_budget.get_or_insert(0);
            }
            let plan = turn.plan(Some(prompt::template(app)?))?;
            let prompts = vec![app.model.encode_chat(&plan.chat)?];
            Ok((plan, prompts))
        }
        (Endpoint::Chat, ..) => {
            Err(Error::invalid("messages", "a chat takes `messages`, and no `prompt`"))
        }
        (Endpoint::Text, None, Some(prompt))
            if turn.tools.is_none() && turn.thinking_budget.is_none() =>
        {
            Ok((turn.plan(None)?, prompt.encode(&*app.model)?))
        }
        (Endpoint::Text, ..) => {
            let message = "a completion takes a `prompt`, and no messages, tools or thinking";
            Err(Error::invalid("prompt", message))
        }
    }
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

/// `param` is the field that the answer's grammar came from.
fn warnings(turn: &maskwright_chat::Plan, param: &str) -> Vec<Value> {
    let describe = |param, warning: &Warning| json!({"param": param, "pointer": warning.pointer(), "message": warning.message()});
    let of_answer = turn.answer.iter().flat_map(|answer| answer.warnings());
    let of_answer = of_answer.map(|warning| describe(param, warning));
    let of_tools = turn.tool_warnings.iter().map(|warning| describe("tools", warning));
    let notes = turn.notes.iter();
    let notes = notes.map(|note| json!({"param": "tools", "pointer": "#", "message": note}));
    of_answer.chain(of_tools).chain(notes).collect()
}
