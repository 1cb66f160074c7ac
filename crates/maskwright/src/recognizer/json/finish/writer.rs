//! Writes a short ending for a state.
//!
//! [`choose`](super::choose) suggests the next piece and the reader itself reads it, so an ending
//! is always valid. From `{"id": 1, "ta`, the pieces might be `gs"`, `:`, `[]` and `}`. Where a
//! piece would repeat a key or an item, another byte that the reader takes stands in.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::choose::{Choice, Chooser};
use super::draft::{Draft, Mark, Summary};
use super::prices::OUT_OF_REACH;
use super::{Catalogue, MadeUpTexts};
use crate::base::error::{ErrorKind, Result};
use crate::base::work::Work;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::read::{Candidate, Container, Frame, Mode, Reader, State};
use crate::recognizer::json::spelling::WHITESPACE;

pub(super) struct Writer<'a, 'v> {
    pub catalogue: &'a Catalogue,
    pub reader: &'a Reader,
    pub counter: &'a mut Budget<'v>,
    pub work: Work,
    pub draft: Draft,
    /// It gives up on a longer text.
    pub most_bytes: usize,
    /// Whether long stretches are only counted.
    pub is_counting: bool,
    /// Whether it may copy values that other writers wrote. Those may not, or they would recurse.
    pub copies_values: bool,
    pub made_up: Option<&'a mut MadeUpTexts>,
}

/// A container that the ending has come out to, and where its part of the ending starts.
struct Level {
    frame: Arc<Frame>,
    start: Mark,
}

impl<'a, 'v> Writer<'a, 'v> {
    pub fn new(
        catalogue: &'a Catalogue,
        reader: &'a Reader,
        counter: &'a mut Budget<'v>,
        most_bytes: usize,
    ) -> Self {
        let (work, draft) = (Work::for_step(&reader.limits), Draft::default());
        let (is_counting, copies_values, made_up) = (false, true, None);
        Self {
            catalogue,
            reader,
            counter,
            work,
            draft,
            most_bytes,
            is_counting,
            copies_values,
            made_up,
        }
    }

    /// The whole ending, or `None` if it is too long or too hard to find.
    pub fn write(mut self, mut state: State) -> Result<Option<Vec<u8>>> {
        while state.frame.parent.is_some() || !matches!(state.mode, Mode::AfterValue) {
            if !self.go_on(&mut state)? {
                return Ok(None);
            }
        }
        Ok(Some(self.draft.text))
    }

    /// The same, with its long stretches only counted.
    ///
    /// PERF: what follows a frame's current value is the same for every state inside that value.
    /// It is kept in the frame, so most calls only write the rest of one scalar.
    pub fn summarise(
        mut self,
        mut state: State,
        made_up: Option<&'a mut MadeUpTexts>,
    ) -> Result<Option<Summary>> {
        (self.is_counting, self.made_up) = (true, made_up);
        let mut levels: SmallVec<[Level; 4]> = SmallVec::new();
        // Containers that the ending opens itself are no levels.
        let mut levels_from = state.frame.depth + 1;
        let mut rest = loop {
            if matches!(state.mode, Mode::AfterValue) && state.frame.depth < levels_from {
                levels_from = state.frame.depth;
                if state.frame.parent.is_none() {
                    break Summary::default();
                }
                if let Some(known) = state.frame.memo.ending.get() {
                    break Summary::clone(known);
                }
                levels.push(Level { frame: state.frame.clone(), start: self.draft.mark() });
            }
            if !self.go_on(&mut state)? {
                return Ok(None);
            }
        };
        for Level { frame, start } in levels.into_iter().rev() {
            self.draft.move_into(start, &mut rest, self.counter);
            // Only a frame that something else holds can be asked about again.
            if Arc::strong_count(&frame) > 1 {
                _ = frame.memo.ending.set(Box::new(rest.clone()));
            }
        }
        self.draft.move_into(Mark::default(), &mut rest, self.counter);
        Ok(Some(rest))
    }

