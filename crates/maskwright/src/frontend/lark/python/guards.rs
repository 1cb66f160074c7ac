//! Simplifies what a terminal asks of the text after it, given the terminals that can come there.
//!
//! PERF: each guard that stays costs a variant of every rule that can end with it. The number `1`
//! must not be followed by a digit, by `.` or by `e5`. But if only `else` can follow it with an
//! `e`, and a `.` always spoils it, then the guard comes down to "not a `.`", which the parser can
//! check by itself.

use rustc_hash::{FxHashMap, FxHashSet};

use super::condition::{Condition, FALSE, TRUE};
use super::lookbehind::TEXT_START;
use super::readings::{Cursor, Readings};
use super::terminals::{TerminalId, Terminals};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::network::first_bytes;

/// What a guard does to the texts of some terminals, by their first bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Effect {
    /// It rules some out, or it still asks something once they end.
    pub restricted: ByteSet,
    /// It lets some through.
    pub surviving: ByteSet,
}

impl Effect {
    pub fn add(&mut self, other: Self) {
        self.restricted |= other.restricted;
        self.surviving |= other.surviving;
    }
}

#[derive(Default)]
pub(super) struct Guards {
    effects: FxHashMap<(Condition, TerminalId), Effect>,
    can_end: FxHashMap<Cursor, bool>,
    /// One guard for each meaning, by the bytes that it is sensitive to.
    distinct: FxHashMap<ByteSet, Vec<Condition>>,
}

impl Guards {
    /// The first guard seen that means the same. Two copies of one repeat give two guards that do.
    pub fn canonical(&mut self, guard: Condition, readings: &mut Readings) -> Result<Condition> {
        const MOST_COMPARED: usize = 8;
        let alike = self.distinct.entry(readings.scanner.sensitive(guard)?).or_default();
        for &known in alike.iter() {
            if known == guard || readings.scanner.are_equivalent(known, guard)? {
                return Ok(known);
            }
        }
        alike.extend((alike.len() < MOST_COMPARED).then_some(guard));
        Ok(guard)
    }

    pub fn effect(
        &mut self,
        guard: Condition,
        terminal: TerminalId,
        terminals: &Terminals,
        readings: &mut Readings,
    ) -> Result<Effect> {
        if let Some(&known) = self.effects.get(&(guard, terminal)) {
            return Ok(known);
        }
        let pattern = &terminals.all[terminal].pattern;
        let first = first_bytes(&pattern.first());
        let mut effect = Effect::default();
        if pattern.widths().0 == 0 {
            // An empty text has no first byte to go by.
            effect = Effect { restricted: ByteSet::ALL, surviving: ByteSet::ALL };
        } else if (readings.scanner.sensitive(guard)? & first).is_empty() {
            effect.surviving = first;
        } else {
            for start in readings.start(terminal, TEXT_START)? {
                for (letter, cursor) in readings.edges(start)? {
                    let bytes = readings.scanner.program.alphabet.first_bytes(letter);
                    let rest = readings.scanner.after(guard, letter)?;
                    effect.add(self.effect_from(cursor, rest, bytes, readings)?);
                }
            }
        }
        self.effects.insert((guard, terminal), effect);
        Ok(effect)
    }

    /// The effect on the texts that have reached a cursor, having started with one of `first`.
    fn effect_from(
        &mut self,
        cursor: Cursor,
        guard: Condition,
        first: ByteSet,
        readings: &mut Readings,
    ) -> Result<Effect> {
        let (mut is_restricted, mut survives) = (false, false);
        let (mut pending, mut seen) = (vec![(cursor, guard)], FxHashSet::default());
        while let Some((cursor, guard)) = pending.pop() {
            match guard {
                _ if is_restricted && survives => break,
                TRUE => survives = survives || self.can_end(cursor, readings)?,
                FALSE => is_restricted = is_restricted || self.can_end(cursor, readings)?,
                _ if !seen.insert((cursor, guard)) => {}
                _ => {
                    let (end, scanner) = (readings.end(cursor), &mut readings.scanner);
                    let kept = scanner.conditions.and(end, guard)?;
                    let lost = scanner.conditions.and_not(end, guard)?;
                    survives = survives || scanner.is_satisfiable(kept)?;
                    is_restricted = is_restricted || scanner.is_satisfiable(lost)?;
                    for (letter, next) in readings.edges(cursor)? {
                        pending.push((next, readings.scanner.after(guard, letter)?));
                    }
                }
            }
        }
        let bytes_if = |holds| if holds { first } else { ByteSet::EMPTY };
        Ok(Effect { restricted: bytes_if(is_restricted), surviving: bytes_if(survives) })
    }

    fn can_end(&mut self, start: Cursor, readings: &mut Readings) -> Result<bool> {
        if let Some(&known) = self.can_end.get(&start) {
            return Ok(known);
        }
        let (mut pending, mut seen, mut can_end) = (vec![start], FxHashSet::default(), false);
        while !can_end && let Some(cursor) = pending.pop() {
            if seen.insert(cursor) {
                can_end = readings.scanner.is_satisfiable(readings.end(cursor))?;
                pending.extend(readings.edges(cursor)?.into_iter().map(|edge| edge.1));
            }
        }
        self.can_end.insert(start, can_end);
        Ok(can_end)
    }
}
