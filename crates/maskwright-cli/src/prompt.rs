//! The flags that make a prompt, and its tokens for a model.

use std::path::Path;

use clap::Args;
use maskwright::TokenId;
use maskwright_chat::{Answer, Chat, ChatTemplate, Plan};
use maskwright_decode::{DecodeOptions, Decoder, LanguageModel};

use crate::model::Model;
use crate::report::{Message, Result};
use crate::source::{Source, is_standard_input};
use crate::turn::Request;

#[derive(Args, Clone)]
pub struct PromptArguments {
    /// What to ask the model, or `-` to read it from standard input.
    #[arg(required = true)]
    prompt: Option<String>,
    /// A system message.
    #[arg(long, value_name = "TEXT", help_heading = "Prompt")]
    pub system: Option<String>,
    /// Leaves the grammar out of the prompt.
    #[arg(long, help_heading = "Prompt")]
    pub hide_grammar: bool,
    /// Continues the prompt as it is, with no chat template and no grammar in it.
    #[arg(long, conflicts_with = "system", help_heading = "Prompt")]
    pub raw: bool,
}

/// A turn, ready for one model.
pub struct Prompt {
    pub plan: Plan,
    /// All that the model reads.
    pub text: String,
    pub tokens: Vec<TokenId>,
    is_chat: bool,
}

impl PromptArguments {
    pub fn text(&self) -> Result<String> {
        let text = self.prompt.as_deref().unwrap_or_default();
        if !is_standard_input(Path::new(text)) {
            return Ok(text.into());
        }
        Ok(Source::read(Path::new(text))?.with_unix_lines().without_last_line_break().text)
    }

    /// The prompt that these flags make of any text.
    pub fn prepare(&self, text: &str, request: &Request, model: &Model) -> Result<Prompt> {
        if self.raw {
            let (plan, tokens) = (plan_raw(text, request, model)?, model.encode_prompt(text)?);
            return Ok(Prompt { plan, text: text.into(), tokens, is_chat: false });
        }
        let template = model.template().ok_or_else(|| {
            Message::new("the model has no chat template")
                .help("pass --raw to have it continue the prompt as it is")
        })?;
        let mut turn = request.turn.clone();
        if let Some(system) = &self.system {
            turn.chat = turn.chat.message("system", system);
        }
        turn.chat = turn.chat.message("user", text);
        if self.hide_grammar {
            turn.answer = turn.answer.map(Answer::hidden);
        }
        // A model that thinks by default must be told that it was not asked to.
        turn.thinking_budget.get_or_insert(0);
        let plan = request.plan(&turn, Some(template))?;
        let text = template.render(&plan.chat).map_err(Message::new)?;
        Ok(Prompt { tokens: model.encode_chat(&plan.chat)?, plan, text, is_chat: true })
    }
}

/// The prompt says nothing of the turn, but the model still calls tools in its own format.
fn plan_raw(text: &str, request: &Request, model: &Model) -> Result<Plan> {
    let mut turn = request.turn.clone();
    if let Some(tools) = turn.tools.as_mut().filter(|tools| tools.format.is_none()) {
        tools.format = model.template().and_then(|template| template.tool_format().ok());
    }
    // The planner learns whether a prompt has opened the thought by rendering it.
    turn.chat = Chat::default().message("user", "").variable("prompt", text.into());
    let verbatim = turn.thinking_budget.map(|_| ChatTemplate::new("{{ prompt }}"));
    request.plan(&turn, verbatim.as_ref())
}

impl Prompt {
    /// Prints what the planner decided that the user could not have known.
    pub fn warn(&self) {
        self.plan.notes.iter().for_each(|note| Message::new(note).warn());
    }

    /// `runner` is the model itself, or a view of it that shares its passes with other prompts.
    pub fn decoder<'a>(
        &'a self,
        runner: impl LanguageModel + 'a,
        model: &'a Model,
        options: &DecodeOptions,
    ) -> Result<Decoder<'a>> {
        let decoder = Decoder::new(runner, self.plan.grammar.as_ref(), &self.tokens, options)?;
        Ok(if self.is_chat { decoder.with_turn(model, &self.plan) } else { decoder })
    }
}
