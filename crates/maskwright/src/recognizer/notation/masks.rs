//! Finds the tokens that a state takes.
//!
//! This walks down the vocabulary's trie, which is quick where few bytes may come. Where a thread
//! is inside a string or key that takes most tokens, it is *covered* instead: its tokens come from
//! [`tables`](super::tables) or from the judge's own mask, and the walk goes on for the others.
//!
//! Without a budget the mask is exact. Under one, an undeclared key or a restricted string is judged
//! in bulk with [`SPARE`] tokens in hand, so it may be closed that much sooner than it had to be.

use rustc_hash::FxHashMap;

use super::machine::{Machine, Ready, TextJudge};
use super::program::Action;
use super::read::{Thread, Threads};
use super::tables::{TextPlace, TextTokens};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{TokenId, Vocabulary};

/// Fewer tokens than this are quicker to walk than to look up.
const FEW_TOKENS: usize = 24;
/// A restricted text that takes fewer letters and digits than this is quick to walk.
const FEW_BYTES: usize = 12;
/// What one token of a text can add to an ending beyond its own bytes: a longer key to repeat or to
/// set apart from a used one, or a worse split into tokens.
const SPARE: usize = 2;

pub(super) fn fill<J: TextJudge>(
    machine: &Machine<J>,
    state: &Threads<J::State>,
    vocabulary: &Vocabulary,
    mask: &mut Mask<'_>,
    budget: Option<&mut Budget<'_>>,
) -> Result<()> {
    let budget =
        budget.filter(|budget| !budget.covers(machine.bound_after_one_token(state, vocabulary)));
    let mut filler = Filler { machine, vocabulary, mask, budget, verdicts: FxHashMap::default() };
    filler.below(state, Place { trie: vocabulary.trie(), node: Trie::ROOT, depth: Some(0) })?;
    if machine.takes_specials() {
        let ready = machine.ready(state, machine.tables.special_starts)?;
        for token in machine.specials(&ready) {
            filler.allow_if_fits(&machine.after_special(&ready, token), &[token])?;
        }
    }
    Ok(())
}

struct Filler<'a, 'm, 'b, J: TextJudge> {
    machine: &'a Machine<J>,
    vocabulary: &'a Vocabulary,
    mask: &'a mut Mask<'m>,
    budget: Option<&'a mut Budget<'b>>,
    /// The fewest tokens that finish a state, by all that its endings are written from. PERF: the
    /// thousand tokens that add digits to a number all end alike.
    verdicts: FxHashMap<Vec<u8>, usize>,
}

#[derive(Clone, Copy)]
struct Place<'t> {
    trie: &'t Trie,
    node: NodeIndex,
    /// `None` in a trie other than the vocabulary's, for which there are no tables.
    depth: Option<usize>,
}

