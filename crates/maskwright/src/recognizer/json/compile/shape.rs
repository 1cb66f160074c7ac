//! Splits a term, for one JSON type, into a union of shapes: conjunctions without connectives.
//!
//! It starts from the one shape of everything. `allOf` narrows each shape, and `anyOf` copies it
//! for each branch. `oneOf` is `anyOf` with "and none of the others" added to each branch, unless
//! constants show that the branches cannot overlap.

use hashbrown::HashSet;
use smallvec::{SmallVec, smallvec};

use super::Compiler;
use super::term::{Seen, Term, conjuncts, listed_numbers, listed_strings};
use crate::base::error::Result;
use crate::language::formula::{Count, Formula, FormulaId, Key, TypeSet};
use crate::language::number::NumberSet;

/// Past this many, a union is no longer searched for duplicates.
const MOST_COMPARED: usize = 64;

pub(super) type Shapes<S> = SmallVec<[S; 1]>;

/// A conjunction of constraints on the values of one type.
pub(super) trait Shape: Clone + PartialEq {
    const TYPE: TypeSet;

    fn everything() -> Self;

    /// Adds to `out` the parts of `self` that meet a constraint on this type.
    fn constrain(self, term: Term, compiler: &mut Compiler, out: &mut Shapes<Self>) -> Result<()>;

    /// Simplifies the shape. `false` means that it has no value.
    fn settle(&mut self, _compiler: &mut Compiler) -> Result<bool> {
        Ok(true)
    }

    /// Takes a term whole, if that is better than splitting it into `branches`.
    fn absorb(_: &mut Shapes<Self>, _: Term, _branches: usize, _: &mut Compiler) -> Result<bool> {
        Ok(false)
    }
}

