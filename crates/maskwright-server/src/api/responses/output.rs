//! Writes a job's events as a response's stream. The last event holds the whole response.
//!
//! At most one item is open. It is closed when another begins, or the output ends.

use serde_json::{Value, json};

use super::item::{Item, Kind};
use crate::api::generate::{Event, FinishReason, Usage};
use crate::api::{Plan, Request, random_id, unix_time};
use crate::error::Error;

pub(super) struct Writer {
    /// Its `output` holds the closed items.
    response: Value,
    custom_tools: Vec<String>,
    open: Option<Item>,
    closed: usize,
    /// The stream's events that have not been handed out, and the number of the next one.
    pending: Vec<Value>,
    sequence_number: usize,
}

/// The fields of the request that a response must repeat.
pub(super) fn repeated_fields(request: &Request) -> Value {
    let tools = request.tools.as_ref().and_then(|tools| serde_json::from_str(tools.get()).ok());
    json!({
        "instructions": request.others.get("instructions"),
        "metadata": request.others.get("metadata"),
        "max_output_tokens": request.max_tokens,
        "parallel_tool_calls": request.parallel_tool_calls != Some(false),
        "temperature": request.temperature.unwrap_or(1.0),
        "tool_choice": request.tool_choice.clone().unwrap_or("auto".into()),
        "tools": tools.unwrap_or(json!([])),
        "top_p": request.top_p.unwrap_or(1.0),
    })
}

impl Writer {
    pub fn new(model: &str, repeated: Value, plan: &Plan) -> Self {
        let response = json!({
            "id": format!("resp_{}", random_id(24)),
            "object": "response",
            "created_at": unix_time(),
            "model": model,
            "status": "in_progress",
            "error": null,
            "incomplete_details": null,
            "output": [],
            "usage": null,
            "store": false,
            "maskwright": plan.describe(),
        });
        Self {
            response: merged(response, repeated),
            custom_tools: plan.custom_tools.clone(),
            open: None,
            closed: 0,
            pending: Vec::new(),
            sequence_number: 0,
        }
    }

    pub fn into_response(self) -> Value {
        self.response
    }

    /// The stream's events for one of the job's.
    pub fn write(&mut self, event: Event) -> Vec<Value> {
        match event {
            Event::Begin { .. } => {
                self.emit("response.created", json!({"response": self.response}));
                self.emit("response.in_progress", json!({"response": self.response}));
            }
            Event::Grow { piece, logprobs, .. } => {
                if !piece.thought.is_empty() {
                    self.ensure_open(Kind::Reasoning);
                    self.grow(&piece.thought, Vec::new());
                }
                let is_in_message = self.open.as_ref().is_some_and(|it| it.kind == Kind::Message);
                if !piece.content.is_empty() || is_in_message && !logprobs.is_empty() {
                    self.ensure_open(Kind::Message);
                    self.grow(&piece.content, logprobs.iter().map(|entry| json!(entry)).collect());
                }
                for call in piece.calls {
                    if let Some(name) = call.name {
                        let is_custom = self.custom_tools.contains(&name);
                        let kind = if is_custom { Kind::CustomCall } else { Kind::FunctionCall };
                        self.begin(Item::new(kind, Some(name)));
                    }
                    self.grow(&call.arguments, Vec::new());
                }
            }
            Event::End { ending, .. } => {
                let is_incomplete = ending.finish_reason == FinishReason::Length;
                // An empty answer is still a message.
                if ending.finish_reason == FinishReason::Stop {
                    self.ensure_open(Kind::Message);
                }
                let status = if is_incomplete { "incomplete" } else { "completed" };
                self.close(status);
                self.response["status"] = status.into();
                if is_incomplete {
                    self.response["incomplete_details"] = json!({"reason": "max_output_tokens"});
                }
                self.response["maskwright"] =
                    merged(self.response["maskwright"].take(), json!(ending));
            }
            Event::Usage(usage) => {
                self.response["usage"] = describe(usage);
                let status = self.response["status"].as_str().unwrap_or_default();
                self.emit(&format!("response.{status}"), json!({"response": self.response}));
            }
        }
        std::mem::take(&mut self.pending)
    }

    /// The event that ends a stream early.
    pub fn fail(&mut self, error: &Error) -> Vec<Value> {
        // The API documents the error's fields at the top, and clients raise at `error`.
        let error = error.to_json();
        self.emit("error", merged(error["error"].clone(), error));
        std::mem::take(&mut self.pending)
    }

    fn ensure_open(&mut self, kind: Kind) {
        if self.open.as_ref().is_none_or(|item| item.kind != kind) {
            self.begin(Item::new(kind, None));
        }
    }

    fn begin(&mut self, item: Item) {
        self.close("completed");
        let added = json!({"output_index": self.closed, "item": item.to_json("in_progress")});
        self.emit("response.output_item.added", added);
        if let Some(part) = item.part() {
            self.emit_about(&item, "content_part.added", json!({"part": part}));
        }
        self.open = Some(item);
    }

    fn grow(&mut self, text: &str, logprobs: Vec<Value>) {
        let Some(mut item) = self.open.take() else { return };
        let mut delta = json!({"delta": text});
        if item.kind == Kind::Message {
            delta["logprobs"] = json!(logprobs);
        }
        self.emit_about(&item, &format!("{}.delta", item.kind.names().event), delta);
        item.text += text;
        item.logprobs.extend(logprobs);
        self.open = Some(item);
    }

    fn close(&mut self, status: &str) {
        let Some(item) = self.open.take() else { return };
        let names = item.kind.names();
        let mut done = json!({names.text: item.text});
        match item.kind {
            Kind::Message => done["logprobs"] = json!(item.logprobs),
            Kind::FunctionCall => done["name"] = json!(item.name),
            Kind::Reasoning | Kind::CustomCall => {}
        }
        self.emit_about(&item, &format!("{}.done", names.event), done);
        if let Some(part) = item.part() {
            self.emit_about(&item, "content_part.done", json!({"part": part}));
        }
        let item = item.to_json(status);
        self.emit("response.output_item.done", json!({"output_index": self.closed, "item": item}));
        if let Value::Array(output) = &mut self.response["output"] {
            output.push(item);
        }
        self.closed += 1;
    }

    /// An event about the item that is open.
    fn emit_about(&mut self, item: &Item, name: &str, fields: Value) {
        let mut place = json!({"item_id": item.id, "output_index": self.closed});
        if matches!(item.kind, Kind::Reasoning | Kind::Message) {
            place["content_index"] = 0.into();
        }
        self.emit(&format!("response.{name}"), merged(place, fields));
    }

    fn emit(&mut self, kind: &str, fields: Value) {
        let head = json!({"type": kind, "sequence_number": self.sequence_number});
        self.pending.push(merged(fields, head));
        self.sequence_number += 1;
    }
}

fn describe(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.prompt,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.thought},
        "total_tokens": usage.prompt + usage.output,
    })
}

/// One object with the fields of both. Where they share one, the second's stands.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
