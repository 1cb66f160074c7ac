//! Upper bounds, found by arithmetic alone, on the tokens in a state's ending.
//!
//! While the bound is below the tokens that are left, a budget needs no ending written. In
//! `{"tags": ["a`, it adds the most that can finish a string, a token for `]`, the price of each
//! required key that is missing, and a token for `}`. A frame keeps the sum for those around it.
//!
//! A bound must hold for the ending that the writer really writes, which `tests.rs` checks. It may
//! be loose: that only makes the exact count start earlier.

mod parts;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use self::parts::{ArrayBounds, ObjectBounds, ValueBounds};
use super::Catalogue;
use super::prices::OUT_OF_REACH;
use crate::base::error::Result;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::mask::Reach;
use crate::recognizer::json::read::{Candidate, Container, Frame, Mode, Reader, State};
use crate::recognizer::json::rules::Rules;

pub(crate) struct Bounds {
    values: Vec<ValueBounds>,
    arrays: Vec<ArrayBounds>,
    objects: Vec<ObjectBounds>,
    reach: Reach,
}

/// For one frame, with those around it.
#[derive(Clone, Copy, Default)]
pub(crate) struct FrameBounds {
    /// What closes them after the current value.
    closing: u32,
    /// What it may take for the current items to differ from earlier ones.
    detour: u32,
    /// What starting another key can add.
    next_key: u32,
    /// The whole bound after any token that goes on past the current value.
    past_value: u32,
}

/// The same for one candidate, without the frames around it.
#[derive(Default)]
struct CandidateBounds {
    closing: u64,
    detour: u64,
    next_key: u64,
    /// What one token can add that starts another member or item, and opens containers in it.
    next_opened: u64,
}

impl Bounds {
    pub(super) fn new(
        catalogue: &Catalogue,
        reader: &Reader,
        reach: Reach,
        counter: &mut Budget<'_>,
    ) -> Result<Self> {
        let rules = &reader.rules;
        let values = ValueBounds::of_all(catalogue, reader, counter)?;
        let arrays = ArrayBounds::of_all(catalogue, rules, &values);
        let objects = ObjectBounds::of_all(catalogue, rules, &values, counter.vocabulary());
        let mut bounds = Self { values, arrays, objects, reach };
        bounds.start_members(rules);
        bounds.arrays.iter_mut().for_each(|array| array.next_started = array.next_opened);
        bounds.objects.iter_mut().for_each(|object| object.next_started = object.next_opened);
        bounds.find_turns(rules);
        // A token such as `[{"` opens two containers, so this goes as deep as any token does.
        for _ in 0..reach.brackets {
            bounds.open_values(rules);
            bounds.start_members(rules);
        }
        Ok(bounds)
    }

    fn start_members(&mut self, rules: &Rules) {
        self.arrays
            .iter_mut()
            .zip(&rules.arrays)
            .for_each(|(it, rule)| it.start_item(rule, &self.values));
        self.objects
            .iter_mut()
            .zip(&rules.objects)
            .for_each(|(it, rule)| it.start_member(rule, &self.values));
    }

    /// An item can differ from an earlier one by one more member, or another value, at any depth.
    fn find_turns(&mut self, rules: &Rules) {
        let items = self.arrays.iter().map(|array| array.next_started);
        let members = self.objects.iter().map(|object| object.next_started);
        let values = self.values.iter().map(|value| value.after_opening);
        let anywhere = items.chain(members).chain(values).max().unwrap_or(0);
        self.arrays
            .iter_mut()
            .zip(&rules.arrays)
            .for_each(|(it, rule)| it.find_turn(rules, rule, anywhere));
    }

    /// Allows for one more opening bracket in a token.
    fn open_values(&mut self, rules: &Rules) {
        for (id, set) in rules.value_sets.iter().enumerate() {
            let arrays = set.arrays.iter().map(|&id| {
                let array = &self.arrays[id as usize];
                let detour = array.detour(0, 0);
                array.closing(rules.array(id), 0, detour) + detour + array.next_opened
            });
            let objects = set.objects.iter().map(|&id| {
                let object = &self.objects[id as usize];
                let required: u64 = object.required.iter().map(|member| member.tokens).sum();
                let detour = object.detour(rules.object(id), 0, self.reach);
                required + object.closing(detour) + detour + object.next_opened
            });
            let most = arrays.chain(objects).fold(self.values[id].after_opening, u64::max);
            self.values[id].after_opening = most.min(OUT_OF_REACH);
        }
    }

