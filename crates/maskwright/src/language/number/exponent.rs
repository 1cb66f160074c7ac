//! Which exponents turn the digits before them into a member.
//!
//! For one span they form an interval, since a higher power only ever gains divisors. So no
//! exponent is tried on its own, and `1e999` is never multiplied out.

use std::ops::RangeInclusive;

use super::natural::Natural;
use super::numeral::{Numeral, Phase};
use super::rule::NumberRule;
use super::span::{Layer, Span};

pub(super) const EXPONENT_DIGITS: u32 = 3;

/// The exponents that a numeral reaches with a given sign and number of further digits.
pub(super) struct Suffix {
    pub adds_minus: bool,
    pub digits: u32,
    pub exponents: RangeInclusive<i32>,
}

/// The ways to finish an exponent, shortest first.
pub(super) fn suffixes(numeral: &Numeral) -> impl Iterator<Item = Suffix> {
    let written = u32::from(numeral.exponent_digits);
    let choices = (u32::from(written == 0)..=EXPONENT_DIGITS - written)
        .flat_map(|digits| [(false, digits), (true, digits)])
        .filter(|&(adds_minus, _)| !adds_minus || numeral.phase == Phase::Marker);
    choices.map(|(adds_minus, digits)| {
        let width = 10i32.pow(digits);
        let least = i32::from(numeral.exponent) * width;
        let most = least + width - 1;
        let is_negative = adds_minus || numeral.is_exponent_negative;
        Suffix {
            adds_minus,
            digits,
            exponents: if is_negative { -most..=-least } else { least..=most },
        }
    })
}

impl NumberRule {
    pub(super) fn has_exponent(&self, numeral: &Numeral) -> bool {
        suffixes(numeral).any(|suffix| self.exponents(numeral, suffix.exponents).next().is_some())
    }

    /// Non-empty ranges, perhaps overlapping, of the `candidates` that make the numeral a member.
    pub(super) fn exponents(
        &self,
        numeral: &Numeral,
        candidates: RangeInclusive<i32>,
    ) -> impl Iterator<Item = RangeInclusive<i32>> {
        let side = self.side(numeral);
        let (significand, zeros) = numeral.digits.without_zeros();
        let layers = if significand.is_zero() { &[] } else { &side.layers[..] };
        let for_zero = (significand.is_zero() && side.contains(&Natural::ZERO, true, false))
            .then(|| candidates.clone());
        // With exponent `e` the value is `significand * 10^(e + offset)` units.
        let offset = (self.scale + zeros) as i32 - i32::from(numeral.fraction_digits);
        let (least, most) = (candidates.start() + offset, candidates.end() + offset);
        let powers =
            layers.iter().flat_map(move |layer| powers_in(layer, significand.clone(), least, most));
        powers.map(move |powers| powers.start() - offset..=powers.end() - offset).chain(for_zero)
    }
}

/// The powers of ten in `least..=most` that put a significand in a layer. Visits one span at most
/// for each power.
fn powers_in(
    layer: &Layer,
    significand: Natural,
    mut least: i32,
    most: i32,
) -> impl Iterator<Item = RangeInclusive<i32>> {
    std::iter::from_fn(move || {
        while least <= most {
            let spans = layer.spans();
            let is_passed = |span: &Span| last_power_within(span, &significand, false) < least;
            let span = spans.get(spans.partition_point(is_passed))?;
            let from = least;
            least = last_power_within(span, &significand, false).saturating_add(1);
            if let Some(powers) = member_powers(span, &significand, from, most) {
                return Some(powers);
            }
        }
        None
    })
}

fn member_powers(
    span: &Span,
    significand: &Natural,
    least: i32,
    most: i32,
) -> Option<RangeInclusive<i32>> {
    let below_low = last_power_below(significand, &span.low, !span.is_low_open);
    let mut least = least.max(below_low.saturating_add(1));
    let mut most = most.min(last_power_within(span, significand, span.is_high_open));
    if !span.is_dense {
        least = least.max(first_power_divisible(significand, &span.step)?);
    }
    for step in &span.excluded_steps {
        most = first_power_divisible(significand, step).map_or(most, |power| most.min(power - 1));
    }
    (!span.is_plain && least <= most).then_some(least..=most)
}

fn last_power_within(span: &Span, significand: &Natural, is_strict: bool) -> i32 {
    span.high.as_ref().map_or(i32::MAX, |high| last_power_below(significand, high, is_strict))
}

/// The highest power of ten that keeps a positive significand below (or at) a bound.
fn last_power_below(significand: &Natural, bound: &Natural, is_strict: bool) -> i32 {
    if bound.is_zero() {
        return i32::MIN;
    }
    let power = bound.digits() as i32 - significand.digits() as i32;
    let order = significand
        .shifted(power.max(0).unsigned_abs())
        .cmp(&bound.shifted(power.min(0).unsigned_abs()));
    if order.is_lt() || order.is_eq() && !is_strict { power } else { power - 1 }
}

/// The lowest power of ten that makes a significand, which ends in no zero, a multiple of `step`.
fn first_power_divisible(significand: &Natural, step: &Natural) -> Option<i32> {
    // A power supplies twos and fives, and a step has fewer than four of either for each digit.
    let mut remainder = significand.remainder(step);
    (0..=4 * step.digits() as i32).find(|_| {
        let is_divisible = remainder.is_zero();
        remainder = remainder.shifted(1).remainder(step);
        is_divisible
    })
}
