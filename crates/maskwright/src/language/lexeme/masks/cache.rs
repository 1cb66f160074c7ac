//! A vocabulary's cache of blocks, recipes and accepted candidates, under one limit on bytes.
//!
//! A hit takes only a shared lock, on its own thread's shard, so hits do not contend. Recipes hold
//! blocks, so a full cache is emptied whole, which keeps the count of bytes true. Keys hold
//! automaton ids, which are never reused.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard};
use rustc_hash::FxHashMap;

use super::recipe::Recipe;
use super::shape::{Characters, Shapes};
use crate::language::automaton::{OrdinarySet, StateId, Window};
use crate::language::lexeme::{Decoder, Encoding};

/// What an entry costs besides its tokens.
const ENTRY_BYTES: usize = 256;

/// The tokens with a first character in `first`, a tail of `shapes`, and no ordinary character
/// outside `ordinary_set`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct BlockKey {
    pub first: Characters,
    pub shapes: Shapes,
    pub ordinary_set: OrdinarySet,
}

/// Everything that a recipe depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RecipeKey {
    pub automaton: u64,
    pub state: StateId,
    pub decoder: Decoder,
    pub encoding: Encoding,
    pub window: Window,
    /// Whether the recipe has length bounds, which say for what other windows it serves.
    pub measured: bool,
}

impl RecipeKey {
    /// The encoding by which its tokens' characters are counted. Blocks hold no escapes after
    /// their first byte, so one that finishes a character is counted as plain text.
    pub fn counting(&self) -> Encoding {
        if self.decoder.is_idle() { self.encoding } else { Encoding::Utf8 }
    }
}

/// A state, and the id of some candidates.
pub(super) type AcceptedKey = (RecipeKey, u64);

pub(super) struct Cache {
    entries: ShardedLock<Entries>,
    bytes: AtomicUsize,
    limit: usize,
}

#[derive(Default)]
struct Entries {
    blocks: FxHashMap<BlockKey, Arc<[u32]>>,
    recipes: FxHashMap<RecipeKey, Arc<Recipe>>,
    accepted: FxHashMap<AcceptedKey, Box<[u32]>>,
}

impl Cache {
    pub fn new(limit: usize) -> Self {
        Self { entries: ShardedLock::default(), bytes: AtomicUsize::new(0), limit }
    }

    fn read(&self) -> ShardedLockReadGuard<'_, Entries> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts more bytes for some entry, if there is room.
    pub fn reserve(&self, bytes: usize) -> bool {
        let more = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.limit);
        self.bytes.try_update(Relaxed, Relaxed, more).is_ok()
    }

    fn insert(&self, bytes: usize, insert: impl FnOnce(&mut Entries)) {
        let bytes = bytes + ENTRY_BYTES;
        if bytes > self.limit {
            return;
        }
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        let evicted = (!self.reserve(bytes)).then(|| {
            self.bytes.store(bytes, Relaxed);
            std::mem::take(&mut *entries)
        });
        insert(&mut entries);
        // Freeing is slow, so other threads should not wait for it.
        drop((entries, evicted));
    }

    /// The cached block, or else `mask_words` zeros as `fill` leaves them.
    pub fn block(
        &self,
        key: &BlockKey,
        mask_words: usize,
        fill: impl FnOnce(&mut [u32]),
    ) -> Arc<[u32]> {
        if let Some(block) = self.read().blocks.get(key) {
            return block.clone();
        }
        let mut block: Arc<[u32]> = std::iter::repeat_n(0, mask_words).collect();
        fill(Arc::make_mut(&mut block));
        let ranges = match &key.ordinary_set {
            OrdinarySet::All => 0,
            OrdinarySet::Only(ranges) => size_of_val(&**ranges),
        };
        self.insert(size_of_val(&*block) + ranges, |entries| {
            drop(entries.blocks.insert(key.clone(), block.clone()))
        });
        block
    }

    /// Calls `with` on the cached recipe, if there is one.
    #[inline]
    pub fn with_recipe<T>(
        &self,
        key: &RecipeKey,
        with: impl FnOnce(&Arc<Recipe>) -> T,
    ) -> Option<T> {
        self.read().recipes.get(key).map(with)
    }

    pub fn keep(&self, key: RecipeKey, recipe: Arc<Recipe>) {
        self.insert(recipe.bytes(), |entries| drop(entries.recipes.insert(key, recipe)));
    }

    #[inline]
    pub fn with_accepted(&self, key: &AcceptedKey, with: impl FnOnce(&[u32])) -> Option<()> {
        self.read().accepted.get(key).map(|numbers| with(numbers))
    }

    pub fn keep_accepted(&self, key: AcceptedKey, numbers: Box<[u32]>) {
        self.insert(size_of_val(&*numbers), |entries| drop(entries.accepted.insert(key, numbers)));
    }
}
