//! A deterministic automaton over code points, built lazily from an expression's derivatives.
//!
//! States and rows are only ever added, so reading a known transition takes no lock. A state may
//! be dead: ask [`Automaton::fits`] before entering one.
//!
//! The derivative of an expression by a character is what is left to match after it: that of
//! `ab|ac*` by `a` is `b|c*`. Each distinct derivative is a state. A state is *plain* if it has no
//! intersection, complement or assertion; then its syntax alone says that it is live.
//!
//! An [`Automaton`] only grows. [`SharedAutomaton`] is what lets matchers share one for ever.

mod alphabet;
mod behind;
mod builder;
mod cache;
mod counts;
mod derive;
mod facts;
mod horizon;
mod lengths;
mod lower;
mod rewrite;
mod row;
mod runs;
mod saved;
mod search;
mod shared;
mod term;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

pub(crate) use self::alphabet::{Partition, ascii_range};
use self::builder::Builder;
use self::facts::{Before, Facts};
pub(crate) use self::lengths::{Lengths, UNBOUNDED, Window};
pub(crate) use self::row::{Edge, Row};
pub(crate) use self::runs::{OrdinarySet, is_ordinary};
pub(crate) use self::saved::SavedState;
use self::search::Survey;
pub(crate) use self::shared::SharedAutomaton;
use self::term::TermId;
use super::Expr;
use crate::Limits;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;

/// How many states with an intersection, complement or assertion are checked while compiling,
/// so that one whose liveness is too hard to decide is refused then.
const PROBED_STATES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StateId(u32);

impl StateId {
    /// In every automaton, the state that accepts any text.
    pub const ANY_TEXT: Self = Self(0);

    pub fn new(index: u32) -> Self {
        Self(index)
    }

    pub fn index(self) -> u32 {
        self.0
    }
}

pub(crate) struct State {
    term: TermId,
    before: Before,
    facts: Facts,
    /// The length of the shortest completion, [`search::UNKNOWN`] or [`search::DEAD`].
    shortest: AtomicU32,
    row: OnceLock<Row>,
    saved: OnceLock<Arc<SavedState>>,
}

impl State {
    fn new(term: TermId, before: Before, facts: Facts) -> Self {
        let shortest = match (facts.ends_after(before), facts.is_plain()) {
            (true, _) => 0,
            (false, true) => facts.lengths.min.min(search::DEAD - 1),
            (false, false) => search::UNKNOWN,
        };
        Self {
            term,
            before,
            facts,
            shortest: shortest.into(),
            row: OnceLock::new(),
            saved: OnceLock::new(),
        }
    }

    #[inline]
    pub fn is_accepting(&self) -> bool {
        self.facts.ends_after(self.before)
    }

    /// Bounds on the lengths of its completions.
    #[inline]
    pub fn lengths(&self) -> Lengths {
        self.facts.lengths
    }

    /// After any text at all, it has completions of this length and of every greater one.
    /// [`UNBOUNDED`] if no such length is known. An unanchored pattern's states have one.
    #[inline]
    pub fn length_after_any_text(&self) -> u32 {
        self.facts.length_after_any_text
    }

    pub fn has_row(&self) -> bool {
        self.row.get().is_some()
    }

    /// Whether it is known that every live state from here on has infinitely many completions.
    pub fn is_endless(&self) -> bool {
        self.facts.endless
    }
}

pub(crate) struct Automaton {
    /// Never reused, so it can be part of a cache's key.
    id: u64,
    start: Option<StateId>,
    window: Window,
    states: boxcar::Vec<State>,
    builder: Mutex<Builder>,
    /// What [`Automaton::fits`] had to search for.
    windows: RwLock<FxHashMap<(StateId, Window), bool>>,
    /// What the states visited while compiling showed, if they were all that there are.
    probe: Option<Survey>,
    bytes: AtomicUsize,
    /// The work, since compiling, whose results are kept here.
    stored_work: AtomicUsize,
    /// If set, the automaton is full once a query has taken it past this.
    capacity: OnceLock<Capacity>,
    is_full: AtomicBool,
}

struct Capacity {
    bytes: usize,
    stored_work: usize,
}

