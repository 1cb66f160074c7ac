//! One item of a response's output: a thought, a message or a call. Each is a text that grows.

use serde_json::{Value, json};

use crate::api::{CALL_ID_LENGTH, random_id};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Reasoning,
    Message,
    FunctionCall,
    CustomCall,
}

/// What the API calls things for one kind of item.
pub(super) struct Names {
    id_prefix: &'static str,
    item: &'static str,
    /// The stem of the `.delta` and `.done` events of its text.
    pub event: &'static str,
    /// The field that holds its text.
    pub text: &'static str,
}

impl Kind {
    pub fn names(self) -> Names {
        let (id_prefix, item, event, text) = match self {
            Self::Reasoning => ("rs", "reasoning", "reasoning_text", "text"),
            Self::Message => ("msg", "message", "output_text", "text"),
            Self::FunctionCall => ("fc", "function_call", "function_call_arguments", "arguments"),
            Self::CustomCall => ("ctc", "custom_tool_call", "custom_tool_call_input", "input"),
        };
        Names { id_prefix, item, event, text }
    }
}

pub(super) struct Item {
    pub kind: Kind,
    pub id: String,
    pub text: String,
    pub logprobs: Vec<Value>,
    /// Only a call has these two.
    pub name: Option<String>,
    call_id: String,
}

impl Item {
    pub fn new(kind: Kind, name: Option<String>) -> Self {
        let id = format!("{}_{}", kind.names().id_prefix, random_id(24));
        let call_id = random_id(CALL_ID_LENGTH);
        Self { kind, id, text: String::new(), logprobs: Vec::new(), name, call_id }
    }

    /// The one part of its `content`. A call has none.
    pub fn part(&self) -> Option<Value> {
        let Self { text, logprobs, .. } = self;
        match self.kind {
            Kind::Reasoning => Some(json!({"type": "reasoning_text", "text": text})),
            Kind::Message => Some(
                json!({"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}),
            ),
            Kind::FunctionCall | Kind::CustomCall => None,
        }
    }

    pub fn to_json(&self, status: &str) -> Value {
        let names = self.kind.names();
        let mut item = json!({"id": self.id, "type": names.item, "status": status});
        match self.kind {
            Kind::Reasoning => item["summary"] = json!([]),
            Kind::Message => item["role"] = "assistant".into(),
            Kind::FunctionCall | Kind::CustomCall => {
                item["call_id"] = json!(self.call_id);
                item["name"] = json!(self.name);
                item[names.text] = json!(self.text);
            }
        }
        if let Some(part) = self.part() {
            // A stream's reader adds the part itself, at the event that announces it.
            item["content"] = if status == "in_progress" { json!([]) } else { json!([part]) };
        }
        item
    }
}
