//! What one output must do beyond following its grammar.

use crate::TokenId;

/// Options for [`Matcher::with_options`](crate::Matcher::with_options).
///
/// ```
/// let options = maskwright::MatcherOptions::default().max_tokens(256);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MatcherOptions {
    pub(super) max_tokens: Option<usize>,
    pub(super) prefix: Vec<u8>,
    pub(super) eos_token_ids: Option<Vec<TokenId>>,
}

impl MatcherOptions {
    /// Makes every output finish within this many tokens, its end token included.
    pub fn max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens: Some(max_tokens), ..self }
    }

    /// The tokens that end this output, in place of the vocabulary's. Any token may be one, and is
    /// then never allowed as text. The vocabulary's tables and caches are still shared.
    pub fn eos_token_ids(self, ids: impl IntoIterator<Item = TokenId>) -> Self {
        Self { eos_token_ids: Some(ids.into_iter().collect()), ..self }
    }

    /// Requires these bytes before the grammar's text. For token healing, take the prompt's last
    /// token back and give its bytes here.
    pub fn prefix(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { prefix: bytes.into(), ..self }
    }
}
