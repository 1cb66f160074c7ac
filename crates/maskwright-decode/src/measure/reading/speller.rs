//! Asks a matcher about single bytes, through the vocabulary's one-byte tokens.

use maskwright::{Matcher, TokenId, Vocabulary};

use crate::Result;

#[derive(Clone)]
pub struct Speller {
    tokens: std::sync::Arc<[Option<TokenId>; 256]>,
}

impl Speller {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let mut tokens = [None; 256];
        for token in (0..vocabulary.size() as TokenId).filter(|&id| !vocabulary.is_special(id)) {
            if let Some(&[byte]) = vocabulary.token_bytes(token) {
                tokens[usize::from(byte)] = Some(token);
            }
        }
        Self { tokens: tokens.into() }
    }

    pub fn accept(&self, matcher: &mut Matcher, byte: u8) -> Result<bool> {
        let Some(token) = self.tokens[usize::from(byte)] else { return Ok(false) };
        Ok(matcher.accept_token(token)?)
    }

    /// The bytes that may come next, up to `limit` of them, leaving out the `ignored` ones.
    pub fn next_bytes(
        &self,
        matcher: &Matcher,
        ignored: impl Fn(&u8) -> bool,
        limit: usize,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (byte, token) in (0..=u8::MAX).zip(self.tokens.iter()) {
            if let Some(token) = token
                && bytes.len() < limit
                && !ignored(&byte)
                && matcher.validate_tokens(&[*token])? == 1
            {
                bytes.push(byte);
            }
        }
        Ok(bytes)
    }
}
