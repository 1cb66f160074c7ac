//! What a frame in or under a unique array remembers.
//!
//! A *rival* is an earlier item that the one being written might still turn out to equal. In
//! `[{"a":1,"b":2},{"a":3},{"a":1`, the open object has one rival, the first item. A frame keeps a
//! [`Comparison`] for each unique array around it in which it has rivals, and most have none.

use std::sync::Arc;

use rpds::ListSync;
use smallvec::SmallVec;

use super::item_set::ItemSet;
use super::seen_values::{Feature, Path, SeenValues};
use super::{Slot, SpareValues, UsedSpares, Value};
use crate::language::number::{Decimal, Numeral};
use crate::recognizer::json::read::Bytes;
use crate::recognizer::json::spelling::LastBytes;

#[derive(Clone)]
pub(crate) struct Record {
    /// How many containers with a record this one is inside. If none, its own value is not built.
    pub depth: usize,
    /// The finished members or items, last first.
    parts: ListSync<Part>,
    /// Present if this container is itself an array whose items are compared.
    items: Option<Items>,
    comparisons: SmallVec<[Comparison; 1]>,
    /// Whether, in each such array from here outwards, any item could stand in any place.
    pub has_alike_items: bool,
}

#[derive(Clone)]
struct Part {
    key: Option<Bytes>,
    value: Value,
}

#[derive(Clone)]
struct Items {
    earlier: Arc<SeenValues>,
    /// The item just finished. PERF: a mask finishes many items that nothing follows, so it is only
    /// indexed when the next one starts.
    last: Option<Value>,
    /// Roughly the bytes of the largest item.
    largest: usize,
}

/// The rivals in one unique array, of the value at `path` in its current item.
#[derive(Clone)]
struct Comparison {
    seen: Arc<SeenValues>,
    path: Path,
    /// `None` for all the earlier items.
    rivals: Option<ItemSet>,
}

impl Comparison {
    fn at(&self, slot: Slot<'_>) -> Self {
        Self { path: self.path.child(slot), ..self.clone() }
    }

    /// Keeps the rivals that have a feature, and says whether there are any.
    fn require(&mut self, feature: &Feature) -> bool {
        let Some(holders) = self.seen.items_with(feature) else { return false };
        // PERF: the keys of a list of records are in every item, and rule out none.
        if holders.len() == self.seen.count {
            return true;
        }
        self.rivals = match &self.rivals {
            None => Some(holders.clone()),
            Some(rivals) => rivals.intersection(holders),
        };
        self.rivals.is_some()
    }

    /// The same for all the features of a value in the container.
    fn require_value(&mut self, slot: Slot<'_>, value: &Value) -> bool {
        Feature::all_of(self.path.child(slot), value, &mut |feature, _| self.require(&feature))
    }
}

