//! Builds an object's rule: its named keys in order, and the classes that the other keys fall in.
//!
//! With `patternProperties` of `^a` and `z$`, there are four classes: the keys that match both, those
//! that match only the first or only the second, and the rest. All the keys of a class meet the same
//! patterns, so their values have the same cases.

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::key_conditions::Fact;
use super::object::ObjectShape;
use super::shape::Shapes;
use super::term::{Term, Terms};
use super::text::TextShape;
use super::{Compiler, Test};
use crate::base::error::Result;
use crate::language::Expr;
use crate::language::formula::{Formula, FormulaId, Key, TypeSet};
use crate::recognizer::json::plan::{Bits, Claim, Condition, Threshold};
use crate::recognizer::json::rules::{Cases, LexemeId, Member, ObjectRule, ValueSetId};
use crate::recognizer::json::spelling::{LastBytes, texts_of};
use crate::{ExtraKeys, KeyOrder};

/// Under a condition, a class with fewer keys than this has each one named, since an output
/// could use them all up before one of them had met the condition.
const SCARCE_KEYS: u64 = 1024;

/// What the keys of one member or class ask of a value, and which facts they bear on.
#[derive(Clone, Default)]
struct Demand {
    terms: Terms,
    /// Each one's effect is a fact.
    tests: SmallVec<[Test; 2]>,
}

impl Demand {
    fn always(&mut self, fact: u32) {
        self.tests.push(Test { term: Term::quiet(FormulaId::TRUE), effect: fact });
    }

    fn unless_it_meets(&mut self, formula: FormulaId, fact: u32) {
        self.tests.push(Test { term: Term::failing(formula), effect: fact });
    }

    fn is_hopeless(&self) -> bool {
        self.terms.iter().any(|term| term.formula == FormulaId::FALSE)
    }
}

#[derive(Clone)]
struct KeyClass {
    keys: TextShape,
    /// The patterns that its keys match.
    patterns: SmallVec<[Expr; 2]>,
    /// The facts about names that its keys make true.
    bad_names: SmallVec<[u32; 2]>,
}

/// Keys in the order of their first appearance.
#[derive(Default)]
struct Named {
    keys: Vec<Key>,
    indices: HashMap<Key, u32>,
}

impl Named {
    fn add(&mut self, key: &Key) -> u32 {
        *self.indices.entry(key.clone()).or_insert_with(|| {
            self.keys.push(key.clone());
            self.keys.len() as u32 - 1
        })
    }
}

/// One object rule in the making.
struct ObjectBuilder<'a, 'c> {
    compiler: &'c mut Compiler<'a>,
    shape: &'c ObjectShape,
    facts: Vec<Fact<'a>>,
    named: Named,
    /// If `extra_keys` closes the object, the patterns whose keys it still takes.
    closed_but_for: Option<Vec<&'a Expr>>,
    is_open: bool,
}

impl Compiler<'_> {
    pub fn object_rule(&mut self, owner: ValueSetId, shape: &ObjectShape) -> Result<ObjectRule> {
        let mut claims = Vec::new();
        for &term in &shape.conditions {
            claims.push(self.claim(shape, term)?);
        }
        // The facts that are left are numbered from 0, since each is a bit of the object's progress.
        let (mut claim, mut facts, mut numbers) = (Claim::All(claims), Vec::new(), HashMap::new());
        claim.rename_facts(&mut |id| {
            *numbers.entry(id).or_insert_with(|| {
                facts.push(self.facts.get(id));
                facts.len() as u32 - 1
            })
        });
        // A test of names that is only approximate leaves some keys on neither side.
        let facts_name_keys = facts.iter().any(|fact| matches!(fact, Fact::BadName(_)));
        let builder = ObjectBuilder {
            compiler: self,
            shape,
            facts,
            named: Named::default(),
            closed_but_for: None,
            is_open: shape.names.is_empty() && !facts_name_keys,
        };
        builder.build(owner, claim)
    }
}

