//! Runs a program backwards: finds the written text that sends some JSON.
//!
//! This is a search, depth first and in the program's order of preference. Reading and writing
//! follow the same instructions, so they cannot disagree on a spelling.

use rustc_hash::FxHashSet;

use super::program::{Action, Address, HEX_DIGITS, Program, unescape};
use super::read::Cursor;
use crate::base::byte_set::ByteSet;

/// A written byte, with the instruction that reads it.
#[derive(Clone, Copy)]
pub(super) struct WrittenByte {
    pub byte: u8,
    pub address: Address,
}

pub(super) struct Writing {
    pub bytes: Vec<WrittenByte>,
    /// If not, `bytes` is the attempt that came furthest.
    pub is_whole: bool,
}

/// One way that the search has taken, or may still take.
#[derive(Clone)]
struct Attempt {
    cursor: Cursor,
    /// The JSON bytes that are accounted for.
    sent: usize,
    /// The length of the text so far.
    written: usize,
    /// What the next written byte cannot be.
    not_next: ByteSet,
}

struct Search<'a> {
    program: &'a Program,
    json: &'a [u8],
    /// Whether to write the whitespace that is usual but not needed.
    is_spaced: bool,
    bytes: Vec<WrittenByte>,
    /// The branches not yet taken; the next to try is last.
    pending: Vec<Attempt>,
}

/// A whole value, spaced as usual.
pub(super) fn whole(program: &Program, json: &str) -> Option<String> {
    let writing = write(program, Cursor::at(program.start), json.as_bytes(), true);
    let bytes =
        writing.is_whole.then(|| writing.bytes.iter().map(|written| written.byte).collect());
    String::from_utf8(bytes?).ok()
}

/// The text that takes a thread from `cursor` to the end, sending exactly `json`.
pub(super) fn write(program: &Program, cursor: Cursor, json: &[u8], is_spaced: bool) -> Writing {
    let first = Attempt { cursor, sent: 0, written: 0, not_next: ByteSet::EMPTY };
    let mut search = Search { program, json, is_spaced, bytes: Vec::new(), pending: vec![first] };
    // `unchanged` counts the bytes at the start of the current text that are still `furthest`'s.
    let (mut furthest, mut most_sent, mut unchanged) = (Vec::new(), 0, 0);
    // Without this, a string that cannot be written would be tried after every choice of quotes
    // for the strings before it.
    let mut tried = FxHashSet::default();
    while let Some(mut attempt) = search.pending.pop() {
        let cursor = &attempt.cursor;
        if !tried.insert((cursor.address, cursor.return_address(), cursor.stop, attempt.sent)) {
            continue;
        }
        search.bytes.truncate(attempt.written);
        unchanged = attempt.written.min(unchanged);
        if search.run(&mut attempt).is_some() {
            return Writing { bytes: search.bytes, is_whole: true };
        }
        if attempt.sent > most_sent {
            most_sent = attempt.sent;
            // PERF: only what this attempt added is copied, since it shares the rest.
            furthest.truncate(unchanged);
            furthest.extend_from_slice(&search.bytes[unchanged..]);
            unchanged = furthest.len();
        }
    }
    Writing { bytes: furthest, is_whole: false }
}

impl Search<'_> {
    /// Follows an attempt to the end, or until it fails.
    fn run(&mut self, attempt: &mut Attempt) -> Option<()> {
        loop {
            let instruction = self.program.at(attempt.cursor.address);
            let rest = &self.json[attempt.sent..];
            match &instruction.action {
                Action::Byte(byte) => self.put_punctuation(attempt, *byte)?,
                Action::Space { is_usual: true } if self.is_spaced => {
                    self.put_punctuation(attempt, b' ')?;
                }
                Action::Text(rule) => {
                    let (byte, length) = unescape(rest)?;
                    let is_escaped = byte < b' ' && self.program.rules[*rule].has_escapes;
                    require(!is_escaped && attempt.cursor.add_text(self.program, *rule, byte))?;
                    self.put(attempt, byte)?;
                    attempt.sent += length;
                }
                Action::HexDigit => {
                    let digit = rest.first().filter(|digit| HEX_DIGITS.contains(**digit))?;
                    self.put_punctuation(attempt, *digit)?;
                    attempt.sent += 1;
                }
                Action::Number => {
                    let mut part = attempt.cursor.number;
                    for &byte in rest {
                        if !part.next_bytes().contains(byte) {
                            break;
                        }
                        self.put_punctuation(attempt, byte)?;
                        (part, attempt.sent) = (part.after(byte), attempt.sent + 1);
                    }
                    require(part.is_whole())?;
                }
                Action::Key => {
                    for index in attempt.cursor.count as usize..attempt.cursor.key.len() {
                        self.put_punctuation(attempt, attempt.cursor.key[index])?;
                    }
                }
                Action::StartKey => attempt.cursor.key.clear(),
                Action::Send(json) => {
                    require(rest.starts_with(json.as_bytes()))?;
                    attempt.sent += json.len();
                }
                Action::Expect(bytes) => require(bytes.contains(*rest.first()?))?,
                Action::NotBefore(bytes) => attempt.not_next |= *bytes,
                Action::NotAfterLineBreak => require(!attempt.cursor.is_after_line_break)?,
                Action::Space { .. } | Action::Commit => {}
                Action::Fork(branches) => {
                    let mut open = branches.iter().filter(|&&branch| self.may_send(branch, rest));
                    let first = *open.next()?;
                    let others = Vec::from_iter(open.rev().map(|&branch| {
                        let mut other = Attempt { written: self.bytes.len(), ..attempt.clone() };
                        other.cursor.go_to(branch);
                        other
                    }));
                    self.pending.extend(others);
                    attempt.cursor.go_to(first);
                    continue;
                }
                Action::Call(target) => {
                    attempt.cursor.call(*target, instruction.next);
                    continue;
                }
                Action::Return => {
                    require(attempt.cursor.go_back())?;
                    continue;
                }
                Action::Accept => return require(rest.is_empty()),
            }
            attempt.cursor.go_to(instruction.next);
        }
    }

    /// PERF: most branches start by sending something else, and need not be remembered.
    fn may_send(&self, branch: Address, rest: &[u8]) -> bool {
        match &self.program.at(branch).action {
            Action::Send(json) => rest.starts_with(json.as_bytes()),
            Action::Expect(bytes) => rest.first().is_some_and(|&byte| bytes.contains(byte)),
            _ => true,
        }
    }

    fn put(&mut self, attempt: &mut Attempt, byte: u8) -> Option<()> {
        require(!std::mem::take(&mut attempt.not_next).contains(byte))?;
        self.bytes.push(WrittenByte { byte, address: attempt.cursor.address });
        Some(())
    }

    fn put_punctuation(&mut self, attempt: &mut Attempt, byte: u8) -> Option<()> {
        attempt.cursor.leave_text();
        self.put(attempt, byte)
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
