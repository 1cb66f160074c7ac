//! Counts the distinct values of a set, as far as a unique array needs to know.
//!
//! An object with a required Boolean and an optional `null` has 2 × 2 values, so no unique array
//! has five of them. Counting stops at "enough", and nearly every set gets there at once.

use rustc_hash::FxHashMap;

use super::Compiler;
use crate::base::error::Result;
use crate::language::formula::{Count, TypeSet};
use crate::language::number::Numeral;
use crate::recognizer::json::rules::{ArrayRule, Case, ObjectRule, Repeats, RuleId, ValueSetId};

/// How far into nested values the count looks.
const DEEPEST: usize = 12;

/// A lower bound on a number of distinct values.
#[derive(Clone, Copy)]
pub(super) struct ValueCount {
    pub count: u64,
    pub is_exact: bool,
}

impl ValueCount {
    const NONE: Self = Self::exactly(0);
    const ONE: Self = Self::exactly(1);
    const SOME: Self = Self { count: 1, is_exact: false };

    const fn exactly(count: u64) -> Self {
        Self { count, is_exact: true }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            is_exact: self.is_exact && other.is_exact,
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_mul(other.count),
            is_exact: self.is_exact && other.is_exact,
        }
    }

    /// For two sets that may overlap.
    fn or(self, other: Self) -> Self {
        match self.count.min(other.count) {
            0 => self.plus(other),
            _ => Self { count: self.count.max(other.count), is_exact: false },
        }
    }
}

pub(super) struct ValueCounter<'a, 'c> {
    compiler: &'c mut Compiler<'a>,
    /// Counting may stop here.
    enough: u64,
    known: FxHashMap<ValueSetId, ValueCount>,
}

impl<'a, 'c> ValueCounter<'a, 'c> {
    pub fn new(compiler: &'c mut Compiler<'a>, enough: u64) -> Self {
        Self { compiler, enough, known: FxHashMap::default() }
    }

    pub fn count(&mut self, id: ValueSetId, depth: usize) -> Result<ValueCount> {
        if depth > DEEPEST {
            return Ok(ValueCount::SOME);
        }
        if let Some(&known) = self.known.get(&id) {
            return Ok(known);
        }
        self.compiler.work.spend(8)?;
        let set = self.compiler.rules.value_set(id);
        let (arrays, objects) = (set.arrays.clone(), set.objects.clone());
        let mut total = self.scalars(id)?;
        for (rules, is_array) in [(arrays, true), (objects, false)] {
            let mut union = ValueCount::NONE;
            for (index, &rule) in rules.iter().enumerate() {
                if total.plus(union).count >= self.enough {
                    break;
                }
                let mut is_apart = true;
                for &other in &rules[..index] {
                    is_apart = is_apart
                        && match is_array {
                            true => self.are_arrays_apart(rule, other)?,
                            false => self.rules_out(rule, other)? || self.rules_out(other, rule)?,
                        };
                }
                let counted = match is_array {
                    true => self.array(rule, depth + 1)?,
                    false => self.object(rule, depth + 1)?,
                };
                union = if is_apart { union.plus(counted) } else { union.or(counted) };
            }
            total = total.plus(union);
        }
        self.known.insert(id, total);
        Ok(total)
    }

    /// Whether their lengths, or an item that both would have, keep any array from meeting both.
    fn are_arrays_apart(&mut self, first: RuleId, second: RuleId) -> Result<bool> {
        let [a, b] = [first, second].map(|id| self.compiler.rules.array(id));
        let least = a.count.min.max(b.count.min);
        let mut is_apart = least > a.count.max.min(b.count.max);
        for position in 0..least.min(a.prefix_len().max(b.prefix_len()) + 1) {
            let [a, b] = [first, second].map(|id| self.compiler.rules.array(id).cases(position));
            let (a, b) = (a.to_vec(), b.to_vec());
            is_apart = is_apart || self.are_cases_apart(&a, &b)?;
        }
        self.compiler.work.spend(1).map(|()| is_apart)
    }

