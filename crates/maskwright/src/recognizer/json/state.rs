//! Where an output stands: a stack of immutable frames, one for each open container.
//!
//! A frame holds a thread for each rule that its container may still meet. The value being written
//! runs once for all that the threads ask of it, and reports which of those nodes it met.

use std::sync::{Arc, OnceLock};

use rpds::RedBlackTreeSetSync;
use smallvec::{SmallVec, smallvec};

use super::ceiling::FrameCosts;
use super::plan::Progress;
use super::record::Record;
use super::rules::{LexemeId, NOTHING, NodeId, ObjectRule, RuleId, Rules};
use super::spelling::{Blank, Ends};
use super::text::{Run, Text};
use crate::TokenId;
use crate::language::formula::{Key, TypeSet};
use crate::language::number::Numeral;

/// More keys than nearly any object has.
pub(super) const AMPLE_KEYS: u32 = 2048;

#[derive(Clone)]
pub(crate) struct State {
    pub(super) frame: Arc<Frame>,
    pub(super) mode: Mode,
    pub(super) blank: Blank,
}

#[derive(Clone)]
pub(super) enum Mode {
    /// Just after a container's opening bracket.
    Opened,
    /// After a comma in an object.
    Comma,
    Key(Text),
    Colon,
    Value,
    /// The rest of `true`, `false` or `null`.
    Word(&'static [u8], TypeSet),
    Number(Numeral),
    String(Text),
    /// After a value.
    After,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Root,
    Array,
    Object,
}

/// A container as it stands from the start of one member or item to the start of the next.
pub(super) struct Frame {
    pub parent: Option<Arc<Frame>>,
    pub kind: Kind,
    pub depth: u32,
    /// The members or items so far, the current one included.
    pub count: u32,
    /// Each can be finished.
    pub threads: Threads,
    /// The current key, unless every thread's rule names it, and the earlier such keys.
    pub other_key: Option<Key>,
    pub other_keys: RedBlackTreeSetSync<Key>,
    pub other_key_ends: Ends,
    pub longest_other_key: u32,
    /// Whether one of them can be lengthened in fewer than [`AMPLE_KEYS`] ways.
    pub has_cramped_key: bool,
    /// Present if the values in it must be remembered for `uniqueItems`.
    pub record: Option<Box<Record>>,
    pub memo: Memo,
}

pub(super) type Threads = SmallVec<[Thread; 1]>;

#[derive(Clone)]
pub(super) struct Thread {
    pub rule: RuleId,
    /// The current member, and what its value or the current item must be.
    pub member: u32,
    pub value: NodeId,
    pub progress: Progress,
    /// Which members may come next, where that takes a search.
    pub offered: OnceLock<Arc<[bool]>>,
}

/// What several steps in one frame would each work out.
#[derive(Default)]
pub(super) struct Memo {
    /// For the current value if it is a string, and for the next key.
    pub closers: [OnceLock<Box<Closers>>; 2],
    /// The ending from after the current value to the closing bracket.
    pub rest: OnceLock<Box<[u8]>>,
    pub costs: OnceLock<FrameCosts>,
}

/// The tokens that may go on past the quote of any ordinary text of one lexeme.
pub(super) struct Closers {
    pub lexeme: LexemeId,
    /// Those that start with the quote, and those with text before it.
    pub at_once: OnceLock<Vec<TokenId>>,
    pub together: OnceLock<Vec<TokenId>>,
}

impl State {
    #[inline]
    pub(super) fn new(frame: Arc<Frame>, mode: Mode) -> Self {
        Self { frame, mode, blank: Blank::default() }
    }

