//! Compares random schemas with the `jsonschema` crate in both directions: what the mask lets
//! through must be valid, and what is valid must get through.
//!
//! `MASKWRIGHT_TEST_SCALE=100 cargo test --test json_schema random` searches further.

mod caches;
mod orders;
mod schemas;
mod values;
mod walks;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use jsonschema::Validator;
use maskwright::{ErrorKind, ExtraKeys, Grammar, JsonSchemaOptions, KeyOrder, Whitespace};
use serde_json::Value;

use self::walks::{Walker, accepts_in_some_order};

const WALKS: usize = 4;
const RANDOM_VALUES: usize = 40;
const MUTATIONS: usize = 8;

#[test]
fn keys_in_any_order() {
    compare_all(KeyOrder::Any, ExtraKeys::Schema);
}

#[test]
fn keys_in_the_schemas_order() {
    compare_all(KeyOrder::Schema, ExtraKeys::Schema);
}

#[test]
fn keys_in_the_relaxed_order() {
    compare_all(KeyOrder::Relaxed, ExtraKeys::Schema);
}

#[test]
fn forbidding_extra_keys_only_narrows() {
    compare_all(KeyOrder::Relaxed, ExtraKeys::Forbid);
}

/// Its endings once wrote repeats that strayed to an item which counted for nothing, without end.
#[test]
fn an_ending_keeps_to_the_kind_of_item_that_it_needs() {
    let schema = serde_json::json!({
        "type": "array", "uniqueItems": true, "contains": {"type": "integer"}, "minContains": 3,
    });
    let case = Case::new(&schema, KeyOrder::Any, ExtraKeys::Schema);
    assert!((0..20).all(|seed| case.compare(&mut Rng::with_seed(seed))));
}

fn seeds() -> Range<u64> {
    0..1000 * std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |it| it.parse::<u64>().unwrap())
}

fn compare_all(key_order: KeyOrder, extra_keys: ExtraKeys) {
    let (mut failures, mut refused) = (Vec::new(), 0);
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let schema = schemas::schema(rng);
        let case = Case::new(&schema, key_order, extra_keys);
        match catch_unwind(AssertUnwindSafe(|| case.compare(rng))) {
            Ok(is_enforced) => refused += usize::from(!is_enforced),
            Err(panic) => {
                let (text, cause) = (schema.to_string(), panic.downcast::<String>().ok());
                failures.push((text.len(), format!("seed {seed}: {text}\n{cause:?}")));
            }
        }
    }
    failures.sort();
    let shortest: Vec<_> = failures.iter().take(8).map(|failure| failure.1.as_str()).collect();
    assert!(failures.is_empty(), "{} failed, such as\n{}", failures.len(), shortest.join("\n"));
    assert!(refused <= seeds().count() / 100, "{refused} schemas were refused");
}

struct Case {
    source: String,
    validator: Validator,
    key_order: KeyOrder,
    extra_keys: ExtraKeys,
}

impl Case {
    fn new(schema: &Value, key_order: KeyOrder, extra_keys: ExtraKeys) -> Self {
        let validator = jsonschema::options().should_validate_formats(true).build(schema);
        let validator = validator.unwrap_or_else(|error| panic!("{error}: {schema}"));
        Self { source: schema.to_string(), validator, key_order, extra_keys }
    }

    /// False if the schema is refused as too hard, which is allowed but must be rare.
    fn compare(&self, rng: &mut Rng) -> bool {
        let whitespace = [Whitespace::Compact, Whitespace::Bounded, Whitespace::Any];
        let options = JsonSchemaOptions::default()
            .key_order(self.key_order)
            .extra_keys(self.extra_keys)
            .whitespace(rng.choice(whitespace).unwrap())
            .max_digits(MAX_DIGITS);
        let grammar = match Grammar::json_schema(&self.source, &options) {
            Ok(grammar) => Some(grammar),
            Err(error) if error.kind() == ErrorKind::Unsatisfiable => None,
            Err(error) if matches!(error.kind(), ErrorKind::Limit | ErrorKind::Unsupported) => {
                eprintln!("refused: {error}: {}", self.source);
                return false;
            }
            Err(error) => panic!("{error}"),
        };
        let mut instances: Vec<_> = (0..RANDOM_VALUES).map(|_| values::value(rng, 2)).collect();
        if let Some(grammar) = &grammar {
            let walker = Walker::new(grammar);
            for _ in 0..WALKS {
                for text in [walker.wander_then_finish(rng), walker.on_a_tight_budget(rng)] {
                    instances.extend(self.judge_and_mutate(&text, rng));
                }
            }
        }
        for instance in instances.iter().filter(|instance| has_short_numbers(instance)) {
            self.compare_on(grammar.as_ref(), instance);
        }
        true
    }

    fn judge_and_mutate(&self, text: &[u8], rng: &mut Rng) -> Vec<Value> {
        let Some(value) = values::read(text) else { return Vec::new() };
        // Judged as written: in draft 4, `1.0` is not an integer.
        let is_valid = self.validator.is_valid(&serde_json::from_slice(text).unwrap());
        assert!(is_valid, "a walk gave the invalid {}", String::from_utf8_lossy(text));
        let mutated = |_| {
            let mut value = value.clone();
            (0..rng.u8(1..3)).for_each(|_| values::mutate(rng, &mut value));
            value
        };
        (0..MUTATIONS).map(mutated).collect()
    }

    fn compare_on(&self, grammar: Option<&Grammar>, instance: &Value) {
        let is_accepted = grammar.is_some_and(|grammar| match self.key_order {
            KeyOrder::Any => grammar.check(instance.to_string().as_bytes()).unwrap().is_none(),
            _ => accepts_in_some_order(grammar, instance),
        });
        let is_valid = self.validator.is_valid(instance);
        assert!(is_valid || !is_accepted, "the invalid {instance} is accepted");
        let may_narrow = self.extra_keys == ExtraKeys::Forbid;
        assert!(is_accepted || !is_valid || may_narrow, "the valid {instance} is refused");
    }
}

/// Few enough that a float, which is what the validator reads, tells any two numbers apart.
const MAX_DIGITS: usize = 3;

/// Whether every number is written within the cap on digits, and without an exponent.
fn has_short_numbers(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(has_short_numbers),
        Value::Object(members) => members.values().all(has_short_numbers),
        Value::Number(number) => {
            let text = number.to_string();
            !text.contains('e') && text.split(['-', '.']).all(|run| run.len() <= MAX_DIGITS)
        }
        _ => true,
    }
}
