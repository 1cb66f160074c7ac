//! Keeps an item of a unique array from starting down a path on which it can only be a repeat.
//!
//! A value that can still differ from all its twins is live. Otherwise each twin is followed to
//! its end, since the container around it may yet differ. That is a search only as large as they are.

use smallvec::SmallVec;

use super::Schema;
use super::record::{Record, Slot, Value};
use super::rules::Repeats;
use super::spelling::WHITESPACE;
use super::state::{Frame, Mode, State, Thread};
use super::text::Text;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::Key;
use crate::language::number::{Decimal, Numeral};

impl Schema {
    /// Reads one byte, and refuses it if only a forbidden repeat could follow.
    #[inline]
    pub(super) fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        Ok(self.step(state, byte)? && (state.frame.record.is_none() || self.can_differ(state)?))
    }

    #[inline]
    pub(super) fn has_twins(&self, state: &State) -> bool {
        state.frame.record.as_ref().is_some_and(|record| match state.mode {
            Mode::Opened | Mode::Comma | Mode::Key(_) | Mode::After => !record.agreeing.is_empty(),
            _ => record.twin_count() > 0,
        })
    }

    pub(super) fn can_differ(&self, state: &State) -> Result<bool> {
        let (mut pending, work) = (Vec::new(), &mut Work::for_step(&self.limits));
        let mut differs = self.differs_or_follow(state, &mut pending, work)?;
        while let Some(state) = pending.pop().filter(|_| !differs) {
            differs = self.differs_or_follow(&state, &mut pending, work)?;
        }
        Ok(differs)
    }

    /// `true` if the state plainly can differ; otherwise adds the states that it can go on to.
    fn differs_or_follow(
        &self,
        state: &State,
        pending: &mut Vec<State>,
        work: &mut Work,
    ) -> Result<bool> {
        let Some(record) = state.frame.record.as_ref().filter(|_| self.has_twins(state)) else {
            return Ok(true);
        };
        work.spend(4 + record.agreeing.len() / 8)?;
        match &state.mode {
            Mode::Number(numeral) => Ok(self.number_differs(state, numeral, pending)),
            Mode::Key(text) | Mode::String(text) => self.text_differs(state, text, pending),
            _ => {
                for byte in (self.next_bytes(state)? & !WHITESPACE).iter() {
                    let mut next = state.clone();
                    match self.step(&mut next, byte)? {
                        false => {}
                        true if !self.has_twins(&next) => return Ok(true),
                        true if !matches!(
                            next.mode,
                            Mode::Number(_) | Mode::Key(_) | Mode::String(_)
                        ) =>
                        {
                            pending.push(next);
                        }
                        true if self.differs_or_follow(&next, pending, work)? => return Ok(true),
                        true => {}
                    }
                }
                Ok(false)
            }
        }
    }

    fn number_differs(&self, state: &State, numeral: &Numeral, pending: &mut Vec<State>) -> bool {
        let (frame, Some(record)) = (&state.frame, &state.frame.record) else { return true };
        let number_rule =
            |id| self.rules.node(id).number.as_deref().filter(|rule| rule.is_live(numeral));
        let mut reachable: Vec<&Decimal> = Vec::new();
        for rule in frame.asked().into_iter().filter_map(number_rule) {
            let most = record.twin_count() as u64;
            let completions = rule.completions(numeral, most + 1);
            if completions > most {
                return true;
            }
            let twins = record.twins(self.slot(frame)).filter_map(|twin| match twin {
                Value::Number(number) if rule.may_become(numeral, number) => Some(number),
                _ => None,
            });
            let twins = sorted_set(twins);
            if completions > twins.len() as u64 {
                return true;
            }
            reachable.extend(twins);
        }
        for number in sorted_set(reachable.into_iter()) {
            let mut next = frame.clone();
            let is_met = |id| number_rule(id).is_some_and(|rule| rule.may_become(numeral, number));
            if self.finish_value(&mut next, is_met, || Value::Number(number.clone())) {
                pending.push(State::new(next, Mode::After));
            }
        }
        false
    }

    fn text_differs(&self, state: &State, text: &Text, pending: &mut Vec<State>) -> Result<bool> {
        let (rules, frame) = (&self.rules, &*state.frame);
        let twin_count = frame.record.as_ref().map_or(0, |record| record.twin_count());
        let has_spare = |thread: &Thread| {
            rules.node(thread.value).literals_from(text.finished()).len() > twin_count
        };
        if text.runs.iter().any(|run| rules.lexeme(run.lexeme).is_endless())
            || !text.is_key
                && text.may_be_literal
                && text.decoder.is_idle()
                && frame.threads.iter().any(has_spare)
            || text.find_literal(rules, frame, |literal| !self.is_twin(frame, text, literal.text))
        {
            return Ok(true);
        }
        let mut twins = self.twin_texts(frame, text);
        for run in &text.runs {
            let used = frame.other_keys_from(text.as_str()).filter(|_| text.is_key);
            if text.outnumbers(
                rules,
                run,
                sorted_set(twins.iter().copied().chain(used)).into_iter(),
            )? {
                return Ok(true);
            }
        }
        // A thread's required keys must all be written, so one order of them stands for all.
        let mut postponed: Vec<&Key> = Vec::new();
        let mut leaders: SmallVec<[(*const _, &Key); 2]> = SmallVec::new();
        text.find_literal(rules, frame, |literal| {
            if text.is_key && rules.object(literal.thread.rule).member(literal.member).is_required {
                match leaders.last().is_some_and(|leader| std::ptr::eq(leader.0, literal.thread)) {
                    true => postponed.push(literal.text),
                    false => leaders.push((literal.thread, literal.text)),
                }
            }
            false
        });
        twins.retain(|twin| {
            !postponed.contains(twin) || leaders.iter().any(|leader| leader.1 == *twin)
        });
        for rest in twins.into_iter().filter_map(|twin| text.rest(twin)) {
            let mut next = state.clone();
            let mut is_live = true;
            for &byte in rest.iter().chain(b"\"") {
                is_live = is_live && self.step(&mut next, byte)?;
            }
            pending.extend(is_live.then_some(next));
        }
        Ok(false)
    }

    /// Whether a string would equal a twin, or a key would be one of a twin's, if it became `whole`.
    pub(super) fn is_twin(&self, frame: &Frame, text: &Text, whole: &Key) -> bool {
        frame.record.as_ref().is_some_and(|record| match text.is_key {
            true => record.parts_at(Slot::Member(whole)).next().is_some(),
            false => {
                let value = Value::String(whole.clone());
                record.has_item(&value)
                    || record.parts_at(self.slot(frame)).any(|twin| *twin == value)
            }
        })
    }

    /// Whether every thread would refuse a string that became `whole`.
    pub(super) fn is_forbidden_repeat(&self, frame: &Frame, text: &Text, whole: &Key) -> bool {
        let is_unique =
            |thread: &Thread| self.rules.array(thread.rule).repeats == Repeats::Forbidden;
        let is_item =
            |record: &Record| !text.is_key && record.has_item(&Value::String(whole.clone()));
        frame.record.as_deref().is_some_and(is_item) && frame.threads.iter().all(is_unique)
    }

    /// The twins of a string, or the keys of an object's twins, that start as the text does. Sorted.
    pub(super) fn twin_texts<'a>(&'a self, frame: &'a Frame, text: &Text) -> Vec<&'a Key> {
        let (Some(record), prefix) = (&frame.record, text.as_str()) else { return Vec::new() };
        if text.is_key {
            let members = record.agreeing.iter().flat_map(|twin| match twin {
                Value::Object(members) => &members[..],
                _ => &[],
            });
            return sorted_set(
                members.map(|member| &member.0).filter(|key| key.starts_with(prefix)),
            );
        }
        let parts = record.parts_at(self.slot(frame)).filter_map(|twin| twin.string_from(prefix));
        sorted_set(record.string_items_from(prefix).into_iter().chain(parts))
    }
}

fn sorted_set<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items.dedup();
    items
}