    #[inline]
    pub(super) fn text(&self) -> Option<&Text> {
        match &self.mode {
            Mode::Key(text) | Mode::String(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn describe(&self, rules: &Rules) -> String {
        let mode = match self.mode {
            Mode::Opened | Mode::Comma | Mode::Colon | Mode::After => "punctuation",
            Mode::Key(_) => "key",
            Mode::Value => "value",
            Mode::Word(..) | Mode::Number(_) => "scalar",
            Mode::String(_) => "string",
        };
        let runs = self.text().map_or(&[][..], |text| &text.runs);
        let is_free = |run: &Run| rules.lexeme(run.lexeme).is_free(&run.state);
        let text = match runs {
            [] => "",
            [only] if is_free(only) => ", any text",
            [_] => ", one lexeme",
            _ => ", several lexemes",
        };
        let has_condition = |thread: &Thread| rules.object(thread.rule).condition.is_some();
        let frame = match (&self.frame.record, &self.frame.threads[..]) {
            (Some(_), _) => ", unique",
            (_, [_, _, ..]) => ", several rules",
            (_, [only]) if self.frame.kind == Kind::Object && has_condition(only) => ", condition",
            _ => "",
        };
        let states = runs
            .iter()
            .filter(|run| !is_free(run))
            .map(|run| (rules.lexeme(run.lexeme), &run.state));
        format!("{mode}{text}{frame}{}", states.map(|run| format!(" {run:?}")).collect::<String>())
    }

    /// A JSON pointer to the value that is being written.
    pub(super) fn place(&self, rules: &Rules) -> String {
        let is_in_member =
            !matches!(self.mode, Mode::Opened | Mode::Comma | Mode::Key(_) | Mode::After);
        let frames = std::iter::successors(Some(&*self.frame), |frame| frame.parent.as_deref());
        let steps = frames.skip(usize::from(!is_in_member)).filter_map(|frame| match frame.kind {
            Kind::Root => None,
            Kind::Array => Some(format!("/{}", frame.count - 1)),
            Kind::Object => {
                Some(format!("/{}", frame.key(rules).replace('~', "~0").replace('/', "~1")))
            }
        });
        steps.collect::<Vec<_>>().into_iter().rev().collect()
    }
}

impl Frame {
    pub fn root(node: NodeId) -> Self {
        let thread = Thread { value: node, ..Thread::new(0, Progress::default()) };
        Self::new(None, Kind::Root, smallvec![thread], None)
    }

    #[inline]
    pub fn new(
        parent: Option<Arc<Self>>,
        kind: Kind,
        threads: Threads,
        record: Option<Box<Record>>,
    ) -> Self {
        Self {
            depth: parent.as_ref().map_or(0, |parent| parent.depth + 1),
            parent,
            kind,
            count: 0,
            threads,
            other_key: None,
            other_keys: RedBlackTreeSetSync::new_sync(),
            other_key_ends: Ends::default(),
            longest_other_key: 0,
            has_cramped_key: false,
            record,
            memo: Memo::default(),
        }
    }

    /// The same container at the same member, under other threads.
    pub fn with(&self, threads: Threads, record: Option<Box<Record>>) -> Self {
        let mut frame = Self::new(self.parent.clone(), self.kind, threads, record);
        frame.count = self.count;
        frame.other_key_ends = self.other_key_ends;
        frame.longest_other_key = self.longest_other_key;
        frame.has_cramped_key = self.has_cramped_key;
        frame.other_key.clone_from(&self.other_key);
        frame.other_keys.clone_from(&self.other_keys);
        frame
    }

    /// The same container at its next member or item.
    #[inline]
    pub fn next(&self, threads: Threads, other_key: Option<Key>) -> Self {
        let mut frame = Self::new(self.parent.clone(), self.kind, threads, None);
        frame.count = self.count + 1;
        frame.has_cramped_key = self.has_cramped_key;
        let key = other_key.as_deref().unwrap_or_default().as_bytes();
        frame.other_key_ends = self.other_key_ends | key.into();
        frame.longest_other_key = self.longest_other_key.max(key.len() as u32);
        frame.other_key = other_key;
        frame.other_keys = match &self.other_key {
            Some(key) => self.other_keys.insert(key.clone()),
            None => self.other_keys.clone(),
        };
        frame
    }

    /// The distinct nodes that the threads ask for.
    #[inline]
    pub fn asked(&self) -> SmallVec<[NodeId; 4]> {
        let mut nodes: SmallVec<[NodeId; 4]> =
            self.threads.iter().map(|thread| thread.value).collect();
        if nodes.len() > 1 {
            nodes.sort_unstable();
            nodes.dedup();
        }
        nodes
    }

    #[inline]
    pub fn asked_types(&self, rules: &Rules) -> TypeSet {
        self.threads
            .iter()
            .fold(TypeSet::NONE, |types, thread| types | rules.node(thread.value).types)
    }

    /// An object's current key.
    pub fn key<'a>(&'a self, rules: &'a Rules) -> &'a Key {
        let thread = &self.threads[0];
        self.other_key.as_ref().unwrap_or_else(|| rules.object(thread.rule).key(thread.member))
    }

    /// The keys so far that start with `prefix` and that some thread's rule does not name.
    pub fn other_keys_from<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Key> {
        use std::ops::Bound::{Included, Unbounded};
        let earlier = (!self.other_keys.is_empty())
            .then(|| self.other_keys.range::<str, _>((Included(prefix), Unbounded)));
        let earlier = earlier.into_iter().flatten().take_while(move |key| key.starts_with(prefix));
        earlier.chain(self.other_key.iter().filter(move |key| key.starts_with(prefix)))
    }

    pub fn has_other_key(&self, key: &str) -> bool {
        self.other_key.as_deref() == Some(key) || self.other_keys.contains(key)
    }

    /// Whether the keys so far might be all that some prefix of a finite lexeme can become.
    #[inline]
    pub fn may_exhaust_keys(&self) -> bool {
        self.has_cramped_key || self.count >= AMPLE_KEYS
    }

    pub fn has_other_keys(&self) -> bool {
        self.other_key.is_some() || !self.other_keys.is_empty()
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

impl Thread {
    #[inline]
    pub fn new(rule: RuleId, progress: Progress) -> Self {
        Self { rule, member: 0, value: NOTHING, progress, offered: OnceLock::new() }
    }

    /// Whether a member may come next. A key must have been opened in this frame.
    #[inline]
    pub fn offers(&self, rule: &ObjectRule, count: u32, member: u32) -> bool {
        rule.is_next(&self.progress, count, member)
            && self.offered.get().is_none_or(|offered| offered[member as usize])
    }
}

impl Closers {
    pub fn new(lexeme: LexemeId) -> Box<Self> {
        Box::new(Self { lexeme, at_once: OnceLock::new(), together: OnceLock::new() })
    }
}
