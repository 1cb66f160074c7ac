//! Makes sure that a unique array which must have several items can find that many.
//!
//! A cell with only a few values gets a counter that its items raise, capped at their number. Such
//! a pool must share no value with another position's cells, so cells that do are split first.

use super::Compiler;
use super::census::Census;
use super::term::{Term, Terms};
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::formula::Count;
use crate::recognizer::json::rules::{ArrayRule, Cell, Cells, NodeId, Repeats, RuleId};

/// How far the rationing of one array rule has come.
pub(super) struct Ration {
    /// How many counters the rule had from its schema. The pools' come after those.
    stated: usize,
    is_separated: bool,
}

impl Ration {
    pub fn new(rule: &ArrayRule) -> Self {
        Self { stated: rule.counters.len(), is_separated: false }
    }
}

/// A node, and how many values it has.
type Pool = (NodeId, u32);

impl Compiler<'_> {
    /// Says whether a rule changed, which may leave new nodes to be built.
    pub fn ration_unique_items(&mut self, rations: &mut [Ration]) -> Result<bool> {
        let mut is_changed = false;
        for (id, ration) in rations.iter_mut().enumerate() {
            let (rule, own) = (&self.rules.arrays[id], ration.stated);
            let counted: u64 = rule.counters[..own].iter().map(|count| u64::from(count.min)).sum();
            let padded = if counted > 0 { counted + u64::from(rule.prefix_len()) } else { 0 };
            let most_forced = padded.max(rule.count.min.into());
            if rule.repeats != Repeats::Forbidden
                || most_forced < 2
                || !self.rules.node(rule.node).arrays.contains(&(id as RuleId))
            {
                continue;
            }
            self.blame(rule.node);
            let pools = self.pools(id, most_forced)?;
            if !ration.is_separated && self.overlaps(id, &pools)? {
                self.count_pools(id, own, &[]);
                self.separate_cells(id)?;
                ration.is_separated = true;
                // The other arrays may hold this one, and cannot be counted until it is rebuilt.
                return Ok(true);
            }
            is_changed |= self.count_pools(id, own, &pools);
        }
        Ok(is_changed)
    }

    /// The nodes among an array's cells that have fewer than `enough` values.
    fn pools(&mut self, id: usize, enough: u64) -> Result<Vec<Pool>> {
        let cells = self.rules.arrays[id].positions.iter().flatten();
        let mut nodes: Vec<NodeId> = cells.map(|cell| cell.node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let (mut census, mut pools) = (Census::new(self, enough), Vec::new());
        for node in nodes {
            match census.node(node, 0)? {
                variety if variety.count >= enough => {}
                variety if variety.is_exact => pools.push((node, variety.count as u32)),
                _ => return Err(cannot_count()),
            }
        }
        Ok(pools)
    }

    /// Gives each pool a counter after the rule's `own`, and says whether that changes them.
    fn count_pools(&mut self, id: usize, own: usize, pools: &[Pool]) -> bool {
        let rule = &mut self.rules.arrays[id];
        let caps: Vec<Count> = pools.iter().map(|pool| Count { min: 0, max: pool.1 }).collect();
        let is_changed = rule.counters[own..] != caps;
        rule.counters.splice(own.., caps);
        for cell in rule.positions.iter_mut().flatten() {
            cell.marks.retain(|mark| (*mark as usize) < own);
            let pool = pools.binary_search_by_key(&cell.node, |pool| pool.0).ok();
            cell.marks.extend(pool.map(|pool| (own + pool) as u32));
        }
        is_changed
    }

    /// Whether a pool may share a value with another node at another position.
    fn overlaps(&mut self, id: usize, pools: &[Pool]) -> Result<bool> {
        let positions = self.rules.arrays[id].positions.iter().enumerate();
        let placed = positions.flat_map(|(at, cells)| cells.iter().map(move |c| (at, c.node)));
        let placed: Vec<(usize, NodeId)> = placed.collect();
        let is_pool = |node| pools.binary_search_by_key(&node, |pool| pool.0).is_ok();
        for &(position, node) in placed.iter().filter(|entry| is_pool(entry.1)) {
            self.work.spend(placed.len() / 16)?;
            for &(_, other) in placed.iter().filter(|it| it.0 != position && it.1 != node) {
                if !self.share_no_value(node, other)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Splits an array's cells by each other's terms, so that any two are the same or disjoint.
    fn separate_cells(&mut self, id: usize) -> Result<()> {
        let positions = std::mem::take(&mut self.rules.arrays[id].positions);
        let mut tests: Vec<(Term, u32)> = Vec::new();
        for cell in positions.iter().flatten() {
            for term in self.entries[cell.node as usize].terms.clone() {
                self.work.spend(1 + tests.len() / 16)?;
                if self.outline(term).has_unknown {
                    return Err(cannot_count());
                }
                match tests.iter_mut().find(|test| test.0.formula == term.formula) {
                    Some(test) => test.0.is_quiet &= term.is_quiet,
                    None => tests.push((Term { is_negated: false, ..term }, tests.len() as u32)),
                }
            }
        }
        let atoms = self.cells(&Terms::new(), &tests)?;
        for cells in positions {
            let mut parts = Cells::new();
            for cell in cells {
                self.work.spend(atoms.len() * (1 + tests.len() / 16))?;
                let is_inside = |atom: &&Cell| {
                    self.entries[cell.node as usize].terms.iter().all(|term| {
                        let mut met = atom.marks.iter().map(|&test| tests[test as usize].0.formula);
                        met.any(|formula| formula == term.formula) != term.is_negated
                    })
                };
                let part = |atom: &Cell| Cell { node: atom.node, marks: cell.marks.clone() };
                parts.extend(atoms.iter().filter(is_inside).map(part));
            }
            self.rules.arrays[id].positions.push(parts);
        }
        Ok(())
    }
}

fn cannot_count() -> Error {
    let message = "cannot tell whether this array has enough distinct items to be unique";
    Error::new(ErrorKind::Unsupported, message)
        .with_help("allow more values, lower `minItems`, or use lenient mode")
}
