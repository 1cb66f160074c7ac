//! Random JSON values, and small changes to them.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::bytes::Regex;
use serde_json::{Value, json};

pub const KEYS: [&str; 5] = ["a", "b", "c", "ab", "é\""];
const STRINGS: [&str; 10] = ["", "a", "b", "c", "ab", "abab", "é\"", "a1", "😀\n", "1.2.3.4"];

pub fn number(rng: &mut Rng) -> Value {
    match rng.u8(..4) {
        0 => json!(f64::from(rng.i8(-4..6)) + [0.25, 0.5][rng.usize(..2)]),
        _ => json!(rng.i8(-3..=12)),
    }
}

pub fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 11 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 | 3 => number(rng),
        4 | 5 => STRINGS[rng.usize(..STRINGS.len())].into(),
        6 | 7 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (key(rng), value(rng, depth - 1))).collect(),
    }
}

fn key(rng: &mut Rng) -> &'static str {
    KEYS.get(rng.usize(..=KEYS.len())).unwrap_or(&"z9")
}

/// Adds, removes, repeats or replaces one part.
pub fn mutate(rng: &mut Rng, target: &mut Value) {
    match (rng.u8(..6), target) {
        (0, Value::Array(items)) => items.insert(rng.usize(..=items.len()), value(rng, 1)),
        (choice, Value::Array(items)) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            match choice {
                1 => _ = items.remove(index),
                2 => items.push(items[index].clone()),
                _ => mutate(rng, &mut items[index]),
            }
        }
        (0 | 1, Value::Object(members)) => _ = members.insert(key(rng).into(), value(rng, 1)),
        (choice, Value::Object(members)) if !members.is_empty() => {
            let key = members.keys().nth(rng.usize(..members.len())).unwrap().clone();
            match choice {
                2 => _ = members.remove(&key),
                _ => mutate(rng, &mut members[&key]),
            }
        }
        (0 | 1, Value::String(text)) => text.push(rng.choice(['a', 'b', '1']).unwrap()),
        (2, Value::String(text)) => _ = text.pop(),
        (..4, target @ Value::Number(_)) => *target = number(rng),
        (_, target) => *target = value(rng, 1),
    }
}

/// Reads a text, with whole numbers as integers. `None` if a float might misjudge one of its
/// numbers. Panics if it is not JSON or repeats a key.
pub fn read(text: &[u8]) -> Option<Value> {
    static STRINGS_AND_SPACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"([^"\\]|\\.)*"|\s"#).unwrap());
    let outside = STRINGS_AND_SPACES.replace_all(text, &b""[..]);
    let has_long_exponent = outside.split(|byte| b",]}".contains(byte)).any(|scalar| {
        let exponent = scalar.rsplit(|byte| b"eE".contains(byte)).next().unwrap();
        exponent.len() < scalar.len()
            && str::from_utf8(exponent).unwrap().parse().is_ok_and(|power: i32| power.abs() > 4)
    });
    // The validator reads `-0` as a float, which in draft 4 is never an integer.
    let has_negative_zero = outside.split(|byte| b":,[]}".contains(byte)).any(|it| it == b"-0");
    if has_long_exponent || has_negative_zero {
        return None;
    }
    let shown = String::from_utf8_lossy(text);
    let mut value = serde_json::from_slice(text).unwrap_or_else(|error| panic!("{error}: {shown}"));
    let colons = outside.iter().filter(|&&byte| byte == b':').count();
    assert_eq!(normalise(&mut value), colons, "a key is repeated: {shown}");
    Some(value)
}

/// Makes whole numbers integers, and counts the members of every object.
fn normalise(value: &mut Value) -> usize {
    match value {
        Value::Array(items) => items.iter_mut().map(normalise).sum(),
        Value::Object(members) => members.values_mut().map(|member| 1 + normalise(member)).sum(),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0) {
                *value = json!(whole as i64);
            }
            0
        }
    }
}
