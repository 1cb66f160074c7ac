//! The stack: one immutable frame for each open container.
//!
//! A frame holds a *candidate* for each rule that its container may still meet. Under
//! `anyOf: [{"properties": {"a": {"type": "null"}}}, {"properties": {"a": {"type": "string"}}}]`,
//! the frame for `{"a":` has two, which ask for different values. The value is read once for both,
//! and then drops the candidate that it did not meet.

use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};

use super::text::{Bytes, Text};
use super::used_keys::{AMPLE_KEYS, UsedKeys};
use crate::language::formula::TypeSet;
use crate::recognizer::json::finish::{FrameBounds, Summary};
use crate::recognizer::json::mask::ClosingTokens;
use crate::recognizer::json::plan::{Bits, Progress};
use crate::recognizer::json::rules::{NOTHING, ObjectRule, RuleId, Rules, ValueSetId};
use crate::recognizer::json::spelling::LastBytes;
use crate::recognizer::json::unique::{Record, Slot, SpareValues, UsedSpares, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    /// The outermost frame, which holds the whole value.
    None,
    Array,
    Object,
}

/// A container as it stands from the start of one member or item to the start of the next.
pub(crate) struct Frame {
    pub parent: Option<Arc<Frame>>,
    pub container: Container,
    pub depth: u32,
    /// The members or items so far, the current one included.
    pub count: u32,
    /// Never empty, and each can be finished.
    pub candidates: Candidates,
    /// The current key, unless every candidate's rule names it.
    pub other_key: Option<Bytes>,
    /// The earlier such keys. A rule's progress remembers those that it names.
    pub earlier_keys: Option<Arc<UsedKeys>>,
    /// Whether one of those keys, or the current one, has fewer than [`AMPLE_KEYS`] extensions.
    pub has_scarce_key: bool,
    /// Present in a unique array, and in everything inside one.
    pub record: Option<Box<Record>>,
    pub memo: Memo,
}

pub(crate) type Candidates = SmallVec<[Candidate; 1]>;

/// One rule that a container may still meet.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub rule: RuleId,
    /// The current member of an object.
    pub member: u32,
    /// What the current value must be.
    pub values: ValueSetId,
    pub progress: Progress,
    /// The named keys that are due and unwritten, by their rank in sorted order. It only repeats
    /// `progress`, in the form in which keys are looked up by their prefix.
    pub due_keys: Bits,
    /// Which members leave a way to finish, where that takes a search. Set when a key opens.
    pub viable: OnceLock<Arc<[bool]>>,
}

/// What several steps in one frame would each work out.
#[derive(Default)]
pub(crate) struct Memo {
    pub closing_string: OnceLock<Box<ClosingTokens>>,
    pub closing_next_key: OnceLock<Box<ClosingTokens>>,
    /// The ending from after the current value.
    pub ending: OnceLock<Box<Summary>>,
    pub bounds: OnceLock<FrameBounds>,
    /// [`Frame::earlier_keys`] with the current one.
    all_keys: OnceLock<Arc<UsedKeys>>,
}

impl Frame {
    pub fn outermost(values: ValueSetId) -> Self {
        let candidate = Candidate { values, ..Candidate::new(0, Progress::default()) };
        Self::new(None, Container::None, smallvec![candidate], None)
    }

    #[inline]
    pub fn new(
        parent: Option<Arc<Self>>,
        container: Container,
        candidates: Candidates,
        record: Option<Box<Record>>,
    ) -> Self {
        Self {
            depth: parent.as_ref().map_or(0, |parent| parent.depth + 1),
            parent,
            container,
            count: 0,
            candidates,
            other_key: None,
            earlier_keys: None,
            has_scarce_key: false,
            record,
            memo: Memo::default(),
        }
    }

    /// The same container at the same member, under other candidates.
    pub fn with(&self, candidates: Candidates, record: Option<Box<Record>>) -> Self {
        let mut frame = Self::new(self.parent.clone(), self.container, candidates, record);
        frame.count = self.count;
        frame.has_scarce_key = self.has_scarce_key;
        frame.other_key.clone_from(&self.other_key);
        frame.earlier_keys.clone_from(&self.earlier_keys);
        frame
    }

    /// The same container at its next member or item, with no record yet.
    #[inline]
    pub fn next(&self, candidates: Candidates, other_key: Option<Bytes>) -> Self {
        let mut frame = Self::new(self.parent.clone(), self.container, candidates, None);
        frame.count = self.count + 1;
        frame.has_scarce_key = self.has_scarce_key;
        frame.other_key = other_key;
        // PERF: a mask tries many next members, and this way they share one insertion.
        frame.earlier_keys = match &self.other_key {
            Some(key) => {
                let insert = || Arc::new(UsedKeys::with(self.earlier_keys.as_deref(), key));
                Some(self.memo.all_keys.get_or_init(insert).clone())
            }
            None => self.earlier_keys.clone(),
        };
        frame
    }

