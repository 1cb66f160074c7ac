//! Decides exactly whether a state can still accept, and after how many characters.
//!
//! A plain state answers from its syntax. Any other needs a search, whose answers are kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lengths::{Lengths, UNBOUNDED, Window};
use super::{Automaton, StateId};
use crate::base::error::Result;
use crate::base::work::Work;

/// Values of [`State::shortest`](super::State) that are not lengths.
pub(super) const UNKNOWN: u32 = u32::MAX;
pub(super) const DEAD: u32 = u32::MAX - 1;

/// How many answers about windows are kept before all are dropped.
const KEPT_WINDOWS: usize = 1 << 17;

/// What holds for every live state that the start state leads to.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    pub is_endless: bool,
    pub completion_bound: u32,
}

/// How a search first reached a state by its shortest way.
struct Reached {
    depth: u32,
    from: StateId,
}

/// A state on the path of a depth-first search.
struct Visit {
    id: StateId,
    window: Window,
    next_edge: usize,
}

impl Automaton {
    /// The length of the state's shortest completion, if it has one.
    #[inline]
    pub fn shortest(&self, id: StateId, work: &mut Work) -> Result<Option<u32>> {
        match self.state(id).shortest.load(Relaxed) {
            UNKNOWN => self.storing(work, |work| self.search_shortest(id, work)),
            DEAD => Ok(None),
            length => Ok(Some(length)),
        }
    }

    /// A*, guided by each term's lower bound on length.
    fn search_shortest(&self, origin: StateId, work: &mut Work) -> Result<Option<u32>> {
        let mut reached = FxHashMap::from_iter([(origin, Reached { depth: 0, from: origin })]);
        // Among equal estimates, a known answer comes first and then the deepest state.
        let mut queue = BinaryHeap::from([(Reverse(0), false, 0u32, origin)]);
        while let Some((Reverse(total), is_known, depth, id)) = queue.pop() {
            if depth > reached[&id].depth {
                continue;
            }
            // The path is a shortest one, so it also answers for every state along it.
            if is_known {
                let mut on_path = id;
                while on_path != origin {
                    on_path = reached[&on_path].from;
                    self.state(on_path).shortest.store(total - reached[&on_path].depth, Relaxed);
                }
                return Ok(Some(total));
            }
            for edge in self.row(id, work)?.edges() {
                work.spend_ticks(4)?;
                let (target, depth) = (self.state(edge.target), depth + 1);
                let known = target.shortest.load(Relaxed);
                if known == DEAD || reached.get(&edge.target).is_some_and(|old| old.depth <= depth)
                {
                    continue;
                }
                reached.insert(edge.target, Reached { depth, from: id });
                let left = if known == UNKNOWN { target.lengths().min.max(1) } else { known };
                let total = depth.saturating_add(left).min(DEAD - 1);
                queue.push((Reverse(total), known != UNKNOWN, depth, edge.target));
            }
        }
        // Nothing that the origin leads to can accept, so all of those are dead too.
        reached.keys().for_each(|&id| self.state(id).shortest.store(DEAD, Relaxed));
        Ok(None)
    }

    /// Some of the lengths that complete the state, the least of all among them.
    #[inline]
    pub fn known_lengths(&self, id: StateId, work: &mut Work) -> Result<Option<Lengths>> {
        let state = self.state(id);
        if state.facts.is_plain() {
            return Ok(Some(state.lengths()));
        }
        let Some(shortest) = self.shortest(id, work)? else { return Ok(None) };
        // Going round a loop of one character makes a completion as long as anyone likes.
        let edges = self.row(id, work)?.edges();
        if edges.iter().any(|edge| edge.target == id) {
            return Ok(Some(Lengths::between(shortest, UNBOUNDED)));
        }
        // Midway through a word that is searched for, most characters lead back to such a loop.
        if let Some(next) =
            edges.iter().max_by_key(|edge| edge.ascii.count_ones()).map(|edge| edge.target)
            && let Some(after) = self.shortest(next, work)?
            && self.row(next, work)?.edges().iter().any(|edge| edge.target == next)
        {
            let gap = (after + 1 - shortest).max(1);
            return Ok(Some(Lengths { min: shortest, max: UNBOUNDED, gap }));
        }
        Ok(Some(Lengths::between(shortest, shortest)))
    }

