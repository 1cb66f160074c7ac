mod condition;
mod exhaustive;

use std::ops::Bound::{Excluded, Included};

use fastrand::Rng;

use self::condition::{Condition, Exact};
use super::{Decimal, NumberRule, NumberSet, Numeral};
use crate::base::error::ErrorKind;

/// One generator for each case. `MASKWRIGHT_TEST_SCALE` multiplies the number of cases.
fn seeds(cases: u64) -> impl Iterator<Item = Rng> {
    let scale = std::env::var("MASKWRIGHT_TEST_SCALE").map_or(1, |text| text.parse().unwrap());
    (0..cases * scale).map(Rng::with_seed)
}

fn numeral(text: &str) -> Option<Numeral> {
    let mut numeral = Numeral::default();
    text.bytes().all(|byte| numeral.push(byte)).then_some(numeral)
}

fn decimal(text: &str) -> Decimal {
    Decimal::parse(text).unwrap()
}

/// Checks texts that are accepted, that are only live, and that are dead.
#[track_caller]
fn check(sets: &[NumberSet], accepted: &[&str], live: &[&str], dead: &[&str]) {
    let set = sets.iter().fold(NumberSet::all(), |all, set| all.intersect(set).unwrap());
    let rule = NumberRule::new(vec![set], 64).unwrap();
    for (texts, expected) in
        [(accepted, (true, true)), (live, (false, true)), (dead, (false, false))]
    {
        for text in texts {
            let judge = |numeral| (rule.accepts(&numeral), rule.is_live(&numeral));
            assert_eq!(numeral(text).map_or((false, false), judge), expected, "{text}");
        }
    }
}

#[test]
fn syntax_is_that_of_json() {
    let dead = ["01", "-01", "+1", ".5", "1.e1", "--1", "1e1.5", "1e+-1", "1e1000"];
    check(&[], &["0", "-0", "1.50", "1E+5", "0e0", "1e-999"], &["", "-", "1.", "1e", "1e-"], &dead);
}

#[test]
fn an_exponent_never_rescues_a_prefix() {
    let at_most_five = NumberSet::below(Included(decimal("5")));
    check(
        &[at_most_five],
        &["5", "1e-05", "0.5e1", "-7e9"],
        &["2e"],
        &["7", "7e-1", "2e1", "5.01"],
    );
}

#[test]
fn an_integer_has_no_point_or_exponent() {
    check(&[NumberSet::integers()], &["10", "-3"], &["-"], &["1.", "1.0", "1e", "1e1"]);
}

#[test]
fn bounds_and_steps_are_not_rounded() {
    let sets = [NumberSet::integers(), NumberSet::below(Included(decimal("9223372036854775807")))];
    check(&sets, &["9223372036854775807"], &[], &["9223372036854775808"]);
    let cents = NumberSet::multiples_of(decimal("0.01")).unwrap();
    check(&[cents], &["0.07", "19.99", "4.350"], &["0."], &["0.075"]);
    let above = NumberSet::above(Excluded(decimal("0.1")));
    check(&[above], &["0.10000000000000000001"], &["0.1"], &["0.09", "-"]);
}

#[test]
fn digit_caps_give_way_to_the_schema() {
    check(&[], &[&"9".repeat(64)], &[], &[&"9".repeat(65), &format!("0.{}", "9".repeat(65))]);
    let huge = NumberSet::above(Included(decimal("1e308")));
    check(&[huge], &[&"9".repeat(309), "1e308"], &["1"], &["1e307", &"9".repeat(310)]);
    let tiny = NumberSet::exactly(decimal("5e-324"));
    check(&[tiny], &[&format!("0.{}5", "0".repeat(323))], &["0.0"], &["0.1"]);
}

#[test]
fn equal_values_are_equal_however_written() {
    for text in ["1.0", "10e-1", "0.001E+3"] {
        assert_eq!(decimal(text), Decimal::ONE);
    }
    assert_eq!(decimal("-0.0e999999999"), Decimal::ZERO);
}

#[test]
fn extreme_constants_are_refused() {
    for text in ["1e999999999", "1e-999999999", "1e65536", &"7".repeat(1 << 20)] {
        assert_eq!(Decimal::parse(text).unwrap_err().kind(), ErrorKind::Limit);
    }
}

/// Constants on both sides of 128 bits, where the arithmetic changes.
#[test]
fn long_numbers_are_sound_live_and_complete() {
    fn step(rng: &mut Rng) -> Exact {
        Exact { digits: (rng.u128(..) >> rng.u32(..128)).max(1).into(), power: rng.i32(-25..10) }
    }
    fn constant(rng: &mut Rng) -> Exact {
        let Exact { digits, power } = step(rng);
        Exact { digits: if rng.bool() { -digits } else { digits }, power }
    }
    for mut rng in seeds(100) {
        let condition = Condition::random(&mut rng, 2, constant, step);
        let Some(rule) = NumberRule::new(condition.sets(), 64) else { continue };
        let is_live = |text: &str| numeral(text).is_some_and(|numeral| rule.is_live(&numeral));
        let mut text = String::new();
        loop {
            let mut finished = text.clone().into_bytes();
            rule.ending(&numeral(&text).unwrap(), &mut finished);
            let finished = String::from_utf8(finished).unwrap();
            assert!(condition.holds(&Exact::parse(&finished)), "{finished} under {condition:?}");
            assert!(finished.len() - text.len() <= rule.ending_ceiling());
            assert!((text.len()..=finished.len()).all(|length| is_live(&finished[..length])));
            let next = "01234567890123456789.e-".chars().map(|byte| format!("{text}{byte}"));
            let next: Vec<_> = next.filter(|text| is_live(text)).collect();
            let Some(longer) = rng.choice(next) else { break };
            text = longer;
        }
        for value in (0..20).map(|_| constant(&mut rng)) {
            let text = value.decimal().to_string();
            assert_eq!(rule.accepts(&numeral(&text).unwrap()), condition.holds(&value), "{text}");
        }
    }
}
