//! A JSON Schema as a terminal. Its own machine reads it, beside the parser's tables.

use std::sync::Arc;

use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Ending;
use crate::recognizer::json::{Machine, Schema};

pub(crate) type GuestState = <Machine as Recognizer>::State;

const DIGITS: ByteSet = ByteSet::range(b'0', b'9');

/// The bytes that some JSON value starts with.
pub(crate) const VALUE_STARTS: ByteSet = ByteSet::of(b"{[\"tfn-0123456789");

pub(crate) struct Guest {
    machine: Machine,
    /// The bytes that a value can start with.
    pub first_bytes: ByteSet,
    /// At least the bytes that a value can end with.
    pub last_bytes: ByteSet,
}

impl Guest {
    pub fn new(schema: Arc<Schema>, vocabulary: &Vocabulary) -> Result<Self> {
        let (machine, mut first_bytes) = (Machine::bare(schema, vocabulary)?, ByteSet::EMPTY);
        let start = machine.start();
        for byte in VALUE_STARTS.iter() {
            if machine.advance(&mut start.clone(), byte)? {
                first_bytes.insert(byte);
            }
        }
        let closings = first_bytes.iter().map(|first| match first {
            b'{' => ByteSet::of(b"}"),
            b'[' => ByteSet::of(b"]"),
            b'"' => ByteSet::of(b"\""),
            b't' | b'f' => ByteSet::of(b"e"),
            b'n' => ByteSet::of(b"l"),
            _ => DIGITS,
        });
        let last_bytes = closings.fold(ByteSet::EMPTY, |all, closing| all | closing);
        Ok(Self { machine, first_bytes, last_bytes })
    }

    /// False only if no value ends with `text`, whose last byte is one of `last_bytes`.
    pub fn may_end_with(text: &[u8]) -> bool {
        let words: [&[u8]; 3] = [b"true", b"false", b"null"];
        match text.last() {
            Some(b'e' | b'l') => words.iter().any(|word| word.ends_with(text)),
            _ => true,
        }
    }

    /// The shortest of a state's endings.
    pub fn shortest(&self, state: &GuestState) -> Result<Ending> {
        let mut shortest: Option<Ending> = None;
        self.machine.endings(state, &mut |ending| {
            if shortest.as_ref().is_none_or(|known| ending.text.len() < known.text.len()) {
                shortest = Some(ending.clone());
            }
            false
        })?;
        Ok(shortest.unwrap_or_default())
    }
}

impl std::ops::Deref for Guest {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}
