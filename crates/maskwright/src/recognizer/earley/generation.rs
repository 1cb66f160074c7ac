//! Shares the tables between threads, and keeps them within the limit on cache bytes.
//!
//! Tables never forget a configuration. Once they are full, states move one by one to a
//! new generation, and the old one is freed with the last state that refers to it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::binding::Binding;
use super::masks::Masks;
use super::position::Position;
use super::tables::{Readings, Tables};

pub(super) struct Generation {
    tables: RwLock<Tables>,
    /// The bytes that moved states brought along. No new generation could do without
    /// them, so they do not count.
    imported: AtomicUsize,
    is_full: AtomicBool,
}

impl Generation {
    pub fn new(binding: &Binding) -> Self {
        Self {
            tables: RwLock::new(Tables::new(binding)),
            imported: 0.into(),
            is_full: false.into(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    /// Frees the masks, which the states that are kept for rollback can do without.
    pub fn retire(&self) {
        self.tables.write().unwrap_or_else(PoisonError::into_inner).masks = Masks::default();
    }

    #[inline]
    pub fn session<'a>(&'a self, binding: &'a Binding) -> Session<'a> {
        let guard = self.tables.read().unwrap_or_else(PoisonError::into_inner);
        Session { binding, generation: self, lock: Lock::Shared(guard) }
    }

    /// Renames a position of an older generation for this one.
    pub fn import(&self, binding: &Binding, older: &Self, position: &mut Position) {
        // Locks are always taken from older to newer, so two imports cannot deadlock.
        let (older, mut session) = (older.session(binding), self.session(binding));
        let (older, tables) = (older.tables(), session.tables_mut());
        let before = tables.bytes();
        let mut readings = Readings::clone(&older.get(position.configuration).readings);
        for thread in &mut readings.threads {
            thread.lexer =
                tables.lexer.intern(binding, older.lexer.state(thread.lexer).key.clone());
        }
        let frames: Vec<_> = (readings.threads.iter_mut().map(|thread| &mut thread.frame))
            .chain(readings.entries.iter_mut().map(|entry| &mut entry.frame))
            .chain(position.visits.iter_mut().map(|visit| &mut visit.call.frame))
            .collect();
        let copies =
            tables.frames.import(binding, &older.frames, frames.iter().map(|f| **f).collect());
        frames.into_iter().for_each(|frame| *frame = copies[frame]);
        position.configuration = tables.intern(binding, readings);
        self.imported.fetch_add(tables.bytes() - before, Relaxed);
    }
}

/// Access to one generation's tables: shared, until something has to be added.
pub(super) struct Session<'a> {
    pub binding: &'a Binding,
    generation: &'a Generation,
    lock: Lock<'a>,
}

enum Lock<'a> {
    Shared(RwLockReadGuard<'a, Tables>),
    Exclusive(RwLockWriteGuard<'a, Tables>),
    Changing,
}

impl Session<'_> {
    #[inline]
    pub fn tables(&self) -> &Tables {
        match &self.lock {
            Lock::Shared(tables) => tables,
            Lock::Exclusive(tables) => tables,
            Lock::Changing => unreachable!("the lock changes only inside `tables_mut`"),
        }
    }

    pub fn tables_mut(&mut self) -> &mut Tables {
        if matches!(self.lock, Lock::Shared(_)) {
            self.lock = Lock::Changing;
            let mut tables = self.generation.tables.write().unwrap_or_else(PoisonError::into_inner);
            tables.reset_work();
            self.lock = Lock::Exclusive(tables);
        }
        match &mut self.lock {
            Lock::Exclusive(tables) => tables,
            _ => unreachable!("the lock has just been made exclusive"),
        }
    }
}

impl Drop for Session<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Lock::Exclusive(tables) = &self.lock {
            let imported = self.generation.imported.load(Relaxed);
            if tables.bytes() > self.binding.network.limits.cache_bytes.saturating_add(2 * imported)
            {
                self.generation.is_full.store(true, Relaxed);
            }
        }
    }
}
