//! The work that one compile, or one search during a step, may still do.
//!
//! A mask can take thousands of searches, so they are also metered together. That meter is the
//! thread's, since a state is immutable and a machine is shared.

use std::cell::Cell;

use crate::Limits;
use crate::error::{Error, ErrorKind, Result};

/// All the searches of one mask may do the work of so many.
const SEARCHES_IN_A_MASK: usize = 4;
/// PERF: nearly every search is shorter than this, and never touches the mask's meter.
const UNREPORTED: usize = 64;
/// What following one alternative through a mask costs, at worst.
const ALTERNATIVE_WORK: usize = 200;
/// So few alternatives are followed under any limit.
const NARROW: usize = 100;
/// A pattern is compared with the others too.
const ALTERNATIVES_IN_A_PATTERN: usize = 10;

thread_local! {
    static SPENT_ON_MASK: Cell<Option<usize>> = const { Cell::new(None) };
}

/// While it lives, this thread's searches belong to one mask.
pub(super) struct MaskMeter(());

impl MaskMeter {
    #[inline]
    pub fn start() -> Self {
        SPENT_ON_MASK.set(Some(0));
        Self(())
    }
}

impl Drop for MaskMeter {
    #[inline]
    fn drop(&mut self) {
        SPENT_ON_MASK.set(None);
    }
}

pub(super) struct Work {
    left: usize,
    /// When no more than this is left, it is time to report or to stop.
    checkpoint: usize,
    /// The limit on work, in a step.
    step_work: Option<usize>,
}

impl Work {
    pub fn for_compile(limits: &Limits) -> Self {
        Self { left: limits.compile_work, checkpoint: 0, step_work: None }
    }

    #[inline]
    pub fn for_step(limits: &Limits) -> Self {
        let left = limits.step_work;
        Self { left, checkpoint: left.saturating_sub(UNREPORTED), step_work: Some(left) }
    }

    #[inline]
    pub fn spend(&mut self, units: usize) -> Result<()> {
        self.left = self.left.saturating_sub(units);
        if self.left <= self.checkpoint { self.report() } else { Ok(()) }
    }

    /// For a part that keeps its own count.
    pub fn left_mut(&mut self) -> &mut usize {
        &mut self.left
    }

    #[cold]
    fn report(&mut self) -> Result<()> {
        let Some(step_work) = self.step_work else {
            return Err(refusal("this subschema has too many cases to explore", "compile_work"));
        };
        let unreported = UNREPORTED + self.checkpoint - self.left;
        let spent = SPENT_ON_MASK.get().map(|spent| spent.saturating_add(unreported));
        SPENT_ON_MASK.set(spent);
        self.checkpoint = self.left.saturating_sub(UNREPORTED);
        if self.left > 0 && spent <= Some(step_work.saturating_mul(SEARCHES_IN_A_MASK)) {
            return Ok(());
        }
        Err(refusal("deciding how this output can finish takes too much work", "step_work"))
    }
}

/// Refuses a value that has so many alternatives at once that merely reading it would be slow.
#[inline]
pub(super) fn check_width(alternatives: usize, patterns: usize, limits: &Limits) -> Result<()> {
    let width = alternatives + patterns * ALTERNATIVES_IN_A_PATTERN;
    if width > NARROW && width > limits.step_work / ALTERNATIVE_WORK {
        return Err(refusal("one value has too many alternatives to follow", "step_work"));
    }
    Ok(())
}

#[cold]
pub(super) fn refusal(message: &str, limit: &str) -> Error {
    Error::new(ErrorKind::Limit, message)
        .with_help(format!("simplify the schema, or raise the `{limit}` limit"))
}
