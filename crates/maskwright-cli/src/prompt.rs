//! The flags that make a prompt, and its tokens for a model.

use std::path::Path;

use clap::Args;
use maskwright::TokenId;
use maskwright_model::{Chat, Model};

use crate::grammar::Constraint;
use crate::report::{Message, Result};
use crate::source::{Source, is_standard_input};

/// What the model is told after its free draft.
const AFTER_DRAFT: &str = "Now give that answer again, in exactly the form that was asked for.";

#[derive(Args)]
pub struct PromptArguments {
    /// What to ask the model, or `-` to read it from standard input.
    prompt: String,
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
        let mut text = self.prompt.clone();
        if is_standard_input(Path::new(&text)) {
            text = Source::read(Path::new(&text))?.with_unix_lines().without_last_line_break().text;
        }
        if self.raw {
            return Ok(Prompt::Raw(text));
        }
        let mut chat = Chat::default();
        if let Some(system) = &self.system {
            chat = chat.message("system", system);
        }
        if let Some(constraint) = constraint.filter(|_| !self.hide_grammar) {
            text = format!("{text}\n\n{}", constraint.instruction);
        }
        // A model that thinks by default must be told that the grammar leaves it no room to.
        chat = chat.variable("enable_thinking", false.into());
        Ok(Prompt::Chat(chat.message("user", &text)))
    }
}

impl Prompt {
    pub fn encode(&self, model: &Model) -> Result<Vec<TokenId>> {
        match self {
            Self::Raw(text) => Ok(model.encode_prompt(text)?),
            Self::Chat(_) if model.chat_template().is_none() => {
                let message = Message::new("the model has no chat template");
                Err(message.help("pass --raw to have it continue the prompt as it is").into())
            }
            Self::Chat(chat) => Ok(model.encode_chat(chat)?),
        }
    }
}

/// The prompt of the constrained pass, in which the draft is a finished turn.
pub fn after_draft(
    model: &Model,
    chat: &Chat,
    draft: &str,
) -> maskwright_decode::Result<Vec<TokenId>> {
    let chat = chat.clone().message("assistant", draft).message("user", AFTER_DRAFT);
    model.encode_chat(&chat).map_err(maskwright_decode::Error::model)
}
