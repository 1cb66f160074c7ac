//! Exact decimal values.
//!
//! Each value has one form (no trailing zero in the significand, and no negative zero), so `1.0`,
//! `1` and `10e-1` are equal and hash alike.

use std::cmp::Ordering;
use std::fmt;

use smallvec::SmallVec;

use super::natural::Natural;
use super::numeral::Numeral;
use crate::base::error::{Error, ErrorKind, Result};

/// The most digits that a number in a schema may have on either side of its point, written out.
/// Every 64-bit float fits, even with its exact expansion.
const MOST_PLACES: u32 = 1100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    pub(super) significand: Natural,
    pub(super) exponent: i32,
    pub(super) is_negative: bool,
}

impl Decimal {
    pub const ZERO: Self = Self { significand: Natural::ZERO, exponent: 0, is_negative: false };
    pub const ONE: Self = Self { significand: Natural::ONE, exponent: 0, is_negative: false };

    pub(super) fn new(is_negative: bool, significand: &Natural, exponent: i32) -> Self {
        if significand.is_zero() {
            return Self::ZERO;
        }
        let (significand, zeros) = significand.without_zeros();
        Self { significand, exponent: exponent + zeros as i32, is_negative }
    }

    /// Reads a JSON number, and refuses one that is too long to write out.
    pub fn parse(text: &str) -> Result<Self> {
        let too_long = || {
            let message =
                format!("this number has more than {MOST_PLACES} digits before or after its point");
            Error::new(ErrorKind::Limit, message).with_help("use a less extreme number")
        };
        if text.len() > 2 * MOST_PLACES as usize + 2 {
            return Err(too_long());
        }
        let mut numeral = Numeral::default();
        if !text.bytes().all(|byte| numeral.push(byte)) || !numeral.is_well_formed() {
            return Err(Error::new(ErrorKind::Syntax, format!("`{text}` is not a JSON number")));
        }
        let value = numeral.value();
        if value.places() > MOST_PLACES {
            return Err(too_long());
        }
        Ok(value)
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    /// The value of a non-negative integer, saturating.
    pub fn to_count(&self) -> Option<u64> {
        (self.is_integer() && !self.is_negative).then(|| self.in_units(0).saturating_u64())
    }

    pub fn significant_digits(&self) -> u32 {
        self.significand.digits()
    }

    /// Appends the significant digits, of which zero has none.
    pub fn write_digits(&self, out: &mut SmallVec<[u8; 32]>) {
        self.significand.write_digits(out);
    }

    /// Appends bytes that start with no digit, and that tell apart the values with the same digits.
    pub fn write_sign_and_exponent(&self, out: &mut SmallVec<[u8; 32]>) {
        out.push(if self.is_negative { b'-' } else { b'+' });
        out.extend_from_slice(&self.exponent.to_le_bytes());
    }

    /// The digits on the longer side of the point, written out.
    fn places(&self) -> u32 {
        self.integer_digits().max(self.fraction_digits())
    }

    /// Digits before the point; a value below one has none.
    pub(super) fn integer_digits(&self) -> u32 {
        self.order().max(0).unsigned_abs()
    }

    pub(super) fn fraction_digits(&self) -> u32 {
        self.exponent.min(0).unsigned_abs()
    }

    /// The magnitude in units of `10^-scale`, rounded down.
    pub(super) fn in_units(&self, scale: u32) -> Natural {
        self.significand.scaled(self.exponent + scale as i32).0
    }

    /// The least positive value that is a multiple of both of two positive values.
    pub(super) fn common_multiple(&self, other: &Self) -> Self {
        let scale = self.fraction_digits().max(other.fraction_digits());
        let multiple = self.in_units(scale).common_multiple(&other.in_units(scale));
        Self::new(false, &multiple, -(scale as i32))
    }

    fn order(&self) -> i32 {
        self.significand.digits() as i32 + self.exponent
    }

    fn sign(&self) -> i8 {
        if self.is_negative { -1 } else { i8::from(!self.significand.is_zero()) }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sign().cmp(&other.sign()).then_with(|| {
            let magnitudes = self.order().cmp(&other.order()).then_with(|| {
                let least = self.exponent.min(other.exponent);
                let align = |value: &Self| value.significand.scaled(value.exponent - least).0;
                align(self).cmp(&align(other))
            });
            if self.is_negative { magnitudes.reverse() } else { magnitudes }
        })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Writes the value out in full, without an exponent.
impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.fraction_digits() as usize;
        let digits = format!("{:01$}", self.in_units(places as u32), places + 1);
        let (integer, fraction) = digits.split_at(digits.len() - places);
        let sign = if self.is_negative { "-" } else { "" };
        let point = if places > 0 { "." } else { "" };
        write!(formatter, "{sign}{integer}{point}{fraction}")
    }
}
