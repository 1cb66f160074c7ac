//! A vocabulary and its tokeniser, from a tiktoken file.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use maskwright::{TokenId, Vocabulary, VocabularyOptions};
use tiktoken_rs::CoreBPE;

/// How Llama 3 splits a text before merging. A file of ranks does not say.
const SPLIT: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
);

pub struct Tokenizer {
    pub vocabulary: Vocabulary,
    encoder: CoreBPE,
}

impl Tokenizer {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let spelt = text.lines().filter_map(|line| line.split_whitespace().next());
        let tokens =
            spelt.map(|token| BASE64_STANDARD.decode(token)).collect::<Result<Vec<_>, _>>()?;
        let options = VocabularyOptions::new([tokens.len() as TokenId]).size(tokens.len() + 1);
        let vocabulary = Vocabulary::from_bytes(&tokens, &options)?;
        let encoder =
            CoreBPE::new(tokens.into_iter().zip(0..).collect(), Default::default(), SPLIT);
        Ok(Self { vocabulary, encoder: encoder.map_err(|error| anyhow!("{error}"))? })
    }

    /// With the end token.
    pub fn encode(&self, text: &str) -> Vec<TokenId> {
        [&self.encoder.encode_ordinary(text), self.vocabulary.eos_token_ids()].concat()
    }
}
