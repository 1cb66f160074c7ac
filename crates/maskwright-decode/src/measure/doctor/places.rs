//! Charges each step's distortion to one place, and adds the charges up.
//!
//! A token can span a value, a comma and a key. So a step is charged to where the likeliest
//! refused token first leaves the grammar, and not to where the step began.

use std::collections::{BTreeMap, BTreeSet};

use maskwright::Vocabulary;
use serde::Serialize;

use super::ALARM_NATS;
use crate::Result;
use crate::hypothesis::spell;
use crate::measure::reading::{Reader, Role};
use crate::measure::{Estimate, Sample};
use crate::method::auto::suspect_period;
use crate::scanner::State;

/// A shorter list may repeat its items by chance.
const FEWEST_IN_LOOP: usize = 8;

/// A part of the grammar, and what it costs the model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// A JSON pointer into the output, with `*` for an index, or a rule's name.
    pub place: String,
    /// What its steps are for.
    pub role: Role,
    /// Whether they spell structure rather than choose content.
    pub structural: bool,
    /// The sum of −log Z over its steps, in nats an output.
    pub distortion: Estimate,
    /// `exp(−distortion)`: the share of the model's mass that it keeps.
    pub mass: Estimate,
    /// Whether it takes a nat or more, even without the sample that lost most there.
    pub alarm: bool,
}

impl Place {
    pub(super) fn holds(&self, charge: &Charge) -> bool {
        charge.role == self.role && charge.place == self.place
    }

    /// The place as a person would name it.
    pub(super) fn name(&self) -> String {
        label(self.role, &self.place)
    }
}

pub(super) fn label(role: Role, place: &str) -> String {
    match (role, place) {
        (Role::Value, "") => "the text".into(),
        (Role::Value, _) => place.into(),
        (_, "") => role.name().into(),
        _ => format!("{place} ({})", role.name()),
    }
}

/// One step of a sample, and the place that it is charged to.
pub(super) struct Charge {
    pub role: Role,
    pub place: String,
    pub distortion: f64,
    /// The reader where the likeliest refused token leaves the grammar, and the byte that does.
    pub at: Reader,
    pub refused: Option<u8>,
    /// The bytes of the output before the step.
    pub offset: usize,
}

/// A sample, read beside its grammar.
pub(super) struct Reading<'a> {
    pub sample: &'a Sample,
    pub charges: Vec<Charge>,
    /// The offset after each key, the pointer of its object, and the pointer of its member.
    pub keys: Vec<(usize, String, String)>,
    text: Vec<u8>,
    start: Reader,
    /// The offset after each value in an array, its member, and its text.
    items: Vec<(usize, String, Vec<u8>)>,
    values: usize,
    bytes: usize,
    forced: usize,
}

impl<'a> Reading<'a> {
    pub fn new(sample: &'a Sample, start: &Reader, vocabulary: &Vocabulary) -> Result<Self> {
        let tokens: Vec<_> = sample.steps.iter().map(|step| step.token).collect();
        let text = spell(vocabulary, &tokens);
        let mut reader = start.for_text(&text);
        let (charges, keys, items, values, bytes, forced) = Default::default();
        let mut reading = Self {
            sample,
            charges,
            keys,
            text: text.clone(),
            start: reader.clone(),
            items,
            values,
            bytes,
            forced,
        };
        reading.find_members(&text, &reader);
        // Outside JSON, each rule in which the model chose something is one value.
        let mut open_rules = BTreeSet::new();
        for step in &sample.steps {
            let mut at = reader.clone();
            let mut refused = None;
            let mut is_budget = false;
            if let Some((token, _)) = step.refused {
                is_budget = reader.matcher.validate_tokens(&[token])? == 1;
                refused = at.push_until_refused(token)?;
            }
            let (role, mut place) =
                if is_budget { (Role::Budget, String::new()) } else { at.locate(refused)? };
            if role == Role::Key {
                place = reading.next_key(reader.offset, &place).unwrap_or(&place).to_owned();
            } else if role == Role::Value && !at.is_in_json() {
                open_rules.insert(place.clone());
            }
            let (distortion, offset) = (-step.log_z, reader.offset);
            reading.charges.push(Charge { role, place, distortion, at, refused, offset });
            for mark in reader.push(step.token)?.iter().filter(|mark| !mark.layout) {
                reading.bytes += 1;
                reading.forced += usize::from(mark.forced);
            }
        }
        reading.values += open_rules.len();
        Ok(reading)
    }

