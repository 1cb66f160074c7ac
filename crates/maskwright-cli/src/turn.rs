//! The flags that make the grammar cover a whole turn: a thought, then tool calls or the answer.
//!
//! They only make a [`Turn`]. The planner, which the server uses too, decides the rest.

use std::path::{Path, PathBuf};

use clap::Args;
use maskwright::{Constraint, Options, ToolChoice, ToolFormat};
use maskwright_chat::{ChatTemplate, Error, Plan, Tools, Turn};

use crate::grammar::{Compiled, GrammarArguments};
use crate::report::{Message, Result, warn_about};
use crate::schema::Document;

#[derive(Args, serde::Serialize)]
#[command(next_help_heading = "Thinking and tools")]
pub struct TurnArguments {
    /// Lets the model think freely for up to N tokens before it answers.
    #[arg(long, value_name = "N")]
    pub think: Option<u32>,
    /// Tool definitions for OpenAI or MCP, in JSON or YAML. Another grammar then holds for the answer.
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    tools: Option<PathBuf>,
    /// `auto`, `required`, `none` or a tool's name [default: auto].
    #[arg(long, value_name = "CHOICE", requires = "tools")]
    tool_choice: Option<String>,
    /// A preset, such as `hermes`, or a JSON file [default: as the model's chat template does].
    #[arg(long, value_name = "FORMAT", requires = "tools")]
    tool_format: Option<String>,
    /// Allows at most one call.
    #[arg(long, requires = "tools")]
    single_call: bool,
}

/// A turn without its messages, and the file that its tools came from.
#[derive(Clone, Default)]
pub struct Request {
    pub turn: Turn,
    definitions: Option<Document>,
}

impl TurnArguments {
    /// Reads and compiles the tools, and prints their warnings. It needs no model.
    pub fn read(&self, answer: Option<&Compiled>, options: &Options) -> Result<Request> {
        let mut request = Request::of(answer);
        request.turn.thinking_budget = self.think;
        if let Some(path) = &self.tools {
            let definitions = Document::read(path)?;
            request.turn.tools = Some(Tools {
                choice: self.choice(),
                parallel: !self.single_call,
                format: self.tool_format.as_deref().map(read_tool_format).transpose()?,
                options: options.clone(),
                ..Tools::new(&definitions.json)
            });
            let source = definitions.source.clone();
            request.definitions = Some(definitions);
            warn_about(&request.plan(&request.turn, None)?.tool_warnings, &source);
        }
        Ok(request)
    }

    /// Compiles the grammar and the tools, with `x-quote` held to `text` unless a flag gave a source.
    pub fn read_for(
        &self,
        grammar: &GrammarArguments,
        text: &str,
    ) -> Result<(Option<Compiled>, Request)> {
        let grammar = grammar.quoting(text);
        let compiled = grammar.compile()?;
        let request = self.read(compiled.as_ref(), &grammar.flags.options)?;
        Ok((compiled, request))
    }

    /// The same, but the constraint and the tools are left for each row to give its own source.
    pub fn read_for_rows(
        &self,
        grammar: &GrammarArguments,
        text: &str,
    ) -> Result<(Option<Constraint>, Request)> {
        let (compiled, mut request) = self.read_for(grammar, text)?;
        let mut constraint = compiled.map(|compiled| compiled.constraint);
        if grammar.flags.given("quote_source").is_none() {
            let of_tools = request.turn.tools.iter_mut().map(|tools| &mut tools.options);
            of_tools
                .chain(constraint.iter_mut().map(|it| &mut it.options))
                .for_each(Options::clear_quote_source);
        }
        Ok((constraint, request))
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

impl Request {
    /// A turn that is only an answer.
    pub fn of(answer: Option<&Compiled>) -> Self {
        let turn = Turn { answer: answer.map(Compiled::answer), ..Turn::default() };
        Self { turn, definitions: None }
    }

    /// Plans this request's turn, or one made from it, and places an error in its file.
    pub fn plan(&self, turn: &Turn, template: Option<&ChatTemplate>) -> Result<Plan> {
        turn.plan(template).map_err(|error| match (error, &self.definitions) {
            (Error::Tools(cause), Some(definitions)) => definitions.locate(&cause).into(),
            (Error::Grammar(cause), _) => cause.into(),
            (Error::ToolFormat(cause), _) => Message::new(cause).help("pass --tool-format").into(),
            (error, _) => Message::new(error).into(),
        })
    }
}

/// A preset's name, or the path of a file that describes a format.
pub fn read_tool_format(name: &str) -> Result<ToolFormat> {
    match ToolFormat::preset(name) {
        Err(_) if Path::new(name).is_file() => {
            let document = Document::read(Path::new(name))?;
            Ok(ToolFormat::from_json(&document.json).map_err(|error| document.locate(&error))?)
        }
        preset => Ok(preset?),
    }
}
