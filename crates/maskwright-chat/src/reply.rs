//! Splits an output, as it grows, into its thought, its content and its tool calls.
//!
//! Nothing that was handed out is ever taken back. So text is held for as long as it may turn out
//! to be part of a character, a marker or a stop string.

use std::sync::Arc;

use maskwright::{Grammar, Thinking, ToolCall, ToolFormat};

const OPEN_THOUGHT: &str = "<think>";
const CLOSE_THOUGHT: &str = "</think>";

/// The parts that a turn can have.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub thinking: Option<Thinking>,
    /// How calls are written, and the names of the tools.
    pub tools: Option<(ToolFormat, Vec<String>)>,
    /// The grammar of the content. Without one it is free text.
    pub answer: Option<Grammar>,
    pub stops: Vec<String>,
}

/// The parts of a reply, or what they have gained from one piece of the output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// The thought, without its markers.
    pub thought: String,
    /// The answer, or the text before the calls.
    pub content: String,
    /// The calls.
    pub calls: Vec<Call>,
}

/// A tool call, or what it has gained.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Its place among the reply's calls, from 0.
    pub index: usize,
    /// The tool's name, which only a call's first piece has.
    pub name: Option<String>,
    /// The arguments as JSON text, or the next piece of that.
    pub arguments: String,
}

impl Reply {
    /// Adds what the next piece of the output gave.
    pub fn append(&mut self, next: Self) {
        self.thought += &next.thought;
        self.content += &next.content;
        for call in next.calls {
            match self.calls.last_mut().filter(|last| last.index == call.index) {
                Some(last) => last.arguments += &call.arguments,
                None => self.calls.push(call),
            }
        }
    }
}

/// Reads one output, in pieces that may be cut anywhere.
#[derive(Debug)]
pub struct ReplyParser {
    layout: Arc<Layout>,
    output: Vec<u8>,
    /// How many bytes of each part have been handed out.
    sent_thought: usize,
    sent_content: usize,
    sent_arguments: Vec<usize>,
    is_stopped: bool,
}

impl ReplyParser {
    pub(crate) fn new(layout: Arc<Layout>) -> Self {
        let (output, sent_arguments) = Default::default();
        Self { layout, output, sent_thought: 0, sent_content: 0, sent_arguments, is_stopped: false }
    }

    /// Whether a stop string has ended the turn.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Whether a call has begun.
    pub fn has_calls(&self) -> bool {
        !self.sent_arguments.is_empty()
    }

    /// What the next bytes add. Special tokens must be written as their names.
    pub fn push(&mut self, bytes: &[u8]) -> Reply {
        self.output.extend_from_slice(bytes);
        let unfinished = self.output.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.advance(self.output.len() - unfinished, false)
    }

    /// All that was being held.
    pub fn finish(&mut self) -> Reply {
        self.advance(self.output.len(), true)
    }

    fn advance(&mut self, length: usize, is_whole: bool) -> Reply {
        if self.is_stopped {
            return Reply::default();
        }
        let output = String::from_utf8_lossy(&self.output[..length]).into_owned();
        let (thought, answer) = self.split_thought(&output, is_whole);
        let (mut content, mut calls) = self.split_calls(answer, is_whole);
        if let Some(end) = self.find_stop(content) {
            (content, calls, self.is_stopped) = (&content[..end], Vec::new(), true);
        } else if !is_whole && calls.is_empty() {
            content = before_beginning_of(&self.layout.stops, content);
        }

        let mut delta = Reply {
            thought: unsent(thought, &mut self.sent_thought),
            content: unsent(content, &mut self.sent_content),
            calls: Vec::new(),
        };
        for (index, call) in calls.iter().enumerate() {
            let name = (index == self.sent_arguments.len()).then(|| call.name().to_owned());
            self.sent_arguments.extend(name.is_some().then_some(0));
            let arguments = unsent(call.arguments(), &mut self.sent_arguments[index]);
            if name.is_some() || !arguments.is_empty() {
                delta.calls.push(Call { index, name, arguments });
            }
        }
        delta
    }

    fn split_thought<'o>(&self, output: &'o str, is_whole: bool) -> (&'o str, &'o str) {
        let Some(thinking) = &self.layout.thinking else { return ("", output) };
        match thinking.split(output) {
            parts if is_whole || output.contains(CLOSE_THOUGHT) => parts,
            _ if OPEN_THOUGHT.starts_with(output) => ("", ""),
            (thought, answer) => (before_beginning_of(&[CLOSE_THOUGHT], thought), answer),
        }
    }

    fn split_calls<'o>(&self, answer: &'o str, is_whole: bool) -> (&'o str, Vec<ToolCall<'o>>) {
        let Some((format, names)) = &self.layout.tools else { return (answer, Vec::new()) };
        let (text, calls) = format.split_partial(answer);
        // A constrained answer comes in place of calls, and may hold text that looks like them.
        let is_answer = self.layout.answer.is_some() && !text.is_empty()
            || calls.iter().any(|call| !names.iter().any(|name| name == call.name()));
        if is_answer || is_whole && calls.is_empty() { (answer, Vec::new()) } else { (text, calls) }
    }

    /// The first stop string before which the content is valid. Another would break the constraint.
    fn find_stop(&self, content: &str) -> Option<usize> {
        let is_valid = |text: &str| {
            let answer = self.layout.answer.as_ref();
            answer.is_none_or(|answer| matches!(answer.check(text.as_bytes()), Ok(None)))
        };
        let starts_stop = |rest: &str| self.layout.stops.iter().any(|stop| rest.starts_with(stop));
        (self.sent_content..content.len())
            .find(|&at| content.get(at..).is_some_and(starts_stop) && is_valid(&content[..at]))
    }
}

/// `text`, without any end that could grow into one of the `markers`.
fn before_beginning_of<'t>(markers: &[impl AsRef<str>], text: &'t str) -> &'t str {
    let longest = markers.iter().map(|marker| marker.as_ref().len()).max().unwrap_or(0);
    let begins = |end: &str| markers.iter().any(|marker| marker.as_ref().starts_with(end));
    let mut starts = text.len().saturating_sub(longest)..text.len();
    &text[..starts.find(|&at| text.get(at..).is_some_and(begins)).unwrap_or(text.len())]
}

fn unsent(text: &str, sent: &mut usize) -> String {
    let new = text.get(*sent..).unwrap_or_default();
    *sent += new.len();
    new.to_owned()
}
