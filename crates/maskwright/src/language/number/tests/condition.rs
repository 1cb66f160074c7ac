//! Random conditions on a number, each with a meaning that owes nothing to the code under test.

use std::ops::Bound::{Excluded, Included};

use fastrand::Rng;
use num_bigint::BigInt;

use crate::language::number::{Decimal, NumberSet};

/// The value `digits * 10^power`.
#[derive(Clone, Debug)]
pub struct Exact {
    pub digits: BigInt,
    pub power: i32,
}

impl Exact {
    pub fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let digits = mantissa.replace('.', "").parse().unwrap();
        Self { digits, power: exponent.parse::<i32>().unwrap() - places as i32 }
    }

    pub fn is_integer(&self) -> bool {
        self.is_multiple_of(&Self { digits: 1.into(), power: 0 })
    }

    pub fn decimal(&self) -> Decimal {
        Decimal::parse(&format!("{}e{}", self.digits, self.power)).unwrap()
    }

    fn is_multiple_of(&self, step: &Self) -> bool {
        let (value, step) = self.aligned(step);
        value % step == BigInt::ZERO
    }

    fn aligned(&self, other: &Self) -> (BigInt, BigInt) {
        let least = self.power.min(other.power);
        let align =
            |value: &Self| &value.digits * BigInt::from(10).pow(value.power.abs_diff(least));
        (align(self), align(other))
    }
}

#[derive(Debug)]
pub enum Condition {
    AtLeast(Exact),
    Below(Exact),
    Exactly(Exact),
    MultipleOf(Exact),
    Not(Box<Self>),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
}

impl Condition {
    /// `constant` gives the bounds, and `step` the positive steps.
    pub fn random(
        rng: &mut Rng,
        depth: u32,
        constant: fn(&mut Rng) -> Exact,
        step: fn(&mut Rng) -> Exact,
    ) -> Self {
        let part = |rng: &mut Rng| Self::random(rng, depth - 1, constant, step);
        match rng.u8(if depth == 0 { 0..5 } else { 3..16 }) {
            0 => Self::AtLeast(constant(rng)),
            1 => Self::Below(constant(rng)),
            2 => Self::Exactly(constant(rng)),
            3 | 4 => Self::MultipleOf(step(rng)),
            5..8 => Self::Not(part(rng).into()),
            8..14 => Self::And([part(rng), part(rng)].into()),
            _ => Self::Or([part(rng), part(rng)].into()),
        }
    }

    pub fn holds(&self, value: &Exact) -> bool {
        let order = |other| {
            let (value, other) = value.aligned(other);
            value.cmp(&other)
        };
        match self {
            Self::AtLeast(bound) => order(bound).is_ge(),
            Self::Below(bound) => order(bound).is_lt(),
            Self::Exactly(constant) => order(constant).is_eq(),
            Self::MultipleOf(step) => value.is_multiple_of(step),
            Self::Not(part) => !part.holds(value),
            Self::And(parts) => parts.iter().all(|part| part.holds(value)),
            Self::Or(parts) => parts.iter().any(|part| part.holds(value)),
        }
    }

    pub fn sets(&self) -> Vec<NumberSet> {
        let both = |first: Vec<NumberSet>, second: Vec<NumberSet>| {
            first.iter().flat_map(|a| second.iter().filter_map(|b| a.intersect(b))).collect()
        };
        match self {
            Self::AtLeast(bound) => vec![NumberSet::above(Included(bound.decimal()))],
            Self::Below(bound) => vec![NumberSet::below(Excluded(bound.decimal()))],
            Self::Exactly(constant) => vec![NumberSet::exactly(constant.decimal())],
            Self::MultipleOf(step) => vec![NumberSet::multiples_of(step.decimal()).unwrap()],
            Self::Not(part) => {
                part.sets().iter().map(NumberSet::complement).fold(vec![NumberSet::all()], both)
            }
            Self::And(parts) => both(parts[0].sets(), parts[1].sets()),
            Self::Or(parts) => parts.iter().flat_map(Self::sets).collect(),
        }
    }
}
