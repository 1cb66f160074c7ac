//! The instruments, against enumeration and closed forms, on models small enough for both.

mod doctor;
mod evaluation;
mod pressure;
mod scripted;
mod studies;

use std::ops::ControlFlow;

use maskwright::{Vocabulary, VocabularyOptions};
use maskwright_decode::NGramModel;
use maskwright_decode::measure::{Estimate, Progress};

fn silent<Item>(_: Progress<'_, Item>) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// A model without memory over `a`, `b` and the end.
fn memoryless(weights: [f64; 3]) -> NGramModel {
    let vocabulary =
        Vocabulary::from_bytes(["a", "b", "<end>"], &VocabularyOptions::new([2])).unwrap();
    NGramModel::from_table(&vocabulary, [(vec![], weights.to_vec())]).unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

/// Asserts that an interval, doubled to about four standard errors, holds the truth and is narrow.
#[track_caller]
fn assert_covers(estimate: Estimate, truth: f64) {
    let width = estimate.high - estimate.low;
    assert_near(estimate.value, truth, width + 1e-6);
    assert!(width <= 0.4 * truth.abs().max(0.25), "{estimate} says too little about {truth}");
}

#[test]
fn the_push_on_an_output_is_split_into_content_and_structure() {
    let tokens = ["{", "\"", "a", ":", "1", "}", "x", "y", "z", "<end>"];
    let vocabulary = Vocabulary::from_bytes(tokens, &VocabularyOptions::new([9])).unwrap();
    let model = NGramModel::from_table(&vocabulary, [(vec![], vec![1.0; 10])]).unwrap();
    let grammar = maskwright::Grammar::choice([r#"{"a":1}"#]);
    let options = maskwright_decode::DecodeOptions::default().fast_forward(false);
    let decoder = maskwright_decode::Decoder::new(&model, Some(&grammar.unwrap()), &[9], &options);
    let output = decoder.unwrap().sample().unwrap();
    let push = maskwright_decode::measure::Push::of(&output, &vocabulary).unwrap();
    // Each step allows one of ten tokens. The value and what follows it are content.
    assert_near(push.content, 2.0 * 10_f64.ln(), 1e-6);
    assert_near(push.structure, 6.0 * 10_f64.ln(), 1e-6);
}
