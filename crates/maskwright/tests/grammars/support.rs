//! A small vocabulary whose tokens straddle boundaries, and checks that many tests share.

use std::sync::LazyLock;

use maskwright::{Grammar, Matcher, MatcherOptions, TokenId, Vocabulary, VocabularyOptions};

const WORDS: &str = "aa|ab|ba|bc|ca|abc|aab|cba|abab|ccc| a|a |  |é|日本|yes|no|</|<|><|think|</think|k>|>y|>\n|\
    \n\n|.</|>{|{\"|\":|\": |\"}|\"}}|}}|}\n|}}\n|}]|}}]|}, |},|e}|true|true}|1}|1,|12|1a|\"a|]a|name|f\"|<f|<f>|}<|}</";
const SPECIALS: [&str; 6] =
    ["<think>", "</think>", "<tool_call>", "</tool_call>", "[TOOL_CALLS]", "<pad>"];

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let mut tokens: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).collect();
    tokens.extend(WORDS.split('|').map(Vec::from));
    tokens.extend([b"a\xC3".to_vec(), b"\xA9b".to_vec(), b"\xE6\x97".to_vec()]);
    let first = tokens.len() as TokenId;
    tokens.extend(SPECIALS.into_iter().chain(["<end>"]).map(Vec::from));
    let end = tokens.len() as TokenId - 1;
    Vocabulary::from_bytes(tokens, &VocabularyOptions::new([end]).special_token_ids(first..end))
        .unwrap()
});

/// How many cases a seeded test tries, times `MASKWRIGHT_TEST_SCALE`.
pub fn scaled(cases: u64) -> u64 {
    let scale = std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1.0, |scale| scale.parse().unwrap());
    (cases as f64 * scale).ceil() as u64
}

pub fn all_tokens() -> std::ops::Range<TokenId> {
    0..VOCABULARY.size() as TokenId
}

pub fn bytes(token: TokenId) -> &'static [u8] {
    VOCABULARY.token_bytes(token).unwrap()
}

pub fn token(text: &str) -> TokenId {
    all_tokens().find(|&token| bytes(token) == text.as_bytes()).unwrap()
}

/// The tokens of a text in which `|` parts them.
pub fn tokens(text: &str) -> Vec<TokenId> {
    text.split('|').map(token).collect()
}

pub fn matcher(grammar: &Grammar) -> Matcher {
    Matcher::new(&VOCABULARY, grammar).unwrap()
}

/// The mask, once it has been checked against trying every token.
#[track_caller]
pub fn allowed(matcher: &mut Matcher) -> Vec<TokenId> {
    let mut row = vec![u32::MAX; VOCABULARY.mask_words()];
    matcher.fill_bitmask(&mut row).unwrap();
    let is_set = |token: &TokenId| row[*token as usize / 32] >> (token % 32) & 1 == 1;
    let differs =
        |token: &TokenId| is_set(token) != (matcher.validate_tokens(&[*token]).unwrap() == 1);
    let wrong =
        all_tokens().filter(differs).map(|t| (bytes(t).escape_ascii().to_string(), is_set(&t)));
    assert_eq!(wrong.collect::<Vec<_>>(), [], "the mask and `validate_tokens` disagree");
    all_tokens().filter(is_set).collect()
}

/// Whether the tokens and then the end token are accepted, checking each mask on the way.
#[track_caller]
pub fn takes(grammar: &Grammar, text: &str) -> bool {
    let mut matcher = matcher(grammar);
    tokens(text).into_iter().chain([token("<end>")]).all(|token| {
        assert!(!allowed(&mut matcher).is_empty());
        matcher.accept_token(token).unwrap()
    })
}

#[track_caller]
pub fn check(grammar: &Grammar, accepted: &[&str], rejected: &[&str]) {
    for text in accepted {
        assert_eq!(grammar.check(text.as_bytes()).unwrap(), None, "{text:?}");
    }
    for text in rejected {
        assert!(grammar.check(text.as_bytes()).unwrap().is_some(), "{text:?} is accepted");
    }
}

/// A random output within the budget, with every mask checked.
#[track_caller]
pub fn walk(grammar: &Grammar, max_tokens: usize, random: &mut fastrand::Rng) -> String {
    let options = MatcherOptions::default().max_tokens(max_tokens);
    let (mut matcher, mut text) =
        (Matcher::with_options(&VOCABULARY, grammar, &options).unwrap(), Vec::new());
    for _ in 0..max_tokens {
        let all = allowed(&mut matcher);
        // Single bytes are most of the vocabulary, and the least likely to cross a boundary.
        let long = &all[all.partition_point(|&token| token < 256)..];
        let choices = if long.is_empty() || random.u8(..3) == 0 { &all[..] } else { long };
        let token = *random
            .choice(choices)
            .unwrap_or_else(|| panic!("dead end after {}", text.escape_ascii()));
        assert!(matcher.accept_token(token).unwrap());
        if matcher.is_finished() {
            return String::from_utf8(text).unwrap();
        }
        text.extend_from_slice(bytes(token));
    }
    panic!("`{}` did not finish in {max_tokens} tokens", text.escape_ascii());
}
