//! Schemas that are huge, deep or exponential. Each is enforced or gets a typed refusal, on a test
//! thread's small stack.

use maskwright::{ErrorKind, Grammar, JsonSchemaOptions, KeyOrder, Limits};
use serde_json::{Map, Value, json};

fn compile(schema: impl ToString) -> maskwright::Result<Grammar> {
    Grammar::json_schema(
        &schema.to_string(),
        &JsonSchemaOptions::default().key_order(KeyOrder::Any),
    )
}

#[track_caller]
fn assert_over_limit(schema: impl ToString, words: &str) {
    let error = compile(schema).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[track_caller]
fn assert_tells_apart(schema: impl ToString, valid: impl ToString, invalid: impl ToString) {
    let grammar = compile(schema).unwrap();
    assert_eq!(grammar.check(valid.to_string().as_bytes()).unwrap(), None);
    assert_ne!(grammar.check(invalid.to_string().as_bytes()).unwrap(), None);
}

/// A chain of definitions, each made from a reference to the next.
fn chain(length: usize, link: impl Fn(Value, usize) -> Value) -> Value {
    let next = |index: usize| json!({"$ref": format!("#/$defs/{}", index + 1)});
    let mut definitions: Map<_, _> =
        (0..length).map(|index| (index.to_string(), link(next(index), index))).collect();
    definitions.insert(length.to_string(), json!({"type": "string"}));
    json!({"$ref": "#/$defs/0", "$defs": definitions})
}

#[test]
fn deep_nesting_is_refused() {
    assert_over_limit(r#"{"items":"#.repeat(100_000) + "{}" + &"}".repeat(100_000), "256");
    assert_over_limit(json!({"pattern": "(".repeat(100_000) + &")".repeat(100_000)}), "256");
    assert_over_limit(chain(20_000, |next, _| next), "256");
}

#[test]
fn nesting_up_to_the_limit_is_enforced() {
    let nested = |open: &str, core, close: &str| open.repeat(250) + core + &close.repeat(250);
    assert_tells_apart(nested(r#"{"not":"#, r#"{"minLength":1}"#, "}"), r#""a""#, r#""""#);
    let arrays = nested(r#"{"type":"array","minItems":1,"items":"#, r#"{"type":"null"}"#, "}");
    assert_tells_apart(arrays, nested("[", "null", "]"), nested("[", "1", "]"));
}

#[test]
fn limits_can_be_lowered() {
    let source = r#"{"properties": {"a": {"items": {"type": "null"}}}}"#;
    let default = Limits::default();
    for limits in [default.source_bytes(20), default.nesting(3), default.compile_work(10)] {
        let error = Grammar::json_schema(source, &JsonSchemaOptions::default().limits(limits));
        assert_eq!(error.unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn doubling_chains_are_not_expanded() {
    let twice = |next, index| json!({"allOf": [next, {"allOf": [next, {"maxLength": index + 1}]}]});
    assert_tells_apart(chain(60, twice), r#""a""#, r#""ab""#);
    let both = |next, _| json!({"type": "object", "properties": {"a": next, "b": next}});
    assert_tells_apart(chain(100, both), r#"{"a":{"b":{}}}"#, r#"{"a":{"b":1}}"#);
}

#[test]
fn doubling_that_cannot_be_shared_is_refused() {
    let mut schema = chain(60, |next, _| json!({"allOf": [next, next]}));
    schema["$defs"]["60"] = json!({});
    schema["unevaluatedProperties"] = false.into();
    assert_over_limit(schema, "#/unevaluatedProperties");
}

#[test]
fn huge_maximums_are_counters() {
    assert_tells_apart(json!({"type": "string", "maxLength": 1_000_000_000}), r#""a""#, 1);
    assert_tells_apart(r#"{"type": "array", "maxItems": 1e30}"#, "[1]", 1);
}

#[test]
fn extreme_numbers_are_refused() {
    assert_over_limit(r#"{"maximum": 1e999999999}"#, "#/maximum");
    assert_over_limit(r#"{"multipleOf": 1e-999999999}"#, "#/multipleOf");
    assert_over_limit(r#"{"minLength": 1e30}"#, "#/minLength");
    assert_tells_apart(r#"{"maximum": 1.7976931348623157e308}"#, "1e308", "2e308");
}

#[test]
fn wide_schemas_are_enforced() {
    let members: Vec<_> = (0..50_000).map(|index| format!("v{index}")).collect();
    assert_tells_apart(json!({"enum": members}), r#""v49999""#, r#""v50000""#);
    let keys: Map<_, _> =
        (0..5000).map(|index| (format!("k{index}"), json!({"maximum": index}))).collect();
    assert_tells_apart(json!({"properties": keys}), r#"{"k4999":4999}"#, r#"{"k4999":5000}"#);
}
