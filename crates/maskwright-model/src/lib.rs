//! Local language models for Maskwright: download, tokenizer, chat template and inference.
//!
//! A [`Model`] runs the Llama, Mistral, Qwen2 and Qwen3 families behind
//! [`LanguageModel`](maskwright_decode::LanguageModel). It knows nothing of grammars.
//!
//! ```no_run
//! use maskwright::Grammar;
//! use maskwright_decode::{DecodeOptions, Decoder};
//! use maskwright_model::{Chat, Model, ModelOptions};
//!
//! let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &ModelOptions::default())?;
//! let prompt = model.encode_chat(&Chat::default().message("user", "Is the sea salty?"))?;
//! let grammar = Grammar::choice(["Yes", "No"])?;
//! let output = Decoder::new(&model, Some(&grammar), &prompt, &DecodeOptions::default())?.sample()?;
//! println!("{}", output.text);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
mod error;
mod hub;
mod model;
mod options;
mod tokenizer;
mod transformer;

pub use error::{Error, ErrorKind, Result};
pub use maskwright_chat::{Chat, ChatTemplate};
pub use model::{Model, load_tokenizer};
pub use options::{Download, ModelOptions, Precision};
