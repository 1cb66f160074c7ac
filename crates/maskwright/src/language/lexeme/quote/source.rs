//! A text to quote from, with the places where a quote may start and end.
//!
//! A quote neither starts nor ends with whitespace, and never splits a word. In `It's 42.` that
//! allows `It`, `It's` and `42.`, but not `4` or `s `.

use std::sync::Arc;

use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::lexeme::{Decoder, Encoding};

/// The suffix array's indices are 32-bit and signed.
const MOST_BYTES: usize = i32::MAX as usize - 1;

/// Scripts that put no space between words, so that a word may end after any letter: Thai and Lao,
/// Myanmar, Khmer, the kana, and Han.
const UNSPACED: [(char, char); 7] = [
    ('\u{e00}', '\u{eff}'),
    ('\u{1000}', '\u{109f}'),
    ('\u{1780}', '\u{17ff}'),
    ('\u{3005}', '\u{31ff}'),
    ('\u{3400}', '\u{9fff}'),
    ('\u{f900}', '\u{faff}'),
    ('\u{20000}', '\u{3ffff}'),
];

/// A place between two characters.
#[derive(Clone, Copy)]
pub(super) struct Boundary {
    pub offset: u32,
    /// How many characters come before it.
    pub characters: u32,
}

pub(crate) struct QuoteSource {
    pub(super) text: Arc<str>,
    /// Both lists ascend.
    pub(super) starts: Vec<Boundary>,
    pub(super) ends: Vec<Boundary>,
    /// Indices into `starts`, in the order of the texts that follow them. So all the places where
    /// one text occurs are adjacent.
    pub(super) sorted_starts: Vec<u32>,
    /// The bytes that spell its characters in a JSON string.
    pub(super) bytes: ByteSet,
    /// The most of those for one byte of the text: 2 if it has a line break, which is `\n`.
    pub(super) widest_spelling: usize,
}

impl QuoteSource {
    pub fn new(text: Arc<str>) -> Result<Self> {
        if text.len() > MOST_BYTES {
            return Err(Error::new(ErrorKind::Limit, "the text to quote from is over 2 GB"));
        }
        let (starts, ends) = boundaries(&text);
        let (mut bytes, mut widest_spelling) = (ByteSet::EMPTY, 1);
        for character in text.chars() {
            if character.is_ascii() && Encoding::JsonString.is_verbatim(character as u8) {
                bytes.insert(character as u8);
                continue;
            }
            let spelling = Decoder::default().spelling(Encoding::JsonString, character);
            widest_spelling = widest_spelling.max(spelling.len() / character.len_utf8());
            spelling.into_iter().for_each(|byte| bytes.insert(byte));
        }
        let sorted_starts = sort_by_following_text(&text, &starts);
        Ok(Self { text, starts, ends, sorted_starts, bytes, widest_spelling })
    }

    /// The first place at or after `offset` where a quote may end.
    pub(super) fn next_end(&self, offset: u32) -> Option<u32> {
        self.ends.get(self.ends.partition_point(|end| end.offset < offset)).map(|end| end.offset)
    }

    /// Whether a quote may end at `offset`, which is between two characters.
    pub(super) fn is_end(&self, offset: u32) -> bool {
        let (before, after) = self.text.split_at(offset as usize);
        may_end(before.chars().next_back(), after.chars().next())
    }
}

fn boundaries(text: &str) -> (Vec<Boundary>, Vec<Boundary>) {
    let (mut starts, mut ends, mut before) = (Vec::new(), Vec::new(), None);
    let places = text.char_indices().map(|(offset, after)| (offset, Some(after)));
    for (characters, (offset, after)) in (0..).zip(places.chain([(text.len(), None)])) {
        let boundary = Boundary { offset: offset as u32, characters };
        if after.is_some_and(|after| !after.is_whitespace()) && is_break(before, after) {
            starts.push(boundary);
        }
        if may_end(before, after) {
            ends.push(boundary);
        }
        before = after;
    }
    (starts, ends)
}

fn may_end(before: Option<char>, after: Option<char>) -> bool {
    before.is_some_and(|before| !before.is_whitespace()) && is_break(before, after)
}

fn is_break(before: Option<char>, after: Option<char>) -> bool {
    let (Some(before), Some(after)) = (before, after) else { return true };
    if before.is_ascii() && after.is_ascii() {
        return !(is_in_word(before) && is_in_word(after));
    }
    // What is in `\w` without being a letter or a digit is an accent or a joiner.
    let is_attached = !after.is_ascii() && is_in_word(after) && !after.is_alphanumeric();
    let is_spaced = |letter| !UNSPACED.iter().any(|&(low, high)| (low..=high).contains(&letter));
    let is_one_word = [before, after].into_iter().all(|it| is_in_word(it) && is_spaced(it));
    before.is_whitespace() || !is_attached && !is_one_word
}

fn is_in_word(character: char) -> bool {
    match character {
        '\0'..='\u{7f}' => character.is_ascii_alphanumeric() || character == '_',
        _ => regex_syntax::is_word_character(character),
    }
}

/// Comparing the texts themselves would take quadratic time on a source that repeats itself.
fn sort_by_following_text(text: &str, starts: &[Boundary]) -> Vec<u32> {
    let mut suffixes = vec![0; text.len()];
    divsufsort::sort_in_place(text.as_bytes(), &mut suffixes);
    let mut start_at = vec![u32::MAX; text.len()];
    for (index, start) in (0..).zip(starts) {
        start_at[start.offset as usize] = index;
    }
    let indices = suffixes.into_iter().map(|offset| start_at[offset as usize]);
    indices.filter(|&index| index != u32::MAX).collect()
}
