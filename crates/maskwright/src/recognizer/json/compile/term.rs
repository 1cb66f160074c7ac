//! Terms, which are formulas with a sign. Negation is pushed inwards as a term is taken apart.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::language::formula::{Formula, FormulaId, Formulas, Key};
use crate::language::number::NumberSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term {
    pub is_negated: bool,
    /// It declares no keys, for their order or for `extra_keys`. A negated term is always quiet.
    pub is_quiet: bool,
    pub formula: FormulaId,
}

/// The values that meet all of these.
pub(super) type Terms = SmallVec<[Term; 2]>;

impl Term {
    pub fn new(formula: FormulaId) -> Self {
        Self { formula, is_negated: false, is_quiet: false }
    }

    pub fn quiet(formula: FormulaId) -> Self {
        Self { formula, is_negated: false, is_quiet: true }
    }

    pub fn failing(formula: FormulaId) -> Self {
        Self { formula, is_negated: true, is_quiet: true }
    }

    /// The same sign on an operand.
    pub fn with(self, formula: FormulaId) -> Self {
        Self { formula, ..self }
    }

    pub fn negation(self) -> Self {
        Self { is_negated: !self.is_negated, is_quiet: true, ..self }
    }

    /// The same term, with no `Not`, `Quiet` or `Alias` at its top.
    pub fn unwrapped(mut self, formulas: &Formulas) -> Self {
        loop {
            self = match *formulas.get(self.formula) {
                Formula::Not(operand) => self.with(operand).negation(),
                Formula::Quiet(operand) => Self { is_quiet: true, ..self.with(operand) },
                Formula::Alias(operand) => self.with(operand),
                _ => return self,
            };
        }
    }
}

/// A set of terms that allocates only once it has more than a few.
#[derive(Default)]
pub(super) struct Seen {
    first: SmallVec<[Term; 8]>,
    rest: FxHashSet<Term>,
}

impl Seen {
    /// Whether the term is new.
    pub fn insert(&mut self, term: Term) -> bool {
        if self.first.contains(&term) {
            return false;
        }
        let has_room = self.first.len() < self.first.inline_size();
        self.first.extend(has_room.then_some(term));
        has_room || self.rest.insert(term)
    }
}

/// The constraints that a formula is plainly a conjunction of: all of them, or the first few.
pub(super) fn conjuncts(formulas: &Formulas, id: FormulaId) -> impl Iterator<Item = &Formula> {
    const MOST_VISITS: usize = 64;
    let mut pending: SmallVec<[FormulaId; 8]> = SmallVec::from_slice(&[id]);
    let visits = std::iter::from_fn(move || {
        let formula = formulas.get(pending.pop()?);
        if matches!(formula, Formula::All(_) | Formula::Quiet(_) | Formula::Alias(_)) {
            pending.extend(formula.operands().iter().rev().take(MOST_VISITS).copied());
        }
        Some(formula)
    });
    visits.take(MOST_VISITS)
}

/// A list that holds every string that meets the formula.
pub(super) fn listed_strings(formulas: &Formulas, id: FormulaId) -> Option<&Arc<[Key]>> {
    conjuncts(formulas, id).find_map(|formula| match formula {
        Formula::Strings(strings) => Some(strings),
        _ => None,
    })
}

/// Sets of one number each that hold every number that meets the formula.
pub(super) fn listed_numbers(formulas: &Formulas, id: FormulaId) -> Option<&[NumberSet]> {
    conjuncts(formulas, id).find_map(|formula| match formula {
        Formula::Numbers(sets) if sets.first()?.only_member().is_some() => Some(&sets[..]),
        _ => None,
    })
}
