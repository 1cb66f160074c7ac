//! Plans a turn: from what is asked and a model's template, to its prompt, grammar and parser.
//!
//! The three are decided together, so they agree: the grammar starts where the prompt ends, and
//! holds the model to the format that the prompt shows and the parser reads.

use maskwright::{Grammar, Thinking, ThinkingMode, ToolChoice, ToolFormat, ToolOptions, Warning};
use serde_json::Value;

use crate::inference::Markers;
use crate::{
    Answer, Chat, ChatTemplate, Error, Question, Reply, ReplyParser, Result, ToolCheck, Tools,
    tools,
};

/// The format that the prompt teaches a model whose template has none. SmolLM2 is such a model and
/// was trained on this one, a plain JSON list, which is as easy as any for the others.
const TAUGHT_FORMAT: &str = "smollm2";
/// The format where there is no template to ask, as for a raw prompt.
const COMMONEST_FORMAT: &str = "hermes";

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
    /// The user's last message, if a decoder has any use for it.
    pub question: Option<Question>,
    parser: ReplyParser,
}

impl Plan {
    /// A parser for one output, to be fed as it grows.
    pub fn parser(&self) -> ReplyParser {
        self.parser.clone()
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

        let Prompt { chat, thinking, question } = match template {
            Some(template) => self.prompt(template, tools)?,
            None => {
                let mode = self.wants_thought().then_some(ThinkingMode::Required);
                Prompt {
                    chat: self.chat.clone(),
                    thinking: self.thinking(None, mode),
                    question: None,
                }
            }
        };

        let (grammar, parts) = match (tools, template.and_then(format_with_channels)) {
            (Some((tools, format)), _) => self.in_format(tools, format, thinking.as_ref())?,
            (None, Some(format)) => {
                self.in_format(&Tools::new("[]"), &format, thinking.as_ref())?
            }
            (None, None) => self.bare(template, thinking.as_ref())?,
        };
        let answer = self.answer.as_ref().map(|answer| answer.grammar.clone());
        let warnings = grammar.iter().flat_map(Grammar::warnings);
        let tool_warnings = warnings.filter(|warning| warning.message().starts_with("tool `"));
        Ok(Plan {
            chat,
            tool_warnings: tool_warnings.cloned().collect(),
            parser: ReplyParser::new(parts, answer.clone(), &self.stops),
            grammar,
            answer,
            thinking,
            tool_format: format,
            notes,
            question,
        })
    }

    fn wants_thought(&self) -> bool {
        self.thinking_budget.is_some_and(|budget| budget > 0)
    }

    /// Without `markers` of the template's, those of the tool format apply, or else the usual ones.
    fn thinking(&self, markers: Option<&Markers>, mode: Option<ThinkingMode>) -> Option<Thinking> {
        let mut thinking = Thinking::default().mode(mode?);
        if let Some(Markers { open, close }) = markers {
            thinking = thinking.markers(open, close);
        }
        Some(self.thinking_budget.into_iter().fold(thinking, Thinking::max_tokens))
    }

    fn prompt(
        &self,
        template: &ChatTemplate,
        tools: Option<(&Tools, &ToolFormat)>,
    ) -> Result<Prompt> {
        let (mut chat, habits) = (self.chat.clone(), template.habits());
        let own_markers = habits.markers.thought.as_ref();
        let markers = own_markers.cloned().unwrap_or_else(Markers::think);

        let (mut call_opening, mut tool_check) = (None, None);
        // A model that is shown tools wants to call them, and writes nonsense when it cannot.
        if let Some((tools, format)) = tools.filter(|(tools, _)| tools.choice != ToolChoice::None) {
            let definitions = tools.definitions()?;
            if habits.shows_tools {
                chat.variables.entry("tools").or_insert(definitions.into());
            } else {
                chat.add_to_system(&tools::describe(&definitions, format, tools)?);
                let is_taught = tools.format.is_none() && template.tool_format().is_err();
                call_opening = is_taught.then(|| tools::call_opening(format)).transpose()?;
                if is_taught && tools.may_go_uncalled() && self.answer.is_none() {
                    let fit = |chat| self.fit(chat, template, None);
                    tool_check = ToolCheck::new(&self.chat, &definitions, fit)?;
                }
            }
        }
        let instruction = self.answer.as_ref().and_then(|it| it.instruction.as_ref());
        chat = instruction.into_iter().fold(chat, Chat::instruct);
        if self.wants_thought() && own_markers.is_none() {
            let Markers { open, close } = &markers;
            chat.add_to_question(&format!("First think step by step, between {open} and {close}."));
        }
        let chat = self.fit(chat, template, tools.map(|(_, format)| format))?;

        // A template may open the thought itself, whatever it was asked, or close it unused.
        let text = template.render(&chat)?;
        let mode = match self.thinking_budget {
            _ if markers.is_opened_by(&text) => Some(ThinkingMode::Opened),
            Some(1..) => Some(ThinkingMode::Required),
            None if own_markers.is_some() && !markers.is_closed_by(&text) => {
                Some(ThinkingMode::Optional)
            }
            Some(0) | None => None,
        };
        // A model that thinks has its own way to weigh an answer, and one that knows its tool
        // format says plainly whether it wants a call.
        let question = match (mode, tools, call_opening) {
            (None, None, _) if self.answer.is_some() => {
                Question::for_answer(&self.chat, instruction, |it| self.fit(it, template, None))?
            }
            (None, _, Some(opening)) => Question::for_calls(&self.chat, opening, tool_check),
            _ => None,
        };
        Ok(Prompt { chat, thinking: self.thinking(own_markers, mode), question })
    }

