//! The public constructors of [`Vocabulary`].
//!
//! They stand above the layers because they also build the tables that every mask is made from,
//! so that no first mask has to wait for those.

use crate::base::error::Result;
use crate::language::lexeme::Tables;
use crate::recognizer::earley::VocabularyTables;
use crate::vocabulary::{refuse, tokenizer_json};
use crate::{Vocabulary, VocabularyOptions};

impl Vocabulary {
    /// Makes a vocabulary from each token's bytes, in the order of their ids.
    /// A token may hold part of a UTF-8 character. An empty one is always masked.
    pub fn from_bytes<T: AsRef<[u8]>>(
        tokens: impl IntoIterator<Item = T>,
        options: &VocabularyOptions,
    ) -> Result<Self> {
        let vocabulary = Self::new(tokens, options)?;
        Tables::of(&vocabulary);
        VocabularyTables::of(&vocabulary);
        Ok(vocabulary)
    }

    /// Reads the text of a Hugging Face `tokenizer.json`: byte-level BPE, or
    /// SentencePiece with or without byte fallback, where `▁` is a space. Its
    /// special tokens join those of `options`.
    pub fn from_tokenizer_json(json: &str, options: &VocabularyOptions) -> Result<Self> {
        let mut table = tokenizer_json::parse(json).map_err(refuse)?;
        table.fit(options.size.unwrap_or(usize::MAX));
        Self::from_bytes(table.tokens, &options.clone().special_token_ids(table.special))
    }
}