    fn find_members(&mut self, text: &[u8], start: &Reader) {
        let mut scanner = start.scanner.clone();
        for (offset, &byte) in text.iter().enumerate().skip(start.json_start.unwrap_or(text.len()))
        {
            let (finished, state) = (scanner.finished, scanner.state);
            scanner.push(byte);
            if scanner.finished > finished && state == State::InKey {
                self.keys.push((offset + 1, scanner.container(), scanner.member()));
            } else if scanner.finished > finished {
                self.values += 1;
                if scanner.member().contains("/*") {
                    self.items.push((offset, scanner.member(), scanner.lexeme.clone()));
                }
            }
        }
    }

    /// Whether the output up to `offset` ends in a repetition, or has mostly repeated items.
    pub fn is_looping(&self, offset: usize) -> bool {
        let steps = self.charges.iter().take_while(|charge| charge.offset < offset).count();
        let tokens = Vec::from_iter(self.sample.steps[..steps].iter().map(|step| step.token));
        let items = self.items.iter().filter(|(end, ..)| *end <= offset);
        let distinct = BTreeSet::from_iter(items.clone().map(|(_, member, text)| (member, text)));
        suspect_period(&tokens).is_some()
            || items.count() >= (2 * distinct.len()).max(FEWEST_IN_LOOP)
    }

    /// Whether `object` could have had this key anywhere in the sample.
    pub fn allows_key(&self, object: &str, key: &str) -> Result<bool> {
        let Reader { mut matcher, mut scanner, speller, json_start, .. } = self.start.clone();
        for (offset, &byte) in self.text.iter().enumerate() {
            let opening = match scanner.state {
                State::BeforeKey => "\"",
                State::AfterValue | State::InWord => ",\"",
                _ => "",
            };
            if !opening.is_empty() && scanner.is_in_object() && scanner.container() == object {
                let (mut trial, mut is_allowed) = (matcher.clone(), true);
                for byte in format!("{opening}{key}\"").bytes() {
                    is_allowed = is_allowed && speller.accept(&mut trial, byte)?;
                }
                if is_allowed {
                    return Ok(true);
                }
            }
            speller.accept(&mut matcher, byte)?;
            if json_start.is_some_and(|start| offset >= start) {
                scanner.push(byte);
            }
        }
        Ok(false)
    }

    /// The pointer of the member whose key the sample finished next in an object.
    pub fn next_key(&self, offset: usize, object: &str) -> Option<&str> {
        let next =
            self.keys.iter().find(|(end, container, _)| *end > offset && container == object);
        next.map(|(.., member)| member.as_str())
    }

    /// The distortion of the steps that choose content, and the number of values.
    pub fn value_distortion(&self) -> (f64, f64) {
        let content = self.charges.iter().filter(|charge| charge.role == Role::Value);
        (content.map(|charge| charge.distortion).sum(), self.values as f64)
    }

    /// The forced bytes, and all bytes but layout.
    pub fn forced_bytes(&self) -> (f64, f64) {
        (self.forced as f64, self.bytes as f64)
    }
}

/// Every place, worst first.
pub(super) fn tally(readings: &[Reading<'_>]) -> Vec<Place> {
    let mut totals = BTreeMap::new();
    for (index, reading) in readings.iter().enumerate() {
        for charge in &reading.charges {
            let total = totals.entry((charge.role, &charge.place));
            total.or_insert_with(|| vec![0.0; readings.len()])[index] += charge.distortion;
        }
    }
    let place = |((role, place), totals): ((Role, &String), Vec<f64>)| {
        // Now and then a sample goes astray and loses many nats, through no fault of the place.
        let worst = totals.iter().copied().fold(0.0, f64::max);
        let usual = (totals.iter().sum::<f64>() - worst) / (totals.len() - 1) as f64;
        let distortion = Estimate::mean(totals).within(0.0, f64::INFINITY);
        Place {
            place: place.clone(),
            role,
            structural: role != Role::Value,
            distortion,
            mass: distortion.map(|nats| (-nats).exp()),
            alarm: usual >= ALARM_NATS,
        }
    };
    let mut places: Vec<_> = totals.into_iter().map(place).collect();
    places.sort_by(|left, right| right.distortion.value.total_cmp(&left.distortion.value));
    places
}
