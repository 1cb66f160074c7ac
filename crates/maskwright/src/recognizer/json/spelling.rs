//! The spelling rules that do not depend on a schema: runs of whitespace, and canonical strings.

use std::borrow::Cow;
use std::ops::BitOr;

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::Key;
use crate::language::lexeme::Lexeme;
use crate::{JsonSchemaOptions, Whitespace};

pub(crate) const WHITESPACE: ByteSet = ByteSet::of(b" \t\r\n");

/// What may stand between two JSON tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spacing {
    Any,
    /// So many bytes, with one line break at most.
    Bounded(u32),
}

/// The run of whitespace so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WhitespaceRun {
    pub bytes: u32,
    pub line: Line,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Line {
    #[default]
    Unbroken,
    /// A line feed now would be part of the same break.
    AfterReturn,
    Broken,
}

impl Spacing {
    pub const NONE: Self = Self::Bounded(0);

    pub fn of(options: &JsonSchemaOptions) -> Self {
        match options.whitespace {
            Whitespace::Any => Self::Any,
            Whitespace::Compact => Self::NONE,
            Whitespace::Bounded => {
                Self::Bounded(options.max_whitespace.try_into().unwrap_or(u32::MAX))
            }
        }
    }

    /// The run after one more byte of whitespace, if that is allowed.
    #[inline]
    pub fn after(self, run: WhitespaceRun, byte: u8) -> Option<WhitespaceRun> {
        let Self::Bounded(most) = self else { return Some(run) };
        let line = match (run.line, byte) {
            (Line::Unbroken, b'\r') => Line::AfterReturn,
            (Line::Unbroken | Line::AfterReturn, b'\n') => Line::Broken,
            (_, b'\r' | b'\n') => return None,
            (Line::Unbroken, _) => Line::Unbroken,
            _ => Line::Broken,
        };
        (run.bytes < most).then(|| WhitespaceRun { bytes: run.bytes + 1, line })
    }

    /// The run after the whitespace that `text` starts with, and the rest of the text.
    pub fn skip(self, run: WhitespaceRun, text: &[u8]) -> Option<(WhitespaceRun, &[u8])> {
        let (spaces, rest) =
            text.split_at(text.iter().take_while(|&&b| WHITESPACE.contains(b)).count());
        Some((spaces.iter().try_fold(run, |run, &byte| self.after(run, byte))?, rest))
    }
}

/// The last bytes of some texts, as a quick test that two sets of texts have none in common.
///
/// The tokens that close a key have punctuation before their quote, as `.":` does, and few keys
/// end in punctuation. So this usually shows that none of those tokens can finish a known key.
#[derive(Clone, Copy, Default)]
pub(crate) struct LastBytes([u64; 2]);

impl LastBytes {
    /// For the text that a string's body spells.
    pub fn of_spelt(body: &[u8]) -> Self {
        // An escape at the end could stand for any of the bytes that need one.
        let escapable = (0..0x80).filter(|&byte| needs_escape(byte) && body.contains(&b'\\'));
        escapable.fold(body.into(), |all, byte| all | Self::from(&[byte][..]))
    }

    #[inline]
    pub fn overlap(self, other: Self) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }
}

impl From<&[u8]> for LastBytes {
    #[inline]
    fn from(text: &[u8]) -> Self {
        // One bit stands for all the bytes beyond ASCII.
        let bit = text.last().map_or(0, |&byte| 1u128 << byte.min(0x7F));
        Self([bit as u64, (bit >> 64) as u64])
    }
}

impl BitOr for LastBytes {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    byte < 0x20 || byte == b'"' || byte == b'\\'
}

/// The body of a JSON string with only the escapes that JSON requires.
#[inline]
pub(crate) fn canonical(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.iter().fold(false, |found, &byte| found | needs_escape(byte)) {
        return Cow::Borrowed(text);
    }
    let mut spelt = Vec::new();
    for &byte in text {
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&short| short == byte) {
            Some(index) => spelt.extend([b'\\', b"\"\\bfnrt"[index]]),
            None if needs_escape(byte) => spelt.extend(format!("\\u{byte:04x}").bytes()),
            None => spelt.push(byte),
        }
    }
    Cow::Owned(spelt)
}

/// Every text of a finite lexeme.
pub(crate) fn texts_of(lexeme: &Lexeme, work: &mut Work) -> Result<Vec<Key>> {
    let (mut texts, mut pending) = (Vec::new(), vec![(lexeme.start().clone(), Vec::new())]);
    while let Some((state, text)) = pending.pop() {
        work.spend(64 + text.len() / 8)?;
        texts
            .extend(lexeme.is_accepting(&state).then(|| Key::from(String::from_utf8_lossy(&text))));
        let next_bytes = lexeme.next_bytes(&state)?;
        let is_escapable = |&byte: &u8| needs_escape(byte) && state.decoder().is_idle();
        for byte in
            (0..=u8::MAX).rev().filter(|byte| is_escapable(byte) || next_bytes.contains(*byte))
        {
            let mut next = Some(state.clone());
            for &spelt in canonical(&[byte]).iter() {
                next = next.map(|state| lexeme.step(&state, spelt)).transpose()?.flatten();
            }
            pending.extend(next.map(|next| (next, [&text[..], &[byte]].concat())));
        }
    }
    Ok(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bounded_run_has_one_line_break_and_a_cap() {
        let takes =
            |text: &str| Spacing::Bounded(4).skip(Default::default(), text.as_bytes()).is_some();
        assert!(takes(" \r\n x"));
        assert!(!takes("\n\n"));
        assert!(!takes("     "));
    }

    #[test]
    fn the_canonical_spelling_has_only_the_escapes_that_json_requires() {
        assert_eq!(*canonical("é/\"\n\u{1}".as_bytes()), *r#"é/\"\n\u0001"#.as_bytes());
    }
}