    /// Writes the next piece, and says whether there is one.
    fn go_on(&mut self, state: &mut State) -> Result<bool> {
        match self.try_to_go_on(state) {
            Err(error) if error.kind() == ErrorKind::Limit => Ok(false),
            written => Ok(written? && self.draft.text.len() <= self.most_bytes),
        }
    }

    fn try_to_go_on(&mut self, state: &mut State) -> Result<bool> {
        if self.close_at_once(state)? {
            return Ok(true);
        }
        let (catalogue, reader) = (self.catalogue, self.reader);
        let mut chooser =
            Chooser { catalogue, reader, counter: self.counter, work: &mut self.work };
        let Choice { piece, price, candidate, spares } = chooser.next_piece(state)?;
        if price >= OUT_OF_REACH {
            return Ok(false);
        }
        if let (Some(made_up), Some(spares)) = (&mut self.made_up, spares) {
            made_up.add_spares(spares);
        }
        self.work.spend(4 + piece.len() / 4)?;
        if let Some(committed) = candidate.and_then(|candidate| committed(state, candidate))
            && reader.can_differ(&committed)?
        {
            *state = committed;
            // With one candidate left, the rest may be a stretch.
            if self.close_at_once(state)? {
                return Ok(true);
            }
        }
        self.write_piece(state, &piece)
    }

    fn write_piece(&mut self, state: &mut State, piece: &[u8]) -> Result<bool> {
        let mut next = state.clone();
        let is_taken = match (piece, &state.mode) {
            ([], Mode::Opened) => {
                self.reader.start_item(&mut next)? && self.reader.can_differ(&next)?
            }
            ([], _) => self.reader.finish_number(&mut next) && self.reader.can_differ(&next)?,
            _ => self.advance(&mut next, piece)?,
        };
        if is_taken
            && (self.would_end_as_rival(&next) || self.starts_used_number(state, &next)?)
            && self.change_scalar(state, piece)?
        {
            return Ok(true);
        }
        if is_taken {
            self.draft.text.extend_from_slice(piece);
            *state = next;
            return Ok(true);
        }
        // It would be a repeat. An unused digit is the cheapest way out, where numbers may come.
        if matches!(state.mode, Mode::BeforeValue) && self.change_scalar(state, b"0")? {
            return Ok(true);
        }
        // In a string, another last character costs nothing: after `["a", "`, `b"` beats `aa"`.
        if let [start @ .., last, b'"'] = piece
            && *last != b'"'
            && self.change_scalar(state, &[start, b"\""].concat())?
        {
            return Ok(true);
        }
        // Otherwise follow it as far as it goes, and then turn off.
        for &byte in piece {
            let mut next = state.clone();
            if !self.advance(&mut next, &[byte])? {
                break;
            }
            self.draft.text.push(byte);
            *state = next;
        }
        self.turn_off(state)
    }

    /// Whether a piece has started a number that cannot end as it stands. After `[0,` in a unique
    /// array the reader takes `0`, since it may become `0.5`, but `1` is cheaper.
    fn starts_used_number(&self, before: &State, after: &State) -> Result<bool> {
        let (Mode::BeforeValue, Mode::Number(_), Some(_)) =
            (&before.mode, &after.mode, &after.frame.record)
        else {
            return Ok(false);
        };
        let mut end = after.clone();
        Ok(!(self.reader.finish_number(&mut end) && self.reader.can_differ(&end)?))
    }

    /// Whether the state has just finished the last scalar that its container needs, and all of the
    /// container is as in some earlier item.
    fn would_end_as_rival(&self, state: &State) -> bool {
        if !state.frame.record.as_ref().is_some_and(|record| record.container_may_repeat()) {
            return false;
        }
        let (mut end, rules) = (state.clone(), &self.reader.rules);
        let is_finished =
            matches!(end.mode, Mode::AfterValue) || self.reader.finish_number(&mut end);
        let can_close = |it: &Candidate| match end.frame.container {
            Container::Array => rules.array(it.rule).can_close(&it.progress, end.frame.count),
            _ => rules.object(it.rule).can_close(&it.progress, end.frame.count),
        };
        is_finished && end.may_repeat() && end.frame.candidates.iter().any(can_close)
    }

