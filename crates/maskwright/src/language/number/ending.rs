//! The shortest way to finish a numeral without starting an exponent.
//!
//! Being shortest, an ending gets shorter with each of its own bytes, which token budgets rely on.

use super::decimal::Decimal;
use super::exponent::{EXPONENT_DIGITS, suffixes};
use super::natural::Natural;
use super::numeral::{Numeral, Phase};
use super::rule::{NumberRule, Side};
use super::span::{Span, Window};

impl NumberRule {
    /// Appends the bytes that finish a live numeral: none if it is accepted as it stands.
    pub fn ending(&self, numeral: &Numeral, out: &mut Vec<u8>) {
        if !self.accepts(numeral) {
            out.extend(self.shortest_ending(numeral).unwrap_or_default().bytes());
        }
    }

    /// No live numeral has a longer ending.
    pub fn ending_ceiling(&self) -> usize {
        let spans = || self.sides.iter().flat_map(Side::spans);
        // A window that starts past a span's low end and is wider than its widest gap holds a member.
        let integer_digits = |span: &Span| {
            let gap = span.step.digits() + span.excluded_steps.len() as u32;
            (span.low.digits().max(gap) + 1).saturating_sub(self.scale)
        };
        let integer = spans().map(integer_digits).max().unwrap_or(0).clamp(1, self.integer_cap);
        let sign = u32::from(self.sides[0].layers.is_empty());
        if spans().all(|span| span.is_plain) {
            return (sign + integer) as usize;
        }
        (sign + integer + 1 + self.scale + 1).max(1 + EXPONENT_DIGITS) as usize
    }

    fn shortest_ending(&self, numeral: &Numeral) -> Option<String> {
        if !self.is_live(numeral) {
            return None;
        }
        if self.accepts(numeral) {
            return Some(String::new());
        }
        match numeral.phase {
            Phase::Start => {
                let mut best: Option<String> = None;
                for &byte in b"0123456789-" {
                    let mut longer = numeral.clone();
                    if best.as_ref().is_none_or(|best| best.len() > 1)
                        && longer.push(byte)
                        && let Some(rest) = self.shortest_ending(&longer)
                        && best.as_ref().is_none_or(|best| 1 + rest.len() < best.len())
                    {
                        best = Some(format!("{}{rest}", char::from(byte)));
                    }
                }
                best
            }
            // It is on a unit that is no member, and any other digit moves it into the cell.
            Phase::Fraction if u32::from(numeral.fraction_digits) > self.scale => Some("1".into()),
            Phase::Integer | Phase::Fraction => self.shortest_digits(numeral),
            Phase::Marker | Phase::Exponent => self.shortest_exponent(numeral),
        }
    }

    fn shortest_digits(&self, numeral: &Numeral) -> Option<String> {
        let has_point = numeral.phase == Phase::Fraction;
        let places = usize::from(numeral.fraction_digits);
        let written = usize::from(numeral.integer_digits) + usize::from(has_point) + places;
        let mut best: Option<String> = None;
        for window in self.windows(numeral) {
            let integer_digits = window.start.digits().saturating_sub(self.scale) as usize;
            if best.as_ref().is_some_and(|best| best.len() <= integer_digits) {
                break;
            }
            let Some(member) = self.roundest_member(numeral, &window) else { continue };
            let mut text = member.to_string();
            if has_point && member.is_integer() {
                text.push_str(".0");
            }
            if best.as_ref().is_none_or(|best| text.len() < best.len()) {
                best = Some(text);
            }
        }
        best?.get(written..).map(str::to_owned)
    }

    /// The magnitude of a member in the window with the fewest decimal places.
    fn roundest_member(&self, numeral: &Numeral, window: &Window) -> Option<Decimal> {
        let layers = &self.side(numeral).layers;
        let spans =
            || layers.iter().flat_map(|layer| layer.overlapping(window, numeral.is_plain()));
        spans().find(|span| span.meets(window))?;
        let unit = (0..=self.scale).rev().find_map(|zeros| {
            let grid = Natural::power_of_ten(zeros);
            spans().find_map(|span| span.first_unit_in(window, &span.step.common_multiple(&grid)))
        });
        let scale = self.scale as i32;
        match unit {
            Some(unit) => Some(Decimal::new(false, &unit, -scale)),
            None => {
                let cells = spans().find_map(|span| span.cells_in(window))?;
                Some(Decimal::new(false, &cells.start.shifted(1).next(), -scale - 1))
            }
        }
    }

    fn shortest_exponent(&self, numeral: &Numeral) -> Option<String> {
        suffixes(numeral).find_map(|suffix| {
            let exponents = self.exponents(numeral, suffix.exponents).next()?;
            let mildest = exponents.start().abs().min(exponents.end().abs());
            let sign = if suffix.adds_minus { "-" } else { "" };
            let added = mildest % 10i32.pow(suffix.digits);
            Some(format!("{sign}{added:00$}", suffix.digits as usize))
        })
    }
}
