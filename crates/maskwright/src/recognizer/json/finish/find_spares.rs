//! Finds the [`SpareValues`] of each array that needs several distinct items, and of each object
//! that needs several keys.
//!
//! One search serves every kind of value. It starts from the cheapest, changes one byte of it and
//! lets the writer finish, cheapest change first. From `{"id":0}` it finds `{"id":1}` to
//! `{"id":9}` and then `{"id":10}`, long before it gets to values with more members.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Catalogue;
use super::draft::tokens_in;
use super::stretches::{Stretches, lead_of, tokens_between_leads};
use super::writer::Writer;
use crate::base::byte_set::ByteSet;
use crate::base::error::{ErrorKind, Result};
use crate::base::work::{Task, Work};
use crate::recognizer::budget::Budget;
use crate::recognizer::json::read::{Frame, Mode, Reader, State};
use crate::recognizer::json::rules::{Repeats, RuleId, Rules, ValueSetId};
use crate::recognizer::json::spelling::WHITESPACE;
use crate::recognizer::json::unique::{Record, Spare, SpareValues, Value};

/// Once it has values enough, the search looks at so many times more for cheaper ones.
const THOROUGHNESS: usize = 8;
const FEWEST_LOOKED_AT: usize = 64;
/// No spare value is longer.
const MOST_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Spares {
    lists: FxHashMap<Place, List>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Items { rule: RuleId, values: ValueSetId },
    Keys { rule: RuleId, member: u32 },
}

struct List {
    values: Arc<SpareValues>,
    /// Whether it has as many as the container can need.
    is_enough: bool,
}

impl Spares {
    pub fn for_items(&self, rule: RuleId, values: ValueSetId) -> Option<&Arc<SpareValues>> {
        Some(&self.lists.get(&Place::Items { rule, values })?.values)
    }

    pub fn for_keys(&self, rule: RuleId, member: u32) -> Option<&Arc<SpareValues>> {
        Some(&self.lists.get(&Place::Keys { rule, member })?.values)
    }

    /// The one list that can fill a whole array, if all its items are alike.
    pub fn for_all_items(&self, rules: &Rules, id: RuleId) -> Option<&Arc<SpareValues>> {
        let rule = rules.array(id);
        let ([cases], []) = (&rule.positions[..], &rule.counters[..]) else { return None };
        let [only] = &cases[..] else { return None };
        let list = self.lists.get(&Place::Items { rule: id, values: only.values })?;
        list.is_enough.then_some(&list.values)
    }

    /// The most tokens in a spare item of an array, and whether every case has spares enough.
    pub fn item_costs(&self, rules: &Rules, rule: RuleId) -> (u64, bool) {
        let cases = rules.array(rule).positions.iter().flatten();
        self.costs(cases.map(|case| Place::Items { rule, values: case.values }))
    }

    /// The same for an object's members with spare keys.
    pub fn key_costs(&self, rules: &Rules, rule: RuleId) -> (u64, bool) {
        let object = rules.object(rule);
        let classes = object.class_members().filter(|&(it, _)| !object.member(it).cases.is_empty());
        self.costs(classes.map(|(member, _)| Place::Keys { rule, member }))
    }

    fn costs(&self, places: impl Iterator<Item = Place>) -> (u64, bool) {
        places.fold((0, true), |(most, are_enough), place| match self.lists.get(&place) {
            Some(list) => (most.max(list.values.most_tokens), are_enough && list.is_enough),
            None => (most, false),
        })
    }
}

/// A list that is called for.
struct Need {
    place: Place,
    values: ValueSetId,
    /// How many the container can need, and how many of those to look for.
    enough: usize,
    wanted: usize,
    /// Of the container.
    price: u64,
}

pub(super) fn add_all(
    catalogue: &mut Catalogue,
    reader: &Reader,
    counter: &mut Budget<'_>,
) -> Result<()> {
    let mut needs = needs(catalogue, &reader.rules);
    // A spare value may hold containers with needs of their own, and those are the cheaper.
    needs.sort_by_key(|need| need.price);
    let work = &mut Work::new(reader.limits.compile_work, Task::CompileSchema);
    for need in &needs {
        let search = Search { catalogue, reader, counter, work, need, found: Default::default() };
        let values = match search.run() {
            Ok(values) => values,
            // The containers that are left get their values from the writer, one byte at a time.
            Err(error) if error.kind() == ErrorKind::Limit => break,
            Err(error) => return Err(error),
        };
        if let Some(values) = values {
            let list =
                List { is_enough: values.list.len() >= need.enough, values: Arc::new(values) };
            catalogue.spares.lists.insert(need.place, list);
        }
    }
    // What was written on the way had no spares to draw on.
    if !needs.is_empty() {
        catalogue.stretches = Stretches::new(&reader.rules);
    }
    Ok(())
}

