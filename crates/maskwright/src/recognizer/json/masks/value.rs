//! The tokens that start a value, and those inside a number.
//!
//! A token that ends before the value does depends on the value's node alone, so those are found
//! once for each node. Only the few that go on into the container are walked at every step.

use smallvec::smallvec;

use super::tables::{Gap, Scalars, Tokens};
use super::{Filler, Staged};
use crate::base::error::Result;
use crate::language::formula::TypeSet;
use crate::language::number::Numeral;
use crate::recognizer::json::state::{Mode, State, Thread};
use crate::vocabulary::trie::{NodeIndex, Trie};

/// With room for so many more digits, a number has more completions than an array has items.
const AMPLE_DIGITS: usize = 10;

impl Filler<'_, '_, '_> {
    #[inline]
    pub(super) fn value(&mut self, state: &State, gap: &Gap) -> Result<()> {
        let is_isolated = self.budget.is_none()
            && !self.schema.has_twins(state)
            && !self.machine.forbids_whitespace(state);
        let Some(split) = gap.value.as_deref().filter(|_| is_isolated) else {
            return self.walk_value(state, gap);
        };
        let machine = self.machine;
        for thread in &state.frame.threads {
            let known = machine.shared.openings.values.get(thread.value, split.index);
            if known.get().is_none() {
                _ = known.set(self.opening(state, thread, &split.within)?);
            }
            known.get().into_iter().flatten().for_each(|tokens| self.allow(tokens));
        }
        self.walk_value(state, &split.leaving)
    }

    fn opening(&mut self, state: &State, thread: &Thread, within: &Gap) -> Result<Box<[Tokens]>> {
        let alone =
            State::new(state.frame.with(smallvec![thread.clone()], None).into(), Mode::Value);
        let staged = Staged { tokens: Vec::new(), wide: Some(Vec::new()) };
        let staged = self.stage_in(staged, |filler| filler.walk_value(&alone, within))?;
        let narrow = Tokens { list: staged.tokens.into(), row: None };
        Ok(staged.wide.into_iter().flatten().chain([narrow]).collect())
    }

    fn walk_value(&mut self, state: &State, gap: &Gap) -> Result<()> {
        let types = state.frame.asked_types(&self.schema.rules);
        if let Some(scalars) = &gap.scalars
            && !(TypeSet::STRING | TypeSet::ARRAY | TypeSet::OBJECT).contains(types)
        {
            self.scalars(state, &Numeral::default(), scalars)?;
        }
        self.edges(state, gap, |symbol| match symbol {
            b'[' => types.contains(TypeSet::ARRAY),
            symbol => symbol == b'{' && types.contains(TypeSet::OBJECT),
        })?;
        if types.contains(TypeSet::STRING) { self.opening_quote(state, gap) } else { Ok(()) }
    }

    /// `numeral` is the number so far, which is empty at the start of a value.
    pub(super) fn scalars(
        &mut self,
        state: &State,
        numeral: &Numeral,
        scalars: &Scalars,
    ) -> Result<()> {
        let longest = scalars.digits.height(Trie::ROOT);
        if longest > 0 && self.schema.is_live_number(&state.frame, numeral) {
            let has_twins = self.schema.has_twins(state);
            let is_free = self.free_digits(state, numeral)
                >= longest + if has_twins { AMPLE_DIGITS } else { 0 };
            // Free digits all leave the same ending, unless they decide between threads or twins.
            let is_alike = state.frame.threads.len() == 1 && state.frame.record.is_none();
            match self.budget {
                None if is_free => self.allow(&scalars.all_digits),
                None if !has_twins => self.digits(state, numeral, &scalars.digits, Trie::ROOT),
                Some(_) if is_free && is_alike => {
                    if self.takes(state, b"1")? {
                        self.allow(&scalars.all_digits);
                    }
                }
                _ => self.walk(state, &scalars.digits, Trie::ROOT)?,
            }
        }
        self.walk(state, &scalars.others, Trie::ROOT)
    }

    #[inline]
    fn free_digits(&self, state: &State, numeral: &Numeral) -> usize {
        let nodes = state.frame.threads.iter().map(|thread| self.schema.rules.node(thread.value));
        nodes.filter_map(|node| Some(node.number.as_ref()?.free_digits(numeral))).max().unwrap_or(0)
    }

    fn digits(&mut self, state: &State, numeral: &Numeral, trie: &Trie, node: NodeIndex) {
        for (digit, child) in trie.children(node) {
            let mut next = numeral.clone();
            if !next.push(digit) || !self.schema.is_live_number(&state.frame, &next) {
                continue;
            }
            if trie.height(child) == 0 || trie.height(child) <= self.free_digits(state, &next) {
                self.allow_all(trie.subtree_values(child));
            } else {
                self.allow_all(trie.values(child));
                self.digits(state, &next, trie, child);
            }
        }
    }
}
