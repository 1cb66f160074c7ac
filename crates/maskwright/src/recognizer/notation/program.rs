//! A notation as a program: each instruction reads a written byte, sends on some JSON, or branches.
//!
//! This is a raw string and its closing tag, in which `Fork` prefers its first branch:
//!
//! ```text
//! 0  Fork  1, 3
//! 1  Send  "\""                         the string may end here, if the schema agrees
//! 2  Byte  '<', '/', 'p', '>'; Commit
//! 3  Text  without `</p>`; go to 0      or the byte is part of the string
//! ```

use super::Unwritable;
use super::stops::Stops;
use crate::base::byte_set::ByteSet;

/// The place of an instruction in its program.
pub(super) type Address = u32;

pub(super) const WHITESPACE: ByteSet = ByteSet::of(b" \t\r\n");
pub(super) const DIGITS: ByteSet = ByteSet::range(b'0', b'9');
pub(super) const NUMBER_STARTS: ByteSet = ByteSet::of(b"-0123456789");
pub(super) const HEX_DIGITS: ByteSet = ByteSet::of(b"0123456789abcdefABCDEF");

pub(super) struct Instruction {
    pub action: Action,
    /// Where to go on. For a call, that is where to come back to.
    pub next: Address,
}

pub(super) enum Action {
    /// Reads a byte of punctuation.
    Byte(u8),
    /// Reads any run of whitespace. It is written as one space if `is_usual`, and else as none.
    Space {
        is_usual: bool,
    },
    /// Reads a byte of a string or key under this rule, and sends it on, escaped for JSON.
    Text(usize),
    /// Reads a digit of an escape, and sends it on.
    HexDigit,
    /// Reads a number, and sends it on.
    Number,
    /// Reads the current key again.
    Key,
    /// Forgets the last key.
    StartKey,
    Send(&'static str),
    /// Goes on only if the JSON could go on with one of these bytes, though none is sent yet.
    Expect(ByteSet),
    /// Goes on only if the next written byte is none of these.
    NotBefore(ByteSet),
    /// Goes on only if the text just read does not end in a line break.
    NotAfterLineBreak,
    /// In order of preference.
    Fork(Vec<Address>),
    Call(Address),
    Return,
    /// A value ends. Of the threads that get here with the same byte, only the first goes on.
    Commit,
    Accept,
}

/// What may stand in one kind of string or key.
pub(super) struct TextRule {
    pub stops: Stops,
    /// Whether it has escapes, which control characters are then written with.
    pub has_escapes: bool,
    pub is_key: bool,
}

/// What can come next: a superset.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Lookahead {
    pub bytes: ByteSet,
    pub end: bool,
}

impl Lookahead {
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        !(self.bytes & other.bytes).is_empty() || self.end && other.end
    }

    fn or(self, other: Self) -> Self {
        Self { bytes: self.bytes | other.bytes, end: self.end || other.end }
    }
}

impl From<ByteSet> for Lookahead {
    fn from(bytes: ByteSet) -> Self {
        Self { bytes, end: false }
    }
}

/// A run of [`Action::Byte`]s at consecutive addresses.
pub(super) struct Punctuation {
    pub start: Address,
    pub text: Box<str>,
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub start: Address,
    pub rules: Vec<TextRule>,
    pub punctuation: Vec<Punctuation>,
    pub unwritable: Unwritable,
    /// The most runs of punctuation in one member or item.
    pub texts_per_entry: usize,
    /// Whether some closing tag repeats its key.
    pub repeats_keys: bool,
    /// For each address. PERF: a branch that cannot take the next byte sends nothing on.
    pub lookaheads: Vec<Lookahead>,
    /// Where any call comes back to.
    pub return_addresses: Vec<Address>,
}

impl Program {
    #[inline]
    pub fn at(&self, address: Address) -> &Instruction {
        &self.instructions[address as usize]
    }

    #[inline]
    pub fn lookahead(&self, address: Address) -> &Lookahead {
        &self.lookaheads[address as usize]
    }

