//! The mutable half of an automaton, behind its mutex: it adds states and builds their rows.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::alphabet::{Alphabet, BLOCK, Partition};
use super::derive::Derivation;
use super::facts::{Before, holds};
use super::horizon::Horizons;
use super::lengths::Window;
use super::rewrite::{Place, Rewriter};
use super::row::{Edge, Row};
use super::runs::{NO_EDGE, RunTable};
use super::term::{ANY_TEXT, NOTHING, Term, TermId, Terms};
use super::too_complex;
use super::{State, StateId, behind, lower};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::{CharSet, Expr};

/// A state's share of memory. A few huge states are refused as many small ones are.
const BYTES_PER_STATE: usize = 1024;

pub(super) struct Builder {
    pub terms: Terms,
    rewriter: Rewriter,
    horizons: Horizons,
    alphabet: Alphabet,
    ids: FxHashMap<(TermId, Before), StateId>,
    runs: RunTable,
    state_limit: usize,
}

impl Builder {
    /// Also returns the start state and the window that goes with it.
    pub fn new(
        expr: &Expr,
        states: &boxcar::Vec<State>,
        state_limit: usize,
        work: Work,
    ) -> Result<(Self, Option<StateId>, Window)> {
        let (mut terms, mut rewriter) = (Terms::new(work), Rewriter::default());
        let (root, window) = lower::lower(expr, &mut terms, &mut rewriter)?;
        terms.finish_reading();
        let alphabet = Alphabet::new(&mut terms)?;
        let (horizons, ids, runs) = Default::default();
        let mut builder = Self { terms, rewriter, horizons, alphabet, ids, runs, state_limit };
        builder.state(states, ANY_TEXT, Before::Other)?;
        let start = (root != NOTHING).then(|| builder.state(states, root, Before::Start));
        Ok((builder, start.transpose()?, window))
    }

    pub fn state(
        &mut self,
        states: &boxcar::Vec<State>,
        term: TermId,
        before: Before,
    ) -> Result<StateId> {
        let facts = *self.terms.facts(term);
        // What came before sets states apart only if the term can tell.
        let before = if facts.holds & holds::READS_BEFORE == 0 { Before::Other } else { before };
        if let Some(&id) = self.ids.get(&(term, before)) {
            return Ok(id);
        }
        if self.ids.len() > self.state_limit
            || self.terms.bytes / BYTES_PER_STATE > self.state_limit
        {
            return Err(too_complex(&format!("needs more than {} states", self.state_limit)));
        }
        self.terms.work.charge_ticks(8);
        self.terms.bytes += size_of::<State>();
        let id = StateId(states.push(State::new(term, before, facts)) as u32);
        self.ids.insert((term, before), id);
        Ok(id)
    }

    /// See [`Automaton::within_horizon`](super::Automaton::within_horizon).
    pub fn within_horizon(
        &mut self,
        states: &boxcar::Vec<State>,
        id: StateId,
        horizon: u32,
    ) -> Result<StateId> {
        let term = self.horizons.lift(&mut self.terms, states[id.0 as usize].term, horizon)?;
        self.state(states, term, Before::Other)
    }

    pub fn row(&mut self, states: &boxcar::Vec<State>, id: StateId) -> Result<Row> {
        let from = &states[id.0 as usize];
        let mut edges = SmallVec::<[Edge; 8]>::new();
        let mut by_symbol =
            SmallVec::<[u32; 160]>::from_elem(NO_EDGE, self.alphabet.symbol_count());
        for (block, slots) in by_symbol.chunks_mut(BLOCK).enumerate() {
            let mut left = u128::MAX >> (BLOCK - slots.len());
            // One derivative answers for all the symbols that it never told apart, so `[a-z]+`
            // takes two and not 128.
            while left != 0 {
                let symbol = block * BLOCK + left.trailing_zeros() as usize;
                let (term, before, mut alike) = self.successor(from, symbol, left)?;
                left &= !alike;
                if term == NOTHING {
                    continue;
                }
                let target = self.state(states, term, before)?;
                self.terms.work.charge_ticks(edges.len() / 32);
                let index =
                    edges.iter().position(|edge| edge.target == target).unwrap_or_else(|| {
                        let is_plain = self.terms.facts(term).is_plain();
                        edges.push(Edge {
                            ascii: 0,
                            beyond: false,
                            ordinary: false,
                            is_plain,
                            target,
                        });
                        edges.len() - 1
                    });
                match block {
                    0 => edges[index].ascii |= alike,
                    _ => edges[index].beyond = true,
                }
                while alike != 0 {
                    slots[alike.trailing_zeros() as usize] = index as u32;
                    alike &= alike - 1;
                }
            }
        }
        self.terms.bytes += size_of_val(&edges[..]);
        let ascii_edges = std::array::from_fn(|symbol| by_symbol[symbol] as u8);
        let runs = self.runs.get(&by_symbol[BLOCK..], &self.alphabet.beyond, &mut self.terms);
        Ok(Row::new(ascii_edges, edges[..].into(), runs))
    }

    /// Where `symbol` leads, and which of `candidates` lead there for the same reasons.
    fn successor(
        &mut self,
        from: &State,
        symbol: usize,
        candidates: u128,
    ) -> Result<(TermId, Before, u128)> {
        let (terms, alphabet) = (&mut self.terms, &self.alphabet);
        let mut derivation =
            Derivation { terms, alphabet, before: from.before, symbol, alike: candidates };
        let term = derivation.derivative(from.term)?;
        let term = behind::advance(&mut derivation, &mut self.rewriter, term)?;
        let term = self.rewriter.rewrite(derivation.terms, term, Place::PastStart)?;
        let term = self.rewriter.rewrite(derivation.terms, term, Place::AtEnd)?;
        let looks_behind = derivation.terms.facts(term).holds & holds::BOUNDARY != 0;
        let before =
            if looks_behind && derivation.is_word() { Before::Word } else { Before::Other };
        Ok((term, before, derivation.alike))
    }

    /// Sets such that each character of a match lies in one whose every member would do as well.
    pub fn interchangeable_sets(&self, start: &State, work: &mut Work) -> Result<Vec<CharSet>> {
        let (mut sets, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![start.term];
        while let Some(id) = pending.pop() {
            match *self.terms.get(id) {
                _ if !seen.insert(id) => {}
                Term::Char(character) => sets.push(CharSet::single(character)),
                Term::Class(set) => sets.push(self.terms.sets[set as usize].clone()),
                Term::WordBoundary => {
                    sets.push(CharSet::from_ranges([
                        ('0', '9'),
                        ('A', 'Z'),
                        ('_', '_'),
                        ('a', 'z'),
                    ]));
                }
                ref other => pending.extend(other.parts()),
            }
        }
        if start.facts.is_plain() {
            return Ok(sets);
        }
        Ok(Partition::new(sets.iter(), '\0', work)?.sets())
    }
}
