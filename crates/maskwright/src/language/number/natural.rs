//! Natural numbers of any size that cost no allocation while they fit in 128 bits.
//!
//! A value that fits is always `Small`, so the derived equality, order and hash are the numeric ones.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use num_bigint::BigUint;
use smallvec::SmallVec;

const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Natural {
    Small(u128),
    Big(Arc<BigUint>),
}

use Natural::{Big, Small};

impl Default for Natural {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Natural {
    pub const ZERO: Self = Small(0);
    pub const ONE: Self = Small(1);

    #[inline]
    pub fn power_of_ten(exponent: u32) -> Self {
        match POWERS_OF_TEN.get(exponent as usize) {
            Some(&power) => Small(power),
            None => Self::from_big(BigUint::from(10u8).pow(exponent)),
        }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self, Small(0))
    }

    #[inline]
    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, u128::checked_add, |a, b| a + b)
    }

    /// Saturates at zero.
    #[inline]
    pub fn minus(&self, other: &Self) -> Self {
        if self <= other {
            return Self::ZERO;
        }
        self.combine(other, u128::checked_sub, |a, b| a - b)
    }

    #[inline]
    pub fn times(&self, other: &Self) -> Self {
        self.combine(other, u128::checked_mul, |a, b| a * b)
    }

    #[inline]
    pub fn quotient(&self, divisor: &Self) -> Self {
        self.combine(divisor, u128::checked_div, |a, b| a / b)
    }

    #[inline]
    pub fn remainder(&self, divisor: &Self) -> Self {
        // PERF: the step of nearly every set is one, and a 128-bit division is a library call.
        if matches!(divisor, Small(1)) {
            return Self::ZERO;
        }
        self.combine(divisor, u128::checked_rem, |a, b| a % b)
    }

    #[inline]
    pub fn next(&self) -> Self {
        self.plus(&Self::ONE)
    }

    #[inline]
    pub fn is_multiple_of(&self, divisor: &Self) -> bool {
        self.remainder(divisor).is_zero()
    }

    /// The least multiple of `step` that is not below this.
    #[inline]
    pub fn round_up_to(&self, step: &Self) -> Self {
        match self.remainder(step) {
            Small(0) => self.clone(),
            remainder => self.plus(&step.minus(&remainder)),
        }
    }

    /// This with `zeros` more decimal zeros.
    #[inline]
    pub fn shifted(&self, zeros: u32) -> Self {
        if zeros == 0 || self.is_zero() {
            return self.clone();
        }
        self.times(&Self::power_of_ten(zeros))
    }

    /// This times `10^exponent`, rounded down, and whether nothing was lost.
    #[inline]
    pub fn scaled(&self, exponent: i32) -> (Self, bool) {
        if exponent >= 0 {
            return (self.shifted(exponent.unsigned_abs()), true);
        }
        let dropped = exponent.unsigned_abs();
        if matches!(self, Small(_)) && dropped as usize >= POWERS_OF_TEN.len() {
            return (Self::ZERO, self.is_zero());
        }
        let power = Self::power_of_ten(dropped);
        let floor = self.quotient(&power);
        let is_exact = floor.times(&power) == *self;
        (floor, is_exact)
    }

    #[inline]
    pub fn push_digit(&mut self, digit: u8) {
        match self {
            Small(value) if *value < POWERS_OF_TEN[37] => *value = *value * 10 + u128::from(digit),
            _ => *self = self.shifted(1).plus(&Small(digit.into())),
        }
    }

    /// The number of decimal digits; zero has none.
    pub fn digits(&self) -> u32 {
        match self {
            Small(value) => value.checked_ilog10().map_or(0, |log| log + 1),
            Big(value) => {
                // 0.30102 is just under log10(2), so this starts at or below the answer.
                let mut digits = ((value.bits() - 1) * 30_102 / 100_000) as u32 + 1;
                while Self::power_of_ten(digits) <= *self {
                    digits += 1;
                }
                digits
            }
        }
    }

    /// Appends its decimal digits; zero has none.
    pub fn write_digits(&self, out: &mut SmallVec<[u8; 32]>) {
        match self.saturating_u64() {
            u64::MAX => out.extend_from_slice(self.to_string().as_bytes()),
            mut rest => {
                let start = out.len();
                while rest > 0 {
                    out.push(b'0' + (rest % 10) as u8);
                    rest /= 10;
                }
                out[start..].reverse();
            }
        }
    }

    /// This without its trailing decimal zeros, and how many there were.
    pub fn without_zeros(&self) -> (Self, u32) {
        // PERF: dividing 128 bits is a library call, and nearly every number fits in 64.
        if let Small(value @ 1..) = *self
            && let Ok(mut small) = u64::try_from(value)
        {
            let mut zeros = 0;
            while small % 10 == 0 {
                (small, zeros) = (small / 10, zeros + 1);
            }
            return (Small(small.into()), zeros);
        }
        let (mut rest, mut zeros) = (self.clone(), 0);
        while !rest.is_zero() && rest.is_multiple_of(&Small(10)) {
            rest = rest.quotient(&Small(10));
            zeros += 1;
        }
        (rest, zeros)
    }

    /// The least common multiple of two positive numbers.
    pub fn common_multiple(&self, other: &Self) -> Self {
        let (mut divisor, mut rest) = (self.clone(), other.clone());
        while !rest.is_zero() {
            (rest, divisor) = (divisor.remainder(&rest), rest);
        }
        self.quotient(&divisor).times(other)
    }

    pub fn saturating_u64(&self) -> u64 {
        match self {
            Small(value) => u64::try_from(*value).unwrap_or(u64::MAX),
            Big(_) => u64::MAX,
        }
    }

    #[inline]
    fn combine(
        &self,
        other: &Self,
        small: impl FnOnce(u128, u128) -> Option<u128>,
        big: fn(&BigUint, &BigUint) -> BigUint,
    ) -> Self {
        if let (Small(a), Small(b)) = (self, other)
            && let Some(result) = small(*a, *b)
        {
            return Small(result);
        }
        self.combine_big(other, big)
    }

    #[cold]
    fn combine_big(&self, other: &Self, operation: fn(&BigUint, &BigUint) -> BigUint) -> Self {
        Self::from_big(operation(&self.to_big(), &other.to_big()))
    }

    fn from_big(value: BigUint) -> Self {
        u128::try_from(&value).map_or_else(|_| Big(Arc::new(value)), Small)
    }

    fn to_big(&self) -> Cow<'_, BigUint> {
        match self {
            Small(value) => Cow::Owned(BigUint::from(*value)),
            Big(value) => Cow::Borrowed(value),
        }
    }
}

impl fmt::Display for Natural {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Small(value) => value.fmt(formatter),
            Big(value) => value.fmt(formatter),
        }
    }
}
