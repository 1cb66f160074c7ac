//! Gives each conjunction of terms one id, so that a subschema is compiled once however often it is
//! used, and a recursive one comes back to itself.

use hashbrown::HashMap;
use smallvec::smallvec;

use super::Expansion;
use super::outline::Outlines;
use super::term::{Term, Terms};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::{FormulaId, TypeSet};
use crate::recognizer::json::rules::{NOTHING, ValueSetId};

pub(super) struct SetTable {
    entries: Vec<Entry>,
    ids: HashMap<Terms, ValueSetId>,
    unbuilt: Vec<ValueSetId>,
}

#[derive(Default)]
struct Entry {
    terms: Terms,
    /// Kept if a test for emptiness made it, so that building need not make it again.
    expansion: Option<Box<Expansion>>,
    is_empty: Option<bool>,
    is_wanted: bool,
}

impl SetTable {
    /// With only [`NOTHING`].
    pub fn new() -> Self {
        let nothing = Entry { terms: smallvec![Term::new(FormulaId::FALSE)], ..Entry::default() };
        Self { entries: vec![nothing], ids: HashMap::new(), unbuilt: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn terms(&self, id: ValueSetId) -> &Terms {
        &self.entries[id as usize].terms
    }

    pub fn id_of(
        &mut self,
        given: impl IntoIterator<Item = Term>,
        outlines: &mut Outlines<'_>,
        work: &mut Work,
    ) -> Result<ValueSetId> {
        let mut terms = Terms::new();
        for term in given {
            work.spend(1 + terms.len() / 8)?;
            let term = term.unwrapped(outlines.formulas());
            let outline = outlines.of(term);
            match terms.iter_mut().find(|known| known.formula == term.formula) {
                _ if outline.may.is_empty() => return Ok(NOTHING),
                // It holds for every value, and declares no keys either.
                _ if outline.must == TypeSet::ALL && !outline.has_members => {}
                Some(known) if known.is_negated != term.is_negated => return Ok(NOTHING),
                Some(known) => known.is_quiet &= term.is_quiet,
                None => terms.push(term),
            }
        }
        // Only the terms that declare keys have an order that matters. The rest are sorted, so
        // that more sets turn out to be the same.
        terms.sort_by_key(|term| term.is_quiet.then_some(*term));
        if let Some(&id) = self.ids.get(&terms) {
            return Ok(id);
        }
        work.spend(8)?;
        let id = self.entries.len() as ValueSetId;
        self.entries.push(Entry { terms: terms.clone(), ..Entry::default() });
        self.ids.insert(terms, id);
        Ok(id)
    }

    /// Queues a set to be built, unless it has been.
    pub fn want(&mut self, id: ValueSetId) {
        if id != NOTHING && !std::mem::replace(&mut self.entries[id as usize].is_wanted, true) {
            self.unbuilt.push(id);
        }
    }

    pub fn take_unbuilt(&mut self) -> Option<Vec<ValueSetId>> {
        Some(std::mem::take(&mut self.unbuilt)).filter(|unbuilt| !unbuilt.is_empty())
    }

    /// What a test for emptiness found.
    pub fn is_empty(&self, id: ValueSetId) -> Option<bool> {
        self.entries[id as usize].is_empty
    }

    /// A test that comes back to its own set proves nothing, so meanwhile it counts as not empty.
    pub fn start_test(&mut self, id: ValueSetId) {
        self.entries[id as usize].is_empty = Some(false);
    }

    pub fn finish_test(&mut self, id: ValueSetId, is_empty: bool, expansion: Expansion) {
        let entry = &mut self.entries[id as usize];
        (entry.is_empty, entry.expansion) = (Some(is_empty), Some(Box::new(expansion)));
    }

    pub fn take_expansion(&mut self, id: ValueSetId) -> Option<Expansion> {
        self.entries[id as usize].expansion.take().map(|expansion| *expansion)
    }
}
