//! Every terminal of a grammar as one prioritised automaton, over a shared alphabet.

use super::pattern::Pattern;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::lark::alphabet::{Alphabet, ClassId, Classes};

pub(super) type StepId = u32;

pub(super) const MATCH: StepId = 0;

pub(super) enum Step {
    Match,
    Read {
        class: ClassId,
        next: StepId,
    },
    /// Earlier branches are preferred.
    Split(Vec<StepId>),
    Ahead {
        body: StepId,
        negated: bool,
        next: StepId,
    },
    /// Whether a lookbehind's body has just reached its step `found`.
    Behind {
        found: StepId,
        negated: bool,
        next: StepId,
    },
    /// The end of a lookbehind's body.
    Found,
    /// The start of an optional round of a repeat that may read nothing.
    Enter(StepId),
    /// Its end. Python stops repeating after a round that read nothing.
    Leave {
        again: StepId,
        exit: StepId,
    },
}

#[derive(Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// For each step, whether it leads to a match whatever the text is.
    pub is_certain: Vec<bool>,
    /// Where each pattern starts.
    pub starts: Vec<StepId>,
    /// Where the body of each lookbehind starts.
    pub lookbehinds: Vec<StepId>,
    pub alphabet: Alphabet,
    classes: Classes,
}

impl Program {
    pub fn new(patterns: &[Pattern], work: &mut Work) -> Result<Self> {
        let mut program =
            Self { steps: vec![Step::Match], is_certain: vec![true], ..Self::default() };
        for pattern in patterns {
            let start = program.emit(pattern, MATCH, work)?;
            program.starts.push(start);
        }
        program.alphabet = Alphabet::new(&program.classes, work)?;
        Ok(program)
    }

    fn push(&mut self, step: Step) -> StepId {
        let is_certain = |step: &StepId| self.is_certain[*step as usize];
        self.is_certain.push(match &step {
            Step::Split(branches) => branches.iter().any(is_certain),
            Step::Enter(next) | Step::Leave { exit: next, .. } => is_certain(next),
            _ => false,
        });
        self.steps.push(step);
        self.steps.len() as StepId - 1
    }

    /// Adds steps that match `pattern` and go on to `next`, and returns the first of them.
    fn emit(&mut self, pattern: &Pattern, next: StepId, work: &mut Work) -> Result<StepId> {
        work.spend_ticks(16)?;
        let step = match *pattern {
            Pattern::Class(ref set) => Step::Read { class: self.classes.id(set, work)?, next },
            Pattern::Behind { ref body, negated } => {
                let found = self.push(Step::Found);
                let first = self.emit(body, found, work)?;
                self.lookbehinds.push(first);
                Step::Behind { found, negated, next }
            }
            Pattern::Ahead { ref body, negated } => {
                Step::Ahead { body: self.emit(body, MATCH, work)?, negated, next }
            }
            Pattern::Sequence(ref items) => {
                return items.iter().rev().try_fold(next, |next, item| self.emit(item, next, work));
            }
            Pattern::Choice(ref branches) => Step::Split(
                branches.iter().map(|b| self.emit(b, next, work)).collect::<Result<_>>()?,
            ),
            Pattern::Repeat { ref body, min, max, lazy } => {
                let optional =
                    self.emit_optional(body, max.map(|max| max - min), lazy, next, work)?;
                return (0..min).try_fold(optional, |next, _| self.emit(body, next, work));
            }
        };
        Ok(self.push(step))
    }

    fn emit_optional(
        &mut self,
        body: &Pattern,
        rounds: Option<u32>,
        lazy: bool,
        exit: StepId,
        work: &mut Work,
    ) -> Result<StepId> {
        let may_be_empty = body.widths().0 == 0;
        let mut round = |program: &mut Self, again: StepId| -> Result<Step> {
            let end = if may_be_empty { program.push(Step::Leave { again, exit }) } else { again };
            let first = program.emit(body, end, work)?;
            let first = if may_be_empty { program.push(Step::Enter(first)) } else { first };
            Ok(Step::Split(if lazy { vec![exit, first] } else { vec![first, exit] }))
        };
        let Some(rounds) = rounds else {
            let again = self.push(Step::Split(vec![exit]));
            self.steps[again as usize] = round(self, again)?;
            return Ok(again);
        };
        (0..rounds).try_fold(exit, |again, _| round(self, again).map(|step| self.push(step)))
    }
}
