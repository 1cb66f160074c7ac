//! The containers of the parser's tables, which many threads read and add to at once.
//!
//! A value never moves or changes once it is in, so reading one by its id takes no lock. A lock is
//! held only for one look-up in a hash table, and never while a value is worked out. If two threads
//! work out the same value, the first one's is kept.

use std::hash::{BuildHasher, Hash};
use std::result::Result as StdResult;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::binding::Columns;
use crate::base::error::Result;
use crate::base::work::{Task, Work};

/// Every table is whole between two statements, so a panic elsewhere cannot have broken it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that holds the key by which an [`Interner`] finds it.
pub(super) trait Keyed {
    type Key: ?Sized + Hash + Eq;

    fn key(&self) -> &Self::Key;
}

/// Values with distinct keys, numbered from 0 in the order in which they came.
pub(super) struct Interner<T> {
    values: boxcar::Vec<T>,
    slots: Mutex<HashTable<Slot>>,
}

/// PERF: with the hash at hand, growing the table reads no value, so no step waits long for it.
struct Slot {
    id: u32,
    hash: u32,
}

/// The table reads both the lowest and the highest bits of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: boxcar::Vec::new(), slots: Mutex::default() }
    }
}

impl<T: Keyed> Interner<T> {
    /// With a first value, whose id is 0.
    pub fn starting_with(first: T) -> Self {
        let interner = Self::default();
        let hash = FxBuildHasher.hash_one(first.key()) as u32;
        let slot = Slot { id: interner.values.push(first) as u32, hash };
        lock(&interner.slots).insert_unique(widen(hash), slot, |slot| widen(slot.hash));
        interner
    }

    #[inline]
    pub fn get(&self, id: u32) -> &T {
        &self.values[id as usize]
    }

    /// The id of the value with this key. If there is none, `make` gives it.
    #[inline]
    pub fn intern(&self, key: &T::Key, make: impl FnOnce() -> Result<T>) -> Result<u32> {
        self.intern_or_halt(key, make)
    }

    #[inline]
    fn intern_or_halt<E>(
        &self,
        key: &T::Key,
        make: impl FnOnce() -> StdResult<T, E>,
    ) -> StdResult<u32, E> {
        let hash = FxBuildHasher.hash_one(key) as u32;
        let is_it = |slot: &Slot| slot.hash == hash && self.get(slot.id).key() == key;
        if let Some(known) = lock(&self.slots).find(widen(hash), is_it) {
            return Ok(known.id);
        }
        let value = make()?;
        let mut slots = lock(&self.slots);
        let entry = slots.entry(widen(hash), is_it, |slot| widen(slot.hash));
        Ok(entry.or_insert_with(|| Slot { id: self.values.push(value) as u32, hash }).get().id)
    }
}

/// Remembers the answers of a function.
pub(super) struct Memo<K, V>(Interner<Answer<K, V>>);

struct Answer<K, V> {
    key: K,
    value: V,
}

impl<K: Hash + Eq, V> Keyed for Answer<K, V> {
    type Key = K;

    fn key(&self) -> &K {
        &self.key
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Interner::default())
    }
}

impl<K: Clone + Hash + Eq, V> Memo<K, V> {
    /// `work_out` may itself ask this memo about other keys.
    #[inline]
    pub fn get(&self, key: &K, work_out: impl FnOnce() -> Result<V>) -> Result<&V> {
        self.get_or_halt(key, work_out)
    }

    /// [`Memo::get`] with any kind of error.
    #[inline]
    pub fn get_or_halt<E>(
        &self,
        key: &K,
        work_out: impl FnOnce() -> StdResult<V, E>,
    ) -> StdResult<&V, E> {
        let id = self
            .0
            .intern_or_halt(key, || work_out().map(|value| Answer { key: key.clone(), value }))?;
        Ok(&self.0.get(id).value)
    }
}

/// What a byte is a part of. That decides which classes of the grammar may read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Text,
    SpecialTokenName,
    EndTokenName,
}

