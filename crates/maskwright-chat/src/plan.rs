//! Plans a turn: from what is asked and a model's template, to its prompt, grammar and parser.
//!
//! The three are decided together, so they agree: the grammar starts where the prompt ends, and
//! holds the model to the format that the prompt shows and the parser reads.

use std::sync::Arc;

use maskwright::{Grammar, Thinking, ThinkingMode, ToolChoice, ToolFormat, ToolOptions, Warning};
use serde_json::Value;

use crate::reply::Layout;
use crate::{Answer, Chat, ChatTemplate, Error, Reply, ReplyParser, Result, Tools, tools};

const OPEN_THOUGHT: &str = "<think>";
const CLOSE_THOUGHT: &str = "</think>";
/// The format that the prompt teaches a model whose template has none.
const TAUGHT_FORMAT: &str = "hermes";

/// What is asked of a model in one turn.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    /// The messages so far. A variable that it sets wins over the planner's.
    pub chat: Chat,
    /// What the answer must follow. Without one it is free text.
    pub answer: Option<Answer>,
    /// What the model may call in place of an answer.
    pub tools: Option<Tools>,
    /// The most tokens of thought before the answer. Without it, the model does as its template
    /// does by default.
    pub thinking_budget: Option<u32>,
    /// Texts that end the answer, wherever what comes before them is a valid one.
    pub stops: Vec<String>,
}

/// How a turn is run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// What the template is to render as the prompt.
    pub chat: Chat,
    /// The grammar of the whole turn, unless nothing constrains it.
    pub grammar: Option<Grammar>,
    /// The grammar of the answer alone.
    pub answer: Option<Grammar>,
    /// How the turn starts with a thought, if it can.
    pub thinking: Option<Thinking>,
    /// How calls are written, if there are tools.
    pub tool_format: Option<ToolFormat>,
    /// The warnings about the tools' schemas.
    pub tool_warnings: Vec<Warning>,
    /// What was decided that the user could not have known, in a sentence each.
    pub notes: Vec<String>,
    layout: Arc<Layout>,
}

impl Plan {
    /// A parser for one output, to be fed as it grows.
    pub fn parser(&self) -> ReplyParser {
        ReplyParser::new(Arc::clone(&self.layout))
    }

    /// The parts of a whole output. Special tokens must be written as their names.
    pub fn parse(&self, output: &[u8]) -> Reply {
        let mut parser = self.parser();
        let mut reply = parser.push(output);
        reply.append(parser.finish());
        reply
    }
}

impl Turn {
    /// Plans the turn for the model that has this template. With none, as for a raw prompt, the
    /// chat is left as it is.
    pub fn plan(&self, template: Option<&ChatTemplate>) -> Result<Plan> {
        let mut notes = Vec::new();
        let tools = self.tools.as_ref().filter(|tools| !is_idle(tools));
        let format = tools.map(|tools| choose_format(tools, template, &mut notes));
        let format = format.transpose()?.flatten();
        let tools = tools.zip(format.as_ref());

        let prompt = template.map(|template| self.prompt(template, tools));
        // A fault in the definitions is best explained by the engine, which knows its place.
        if let (Some(Err(_)), Some((tools, format))) = (&prompt, tools) {
            self.grammar_with_tools(tools, format, None)?;
        }
        let (chat, thinking) = match prompt.transpose()? {
            Some(Prompt { chat, thinking }) => (chat, thinking),
            None => (
                self.chat.clone(),
                self.thinking(self.wants_thought().then_some(ThinkingMode::Required)),
            ),
        };

        let grammar = match tools {
            Some((tools, format)) => {
                Some(self.grammar_with_tools(tools, format, thinking.as_ref())?)
            }
            None => self.grammar_without_tools(thinking.as_ref()).map_err(Error::Grammar)?,
        };
        let answer = self.answer.as_ref().map(|answer| answer.grammar.clone());
        let warnings = grammar.iter().flat_map(Grammar::warnings);
        let tool_warnings = warnings.filter(|warning| warning.message().starts_with("tool `"));
        let names = |tools: &Tools| {
            let definitions = tools.definitions().unwrap_or_default();
            definitions
                .iter()
                .filter_map(|tool| Some(tool["function"]["name"].as_str()?.into()))
                .collect()
        };
        let layout = Layout {
            thinking: thinking.clone(),
            tools: tools
                .filter(|(tools, _)| tools.choice != ToolChoice::None)
                .map(|(tools, format)| (format.clone(), names(tools))),
            answer: answer.clone(),
            stops: self.stops.clone(),
        };
        Ok(Plan {
            chat,
            tool_warnings: tool_warnings.cloned().collect(),
            grammar,
            answer,
            thinking,
            tool_format: format,
            notes,
            layout: Arc::new(layout),
        })
    }

    fn wants_thought(&self) -> bool {
        self.thinking_budget.is_some_and(|budget| budget > 0)
    }

    fn thinking(&self, mode: Option<ThinkingMode>) -> Option<Thinking> {
        let thinking = Thinking::default().markers(OPEN_THOUGHT, CLOSE_THOUGHT).mode(mode?);
        Some(self.thinking_budget.into_iter().fold(thinking, Thinking::max_tokens))
    }

