//! Every terminal of a grammar as one prioritised automaton, over a shared alphabet.
//!
//! A letter is a set of characters that no class divides, so a class is a list of letters.

use rustc_hash::FxHashMap;

use super::pattern::Pattern;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;
use crate::language::automaton::Partition;

pub(super) type StepId = u32;
pub(super) type Letter = u32;
/// What lookbehind can tell of the previous character.
pub(super) type Context = u32;

pub(super) const MATCH: StepId = 0;
pub(super) const TEXT_START: Context = 0;

pub(super) enum Step {
    Match,
    Read {
        class: u32,
        next: StepId,
    },
    /// Earlier branches are preferred.
    Split(Vec<StepId>),
    Ahead {
        body: StepId,
        negated: bool,
        next: StepId,
    },
    Behind {
        class: u32,
        negated: bool,
        next: StepId,
    },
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
    pub letters: Vec<CharSet>,
    /// The letters of each class, in ascending order.
    pub members: Vec<Vec<Letter>>,
    /// The context after each letter.
    pub contexts: Vec<Context>,
    /// For each context, the lookbehind classes that the previous character is in.
    behind: Vec<Vec<u32>>,
    classes: FxHashMap<CharSet, u32>,
}

impl Program {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a Pattern>, work: &mut Work) -> Result<Self> {
        let mut program =
            Self { steps: vec![Step::Match], is_certain: vec![true], ..Self::default() };
        for pattern in patterns {
            let start = program.emit(pattern, MATCH, work)?;
            program.starts.push(start);
        }
        program.find_letters(work)?;
        program.find_contexts(work)?;
        Ok(program)
    }

    pub fn contains(&self, class: u32, letter: Letter) -> bool {
        self.members[class as usize].binary_search(&letter).is_ok()
    }

    pub fn is_behind(&self, class: u32, context: Context) -> bool {
        self.behind[context as usize].contains(&class)
    }

    fn find_letters(&mut self, work: &mut Work) -> Result<()> {
        let partition = Partition::new(self.classes.keys(), '\0', work)?;
        self.letters = partition.sets();
        self.members = vec![Vec::new(); self.classes.len()];
        for (set, &class) in &self.classes {
            let members = &mut self.members[class as usize];
            for &(low, high) in set.ranges() {
                members.extend_from_slice(&partition.classes[partition.intervals(low, high)]);
            }
            members.sort_unstable();
            members.dedup();
        }
        Ok(())
    }

    fn find_contexts(&mut self, work: &mut Work) -> Result<()> {
        let looked_at = self.steps.iter().filter_map(|step| match step {
            Step::Behind { class, .. } => Some(*class),
            _ => None,
        });
        let mut looked_at = Vec::from_iter(looked_at);
        looked_at.sort_unstable();
        looked_at.dedup();
        self.behind.push(Vec::new());
        for letter in 0..self.letters.len() as Letter {
            work.spend_ticks(looked_at.len() + self.behind.len())?;
            let classes =
                Vec::from_iter(looked_at.iter().copied().filter(|&c| self.contains(c, letter)));
            let known = self.behind.iter().position(|known| *known == classes);
            self.contexts.push(known.unwrap_or(self.behind.len()) as Context);
            self.behind.extend(known.is_none().then_some(classes));
        }
        Ok(())
    }

    fn class(&mut self, set: &CharSet, work: &mut Work) -> Result<u32> {
        work.spend_ticks(set.ranges().len() / 4)?;
        let next = self.classes.len() as u32;
        Ok(self
            .classes
            .get(set)
            .copied()
            .unwrap_or_else(|| *self.classes.entry(set.clone()).or_insert(next)))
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
            Pattern::Class(ref set) => Step::Read { class: self.class(set, work)?, next },
            Pattern::Behind { ref set, negated } => {
                Step::Behind { class: self.class(set, work)?, negated, next }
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
