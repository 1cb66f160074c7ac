//! Turns text back into tokens, for what a server reports only as text.

use std::collections::HashMap;

use maskwright::{TokenId, Vocabulary};

/// Breaks up a special token's name. It is one of the noncharacters that Unicode keeps for a
/// program's own use.
pub(crate) const BREAK: char = '\u{fdd0}';

pub(crate) struct Spelling {
    pub vocabulary: Vocabulary,
    tokens: HashMap<Box<[u8]>, TokenId>,
    longest: usize,
    special_names: Vec<String>,
}

impl Spelling {
    pub fn new(vocabulary: Vocabulary) -> Self {
        let all = (0..vocabulary.size() as TokenId).rev();
        let texts = all.filter_map(|token| Some((vocabulary.token_bytes(token)?, token)));
        let texts = texts.filter(|(text, _)| !text.is_empty());
        let special = texts.clone().filter(|(_, token)| vocabulary.is_special(*token));
        let special_names = special.map(|(name, _)| String::from_utf8_lossy(name).into()).collect();
        let longest = texts.clone().map(|(text, _)| text.len()).max().unwrap_or(0);
        let tokens = texts.map(|(text, token)| (text.into(), token)).collect();
        Self { vocabulary, tokens, longest, special_names }
    }

    pub fn bytes(&self, token: TokenId) -> &[u8] {
        self.vocabulary.token_bytes(token).unwrap_or_default()
    }

    pub fn token(&self, text: &[u8]) -> Option<TokenId> {
        self.tokens.get(text).copied()
    }

    /// Some tokens that spell `text`: the longest that fits, again and again.
    pub fn split(&self, mut text: &[u8]) -> Option<Vec<TokenId>> {
        let mut tokens = Vec::new();
        while !text.is_empty() {
            let mut lengths = (1..=self.longest.min(text.len())).rev();
            let token = lengths.find_map(|length| self.token(&text[..length]))?;
            text = &text[self.bytes(token).len()..];
            tokens.push(token);
        }
        Some(tokens)
    }

    /// `text` with `mark` after the first character of each special token's name.
    pub fn with_names_broken(&self, text: &str, mark: char) -> String {
        let mut text = text.to_owned();
        for name in &self.special_names {
            if text.contains(name) {
                let (first, rest) = name.split_at(name.ceil_char_boundary(1));
                text = text.replace(name, &format!("{first}{mark}{rest}"));
            }
        }
        text
    }
}
