//! Says whether a mask may lead to a state: the reader must reach it, and any budget must fit it.

use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::Machine;
use crate::recognizer::json::finish::{MadeUpTexts, Summary};
use crate::recognizer::json::read::{State, Text};

pub(super) struct Judge<'a, 'b> {
    machine: &'a Machine,
    budget: Option<&'a mut Budget<'b>>,
    /// The keys and items that endings invent while a placeholder stands for real texts. A real
    /// text equal to one of them would be a repeat, so it is checked on its own.
    made_up: Option<Box<MadeUpTexts>>,
    placeholders: u32,
}

impl<'a, 'b> Judge<'a, 'b> {
    #[inline]
    pub fn new(machine: &'a Machine, budget: Option<&'a mut Budget<'b>>) -> Self {
        Self { machine, budget, made_up: None, placeholders: 0 }
    }

    #[inline]
    pub fn has_budget(&self) -> bool {
        self.budget.is_some()
    }

    pub fn budget(&mut self) -> Option<&mut Budget<'b>> {
        self.budget.as_deref_mut()
    }

    #[inline]
    pub fn after(&self, state: &State, bytes: &[u8]) -> Result<Option<State>> {
        let mut next = state.clone();
        Ok(self.machine.advance_all(&mut next, bytes)?.then_some(next))
    }

    #[inline]
    pub fn fits(&mut self, state: &State) -> Result<bool> {
        let (machine, Some(budget)) = (self.machine, self.budget.as_deref_mut()) else {
            return Ok(true);
        };
        match self.made_up.as_deref_mut() {
            None => machine.fits(state, budget),
            // A bound would not say what the ending is made of.
            made_up => machine.finisher()?.fits(machine.reader(), state, budget, made_up),
        }
    }

    /// Whether a token that has `bytes` left is allowed.
    pub fn takes(&mut self, state: &State, bytes: &[u8]) -> Result<bool> {
        self.after(state, bytes)?.map_or(Ok(false), |next| self.fits(&next))
    }

    /// The state's ending, if there is a budget and the ending is not far too long for it.
    pub fn summarise(&mut self, state: State) -> Result<Option<Summary>> {
        let (machine, Some(budget)) = (self.machine, self.budget.as_deref_mut()) else {
            return Ok(None);
        };
        machine.finisher()?.summarise(machine.reader(), state, budget, self.made_up.as_deref_mut())
    }

    pub fn placeholder_for(&mut self, text: &Text) -> Text {
        self.placeholders += 1;
        text.placeholder(self.placeholders)
    }

    #[inline]
    pub fn take_budget_if_it_covers(
        &mut self,
        bound: impl FnOnce(&Machine) -> Option<usize>,
    ) -> Option<&'a mut Budget<'b>> {
        self.budget.take_if(|budget| self.made_up.is_none() && budget.covers(bound(self.machine)))
    }

    #[inline]
    pub fn put_back(&mut self, budget: Option<&'a mut Budget<'b>>) {
        if budget.is_some() {
            self.budget = budget;
        }
    }

    /// Returns what an outer watcher has seen, for [`Judge::end_watching`].
    pub fn start_watching(&mut self) -> Option<Box<MadeUpTexts>> {
        self.made_up.replace(Box::default())
    }

    pub fn end_watching(&mut self, outer: Option<Box<MadeUpTexts>>) -> MadeUpTexts {
        let own = std::mem::replace(&mut self.made_up, outer).unwrap_or_default();
        self.made_up.iter_mut().for_each(|outer| outer.add_all(&own));
        *own
    }
}
