//! The text of a JSON number so far, whatever rule it is written under.
//!
//! A numeral is always a prefix of a well-formed number, and allocates only past 38 digits.

use smallvec::SmallVec;

use super::decimal::Decimal;
use super::natural::Natural;

/// The part of the number that the last byte belonged to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Phase {
    /// Nothing, or only a minus sign.
    #[default]
    Start,
    Integer,
    /// The point or a digit after it.
    Fraction,
    /// `e` or `E`.
    Marker,
    /// The exponent's sign or one of its digits.
    Exponent,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Numeral {
    /// The digits on both sides of the point, read as one integer.
    pub(super) digits: Natural,
    pub(super) integer_digits: u16,
    pub(super) fraction_digits: u16,
    /// Saturates, far past anything that a rule or a schema allows.
    pub(super) exponent: u16,
    pub(super) exponent_digits: u8,
    pub(super) phase: Phase,
    pub(super) is_negative: bool,
    pub(super) is_exponent_negative: bool,
}

impl Numeral {
    /// Appends a byte if JSON's syntax allows it here; otherwise changes nothing.
    #[inline]
    pub fn push(&mut self, byte: u8) -> bool {
        match (self.phase, byte) {
            (Phase::Start, b'-') if !self.is_negative => self.is_negative = true,
            (Phase::Integer, b'0'..=b'9') if self.digits.is_zero() => return false,
            (Phase::Start | Phase::Integer, b'0'..=b'9') => {
                self.phase = Phase::Integer;
                self.digits.push_digit(byte - b'0');
                self.integer_digits = self.integer_digits.saturating_add(1);
            }
            (Phase::Integer, b'.') => self.phase = Phase::Fraction,
            (Phase::Fraction, b'0'..=b'9') => {
                self.digits.push_digit(byte - b'0');
                self.fraction_digits = self.fraction_digits.saturating_add(1);
            }
            (Phase::Integer | Phase::Fraction, b'e' | b'E') if self.is_well_formed() => {
                self.phase = Phase::Marker;
            }
            (Phase::Marker, b'+' | b'-') => {
                self.phase = Phase::Exponent;
                self.is_exponent_negative = byte == b'-';
            }
            (Phase::Marker | Phase::Exponent, b'0'..=b'9') => {
                self.phase = Phase::Exponent;
                self.exponent =
                    self.exponent.saturating_mul(10).saturating_add((byte - b'0').into());
                self.exponent_digits = self.exponent_digits.saturating_add(1);
            }
            _ => return false,
        }
        true
    }

    #[inline]
    pub fn has_digits(&self) -> bool {
        self.phase != Phase::Start
    }

    /// Whether the text is a whole JSON number.
    #[inline]
    pub fn is_well_formed(&self) -> bool {
        match self.phase {
            Phase::Start | Phase::Marker => false,
            Phase::Integer => true,
            Phase::Fraction => self.fraction_digits > 0,
            Phase::Exponent => self.exponent_digits > 0,
        }
    }

    /// The value of the text so far.
    pub fn value(&self) -> Decimal {
        Decimal::new(self.is_negative, &self.digits, self.power())
    }

    /// The text so far, if it has neither a point nor an exponent.
    pub fn integer_text(&self) -> Option<SmallVec<[u8; 32]>> {
        let mut text = SmallVec::from_slice(if self.is_negative { b"-" } else { b"" });
        self.digits.write_digits(&mut text);
        if self.phase == Phase::Integer && self.digits.is_zero() {
            text.push(b'0');
        }
        self.is_plain().then_some(text)
    }

    /// The power of ten that turns `digits` into the magnitude.
    #[inline]
    pub(super) fn power(&self) -> i32 {
        let exponent = i32::from(self.exponent);
        let exponent = if self.is_exponent_negative { -exponent } else { exponent };
        exponent - i32::from(self.fraction_digits)
    }

    /// Whether the text has neither a point nor an exponent.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.phase <= Phase::Integer
    }
}
