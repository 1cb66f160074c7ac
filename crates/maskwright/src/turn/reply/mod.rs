//! Splits a reply, as it grows, into its thought, its text and its calls.
//!
//! The parser decides nothing that more text could change: where a marker may be under way, it
//! waits. So the events add up to the same reply wherever the chunks are cut. It waits for a
//! bounded number of bytes, and reads all others once.

mod events;
mod phases;
mod scan;
mod setup;

use std::fmt;
use std::sync::Arc;

pub use self::events::{Reply, ReplyEvent, ToolCall};
use self::phases::{Pass, Phase};
use self::setup::Setup;
use super::tools::Thought;
use crate::base::error::Result;
use crate::{Thinking, ToolFormat, ToolOptions};

/// Reads one reply of a model, as it is written. Clone a fresh parser for each reply.
///
/// A call of a tool that is not declared, or that the [`ToolChoice`](crate::ToolChoice) rules out,
/// is text. It is the grammar that holds arguments to their schema, and not the parser.
///
/// ```
/// use maskwright::{Reply, ReplyEvent, ReplyParser, ToolFormat, ToolOptions};
///
/// let tools = r#"[{"name": "mail", "parameters": {"properties": {"zip": {"type": "string"}}}}]"#;
/// let mut parser = ReplyParser::new(tools, &ToolOptions::new(ToolFormat::preset("glm_4_7")?))?;
///
/// assert_eq!(parser.push(b"Sending.<tool"), [ReplyEvent::Text("Sending.".into())]);
/// let mut reply = Reply::default();
/// for chunk in ["_call>mail<arg_key>zip</arg_key><arg_value>90", "08</arg_value></tool_call>"] {
///     parser.push(chunk.as_bytes()).into_iter().for_each(|event| reply.add(event));
/// }
/// parser.finish().into_iter().for_each(|event| reply.add(event));
/// assert_eq!((reply.calls[0].name(), reply.calls[0].arguments()), ("mail", r#"{"zip":"9008"}"#));
/// # Ok::<(), maskwright::Error>(())
/// ```
#[derive(Clone)]
pub struct ReplyParser {
    setup: Arc<Setup>,
    phase: Phase,
    calls_begun: usize,
    /// The text that is being waited on.
    held: String,
    /// The bytes of a character that is under way.
    unfinished: Vec<u8>,
}

impl ReplyParser {
    /// The parser for the outputs of [`Grammar::tools`](crate::Grammar::tools) with the same arguments.
    pub fn new(tools: &str, options: &ToolOptions) -> Result<Self> {
        Setup::new(Some(tools), options).map(Self::from_setup)
    }

    /// The parser for a reply that is only text, perhaps after a thought.
    pub fn without_tools(thinking: Option<&Thinking>) -> Self {
        let thought = Thought { thinking: thinking.cloned(), ..Thought::default() };
        Self::from_setup(Setup { thought, calls: None })
    }

    fn from_setup(setup: Setup) -> Self {
        let (held, unfinished) = Default::default();
        Self { setup: Arc::new(setup), phase: Phase::Start, calls_begun: 0, held, unfinished }
    }

    /// Reads more of the reply, with special tokens written as their names and the end token left
    /// out. A chunk may end inside a character. Bytes that are not UTF-8 are read as U+FFFD.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<ReplyEvent> {
        self.unfinished.extend_from_slice(bytes);
        let last_invalid =
            self.unfinished.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on =
            str::from_utf8(last_invalid).is_err_and(|error| error.error_len().is_none());
        let whole = self.unfinished.len() - if may_go_on { last_invalid.len() } else { 0 };
        self.read(whole, false)
    }

    /// Ends the reply, and gives what was being held back.
    pub fn finish(&mut self) -> Vec<ReplyEvent> {
        self.read(self.unfinished.len(), true)
    }

    /// Reads a whole reply.
    pub fn parse(mut self, output: &str) -> Reply {
        let mut reply = Reply::default();
        let events = self.push(output.as_bytes());
        events.into_iter().chain(self.finish()).for_each(|event| reply.add(event));
        reply
    }

    fn read(&mut self, new_bytes: usize, is_final: bool) -> Vec<ReplyEvent> {
        self.held += &String::from_utf8_lossy(&self.unfinished[..new_bytes]);
        self.unfinished.drain(..new_bytes);
        let mut pass = Pass {
            setup: &self.setup,
            unread: &self.held,
            is_final,
            calls_begun: &mut self.calls_begun,
            events: Vec::new(),
        };
        pass.run(&mut self.phase);
        let Pass { unread, events, .. } = pass;
        let read = self.held.len() - unread.len();
        self.held.drain(..read);
        events
    }
}

impl ToolFormat {
    /// The text and the calls of a whole output, read with no knowledge of the tools: any name is
    /// taken, and types are guessed. [`ToolFormat::parser`] takes the tools.
    pub fn split(&self, output: &str) -> (String, Vec<ToolCall>) {
        let setup = Setup::with_tools(None, &ToolOptions::new(self.clone()));
        let Reply { text, calls, .. } = ReplyParser::from_setup(setup).parse(output);
        (text, calls)
    }

    /// A parser for replies in this format. Given the `tools`, it finds calls of those alone, and
    /// types untyped values by their schemas. Without them, a value that reads as JSON is JSON.
    pub fn parser(&self, tools: Option<&str>, thinking: Option<&Thinking>) -> Result<ReplyParser> {
        let options = thinking
            .cloned()
            .into_iter()
            .fold(ToolOptions::new(self.clone()), ToolOptions::thinking);
        Setup::new(tools, &options).map(ReplyParser::from_setup)
    }
}

impl fmt::Debug for ReplyParser {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ReplyParser").field("held", &self.held).finish_non_exhaustive()
    }
}