fn needs(catalogue: &Catalogue, rules: &Rules) -> Vec<Need> {
    let (prices, mut needs) = (&catalogue.cheapest.prices, Vec::new());
    for id in rules.value_sets.iter().flat_map(|set| set.arrays.iter().copied()) {
        let (rule, price) = (rules.array(id), prices.arrays[id as usize]);
        let counted: usize = rule.counters.iter().map(|counter| counter.min as usize).sum();
        let enough = counted.max(rule.count.min as usize);
        let cases = rule.positions.iter().flatten();
        let first = needs.len();
        for case in cases.filter(|_| rule.repeats == Repeats::Forbidden && enough > 1) {
            // A case with only a few values has a counter that is capped at their number.
            let caps =
                case.effects.iter().map(|&counter| rule.counters[counter as usize].max as usize);
            let (values, wanted) = (case.values, caps.fold(enough, usize::min));
            if needs[first..].iter().all(|need: &Need| need.values != values) {
                needs.push(Need {
                    place: Place::Items { rule: id, values },
                    values,
                    enough,
                    wanted,
                    price,
                });
            }
        }
    }
    for id in rules.value_sets.iter().flat_map(|set| set.objects.iter().copied()) {
        let (rule, price) = (rules.object(id), prices.objects[id as usize]);
        let enough = rule.count.min as usize;
        for (member, lexeme) in rule.class_members().filter(|_| rule.count.min > rule.required + 1)
        {
            let (place, values) = (Place::Keys { rule: id, member }, rules.strings_of(lexeme));
            needs.push(Need { place, values, enough, wanted: enough, price });
        }
    }
    needs
}

struct Search<'a, 'v> {
    catalogue: &'a Catalogue,
    reader: &'a Reader,
    counter: &'a mut Budget<'v>,
    work: &'a mut Work,
    need: &'a Need,
    found: FxHashMap<Value, Found>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found {
    tokens: usize,
    /// How many were found before it.
    number: usize,
    text: Vec<u8>,
}

/// The start of some values.
struct Prefix {
    text: Vec<u8>,
    state: State,
}

impl Search<'_, '_> {
    fn run(mut self) -> Result<Option<SpareValues>> {
        let Some(after) = self.text_after_value()? else { return Ok(None) };
        let wanted = self.need.wanted;
        let first = Prefix { text: Vec::new(), state: State::before_value(self.need.values) };
        // Each prefix waits its turn at the price of its cheapest value.
        let (mut prefixes, mut queue) = (vec![first], BinaryHeap::from([Reverse((0, 0))]));
        while let Some(Reverse((tokens, index))) = queue.pop() {
            let has_enough = self.found.len() >= wanted
                && (prefixes.len() > FEWEST_LOOKED_AT + THOROUGHNESS * wanted
                    || self.found.values().filter(|it| it.tokens <= tokens).count() >= wanted);
            if has_enough {
                break;
            }
            self.work.spend(1 + self.found.len() / 32)?;
            for longer in self.extensions(&prefixes[index])? {
                if let Some(tokens) = self.finish(&longer, &after)? {
                    queue.push(Reverse((tokens, prefixes.len())));
                    prefixes.push(longer);
                }
            }
        }
        Ok(self.into_list())
    }

    /// What follows each value in its list: nothing for an item, and its member's value for a key.
    fn text_after_value(&mut self) -> Result<Option<Vec<u8>>> {
        let Place::Keys { rule, member } = self.need.place else { return Ok(Some(Vec::new())) };
        let cases = &self.reader.rules.object(rule).member(member).cases;
        let value =
            Writer::new(self.catalogue, self.reader, self.counter, MOST_BYTES).only_value(cases)?;
        Ok(value.map(|value| [b":", value].concat()))
    }

    /// The prefixes one byte longer, each with any bytes that are then forced.
    fn extensions(&mut self, prefix: &Prefix) -> Result<Vec<Prefix>> {
        let mut all = self.one_byte_longer(prefix)?;
        for longer in &mut all {
            // PERF: along a long literal, this spares writing its ending at every byte.
            while longer.state.text().is_some_and(|text| text.runs.is_empty())
                && let [only] = &mut self.one_byte_longer(longer)?[..]
            {
                std::mem::swap(longer, only);
            }
        }
        Ok(all)
    }

