//! The flags that make a prompt, and its tokens for a model.

use std::path::Path;

use clap::Args;
use maskwright::TokenId;
use maskwright_model::{Chat, Model};

use crate::grammar::Constraint;
use crate::report::{Message, Result};
use crate::source::{Source, is_standard_input};

#[derive(Args)]
pub struct PromptArguments {
    /// What to ask the model, or `-` to read it from standard input.
    #[arg(required = true)]
    prompt: Option<String>,
    /// A system message.
    #[arg(long, value_name = "TEXT", help_heading = "Prompt")]
    system: Option<String>,
    /// Leaves the grammar out of the prompt.
    #[arg(long, help_heading = "Prompt")]
    hide_grammar: bool,
    /// Continues the prompt as it is, with no chat template and no grammar in it.
    #[arg(long, conflicts_with = "system", help_heading = "Prompt")]
    pub raw: bool,
}

pub enum Prompt {
    Raw(String),
    Chat(Chat),
}

impl PromptArguments {
    pub fn read(&self, constraint: Option<&Constraint>) -> Result<Prompt> {
        Ok(self.around(self.text()?, constraint))
    }

    pub fn text(&self) -> Result<String> {
        let text = self.prompt.as_deref().unwrap_or_default();
        if !is_standard_input(Path::new(text)) {
            return Ok(text.into());
        }
        Ok(Source::read(Path::new(text))?.with_unix_lines().without_last_line_break().text)
    }

    /// The prompt that these flags make of any text.
    pub fn around(&self, text: String, constraint: Option<&Constraint>) -> Prompt {
        if self.raw {
            return Prompt::Raw(text);
        }
        let mut chat = Chat::default();
        if let Some(system) = &self.system {
            chat = chat.message("system", system);
        }
        chat = chat.message("user", &text);
        if let Some(constraint) = constraint.filter(|_| !self.hide_grammar) {
            chat = chat.paragraph(&constraint.instruction);
        }
        // A model that thinks by default must be told that the grammar leaves it no room to.
        Prompt::Chat(chat.variable("enable_thinking", false.into()))
    }
}

impl Prompt {
    /// All that the model reads.
    pub fn text(&self, model: &Model) -> Result<String> {
        match self {
            Self::Raw(text) => Ok(text.clone()),
            Self::Chat(chat) => Ok(with_template(model)?.render_chat(chat)?),
        }
    }

    pub fn encode(&self, model: &Model) -> Result<Vec<TokenId>> {
        match self {
            Self::Raw(text) => Ok(model.encode_prompt(text)?),
            Self::Chat(chat) => Ok(with_template(model)?.encode_chat(chat)?),
        }
    }
}

fn with_template(model: &Model) -> Result<&Model> {
    if model.chat_template().is_none() {
        let message = Message::new("the model has no chat template");
        return Err(message.help("pass --raw to have it continue the prompt as it is").into());
    }
    Ok(model)
}

/// The prompt of the constrained pass, in which the draft is a finished turn.
pub fn after_draft(
    model: &Model,
    chat: &Chat,
    draft: &str,
) -> maskwright_decode::Result<Vec<TokenId>> {
    model.encode_chat(&chat.clone().after_draft(draft)).map_err(maskwright_decode::Error::model)
}
