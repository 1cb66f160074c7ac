//! Numbers the states of an automaton in the order in which a search finds them.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub(crate) struct Numbering<T> {
    pub list: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { list: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub fn with_capacity(states: usize) -> Self {
        let ids = FxHashMap::with_capacity_and_hasher(states, Default::default());
        Self { list: Vec::with_capacity(states), ids }
    }

    pub fn id(&mut self, state: T) -> u32 {
        *self.ids.entry(state).or_insert_with_key(|state| {
            self.list.push(state.clone());
            self.list.len() as u32 - 1
        })
    }
}
