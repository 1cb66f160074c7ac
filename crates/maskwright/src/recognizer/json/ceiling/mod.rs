//! Upper bounds, found by arithmetic alone, on the tokens in a state's ending.
//!
//! A state's *bound* covers its own ending, and its *ceiling* that of any state one token away.
//! While they are below the tokens that are left, a budget needs no ending written. Required
//! keys are counted in tokens, and anything else at one token a byte.

mod pieces;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use self::pieces::{
    array_costs, key_bytes, object_costs, required_keys, scalar_ceiling, whole_values, widest,
};
use super::Schema;
use super::costs::OUT_OF_REACH;
use super::masks::Reach;
use super::rules::{ArrayRule, Cell, Node, ObjectRule, Repeats, Rules};
use super::state::{Frame, Kind, Mode, State, Thread};
use crate::Vocabulary;
use crate::base::error::Result;
use crate::recognizer::budget::Budget;

pub(super) struct Ceilings {
    values: Vec<ValueCosts>,
    arrays: Vec<RuleCosts>,
    objects: Vec<RuleCosts>,
    reach: Reach,
}

/// The most tokens that finish a value of one node.
#[derive(Clone, Copy, Default)]
struct ValueCosts {
    /// From its start.
    whole: u64,
    /// From anywhere inside a scalar.
    scalar: u64,
    /// From anywhere that one token can lead to from its start.
    opened: u64,
}

#[derive(Default)]
struct RuleCosts {
    /// Each required member, or each item up to the fewest allowed.
    required: Vec<(u32, u64)>,
    item: u64,
    /// The closing bracket, and whatever a condition or a count may call for.
    fixed: u64,
    /// How many keys or items in `fixed` may have to steer clear of earlier ones.
    fresh: u64,
    /// What starting another member or item can add: if it opens no container, and if it does.
    started: u64,
    opened: u64,
    /// What one step away from a twin can add.
    swerve: u64,
}

/// For one frame, with those around it.
#[derive(Clone, Copy, Default)]
pub(super) struct FrameCosts {
    /// What closes them after the current value.
    closing: u32,
    /// What it may take for the current items to differ from their twins.
    detour: u32,
    /// What starting another key can add.
    key: u32,
    /// The ceiling for the tokens that go on past the current value.
    beyond: u32,
}

impl Ceilings {
    pub fn new(schema: &Schema, reach: Reach, vocabulary: &Vocabulary) -> Result<Self> {
        let (rules, counter) = (&schema.rules, &mut Budget::new(vocabulary, 0));
        let keys: Vec<_> = rules.objects.iter().map(|rule| required_keys(rule, counter)).collect();
        let values = rules.nodes.iter().zip(whole_values(schema, &keys)?).map(|(node, whole)| {
            let scalar = scalar_ceiling(rules, node);
            ValueCosts { whole, scalar, opened: whole.max(scalar) }
        });
        let values: Vec<_> = values.collect();
        let arrays = rules.arrays.iter().map(|rule| array_costs(rule, &values)).collect();
        let objects = rules.objects.iter().zip(keys);
        let objects =
            objects.map(|(rule, keys)| object_costs(rules, rule, keys, &values)).collect();
        let mut ceilings = Self { values, arrays, objects, reach };
        ceilings.start_members(rules);
        ceilings.arrays.iter_mut().chain(&mut ceilings.objects).for_each(|r| r.started = r.opened);
        ceilings.find_swerves(rules);
        for _ in 0..reach.brackets {
            ceilings.open_values(rules);
            ceilings.start_members(rules);
        }
        Ok(ceilings)
    }

    fn start_members(&mut self, rules: &Rules) {
        let opened = |cells: &[Cell]| widest(cells, &self.values, |value| value.opened);
        for (costs, rule) in self.arrays.iter_mut().zip(&rules.arrays) {
            costs.opened = 1 + rule.positions.iter().map(|cells| opened(cells)).max().unwrap_or(0);
        }
        for (costs, rule) in self.objects.iter_mut().zip(&rules.objects) {
            let mut required = costs.required.iter().peekable();
            let members = (0..).zip(&rule.members).filter(|entry| !entry.1.cells.is_empty());
            let added = members.map(|(index, member)| {
                let counted = required.next_if(|entry| entry.0 == index).map_or(0, |entry| entry.1);
                (key_bytes(rules, rule, index) + opened(&member.cells)).saturating_sub(counted)
            });
            costs.opened = added.max().unwrap_or(0);
        }
    }

    /// An item can differ from a twin by one more member, or another value, at any depth.
    fn find_swerves(&mut self, rules: &Rules) {
        let started = self.arrays.iter().chain(&self.objects).map(|costs| costs.started);
        let anywhere = started.chain(self.values.iter().map(|v| v.opened)).max().unwrap_or(0);
        let is_container = |node: &Node| !node.arrays.is_empty() || !node.objects.is_empty();
        for (costs, rule) in self.arrays.iter_mut().zip(&rules.arrays) {
            let mut cells = rule.positions.iter().flatten();
            costs.swerve = match rule.repeats {
                Repeats::Free => 0,
                _ if cells.any(|cell| is_container(rules.node(cell.node))) => anywhere,
                _ => costs.started,
            };
        }
    }

    /// Allows for one more opening bracket in a token.
    fn open_values(&mut self, rules: &Rules) {
        for (id, node) in rules.nodes.iter().enumerate() {
            let arrays = node.arrays.iter().map(|&id| {
                let (rule, costs) = (rules.array(id), &self.arrays[id as usize]);
                let detour = costs.item_detour(0, 0);
                costs.closing_array(rule, 0, detour) + detour + costs.opened
            });
            let objects = node.objects.iter().map(|&id| {
                let costs = &self.objects[id as usize];
                let required: u64 = costs.required.iter().map(|entry| entry.1).sum();
                let detour = self.key_detour(rules.object(id), costs, 0);
                required + costs.fixed + (costs.fresh + 1) * detour + costs.opened
            });
            let opened = arrays.chain(objects).fold(self.values[id].opened, u64::max);
            self.values[id].opened = opened.min(OUT_OF_REACH);
        }
    }

