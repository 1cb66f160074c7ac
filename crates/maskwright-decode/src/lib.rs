//! Decodes a language model under a grammar, from fast masking to exact conditional sampling.
//!
//! A [`Decoder`] runs one [`Method`] over any [`LanguageModel`]. This crate knows no tensor
//! library: logits arrive as plain floats, and all arithmetic on them is in log space.
//!
//! ```
//! use maskwright::{Grammar, Vocabulary, VocabularyOptions};
//! use maskwright_decode::{DecodeOptions, Decoder, Method, NGramModel};
//!
//! let vocabulary = Vocabulary::from_bytes(["a", "b", "<end>"], &VocabularyOptions::new([2]))?;
//! let model = NGramModel::from_table(&vocabulary, [(vec![], vec![0.6, 0.3, 0.1])])?;
//! let grammar = Grammar::regex("ab|ba")?;
//! let options = DecodeOptions::default().method(Method::Exact).seed(7);
//!
//! let output = Decoder::new(&model, Some(&grammar), &[2], &options)?.sample()?;
//! assert!(output.exact && ["ab", "ba"].contains(&output.text.as_str()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The cargo features `measure` and `study`, both on by default, add the modules `measure` and
//! `measure::study`. Decoding needs neither.

mod batch;
mod chat;
mod decoder;
mod distribution;
mod error;
mod fields;
mod hypothesis;
mod log_space;
mod logits;
#[cfg(feature = "measure")]
#[cfg_attr(not(feature = "study"), expect(dead_code, reason = "the studies share its parts"))]
pub mod measure;
mod method;
mod model;
mod ngram;
mod options;
mod output;
mod penalty;
mod pointer;
mod run;
#[cfg_attr(not(feature = "measure"), expect(dead_code, reason = "the instruments share it"))]
mod scanner;
mod trace;
mod upstream;

pub use batch::{BatchedModel, Batcher};
pub use chat::ChatModel;
pub use decoder::Decoder;
pub use error::{Error, ErrorKind, Result};
pub use fields::{Field, QuoteSpan};
pub use method::runners_up::RunnerUp;
pub use model::{LanguageModel, Prompter, Query, Sequence};
pub use ngram::NGramModel;
pub use options::{DecodeOptions, Method};
pub use output::{Finish, Output, Statistics};
pub use trace::Step;
pub use upstream::{Drawn, Pulse, Sampling, TokenStream, TopTokens, Upstream};
