//! One expression's automaton as a cache: every matcher shares it, yet it bounds its memory, and no
//! matcher can make another fail.
//!
//! `(?s).{1,1000}\nAnswer: .{1,500}` has half a million states, and each output visits new ones. So
//! the first automaton stops growing at a fixed size, and later queries go to an overflow
//! automaton, which is dropped and replaced whenever it fills in turn. A state in the overflow
//! carries its own term ([`SavedState`]), so it outlives the automaton that made it.
//!
//! A query gets the verdict that it would get from a new automaton:
//!
//! - If it reaches a limit in a used automaton, it is run again in a new one.
//! - If it succeeds there, the work that it was spared is at most all the work stored in that
//!   automaton. The answer stands only if the query's meter could have paid for that too.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::search::Survey;
use super::{Automaton, SavedState, StateId, UNBOUNDED, Window};
use crate::Limits;
use crate::base::error::{ErrorKind, Result};
use crate::base::work::{Task, Work, announce_slow_work};
use crate::language::{CharSet, Expr};

/// How much the first automaton may grow, and how much each overflow automaton may. The step that
/// replaces one of those has to free it, so they are the smaller.
const FIRST_BYTES: usize = 8 << 20;
const OVERFLOW_BYTES: usize = 4 << 20;

/// How many states are visited to learn something that holds for all of them.
const SURVEYED_STATES: usize = 1024;

/// A bound on completions, in characters, that is not worth a survey to improve.
const CLOSE_ENOUGH: u32 = 128;

/// How many answers of [`SharedAutomaton::has_text_within`] are kept before all are dropped.
const KEPT_WINDOWS: usize = 256;

pub(crate) struct SharedAutomaton {
    expr: Expr,
    limits: Limits,
    first: Automaton,
    overflow: RwLock<Option<Arc<Automaton>>>,
    overflow_bytes: usize,
    /// The work that making it took. Every compile that reuses it pays as much.
    pub(super) compile_work: usize,
    searched_windows: Mutex<FxHashMap<Window, Searched>>,
    survey: OnceLock<Option<Survey>>,
    interchangeable_sets: OnceLock<Option<Vec<CharSet>>>,
    /// For each encoding, the most bytes that an ending spends on a character. Lexemes fill it in.
    pub widest_spelling: [OnceLock<usize>; 2],
}

#[derive(Clone, Copy)]
struct Searched {
    has_text: bool,
    work: usize,
}

impl SharedAutomaton {
    /// A new one, outside the process's cache.
    pub fn new(expr: &Expr, limits: &Limits, work: &mut Work) -> Result<Self> {
        let shared = Self::unbounded(expr, limits, work)?;
        shared.first.limit_growth(FIRST_BYTES, limits);
        Ok(shared)
    }

    /// One whose first automaton grows as far as the limits allow, for a caller that visits every state.
    pub fn unbounded(expr: &Expr, limits: &Limits, work: &mut Work) -> Result<Self> {
        let (first, compile_work) = priced(work, |work| Automaton::new(expr, limits, work))?;
        Ok(Self {
            expr: expr.clone(),
            limits: *limits,
            first,
            overflow: RwLock::default(),
            overflow_bytes: OVERFLOW_BYTES,
            compile_work,
            searched_windows: Mutex::default(),
            survey: OnceLock::new(),
            interchangeable_sets: OnceLock::new(),
            widest_spelling: Default::default(),
        })
    }

    /// One whose every automaton is full as soon as it has been used.
    #[cfg(test)]
    pub fn with_no_room(expr: &Expr, work: &mut Work) -> Result<Self> {
        let shared = Self::unbounded(expr, &Limits::default(), work)?;
        shared.first.limit_growth(0, &shared.limits);
        Ok(Self { overflow_bytes: 0, ..shared })
    }

    /// The automaton that holds the start state, and every state that has no [`SavedState`].
    #[inline]
    pub fn first(&self) -> &Automaton {
        &self.first
    }

