//! Makes sure that a unique array which must have several items can find that many.
//!
//! A cell with only a few values gets a counter that its items raise, capped at their number.

use rustc_hash::FxHashMap;

use super::Compiler;
use crate::error::{Error, ErrorKind, Result};
use crate::json::rules::{ArrayRule, Cell, NodeId, ObjectRule, Repeats, RuleId};
use crate::number::Numeral;
use crate::schema::{Count, TypeSet};

/// How far into nested values the count looks.
const DEEPEST: usize = 12;

/// A lower bound on a number of distinct values.
#[derive(Clone, Copy)]
struct Variety {
    count: u64,
    is_exact: bool,
}

impl Variety {
    const NONE: Self = Self::exactly(0);
    const ONE: Self = Self::exactly(1);
    const SOME: Self = Self { count: 1, is_exact: false };

    const fn exactly(count: u64) -> Self {
        Self { count, is_exact: true }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            is_exact: self.is_exact && other.is_exact,
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_mul(other.count),
            is_exact: self.is_exact && other.is_exact,
        }
    }

    /// For two sets that may overlap.
    fn or(self, other: Self) -> Self {
        match self.count.min(other.count) {
            0 => self.plus(other),
            _ => Self { count: self.count.max(other.count), is_exact: false },
        }
    }
}

impl Compiler<'_> {
    /// Says whether a rule changed. `stated` is how many counters each rule had from its schema.
    pub fn ration_unique_items(&mut self, stated: &[usize]) -> Result<bool> {
        let mut is_changed = false;
        for (id, &own) in stated.iter().enumerate() {
            let rule = &self.rules.arrays[id];
            let counted: u64 = rule.counters[..own].iter().map(|count| u64::from(count.min)).sum();
            let padded = if counted > 0 { counted + u64::from(rule.prefix_len()) } else { 0 };
            let most_forced = padded.max(rule.count.min.into());
            let is_live = self.rules.node(rule.node).arrays.contains(&(id as RuleId));
            if rule.repeats != Repeats::Forbidden || most_forced < 2 || !is_live {
                continue;
            }
            self.blame(rule.node);
            let pools = self.scarce_nodes(id, most_forced)?;
            let rule = &mut self.rules.arrays[id];
            let caps: Vec<Count> = pools.iter().map(|pool| Count { min: 0, max: pool.1 }).collect();
            is_changed |= rule.counters[own..] != caps;
            rule.counters.splice(own.., caps);
            for cell in rule.positions.iter_mut().flatten() {
                cell.marks.retain(|mark| (*mark as usize) < own);
                let pool = pools.iter().position(|pool| pool.0 == cell.node);
                cell.marks.extend(pool.map(|pool| (own + pool) as u32));
            }
        }
        Ok(is_changed)
    }

    /// The nodes among an array's cells that have fewer than `enough` values, and how many.
    fn scarce_nodes(&mut self, id: usize, enough: u64) -> Result<Vec<(NodeId, u32)>> {
        let rule = &self.rules.arrays[id];
        let placed = rule
            .positions
            .iter()
            .enumerate()
            .flat_map(|(at, cells)| cells.iter().map(move |c| (at, c.node)));
        let placed: Vec<(usize, NodeId)> = placed.collect();
        let mut census = Census { compiler: self, enough, known: FxHashMap::default() };
        let mut pools = Vec::new();
        for &(position, node) in &placed {
            let variety = census.node(node, 0)?;
            if variety.count >= enough || pools.iter().any(|&(known, _)| known == node) {
                continue;
            }
            let mut is_apart = variety.is_exact;
            for &(_, other) in placed.iter().filter(|other| other.0 != position && other.1 != node)
            {
                let entries = &census.compiler.entries;
                let both = [node, other].map(|id| entries[id as usize].terms.clone());
                is_apart = is_apart && census.compiler.is_empty(both.into_iter().flatten())?;
            }
            if !is_apart {
                let message =
                    "cannot tell whether this array has enough distinct items to be unique";
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_help("allow more values, lower `minItems`, or use lenient mode"));
            }
            pools.push((node, variety.count as u32));
        }
        Ok(pools)
    }
}

struct Census<'a, 'c> {
    compiler: &'c mut Compiler<'a>,
    /// Counting may stop here.
    enough: u64,
    known: FxHashMap<NodeId, Variety>,
}