impl Automaton {
    /// An automaton that nobody else has used, so that its work depends on nothing before it.
    pub fn new(expr: &Expr, limits: &Limits, work: &mut Work) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        // One level of source can be a repeat of a choice of sequences, in a lookahead.
        if expr.depth() as usize > limits.nesting.saturating_mul(4).saturating_add(64) {
            return Err(too_complex("is nested too deeply"));
        }
        let states = boxcar::Vec::new();
        let (builder, start, window) = Builder::new(expr, &states, limits.automaton_states, *work)?;
        *work = builder.terms.work;
        let bytes = builder.terms.bytes;
        let mut automaton = Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            start,
            window,
            states,
            builder: Mutex::new(builder),
            windows: RwLock::default(),
            probe: None,
            bytes: AtomicUsize::new(0),
            stored_work: AtomicUsize::new(0),
            capacity: OnceLock::new(),
            is_full: AtomicBool::new(false),
        };
        // The tables start with room to spare.
        automaton.grow(bytes + (12 << 10));
        if !automaton.is_plain() {
            automaton.probe = automaton.survey(PROBED_STATES, work)?;
            // Every compile asks this, and must find the answer as cheap as the first one did.
            start.map(|start| automaton.known_lengths(start, work)).transpose()?;
        }
        *automaton.stored_work.get_mut() = 0;
        Ok(automaton)
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// `None` if the expression plainly matches nothing.
    pub fn start(&self) -> Option<StateId> {
        self.start
    }

    /// The lengths that the expression allows, beyond what the states enforce.
    pub fn window(&self) -> Window {
        self.window
    }

    #[inline]
    pub fn state(&self, id: StateId) -> &State {
        &self.states[id.0 as usize]
    }

    #[inline]
    pub fn row(&self, id: StateId, work: &mut Work) -> Result<&Row> {
        self.state(id).row.get().map_or_else(|| self.build_row(id, work), Ok)
    }

    #[cold]
    fn build_row(&self, id: StateId, work: &mut Work) -> Result<&Row> {
        let slot = &self.state(id).row;
        self.build(work, |builder| match slot.get() {
            Some(row) => Ok(row),
            None => builder.row(&self.states, id).map(|row| slot.get_or_init(|| row)),
        })
    }

    /// A state from which the same texts of at most `horizon` characters are live, given no
    /// window. States that differ only in large counts get the same one.
    pub fn within_horizon(&self, id: StateId, horizon: u32, work: &mut Work) -> Result<StateId> {
        let facts = &self.state(id).facts;
        if !facts.is_plain() || facts.count_horizon <= horizon {
            return Ok(id);
        }
        self.build(work, |builder| builder.within_horizon(&self.states, id, horizon))
    }

    /// The state in a form that [`Automaton::restore`] reads, in any automaton for the expression.
    fn save(&self, id: StateId) -> Arc<SavedState> {
        let state = self.state(id);
        let saved = state.saved.get_or_init(|| {
            let saved = SavedState::new(self.id, id, state, &self.builder().terms);
            self.grow(saved.bytes());
            Arc::new(saved)
        });
        saved.clone()
    }

    fn restore(&self, saved: &SavedState, work: &mut Work) -> Result<StateId> {
        if saved.automaton == self.id {
            return Ok(saved.id);
        }
        self.check_room()?;
        // This is not stored work: any automaton would take as much, and the next call does too.
        self.with_builder(work, |builder| {
            let term = saved.term_in(&mut builder.terms);
            builder.state(&self.states, term, saved.before)
        })
    }

    fn builder(&self) -> MutexGuard<'_, Builder> {
        self.builder.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn build<T>(&self, work: &mut Work, with: impl FnOnce(&mut Builder) -> Result<T>) -> Result<T> {
        self.storing(work, |work| self.with_builder(work, with))
    }

    /// Lends the builder a meter, and counts the bytes that it adds.
    fn with_builder<T>(&self, work: &mut Work, with: impl FnOnce(&mut Builder) -> T) -> T {
        let mut builder = self.builder();
        let bytes = builder.terms.bytes;
        builder.terms.work = *work;
        let result = with(&mut builder);
        *work = builder.terms.work;
        self.grow(builder.terms.bytes - bytes);
        result
    }

    /// Runs a task whose results the automaton will keep, if there is room for more.
    fn storing<T>(&self, work: &mut Work, task: impl FnOnce(&mut Work) -> Result<T>) -> Result<T> {
        self.check_room()?;
        let left = work.left();
        let result = task(work);
        // Rows that a search builds are counted twice, which errs on the safe side.
        self.stored_work.fetch_add(left - work.left(), Relaxed);
        result
    }

    fn check_room(&self) -> Result<()> {
        if self.is_full() { Err(too_complex("has filled its automaton")) } else { Ok(()) }
    }

    /// Lets the automaton grow by `bytes` more. A large one is slow to replace, so it may double
    /// instead, though by no more than eight times `bytes`.
    fn limit_growth(&self, bytes: usize, limits: &Limits) {
        // Queries must be able to pay for the stored work, so half of their allowance is kept free.
        let stored_work = (limits.step_work / 2).max(self.stored_work().saturating_mul(2));
        let bytes = self.bytes() + self.bytes().clamp(bytes, 8 * bytes);
        self.capacity.get_or_init(|| Capacity { bytes, stored_work });
        self.check_capacity();
    }

    /// Called between queries, so that a large one is not stopped halfway and run again.
    fn check_capacity(&self) {
        let is_past =
            |most: &Capacity| self.bytes() >= most.bytes || self.stored_work() > most.stored_work;
        if self.capacity.get().is_some_and(is_past) {
            self.is_full.store(true, Relaxed);
        }
    }

    fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    #[inline]
    fn stored_work(&self) -> usize {
        self.stored_work.load(Relaxed)
    }

    fn grow(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        cache::GROWTH.fetch_add(bytes, Relaxed);
    }

    fn is_plain(&self) -> bool {
        self.start.is_none_or(|start| self.state(start).facts.is_plain())
    }
}

#[cold]
fn too_complex(cause: &str) -> Error {
    Error::new(ErrorKind::Limit, format!("the regular expression {cause}"))
        .with_help("simplify it or its length bounds, or raise the limits")
}
