//! Turns bytes into characters, one byte at a time, and characters back into bytes.
//!
//! A decoder is pending only while some character can still come of it: an overlong form or a
//! lone surrogate is invalid at the first byte that makes it so.

use crate::base::byte_set::ByteSet;

/// How the characters of a text are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Utf8,
    /// The body of a JSON string: UTF-8 and escapes, with no raw control character or quote.
    JsonString,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decoded {
    Invalid,
    Pending,
    Char(char),
}

/// The part of a character that has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Decoder {
    /// The bits of a UTF-8 sequence, or the hex digits of one escape or of a pair.
    value: u32,
    /// How many bytes of `\uD83D\uDE00` have been read.
    escaped: u8,
    /// How many bytes of UTF-8 are still to come, and how many there are in all.
    missing: u8,
    width: u8,
}

/// An inclusive range of code points, empty if it is reversed.
pub(super) type Span = (u32, u32);

const NO_SPAN: Span = (1, 0);
const SHORT_ESCAPES: [(u8, char); 8] = [
    (b'"', '"'),
    (b'\\', '\\'),
    (b'/', '/'),
    (b'b', '\u{8}'),
    (b'f', '\u{c}'),
    (b'n', '\n'),
    (b'r', '\r'),
    (b't', '\t'),
];
pub(super) const CONTINUATION_BYTES: ByteSet = ByteSet::range(0x80, 0xBF);
pub(super) const LEAD_BYTES: ByteSet = ByteSet::range(0xC2, 0xF4);

impl Encoding {
    /// The ASCII characters that are written as themselves.
    #[inline]
    pub(super) const fn verbatim(self) -> u128 {
        match self {
            Self::Utf8 => u128::MAX,
            Self::JsonString => u128::MAX << 0x20 & !(1 << b'"' | 1 << b'\\'),
        }
    }

    #[inline]
    pub fn is_verbatim(self, byte: u8) -> bool {
        byte.is_ascii() && (self == Self::Utf8 || (byte >= 0x20 && byte != b'"' && byte != b'\\'))
    }
}

impl Decoder {
    /// Reads one byte. An invalid one leaves the decoder as it was.
    #[inline]
    pub fn push(&mut self, encoding: Encoding, byte: u8) -> Decoded {
        if self.is_idle() && encoding.is_verbatim(byte) {
            return Decoded::Char(byte as char);
        }
        if self.missing > 0 {
            return self.push_continuation(byte);
        }
        if self.escaped == 0 && matches!(byte, 0xC2..=0xF4) {
            self.width = byte.leading_ones() as u8;
            self.missing = self.width - 1;
            self.value = u32::from(byte & 0x7F >> self.width);
            return Decoded::Pending;
        }
        match self.after_escaped(byte).filter(|_| encoding == Encoding::JsonString) {
            Some(Ok(character)) => self.finish(character),
            Some(Err(pending)) => {
                *self = pending;
                Decoded::Pending
            }
            None => Decoded::Invalid,
        }
    }

    #[inline]
    fn push_continuation(&mut self, byte: u8) -> Decoded {
        // These lead bytes could otherwise start an overlong form, a surrogate or too high a value.
        let allowed = match (self.width, self.missing, self.value) {
            (3, 2, 0x0) => 0xA0..=0xBF,
            (3, 2, 0xD) => 0x80..=0x9F,
            (4, 3, 0x0) => 0x90..=0xBF,
            (4, 3, 0x4) => 0x80..=0x8F,
            _ => 0x80..=0xBF,
        };
        if !allowed.contains(&byte) {
            return Decoded::Invalid;
        }
        let value = self.value << 6 | u32::from(byte & 0x3F);
        if self.missing == 1 {
            return char::from_u32(value)
                .map_or(Decoded::Invalid, |character| self.finish(character));
        }
        (self.value, self.missing) = (value, self.missing - 1);
        Decoded::Pending
    }

    #[inline]
    fn finish(&mut self, character: char) -> Decoded {
        *self = Self::default();
        Decoded::Char(character)
    }

    /// The finished character or else the pending decoder, if the byte belongs in an escape.
    fn after_escaped(mut self, byte: u8) -> Option<Result<char, Self>> {
        match (self.escaped, byte) {
            (0 | 6, b'\\') | (1 | 7, b'u') => self.escaped += 1,
            (1, _) => {
                return SHORT_ESCAPES.iter().find(|pair| pair.0 == byte).map(|pair| Ok(pair.1));
            }
            (2..=5 | 8..=11, _) => {
                self.value = self.value << 4 | (byte as char).to_digit(16)?;
                self.escaped += 1;
                match (self.escaped, char::from_u32(self.value)) {
                    (6, Some(character)) => return Some(Ok(character)),
                    (12, _) => return char::from_u32(self.candidates()[1].0).map(Ok),
                    _ => {}
                }
            }
            _ => return None,
        }
        self.candidates().iter().any(|span| span.0 <= span.1).then_some(Err(self))
    }

