//! Token masks that hold a language model to a JSON Schema, regex or grammar.

mod budget;
mod byte_automaton;
mod byte_set;
mod cfg;
mod check;
mod compose;
mod error;
mod grammar;
mod json;
mod lexeme;
mod limits;
mod mask;
mod matcher;
mod number;
mod recognizer;
mod regex;
mod regular;
mod schema;
mod structural_tag;
mod tools;
mod vocabulary;

pub use byte_automaton::ByteAutomaton;
pub use check::Mismatch;
pub use compose::{Thinking, ThinkingMode};
pub use error::{Error, ErrorKind, Result, Warning};
pub use grammar::Grammar;
pub use limits::Limits;
pub use matcher::{Matcher, MatcherOptions};
pub use schema::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Whitespace};
pub use tools::{ToolCall, ToolChoice, ToolFormat, ToolOptions};
pub use vocabulary::{TokenId, Vocabulary, VocabularyOptions};
