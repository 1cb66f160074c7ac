//! Turns a term about an object into a claim about facts, as simple as the object's shape allows.
//!
//! `if: {"properties": {"kind": {"const": "card"}}}, then: {"required": ["number"]}` becomes
//! "`kind` is there and is not `"card"`, or `number` is there". If the shape already requires
//! `number`, the claim folds to `true` and costs nothing.

use hashbrown::HashMap;

use super::Compiler;
use super::object::ObjectShape;
use super::term::{Term, listed_strings};
use crate::base::error::Result;
use crate::language::formula::{Formula, FormulaId, Key, TypeSet};
use crate::recognizer::json::plan::Claim;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Fact<'a> {
    Has(&'a Key),
    /// The key is there, and its value does not meet the formula.
    Fails(&'a Key, FormulaId),
    /// Some member fails this pattern of a `Members` formula or, past the last, its `additional`.
    OtherFails(FormulaId, usize),
    /// Some key does not meet the formula.
    BadName(FormulaId),
    AtLeast(u32),
}

/// Numbers the facts of all of a schema's conditions.
#[derive(Default)]
pub(super) struct Facts<'a> {
    list: Vec<Fact<'a>>,
    ids: HashMap<Fact<'a>, u32>,
}

impl<'a> Facts<'a> {
    pub fn get(&self, id: u32) -> Fact<'a> {
        self.list[id as usize]
    }

    fn id_of(&mut self, fact: Fact<'a>) -> u32 {
        *self.ids.entry(fact).or_insert_with(|| {
            self.list.push(fact);
            self.list.len() as u32 - 1
        })
    }
}

impl Compiler<'_> {
    pub fn claim(&mut self, shape: &ObjectShape, term: Term) -> Result<Claim> {
        let suspect = std::mem::replace(&mut self.suspect, term.formula);
        // Testing subschemas for emptiness is dear, and one constant or key usually settles the matter.
        let mut claim = Claimer { compiler: self, shape, expands: false }.claim(term)?;
        if claim.as_constant().is_none() && self.outlines.of(term).has_members {
            claim = Claimer { compiler: self, shape, expands: true }.claim(term)?;
        }
        self.suspect = suspect;
        Ok(claim)
    }
}

struct Claimer<'a, 'c> {
    compiler: &'c mut Compiler<'a>,
    shape: &'c ObjectShape,
    /// Whether it may expand subschemas to simplify the claim.
    expands: bool,
}

/// Builds a conjunction or a disjunction, and folds the constants in it.
struct Junction {
    /// The constant that decides it: `true` for a disjunction.
    decisive: bool,
    parts: Option<Vec<Claim>>,
}

impl Junction {
    fn new(is_any: bool) -> Self {
        Self { decisive: is_any, parts: Some(Vec::new()) }
    }

    /// Makes a part only if the result is still open.
    fn add(&mut self, part: impl FnOnce() -> Result<Claim>) -> Result<()> {
        let Some(parts) = &mut self.parts else { return Ok(()) };
        let part = part()?;
        match part.as_constant() {
            Some(value) if value == self.decisive => self.parts = None,
            Some(_) => {}
            None => parts.push(part),
        }
        Ok(())
    }

    fn finish(self) -> Claim {
        match self.parts {
            None => Claim::constant(self.decisive),
            Some(mut parts) if parts.len() == 1 => parts.swap_remove(0),
            Some(parts) if self.decisive => Claim::Any(parts),
            Some(parts) => Claim::All(parts),
        }
    }
}

