//! A model that llama-server, Ollama or vLLM runs, as a
//! [`LanguageModel`](maskwright_decode::LanguageModel). The server needs no plugin, and its own
//! grammars are not used.
//!
//! ```no_run
//! use maskwright::Grammar;
//! use maskwright_chat::Chat;
//! use maskwright_decode::{ChatModel, DecodeOptions, Decoder};
//! use maskwright_remote::{RemoteModel, RemoteOptions};
//!
//! let model = RemoteModel::connect("http://127.0.0.1:8080", RemoteOptions::from_environment()?)?;
//! let prompt = model.encode_chat(&Chat::default().message("user", "Is the sea salty?"))?;
//! let grammar = Grammar::choice(["Yes", "No"])?;
//! let output = Decoder::new(&model, Some(&grammar), &prompt, &DecodeOptions::default())?.sample()?;
//! println!("{}", output.text);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod http;
mod model;
mod options;
mod server;
mod spelling;
mod stream;

pub use model::RemoteModel;
pub use options::RemoteOptions;
