//! llama-server, through `/completion`, which takes tokens and can show the whole vocabulary.
//!
//! - Its probabilities are the model's own, from before any bias or temperature.
//! - It reports nothing for a token that ends inside a character. In a stream the next event's text
//!   has those bytes, and its count of tokens has jumped.
//! - It answers 500 if what it wrote for one request is not whole characters. So where a request
//!   ends in that way, the step is drawn here, from its probabilities.
//! - It shows a special token with no bytes, which is how those are told from the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use maskwright::{TokenId, Vocabulary, VocabularyOptions};
use maskwright_chat::{ChatTemplate, end_of_turn_tokens};
use maskwright_decode::{Drawn, Error, Pulse, Sampling, TopTokens};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde::Deserialize;
use serde_json::{Value, json};

use super::slots::{Lease, Slots};
use super::{Completion, Connection, Server, name_of, other_tokenizer};
use crate::RemoteOptions;
use crate::http::{Body, Client, Failure, with_retries};
use crate::spelling::Spelling;

const STREAMED_TOP_TOKENS: usize = 20;
/// Added to a logit, this leaves the tokens without it no chance.
const OVERWHELMING: u32 = 100;
/// The most tokens in one character.
const CHARACTER_TOKENS: usize = 4;
/// The texts that a grammar forces recur, so their tokens are kept, up to this many texts.
const KEPT_TEXTS: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    content: String,
    tokens: Vec<TokenId>,
    stop: bool,
    tokens_predicted: usize,
    completion_probabilities: Vec<Shown>,
}

#[derive(Deserialize)]
struct Shown {
    id: TokenId,
    bytes: Vec<u8>,
    logprob: Option<f64>,
    #[serde(default)]
    top_logprobs: Vec<Shown>,
}

struct Llama {
    client: Client,
    spelling: Arc<Spelling>,
    /// The server's own count. A tokenizer's files may pad it.
    size: usize,
    slots: Slots,
}

pub(super) fn connect(
    client: Client,
    model: &Value,
    options: RemoteOptions,
) -> Result<Connection, Failure> {
    let properties: Value = client.ask("/props", None, &mut || Ok(()))?;
    let count = |value: &Value| value.as_u64().map(|count| count as usize);
    let size = count(&model["meta"]["n_vocab"]).ok_or_else(|| {
        Error::upstream("it does not describe its model; start it with one, and not as a router")
    })?;
    let name = |role: &str| properties[role].as_str().unwrap_or_default();
    let end_token = tokenize(&client, name("eos_token"), false, true)?.pop();
    let end_token = end_token.ok_or_else(|| Failure::strange("its model has no end token"))?;
    let texts = token_texts(&client, size, end_token)?;
    let vocabulary = match options.vocabulary {
        Some(given) => check(given, &texts)?,
        None => vocabulary(&client, texts, end_token, options.limits)?,
    };
    let own_template =
        Some(name("chat_template")).filter(|source| !source.is_empty()).map(|source| {
            let roles = ["bos_token", "eos_token"].into_iter();
            roles.fold(ChatTemplate::new(source), |template, role| template.token(role, name(role)))
        });
    let (spelling, slots) =
        (Arc::new(Spelling::new(vocabulary)), count(&properties["total_slots"]));
    let server =
        Llama { client, spelling: spelling.clone(), size, slots: Slots::new(slots.unwrap_or(0)) };
    Ok(Connection {
        server: Arc::new(server),
        spelling,
        template: options.template.or(own_template),
        name: name_of(model).into(),
        // The server keeps one place free, and stops a token early.
        context_length: count(&properties["default_generation_settings"]["n_ctx"])
            .map(|it| it.saturating_sub(2)),
        slots,
    })
}

/// No route lists the tokens, but one step's probabilities name them all, with their bytes.
fn token_texts(client: &Client, size: usize, end_token: TokenId) -> Result<Vec<Vec<u8>>, Failure> {
    let request = asking_for_top(&[end_token], size, end_token);
    let answer: Answer = client.ask("/completion", Some(&request), &mut || Ok(()))?;
    let mut shown = answer
        .completion_probabilities
        .into_iter()
        .next()
        .map(|it| it.top_logprobs)
        .unwrap_or_default();
    shown.sort_unstable_by_key(|token| token.id);
    if !shown.iter().map(|token| token.id as usize).eq(0..size) {
        return Err(Failure::strange(format_args!(
            "it shows {} of its {size} tokens",
            shown.len()
        )));
    }
    Ok(shown.into_iter().map(|token| token.bytes).collect())
}

fn check(given: Vocabulary, texts: &[Vec<u8>]) -> Result<Vocabulary, Failure> {
    for (token, text) in (0..).zip(texts).filter(|(_, text)| !text.is_empty()) {
        let ours = given.token_bytes(token).unwrap_or_default();
        if ours != text && !ours.is_empty() || token as usize >= given.size() {
            let [ours, theirs] = [ours, text].map(String::from_utf8_lossy);
            return Err(other_tokenizer(format_args!(
                "token {token} is {ours:?}, and there {theirs:?}"
            )));
        }
    }
    Ok(given)
}