impl<'a> ObjectBuilder<'a, '_> {
    fn build(mut self, owner: ValueSetId, claim: Claim) -> Result<ObjectRule> {
        let declared = self.name_keys();
        let required: Vec<u32> =
            self.compiler.required_keys(self.shape).map(|key| self.named.add(key)).collect();
        let expected = required.iter().fold(declared, |most, index| most.max(index + 1));
        self.name_other_keys();
        let (classes, class_cases): (SmallVec<_>, Vec<_>) = self.classes()?.into_iter().unzip();
        let named_cases = self.named_cases(expected)?;
        let member = |cases| Member { cases, is_required: false, next_required: None, rank: 0 };
        let mut members: Vec<Member> =
            named_cases.into_iter().chain(class_cases).map(member).collect();
        required.iter().for_each(|&index| members[index as usize].is_required = true);

        let order = self.compiler.options.key_order;
        let (ordered, mut next_required) =
            (if order == KeyOrder::Any { 0 } else { declared }, None);
        for (index, member) in members.iter_mut().enumerate().take(ordered as usize).rev() {
            next_required = member.is_required.then_some(index as u32).or(next_required);
            member.next_required = next_required;
        }
        let condition =
            (claim.as_constant() != Some(true)).then(|| self.condition(claim, &members));
        let keys = self.named.keys;
        let mut sorted: Vec<u32> = (0..keys.len() as u32).collect();
        sorted.sort_unstable_by_key(|&index| &*keys[index as usize]);
        (0..).zip(&sorted).for_each(|(rank, &index)| members[index as usize].rank = rank);
        let rule = ObjectRule {
            owner,
            is_open: self.is_open && self.closed_but_for.is_none() && !classes.is_empty(),
            key_last_bytes: keys
                .iter()
                .fold(LastBytes::default(), |all, key| all | key.as_bytes().into()),
            keys,
            sorted,
            key_classes: classes,
            required: members.iter().filter(|member| member.is_required).count() as u32,
            members,
            order,
            ordered,
            expected,
            first_keys: Bits::default(),
            count: self.shape.count,
            condition,
        };
        Ok(ObjectRule { first_keys: rule.due_keys_at_start(), ..rule })
    }

    fn condition(&self, claim: Claim, members: &[Member]) -> Box<Condition> {
        let counts = self.facts.iter().zip(0..).filter_map(|(fact, id)| match *fact {
            Fact::AtLeast(count) => Some(Threshold { count, fact: id }),
            _ => None,
        });
        let mut thresholds: Vec<_> = counts.collect();
        thresholds.sort_unstable();
        let mut condition =
            Condition { claim, providers: vec![Vec::new(); self.facts.len()], thresholds };
        condition.find_providers(members);
        Box::new(condition)
    }

    /// Names the declared keys, and counts them.
    fn name_keys(&mut self) -> u32 {
        let formulas = self.compiler.formulas;
        let (mut has_properties, mut is_silent, mut open) = (false, true, Vec::new());
        for &id in &self.shape.declaring {
            if let Formula::Members { properties, patterns, additional } = formulas.get(id) {
                self.named.indices.reserve(properties.len());
                properties.iter().for_each(|(key, _)| _ = self.named.add(key));
                has_properties |= !properties.is_empty() || patterns.is_empty();
                is_silent &= additional.is_none();
                open.extend(patterns.iter().map(|(pattern, _)| pattern));
            }
        }
        for &id in &self.shape.declaring {
            if let Formula::Required(keys) = formulas.get(id) {
                keys.iter().for_each(|key| _ = self.named.add(key));
            }
        }
        let forbids = self.compiler.options.extra_keys == ExtraKeys::Forbid;
        self.closed_but_for = (forbids && has_properties && is_silent).then_some(open);
        self.named.keys.len() as u32
    }

    /// Names the keys that no class could stand for.
    fn name_other_keys(&mut self) {
        let mut lists: SmallVec<[FormulaId; 4]> = SmallVec::new();
        let undeclared = self.shape.members.iter().filter(|term| term.is_quiet);
        lists.extend(undeclared.map(|term| term.formula));
        for fact in &self.facts {
            match *fact {
                Fact::Has(key) | Fact::Fails(key, _) => _ = self.named.add(key),
                Fact::OtherFails(members, _) => lists.push(members),
                Fact::BadName(_) | Fact::AtLeast(_) => {}
            }
        }
        for id in lists {
            if let Formula::Members { properties, .. } = self.compiler.formulas.get(id) {
                properties.iter().for_each(|(key, _)| _ = self.named.add(key));
            }
        }
    }

    /// The keys from `expected` on are neither declared nor required.
    fn named_cases(&mut self, expected: u32) -> Result<Vec<Cases>> {
        let mut demands = vec![Demand::default(); self.named.keys.len()];
        self.compiler.work.spend(4 * demands.len())?;
        let mut general = Vec::new();
        for (id, &fact) in (0..).zip(&self.facts) {
            match fact {
                Fact::Has(key) => demands[self.named.indices[key] as usize].always(id),
                Fact::Fails(key, formula) => {
                    demands[self.named.indices[key] as usize].unless_it_meets(formula, id);
                }
                _ => general.push((id, fact)),
            }
        }
        let mut all = Vec::with_capacity(demands.len());
        for ((index, key), mut demand) in (0..).zip(&self.named.keys).zip(demands) {
            let compiler = &mut *self.compiler;
            let mut is_allowed = index < expected || self.closed_but_for.is_none();
            for pattern in self.closed_but_for.iter().flatten() {
                is_allowed = is_allowed || compiler.matches(pattern, key)?;
            }
            if !is_allowed || !compiler.is_name(key, &self.shape.names)? {
                all.push(Cases::new());
                continue;
            }
            demand.terms = compiler.value_terms(self.shape, key)?;
            for &(id, fact) in &general {
                match fact {
                    Fact::OtherFails(members, part) => {
                        let test = compiler.test_of_other(members, part, key)?;
                        test.into_iter().for_each(|formula| demand.unless_it_meets(formula, id));
                    }
                    Fact::BadName(names) if compiler.is_name(key, &[Term::failing(names)])? => {
                        demand.always(id)
                    }
                    _ => {}
                }
            }
            all.push(compiler.cases(&demand.terms, &demand.tests)?);
        }
        Ok(all)
    }

    /// The classes that allow a key. One with only a few keys has them named instead.
    fn classes(&mut self) -> Result<Vec<(LexemeId, Cases)>> {
        let (mut found, mut finite) = (Vec::new(), Vec::new());
        for class in self.partition()? {
            let demand = self.class_demand(&class);
            match class.keys {
                _ if demand.is_hopeless() => self.is_open = false,
                TextShape::Listed(keys) => keys.iter().for_each(|key| _ = self.named.add(key)),
                TextShape::Matched(language) => {
                    match self.compiler.lexemes.id_of(&language, self.compiler.work)? {
                        Some(id) if self.compiler.lexemes.get(id).is_endless() => {
                            found.push((id, demand))
                        }
                        Some(id) if !self.name_if_scarce(id)? => finite.push((language, demand)),
                        _ => {}
                    }
                }
            }
        }
        // Where keys may run out they are counted, and the named ones must not count.
        for (language, demand) in finite {
            let mut overlap = Vec::new();
            for key in &self.named.keys {
                overlap.extend(
                    self.compiler
                        .lexemes
                        .contains(&language, key, self.compiler.work)?
                        .then_some(key),
                );
            }
            let language = language.and(Expr::not(Expr::literals(overlap)));
            found.extend(
                self.compiler.lexemes.id_of(&language, self.compiler.work)?.map(|id| (id, demand)),
            );
        }
        let cases = |(id, demand): (_, Demand)| {
            Ok((id, self.compiler.cases(&demand.terms, &demand.tests)?))
        };
        found.into_iter().map(cases).collect()
    }

    /// Names all the keys of a class if `minProperties` or a condition could use them up.
    fn name_if_scarce(&mut self, id: LexemeId) -> Result<bool> {
        let needed =
            u64::from(self.shape.count.min) + if self.facts.is_empty() { 0 } else { SCARCE_KEYS };
        let (lexeme, cap) = (self.compiler.lexemes.get(id), needed + self.named.keys.len() as u64);
        if needed == 0 || lexeme.completions(lexeme.start(), cap)? >= cap {
            return Ok(false);
        }
        texts_of(lexeme, self.compiler.work)?.iter().for_each(|key| _ = self.named.add(key));
        Ok(true)
    }

    /// Splits the keys by each pattern and each test of names.
    fn partition(&mut self) -> Result<Vec<KeyClass>> {
        let (formulas, compiler) = (self.compiler.formulas, &mut *self.compiler);
        let own = self.shape.members.iter().map(|term| (term.formula, true));
        let tested = self.facts.iter().filter_map(|fact| match *fact {
            Fact::OtherFails(members, _) => Some((members, false)),
            _ => None,
        });
        let mut patterns: Vec<&Expr> = self.closed_but_for.clone().unwrap_or_default();
        for (id, is_own) in own.chain(tested) {
            if let Formula::Members { patterns: list, additional, .. } = formulas.get(id) {
                if is_own && list.is_empty() && *additional == Some(FormulaId::FALSE) {
                    return Ok(Vec::new());
                }
                for (pattern, _) in list {
                    compiler.work.spend(patterns.len() / 8)?;
                    patterns.extend((!patterns.contains(&pattern)).then_some(pattern));
                }
            }
        }
        let whole = compiler.shapes::<TextShape>(&self.shape.names, TypeSet::STRING)?;
        let class = |keys| KeyClass { keys, patterns: SmallVec::new(), bad_names: SmallVec::new() };
        let mut classes: Vec<KeyClass> = whole.into_iter().map(class).collect();
        for pattern in patterns {
            classes = split(classes, |class, wanted| {
                let part = compiler.with_pattern(class.keys.clone(), pattern, wanted)?;
                class.patterns.extend(wanted.then(|| pattern.clone()));
                compiler.settled(part.into_iter().collect())
            })?;
        }
        for (id, fact) in (0..).zip(&self.facts) {
            let &Fact::BadName(names) = fact else { continue };
            classes = split(classes, |class, is_bad| {
                let term = if is_bad { Term::failing(names) } else { Term::quiet(names) };
                let parts = compiler.conjoin(smallvec![class.keys.clone()], term)?;
                class.bad_names.extend(is_bad.then_some(id));
                compiler.settled(parts)
            })?;
        }
        if let Some(open) = &self.closed_but_for {
            classes.retain(|class| open.iter().any(|pattern| class.patterns.contains(pattern)));
        }
        Ok(classes)
    }

    fn class_demand(&self, class: &KeyClass) -> Demand {
        // The formulas of a `Members` that apply to the class, each with its place there.
        let applying = |id: FormulaId| {
            let mut found: SmallVec<[(usize, FormulaId); 2]> = SmallVec::new();
            if let Formula::Members { patterns, additional, .. } = self.compiler.formulas.get(id) {
                let matching = patterns
                    .iter()
                    .enumerate()
                    .filter(|(_, (pattern, _))| class.patterns.contains(pattern));
                found.extend(matching.map(|(part, &(_, value))| (part, value)));
                found.extend(
                    additional.filter(|_| found.is_empty()).map(|value| (patterns.len(), value)),
                );
            }
            found
        };
        let mut demand = Demand::default();
        for &term in &self.shape.members {
            demand
                .terms
                .extend(applying(term.formula).into_iter().map(|(_, value)| term.with(value)));
        }
        for (id, fact) in (0..).zip(&self.facts) {
            if let Fact::OtherFails(members, part) = *fact {
                let test = applying(members).into_iter().find(|&(own, _)| own == part);
                test.into_iter().for_each(|(_, value)| demand.unless_it_meets(value, id));
            }
        }
        class.bad_names.iter().for_each(|&id| demand.always(id));
        demand
    }
}

/// Splits each class in two. `side` gives the keys on one side, and notes the side in the class.
fn split(
    classes: Vec<KeyClass>,
    mut side: impl FnMut(&mut KeyClass, bool) -> Result<Shapes<TextShape>>,
) -> Result<Vec<KeyClass>> {
    let mut parts = Vec::new();
    for whole in classes {
        let (mut inside, mut outside) = (whole.clone(), whole);
        let keys_inside = side(&mut inside, true)?;
        let keys_outside = side(&mut outside, false)?;
        for (class, keys) in [(inside, keys_inside), (outside, keys_outside)] {
            parts.extend(keys.into_iter().map(|keys| KeyClass { keys, ..class.clone() }));
        }
    }
    Ok(parts)
}

impl Compiler<'_> {
    fn is_name(&mut self, key: &Key, terms: &[Term]) -> Result<bool> {
        if terms.is_empty() {
            return Ok(true);
        }
        let only: Shapes<TextShape> = smallvec![TextShape::Listed([key.clone()].into())];
        let left = terms.iter().try_fold(only, |shapes, &term| self.conjoin(shapes, term))?;
        Ok(!left.is_empty())
    }
}
