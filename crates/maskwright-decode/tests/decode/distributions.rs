//! Seeded statistical tests. Masking and conditioning are over 60 standard deviations apart
//! here, so a method that loses its correction fails.

use maskwright::Grammar;
use maskwright_decode::{DecodeOptions, Decoder, ErrorKind, Method, NGramModel};

use crate::toy::{self, END, LANGUAGE, Law, SAMPLES};
use crate::toy::{assert_drawn_from, enumerate, fresh_samples, joint, masked, normalised};

fn with(method: Method) -> DecodeOptions {
    DecodeOptions::default().method(method)
}

/// Keeps the tokens for which `keep(its share, the shares of all)` holds.
fn truncated(row: [f64; 3], keep: impl Fn(f64, [f64; 3]) -> bool) -> [f64; 3] {
    let shares = row.map(|mass| mass / row.iter().sum::<f64>());
    std::array::from_fn(|token| if keep(shares[token], shares) { row[token] } else { 0.0 })
}

fn top_two(row: [f64; 3]) -> [f64; 3] {
    truncated(row, |share, all| all.iter().filter(|other| **other > share).count() < 2)
}

fn local(stage: impl Fn([f64; 3]) -> [f64; 3]) -> Law {
    enumerate(&LANGUAGE, |row, token| stage(row)[token] / stage(row).iter().sum::<f64>())
}

#[test]
fn mask_renormalises_each_step() {
    assert!((masked()["ab"] - 2.0 / 3.0).abs() < 1e-12);
    assert_drawn_from(fresh_samples(&with(Method::Mask)), &masked());
    assert_drawn_from(fresh_samples(&with(Method::Mask).fast_forward(false)), &masked());
}

#[test]
fn sampling_stages_apply_after_the_mask() {
    let options = || with(Method::Mask);
    let above = |share: f64, all: [f64; 3]| all.iter().filter(|other| **other > share).sum::<f64>();
    let nucleus = |row| truncated(row, |share, all| above(share, all) < 0.7);
    let near_top = |row| truncated(row, |share, all| all.iter().all(|other| share >= 0.45 * other));
    assert_drawn_from(fresh_samples(&options().temperature(0.5)), &local(|row| row.map(|p| p * p)));
    assert_drawn_from(fresh_samples(&options().top_k(2)), &local(top_two));
    assert_drawn_from(fresh_samples(&options().top_p(0.7)), &local(nucleus));
    assert_drawn_from(fresh_samples(&options().min_p(0.45)), &local(near_top));
    assert!(fresh_samples(&options().temperature(0.0)).take(20).all(|output| output.text == "ab"));
}

#[test]
fn speculation_keeps_the_distribution_of_mask() {
    let model = toy::model();
    let poor = NGramModel::from_table(&toy::vocabulary(), [(vec![], vec![0.1, 0.8, 0.1])]).unwrap();
    let options = with(Method::Speculative).lookahead(2);
    let drafting = toy::decoder(&model, &options).with_draft_model(&poor).unwrap();
    // The prompt's ending has appeared before, so there are drafts to look up.
    let prompt = [0, END, 1, 0, END, 1, 1, 0, END];
    let looking_up = Decoder::new(&model, Some(&toy::grammar()), &prompt, &options).unwrap();
    for mut decoder in [drafting, looking_up] {
        let outputs: Vec<_> = (0..SAMPLES).map(|_| decoder.sample().unwrap()).collect();
        let counts = || outputs.iter().map(|output| &output.statistics);
        assert!(counts().any(|counts| counts.drafts_accepted > Some(0)));
        assert!(counts().any(|counts| counts.drafts_accepted < counts.drafted));
        assert_drawn_from(outputs.into_iter(), &masked());
    }
}

