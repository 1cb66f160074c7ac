//! Exact sampling on a real model, against the sum over every tokenisation of a small language.

use maskwright::{Grammar, TokenId};
use maskwright_decode::{DecodeOptions, Decoder, LanguageModel, Method, Sequence};
use maskwright_model::{Chat, Model, ModelOptions};

use crate::REAL_MODEL;

/// The probability that the model continues `sequence` with exactly `text`, and then ends.
fn probability(model: &Model, mut sequence: Sequence, text: &[u8]) -> f64 {
    let logits = model.forward(&mut [sequence.query(1)]).unwrap().remove(0);
    let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
    let vocabulary = model.vocabulary();
    let rest_after = |token: TokenId| {
        if vocabulary.is_special(token) {
            return f64::from(vocabulary.is_eos(token) && text.is_empty());
        }
        text.strip_prefix(vocabulary.token_bytes(token).unwrap()).map_or(0.0, |rest| {
            let mut longer = sequence.clone();
            longer.extend(&[token]);
            probability(model, longer, rest)
        })
    };
    (0..).zip(logits).map(|(token, logit)| f64::from(logit).exp() / total * rest_after(token)).sum()
}

#[test]
fn exact_matches_the_enumerated_conditional_and_mask_does_not() {
    let model = Model::load(REAL_MODEL, &ModelOptions::default()).unwrap();
    let prompt = model.encode_chat(&Chat::default().message("user", "What is 2 + 2?")).unwrap();
    let mut context = Sequence::new(&prompt);
    model.forward(&mut [context.query(0)]).unwrap();
    let language = ["4", "5", "22"];
    let masses = language.map(|text| probability(&model, context.clone(), text.as_bytes()));
    let grammar = Grammar::choice(language).unwrap();

    // The largest gap between a text's share and its chance, in standard deviations.
    let gap = |method, samples: u32| {
        let options = DecodeOptions::default().method(method);
        let mut decoder = Decoder::new(&model, Some(&grammar), &prompt, &options).unwrap();
        let texts: Vec<_> = (0..samples).map(|_| decoder.sample().unwrap().text).collect();
        let gaps = language.iter().zip(masses).map(|(text, mass)| {
            let expected = f64::from(samples) * mass / masses.iter().sum::<f64>();
            let count = texts.iter().filter(|drawn| drawn == text).count() as f64;
            (count - expected).abs() / expected.max(1.0).sqrt()
        });
        gaps.fold(0.0, f64::max)
    };
    assert!(gap(Method::Exact, 3000) < 4.0);
    assert!(gap(Method::Mask, 60) > 4.0);
}
