//! Reads messages as OpenAI's clients send them, into the form that templates are written for.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Chat, Error, Result};

/// Other fields are let through, as clients send back whole replies.
#[derive(Deserialize)]
#[serde(expecting = "an object with a `role` and `content`")]
struct Message {
    role: Role,
    content: Option<Content>,
    name: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<PastCall>>,
    tool_call_id: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected `content` to be a string or a list of text parts; the model reads only text"
)]
enum Content {
    Text(String),
    Parts(Vec<TextPart>),
}

#[derive(Deserialize)]
struct TextPart {
    text: String,
}

#[derive(Deserialize)]
struct PastCall {
    id: Option<String>,
    #[serde(flatten)]
    kind: PastKind,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a call with a `function` that has a `name` and `arguments`"
)]
enum PastKind {
    Function { function: PastFunction },
    Custom { custom: PastCustom },
}

/// The engine treats a custom tool as a function of one string.
#[derive(Deserialize)]
struct PastCustom {
    name: String,
    input: String,
}

#[derive(Deserialize)]
struct PastFunction {
    name: String,
    arguments: Value,
}

impl Chat {
    /// A chat from the `messages` of a request to OpenAI's API.
    ///
    /// `developer` is the system, a list of text parts is their lines, and a call's arguments may
    /// be an object or its JSON text.
    pub fn from_messages(messages: &[Value]) -> Result<Self> {
        if messages.is_empty() {
            return Err(Error::Messages("give at least one message".into()));
        }
        let read = messages.iter().enumerate().map(|(index, message)| {
            Message::deserialize(message)
                .map(Message::for_template)
                .map_err(|cause| Error::Messages(format!("message {index}: {cause}")))
        });
        Ok(Self { messages: read.collect::<Result<_>>()?, ..Self::default() })
    }
}

impl Message {
    fn for_template(self) -> Value {
        let text = match self.content {
            None => String::new(),
            Some(Content::Text(text)) => text,
            Some(Content::Parts(parts)) => {
                Vec::from_iter(parts.into_iter().map(|part| part.text)).join("\n")
            }
        };
        let mut message = json!({"role": self.role, "content": text});
        // Templates ask whether a field is defined, so one that is absent must not become null.
        let fields = [
            ("name", self.name),
            ("reasoning_content", self.reasoning_content),
            ("tool_call_id", self.tool_call_id),
        ];
        for (name, value) in fields.into_iter().filter(|(_, value)| value.is_some()) {
            message[name] = value.into();
        }
        if let Some(calls) = self.tool_calls.filter(|calls| !calls.is_empty()) {
            message["tool_calls"] = calls.into_iter().map(PastCall::for_template).collect();
        }
        message
    }
}

impl PastCall {
    fn for_template(self) -> Value {
        let (name, arguments) = match self.kind {
            PastKind::Function { function } => (function.name, function.arguments),
            PastKind::Custom { custom } => (custom.name, json!({"input": custom.input})),
        };
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments = parsed.filter(Value::is_object).unwrap_or(arguments);
        let mut call =
            json!({"type": "function", "function": {"name": name, "arguments": arguments}});
        if let Some(id) = self.id {
            call["id"] = id.into();
        }
        call
    }
}
