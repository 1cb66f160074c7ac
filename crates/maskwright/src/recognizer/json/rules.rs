//! A compiled schema: sets of values, each a union of simple rules, with no negation left.
//!
//! `{"type": ["null", "object"], "properties": {"id": {"type": "integer"}}}` becomes a [`ValueSet`]
//! of `null` and one [`ObjectRule`]. That rule has two [`Member`]s: the named key `id`, whose
//! values are the set of integers, and the class of all other keys, whose values are anything.
//!
//! Once compiling is over, every set and rule that the root reaches has a value, so the machine
//! never needs to ask whether a subschema is satisfiable.

use std::cmp::Ordering;
use std::sync::Arc;

use smallvec::SmallVec;

use super::plan::{Bits, Condition};
use super::spelling::LastBytes;
use crate::KeyOrder;
use crate::base::work::count_operation;
use crate::language::formula::{Count, Key, TypeSet};
use crate::language::lexeme::Lexeme;
use crate::language::number::NumberRule;

pub(crate) type ValueSetId = u32;
/// An index into [`Rules::arrays`] or [`Rules::objects`].
pub(crate) type RuleId = u32;
pub(crate) type LexemeId = u32;

/// The set that has no value.
pub(crate) const NOTHING: ValueSetId = 0;

#[derive(Default)]
pub(crate) struct Rules {
    /// The last are one for each lexeme: see [`Rules::strings_of`].
    pub value_sets: Vec<ValueSet>,
    pub arrays: Vec<ArrayRule>,
    pub objects: Vec<ObjectRule>,
    pub lexemes: Vec<Lexeme>,
    pub root: ValueSetId,
}

/// A set of JSON values. A value is in it if it meets any one of the fields.
pub(crate) struct ValueSet {
    /// The types that it has a value of. For `null`, `true` and `false` this says all.
    pub types: TypeSet,
    pub number: Option<Box<NumberRule>>,
    /// The strings of an `enum` or a `const`, sorted. Each has one spelling.
    pub literals: Option<Arc<[Key]>>,
    pub lexemes: SmallVec<[LexemeId; 2]>,
    pub arrays: SmallVec<[RuleId; 2]>,
    pub objects: SmallVec<[RuleId; 2]>,
}

/// One kind of value that a member or an item may have, and what having it means to the container.
///
/// Most have a single case. Under `contains: {"const": 1}` an item has two: the value 1, which
/// raises a counter, and all other values, which do not.
#[derive(Clone)]
pub(crate) struct Case {
    pub values: ValueSetId,
    /// The facts that it makes true of an object, or the counters that it raises in an array.
    pub effects: SmallVec<[u32; 2]>,
}

pub(crate) type Cases = SmallVec<[Case; 1]>;

pub(crate) struct ObjectRule {
    /// The set that it is a part of.
    pub owner: ValueSetId,
    /// The keys that the schema names: the declared ones in order, then any others that it
    /// requires, then those that only a condition mentions. They come first among `members`.
    pub keys: Vec<Key>,
    /// The indices of `keys`, in the keys' sorted order.
    pub sorted: Vec<u32>,
    pub key_last_bytes: LastBytes,
    /// Disjoint sets of the other keys, such as those that match one of `patternProperties`. They
    /// follow the named keys among `members`.
    pub key_classes: SmallVec<[LexemeId; 2]>,
    /// Whether the classes, between them, hold all but finitely many keys.
    pub is_open: bool,
    pub members: Vec<Member>,
    pub order: KeyOrder,
    /// How many members, from the first, the order applies to: the declared ones, or none.
    pub ordered: u32,
    /// The members from this one on are neither declared nor required.
    pub expected: u32,
    /// The named keys that the order lets come first, by [`Member::rank`].
    pub first_keys: Bits,
    /// How many members are required.
    pub required: u32,
    pub count: Count,
    pub condition: Option<Box<Condition>>,
}

/// A named key, or a class of keys, with the values that it may have.
pub(crate) struct Member {
    /// Empty if the key is forbidden.
    pub cases: Cases,
    pub is_required: bool,
    /// Among the ordered members, the first required one from this one on.
    pub next_required: Option<u32>,
    /// A named key's place in [`ObjectRule::sorted`].
    pub rank: u32,
}

pub(crate) struct ArrayRule {
    /// The set that it is a part of.
    pub owner: ValueSetId,
    /// The last stands for every later position too.
    pub positions: SmallVec<[Cases; 1]>,
    pub count: Count,
    /// How many items must raise each counter.
    pub counters: Vec<Count>,
    pub repeats: Repeats,
}

/// Whether an array has two equal items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repeats {
    Allowed,
    /// `uniqueItems`.
    Forbidden,
    /// `uniqueItems` under a negation.
    Required,
}

impl Rules {
    #[inline]
    pub fn value_set(&self, id: ValueSetId) -> &ValueSet {
        &self.value_sets[id as usize]
    }

    #[inline]
    pub fn array(&self, id: RuleId) -> &ArrayRule {
        &self.arrays[id as usize]
    }

    #[inline]
    pub fn object(&self, id: RuleId) -> &ObjectRule {
        &self.objects[id as usize]
    }

    #[inline]
    pub fn lexeme(&self, id: LexemeId) -> &Lexeme {
        &self.lexemes[id as usize]
    }

    /// The set of a lexeme's strings. It lets a class of keys be priced and listed as values are.
    pub fn strings_of(&self, lexeme: LexemeId) -> ValueSetId {
        (self.value_sets.len() - self.lexemes.len()) as ValueSetId + lexeme
    }
}

