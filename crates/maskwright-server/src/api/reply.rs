//! Writes a job's events as OpenAI does: each as a chunk, or all together as one object.

use std::time::{SystemTime, UNIX_EPOCH};

use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Map, Value, json};

use super::generate::{Ending, Event};
use super::logprobs::Logprob;
use super::plan::{Endpoint, Plan};
use super::turn::{CallDelta, Delta};

/// Mistral's chat templates refuse a call's id of any other length.
const CALL_ID_LENGTH: usize = 9;

pub(super) struct Reply {
    endpoint: Endpoint,
    has_logprobs: bool,
    /// The fields that every chunk repeats.
    head: Value,
    /// Sent once, in the first chunk.
    extension: Option<Value>,
    choices: Vec<Value>,
    usage: Value,
    /// The choice in progress.
    index: usize,
    delta: Delta,
    logprobs: Vec<Logprob>,
    text_offset: usize,
}

impl Reply {
    pub fn new(model: &str, endpoint: Endpoint, plan: &Plan) -> Self {
        let (prefix, object) = match (endpoint, plan.is_streamed) {
            (Endpoint::Chat, false) => ("chatcmpl", "chat.completion"),
            (Endpoint::Chat, true) => ("chatcmpl", "chat.completion.chunk"),
            (Endpoint::Text, _) => ("cmpl", "text_completion"),
        };
        let id = format!("{prefix}-{}", random_id(24));
        let created = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let method = plan.method.name();
        Self {
            endpoint,
            has_logprobs: plan.top_logprobs.is_some(),
            head: json!({"id": id, "object": object, "created": created, "model": model}),
            extension: Some(
                json!({"method": method, "seed": plan.seed, "warnings": plan.warnings}),
            ),
            choices: Vec::new(),
            usage: Value::Null,
            index: 0,
            delta: Delta::default(),
            logprobs: Vec::new(),
            text_offset: 0,
        }
    }

    pub fn chunk(&mut self, event: Event, streams_usage: bool) -> Option<Value> {
        let choice = match event {
            Event::Begin(index) => {
                (self.index, self.text_offset) = (index, 0);
                self.choice("delta", json!({"role": "assistant", "content": ""}), &[], None)
            }
            Event::Grow(delta, logprobs) => self.choice("delta", message(delta), &logprobs, None),
            Event::End(ending) => self.choice("delta", json!({}), &[], Some(&ending)),
            Event::Usage { .. } => {
                self.add(event);
                return streams_usage.then(|| self.whole());
            }
        };
        self.choices.push(choice);
        Some(self.whole())
    }

    pub fn add(&mut self, event: Event) {
        match event {
            Event::Begin(index) => (self.index, self.text_offset) = (index, 0),
            Event::Grow(delta, logprobs) => {
                self.delta.append(delta);
                self.logprobs.extend(logprobs);
            }
            Event::End(ending) => {
                let message = whole_message(std::mem::take(&mut self.delta));
                let logprobs = std::mem::take(&mut self.logprobs);
                let choice = self.choice("message", message, &logprobs, Some(&ending));
                self.choices.push(choice);
            }
            Event::Usage { prompt_tokens, output_tokens } => {
                self.usage = json!({
                    "prompt_tokens": prompt_tokens,
                    "completion_tokens": output_tokens,
                    "total_tokens": prompt_tokens + output_tokens,
                });
            }
        }
    }

    /// All that has been added since the last call.
    pub fn whole(&mut self) -> Value {
        let mut reply = self.head.clone();
        reply["choices"] = std::mem::take(&mut self.choices).into();
        reply["usage"] = self.usage.take();
        if let Some(extension) = self.extension.take() {
            reply["maskwright"] = extension;
        }
        reply
    }

    fn choice(
        &mut self,
        field: &str,
        message: Value,
        logprobs: &[Logprob],
        ending: Option<&Ending>,
    ) -> Value {
        let mut choice = json!({"index": self.index});
        match self.endpoint {
            Endpoint::Chat => choice[field] = message,
            Endpoint::Text => {
                choice["text"] = message["content"].as_str().unwrap_or_default().into()
            }
        }
        choice["logprobs"] = match self.endpoint {
            _ if !self.has_logprobs => Value::Null,
            Endpoint::Chat => json!({"content": logprobs, "refusal": null}),
            Endpoint::Text => self.text_logprobs(logprobs),
        };
        choice["finish_reason"] = ending.map(|ending| ending.finish_reason).into();
        if let Some(ending) = ending {
            choice["maskwright"] = json!(ending);
        }
        choice
    }

    fn text_logprobs(&mut self, entries: &[Logprob]) -> Value {
        let offsets = Vec::from_iter(entries.iter().map(|entry| {
            let next = self.text_offset + entry.token.chars().count();
            std::mem::replace(&mut self.text_offset, next)
        }));
        let alternatives = |entry: &Logprob| {
            // Parts of characters all read the same, and the likeliest should be the one kept.
            let top = entry.top_logprobs.iter().flatten().rev();
            Map::from_iter(top.map(|other| (other.token.clone(), other.logprob.into())))
        };
        json!({
            "tokens": Vec::from_iter(entries.iter().map(|entry| &entry.token)),
            "token_logprobs": Vec::from_iter(entries.iter().map(|entry| entry.logprob)),
            "top_logprobs": Vec::from_iter(entries.iter().map(alternatives)),
            "text_offset": offsets,
        })
    }
}

fn message(Delta { thought, content, calls }: Delta) -> Value {
    let mut message = Map::new();
    let texts = [("reasoning_content", thought), ("content", content)].into_iter();
    message.extend(
        texts.filter(|text| !text.1.is_empty()).map(|(name, text)| (name.into(), text.into())),
    );
    if !calls.is_empty() {
        message.insert("tool_calls".into(), calls.into_iter().map(call).collect());
    }
    message.into()
}

fn whole_message(delta: Delta) -> Value {
    let content =
        (delta.calls.is_empty() || !delta.content.is_empty()).then(|| delta.content.clone());
    let mut message = message(delta);
    message["role"] = "assistant".into();
    message["content"] = content.into();
    message["refusal"] = Value::Null;
    message
}

fn call(CallDelta { index, name, arguments }: CallDelta) -> Value {
    match name {
        Some(name) => json!({
            "index": index,
            "id": random_id(CALL_ID_LENGTH),
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }),
        None => json!({"index": index, "function": {"arguments": arguments}}),
    }
}

fn random_id(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}
