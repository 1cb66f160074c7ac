//! Ten times the size may take fifteen times the work, in counted operations and not in time.

use serde_json::{Map, Value, json};

use super::{VOCABULARY, machine};
use crate::KeyOrder;
use crate::base::mask::Mask;
use crate::base::work::OPERATIONS;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::leading_tokens;

/// The work of a mask and a step for each token of an instance.
fn work(schema: &Value, instance: &Value, order: KeyOrder) -> usize {
    let (machine, text) = (machine(&schema.to_string(), order).unwrap(), instance.to_string());
    let (mut state, mut rest) = (machine.start(), text.as_bytes());
    let (mut words, before) = (vec![0; VOCABULARY.mask_words()], OPERATIONS.get());
    while let Some((length, token)) = leading_tokens(&VOCABULARY, rest).last() {
        let mut mask = Mask::new(&mut words);
        machine.fill(&state, &VOCABULARY, &mut mask, None).unwrap();
        assert!(
            mask.allows(token) && machine.advance_text(&mut state, token, &rest[..length]).unwrap()
        );
        rest = &rest[length..];
    }
    assert!(machine.is_complete(&state).unwrap());
    OPERATIONS.get() - before
}

#[track_caller]
fn assert_linear(order: KeyOrder, case: impl Fn(usize) -> (Value, Value)) {
    let [small, large] =
        [200, 2000].map(&case).map(|(schema, instance)| work(&schema, &instance, order));
    assert!(
        small > 200 && large <= 15 * small,
        "{small} grew to {large} in {:.200}",
        case(3).0.to_string()
    );
}

#[test]
fn keys_that_start_alike() {
    for order in [KeyOrder::Relaxed, KeyOrder::Schema, KeyOrder::Any] {
        for (are_required, is_open) in [(true, false), (false, false), (false, true)] {
            assert_linear(order, |size| {
                let keys = Vec::from_iter((0..size).map(|index| format!("field_{index:04}")));
                let with = |value: Value| {
                    Map::from_iter(keys.iter().map(|key| (key.clone(), value.clone())))
                };
                let required = if are_required { &keys[..] } else { &[] };
                let properties = with(json!({"type": "null"}));
                let schema = json!({"properties": properties, "required": required, "additionalProperties": is_open});
                (schema, with(Value::Null).into())
            });
        }
    }
}

#[test]
fn undeclared_keys_that_start_alike() {
    assert_linear(KeyOrder::Relaxed, |size| {
        (
            json!({}),
            Map::from_iter((0..size).map(|index| (format!("k{index:04}."), json!(0)))).into(),
        )
    });
}

#[test]
fn unique_items() {
    let closed = json!({
        "properties": {"a": {"const": "x"}, "id": {"type": "integer"}},
        "required": ["a", "id"], "additionalProperties": false,
    });
    type Item = fn(usize) -> Value;
    let cases: [(Value, Item); 7] = [
        (json!({}), |index| json!(1000 + index)),
        (json!({"type": "integer", "minimum": 1, "maximum": 99_999}), |index| {
            json!(10_000 + 37 * index)
        }),
        (json!({"type": "string"}), |index| json!(format!("v{index:04}"))),
        (json!({"type": "string", "maxLength": 12}), |index| json!(format!("v{index:04}"))),
        (json!({"type": "object"}), |index| json!({"a": "x", "id": 1000 + index})),
        (closed, |index| json!({"a": "x", "id": 1000 + index})),
        (json!({"items": {"type": "integer"}, "maxItems": 2}), |index| {
            json!([index % 3, 1000 + index])
        }),
    ];
    for (items, item) in cases {
        assert_linear(KeyOrder::Relaxed, |size| {
            (json!({"items": items, "uniqueItems": true}), (0..size).map(item).collect())
        });
    }
}
