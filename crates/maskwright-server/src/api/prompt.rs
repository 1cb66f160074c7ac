//! Turns a request's messages or text into what the model reads.

use maskwright::TokenId;
use maskwright_chat::{Chat, ChatTemplate};
use maskwright_decode::ChatModel;
use serde::Deserialize;
use serde_json::Value;

use super::request::Request;
use crate::App;
use crate::error::{Error, Result};

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a list of token ids, or a list of either")]
pub(super) enum TextPrompt {
    Text(String),
    Texts(Vec<String>),
    Tokens(Vec<TokenId>),
    TokenLists(Vec<Vec<TokenId>>),
}

impl TextPrompt {
    pub fn encode(&self, model: &dyn ChatModel) -> Result<Vec<Vec<TokenId>>> {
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

pub(super) fn template(app: &App) -> Result<&ChatTemplate> {
    let message = "the model has no chat template, so it answers only /v1/completions";
    app.model.template().ok_or_else(|| Error::invalid("messages", message))
}

/// What quotes are taken from unless the request says: the user's messages, or a raw prompt.
pub(super) fn quote_source(request: &Request) -> Option<String> {
    match (&request.messages, &request.prompt) {
        (Some(messages), _) => Chat::from_messages(messages).ok().map(|chat| chat.user_text()),
        (None, Some(TextPrompt::Text(text))) => Some(text.clone()),
        (None, _) => None,
    }
}

/// The messages, with the variables that the request gives the template.
pub(super) fn chat(request: &Request, messages: &[Value]) -> Result<Chat> {
    let mut chat = Chat::from_messages(messages)?;
    if let Some(effort) = request.reasoning_effort.as_deref().filter(|&effort| effort != "none") {
        chat = chat.variable("reasoning_effort", effort.into());
    }
    for (name, value) in request.chat_template_kwargs.iter().flatten() {
        chat = chat.variable(name, value.clone());
    }
    Ok(chat)
}
