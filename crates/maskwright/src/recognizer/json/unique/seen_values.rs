//! The items of a unique array so far, indexed by their parts, so that no step reads them all.
//!
//! An item is a set of *features*, each at a path. `{"id": 7}` has three: "an object" and "the key
//! `id`" at the item itself, and "the number 7" at `/id`. The index maps each feature to the items
//! that have it. An item that is being written can only equal those that have all of its features
//! so far, and after its first new feature there are none.
//!
//! Paths are hashed. A collision only makes an earlier item seem a little longer to be a possible
//! equal, since the last word is an exact comparison at the item's end.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::exhausted::ExhaustedMemo;
use super::item_set::ItemSet;
use super::{Slot, UsedSpares, Value};
use crate::base::work::count_operation;
use crate::language::number::Numeral;
use crate::recognizer::json::spelling::LastBytes;

/// A place within an item.
#[derive(Clone, Copy)]
pub(super) struct Path(u64);

impl Path {
    /// The item itself. No other path hashes to this.
    pub const ITEM: Self = Self(0);

    pub fn child(self, slot: Slot<'_>) -> Self {
        let mut hasher = FxHasher::default();
        (self.0, slot).hash(&mut hasher);
        Self(hasher.finish() | 1)
    }
}

/// A path, a byte for the kind of feature, and its content. In this order the strings at one path
/// that start alike are neighbours, and so are the numbers whose digits do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Feature(SmallVec<[u8; 32]>);

impl Feature {
    fn new(path: Path, kind: u8, content: &[u8]) -> Self {
        let mut bytes = SmallVec::from_slice(&path.0.to_be_bytes());
        bytes.push(kind);
        bytes.extend_from_slice(content);
        Self(bytes)
    }

    pub fn container(path: Path, is_array: bool) -> Self {
        Self::new(path, if is_array { b'[' } else { b'{' }, b"")
    }

    pub fn key(path: Path, key: &[u8]) -> Self {
        Self::new(path, b':', key)
    }

    pub fn string(path: Path, text: &[u8]) -> Self {
        Self::new(path, b'"', text)
    }

    /// How the feature of every number that a numeral can become starts.
    pub fn number_from(path: Path, numeral: &Numeral) -> Self {
        let mut feature = Self::new(path, b'0', b"");
        numeral.value().write_digits(&mut feature.0);
        feature
    }

    /// The one feature that a value has at its own path.
    pub fn of(path: Path, value: &Value) -> Self {
        match value {
            Value::Null => Self::new(path, b'n', b""),
            Value::Boolean(value) => Self::new(path, if *value { b't' } else { b'f' }, b""),
            Value::Number(number) => {
                let mut feature = Self::new(path, b'0', b"");
                number.write_digits(&mut feature.0);
                number.write_sign_and_exponent(&mut feature.0);
                feature
            }
            Value::String(text) => Self::string(path, text),
            Value::Array(_) => Self::container(path, true),
            Value::Object(_) => Self::container(path, false),
            Value::Unknown => Self::new(path, b'?', b""),
        }
    }

    /// Shows `visit` each feature of a value and the part that has it, while it returns `true`.
    pub fn all_of(path: Path, value: &Value, visit: &mut impl FnMut(Self, &Value) -> bool) -> bool {
        visit(Self::of(path, value), value)
            && match value {
                Value::Array(items) => (0..).zip(items.iter()).all(|(position, item)| {
                    Self::all_of(path.child(Slot::Item(position)), item, visit)
                }),
                Value::Object(members) => members.iter().all(|(key, value)| {
                    visit(Self::key(path, key), &Value::String(key.clone()))
                        && Self::all_of(path.child(Slot::Member(key)), value, visit)
                }),
                _ => true,
            }
    }
}

#[derive(Clone)]
struct Occurrences {
    /// The scalar or key that the feature stands for.
    part: Value,
    items: ItemSet,
}

/// Persistent: adding an item makes a new index, which shares nearly all of the old one.
#[derive(Default)]
pub(crate) struct SeenValues {
    pub count: u32,
    features: RedBlackTreeMapSync<Feature, Occurrences>,
    /// The items that are arrays or objects. For the others, `features` is exact.
    containers: RedBlackTreeSetSync<Value>,
    /// Of every string and key.
    pub last_bytes: LastBytes,
    pub(super) exhausted: ExhaustedMemo,
    /// Present once an ending has had to make up items.
    pub spares: OnceLock<UsedSpares>,
}

impl SeenValues {
    pub fn with(&self, item: &Value) -> Self {
        let (mut features, mut last_bytes) = (self.features.clone(), self.last_bytes);
        Feature::all_of(Path::ITEM, item, &mut |feature, part| {
            count_operation();
            if let Value::String(text) = part {
                last_bytes = last_bytes | text[..].into();
            }
            let mut items = features.get(&feature).map(|known| known.items.clone());
            items.iter_mut().for_each(|items| items.push(self.count));
            let items = items.unwrap_or_else(|| ItemSet::only(self.count));
            features.insert_mut(feature, Occurrences { part: part.clone(), items });
            true
        });
        let mut containers = self.containers.clone();
        if item.is_container() {
            containers.insert_mut(item.clone());
        }
        Self {
            count: self.count + 1,
            features,
            containers,
            last_bytes,
            exhausted: self.exhausted.with(item),
            spares: UsedSpares::inherit(&self.spares, || item.clone()),
        }
    }

    pub fn contains(&self, item: &Value) -> bool {
        match item {
            Value::Unknown => false,
            _ if item.is_container() => self.containers.contains(item),
            _ => self.items_with(&Feature::of(Path::ITEM, item)).is_some(),
        }
    }

    pub(super) fn items_with(&self, feature: &Feature) -> Option<&ItemSet> {
        count_operation();
        Some(&self.features.get(feature)?.items)
    }

    /// The scalars or keys, of any item, whose features start with `start`.
    pub(super) fn parts_starting_with(&self, start: Feature) -> impl Iterator<Item = &Value> {
        let from_start = self.features.range(start.clone()..).inspect(|_| count_operation());
        from_start.map_while(move |(it, found)| it.0.starts_with(&start.0).then_some(&found.part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::number::Decimal;

    fn number(text: &str) -> Value {
        Value::Number(Decimal::parse(text).unwrap())
    }

    #[test]
    fn numbers_are_found_by_value_and_by_their_first_digits() {
        let items = ["12", "1.25", "-120", "13", "0"].map(number);
        let seen = items.iter().fold(SeenValues::default(), |seen, item| seen.with(item));
        assert!(seen.contains(&number("1.2e1")) && seen.contains(&number("-0.0")));
        assert!(!seen.contains(&number("120")) && !seen.contains(&number("-12")));
        let mut numeral = Numeral::default();
        assert!(numeral.push(b'1') && numeral.push(b'2'));
        assert_eq!(seen.parts_starting_with(Feature::number_from(Path::ITEM, &numeral)).count(), 3);
    }

    #[test]
    fn a_feature_lists_the_items_that_have_it() {
        let pair = |a, b| Value::Array([number(a), number(b)].into());
        let seen = SeenValues::default().with(&pair("1", "2")).with(&pair("1", "3"));
        let holders = |position, text| {
            let feature = Feature::of(Path::ITEM.child(Slot::Item(position)), &number(text));
            seen.items_with(&feature).map(ItemSet::len)
        };
        assert_eq!([holders(0, "1"), holders(1, "3"), holders(1, "1")], [Some(2), Some(1), None]);
    }
}
