//! Holds each order of keys to its definition, on every sequence of keys of small objects.

use fastrand::Rng;
use maskwright::{ErrorKind, Grammar, JsonSchemaOptions, KeyOrder};
use serde_json::{Value, json};

/// In the schema's order, which is also alphabetical.
const DECLARED: [&str; 4] = ["a", "b", "c", "d"];
const UNDECLARED: &str = "x";

/// The documented rule, written without regard to how the engine keeps it.
fn is_in_order(order: KeyOrder, keys: &[&str], required: &[&str]) -> bool {
    match order {
        KeyOrder::Schema => keys.is_sorted(),
        KeyOrder::Relaxed => keys.iter().enumerate().all(|(place, key)| {
            required.iter().all(|earlier| earlier >= key || keys[..place].contains(earlier))
        }),
        _ => true,
    }
}

/// Every sequence of distinct keys.
fn sequences() -> Vec<Vec<&'static str>> {
    let (mut all, mut done) = (vec![Vec::new()], 0);
    while let Some(start) = all.get(done).cloned() {
        let unused = DECLARED.into_iter().chain([UNDECLARED]).filter(|key| !start.contains(key));
        all.extend(unused.map(|key| [&start[..], &[key]].concat()));
        done += 1;
    }
    all
}

#[test]
fn each_order_allows_exactly_the_sequences_that_it_says() {
    let sequences = sequences();
    for seed in super::seeds().step_by(20) {
        let mut rng = Rng::with_seed(seed);
        let required: Vec<&str> = DECLARED.into_iter().filter(|_| rng.u8(..3) == 0).collect();
        let mut schema = json!({
            "properties": {"a": {}, "b": {}, "c": {}, "d": {}},
            "required": required,
            "minProperties": rng.u8(..4),
            "maxProperties": rng.u8(3..7),
            "additionalProperties": rng.bool(),
        });
        if rng.bool() {
            schema["dependentRequired"] =
                json!({DECLARED[rng.usize(..4)]: [DECLARED[rng.usize(..4)]]});
        }
        let validator = jsonschema::validator_for(&schema).unwrap();
        for order in [KeyOrder::Relaxed, KeyOrder::Schema, KeyOrder::Any] {
            let options = JsonSchemaOptions::default().key_order(order);
            let grammar = match Grammar::json_schema(&schema.to_string(), &options) {
                Err(error) if error.kind() == ErrorKind::Unsatisfiable => continue,
                grammar => grammar.unwrap(),
            };
            for keys in &sequences {
                let members: Vec<String> = keys.iter().map(|key| format!(r#""{key}":0"#)).collect();
                let text = format!("{{{}}}", members.join(","));
                let is_valid = validator.is_valid(&serde_json::from_str::<Value>(&text).unwrap());
                assert_eq!(
                    grammar.check(text.as_bytes()).unwrap().is_none(),
                    is_valid && is_in_order(order, keys, &required),
                    "{text} in the order {order:?} of {schema}"
                );
            }
        }
    }
}
