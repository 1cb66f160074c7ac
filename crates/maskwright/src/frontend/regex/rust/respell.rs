//! Rewrites a pattern into text that the `regex` crate's parser can read.
//!
//! That parser knows no lookaround, so `(?<!a)` becomes the plain group `(?:a)` and a note of what
//! it was. Python's spellings become the crate's: `{"n": \d{,3}}` becomes `\x{7b}"n": \d{0,3}}`.
//! Every change is recorded, so that an error can point into the text that the user wrote.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Spellings;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::frontend::regex::tree::Lookaround;
use crate::frontend::regex::{backreference, malformed};

#[derive(Default)]
pub(super) struct Respelled {
    pub text: String,
    /// The groups that stand for lookarounds, by the offset of their `(` in `text`.
    pub lookarounds: FxHashMap<usize, Lookaround>,
    /// Where `text` has the flag `u` in place of Python's `a`, which the crate lacks.
    pub ascii_flags: FxHashSet<usize>,
    changes: Vec<Change>,
}

struct Change {
    source: Range<usize>,
    text: Range<usize>,
}

impl Respelled {
    /// The part of the user's pattern that became this span of `text`.
    pub fn source_span(&self, span: Range<usize>) -> Range<usize> {
        let before = |offset: usize| {
            self.changes[..self.changes.partition_point(|change| change.text.start < offset)].last()
        };
        let start = match before(span.start + 1) {
            Some(change) if span.start < change.text.end => change.source.start,
            Some(change) => change.source.end + (span.start - change.text.end),
            None => span.start,
        };
        let end = before(span.end).map_or(span.end, |change| {
            change.source.end + span.end.saturating_sub(change.text.end)
        });
        start..end.max(start)
    }
}

pub(super) fn respell(pattern: &str, spellings: Spellings, work: &mut Work) -> Result<Respelled> {
    let mut scanner = Scanner {
        pattern,
        at: 0,
        takes_python: spellings == Spellings::AlsoPython,
        is_verbose: false,
        verbose_outside: Vec::new(),
        out: Respelled::default(),
        work,
    };
    while let Some(character) = scanner.rest().chars().next() {
        match character {
            '\\' => scanner.escape(Context::Pattern)?,
            '[' => scanner.class()?,
            '(' => scanner.open_group()?,
            ')' => scanner.close_group(),
            '{' if scanner.takes_python => scanner.brace(),
            '#' if scanner.is_verbose => scanner.copy(line_length(scanner.rest())),
            _ => scanner.copy(character.len_utf8()),
        }
    }
    Ok(scanner.out)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Pattern,
    Class,
}

/// What it does not understand it copies, for the parser to judge.
pub(super) struct Scanner<'a> {
    pattern: &'a str,
    pub at: usize,
    pub takes_python: bool,
    /// Whether the `x` flag is on, under which a comment may hold any bracket.
    pub is_verbose: bool,
    /// The same outside each open group.
    verbose_outside: Vec<bool>,
    out: Respelled,
    pub work: &'a mut Work,
}

