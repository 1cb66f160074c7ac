//! Forks, rollback, refusals and budgets, as a caller sees them.

use maskwright::{
    ErrorKind, Grammar, Matcher, MatcherOptions, TokenId, Vocabulary, VocabularyOptions,
};

use crate::vocabularies;

fn schema(source: &str) -> Grammar {
    Grammar::json_schema(source, &Default::default()).unwrap()
}

fn feed(matcher: &mut Matcher, text: &str) {
    for byte in text.bytes() {
        assert!(matcher.accept_token(byte.into()).unwrap(), "{text:?} at {matcher:?}");
    }
}

fn mask(matcher: &mut Matcher) -> [u32; 9] {
    let mut row = [0; 9];
    matcher.fill_bitmask(&mut row).unwrap();
    row
}

#[test]
fn a_fork_and_a_rollback_return_to_the_same_masks() {
    let mut matcher =
        Matcher::new(&vocabularies::bytes(), &schema(r#"{"uniqueItems": true}"#)).unwrap();
    feed(&mut matcher, r#"[true,{"a":1,"#);
    let (mut fork, before) = (matcher.fork(), mask(&mut matcher));
    feed(&mut matcher, r#""b":2}]"#);
    assert!(matcher.accept_token(256).unwrap() && matcher.is_finished());
    assert_eq!(mask(&mut fork), before);
    matcher.rollback(8).unwrap();
    assert_eq!((mask(&mut matcher), matcher.is_finished()), (before, false));
    assert_eq!(matcher.rollback(14).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(matcher.validate_tokens(&b"\"a\":".map(TokenId::from)).unwrap(), 2);
}

#[test]
fn a_refused_token_changes_nothing() {
    let vocabulary =
        Vocabulary::from_bytes(["a", "ab", "b", "<end>"], &VocabularyOptions::new([3])).unwrap();
    let mut matcher = Matcher::new(&vocabulary, &Grammar::regex("aa").unwrap()).unwrap();
    assert!(!matcher.accept_token(1).unwrap() && !matcher.accept_token(3).unwrap());
    assert_eq!(matcher.accept_token(4).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(matcher.fill_bitmask(&mut []).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(matcher.validate_tokens(&[0, 0, 3]).unwrap(), 3);
}

#[test]
fn a_missing_byte_that_the_grammar_needs_is_named() {
    let error =
        Matcher::new(&vocabularies::random(0, b"q"), &schema(r#"{"const": "quay"}"#)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Vocabulary);
    assert!(error.message().contains("0x71"), "{error}");
}

#[test]
fn too_small_a_budget_says_how_many_tokens_are_needed() {
    let grammar = schema(r#"{"type": "object", "required": ["id"]}"#);
    let start = |max_tokens| {
        Matcher::with_options(
            &vocabularies::bytes(),
            &grammar,
            &MatcherOptions::default().max_tokens(max_tokens),
        )
    };
    let error = start(8).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Budget);
    assert!(error.message().contains("needs 9 tokens"), "{error}");
    let mut matcher = start(9).unwrap();
    assert_eq!(mask(&mut matcher).iter().map(|word| word.count_ones()).sum::<u32>(), 1);
    assert!(matcher.budget_shaped());
}

#[test]
fn a_value_too_long_for_any_budget_is_masked_or_refused() {
    let options = MatcherOptions::default().max_tokens(100);
    let start = |grammar| Matcher::with_options(&vocabularies::bytes(), &grammar, &options);
    let long = r#"{"type": "array", "minItems": 30000000}"#;
    for grammar in [schema(long), Grammar::regex("a{900000000}").unwrap()] {
        assert_eq!(start(grammar).unwrap_err().kind(), ErrorKind::Budget);
    }
    let optional =
        r#"{"type": "object", "additionalProperties": {"type": "array", "minItems": 300000}}"#;
    let mut matcher = start(schema(optional)).unwrap();
    feed(&mut matcher, "{");
    assert_eq!(mask(&mut matcher)[1] >> (b'"' - 32) & 1, 0);
    feed(&mut matcher, "}");
    assert!(matcher.is_complete());
}

#[test]
fn the_place_is_a_pointer_into_the_output() {
    let mut matcher = Matcher::new(&vocabularies::bytes(), &schema("true")).unwrap();
    feed(&mut matcher, r#"{"a/b": [1, {"c": "x"#);
    assert_eq!(matcher.place(), "/a~1b/1/c");
}

#[test]
fn an_output_may_nest_as_deep_as_it_is_long() {
    for max_tokens in [None, Some(10_000_000)] {
        let options =
            max_tokens.into_iter().fold(MatcherOptions::default(), MatcherOptions::max_tokens);
        let mut matcher =
            Matcher::with_options(&vocabularies::bytes(), &schema("true"), &options).unwrap();
        feed(&mut matcher, &"[".repeat(100_000));
        let open = matcher.fork();
        feed(&mut matcher, &"]".repeat(100_000));
        assert!(matcher.is_complete() && !open.is_complete());
    }
}

#[test]
fn threads_that_share_a_grammar_get_the_same_masks() {
    let (vocabulary, grammar) =
        (vocabularies::bytes(), schema(r#"{"items": {"format": "date-time"}}"#));
    let masks = || {
        let mut matcher = Matcher::new(&vocabulary, &grammar).unwrap();
        let steps = r#"["2024-02-29T23:59:59Z"]"#.split_inclusive(|_| true);
        steps.map(|step| (feed(&mut matcher, step), mask(&mut matcher)).1).collect::<Vec<_>>()
    };
    let [first, second] = std::thread::scope(|scope| {
        [scope.spawn(masks), scope.spawn(masks)].map(|t| t.join().unwrap())
    });
    assert!(first == second && first == masks());
}
