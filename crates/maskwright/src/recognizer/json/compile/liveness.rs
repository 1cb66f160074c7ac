//! Removes every cell and rule that has no value, so that no output can enter one.
//!
//! A recursive schema has a value only if it has a finite one, so this takes a least fixed point.

use super::Compiler;
use super::variety::Ration;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::formula::{Count, TypeSet};
use crate::recognizer::json::plan::{NEVER, Prices};
use crate::recognizer::json::rules::{ArrayRule, NOTHING, NodeId, Repeats, RuleId};

/// With so many facts, a condition may be too hard for a step to decide.
const MANY_FACTS: usize = 100;

impl Compiler<'_> {
    pub fn remove_dead_ends(&mut self) -> Result<()> {
        let mut rations = Vec::new();
        // Too few distinct values can leave a unique array with none, and so on upwards.
        loop {
            rations.extend(self.rules.arrays[rations.len()..].iter().map(Ration::new));
            self.check_repeats()?;
            self.prune()?;
            if !self.ration_unique_items(&mut rations)? {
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
            if facts >= MANY_FACTS && self.rules.node(rule.node).objects.contains(&id) {
                self.blame(rule.node);
                let (rule, mut step) = (self.rules.object(id), Work::for_step(&limits));
                rule.offers(&rule.start(), 0, &mut step)?;
                self.work.spend(limits.step_work - step.left())?;
            }
        }
        Ok(())
    }

    fn prune(&mut self) -> Result<()> {
        let containers = TypeSet::ARRAY | TypeSet::OBJECT;
        let scalars = self
            .rules
            .nodes
            .iter()
            .map(|node| if containers.contains(node.types) { NEVER } else { 0 });
        let prices = Prices { nodes: scalars.collect(), ..Prices::default() }
            .settle(&self.rules, self.work)?;
        for (id, rule) in self.rules.arrays.iter_mut().enumerate() {
            rule.positions
                .iter_mut()
                .for_each(|cells| cells.retain(|cell| prices.node(cell.node) != NEVER));
            if let Some(dead) = rule.positions.iter().position(|cells| cells.is_empty()) {
                if rule.repeats == Repeats::Required && dead > 1 && prices.arrays[id] == NEVER {
                    let node = rule.node;
                    return Err(self.cannot_repeat(node));
                }
                rule.count.max = rule.count.max.min(dead as u32);
            }
        }
        for rule in &mut self.rules.objects {
            for member in &mut rule.members {
                member.cells.retain(|cell| prices.node(cell.node) != NEVER);
            }
            if let Some(condition) = &mut rule.condition {
                condition.find_providers(&rule.members);
            }
        }
        for node in &mut self.rules.nodes {
            node.arrays.retain(|rule| prices.arrays[*rule as usize] != NEVER);
            node.objects.retain(|rule| prices.objects[*rule as usize] != NEVER);
            for (rules, own_type) in
                [(&node.arrays, TypeSet::ARRAY), (&node.objects, TypeSet::OBJECT)]
            {
                node.types = if rules.is_empty() { node.types & !own_type } else { node.types };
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
            Some(rule) => Err(self.cannot_repeat(rule.node)),
            None => Ok(()),
        }
    }

    fn cannot_repeat(&mut self, node: NodeId) -> Error {
        self.blame(node);
        Error::new(
            ErrorKind::Unsupported,
            "a negated `uniqueItems` cannot be enforced on an array of limited length",
        )
        .with_help("take `uniqueItems` out of the `not`, `if` or `oneOf`, or use lenient mode")
    }

    pub fn note_needs(&mut self) {
        for rule in &self.rules.objects {
            let required = rule.members.iter().filter(|member| member.is_required);
            self.needs.extend(
                required.filter_map(|member| Some((rule.node, member.cells.first()?.node))),
            );
        }
    }

    /// The innermost node without a value that the root cannot do without.
    pub fn first_dead_end(&self) -> NodeId {
        let mut path = vec![self.rules.root];
        while path.len() < 32 {
            let is_dead = |id: &NodeId| *id != NOTHING && self.rules.node(*id).types.is_empty();
            let mut needs = self.needs.iter().filter(|need| Some(&need.0) == path.last());
            match needs.find(|need| is_dead(&need.1) && !path.contains(&need.1)) {
                Some(need) => path.push(need.1),
                None => break,
            }
        }
        path[path.len() - 1]
    }
}
