//! A small vocabulary whose tokens cross JSON's boundaries.

use std::sync::LazyLock;

use maskwright::{Limits, Matcher, Result, TokenId, Vocabulary, VocabularyOptions};

/// Tokens that span several parts of a text. With single bytes, they make the vocabulary.
const PIECES: &str = r#"{" ": ":" "," ", "} "] "}, "}] },{" },{ ],[ [] {} [" [{ [[ ]] }} ]} "" :{" :[
    ab a" b" a": ab": "a "b" "c": ,"a true false null ull 10 12 1, 0. .5 25 1] 0} e1 -1 é é\" \" \u00 \u0061"#;

/// The bytes come first, each at its own value, and the end token is last.
pub static TOKENS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let pieces = PIECES.split_whitespace().chain(["\": ", ", \"", "\n  ", "</s>"]);
    (0..=u8::MAX).map(|byte| vec![byte]).chain(pieces.map(Vec::from)).collect()
});

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| vocabulary(Limits::default()));

pub fn vocabulary(limits: Limits) -> Vocabulary {
    let options = VocabularyOptions::new([end_token()]).limits(limits);
    Vocabulary::from_bytes(TOKENS.iter(), &options).unwrap()
}

pub fn end_token() -> TokenId {
    TOKENS.len() as TokenId - 1
}

pub fn mask(matcher: &mut Matcher) -> Result<Vec<u32>> {
    let mut mask = vec![0; VOCABULARY.mask_words()];
    matcher.fill_bitmask(&mut mask).map(|()| mask)
}

pub fn has(mask: &[u32], token: TokenId) -> bool {
    mask[token as usize / 32] >> (token % 32) & 1 == 1
}

/// Writes a text byte by byte under the mask, and counts the bytes before the first that is refused.
pub fn write(matcher: &mut Matcher, text: &str) -> Result<usize> {
    for (count, token) in text.bytes().map(TokenId::from).enumerate() {
        let is_allowed = has(&mask(matcher)?, token);
        assert_eq!(matcher.accept_token(token)?, is_allowed, "byte {count}");
        if !is_allowed {
            return Ok(count);
        }
    }
    Ok(text.len())
}
