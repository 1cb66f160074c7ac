//! Runs terminals as a backtracking matcher would, but deterministically, letter by letter.
//!
//! A scan lists the attempts that are under way, the preferred first. A match ends the terminal
//! only if every attempt before it fails, which is a condition on the text to come.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::condition::{Condition, Conditions, FALSE, TRUE};
use super::program::{Context, Letter, MATCH, Program, Step, StepId};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::network::first_bytes;

pub(super) type ScanId = u32;

/// A step, and what its lookaheads still ask of the text.
type Attempt = (StepId, Condition);

/// In place of a step: an earlier match, which beats the attempts after it if its condition holds.
const MATCHED: StepId = StepId::MAX;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Scan {
    attempts: Rc<[Attempt]>,
    /// When the terminal ends here.
    pub end: Condition,
    pub context: Context,
}

pub(super) struct Scanner {
    pub program: Program,
    pub conditions: Conditions,
    scans: Vec<Scan>,
    ids: FxHashMap<Scan, ScanId>,
    edges: FxHashMap<ScanId, Rc<[(Letter, ScanId)]>>,
    successes: FxHashMap<(StepId, Context), Condition>,
    derivatives: FxHashMap<(Condition, Letter), Condition>,
    sensitive: FxHashMap<Condition, ByteSet>,
}

impl Scanner {
    pub fn new(program: Program, conditions: Conditions) -> Self {
        Self {
            program,
            conditions,
            scans: Vec::new(),
            ids: FxHashMap::default(),
            edges: FxHashMap::default(),
            successes: FxHashMap::default(),
            derivatives: FxHashMap::default(),
            sensitive: FxHashMap::default(),
        }
    }

    pub fn get(&self, id: ScanId) -> &Scan {
        &self.scans[id as usize]
    }

    pub fn start(&mut self, pattern: usize, context: Context) -> Result<Option<ScanId>> {
        self.scan(&[(self.program.starts[pattern], TRUE)], context)
    }

    /// The letters after which the terminal may still end, each with the scan after it.
    pub fn edges(&mut self, id: ScanId) -> Result<Rc<[(Letter, ScanId)]>> {
        if let Some(known) = self.edges.get(&id) {
            return Ok(known.clone());
        }
        let attempts = self.get(id).attempts.clone();
        let mut letters = Vec::new();
        for &(step, _) in attempts.iter() {
            if let Some(&Step::Read { class, .. }) = self.program.steps.get(step as usize) {
                letters.extend_from_slice(&self.program.members[class as usize]);
                self.conditions.work.spend_ticks(self.program.members[class as usize].len())?;
            }
        }
        letters.sort_unstable();
        letters.dedup();
        let (mut edges, mut moved, mut previous) = (Vec::new(), Vec::new(), None);
        for letter in letters {
            self.conditions.work.spend_ticks(attempts.len())?;
            moved.clear();
            for &(step, condition) in attempts.iter() {
                let next = match self.program.steps.get(step as usize) {
                    Some(&Step::Read { class, next }) if self.program.contains(class, letter) => {
                        next
                    }
                    Some(_) => continue,
                    None => MATCHED,
                };
                moved.push((next, self.after(condition, letter)?));
            }
            // PERF: neighbouring letters mostly move the same attempts.
            let context = self.program.contexts[letter as usize];
            let target = match &previous {
                Some((same, known, target)) if (same, *known) == (&moved, context) => *target,
                _ => previous.insert((moved.clone(), context, self.scan(&moved, context)?)).2,
            };
            edges.extend(target.map(|target| (letter, target)));
        }
        Ok(self.edges.entry(id).or_insert(edges.into()).clone())
    }

    /// What a condition asks of the text after its first letter.
    pub fn after(&mut self, condition: Condition, letter: Letter) -> Result<Condition> {
        let Some(decision) = self.conditions.decision(condition) else { return Ok(condition) };
        if let Some(&known) = self.derivatives.get(&(condition, letter)) {
            return Ok(known);
        }
        self.conditions.work.spend_ticks(4)?;
        let (class, next) = decision.variable;
        let mut operands = [FALSE, FALSE, self.after(decision.otherwise, letter)?];
        if self.program.contains(class, letter) {
            operands[0] = self.success(next, self.program.contexts[letter as usize])?;
            operands[1] = self.after(decision.then, letter)?;
        }
        let derivative = self.conditions.choose(operands)?;
        self.derivatives.insert((condition, letter), derivative);
        Ok(derivative)
    }

