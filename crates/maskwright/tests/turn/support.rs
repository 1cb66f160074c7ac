//! What many of these tests share.

use std::sync::LazyLock;

use fastrand::Rng;
use maskwright::{
    Grammar, Matcher, MatcherOptions, Reply, ReplyParser, TokenId, ToolFormat, Vocabulary,
    VocabularyOptions,
};
use serde_json::Value;

pub const TOOLS: &str = r#"[
    {"name": "forecast", "parameters": {"required": ["city", "days"], "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "minimum": 1, "maximum": 9},
        "metric": {"type": "boolean"},
        "postcode": {"type": "string"},
        "tags": {"type": "array", "items": {"type": "string"}}}}},
    {"name": "now"}
]"#;
pub const FORECAST: &str = r#"{"city": "Tromsø", "days": 3, "metric": true, "postcode": "9008", "tags": ["wind", "rain"]}"#;

pub fn preset(name: &str) -> ToolFormat {
    ToolFormat::preset(name).unwrap()
}

/// The reply, from chunks of these lengths.
pub fn in_chunks(parser: &ReplyParser, output: &[u8], mut length: impl FnMut() -> usize) -> Reply {
    let (mut parser, mut reply, mut rest) = (parser.clone(), Reply::default(), output);
    while !rest.is_empty() {
        let chunk = rest.split_off(..length().min(rest.len())).unwrap();
        parser.push(chunk).into_iter().for_each(|event| reply.add(event));
    }
    parser.finish().into_iter().for_each(|event| reply.add(event));
    reply
}

/// The reply, which must be the same however the output is cut.
#[track_caller]
pub fn parse(parser: &ReplyParser, output: &str) -> Reply {
    let whole = parser.clone().parse(output);
    for length in [1, 2, 3, 7] {
        assert_eq!(in_chunks(parser, output.as_bytes(), || length), whole, "in chunks of {length}");
    }
    whole
}

pub fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{json}: {error}"))
}

pub fn calls(reply: &Reply) -> Vec<(&str, Value)> {
    reply.calls.iter().map(|call| (call.name(), value(call.arguments()))).collect()
}

/// How many times over to run each seeded test.
pub fn scale() -> u64 {
    std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Tokens that straddle the boundaries of keys, values and tags. `~` parts them.
const WORDS: &str = "é~日本~🙂~</~<|~|>~>\n~\n\n~\n</~.\n~><~></~\">~=\"~='~',~')~\",~\"]~['~[\"~]<~]<]~>[~[<~\
    \\n~\\\"~\\\\~\\u~\\u00~e9~\":~\":\"~{\"~}}~},~]}~)]~()~(a~, ~: ~:{~:[~{a~,b~12~00~1.~-1~e+~true~True~false~null~None~\
    parameter~</parameter>~a</parameter>\n<~<parameter=~item~<item>~value~arg~_key~_value~</arg_value>~function~\
    name~ name~type~string~number~argument~invoke~input~minimax~cofl~tool~_call~>a~>1~>\"~a>~a=~a:~a\"~a'~a<~a\n~  ";
const SPECIALS: &str = "<tool_call>~</tool_call>~<think>~</think>~<|\"|>~<|open|>~<|close|>~<|sep|>~｜DSML｜~\
    ]<]minimax[>[~<arg_key>~<|message|>~<|channel|>~[TOOL_CALLS]~<pad>~<end>";

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let mut tokens = Vec::from_iter((0..=u8::MAX).map(|byte| vec![byte]));
    tokens.extend(WORDS.split('~').map(Vec::from));
    tokens.extend([b"a\xC3".to_vec(), b"\xA9b".to_vec(), b" \xE6\x97".to_vec()]);
    // Enough under a space and under one letter that their tokens are looked up, and not walked.
    tokens.extend(
        ('a'..='z').flat_map(|letter| [format!(" {letter}"), format!("b{letter}")]).map(Vec::from),
    );
    tokens.extend([" a=", " b:", " a='", "bb>", "bb\n"].map(Vec::from));
    let first = tokens.len() as TokenId;
    tokens.extend(SPECIALS.split('~').map(Vec::from));
    let end = tokens.len() as TokenId - 1;
    Vocabulary::from_bytes(tokens, &VocabularyOptions::new([end]).special_token_ids(first..end))
        .unwrap()
});

pub fn end_token() -> TokenId {
    VOCABULARY.eos_token_ids()[0]
}

pub fn bytes(token: TokenId) -> &'static [u8] {
    VOCABULARY.token_bytes(token).unwrap()
}

pub fn mask(matcher: &mut Matcher) -> Vec<TokenId> {
    let mut row = vec![u32::MAX; VOCABULARY.mask_words()];
    matcher.fill_bitmask(&mut row).unwrap();
    (0..=end_token()).filter(|token| row[*token as usize / 32] >> (token % 32) & 1 == 1).collect()
}

/// The tokens that a matcher accepts, found by trying each.
pub fn accepted(matcher: &Matcher) -> Vec<TokenId> {
    (0..=end_token()).filter(|&token| matcher.validate_tokens(&[token]).unwrap() == 1).collect()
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

/// A random output within the budget. Each mask is held between the tokens that are accepted, and
/// those that would be with six tokens less of budget: a key that is judged in bulk has two to
/// spare, and may also miss a token that spells its whole closing tag.
#[track_caller]
pub fn walk(grammar: &Grammar, max_tokens: usize, random: &mut Rng) -> String {
    let limited = |most| {
        Matcher::with_options(&VOCABULARY, grammar, &MatcherOptions::default().max_tokens(most))
    };
    let (mut matcher, mut tighter) = (limited(max_tokens).unwrap(), limited(max_tokens - 6).ok());
    let (mut unlimited, mut text) = (Matcher::new(&VOCABULARY, grammar).unwrap(), Vec::new());
    for _ in 0..max_tokens {
        let beyond = |some: &[TokenId], all: &[TokenId]| {
            let others = some.iter().filter(|token| all.binary_search(token).is_err());
            Vec::from_iter(others.map(|&token| bytes(token).escape_ascii().to_string()))
        };
        let (all, exact, taken) = (mask(&mut matcher), mask(&mut unlimited), accepted(&unlimited));
        let faults = [
            beyond(&exact, &taken),
            beyond(&taken, &exact),
            beyond(&all, &accepted(&matcher)),
            beyond(&tighter.as_ref().map(accepted).unwrap_or_default(), &all),
        ];
        assert!(faults.iter().all(Vec::is_empty), "after `{}`: {faults:?}", text.escape_ascii());

        // Single bytes are most of the vocabulary, and the least likely to cross a boundary.
        let long = &all[all.partition_point(|&token| token < 256)..];
        let choices = if long.is_empty() || random.u8(..4) == 0 { &all[..] } else { long };
        let token = *random
            .choice(choices)
            .unwrap_or_else(|| panic!("stuck after {}", text.escape_ascii()));
        assert!(matcher.accept_token(token).unwrap() && unlimited.accept_token(token).unwrap());
        tighter.take_if(|tighter| !tighter.accept_token(token).unwrap());
        if matcher.is_finished() {
            return String::from_utf8(text).unwrap();
        }
        text.extend_from_slice(bytes(token));
    }
    panic!("`{}` did not finish in {max_tokens} tokens", text.escape_ascii());
}
