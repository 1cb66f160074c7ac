//! A budget that an instance fits in is never refused, and never keeps that instance out.

use maskwright::{Grammar, JsonSchemaOptions, Matcher, MatcherOptions, TokenId};
use serde_json::{Map, Value, json};

use crate::tokens::{TOKENS, VOCABULARY, end_token, has, mask};

/// The longest token each time, and then the end token.
fn tokenise(mut text: &[u8]) -> Vec<TokenId> {
    let mut tokens = Vec::new();
    while let Some((token, bytes)) = (0..end_token())
        .zip(&*TOKENS)
        .filter(|(_, it)| text.starts_with(it))
        .max_by_key(|(_, it)| it.len())
    {
        tokens.push(token);
        text = &text[bytes.len()..];
    }
    [tokens, vec![end_token()]].concat()
}

#[track_caller]
fn assert_fits_with_one_to_spare(schema: Value, instance: Value) {
    let grammar = Grammar::json_schema(&schema.to_string(), &JsonSchemaOptions::default()).unwrap();
    let tokens = tokenise(instance.to_string().as_bytes());
    let options = MatcherOptions::default().max_tokens(tokens.len() + 1);
    let mut matcher = Matcher::with_options(&VOCABULARY, &grammar, &options).unwrap();
    for (index, &token) in tokens.iter().enumerate() {
        let is_allowed = has(&mask(&mut matcher).unwrap(), token);
        assert!(is_allowed && matcher.accept_token(token).unwrap(), "token {index} of {schema}");
    }
}

/// Distinct words of two letters.
fn words(count: u8) -> impl Iterator<Item = String> {
    (0..count).map(|index| [b'c' + index / 20, b'c' + index % 20].map(char::from).iter().collect())
}

fn unique(items: Value, count: usize) -> Value {
    json!({"type": "array", "items": items, "uniqueItems": true, "minItems": count})
}

#[test]
fn many_distinct_items() {
    assert_fits_with_one_to_spare(unique(json!({"type": "string"}), 100), words(100).collect());
    let letters = json!({"type": "string", "pattern": "^[c-z]{2}$"});
    assert_fits_with_one_to_spare(unique(letters, 100), words(100).collect());
    assert_fits_with_one_to_spare(
        unique(json!({"enum": Value::from_iter(words(60))}), 60),
        words(60).collect(),
    );
    assert_fits_with_one_to_spare(unique(json!({"type": "number"}), 100), (0..100).collect());
    let record =
        json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]});
    assert_fits_with_one_to_spare(
        unique(record, 40),
        (0..40).map(|id| json!({"id": id})).collect(),
    );
}

#[test]
fn a_ranking() {
    let ids = json!({"type": "integer", "minimum": 1, "maximum": 200});
    assert_fits_with_one_to_spare(
        unique(ids, 200),
        (0..200).map(|place| place * 7 % 200 + 1).collect(),
    );
}

#[test]
fn many_distinct_keys() {
    let members = || words(100).map(|key| (key, json!(0)));
    let schema = json!({"type": "object", "minProperties": 100, "additionalProperties": {"type": "integer"}});
    assert_fits_with_one_to_spare(schema.clone(), Map::from_iter(members()).into());
    let nested = json!({"type": "array", "items": schema, "minItems": 2});
    assert_fits_with_one_to_spare(
        nested,
        json!([Map::from_iter(members()), Map::from_iter(members())]),
    );
}

#[test]
fn thousands_of_required_keys() {
    let members =
        |value: Value| Map::from_iter((0..2000).map(|it| (format!("k{it:04}"), value.clone())));
    let required = Vec::from_iter(members(Value::Null).into_iter().map(|(key, _)| key));
    let schema = json!({"type": "object", "properties": members(json!({"type": "null"})), "required": required});
    let grammar = Grammar::json_schema(&schema.to_string(), &JsonSchemaOptions::default()).unwrap();
    let tokens = tokenise(Value::from(members(Value::Null)).to_string().as_bytes());
    let options = MatcherOptions::default().max_tokens(tokens.len() + 1);
    let matcher = Matcher::with_options(&VOCABULARY, &grammar, &options).unwrap();
    assert_eq!(matcher.validate_tokens(&tokens[..200]).unwrap(), 200);
}

/// `false` is one token here, and the shorter `"xyz"` and `777` are five and three.
#[test]
fn an_ending_is_short_in_tokens_and_not_in_bytes() {
    let schema = json!({"type": "array", "items": {"enum": [false, "xyz", 777]}, "minItems": 10});
    assert_fits_with_one_to_spare(schema, json!(vec![false; 10]));
}

#[test]
fn a_mask_over_a_thousand_keys_with_a_condition_keeps_them_all() {
    let only = |patterns| json!({"additionalProperties": false, "patternProperties": patterns});
    let mut schema = only(json!({"^[0-9]{3}$": {"type": "null"}, "^x-": {}}));
    schema["not"] = only(json!({"^x-": {}}));
    let grammar = Grammar::json_schema(&schema.to_string(), &JsonSchemaOptions::default()).unwrap();
    let options = MatcherOptions::default().max_tokens(20);
    let mut matcher = Matcher::with_options(&VOCABULARY, &grammar, &options).unwrap();
    assert!(matcher.accept_token(tokenise(b"{")[0]).unwrap());
    assert!(matcher.accept_token(tokenise(b"\"")[0]).unwrap());
    let allowed = mask(&mut matcher).unwrap();
    assert!((b'0'..=b'9').all(|digit| has(&allowed, tokenise(&[digit])[0])));
}