    fn overflow(&self) -> Option<Arc<Automaton>> {
        self.overflow.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn bytes(&self) -> usize {
        self.first.bytes() + self.overflow().map_or(0, |overflow| overflow.bytes())
    }

    /// What a state of `automaton` must carry to stay usable.
    #[inline]
    pub fn save(&self, automaton: &Automaton, id: StateId) -> Option<Arc<SavedState>> {
        let is_permanent = std::ptr::eq(automaton, &self.first) || id == StateId::ANY_TEXT;
        (!is_permanent).then(|| automaton.save(id))
    }

    /// Runs `query` on a state during a step. It is given an automaton, the state's id there and a
    /// meter, and may be run up to three times.
    #[inline]
    pub fn query<T>(
        &self,
        id: StateId,
        saved: Option<&Arc<SavedState>>,
        query: impl FnMut(&Automaton, StateId, &mut Work) -> Result<T>,
    ) -> Result<T> {
        self.query_with(Work::for_step(&self.limits), id, saved, query)
    }

    #[inline]
    fn query_with<T>(
        &self,
        meter: Work,
        id: StateId,
        saved: Option<&Arc<SavedState>>,
        mut query: impl FnMut(&Automaton, StateId, &mut Work) -> Result<T>,
    ) -> Result<T> {
        if saved.is_none()
            && let Some(result) = attempt(&self.first, meter, |work| query(&self.first, id, work))
        {
            return result;
        }
        self.query_overflow(meter, id, saved, &mut query)
    }

    #[cold]
    fn query_overflow<T>(
        &self,
        meter: Work,
        id: StateId,
        saved: Option<&Arc<SavedState>>,
        query: &mut impl FnMut(&Automaton, StateId, &mut Work) -> Result<T>,
    ) -> Result<T> {
        let saved = saved.cloned().unwrap_or_else(|| self.first.save(id));
        let mut run = |automaton: &Automaton, work: &mut Work| {
            query(automaton, automaton.restore(&saved, work)?, work)
        };
        if let Some(overflow) = self.overflow()
            && let Some(result) = attempt(&overflow, meter, |work| run(&overflow, work))
        {
            return result;
        }
        announce_slow_work();
        let new = Automaton::new(&self.expr, &self.limits, &mut meter_outside_step(usize::MAX))?;
        // A failure drops what it built, so a retry fails in the same way.
        let answer = run(&new, &mut { meter })?;
        new.limit_growth(self.overflow_bytes, &self.limits);
        let mut overflow = self.overflow.write().unwrap_or_else(PoisonError::into_inner);
        let full = overflow.replace(Arc::new(new));
        // Freeing is slow, so other threads should not wait for it.
        drop((overflow, full));
        Ok(answer)
    }

    /// Whether some text with a length in `window` matches. It costs `work` the same every time.
    pub fn has_text_within(&self, window: Window, work: &mut Work) -> Result<bool> {
        let Some(start) = self.first.start() else { return Ok(false) };
        // This reads only what `Automaton::new` worked out.
        if let Some(answer) = self.first.fits_without_search(start, window, work)? {
            return Ok(answer);
        }
        let searches = || self.searched_windows.lock().unwrap_or_else(PoisonError::into_inner);
        let known = searches().get(&window).copied();
        if let Some(known) = known {
            return work.spend(known.work).map(|()| known.has_text);
        }
        // In a used automaton the search would cost less, by an amount that nobody could predict.
        let (has_text, work) = priced(work, |work| {
            Automaton::new(&self.expr, &self.limits, work)?.fits(start, window, work)
        })?;
        let mut searches = searches();
        if searches.len() == KEPT_WINDOWS {
            searches.clear();
        }
        searches.insert(window, Searched { has_text, work });
        Ok(has_text)
    }

    fn survey(&self) -> Option<Survey> {
        self.first.probe.or_else(|| {
            *self.survey.get_or_init(|| {
                let meter = meter_outside_step(self.limits.step_work);
                let survey =
                    self.query_with(meter, self.first.start()?, None, |automaton, _, work| {
                        automaton.survey(SURVEYED_STATES, work)
                    });
                survey.ok()?
            })
        })
    }

    /// Whether every live state is known to have infinitely many completions.
    pub fn is_endless(&self) -> bool {
        let Some(start) = self.first.start().map(|id| self.first.state(id)) else { return false };
        start.is_endless()
            || (start.lengths().max == UNBOUNDED
                && self.survey().is_some_and(|survey| survey.is_endless))
    }

    /// A bound on the shortest completion of every live state, or [`UNBOUNDED`].
    pub fn completion_bound(&self) -> u32 {
        let known = self.first.start().map_or(0, |id| self.first.state(id).facts.completion_bound);
        if self.first.is_plain() || known <= CLOSE_ENOUGH {
            return known;
        }
        self.survey().map_or(known, |survey| survey.completion_bound.min(known))
    }

    /// Sets such that each character of a match lies in one whose every member would do as well.
    pub fn interchangeable_sets(&self) -> Option<&[CharSet]> {
        let interchangeable_sets = self.interchangeable_sets.get_or_init(|| {
            let start = self.first.state(self.first.start()?);
            self.first
                .builder()
                .interchangeable_sets(start, &mut meter_outside_step(self.limits.step_work))
                .ok()
        });
        interchangeable_sets.as_deref()
    }
}

/// For answers that are kept, which must not depend on how much the current step has spent.
fn meter_outside_step(units: usize) -> Work {
    Work::new(units, Task::AnalyseRegex)
}

/// The result of `query` in a used automaton, or `None` if a new one might give another.
#[inline]
fn attempt<T>(
    automaton: &Automaton,
    mut meter: Work,
    query: impl FnOnce(&mut Work) -> Result<T>,
) -> Option<Result<T>> {
    let (allowance, stored_work) = (meter.left(), automaton.stored_work());
    let result = query(&mut meter);
    if meter.left() != allowance {
        automaton.check_capacity();
    }
    match result {
        Ok(_) if meter.left() < stored_work => None,
        Err(error) if error.kind() == ErrorKind::Limit => None,
        result => Some(result),
    }
}

/// Runs `task` at the expense of `work`, and says what it cost. The cost is in whole units, so
/// paying it again later has exactly the same effect on a meter.
fn priced<T>(work: &mut Work, task: impl FnOnce(&mut Work) -> Result<T>) -> Result<(T, usize)> {
    let mut own = Work::new(work.left(), Task::AnalyseRegex);
    let result = task(&mut own);
    let cost = work.left() - own.left();
    let paid = work.spend(cost);
    let answer = result?;
    paid.map(|()| (answer, cost))
}
