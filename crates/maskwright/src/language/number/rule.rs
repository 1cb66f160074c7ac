//! Which numerals can still become a member of a union of sets, under the spelling rules.
//!
//! - A value that must be an integer has no point or exponent.
//! - An exponent never rescues a prefix: the text before it must be able to finish without one.
//! - The digits before and after the point are capped, but never so that a set has no spelling.
//!
//! Liveness is exact under those rules. A numeral denotes windows of magnitudes: `12` stands for
//! `[12, 13)`, `[120, 130)` and so on up to the cap, and `1.2` for `[1.2, 1.3)`.

use super::decimal::Decimal;
use super::exponent::EXPONENT_DIGITS;
use super::natural::Natural;
use super::numeral::{Numeral, Phase};
use super::set::NumberSet;
use super::span::{Layer, Span, Window};

/// Keeps the arithmetic on one numeral quick, whatever the caller asks for.
const HIGHEST_CAP: usize = 4096;

#[derive(Clone, Debug)]
pub(crate) struct NumberRule {
    /// The positive numbers, then the negative ones.
    pub(super) sides: [Side; 2],
    /// Spans count in units of `10^-scale`.
    pub(super) scale: u32,
    pub(super) integer_cap: u32,
    /// More than `scale` if any span is dense, so that each of its cells has a spelling.
    pub(super) fraction_cap: u32,
}

/// The members of one sign, by magnitude.
#[derive(Clone, Debug)]
pub(super) struct Side {
    pub layers: Vec<Layer>,
    /// Shortcuts for the sets that nearly all schemas use.
    has_every_number: bool,
    has_every_integer: bool,
    /// No member has fewer digits before its point.
    fewest_digits: u32,
}

impl NumberRule {
    /// The rule for the union of `sets`, or `None` if there are none.
    pub fn new(sets: Vec<NumberSet>, max_digits: usize) -> Option<Self> {
        let scale = sets.iter().map(NumberSet::scale).max()?;
        let mut spans = [false, true].map(|is_negative| {
            sets.iter().filter_map(|set| set.span(is_negative, scale)).collect::<Vec<_>>()
        });
        let one = Natural::power_of_ten(scale);
        let is_integer = |span: &Span| {
            span.is_plain || span.high.as_ref() == Some(&span.low) && span.low.is_multiple_of(&one)
        };
        if spans.iter().flatten().all(is_integer) {
            spans.iter_mut().flatten().for_each(|span| span.is_plain = true);
        }
        let cap = max_digits.clamp(1, HIGHEST_CAP) as u32;
        let stated = sets.iter().flat_map(NumberSet::constants).map(Decimal::integer_digits);
        let least = spans.iter().flatten().filter_map(Span::least_unit);
        let needed = least.map(|unit| unit.digits().saturating_sub(scale));
        let integer_cap = stated.chain(needed).fold(cap, u32::max);
        let is_dense = spans.iter().flatten().any(|span| span.is_dense);
        Some(Self {
            sides: spans.map(|spans| Side::new(spans, scale)),
            scale,
            integer_cap,
            fraction_cap: cap.max(scale + u32::from(is_dense)),
        })
    }

    /// How many of its sets a numeral may have to be compared with, one by one.
    pub fn overlaps(&self) -> usize {
        self.sides[0].layers.len().max(self.sides[1].layers.len())
    }

    /// Whether some continuation of the numeral, perhaps the empty one, is accepted.
    #[inline]
    pub fn is_live(&self, numeral: &Numeral) -> bool {
        self.is_within_caps(numeral) && (self.is_free(numeral) || self.can_reach_member(numeral))
    }

    /// Whether the numeral is finished and spells a member.
    #[inline]
    pub fn accepts(&self, numeral: &Numeral) -> bool {
        numeral.is_well_formed()
            && self.is_within_caps(numeral)
            && (self.is_free(numeral) || self.spells_member(numeral))
    }