impl ValueSet {
    pub fn empty() -> Self {
        Self {
            types: TypeSet::NONE,
            number: None,
            literals: None,
            lexemes: SmallVec::new(),
            arrays: SmallVec::new(),
            objects: SmallVec::new(),
        }
    }

    #[inline]
    pub fn literals(&self) -> &[Key] {
        self.literals.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn literals_starting_with(&self, prefix: &[u8]) -> &[Key] {
        starting_with(self.literals(), prefix, |key| key.as_bytes())
    }

    #[inline]
    pub fn has_literal(&self, text: &[u8]) -> bool {
        self.literals().binary_search_by(|literal| compare(literal.as_bytes(), text)).is_ok()
    }

    pub fn has_containers(&self) -> bool {
        !self.arrays.is_empty() || !self.objects.is_empty()
    }
}

impl ObjectRule {
    /// The named members whose keys start with `prefix`, in the keys' order.
    #[inline]
    pub fn named_starting_with(&self, prefix: &[u8]) -> &[u32] {
        starting_with(&self.sorted, prefix, |&member| self.key(member).as_bytes())
    }

    #[inline]
    pub fn named(&self, key: &[u8]) -> Option<u32> {
        let found = self.sorted.binary_search_by(|&it| compare(self.key(it).as_bytes(), key));
        found.ok().map(|rank| self.sorted[rank])
    }

    #[inline]
    pub fn key(&self, member: u32) -> &Key {
        &self.keys[member as usize]
    }

    #[inline]
    pub fn member(&self, member: u32) -> &Member {
        &self.members[member as usize]
    }

    #[inline]
    pub fn is_named(&self, member: u32) -> bool {
        (member as usize) < self.keys.len()
    }

    /// The keys of a member, if it is a class and not one named key.
    #[inline]
    pub fn key_class(&self, member: u32) -> Option<LexemeId> {
        Some(self.key_classes[(member as usize).checked_sub(self.keys.len())?])
    }

    /// Each class's place among the members, and its keys.
    #[inline]
    pub fn class_members(&self) -> impl Iterator<Item = (u32, LexemeId)> {
        (self.keys.len() as u32..).zip(self.key_classes.iter().copied())
    }

    /// Whether its required members are enough for an object.
    #[inline]
    pub fn needs_only_required(&self) -> bool {
        self.condition.is_none() && self.count.min <= self.required
    }
}

impl ArrayRule {
    #[inline]
    pub fn cases(&self, position: u32) -> &[Case] {
        &self.positions[(position as usize).min(self.positions.len() - 1)]
    }

    /// How many positions have cases of their own, as under `prefixItems`.
    pub fn prefix_len(&self) -> u32 {
        self.positions.len() as u32 - 1
    }
}

/// The part of a sorted list whose texts start with `prefix`.
#[inline]
pub(crate) fn starting_with<'a, 'b, T>(
    sorted: &'a [T],
    prefix: &[u8],
    text: impl Fn(&'a T) -> &'b [u8],
) -> &'a [T] {
    if prefix.is_empty() {
        return sorted;
    }
    let order = |index: usize| compare_start(text(&sorted[index]), prefix);
    let start = first_index_where(0..sorted.len(), |index| order(index).is_ge());
    &sorted[start..first_nearby_where(start..sorted.len(), |index| order(index).is_gt())]
}

/// A binary search: `holds` must be false up to some index and true from there on.
#[inline]
pub(crate) fn first_index_where(
    mut range: std::ops::Range<usize>,
    holds: impl Fn(usize) -> bool,
) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if holds(middle) { range.end = middle } else { range.start = middle + 1 }
    }
    range.start
}

/// The same, but in strides that double, so that it is quick when the answer is near the start.
#[inline]
pub(crate) fn first_nearby_where(
    mut range: std::ops::Range<usize>,
    holds: impl Fn(usize) -> bool,
) -> usize {
    let mut stride = 1;
    while stride <= range.len() && !holds(range.start + stride - 1) {
        range.start += stride;
        stride *= 2;
    }
    first_index_where(range.start..range.end.min(range.start + stride - 1), holds)
}

/// `Equal` if `text` starts with `prefix`.
#[inline]
pub(crate) fn compare_start(text: &[u8], prefix: &[u8]) -> Ordering {
    count_operation();
    match (text.first(), prefix.first()) {
        // PERF: most texts differ at once, sooner than `memcmp` can be called.
        (Some(a), Some(b)) if a != b => a.cmp(b),
        (_, None) => Ordering::Equal,
        _ => text[..text.len().min(prefix.len())].cmp(prefix),
    }
}

#[inline]
fn compare(first: &[u8], second: &[u8]) -> Ordering {
    compare_start(first, second).then(first.len().cmp(&second.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_picks_out_its_part_of_a_sorted_list() {
        let sorted = ["", "a", "ab", "abc", "abd", "b"];
        let part = |prefix: &str| starting_with(&sorted, prefix.as_bytes(), |it| it.as_bytes());
        assert_eq!(part("ab"), ["ab", "abc", "abd"]);
        assert_eq!(part("b"), ["b"]);
        assert!(part("ac").is_empty());
        assert_eq!(part(""), sorted);
    }

    #[test]
    fn both_searches_find_the_first_index() {
        for (end, answer) in (3..40).flat_map(|end| (3..=end).map(move |answer| (end, answer))) {
            assert_eq!(first_index_where(3..end, |index| index >= answer), answer);
            assert_eq!(first_nearby_where(3..end, |index| index >= answer), answer);
        }
    }
}
