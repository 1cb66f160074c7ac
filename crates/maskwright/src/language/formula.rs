//! A schema as a Boolean formula over simple constraints, free of drafts and references.
//!
//! Equal formulas share an id. Every cycle passes through an [`Alias`](Formula::Alias) and through
//! a member or an item, and the connectives above any constraint nest no deeper than the limit.

use std::ops::{BitAnd, BitOr, Not, Range};
use std::sync::Arc;

use crate::base::document::{Location, Source};
use crate::base::error::Warning;
use crate::language::expr::Expr;
use crate::language::number::NumberSet;

/// An object key or a string constant, decoded.
pub(crate) type Key = Arc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FormulaId(pub(crate) u32);

impl FormulaId {
    /// `All([])`.
    pub const TRUE: Self = Self(0);
    /// `Any([])`.
    pub const FALSE: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An inclusive range of counts. A `max` of `u32::MAX` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Count {
    pub min: u32,
    pub max: u32,
}

impl Count {
    pub const ANY: Self = Self { min: 0, max: u32::MAX };
}

/// A set of JSON types, with the two Booleans apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeSet(u8);

impl TypeSet {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const TRUE: Self = Self(1 << 1);
    pub const FALSE: Self = Self(1 << 2);
    pub const NUMBER: Self = Self(1 << 3);
    pub const STRING: Self = Self(1 << 4);
    pub const ARRAY: Self = Self(1 << 5);
    pub const OBJECT: Self = Self(1 << 6);
    pub const ALL: Self = Self((1 << 7) - 1);

    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }
}

impl BitAnd for TypeSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for TypeSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for TypeSet {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0 & Self::ALL.0)
    }
}

/// Each variant after `Types` is about one type, and holds for every value of the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    /// In the order of the schema's keywords, on which the order of keys depends.
    All(Box<[FormulaId]>),
    Any(Box<[FormulaId]>),
    /// Exactly one.
    One(Box<[FormulaId]>),
    Not(FormulaId),
    /// The same values, but it declares no keys, for their order or for `extra_keys`.
    Quiet(FormulaId),
    /// The same values: the knot of a recursive reference.
    Alias(FormulaId),
    /// Dropped by `lenient`: both it and its negation hold.
    Unknown,
    Types(TypeSet),
    /// In one of these sets. If there are several, each is one number and they ascend.
    Numbers(Box<[NumberSet]>),
    /// One of these strings, which are sorted and distinct.
    Strings(Arc<[Key]>),
    /// Every string in `inner` passes, and none outside `outer`.
    Pattern {
        inner: Expr,
        outer: Expr,
    },
    /// A span of `source`, on word boundaries, that also matches `within`.
    Quote {
        source: Arc<str>,
        within: Expr,
    },
    /// In code points.
    Length(Count),
    Items {
        prefix: Box<[FormulaId]>,
        rest: FormulaId,
    },
    ItemCount(Count),
    Unique,
    /// So many of the items meet the formula.
    Contains {
        formula: FormulaId,
        count: Count,
    },
    Members {
        /// Distinct keys, in the schema's order.
        properties: Box<[(Key, FormulaId)]>,
        patterns: Box<[(Expr, FormulaId)]>,
        /// For keys that neither list covers; `None` if the schema is silent on them.
        additional: Option<FormulaId>,
    },
    /// Distinct keys, in the schema's order.
    Required(Box<[Key]>),
    MemberCount(Count),
    /// Every key, as a string, meets the formula.
    Names(FormulaId),
}

impl Formula {
    /// The formulas that are about the same value as this one.
    pub fn operands(&self) -> &[FormulaId] {
        match self {
            Self::All(operands) | Self::Any(operands) | Self::One(operands) => operands,
            Self::Not(operand) | Self::Quiet(operand) | Self::Alias(operand) => {
                std::slice::from_ref(operand)
            }
            _ => &[],
        }
    }
}

/// The formulas of one schema.
#[derive(Clone, Debug)]
pub(crate) struct Formulas {
    pub(crate) entries: Vec<(Formula, Location)>,
    /// Only read to say where a formula came from.
    pub(crate) sources: Vec<Source>,
}

impl Formulas {
    pub fn get(&self, id: FormulaId) -> &Formula {
        &self.entries[id.index()].0
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The JSON pointer of a formula's first use, and its bytes if that is in the main document.
    /// This parses the document again, so it is only for messages.
    pub fn place(&self, id: FormulaId) -> (String, Option<Range<usize>>) {
        self.entries[id.index()].1.describe(&self.sources)
    }

    /// Replaces a formula, wherever it is used, by [`Formula::Unknown`].
    pub fn forget(&mut self, id: FormulaId) {
        self.entries[id.index()].0 = Formula::Unknown;
    }
}

/// A whole schema as formulas: what the front end hands to the JSON machine.
pub(crate) struct Lowered {
    pub formulas: Formulas,
    pub root: FormulaId,
    pub warnings: Vec<Warning>,
    /// The work that lowering took.
    pub work: usize,
}
