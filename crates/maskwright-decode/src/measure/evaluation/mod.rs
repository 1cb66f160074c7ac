//! Grades answers against gold ones, field by field.
//!
//! A field is a string, number or Boolean, named by its JSON pointer with `*` for an index. Null,
//! an empty string and a missing key all mean that there is no value. Strings are compared without
//! regard to case or outer spaces. A field that no gold answer has, even as null, is not graded.

mod document;
mod paired;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

pub use self::paired::{Gain, PairedEvaluation};
use super::Estimate;
use super::estimate::mean;
use crate::Field;
use crate::pointer::escape;

const BINS: usize = 5;

/// A gold answer, and what the model gave.
#[derive(Clone, Debug)]
pub struct Case {
    /// The right answer.
    pub gold: Value,
    /// `None` if there was no whole answer, which makes every field wrong.
    pub answer: Option<Value>,
    /// The answer's confidences.
    pub fields: Vec<Field>,
}

/// One field of one case, for which the gold answer or the model has a value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mark {
    /// The index of its case.
    pub case: usize,
    /// Its JSON pointer.
    pub pointer: String,
    /// The right value, or null.
    pub gold: Value,
    /// The model's value, or null.
    pub answer: Value,
    /// Whether they agree.
    pub right: bool,
    /// The model's confidence in its value.
    pub confidence: Option<f64>,
    #[serde(skip)]
    field: String,
}

/// How often one field is right.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FieldAccuracy {
    /// A JSON pointer, with `*` for an index.
    pub field: String,
    /// The times that either side has a value for it.
    pub count: usize,
    /// The share of those that are right.
    pub accuracy: Estimate,
    /// The times that only the gold answer has one.
    pub missed: usize,
    /// The times that only the model has one.
    pub invented: usize,
}

/// The values whose confidences are in one fifth of the range.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bin {
    /// Their mean confidence.
    pub confidence: f64,
    /// How many there are.
    pub count: usize,
    /// The share of them that are right.
    pub accuracy: Estimate,
}

/// How right a set of answers is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The number of cases.
    pub cases: usize,
    /// Those with no whole answer.
    pub failed: usize,
    /// The share of the cases with every field right.
    pub whole: Estimate,
    /// The share of all fields that are right. Its interval treats a case as the unit.
    pub accuracy: Estimate,
    /// Each field, the least right first.
    pub fields: Vec<FieldAccuracy>,
    /// The fields that the model wrote and that no gold answer has.
    pub ungraded: Vec<String>,
    /// How accuracy follows confidence.
    pub calibration: Vec<Bin>,
    /// The chance that a right value has a higher confidence than a wrong one.
    pub area_under_roc: f64,
    /// Every graded field of every case.
    pub marks: Vec<Mark>,
    #[serde(skip)]
    is_answered: Vec<bool>,
}

/// Each value in a document by its pointer, with its field's name.
fn leaves(value: &Value) -> BTreeMap<String, (String, &Value)> {
    let (mut leaves, mut pending) = (BTreeMap::new(), vec![(String::new(), String::new(), value)]);
    while let Some((pointer, field, value)) = pending.pop() {
        match value {
            Value::Object(members) => pending.extend(members.iter().map(|(key, member)| {
                let key = escape(key);
                (format!("{pointer}/{key}"), format!("{field}/{key}"), member)
            })),
            // An empty list says that there should be no first item.
            Value::Array(items) if items.is_empty() => {
                pending.push((pointer + "/0", field + "/*", &Value::Null));
            }
            Value::Array(items) => {
                pending.extend(items.iter().enumerate().map(|(index, item)| {
                    (format!("{pointer}/{index}"), format!("{field}/*"), item)
                }))
            }
            _ => drop(leaves.insert(pointer, (field, value))),
        }
    }
    leaves
}