/// Where each byte leads from one state, as far as that has been worked out.
#[derive(Default)]
pub(super) struct Transitions {
    text: Row,
    /// For the two kinds of name, which most states never read.
    names: OnceLock<Box<[Row; 2]>>,
}

/// One half for ASCII and one for the other bytes. Most states need one half or neither.
#[derive(Default)]
struct Row([OnceLock<Box<[AtomicU32]>>; 2]);

const UNKNOWN: u32 = u32::MAX;

impl Transitions {
    #[inline]
    pub fn get(&self, columns: &Columns, input: Input, byte: u8) -> Option<u32> {
        let row = match input {
            Input::Text => &self.text,
            name => &self.names.get()?[name as usize - 1],
        };
        let target = row.0[usize::from(byte >> 7)].get()?[columns.of(byte)].load(Acquire);
        (target != UNKNOWN).then_some(target)
    }

    pub fn set(&self, columns: &Columns, input: Input, byte: u8, target: u32, usage: &Usage) {
        let row = match input {
            Input::Text => &self.text,
            name => &self.names.get_or_init(Box::default)[name as usize - 1],
        };
        let half = row.0[usize::from(byte >> 7)].get_or_init(|| {
            let count = columns.count_beside(byte);
            usage.grow(count * size_of::<AtomicU32>());
            (0..count).map(|_| AtomicU32::new(UNKNOWN)).collect()
        });
        half[columns.of(byte)].store(target, Release);
    }
}

/// The memory and the work that have gone into some tables since they were empty.
///
/// The work is a total and not one step's, so that no verdict depends on what is cached: see
/// [`generation`](super::generation).
pub(super) struct Usage {
    bytes: AtomicUsize,
    work: Mutex<Work>,
    is_spent: AtomicBool,
}

impl Usage {
    pub fn new(work_units: usize) -> Self {
        let work = Mutex::new(Work::new(work_units, Task::Parse));
        Self { bytes: 0.into(), work, is_spent: false.into() }
    }

    pub fn grow(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Call this before the result of the work goes into a table.
    pub fn spend_ticks(&self, ticks: usize) -> Result<()> {
        lock(&self.work).spend_ticks(ticks).inspect_err(|_| self.is_spent.store(true, Relaxed))
    }

    #[inline]
    pub fn is_spent(&self) -> bool {
        self.is_spent.load(Relaxed)
    }

    /// For a loop that spends a little at a time.
    pub fn tab(&self) -> Tab<'_> {
        Tab { usage: self, owed: 0 }
    }
}

/// Counts one computation's work without a lock, and pays it in batches.
pub(super) struct Tab<'a> {
    usage: &'a Usage,
    owed: usize,
}

impl Tab<'_> {
    #[inline]
    pub fn add_ticks(&mut self, ticks: usize) -> Result<()> {
        const BATCH: usize = 4096;
        self.owed += ticks;
        if self.owed < BATCH { Ok(()) } else { self.pay() }
    }

    pub fn pay(&mut self) -> Result<()> {
        self.usage.spend_ticks(std::mem::take(&mut self.owed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_works_each_answer_out_once_and_may_recurse() {
        fn fibonacci(memo: &Memo<u32, u64>, calls: &AtomicUsize, n: u32) -> Result<u64> {
            let answer = memo.get(&n, || {
                calls.fetch_add(1, Relaxed);
                let earlier = |back| fibonacci(memo, calls, n - back);
                Ok(if n < 2 { n.into() } else { earlier(1)? + earlier(2)? })
            });
            answer.copied()
        }
        let calls = AtomicUsize::new(0);
        assert_eq!(fibonacci(&Memo::default(), &calls, 50), Ok(12_586_269_025));
        assert_eq!(calls.into_inner(), 51);
    }

    #[test]
    fn work_adds_up_over_the_life_of_the_tables() {
        let usage = Usage::new(10);
        assert!(usage.spend_ticks(30).is_ok() && !usage.is_spent());
        assert!(usage.spend_ticks(30).is_err() && usage.is_spent());
    }
}