impl<J: TextJudge> Filler<'_, '_, '_, J> {
    fn below(&mut self, threads: &[Thread<J::State>], place: Place<'_>) -> Result<()> {
        let (machine, Place { trie, node, depth }) = (self.machine, place);
        let mut ready =
            machine.ready(threads, trie.children(node).map(|child| child.0).collect())?;
        let mut wanted = ByteSet::EMPTY;
        for own in ready.iter_mut().filter(|own| !own.thread.is_covered) {
            let bytes = machine.judged_bytes(own)?;
            own.thread.is_covered = self.cover(threads, own, bytes, place)?;
            wanted |= if own.thread.is_covered { ByteSet::EMPTY } else { bytes };
        }
        let reader = machine.reader();
        for (byte, child) in trie.children_in(node, &wanted) {
            // Covered threads come along, since one of them may end a value before the others.
            let mut next = Threads::new();
            for own in ready.iter().filter(|own| own.bytes.contains(byte)) {
                let mut thread = own.thread.clone();
                next.extend(reader.step(&mut thread, byte)?.then_some(thread));
            }
            reader.settle(&mut next);
            if next.iter().all(|thread| thread.is_covered) {
                continue;
            }
            self.allow_if_fits(&next, trie.values(child))?;
            if trie.height(child) > 0 {
                self.below(
                    &next,
                    Place { trie, node: child, depth: depth.map(|depth| depth + 1) },
                )?;
            }
        }
        Ok(())
    }

    /// Allows all of one thread's tokens at once, if it is inside a text and that pays.
    fn cover(
        &mut self,
        threads: &[Thread<J::State>],
        ready: &Ready<J::State>,
        judged_bytes: ByteSet,
        Place { trie, node, depth }: Place<'_>,
    ) -> Result<bool> {
        let (machine, thread) = (self.machine, &ready.thread);
        let (Action::Text(rule), Some(depth)) = (machine.action(thread.cursor.address), depth)
        else {
            return Ok(false);
        };
        let alphanumeric =
            ByteSet::range(b'a', b'z') | ByteSet::range(b'A', b'Z') | ByteSet::range(b'0', b'9');
        if trie.subtree_values(node).len() < FEW_TOKENS
            || (judged_bytes & alphanumeric).len() < FEW_BYTES
        {
            return Ok(false);
        }
        let (program, vocabulary, longest) =
            (&machine.notation.program, self.vocabulary, trie.height(node));
        let (address, stop) = (thread.cursor.address, thread.cursor.stop);
        let place = TextPlace { address, stop, first_bytes: ready.bytes, node, depth };
        let tokens = || machine.tables.text_tokens(program, vocabulary, place);
        let is_key = program.rules[*rule].is_key;

        if machine.judge.takes_any_text(&thread.json, longest) {
            let is_unhurried = self.has_room_for_any_text(thread, longest)?;
            let is_settled = || match is_key {
                true => !self.may_become_named(&thread.cursor.key),
                false => machine.judge.is_text_settled(&thread.json, longest),
            };
            if is_unhurried || is_settled() {
                let tokens = tokens()?;
                match is_unhurried {
                    true => self.mask.allow_set(&tokens.staying),
                    false => {
                        self.allow_groups(thread, &tokens, depth, if is_key { SPARE } else { 0 })?
                    }
                }
                return self.walk_all(threads, &tokens.leaving).map(|()| true);
            }
            // A byte or two further on, most keys are unlike any that the schema names.
            if is_key {
                return Ok(false);
            }
        }
        if depth > 0 {
            return Ok(false);
        }
        let tokens = tokens()?;
        let split = tokens.split(vocabulary);
        self.allow_judged(thread, &split.regular)?;
        self.walk_all(threads, &split.irregular).map(|()| true)
    }

    /// Steps all the threads through each token of a small trie.
    fn walk_all(&mut self, threads: &[Thread<J::State>], trie: &Trie) -> Result<()> {
        let uncovered = threads.iter().map(|thread| Thread { is_covered: false, ..thread.clone() });
        self.below(&Threads::from_iter(uncovered), Place { trie, node: Trie::ROOT, depth: None })
    }

    fn may_become_named(&self, key: &[u8]) -> bool {
        let keys = &self.machine.keys;
        let next = keys.get(keys.partition_point(|named| named.as_bytes() < key));
        next.is_some_and(|named| named.as_bytes().starts_with(key))
    }

    /// Whether the budget, if any, has room to finish after any token that stays in the text.
    fn has_room_for_any_text(&self, thread: &Thread<J::State>, longest: usize) -> Result<bool> {
        let (machine, Some(budget)) = (self.machine, &self.budget) else { return Ok(true) };
        let Some(in_text) = machine.judge.bound_here(&thread.json, self.vocabulary) else {
            return Ok(false);
        };
        let repeated = if machine.notation.program.repeats_keys { longest } else { 0 };
        let endings = machine.json_endings(thread, budget.most_bytes())?;
        let now = endings.iter().map(|json| machine.written_estimate(thread, json)).min();
        Ok(budget.covers(now.map(|now| now + in_text + repeated)))
    }

    /// In a settled text, one token answers for its whole group.
    fn allow_groups(
        &mut self,
        thread: &Thread<J::State>,
        tokens: &TextTokens,
        depth: usize,
        spare: usize,
    ) -> Result<()> {
        for group in &tokens.groups {
            let rest = &self.vocabulary.text(group.sample).unwrap_or_default()[depth..];
            let mut next = Threads::from_iter([thread.clone()]);
            if self.machine.advance_all(&mut next, rest)? && self.fits(&next, spare)? {
                self.mask.allow_set(&group.tokens);
            }
        }
        Ok(())
    }

    /// Allows the `regular` tokens that are in the judge's own mask.
    fn allow_judged(&mut self, thread: &Thread<J::State>, regular: &[u32]) -> Result<()> {
        let (machine, vocabulary) = (self.machine, self.vocabulary);
        let mut json_budget = None;
        if !self.has_room_for_any_text(thread, vocabulary.longest_token())? {
            // The judge gets as many tokens to spare on its ending as there are on the written one.
            let counter = &mut Budget::new(vocabulary, 0);
            let as_ending = |text| Ending { text, ..Ending::default() };
            let endings = machine.json_endings(thread, usize::MAX)?.into_iter().map(as_ending);
            let json = endings.filter_map(|ending| counter.count(&ending)).min().unwrap_or(0);
            let written = self.tokens_needed(&Threads::from_iter([thread.clone()]), usize::MAX)?;
            let room = self.budget.as_ref().map_or(0, |budget| budget.room());
            let Some(room) = room.saturating_add(json).checked_sub(written.saturating_add(SPARE))
            else {
                return Ok(());
            };
            json_budget = Some(Budget::new(vocabulary, room));
        }
        let mut words = vec![0; vocabulary.mask_words()];
        let judged = &mut Mask::new(&mut words);
        machine.judge.fill_unescaped(&thread.json, vocabulary, judged, json_budget.as_mut())?;
        self.mask.allow_both(judged.words(), regular);
        Ok(())
    }

    fn allow_if_fits(&mut self, state: &Threads<J::State>, tokens: &[TokenId]) -> Result<()> {
        if !tokens.is_empty() && self.fits(state, 0)? {
            self.mask.allow_all(tokens);
        }
        Ok(())
    }

    /// [`Recognizer::fits`] with `spare` tokens left over, by the quickest means that can tell.
    fn fits(&mut self, state: &Threads<J::State>, spare: usize) -> Result<bool> {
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