fn is_absent(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn agree(gold: &Value, answer: &Value) -> bool {
    match (gold, answer) {
        (Value::String(gold), Value::String(answer)) => {
            gold.trim().to_lowercase() == answer.trim().to_lowercase()
        }
        (Value::Number(gold), Value::Number(answer)) if gold.is_f64() || answer.is_f64() => {
            gold.as_f64() == answer.as_f64()
        }
        _ => gold == answer,
    }
}

impl Evaluation {
    /// Grades the cases.
    pub fn new(cases: &[Case]) -> Self {
        let labelled = cases.iter().flat_map(|case| leaves(&case.gold).into_values());
        let labelled = BTreeSet::from_iter(labelled.map(|(field, _)| field));
        // A gold null or empty list also speaks for all that could have been inside it.
        let is_graded = |field: &str| {
            let mut ends = field.match_indices('/').map(|(end, _)| end).chain([field.len()]);
            ends.any(|end| labelled.contains(&field[..end]))
        };
        let all = cases.iter().enumerate().flat_map(|(index, case)| mark(index, case));
        let (marks, others): (Vec<_>, Vec<_>) = all.partition(|mark| is_graded(&mark.field));
        let is_answered = Vec::from_iter(cases.iter().map(|case| case.answer.is_some()));

        let mut counts = vec![(0.0, 0.0); cases.len()];
        for mark in &marks {
            counts[mark.case].0 += f64::from(mark.right);
            counts[mark.case].1 += 1.0;
        }
        let is_whole = |((right, all), &is_answered): (&(f64, f64), _)| is_answered && right == all;
        let confident = marks.iter().filter_map(|mark| Some((mark.confidence?, mark.right)));
        let confident = Vec::from_iter(confident);
        Self {
            cases: cases.len(),
            failed: is_answered.iter().filter(|&&is_answered| !is_answered).count(),
            whole: Estimate::share(counts.iter().zip(&is_answered).map(is_whole)),
            accuracy: Estimate::ratio(counts).within(0.0, 1.0),
            fields: by_field(&marks),
            ungraded: BTreeSet::from_iter(others.into_iter().map(|it| it.field))
                .into_iter()
                .collect(),
            calibration: calibration(&confident),
            area_under_roc: area_under_roc(confident),
            marks,
            is_answered,
        }
    }

    /// The wrong fields of each case, among those that `is_counted`.
    fn mistakes(&self, is_counted: impl Fn(&str) -> bool) -> Vec<f64> {
        let mut counts = vec![0.0; self.cases];
        for mark in self.marks.iter().filter(|mark| !mark.right && is_counted(&mark.field)) {
            counts[mark.case] += 1.0;
        }
        // A failed case is wrong even where the gold answer is empty.
        let failed = counts.iter_mut().zip(&self.is_answered).filter(|(_, answered)| !**answered);
        failed.for_each(|(count, _)| *count = f64::max(*count, 1.0));
        counts
    }
}

fn mark(index: usize, case: &Case) -> Vec<Mark> {
    let (gold, answer) = (leaves(&case.gold), case.answer.iter().flat_map(leaves));
    let answer = BTreeMap::from_iter(answer);
    let present = gold.iter().chain(&answer).filter(|(_, (_, value))| !is_absent(value));
    let pointers = BTreeMap::from_iter(present.map(|(pointer, (field, _))| (pointer, field)));
    let mark = |(pointer, field): (&String, &String)| {
        let [gold, answer] = [&gold, &answer].map(|side| {
            let value = side.get(pointer).map(|(_, value)| *value);
            value.filter(|value| !is_absent(value)).cloned().unwrap_or_default()
        });
        let written = case.fields.iter().find(|it| it.pointer == *pointer && !answer.is_null());
        let (confidence, right) = (written.map(|it| it.confidence), agree(&gold, &answer));
        let (pointer, field) = (pointer.clone(), field.clone());
        Mark { case: index, pointer, gold, answer, right, confidence, field }
    };
    pointers.into_iter().map(mark).collect()
}

fn by_field(marks: &[Mark]) -> Vec<FieldAccuracy> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    marks.iter().for_each(|mark| groups.entry(&mark.field).or_default().push(mark));
    let mut fields = Vec::from_iter(groups.into_iter().map(|(field, marks)| FieldAccuracy {
        field: field.clone(),
        count: marks.len(),
        accuracy: Estimate::share(marks.iter().map(|mark| mark.right)),
        missed: marks.iter().filter(|mark| mark.answer.is_null()).count(),
        invented: marks.iter().filter(|mark| mark.gold.is_null()).count(),
    }));
    fields.sort_by(|left, right| left.accuracy.value.total_cmp(&right.accuracy.value));
    fields
}

fn calibration(values: &[(f64, bool)]) -> Vec<Bin> {
    let bin = |index: usize| {
        let inside =
            values.iter().filter(|it| ((it.0 * BINS as f64) as usize).min(BINS - 1) == index);
        Bin {
            confidence: mean(inside.clone().map(|it| it.0)),
            count: inside.clone().count(),
            accuracy: Estimate::share(inside.map(|it| it.1)),
        }
    };
    (0..BINS).map(bin).filter(|bin| bin.count > 0).collect()
}

/// Counts the pairs in which the right value is ahead. A tie is half a pair.
fn area_under_roc(mut values: Vec<(f64, bool)>) -> f64 {
    values.sort_by(|left, right| left.0.total_cmp(&right.0));
    let (mut pairs, mut right, mut wrong) = (0.0, 0.0, 0.0);
    for tied in values.chunk_by(|left, right| left.0 == right.0) {
        let tied_right = tied.iter().filter(|value| value.1).count() as f64;
        let tied_wrong = tied.len() as f64 - tied_right;
        pairs += tied_right * (wrong + tied_wrong / 2.0);
        (right, wrong) = (right + tied_right, wrong + tied_wrong);
    }
    pairs / (right * wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn confidences_are_ranked_and_binned() {
        let values = vec![(0.9, true), (0.5, true), (0.5, false), (0.1, false), (1.0, false)];
        // Of the six pairs, the right value is ahead in three and tied in one.
        assert_eq!(area_under_roc(values.clone()), 3.5 / 6.0);
        let bins = calibration(&values).into_iter().map(|bin| (bin.confidence, bin.accuracy.value));
        assert_eq!(Vec::from_iter(bins), [(0.1, 0.0), (0.5, 0.5), (0.95, 0.5)]);
    }
}
