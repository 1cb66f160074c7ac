//! Ways to finish, for a token budget: the judge's endings, written in the notation.
//!
//! An ending is read back before it is offered, since writing alone can go wrong in two ways. The
//! judge may choose the empty key, which most notations lack. Or an untyped `1` that was meant as a
//! string is read as a number, and then needs other keys. In both, the search goes on from as far
//! as the ending could be read.

use super::machine::{Machine, TextJudge};
use super::read::{Thread, Threads};
use super::write::{WrittenByte, write};
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Ending;

/// Each mends one key or value of an ending.
const MOST_REPAIRS: usize = 1024;
/// JSON spells a control character in six bytes, where a raw string has one.
const MOST_JSON_PER_BYTE: usize = 6;

impl<J: TextJudge> Machine<J> {
    pub(super) fn written_endings(
        &self,
        state: &Threads<J::State>,
        most_bytes: usize,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        if self.is_complete(state)? {
            found(&Ending::default());
            return Ok(());
        }
        for thread in state {
            for json in self.json_endings(thread, most_bytes)? {
                if self.write_ending(state, thread, json)?.is_some_and(|ending| found(&ending)) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The judge's endings, perhaps without those that would be written in over `most_bytes`.
    pub(super) fn json_endings(
        &self,
        thread: &Thread<J::State>,
        most_bytes: usize,
    ) -> Result<Vec<Vec<u8>>> {
        // Closing brackets may be written as nothing, hence the addition.
        let most_bytes = most_bytes.saturating_add(8).saturating_mul(MOST_JSON_PER_BYTE);
        let mut endings = Vec::new();
        self.judge.endings_within(&thread.json, most_bytes, &mut |ending| {
            endings.push(ending.text.clone());
            false
        })?;
        Ok(endings)
    }

    fn write_ending(
        &self,
        state: &Threads<J::State>,
        thread: &Thread<J::State>,
        mut json: Vec<u8>,
    ) -> Result<Option<Ending>> {
        let (mut state, mut cursor, mut ending) =
            (state.clone(), thread.cursor.clone(), Ending::default());
        for _ in 0..MOST_REPAIRS {
            let writing = write(&self.notation.program, cursor, &json, false);
            let is_all_read = self.read_back(&mut state, &writing.bytes, &mut ending)?;
            if self.is_complete(&state)? {
                return Ok(Some(ending));
            }
            if is_all_read && !writing.is_whole && !self.add_any_byte(&mut state, &mut ending)? {
                break;
            }
            let shortest =
                self.json_endings(&state[0], usize::MAX)?.into_iter().min_by_key(Vec::len);
            let Some(shortest) = shortest else { break };
            (cursor, json) = (state[0].cursor.clone(), shortest);
        }
        Ok(None)
    }

    /// Reads as many of the bytes as the state takes, and adds them to the ending. A special token
    /// takes the place of its name.
    fn read_back(
        &self,
        state: &mut Threads<J::State>,
        mut bytes: &[WrittenByte],
        ending: &mut Ending,
    ) -> Result<bool> {
        while let Some(first) = bytes.first() {
            let mut next = state.clone();
            let special = self.tables.specials_at(first.address).find(|s| s.length <= bytes.len());
            let is_read = match special {
                Some(special) => self.advance_special(&mut next, special.token)?,
                None => self.advance(&mut next, first.byte)?,
            };
            if !is_read {
                return Ok(false);
            }
            match special {
                Some(special) => ending.specials.push((ending.text.len(), special.token)),
                None => ending.text.push(first.byte),
            }
            (*state, bytes) = (next, &bytes[special.map_or(1, |special| special.length)..]);
        }
        Ok(true)
    }

    /// Gets past what cannot be written, with a plain byte if there is one.
    fn add_any_byte(&self, state: &mut Threads<J::State>, ending: &mut Ending) -> Result<bool> {
        let next_bytes = self.next_bytes(state)?;
        let candidates = (b'a'..=b'z').chain(b'0'..=u8::MAX).chain((0..b'0').rev());
        for byte in candidates.filter(|&byte| next_bytes.contains(byte)) {
            let mut next = state.clone();
            if self.advance(&mut next, byte)? {
                *state = next;
                ending.text.push(byte);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A bound on the tokens in a thread's written ending, from one on those in the judge's. Any
    /// JSON token may be a bracket or a comma, which stands for a whole pair of tags.
    pub(super) fn written_bound(&self, thread: &Thread<J::State>, json_tokens: usize) -> usize {
        let entries = json_tokens.saturating_add(2).saturating_mul(self.tables.tokens_per_entry);
        entries.saturating_add(self.keys_to_repeat(thread))
    }

    /// A closer bound, from the judge's ending itself, that still needs nothing written.
    pub(super) fn written_estimate(&self, thread: &Thread<J::State>, json: &[u8]) -> usize {
        let entries = 2 + json.iter().filter(|byte| b",[]{}".contains(byte)).count();
        // A byte is written twice at most: in a repeated key, or with a backslash before it.
        2 * json.len() + entries * self.tables.tokens_per_entry + self.keys_to_repeat(thread)
    }

    /// The bytes in the keys of the open tags, if their closing tags repeat them.
    fn keys_to_repeat(&self, thread: &Thread<J::State>) -> usize {
        if !self.notation.program.repeats_keys {
            return 0;
        }
        let callers =
            std::iter::successors(thread.cursor.caller.as_deref(), |own| own.parent.as_deref());
        thread.cursor.key.len() + callers.map(|caller| caller.key.len()).sum::<usize>()
    }
}
