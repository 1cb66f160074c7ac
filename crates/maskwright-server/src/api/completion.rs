//! Writes a job's events as a completion: each as a chunk, or all together as one object.

use maskwright_chat::{Call, Reply};
use serde_json::{Map, Value, json};

use super::generate::{Ending, Event};
use super::logprobs::Logprob;
use super::plan::{Endpoint, Plan};
use super::{CALL_ID_LENGTH, random_id, unix_time};

pub(super) struct Completion {
    endpoint: Endpoint,
    has_logprobs: bool,
    custom_tools: Vec<String>,
    /// The fields that every chunk repeats.
    head: Value,
    /// Sent once, in the first chunk.
    extension: Option<Value>,
    choices: Vec<Value>,
    usage: Value,
    /// One for each choice that the request asks for.
    growing: Vec<Growing>,
}

#[derive(Default)]
struct Growing {
    /// These two stay empty in a stream.
    reply: Reply,
    logprobs: Vec<Logprob>,
    text_offset: usize,
}

impl Completion {
    pub fn new(model: &str, endpoint: Endpoint, plan: &Plan) -> Self {
        let (prefix, object) = match (endpoint, plan.is_streamed) {
            (Endpoint::Chat, false) => ("chatcmpl", "chat.completion"),
            (Endpoint::Chat, true) => ("chatcmpl", "chat.completion.chunk"),
            (Endpoint::Text, _) => ("cmpl", "text_completion"),
        };
        let id = format!("{prefix}-{}", random_id(24));
        Self {
            endpoint,
            has_logprobs: plan.top_logprobs.is_some(),
            custom_tools: plan.custom_tools.clone(),
            head: json!({"id": id, "object": object, "created": unix_time(), "model": model}),
            extension: Some(plan.describe()),
            choices: Vec::new(),
            usage: Value::Null,
            growing: (0..plan.prompts.len() * plan.samples).map(|_| Growing::default()).collect(),
        }
    }

    pub fn chunk(&mut self, event: Event, streams_usage: bool) -> Option<Value> {
        let choice = match event {
            Event::Begin { index } => {
                self.choice(index, "delta", json!({"role": "assistant", "content": ""}), &[], None)
            }
            Event::Grow { index, piece, logprobs } => {
                self.choice(index, "delta", self.message(piece), &logprobs, None)
            }
            Event::End { index, ending } => {
                self.choice(index, "delta", json!({}), &[], Some(&ending))
            }
            Event::Usage(_) => {
                self.add(event);
                return streams_usage.then(|| self.whole());
            }
        };
        self.choices.push(choice);
        Some(self.whole())
    }

    pub fn add(&mut self, event: Event) {
        match event {
            Event::Begin { .. } => {}
            Event::Grow { index, piece, logprobs } => {
                self.growing[index].reply.append(piece);
                self.growing[index].logprobs.extend(logprobs);
            }
            Event::End { index, ending } => {
                let Growing { reply, logprobs, .. } = std::mem::take(&mut self.growing[index]);
                let message = self.whole_message(reply);
                let choice = self.choice(index, "message", message, &logprobs, Some(&ending));
                self.choices.push(choice);
            }
            Event::Usage(usage) => {
                self.usage = json!({
                    "prompt_tokens": usage.prompt,
                    "completion_tokens": usage.output,
                    "total_tokens": usage.prompt + usage.output,
                    "prompt_tokens_details": {"cached_tokens": usage.cached},
                    "completion_tokens_details": {"reasoning_tokens": usage.thought},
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
        index: usize,
        field: &str,
        message: Value,
        logprobs: &[Logprob],
        ending: Option<&Ending>,
    ) -> Value {
        let mut choice = json!({"index": index});
        match self.endpoint {
            Endpoint::Chat => choice[field] = message,
            Endpoint::Text => {
                choice["text"] = message["content"].as_str().unwrap_or_default().into()
            }
        }
        choice["logprobs"] = match self.endpoint {
            _ if !self.has_logprobs => Value::Null,
            Endpoint::Chat => json!({"content": logprobs, "refusal": null}),
            Endpoint::Text => self.text_logprobs(index, logprobs),
        };
        choice["finish_reason"] = json!(ending.map(|ending| ending.finish_reason));
        if let Some(ending) = ending {
            choice["maskwright"] = json!(ending);
        }
        choice
    }

    fn text_logprobs(&mut self, index: usize, entries: &[Logprob]) -> Value {
        let offset = &mut self.growing[index].text_offset;
        let offsets = Vec::from_iter(entries.iter().map(|entry| {
            let next = *offset + entry.token.chars().count();
            std::mem::replace(offset, next)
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

    fn message(&self, Reply { thought, content, calls, .. }: Reply) -> Value {
        let mut message = Map::new();
        for (name, text) in [("reasoning_content", thought), ("content", content)] {
            if !text.is_empty() {
                message.insert(name.into(), text.into());
            }
        }
        if !calls.is_empty() {
            message
                .insert("tool_calls".into(), calls.into_iter().map(|it| self.call(it)).collect());
        }
        message.into()
    }

    fn whole_message(&self, reply: Reply) -> Value {
        let content =
            (reply.calls.is_empty() || !reply.content.is_empty()).then(|| reply.content.clone());
        let mut message = self.message(reply);
        message["role"] = "assistant".into();
        message["content"] = content.into();
        message["refusal"] = Value::Null;
        message
    }

    fn call(&self, Call { index, name, arguments, .. }: Call) -> Value {
        let Some(name) = name else {
            return json!({"index": index, "function": {"arguments": arguments}});
        };
        let is_custom = self.custom_tools.contains(&name);
        let (kind, field) = if is_custom { ("custom", "input") } else { ("function", "arguments") };
        let id = random_id(CALL_ID_LENGTH);
        json!({"index": index, "id": id, "type": kind, kind: {"name": name, field: arguments}})
    }
}