    /// A count such that appending any digits, from one up to that many, leaves the numeral
    /// accepted if JSON's syntax allows them. It may be less than the greatest such count.
    pub fn free_digits(&self, numeral: &Numeral) -> usize {
        let room = match numeral.phase {
            Phase::Integer if numeral.digits.is_zero() => 0,
            // No digit may follow `-0`.
            Phase::Start if numeral.is_negative => 1,
            Phase::Start | Phase::Integer => {
                self.integer_cap.saturating_sub(numeral.integer_digits.into())
            }
            Phase::Fraction => self.fraction_cap.saturating_sub(numeral.fraction_digits.into()),
            Phase::Marker | Phase::Exponent => {
                EXPONENT_DIGITS.saturating_sub(numeral.exponent_digits.into())
            }
        };
        let free = match numeral.phase {
            _ if room == 0 || !self.is_within_caps(numeral) => 0,
            _ if self.is_free(numeral) => room,
            Phase::Start | Phase::Integer => self.free_integer_digits(numeral),
            Phase::Fraction => self.free_fraction_digits(numeral),
            Phase::Marker | Phase::Exponent => 0,
        };
        free.min(room) as usize
    }

    #[inline]
    pub(super) fn side(&self, numeral: &Numeral) -> &Side {
        &self.sides[usize::from(numeral.is_negative)]
    }

    #[inline]
    pub(super) fn is_within_caps(&self, numeral: &Numeral) -> bool {
        u32::from(numeral.integer_digits) <= self.integer_cap
            && u32::from(numeral.fraction_digits) <= self.fraction_cap
            && u32::from(numeral.exponent_digits) <= EXPONENT_DIGITS
    }

    /// Whether only the caps restrict the digits that follow.
    #[inline]
    fn is_free(&self, numeral: &Numeral) -> bool {
        let side = self.side(numeral);
        if numeral.is_plain() { side.has_every_integer } else { side.has_every_number }
    }

    fn can_reach_member(&self, numeral: &Numeral) -> bool {
        match numeral.phase {
            Phase::Start => !numeral.is_negative || !self.side(numeral).layers.is_empty(),
            Phase::Integer | Phase::Fraction => self.can_finish_without_exponent(numeral),
            Phase::Marker | Phase::Exponent => {
                self.can_finish_without_exponent(numeral) && self.has_exponent(numeral)
            }
        }
    }

    fn spells_member(&self, numeral: &Numeral) -> bool {
        let (unit, is_exact) = numeral.digits.scaled(numeral.power() + self.scale as i32);
        self.side(numeral).contains(&unit, is_exact, numeral.is_plain())
            && (numeral.phase < Phase::Marker || self.can_finish_without_exponent(numeral))
    }

    /// Whether the text before any exponent leads to a member by more digits and a point alone.
    pub(super) fn can_finish_without_exponent(&self, numeral: &Numeral) -> bool {
        let side = self.side(numeral);
        if let Some((unit, is_exact)) = self.within_one_unit(numeral) {
            let can_grow = u32::from(numeral.fraction_digits) < self.fraction_cap;
            return side.contains(&unit, is_exact, false)
                || is_exact && can_grow && side.contains(&unit, false, false);
        }
        // The point of `1.` commits it to a span that is not plain; the marker of `1e` is judged later.
        let is_plain = numeral.phase != Phase::Fraction && numeral.fraction_digits == 0;
        self.windows(numeral).any(|window| {
            side.layers
                .iter()
                .any(|layer| layer.overlapping(&window, is_plain).any(|span| span.meets(&window)))
        })
    }

    /// For a numeral with more places than the scale: its unit, and whether it is still on it.
    #[inline]
    pub(super) fn within_one_unit(&self, numeral: &Numeral) -> Option<(Natural, bool)> {
        let shift = self.scale as i32 - i32::from(numeral.fraction_digits);
        (shift < 0).then(|| numeral.digits.scaled(shift))
    }