    /// This frame, and then those around it.
    pub fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.parent.as_deref())
    }

    /// The distinct sets that the candidates ask the current value to be in.
    #[inline]
    pub fn wanted_sets(&self) -> SmallVec<[ValueSetId; 4]> {
        let mut sets: SmallVec<[_; 4]> = self.candidates.iter().map(|it| it.values).collect();
        if sets.len() > 1 {
            sets.sort_unstable();
            sets.dedup();
        }
        sets
    }

    #[inline]
    pub fn wanted_types(&self, rules: &Rules) -> TypeSet {
        let sets = self.candidates.iter().map(|candidate| rules.value_set(candidate.values));
        sets.fold(TypeSet::NONE, |types, set| types | set.types)
    }

    /// An object's current key.
    pub fn key<'a>(&'a self, rules: &'a Rules) -> &'a [u8] {
        let Candidate { rule, member, .. } = self.candidates[0];
        self.other_key.as_deref().unwrap_or_else(|| rules.object(rule).key(member).as_bytes())
    }

    /// Where the current value stands.
    pub fn slot<'a>(&'a self, rules: &'a Rules) -> Slot<'a> {
        match self.container {
            Container::Object => Slot::Member(self.key(rules)),
            _ => Slot::Item(self.count.saturating_sub(1)),
        }
    }

    /// The keys so far that start with `prefix` and that some candidate's rule does not name.
    pub fn other_keys_starting_with<'a>(
        &'a self,
        prefix: &'a [u8],
    ) -> impl Iterator<Item = &'a Bytes> {
        let earlier = self.earlier_keys.iter().flat_map(move |keys| keys.starting_with(prefix));
        earlier.chain(self.other_key.iter().filter(move |key| key.starts_with(prefix)))
    }

    #[inline]
    pub fn has_other_key(&self, key: &[u8]) -> bool {
        self.other_key.as_deref() == Some(key)
            || self.earlier_keys.as_ref().is_some_and(|keys| keys.contains(key))
    }

    /// Which of some spare keys are among those keys.
    pub fn used_spare_keys(&self, spares: &Arc<SpareValues>) -> UsedSpares {
        let earlier = self.earlier_keys.as_deref();
        let is_used = |value: &Value| matches!((value, earlier), (Value::String(key), Some(keys)) if keys.contains(key));
        let current = self.other_key.clone().map(Value::String);
        UsedSpares::find(spares, earlier.map(|keys| &keys.spares), is_used).with(current.as_ref())
    }

    pub fn longest_other_key(&self) -> usize {
        let earlier = self.earlier_keys.as_ref().map_or(0, |keys| keys.longest);
        self.other_key.as_ref().map_or(earlier, |key| key.len().max(earlier))
    }

    #[inline]
    pub fn other_key_last_bytes(&self) -> LastBytes {
        let earlier = self.earlier_keys.as_ref().map(|keys| keys.last_bytes).unwrap_or_default();
        earlier | self.other_key.as_deref().unwrap_or_default().into()
    }

    /// Whether the keys so far might be all that some prefix of a finite lexeme can become.
    #[inline]
    pub fn may_run_out_of_keys(&self) -> bool {
        self.has_scarce_key || self.count >= AMPLE_KEYS
    }

    /// At least the texts earlier in the output that start as `text` does and that it must not
    /// simply repeat: the keys of its object, and what earlier unique items have in its place.
    pub fn earlier_texts<'a>(
        &'a self,
        rules: &'a Rules,
        text: &'a Text,
    ) -> impl Iterator<Item = &'a Bytes> {
        let (prefix, slot) = (text.decoded(), (!text.is_key).then(|| self.slot(rules)));
        let keys = text.is_key.then(|| self.other_keys_starting_with(prefix));
        let in_items = self.record.iter().flat_map(move |it| it.texts_starting_with(slot, prefix));
        keys.into_iter().flatten().chain(in_items)
    }
}

// A derived drop would recurse once for each open container.
impl Drop for Frame {
    #[inline]
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take() {
            // PERF: the usual, shared parent is let go without being moved.
            if Arc::strong_count(&parent) == 1
                && let Some(parent) = Arc::get_mut(&mut parent)
            {
                self.parent = parent.parent.take();
            }
        }
    }
}

impl Candidate {
    #[inline]
    pub fn new(rule: RuleId, progress: Progress) -> Self {
        let (due_keys, viable) = (Bits::default(), OnceLock::new());
        Self { rule, member: 0, values: NOTHING, progress, due_keys, viable }
    }

    /// Whether a member may come next. A key must have been opened in this frame.
    #[inline]
    pub fn allows(&self, rule: &ObjectRule, count: u32, member: u32) -> bool {
        rule.is_next(&self.progress, count, member)
            && self.viable.get().is_none_or(|viable| viable[member as usize])
    }
}
