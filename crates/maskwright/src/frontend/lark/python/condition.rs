//! Conditions on the text that is still to come, as binary decision diagrams.
//!
//! A variable says that some step of the program leads to a match on that text. Equal formulas
//! get equal ids, so reading letter after letter reaches only finitely many.

use rustc_hash::FxHashMap;

use super::lookbehind::{Context, TEXT_START};
use super::program::{MATCH, StepId};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::frontend::lark::alphabet::ClassId;

pub(super) type Condition = u32;

pub(super) const FALSE: Condition = 0;
pub(super) const TRUE: Condition = 1;

/// Operations recurse this deep at most.
const MAX_HEIGHT: u32 = 1_000;

/// The text starts with a letter of the class, and the rest matches from the step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Variable {
    pub class: ClassId,
    pub next: StepId,
    /// What a lookbehind in the rest may still see of the text before.
    pub context: Context,
}

#[derive(Clone, Copy)]
pub(super) struct Decision {
    pub variable: Variable,
    pub then: Condition,
    pub otherwise: Condition,
    height: u32,
}

pub(super) struct Conditions {
    /// Greater variables are nearer the root.
    decisions: Vec<Option<Decision>>,
    ids: FxHashMap<(Variable, Condition, Condition), Condition>,
    choices: FxHashMap<[Condition; 3], Condition>,
    pub work: Work,
}

impl Conditions {
    pub fn new(work: Work) -> Self {
        Self {
            decisions: vec![None; 2],
            ids: FxHashMap::default(),
            choices: FxHashMap::default(),
            work,
        }
    }

    /// `None` for [`TRUE`] and [`FALSE`].
    pub fn decision(&self, condition: Condition) -> Option<Decision> {
        self.decisions[condition as usize]
    }

    /// Whether it holds if no text comes.
    pub fn holds_at_end(&self, mut condition: Condition) -> bool {
        while let Some(decision) = self.decision(condition) {
            condition = decision.otherwise;
        }
        condition == TRUE
    }

    pub fn decide(
        &mut self,
        variable: Variable,
        then: Condition,
        otherwise: Condition,
    ) -> Result<Condition> {
        if then == otherwise {
            return Ok(then);
        }
        let height = |condition| self.decision(condition).map_or(0, |decision| decision.height);
        let height = 1 + height(then).max(height(otherwise));
        if height > MAX_HEIGHT {
            let message =
                format!("where a terminal ends depends on over {MAX_HEIGHT} alternatives");
            return Err(Error::new(ErrorKind::Limit, message).with_help("list them in a rule"));
        }
        Ok(*self.ids.entry((variable, then, otherwise)).or_insert_with(|| {
            self.decisions.push(Some(Decision { variable, then, otherwise, height }));
            self.decisions.len() as Condition - 1
        }))
    }

    pub fn and(&mut self, first: Condition, second: Condition) -> Result<Condition> {
        self.choose([first, second, FALSE])
    }

    pub fn and_not(&mut self, first: Condition, second: Condition) -> Result<Condition> {
        self.choose([second, FALSE, first])
    }

    pub fn or(&mut self, first: Condition, second: Condition) -> Result<Condition> {
        self.choose([first, TRUE, second])
    }

    /// If the first holds then the second, or else the third.
    pub fn choose(&mut self, operands: [Condition; 3]) -> Result<Condition> {
        match operands {
            [TRUE, chosen, _] | [FALSE, _, chosen] | [chosen, TRUE, FALSE] => return Ok(chosen),
            [_, then, otherwise] if then == otherwise => return Ok(then),
            _ => self.work.spend_ticks(8)?,
        }
        if let Some(&known) = self.choices.get(&operands) {
            return Ok(known);
        }
        let variables =
            operands.iter().filter_map(|&operand| Some(self.decision(operand)?.variable));
        let top =
            variables.max().unwrap_or(Variable { class: 0, next: MATCH, context: TEXT_START });
        let branches = operands.map(|operand| match self.decision(operand) {
            Some(decision) if decision.variable == top => (decision.then, decision.otherwise),
            _ => (operand, operand),
        });
        let then = self.choose(branches.map(|branch| branch.0))?;
        let otherwise = self.choose(branches.map(|branch| branch.1))?;
        let chosen = self.decide(top, then, otherwise)?;
        self.choices.insert(operands, chosen);
        Ok(chosen)
    }
}
