//! Sets of arrays. `contains`, and a negated `items`, become counters that items raise.
//!
//! `not: {"items": {"type": "null"}}` says that some item is not `null`. That is a counter with a
//! minimum of one, which each item that is not `null` raises.

use smallvec::SmallVec;

use super::shape::{Shape, Shapes, narrow};
use super::term::{Term, Terms};
use super::{Compiler, Test};
use crate::base::error::Result;
use crate::language::formula::{Count, Formula, FormulaId, TypeSet};
use crate::recognizer::json::rules::{ArrayRule, Repeats, ValueSetId};

#[derive(Clone, PartialEq)]
pub(super) struct ArrayShape {
    prefix: Vec<Terms>,
    rest: Terms,
    count: Count,
    counters: Vec<Counter>,
    repeats: Repeats,
}

/// So many of the items from a position on meet a term.
#[derive(Clone, Copy, PartialEq)]
struct Counter {
    from: usize,
    term: Term,
    count: Count,
}

impl ArrayShape {
    fn item(&mut self, position: usize) -> &mut Terms {
        if self.prefix.len() <= position {
            self.prefix.resize(position + 1, self.rest.clone());
        }
        &mut self.prefix[position]
    }

    /// The arrays that have an item at `position`.
    fn reaching(&self, position: usize) -> Option<Self> {
        let count =
            narrow(self.count, Count { min: position as u32 + 1, ..Count::ANY }, false).next()?;
        Some(Self { count, ..self.clone() })
    }

    /// `false` if a quick look proves that no two items can be equal.
    fn may_repeat(&self, compiler: &mut Compiler) -> Result<bool> {
        let positions = self.prefix.iter().chain([&self.rest; 2]).take(self.count.max as usize);
        let mut earlier: Vec<&Terms> = Vec::new();
        for terms in positions {
            if compiler.is_empty(terms.iter().copied())? {
                break;
            }
            for other in &earlier {
                if !compiler.is_empty(terms.iter().chain(*other).copied())? {
                    return Ok(true);
                }
            }
            earlier.push(terms);
        }
        Ok(false)
    }

    fn counting(mut self, counter: Counter) -> Self {
        if !self.counters.contains(&counter) {
            self.counters.push(counter);
        }
        self
    }
}

fn add(terms: &mut Terms, term: Term) {
    if (term.formula != FormulaId::TRUE || term.is_negated) && !terms.contains(&term) {
        terms.push(term);
    }
}

impl Shape for ArrayShape {
    const TYPE: TypeSet = TypeSet::ARRAY;

    fn everything() -> Self {
        let (prefix, counters) = (Vec::new(), Vec::new());
        Self { prefix, rest: Terms::new(), count: Count::ANY, counters, repeats: Repeats::Allowed }
    }

    fn constrain(
        mut self,
        term: Term,
        compiler: &mut Compiler,
        out: &mut Shapes<Self>,
    ) -> Result<()> {
        match compiler.formulas.get(term.formula) {
            Formula::Items { prefix, rest } if !term.is_negated => {
                compiler.work.spend(prefix.len() + self.prefix.len())?;
                for position in 0..prefix.len().max(self.prefix.len()) {
                    add(self.item(position), term.with(*prefix.get(position).unwrap_or(rest)));
                }
                add(&mut self.rest, term.with(*rest));
                out.push(self);
            }
            // Negated: one item of the prefix fails its schema, or some later one does.
            Formula::Items { prefix, rest } => {
                for (position, &item) in prefix.iter().enumerate() {
                    compiler.work.spend(2 + self.prefix.len().max(position))?;
                    if let Some(mut part) =
                        self.reaching(position).filter(|_| item != FormulaId::TRUE)
                    {
                        add(part.item(position), term.with(item));
                        out.push(part);
                    }
                }
                let count = Count { min: 1, ..Count::ANY };
                out.extend(self.reaching(prefix.len()).and_then(|part| match *rest {
                    FormulaId::TRUE => None,
                    FormulaId::FALSE => Some(part),
                    _ => Some(part.counting(Counter {
                        from: prefix.len(),
                        term: term.with(*rest),
                        count,
                    })),
                }));
            }
            &Formula::ItemCount(bounds) => {
                let counts = narrow(self.count, bounds, term.is_negated);
                out.extend(counts.map(|count| Self { count, ..self.clone() }));
            }
            &Formula::Contains { formula, count } => {
                let counted = Term { formula, is_negated: false, ..term };
                let counter =
                    |count| self.clone().counting(Counter { from: 0, term: counted, count });
                out.extend(narrow(Count::ANY, count, term.is_negated).map(counter));
            }
            Formula::Unique => match (self.repeats, term.is_negated) {
                (Repeats::Required, false) | (Repeats::Forbidden, true) => {}
                (_, false) => out.push(Self { repeats: Repeats::Forbidden, ..self }),
                (_, true) => {
                    out.extend(
                        self.reaching(1).map(|part| Self { repeats: Repeats::Required, ..part }),
                    );
                }
            },
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, compiler: &mut Compiler) -> Result<bool> {
        // An item that must be there may have no value, or a counter no item that can raise it.
        let needed = self.prefix.iter().chain([&self.rest]).take(self.count.min as usize);
        for terms in needed.filter(|terms| terms.len() > 1) {
            if compiler.is_empty(terms.iter().copied())? {
                return Ok(false);
            }
        }
        for counter in self.counters.iter().filter(|counter| counter.count.min > 0) {
            let mut is_hopeless = true;
            for terms in self.prefix.iter().skip(counter.from).chain([&self.rest]) {
                is_hopeless = is_hopeless
                    && compiler.is_empty(terms.iter().copied().chain([counter.term]))?;
            }
            if is_hopeless {
                return Ok(false);
            }
        }
        Ok(self.repeats != Repeats::Required || self.may_repeat(compiler)?)
    }
}

impl Compiler<'_> {
    pub fn array_rule(&mut self, owner: ValueSetId, shape: &ArrayShape) -> Result<ArrayRule> {
        // A position needs cases of its own until the prefix is over and every counter has begun.
        let starts = shape.counters.iter().map(|counter| counter.from);
        let distinct = starts.fold(shape.prefix.len(), usize::max).min(shape.count.max as usize);
        let mut positions = SmallVec::new();
        for position in 0..=distinct {
            let counters =
                (0..).zip(&shape.counters).filter(|(_, counter)| counter.from <= position);
            let tests: SmallVec<[_; 2]> =
                counters.map(|(effect, counter)| Test { term: counter.term, effect }).collect();
            positions.push(self.cases(shape.prefix.get(position).unwrap_or(&shape.rest), &tests)?);
        }
        let counters = shape.counters.iter().map(|counter| counter.count).collect();
        Ok(ArrayRule { owner, positions, count: shape.count, counters, repeats: shape.repeats })
    }
}
