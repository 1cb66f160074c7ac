//! Prints one output: its thought on standard error, and its answer or calls on standard output.

use std::io::{self, Write, stdout};

use maskwright_chat::{Plan, Reply, ReplyParser};
use maskwright_decode::{Field, Output, QuoteSpan};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::Model;
use crate::report::{say, say_part};

pub struct Printer {
    parser: ReplyParser,
    json: bool,
    has_thinking: bool,
    has_tools: bool,
    /// Whether standard error is in the middle of a line of thought.
    is_thinking: bool,
}

/// A line of JSON. Each part is there only if the flags ask for it.
#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    output: Option<&'a Output>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<&'a [Call]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    fields: &'a [Field],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    quotes: &'a [QuoteSpan],
}

/// What an output says, as a file of answers holds it.
#[derive(Serialize)]
pub struct Parts {
    /// The answer, as JSON if it is that.
    value: Json,
    #[serde(skip)]
    text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    thought: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    quotes: Vec<QuoteSpan>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<&'static str>,
}

#[derive(Serialize)]
struct Call {
    name: Option<String>,
    arguments: Json,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Json {
    /// Kept as text, so that long numbers keep their digits.
    Whole(Box<RawValue>),
    /// Any other text, such as what `--no-budget` left of a call's arguments.
    Text(String),
}

impl Json {
    fn new(text: &str) -> Self {
        let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
        // In JSON a line break is only ever whitespace.
        let whole = RawValue::from_string(text.replace(['\r', '\n'], "")).ok().filter(|_| is_json);
        whole.map_or_else(|| Self::Text(text.into()), Self::Whole)
    }
}

impl Parts {
    pub fn new(plan: &Plan, output: &Output, model: &Model) -> Self {
        let vocabulary = model.vocabulary();
        let Reply { thought, content, calls } = plan.parse(output.text.as_bytes());
        let answer = plan.answer.as_ref().filter(|_| calls.is_empty());
        let call = |call: maskwright_chat::Call| Call {
            arguments: Json::new(&call.arguments),
            name: call.name,
        };
        Self {
            value: if answer.is_some() { Json::new(&content) } else { Json::Text(content.clone()) },
            fields: answer.map(|_| output.fields(vocabulary, &content)).unwrap_or_default(),
            quotes: answer.map(|grammar| QuoteSpan::all_in(&content, grammar)).unwrap_or_default(),
            tool_calls: calls.into_iter().map(call).collect(),
            notes: output.statistics.notes(),
            text: content,
            thought,
        }
    }

    /// What is compared with a gold answer: the list of calls, or the value. A gold string such as
    /// `"042"` may also be the very text.
    pub fn to_grade(&self, gold: &Value) -> Value {
        let value = match self.tool_calls.is_empty() {
            true => serde_json::to_value(&self.value),
            false => serde_json::to_value(&self.tool_calls),
        };
        let is_text =
            |value: &Value| gold.is_string() && !value.is_string() && self.tool_calls.is_empty();
        value.ok().filter(|value| !is_text(value)).unwrap_or_else(|| self.text.as_str().into())
    }
}

impl Printer {
    pub fn new(plan: &Plan, has_tools: bool, json: bool) -> Self {
        Self {
            parser: plan.parser(),
            json,
            has_thinking: plan.thinking.is_some(),
            has_tools,
            is_thinking: false,
        }
    }

    /// Prints as much as is certain after these bytes.
    pub fn stream(&mut self, bytes: &[u8]) -> io::Result<()> {
        let piece = self.parser.push(bytes);
        self.print(piece)
    }

    pub fn finish(mut self, output: &Output, parts: &Parts) -> io::Result<()> {
        let rest = self.parser.finish();
        self.print(rest)?;
        self.end_thought();
        if self.json || self.has_tools {
            serde_json::to_writer(stdout(), &self.line(output, parts))?;
        }
        writeln!(stdout())?;
        parts.notes.iter().for_each(|note| say(format_args!("note: {note}")));
        Ok(())
    }

    fn print(&mut self, piece: Reply) -> io::Result<()> {
        if !self.json && !piece.thought.is_empty() {
            say_part(&piece.thought);
            self.is_thinking = true;
        }
        // With tools, the text goes in the same line of JSON as the calls.
        if !self.json && !self.has_tools && !piece.content.is_empty() {
            self.end_thought();
            stdout().write_all(piece.content.as_bytes())?;
            stdout().flush()?;
        }
        Ok(())
    }

    fn end_thought(&mut self) {
        if std::mem::take(&mut self.is_thinking) {
            say("");
        }
    }

    fn line<'a>(&'a self, output: &'a Output, parts: &'a Parts) -> Line<'a> {
        Line {
            output: self.json.then_some(output),
            thought: (self.json && self.has_thinking).then_some(&parts.thought),
            answer: (self.has_tools || self.has_thinking).then_some(&parts.text),
            tool_calls: self.has_tools.then_some(&parts.tool_calls),
            fields: if self.json { &parts.fields } else { &[] },
            quotes: if self.json { &parts.quotes } else { &[] },
        }
    }
}