    /// Whether the first object rule requires a member that the second does not take.
    fn rules_out(&mut self, first: RuleId, second: RuleId) -> Result<bool> {
        for index in 0..self.compiler.rules.object(first).keys.len() as u32 {
            self.compiler.work.spend(2)?;
            let [a, b] = [first, second].map(|id| self.compiler.rules.object(id));
            let (own, others) = match b.named(a.key(index).as_bytes()) {
                _ if !a.member(index).is_required => continue,
                Some(other) => (a.member(index).cases.clone(), b.member(other).cases.clone()),
                None if b.key_classes.is_empty() => return Ok(true),
                None => continue,
            };
            if self.are_cases_apart(&own, &others)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn are_cases_apart(&mut self, first: &[Case], second: &[Case]) -> Result<bool> {
        for (a, b) in first.iter().flat_map(|a| second.iter().map(move |b| (a, b))) {
            if !self.compiler.share_no_value(a.values, b.values)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn scalars(&self, id: ValueSetId) -> Result<ValueCount> {
        let (lexemes, set) = (&self.compiler.lexemes, self.compiler.rules.value_set(id));
        let words = [TypeSet::NULL, TypeSet::TRUE, TypeSet::FALSE]
            .into_iter()
            .filter(|&w| set.types.contains(w));
        let numbers = set
            .number
            .as_ref()
            .map_or(0, |rule| rule.completions(&Numeral::default(), self.enough));
        let mut strings = ValueCount::exactly(set.literals().len() as u64);
        for lexeme in set.lexemes.iter().map(|&id| lexemes.get(id)) {
            strings =
                strings.or(ValueCount::exactly(lexeme.completions(lexeme.start(), self.enough)?));
        }
        Ok(strings.plus(ValueCount::exactly(words.count() as u64 + numbers)))
    }

    /// The cases of one member or position share no value.
    fn cases(&mut self, cases: &[Case], depth: usize) -> Result<ValueCount> {
        cases
            .iter()
            .try_fold(ValueCount::NONE, |sum, case| Ok(sum.plus(self.count(case.values, depth)?)))
    }

    fn array(&mut self, id: RuleId, depth: usize) -> Result<ValueCount> {
        let rule: &ArrayRule = self.compiler.rules.array(id);
        let (count, is_unique) = (rule.count, rule.repeats == Repeats::Forbidden);
        let is_limited = rule.counters.iter().any(|counter| counter.max != Count::ANY.max);
        // It can be as long as one likes.
        if count.max == Count::ANY.max && !is_unique && !is_limited {
            return Ok(ValueCount::exactly(self.enough));
        }
        if rule.counters.iter().any(|counter| counter.min > 0) || is_limited && !is_unique {
            return Ok(ValueCount::SOME);
        }
        // The sum, over its lengths, of the product of the choices at each position.
        let is_exact = !is_unique || rule.prefix_len() == 0;
        let (mut total, mut of_length) = (ValueCount { count: 0, is_exact }, ValueCount::ONE);
        for length in 0..=count.max {
            total = if length >= count.min { total.plus(of_length) } else { total };
            if total.count >= self.enough || of_length.count == 0 || length == count.max {
                break;
            }
            let cases = self.compiler.rules.array(id).cases(length).to_vec();
            self.compiler.work.spend(1)?;
            let mut choices = self.cases(&cases, depth)?;
            if is_unique && choices.count < self.enough {
                choices.count = choices.count.saturating_sub(length.into());
            }
            of_length = of_length.times(choices);
        }
        Ok(ValueCount { count: total.count.max(1), ..total })
    }

    fn object(&mut self, id: RuleId, depth: usize) -> Result<ValueCount> {
        let rule: &ObjectRule = self.compiler.rules.object(id);
        let is_free =
            rule.count.min <= rule.required && rule.count.max as usize >= rule.members.len();
        let facts_matter =
            rule.condition.as_ref().is_some_and(|condition| !condition.thresholds.is_empty());
        let has_room = rule.count.max == Count::ANY.max && !facts_matter;
        let is_exact = is_free && rule.condition.is_none();
        let (mut total, members) = (ValueCount { count: 1, is_exact }, rule.members.len() as u32);
        for index in 0..members {
            let rule = self.compiler.rules.object(id);
            let (member, class) =
                (rule.member(index), rule.class_members().find(|&(it, _)| it == index));
            // A member that bears on the condition counts as if it had one value.
            if member.cases.is_empty() || member.cases.iter().any(|case| !case.effects.is_empty()) {
                continue;
            }
            let (cases, is_required) = (member.cases.clone(), member.is_required);
            let can_vary = is_required || is_exact || has_room && rule.count.min <= rule.required;
            let choices = match class {
                Some((_, lexeme))
                    if has_room || rule.count.max > rule.required && rule.condition.is_none() =>
                {
                    let lexeme = self.compiler.lexemes.get(lexeme);
                    ValueCount {
                        count: lexeme.completions(lexeme.start(), self.enough)?,
                        is_exact: false,
                    }
                }
                None if can_vary => {
                    self.cases(&cases, depth)?.plus(ValueCount::exactly((!is_required).into()))
                }
                _ => ValueCount::SOME,
            };
            total = total.times(choices);
            if total.count >= self.enough {
                break;
            }
        }
        Ok(total)
    }
}