fn vocabulary(
    client: &Client,
    mut texts: Vec<Vec<u8>>,
    end_token: TokenId,
    limits: maskwright::Limits,
) -> Result<Vocabulary, Failure> {
    let mut special = Vec::new();
    for (token, text) in (0..).zip(&mut texts).filter(|(_, text)| text.is_empty()) {
        let request = json!({"tokens": [token]});
        *text = client.ask::<Answer>("/detokenize", Some(&request), &mut || Ok(()))?.content.into();
        special.push(token);
    }
    let names = Vec::from_iter(texts.iter().map(|text| str::from_utf8(text).unwrap_or_default()));
    let mut end_tokens = end_of_turn_tokens(&names);
    end_tokens.extend((!end_tokens.contains(&end_token)).then_some(end_token));

    let (client, kept) = (client.clone(), Mutex::new(HashMap::<String, Vec<TokenId>>::new()));
    let encode = move |text: &str| {
        let kept = || kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tokens) = kept().get(text) {
            return tokens.clone();
        }
        // Without tokens nothing is fast-forwarded, which is always safe.
        let Ok(tokens) = tokenize(&client, text, false, false) else { return Vec::new() };
        let mut kept = kept();
        if kept.len() == KEPT_TEXTS {
            kept.clear();
        }
        kept.entry(text.into()).or_insert(tokens).clone()
    };
    let options = VocabularyOptions::new(end_tokens).special_token_ids(special).limits(limits);
    Vocabulary::from_bytes(texts, &options.encode(encode)).map_err(Failure::strange)
}

fn tokenize(
    client: &Client,
    text: &str,
    add_start: bool,
    has_names: bool,
) -> Result<Vec<TokenId>, Failure> {
    let request = json!({"content": text, "add_special": add_start, "parse_special": has_names});
    Ok(client.ask::<Answer>("/tokenize", Some(&request), &mut || Ok(()))?.tokens)
}

/// A request with only these samplers, so that none of the server's own defaults applies.
fn request(prompt: &[TokenId], sampling: Sampling, max_tokens: usize, top_tokens: usize) -> Value {
    json!({
        "prompt": prompt,
        "n_predict": max_tokens,
        "n_probs": top_tokens,
        "samplers": ["temperature", "top_k", "top_p", "min_p"],
        "temperature": sampling.temperature,
        "top_k": sampling.top_k.min(i32::MAX as usize),
        "top_p": sampling.top_p,
        "min_p": sampling.min_p,
        "seed": sampling.seed,
        "dynatemp_range": 0,
        "mirostat": 0,
        "cache_prompt": true,
        "return_tokens": true,
        // Tokens that come from its own drafts have no probabilities.
        "speculative.n_max": 0,
        "response_fields": ["tokens", "stop", "completion_probabilities"],
    })
}

/// The step is made to end in a token that is sure to be reported.
fn asking_for_top(prompt: &[TokenId], count: usize, end_token: TokenId) -> Value {
    let mut request = request(prompt, Sampling::GREEDY, 1, count);
    request["logit_bias"] = json!([[end_token, OVERWHELMING]]);
    request
}

/// Each token comes with its bytes, so a server that restarts with another model is found out.
fn top_tokens(spelling: &Spelling, step: Option<&Shown>) -> Result<TopTokens, Failure> {
    let mut top = TopTokens::new();
    for shown in step.into_iter().flat_map(|step| step.top_logprobs.iter().chain([step])) {
        let ours = spelling.bytes(shown.id);
        // The drawn token's bytes start with those of any unreported ones before it.
        if !shown.bytes.is_empty() && !shown.bytes.ends_with(ours) {
            return Err(other_tokenizer("the server has changed its model"));
        }
        // A probability that rounds to zero is still a token that was shown.
        let log_probability = shown.logprob.unwrap_or(f64::MIN).max(-104.0) as f32;
        top.extend(
            ((shown.id as usize) < spelling.vocabulary.size())
                .then_some((shown.id, log_probability)),
        );
    }
    Ok(top)
}

/// `None` in place of the server's complaint about a broken character, which no retry would mend.
fn unless_broken<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(Failure::Passing { cause, .. }) if cause.contains("Failed to parse input") => Ok(None),
        result => result.map(Some),
    }
}

impl Llama {
    fn step(
        &self,
        prompt: &[TokenId],
        mut request: Value,
        pulse: Pulse<'_>,
    ) -> Result<Option<Answer>, Failure> {
        let lease = self.slots.take(prompt);
        request["id_slot"] = lease.id().into();
        with_retries(pulse, |pulse| {
            unless_broken(
                self.client
                    .open("/completion", Some(&request), pulse)
                    .and_then(|body| body.json(pulse)),
            )
        })
    }

