//! A model's whole turn: its thought, its tool calls and its answer.

pub(crate) mod thinking;
pub(crate) mod tools;

pub use self::thinking::{Thinking, ThinkingMode};
pub use self::tools::{ToolCall, ToolChoice, ToolFormat, ToolOptions};
