//! JSON numbers as exact decimals: sets of values, and the texts that spell them.
//!
//! Nothing here is ever a float. A [`NumberSet`] says which values are valid. A [`NumberRule`]
//! adds the spelling rules, and says of a [`Numeral`], the text so far, whether it can finish.

mod counting;
mod decimal;
mod ending;
mod exponent;
mod natural;
mod numeral;
mod rule;
mod set;
mod span;
#[cfg(test)]
mod tests;

pub(crate) use decimal::Decimal;
pub(crate) use numeral::Numeral;
pub(crate) use rule::NumberRule;
pub(crate) use set::NumberSet;