    /// Draws among the `allowed` tokens that are not whole characters. The server has just drawn one
    /// of those without saying which, so each keeps its chance.
    fn draw_part_of_character(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        pulse: Pulse<'_>,
    ) -> Result<Option<Drawn>, Failure> {
        let top = self.top_tokens(prompt, self.size, pulse)?;
        let is_part = |token| {
            allowed.binary_search(&token).is_ok()
                && str::from_utf8(self.spelling.bytes(token)).is_err()
        };
        let mut parts = Vec::from_iter(top.iter().copied().filter(|&(token, _)| is_part(token)));
        parts.sort_by(|left, right| right.1.total_cmp(&left.1));
        let Some(&likeliest) = parts.first() else { return Ok(None) };
        let weight =
            |part: &(TokenId, f32)| (f64::from(part.1 - likeliest.1) / sampling.temperature).exp();
        let mut rng = StdRng::seed_from_u64(sampling.seed.into());
        let drawn =
            (sampling.temperature > 0.0).then(|| parts.choose_weighted(&mut rng, weight).ok());
        Ok(Some(Drawn { token: drawn.flatten().unwrap_or(&likeliest).0, top }))
    }
}

impl Server for Llama {
    fn most_top_tokens(&self) -> usize {
        self.size
    }

    fn encode(&self, text: &str, add_start: bool) -> Result<Vec<TokenId>, Failure> {
        tokenize(&self.client, text, add_start, true)
    }

    fn top_tokens(
        &self,
        prompt: &[TokenId],
        count: usize,
        pulse: Pulse<'_>,
    ) -> Result<TopTokens, Failure> {
        let request = asking_for_top(prompt, count, self.spelling.vocabulary.eos_token_ids()[0]);
        let mut answer = self.step(prompt, request, pulse)?.unwrap_or_default();
        // The token that it was made to take is not one of the likeliest.
        let Some(mut step) =
            answer.completion_probabilities.pop().filter(|it| !it.top_logprobs.is_empty())
        else {
            return Err(Failure::strange("it has no probabilities"));
        };
        let top_logprobs = step.top_logprobs.split_off(1);
        let likeliest = step.top_logprobs.pop().map(|first| Shown { top_logprobs, ..first });
        top_tokens(&self.spelling, likeliest.as_ref())
    }

    fn complete(
        &self,
        prompt: &[TokenId],
        sampling: Sampling,
        max_tokens: usize,
        pulse: Pulse<'_>,
    ) -> Result<Box<dyn Completion>, Failure> {
        let lease = self.slots.take(prompt);
        let max_tokens = max_tokens.saturating_add(CHARACTER_TOKENS).min(i32::MAX as usize);
        let mut request = request(prompt, sampling, max_tokens, STREAMED_TOP_TOKENS);
        (request["stream"], request["id_slot"]) = (true.into(), lease.id().into());
        let body = unless_broken(self.client.open("/completion", Some(&request), pulse))?;
        Ok(Box::new(Stream { body, spelling: self.spelling.clone(), count: 0, _lease: lease }))
    }

    fn draw_among(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        pulse: Pulse<'_>,
    ) -> Result<Option<Drawn>, Failure> {
        let mut request = request(prompt, sampling, 1, 1);
        let own = 0..self.size as TokenId;
        request["logit_bias"] = if allowed.len() * 2 < self.size {
            allowed
                .iter()
                .filter(|token| own.contains(token))
                .map(|token| json!([token, OVERWHELMING]))
                .collect()
        } else {
            let refused = own.filter(|token| allowed.binary_search(token).is_err());
            refused.map(|token| json!([token, false])).collect()
        };
        let Some(answer) = self.step(prompt, request, pulse)? else {
            return self.draw_part_of_character(prompt, allowed, sampling, pulse);
        };
        let top = top_tokens(&self.spelling, answer.completion_probabilities.first())?;
        Ok(answer.tokens.first().map(|&token| Drawn { token, top }))
    }
}

struct Stream {
    /// `None` once it has failed, or gone on from tokens that are not known.
    body: Option<Body>,
    spelling: Arc<Spelling>,
    /// The tokens that it has drawn, reported or not.
    count: usize,

    _lease: Lease,
}

impl Completion for Stream {
    fn next(&mut self, pulse: Pulse<'_>) -> Result<Option<Vec<Drawn>>, Failure> {
        let Some(body) = &mut self.body else { return Ok(None) };
        let Some(event) = unless_broken(body.event::<Answer>(pulse))? else { return Ok(None) };
        let (false, [token]) = (event.stop, &event.tokens[..]) else { return Ok(None) };
        let last = Drawn {
            token: *token,
            top: top_tokens(&self.spelling, event.completion_probabilities.first())?,
        };
        let unreported = event.tokens_predicted.saturating_sub(self.count + 1);
        self.count = event.tokens_predicted;
        if unreported == 0 {
            return Ok(Some(vec![last]));
        }
        // If the text is not valid UTF-8 either, it has U+FFFD in place of the bytes.
        let before = event.content.as_bytes().strip_suffix(self.spelling.bytes(*token));
        let before = before.filter(|_| !event.content.contains(char::REPLACEMENT_CHARACTER));
        let Some(before) = before.and_then(|bytes| self.spelling.split(bytes)) else {
            return Ok(None);
        };
        self.body.take_if(|_| before.len() != unreported);
        let before = before.into_iter().map(|token| Drawn { token, top: Vec::new() });
        Ok(Some(before.chain([last]).collect()))
    }
}
