//! Prints one output: its thought on standard error, and its answer or calls on standard output.

use std::io::{self, Write, stdout};

use maskwright_decode::Output;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::report::{say, say_part};
use crate::turn::{CLOSE_THOUGHT, Turn};

pub struct Printer<'a> {
    turn: &'a Turn<'a>,
    json: bool,
    received: Vec<u8>,
    /// The bytes of the thought and of the answer that have been printed.
    printed: (usize, usize),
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
    name: &'a str,
    /// Kept as text, so that long numbers keep their digits.
    arguments: Box<RawValue>,
}

impl<'a> Printer<'a> {
    pub fn new(turn: &'a Turn<'a>, json: bool) -> Self {
        Self { turn, json, received: Vec::new(), printed: (0, 0) }
    }

    /// Prints as much as is certain after these bytes.
    pub fn stream(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.json || bytes.is_empty() {
            return Ok(());
        }
        self.received.extend_from_slice(bytes);
        let unfinished = self.received.utf8_chunks().last().map_or(0, |last| last.invalid().len());
        let whole = &self.received[..self.received.len() - unfinished];
        let text = String::from_utf8_lossy(whole).into_owned();
        self.advance(&text, false)
    }

    pub fn finish(mut self, output: &Output) -> io::Result<()> {
        if !self.json {
            self.advance(&output.text, true)?;
        }
        if self.json || self.turn.tools.is_some() {
            serde_json::to_writer(stdout(), &self.line(output)?)?;
        }
        writeln!(stdout())
    }

    fn split<'t>(&self, text: &'t str) -> (&'t str, &'t str) {
        self.turn.thinking.as_ref().map_or(("", text), |thinking| thinking.split(text))
    }

    fn advance(&mut self, text: &str, is_last: bool) -> io::Result<()> {
        let (mut thought, answer) = self.split(text);
        let is_over = is_last || !answer.is_empty();
        if let Some(start) = thought.rfind('<')
            && !is_over
            && CLOSE_THOUGHT.starts_with(&thought[start..])
        {
            thought = &thought[..start];
        }
        if self.printed.1 == 0 {
            say_part(thought.get(self.printed.0..).unwrap_or_default());
            if is_over && !thought.is_empty() {
                say("");
            }
        }
        // Calls can be told from text only when they are whole.
        if self.turn.tools.is_none() {
            stdout().write_all(&answer.as_bytes()[self.printed.1..])?;
        }
        self.printed = (thought.len().max(self.printed.0), answer.len());
        stdout().flush()
    }

    fn line<'t>(&self, output: &'t Output) -> serde_json::Result<Line<'t>> {
        let Turn { thinking, tools, .. } = self.turn;
        let (thought, rest) = self.split(&output.text);
        let (answer, calls) = tools.as_ref().map(|tools| tools.format.split(rest)).unzip();
        let on_one_line = |call: maskwright::ToolCall<'t>| {
            // In JSON a line break is only ever whitespace.
            let arguments = RawValue::from_string(call.arguments().replace(['\r', '\n'], ""))?;
            Ok(Call { name: call.name(), arguments })
        };
        let tool_calls: Option<serde_json::Result<_>> =
            calls.map(|calls| calls.into_iter().map(on_one_line).collect());
        Ok(Line {
            output: self.json.then_some(output),
            thought: (self.json && thinking.is_some()).then_some(thought),
            answer: answer.or(thinking.as_ref().map(|_| rest)),
            tool_calls: tool_calls.transpose()?,
        })
    }
}
