//! Closes a container in one go, where the rest of it is known without asking the reader.
//!
//! That is so for the required members of an object, for the copies of one item that `minItems`
//! calls for, and for spare items and keys. Their tokens are counted once for each schema, so a
//! thousand missing items cost a mask no more than four.

use std::sync::{Arc, OnceLock};

use super::adds_unique_items;
use super::draft::tokens_in;
use super::writer::Writer;
use crate::base::error::Result;
use crate::base::work::StepMeter;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::plan::ObjectSoFar;
use crate::recognizer::json::read::{Candidate, Container, Frame, Mode, State};
use crate::recognizer::json::rules::{Case, Repeats, RuleId, Rules, ValueSetId};
use crate::recognizer::json::spelling::canonical;
use crate::recognizer::json::unique::{SpareValues, UsedSpares, Value};

/// With fewer parts to go, all are written out, and the count is then exact.
const FEWEST_OMITTED: usize = 3;
/// Longer values are not kept.
const LONGEST_COPIED: usize = 4096;

type JsonText = Box<[u8]>;

/// Each is `None` if it could not be written.
pub(super) struct Stretches {
    /// By set: its cheapest value.
    values: Box<[OnceLock<Option<JsonText>>]>,
    /// By object rule.
    required: Box<[OnceLock<Box<[RequiredMember]>>]>,
    /// By array rule: its cheapest item past any prefix.
    items: Box<[OnceLock<Option<Item>>]>,
}

struct RequiredMember {
    member: u32,
    /// From after its opening quote to after the next one's. `None` if its value is not a fixed one.
    tokens: Option<usize>,
}

struct Item {
    text: Box<[u8]>,
    /// See [`SpareValues::lead`].
    lead: usize,
    /// From after its lead to after the next one's.
    tokens: usize,
}

impl Stretches {
    pub fn new(rules: &Rules) -> Self {
        Self {
            values: rules.value_sets.iter().map(|_| OnceLock::new()).collect(),
            required: rules.objects.iter().map(|_| OnceLock::new()).collect(),
            items: rules.arrays.iter().map(|_| OnceLock::new()).collect(),
        }
    }
}

/// How many bytes of punctuation a value starts with, up to and including its first quote.
pub(super) fn lead_of(text: &[u8]) -> usize {
    let brackets = text.iter().take_while(|byte| b"[{".contains(byte)).count();
    brackets + usize::from(text.get(brackets) == Some(&b'"'))
}

/// The tokens from after one item's lead to after the next one's.
pub(super) fn tokens_between_leads(text: &[u8], lead: usize, counter: &mut Budget<'_>) -> usize {
    tokens_in(&[&text[lead..], b",", &text[..lead]].concat(), counter)
}

