//! What `uniqueItems` needs remembered: the values so far, by meaning rather than by spelling.
//!
//! A twin is an earlier value that the one being written might turn out to equal: an item of the
//! same array, or the matching part of a twin of the container around it.

use std::sync::Arc;

use rpds::{ListSync, RedBlackTreeSetSync};

use crate::language::formula::{Key, TypeSet};
use crate::language::number::Decimal;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    Null,
    Boolean(bool),
    Number(Decimal),
    String(Key),
    Array(Arc<[Value]>),
    /// Sorted by key.
    Object(Arc<[(Key, Value)]>),
}

/// Where a value stands in its container.
#[derive(Clone, Copy)]
pub(super) enum Slot<'a> {
    Item(u32),
    Member(&'a Key),
}

#[derive(Clone)]
pub(super) struct Record {
    /// How many remembered containers this one is inside. If none, its own value is not built.
    pub depth: usize,
    /// The finished members or items, last first.
    parts: ListSync<(Option<Key>, Value)>,
    /// The items so far, in an array that cares about repeats.
    items: Option<RedBlackTreeSetSync<Value>>,
    /// The container's own twins that match it so far.
    pub agreeing: Arc<[Value]>,
    /// Roughly the bytes of the largest of `items`.
    pub largest: usize,
    /// Whether, in each array that cares about repeats from here outwards, any item could stand
    /// in any place.
    pub has_alike_items: bool,
}

impl Value {
    pub fn word(word: TypeSet) -> Self {
        if word == TypeSet::NULL { Self::Null } else { Self::Boolean(word == TypeSet::TRUE) }
    }

    /// Its text, if it is a string that starts with `prefix`.
    pub fn string_from(&self, prefix: &str) -> Option<&Key> {
        match self {
            Self::String(text) if text.starts_with(prefix) => Some(text),
            _ => None,
        }
    }

    fn part(&self, slot: Slot<'_>) -> Option<&Self> {
        match (self, slot) {
            (Self::Array(items), Slot::Item(index)) => items.get(index as usize),
            (Self::Object(members), Slot::Member(key)) => {
                Some(&members[members.binary_search_by(|member| member.0.cmp(key)).ok()?].1)
            }
            _ => None,
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Null | Self::Boolean(_) => 5,
            Self::Number(number) => number.significant_digits() as usize + 7,
            Self::String(text) => text.len() + 2,
            Self::Array(items) => items.iter().map(|item| item.size() + 1).sum::<usize>() + 2,
            Self::Object(members) => {
                members.iter().map(|m| m.0.len() + m.1.size() + 4).sum::<usize>() + 2
            }
        }
    }
}

impl Record {
    /// For a container that opens at `slot` of `outer`, if that has a record.
    pub fn open(
        outer: Option<(&Self, Slot<'_>)>,
        is_array: bool,
        minds_repeats: bool,
        has_alike_items: bool,
    ) -> Self {
        let is_alike = |twin: &&Value| {
            matches!((twin, is_array), (Value::Array(_), true) | (Value::Object(_), false))
        };
        let twins = outer.into_iter().flat_map(|(record, slot)| record.twins(slot));
        Self {
            depth: outer.map_or(0, |(record, _)| record.depth + 1),
            parts: ListSync::new_sync(),
            items: minds_repeats.then(RedBlackTreeSetSync::new_sync),
            agreeing: twins.filter(is_alike).cloned().collect(),
            largest: 0,
            has_alike_items: has_alike_items && outer.is_none_or(|outer| outer.0.has_alike_items),
        }
    }

    pub fn twins<'a>(&'a self, slot: Slot<'a>) -> impl Iterator<Item = &'a Value> {
        self.items.iter().flatten().chain(self.parts_at(slot))
    }

    /// What the container's own twins have at `slot`.
    pub fn parts_at<'a>(&'a self, slot: Slot<'a>) -> impl Iterator<Item = &'a Value> {
        self.agreeing.iter().filter_map(move |twin| twin.part(slot))
    }

    pub fn string_items_from(&self, prefix: &str) -> Vec<&Key> {
        let later = self.items.iter().flat_map(|items| items.range(Value::String(prefix.into())..));
        later.map_while(|item| item.string_from(prefix)).collect()
    }

    /// At least the number of twins.
    pub fn twin_count(&self) -> usize {
        self.items.as_ref().map_or(0, RedBlackTreeSetSync::size) + self.agreeing.len()
    }

    pub fn has_item(&self, value: &Value) -> bool {
        self.items.as_ref().is_some_and(|items| items.contains(value))
    }

    /// The record once a value has been started at `slot`.
    pub fn starting(&self, slot: Slot<'_>) -> Self {
        self.keeping(|twin| twin.part(slot).is_some())
    }

    /// The record once `value` has been finished at `slot`.
    pub fn finishing(&self, slot: Slot<'_>, value: Value) -> Self {
        let mut next = self.keeping(|twin| twin.part(slot) == Some(&value));
        if let Some(items) = &mut next.items {
            next.largest = next.largest.max(value.size());
            items.insert_mut(value.clone());
        }
        if self.depth > 0 {
            let key = if let Slot::Member(key) = slot { Some(key.clone()) } else { None };
            next.parts.push_front_mut((key, value));
        }
        next
    }

    fn keeping(&self, agrees: impl Fn(&Value) -> bool) -> Self {
        let mut next = self.clone();
        if !self.agreeing.iter().all(&agrees) {
            next.agreeing = self.agreeing.iter().filter(|twin| agrees(twin)).cloned().collect();
        }
        next
    }

    /// The finished container.
    pub fn value(&self, is_array: bool) -> Value {
        let mut parts: Vec<_> = self.parts.iter().cloned().collect();
        if is_array {
            return Value::Array(parts.into_iter().rev().map(|part| part.1).collect());
        }
        parts.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Value::Object(parts.into_iter().filter_map(|(key, value)| Some((key?, value))).collect())
    }
}
