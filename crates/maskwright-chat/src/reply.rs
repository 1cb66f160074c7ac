//! Splits an output, as it grows, into its thought, its content and its tool calls.
//!
//! The engine's parser does the splitting, and this adds stop strings. Nothing that was handed out
//! is ever taken back, so content is held for as long as it may turn out to be part of one.

use maskwright::{Grammar, ReplyEvent};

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
        next.calls.into_iter().for_each(|call| self.add_call(call));
    }

    fn add_call(&mut self, call: Call) {
        match self.calls.last_mut().filter(|last| last.index == call.index) {
            Some(last) => last.arguments += &call.arguments,
            None => self.calls.push(call),
        }
    }
}

/// Reads one output, in pieces that may be cut anywhere.
#[derive(Clone, Debug)]
pub struct ReplyParser {
    parts: maskwright::ReplyParser,
    /// The grammar of the content. Without one it is free text.
    answer: Option<Grammar>,
    stops: Vec<String>,
    content: String,
    /// How many bytes of the content have been handed out.
    sent: usize,
    is_stopped: bool,
    has_calls: bool,
}

impl ReplyParser {
    pub(crate) fn new(
        parts: maskwright::ReplyParser,
        answer: Option<Grammar>,
        stops: &[String],
    ) -> Self {
        let stops = stops.iter().filter(|stop| !stop.is_empty()).cloned().collect();
        let (content, sent, is_stopped, has_calls) = Default::default();
        Self { parts, answer, stops, content, sent, is_stopped, has_calls }
    }

    /// Whether a stop string has ended the turn.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Whether a call has begun.
    pub fn has_calls(&self) -> bool {
        self.has_calls
    }

    /// What the next bytes add. Special tokens must be written as their names.
    pub fn push(&mut self, bytes: &[u8]) -> Reply {
        let events = self.parts.push(bytes);
        self.gather(events)
    }

    /// All that was being held. A call that was cut off stays as far as it got.
    pub fn finish(&mut self) -> Reply {
        let events = self.parts.finish();
        let mut reply = self.gather(events);
        self.send_content(self.content.len(), &mut reply);
        reply
    }

    fn gather(&mut self, events: Vec<ReplyEvent>) -> Reply {
        let mut reply = Reply::default();
        for event in events {
            match event {
                _ if self.is_stopped => break,
                ReplyEvent::Thought(text) => reply.thought += &text,
                ReplyEvent::Text(text) => self.add_content(&text, &mut reply),
                ReplyEvent::CallStart { index, name, .. } => {
                    self.send_content(self.content.len(), &mut reply);
                    self.has_calls = true;
                    reply.add_call(Call { index, name: Some(name), arguments: String::new() });
                }
                ReplyEvent::Arguments { index, json } => {
                    reply.add_call(Call { index, name: None, arguments: json });
                }
                ReplyEvent::CallEnd { .. } | ReplyEvent::BrokenCall { .. } => {}
            }
        }
        reply
    }

    fn add_content(&mut self, text: &str, reply: &mut Reply) {
        self.content += text;
        if let Some(end) = self.find_stop() {
            self.content.truncate(end);
            self.is_stopped = true;
            return self.send_content(end, reply);
        }
        let certain = before_beginning_of(&self.stops, &self.content[self.sent..]);
        self.send_content(self.sent + certain.len(), reply);
    }

    fn send_content(&mut self, end: usize, reply: &mut Reply) {
        reply.content += &self.content[self.sent..end];
        self.sent = end;
    }

    /// The first stop string before which the content is valid. Another would break the constraint.
    fn find_stop(&self) -> Option<usize> {
        let is_valid = |text: &str| {
            self.answer
                .as_ref()
                .is_none_or(|answer| matches!(answer.check(text.as_bytes()), Ok(None)))
        };
        let starts_stop = |rest: &str| self.stops.iter().any(|stop| rest.starts_with(stop));
        (self.sent..self.content.len()).find(|&at| {
            self.content.get(at..).is_some_and(starts_stop) && is_valid(&self.content[..at])
        })
    }
}

/// `text`, without any end that could grow into one of the `markers`.
fn before_beginning_of<'t>(markers: &[impl AsRef<str>], text: &'t str) -> &'t str {
    let longest = markers.iter().map(|marker| marker.as_ref().len()).max().unwrap_or(0);
    let begins = |end: &str| markers.iter().any(|marker| marker.as_ref().starts_with(end));
    let mut starts = text.len().saturating_sub(longest)..text.len();
    &text[..starts.find(|&at| text.get(at..).is_some_and(begins)).unwrap_or(text.len())]
}