impl Compiler<'_> {
    /// The values of one type that meet all the terms.
    pub fn shapes<S: Shape>(&mut self, terms: &[Term], types: TypeSet) -> Result<Shapes<S>> {
        if !types.contains(S::TYPE) {
            return Ok(Shapes::new());
        }
        let shapes = self.conjoin_all(smallvec![S::everything()], terms.iter().copied())?;
        self.settled(shapes)
    }

    pub fn settled<S: Shape>(&mut self, shapes: Shapes<S>) -> Result<Shapes<S>> {
        let mut kept = Shapes::new();
        for mut shape in shapes {
            if shape.settle(self)? && (kept.len() > MOST_COMPARED || !kept.contains(&shape)) {
                kept.push(shape);
            }
        }
        Ok(kept)
    }

    fn conjoin_all<S: Shape>(
        &mut self,
        mut shapes: Shapes<S>,
        terms: impl DoubleEndedIterator<Item = Term>,
    ) -> Result<Shapes<S>> {
        let mut pending: SmallVec<[Term; 8]> = terms.rev().collect();
        // Several paths may lead to one conjunction, and their number can double at each level.
        let mut opened = Seen::default();
        while let Some(term) = pending.pop().filter(|_| !shapes.is_empty()) {
            let term = term.unwrapped(self.formulas);
            match (self.formulas.get(term.formula), term.is_negated) {
                (Formula::All(operands), false) | (Formula::Any(operands), true) => {
                    self.work.spend(1 + operands.len() / 8)?;
                    if opened.insert(term) {
                        pending.extend(operands.iter().rev().map(|&operand| term.with(operand)));
                    }
                }
                _ => shapes = self.conjoin(shapes, term)?,
            }
        }
        Ok(shapes)
    }

    /// The parts of `shapes` that meet `term`.
    pub fn conjoin<S: Shape>(&mut self, mut shapes: Shapes<S>, term: Term) -> Result<Shapes<S>> {
        let term = term.unwrapped(self.formulas);
        let outline = self.outlines.of(term);
        let declares_keys = S::TYPE == TypeSet::OBJECT && outline.has_members && !term.is_quiet;
        if shapes.is_empty() || outline.must.contains(S::TYPE) && !declares_keys {
            return Ok(shapes);
        }
        if !outline.may.contains(S::TYPE) {
            return Ok(Shapes::new());
        }
        self.work.spend(shapes.len())?;
        let formula = self.formulas.get(term.formula);
        let operands = formula.operands().iter().map(|&operand| term.with(operand));
        self.depth += 1;
        let result = match (formula, term.is_negated) {
            (Formula::Unknown, _) => shapes,
            (Formula::All(_), false) | (Formula::Any(_), true) => {
                self.conjoin_all(shapes, operands)?
            }
            (Formula::All(_) | Formula::Any(_) | Formula::One(_), _) => {
                self.branch(shapes, term)?
            }
            _ if S::absorb(&mut shapes, term, 1, self)? => shapes,
            _ => {
                let mut out = Shapes::new();
                shapes.into_iter().try_for_each(|shape| shape.constrain(term, self, &mut out))?;
                out
            }
        };
        self.depth -= 1;
        Ok(result)
    }

    /// [`Compiler::conjoin`] for a choice: an `anyOf`, a `oneOf`, or a negated `allOf`.
    fn branch<S: Shape>(&mut self, mut shapes: Shapes<S>, term: Term) -> Result<Shapes<S>> {
        let formula = self.formulas.get(term.formula);
        let is_one = matches!(formula, Formula::One(_));
        let sign = Term { is_negated: term.is_negated && !is_one, ..term };
        let mut branches: Vec<Term> = formula.operands().iter().map(|&id| sign.with(id)).collect();
        self.work.spend(1 + branches.len() / 8)?;
        branches.retain(|&branch| self.outlines.of(branch).may.contains(S::TYPE));
        if let [only] = branches[..] {
            return self
                .conjoin(shapes, if is_one && term.is_negated { only.negation() } else { only });
        }
        let suspect = std::mem::replace(&mut self.suspect, term.formula);
        if S::absorb(&mut shapes, term, branches.len(), self)? {
            self.suspect = suspect;
            return Ok(shapes);
        }
        let overlaps = is_one && !self.are_apart(&branches, S::TYPE)?;
        let mut union = Shapes::new();
        for shape in shapes {
            let mut parts = Shapes::new();
            if is_one && term.is_negated {
                let none = branches.iter().map(|branch| branch.negation());
                parts = self.conjoin_all(smallvec![shape.clone()], none)?;
            }
            for (index, &branch) in branches.iter().enumerate() {
                self.work.spend(2)?;
                let met = self.conjoin(smallvec![shape.clone()], branch)?;
                // A negated `oneOf` holds where no branch does, which is above, or where two do.
                match (is_one && term.is_negated, overlaps) {
                    (false, false) => parts.extend(met),
                    (false, true) => {
                        let others = branches[..index].iter().chain(&branches[index + 1..]);
                        parts.extend(self.conjoin_all(met, others.map(|other| other.negation()))?);
                    }
                    (true, false) => {}
                    (true, true) => {
                        for &second in &branches[index + 1..] {
                            self.work.spend(2)?;
                            parts.extend(self.conjoin(met.clone(), second)?);
                        }
                    }
                }
            }
            // If one branch takes the whole shape, the others add nothing but declared keys.
            let is_whole = (term.is_quiet || S::TYPE != TypeSet::OBJECT) && parts.contains(&shape);
            if is_whole { union.push(shape) } else { union.extend(parts) }
        }
        let union = self.settled(union)?;
        self.suspect = suspect;
        Ok(union)
    }

    /// Whether constants plainly keep any value of the type from meeting two branches.
    fn are_apart(&mut self, branches: &[Term], own_type: TypeSet) -> Result<bool> {
        let formulas = self.formulas;
        self.work.spend(branches.len())?;
        if own_type == TypeSet::STRING {
            return Ok(are_distinct(branches.iter().map(|b| listed_strings(formulas, b.formula))));
        }
        if own_type == TypeSet::NUMBER {
            let mut seen = HashSet::new();
            for branch in branches {
                let Some(sets) = listed_numbers(formulas, branch.formula) else { return Ok(false) };
                self.work.spend(sets.len())?;
                if !sets.iter().all(|set| seen.insert(set.only_member())) {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        let required = |branch: Term| {
            conjuncts(formulas, branch.formula).flat_map(|formula| match formula {
                Formula::Required(keys) => &keys[..],
                _ => &[],
            })
        };
        // A discriminator: a key that all the branches require, each with constants of its own.
        for key in required(branches[0]).take(16).filter(|_| own_type == TypeSet::OBJECT) {
            self.work.spend(branches.len())?;
            let tags = branches.iter().map(|&branch| {
                let tag = self.tag(branch.formula, key)?;
                required(branch).any(|other| other == key).then_some(tag)
            });
            if are_distinct(tags) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl<'a> Compiler<'a> {
    /// A list that holds every value that the formula allows under `key`.
    fn tag(&mut self, id: FormulaId, key: &Key) -> Option<&'a std::sync::Arc<[Key]>> {
        let formulas = self.formulas;
        conjuncts(formulas, id).find_map(|formula| {
            let Formula::Members { properties, .. } = formula else { return None };
            let &(_, value) = properties.iter().find(|property| property.0 == *key)?;
            let is_string = TypeSet::STRING.contains(self.outlines.of(Term::new(value)).may);
            listed_strings(formulas, value).filter(|_| is_string)
        })
    }
}

fn are_distinct<'a>(mut lists: impl Iterator<Item = Option<&'a std::sync::Arc<[Key]>>>) -> bool {
    let mut seen = HashSet::new();
    lists.all(|list| list.is_some_and(|list| list.iter().all(|string| seen.insert(&**string))))
}

/// The parts of `count` that are inside `bounds`, or if `is_negated`, outside them.
pub(super) fn narrow(count: Count, bounds: Count, is_negated: bool) -> impl Iterator<Item = Count> {
    let below = bounds.min.checked_sub(1).map(|max| Count { min: 0, max });
    let above = bounds.max.checked_add(1).map(|min| Count { min, max: u32::MAX });
    let parts = if is_negated { [below, above] } else { [Some(bounds), None] };
    let within =
        move |part: Count| Count { min: part.min.max(count.min), max: part.max.min(count.max) };
    parts.into_iter().flatten().map(within).filter(|part| part.min <= part.max)
}

impl Shape for NumberSet {
    const TYPE: TypeSet = TypeSet::NUMBER;

    fn everything() -> Self {
        Self::all()
    }

    fn constrain(self, term: Term, compiler: &mut Compiler, out: &mut Shapes<Self>) -> Result<()> {
        let Formula::Numbers(sets) = compiler.formulas.get(term.formula) else { return Ok(()) };
        // PERF: one number against a long `enum` is a search, and not an intersection with each.
        if let (Some(value), [_, _, ..]) = (self.only_member(), &sets[..]) {
            compiler.work.spend(4)?;
            let is_listed = sets.binary_search_by_key(&Some(value), Self::only_member).is_ok();
            out.extend((is_listed != term.is_negated).then_some(self));
            return Ok(());
        }
        if !term.is_negated {
            compiler.work.spend(4 * sets.len())?;
            out.extend(sets.iter().filter_map(|set| self.intersect(set)));
            return Ok(());
        }
        // Only the part above one set can meet the next.
        let mut highest = Some(self);
        for set in sets {
            compiler.work.spend(12)?;
            let Some(whole) = highest.take_if(|part| part.intersect(set).is_some()) else {
                continue;
            };
            let mut parts: Vec<_> = set.complement().iter().map(|it| whole.intersect(it)).collect();
            highest = parts.pop().flatten();
            out.extend(parts.into_iter().flatten());
        }
        out.extend(highest);
        Ok(())
    }
}