    /// Puts a chat that has all its instructions in the form that the template needs.
    fn fit(
        &self,
        mut chat: Chat,
        template: &ChatTemplate,
        format: Option<&ToolFormat>,
    ) -> Result<Chat> {
        let habits = template.habits();
        if self.thinking_budget.is_some() {
            chat.variables.entry("enable_thinking").or_insert(self.wants_thought().into());
        }
        // This comes after the instructions, since it turns tools' results into a user's words.
        let history_format = match format {
            Some(format) => Some(format.clone()),
            None if tools::needs_format_for_history(&chat, habits) => {
                let given = self.tools.as_ref().and_then(|tools| tools.format.clone());
                Some(
                    given
                        .or_else(|| template.tool_format().ok())
                        .unwrap_or_else(|| preset(TAUGHT_FORMAT)),
                )
            }
            None => None,
        };
        tools::adapt_history(&mut chat, habits, history_format.as_ref(), self.answer.is_none())?;
        if !habits.shows_system {
            chat.fold_system_into_user();
        }
        Ok(chat)
    }

    /// The grammar and the parser of a turn that is written in a tool format.
    fn in_format(
        &self,
        tools: &Tools,
        format: &ToolFormat,
        thinking: Option<&Thinking>,
    ) -> Result<(Option<Grammar>, maskwright::ReplyParser)> {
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
        let grammar = Grammar::tools(&tools.json, &options).map_err(Error::Tools)?;
        let parser = maskwright::ReplyParser::new(&tools.json, &options).map_err(Error::Tools)?;
        Ok((Some(grammar), parser))
    }

    /// The same for a turn that is only an answer, perhaps after a thought.
    fn bare(
        &self,
        template: Option<&ChatTemplate>,
        thinking: Option<&Thinking>,
    ) -> Result<(Option<Grammar>, maskwright::ReplyParser)> {
        let parser = maskwright::ReplyParser::without_tools(thinking);
        let answer = self.answer.as_ref().map(|answer| answer.grammar.clone());
        let Some(thinking) = thinking else { return Ok((answer, parser)) };
        // If free text could start with the opening marker, a thought could pass for the answer.
        let markers = template.and_then(|template| template.habits().markers.thought.clone());
        let open = markers.unwrap_or_else(Markers::think).open;
        let answer = answer.map_or_else(|| Grammar::free_text(&[&open]), Ok);
        let grammar = answer.and_then(|answer| Grammar::think(thinking, &answer));
        Ok((Some(grammar.map_err(Error::Grammar)?), parser))
    }
}

/// What the model reads, and where that leaves its thought.
struct Prompt {
    chat: Chat,
    thinking: Option<Thinking>,
    question: Option<Question>,
}

/// The format of a model that puts markers around its answer even when it has no tools, as in
/// `<|channel|>final<|message|>`.
fn format_with_channels(template: &ChatTemplate) -> Option<ToolFormat> {
    let has_channels = !template.habits().markers.text.is_empty();
    has_channels.then(|| template.tool_format().ok()).flatten()
}

/// Clients send an empty list to mean that there are no tools.
fn is_idle(tools: &Tools) -> bool {
    matches!(tools.choice, ToolChoice::Auto | ToolChoice::None)
        && serde_json::from_str::<Vec<Value>>(&tools.json).is_ok_and(|list| list.is_empty())
}

fn preset(name: &str) -> ToolFormat {
    ToolFormat::preset(name).expect("it is one of the presets")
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
    let (name, reason) = match template {
        None => (COMMONEST_FORMAT, "no chat template is in use"),
        Some(template) => match template.tool_format() {
            Ok(format) => return Ok(Some(format)),
            Err(error) if template.habits().shows_tools || template.habits().calls.is_some() => {
                // Where nothing may be called, nothing depends on the format.
                return if may_call { Err(error) } else { Ok(None) };
            }
            Err(_) => (TAUGHT_FORMAT, "the chat template has no place for tools"),
        },
    };
    notes.extend(may_call.then(|| format!("{reason}, so calls are in the `{name}` format")));
    Ok(Some(preset(name)))
}
