//! `x-quote`, against the same schema with its spans written out as an `enum`.

use maskwright::{ErrorKind, Grammar, JsonSchemaOptions, Matcher, MatcherOptions, TokenId};
use regex::Regex;
use serde_json::{Value, json};

use crate::tokens::{TOKENS, VOCABULARY, end_token, has, mask};

const PIECES: [&str; 14] =
    ["a", "ab", "b", "10", "12", "é", " ", " ", " ", ", ", "\n", "\"", "\\", "."];

fn compile(schema: &Value, source: &str) -> maskwright::Result<Grammar> {
    Grammar::json_schema(&schema.to_string(), &JsonSchemaOptions::default().quote_source(source))
}

/// Every span of `source` that may be quoted, by the regex crate's idea of a word.
fn spans(source: &str) -> Vec<&str> {
    let words = Vec::from_iter(Regex::new(r"\w+").unwrap().find_iter(source).map(|it| it.range()));
    let is_break = |&at: &usize| {
        source.is_char_boundary(at) && !words.iter().any(|word| word.start < at && at < word.end)
    };
    let breaks = Vec::from_iter((0..=source.len()).filter(is_break));
    let pairs = breaks.iter().flat_map(|&start| breaks.iter().map(move |&end| start..end));
    let mut spans = Vec::from_iter(pairs.filter_map(|span| source.get(span)));
    spans.retain(|span| span.trim() == *span);
    spans.sort_unstable();
    spans.dedup();
    spans
}

/// One string's schema as a quote, and as a pattern that lists the spans. Unlike an `enum`, a
/// pattern may be spelt with any escapes, as a quote may.
fn both_ways(source: &str, mut keywords: Value) -> [Value; 2] {
    keywords["type"] = "string".into();
    let escape = |span: &str| span.replace('\\', r"\\").replace('.', r"\.").replace('\n', r"\n");
    let listed =
        format!("^(?:{})$", Vec::from_iter(spans(source).into_iter().map(escape)).join("|"));
    [json!({"x-quote": true}), json!({"pattern": listed})]
        .map(|one| json!({"allOf": [keywords, one]}))
}

#[test]
fn masks_are_those_of_the_listed_spans_with_lengths_patterns_and_budgets() {
    let keywords = [
        json!({}),
        json!({"minLength": 1}),
        json!({"minLength": 3, "maxLength": 7}),
        json!({"pattern": "[0-9]"}),
        json!({"pattern": "^[ab]", "maxLength": 9}),
        json!({"pattern": "[.2]$", "minLength": 2}),
        json!({"not": {"enum": ["a", "ab"]}}),
    ];
    let shapes: [fn(Value) -> Value; 3] = [
        |text| text,
        |text| json!({"type": "array", "items": text, "uniqueItems": true, "minItems": 2}),
        |text| json!({"properties": {"a": text}, "required": ["a"], "type": "object", "maxProperties": 1}),
    ];
    let mut quoted = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let source = String::from_iter((0..rng.usize(..40)).map(|_| rng.choice(PIECES).unwrap()));
        let (keywords, shape) = (rng.choice(&keywords).unwrap(), rng.choice(shapes).unwrap());
        let schemas = both_ways(&source, keywords.clone()).map(shape);
        let case = format!("seed {seed}: {source:?} under {}", schemas[0]);
        let [ours, listed] = schemas.map(|schema| compile(&schema, &source));
        assert_eq!(ours.is_ok(), listed.is_ok(), "{case}");
        let (Ok(ours), Ok(listed)) = (ours, listed) else { continue };

        let budget = rng.usize(6..60);
        let options = MatcherOptions::default().max_tokens(budget);
        let Ok(mut on_time) = Matcher::with_options(&VOCABULARY, &ours, &options) else { continue };
        let mut free = [&ours, &listed].map(|it| Matcher::new(&VOCABULARY, it).unwrap());
        let mut output = Vec::new();
        for _ in 0..budget {
            let [allowed, expected] = free.each_mut().map(|matcher| mask(matcher).unwrap());
            assert_eq!(allowed, expected, "{case} after {:?}", String::from_utf8_lossy(&output));
            let fitting = mask(&mut on_time).unwrap();
            let tokens = (0..TOKENS.len() as TokenId).filter(|&token| has(&fitting, token));
            let token = rng.choice(Vec::from_iter(tokens)).expect(&case);
            for matcher in free.iter_mut().chain([&mut on_time]) {
                assert!(matcher.accept_token(token).unwrap(), "{case}");
            }
            if token == end_token() {
                break;
            }
            output.extend(&TOKENS[token as usize]);
        }
        assert!(on_time.is_finished(), "{case}");
        for quote in ours.quotes(&output).unwrap() {
            let value: Value = serde_json::from_slice(&output).unwrap();
            assert_eq!(value.pointer(&quote.pointer).unwrap(), &source[quote.bytes], "{case}");
            quoted += 1;
        }
    }
    assert!(quoted > 150, "{quoted}");
}

#[test]
fn offsets_are_those_of_the_first_whole_occurrence() {
    let schema = json!({"properties": {"who": {"items": {"x-quote": true}}, "free": {}}});
    let grammar = compile(&schema, "Zoë met Tommy, then Tom and Tom.").unwrap();
    let quotes = grammar.quotes(br#"{"who": ["Tom", "", "Zo\u00eb"], "free": "met"}"#).unwrap();
    let found = Vec::from_iter(quotes.into_iter().map(|it| (it.pointer, it.bytes, it.characters)));
    assert_eq!(found, [("/who/0".into(), 21..24, 20..23), ("/who/2".into(), 0..4, 0..3)]);
}

#[test]
fn words_are_whole_but_in_scripts_without_spaces() {
    let source = "我住在北京市。 cafe\u{301} Москва x_1";
    let grammar = compile(&json!({"x-quote": true}), source).unwrap();
    let is_quote =
        |text: &str| grammar.check(json!(text).to_string().as_bytes()).unwrap().is_none();
    assert!(["北京", "市。 cafe\u{301}", "Москва", "x_1"].into_iter().all(is_quote));
    assert!(!["北市", "cafe", "Моск", "x", " Москва"].into_iter().any(is_quote));
}

#[test]
fn a_source_that_repeats_itself_is_indexed() {
    let grammar = compile(&json!({"x-quote": true}), &"so on and ".repeat(50_000)).unwrap();
    assert_eq!(grammar.quotes(br#""and so on and""#).unwrap()[0].bytes, 6..19);
}

#[test]
fn what_cannot_be_enforced_is_refused_with_its_place() {
    let schema = json!({"properties": {"a": {"x-quote": true}}}).to_string();
    let error = Grammar::json_schema(&schema, &JsonSchemaOptions::default()).unwrap_err();
    assert_eq!(error.pointer(), Some("#/properties/a/x-quote"));
    assert!(error.help().unwrap().contains("quote_source"));

    let error = compile(&json!({"not": {"x-quote": true}}), "a").unwrap_err();
    assert_eq!((error.kind(), error.pointer()), (ErrorKind::Unsupported, Some("#/not/x-quote")));
    let nullable = json!({"oneOf": [{"type": "string", "x-quote": true}, {"type": "null"}]});
    assert!(compile(&nullable, "a").unwrap().check(br#""b""#).unwrap().is_some());
    assert!(compile(&json!({"x-quote": "yes"}), "a").is_err());
}
