//! Sets of objects. Negations, and choices that would multiply the shapes, stay whole as conditions.
//!
//! Ten `if`s would make 1,024 shapes. As conditions they leave one shape, and
//! [`key_conditions`](super::key_conditions) turns them into a formula over its keys.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Compiler;
use super::shape::{Shape, Shapes, narrow};
use super::term::{Seen, Term, Terms};
use crate::base::error::Result;
use crate::language::formula::{Count, Formula, FormulaId, Formulas, Key, TypeSet};

/// A union of more shapes than this is not split any further.
const MOST_SHAPES: usize = 512;
/// Nor is one of this many, by a choice as narrow as an `if`: those come in long lists.
const MANY_SHAPES: usize = 8;

#[derive(Clone, PartialEq)]
pub(super) struct ObjectShape {
    /// Its `Members`, `Required` and `Names` constraints.
    pub members: Terms,
    pub required: Terms,
    pub names: Terms,
    pub count: Count,
    pub conditions: Vec<Term>,
    /// The `Members` and `Required` formulas that declare keys, in order.
    pub declaring: SmallVec<[FormulaId; 4]>,
}

impl Shape for ObjectShape {
    const TYPE: TypeSet = TypeSet::OBJECT;

    fn everything() -> Self {
        let (members, required, names) = (Terms::new(), Terms::new(), Terms::new());
        let (conditions, declaring) = (Vec::new(), SmallVec::new());
        Self { members, required, names, count: Count::ANY, conditions, declaring }
    }

    fn constrain(
        mut self,
        term: Term,
        compiler: &mut Compiler,
        out: &mut Shapes<Self>,
    ) -> Result<()> {
        let formula = compiler.formulas.get(term.formula);
        let (list, entry) = match *formula {
            Formula::Members { .. } => (&mut self.members, term),
            Formula::Required(_) => (&mut self.required, term),
            Formula::Names(names) => (&mut self.names, Term::quiet(names)),
            Formula::MemberCount(bounds) => {
                let counts = narrow(self.count, bounds, false);
                out.extend(counts.map(|count| Self { count, ..self.clone() }));
                return Ok(());
            }
            _ => return Ok(()),
        };
        compiler.work.spend(list.len() / 16)?;
        if !list.contains(&entry) && !list.contains(&Term::new(entry.formula)) {
            list.push(entry);
            self.declaring.extend((!entry.is_quiet).then_some(entry.formula));
        }
        out.push(self);
        Ok(())
    }

    fn settle(&mut self, compiler: &mut Compiler) -> Result<bool> {
        // This is how the branches of a discriminated union are seen to exclude each other.
        if self.members.len() > 1 {
            for key in compiler.required_keys(self) {
                let terms = compiler.value_terms(self, key)?;
                if compiler.is_empty(terms)? {
                    return Ok(false);
                }
            }
        }
        for term in std::mem::take(&mut self.conditions) {
            match compiler.claim(self, term)?.as_constant() {
                Some(true) => {}
                Some(false) => return Ok(false),
                None => self.conditions.push(term),
            }
        }
        Ok(true)
    }

    fn absorb(
        shapes: &mut Shapes<Self>,
        term: Term,
        branches: usize,
        compiler: &mut Compiler,
    ) -> Result<bool> {
        let multiplies = shapes.len() > 1 && shapes.len() * branches > MOST_SHAPES
            || shapes.len() >= MANY_SHAPES && branches <= 3;
        // A choice that is about members is split if it can be, since each branch then has its own
        // keys and order. One that is only about which keys are there never needs to be.
        if !term.is_negated
            && (branches == 1 || compiler.outlines.of(term).has_members && !multiplies)
        {
            return Ok(false);
        }
        let mut declaring = Vec::new();
        compiler.find_declaring(term, &mut Seen::default(), &mut declaring)?;
        for shape in shapes {
            compiler.work.spend(1 + shape.conditions.len() / 32)?;
            if !shape.conditions.contains(&term) {
                shape.conditions.push(term);
                shape.declaring.extend_from_slice(&declaring);
            }
        }
        Ok(true)
    }
}

impl<'a> Compiler<'a> {
    fn find_declaring(
        &mut self,
        term: Term,
        seen: &mut Seen,
        found: &mut Vec<FormulaId>,
    ) -> Result<()> {
        self.work.spend(1)?;
        let term = term.unwrapped(self.formulas);
        match self.formulas.get(term.formula) {
            _ if term.is_quiet || !seen.insert(term) => {}
            Formula::Members { .. } | Formula::Required(_) => found.push(term.formula),
            formula => {
                for &operand in formula.operands() {
                    self.find_declaring(term.with(operand), seen, found)?;
                }
            }
        }
        Ok(())
    }

    pub fn required_keys<'s>(
        &self,
        shape: &'s ObjectShape,
    ) -> impl Iterator<Item = &'a Key> + use<'a, 's> {
        let formulas = self.formulas;
        shape.required.iter().flat_map(move |term| match formulas.get(term.formula) {
            Formula::Required(keys) => &keys[..],
            _ => &[],
        })
    }

    /// What the shape's own constraints ask of the value under `key`.
    pub fn value_terms(&mut self, shape: &ObjectShape, key: &str) -> Result<Terms> {
        let mut terms = Terms::new();
        for &term in &shape.members {
            self.work.spend(1)?;
            let Formula::Members { patterns, additional, .. } = self.formulas.get(term.formula)
            else {
                continue;
            };
            let before = terms.len();
            terms.extend(self.properties.get(term.formula, key).map(|value| term.with(value)));
            for (pattern, value) in patterns {
                terms.extend(self.matches(pattern, key)?.then(|| term.with(*value)));
            }
            terms
                .extend(additional.filter(|_| terms.len() == before).map(|value| term.with(value)));
        }
        Ok(terms)
    }
}

/// Looks up keys in `properties`. A long list gets a hash table when it is first asked.
pub(super) struct PropertyIndex<'a> {
    formulas: &'a Formulas,
    tables: HashMap<FormulaId, HashMap<&'a str, FormulaId>>,
}

impl<'a> PropertyIndex<'a> {
    pub fn new(formulas: &'a Formulas) -> Self {
        Self { formulas, tables: HashMap::new() }
    }

    /// The formula that a `Members` formula lists for `key`.
    pub fn get(&mut self, id: FormulaId, key: &str) -> Option<FormulaId> {
        const MOST_SCANNED: usize = 24;
        let Formula::Members { properties, .. } = self.formulas.get(id) else { return None };
        if properties.len() <= MOST_SCANNED {
            return properties.iter().find(|(own, _)| **own == *key).map(|&(_, value)| value);
        }
        let table = || properties.iter().map(|(key, value)| (&**key, *value)).collect();
        self.tables.entry(id).or_insert_with(table).get(key).copied()
    }
}