impl<'a> Writer<'a, '_> {
    /// Writes all the rest of the current container if it can, and says whether it did.
    pub fn close_at_once(&mut self, state: &mut State) -> Result<bool> {
        let (frame, rules) = (&*state.frame, &self.reader.rules);
        let (Mode::Opened | Mode::AfterValue, [only], Some(outer)) =
            (&state.mode, &frame.candidates[..], &frame.parent)
        else {
            return Ok(false);
        };
        // The reader will not see this container's value, so nothing may depend on it.
        if state.may_repeat() || adds_unique_items(self.reader, outer) {
            return Ok(false);
        }
        let start = self.draft.mark();
        let (is_written, closer, owner) = match frame.container {
            Container::Array => {
                (self.write_items(frame, only)?, b']', rules.array(only.rule).owner)
            }
            _ => (self.write_members(frame, only)?, b'}', rules.object(only.rule).owner),
        };
        if !is_written {
            self.draft.go_back_to(start);
            return Ok(false);
        }
        self.draft.text.push(closer);
        let mut outer = outer.clone();
        self.reader.finish_value(&mut outer, |set| set == owner, || Value::Unknown);
        *state = State::new(outer, Mode::AfterValue);
        Ok(true)
    }

    fn write_members(&mut self, frame: &Frame, candidate: &Candidate) -> Result<bool> {
        let (rule, progress) = (self.reader.rules.object(candidate.rule), &candidate.progress);
        if rule.can_close(progress, frame.count) {
            return Ok(true);
        }
        if rule.needs_only_required() {
            return self.write_required(frame, candidate);
        }
        let object =
            ObjectSoFar { rule: candidate.rule, progress: progress.clone(), count: frame.count };
        let Some(plan) = self.catalogue.object_plan(self.reader, object, &mut self.work)? else {
            return Ok(false);
        };
        if !plan.has_extras {
            return self.write_required(frame, candidate);
        }
        // The earliest member of a plan comes first, so if that is a class then so are the rest.
        let spares =
            plan.next.and_then(|member| self.catalogue.spares.for_keys(candidate.rule, member));
        let Some(spares) = spares.filter(|_| rule.condition.is_none()) else { return Ok(false) };
        self.write_spares(
            frame,
            spares,
            &frame.used_spare_keys(spares),
            rule.count.min - frame.count,
        )
    }

    fn write_required(&mut self, frame: &Frame, candidate: &Candidate) -> Result<bool> {
        let rule = self.reader.rules.object(candidate.rule);
        let Some(all) = self.required_members(candidate.rule)? else { return Ok(false) };
        self.work.spend(1 + all.len() / 16)?;
        let unwritten =
            || all.iter().filter(|it| rule.is_unwritten(&candidate.progress, it.member));
        let may_omit = self.is_counting && unwritten().nth(FEWEST_OMITTED - 1).is_some();
        // A token such as `","@` could span a cut before any other first byte.
        let starts_plainly = |it: &RequiredMember| {
            rule.key(it.member).as_bytes().first().is_some_and(u8::is_ascii_alphanumeric)
        };
        let (start, mut members) = (self.draft.mark(), unwritten().peekable());
        self.draft.text.extend_from_slice(if frame.count == 0 { b"\"" } else { b",\"" });
        while let Some(member) = members.next() {
            let Some(tokens) = member.tokens else { return Ok(false) };
            match members.peek() {
                Some(next) if may_omit && starts_plainly(member) && starts_plainly(next) => {
                    self.draft.omit(tokens, start);
                }
                next => {
                    let key = canonical(rule.key(member.member).as_bytes());
                    let value =
                        self.only_value(&rule.member(member.member).cases)?.unwrap_or_default();
                    let comma: &[u8] = if next.is_some() { b",\"" } else { b"" };
                    for part in [&key, &b"\":"[..], value, comma] {
                        self.draft.text.extend_from_slice(part);
                    }
                }
            }
        }
        Ok(true)
    }

    fn write_items(&mut self, frame: &Frame, candidate: &Candidate) -> Result<bool> {
        let (rules, rule) = (&self.reader.rules, self.reader.rules.array(candidate.rule));
        if rule.can_close(&candidate.progress, frame.count) {
            return Ok(true);
        }
        let lacking = rule.count.min.saturating_sub(frame.count);
        if let Some(spares) = self.catalogue.spares.for_all_items(rules, candidate.rule)
            && let Some(record) = &frame.record
        {
            return self.write_spares(frame, spares, &record.used_spares(spares), lacking);
        }
        let are_alike = rule.repeats == Repeats::Allowed
            && rule.counters.is_empty()
            && frame.count >= rule.prefix_len();
        let item = if are_alike { self.item(candidate.rule)? } else { None };
        let Some(Item { text, lead, tokens }) = item else { return Ok(false) };
        let (start, lacking) = (self.draft.mark(), lacking as usize);
        self.draft.text.extend((frame.count > 0).then_some(b','));
        if self.is_counting && lacking >= FEWEST_OMITTED {
            self.draft.text.extend_from_slice(&text[..*lead]);
            self.draft.omit(tokens.saturating_mul(lacking - 1), start);
            self.draft.text.extend_from_slice(&text[*lead..]);
            return Ok(true);
        }
        self.afford(lacking.saturating_mul(text.len()))?;
        for _ in 1..lacking {
            self.draft.text.extend(text.iter().chain(b","));
        }
        self.draft.text.extend_from_slice(text);
        Ok(true)
    }

    /// Writes the `count` cheapest unused ones, of which there must be at least one.
    fn write_spares(
        &mut self,
        frame: &Frame,
        spares: &Arc<SpareValues>,
        used: &UsedSpares,
        count: u32,
    ) -> Result<bool> {
        self.made_up.iter_mut().for_each(|made_up| made_up.add_spares(spares));
        let Some((tokens, last)) = used.skip(count as usize - 1) else { return Ok(false) };
        let (start, last) = (self.draft.mark(), &spares.list[last].text);
        self.draft.text.extend((frame.count > 0).then_some(b','));
        if self.is_counting && count as usize >= FEWEST_OMITTED {
            self.draft.text.extend_from_slice(&spares.lead);
            self.draft.omit(tokens, start);
            self.draft.text.extend_from_slice(&last[spares.lead.len()..]);
            return Ok(true);
        }
        self.afford(count as usize)?;
        for index in used.unused().take(count as usize - 1) {
            self.draft.text.extend(spares.list[index].text.iter().chain(b","));
        }
        self.draft.text.extend_from_slice(last);
        Ok(true)
    }

    /// Fails with a limit before a text that is too long takes the memory for it.
    fn afford(&mut self, bytes: usize) -> Result<()> {
        self.work.spend(if bytes > self.most_bytes { usize::MAX } else { bytes / 64 })
    }

    fn required_members(&mut self, id: RuleId) -> Result<Option<&'a [RequiredMember]>> {
        let (rule, known) =
            (self.reader.rules.object(id), &self.catalogue.stretches.required[id as usize]);
        if !self.copies_values {
            return Ok(None);
        }
        if known.get().is_none() {
            let mut all = Vec::new();
            for member in (0..rule.expected).filter(|&member| rule.member(member).is_required) {
                let key = canonical(rule.key(member).as_bytes());
                let value = self.only_value(&rule.member(member).cases)?;
                let text = value.map(|value| [&key, &b"\":"[..], value, b",\""].concat());
                all.push(RequiredMember {
                    member,
                    tokens: text.map(|it| tokens_in(&it, self.counter)),
                });
            }
            _ = known.set(all.into());
        }
        Ok(known.get().map(|all| &all[..]))
    }

    fn item(&mut self, id: RuleId) -> Result<Option<&'a Item>> {
        let (rule, known) =
            (self.reader.rules.array(id), &self.catalogue.stretches.items[id as usize]);
        if !self.copies_values {
            return Ok(None);
        }
        if known.get().is_none() {
            let item = self.only_value(rule.cases(u32::MAX))?.map(|text| {
                // Bounds allow an item its own tokens and one for its comma, so no cut may cost more.
                let mut count = |text: &[u8]| tokens_in(text, self.counter);
                let (lead, rest) = text.split_at(lead_of(text));
                let opening = count(&[b",", lead].concat()).max(count(lead));
                let lead = if opening + count(rest) <= count(text) + 1 { lead.len() } else { 0 };
                Item {
                    text: text.into(),
                    lead,
                    tokens: tokens_between_leads(text, lead, self.counter),
                }
            });
            _ = known.set(item);
        }
        Ok(known.get().and_then(Option::as_ref))
    }

    /// The cheapest value of a member or an item, if it has one case and so no plan has a say.
    pub fn only_value(&mut self, cases: &[Case]) -> Result<Option<&'a [u8]>> {
        match *cases {
            [Case { values, .. }] => self.cheapest_value(values),
            _ => Ok(None),
        }
    }

    fn cheapest_value(&mut self, set: ValueSetId) -> Result<Option<&'a [u8]>> {
        let (catalogue, known) = (self.catalogue, &self.catalogue.stretches.values[set as usize]);
        if known.get().is_none() && catalogue.cheapest.prices.of(set) <= LONGEST_COPIED as u64 {
            let mut writer = Writer::new(catalogue, self.reader, self.counter, LONGEST_COPIED);
            writer.copies_values = false;
            // The result is kept, so it must not depend on how much of this step's work is left.
            let text = StepMeter::exempt(|| writer.write(State::before_value(set)))?;
            _ = known.set(text.map(Into::into));
        }
        Ok(known.get().and_then(Option::as_deref))
    }
}
