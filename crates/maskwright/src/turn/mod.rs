//! A model's whole turn: its thought, its tool calls and its answer.
//!
//! One description of a [`format`] gives both the grammar of a turn, in [`tools`], and the parser
//! of what the model wrote, in [`reply`].

mod format;
mod reply;
pub(crate) mod thinking;
pub(crate) mod tools;
mod unlike;

pub use self::format::ToolFormat;
pub use self::reply::{Reply, ReplyEvent, ReplyParser, ToolCall};
pub use self::thinking::{Thinking, ThinkingMode};
pub use self::tools::{ToolChoice, ToolOptions, function_definitions};
