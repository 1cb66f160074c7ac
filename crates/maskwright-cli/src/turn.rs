//! The flags that make the grammar cover a whole turn: a thought, then tool calls or the answer.
//!
//! How a turn is written depends on the model, so a [`Turn`] starts with common conventions and
//! takes the model's own once that is loaded.

use std::path::{Path, PathBuf};

use clap::Args;
use maskwright::{Grammar, Thinking, ThinkingMode, ToolChoice, ToolFormat, ToolOptions};
use maskwright_model::{Chat, Model};
use serde_json::{Value, json};

use crate::prompt::Prompt;
use crate::report::{Message, Result, warn_about};
use crate::schema::{Document, SchemaArguments};

const OPEN_THOUGHT: &str = "<think>";
pub const CLOSE_THOUGHT: &str = "</think>";

#[derive(Args)]
#[command(next_help_heading = "Thinking and tools")]
pub struct TurnArguments {
    /// Lets the model think freely for up to N tokens before it answers.
    #[arg(long, value_name = "N")]
    pub think: Option<u32>,
    /// OpenAI-style tool definitions, in JSON or YAML. Another grammar then holds for the answer.
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// `auto`, `required`, `none` or a tool's name [default: auto].
    #[arg(long, value_name = "CHOICE", requires = "tools")]
    tool_choice: Option<String>,
    /// `hermes`, `llama3`, `mistral` or a JSON file [default: the model's own, or hermes].
    #[arg(long, value_name = "FORMAT", requires = "tools")]
    tool_format: Option<String>,
    /// Allows at most one call.
    #[arg(long, requires = "tools")]
    single_call: bool,
}

pub struct Turn<'a> {
    arguments: &'a TurnArguments,
    answer: Option<&'a Grammar>,
    schema_options: SchemaArguments,
    pub thinking: Option<Thinking>,
    pub tools: Option<Tools>,
}

pub struct Tools {
    definitions: Document,
    pub format: ToolFormat,
}

impl TurnArguments {
    /// Reads and compiles the tools, and prints their warnings.
    pub fn read<'a>(
        &'a self,
        answer: Option<&'a Grammar>,
        schema_options: SchemaArguments,
    ) -> Result<Turn<'a>> {
        let thinking = self.think.map(|_| Thinking::default().markers(OPEN_THOUGHT, CLOSE_THOUGHT));
        let mut turn =
            Turn { arguments: self, answer: None, schema_options, thinking, tools: None };
        if let Some(path) = &self.tools {
            let tools = Tools { definitions: Document::read(path)?, format: self.format()? };
            // The answer is still left out, since its own warnings have been printed.
            warn_about(&turn.with_tools(&tools)?, &tools.definitions.source);
            turn.tools = Some(tools);
        }
        Ok(Turn { answer, ..turn })
    }

    fn format(&self) -> Result<ToolFormat> {
        let name = self.tool_format.as_deref().unwrap_or("hermes");
        match ToolFormat::preset(name) {
            Err(_) if Path::new(name).is_file() => {
                let document = Document::read(Path::new(name))?;
                Ok(ToolFormat::from_json(&document.json)
                    .map_err(|error| document.locate(&error))?)
            }
            preset => Ok(preset?),
        }
    }

    fn choice(&self) -> ToolChoice {
        match self.tool_choice.as_deref() {
            None | Some("auto") => ToolChoice::Auto,
            Some("required") => ToolChoice::Required,
            Some("none") => ToolChoice::None,
            Some(name) => ToolChoice::Named(name.into()),
        }
    }
}

impl Turn<'_> {
    /// The grammar of the whole turn, unless nothing constrains it.
    pub fn grammar(&self) -> Result<Option<Grammar>> {
        Ok(match (&self.tools, &self.thinking, self.answer) {
            (Some(tools), ..) => Some(self.with_tools(tools)?),
            (None, Some(thinking), Some(answer)) => Some(Grammar::think(thinking, answer)?),
            (None, Some(thinking), None) => {
                Some(Grammar::think(thinking, &Grammar::free_text(&[])?)?)
            }
            (None, None, answer) => answer.cloned(),
        })
    }

    fn with_tools(&self, tools: &Tools) -> Result<Grammar> {
        let mut options = ToolOptions::new(tools.format.clone())
            .choice(self.arguments.choice())
            .parallel(!self.arguments.single_call)
            .schema(self.schema_options.options());
        if let Some(answer) = self.answer {
            options = options.answer(answer.clone());
        }
        if let Some(thinking) = &self.thinking {
            options = options.thinking(thinking.clone());
        }
        let definitions = &tools.definitions;
        Ok(Grammar::tools(&definitions.json, &options)
            .map_err(|error| definitions.locate(&error))?)
    }

    /// Takes the model's conventions, and tells it of the tools and that it may think.
    pub fn fit(&mut self, model: &Model, mut prompt: Prompt) -> Result<Prompt> {
        let template = model.chat_template();
        if let (Some(tools), None) = (&mut self.tools, &self.arguments.tool_format)
            && let Some(format) = template.and_then(ToolFormat::for_template)
        {
            tools.format = format;
        }
        if let (Prompt::Chat(chat), Some(template)) = (&mut prompt, template) {
            if let Some(tools) = &self.tools {
                *chat = tools.introduce(model, chat.clone())?;
            }
            if self.thinking.is_some() {
                *chat = invite_thought(template, chat.clone());
            }
        }
        if let (Some(thinking), Some(max_tokens)) = (self.thinking.take(), self.arguments.think) {
            let opened = prompt.text(model)?.trim_end().ends_with(OPEN_THOUGHT);
            let mode = if opened { ThinkingMode::Opened } else { ThinkingMode::Required };
            self.thinking = Some(thinking.mode(mode).max_tokens(max_tokens));
        }
        Ok(prompt)
    }
}

fn invite_thought(template: &str, chat: Chat) -> Chat {
    let chat = chat.variable("enable_thinking", true.into());
    if template.contains(CLOSE_THOUGHT) {
        return chat;
    }
    chat.paragraph(&format!(
        "First think step by step, between {OPEN_THOUGHT} and {CLOSE_THOUGHT}."
    ))
}

impl Tools {
    /// Gives the tools to the chat template or, if it has no place for them, describes them.
    fn introduce(&self, model: &Model, chat: Chat) -> Result<Chat> {
        let tools = self.in_openai_form()?;
        let with_tools = chat.clone().variable("tools", tools.clone());
        if model.render_chat(&with_tools)? != model.render_chat(&chat)? {
            return Ok(with_tools);
        }
        let call = self.format.write([("NAME", "ARGUMENTS")]);
        Ok(chat
            .paragraph(&format!("You can call these tools:\n{tools}\nTo call one, write:\n{call}")))
    }

    /// Templates know only this form, of the several that the engine reads.
    fn in_openai_form(&self) -> Result<Value> {
        let root: Value = serde_json::from_str(&self.definitions.json).map_err(|cause| {
            Message::new(format!("cannot show the tools to the model: {cause}"))
        })?;
        let tools = root.get("tools").unwrap_or(&root).as_array().into_iter().flatten();
        let converted = tools.map(|tool| {
            let tool = tool.get("function").unwrap_or(tool);
            let schema = ["parameters", "input_schema", "inputSchema"].map(|key| tool.get(key));
            let no_arguments = json!({"type": "object", "properties": {}});
            json!({"type": "function", "function": {
                "name": tool["name"],
                "description": tool["description"].as_str().unwrap_or_default(),
                "parameters": schema.into_iter().flatten().next().unwrap_or(&no_arguments),
            }})
        });
        Ok(converted.collect())
    }
}
