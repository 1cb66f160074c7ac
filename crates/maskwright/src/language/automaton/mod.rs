//! A deterministic automaton over code points, built lazily from an expression's derivatives.
//!
//! States and rows are only ever added, so reading a known transition takes no lock. A state may
//! be dead: ask [`Automaton::fits`] before entering one.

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
mod search;
mod term;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

pub(crate) use self::alphabet::{Partition, ascii_range};
use self::builder::Builder;
use self::facts::{Before, Facts};
pub(crate) use self::lengths::{Lengths, UNBOUNDED, Window};
pub(crate) use self::row::{Edge, Row};
pub(crate) use self::runs::{Repertoire, is_ordinary};
use self::search::Survey;
use self::term::TermId;
use super::{CharSet, Expr};
use crate::Limits;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::{Task, Work};

/// How many states with an intersection, complement or assertion are checked while compiling,
/// so that one whose liveness is too hard to decide is refused then.
const PROBED_STATES: usize = 48;

/// How many states are visited to learn something that holds for all of them.
const SURVEYED_STATES: usize = 1024;

/// A bound on completions, in characters, that is not worth a survey to improve.
const CLOSE_ENOUGH: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StateId(u32);

impl StateId {
    /// In every automaton, the state that accepts any text.
    pub const ANY_TEXT: Self = Self(0);
}

pub(crate) struct State {
    term: TermId,
    before: Before,
    facts: Facts,
    /// The length of the shortest completion, [`search::UNKNOWN`] or [`search::DEAD`].
    shortest: AtomicU32,
    row: OnceLock<Row>,
}

impl State {
    fn new(term: TermId, before: Before, facts: Facts) -> Self {
        let shortest = match (facts.ends_after(before), facts.is_plain()) {
            (true, _) => 0,
            (false, true) => facts.lengths.min.min(search::DEAD - 1),
            (false, false) => search::UNKNOWN,
        };
        Self { term, before, facts, shortest: shortest.into(), row: OnceLock::new() }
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
    pub fn padded(&self) -> u32 {
        self.facts.padded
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
    surveyed: OnceLock<Option<Survey>>,
    atoms: OnceLock<Option<Vec<CharSet>>>,
    /// For each encoding, the most bytes that an ending spends on a character. Lexemes fill it in.
    pub widest_spelling: [OnceLock<usize>; 2],
    bytes: AtomicUsize,
    step_work: usize,
}

impl Automaton {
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
        let automaton = Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            start,
            window,
            states,
            builder: Mutex::new(builder),
            windows: RwLock::default(),
            surveyed: OnceLock::new(),
            atoms: OnceLock::new(),
            widest_spelling: Default::default(),
            bytes: AtomicUsize::new(0),
            step_work: limits.step_work,
        };
        // The tables start with room to spare.
        automaton.grow(bytes + (12 << 10));
        if !automaton.is_plain()
            && let Some(survey) = automaton.survey(PROBED_STATES, work)?
        {
            automaton.surveyed.get_or_init(|| Some(survey));
        }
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

    /// A fresh meter for one step.
    #[inline]
    pub fn work(&self) -> Work {
        Work::new(self.step_work, Task::AnalyseRegex)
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
        if !facts.is_plain() || facts.counted <= horizon {
            return Ok(id);
        }
        self.build(work, |builder| builder.within_horizon(&self.states, id, horizon))
    }

    /// Lends the builder a meter, and counts what it adds.
    fn build<T>(&self, work: &mut Work, with: impl FnOnce(&mut Builder) -> T) -> T {
        let mut builder = self.builder.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = builder.terms.bytes;
        builder.terms.work = *work;
        let result = with(&mut builder);
        *work = builder.terms.work;
        self.grow(builder.terms.bytes - bytes);
        result
    }

    fn grow(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        cache::GROWTH.fetch_add(bytes, Relaxed);
    }

    fn is_plain(&self) -> bool {
        self.start.is_none_or(|start| self.state(start).facts.is_plain())
    }

    fn surveyed(&self) -> Option<Survey> {
        *self.surveyed.get_or_init(|| self.survey(SURVEYED_STATES, &mut self.work()).ok()?)
    }

    /// Whether every live state is known to have infinitely many completions.
    pub fn is_endless(&self) -> bool {
        let Some(start) = self.start.map(|start| self.state(start)) else { return false };
        start.is_endless()
            || (start.lengths().max == UNBOUNDED
                && self.surveyed().is_some_and(|survey| survey.is_endless))
    }

    /// A bound on the shortest completion of every live state, or [`UNBOUNDED`].
    pub fn farthest(&self) -> u32 {
        let known = self.start.map_or(0, |start| self.state(start).facts.farthest);
        if self.is_plain() || known <= CLOSE_ENOUGH {
            return known;
        }
        self.surveyed().map_or(known, |survey| survey.farthest.min(known))
    }

    /// Sets such that each character of a match lies in one whose every member would do as well.
    pub fn atoms(&self) -> Option<&[CharSet]> {
        let atoms = self.atoms.get_or_init(|| {
            let builder = self.builder.lock().unwrap_or_else(PoisonError::into_inner);
            builder.atoms(self.state(self.start?), &mut self.work()).ok()
        });
        atoms.as_deref()
    }
}

#[cold]
fn too_complex(cause: &str) -> Error {
    Error::new(ErrorKind::Limit, format!("the regular expression {cause}"))
        .with_help("simplify it or its length bounds, or raise the limits")
}