    /// The windows that a numeral with at least one digit, and no more places than the scale, may
    /// end in. They are disjoint and rising, and leave out some that hold no member.
    #[inline]
    pub(super) fn windows(&self, numeral: &Numeral) -> impl Iterator<Item = Window> {
        let side = self.side(numeral);
        let written = u32::from(numeral.integer_digits);
        let has_point = numeral.phase == Phase::Fraction || numeral.fraction_digits > 0;
        let more_digits = if has_point || numeral.digits.is_zero() {
            0..1
        } else {
            side.fewest_digits.saturating_sub(written)..self.integer_cap + 1 - written
        };
        let shift = self.scale - u32::from(numeral.fraction_digits);
        more_digits
            .map(move |more| {
                let width = Natural::power_of_ten(shift + more);
                let start = numeral.digits.times(&width);
                let end = start.plus(&width);
                start..end
            })
            .take_while(|window| side.reaches(&window.start))
    }

    fn free_integer_digits(&self, numeral: &Numeral) -> u32 {
        let one = Natural::power_of_ten(self.scale);
        let first = numeral.digits.shifted(1 + self.scale);
        let spans = self.side(numeral).spans_at(&first).filter(|span| {
            span.excluded_steps.is_empty()
                && one.is_multiple_of(&span.step)
                && span.has_unit(&first)
        });
        let free = spans.map(|span| {
            let Some(end) = span.end() else { return u32::MAX };
            // The numeral's successor, with that many zeros, must not pass the span's last integer.
            let integers = end.round_up_to(&one).quotient(&one);
            integers.quotient(&numeral.digits.next()).digits().saturating_sub(1)
        });
        free.max().unwrap_or(0)
    }

    fn free_fraction_digits(&self, numeral: &Numeral) -> u32 {
        let side = self.side(numeral);
        if let Some((unit, is_exact)) = self.within_one_unit(numeral) {
            let is_free =
                side.contains(&unit, false, false) && side.contains(&unit, is_exact, false);
            return if is_free { u32::MAX } else { 0 };
        }
        let Some(window) = self.windows(numeral).next() else { return 0 };
        let spans = side.spans_at(&window.start).filter(|span| {
            !span.is_plain
                && span.excluded_steps.is_empty()
                && span.has_unit(&window.start)
                && span.high.as_ref().is_none_or(|high| *high >= window.end)
        });
        let places = self.scale - u32::from(numeral.fraction_digits);
        let free = spans.map(|span| {
            let is_on_step =
                |more: &u32| Natural::power_of_ten(places - more).is_multiple_of(&span.step);
            if span.is_dense {
                u32::MAX
            } else {
                (1..=places).take_while(is_on_step).count() as u32
            }
        });
        free.max().unwrap_or(0)
    }
}

impl Side {
    fn new(spans: Vec<Span>, scale: u32) -> Self {
        let one = Natural::power_of_ten(scale);
        let endless = || {
            spans.iter().filter(|span| {
                span.high.is_none()
                    && span.excluded_steps.is_empty()
                    && span.has_unit(&Natural::ZERO)
            })
        };
        let lowest = spans.iter().map(|span| &span.low).min();
        Self {
            has_every_number: endless().any(|span| span.is_dense),
            has_every_integer: endless().any(|span| one.is_multiple_of(&span.step)),
            fewest_digits: lowest.map_or(0, |low| low.digits().saturating_sub(scale)),
            layers: Layer::arrange(spans),
        }
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.layers.iter().flat_map(Layer::spans)
    }

    /// Whether a unit (if exact) or the cell after it is a member for a numeral that is, or is
    /// not, plain.
    #[inline]
    pub fn contains(&self, unit: &Natural, is_exact: bool, is_plain: bool) -> bool {
        self.spans_at(unit).any(|span| {
            (is_plain || !span.is_plain)
                && if is_exact { span.has_unit(unit) } else { span.has_cell(unit) }
        })
    }

    /// The spans that may hold a unit: one at most from each layer.
    #[inline]
    fn spans_at(&self, unit: &Natural) -> impl Iterator<Item = &Span> {
        self.layers.iter().filter_map(|layer| layer.reaching(unit).first())
    }

    #[inline]
    fn reaches(&self, unit: &Natural) -> bool {
        let mut last_spans = self.layers.iter().filter_map(|layer| layer.spans().last());
        last_spans.any(|span| span.high.as_ref().is_none_or(|high| high >= unit))
    }
}
