//! Makes sure that a unique array which must have several items can find that many.
//!
//! Take a unique array of at least two items, whose first is any of `1` and `2` and whose others
//! can only be `1`. It must not start with `1`. So a case with only a few values gets a counter that
//! its items raise, capped at their number, and an ordinary plan then leaves room for the rest. Such
//! a *scarce set* must share no value with another position's cases, so cases that do are split.

use super::count_values::ValueCounter;
use super::term::{Term, Terms};
use super::{Compiler, Test};
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::formula::Count;
use crate::recognizer::json::rules::{ArrayRule, Case, Cases, Repeats, RuleId, ValueSetId};

/// How far this has come for one array rule. It is repeated until nothing changes, since an array
/// that turns out to have no value leaves fewer for those around it.
pub(super) struct Reservation {
    /// How many counters the rule had from its schema. Those of scarce sets come after them.
    stated: usize,
    is_separated: bool,
}

impl Reservation {
    pub fn new(rule: &ArrayRule) -> Self {
        Self { stated: rule.counters.len(), is_separated: false }
    }
}

struct ScarceSet {
    id: ValueSetId,
    size: u32,
}

fn position_among(scarce: &[ScarceSet], id: ValueSetId) -> Option<usize> {
    scarce.binary_search_by_key(&id, |set| set.id).ok()
}

impl Compiler<'_> {
    /// Says whether a rule changed, which may leave new sets to be built.
    pub fn reserve_unique_items(&mut self, reservations: &mut [Reservation]) -> Result<bool> {
        let mut is_changed = false;
        for (id, reservation) in reservations.iter_mut().enumerate() {
            let (rule, stated) = (&self.rules.arrays[id], reservation.stated);
            // The most items that the array can be made to have, by `contains` or by `minItems`.
            let counted: u64 =
                rule.counters[..stated].iter().map(|count| u64::from(count.min)).sum();
            let past_prefix = if counted > 0 { counted + u64::from(rule.prefix_len()) } else { 0 };
            let most_forced = past_prefix.max(rule.count.min.into());
            let is_live = self.rules.value_set(rule.owner).arrays.contains(&(id as RuleId));
            if rule.repeats != Repeats::Forbidden || most_forced < 2 || !is_live {
                continue;
            }
            self.blame(rule.owner);
            let scarce = self.scarce_sets(id, most_forced)?;
            if !reservation.is_separated && self.overlaps(id, &scarce)? {
                set_counters(&mut self.rules.arrays[id], stated, &[]);
                self.separate_cases(id)?;
                reservation.is_separated = true;
                // The other arrays may hold this one, and cannot be counted until it is rebuilt.
                return Ok(true);
            }
            is_changed |= set_counters(&mut self.rules.arrays[id], stated, &scarce);
        }
        Ok(is_changed)
    }

    /// The sets among an array's cases that have fewer than `enough` values, by ascending id.
    fn scarce_sets(&mut self, id: usize, enough: u64) -> Result<Vec<ScarceSet>> {
        let cases = self.rules.arrays[id].positions.iter().flatten();
        let mut sets: Vec<ValueSetId> = cases.map(|case| case.values).collect();
        sets.sort_unstable();
        sets.dedup();
        let (mut counter, mut scarce) = (ValueCounter::new(self, enough), Vec::new());
        for id in sets {
            match counter.count(id, 0)? {
                values if values.count >= enough => {}
                values if values.is_exact => {
                    scarce.push(ScarceSet { id, size: values.count as u32 })
                }
                _ => return Err(cannot_count()),
            }
        }
        Ok(scarce)
    }

    /// Whether a scarce set may share a value with another set at another position.
    fn overlaps(&mut self, id: usize, scarce: &[ScarceSet]) -> Result<bool> {
        let positions = self.rules.arrays[id].positions.iter().enumerate();
        let placed =
            positions.flat_map(|(at, cases)| cases.iter().map(move |case| (at, case.values)));
        let placed: Vec<(usize, ValueSetId)> = placed.collect();
        for &(position, set) in
            placed.iter().filter(|&&(_, set)| position_among(scarce, set).is_some())
        {
            self.work.spend(placed.len() / 16)?;
            for &(other_position, other) in &placed {
                if other_position != position && other != set && !self.share_no_value(set, other)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Splits an array's cases by each other's terms, so that any two are the same or disjoint.
    fn separate_cases(&mut self, id: usize) -> Result<()> {
        let positions = std::mem::take(&mut self.rules.arrays[id].positions);
        // One test for each formula. Its effect is only its own index.
        let mut tests: Vec<Test> = Vec::new();
        for case in positions.iter().flatten() {
            for term in self.sets.terms(case.values).clone() {
                self.work.spend(1 + tests.len() / 16)?;
                if self.outlines.of(term).has_unknown {
                    return Err(cannot_count());
                }
                let effect = tests.len() as u32;
                match tests.iter_mut().find(|test| test.term.formula == term.formula) {
                    Some(test) => test.term.is_quiet &= term.is_quiet,
                    None => tests.push(Test { term: Term { is_negated: false, ..term }, effect }),
                }
            }
        }
        // Each piece lies on one side of every formula, so every old case is a union of pieces.
        let pieces = self.cases(&Terms::new(), &tests)?;
        for cases in positions {
            let mut parts = Cases::new();
            for case in cases {
                self.work.spend(pieces.len() * (1 + tests.len() / 16))?;
                let is_inside = |piece: &&Case| {
                    self.sets.terms(case.values).iter().all(|term| {
                        let mut met =
                            piece.effects.iter().map(|&test| tests[test as usize].term.formula);
                        met.any(|formula| formula == term.formula) != term.is_negated
                    })
                };
                let part =
                    |piece: &Case| Case { values: piece.values, effects: case.effects.clone() };
                parts.extend(pieces.iter().filter(is_inside).map(part));
            }
            self.rules.arrays[id].positions.push(parts);
        }
        Ok(())
    }
}

/// Gives each scarce set a counter after the rule's `stated` ones, and says whether that changes them.
fn set_counters(rule: &mut ArrayRule, stated: usize, scarce: &[ScarceSet]) -> bool {
    let caps: Vec<Count> = scarce.iter().map(|set| Count { min: 0, max: set.size }).collect();
    let is_changed = rule.counters[stated..] != caps;
    rule.counters.splice(stated.., caps);
    for case in rule.positions.iter_mut().flatten() {
        case.effects.retain(|counter| (*counter as usize) < stated);
        case.effects
            .extend(position_among(scarce, case.values).map(|index| (stated + index) as u32));
    }
    is_changed
}

fn cannot_count() -> Error {
    let message = "cannot tell whether this array has enough distinct items to be unique";
    Error::new(ErrorKind::Unsupported, message)
        .with_help("allow more values, lower `minItems`, or use lenient mode")
}