#[test]
fn exact_samples_the_conditional_from_its_first_sample() {
    let conditional = normalised(joint());
    assert!((conditional["b"] - 0.6329).abs() < 1e-4);
    // With room for the whole trie, for a part of it, and for none.
    for bytes in [1 << 20, 800, 0] {
        let options = with(Method::Exact).trie_bytes(bytes);
        assert_drawn_from(
            fresh_samples(&options).inspect(|output| assert!(output.exact)),
            &conditional,
        );
        let model = toy::model();
        let mut decoder = toy::decoder(&model, &options);
        assert_drawn_from((0..SAMPLES).map(|_| decoder.sample().unwrap()), &conditional);
    }
}

#[test]
fn bounds_close_on_the_valid_mass() {
    let (model, valid) = (toy::model(), joint().values().sum::<f64>());
    let mut decoder = toy::decoder(&model, &with(Method::Exact));
    let mut last = (0.0, 1.0);
    for _ in 0..200 {
        let (lower, upper) = decoder.sample().unwrap().statistics.log_valid_bounds.unwrap();
        let ordered = [last.0, lower.exp(), valid, upper.exp(), last.1];
        assert!(ordered.is_sorted_by(|left, right| *left <= right + 1e-6), "{ordered:?}");
        last = (lower.exp(), upper.exp());
    }
    assert!(last.1 - last.0 < 1e-6);
}

#[test]
fn an_output_past_the_last_attempt_says_that_it_is_not_exact() {
    let outputs: Vec<_> = fresh_samples(&with(Method::Exact).max_attempts(1)).collect();
    assert_drawn_from(outputs.iter().cloned(), &masked());
    assert_drawn_from(outputs.into_iter().filter(|output| output.exact), &normalised(joint()));
}

#[test]
fn asap_moves_from_mask_to_the_conditional() {
    // After a first text, the trie holds true masses along its path and 1 for every prefix off it.
    let mut second = Law::new();
    for (first, chance) in masked() {
        let (along, step) = (joint(), |text: &str| masked()[text]);
        let off_a = |scale: f64| {
            ["b", "ba", "bb"].map(|text| (text, scale * step(text) / (1.0 - step("ab"))))
        };
        let weights: Vec<_> = match first.as_str() {
            "ab" => [("ab", along["ab"])].into_iter().chain(off_a(0.3)).collect(),
            _ => {
                let known = |(text, bound)| (text, if text == first { along[text] } else { bound });
                [("ab", 0.6)].into_iter().chain(off_a(0.3).map(known)).collect()
            }
        };
        for (text, share) in
            normalised(weights.iter().map(|(text, mass)| (text.to_string(), *mass)).collect())
        {
            *second.entry(text).or_default() += chance * share;
        }
    }
    assert!((second["ab"] - 0.2888).abs() < 1e-4);
    let model = toy::model();
    let nth = |index: usize| {
        let model = &model;
        (0..SAMPLES).map(move |seed| {
            let mut decoder = toy::decoder(model, &with(Method::Asap).seed(seed));
            std::iter::repeat_with(|| decoder.sample().unwrap()).nth(index).unwrap()
        })
    };
    assert_drawn_from(nth(0), &masked());
    assert_drawn_from(nth(1).inspect(|output| assert!(!output.exact)), &second);
    assert_drawn_from(nth(40).take(1000), &normalised(joint()));
}

#[test]
fn smc_picks_among_its_particles_by_weight() {
    let (joint, masked) = (joint(), masked());
    let weight = |text: &str| joint[text] / masked[text];
    let chance = |text: &str| {
        let beats = |other: &str| masked[other] * weight(text) / (weight(text) + weight(other));
        2.0 * masked[text] * LANGUAGE.into_iter().map(beats).sum::<f64>()
    };
    let pair = LANGUAGE.map(|text| (text.into(), chance(text))).into();
    assert_drawn_from(fresh_samples(&with(Method::Smc).particles(2).resample_below(0.0)), &pair);
    let many = with(Method::Smc).particles(200).resample_below(1.0);
    assert_drawn_from(fresh_samples(&many).take(1500), &normalised(joint));
}

