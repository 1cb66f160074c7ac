//! Runs terminals as a backtracking matcher would, but deterministically, letter by letter.
//!
//! A scan lists the attempts that are under way, the preferred first. A match ends the terminal
//! only if every attempt before it fails, which is a condition on the text to come.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::condition::{Condition, Conditions, FALSE, TRUE, Variable};
use super::lookbehind::{Context, Contexts, TEXT_START};
use super::pattern::Pattern;
use super::program::{MATCH, Program, Step, StepId};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::lark::alphabet::Letter;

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
    /// `None` if nothing will look back at this terminal. PERF: it then has fewer states.
    pub context: Option<Context>,
}

pub(super) struct Scanner {
    pub program: Program,
    pub conditions: Conditions,
    contexts: Contexts,
    /// Whether any pattern looks at the text before its start.
    pub looks_back: bool,
    /// For each pattern, whether any lookbehind can see its text.
    is_watched: Vec<bool>,
    scans: Vec<Scan>,
    ids: FxHashMap<Scan, ScanId>,
    edges: FxHashMap<ScanId, Rc<[(Letter, ScanId)]>>,
    successes: FxHashMap<(StepId, Context), Condition>,
    derivatives: FxHashMap<(Condition, Letter), Condition>,
    sensitive: FxHashMap<Condition, ByteSet>,
}

impl Scanner {
    pub fn new(patterns: &[Pattern], mut work: Work) -> Result<Self> {
        let program = Program::new(patterns, &mut work)?;
        let looks_back = patterns.iter().any(|pattern| pattern.reach() > 0);
        let is_behind = |part: &Pattern| matches!(part, Pattern::Behind { .. });
        Ok(Self {
            contexts: Contexts::new(&program),
            program,
            conditions: Conditions::new(work),
            looks_back,
            is_watched: patterns
                .iter()
                .map(|pattern| looks_back || pattern.has(&is_behind))
                .collect(),
            scans: Vec::new(),
            ids: FxHashMap::default(),
            edges: FxHashMap::default(),
            successes: FxHashMap::default(),
            derivatives: FxHashMap::default(),
            sensitive: FxHashMap::default(),
        })
    }

    pub fn get(&self, id: ScanId) -> &Scan {
        &self.scans[id as usize]
    }

    pub fn start(&mut self, pattern: usize, context: Context) -> Result<Option<ScanId>> {
        let context = self.is_watched[pattern].then_some(context);
        self.scan(&[(self.program.starts[pattern], TRUE)], context)
    }

    pub fn step(&mut self, id: ScanId, letter: Letter) -> Result<Option<ScanId>> {
        let edges = self.edges(id)?;
        Ok(edges.binary_search_by_key(&letter, |edge| edge.0).ok().map(|index| edges[index].1))
    }

    /// Whether the terminal matches the text so far, if no more comes.
    pub fn matches(&self, id: ScanId) -> bool {
        self.conditions.holds_at_end(self.get(id).end)
    }

    fn context_after(&mut self, context: Context, letter: Letter) -> Result<Context> {
        self.contexts.after(context, letter, &self.program, &mut self.conditions.work)
    }

    /// The letters after which the terminal may still end, each with the scan after it.
    pub fn edges(&mut self, id: ScanId) -> Result<Rc<[(Letter, ScanId)]>> {
        if let Some(known) = self.edges.get(&id) {
            return Ok(known.clone());
        }
        let Scan { attempts, context, .. } = self.get(id).clone();
        let mut letters = Vec::new();
        for &(step, _) in attempts.iter() {
            if let Some(&Step::Read { class, .. }) = self.program.steps.get(step as usize) {
                letters.extend_from_slice(self.program.alphabet.members(class));
                self.conditions.work.spend_ticks(self.program.alphabet.members(class).len())?;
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
                    Some(&Step::Read { class, next })
                        if self.program.alphabet.contains(class, letter) =>
                    {
                        next
                    }
                    Some(_) => continue,
                    None => MATCHED,
                };
                moved.push((next, self.after(condition, letter)?));
            }
            // PERF: neighbouring letters mostly move the same attempts.
            let context = context.map(|context| self.context_after(context, letter)).transpose()?;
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
        let Variable { class, next, context } = decision.variable;
        let mut operands = [FALSE, FALSE, self.after(decision.otherwise, letter)?];
        if self.program.alphabet.contains(class, letter) {
            let context = self.context_after(context, letter)?;
            operands[0] = self.success(next, context)?;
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
        Ok(if (self.sensitive(condition)? & *next_bytes).is_empty() { TRUE } else { condition })
    }

    /// The bytes that the text may start with if it breaks a condition.
    pub fn sensitive(&mut self, condition: Condition) -> Result<ByteSet> {
        if let Some(&known) = self.sensitive.get(&condition) {
            return Ok(known);
        }
        let mut bytes = ByteSet::EMPTY;
        for letter in self.program.alphabet.letters() {
            if self.after(condition, letter)? != TRUE {
                bytes |= self.program.alphabet.first_bytes(letter);
            }
        }
        self.sensitive.insert(condition, bytes);
        Ok(bytes)
    }

    /// Whether any text meets a condition. Its variables are not independent, so [`FALSE`] is not
    /// the only one that none does.
    pub fn is_satisfiable(&mut self, condition: Condition) -> Result<bool> {
        let (mut pending, mut seen) = (vec![condition], FxHashSet::from_iter([FALSE]));
        while let Some(condition) = pending.pop() {
            if self.conditions.holds_at_end(condition) {
                return Ok(true);
            } else if seen.insert(condition) {
                self.conditions.work.spend_ticks(self.program.alphabet.letters().len())?;
                for letter in self.program.alphabet.letters() {
                    pending.push(self.after(condition, letter)?);
                }
            }
        }
        Ok(false)
    }

    pub fn are_equivalent(&mut self, first: Condition, second: Condition) -> Result<bool> {
        let not_second = self.conditions.and_not(TRUE, second)?;
        let differ = self.conditions.choose([first, not_second, second])?;
        self.is_satisfiable(differ).map(|differ| !differ)
    }

    fn scan(&mut self, moved: &[Attempt], context: Option<Context>) -> Result<Option<ScanId>> {
        let behind = context.unwrap_or(TEXT_START);
        let (mut attempts, mut end) = (self.close(moved, behind)?, FALSE);
        for index in 0..attempts.len() {
            if let (MATCH, condition) = attempts[index] {
                let is_beaten = self.any_succeeds(&attempts[..index], behind)?;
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
                Some(Step::Found) => unreachable!("only `Contexts` runs a lookbehind's body"),
                Some(&Step::Behind { found, negated, next }) => {
                    let holds = self.contexts.has_found(context, found) != negated;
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
        let success = self.any_succeeds(&attempts, context)?;
        self.successes.insert((step, context), success);
        Ok(success)
    }

    fn any_succeeds(&mut self, attempts: &[Attempt], context: Context) -> Result<Condition> {
        self.conditions.work.spend_ticks(attempts.len())?;
        attempts.iter().try_fold(FALSE, |any, &(step, mut condition)| {
            if let Some(&Step::Read { class, next }) = self.program.steps.get(step as usize) {
                // Sharing this variable gives every count of `\d{1,9}` the same condition.
                let variable = match self.program.is_certain[next as usize] {
                    true => Variable { class, next: MATCH, context: TEXT_START },
                    false => Variable { class, next, context: self.contexts.unfinished(context) },
                };
                let reads = self.conditions.decide(variable, TRUE, FALSE)?;
                condition = self.conditions.and(condition, reads)?;
            }
            self.conditions.or(any, condition)
        })
    }
}
