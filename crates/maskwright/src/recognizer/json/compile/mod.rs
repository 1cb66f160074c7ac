//! Compiles a schema's formula to [`Rules`].
//!
//! A value set is a conjunction of [`Term`]s. *Expanding* it splits it, type by type, into shapes,
//! which have no `anyOf` or `not` left. *Building* it turns each shape into a rule, whose members
//! and items are value sets in their turn. For example,
//! `{"maxLength": 3, "anyOf": [{"type": "string"}, {"items": {"type": "null"}}]}` expands to one
//! shape of strings and one of arrays, among others, and the array's rule wants the set of `null`.
//!
//! | Type | Its shape | Its rule is made in |
//! |---|---|---|
//! | number | `NumberSet`, in [`shape`] | `language::number` |
//! | string | [`text`] | [`lexemes`] |
//! | array | [`array`](mod@array) | the same, and [`reserve_items`] for `uniqueItems` |
//! | object | [`object`] | [`members`], and [`key_conditions`] for negations and dependencies |
//!
//! A keyword that needs a new kind of `Formula` gets an arm in its shape's `constrain`, and one in
//! [`outline`]. [`liveness`] then removes whatever has no value. All of it is done at once and under
//! one work limit, so that no step of an output can meet a surprise.

mod array;
mod count_values;
mod key_conditions;
mod lexemes;
mod liveness;
mod members;
mod object;
mod outline;
mod reserve_items;
mod set_table;
mod shape;
mod term;
mod text;

use smallvec::{SmallVec, smallvec};

use self::array::ArrayShape;
use self::key_conditions::Facts;
use self::lexemes::Lexemes;
use self::liveness::Requirements;
use self::object::{ObjectShape, PropertyIndex};
use self::outline::Outlines;
use self::set_table::SetTable;
use self::shape::Shapes;
use self::term::{Term, Terms};
use self::text::TextShape;
use super::alternatives::check_alternatives;
use super::rules::{Case, Cases, LexemeId, NOTHING, RuleId, Rules, ValueSet, ValueSetId};
use crate::JsonSchemaOptions;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::formula::{FormulaId, Formulas, TypeSet};
use crate::language::number::{NumberRule, NumberSet};

/// A test for emptiness that would recurse deeper than this assumes that there is a value.
const DEEPEST_TEST: usize = 96;

/// An error, and the formula that most likely caused it.
pub(super) struct Refusal {
    pub error: Error,
    pub suspect: FormulaId,
}

pub(super) fn compile(
    formulas: &Formulas,
    root: FormulaId,
    options: &JsonSchemaOptions,
    work: &mut Work,
) -> std::result::Result<Rules, Refusal> {
    let mut compiler = Compiler {
        formulas,
        options,
        work,
        rules: Rules::default(),
        sets: SetTable::new(),
        outlines: Outlines::new(formulas),
        lexemes: Lexemes::new(options.limits),
        properties: PropertyIndex::new(formulas),
        facts: Facts::default(),
        depth: 0,
        is_narrowed: false,
        suspect: root,
    };
    match compiler.compile(root) {
        Ok(()) => Ok(compiler.into_rules()),
        Err(error) => Err(Refusal { error, suspect: compiler.suspect }),
    }
}

/// Expanding a set asks whether others are empty, which expands those. So the shapes of all types
/// call each other through this, while each table keeps its own data to itself.
struct Compiler<'a> {
    formulas: &'a Formulas,
    options: &'a JsonSchemaOptions,
    work: &'a mut Work,
    /// What has been built. A set that only served a test for emptiness stays blank.
    rules: Rules,
    sets: SetTable,
    outlines: Outlines<'a>,
    lexemes: Lexemes,
    properties: PropertyIndex<'a>,
    facts: Facts<'a>,
    /// Roughly how deep the recursion is.
    depth: usize,
    /// Whether the expansion under way has used an approximation that leaves out valid values.
    is_narrowed: bool,
    /// The formula to name in an error.
    suspect: FormulaId,
}

/// A set of values, as a union of shapes for each type.
struct Expansion {
    types: TypeSet,
    numbers: Shapes<NumberSet>,
    strings: Shapes<TextShape>,
    arrays: Shapes<ArrayShape>,
    objects: Shapes<ObjectShape>,
}

/// The values that meet a term have an effect on their container.
#[derive(Clone, Copy)]
struct Test {
    term: Term,
    effect: u32,
}

