//! Tool calls: a grammar for a whole turn, from tool definitions and a model's way to wrap calls.

mod definition;
mod format;
mod partial;

use self::definition::Tool;
pub use self::format::{ToolCall, ToolFormat};
use crate::base::document::Document;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;
use crate::frontend::builder::Builder;
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::{Grammar, JsonSchemaOptions, Thinking};

/// Whether a turn calls tools, as OpenAI's `tool_choice` says it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model answers or calls.
    #[default]
    Auto,
    /// It calls, and writes nothing else.
    Required,
    /// It calls this tool once, and writes nothing else.
    Named(String),
    /// It answers.
    None,
}

/// Options for [`Grammar::tools`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolOptions {
    format: ToolFormat,
    choice: ToolChoice,
    parallel: bool,
    answer: Option<Grammar>,
    thinking: Option<Thinking>,
    schema: JsonSchemaOptions,
}

impl ToolOptions {
    /// Free text, and then any number of calls in this format.
    pub fn new(format: ToolFormat) -> Self {
        let (choice, schema) = Default::default();
        Self { format, choice, parallel: true, answer: None, thinking: None, schema }
    }

    /// Sets whether the turn calls tools; the model chooses, by default.
    pub fn choice(self, choice: ToolChoice) -> Self {
        Self { choice, ..self }
    }

    /// Sets whether a turn may make several calls, as it may by default.
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// Holds the answer to a grammar. The turn is then calls or that answer, with no free text.
    pub fn answer(self, answer: Grammar) -> Self {
        Self { answer: Some(answer), ..self }
    }

    /// Lets the model think first.
    pub fn thinking(self, thinking: Thinking) -> Self {
        Self { thinking: Some(thinking), ..self }
    }

    /// Sets the options for each tool's schema. A `strict` tool always forbids extra keys.
    pub fn schema(self, schema: JsonSchemaOptions) -> Self {
        Self { schema, ..self }
    }

    /// The tools that the turn may call.
    fn callable<'a>(&self, tools: &'a [Tool<'a>]) -> Result<&'a [Tool<'a>]> {
        match &self.choice {
            ToolChoice::None => Ok(&[]),
            ToolChoice::Required if tools.is_empty() => Err(Error::new(
                ErrorKind::Unsatisfiable,
                "a call is required, but there are no tools",
            )),
            ToolChoice::Auto | ToolChoice::Required => Ok(tools),
            ToolChoice::Named(name) => match tools.iter().find(|tool| tool.name == *name) {
                Some(tool) => Ok(std::slice::from_ref(tool)),
                None => {
                    let error =
                        Error::new(ErrorKind::Argument, format!("there is no tool `{name}`"));
                    Err(suggest(error, name, tools.iter().map(|tool| &*tool.name)))
                }
            },
        }
    }

    /// The calls, from the first name on.
    fn calls(&self, tools: &[Tool<'_>], builder: &mut Builder) -> Result<Part> {
        let format = &self.format;
        let named = tools.iter().map(|tool| {
            let head = [Part::text(&tool.name), Part::marker(&format.before_arguments)];
            Ok(Part::sequence([Part::sequence(head), tool.arguments(builder, &self.schema)?]))
        });
        let named = Part::choice(named.collect::<Result<Vec<_>>>()?);
        let call = Part::symbol(builder.shared(&named)?);
        let between = [&*format.after_arguments, &format.separator, &format.before_name].concat();
        let is_parallel = self.parallel && !matches!(self.choice, ToolChoice::Named(_));
        let more = Part::sequence([Part::marker(&between), call.clone()]);
        let end = Part::marker(&[&*format.after_arguments, &format.close].concat());
        let calls = [Some(call), is_parallel.then(|| more.star()), Some(end)];
        builder.shared(&Part::sequence(calls.into_iter().flatten())).map(Part::symbol)
    }

    fn turn(&self, tools: &[Tool<'_>], builder: &mut Builder) -> Result<Part> {
        let may_answer = matches!(self.choice, ToolChoice::Auto | ToolChoice::None);
        let has_free_text = may_answer && self.answer.is_none();
        let thought = self.thinking.as_ref().and_then(Thinking::optional_marker);
        let excluded = Vec::from_iter(self.format.triggers.iter().map(|t| &**t).chain(thought));
        let text = FreeText { excluded: &excluded, ..FreeText::default() };

        let mut branches = Vec::new();
        match &self.answer {
            _ if !may_answer => {}
            Some(answer) => branches.push(builder.embed_with_warnings("answer", answer)?),
            None => branches.push(builder.free_text("text", text)?),
        }
        if !tools.is_empty() {
            let calls = self.calls(tools, builder)?;
            for before in self.format.openings() {
                let text = has_free_text
                    .then(|| builder.free_text("text", FreeText { before: &before, ..text }));
                let parts = [text.transpose()?, Some(Part::marker(&before)), Some(calls.clone())];
                branches.push(Part::sequence(parts.into_iter().flatten()));
            }
        }
        let thought = self.thinking.as_ref().map(|thinking| thinking.part(builder)).transpose()?;
        Ok(Part::sequence(thought.into_iter().chain([Part::choice(branches)])))
    }
}

/// The grammar of a turn that may call the tools in `json`.
pub(crate) fn compile(json: &str, options: &ToolOptions) -> Result<Grammar> {
    let document = Document::parse(0, "", json, &options.schema.limits)?;
    let tools = definition::read(document.root())?;
    let mut builder = Builder::new(options.schema.limits);
    let turn = options.turn(options.callable(&tools)?, &mut builder)?;
    builder.into_grammar(&turn)
}
