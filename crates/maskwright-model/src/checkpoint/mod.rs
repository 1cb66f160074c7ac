//! Reads a model's files into one form, so that nothing else knows which format they had.
//!
//! Tensors go by their names in `transformers`.

pub(crate) mod folder;
mod gguf;
mod gguf_tokenizer;

use std::path::Path;

use maskwright::TokenId;

use crate::transformer::{Config, Weights};
use crate::{ChatTemplate, Result};

pub(crate) struct Checkpoint {
    pub config: Config,
    pub weights: Box<dyn Weights>,
    pub tokenizer_json: String,
    pub end_tokens: Vec<TokenId>,
    /// More end tokens, for the tokenizer to look up.
    pub end_token_names: Vec<String>,
    pub chat_template: Option<ChatTemplate>,
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self> {
        if path.is_dir() { folder::read(path) } else { gguf::read(path) }
    }
}
