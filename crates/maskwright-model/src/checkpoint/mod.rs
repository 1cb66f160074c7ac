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
    pub tokens: Tokens,
}

/// What a model's files say of its tokens.
pub(crate) struct Tokens {
    pub tokenizer_json: String,
    pub end_tokens: Vec<TokenId>,
    /// More end tokens, for the tokenizer to look up.
    pub end_token_names: Vec<String>,
    pub chat_template: Option<ChatTemplate>,
}

impl Tokens {
    /// Also returns the width of the model's logits, if the files give it.
    pub fn read(path: &Path) -> Result<(Self, Option<usize>)> {
        if path.is_dir() {
            return Ok((folder::read_tokens(path)?, folder::vocabulary_size(path)?));
        }
        gguf::read(path).map(|whole| (whole.tokens, Some(whole.config.vocabulary_size)))
    }
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self> {
        if path.is_dir() { folder::read(path) } else { gguf::read(path) }
    }
}
