//! Token masks that hold a language model to a JSON Schema, regex or grammar.

#![allow(dead_code, unused_imports)]

mod budget;
mod byte_set;
mod error;
mod lexeme;
mod limits;
mod mask;
mod number;
mod recognizer;
mod regex;
mod schema;
mod vocabulary;

pub use error::{Error, ErrorKind, Result, Warning};
pub use limits::Limits;
pub use schema::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Whitespace};
pub use vocabulary::{TokenId, Vocabulary, VocabularyOptions};
