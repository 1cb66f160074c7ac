//! Ollama, through `/api/generate`, which takes and gives only text.
//!
//! - It tokenises the prompt itself, so a resumed output may be read in other tokens.
//! - It shows 20 tokens, and cannot be made to choose among some.
//! - It shows part of a character as U+FFFD, and nothing at all for the step that ends a text.
//! - Its templates are in Go's syntax, so the chat template has to come from elsewhere.

use std::sync::Arc;

use maskwright::TokenId;
use maskwright_decode::{Drawn, Error, Pulse, Sampling, TopTokens};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Completion, Connection, Server, given_spelling, name_of, other_tokenizer};
use crate::RemoteOptions;
use crate::http::{Body, Client, Failure};
use crate::spelling::Spelling;

const TOP_TOKENS: usize = 20;
/// The most tokens in one character.
const CHARACTER_TOKENS: usize = 4;
/// How often a step is run again because it ended in a token that is not reported.
const MOST_REDRAWS: u32 = 6;
/// Ollama reads a special token's name as that token wherever it stands. This invisible character
/// keeps one in a message from being that.
const WORD_JOINER: char = '\u{2060}';

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    response: String,
    done: bool,
    done_reason: String,
    logprobs: Vec<Shown>,
}

#[derive(Deserialize)]
struct Shown {
    token: String,
    logprob: f32,
    #[serde(default)]
    top_logprobs: Vec<Shown>,
}

struct Ollama {
    client: Client,
    model: String,
    spelling: Arc<Spelling>,
    /// The token that it puts before every prompt, if it does.
    start_token: Option<TokenId>,
}

pub(super) fn connect(
    client: Client,
    model: &Value,
    options: RemoteOptions,
) -> Result<Connection, Failure> {
    let (spelling, name) = (given_spelling(&options, "Ollama")?, name_of(model).to_owned());
    let request = json!({"model": name, "verbose": true});
    let description: Value = client.ask("/api/show", Some(&request), &mut || Ok(()))?;
    let about = |key: &str| &description["model_info"][format!("tokenizer.ggml.{key}")];
    let names = about("tokens").as_array().ok_or_else(|| Failure::strange("it lists no tokens"))?;
    // A name of letters and digits is the token's text in every kind of tokenizer.
    for (token, name) in (0..).zip(names.iter().map(|name| name.as_str().unwrap_or_default())) {
        let ours = String::from_utf8_lossy(spelling.bytes(token));
        if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) && !name.is_empty() && ours != name
        {
            return Err(other_tokenizer(format_args!(
                "token {token} is {ours:?}, and there {name:?}"
            )));
        }
    }
    let adds_start = about("add_bos_token")
        .as_bool()
        .unwrap_or(*about("model") == "llama" || *about("pre") == "llama-bpe");
    let start_token = about("bos_token_id").as_u64().filter(|_| adds_start).map(|id| id as TokenId);
    let server = Ollama { client, model: name.clone(), spelling: spelling.clone(), start_token };
    let (server, template) = (Arc::new(server), options.template);
    // Its context is a setting that it does not tell. It refuses a prompt that is too long.
    Ok(Connection { server, spelling, template, name, context_length: None, slots: None })
}

impl Ollama {
    fn text(&self, prompt: &[TokenId]) -> Result<String, Error> {
        let vocabulary = &self.spelling.vocabulary;
        let prompt = &prompt[usize::from(prompt.first().copied() == self.start_token)..];
        let mut text = String::new();
        for stretch in
            prompt.chunk_by(|&a, &b| vocabulary.is_special(a) == vocabulary.is_special(b))
        {
            let bytes = Vec::from_iter(
                stretch.iter().flat_map(|&token| self.spelling.bytes(token)).copied(),
            );
            let part = String::from_utf8(bytes).map_err(|_| {
                Error::upstream("Ollama cannot go on from the middle of a character")
            })?;
            text += &match vocabulary.is_special(stretch[0]) {
                true => part,
                false => self.spelling.with_names_broken(&part, WORD_JOINER),
            };
        }
        Ok(text)
    }

