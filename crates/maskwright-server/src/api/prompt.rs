//! Turns a request's messages or text into what the model reads.

use maskwright::{TokenId, ToolFormat};
use maskwright_model::{Chat, Model};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tools::{self, Tools};
use crate::App;
use crate::error::{Error, Result};

/// Other fields are let through, as clients send back whole replies.
#[derive(Deserialize)]
#[serde(expecting = "an object with a `role` and `content`")]
pub(super) struct Message {
    role: Role,
    content: Option<Content>,
    name: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<PastCall>>,
    tool_call_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize, PartialEq)]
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
    expecting = "expected a string or a list of text parts; the model reads only text"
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
    function: PastFunction,
}

#[derive(Deserialize)]
struct PastFunction {
    name: String,
    arguments: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a list of token ids, or a list of either")]
pub(super) enum TextPrompt {
    Text(String),
    Texts(Vec<String>),
    Tokens(Vec<TokenId>),
    TokenLists(Vec<Vec<TokenId>>),
}

impl TextPrompt {
    pub fn encode(&self, model: &Model) -> Result<Vec<Vec<TokenId>>> {
        Ok(match self {
            Self::Text(text) => vec![model.encode_prompt(text)?],
            Self::Texts(texts) => {
                texts.iter().map(|text| model.encode_prompt(text)).collect::<Result<_, _>>()?
            }
            Self::Tokens(tokens) => vec![tokens.clone()],
            Self::TokenLists(lists) => lists.clone(),
        })
    }
}

impl Message {
    fn text(&self) -> String {
        match &self.content {
            None => String::new(),
            Some(Content::Text(text)) => text.clone(),
            Some(Content::Parts(parts)) => {
                Vec::from_iter(parts.iter().map(|part| &*part.text)).join("\n")
            }
        }
    }

    fn calls(&self) -> &[PastCall] {
        self.tool_calls.as_deref().unwrap_or_default()
    }

    /// The message as `transformers` would hand it to a template.
    fn with_tool_fields(&self) -> Value {
        let mut message = json!({"role": self.role, "content": self.text()});
        let fields = [
            ("name", &self.name),
            ("reasoning_content", &self.reasoning_content),
            ("tool_call_id", &self.tool_call_id),
        ];
        for (name, value) in fields.into_iter().filter(|(_, value)| value.is_some()) {
            message[name] = json!(value);
        }
        if !self.calls().is_empty() {
            let calls = self.calls().iter().map(|PastCall { id, function }| {
                let PastFunction { name, arguments } = function;
                let arguments = serde_json::from_str(arguments).unwrap_or(json!(arguments));
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
            });
            message["tool_calls"] = calls.collect();
        }
        message
    }

    /// The message for a template that would drop calls and has no role for their results.
    fn as_plain_text(&self, format: &ToolFormat) -> Value {
        if self.role == Role::Tool {
            return json!({"role": "user", "content": format!("The tool answered: {}", self.text())});
        }
        let calls =
            self.calls().iter().map(|call| (&*call.function.name, &*call.function.arguments));
        json!({"role": self.role, "content": self.text() + &format.write(calls)})
    }
}

/// The chat, with the tools and with an `instruction` after the user's last message.
pub(super) fn chat(
    app: &App,
    messages: &[Message],
    tools: Option<&Tools<'_>>,
    instruction: Option<&str>,
) -> Result<Chat> {
    if messages.is_empty() {
        return Err(Error::invalid("messages", "give at least one message"));
    }
    let (format, is_native) = (tools::format(app)?, tools::template_knows_tools(app));
    let write = |message: &Message| match is_native {
        true => message.with_tool_fields(),
        false => message.as_plain_text(&format),
    };
    let mut messages: Vec<_> = messages.iter().map(write).collect();
    if let Some(instruction) = instruction {
        let last_of_user = messages.iter().rposition(|message| message["role"] == "user");
        add_paragraph(&mut messages[last_of_user.unwrap_or(0)], instruction);
    }

    let mut chat = Chat::default();
    match tools {
        Some(tools) if is_native => chat = chat.variable("tools", tools.definitions.clone().into()),
        Some(tools) if messages[0]["role"] == "system" => {
            add_paragraph(&mut messages[0], &tools.instruction(&format));
        }
        Some(tools) => chat = chat.message("system", &tools.instruction(&format)),
        None => {}
    }
    Ok(messages.into_iter().fold(chat, Chat::json_message))
}

fn add_paragraph(message: &mut Value, paragraph: &str) {
    let content = message["content"].as_str().unwrap_or_default();
    message["content"] = format!("{content}\n\n{paragraph}").into();
}
