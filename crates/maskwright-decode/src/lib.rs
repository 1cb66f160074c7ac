//! What a sampler needs from a language model. This crate knows no tensor library.

mod error;
mod model;
mod ngram;

pub use error::{Error, ErrorKind, Result};
pub use model::{LanguageModel, Query, Sequence};
pub use ngram::NGramModel;