impl<'a> Claimer<'a, '_> {
    fn claim(&mut self, term: Term) -> Result<Claim> {
        self.compiler.work.spend(1)?;
        let term = term.unwrapped(self.compiler.formulas);
        let outline = self.compiler.outlines.of(term);
        if outline.must.contains(TypeSet::OBJECT) || !outline.may.contains(TypeSet::OBJECT) {
            return Ok(Claim::constant(outline.must.contains(TypeSet::OBJECT)));
        }
        let (formula, fails) = (self.compiler.formulas.get(term.formula), term.is_negated);
        // By De Morgan, a negated conjunction is a disjunction of negated parts.
        let mut junction = Junction::new(fails != matches!(formula, Formula::Any(_)));
        self.compiler.depth += 1;
        match formula {
            Formula::All(operands) | Formula::Any(operands) => {
                for &operand in operands {
                    junction.add(|| self.claim(term.with(operand)))?;
                }
            }
            Formula::One(operands) if !outline.has_unknown => {
                junction.add(|| self.one(operands, !fails))?
            }
            Formula::Required(keys) => {
                keys.iter().try_for_each(|key| junction.add(|| self.has(key, !fails)))?;
            }
            Formula::Members { properties, patterns, additional } => {
                let others = patterns.iter().map(|&(_, value)| value).chain(*additional);
                for (part, value) in others.enumerate().filter(|&(_, it)| it != FormulaId::TRUE) {
                    junction.add(|| self.other_fails(term.formula, part, value, fails))?;
                }
                for (key, value) in properties.iter().filter(|(_, it)| *it != FormulaId::TRUE) {
                    junction.add(|| self.fails(key, *value, fails))?;
                }
            }
            Formula::MemberCount(count) => {
                junction.add(|| Ok(self.at_least(count.min, !fails)))?;
                if let Some(beyond) = count.max.checked_add(1) {
                    junction.add(|| Ok(self.at_least(beyond, fails)))?;
                }
            }
            &Formula::Names(names) => {
                junction.add(|| Ok(self.fact(Fact::BadName(names), fails)))?
            }
            _ => junction.add(|| Ok(Claim::constant(true)))?,
        }
        self.compiler.depth -= 1;
        Ok(junction.finish())
    }

    fn one(&mut self, operands: &[FormulaId], wanted: bool) -> Result<Claim> {
        let mut parts = Vec::new();
        for &operand in operands {
            parts.push(self.claim(Term::quiet(operand))?);
        }
        parts.retain(|part| part.as_constant() != Some(false));
        let held = parts.iter().filter(|part| part.as_constant().is_some()).count();
        Ok(match held > 1 || held == parts.len() {
            true => Claim::constant((held == 1) == wanted),
            false => Claim::One(parts, wanted),
        })
    }

    fn fact(&mut self, fact: Fact<'a>, wanted: bool) -> Claim {
        Claim::Fact(self.compiler.facts.id_of(fact), wanted)
    }

    fn at_least(&mut self, count: u32, wanted: bool) -> Claim {
        match self.shape.count {
            own if own.min >= count => Claim::constant(wanted),
            own if own.max < count => Claim::constant(!wanted),
            _ => self.fact(Fact::AtLeast(count), wanted),
        }
    }

    fn has(&mut self, key: &'a Key, wanted: bool) -> Result<Claim> {
        let mut compared = 0;
        let is_required = self.compiler.required_keys(self.shape).any(|other| {
            compared += 1;
            other == key
        });
        self.compiler.work.spend(1 + compared / 32)?;
        if is_required {
            return Ok(Claim::constant(wanted));
        }
        let terms = self.compiler.value_terms(self.shape, key)?;
        Ok(match terms.iter().any(|term| term.formula == FormulaId::FALSE) {
            true => Claim::constant(!wanted),
            false => self.fact(Fact::Has(key), wanted),
        })
    }

    fn fails(&mut self, key: &'a Key, formula: FormulaId, wanted: bool) -> Result<Claim> {
        let terms = self.compiler.value_terms(self.shape, key)?;
        if terms.iter().any(|term| term.formula == formula || term.formula == FormulaId::FALSE) {
            return Ok(Claim::constant(!wanted));
        }
        // If no allowed value meets the formula, then having the key is the same as failing it.
        let with = |term| terms.iter().copied().chain([term]);
        if formula == FormulaId::FALSE
            || terms.iter().any(|term| self.are_disjoint(term.formula, formula))
            || self.expands && self.compiler.is_empty(with(Term::quiet(formula)))?
        {
            return self.has(key, wanted);
        }
        if self.expands && self.compiler.is_empty(with(Term::failing(formula)))? {
            return Ok(Claim::constant(!wanted));
        }
        Ok(self.fact(Fact::Fails(key, formula), wanted))
    }

    /// Whether types or constants plainly keep any value from meeting both.
    fn are_disjoint(&mut self, first: FormulaId, second: FormulaId) -> bool {
        let [a, b] = [first, second].map(|id| self.compiler.outlines.of(Term::new(id)).may);
        match (a & b, [first, second].map(|id| listed_strings(self.compiler.formulas, id))) {
            (TypeSet::STRING, [Some(a), Some(b)]) if a.len() <= 64 => {
                a.iter().all(|text| b.binary_search(text).is_err())
            }
            (shared, _) => shared.is_empty(),
        }
    }

    fn other_fails(
        &mut self,
        members: FormulaId,
        part: usize,
        value: FormulaId,
        wanted: bool,
    ) -> Result<Claim> {
        for key in self.compiler.required_keys(self.shape).filter(|_| value == FormulaId::FALSE) {
            if self.compiler.test_of_other(members, part, key)?.is_some() {
                return Ok(Claim::constant(wanted));
            }
        }
        Ok(self.fact(Fact::OtherFails(members, part), wanted))
    }
}

impl Compiler<'_> {
    /// The formula that the value under `key` must meet for a [`Fact::OtherFails`] to stay false.
    pub fn test_of_other(
        &mut self,
        members: FormulaId,
        part: usize,
        key: &str,
    ) -> Result<Option<FormulaId>> {
        self.work.spend(1)?;
        let Formula::Members { patterns, additional, .. } = self.formulas.get(members) else {
            return Ok(None);
        };
        if let Some((pattern, value)) = patterns.get(part) {
            return Ok(self.matches(pattern, key)?.then_some(*value));
        }
        let mut is_covered = self.properties.get(members, key).is_some();
        for (pattern, _) in patterns {
            is_covered = is_covered || self.matches(pattern, key)?;
        }
        Ok(additional.filter(|_| !is_covered))
    }
}
