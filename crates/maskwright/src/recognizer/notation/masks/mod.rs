//! Finds the tokens that a state takes.
//!
//! This walks down the vocabulary's trie, which is quick where few bytes may come. Where a thread
//! is inside a string or key that takes most tokens, it is *covered* instead: [`text`] allows its
//! tokens in bulk, and the walk goes on for the other threads. [`fit`] serves a token budget.

mod fit;
mod text;

use rustc_hash::FxHashMap;

use super::machine::{Machine, TextJudge};
use super::program::{Action, DIGITS};
use super::read::{Thread, Threads};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{TokenId, Vocabulary};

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
            let mut bytes = machine.judged_bytes(own)?;
            if depth == Some(0)
                && matches!(machine.action(own.thread.cursor.address), Action::Number)
            {
                bytes = bytes & !self.allow_digits(&own.thread, bytes)?;
            }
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

    /// Steps all the threads through each token of a small trie.
    fn walk_all(&mut self, threads: &[Thread<J::State>], trie: &Trie) -> Result<()> {
        let uncovered = threads.iter().map(|thread| Thread { is_covered: false, ..thread.clone() });
        self.below(&Threads::from_iter(uncovered), Place { trie, node: Trie::ROOT, depth: None })
    }

    /// Allows the tokens that only add digits to a number, and returns the bytes that they start
    /// with. PERF: some vocabularies have over a thousand, which the judge has a table for.
    fn allow_digits(&mut self, thread: &Thread<J::State>, bytes: ByteSet) -> Result<ByteSet> {
        if (bytes & DIGITS).is_empty() || !self.has_room_for_any_text(thread, 0)? {
            return Ok(ByteSet::EMPTY);
        }
        let digits = self.machine.tables.digits(self.vocabulary);
        self.allow_judged(thread, &digits.tokens, None)?;
        Ok(digits.first_bytes)
    }

    /// Allows those of the `tokens` that are in the judge's own mask.
    fn allow_judged(
        &mut self,
        thread: &Thread<J::State>,
        tokens: &[u32],
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        let mut words = vec![0; self.vocabulary.mask_words()];
        let judged = &mut Mask::new(&mut words);
        self.machine.judge.fill_unescaped(&thread.json, self.vocabulary, judged, budget)?;
        self.mask.allow_both(judged.words(), tokens);
        Ok(())
    }

    fn allow_if_fits(&mut self, state: &Threads<J::State>, tokens: &[TokenId]) -> Result<()> {
        if !tokens.is_empty() && self.fits(state, 0)? {
            self.mask.allow_all(tokens);
        }
        Ok(())
    }
}
