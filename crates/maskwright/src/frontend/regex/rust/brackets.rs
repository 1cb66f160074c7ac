//! Decides whose bracketed class this is, Python's or the `regex` crate's, and respells Python's.
//!
//! To Python, `[` inside a class is a character, so `[^[\]]` means "no square bracket". To the
//! crate it opens a nested class, as in `[\w&&[^a]]`. A class is the crate's only if it has a
//! nested class or a set operator, and is well formed when read that way.

use super::respell::{Context, Scanner, escape_length, line_length};
use crate::base::error::Result;
use crate::frontend::regex::classes;

const SET_OPERATORS: [&str; 3] = ["&&", "--", "~~"];

/// A class as the crate would read it.
struct NestedReading {
    length: usize,
    /// Whether it uses something that Python lacks.
    has_set_syntax: bool,
}

impl Scanner<'_> {
    pub fn class(&mut self) -> Result<()> {
        let reading = self.nested_reading()?;
        if !self.takes_python {
            self.copy(reading.map_or(self.rest().len(), |reading| reading.length));
            return Ok(());
        }
        let Some(reading) = reading.filter(|reading| reading.has_set_syntax) else {
            return self.flat_class();
        };
        let end = self.at + reading.length;
        while let Some(character) = self.rest().chars().next().filter(|_| self.at < end) {
            match character {
                '\\' => self.escape(Context::Class)?,
                _ => self.copy(character.len_utf8()),
            }
        }
        Ok(())
    }

    /// `None` if the class would never close, or is plainly Python's.
    fn nested_reading(&mut self) -> Result<Option<NestedReading>> {
        let whole = self.rest();
        let mut rest = &whole[opening_length(whole)..];
        let (mut depth, mut has_set_syntax) = (1, false);
        let mut is_first = !whole[..whole.len() - rest.len()].ends_with(']');
        while depth > 0 {
            // A class that never closes is read to the end of the pattern, and there may be many.
            self.work.spend_ticks(1)?;
            let Some(character) = rest.chars().next() else { return Ok(None) };
            let length = match character {
                '\\' => escape_length(rest),
                '#' if self.is_verbose && !self.takes_python => line_length(rest),
                '[' if let Some(posix) = classes::posix(rest) => posix.length,
                // Nobody nests a class that starts with `]`: this is a list of brackets.
                '[' if self.takes_python
                    && (rest.starts_with("[]") || rest.starts_with("[\\]")) =>
                {
                    return Ok(None);
                }
                '[' => {
                    (depth, has_set_syntax) = (depth + 1, true);
                    opening_length(rest)
                }
                ']' => {
                    depth -= 1;
                    1
                }
                _ => {
                    // An operator needs both operands: `[+--]` is Python's range from `+` to `-`.
                    let operand = SET_OPERATORS.iter().find_map(|sign| rest.strip_prefix(sign));
                    has_set_syntax |= !is_first && operand.is_some_and(|o| !o.starts_with(']'));
                    character.len_utf8()
                }
            };
            (rest, is_first) = (&rest[length..], false);
        }
        Ok(Some(NestedReading { length: whole.len() - rest.len(), has_set_syntax }))
    }

    /// Reads a class as Python does: characters, ranges and class escapes, up to the first `]`.
    fn flat_class(&mut self) -> Result<()> {
        self.copy(if self.rest().starts_with("[^") { 2 } else { 1 });
        let first = self.at;
        while !self.rest().is_empty() && (self.at == first || !self.rest().starts_with(']')) {
            let starts_with_set = is_set(self.rest());
            self.member()?;
            // Beside a set, as in `[\w-.]`, a hyphen is left to be the next member.
            if let Some(high) = self.rest().strip_prefix('-')
                && !(starts_with_set || is_set(high) || high.is_empty() || high.starts_with(']'))
            {
                self.copy(1);
                self.member()?;
            }
        }
        self.copy(self.rest().len().min(1));
        Ok(())
    }

    fn member(&mut self) -> Result<()> {
        let Some(character) = self.rest().chars().next() else { return Ok(()) };
        let length = character.len_utf8();
        match character {
            '\\' => self.escape(Context::Class)?,
            '[' if let Some(posix) = classes::posix(self.rest()) => self.copy(posix.length),
            // The crate gives these a meaning, and skips white space and comments under `(?x)`.
            '[' | ']' | '&' | '-' | '~' | '#' => self.replace_with_literal(length, character),
            _ if character.is_whitespace() => self.replace_with_literal(length, character),
            _ => self.copy(length),
        }
        Ok(())
    }
}

/// The bytes in the `[` or `[^` that starts `text`, with a `]` that is the class's first member.
fn opening_length(text: &str) -> usize {
    let length = if text.starts_with("[^") { 2 } else { 1 };
    length + usize::from(text[length..].starts_with(']'))
}

/// Whether `text` starts with a member that stands for several characters.
fn is_set(text: &str) -> bool {
    let is_escape = |letter: &str| letter.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']);
    text.strip_prefix('\\').is_some_and(is_escape) || classes::posix(text).is_some()
}
