//! What a vocabulary needs to know beyond its tokens' bytes.

use std::fmt;
use std::sync::Arc;

use crate::{Limits, TokenId};

pub(super) type Encode = Arc<dyn Fn(&str) -> Vec<TokenId> + Send + Sync>;

/// Options for making a [`Vocabulary`](crate::Vocabulary).
///
/// ```
/// let options = maskwright::VocabularyOptions::new([2]).special_token_ids([0, 1]).size(32_064);
/// ```
#[derive(Clone)]
pub struct VocabularyOptions {
    pub(super) eos_token_ids: Vec<TokenId>,
    pub(super) special_token_ids: Vec<TokenId>,
    pub(crate) size: Option<usize>,
    pub(super) encode: Option<Encode>,
    pub(super) limits: Limits,
}

impl VocabularyOptions {
    /// Starts from the tokens that end an output. There must be at least one.
    pub fn new(eos_token_ids: impl IntoIterator<Item = TokenId>) -> Self {
        Self {
            eos_token_ids: eos_token_ids.into_iter().collect(),
            special_token_ids: Vec::new(),
            size: None,
            encode: None,
            limits: Limits::default(),
        }
    }

    /// Tokens that are never text. Their bytes are their names, by which a grammar can ask for them.
    #[must_use]
    pub fn special_token_ids(mut self, ids: impl IntoIterator<Item = TokenId>) -> Self {
        self.special_token_ids.extend(ids);
        self
    }

    /// The width of the model's logits, if that exceeds the tokenizer's. The extra ids are always masked.
    #[must_use]
    pub fn size(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }

    /// The model's own tokeniser, for [`Matcher::forced_tokens`](crate::Matcher::forced_tokens).
    /// It must add no special tokens. Without it, forced text is split into the
    /// longest tokens first, which the model may never have seen.
    #[must_use]
    pub fn encode(self, encode: impl Fn(&str) -> Vec<TokenId> + Send + Sync + 'static) -> Self {
        Self { encode: Some(Arc::new(encode)), ..self }
    }

    /// The limit on the vocabulary's cache of masks.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }
}

impl fmt::Debug for VocabularyOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("VocabularyOptions")
            .field("eos_token_ids", &self.eos_token_ids)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}
