//! Local language models for Maskwright: download, tokenizer, chat template and inference.
//!
//! A [`Model`] runs the Llama, Mistral, Qwen2 and Qwen3 families behind
//! [`LanguageModel`](maskwright_decode::LanguageModel). It knows nothing of grammars.

mod chat;
mod checkpoint;
mod error;
mod hub;
mod model;
mod options;
mod tokenizer;
mod transformer;

pub use chat::Chat;
pub use error::{Error, ErrorKind, Result};
pub use model::Model;
pub use options::{Download, ModelOptions, Precision};
