//! Whether a state can finish within the budget. Writing an ending out is slow, so it comes last.

use super::Filler;
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::notation::machine::TextJudge;
use crate::recognizer::notation::read::{Thread, Threads};

impl<J: TextJudge> Filler<'_, '_, '_, J> {
    /// Whether the budget, if any, has room to finish after any token that stays in the text.
    pub(super) fn has_room_for_any_text(
        &self,
        thread: &Thread<J::State>,
        longest: usize,
    ) -> Result<bool> {
        let (machine, Some(budget)) = (self.machine, &self.budget) else { return Ok(true) };
        let Some(in_text) = machine.judge.bound_here(&thread.json, self.vocabulary) else {
            return Ok(false);
        };
        let repeated = if machine.notation.program.repeats_keys { longest } else { 0 };
        let endings = machine.json_endings(thread, budget.most_bytes())?;
        let now = endings.iter().map(|json| machine.written_estimate(thread, json)).min();
        Ok(budget.covers(now.map(|now| now + in_text + repeated)))
    }

    /// The room in which the judge has as many tokens to spare on its own ending as there are on
    /// the written one, less `spare`.
    pub(super) fn json_room(
        &self,
        thread: &Thread<J::State>,
        spare: usize,
    ) -> Result<Option<usize>> {
        let counter = &mut Budget::new(self.vocabulary, 0);
        let as_ending = |text| Ending { text, ..Ending::default() };
        let endings = self.machine.json_endings(thread, usize::MAX)?.into_iter().map(as_ending);
        let json = endings.filter_map(|ending| counter.count(&ending)).min().unwrap_or(0);
        let written = self.tokens_needed(&Threads::from_iter([thread.clone()]), usize::MAX)?;
        let room = self.budget.as_ref().map_or(0, |budget| budget.room());
        Ok(room.saturating_add(json).checked_sub(written.saturating_add(spare)))
    }

    /// [`Recognizer::fits`] with `spare` tokens left over, by the quickest means that can tell.
    pub(super) fn fits(&mut self, state: &Threads<J::State>, spare: usize) -> Result<bool> {
        let (machine, Some(budget)) = (self.machine, &self.budget) else { return Ok(true) };
        let Some(room) = budget.room().checked_sub(spare) else { return Ok(false) };
        if machine.bound_here(state, self.vocabulary).is_some_and(|bound| bound <= room) {
            return Ok(true);
        }
        let (most_bytes, mut summary) = (budget.most_bytes(), Vec::new());
        for thread in state {
            thread.cursor.summarise(&machine.notation.program, &mut summary);
            for json in machine.json_endings(thread, most_bytes)? {
                if machine.written_estimate(thread, &json) <= room {
                    return Ok(true);
                }
                summary.extend(json.len().to_le_bytes().into_iter().chain(json));
            }
        }
        if let Some(&needed) = self.verdicts.get(&summary) {
            return Ok(needed <= room);
        }
        let needed = self.tokens_needed(state, most_bytes)?;
        self.verdicts.insert(summary, needed);
        Ok(needed <= room)
    }

    fn tokens_needed(&self, state: &Threads<J::State>, most_bytes: usize) -> Result<usize> {
        let (counter, mut fewest) = (&mut Budget::new(self.vocabulary, 0), usize::MAX);
        self.machine.endings_within(state, most_bytes, &mut |ending| {
            fewest = counter.count(ending).map_or(fewest, |count| count.min(fewest));
            false
        })?;
        Ok(fewest)
    }
}