    /// For the state's own ending.
    #[inline]
    pub fn here(&self, rules: &Rules, state: &State) -> Option<usize> {
        let frame = self.of_frame(rules, &state.frame);
        let unfinished = match state.mode {
            Mode::Opened | Mode::AfterValue => 0,
            Mode::BeforeKey | Mode::Key(_) => frame.next_key.into(),
            Mode::BeforeColon | Mode::BeforeValue => 1 + self.of_value(state, |value| value.whole),
            _ => self.of_value(state, |value| value.inside_scalar),
        };
        within_reach(u64::from(frame.closing + frame.detour) + unfinished)
    }

    /// For the ending of every state that is one token away.
    #[inline]
    pub fn after_one_token(&self, rules: &Rules, state: &State) -> Option<usize> {
        let frame = self.of_frame(rules, &state.frame);
        let unfinished = match state.mode {
            Mode::Opened | Mode::AfterValue | Mode::BeforeKey | Mode::Key(_) => 0,
            Mode::BeforeColon | Mode::BeforeValue => {
                1 + self.of_value(state, |it| it.after_opening)
            }
            _ => self.of_value(state, |value| value.inside_scalar),
        };
        let within_value = u64::from(frame.closing + frame.detour) + unfinished;
        within_reach(within_value.max(frame.past_value.into()))
    }

    #[inline]
    fn of_value(&self, state: &State, field: impl Fn(&ValueBounds) -> u64) -> u64 {
        let wanted = state.frame.candidates.iter().map(|it| &self.values[it.values as usize]);
        wanted.map(field).max().unwrap_or(0)
    }

    #[inline]
    fn of_frame(&self, rules: &Rules, frame: &Frame) -> FrameBounds {
        frame.memo.bounds.get().copied().unwrap_or_else(|| self.work_out(rules, frame))
    }

    /// From the outermost frame that has none yet inwards, and not by recursion.
    fn work_out(&self, rules: &Rules, frame: &Frame) -> FrameBounds {
        let unknown: SmallVec<[&Frame; 4]> =
            frame.outwards().take_while(|frame| frame.memo.bounds.get().is_none()).collect();
        let Some(outermost) = unknown.last() else { return self.of_frame(rules, frame) };
        let known = outermost.parent.as_ref().and_then(|parent| parent.memo.bounds.get());
        unknown.iter().rev().fold(known.copied().unwrap_or_default(), |outer, frame| {
            *frame.memo.bounds.get_or_init(|| self.inside(rules, frame, outer))
        })
    }

    fn inside(&self, rules: &Rules, frame: &Frame, outer: FrameBounds) -> FrameBounds {
        let mut most = CandidateBounds::default();
        for candidate in frame.candidates.iter().filter(|_| frame.container != Container::None) {
            let own = self.of_candidate(rules, frame, candidate);
            most = CandidateBounds {
                closing: most.closing.max(own.closing),
                detour: most.detour.max(own.detour),
                next_key: most.next_key.max(own.next_key),
                next_opened: most.next_opened.max(own.next_opened),
            };
        }
        let capped = |tokens: u64| tokens.min(OUT_OF_REACH) as u32;
        // Once this container differs from all earlier ones, so do the items around it.
        let may_repeat = frame.record.as_ref().is_some_and(|record| record.container_may_repeat());
        let closing = u64::from(outer.closing) + most.closing;
        let detour = most.detour + if may_repeat { outer.detour.into() } else { 0 };
        FrameBounds {
            closing: capped(closing),
            detour: capped(detour),
            next_key: capped(most.next_key),
            past_value: capped(closing + detour + most.next_opened).max(outer.past_value),
        }
    }

    fn of_candidate(&self, rules: &Rules, frame: &Frame, candidate: &Candidate) -> CandidateBounds {
        if frame.container == Container::Array {
            let array = &self.arrays[candidate.rule as usize];
            let largest = frame.record.as_ref().map_or(0, |record| record.largest_item());
            let detour = array.detour(frame.count, largest as u64);
            let closing = array.closing(rules.array(candidate.rule), frame.count, detour);
            return CandidateBounds {
                closing,
                detour,
                next_key: 0,
                next_opened: array.next_opened,
            };
        }
        let (rule, object) = (rules.object(candidate.rule), &self.objects[candidate.rule as usize]);
        let detour = object.detour(rule, frame.longest_other_key(), self.reach);
        let mut closing = object.closing(detour);
        if rule.lacks_required(&candidate.progress) {
            let missing = object
                .required
                .iter()
                .filter(|it| rule.is_unwritten(&candidate.progress, it.member));
            closing += missing.map(|member| member.tokens).sum::<u64>();
        }
        CandidateBounds {
            closing,
            detour: 0,
            next_key: object.next_started + detour,
            next_opened: object.next_opened + detour,
        }
    }
}

fn within_reach(tokens: u64) -> Option<usize> {
    (tokens < OUT_OF_REACH).then_some(tokens as usize)
}