    /// Makes that scalar a new one by one byte, if it can. After `[{"id":1},{"id":1`, another digit
    /// is cheaper than another member.
    fn change_scalar(&mut self, state: &mut State, piece: &[u8]) -> Result<bool> {
        let (start, quote): (&[u8], &[u8]) = match (&state.mode, piece) {
            (Mode::String(_) | Mode::BeforeValue, [start @ .., b'"']) => (start, b"\""),
            (Mode::Number(_), []) | (Mode::BeforeValue, [b'0'..=b'9']) => (b"", b""),
            _ => return Ok(false),
        };
        let letters = (b'a'..=b'z').chain(b'A'..=b'Z').chain(*b"._-").filter(|_| !quote.is_empty());
        for byte in (b'0'..=b'9').chain(letters) {
            let (mut next, changed) = (state.clone(), [start, &[byte], quote].concat());
            self.work.spend(4 + changed.len() / 4)?;
            if self.advance(&mut next, &changed)?
                && (!quote.is_empty() || self.reader.finish_number(&mut next))
                && !next.may_repeat()
            {
                self.draft.text.extend(changed);
                *state = next;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes any one byte that the reader takes, and by choice one that makes a scalar new at once.
    fn turn_off(&mut self, state: &mut State) -> Result<bool> {
        let allowed = self.reader.next_bytes(state)?;
        let is_useful = |&byte: &u8| {
            allowed.contains(byte) && (state.text().is_some() || !WHITESPACE.contains(byte))
        };
        let alphanumeric = (b'1'..=b'9').chain(b'a'..=b'z').chain([b'0']);
        let others = (b' '..=u8::MAX).filter(|&byte| byte != b'\\').chain([b'\\']);
        let mut best = None;
        for byte in alphanumeric.chain(*b"\"]},").chain(others).filter(is_useful) {
            let is_alphanumeric = byte.is_ascii_lowercase() || byte.is_ascii_digit();
            if best.is_some() && !is_alphanumeric {
                break;
            }
            let mut next = state.clone();
            self.work.spend(4)?;
            if !self.advance(&mut next, &[byte])? {
                continue;
            }
            let mut finished = next.clone();
            let is_new = match next.mode {
                Mode::Number(_) => self.reader.finish_number(&mut finished),
                Mode::Key(_) | Mode::String(_) => self.advance(&mut finished, b"\"")?,
                _ => true,
            };
            if is_new || best.is_none() {
                best = Some((byte, next));
            }
            if is_new {
                break;
            }
        }
        let Some((byte, next)) = best else { return Ok(false) };
        self.draft.text.push(byte);
        *state = next;
        Ok(true)
    }

    /// Reads bytes, and notes each compared text that they try to close.
    fn advance(&mut self, state: &mut State, mut bytes: &[u8]) -> Result<bool> {
        while self.reader.advance_within_text(state, &mut bytes)? {
            let Some(&byte) = bytes.split_off_first() else { return Ok(true) };
            if let (Some(made_up), Some(text)) = (&mut self.made_up, state.text())
                && text.is_compared
            {
                made_up.texts.push(text.whole());
            }
            if !self.reader.advance(state, byte)? {
                break;
            }
        }
        Ok(false)
    }
}

/// The state with only the candidate that a piece was chosen for, if it has others. Otherwise a
/// value might come to suit only another candidate, whose ending is longer, again and again.
fn committed(state: &State, index: usize) -> Option<State> {
    let frame = &state.frame;
    (frame.candidates.len() > 1).then(|| {
        let only: Candidate = frame.candidates[index].clone();
        State::new(Arc::new(frame.with(smallvec![only], frame.record.clone())), state.mode.clone())
    })
}
