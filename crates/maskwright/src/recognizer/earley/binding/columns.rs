//! Groups the bytes that a grammar never tells apart, so that rows of transitions are short.
//!
//! A grammar with only `[a-z]` and `","` has three columns for ASCII: the letters, the comma and
//! the rest.

use crate::base::byte_set::ByteSet;
use crate::recognizer::network::{ASCII, Class, Graph};

/// ASCII bytes and the others are numbered separately, each from 0.
pub(in crate::recognizer::earley) struct Columns {
    by_byte: [u8; 256],
    counts: [usize; 2],
}

impl Columns {
    pub fn new(graph: &Graph) -> Self {
        let mut ascii = vec![ASCII];
        let conditions = graph.conditions.values().map(|condition| condition.bytes);
        for bytes in graph.classes.iter().map(|class| class.first_bytes).chain(conditions) {
            for index in 0..ascii.len() {
                let (inside, outside) = (ascii[index] & bytes, ascii[index] & !bytes);
                if !inside.is_empty() && !outside.is_empty() {
                    ascii[index] = inside;
                    ascii.push(outside);
                }
            }
        }
        let has_all_or_none = |class: &Class| {
            matches!(class.within(0x80, char::MAX as u32), None | Some((0x80, 0x10_FFFF)))
        };
        let others: Vec<ByteSet> = if graph.classes.iter().all(has_all_or_none) {
            // Only the structure of UTF-8 tells these bytes apart.
            let ends = [
                0x7F, 0x8F, 0x9F, 0xBF, 0xC1, 0xDF, 0xE0, 0xEC, 0xED, 0xEF, 0xF0, 0xF3, 0xF4, 0xFF,
            ];
            ends.windows(2).map(|pair| ByteSet::range(pair[0] + 1, pair[1])).collect()
        } else {
            (0x80..=0xFF).map(|byte| ByteSet::of(&[byte])).collect()
        };
        let mut by_byte = [0; 256];
        for (bytes, column) in ascii.iter().zip(0..).chain(others.iter().zip(0..)) {
            bytes.iter().for_each(|byte| by_byte[byte as usize] = column);
        }
        Self { by_byte, counts: [ascii.len(), others.len()] }
    }

    #[inline]
    pub fn of(&self, byte: u8) -> usize {
        self.by_byte[byte as usize].into()
    }

    /// How many columns there are for ASCII, or for the other bytes, whichever `byte` is.
    pub fn count_beside(&self, byte: u8) -> usize {
        self.counts[usize::from(byte >> 7)]
    }
}
