//! Which values, and how many, a numeral can still become: what `uniqueItems` needs to stay live.
//!
//! Both questions are about the same values. An exponent never rescues a prefix here either, so
//! they leave out what only an exponent that has not yet begun would reach.

use std::collections::BTreeSet;

use super::decimal::Decimal;
use super::exponent::suffixes;
use super::natural::Natural;
use super::numeral::{Numeral, Phase};
use super::rule::{NumberRule, Side};
use super::span::{Span, Window};

/// Overlapping spans and excluded steps are counted member by member, and no further than this.
/// Counting short can only refuse an array, never strand one.
const MOST_LISTED: u64 = 1 << 16;

impl NumberRule {
    /// How many distinct values the numeral can still become, saturating at `cap`.
    pub fn completions(&self, numeral: &Numeral, cap: u64) -> u64 {
        if !self.is_live(numeral) {
            return 0;
        }
        let side = self.side(numeral);
        let count = match numeral.phase {
            Phase::Start => {
                let everything =
                    Natural::ZERO..Natural::power_of_ten(self.integer_cap + self.scale);
                let count = self.count_in(side, &everything, true, cap);
                if numeral.is_negative || count >= cap {
                    return count.min(cap);
                }
                let has_zero = side.contains(&Natural::ZERO, true, true);
                let negative =
                    self.count_in(&self.sides[1], &everything, true, cap.saturating_add(1));
                count.saturating_add(negative - u64::from(has_zero))
            }
            Phase::Integer | Phase::Fraction => self.count_without_exponent(numeral, cap),
            Phase::Marker | Phase::Exponent if numeral.digits.is_zero() => 1,
            Phase::Marker | Phase::Exponent => {
                let ranges =
                    suffixes(numeral).flat_map(|suffix| self.exponents(numeral, suffix.exponents));
                let mut ranges: Vec<_> = ranges.collect();
                ranges.sort_by_key(|range| *range.start());
                let mut counted_to = i32::MIN;
                let fresh = ranges.iter().map(|range| {
                    let start = counted_to.max(*range.start());
                    counted_to = counted_to.max(range.end() + 1);
                    u64::from((counted_to - start).unsigned_abs())
                });
                fresh.sum()
            }
        };
        count.min(cap)
    }

    /// Whether `value` is one of the values that [`completions`](Self::completions) counts.
    pub fn may_become(&self, numeral: &Numeral, value: &Decimal) -> bool {
        let has_sign = value.is_negative == numeral.is_negative
            || value.significand.is_zero()
            || *numeral == Numeral::default();
        if !has_sign || !self.is_within_caps(numeral) {
            return false;
        }
        let integer_digits = value.integer_digits().max(1);
        let fits =
            integer_digits <= self.integer_cap && value.fraction_digits() <= self.fraction_cap;
        let continues = match numeral.phase {
            Phase::Start => fits,
            Phase::Integer => {
                let missing = integer_digits as i32 - i32::from(numeral.integer_digits);
                let leading = || value.significand.scaled(value.exponent - missing).0;
                fits && missing >= 0 && leading() == numeral.digits
            }
            Phase::Fraction => {
                fits && value.in_units(numeral.fraction_digits.into()) == numeral.digits
            }
            Phase::Marker | Phase::Exponent => {
                let (significand, zeros) = numeral.digits.without_zeros();
                let exponent = value.exponent + i32::from(numeral.fraction_digits) - zeros as i32;
                let is_reached =
                    || suffixes(numeral).any(|suffix| suffix.exponents.contains(&exponent));
                significand == value.significand
                    && (significand.is_zero() || is_reached())
                    && self.can_finish_without_exponent(numeral)
            }
        };
        continues && {
            let (unit, is_exact) = value.significand.scaled(value.exponent + self.scale as i32);
            self.sides[usize::from(value.is_negative)].contains(&unit, is_exact, numeral.is_plain())
        }
    }

    fn count_without_exponent(&self, numeral: &Numeral, cap: u64) -> u64 {
        let side = self.side(numeral);
        if let Some((unit, is_exact)) = self.within_one_unit(numeral) {
            let spellings = spellings(self.fraction_cap - u32::from(numeral.fraction_digits));
            let in_cell =
                u64::from(side.contains(&unit, false, false)) * (spellings - u64::from(is_exact));
            return in_cell + u64::from(is_exact && side.contains(&unit, true, false));
        }
        let mut count = 0u64;
        for window in self.windows(numeral) {
            count =
                count.saturating_add(self.count_in(side, &window, numeral.is_plain(), cap - count));
            if count >= cap {
                break;
            }
        }
        count
    }

    /// The members in a window that have a spelling; exact if below `cap`.
    fn count_in(&self, side: &Side, window: &Window, is_plain: bool, cap: u64) -> u64 {
        let layers = || side.layers.iter().map(|layer| layer.overlapping(window, is_plain));
        let mut cells: Vec<_> =
            layers().flatten().filter_map(|span| span.cells_in(window)).collect();
        cells.sort_by(|a, b| a.start.cmp(&b.start));
        let (mut cell_count, mut counted_to) = (0u64, Natural::ZERO);
        for run in cells {
            let fresh = run.end.minus((&run.start).max(&counted_to));
            cell_count = cell_count.saturating_add(fresh.saturating_u64());
            counted_to = counted_to.max(run.end);
        }
        let in_cells = cell_count.saturating_mul(spellings(self.fraction_cap - self.scale) - 1);
        if in_cells >= cap {
            return in_cells;
        }
        let cap = cap - in_cells;
        let mut units = layers().map(|spans| count_disjoint(spans, window, cap)).max().unwrap_or(0);
        if units < cap && side.layers.len() > 1 {
            let mut listed = BTreeSet::new();
            for unit in layers().flatten().flat_map(|span| list_units(span, window)) {
                listed.insert(unit);
                if listed.len() as u64 >= cap.min(MOST_LISTED) {
                    break;
                }
            }
            units = units.max(listed.len() as u64);
        }
        in_cells.saturating_add(units)
    }
}

/// How many ways there are to fill some decimal places, saturating.
fn spellings(places: u32) -> u64 {
    10u64.saturating_pow(places)
}

fn count_disjoint<'a>(spans: impl Iterator<Item = &'a Span>, window: &Window, cap: u64) -> u64 {
    let mut count = 0u64;
    for span in spans {
        let Some(first) = span.first_unit_in(window, &span.step) else { continue };
        count = count.saturating_add(if span.excluded_steps.is_empty() {
            let end = span.end().filter(|end| *end < window.end);
            let width = end.as_ref().unwrap_or(&window.end).minus(&first);
            width.round_up_to(&span.step).quotient(&span.step).saturating_u64()
        } else {
            list_units(span, window).take(cap.min(MOST_LISTED) as usize).count() as u64
        });
        if count >= cap {
            break;
        }
    }
    count
}

fn list_units(span: &Span, window: &Window) -> impl Iterator<Item = Natural> {
    std::iter::successors(span.first_unit_in(window, &span.step), |unit| {
        span.first_unit_in(&(unit.next()..window.end.clone()), &span.step)
    })
}
