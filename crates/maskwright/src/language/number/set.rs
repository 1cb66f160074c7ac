//! Sets of numbers: an interval, the multiples of a step, and steps whose multiples are left out.
//!
//! A set is never empty, and the family is closed under intersection and (as a union) complement.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::decimal::Decimal;
use super::natural::Natural;
use super::span::Span;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NumberSet {
    lower: Bound<Decimal>,
    upper: Bound<Decimal>,
    step: Option<Decimal>,
    /// Sorted and distinct.
    excluded_steps: Vec<Decimal>,
}

impl NumberSet {
    pub fn all() -> Self {
        Self { lower: Unbounded, upper: Unbounded, step: None, excluded_steps: Vec::new() }
    }

    pub fn exactly(value: Decimal) -> Self {
        Self { lower: Included(value.clone()), upper: Included(value), ..Self::all() }
    }

    pub fn above(lower: Bound<Decimal>) -> Self {
        Self { lower, ..Self::all() }
    }

    pub fn below(upper: Bound<Decimal>) -> Self {
        Self { upper, ..Self::all() }
    }

    /// `None` unless the step is positive.
    pub fn multiples_of(step: Decimal) -> Option<Self> {
        (step > Decimal::ZERO).then(|| Self { step: Some(step), ..Self::all() })
    }

    pub fn integers() -> Self {
        Self { step: Some(Decimal::ONE), ..Self::all() }
    }

    /// Its one member, if its bounds are equal.
    pub fn only_member(&self) -> Option<&Decimal> {
        value_of(&self.lower).filter(|&lower| Some(lower) == value_of(&self.upper))
    }

    /// The numbers in both, or `None` if there are none.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let lower = tighter(&self.lower, &other.lower, |a, b| a > b);
        let upper = tighter(&self.upper, &other.upper, |a, b| a < b);
        if let (Some(lower), Some(upper)) = (value_of(lower), value_of(upper))
            && lower > upper
        {
            return None;
        }
        let step = match (&self.step, &other.step) {
            (Some(a), Some(b)) => Some(a.common_multiple(b)),
            (a, b) => a.as_ref().or(b.as_ref()).cloned(),
        };
        let mut excluded_steps = [&self.excluded_steps[..], &other.excluded_steps[..]].concat();
        excluded_steps.sort();
        excluded_steps.dedup();
        let set = Self { lower: lower.clone(), upper: upper.clone(), step, excluded_steps };
        let scale = set.scale();
        (set.span(false, scale).is_some() || set.span(true, scale).is_some()).then_some(set)
    }

    /// Disjoint sets that together hold every other number: first those below, then those above.
    pub fn complement(&self) -> Vec<Self> {
        let mut parts = Vec::new();
        parts.extend(beyond(&self.lower).map(Self::below));
        parts.extend(beyond(&self.upper).map(Self::above));
        // Each further part meets the conditions before it and breaks its own.
        let mut met = Self { lower: self.lower.clone(), upper: self.upper.clone(), ..Self::all() };
        if let Some(step) = &self.step {
            parts
                .extend(met.intersect(&Self { excluded_steps: vec![step.clone()], ..Self::all() }));
            met.step = Some(step.clone());
        }
        for step in &self.excluded_steps {
            parts.extend(met.intersect(&Self { step: Some(step.clone()), ..Self::all() }));
            met.excluded_steps.push(step.clone());
        }
        parts
    }

    /// Every number that the set is stated with.
    pub(super) fn constants(&self) -> impl Iterator<Item = &Decimal> {
        let ends = [value_of(&self.lower), value_of(&self.upper), self.step.as_ref()];
        ends.into_iter().flatten().chain(&self.excluded_steps)
    }

    /// The fewest decimal places at which all of the set's constants are whole.
    pub(super) fn scale(&self) -> u32 {
        self.constants().map(Decimal::fraction_digits).max().unwrap_or(0)
    }

    /// The magnitudes of the members of one sign, in units of `10^-scale`. Zero has both signs.
    pub(super) fn span(&self, is_negative: bool, scale: u32) -> Option<Span> {
        let (near, far) =
            if is_negative { (&self.upper, &self.lower) } else { (&self.lower, &self.upper) };
        let has_sign =
            |value: &Decimal| value.significand.is_zero() || value.is_negative == is_negative;
        if value_of(far).is_some_and(|value| !has_sign(value)) {
            return None;
        }
        let near_value = value_of(near).filter(|value| has_sign(value));
        let low = near_value.map_or(Natural::ZERO, |value| value.in_units(scale));
        let high = value_of(far).map(|value| value.in_units(scale));
        let span = Span {
            is_dense: self.step.is_none() && high.as_ref().is_none_or(|high| low < *high),
            is_plain: self.step.as_ref().is_some_and(Decimal::is_integer),
            is_low_open: near_value.is_some() && matches!(near, Excluded(_)),
            is_high_open: matches!(far, Excluded(_)),
            step: self.step.as_ref().map_or(Natural::ONE, |step| step.in_units(scale)),
            excluded_steps: self.excluded_steps.iter().map(|step| step.in_units(scale)).collect(),
            low,
            high,
        };
        span.least_unit().is_some().then_some(span)
    }
}

fn value_of(bound: &Bound<Decimal>) -> Option<&Decimal> {
    match bound {
        Included(value) | Excluded(value) => Some(value),
        Unbounded => None,
    }
}

/// The bound of the numbers on the other side of this one.
fn beyond(bound: &Bound<Decimal>) -> Option<Bound<Decimal>> {
    match bound {
        Included(value) => Some(Excluded(value.clone())),
        Excluded(value) => Some(Included(value.clone())),
        Unbounded => None,
    }
}

fn tighter<'a>(
    first: &'a Bound<Decimal>,
    second: &'a Bound<Decimal>,
    is_tighter: impl Fn(&Decimal, &Decimal) -> bool,
) -> &'a Bound<Decimal> {
    let first_wins = match (value_of(first), value_of(second)) {
        (Some(a), Some(b)) if a == b => matches!(first, Excluded(_)),
        (Some(a), Some(b)) => is_tighter(a, b),
        (a, _) => a.is_some(),
    };
    if first_wins { first } else { second }
}
