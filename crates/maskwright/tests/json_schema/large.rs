//! Schemas and outputs of ten times the usual size, written under the mask.

use maskwright::{Grammar, JsonSchemaOptions, KeyOrder, Matcher};
use serde_json::{Map, Value, json};

use crate::tokens::{VOCABULARY, end_token, has, mask, write};

fn start(schema: &Value, key_order: KeyOrder) -> Matcher {
    let options = JsonSchemaOptions::default().key_order(key_order);
    let grammar = Grammar::json_schema(&schema.to_string(), &options).unwrap();
    Matcher::new(&VOCABULARY, &grammar).unwrap()
}

/// After `common`, the last byte of `invalid` is the first to be refused, and `valid` finishes.
#[track_caller]
fn assert_forks(mut matcher: Matcher, common: &str, invalid: &str, valid: &str) {
    assert_eq!(write(&mut matcher, common).unwrap(), common.len());
    assert_eq!(write(&mut matcher.fork(), invalid).unwrap(), invalid.len() - 1);
    assert_eq!(write(&mut matcher, valid).unwrap(), valid.len());
    assert!(matcher.is_complete());
}

#[test]
fn five_thousand_keys() {
    let keys: Map<_, _> =
        (0..5000).map(|index| (format!("k{index:04}"), json!({"maximum": index}))).collect();
    let schema = json!({"required": Vec::from_iter(keys.keys()), "properties": keys});
    let members: String = (0..4999).map(|index| format!(r#""k{index:04}":0,"#)).collect();
    for key_order in [KeyOrder::Relaxed, KeyOrder::Schema, KeyOrder::Any] {
        let common = format!(r#"{{{members}"k4999":"#);
        assert_forks(start(&schema, key_order), &common, "5000", "4999}");
    }
}

#[test]
fn fifty_thousand_members_in_an_enum() {
    let strings: Vec<_> = (0..50_000).map(|index| format!("v{index}")).collect();
    assert_forks(start(&json!({"enum": strings}), KeyOrder::Any), "\"v", "50000", "49999\"");
    let evens = json!({"enum": Vec::from_iter((0..100_000).step_by(2))});
    assert_forks(start(&evens, KeyOrder::Any), "9999", "7", "8");
    let odds = json!({"type": "integer", "maximum": 99_999, "not": evens});
    assert_forks(start(&odds, KeyOrder::Any), "9999", "8", "7");
    let shared = json!({"allOf": [evens, {"enum": Vec::from_iter((0..100_000).step_by(5))}]});
    assert_forks(start(&shared, KeyOrder::Any), "9999", "5", "0");
}

#[test]
fn five_thousand_constants_in_a_one_of() {
    let branches: Vec<_> = (0..5000).map(|index| json!({"const": 2 * index})).collect();
    assert_forks(start(&json!({"oneOf": branches}), KeyOrder::Any), "999", "7", "8");
}

#[test]
fn a_hundred_thousand_tokens_of_items() {
    let item = json!({"properties": {"a": {"type": "null"}}});
    let matcher = start(&json!({"items": item, "maxItems": 10_001}), KeyOrder::Any);
    assert_forks(matcher, &format!("[{}{{}}", r#"{"a":null},"#.repeat(10_000)), ",", "]");
}

/// Copied into the state of each token, these texts would take gigabytes.
#[test]
fn a_hundred_thousand_tokens_of_texts_that_are_compared() {
    let text = "plain, é and \\n".repeat(6250);
    let unique = start(&json!({"uniqueItems": true}), KeyOrder::Any);
    assert_forks(unique, &format!(r#"["","{text}",""#), "\"", "p\"]");
    let open = start(&json!({}), KeyOrder::Any);
    assert_forks(open, &format!(r#"{{"":1,"{text}":2,""#), "\"", "p\":3}");
}

#[test]
fn long_texts_are_compared_by_meaning_wherever_they_part() {
    let stem = "é".repeat(400);
    let [a, b] = ["a", "b"].map(|middle| format!("{stem}{middle}{stem}"));
    let escaped = b.replacen('é', "\\u00e9", 600);
    let items = format!(r#"["{a}","{b}","{stem}","{escaped}"#);
    assert_forks(start(&json!({"uniqueItems": true}), KeyOrder::Any), &items, "\"", "c\"]");
    let schema =
        json!({"properties": {&a: {"type": "null"}}, "additionalProperties": {"enum": [a]}});
    let members = format!(r#"{{"{b}":"{a}","{a}":null,"{escaped}"#);
    assert_forks(start(&schema, KeyOrder::Any), &members, "\"", &format!(r#"c":"{a}"}}"#));
}

/// A long text once stood for itself as these characters, and so equalled a key that had them.
#[test]
fn no_real_text_is_mistaken_for_a_long_one() {
    let (odd, long) = ("\u{10FFFF}\\u0000\u{FDD0}\u{10FFFE}", "a".repeat(257));
    let members = format!(r#"{{"{odd}":1,"{long}":2,"{odd}"#);
    assert_forks(start(&json!({}), KeyOrder::Any), &members, "\"", "b\":3}");
}

#[test]
fn five_thousand_unique_objects() {
    let items: String = (0..5000).map(|index| format!(r#"{{"a":{index}}},"#)).collect();
    let matcher = start(&json!({"uniqueItems": true}), KeyOrder::Any);
    assert_forks(matcher, &format!(r#"[{items}{{"a":4999"#), "}", "0}]");
}

#[test]
fn masks_among_keys_that_start_alike_are_exact() {
    let keys: Map<_, _> = (0..300).map(|index| (format!("a{index}"), json!({}))).collect();
    let schema = json!({"properties": keys, "additionalProperties": false});
    let mut matcher = start(&schema, KeyOrder::Relaxed);
    write(&mut matcher, "{").unwrap();
    // In this order, all the keys that start with `a25`, `a1` and `a2` are used up in turn.
    for index in (250..260).chain(0..250).chain(260..299) {
        let mut inside = matcher.fork();
        for part in ["\"", "a"] {
            write(&mut inside, part).unwrap();
            let mask = mask(&mut inside).unwrap();
            for token in 0..end_token() {
                assert_eq!(has(&mask, token), inside.validate_tokens(&[token]).unwrap() == 1);
            }
        }
        let member = format!(r#""a{index}":0,"#);
        assert_eq!(write(&mut matcher, &member).unwrap(), member.len());
    }
}
