//! Removes every case and rule that has no value, so that no output can enter one.
//!
//! A recursive schema has a value only if it has a finite one, so this takes a least fixed point.
//! A list whose `next` is required and is always another list has none.

use super::Compiler;
use super::reserve_items::Reservation;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::formula::{Count, TypeSet};
use crate::recognizer::json::plan::{NEVER, Prices};
use crate::recognizer::json::rules::{ArrayRule, NOTHING, Repeats, RuleId, Rules, ValueSetId};

/// With so many facts, a condition may be too hard for a step to decide.
const MANY_FACTS: usize = 100;

impl Compiler<'_> {
    pub fn remove_dead_ends(&mut self) -> Result<()> {
        let mut reservations = Vec::new();
        // Too few distinct values can leave a unique array with none, and so on upwards.
        loop {
            reservations
                .extend(self.rules.arrays[reservations.len()..].iter().map(Reservation::new));
            self.check_repeats()?;
            self.prune()?;
            if !self.reserve_unique_items(&mut reservations)? {
                return Ok(());
            }
            self.build_wanted()?;
        }
    }

    /// Takes the first step in each object with a large condition, so that one which no output
    /// could get through is refused now, with its place.
    pub fn try_hard_conditions(&mut self) -> Result<()> {
        let limits = self.options.limits;
        for id in 0..self.rules.objects.len() as RuleId {
            let rule = self.rules.object(id);
            let facts = rule.condition.as_ref().map_or(0, |condition| condition.providers.len());
            if facts >= MANY_FACTS && self.rules.value_set(rule.owner).objects.contains(&id) {
                self.blame(rule.owner);
                let (rule, mut step) = (self.rules.object(id), Work::for_step(&limits));
                rule.viable_members(&rule.start(), 0, &mut step)?;
                self.work.spend(limits.step_work - step.left())?;
            }
        }
        Ok(())
    }

    fn prune(&mut self) -> Result<()> {
        let containers = TypeSet::ARRAY | TypeSet::OBJECT;
        let scalars = self
            .rules
            .value_sets
            .iter()
            .map(|set| if containers.contains(set.types) { NEVER } else { 0 });
        let prices = Prices { value_sets: scalars.collect(), ..Prices::default() }
            .with_containers(&self.rules, self.work)?;
        for (id, rule) in self.rules.arrays.iter_mut().enumerate() {
            // An array must end before any position that has no value.
            rule.positions
                .iter_mut()
                .for_each(|cases| cases.retain(|case| prices.of(case.values) != NEVER));
            if let Some(dead) = rule.positions.iter().position(|cases| cases.is_empty()) {
                if rule.repeats == Repeats::Required && dead > 1 && prices.arrays[id] == NEVER {
                    let set = rule.owner;
                    return Err(self.cannot_repeat(set));
                }
                rule.count.max = rule.count.max.min(dead as u32);
            }
        }
        for rule in &mut self.rules.objects {
            for member in &mut rule.members {
                member.cases.retain(|case| prices.of(case.values) != NEVER);
            }
            if let Some(condition) = &mut rule.condition {
                condition.find_providers(&rule.members);
            }
        }
        for set in &mut self.rules.value_sets {
            set.arrays.retain(|rule| prices.arrays[*rule as usize] != NEVER);
            set.objects.retain(|rule| prices.objects[*rule as usize] != NEVER);
            for (rules, own_type) in
                [(&set.arrays, TypeSet::ARRAY), (&set.objects, TypeSet::OBJECT)]
            {
                set.types = if rules.is_empty() { set.types & !own_type } else { set.types };
            }
        }
        Ok(())
    }

    /// An array that must repeat an item is kept live by always having room for two more.
    fn check_repeats(&mut self) -> Result<()> {
        let is_bounded = |rule: &&ArrayRule| {
            let mut bounds = rule.counters.iter().chain([&rule.count]);
            rule.repeats == Repeats::Required && bounds.any(|count| count.max != Count::ANY.max)
        };
        match self.rules.arrays.iter().find(is_bounded) {
            Some(rule) => Err(self.cannot_repeat(rule.owner)),
            None => Ok(()),
        }
    }

    fn cannot_repeat(&mut self, set: ValueSetId) -> Error {
        self.blame(set);
        Error::new(
            ErrorKind::Unsupported,
            "a negated `uniqueItems` cannot be enforced on an array of limited length",
        )
        .with_help("take `uniqueItems` out of the `not`, `if` or `oneOf`, or use lenient mode")
    }
}

/// Which sets an object cannot do without. It is noted before the dead ends are removed, so that an
/// error can say where a contradiction lies.
pub(super) struct Requirements(Vec<Requirement>);

struct Requirement {
    object: ValueSetId,
    member: ValueSetId,
}

impl Requirements {
    pub fn of(rules: &Rules) -> Self {
        let of_rules = rules.objects.iter().flat_map(|rule| {
            let required = rule.members.iter().filter(|member| member.is_required);
            required.filter_map(|it| {
                Some(Requirement { object: rule.owner, member: it.cases.first()?.values })
            })
        });
        Self(of_rules.collect())
    }

    /// The innermost set without a value that the root cannot do without.
    pub fn innermost_dead_end(&self, rules: &Rules) -> ValueSetId {
        const DEEPEST: usize = 32;
        let mut path = vec![rules.root];
        while path.len() < DEEPEST {
            let is_dead = |id: ValueSetId| id != NOTHING && rules.value_set(id).types.is_empty();
            let mut own = self.0.iter().filter(|it| Some(&it.object) == path.last());
            match own.find(|it| is_dead(it.member) && !path.contains(&it.member)) {
                Some(requirement) => path.push(requirement.member),
                None => break,
            }
        }
        path[path.len() - 1]
    }
}
