//! vLLM, through `/v1/completions`, which takes tokens and can name them by their ids.
//!
//! - It shows 20 tokens unless it was started with a higher `--max-logprobs`, which it does not tell.
//! - Its probabilities are the model's own, unless it was started with another `--logprobs-mode`.

use std::collections::HashMap;
use std::sync::Arc;

use maskwright::TokenId;
use maskwright_decode::{Drawn, Pulse, Sampling, TopTokens};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Completion, Connection, Server, given_spelling, name_of, other_tokenizer};
use crate::RemoteOptions;
use crate::http::{Body, Client, Failure};
use crate::spelling::Spelling;

const TOP_TOKENS: usize = 20;
/// The most that its newer model runner takes in `allowed_token_ids`.
const MOST_ALLOWED: usize = 1024;
/// Its tokens must spell this, in the given tokenizer.
const PROBE: &str = "The 3 naïve foxes said {\"größe\": [12.5, null]} to 北京.\n";

#[derive(Deserialize)]
struct Answer {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    logprobs: Option<Steps>,
    finish_reason: Option<String>,
}

/// Each token is named as in `token_id:42`.
#[derive(Deserialize)]
struct Steps {
    tokens: Vec<String>,
    top_logprobs: Vec<Option<HashMap<String, f32>>>,
}

#[derive(Deserialize)]
struct Tokens {
    tokens: Vec<TokenId>,
}

struct Vllm {
    client: Client,
    model: String,
    spelling: Arc<Spelling>,
    context_length: Option<usize>,
}

pub(super) fn connect(
    client: Client,
    model: &Value,
    options: RemoteOptions,
) -> Result<Connection, Failure> {
    let (spelling, name) = (given_spelling(&options, "vLLM")?, name_of(model).to_owned());
    let context_length =
        model["max_model_len"].as_u64().map(|length| (length as usize).saturating_sub(1));
    let server = Vllm { client, model: name.clone(), spelling: spelling.clone(), context_length };
    let spelt = Vec::from_iter(
        server.encode(PROBE, false)?.into_iter().flat_map(|it| spelling.bytes(it)).copied(),
    );
    if spelt.trim_ascii_start() != PROBE.as_bytes() {
        let spelt = String::from_utf8_lossy(&spelt);
        return Err(other_tokenizer(format_args!("its tokens for {PROBE:?} spell {spelt:?}")));
    }
    let (server, template) = (Arc::new(server), options.template);
    Ok(Connection { server, spelling, template, name, context_length, slots: None })
}

impl Vllm {
    /// Every setting is given, since the server's defaults come from the model's own files.
    fn request(&self, prompt: &[TokenId], sampling: Sampling, max_tokens: usize) -> Value {
        let room =
            self.context_length.map_or(usize::MAX, |most| (most + 1).saturating_sub(prompt.len()));
        json!({
            "model": self.model,
            "prompt": prompt,
            "max_tokens": max_tokens.min(room).max(1),
            "temperature": sampling.temperature,
            "top_k": if sampling.top_k == 0 { -1 } else { sampling.top_k.min(i32::MAX as usize) as i32 },
            "top_p": sampling.top_p.max(1e-9),
            "min_p": sampling.min_p,
            "seed": sampling.seed,
            "repetition_penalty": 1,
            "logprobs": TOP_TOKENS,
            "return_tokens_as_token_ids": true,
            "skip_special_tokens": false,
        })
    }

    fn step(&self, request: &Value, pulse: Pulse<'_>) -> Result<Drawn, Failure> {
        let answer: Answer = self.client.ask("/v1/completions", Some(request), pulse)?;
        answer
            .drawn(&self.spelling)?
            .pop()
            .ok_or_else(|| Failure::strange("it has no probabilities"))
    }
}

impl Answer {
    fn drawn(&self, spelling: &Spelling) -> Result<Vec<Drawn>, Failure> {
        let id = |name: &str| name.strip_prefix("token_id:")?.parse::<TokenId>().ok();
        let known = |name: &str| id(name).filter(|&id| (id as usize) < spelling.vocabulary.size());
        let steps = self.choices.first().and_then(|choice| choice.logprobs.as_ref());
        let steps =
            steps.into_iter().flat_map(|steps| steps.tokens.iter().zip(&steps.top_logprobs));
        let drawn = |(name, top): (&String, &Option<HashMap<String, f32>>)| {
            let token =
                known(name).ok_or_else(|| other_tokenizer(format_args!("it wrote {name}")))?;
            let top =
                top.iter().flatten().filter_map(|(name, &logprob)| Some((known(name)?, logprob)));
            Ok(Drawn { token, top: top.collect() })
        };
        steps.map(drawn).collect()
    }
}

impl Server for Vllm {
    fn most_top_tokens(&self) -> usize {
        TOP_TOKENS
    }

    fn encode(&self, text: &str, add_start: bool) -> Result<Vec<TokenId>, Failure> {
        let request = json!({"model": self.model, "prompt": text, "add_special_tokens": add_start});
        Ok(self.client.ask::<Tokens>("/tokenize", Some(&request), &mut || Ok(()))?.tokens)
    }

    fn top_tokens(
        &self,
        prompt: &[TokenId],
        _count: usize,
        pulse: Pulse<'_>,
    ) -> Result<TopTokens, Failure> {
        Ok(self.step(&self.request(prompt, Sampling::GREEDY, 1), pulse)?.top)
    }

    fn complete(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
        pulse: Pulse<'_>,
    ) -> Result<Box<dyn Completion>, Failure> {
        let mut request = self.request(prompt, sampling, max_tokens);
        request["stream"] = true.into();
        let body = self.client.open("/v1/completions", Some(&request), pulse)?;
        Ok(Box::new(Stream { body, spelling: self.spelling.clone(), is_done: false }))
    }

    fn draw_among(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        pulse: Pulse<'_>,
    ) -> Result<Option<Drawn>, Failure> {
        if allowed.len() > MOST_ALLOWED {
            return Ok(None);
        }
        let mut request = self.request(prompt, sampling, 1);
        request["allowed_token_ids"] = json!(allowed);
        self.step(&request, pulse).map(Some)
    }
}

struct Stream {
    body: Body,
    spelling: Arc<Spelling>,
    is_done: bool,
}

impl Completion for Stream {
    fn next(&mut self, pulse: Pulse<'_>) -> Result<Option<Vec<Drawn>>, Failure> {
        if self.is_done {
            return Ok(None);
        }
        let event: Answer = self.body.event(pulse)?;
        self.is_done = event.choices.iter().any(|choice| choice.finish_reason.is_some());
        event.drawn(&self.spelling).map(Some)
    }
}
