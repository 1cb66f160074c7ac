//! A compiled schema: sets of values, each a union of simple rules, with no negation left.
//!
//! Once compiling is over, every node and rule that the root reaches has a value, so the machine
//! never needs to ask whether a subschema is satisfiable.

use std::cmp::Ordering;
use std::sync::Arc;

use smallvec::SmallVec;

use super::plan::condition::Condition;
use super::spelling::Ends;
use crate::KeyOrder;
use crate::language::formula::{Count, Key, TypeSet};
use crate::language::lexeme::Lexeme;
use crate::language::number::NumberRule;

pub(super) type NodeId = u32;
pub(super) type RuleId = u32;
pub(super) type LexemeId = u32;

/// The node that has no value.
pub(super) const NOTHING: NodeId = 0;

#[derive(Default)]
pub(super) struct Rules {
    pub nodes: Vec<Node>,
    pub arrays: Vec<ArrayRule>,
    pub objects: Vec<ObjectRule>,
    pub lexemes: Vec<Lexeme>,
    pub root: NodeId,
}

/// A set of JSON values.
pub(super) struct Node {
    /// The types that it has a value of.
    pub types: TypeSet,
    pub number: Option<Box<NumberRule>>,
    /// Strings with one spelling, sorted.
    pub literals: Option<Arc<[Key]>>,
    pub lexemes: SmallVec<[LexemeId; 2]>,
    pub arrays: SmallVec<[RuleId; 2]>,
    pub objects: SmallVec<[RuleId; 2]>,
}

/// One kind of value that a member or an item may have, and what having it means to the container.
#[derive(Clone)]
pub(super) struct Cell {
    pub node: NodeId,
    /// The facts that it makes true of an object, or the counters that it raises in an array.
    pub marks: SmallVec<[u32; 2]>,
}

pub(super) type Cells = SmallVec<[Cell; 1]>;

pub(super) struct ObjectRule {
    pub node: NodeId,
    /// The keys that the schema names. They come first among `members`.
    pub keys: Vec<Key>,
    /// The indices of `keys`, in the keys' sorted order.
    pub sorted: Vec<u32>,
    /// Sets of other keys. They follow the named keys among `members`.
    pub regions: SmallVec<[LexemeId; 2]>,
    /// Whether the regions, between them, hold all but finitely many keys.
    pub is_open: bool,
    pub key_ends: Ends,
    pub members: Vec<Member>,
    pub order: KeyOrder,
    /// How many members, from the first, the order applies to: the declared ones, or none.
    pub ordered: u32,
    /// The members from this one on are neither declared nor required.
    pub expected: u32,
    pub required: u32,
    pub count: Count,
    pub condition: Option<Box<Condition>>,
}

pub(super) struct Member {
    /// None if the key is forbidden.
    pub cells: Cells,
    pub is_required: bool,
    /// The first required member from this one on, or `ordered` if there is none before that.
    pub barrier: u32,
}

pub(super) struct ArrayRule {
    pub node: NodeId,
    /// The last stands for every later position too.
    pub positions: SmallVec<[Cells; 1]>,
    pub count: Count,
    /// How many items must raise each counter.
    pub counters: Vec<Count>,
    pub repeats: Repeats,
}

/// Whether an array has two equal items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repeats {
    Free,
    Forbidden,
    Required,
}

impl Rules {
    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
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
}

impl Node {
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

    /// The literals that start with `prefix`.
    #[inline]
    pub fn literals_from(&self, prefix: &[u8]) -> &[Key] {
        starting_with(self.literals.as_deref().unwrap_or_default(), prefix, |key| key.as_bytes())
    }
}

impl ObjectRule {
    /// The named members whose keys start with `prefix`, in the keys' order.
    #[inline]
    pub fn named_from(&self, prefix: &[u8]) -> &[u32] {
        starting_with(&self.sorted, prefix, |&member| self.key(member).as_bytes())
    }

    #[inline]
    pub fn named(&self, key: &[u8]) -> Option<u32> {
        let order = |text: &[u8]| compare_start(text, key).then(text.len().cmp(&key.len()));
        let found = self.sorted.binary_search_by(|&member| order(self.key(member).as_bytes()));
        found.ok().map(|index| self.sorted[index])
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

    /// Whether its required members are enough for an object.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.condition.is_none() && self.count.min <= self.required
    }

    /// Each region's place among the members, and its keys.
    #[inline]
    pub fn region_members(&self) -> impl Iterator<Item = (u32, LexemeId)> {
        (self.keys.len() as u32..).zip(self.regions.iter().copied())
    }
}

impl ArrayRule {
    #[inline]
    pub fn cells(&self, position: u32) -> &[Cell] {
        &self.positions[(position as usize).min(self.positions.len() - 1)]
    }

    /// How many positions have cells of their own.
    pub fn prefix_len(&self) -> u32 {
        self.positions.len() as u32 - 1
    }
}

#[inline]
fn starting_with<'a, 'b, T>(
    sorted: &'a [T],
    prefix: &[u8],
    text: impl Fn(&'a T) -> &'b [u8],
) -> &'a [T] {
    if prefix.is_empty() {
        return sorted;
    }
    let partition = |items: &'a [T], bound: Ordering| {
        let (mut low, mut high) = (0, items.len());
        while low < high {
            let middle = low.midpoint(high);
            if compare_start(text(&items[middle]), prefix) < bound {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    };
    let rest = &sorted[partition(sorted, Ordering::Equal)..];
    // PERF: nearly all runs are of one or none.
    match rest.iter().take(2).position(|item| compare_start(text(item), prefix).is_ne()) {
        Some(length) => &rest[..length],
        None => &rest[..partition(rest, Ordering::Greater)],
    }
}

/// `Equal` if `text` starts with `prefix`. PERF: most differ at once, sooner than `memcmp` is called.
#[inline]
fn compare_start(text: &[u8], prefix: &[u8]) -> Ordering {
    match (text.first(), prefix.first()) {
        (Some(a), Some(b)) if a != b => a.cmp(b),
        _ => text[..text.len().min(prefix.len())].cmp(prefix),
    }
}
