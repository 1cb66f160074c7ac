//! The tools of a turn, and how a model hears of them and of its past calls.
//!
//! The template does this where it can. What it would drop is written into the messages' text.

use maskwright::{Options, ToolChoice, ToolFormat, function_definitions};
use serde_json::{Value, json};

use crate::chat::text_of;
use crate::outline::{one_line, outline};
use crate::template::{Habits, spaced_json};
use crate::{Chat, Error, Result};

/// The words before the example, in a prompt that teaches a model its tool format.
pub const BEFORE_EXAMPLE_CALL: &str = "To call a tool, write:";

/// The tools that a turn may call.
#[derive(Clone, Debug)]
pub struct Tools {
    /// The definitions, in any form that [`Grammar::tools`](maskwright::Grammar::tools) reads.
    pub json: String,
    /// Whether the turn calls one.
    pub choice: ToolChoice,
    /// Whether it may make several calls.
    pub parallel: bool,
    /// How calls are written. Without one, it is inferred from the chat template.
    pub format: Option<ToolFormat>,
    /// The options and limits for each tool's schema.
    pub options: Options,
}

impl Tools {
    /// Tools that the model may call as often as it likes, in its own format.
    pub fn new(json: impl Into<String>) -> Self {
        let (choice, format, options) = Default::default();
        Self { json: json.into(), choice, parallel: true, format, options }
    }

    /// Whether it is the model that decides between a call and none.
    pub(crate) fn may_go_uncalled(&self) -> bool {
        matches!(self.choice, ToolChoice::Auto | ToolChoice::Allowed { is_required: false, .. })
    }

    /// The definitions in OpenAI's form, which is the only one that templates know.
    pub(crate) fn definitions(&self) -> Result<Vec<Value>> {
        let json = function_definitions(&self.json).map_err(Error::Tools)?;
        let tools: Vec<Value> = serde_json::from_str(&json)
            .map_err(|cause| Error::Messages(format!("cannot show the tools: {cause}")))?;
        Ok(tools.iter().map(|tool| with_every_field(&tool["function"])).collect())
    }
}

/// Templates read these fields without asking whether they are there.
fn with_every_field(tool: &Value) -> Value {
    let mut schema = tool["parameters"].as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert_with(|| "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    json!({"type": "function", "function": {
        "name": tool["name"],
        "description": tool["description"].as_str().unwrap_or_default(),
        "parameters": schema,
    }})
}

/// What a template that knows tools would have said.
pub(crate) fn describe(
    definitions: &[Value],
    format: &ToolFormat,
    tools: &Tools,
) -> Result<String> {
    let mut text = String::from("You can call these tools:\n");
    for function in definitions.iter().map(|tool| &tool["function"]) {
        let name = function["name"].as_str().unwrap_or_default();
        let purpose = one_line(function["description"].as_str().unwrap_or_default());
        let heading = format!("{name}: {purpose}");
        text.extend(["\n", heading.trim_end_matches([':', ' ']), "\n"]);
        let arguments = outline(&function["parameters"]);
        if !arguments.is_empty() {
            text.extend([&*arguments, "\n"]);
        }
    }
    let example =
        format.render([("tool_name", r#"{"argument": "value"}"#)]).map_err(Error::Tools)?;
    text += &format!("\n{BEFORE_EXAMPLE_CALL}\n{example}");
    if tools.may_go_uncalled() {
        text += "\nIf no tool fits, answer without one.";
    }
    Ok(text)
}

/// How a first call starts, up to the tool's name.
pub(crate) fn call_opening(format: &ToolFormat) -> Result<String> {
    let example = format.render([("tool_name", "{}")]).map_err(Error::Tools)?;
    Ok(example.split("tool_name").next().unwrap_or_default().into())
}

/// Whether the chat has calls that the template would drop.
pub(crate) fn needs_format_for_history(chat: &Chat, habits: &Habits) -> bool {
    habits.calls.is_none() && chat.messages.iter().any(|message| message["tool_calls"].is_array())
}

/// Puts past calls and their results in a form that the template writes.
pub(crate) fn adapt_history(
    chat: &mut Chat,
    habits: &Habits,
    format: Option<&ToolFormat>,
    is_answer_free: bool,
) -> Result<()> {
    let is_dropped_result = |message: &Value| message["role"] == "tool" && !habits.shows_results;
    let mut messages = std::mem::take(&mut chat.messages).into_iter().peekable();
    while let Some(mut message) = messages.next() {
        if is_dropped_result(&message) {
            // Many templates insist that the user and the model take turns, so results are joined.
            let more = std::iter::from_fn(|| messages.next_if(is_dropped_result));
            let results = [message].into_iter().chain(more);
            let results = results.map(|result| format!("The tool answered: {}", text_of(&result)));
            // Without this, a small model makes the same calls again.
            let request = "If that is enough, now answer my question in words.";
            let paragraphs = Vec::from_iter(results.chain(is_answer_free.then(|| request.into())));
            message = json!({"role": "user", "content": paragraphs.join("\n\n")});
        } else if let Some(input) = habits.calls {
            input.adapt(&mut message);
        } else if let Some(format) = format {
            write_calls_as_text(&mut message, format)?;
        }
        chat.messages.push(message);
    }
    Ok(())
}

fn write_calls_as_text(message: &mut Value, format: &ToolFormat) -> Result<()> {
    let Some(calls) = message["tool_calls"].as_array() else { return Ok(()) };
    let calls = Vec::from_iter(calls.iter().map(|call| {
        let (name, arguments) = (&call["function"]["name"], &call["function"]["arguments"]);
        let arguments = match arguments.as_str().map(str::trim) {
            // Some clients send nothing for a tool that takes nothing.
            Some("") => "{}".into(),
            Some(text) => text.into(),
            None => spaced_json(arguments),
        };
        (name.as_str().unwrap_or_default(), arguments)
    }));
    let written = format.render(calls.iter().map(|(name, arguments)| (*name, &**arguments)));
    let written = written
        .map_err(|cause| Error::Messages(format!("in an earlier call of {}", cause.message())))?;
    *message = json!({"role": message["role"], "content": text_of(message).to_owned() + &written});
    Ok(())
}