    /// [`TRUE`] in place of a condition that holds unless the text starts outside `next_bytes`.
    pub fn relax(&mut self, condition: Condition, next_bytes: &ByteSet) -> Result<Condition> {
        if condition == TRUE || !self.conditions.holds_at_end(condition) {
            return Ok(condition);
        }
        if !self.sensitive.contains_key(&condition) {
            let mut bytes = ByteSet::EMPTY;
            for letter in 0..self.program.letters.len() {
                if self.after(condition, letter as Letter)? != TRUE {
                    bytes |= first_bytes(&self.program.letters[letter]);
                }
            }
            self.sensitive.insert(condition, bytes);
        }
        Ok(if (self.sensitive[&condition] & *next_bytes).is_empty() { TRUE } else { condition })
    }

    fn scan(&mut self, moved: &[Attempt], context: Context) -> Result<Option<ScanId>> {
        let (mut attempts, mut end) = (self.close(moved, context)?, FALSE);
        for index in 0..attempts.len() {
            if let (MATCH, condition) = attempts[index] {
                let is_beaten = self.any_succeeds(&attempts[..index])?;
                let wins = self.conditions.choose([is_beaten, FALSE, condition])?;
                (end, attempts[index].0) = (self.conditions.or(end, wins)?, MATCHED);
            }
        }
        while attempts.pop_if(|last| last.0 == MATCHED).is_some() {}
        if attempts.is_empty() && end == FALSE {
            return Ok(None);
        }
        Ok(Some(
            *self.ids.entry(Scan { attempts: attempts.into(), end, context }).or_insert_with_key(
                |scan| {
                    self.scans.push(scan.clone());
                    self.scans.len() as ScanId - 1
                },
            ),
        ))
    }

    /// Follows attempts to the steps that read or match, in order, up to one that surely matches.
    fn close(&mut self, attempts: &[Attempt], context: Context) -> Result<Vec<Attempt>> {
        // The third part counts the rounds of repeats that have read nothing yet.
        let mut pending = Vec::from_iter(attempts.iter().rev().map(|&(step, c)| (step, c, 0_u32)));
        let (mut closed, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some((step, condition, rounds)) = pending.pop() {
            self.conditions.work.spend_ticks(4)?;
            let kind = self.program.steps.get(step as usize);
            let rounds =
                if matches!(kind, Some(Step::Read { .. } | Step::Match)) { 0 } else { rounds };
            match kind {
                _ if condition == FALSE || !seen.insert((step, condition, rounds)) => {}
                Some(Step::Read { .. }) => closed.push((step, condition)),
                Some(Step::Match) | None => {
                    closed.push((step, condition));
                    if condition == TRUE {
                        break;
                    }
                }
                Some(Step::Split(branches)) => {
                    pending
                        .extend(branches.iter().rev().map(|&branch| (branch, condition, rounds)));
                }
                Some(&Step::Enter(next)) => pending.push((next, condition, rounds + 1)),
                Some(&Step::Leave { again, .. }) if rounds == 0 => {
                    pending.push((again, condition, 0))
                }
                Some(&Step::Leave { exit, .. }) => pending.push((exit, condition, rounds - 1)),
                Some(&Step::Behind { class, negated, next }) => {
                    let holds = self.program.is_behind(class, context) != negated;
                    pending.extend(holds.then_some((next, condition, rounds)));
                }
                Some(&Step::Ahead { body, negated, next }) => {
                    let (then, otherwise) =
                        if negated { (FALSE, condition) } else { (condition, FALSE) };
                    let found = self.success(body, context)?;
                    pending.push((next, self.conditions.choose([found, then, otherwise])?, rounds));
                }
            }
        }
        Ok(closed)
    }

    /// When a step leads to a match.
    fn success(&mut self, step: StepId, context: Context) -> Result<Condition> {
        if let Some(&known) = self.successes.get(&(step, context)) {
            return Ok(known);
        }
        let attempts = self.close(&[(step, TRUE)], context)?;
        let success = self.any_succeeds(&attempts)?;
        self.successes.insert((step, context), success);
        Ok(success)
    }

    fn any_succeeds(&mut self, attempts: &[Attempt]) -> Result<Condition> {
        self.conditions.work.spend_ticks(attempts.len())?;
        attempts.iter().try_fold(FALSE, |any, &(step, mut condition)| {
            if let Some(&Step::Read { class, next }) = self.program.steps.get(step as usize) {
                // Sharing this variable gives every count of `\d{1,9}` the same condition.
                let next = if self.program.is_certain[next as usize] { MATCH } else { next };
                let reads = self.conditions.decide((class, next), TRUE, FALSE)?;
                condition = self.conditions.and(condition, reads)?;
            }
            self.conditions.or(any, condition)
        })
    }
}
