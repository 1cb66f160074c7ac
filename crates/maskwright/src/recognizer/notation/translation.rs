//! Translates written arguments into JSON as they arrive, for the parser of a reply.
//!
//! The schema only guides the choice between readings, such as `9008` and `"9008"`. It is the
//! choice that the masks made, since the same program makes it. A text that the schema refuses is
//! still read, with its types guessed.

use std::cell::RefCell;
use std::sync::Arc;

use smallvec::smallvec;

use super::Notation;
use super::read::{Cursor, Judge, Reader, Thread, Threads};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::json::Machine;

type GuideState = <Machine as Recognizer>::State;

#[derive(Clone)]
pub(crate) struct Translation {
    notation: Arc<Notation>,
    recorder: Recorder,
    threads: Threads<Reading>,
}

#[derive(Clone)]
struct Recorder {
    guide: Option<Arc<Machine>>,
    /// The JSON that has not been handed out, for all threads: a tree, so that a thread forks in
    /// constant time.
    held: Vec<HeldByte>,
}

#[derive(Clone, Copy)]
struct HeldByte {
    byte: u8,
    previous: Option<usize>,
}

#[derive(Clone)]
struct Reading {
    /// `None` once the schema has refused it.
    guided: Option<GuideState>,
    /// Its last byte among those that are held.
    last: Option<usize>,
}

/// A recorder, for as long as one byte is read.
struct Recording<'a> {
    guide: Option<&'a Machine>,
    held: RefCell<&'a mut Vec<HeldByte>>,
}

impl Recording<'_> {
    /// A limit that the guide reaches is no reason to lose a call, so that counts as a refusal.
    fn consult(
        &self,
        reading: &mut Reading,
        ask: impl FnOnce(&Machine, &mut GuideState) -> Result<bool>,
    ) -> Result<bool> {
        if let (Some(guide), Some(state)) = (self.guide, &mut reading.guided)
            && !ask(guide, state).unwrap_or(false)
        {
            reading.guided = None;
        }
        Ok(true)
    }
}

impl Judge for Recording<'_> {
    type State = Reading;

    fn accept(&self, reading: &mut Reading, json: &[u8]) -> Result<bool> {
        let mut held = self.held.borrow_mut();
        for &byte in json {
            let previous = reading.last.replace(held.len());
            held.push(HeldByte { byte, previous });
        }
        // As a token's text, so that the guide puts a long string away and stays cheap to copy.
        self.consult(reading, |guide, state| guide.advance_text(state, 0, json))
    }

    fn expects(&self, reading: &mut Reading, bytes: &ByteSet) -> Result<bool> {
        self.consult(reading, |guide, state| guide.expects(state, bytes))
    }

    fn ends_number(&self, reading: &mut Reading) -> Result<bool> {
        self.consult(reading, |guide, state| guide.ends_number(state))
    }

    fn is_whole(&self, _reading: &Reading) -> Result<bool> {
        Ok(true)
    }

    /// Readings that the schema takes come first. The others are kept for a while, in case those
    /// turn out to be malformed, as `3 days` is for an integer; but they hold up the stream.
    fn rank(&self, threads: &mut Threads<Reading>) {
        const MOST_HELD: usize = 128;
        threads.sort_by_key(|thread| thread.json.guided.is_none());
        if threads[0].json.guided.is_some() && self.held.borrow().len() > MOST_HELD {
            threads.retain(|thread| thread.json.guided.is_some());
        }
    }
}

impl Translation {
    pub fn new(notation: Arc<Notation>, guide: Option<Arc<Machine>>) -> Self {
        let reading = Reading { guided: guide.as_ref().map(|guide| guide.start()), last: None };
        let threads = smallvec![Thread::new(Cursor::at(notation.program.start), reading)];
        Self { notation, recorder: Recorder { guide, held: Vec::new() }, threads }
    }

    /// Reads a byte, and adds to `json` what every reading now agrees on. `false` if it is malformed.
    pub fn push(&mut self, byte: u8, json: &mut Vec<u8>) -> bool {
        if self.read(|reader, threads| reader.advance(threads, byte)) != Ok(true) {
            return false;
        }
        let last = self.threads[0].json.last;
        if self.threads.iter().all(|thread| thread.json.last == last) {
            self.recorder.hand_out(last, json);
            self.threads.iter_mut().for_each(|thread| thread.json.last = None);
        }
        true
    }

    /// Whether the arguments could end here.
    pub fn is_complete(&mut self) -> bool {
        let held = self.recorder.held.len();
        let is_complete =
            matches!(self.read(|reader, threads| reader.finish(threads)), Ok(Some(_)));
        self.recorder.held.truncate(held);
        is_complete
    }

    /// Adds the rest of the JSON, for arguments that are complete.
    pub fn finish(&mut self, json: &mut Vec<u8>) {
        if let Ok(Some(reading)) = self.read(|reader, threads| reader.finish(threads)) {
            self.recorder.hand_out(reading.last, json);
        }
    }

    fn read<T>(
        &mut self,
        read: impl FnOnce(Reader<'_, Recording<'_>>, &mut Threads<Reading>) -> T,
    ) -> T {
        let Recorder { guide, held } = &mut self.recorder;
        let judge = &Recording { guide: guide.as_deref(), held: RefCell::new(held) };
        let program = &self.notation.program;
        read(Reader { program, judge, most_spaces: u32::MAX }, &mut self.threads)
    }
}

impl Recorder {
    /// Moves one thread's JSON out, and forgets all the rest.
    fn hand_out(&mut self, last: Option<usize>, json: &mut Vec<u8>) {
        let start = json.len();
        let backwards = std::iter::successors(last, |&index| self.held[index].previous);
        json.extend(backwards.map(|index| self.held[index].byte));
        json[start..].reverse();
        self.held.clear();
    }
}
