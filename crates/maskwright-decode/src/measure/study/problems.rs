//! Questions with known answers, and a generator of arithmetic ones for small models.

use rand::Rng;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::measure::walk::stream;

/// A question and its answer. In JSON the answer may be any value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// What is asked.
    pub question: String,
    /// The right reply.
    #[serde(deserialize_with = "any_value")]
    pub answer: String,
}

impl Problem {
    /// A question and its answer.
    pub fn new(question: impl Into<String>, answer: impl Into<String>) -> Self {
        Self { question: question.into(), answer: answer.into() }
    }
}

fn any_value<'de, Source: Deserializer<'de>>(source: Source) -> Result<String, Source::Error> {
    Value::deserialize(source).map(|value| plain(&value))
}

/// A string's own text, or any other value's JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Word problems of two steps, with small whole numbers.
pub fn word_problems(count: usize, seed: u64) -> Vec<Problem> {
    const THINGS: [&str; 8] =
        ["apples", "books", "coins", "pens", "eggs", "cards", "shells", "stamps"];
    let problem = |number| {
        let mut rng = stream(seed, number);
        let things = THINGS[rng.random_range(0..THINGS.len())];
        let [large, one, other] =
            [10..=30, 2..=9, 2..=9].map(|range| rng.random_range::<i32, _>(range));
        let (story, answer) = match number % 5 {
            0 => (
                format!("I have {large} {things}. I buy {one} more and then lose {other}."),
                large + one - other,
            ),
            1 => (
                format!("I have {large} {things}. I find {one} more and then buy {other} more."),
                large + one + other,
            ),
            2 => (
                format!("I have {large} {things}. I give away {one} and then buy {other} more."),
                large - one + other,
            ),
            3 => (
                format!(
                    "I have {one} bags with {other} {things} in each. I buy {large} more {things}."
                ),
                one * other + large,
            ),
            _ => (
                format!("I have {one} boxes with {other} {things} in each. I lose 3 {things}."),
                one * other - 3,
            ),
        };
        Problem::new(format!("{story} How many {things} do I have now?"), answer.to_string())
    };
    (0..count).map(problem).collect()
}
