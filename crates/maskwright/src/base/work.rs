//! The one meter of work, so that no compile and no step can hang.
//!
//! Work is counted in the units of [`Limits`], about 100 ns each. Inner loops count in ticks,
//! which are quarters of a unit.

use std::cell::Cell;
use std::sync::OnceLock;

use super::error::{Error, ErrorKind, Result};
use super::limits::Limits;

const TICKS_PER_UNIT: usize = 4;
/// All the searches of one step may do the work of so many.
const SEARCHES_IN_A_STEP: usize = 4;
/// PERF: nearly every search is shorter than this, and so never touches its thread's total.
const UNREPORTED_TICKS: usize = 64 * TICKS_PER_UNIT;

/// A step that has done this much work is slow: it has taken some 50 microseconds.
const SLOW_TICKS: usize = 500 * TICKS_PER_UNIT;

static SLOW_WORK_HOOK: OnceLock<fn()> = OnceLock::new();

/// Sets the function that a thread calls when its step turns out to be slow, perhaps many times in
/// one step. A binding can let go of its interpreter's lock there, and so pays nothing in a quick
/// step. Only the first call has an effect.
pub fn set_slow_work_hook(hook: fn()) {
    _ = SLOW_WORK_HOOK.set(hook);
}

/// Says that tens of microseconds of work, or more, lie ahead.
#[cold]
pub(crate) fn announce_slow_work() {
    if let Some(hook) = SLOW_WORK_HOOK.get() {
        hook();
    }
}

/// What the work is for. It decides what an overrun tells the user.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Task {
    ReadSchema,
    CompileSchema,
    ReadRegex,
    #[default]
    AnalyseRegex,
    CompileGrammar,
    Parse,
    /// One search during a step, which may take so many ticks.
    Search {
        allowance: usize,
    },
}

/// The work that is left for one task.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    ticks_left: usize,
    /// When no more than this is left, it is time to report to the step, or to stop.
    checkpoint: usize,
    task: Task,
}

impl Work {
    pub fn new(units: usize, task: Task) -> Self {
        Self { ticks_left: units.saturating_mul(TICKS_PER_UNIT), checkpoint: 0, task }
    }

    /// For one search during a step. It also counts towards the [`StepMeter`], if one is running.
    #[inline]
    pub fn for_step(limits: &Limits) -> Self {
        let allowance = limits.step_work.saturating_mul(TICKS_PER_UNIT);
        let checkpoint = allowance.saturating_sub(UNREPORTED_TICKS);
        Self { ticks_left: allowance, checkpoint, task: Task::Search { allowance } }
    }

    /// In units.
    pub fn left(self) -> usize {
        self.ticks_left / TICKS_PER_UNIT
    }

    pub fn is_spent(self) -> bool {
        self.ticks_left == 0
    }

    #[inline]
    pub fn spend(&mut self, units: usize) -> Result<()> {
        self.spend_ticks(units.saturating_mul(TICKS_PER_UNIT))
    }

    #[inline]
    pub fn spend_ticks(&mut self, ticks: usize) -> Result<()> {
        self.charge_ticks(ticks);
        if self.ticks_left <= self.checkpoint { self.report() } else { Ok(()) }
    }

    /// Spends what a cached answer cost when it was found, so that no search's verdict depends on
    /// a cache. The step is not charged: a mask may ask one question for each of a thousand tokens,
    /// and even on empty caches only the first would be any work.
    #[inline]
    pub fn spend_again(&mut self, units: usize) -> Result<()> {
        let ticks = units.saturating_mul(TICKS_PER_UNIT);
        self.ticks_left = self.ticks_left.saturating_sub(ticks);
        self.checkpoint = self.checkpoint.saturating_sub(ticks);
        if self.is_spent() { Err(self.task.overrun()) } else { Ok(()) }
    }

    /// Records work in a place that cannot fail. The next [`Work::spend`] notices an overrun.
    #[inline]
    pub fn charge_ticks(&mut self, ticks: usize) {
        #[cfg(test)]
        OPERATIONS.set(OPERATIONS.get().saturating_add(ticks.min(self.ticks_left)));
        self.ticks_left = self.ticks_left.saturating_sub(ticks);
    }

    /// Fails now if so much work, which is sure to come, will not fit.
    pub fn afford_ticks(self, ticks: usize) -> Result<()> {
        if ticks < self.ticks_left { Ok(()) } else { Err(self.task.overrun()) }
    }

    /// Spends for reading or copying a text.
    #[inline]
    pub fn spend_on_text(&mut self, text: &str) -> Result<()> {
        self.spend(1 + text.len() / 16)
    }

