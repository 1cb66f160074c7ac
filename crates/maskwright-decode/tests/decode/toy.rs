//! The toy model, and its distributions worked out by enumeration, with no code from the samplers.

use std::collections::BTreeMap;

use maskwright::{Grammar, TokenId, Vocabulary, VocabularyOptions};
use maskwright_decode::{DecodeOptions, Decoder, NGramModel, Output};

pub const END: TokenId = 2;
pub const LANGUAGE: [&str; 4] = ["ab", "b", "ba", "bb"];
/// The probabilities of `a`, `b` and the end: after `a`, after `b`, and at the start.
pub const BIGRAMS: [[f64; 3]; 3] = [[0.7, 0.1, 0.2], [0.2, 0.3, 0.5], [0.6, 0.3, 0.1]];
pub const SAMPLES: u64 = 4000;

pub type Law = BTreeMap<String, f64>;

pub fn vocabulary() -> Vocabulary {
    Vocabulary::from_bytes(["a", "b", "<end>"], &VocabularyOptions::new([END])).unwrap()
}

pub fn model() -> NGramModel {
    let table = (0..).zip(BIGRAMS).map(|(token, row)| (vec![token], row.to_vec()));
    NGramModel::from_table(&vocabulary(), table).unwrap()
}

pub fn grammar() -> Grammar {
    Grammar::choice(LANGUAGE).unwrap()
}

pub fn decoder<'a>(model: &'a NGramModel, options: &DecodeOptions) -> Decoder<'a> {
    Decoder::new(model, Some(&grammar()), &[END], options).unwrap()
}

/// The first output of a new decoder for each seed, so that no sample learns from another.
pub fn fresh_samples(options: &DecodeOptions) -> impl Iterator<Item = Output> {
    let (model, options) = (model(), options.clone());
    (0..SAMPLES).map(move |seed| decoder(&model, &options.clone().seed(seed)).sample().unwrap())
}

/// For each text, the product over its steps of `factor(allowed probabilities, token)`.
pub fn enumerate(language: &[&str], factor: impl Fn([f64; 3], usize) -> f64) -> Law {
    let weight = |text: &str| {
        let tokens: Vec<_> = text.bytes().map(|byte| usize::from(byte - b'a')).chain([2]).collect();
        let step = |(index, &token): (usize, &usize)| {
            let mut row = BIGRAMS[if index == 0 { 2 } else { tokens[index - 1] }];
            let before = &text[..index];
            let continues =
                |letter| language.iter().any(|text| text.starts_with(&format!("{before}{letter}")));
            let allowed = [continues('a'), continues('b'), language.contains(&before)];
            row.iter_mut().zip(allowed).for_each(|(mass, allowed)| *mass *= f64::from(allowed));
            factor(row, token)
        };
        tokens.iter().enumerate().map(step).product()
    };
    language.iter().map(|&text| (text.into(), weight(text))).collect()
}

/// The model's own probability of each valid text.
pub fn joint() -> Law {
    enumerate(&LANGUAGE, |row, token| row[token])
}

/// What masking samples.
pub fn masked() -> Law {
    enumerate(&LANGUAGE, |row, token| row[token] / row.iter().sum::<f64>())
}

pub fn normalised(law: Law) -> Law {
    let total: f64 = law.values().sum();
    law.into_iter().map(|(text, weight)| (text, weight / total)).collect()
}

/// Asserts that no text's count is four standard deviations from what `law` expects.
#[track_caller]
pub fn assert_drawn_from(outputs: impl Iterator<Item = Output>, law: &Law) {
    let texts: Vec<_> = outputs.map(|output| output.text).collect();
    assert!(texts.iter().all(|text| law.contains_key(text)));
    let total = texts.len() as f64;
    for (text, chance) in law {
        let share = texts.iter().filter(|drawn| *drawn == text).count() as f64 / total;
        let deviation = (chance * (1.0 - chance) / total).sqrt();
        assert!((share - chance).abs() <= 4.0 * deviation, "{text:?}: {share}, not {chance}");
    }
}
