//! The arithmetic of llguidance's parametric rules, each of which is used with a 64-bit value.
//!
//! In `rest::_: "a" rest::set_bit(0) %if bit_clear(0)`, `set_bit(0)` is a [`Value`] and
//! `bit_clear(0)` a [`Requirement`]. Both are functions of the value that `rest` was given.

use std::cmp::Ordering;

use super::reader::Reader;
use crate::base::error::{Error, ErrorKind, Result};

/// Some neighbouring bits, read as a number: `[4:8]`, or `_` for all 64.
#[derive(Clone, Copy, Debug)]
pub(in crate::frontend::lark) struct Field {
    start: u32,
    width: u32,
}

impl Field {
    fn largest(self) -> u64 {
        u64::MAX >> (u64::BITS - self.width)
    }

    fn of(self, value: u64) -> u64 {
        (value >> self.start) & self.largest()
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::frontend::lark) enum Value {
    /// Keeps some bits and sets others. A constant keeps none, and `_` keeps all.
    Bits {
        kept: u64,
        set: u64,
    },
    /// Neither this nor `Decrement` ever carries into another field.
    Increment(Field),
    Decrement(Field),
}

impl Value {
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Bits { kept: 0, .. })
    }

    pub fn given(self, value: u64) -> u64 {
        match self {
            Self::Bits { kept, set } => value & kept | set,
            Self::Increment(field) if field.of(value) < field.largest() => {
                value + (1 << field.start)
            }
            Self::Decrement(field) if field.of(value) > 0 => value - (1 << field.start),
            Self::Increment(_) | Self::Decrement(_) => value,
        }
    }
}

#[derive(Clone, Debug)]
pub(in crate::frontend::lark) enum Requirement {
    Always,
    /// Compares a field, or how many of its bits are set, with a bound.
    Compare {
        field: Field,
        counts_bits: bool,
        test: fn(Ordering) -> bool,
        bound: u64,
    },
    And(Box<[Requirement; 2]>),
    Or(Box<[Requirement; 2]>),
    Not(Box<Requirement>),
}

impl Requirement {
    fn equals(field: Field, bound: u64) -> Self {
        Self::Compare { field, counts_bits: false, test: Ordering::is_eq, bound }
    }

    pub fn holds(&self, value: u64) -> bool {
        match self {
            Self::Always => true,
            Self::Compare { field, counts_bits, test, bound } => {
                let bits = field.of(value);
                test(if *counts_bits { bits.count_ones().into() } else { bits }.cmp(bound))
            }
            Self::And(both) => both.iter().all(|each| each.holds(value)),
            Self::Or(both) => both.iter().any(|each| each.holds(value)),
            Self::Not(inner) => !inner.holds(value),
        }
    }

    /// How many steps [`Requirement::holds`] may take.
    pub fn size(&self) -> usize {
        match self {
            Self::Always | Self::Compare { .. } => 1,
            Self::And(both) | Self::Or(both) => both.iter().map(Self::size).sum(),
            Self::Not(inner) => 1 + inner.size(),
        }
    }
}

impl Reader<'_, '_> {
    pub(super) fn value(&mut self) -> Result<Value> {
        const ALL: u64 = u64::MAX;
        self.skip_space();
        if self.source.peek().is_some_and(|first| first.is_ascii_digit()) {
            return Ok(Value::Bits { kept: 0, set: self.integer(ALL)? });
        }
        let (function, span) = self.name()?;
        if function.text == "_" {
            return Ok(Value::Bits { kept: ALL, set: 0 });
        }
        self.expect("(")?;
        let value = match function.text {
            "set_bit" => Value::Bits { kept: ALL, set: 1 << self.bit()? },
            "clear_bit" => Value::Bits { kept: !(1 << self.bit()?), set: 0 },
            "bit_or" => Value::Bits { kept: ALL, set: self.integer(ALL)? },
            "bit_and" => Value::Bits { kept: self.integer(ALL)?, set: 0 },
            "incr" => Value::Increment(self.field()?),
            "decr" => Value::Decrement(self.field()?),
            _ => return Err(self.unknown_function(span)),
        };
        self.expect(")").map(|()| value)
    }

    pub(super) fn requirement(&mut self, depth: usize) -> Result<Requirement> {
        self.source.check_depth(depth)?;
        self.source.count_item()?;
        let (function, span) = self.name()?;
        if function.text == "true" {
            return Ok(Requirement::Always);
        }
        self.expect("(")?;
        let requirement = match function.text {
            "not" => Requirement::Not(self.requirement(depth + 1)?.into()),
            "and" | "or" => {
                let first = self.requirement(depth + 1)?;
                self.expect(",")?;
                let both = [first, self.requirement(depth + 1)?].into();
                if function.text == "and" { Requirement::And(both) } else { Requirement::Or(both) }
            }
            "bit_clear" => Requirement::equals(Field { start: self.bit()?, width: 1 }, 0),
            "bit_set" => Requirement::equals(Field { start: self.bit()?, width: 1 }, 1),
            "is_zeros" => Requirement::equals(self.field()?, 0),
            "is_ones" => self.field().map(|field| Requirement::equals(field, field.largest()))?,
            comparison => {
                let counted = comparison.strip_prefix("bit_count_");
                let test = match counted.unwrap_or(comparison) {
                    "eq" => Ordering::is_eq,
                    "ne" => Ordering::is_ne,
                    "lt" => Ordering::is_lt,
                    "le" => Ordering::is_le,
                    "gt" => Ordering::is_gt,
                    "ge" => Ordering::is_ge,
                    _ => return Err(self.unknown_function(span)),
                };
                let field = self.field()?;
                self.expect(",")?;
                let bound = self.integer(u64::MAX)?;
                Requirement::Compare { field, counts_bits: counted.is_some(), test, bound }
            }
        };
        self.expect(")").map(|()| requirement)
    }

    fn field(&mut self) -> Result<Field> {
        if self.eat("_") {
            return Ok(Field { start: 0, width: u64::BITS });
        }
        let opened = self.source.offset;
        self.expect("[")?;
        let start = self.bit()?;
        self.expect(":")?;
        let end = self.integer(u64::BITS.into())? as u32;
        self.expect("]")?;
        if end <= start {
            return Err(self.invalid(opened, "a range of bits must end after it starts"));
        }
        Ok(Field { start, width: end - start })
    }

    fn bit(&mut self) -> Result<u32> {
        self.integer(u64::from(u64::BITS - 1)).map(|bit| bit as u32)
    }

    fn integer(&mut self, largest: u64) -> Result<u64> {
        self.skip_space();
        let start = self.source.offset;
        let radix = if self.source.eat("0x") || self.source.eat("0X") { 16 } else { 10 };
        let digits = self.source.take_while(|digit| digit.is_digit(radix));
        let number = u64::from_str_radix(digits, radix).ok().filter(|&number| number <= largest);
        number.ok_or_else(|| self.invalid(start, &format!("expected a number up to {largest}")))
    }

    fn unknown_function(&self, span: std::ops::Range<usize>) -> Error {
        self.source.error(ErrorKind::Syntax, span, "there is no such function")
    }
}