    /// Works out what follows from the instructions, once they are all there.
    pub fn analyse(&mut self) {
        let calls = self.instructions.iter().filter(|call| matches!(call.action, Action::Call(_)));
        self.return_addresses = calls.map(|call| call.next).collect();
        self.repeats_keys = self.instructions.iter().any(|own| matches!(own.action, Action::Key));
        self.lookaheads = vec![Lookahead::default(); self.instructions.len()];
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for address in 0..self.instructions.len() {
                let found = self.derive_lookahead(&self.instructions[address]);
                has_grown |= std::mem::replace(&mut self.lookaheads[address], found) != found;
            }
        }
    }

    fn derive_lookahead(&self, instruction: &Instruction) -> Lookahead {
        let after = *self.lookahead(instruction.next);
        let any_of = |addresses: &[Address]| {
            addresses.iter().fold(Lookahead::default(), |all, &one| all.or(*self.lookahead(one)))
        };
        match &instruction.action {
            Action::Byte(byte) => ByteSet::of(&[*byte]).into(),
            Action::Space { .. } => after.or(WHITESPACE.into()),
            Action::Text(_) => ByteSet::ALL.into(),
            Action::HexDigit => HEX_DIGITS.into(),
            // A thread stays at these two while it is inside the number or the key.
            Action::Number => after.or(ByteSet::of(b"+-.eE0123456789").into()),
            Action::Key => after.or(ByteSet::ALL.into()),
            Action::NotBefore(bytes) => Lookahead { bytes: after.bytes & !*bytes, ..after },
            Action::Fork(branches) => any_of(branches),
            Action::Call(target) => *self.lookahead(*target),
            Action::Return => any_of(&self.return_addresses),
            Action::Accept => Lookahead { bytes: ByteSet::EMPTY, end: true },
            Action::StartKey
            | Action::Send(_)
            | Action::Expect(_)
            | Action::NotAfterLineBreak
            | Action::Commit => after,
        }
    }
}

/// How far a JSON number has come.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum NumberPart {
    #[default]
    Start,
    Sign,
    Zero,
    Integer,
    Point,
    Fraction,
    ExponentMark,
    ExponentSign,
    Exponent,
}

impl NumberPart {
    pub fn next_bytes(self) -> ByteSet {
        match self {
            Self::Start => NUMBER_STARTS,
            Self::Zero => ByteSet::of(b".eE"),
            Self::Integer => DIGITS | ByteSet::of(b".eE"),
            Self::Fraction => DIGITS | ByteSet::of(b"eE"),
            Self::ExponentMark => DIGITS | ByteSet::of(b"+-"),
            Self::Sign | Self::Point | Self::ExponentSign | Self::Exponent => DIGITS,
        }
    }

    /// For one of its [`NumberPart::next_bytes`].
    pub fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::Start, b'-') => Self::Sign,
            (Self::Start | Self::Sign, b'0') => Self::Zero,
            (_, b'.') => Self::Point,
            (_, b'e' | b'E') => Self::ExponentMark,
            (_, b'+' | b'-') => Self::ExponentSign,
            (Self::Start | Self::Sign | Self::Integer, _) => Self::Integer,
            (Self::Point | Self::Fraction, _) => Self::Fraction,
            _ => Self::Exponent,
        }
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Zero | Self::Integer | Self::Fraction | Self::Exponent)
    }
}

/// The bytes that a JSON string holds only as escapes.
pub(super) const ESCAPED: ByteSet = {
    let mut bytes = ByteSet::range(0, 0x1F);
    bytes.insert(b'"');
    bytes.insert(b'\\');
    bytes
};

const SHORT_ESCAPES: [(u8, u8); 7] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (8, b'b'),
    (12, b'f'),
    (b'\n', b'n'),
    (b'\r', b'r'),
    (b'\t', b't'),
];

/// A byte as it stands in a JSON string, in the one spelling that an `enum` takes.
#[inline]
pub(super) fn escape(byte: u8, buffer: &mut [u8; 6]) -> &[u8] {
    if !ESCAPED.contains(byte) {
        buffer[0] = byte;
        return &buffer[..1];
    }
    if let Some(&(_, letter)) = SHORT_ESCAPES.iter().find(|short| short.0 == byte) {
        buffer[..2].copy_from_slice(&[b'\\', letter]);
        return &buffer[..2];
    }
    let digit = |value: u8| b"0123456789abcdef"[usize::from(value)];
    *buffer = [b'\\', b'u', b'0', b'0', digit(byte >> 4), digit(byte & 15)];
    buffer
}

/// The byte that the rest of a JSON string starts with, and the length of its spelling. `None` at
/// the closing quote, and at an escape that [`escape`] does not write.
pub(super) fn unescape(json: &[u8]) -> Option<(u8, usize)> {
    match *json.first()? {
        b'"' => None,
        b'\\' => ESCAPED.iter().find_map(|byte| {
            let buffer = &mut [0; 6];
            let spelling = escape(byte, buffer);
            json.starts_with(spelling).then_some((byte, spelling.len()))
        }),
        byte => Some((byte, 1)),
    }
}