    /// Whether some completion of the state has a length in `window`.
    #[inline]
    pub fn fits(&self, id: StateId, window: Window, work: &mut Work) -> Result<bool> {
        match self.fits_without_search(id, window, work)? {
            Some(answer) => Ok(answer),
            None => self.fits_by_search(id, window, work),
        }
    }

    /// [`Automaton::fits`], if the shortest completion and the syntax decide it.
    #[inline]
    pub(super) fn fits_without_search(
        &self,
        id: StateId,
        window: Window,
        work: &mut Work,
    ) -> Result<Option<bool>> {
        let state = self.state(id);
        if state.lengths().misses(window) {
            return Ok(Some(false));
        }
        if window.min == 0 {
            return Ok(Some(self.shortest(id, work)?.is_some_and(|length| length <= window.max)));
        }
        Ok(match self.known_lengths(id, work)? {
            Some(lengths) if lengths.must_meet(window) => Some(true),
            Some(lengths) if lengths.min <= window.max => None,
            _ => Some(false),
        })
    }

    fn fits_by_search(&self, id: StateId, window: Window, work: &mut Work) -> Result<bool> {
        let windows = || self.windows.read().unwrap_or_else(PoisonError::into_inner);
        let known = windows().get(&(id, window)).copied();
        known.map_or_else(|| self.storing(work, |work| self.search_window(id, window, work)), Ok)
    }

    /// Depth first. The window's minimum falls with each character, so there is no cycle.
    fn search_window(&self, origin: StateId, window: Window, work: &mut Work) -> Result<bool> {
        let known = self.windows.read().unwrap_or_else(PoisonError::into_inner);
        let (mut failed, mut path) =
            (FxHashSet::default(), vec![Visit { id: origin, window, next_edge: 0 }]);
        while let Some(Visit { id, window, next_edge }) = path.last_mut() {
            work.spend_ticks(8)?;
            let edge = self.row(*id, work)?.edges().get(*next_edge);
            *next_edge += 1;
            let Some(key @ (target, rest)) = edge.map(|edge| edge.target).zip(window.after(1))
            else {
                failed.insert((*id, *window));
                path.pop();
                continue;
            };
            match self.fits_without_search(target, rest, work)?.or_else(|| known.get(&key).copied())
            {
                Some(true) => break,
                None if !failed.contains(&key) => {
                    path.push(Visit { id: target, window: rest, next_edge: 0 })
                }
                _ => {}
            }
        }
        drop(known);

        let mut known = self.windows.write().unwrap_or_else(PoisonError::into_inner);
        if known.len() > KEPT_WINDOWS {
            *known = FxHashMap::default();
        }
        // What is left of the path leads to a fitting completion.
        self.grow((failed.len() + path.len()) * 32);
        known.extend(failed.into_iter().map(|key| (key, false)));
        known.extend(path.iter().map(|visit| ((visit.id, visit.window), true)));
        Ok(!path.is_empty())
    }

    /// Visits the live states nearest the start, stopping at those whose syntax says enough.
    /// The answer is `None` if there are more than `limit`.
    pub(super) fn survey(&self, limit: usize, work: &mut Work) -> Result<Option<Survey>> {
        let mut survey = Survey { is_endless: true, completion_bound: 0 };
        let mut queue = Vec::from_iter(self.start);
        let mut seen = FxHashSet::from_iter(self.start);
        for index in 0..=limit {
            let Some(&id) = queue.get(index) else { return Ok(Some(survey)) };
            let facts = self.state(id).facts;
            if facts.is_plain() && (facts.endless || facts.lengths.max != UNBOUNDED) {
                survey.is_endless &= facts.endless;
                survey.completion_bound = survey.completion_bound.max(facts.completion_bound);
                continue;
            }
            survey.completion_bound =
                survey.completion_bound.max(self.shortest(id, work)?.unwrap_or(0));
            let mut continues = false;
            for edge in self.row(id, work)?.edges() {
                let is_live = self.shortest(edge.target, work)?.is_some();
                continues |= is_live;
                if is_live && seen.insert(edge.target) {
                    queue.push(edge.target);
                }
            }
            survey.is_endless &= continues;
        }
        Ok(None)
    }
}
