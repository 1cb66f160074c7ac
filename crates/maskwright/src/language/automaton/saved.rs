//! A state written out, so that it can be carried from one automaton to another for the same
//! expression.
//!
//! Reading an expression always makes the same terms in the same order, so those keep their ids.
//! Only the terms that derivatives added are copied: for most states, two or three.

use rustc_hash::FxHashSet;

use super::facts::Before;
use super::term::{Term, TermId, Terms};
use super::{State, StateId};

#[derive(Debug)]
pub(crate) struct SavedState {
    /// The automaton that it came from, and its id there.
    pub(super) automaton: u64,
    pub(super) id: StateId,
    /// Numbered on from the expression's own terms. Each refers only to those before it.
    added_terms: Box<[Term]>,
    term: TermId,
    pub(super) before: Before,
    pub is_accepting: bool,
}

impl SavedState {
    pub(super) fn new(automaton: u64, id: StateId, state: &State, terms: &Terms) -> Self {
        let (mut added, mut pending) = (FxHashSet::default(), vec![state.term]);
        while let Some(term) = pending.pop() {
            if term >= terms.first_added && added.insert(term) {
                pending.extend(terms.get(term).parts());
            }
        }
        // A term is made after its parts, so the order of ids puts parts first.
        let mut added = Vec::from_iter(added);
        added.sort_unstable();
        let renumber = |term: TermId| match added.binary_search(&term) {
            Ok(index) => TermId(terms.first_added.0 + index as u32),
            Err(_) => term,
        };
        Self {
            automaton,
            id,
            added_terms: added.iter().map(|&term| terms.get(term).with_parts(renumber)).collect(),
            term: renumber(state.term),
            before: state.before,
            is_accepting: state.is_accepting(),
        }
    }

    /// Adds its term to `terms`.
    pub(super) fn term_in(&self, terms: &mut Terms) -> TermId {
        let (first_added, mut ids) =
            (terms.first_added, Vec::with_capacity(self.added_terms.len()));
        let renumber = |ids: &[TermId], term: TermId| {
            term.0.checked_sub(first_added.0).map_or(term, |index| ids[index as usize])
        };
        for term in &self.added_terms {
            ids.push(terms.intern(term.with_parts(|part| renumber(&ids, part))));
        }
        renumber(&ids, self.term)
    }

    pub(super) fn bytes(&self) -> usize {
        let parts: usize = self.added_terms.iter().map(|term| term.parts().len()).sum();
        size_of::<Self>() + size_of_val(&*self.added_terms) + parts * size_of::<TermId>()
    }
}
