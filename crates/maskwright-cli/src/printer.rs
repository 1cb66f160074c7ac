//! Prints one output: its thought on standard error, and its answer or calls on standard output.

use std::io::{self, Write, stdout};

use maskwright_chat::{Plan, Reply, ReplyParser};
use maskwright_decode::Output;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::report::{say, say_part};

pub struct Printer {
    parser: ReplyParser,
    /// All that the parser has given so far.
    reply: Reply,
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
    tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Serialize)]
struct Call<'a> {
    name: Option<&'a str>,
    arguments: Arguments<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Arguments<'a> {
    /// Kept as text, so that long numbers keep their digits.
    Whole(Box<RawValue>),
    /// What `--no-budget` left of them, as a string.
    CutOff(&'a str),
}

impl Printer {
    pub fn new(plan: &Plan, has_tools: bool, json: bool) -> Self {
        Self {
            parser: plan.parser(),
            reply: Reply::default(),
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

    pub fn finish(mut self, output: &Output) -> io::Result<()> {
        let rest = self.parser.finish();
        self.print(rest)?;
        self.end_thought();
        if self.json || self.has_tools {
            serde_json::to_writer(stdout(), &self.line(output))?;
        }
        writeln!(stdout())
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
        self.reply.append(piece);
        Ok(())
    }

    fn end_thought(&mut self) {
        if std::mem::take(&mut self.is_thinking) {
            say("");
        }
    }

    fn line<'a>(&'a self, output: &'a Output) -> Line<'a> {
        let Reply { thought, content, calls, .. } = &self.reply;
        let calls = calls.iter().map(|call| {
            // In JSON a line break is only ever whitespace.
            let whole = RawValue::from_string(call.arguments.replace(['\r', '\n'], ""));
            let arguments = whole.map_or(Arguments::CutOff(&call.arguments), Arguments::Whole);
            Call { name: call.name.as_deref(), arguments }
        });
        Line {
            output: self.json.then_some(output),
            thought: (self.json && self.has_thinking).then_some(thought),
            answer: (self.has_tools || self.has_thinking).then_some(content),
            tool_calls: self.has_tools.then(|| calls.collect()),
        }
    }
}