    fn prompt(
        &self,
        template: &ChatTemplate,
        tools: Option<(&Tools, &ToolFormat)>,
    ) -> Result<Prompt> {
        let (mut chat, habits) = (self.chat.clone(), template.habits());
        let reasons = [OPEN_THOUGHT, CLOSE_THOUGHT].iter().any(|it| template.source().contains(it));

        // A model that is shown tools wants to call them, and writes nonsense when it cannot.
        if let Some((tools, format)) = tools.filter(|(tools, _)| tools.choice != ToolChoice::None) {
            let definitions = tools.definitions()?;
            if habits.shows_tools {
                chat.variables.entry("tools").or_insert(definitions.into());
            } else {
                chat.add_to_system(&tools::describe(&definitions, format, tools));
            }
        }
        if let Some(instruction) = self.answer.as_ref().and_then(|it| it.instruction.as_ref()) {
            chat = chat.instruct(instruction);
        }
        if self.thinking_budget.is_some() {
            chat.variables.entry("enable_thinking").or_insert(self.wants_thought().into());
        }
        if self.wants_thought() && !reasons {
            let invitation =
                format!("First think step by step, between {OPEN_THOUGHT} and {CLOSE_THOUGHT}.");
            chat.add_to_question(&invitation);
        }

        // This comes after the instructions, since it turns tools' results into a user's words.
        let history_format = match tools {
            Some((_, format)) => Some(format.clone()),
            None => tools::needs_format_for_history(&chat, habits).then(taught_format),
        };
        tools::adapt_history(&mut chat, habits, history_format.as_ref());
        if !habits.shows_system {
            chat.fold_system_into_user();
        }

        // A template may open the thought itself, whatever it was asked, or close it unused.
        let text = template.render(&chat)?;
        let ends_with = |marker| text.trim_end().ends_with(marker);
        let mode = match self.thinking_budget {
            _ if ends_with(OPEN_THOUGHT) => Some(ThinkingMode::Opened),
            Some(1..) => Some(ThinkingMode::Required),
            None if reasons && !ends_with(CLOSE_THOUGHT) => Some(ThinkingMode::Optional),
            Some(0) | None => None,
        };
        Ok(Prompt { chat, thinking: self.thinking(mode) })
    }

    fn grammar_with_tools(
        &self,
        tools: &Tools,
        format: &ToolFormat,
        thinking: Option<&Thinking>,
    ) -> Result<Grammar> {
        let mut options = ToolOptions::new(format.clone())
            .choice(tools.choice.clone())
            .parallel(tools.parallel)
            .schema(tools.options.json_schema().clone());
        if let Some(answer) = &self.answer {
            options = options.answer(answer.grammar.clone());
        }
        if let Some(thinking) = thinking {
            options = options.thinking(thinking.clone());
        }
        Grammar::tools(&tools.json, &options).map_err(Error::Tools)
    }

    fn grammar_without_tools(
        &self,
        thinking: Option<&Thinking>,
    ) -> maskwright::Result<Option<Grammar>> {
        let answer = self.answer.as_ref().map(|answer| answer.grammar.clone());
        let Some(thinking) = thinking else { return Ok(answer) };
        let answer = answer.map_or_else(|| Grammar::free_text(&[OPEN_THOUGHT]), Ok)?;
        Grammar::think(thinking, &answer).map(Some)
    }
}

/// What the model reads, and where that leaves its thought.
struct Prompt {
    chat: Chat,
    thinking: Option<Thinking>,
}

/// Clients send an empty list to mean that there are no tools.
fn is_idle(tools: &Tools) -> bool {
    matches!(tools.choice, ToolChoice::Auto | ToolChoice::None)
        && serde_json::from_str::<Vec<Value>>(&tools.json).is_ok_and(|list| list.is_empty())
}

fn taught_format() -> ToolFormat {
    ToolFormat::preset(TAUGHT_FORMAT).expect("it is one of the presets")
}

/// The user's format, or else the template's. A model is never held to a format other than the
/// one that its template writes, unless the user says so.
fn choose_format(
    tools: &Tools,
    template: Option<&ChatTemplate>,
    notes: &mut Vec<String>,
) -> Result<Option<ToolFormat>> {
    if let Some(format) = &tools.format {
        return Ok(Some(format.clone()));
    }
    let may_call = tools.choice != ToolChoice::None;
    let note = match template {
        None => format!("no chat template is in use, so calls are in the `{TAUGHT_FORMAT}` format"),
        Some(template) => match template.tool_format() {
            Ok(format) => return Ok(Some(format)),
            Err(error) if template.habits().shows_tools || template.habits().calls.is_some() => {
                // Where nothing may be called, nothing depends on the format.
                return if may_call { Err(error) } else { Ok(None) };
            }
            Err(_) => format!(
                "the chat template has no place for tools, so the prompt describes them and asks \
                 for calls in the `{TAUGHT_FORMAT}` format"
            ),
        },
    };
    notes.extend(may_call.then_some(note));
    Ok(Some(taught_format()))
}
