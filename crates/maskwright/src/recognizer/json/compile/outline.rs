//! What can be said of a formula without looking into members or items.
//!
//! `{"minimum": 3}` *may* hold for a value of any type, and *must* hold for every value that is not
//! a number. So the shapes of strings can skip it, and those of its negation are known to be none.

use super::term::Term;
use crate::language::formula::{Formula, FormulaId, Formulas, TypeSet};

#[derive(Clone, Copy)]
pub(super) struct Outline {
    /// The types of which some value may meet it, and those of which every value does.
    pub may: TypeSet,
    pub must: TypeSet,
    /// Whether it is about members' values or names.
    pub has_members: bool,
    /// Whether a part of it was dropped by lenient mode.
    pub has_unknown: bool,
}

pub(super) struct Outlines<'a> {
    formulas: &'a Formulas,
    known: Vec<Option<Outline>>,
}

/// The types that are in so many of some sets.
#[derive(Clone, Copy)]
struct Tally {
    in_all: TypeSet,
    in_some: TypeSet,
    in_several: TypeSet,
}

impl Tally {
    const NO_SETS: Self =
        Self { in_all: TypeSet::ALL, in_some: TypeSet::NONE, in_several: TypeSet::NONE };

    fn add(&mut self, types: TypeSet) {
        self.in_several = self.in_several | self.in_some & types;
        self.in_some = self.in_some | types;
        self.in_all = self.in_all & types;
    }
}

impl<'a> Outlines<'a> {
    pub fn new(formulas: &'a Formulas) -> Self {
        Self { formulas, known: vec![None; formulas.len()] }
    }

    pub fn formulas(&self) -> &'a Formulas {
        self.formulas
    }

    pub fn of(&mut self, term: Term) -> Outline {
        let outline =
            self.known[term.formula.index()].unwrap_or_else(|| self.work_out(term.formula));
        match term.is_negated {
            true => Outline { may: !outline.must, must: !outline.may, ..outline },
            false => outline,
        }
    }

    fn work_out(&mut self, id: FormulaId) -> Outline {
        let formula = self.formulas.get(id);
        let mut has_members = matches!(formula, Formula::Members { .. } | Formula::Names(_));
        let mut has_unknown = matches!(formula, Formula::Unknown);
        let (mut may, mut must) = (Tally::NO_SETS, Tally::NO_SETS);
        for &operand in formula.operands() {
            let outline = self.of(Term::new(operand));
            has_members |= outline.has_members;
            has_unknown |= outline.has_unknown;
            may.add(outline.may);
            must.add(outline.must);
        }
        // A constraint on one type holds for every value of the others.
        let about = |own: TypeSet| (TypeSet::ALL, !own);
        let (may, must) = match formula {
            Formula::All(_) | Formula::Quiet(_) | Formula::Alias(_) => (may.in_all, must.in_all),
            Formula::Any(_) => (may.in_some, must.in_some),
            // It cannot hold where two branches must, and must where one does and no other can.
            Formula::One(_) => (may.in_some & !must.in_several, must.in_some & !may.in_several),
            Formula::Not(_) => (!must.in_all, !may.in_all),
            Formula::Unknown => about(TypeSet::ALL),
            &Formula::Types(types) => (types, types),
            Formula::Numbers(_) => about(TypeSet::NUMBER),
            Formula::Strings(_)
            | Formula::Pattern { .. }
            | Formula::Quote { .. }
            | Formula::Length(_) => about(TypeSet::STRING),
            Formula::Items { .. }
            | Formula::ItemCount(_)
            | Formula::Unique
            | Formula::Contains { .. } => about(TypeSet::ARRAY),
            Formula::Members { .. }
            | Formula::Required(_)
            | Formula::MemberCount(_)
            | Formula::Names(_) => about(TypeSet::OBJECT),
        };
        *self.known[id.index()].insert(Outline { may, must, has_members, has_unknown })
    }
}
