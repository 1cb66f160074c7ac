//! Opens and closes arrays and objects, and starts their items and members.
//!
//! A comma or a key is taken only if the container can be finished after it. So with
//! `maxItems: 1`, `[0,` is refused at its comma, and not at some later byte.

use std::sync::Arc;

use smallvec::SmallVec;

use super::frame::{Candidate, Candidates, Container, Frame};
use super::{Bytes, Mode, Reader, State, Text};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::recognizer::json::alternatives::check_alternatives;
use crate::recognizer::json::plan::ObjectSoFar;
use crate::recognizer::json::rules::{Repeats, ValueSetId};
use crate::recognizer::json::unique::{Record, Value};

impl Reader {
    pub(super) fn open(&self, state: &mut State, container: Container) -> Result<bool> {
        let (rules, outer) = (&self.rules, &state.frame);
        let (mut candidates, mut compares_items) = (Candidates::new(), false);
        for set in outer.wanted_sets().into_iter().map(|id| rules.value_set(id)) {
            if container == Container::Array {
                for &id in &set.arrays {
                    candidates.push(Candidate::new(id, rules.array(id).start()));
                    compares_items |= rules.array(id).repeats != Repeats::Allowed;
                }
            } else {
                for &id in &set.objects {
                    let (rule, due_keys) = (rules.object(id), rules.object(id).first_keys.clone());
                    candidates.push(Candidate { due_keys, ..Candidate::new(id, rule.start()) });
                }
            }
        }
        let record = (compares_items || outer.record.is_some()).then(|| {
            let around = outer.record.as_deref().map(|record| (record, outer.slot(rules)));
            let mut record = Record::open(around, container == Container::Array);
            if compares_items {
                let mut arrays = candidates.iter().map(|candidate| rules.array(candidate.rule));
                record
                    .compare_items(arrays.all(|it| it.prefix_len() == 0 && it.counters.is_empty()));
            }
            Box::new(record)
        });
        // Values are compared by recursion.
        if record.as_ref().is_some_and(|record| record.depth > self.limits.nesting) {
            let most = self.limits.nesting;
            let message = format!("an item of a unique array nests more than {most} deep");
            return Err(
                Error::new(ErrorKind::Limit, message).with_help("raise the `nesting` limit")
            );
        }
        state.frame = Arc::new(Frame::new(Some(outer.clone()), container, candidates, record));
        state.mode = Mode::Opened;
        Ok(true)
    }

    pub(super) fn close(&self, state: &mut State) -> bool {
        let (rules, frame) = (&self.rules, &*state.frame);
        let is_array = frame.container == Container::Array;
        let owners = frame.candidates.iter().filter_map(|Candidate { rule, progress, .. }| {
            if is_array {
                let rule = rules.array(*rule);
                rule.can_close(progress, frame.count).then_some(rule.owner)
            } else {
                let rule = rules.object(*rule);
                rule.can_close(progress, frame.count).then_some(rule.owner)
            }
        });
        // The container is a value of each set that owns a rule which it has met.
        let owners: SmallVec<[ValueSetId; 4]> = owners.collect();
        let Some(mut outer) = frame.parent.as_ref().filter(|_| !owners.is_empty()).cloned() else {
            return false;
        };
        let value = || frame.record.as_ref().map_or(Value::Unknown, |it| it.container(is_array));
        let is_live = self.finish_value(&mut outer, |set| owners.contains(&set), value);
        (state.frame, state.mode) = (outer, Mode::AfterValue);
        is_live
    }

    /// Moves on to an array's next item, with a candidate for each case that it may be.
    pub fn start_item(&self, state: &mut State) -> Result<bool> {
        let (frame, work) = (&*state.frame, &mut Work::for_step(&self.limits));
        let mut candidates = Candidates::new();
        for candidate in distinct(&frame.candidates) {
            let rule = self.rules.array(candidate.rule);
            for case in rule.cases(frame.count) {
                if let Some(progress) = rule.after(&candidate.progress, case)
                    && rule.can_finish(&progress, frame.count + 1, work)?
                {
                    let next = Candidate::new(candidate.rule, progress);
                    candidates.push(Candidate { values: case.values, ..next });
                }
            }
        }
        let Some(frame) = self.next_frame(frame, candidates, None, work)? else { return Ok(false) };
        (state.frame, state.mode) = (Arc::new(frame), Mode::BeforeValue);
        Ok(true)
    }

    #[inline]
    fn next_frame(
        &self,
        frame: &Frame,
        candidates: Candidates,
        other_key: Option<Bytes>,
        work: &mut Work,
    ) -> Result<Option<Frame>> {
        if candidates.is_empty() {
            return Ok(None);
        }
        check_alternatives(candidates.len(), 0, &self.limits)?;
        work.spend(16 * candidates.len())?;
        let mut next = frame.next(candidates, other_key);
        next.record = frame.record.as_ref().map(|it| Box::new(it.at(next.slot(&self.rules))));
        Ok(Some(next))
    }

