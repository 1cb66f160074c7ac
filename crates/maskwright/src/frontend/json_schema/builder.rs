//! Builds formulas so that equal ones share an id, and checks the shape that others rely on.
//!
//! The connectives fold constants but never flatten, so a formula is no larger than its source.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::base::document::{Location, Source, Value};
use crate::language::formula::{Formula, FormulaId, Formulas, TypeSet};

pub(super) type Operands = SmallVec<[FormulaId; 8]>;

pub(super) struct Builder {
    entries: Vec<(Formula, Location)>,
    /// With each id its hash, so that growing the table reads no formula.
    ids: HashTable<(u64, FormulaId)>,
    hasher: DefaultHashBuilder,
}

impl Builder {
    pub fn new(root: Value<'_>) -> Self {
        let expected = (root.node().end as usize / 8 + 8).min(1024);
        let mut builder = Self {
            entries: Vec::with_capacity(expected),
            ids: HashTable::with_capacity(expected),
            hasher: DefaultHashBuilder::default(),
        };
        builder.add(Formula::All(Box::default()), root);
        builder.add(Formula::Any(Box::default()), root);
        builder
    }

    pub fn add(&mut self, formula: Formula, place: Value<'_>) -> FormulaId {
        let hash = self.hasher.hash_one(&formula);
        let is_same = |&(_, id): &(u64, FormulaId)| self.entries[id.index()].0 == formula;
        if let Some(&(_, id)) = self.ids.find(hash, is_same) {
            return id;
        }
        let id = self.push(formula, place);
        self.ids.insert_unique(hash, (hash, id), |&(hash, _)| hash);
        id
    }

    /// Stands for a formula that is not built yet, until [`tie`](Self::tie) is called.
    pub fn alias(&mut self, place: Value<'_>) -> FormulaId {
        self.push(Formula::Alias(FormulaId::FALSE), place)
    }

    pub fn tie(&mut self, alias: FormulaId, target: FormulaId) {
        self.entries[alias.index()].0 = Formula::Alias(target);
    }

    pub fn all(&mut self, operands: impl Into<Operands>, place: Value<'_>) -> FormulaId {
        self.connect(operands.into(), FormulaId::TRUE, FormulaId::FALSE, Formula::All, place)
    }

    pub fn any(&mut self, operands: impl Into<Operands>, place: Value<'_>) -> FormulaId {
        self.connect(operands.into(), FormulaId::FALSE, FormulaId::TRUE, Formula::Any, place)
    }

    pub fn one(&mut self, mut operands: Operands, place: Value<'_>) -> FormulaId {
        operands.retain(|operand| *operand != FormulaId::FALSE);
        match operands[..] {
            [] => FormulaId::FALSE,
            [only] => only,
            _ => self.add(Formula::One(operands[..].into()), place),
        }
    }

    pub fn not(&mut self, operand: FormulaId, place: Value<'_>) -> FormulaId {
        match (operand, &self.entries[operand.index()].0) {
            (FormulaId::TRUE, _) => FormulaId::FALSE,
            (FormulaId::FALSE, _) => FormulaId::TRUE,
            (_, &Formula::Types(types)) => self.types(!types, place),
            _ => self.add(Formula::Not(operand), place),
        }
    }

    pub fn quiet(&mut self, operand: FormulaId, place: Value<'_>) -> FormulaId {
        match (operand, &self.entries[operand.index()].0) {
            (FormulaId::TRUE | FormulaId::FALSE, _)
            | (_, Formula::Types(_) | Formula::Not(_) | Formula::Quiet(_)) => operand,
            _ => self.add(Formula::Quiet(operand), place),
        }
    }

    pub fn types(&mut self, types: TypeSet, place: Value<'_>) -> FormulaId {
        match types {
            TypeSet::ALL => FormulaId::TRUE,
            TypeSet::NONE => FormulaId::FALSE,
            _ => self.add(Formula::Types(types), place),
        }
    }

    pub fn finish(self, sources: Vec<Source>) -> Formulas {
        Formulas { entries: self.entries, sources }
    }

    fn connect(
        &mut self,
        mut operands: Operands,
        neutral: FormulaId,
        decisive: FormulaId,
        connective: fn(Box<[FormulaId]>) -> Formula,
        place: Value<'_>,
    ) -> FormulaId {
        operands.retain(|operand| *operand != neutral);
        operands.dedup();
        match operands[..] {
            _ if operands.contains(&decisive) => decisive,
            [] => neutral,
            [only] => only,
            _ => self.add(connective(operands[..].into()), place),
        }
    }

    fn push(&mut self, formula: Formula, place: Value<'_>) -> FormulaId {
        self.entries.push((formula, place.location()));
        FormulaId(self.entries.len() as u32 - 1)
    }
}

/// A way in which connectives break what [`Formulas`] promises.
pub(super) enum Flaw {
    /// The formula depends on itself for the same value.
    Cycle(FormulaId),
    TooDeep(FormulaId),
}

/// A formula that is too deep, or else one formula from each cycle of connectives.
pub(super) fn flaws(formulas: &Formulas, nesting: usize) -> Vec<Flaw> {
    const UNSEEN: u32 = u32::MAX;
    const OPEN: u32 = u32::MAX - 1;
    let mut flaws = Vec::new();
    let mut heights = vec![UNSEEN; formulas.len()];
    let mut path: Vec<(FormulaId, &[FormulaId])> = Vec::new();
    for start in (0..formulas.len() as u32).map(FormulaId) {
        if heights[start.index()] == UNSEEN {
            path.push((start, formulas.get(start).operands()));
        }
        while let Some((id, unvisited)) = path.last_mut() {
            let id = *id;
            heights[id.index()] = OPEN;
            if let Some(&next) = unvisited.split_off_first() {
                if heights[next.index()] == UNSEEN {
                    path.push((next, formulas.get(next).operands()));
                }
                continue;
            }
            let operands = formulas.get(id).operands().iter();
            heights[id.index()] = match operands.map(|operand| heights[operand.index()]).max() {
                None => 0,
                Some(OPEN) => {
                    flaws.push(Flaw::Cycle(id));
                    0
                }
                Some(height) if height as usize >= nesting => return vec![Flaw::TooDeep(id)],
                Some(height) => height + 1,
            };
            path.pop();
        }
    }
    flaws
}
