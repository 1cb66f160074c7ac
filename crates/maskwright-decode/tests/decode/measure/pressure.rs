use std::collections::BTreeMap;

use maskwright::Grammar;
use maskwright_decode::measure::{
    MaxEntropy, Point, PressureOptions, Report, exact_pressure, pressure,
};

use super::{assert_covers, assert_near, memoryless, silent};
use crate::toy;

fn at(betas: &[f64]) -> PressureOptions {
    let mut options = PressureOptions::default();
    (options.betas, options.samples) = (betas.to_vec(), 4000);
    options
}

/// Λ, Λ′ and Λ″ from every output's probability under sampling, and its weight.
fn enumerated(outputs: &[(f64, f64)], beta: f64) -> [f64; 3] {
    let moment =
        |power| -> f64 { outputs.iter().map(|(q, w)| q * w.powf(beta) * w.ln().powi(power)).sum() };
    let mean = moment(1) / moment(0);
    [moment(0).ln(), mean, moment(2) / moment(0) - mean * mean]
}

fn curve(point: &Point) -> [maskwright_decode::measure::Estimate; 3] {
    [point.pressure, point.slope, point.curvature]
}

#[test]
fn the_toy_has_the_pressure_of_enumeration() {
    let (model, grammar, options) = (toy::model(), toy::grammar(), at(&[0.0, 0.5, 1.0, 2.0]));
    let joint = toy::joint();
    let outputs: Vec<_> = toy::masked().iter().map(|(text, &q)| (q, joint[text] / q)).collect();
    let exact = exact_pressure(&model, Some(&grammar), &[toy::END], &options).unwrap();
    let sampled = pressure(&model, Some(&grammar), &[toy::END], &options, silent).unwrap();
    for ((exact, sampled), known) in
        exact.points.iter().zip(&sampled.points).zip([0.0, -0.9291, -1.4397, -1.8404])
    {
        let truth = enumerated(&outputs, exact.beta);
        assert_near(truth[0], known, 1e-4);
        for ((exact, sampled), truth) in curve(exact).into_iter().zip(curve(sampled)).zip(truth) {
            assert_near(exact.value, truth, 1e-6);
            assert_covers(sampled, truth);
        }
        let share = (2.0 * truth[0] - enumerated(&outputs, 2.0 * exact.beta)[0]).exp();
        assert_near(exact.effective_share, share, 1e-6);
        assert_near(sampled.effective_share, share, 0.03);
    }
    assert_near(exact.push.value, 2.2791, 1e-4);
    assert_near(exact.bias.value, 0.8394, 1e-4);
    assert!(exact.exact && !sampled.exact && exact.components.is_empty());
}

#[test]
fn loops_are_summed_over_every_length() {
    let grammar = Grammar::regex("(a|ba)*b?").unwrap();
    let exact =
        exact_pressure(&toy::model(), Some(&grammar), &[toy::END], &at(&[0.0, 0.7, 1.0])).unwrap();
    // After `b` the mask keeps .7 of the mass, and elsewhere all of it. So W counts the `b`s, and
    // each is followed by another with the chance .2/.7 × .1/.3.
    let (first, again) = (0.3 + 0.6 / 3.0, 2.0 / 7.0 / 3.0_f64);
    let with_bs =
        (1..60).map(|count| (first * again.powi(count - 1) * (1.0 - again), 0.7_f64.powi(count)));
    let outputs: Vec<_> = with_bs.chain([(1.0 - first, 1.0)]).collect();
    for point in &exact.points {
        for (found, truth) in curve(point).into_iter().zip(enumerated(&outputs, point.beta)) {
            assert_near(found.value, truth, 1e-6);
        }
    }
}

#[test]
fn truncation_and_temperature_have_a_pressure_without_a_grammar() {
    let model = memoryless([0.3, 0.1, 0.6]);
    let (mut top_k, mut top_p, mut cold) = (at(&[0.5, 1.0]), at(&[0.5, 1.0]), at(&[0.5, 1.0]));
    (top_k.top_k, top_p.top_p, cold.temperature) = (2, 0.8, 0.5);
    for (options, z, end) in [(top_k, 0.9_f64, 0.6), (top_p, 0.9, 0.6), (cold, 0.46, 0.36)] {
        let exact = exact_pressure(&model, None, &[2], &options).unwrap();
        let sampled = pressure(&model, None, &[2], &options, silent).unwrap();
        for (exact, sampled) in exact.points.iter().zip(&sampled.points) {
            let (stop, weight) = (end / z, z.powf(exact.beta));
            let truth = (stop * weight / (1.0 - (1.0 - stop) * weight)).ln();
            assert_near(exact.pressure.value, truth, 1e-6);
            assert_covers(sampled.pressure, truth);
        }
    }
    let mut hot = at(&[2.0]);
    hot.temperature = 5.0;
    assert_eq!(
        exact_pressure(&model, None, &[2], &hot).unwrap().points[0].pressure.value,
        f64::INFINITY
    );
    hot.top_k = 1;
    let endless = exact_pressure(&memoryless([0.8, 0.1, 0.1]), None, &[2], &hot);
    assert!(endless.unwrap_err().to_string().contains("can never finish"));
}