#[test]
fn smc_estimates_the_valid_mass_without_bias() {
    for threshold in [0.0, 1.0] {
        let options = with(Method::Smc).particles(3).resample_below(threshold);
        let estimates = fresh_samples(&options)
            .map(|output| output.statistics.log_valid_estimate.unwrap().exp());
        let mean = estimates.sum::<f64>() / SAMPLES as f64;
        assert!((mean - joint().values().sum::<f64>()).abs() < 0.012, "{mean}");
    }
}

#[test]
fn global_normalisation_weighs_whole_outputs() {
    let tempered = normalised(enumerate(&LANGUAGE, |row, token| row[token].powi(2)));
    let cut = normalised(enumerate(&LANGUAGE, |row, token| top_two(row)[token]));
    for options in [with(Method::Exact), with(Method::Smc).particles(300)] {
        let options = options.global_normalisation(true);
        assert_drawn_from(fresh_samples(&options.clone().temperature(0.5)).take(1500), &tempered);
        assert_drawn_from(fresh_samples(&options.top_k(2)).take(1500), &cut);
    }
}

#[test]
fn global_normalisation_needs_no_grammar() {
    // Two tokens at most: the squared probabilities of each way to end or be cut off.
    let paths = [
        ("", 0.1),
        ("a", 0.12),
        ("aa", 0.42),
        ("ab", 0.06),
        ("b", 0.15),
        ("ba", 0.06),
        ("bb", 0.09),
    ];
    let law = normalised(paths.map(|(text, mass)| (text.into(), mass * mass)).into());
    let (model, options) = (
        toy::model(),
        with(Method::Exact).global_normalisation(true).temperature(0.5).max_tokens(2),
    );
    let sample = |seed| Decoder::new(&model, None, &[END], &options.clone().seed(seed))?.sample();
    assert_drawn_from((0..SAMPLES).map(|seed| sample(seed).unwrap()), &law);
}

#[test]
fn beam_search_lists_outputs_by_the_models_own_probability() {
    let model = toy::model();
    let mut decoder = toy::decoder(&model, &with(Method::Beam));
    for text in ["b", "bb", "ab", "ba"] {
        let output = decoder.sample().unwrap();
        assert_eq!(output.text, text);
        assert!((output.statistics.log_probability.unwrap().exp() - joint()[text]).abs() < 1e-6);
    }
    assert_eq!(decoder.sample().unwrap_err().kind(), ErrorKind::Exhausted);
    assert_eq!(toy::decoder(&model, &with(Method::Beam).beams(1)).sample().unwrap().text, "ab");
}

#[test]
fn draft_keeps_the_candidate_with_the_most_allowed_mass() {
    // A bigram model forgets the draft once an end token follows it, so each candidate is masked.
    let (model, joint, masked) = (toy::model(), joint(), masked());
    let weight = |text: &str| joint[text] / masked[text];
    let best_of_two = LANGUAGE.map(|text| {
        let below: f64 = LANGUAGE
            .iter()
            .filter(|other| weight(other) < weight(text))
            .map(|other| masked[*other])
            .sum();
        (text.into(), (below + masked[text]).powi(2) - below.powi(2))
    });
    let options = with(Method::Draft).drafts(2);
    let mut decoder = toy::decoder(&model, &options).with_draft_context(|_| Ok(vec![END]));
    assert_drawn_from((0..SAMPLES).map(|_| decoder.sample().unwrap()), &best_of_two.into());
}

#[test]
fn draft_conditions_on_the_draft() {
    let (model, grammar) = (toy::model(), Grammar::choice(["a", "b"]).unwrap());
    let mut decoder = Decoder::new(&model, Some(&grammar), &[END], &with(Method::Draft)).unwrap();
    let outputs: Vec<_> = (0..SAMPLES).map(|_| decoder.sample().unwrap()).collect();
    for (last, chance) in [('a', 0.7 / 0.8), ('b', 0.2 / 0.5)] {
        let after = outputs.iter().filter(|output| output.draft.as_ref().unwrap().ends_with(last));
        assert_drawn_from(
            after.cloned(),
            &[("a".into(), chance), ("b".into(), 1.0 - chance)].into(),
        );
    }
}