    /// Spends for a JSON number. One that is long, or has a long exponent, needs slow arithmetic.
    #[inline]
    pub fn spend_on_number(&mut self, text: &str) -> Result<()> {
        let exponent = text.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
        let is_extreme = exponent.trim_start_matches(['+', '-', '0']).len() > 2;
        self.spend(8 + 16 * text.len().saturating_sub(32) + 500 * usize::from(is_extreme))
    }

    /// Runs a part of this task that has its own words for an overrun, such as a schema's pattern.
    pub fn subtask<T>(&mut self, task: Task, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.task, task);
        let result = run(self);
        self.task = outer;
        result
    }

    #[cold]
    fn report(&mut self) -> Result<()> {
        let Task::Search { allowance } = self.task else { return Err(self.task.overrun()) };
        let unreported = UNREPORTED_TICKS + self.checkpoint - self.ticks_left;
        let total = TICKS_IN_STEP.get().map(|total| total.saturating_add(unreported));
        TICKS_IN_STEP.set(total);
        self.checkpoint = self.ticks_left.saturating_sub(UNREPORTED_TICKS);
        let step_is_over = total > Some(allowance.saturating_mul(SEARCHES_IN_A_STEP));
        if self.is_spent() || step_is_over {
            return Err(self.task.overrun());
        }
        if TICKS_IN_STEP.get() > Some(SLOW_TICKS) {
            announce_slow_work();
        }
        Ok(())
    }
}

impl Task {
    #[cold]
    fn overrun(self) -> Error {
        let compile = "simplify it, or raise the `compile_work` limit";
        let (message, help) = match self {
            Self::ReadSchema => ("the schema takes too much work to compile", compile),
            Self::CompileSchema => (
                "this subschema has too many cases to explore",
                "simplify the schema, or raise the `compile_work` limit",
            ),
            Self::ReadRegex => (
                "the regex takes too much work to read",
                "shorten it, use fewer Unicode classes, or raise the `compile_work` limit",
            ),
            Self::AnalyseRegex => (
                "the regular expression takes too much work to analyse",
                "simplify it or its length bounds, or raise the limits",
            ),
            Self::CompileGrammar => ("the grammar takes too much work to compile", compile),
            Self::Parse => (
                "one step of the grammar takes too much work",
                "make the grammar less ambiguous, or raise `step_work`",
            ),
            Self::Search { .. } => (
                "deciding how this output can finish takes too much work",
                "simplify the constraint, or raise the `step_work` limit",
            ),
        };
        Error::new(ErrorKind::Limit, message).with_help(help)
    }
}

thread_local! {
    static TICKS_IN_STEP: Cell<Option<usize>> = const { Cell::new(None) };
}

/// While it lives, this thread's searches belong to one step, and are metered together: a mask
/// can take thousands. The total is the thread's, since states are immutable and recognisers are
/// shared.
pub(crate) struct StepMeter {
    is_outermost: bool,
}

impl StepMeter {
    /// Inside another meter it does nothing, so a step cannot give itself a fresh allowance.
    #[inline]
    pub fn start() -> Self {
        let is_outermost = TICKS_IN_STEP.get().is_none();
        if is_outermost {
            TICKS_IN_STEP.set(Some(0));
        }
        Self { is_outermost }
    }

    /// Runs work that counts towards no step, since its result is kept for all later ones. It must
    /// have a limit of its own.
    pub fn exempt<T>(run: impl FnOnce() -> T) -> T {
        let total = TICKS_IN_STEP.take();
        let result = run();
        TICKS_IN_STEP.set(total);
        result
    }
}

/// Counts one small operation, for the tests of how work grows. Otherwise it is nothing.
#[inline(always)]
pub(crate) fn count_operation() {
    #[cfg(test)]
    OPERATIONS.set(OPERATIONS.get() + 1);
}

#[cfg(test)]
thread_local! {
    /// This thread's operations and metered ticks so far.
    pub(crate) static OPERATIONS: Cell<usize> = const { Cell::new(0) };
}

impl Drop for StepMeter {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            TICKS_IN_STEP.set(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subtask_spends_from_its_task_and_names_itself() {
        let mut work = Work::new(10, Task::CompileSchema);
        work.subtask(Task::AnalyseRegex, |work| work.spend_ticks(16)).unwrap();
        assert_eq!(work.left(), 6);
        let error = work.subtask(Task::AnalyseRegex, |work| work.spend(6)).unwrap_err();
        assert!(error.message().starts_with("the regular expression"));
        assert!(work.spend(1).unwrap_err().message().starts_with("this subschema"));
    }

    #[test]
    fn the_searches_of_one_step_share_a_total() {
        let limits = Limits::default().step_work(1000);
        let search = || {
            let _inner = StepMeter::start();
            Work::for_step(&limits).spend(900).is_ok()
        };
        let step = StepMeter::start();
        assert_eq!([(); 5].map(|()| search()), [true, true, true, true, false]);
        drop(step);
        assert!(search());
    }
}
