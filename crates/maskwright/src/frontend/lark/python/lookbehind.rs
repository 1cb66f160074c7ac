//! What lookbehind can tell of the text so far, as the state of one automaton.
//!
//! It starts the body of every lookbehind anew at each character. For `(?<!ab)`, the context after
//! `a` holds the step that reads `b`, and the context after `ab` holds that body's `Found`.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::{Program, Step, StepId};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::lark::alphabet::Letter;

pub(super) type Context = u32;

pub(super) const TEXT_START: Context = 0;

pub(super) struct Contexts {
    /// The steps that the bodies start at, which belong to every context.
    starts: Rc<[StepId]>,
    /// The other `Read` and `Found` steps of each context, in ascending order.
    steps: Numbering<Rc<[StepId]>>,
    /// For each context, the one with its `Read` steps alone.
    unfinished: Vec<Context>,
    edges: FxHashMap<(Context, Letter), Context>,
}

impl Contexts {
    pub fn new(program: &Program) -> Self {
        let (starts, mut steps) =
            (close(program, program.lookbehinds.clone()), Numbering::default());
        steps.id(Rc::default());
        Self { starts, steps, unfinished: vec![TEXT_START], edges: FxHashMap::default() }
    }

    pub fn has_found(&self, context: Context, found: StepId) -> bool {
        let lists = [&self.starts, &self.steps.list[context as usize]];
        lists.iter().any(|steps| steps.binary_search(&found).is_ok())
    }

    /// As much of a context as still matters after one more letter.
    pub fn unfinished(&self, context: Context) -> Context {
        self.unfinished[context as usize]
    }

    pub fn after(
        &mut self,
        context: Context,
        letter: Letter,
        program: &Program,
        work: &mut Work,
    ) -> Result<Context> {
        let key = (self.unfinished(context), letter);
        if self.starts.is_empty() {
            return Ok(TEXT_START);
        } else if let Some(&known) = self.edges.get(&key) {
            return Ok(known);
        }
        let steps = self.starts.iter().chain(self.steps.list[key.0 as usize].iter());
        work.spend_ticks(16 + 2 * steps.clone().count())?;
        let moved = steps.filter_map(|&step| match program.steps[step as usize] {
            Step::Read { class, next } if program.alphabet.contains(class, letter) => Some(next),
            _ => None,
        });
        let steps = close(program, moved.collect());
        work.spend_ticks(4 * steps.len())?;
        let is_read = |step: &StepId| matches!(program.steps[*step as usize], Step::Read { .. });
        let unfinished = self.steps.id(steps.iter().copied().filter(is_read).collect());
        let next = self.steps.id(steps);
        self.unfinished.resize(self.steps.list.len(), unfinished);
        self.edges.insert(key, next);
        Ok(next)
    }
}

/// The steps that read or end a body, and that these lead to without reading.
fn close(program: &Program, mut pending: Vec<StepId>) -> Rc<[StepId]> {
    let (mut closed, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(step) = pending.pop() {
        match &program.steps[step as usize] {
            _ if !seen.insert(step) => {}
            Step::Split(branches) => pending.extend(branches),
            Step::Enter(next) => pending.push(*next),
            Step::Leave { again, exit } => pending.extend([again, exit]),
            _ => closed.push(step),
        }
    }
    closed.sort_unstable();
    closed.into()
}
