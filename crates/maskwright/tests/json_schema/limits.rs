//! Schemas and regexes that are huge, deep or exponential. Each is enforced or gets a typed refusal, on a test
//! thread's small stack.

use maskwright::{
    ErrorKind, Grammar, JsonSchemaOptions, KeyOrder, Limits, Matcher, MatcherOptions,
};
use serde_json::{Map, Value, json};

use crate::tokens::{VOCABULARY, mask, write};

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
fn references_that_loop_are_refused() {
    let kind = |schema: Value| compile(schema).unwrap_err().kind();
    assert_eq!(kind(json!({"$ref": "#"})), ErrorKind::Invalid);
    let mut ring = chain(200, |next, _| json!({"allOf": [next]}));
    ring["$defs"]["200"] = json!({"$ref": "#"});
    assert_eq!(kind(ring), ErrorKind::Invalid);
    let endless = json!({"type": "array", "minItems": 1, "items": {"$ref": "#"}});
    assert_eq!(kind(endless), ErrorKind::Unsatisfiable);
}

#[test]
fn a_long_chain_through_items_is_enforced() {
    let schema = chain(10_000, |next, _| json!({"type": "array", "minItems": 1, "items": next}));
    let nested = |core: &str| "[".repeat(10_000) + core + &"]".repeat(10_000);
    assert_tells_apart(schema, nested(r#""""#), nested("1"));
}

#[test]
fn an_output_may_nest_a_hundred_thousand_deep() {
    let nested = |core: &str| r#"[{"a":"#.repeat(50_000) + core + &"}]".repeat(50_000);
    let any = json!({"$ref": "#"});
    let schema = json!({"items": any, "additionalProperties": any, "maximum": 1});
    assert_tells_apart(schema, nested("1"), nested("2"));
}

#[test]
fn deep_and_long_regexes_are_refused() {
    let deep = |open: &str, close: &str| open.repeat(100_000) + "a" + &close.repeat(100_000);
    for regex in
        [deep("(", ")"), deep("(?=", ")"), deep("[", "]"), deep("", "*"), "a".repeat(1 << 23)]
    {
        assert_eq!(Grammar::regex(&regex).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn an_exponential_regex_is_enforced() {
    const REGEX: &str = "(a|b)*a(a|b){40}";
    let [valid, invalid] = ["ba", "ab"].map(|start| start.to_owned() + &"b".repeat(40));
    let mut matcher = Matcher::new(&VOCABULARY, &Grammar::regex(REGEX).unwrap()).unwrap();
    for (text, is_valid) in [(&valid, true), (&invalid, false)] {
        assert_eq!(write(&mut matcher, text).unwrap(), 42);
        assert_eq!(matcher.is_complete(), is_valid);
    }
    let pattern = json!({"pattern": format!("^{REGEX}$"), "maxLength": 100});
    assert_tells_apart(&pattern, json!(valid), json!(invalid));
    assert_tells_apart(json!({"not": pattern}), json!(invalid), json!(valid));
}

#[test]
fn two_exponential_regexes_together_are_refused() {
    let both = "(?=(a|b)*a(a|b){40}$)(a|b)*b(a|b){40}";
    let error = Grammar::regex_with_limits(both, &small()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

/// Lower than the defaults, only so that reaching them is quick.
fn small() -> Limits {
    Limits::default().compile_work(200_000).step_work(20_000)
}

fn compile_small(schema: Value) -> maskwright::Result<Grammar> {
    let options = JsonSchemaOptions::default().key_order(KeyOrder::Any).limits(small());
    Grammar::json_schema(&schema.to_string(), &options)
}

fn nested_one_of(branch: impl Fn(usize) -> Value) -> Value {
    (0..30).fold(json!(false), |inner, index| json!({"oneOf": [inner, branch(index)]}))
}

#[test]
fn thirty_nested_one_ofs_are_enforced_or_refused() {
    let odd_keys =
        nested_one_of(|index| json!({"type": "object", "required": [index.to_string()]}));
    assert_tells_apart(odd_keys, r#"{"0":0,"7":0,"29":0}"#, r#"{"0":0,"29":0}"#);
    assert_tells_apart(nested_one_of(|index| json!({"const": index.to_string()})), r#""0""#, 0);
    for schema in [
        nested_one_of(|index| json!({"multipleOf": index + 2})),
        nested_one_of(|index| json!({"pattern": format!("k{index}x")})),
        nested_one_of(|index| json!({"contains": {"const": index}})),
    ] {
        let error = compile_small(schema).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.pointer().unwrap().starts_with("#/oneOf"), "{error}");
    }
}

#[test]
fn a_condition_on_thousands_of_keys_needs_no_stack() {
    let keys = |letter| Vec::from_iter((0..6000).map(|index| format!("{letter}{index}")));
    let branches = [json!({"required": keys('a')}), json!({"required": keys('b')})];
    assert_over_limit(json!({"type": "object", "anyOf": branches}), "_work");
}

/// If there is a key `a`, one more pigeon than holes must each have a hole of its own.
fn pigeons(holes: usize) -> Value {
    let has = |pigeon, hole| json!({"required": [format!("{pigeon} in {hole}")]});
    let mut clauses = Vec::new();
    for pigeon in 0..=holes {
        clauses.push(json!({"anyOf": Vec::from_iter((0..holes).map(|hole| has(pigeon, hole)))}));
        for (other, hole) in (0..pigeon).flat_map(|other| (0..holes).map(move |hole| (other, hole)))
        {
            clauses.push(json!({"not": {"allOf": [has(pigeon, hole), has(other, hole)]}}));
        }
    }
    json!({"type": "object", "dependentSchemas": {"a": {"allOf": clauses}}})
}

#[test]
fn a_large_condition_that_no_step_could_decide_is_refused_with_its_place() {
    let error = compile_small(json!({"items": pigeons(10)})).unwrap_err();
    assert_eq!((error.kind(), error.pointer()), (ErrorKind::Limit, Some("#/items")));
}

#[test]
fn a_step_at_a_limit_allows_nothing_and_can_be_rolled_back() {
    let grammar = compile_small(json!({"items": pigeons(7)})).unwrap();
    let mut matcher = Matcher::new(&VOCABULARY, &grammar).unwrap();
    let (mut row, mut earlier) = (vec![0; VOCABULARY.mask_words()], Vec::new());
    let mut bytes = "[{".bytes();
    let error = loop {
        match matcher.fill_bitmask(&mut row) {
            Ok(()) => earlier.clone_from(&row),
            Err(error) => break error,
        }
        assert!(matcher.accept_token(bytes.next().unwrap().into()).unwrap());
    };
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(row.iter().all(|&word| word == 0));
    matcher.rollback(1).unwrap();
    assert_eq!(mask(&mut matcher).unwrap(), earlier);
}

#[test]
fn an_item_of_a_unique_array_nests_only_to_the_limit() {
    let grammar = compile(json!({"uniqueItems": true})).unwrap();
    let mut matcher = Matcher::new(&VOCABULARY, &grammar).unwrap();
    let error = write(&mut matcher, &"[".repeat(100_000)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_eq!(write(&mut matcher, &"]".repeat(300)).unwrap(), 257);
    assert!(matcher.is_complete());
}

#[test]
fn endings_that_are_too_hard_to_find_still_leave_a_way_to_finish() {
    let huge = json!({"type": "array", "minItems": 1000, "uniqueItems": true});
    let grammar = compile_small(json!({"type": "object", "additionalProperties": huge})).unwrap();
    let options = MatcherOptions::default().max_tokens(3000);
    let mut matcher = Matcher::with_options(&VOCABULARY, &grammar, &options).unwrap();
    assert_eq!(write(&mut matcher, r#"{""#).unwrap(), 1);
    assert_eq!(write(&mut matcher, "}").unwrap(), 1);
}

#[test]
fn too_many_alternatives_are_refused() {
    let objects = Vec::from_iter((0..10_001).map(|index| json!({"a": index})));
    assert_over_limit(json!({"enum": objects}), "alternatives");
    let lengths = (0..1001).map(|length| json!({"minLength": length, "maxLength": length}));
    assert_over_limit(json!({"anyOf": Vec::from_iter(lengths)}), "alternatives");
}