    fn request(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
    ) -> Result<Value, Error> {
        Ok(json!({
            "model": self.model,
            "prompt": self.text(prompt)?,
            "raw": true,
            "logprobs": true,
            "top_logprobs": TOP_TOKENS,
            // By default it cuts a long prompt, and forgets the start of a long output, unasked.
            "truncate": false,
            "shift": false,
            "options": {
                "num_predict": max_tokens.min(i32::MAX as usize),
                "temperature": sampling.temperature,
                "top_k": sampling.top_k.min(i32::MAX as usize),
                "top_p": sampling.top_p,
                "min_p": sampling.min_p,
                "seed": sampling.seed,
                "repeat_penalty": 1,
                "presence_penalty": 0,
                "frequency_penalty": 0,
                "stop": [],
            },
        }))
    }
}

/// The tokens that can be told from their texts.
fn top_tokens(spelling: &Spelling, shown: &[Shown]) -> TopTokens {
    let whole = shown.iter().filter(|it| !it.token.contains(char::REPLACEMENT_CHARACTER));
    whole.filter_map(|it| Some((spelling.token(it.token.as_bytes())?, it.logprob))).collect()
}

impl Server for Ollama {
    fn most_top_tokens(&self) -> usize {
        TOP_TOKENS
    }

    /// Only the text reaches the model, so any tokens that spell it will do.
    fn encode(&self, text: &str, add_start: bool) -> Result<Vec<TokenId>, Failure> {
        let tokens = self.spelling.split(text.as_bytes());
        let tokens = tokens.ok_or_else(|| {
            Error::invalid_input("the model has no token for a byte of the prompt")
        })?;
        Ok(self.start_token.filter(|_| add_start).into_iter().chain(tokens).collect())
    }

    fn top_tokens(
        &self,
        prompt: &[TokenId],
        _count: usize,
        pulse: Pulse<'_>,
    ) -> Result<TopTokens, Failure> {
        // The probabilities are the model's own at any temperature. At a high one, the token that
        // is drawn is seldom the end token, however much the model wants that.
        let mut sampling = Sampling::GREEDY;
        (sampling.temperature, sampling.top_k) = (100.0, TOP_TOKENS);
        for seed in 1..=MOST_REDRAWS {
            sampling.seed = seed;
            let mut request = self.request(prompt, sampling, 1)?;
            request["stream"] = false.into();
            let answer: Answer = self.client.ask("/api/generate", Some(&request), pulse)?;
            if let Some(step) = answer.logprobs.first() {
                return Ok(top_tokens(&self.spelling, &step.top_logprobs));
            }
        }
        Err(Failure::strange("it has no probabilities, which Ollama gives from version 0.12.11"))
    }

    fn complete(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
        pulse: Pulse<'_>,
    ) -> Result<Box<dyn Completion>, Failure> {
        let request =
            self.request(prompt, sampling, max_tokens.saturating_add(CHARACTER_TOKENS))?;
        let body = self.client.open("/api/generate", Some(&request), pulse)?;
        Ok(Box::new(Stream { body, spelling: self.spelling.clone(), is_done: false }))
    }

    fn draw_among(
        &self,
        _: &[TokenId],
        _: &[TokenId],
        _: Sampling,
        _: Pulse<'_>,
    ) -> Result<Option<Drawn>, Failure> {
        Ok(None)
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
        let (event, spelling): (Answer, _) = (self.body.event(pulse)?, &self.spelling);
        let as_drawn = |step: &Shown| {
            let (token, log_probability) =
                *top_tokens(spelling, std::slice::from_ref(step)).first()?;
            let mut top = top_tokens(spelling, &step.top_logprobs);
            top.push((token, log_probability));
            Some(Drawn { token, top })
        };
        let unweighed = |token| Drawn { token, top: Vec::new() };
        let reported: Option<Vec<_>> = event.logprobs.iter().map(as_drawn).collect();
        let spells_text = |drawn: &Vec<Drawn>| {
            drawn.iter().flat_map(|it| spelling.bytes(it.token)).eq(event.response.as_bytes())
        };
        let mut drawn = reported.filter(spells_text).unwrap_or_else(|| {
            spelling.split(event.response.as_bytes()).into_iter().flatten().map(unweighed).collect()
        });
        self.is_done = event.done;
        if event.done_reason == "stop" {
            drawn.push(unweighed(spelling.vocabulary.eos_token_ids()[0]));
        }
        Ok(Some(drawn))
    }
}