    /// Whether the decoder is between characters.
    #[inline]
    pub fn is_idle(self) -> bool {
        self.escaped | self.missing == 0
    }

    /// One decoder for all that accept the same bytes, where the character does not matter.
    pub(super) fn representative(self) -> Self {
        let (low, high) = self.candidates()[0];
        if self.missing == 0 || high - low + 1 != 1 << (6 * self.missing) {
            return self;
        }
        // As after the lead byte 0xC2, 0xE2 or 0xF2, none of which limits the next byte.
        Self { value: 2, width: self.missing + 1, ..self }
    }

    /// Whether the next character can be `character`.
    pub fn may_become(self, character: char) -> bool {
        self.candidates().iter().any(|span| (span.0..=span.1).contains(&(character as u32)))
    }

    /// Exactly the characters that can come next.
    pub(super) fn candidates(self) -> [Span; 2] {
        let extended = |value: u32, bits: u8| (value << bits, value << bits | ((1 << bits) - 1));
        let within = |span: Span, low: u32, high: u32| (span.0.max(low), span.1.min(high));
        let pair = |high: u32, low: u32| 0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF);
        let pairs = |highs: Span, lows: Span| {
            let (highs, lows) = (within(highs, 0xD800, 0xDBFF), within(lows, 0xDC00, 0xDFFF));
            let exists = highs.0 <= highs.1 && lows.0 <= lows.1;
            if exists { (pair(highs.0, lows.0), pair(highs.1, lows.1)) } else { NO_SPAN }
        };
        // No prefix covers characters on both sides of the surrogates.
        let scalars = |span: Span| if span.0 < 0xE000 { within(span, 0, 0xD7FF) } else { span };
        match self.escaped {
            0 if self.missing > 0 => {
                let least = [0x80, 0x800, 0x10000][self.width as usize - 2];
                let span = within(extended(self.value, 6 * self.missing), least, 0x10FFFF);
                [scalars(span), NO_SPAN]
            }
            0..=2 => [(0, 0xD7FF), (0xE000, 0x10FFFF)],
            3..=5 => {
                let units = extended(self.value, 4 * (6 - self.escaped));
                [scalars(units), pairs(units, (0, 0xFFFF))]
            }
            _ => {
                let units = extended(self.value, 4 * (12 - self.escaped.max(8)));
                let high = units.0 >> 16;
                [NO_SPAN, pairs((high, high), (units.0 & 0xFFFF, units.1 & 0xFFFF))]
            }
        }
    }

    /// A superset of the bytes that can continue a pending character.
    pub(super) fn next_bytes(self) -> ByteSet {
        match self.escaped {
            0 => CONTINUATION_BYTES,
            1 => const { ByteSet::of(b"\"\\/bfnrtu") },
            6 => const { ByteSet::of(b"\\") },
            7 => const { ByteSet::of(b"u") },
            _ => const { ByteSet::of(b"0123456789abcdefABCDEF") },
        }
    }

    /// The bytes that make the next character `character`, which must be a candidate.
    pub fn spelling(self, encoding: Encoding, character: char) -> Spelling {
        // Vocabularies may lack the lead bytes of the unassigned planes.
        let is_raw = match character as u32 {
            0..0x80 => encoding.is_verbatim(character as u8),
            code_point => code_point < 0x40000 || encoding == Encoding::Utf8,
        };
        if self.missing > 0 || (self.is_idle() && is_raw) {
            let mut buffer = [0; 4];
            let bytes = character.encode_utf8(&mut buffer).as_bytes();
            return Spelling::from_slice(&bytes[usize::from(self.width - self.missing)..]);
        }
        let mut bytes = Spelling::new();
        match SHORT_ESCAPES.iter().find(|pair| pair.1 == character) {
            Some(pair) if self.escaped <= 1 => bytes.extend([b'\\', pair.0]),
            _ => character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| {
                bytes.extend(*b"\\u");
                bytes.extend(
                    [12, 8, 4, 0].map(|at| b"0123456789abcdef"[(unit >> at & 15) as usize]),
                );
            }),
        }
        Spelling::from_slice(&bytes[self.escaped as usize..])
    }
}

pub(crate) type Spelling = smallvec::SmallVec<[u8; 12]>;