impl Census<'_, '_> {
    fn node(&mut self, id: NodeId, depth: usize) -> Result<Variety> {
        if depth > DEEPEST {
            return Ok(Variety::SOME);
        }
        if let Some(&known) = self.known.get(&id) {
            return Ok(known);
        }
        self.compiler.work.spend(8)?;
        let node = self.compiler.rules.node(id);
        let (arrays, objects) = (node.arrays.clone(), node.objects.clone());
        let mut total = self.scalars(id)?;
        for (rules, is_array) in [(arrays, true), (objects, false)] {
            let mut union = Variety::NONE;
            for &rule in if total.count < self.enough { &rules[..] } else { &[] } {
                union = union.or(match is_array {
                    true => self.array(rule, depth + 1)?,
                    false => self.object(rule, depth + 1)?,
                });
            }
            total = total.plus(union);
        }
        self.known.insert(id, total);
        Ok(total)
    }

    fn scalars(&self, id: NodeId) -> Result<Variety> {
        let (rules, node) = (&self.compiler.rules, self.compiler.rules.node(id));
        let words = [TypeSet::NULL, TypeSet::TRUE, TypeSet::FALSE]
            .into_iter()
            .filter(|&w| node.types.contains(w));
        let numbers = node
            .number
            .as_ref()
            .map_or(0, |rule| rule.completions(&Numeral::default(), self.enough));
        let mut strings = Variety::exactly(node.literals_from(b"").len() as u64);
        for lexeme in node.lexemes.iter().map(|&id| rules.lexeme(id)) {
            strings =
                strings.or(Variety::exactly(lexeme.completions(lexeme.start(), self.enough)?));
        }
        Ok(strings.plus(Variety::exactly(words.count() as u64 + numbers)))
    }

    /// The cells of one member or position share no value.
    fn cells(&mut self, cells: &[Cell], depth: usize) -> Result<Variety> {
        cells.iter().try_fold(Variety::NONE, |sum, cell| Ok(sum.plus(self.node(cell.node, depth)?)))
    }

    fn array(&mut self, id: RuleId, depth: usize) -> Result<Variety> {
        let rule: &ArrayRule = self.compiler.rules.array(id);
        let (count, is_unique) = (rule.count, rule.repeats == Repeats::Forbidden);
        let is_limited = rule.counters.iter().any(|counter| counter.max != Count::ANY.max);
        if count.max == Count::ANY.max && !is_unique && !is_limited {
            return Ok(Variety::exactly(self.enough));
        }
        if rule.counters.iter().any(|counter| counter.min > 0) || is_limited && !is_unique {
            return Ok(Variety::SOME);
        }
        let is_exact = !is_unique || rule.prefix_len() == 0;
        let (mut total, mut of_length) = (Variety { count: 0, is_exact }, Variety::ONE);
        for length in 0..=count.max {
            total = if length >= count.min { total.plus(of_length) } else { total };
            if total.count >= self.enough || of_length.count == 0 || length == count.max {
                break;
            }
            let cells = self.compiler.rules.array(id).cells(length).to_vec();
            self.compiler.work.spend(1)?;
            let mut choices = self.cells(&cells, depth)?;
            if is_unique && choices.count < self.enough {
                choices.count = choices.count.saturating_sub(length.into());
            }
            of_length = of_length.times(choices);
        }
        Ok(Variety { count: total.count.max(1), ..total })
    }

    fn object(&mut self, id: RuleId, depth: usize) -> Result<Variety> {
        let rule: &ObjectRule = self.compiler.rules.object(id);
        let is_free =
            rule.count.min <= rule.required && rule.count.max as usize >= rule.members.len();
        let facts_matter =
            rule.condition.as_ref().is_some_and(|condition| !condition.thresholds.is_empty());
        let has_room = rule.count.max == Count::ANY.max && !facts_matter;
        let is_exact = is_free && rule.condition.is_none();
        let (mut total, members) = (Variety { count: 1, is_exact }, rule.members.len() as u32);
        for index in 0..members {
            let rule = self.compiler.rules.object(id);
            let (member, region) =
                (rule.member(index), rule.region_members().find(|r| r.0 == index));
            // A member that bears on the condition counts as if it had one value.
            if member.cells.is_empty() || member.cells.iter().any(|cell| !cell.marks.is_empty()) {
                continue;
            }
            let (cells, is_required) = (member.cells.clone(), member.is_required);
            let can_vary = is_required || is_exact || has_room && rule.count.min <= rule.required;
            let choices = match region {
                Some((_, lexeme))
                    if has_room || rule.count.max > rule.required && rule.condition.is_none() =>
                {
                    let lexeme = self.compiler.rules.lexeme(lexeme);
                    Variety {
                        count: lexeme.completions(lexeme.start(), self.enough)?,
                        is_exact: false,
                    }
                }
                None if can_vary => {
                    self.cells(&cells, depth)?.plus(Variety::exactly((!is_required).into()))
                }
                _ => Variety::SOME,
            };
            total = total.times(choices);
            if total.count >= self.enough {
                break;
            }
        }
        Ok(total)
    }
}