    /// Whether an object can take another member, so that a comma may come.
    #[inline]
    pub(super) fn has_next_member(&self, frame: &Frame) -> Result<bool> {
        // PERF: these two cases are nearly all, and need no key to be looked for.
        let plainly_has = |candidate: &Candidate| {
            let rule = self.rules.object(candidate.rule);
            let takes_endless_keys = |(member, lexeme)| {
                rule.is_next(&candidate.progress, frame.count, member)
                    && self.rules.lexeme(lexeme).is_endless()
            };
            rule.lacks_required(&candidate.progress)
                || !rule.needs_search() && rule.class_members().any(takes_endless_keys)
        };
        Ok(frame.candidates.iter().any(plainly_has) || self.open_key(frame)?.is_some())
    }

    /// An empty key, if the object can take another member.
    pub(super) fn open_key(&self, frame: &Frame) -> Result<Option<Text>> {
        let (mut text, work) = (Text::key(), &mut Work::for_step(&self.limits));
        for candidate in &frame.candidates {
            let rule = self.rules.object(candidate.rule);
            if rule.needs_search() && candidate.viable.get().is_none() {
                let (progress, count) = rule.simplified(&candidate.progress, frame.count);
                let object = ObjectSoFar { rule: candidate.rule, progress, count };
                let search = |it: &ObjectSoFar, work: &mut Work| {
                    Ok(rule.viable_members(&it.progress, count, work)?.into())
                };
                _ = candidate.viable.set(self.viable_members.get_or_search(
                    &self.rules,
                    object,
                    work,
                    search,
                )?);
            }
            for (member, lexeme) in rule.class_members() {
                if candidate.allows(rule, frame.count, member) {
                    text.add_run(&self.rules, lexeme);
                }
            }
        }
        check_alternatives(0, text.runs.len(), &self.limits)?;
        Ok(text.is_live(&self.rules, frame)?.then_some(text))
    }

    /// The object at the member whose key is `text`.
    pub(super) fn start_member(&self, frame: &Frame, text: &Text) -> Result<Option<Frame>> {
        let (mut candidates, mut is_other) = (Candidates::new(), false);
        let work = &mut Work::for_step(&self.limits);
        for candidate in distinct(&frame.candidates) {
            let rule = self.rules.object(candidate.rule);
            match rule.named(text.decoded()) {
                Some(member) if text.may_be_literal => {
                    self.add_cases(candidate, frame.count, member, &mut candidates, work)?;
                }
                // A named key in another spelling must not pass for an undeclared one.
                Some(_) => {}
                None if text.runs.is_empty() || frame.has_other_key(text.decoded()) => {}
                None => {
                    for (member, lexeme) in rule.class_members() {
                        if text.is_accepted_by(&self.rules, lexeme) {
                            is_other = true;
                            self.add_cases(candidate, frame.count, member, &mut candidates, work)?;
                        }
                    }
                }
            }
        }
        let mut next = self.next_frame(frame, candidates, is_other.then(|| text.whole()), work)?;
        if let Some(next) = next.as_mut().filter(|next| is_other && !next.has_scarce_key) {
            next.has_scarce_key = text.has_few_extensions(&self.rules)?;
        }
        Ok(next)
    }

    /// Adds a candidate for each case of a member's value after which the object can finish.
    #[inline]
    fn add_cases(
        &self,
        candidate: &Candidate,
        count: u32,
        member: u32,
        out: &mut Candidates,
        work: &mut Work,
    ) -> Result<()> {
        let rule = self.rules.object(candidate.rule);
        if !candidate.allows(rule, count, member) {
            return Ok(());
        }
        let cases = &rule.member(member).cases;
        for case in cases {
            let progress = rule.after(&candidate.progress, member, case);
            // Some case is viable, since the member is allowed. Only which one can be in doubt.
            let is_sure = !rule.needs_search() || cases.len() == 1;
            if is_sure || rule.can_finish(&progress, count + 1, work)? {
                let mut due_keys = candidate.due_keys.clone();
                rule.update_due_keys(&mut due_keys, member, &candidate.progress, &progress);
                let next = Candidate::new(candidate.rule, progress);
                out.push(Candidate { member, values: case.values, due_keys, ..next });
            }
        }
        Ok(())
    }
}

/// Cases that overlap leave equal candidates side by side, which must not multiply.
#[inline]
fn distinct(candidates: &[Candidate]) -> impl Iterator<Item = &Candidate> {
    candidates.chunk_by(|a, b| a.rule == b.rule && a.progress == b.progress).map(|equal| &equal[0])
}