#[test]
fn repair_keeps_the_longest_valid_stretch() {
    let outputs: Vec<_> = fresh_samples(&with(Method::Repair)).collect();
    let from = |draft: &'static str| {
        outputs.iter().filter(move |output| output.draft.as_deref() == Some(draft))
    };
    for (draft, repaired) in
        [("b", "b"), ("ba", "ba"), ("aab", "ab"), ("aaabb", "bb"), ("aa", "ab")]
    {
        assert!(
            from(draft).count() > 0 && from(draft).all(|output| output.text == repaired),
            "{draft}"
        );
    }
    assert_drawn_from(from("").cloned(), &masked());
}

#[test]
fn penalties_and_biases_define_the_model_that_each_method_samples() {
    let (frequency, presence, repetition, bias) = (0.7, -0.4, 1.5, 0.3);
    // The probabilities of `a`, `b` and the end after a text, by the published formulas.
    let next = |text: &str| {
        let row = toy::BIGRAMS[text.bytes().last().map_or(2, |last| usize::from(last - b'a'))];
        let mut logits = row.map(f64::ln);
        logits[1] += bias;
        for (logit, letter) in logits.iter_mut().zip(['a', 'b']) {
            let count = text.matches(letter).count() as f64;
            if count > 0.0 {
                *logit = *logit * repetition - presence - count * frequency;
            }
        }
        logits.map(|logit| logit.exp() / logits.map(f64::exp).iter().sum::<f64>())
    };
    let law = |is_masked: bool| {
        let weight = |text: &str| {
            let steps = text.bytes().map(|byte| usize::from(byte - b'a')).chain([2]).enumerate();
            let step = |(read, token): (usize, usize)| {
                let (before, row) = (&text[..read], next(&text[..read]));
                let allowed = match before {
                    "" => row[0] + row[1],
                    "a" => row[1],
                    "b" => 1.0,
                    _ => row[2],
                };
                row[token] / if is_masked { allowed } else { 1.0 }
            };
            steps.map(step).product::<f64>()
        };
        toy::normalised(toy::LANGUAGE.iter().map(|&text| (text.into(), weight(text))).collect())
    };
    let options = DecodeOptions::default()
        .frequency_penalty(frequency)
        .presence_penalty(presence)
        .repetition_penalty(repetition)
        .logit_bias(vec![(1, bias)]);
    for (method, is_masked) in
        [(Method::Mask, true), (Method::Speculative, true), (Method::Exact, false)]
    {
        toy::assert_drawn_from(
            toy::fresh_samples(&options.clone().method(method)),
            &law(is_masked),
        );
    }
    for method in [Method::Beam, Method::Smc] {
        let options = DecodeOptions::default().method(method).logit_bias(vec![(0, 100.0)]);
        let choices = maskwright::Grammar::choice(["a", "b"]).unwrap();
        let model = toy::model();
        let decoder =
            maskwright_decode::Decoder::new(&model, Some(&choices), &[toy::END], &options);
        assert_eq!(decoder.unwrap().sample().unwrap().text, "a");
    }
}

#[test]
fn outputs_drawn_together_follow_mask_and_share_the_passes() {
    let (model, count) = (toy::model(), toy::SAMPLES as usize);
    let (mut streamed, mut passes) = (vec![Vec::new(); count], 0);
    let mut decoder = toy::decoder(&model, &DecodeOptions::default());
    let outputs = decoder.sample_batch(count, |index, tokens, bytes| {
        passes += usize::from(tokens.is_empty());
        streamed[index].extend_from_slice(bytes);
        std::ops::ControlFlow::Continue(())
    });
    let outputs = outputs.unwrap();
    assert_eq!(passes, 2);
    assert!(outputs.iter().zip(streamed).all(|(output, bytes)| output.text.as_bytes() == bytes));
    toy::assert_drawn_from(outputs.into_iter(), &toy::masked());
}
