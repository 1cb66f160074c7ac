//! Terms, which are formulas with a sign, and what can be said of one without exploring it.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Compiler;
use crate::language::formula::{Formula, FormulaId, Formulas, Key, TypeSet};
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
    pub fn loud(formula: FormulaId) -> Self {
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

/// What a formula's connectives and constraints show, without looking into members or items.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    /// The types of which some value may meet it, and those of which every value does.
    pub may: TypeSet,
    pub must: TypeSet,
    /// Whether it is about members' values or names.
    pub has_members: bool,
    pub has_unknown: bool,
}

impl Compiler<'_> {
    pub fn outline(&mut self, term: Term) -> Outline {
        let outline = match self.outlines[term.formula.index()] {
            Some(outline) => outline,
            None => self.draw_outline(term.formula),
        };
        match term.is_negated {
            true => Outline { may: !outline.must, must: !outline.may, ..outline },
            false => outline,
        }
    }

    fn draw_outline(&mut self, id: FormulaId) -> Outline {
        let formula = self.formulas.get(id);
        let (mut has_members, mut has_unknown) = (false, false);
        // For each type: do all operands allow it, does one, and do two.
        let mut tallies = [(TypeSet::ALL, TypeSet::NONE, TypeSet::NONE); 2];
        for &operand in formula.operands() {
            let outline = self.outline(Term::loud(operand));
            has_members |= outline.has_members;
            has_unknown |= outline.has_unknown;
            for (tally, types) in tallies.iter_mut().zip([outline.may, outline.must]) {
                *tally = (tally.0 & types, tally.1 | types, tally.2 | tally.1 & types);
            }
        }
        let [may, must] = tallies;
        let about = |own: TypeSet| (TypeSet::ALL, !own);
        let (may, must) = match formula {
            Formula::All(_) | Formula::Quiet(_) | Formula::Alias(_) => (may.0, must.0),
            Formula::Any(_) => (may.1, must.1),
            Formula::One(_) => (may.1 & !must.2, must.1 & !may.2),
            Formula::Not(_) => (!must.0, !may.0),
            Formula::Unknown => about(TypeSet::ALL),
            &Formula::Types(types) => (types, types),
            Formula::Numbers(_) => about(TypeSet::NUMBER),
            Formula::Strings(_) | Formula::Pattern { .. } | Formula::Length(_) => {
                about(TypeSet::STRING)
            }
            Formula::Items { .. }
            | Formula::ItemCount(_)
            | Formula::Unique
            | Formula::Contains { .. } => about(TypeSet::ARRAY),
            Formula::Members { .. }
            | Formula::Required(_)
            | Formula::MemberCount(_)
            | Formula::Names(_) => about(TypeSet::OBJECT),
        };
        has_members |= matches!(formula, Formula::Members { .. } | Formula::Names(_));
        has_unknown |= matches!(formula, Formula::Unknown);
        *self.outlines[id.index()].insert(Outline { may, must, has_members, has_unknown })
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