    fn one_byte_longer(&mut self, prefix: &Prefix) -> Result<Vec<Prefix>> {
        let mut bytes = self.reader.next_bytes(&prefix.state)?;
        match prefix.state.text() {
            None => bytes = bytes & !WHITESPACE,
            // Escapes and other scripts cost more, and are only worth trying where there is little else.
            Some(text)
                if text.decoder.is_idle() && (bytes & PLAIN).len() > 2 && !text.may_be_literal =>
            {
                bytes = bytes & PLAIN;
            }
            Some(_) => {}
        }
        let mut all = Vec::new();
        // Letters and digits first, so that they win among values of one price.
        let (readable, others): (Vec<u8>, Vec<u8>) =
            bytes.iter().partition(u8::is_ascii_alphanumeric);
        for byte in readable.into_iter().chain(others) {
            let mut state = prefix.state.clone();
            self.work.spend(2 + prefix.text.len() / 64)?;
            if self.reader.advance(&mut state, byte)? {
                all.push(Prefix { text: [&prefix.text[..], &[byte]].concat(), state });
            }
        }
        Ok(all)
    }

    /// Notes a prefix's cheapest value, and returns its price.
    fn finish(&mut self, prefix: &Prefix, after: &[u8]) -> Result<Option<usize>> {
        let writer = Writer::new(self.catalogue, self.reader, self.counter, MOST_BYTES);
        let Some(ending) = writer.write(prefix.state.clone())? else { return Ok(None) };
        let mut text = [&prefix.text[..], &ending].concat();
        self.work.spend(16 + 2 * text.len())?;
        let Some(value) = self.value_of(&text)? else { return Ok(None) };
        text.extend_from_slice(after);
        let tokens = tokens_between_leads(&text, lead_of(&text), self.counter);
        let is_named = match (self.need.place, &value) {
            (Place::Keys { rule, .. }, Value::String(key)) => {
                self.reader.rules.object(rule).named(key).is_some()
            }
            _ => false,
        };
        // `1.0` is the value `1` again, and the cheaper spelling stays.
        if !is_named && self.found.get(&value).is_none_or(|known| tokens < known.tokens) {
            self.found.insert(value, Found { tokens, number: self.found.len(), text });
        }
        Ok(Some(tokens))
    }

    /// Reads a text as if it were the first item of a unique array, which remembers its value.
    fn value_of(&self, text: &[u8]) -> Result<Option<Value>> {
        let (mut frame, mut record) =
            (Frame::outermost(self.need.values), Record::open(None, true));
        record.compare_items(true);
        frame.record = Some(Box::new(record));
        let mut state = State::new(Arc::new(frame), Mode::BeforeValue);
        let is_read = self.reader.advance_all(&mut state, text)?
            && (matches!(state.mode, Mode::AfterValue) || self.reader.finish_number(&mut state));
        Ok(state.frame.record.as_ref().filter(|_| is_read).and_then(|it| it.last_item().cloned()))
    }

    fn into_list(self) -> Option<SpareValues> {
        let mut found: Vec<(Value, Found)> = self.found.into_iter().collect();
        found.sort_unstable_by(|(_, a), (_, b)| a.cmp(b));
        found.truncate(self.need.wanted);
        let first = &found.first()?.1.text;
        let is_shared =
            |&length: &usize| found.iter().all(|(_, it)| it.text.starts_with(&first[..length]));
        let lead: Box<[u8]> = first[..(0..=lead_of(first)).rev().find(is_shared)?].into();

        let counter = self.counter;
        let opening = tokens_in(&[b",", &*lead].concat(), counter).max(tokens_in(&lead, counter));
        let (mut list, mut most_tokens) = (Vec::new(), 0);
        for (value, Found { text, .. }) in found {
            let (cut, whole) = (tokens_in(&text[lead.len()..], counter), tokens_in(&text, counter));
            most_tokens = most_tokens.max(opening + cut).max(whole + 1);
            let tokens = tokens_between_leads(&text, lead.len(), counter).try_into().ok()?;
            list.push(Spare { value, text: text.into(), tokens });
        }
        Some(SpareValues::new(list, lead, most_tokens as u64))
    }
}

/// Printable ASCII but for the backslash.
const PLAIN: ByteSet = {
    let (low, high) = (ByteSet::range(b' ', b'['), ByteSet::range(b']', b'~'));
    ByteSet([low.0[0] | high.0[0], low.0[1] | high.0[1], 0, 0])
};
