//! The parser's tables, and how they stay within the limits on memory and work.
//!
//! Tables never forget. Once they are full, a new *generation* starts. Each matcher copies its own
//! stack across at its next step, and the old generation is freed with the last state that refers
//! to it. The part that no stack depends on is handed on, unless it is full itself.
//!
//! Work is limited in the same way as memory, because a limit on the work of each step would make
//! verdicts depend on the cache: a step could fail at first, and pass once other matchers had done
//! part of its work. Here a generation holds at most the limit's worth of work in all. A step that
//! passes has all its work in one generation, so it would also pass from empty tables. A step that
//! fails is tried again on empty tables, and only that failure counts.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock};

use super::binding::Binding;
use super::configuration::Configurations;
use super::lexer::Lexer;
use super::masks::{Masks, Merger, Summaries};
use super::position::Position;
use super::prediction::Predictions;
use super::store::Usage;
use crate::base::error::Result;

/// A mask takes many searches, so the stackless tables may hold this many times `step_work`.
const SEARCHES_IN_A_MASK: usize = 4;

/// The tables that no stack depends on.
#[derive(Clone)]
struct Stackless {
    usage: Arc<Usage>,
    lexer: Arc<Lexer>,
    predictions: Arc<Predictions>,
    /// Replaced by empty ones when the last generation that uses them is retired.
    summaries: Arc<RwLock<Arc<Summaries>>>,
    merger: Arc<Merger>,
}

impl Stackless {
    fn new(binding: &Arc<Binding>) -> Self {
        let work = binding.network.limits.step_work.saturating_mul(SEARCHES_IN_A_MASK);
        let usage = Arc::new(Usage::new(work));
        let lexer = Arc::new(Lexer::new(binding.clone(), usage.clone()));
        let predictions = Arc::new(Predictions::new(binding.clone(), usage.clone(), lexer.clone()));
        let summaries =
            Summaries::new(binding.clone(), usage.clone(), lexer.clone(), predictions.clone());
        Self {
            summaries: Arc::new(RwLock::new(Arc::new(summaries))),
            merger: Arc::new(Merger::new(usage.clone())),
            usage,
            lexer,
            predictions,
        }
    }
}

pub(super) struct Generation {
    pub binding: Arc<Binding>,
    stackless: Stackless,
    pub configurations: Configurations,
    pub masks: Masks,
    /// The bytes that moved states brought along. No new generation could do without them, so they
    /// do not count.
    imported: AtomicUsize,
}

impl Generation {
    pub fn empty(binding: &Arc<Binding>) -> Result<Arc<Self>> {
        Self::new(binding, Stackless::new(binding))
    }

    fn new(binding: &Arc<Binding>, stackless: Stackless) -> Result<Arc<Self>> {
        let (lexer, predictions) = (stackless.lexer.clone(), stackless.predictions.clone());
        Ok(Arc::new(Self {
            configurations: Configurations::new(binding.clone(), lexer, predictions)?,
            binding: binding.clone(),
            stackless,
            masks: Masks::default(),
            imported: 0.into(),
        }))
    }

    /// The generation that comes after this one, which is then left with no more than rollback
    /// needs.
    pub fn succeed(&self) -> Result<Arc<Self>> {
        let Stackless { usage, lexer, predictions, summaries, .. } = &self.stackless;
        let is_roomy = usage.bytes() < self.binding.network.limits.cache_bytes / 4 * 3;
        let hands_on = is_roomy && !usage.is_spent();
        self.masks.retire(!hands_on);
        if hands_on {
            return Self::new(&self.binding, self.stackless.clone());
        }
        let empty =
            Summaries::new(self.binding.clone(), usage.clone(), lexer.clone(), predictions.clone());
        *summaries.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(empty);
        Self::empty(&self.binding)
    }

    pub fn summaries(&self) -> Arc<Summaries> {
        self.stackless.summaries.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    #[inline]
    pub fn merger(&self) -> &Merger {
        &self.stackless.merger
    }

    #[inline]
    fn bytes(&self) -> usize {
        self.stackless.usage.bytes() + self.configurations.usage.bytes()
    }

    /// Whether it has no room for more work.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.stackless.usage.is_spent() || self.configurations.usage.is_spent()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        // With twice what was imported, a deep stack is not copied again at every step.
        let limit = self.binding.network.limits.cache_bytes;
        self.bytes() > limit.saturating_add(2 * self.imported.load(Relaxed)) || self.is_spent()
    }

    /// This generation's name for a position of an older one.
    pub fn import(&self, older: &Self, position: &Position) -> Result<Position> {
        let (from, to, before) = (&older.configurations, &self.configurations, self.bytes());
        let mut position = position.clone();
        let mut frontier = from.get(position.configuration).frontier.clone();
        for open in &mut frontier.terminals {
            open.state = to.lexer.import(from.lexer.state(open.state))?;
        }
        let frames: Vec<_> = (frontier.terminals.iter_mut().map(|open| &mut open.frame))
            .chain(frontier.others.iter_mut().map(|call| &mut call.frame))
            .chain(position.embedded.iter_mut().map(|open| &mut open.call.frame))
            .collect();
        let copies = to.frames.import(&from.frames, frames.iter().map(|id| **id).collect())?;
        frames.into_iter().for_each(|frame| *frame = copies[frame]);
        position.configuration = to.intern(frontier)?;
        self.imported.fetch_add(self.bytes() - before, Relaxed);
        Ok(position)
    }
}