impl Compiler<'_> {
    fn compile(&mut self, root: FormulaId) -> Result<()> {
        self.rules.root = self.wanted_set([Term::new(root)])?;
        self.build_wanted()?;
        let requirements = Requirements::of(&self.rules);
        self.remove_dead_ends()?;
        if self.rules.value_set(self.rules.root).types.is_empty() {
            self.blame(requirements.innermost_dead_end(&self.rules));
            return Err(Error::new(ErrorKind::Unsatisfiable, "no value satisfies this schema"));
        }
        self.try_hard_conditions()
    }

    fn into_rules(self) -> Rules {
        let mut rules = Rules { lexemes: self.lexemes.into_list(), ..self.rules };
        let strings_of =
            |id| ValueSet { types: TypeSet::STRING, lexemes: smallvec![id], ..ValueSet::empty() };
        rules.value_sets.extend((0..rules.lexemes.len() as LexemeId).map(strings_of));
        rules
    }

    /// A queue and not recursion, since a chain of references may be thousands long.
    fn build_wanted(&mut self) -> Result<()> {
        let suspect = self.suspect;
        while let Some(unbuilt) = self.sets.take_unbuilt() {
            self.rules.value_sets.resize_with(self.sets.len(), ValueSet::empty);
            for id in unbuilt {
                self.blame(id);
                self.rules.value_sets[id as usize] = self.build(id)?;
            }
        }
        self.rules.value_sets.resize_with(self.sets.len(), ValueSet::empty);
        self.suspect = suspect;
        Ok(())
    }

    fn blame(&mut self, set: ValueSetId) {
        let mut formulas = self.sets.terms(set).iter().rev().map(|term| term.formula);
        // `false` is shared by the whole schema, so its place would mislead.
        self.suspect = formulas.find(|&id| id != FormulaId::FALSE).unwrap_or(self.suspect);
    }

    /// The set of the values that meet all the terms. It will be built.
    fn wanted_set(&mut self, terms: impl IntoIterator<Item = Term>) -> Result<ValueSetId> {
        let id = self.sets.id_of(terms, &mut self.outlines, self.work)?;
        self.sets.want(id);
        Ok(id)
    }

    /// Whether a quick look proves that no value meets the terms. `false` proves nothing: it only
    /// leaves the matter to [`liveness`].
    fn is_empty(&mut self, terms: impl IntoIterator<Item = Term>) -> Result<bool> {
        let id = self.sets.id_of(terms, &mut self.outlines, self.work)?;
        if let Some(known) = self.sets.is_empty(id) {
            return Ok(known);
        }
        if self.depth > DEEPEST_TEST {
            return Ok(id == NOTHING);
        }
        self.sets.start_test(id);
        let was_narrowed = std::mem::take(&mut self.is_narrowed);
        self.depth += 4;
        let expansion = self.expand(id)?;
        self.depth -= 4;
        // If a format was approximated, the values that it left out may still be there.
        let is_narrowed = std::mem::replace(&mut self.is_narrowed, was_narrowed);
        let is_empty = expansion.types.is_empty() && !is_narrowed;
        self.sets.finish_test(id, is_empty, expansion);
        Ok(is_empty)
    }

    /// Whether a quick look proves that no value is in both sets.
    fn share_no_value(&mut self, first: ValueSetId, second: ValueSetId) -> Result<bool> {
        let both = [first, second].map(|id| self.sets.terms(id).clone());
        self.is_empty(both.into_iter().flatten())
    }

    fn expand(&mut self, id: ValueSetId) -> Result<Expansion> {
        let terms = self.sets.terms(id).clone();
        let may =
            terms.iter().fold(TypeSet::ALL, |types, &term| types & self.outlines.of(term).may);
        let (numbers, strings) = (self.shapes(&terms, may)?, self.shapes(&terms, may)?);
        let (arrays, objects) = (self.shapes(&terms, may)?, self.shapes(&terms, may)?);
        let mut types = may;
        for (has_no_shape, own) in [
            (numbers.is_empty(), TypeSet::NUMBER),
            (strings.is_empty(), TypeSet::STRING),
            (arrays.is_empty(), TypeSet::ARRAY),
            (objects.is_empty(), TypeSet::OBJECT),
        ] {
            types = if has_no_shape { types & !own } else { types };
        }
        Ok(Expansion { types, numbers, strings, arrays, objects })
    }

    fn build(&mut self, id: ValueSetId) -> Result<ValueSet> {
        let expansion = match self.sets.take_expansion(id) {
            Some(expansion) => expansion,
            None => self.expand(id)?,
        };
        let mut set = ValueSet { types: expansion.types, ..ValueSet::empty() };
        self.work.spend(8 * expansion.numbers.len())?;
        set.number =
            NumberRule::new(expansion.numbers.into_vec(), self.options.max_digits).map(Box::new);
        self.add_strings(&mut set, &expansion.strings)?;
        let numbers = set.number.as_ref().map_or(0, |rule| rule.overlaps());
        let alternatives = numbers.max(expansion.arrays.len()).max(expansion.objects.len());
        check_alternatives(alternatives, set.lexemes.len(), &self.options.limits)?;
        for shape in &expansion.arrays {
            let rule = self.array_rule(id, shape)?;
            set.arrays.push(self.rules.arrays.len() as RuleId);
            self.rules.arrays.push(rule);
        }
        for shape in &expansion.objects {
            let rule = self.object_rule(id, shape)?;
            set.objects.push(self.rules.objects.len() as RuleId);
            self.rules.objects.push(rule);
        }
        Ok(set)
    }

    /// Splits the values that meet `base` by which tests they meet.
    fn cases(&mut self, base: &Terms, tests: &[Test]) -> Result<Cases> {
        struct Part {
            terms: Terms,
            effects: SmallVec<[u32; 2]>,
        }
        let mut parts: SmallVec<[Part; 1]> =
            smallvec![Part { terms: base.clone(), effects: smallvec![] }];
        for &Test { term, effect } in tests {
            for Part { terms, effects } in std::mem::take(&mut parts) {
                self.work.spend(2 + effects.len() / 8)?;
                let with = |term: Term| terms.iter().copied().chain([term]);
                let with_effect = || effects.iter().copied().chain([effect]).collect();
                // A part that lies all on one side is not split, or n tests would always make 2^n.
                if self.is_empty(with(term))? {
                    parts.push(Part { terms, effects });
                } else if self.is_empty(with(term.negation()))? {
                    parts.push(Part { terms, effects: with_effect() });
                } else {
                    parts.push(Part { terms: with(term).collect(), effects: with_effect() });
                    parts.push(Part { terms: with(term.negation()).collect(), effects });
                }
            }
        }
        let mut cases = Cases::new();
        for Part { terms, effects } in parts {
            let values = self.wanted_set(terms)?;
            cases.extend((values != NOTHING).then_some(Case { values, effects }));
        }
        Ok(cases)
    }
}
