//! With caps of two digits, every numeral can be listed, so every answer can be found by search.

use std::collections::HashSet;

use fastrand::Rng;

use super::condition::{Condition, Exact};
use super::{numeral, seeds};
use crate::language::number::{Decimal, NumberRule, Numeral};

/// What search finds from one numeral on, without starting an exponent.
struct Found {
    values: HashSet<Decimal>,
    shortest: Option<usize>,
    /// Any digits, from one up to this many, leave it accepted.
    free_digits: usize,
}

struct Search<'a> {
    condition: &'a Condition,
    rule: &'a NumberRule,
    rng: Rng,
    /// To try on `may_become`.
    seen: Vec<Decimal>,
}

impl Search<'_> {
    fn visit(&mut self, text: &mut String, mantissa_is_live: Option<bool>) -> Found {
        let numeral = numeral(text).unwrap();
        let is_accepted = self.rule.accepts(&numeral);
        self.check_acceptance(text, &numeral, mantissa_is_live);
        let mut found = Found {
            values: is_accepted.then(|| numeral.value()).into_iter().collect(),
            shortest: is_accepted.then_some(0),
            free_digits: usize::MAX,
        };
        for byte in *b"0123456789.+-" {
            let mut longer = numeral.clone();
            if !longer.push(byte) {
                continue;
            }
            let mut free_digits = 0;
            if self.rule.is_within_caps(&longer) {
                text.push(byte.into());
                let below = self.visit(text, mantissa_is_live);
                text.pop();
                found.values.extend(below.values);
                let through = below.shortest.map(|length| length + 1);
                found.shortest = found.shortest.into_iter().chain(through).min();
                free_digits = if self.rule.accepts(&longer) { below.free_digits } else { 0 };
                free_digits = free_digits.saturating_add(self.rule.accepts(&longer).into());
            } else {
                assert!(!self.rule.is_live(&longer) && !self.rule.accepts(&longer));
            }
            if byte.is_ascii_digit() {
                found.free_digits = found.free_digits.min(free_digits);
            }
        }
        self.compare(text, &numeral, &found);
        let is_live = found.shortest.is_some();
        let odds = if text.len() <= 1 { 5 } else { 3000 };
        if mantissa_is_live.is_none() && numeral.is_well_formed() && self.rng.u32(..odds) == 0 {
            self.visit(&mut format!("{text}e"), Some(is_live));
        }
        found
    }

    fn check_acceptance(&self, text: &str, numeral: &Numeral, mantissa_is_live: Option<bool>) {
        let (is_accepted, condition) = (self.rule.accepts(numeral), self.condition);
        if !numeral.is_well_formed() || mantissa_is_live == Some(false) {
            return assert!(!is_accepted, "{text} under {condition:?}");
        }
        let mut value = Exact::parse(text);
        // No condition here tells larger powers apart.
        value.power = value.power.clamp(-16, 16);
        let is_member = condition.holds(&value);
        // `1.0` is refused where the value must be an integer.
        let may_be_refused = value.is_integer() && text.contains(['.', 'e']);
        assert!(
            is_accepted == is_member || is_member && may_be_refused,
            "{text} under {condition:?}"
        );
    }

    fn compare(&mut self, text: &str, numeral: &Numeral, found: &Found) {
        let (rule, condition) = (self.rule, self.condition);
        let case = || format!("`{text}` under {condition:?}");
        assert_eq!(rule.is_live(numeral), found.shortest.is_some(), "{}", case());
        assert!(rule.free_digits(numeral) <= found.free_digits, "{}", case());
        for cap in [1, 7, 1 << 20] {
            let count = cap.min(found.values.len() as u64);
            assert_eq!(rule.completions(numeral, cap), count, "{}", case());
        }
        self.seen.extend(rule.accepts(numeral).then(|| numeral.value()));
        let recent = self.seen.iter().rev().take(2);
        for value in recent.chain(self.rng.choice(&self.seen)) {
            let expected = found.values.contains(value);
            assert_eq!(rule.may_become(numeral, value), expected, "{value} from {}", case());
        }
        let Some(shortest) = found.shortest else { return };
        let mut finished = text.as_bytes().to_vec();
        rule.ending(numeral, &mut finished);
        let finished = String::from_utf8(finished).unwrap();
        assert!(rule.accepts(&super::numeral(&finished).unwrap()), "{finished} from {}", case());
        assert_eq!(finished.len() - text.len(), shortest, "{finished} from {}", case());
        assert!(shortest <= rule.ending_ceiling(), "{}", case());
    }
}

#[test]
fn every_answer_agrees_with_search() {
    let constant = |rng: &mut Rng| {
        let most = *rng.choice(&[2, 12, 99]).unwrap();
        Exact { digits: rng.i32(-most..=most).into(), power: rng.i32(-1..=0) }
    };
    let step = |rng: &mut Rng| {
        let digits = rng.choice([1, 1, 1, 2, 3, 4, 5, 7, 10, 15, 25]).unwrap().into();
        Exact { digits, power: rng.i32(-1..=0) }
    };
    for mut rng in seeds(60) {
        let condition = Condition::random(&mut rng, 3, constant, step);
        let Some(rule) = NumberRule::new(condition.sets(), rng.usize(1..=2)) else {
            let mut hundredths = (-9999..=9999).map(|n| Exact { digits: n.into(), power: -2 });
            assert!(!hundredths.any(|value| condition.holds(&value)), "{condition:?}");
            continue;
        };
        if rule.integer_cap + rule.fraction_cap <= 4 {
            let mut search = Search { condition: &condition, rule: &rule, rng, seen: Vec::new() };
            assert!(search.visit(&mut String::new(), None).shortest.is_some(), "{condition:?}");
        }
    }
}