impl<'a> Scanner<'a> {
    pub fn rest(&self) -> &'a str {
        &self.pattern[self.at..]
    }

    pub fn copy(&mut self, length: usize) {
        self.out.text.push_str(&self.rest()[..length]);
        self.at += length;
    }

    fn replace(&mut self, length: usize, with: &str) {
        let start = self.out.text.len();
        let (source, text) = (self.at..self.at + length, start..start + with.len());
        self.out.changes.push(Change { source, text });
        self.out.text.push_str(with);
        self.at += length;
    }

    /// Replaces `length` bytes with an escape, which is one literal character in any context.
    pub fn replace_with_literal(&mut self, length: usize, character: impl Into<u32>) {
        self.replace(length, &format!("\\x{{{:x}}}", character.into()));
    }

    pub fn escape(&mut self, context: Context) -> Result<()> {
        let length = escape_length(self.rest());
        let Some(letter) = self.rest()[1..].chars().next().filter(|_| self.takes_python) else {
            self.copy(length);
            return Ok(());
        };
        match letter {
            'Z' => self.replace(length, "\\z"),
            'b' if context == Context::Class => self.replace_with_literal(2, '\u{8}'),
            // To the crate `\<` and `\>` are word boundaries, and `\é` is an error.
            '<' | '>' | '\u{80}'.. => self.replace_with_literal(length, letter),
            '0'..='7' => self.octal(context),
            'N' => {
                let message = "characters cannot be given by name";
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_span(self.at..self.at + length)
                    .with_help("write the character itself, or its number, as in `\\u2014`"));
            }
            _ => self.copy(length),
        }
        Ok(())
    }

    /// As in Python, `\0` and `\101` are characters, but `\1` and `\12` are backreferences.
    fn octal(&mut self, context: Context) {
        let digits = self.rest()[1..].chars().take(3).map_while(|digit| digit.to_digit(8));
        let (count, code) =
            (digits.clone().count(), digits.fold(0, |code, digit| 8 * code + digit));
        if context == Context::Class || count == 3 || self.rest().starts_with("\\0") {
            self.replace_with_literal(1 + count, code);
        } else {
            self.copy(2);
        }
    }

    /// A brace that starts no count is a character, and a count may leave out its minimum.
    fn brace(&mut self) {
        let rest = &self.rest()[1..];
        let is_in_count = |c: char| c.is_ascii_digit() || c == ',' || c.is_whitespace();
        let (inside, after) = rest.split_at(rest.find(|c| !is_in_count(c)).unwrap_or(rest.len()));
        let (min, max) = inside.split_once(',').unwrap_or((inside, ""));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let is_closed = after.starts_with('}');
        if is_closed && inside.starts_with(',') && is_digits(max) {
            self.replace(1, "{0");
        } else if is_closed
            && !min.trim().is_empty()
            && is_digits(min.trim())
            && is_digits(max.trim())
        {
            self.copy(1);
        } else {
            self.replace_with_literal(1, '{');
        }
    }

    fn open_group(&mut self) -> Result<()> {
        let rest = self.rest();
        let span = |length: usize| self.at..self.at + length;
        if rest.starts_with("(?P=") {
            return Err(backreference(span(4)));
        }
        if rest.starts_with("(?>") {
            return Err(Error::new(ErrorKind::Unsupported, "atomic groups cannot be enforced")
                .with_span(span(3))
                .with_help("use a plain group, with a lookahead for what must not follow it"));
        }
        if self.takes_python && rest.starts_with("(?#") {
            let end =
                rest.find(')').ok_or_else(|| malformed("this comment is never closed", span(3)))?;
            self.replace(end + 1, "");
            return Ok(());
        }
        self.verbose_outside.push(self.is_verbose);
        if let Some((lookaround, length)) = Lookaround::opening(rest) {
            self.out.lookarounds.insert(self.out.text.len(), lookaround);
            self.replace(length, "(?:");
        } else if rest.starts_with("(?") {
            self.copy(2);
            self.flags();
        } else {
            self.copy(1);
        }
        Ok(())
    }

    /// Reads the flags, if any, that follow `(?`.
    fn flags(&mut self) {
        if self.rest().starts_with("P<") || self.rest().starts_with('<') {
            // The crate allows brackets in a group's name.
            return self.copy(self.rest().find('>').unwrap_or(self.rest().len()));
        }
        let mut enables = true;
        while let Some(flag @ ('a'..='z' | 'A'..='Z' | '-')) = self.rest().chars().next() {
            match flag {
                '-' => enables = false,
                'x' => self.is_verbose = enables,
                'a' if self.takes_python && enables => {
                    self.out.ascii_flags.insert(self.out.text.len());
                    self.replace(1, "u");
                    continue;
                }
                _ => {}
            }
            self.copy(1);
        }
        // `(?x)` opens no group: its flags hold until the enclosing one closes.
        if self.rest().starts_with(')') {
            self.verbose_outside.pop();
            self.copy(1);
        }
    }

    fn close_group(&mut self) {
        self.is_verbose = self.verbose_outside.pop().unwrap_or(self.is_verbose);
        self.copy(1);
    }
}

/// The bytes in the escape that starts `text`, with its digits or its braces.
pub(super) fn escape_length(text: &str) -> usize {
    const BOUNDARIES: [&str; 4] = ["{start}", "{end}", "{start-half}", "{end-half}"];
    let Some(letter) = text[1..].chars().next() else { return 1 };
    let after = &text[1 + letter.len_utf8()..];
    let hex_digits = |most| after.bytes().take(most).take_while(u8::is_ascii_hexdigit).count();
    let argument = match letter {
        'p' | 'P' | 'x' | 'u' | 'U' | 'N' if after.starts_with('{') => {
            after.find('}').map_or(after.len(), |end| end + 1)
        }
        'p' | 'P' => after.chars().next().map_or(0, char::len_utf8),
        'x' => hex_digits(2),
        'u' => hex_digits(4),
        'U' => hex_digits(8),
        'b' => {
            BOUNDARIES.iter().find(|name| after.starts_with(**name)).map_or(0, |name| name.len())
        }
        _ => 0,
    };
    text.len() - after.len() + argument
}

pub(super) fn line_length(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}
