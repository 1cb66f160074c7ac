//! Shares automata between grammars, so that formats and common patterns are built once.
//!
//! Automata grow after they are cached. All growth is counted, and a lookup sweeps the cache when
//! there has been enough. Whoever holds an evicted automaton keeps it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::SharedAutomaton;
use crate::Limits;
use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::language::Expr;

const CACHE_BYTES: usize = 16 << 20;

/// Bytes added to any automaton since the last sweep.
pub(super) static GROWTH: AtomicUsize = AtomicUsize::new(0);

static CACHE: LazyLock<RwLock<FxHashMap<(Expr, Limits), Entry>>> = LazyLock::new(RwLock::default);

struct Entry {
    automaton: Arc<SharedAutomaton>,
    reused: AtomicBool,
}

impl SharedAutomaton {
    /// The process's automaton for `expr`. It costs `work` the same whether or not it was cached,
    /// or else a schema that is refused for its work could compile on a second try.
    pub fn cached(expr: &Expr, limits: &Limits, work: &mut Work) -> Result<Arc<Self>> {
        static ANY_TEXT: LazyLock<Result<Arc<SharedAutomaton>>> = LazyLock::new(|| {
            let limits = Limits::default();
            let work = &mut Work::new(limits.compile_work, Task::AnalyseRegex);
            SharedAutomaton::new(&Expr::any_text(), &limits, work).map(Arc::new)
        });
        if expr.is_any_text() {
            return ANY_TEXT.clone();
        }
        if GROWTH.load(Relaxed) > CACHE_BYTES / 4 {
            sweep();
        }
        let key = (expr.clone(), *limits);
        // PERF: states past a full automaton are slower to step, so a new grammar starts afresh.
        if let Some(entry) = CACHE.read().unwrap_or_else(PoisonError::into_inner).get(&key)
            && !entry.automaton.first().is_full()
        {
            entry.reused.store(true, Relaxed);
            work.subtask(Task::AnalyseRegex, |work| work.spend(entry.automaton.compile_work))?;
            return Ok(entry.automaton.clone());
        }
        let automaton =
            Arc::new(work.subtask(Task::AnalyseRegex, |work| Self::new(expr, limits, work))?);
        let entry = Entry { automaton: automaton.clone(), reused: AtomicBool::new(false) };
        CACHE.write().unwrap_or_else(PoisonError::into_inner).insert(key, entry);
        Ok(automaton)
    }
}

/// If the cache is too large, keeps only some of the entries reused since it last was.
fn sweep() {
    GROWTH.store(0, Relaxed);
    let mut cache = CACHE.write().unwrap_or_else(PoisonError::into_inner);
    if cache.values().map(|entry| entry.automaton.bytes()).sum::<usize>() <= CACHE_BYTES {
        return;
    }
    // Half of the room stays free, so that the next sweep is not due at once.
    let mut room = CACHE_BYTES / 2;
    let evicted = cache.extract_if(|_, entry| {
        let left = room.checked_sub(entry.automaton.bytes());
        let left = left.filter(|_| entry.reused.swap(false, Relaxed));
        room = left.unwrap_or(room);
        left.is_none()
    });
    let evicted = Vec::from_iter(evicted);
    // Freeing is slow, so other threads should not wait for it.
    drop((cache, evicted));
}
