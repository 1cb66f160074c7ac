//! A character of which only some bytes have been read. A token may end inside one.
//!
//! After `0xC3` the character is one of U+00C0..=U+00FF, with one byte left. After `0xC3 0xA9` it
//! is U+00E9, with none.

use crate::base::byte_set::ByteSet;

pub(super) const CONTINUATION_BYTES: ByteSet = ByteSet::range(0x80, 0xBF);

/// The most bytes that a character can still lack.
pub(super) const MOST_BYTES_LEFT: u32 = 3;

/// The default is the place between two characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct PartialCharacter {
    /// The code points that it may still become.
    pub low: u32,
    pub high: u32,
    pub bytes_left: u8,
}

impl PartialCharacter {
    /// `None` if UTF-8 has no such byte here.
    #[inline]
    pub fn after(self, byte: u8) -> Option<Self> {
        if self.bytes_left > 0 {
            let bits_so_far = (self.low >> (6 * self.bytes_left)) << 6 | u32::from(byte & 0x3F);
            let next = Self { bytes_left: self.bytes_left - 1, ..self };
            return CONTINUATION_BYTES.contains(byte).then(|| next.starting_with(bits_so_far))?;
        }
        // `low` rules out overlong forms, and `high` the surrogates.
        let (bits, bytes_left, low) = match byte {
            0x00..=0x7F => (byte, 0, 0),
            0xC2..=0xDF => (byte & 0x1F, 1, 0x80),
            0xE0..=0xEF => (byte & 0x0F, 2, 0x800),
            0xF0..=0xF4 => (byte & 0x07, 3, 0x1_0000),
            _ => return None,
        };
        let high = if byte == 0xED { 0xD7FF } else { char::MAX as u32 };
        Self { low, high, bytes_left }.starting_with(bits.into())
    }

    fn starting_with(self, bits: u32) -> Option<Self> {
        let shift = 6 * self.bytes_left;
        let (low, high) = (self.low.max(bits << shift), self.high.min(((bits + 1) << shift) - 1));
        (low <= high).then_some(Self { low, high, ..self })
    }

    /// Keeps only which bytes may still come, so that most characters of one length look alike.
    pub fn forget_bytes_read(self) -> Self {
        let kept = (1 << (6 * self.bytes_left)) - 1;
        Self { low: self.low & kept, high: self.high & kept, ..self }
    }

    /// The bytes that are left, if it becomes this code point.
    pub fn rest(self, code_point: u32) -> impl Iterator<Item = u8> {
        (0..self.bytes_left).rev().map(move |byte| 0x80 | (code_point >> (6 * byte)) as u8 & 0x3F)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Option<PartialCharacter> {
        bytes.iter().try_fold(PartialCharacter::default(), |partial, &byte| partial.after(byte))
    }

    #[test]
    fn each_byte_narrows_the_character() {
        assert_eq!(read(b"\xC3"), Some(PartialCharacter { low: 0xC0, high: 0xFF, bytes_left: 1 }));
        assert_eq!(read("é".as_bytes()).map(|whole| whole.low), Some(0xE9));
        assert_eq!(Vec::from_iter(read(b"\xC3").unwrap().rest(0xE9)), [0xA9]);
    }

    #[test]
    fn two_bytes_are_taken_exactly_if_the_standard_library_takes_them() {
        for bytes in (0..=u16::MAX).map(u16::to_be_bytes) {
            let is_prefix = str::from_utf8(&bytes).err().is_none_or(|e| e.error_len().is_none());
            assert_eq!(read(&bytes).is_some(), is_prefix, "{bytes:02X?}");
        }
    }
}
