//! What every method shares: seeds, budgets, streaming, traces, healing and errors.

use std::ops::ControlFlow;

use maskwright::{Grammar, TokenId, Vocabulary, VocabularyOptions};
use maskwright_decode::{
    DecodeOptions, Decoder, ErrorKind, Finish, LanguageModel, Method, NGramModel, Query, Result,
};

use crate::toy::{self, END};

fn each_method() -> impl Iterator<Item = DecodeOptions> {
    Method::ALL.iter().map(|&method| DecodeOptions::default().method(method))
}

/// Gives the same logits after any text.
struct Constant(Vocabulary, Vec<f32>);

impl LanguageModel for Constant {
    fn vocabulary(&self) -> &Vocabulary {
        &self.0
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        Ok(vec![self.1.clone(); batch.iter().map(Query::rows).sum()])
    }
}

/// A model with these tokens and weights, then an end token of weight one.
fn unigram(tokens: &[(&'static str, f64)]) -> NGramModel {
    let (mut texts, mut weights): (Vec<_>, Vec<_>) = tokens.iter().copied().unzip();
    texts.push("<end>");
    weights.push(1.0);
    let options = VocabularyOptions::new([tokens.len() as TokenId]);
    NGramModel::from_table(&Vocabulary::from_bytes(texts, &options).unwrap(), [(vec![], weights)])
        .unwrap()
}

#[test]
fn a_seed_reproduces_a_run_and_the_stream_is_the_output() {
    let model = toy::model();
    for options in each_method() {
        for seed in 0..30 {
            let options = options.clone().seed(seed);
            let mut streamed = Vec::new();
            let output = toy::decoder(&model, &options).sample_streaming(|bytes| {
                streamed.extend_from_slice(bytes);
                ControlFlow::Continue(())
            });
            assert_eq!(streamed, output.unwrap().text.as_bytes());
            assert_eq!(streamed, toy::decoder(&model, &options).sample().unwrap().text.as_bytes());
        }
    }
}

#[test]
fn every_method_finishes_within_the_budget_and_can_be_cancelled() {
    let model = toy::model();
    for options in each_method() {
        let output = toy::decoder(&model, &options.clone().max_tokens(2)).sample().unwrap();
        assert_eq!(output.tokens, [1, END], "{options:?}");
        let cancelled = toy::decoder(&model, &options).sample_streaming(|_| ControlFlow::Break(()));
        assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
    }
    let options = DecodeOptions::default().temperature(0.0).max_tokens(1);
    let refused = Decoder::new(&model, Some(&toy::grammar()), &[END], &options);
    assert_eq!(refused.err().unwrap().kind(), ErrorKind::Grammar);
    let cut = toy::decoder(&model, &options.budget(false)).sample().unwrap();
    assert_eq!((cut.text.as_str(), cut.finish), ("a", Finish::Length));
}

#[test]
fn a_listener_can_stop_an_output_and_keep_it() {
    let (model, options) = (toy::model(), DecodeOptions::default().fast_forward(false));
    let output = toy::decoder(&model, &options.temperature(0.0)).sample_until(|_, bytes| {
        if bytes == b"a" { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let output = output.unwrap();
    assert_eq!((output.text.as_str(), output.finish), ("a", Finish::Stopped));
}

#[test]
fn every_trace_multiplies_out_to_the_enumerated_weight() {
    let (model, joint, masked) = (toy::model(), toy::joint(), toy::masked());
    // Repair's context holds a part of its draft, which changes the weight.
    for &method in Method::ALL.iter().filter(|&&method| method != Method::Repair) {
        let decoder = toy::decoder(&model, &DecodeOptions::default().method(method).trace(true));
        let output = decoder.with_draft_context(|_| Ok(vec![END])).sample().unwrap();
        let weight = output.trace.iter().map(|step| step.log_z).sum::<f64>().exp();
        assert!((weight - joint[&output.text] / masked[&output.text]).abs() < 1e-6);
    }
}

#[test]
fn a_score_records_each_stage() {
    let model = toy::model();
    let decoder = toy::decoder(&model, &DecodeOptions::default().temperature(0.5).top_k(1));
    let steps = decoder.score(&[0, 1, END]).unwrap();
    let entropy = |masses: &[f64]| -masses.iter().map(|mass| mass * mass.ln()).sum::<f64>();
    for (found, expected) in [
        (steps[0].log_probability.exp(), 0.6),
        (steps[0].log_z.exp(), 0.9),
        (steps[0].log_z_temperature.exp(), 5.0 / 9.0),
        (steps[0].log_z_top_k.exp(), 0.8),
        (steps[0].entropy_before, entropy(&[0.6, 0.3, 0.1])),
        (steps[0].entropy_after, entropy(&[2.0 / 3.0, 1.0 / 3.0])),
        (steps[1].favourite_log_probability.exp(), 0.7),
    ] {
        assert!((found - expected).abs() < 1e-6, "{found}, not {expected}");
    }
    let favourites: Vec<_> =
        steps.iter().map(|step| (step.favourite, step.favourite_masked)).collect();
    assert_eq!(favourites, [(0, false), (0, true), (END, false)]);
    assert_eq!(decoder.score(&[0, 0]).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_mass_too_small_for_a_float_is_still_right() {
    let model = Constant(toy::vocabulary(), vec![0.0, -2000.0, -2000.0]);
    let grammar = Grammar::choice(["b"]).unwrap();
    let options = DecodeOptions::default().method(Method::Exact).trace(true);
    let output = Decoder::new(&model, Some(&grammar), &[END], &options).unwrap().sample().unwrap();
    assert!(output.exact);
    assert_eq!(output.trace[0].log_z, -2000.0);
    assert_eq!(output.statistics.log_valid_bounds, Some((-4000.0, -4000.0)));
}

#[test]
fn fast_forward_asks_the_model_only_where_there_is_a_choice() {
    let (model, grammar) = (toy::model(), Grammar::choice(["aaaaaba", "aaaabab"]).unwrap());
    let calls = |fast_forward| {
        let options = DecodeOptions::default().fast_forward(fast_forward);
        let output =
            Decoder::new(&model, Some(&grammar), &[END], &options).unwrap().sample().unwrap();
        (output.statistics.model_calls, output.statistics.forced_tokens)
    };
    assert_eq!([calls(true), calls(false)], [(1, 7), (8, 0)]);
}

#[test]
fn healing_lets_a_token_span_the_end_of_the_prompt() {
    let model = unigram(&[("http", 1.0), (":", 1.0), ("://", 50.0), ("/", 1.0), ("x", 1.0)]);
    let grammar = Grammar::choice(["//x", "x"]).unwrap();
    let options = DecodeOptions::default().temperature(0.0).token_healing(true);
    let output = Decoder::new(&model, Some(&grammar), &[0, 1], &options).unwrap().sample().unwrap();
    assert_eq!((output.text.as_str(), output.tokens), ("//x", vec![2, 4, 5]));
}

#[test]
fn unusable_logits_are_errors() {
    let never = f32::NEG_INFINITY;
    for (logits, kind) in [
        (vec![0.0, f32::NAN, 0.0], ErrorKind::InvalidLogits),
        (vec![never, never, 0.0], ErrorKind::InvalidLogits),
        (vec![0.0; 2], ErrorKind::Model),
    ] {
        let model = Constant(toy::vocabulary(), logits);
        for options in each_method() {
            let decoder = Decoder::new(&model, Some(&toy::grammar()), &[END], &options);
            assert_eq!(decoder.and_then(|mut decoder| decoder.sample()).unwrap_err().kind(), kind);
        }
    }
}

#[test]
fn unusable_options_and_prompts_are_errors() {
    let (model, options) = (toy::model(), DecodeOptions::default);
    let error =
        |prompt: &[_], options| Decoder::new(&model, None, prompt, &options).err().unwrap().kind();
    for options in [
        options().temperature(f64::NAN),
        options().top_p(0.0),
        options().global_normalisation(true),
        options().method(Method::Beam).top_k(2),
        options().method(Method::Exact).temperature(0.0),
        options().method(Method::Exact).global_normalisation(true).temperature(2.0),
    ] {
        assert_eq!(error(&[END], options), ErrorKind::InvalidOption);
    }
    assert_eq!([error(&[], options()), error(&[3], options())], [ErrorKind::InvalidInput; 2]);
    let other = unigram(&[("x", 1.0), ("y", 1.0)]);
    let mismatched =
        toy::decoder(&model, &options().method(Method::Speculative)).with_draft_model(&other);
    assert_eq!(mismatched.err().unwrap().kind(), ErrorKind::InvalidOption);
}

#[test]
fn an_output_continues_from_its_prefix_and_streams_its_tokens() {
    let model = toy::model();
    let from = |prefix| toy::decoder(&model, &DecodeOptions::default()).with_output_prefix(prefix);
    let mut streamed = Vec::new();
    let output = from(&[0]).unwrap().sample_streaming_tokens(|tokens, _| {
        streamed.extend_from_slice(tokens);
        ControlFlow::Continue(())
    });
    assert_eq!((output.unwrap().text.as_str(), streamed), ("ab", vec![0, 1, END]));
    assert_eq!(from(&[0, 0]).unwrap().sample().unwrap_err().kind(), ErrorKind::InvalidInput);
}