#[test]
fn two_components_meet_in_a_kink() {
    // Each token of a run of `b` weighs .3 × .8^(β−1). Alternation has period two, and each of its
    // rounds weighs .1^β × .2 × .7^(β−1).
    let grammar = Grammar::regex("b+|a(ba)*b").unwrap();
    let found =
        exact_pressure(&toy::model(), Some(&grammar), &[toy::END], &PressureOptions::default())
            .unwrap();
    let run = |beta: f64| 0.3_f64.ln() + (beta - 1.0) * 0.8_f64.ln();
    let alternation =
        |beta: f64| (beta * 0.1_f64.ln() + 0.2_f64.ln() + (beta - 1.0) * 0.7_f64.ln()) / 2.0;
    let [first, second] = &found.components[..] else { panic!("{:?}", found.components) };
    assert_eq!((&*first.after, &*second.after), ("a", "b"));
    for (index, point) in found.points.iter().enumerate() {
        assert_near(first.pressures[index].value, alternation(point.beta), 1e-6);
        assert_near(second.pressures[index].value, run(point.beta), 1e-6);
    }
    let [kink] = &found.kinks[..] else { panic!("{:?}", found.kinks) };
    assert_near(run(kink.beta), alternation(kink.beta), 1e-6);
    assert_near(kink.slopes.0, alternation(1.0) - alternation(0.0), 1e-6);
    assert_near(kink.slopes.1, 0.8_f64.ln(), 1e-6);
    assert!(found.document().to_terminal(false).contains("Kink at β = 0.320"));
}

#[test]
fn a_long_tight_grammar_does_not_underflow() {
    let (model, grammar) =
        (memoryless([9e-7, 1e-7, 1.0 - 1e-6]), Grammar::regex("[ab]{500}").unwrap());
    let found = exact_pressure(&model, Some(&grammar), &[2], &at(&[1.0])).unwrap();
    assert_near(found.log_valid.value, 500.0 * 1e-6_f64.ln(), 1e-2);
    assert_near(found.bias.value, 0.0, 1e-6);
}

#[test]
fn forbidding_bb_gives_the_parry_chain() {
    let counts = MaxEntropy::new(&Grammar::regex("(a|ba)*b?").unwrap()).unwrap();
    let found = counts.measure(10, 0, 0).unwrap();
    assert_near(found.entropy.value, 0.4812, 1e-4);
    assert_near(found.masked_uniform_entropy, 0.4621, 1e-4);
    let branching = found.chain.iter().find(|state| state.next.len() == 2).unwrap();
    assert_eq!(branching.next[1].0, b'b');
    assert_near(branching.next[1].1, 0.382, 1e-4);
    let texts: Vec<_> = found.log_counts.iter().map(|count| count.exp().round()).collect();
    assert_eq!(texts, [1.0, 2.0, 3.0, 5.0, 8.0, 13.0, 21.0, 34.0, 55.0, 89.0, 144.0]);

    let mut seen = BTreeMap::new();
    counts
        .sample(4, 8000, 0)
        .unwrap()
        .into_iter()
        .for_each(|text| *seen.entry(text).or_insert(0) += 1);
    assert_eq!(seen.len(), 8);
    assert!(
        seen.iter().all(|(text, count)| !text.contains("bb") && (880..1120).contains(count)),
        "{seen:?}"
    );
}

#[test]
fn counting_needs_a_regular_grammar_and_a_length_that_it_has() {
    assert!(MaxEntropy::new(&Grammar::json_schema("true", &Default::default()).unwrap()).is_err());
    let counts = MaxEntropy::new(&Grammar::regex("é|ab|x{5}").unwrap()).unwrap();
    assert_eq!([1, 3, 16].map(|bytes| counts.length_near(bytes)), [2, 5, 5]);
    assert!(counts.sample(3, 1, 0).is_err() && counts.sample(usize::MAX, 1, 0).is_err());
    assert_near(counts.measure(2, 1, 0).unwrap().log_counts[2].exp(), 2.0, 1e-9);
}