impl Record {
    /// For a container that opens at a slot of another, if that has a record.
    pub fn open(outer: Option<(&Self, Slot<'_>)>, is_array: bool) -> Self {
        let mut comparisons = SmallVec::new();
        if let Some((outer, slot)) = outer {
            let as_item = outer.earlier_items().map(|seen| Comparison {
                seen: seen.clone(),
                path: Path::ITEM,
                rivals: None,
            });
            comparisons.extend(outer.comparisons.iter().map(|it| it.at(slot)).chain(as_item));
            comparisons
                .retain(|it: &mut Comparison| it.require(&Feature::container(it.path, is_array)));
        }
        Self {
            depth: outer.map_or(0, |(outer, _)| outer.depth + 1),
            parts: ListSync::new_sync(),
            items: None,
            comparisons,
            has_alike_items: outer.is_none_or(|(outer, _)| outer.has_alike_items),
        }
    }

    /// Makes it the record of an array whose own items are compared.
    pub fn compare_items(&mut self, are_alike: bool) {
        self.items = Some(Items { earlier: Arc::default(), last: None, largest: 0 });
        self.has_alike_items &= are_alike;
    }

    /// The record once a member or an item has been started at `slot`.
    pub fn at(&self, slot: Slot<'_>) -> Self {
        let mut next = self.clone();
        if let Some(items) = &mut next.items
            && let Some(last) = items.last.take()
        {
            items.earlier = Arc::new(items.earlier.with(&last));
        }
        if let Slot::Member(key) = slot {
            next.comparisons.retain(|it| it.require(&Feature::key(it.path, key)));
        }
        next
    }

    /// The record once `value` has been finished at `slot`.
    pub fn after_value(&self, slot: Slot<'_>, value: Value) -> Self {
        let mut next = self.clone();
        next.comparisons.retain(|comparison| comparison.require_value(slot, &value));
        if let Some(items) = &mut next.items {
            items.largest = items.largest.max(value.size());
            items.last = Some(value.clone());
        }
        if self.depth > 0 {
            let key = if let Slot::Member(key) = slot { Some(key.into()) } else { None };
            next.parts.push_front_mut(Part { key, value });
        }
        next
    }

    /// The finished container.
    pub fn container(&self, is_array: bool) -> Value {
        let mut parts: Vec<Part> = self.parts.iter().cloned().collect();
        if is_array {
            return Value::Array(parts.into_iter().rev().map(|part| part.value).collect());
        }
        parts.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Value::Object(parts.into_iter().filter_map(|part| Some((part.key?, part.value))).collect())
    }

    pub fn compares_items(&self) -> bool {
        self.items.is_some()
    }

    /// This array's items before the current one, if there are any.
    #[inline]
    pub(super) fn earlier_items(&self) -> Option<&Arc<SeenValues>> {
        Some(&self.items.as_ref()?.earlier).filter(|earlier| earlier.count > 0)
    }

    /// The item that has just been finished.
    pub fn last_item(&self) -> Option<&Value> {
        self.items.as_ref()?.last.as_ref()
    }

    pub fn largest_item(&self) -> usize {
        self.items.as_ref().map_or(0, |items| items.largest)
    }

    /// Whether the current item would be a repeat if it were `value`.
    pub fn has_item(&self, value: &Value) -> bool {
        self.earlier_items().is_some_and(|earlier| earlier.contains(value))
    }

    /// Which of some spare values are among this array's finished items.
    pub fn used_spares(&self, spares: &Arc<SpareValues>) -> UsedSpares {
        let memo = self.items.as_ref().map(|items| &items.earlier.spares);
        UsedSpares::find(spares, memo, |value| self.has_item(value)).with(self.last_item())
    }

    /// Whether this container, as a part of an item, has any rivals.
    #[inline]
    pub fn container_may_repeat(&self) -> bool {
        !self.comparisons.is_empty()
    }

    /// At least the number of values that the current one has to differ from.
    #[inline]
    pub fn rivals_at_most(&self) -> usize {
        let count =
            |it: &Comparison| it.rivals.as_ref().map_or(it.seen.count, ItemSet::len) as usize;
        let own = self.earlier_items().map_or(0, |earlier| earlier.count as usize);
        own + self.comparisons.iter().map(count).sum::<usize>()
    }

    /// Whether a rival has this scalar at `slot`, or the array has it as an item.
    pub fn has_rival_value(&self, slot: Slot<'_>, value: &Value) -> bool {
        self.has_item(value)
            || self.comparisons.iter().any(|it| it.clone().require_value(slot, value))
    }

    pub fn has_rival_key(&self, key: &[u8]) -> bool {
        self.comparisons.iter().any(|it| it.clone().require(&Feature::key(it.path, key)))
    }

    /// Of every string and key that [`Record::texts_starting_with`] can give.
    pub fn last_bytes(&self) -> LastBytes {
        let indexes = self.comparisons.iter().map(|it| &it.seen).chain(self.earlier_items());
        indexes.fold(LastBytes::default(), |all, seen| all | seen.last_bytes)
    }

    /// At least the rivals' strings at `slot`, or with no slot their keys, that start with `prefix`.
    pub fn texts_starting_with<'a>(
        &'a self,
        slot: Option<Slot<'a>>,
        prefix: &'a [u8],
    ) -> impl Iterator<Item = &'a Bytes> {
        let start = if slot.is_some() { Feature::string } else { Feature::key };
        self.parts(slot, move |path| start(path, prefix)).filter_map(|part| match part {
            Value::String(text) => Some(text),
            _ => None,
        })
    }

    /// At least the rivals' numbers at `slot` that a numeral can become.
    pub fn numbers_from<'a>(
        &'a self,
        slot: Slot<'a>,
        numeral: &'a Numeral,
    ) -> impl Iterator<Item = &'a Decimal> {
        let parts = self.parts(Some(slot), |path| Feature::number_from(path, numeral));
        parts.filter_map(|part| match part {
            Value::Number(number) => Some(number),
            _ => None,
        })
    }

    /// The index does not say quickly whose a part is, so those of all earlier items are given.
    fn parts<'a>(
        &'a self,
        slot: Option<Slot<'a>>,
        start: impl Fn(Path) -> Feature + 'a,
    ) -> impl Iterator<Item = &'a Value> {
        let own = self.earlier_items().filter(|_| slot.is_some()).map(|seen| (seen, Path::ITEM));
        let around = self.comparisons.iter().map(move |comparison| {
            (&comparison.seen, slot.map_or(comparison.path, |slot| comparison.path.child(slot)))
        });
        own.into_iter()
            .chain(around)
            .flat_map(move |(seen, path)| seen.parts_starting_with(start(path)))
    }
}