    /// The most tokens that it takes a key to become unlike the used ones.
    fn key_detour(&self, rule: &ObjectRule, costs: &RuleCosts, longest_used: u32) -> u64 {
        let detour = u64::from(longest_used) + self.reach.bytes + costs.fresh;
        if rule.regions.is_empty() { 0 } else { detour.min(OUT_OF_REACH) }
    }

    #[inline]
    pub fn bound(&self, rules: &Rules, state: &State) -> Option<usize> {
        let costs = self.of_frame(rules, &state.frame);
        let unfinished = match state.mode {
            Mode::Opened | Mode::After => 0,
            Mode::Comma | Mode::Key(_) => costs.key.into(),
            Mode::Colon | Mode::Value => 1 + self.current(state, |value| value.whole),
            _ => self.current(state, |value| value.scalar),
        };
        within_reach(u64::from(costs.closing + costs.detour) + unfinished)
    }

    #[inline]
    pub fn ceiling(&self, rules: &Rules, state: &State) -> Option<usize> {
        let costs = self.of_frame(rules, &state.frame);
        let unfinished = match state.mode {
            Mode::Opened | Mode::After | Mode::Comma | Mode::Key(_) => 0,
            Mode::Colon | Mode::Value => 1 + self.current(state, |value| value.opened),
            _ => self.current(state, |value| value.scalar),
        };
        within_reach(
            (u64::from(costs.closing + costs.detour) + unfinished).max(costs.beyond.into()),
        )
    }

    #[inline]
    fn current(&self, state: &State, by: impl Fn(&ValueCosts) -> u64) -> u64 {
        let values = state.frame.threads.iter().map(|thread| &self.values[thread.value as usize]);
        values.map(by).max().unwrap_or(0)
    }

    #[inline]
    fn of_frame(&self, rules: &Rules, frame: &Frame) -> FrameCosts {
        frame.memo.costs.get().copied().unwrap_or_else(|| self.work_out(rules, frame))
    }

    fn work_out(&self, rules: &Rules, frame: &Frame) -> FrameCosts {
        let frames = std::iter::successors(Some(frame), |frame| frame.parent.as_deref());
        let unknown: SmallVec<[&Frame; 4]> =
            frames.take_while(|frame| frame.memo.costs.get().is_none()).collect();
        let known = unknown.last().and_then(|frame| frame.parent.as_ref()?.memo.costs.get());
        unknown.iter().rev().fold(known.copied().unwrap_or_default(), |outer, frame| {
            *frame.memo.costs.get_or_init(|| self.inside(rules, frame, outer))
        })
    }

    fn inside(&self, rules: &Rules, frame: &Frame, outer: FrameCosts) -> FrameCosts {
        let mut most = [0; 4];
        for thread in frame.threads.iter().filter(|_| frame.kind != Kind::Root) {
            let own = self.of_thread(rules, frame, thread);
            most = std::array::from_fn(|index| most[index].max(own[index]));
        }
        let [closing, detour, started, opened] = most.map(|tokens| tokens.min(OUT_OF_REACH) as u32);
        let capped = |tokens: u32| tokens.min(OUT_OF_REACH as u32);
        let has_twins = frame.record.as_ref().is_some_and(|record| !record.agreeing.is_empty());
        let closing = capped(outer.closing + closing);
        let detour = capped(detour + if has_twins { outer.detour } else { 0 });
        let beyond = capped(closing + detour + opened).max(outer.beyond);
        FrameCosts { closing, detour, key: started, beyond }
    }

    /// A thread's own closing tokens and detour, and what a started and an opened member add.
    fn of_thread(&self, rules: &Rules, frame: &Frame, thread: &Thread) -> [u64; 4] {
        if frame.kind == Kind::Array {
            let (rule, costs) = (rules.array(thread.rule), &self.arrays[thread.rule as usize]);
            let largest = frame.record.as_ref().map_or(0, |record| record.largest as u64);
            let detour = costs.item_detour(frame.count, largest);
            return [costs.closing_array(rule, frame.count, detour), detour, 0, costs.opened];
        }
        let (rule, costs) = (rules.object(thread.rule), &self.objects[thread.rule as usize]);
        let detour = self.key_detour(rule, costs, frame.longest_other_key);
        let mut closing = costs.fixed + costs.fresh * detour;
        if rule.lacks_required(&thread.progress) {
            let unwritten = |entry: &&(u32, u64)| rule.is_unwritten(&thread.progress, entry.0);
            closing += costs.required.iter().filter(unwritten).map(|entry| entry.1).sum::<u64>();
        }
        [closing, 0, costs.started + detour, costs.opened + detour]
    }
}

impl RuleCosts {
    /// Each swerve leaves a twin behind, and all but the last follow one.
    fn item_detour(&self, twins: u32, largest: u64) -> u64 {
        let followed = (u64::from(twins) * self.swerve).min(largest);
        (followed + (2 + self.fresh) * self.swerve).min(OUT_OF_REACH)
    }

    fn closing_array(&self, rule: &ArrayRule, count: u32, detour: u64) -> u64 {
        let lacking = u64::from(rule.count.min.saturating_sub(count)).min(OUT_OF_REACH);
        self.fixed + lacking * self.item + (lacking + self.fresh) * detour
    }
}

fn within_reach(tokens: u64) -> Option<usize> {
    (tokens < OUT_OF_REACH).then_some(tokens as usize)
}
