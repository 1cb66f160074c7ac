//! A cursor over a grammar's text. Every error that it makes gives a line and column.

use std::ops::Range;

use super::error::{Error, ErrorKind, Result};
use super::suggest::suggest;
use crate::base::limits::Limits;

/// Reading one name, literal or group, and keeping it, takes about this many units of work.
const WORK_PER_ITEM: usize = 8;

pub(crate) type Span = Range<usize>;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    text: &'a str,
    pub offset: usize,
    pub nesting: usize,
    /// How many more items may be read.
    items: usize,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, limits: &Limits) -> Result<Self> {
        if text.len() > limits.source_bytes {
            let message = format!("the grammar is longer than {} bytes", limits.source_bytes);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut source = Self {
            text,
            offset: 0,
            nesting: limits.nesting,
            items: limits.compile_work / WORK_PER_ITEM,
        };
        source.eat("\u{FEFF}");
        Ok(source)
    }

    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.offset]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    /// A CRLF is one line feed, so that a literal with a line break means the same in any file.
    pub fn take(&mut self) -> Option<char> {
        if self.eat("\r\n") {
            return Some('\n');
        }
        self.peek().inspect(|character| self.offset += character.len_utf8())
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.offset += if found { expected.len() } else { 0 };
        found
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !wanted(character)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    pub fn expect(&mut self, expected: &str) -> Result<()> {
        if self.eat(expected) { Ok(()) } else { Err(self.expected(&format!("`{expected}`"))) }
    }

    /// A count, if digits come next.
    pub fn number(&mut self) -> Result<Option<u32>> {
        let start = self.offset;
        match self.take_while(|character| character.is_ascii_digit()) {
            "" => Ok(None),
            digits => (digits.parse().map(Some)).map_err(|_| {
                self.error(ErrorKind::Limit, start..self.offset, "the count is too large")
            }),
        }
    }

    /// The rest of `{m}`, `{m,}`, `{m,n}` or `{,n}`, after the brace.
    pub fn counts(&mut self) -> Result<(u32, Option<u32>)> {
        let start = self.offset;
        let number = |source: &mut Self| {
            source.take_while(|character| character == ' ');
            let number = source.number();
            source.take_while(|character| character == ' ');
            number
        };
        let min = number(self)?;
        let max = match min {
            _ if self.eat(",") => number(self)?,
            None => return Err(self.expected("a count")),
            exactly => exactly,
        };
        self.expect("}")?;
        self.ordered(min.unwrap_or(0), max, start)
    }

    /// Checks the bounds of a repeat that was read from `start`.
    pub fn ordered(&self, min: u32, max: Option<u32>, start: usize) -> Result<(u32, Option<u32>)> {
        if max.is_some_and(|max| max < min) {
            let message = "the most repeats are fewer than the least";
            return Err(self.error(ErrorKind::Invalid, start..self.offset, message));
        }
        Ok((min, max))
    }

    /// The character with the code that the next `digits` hexadecimal digits give.
    pub fn hexadecimal(&mut self, digits: usize) -> Result<char> {
        let span = self.offset..self.offset + digits;
        let text =
            self.rest().get(..digits).filter(|text| text.bytes().all(|b| b.is_ascii_hexdigit()));
        let text = text.ok_or_else(|| self.expected(&format!("{digits} hexadecimal digits")))?;
        self.offset += digits;
        (u32::from_str_radix(text, 16).ok().and_then(char::from_u32))
            .ok_or_else(|| self.error(ErrorKind::Invalid, span, "this is not a Unicode character"))
    }

    pub fn count_item(&mut self) -> Result<()> {
        let too_many = || {
            self.error(
                ErrorKind::Limit,
                self.offset..self.offset,
                "the grammar is too large to read",
            )
        };
        self.items = self
            .items
            .checked_sub(1)
            .ok_or_else(|| too_many().with_help("raise `compile_work`"))?;
        Ok(())
    }

    pub fn check_depth(&self, depth: usize) -> Result<()> {
        if depth <= self.nesting {
            return Ok(());
        }
        let message = format!("the grammar nests more than {} deep", self.nesting);
        Err(self.error(ErrorKind::Limit, self.offset..self.offset, &message))
    }

    /// The error for a quote or bracket at `opened` that has no partner.
    pub fn unclosed(&self, opened: usize) -> Error {
        self.error(ErrorKind::Syntax, opened..opened + 1, "this is never closed")
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            None => "the end".to_owned(),
            Some('\r' | '\n') => "the end of the line".to_owned(),
            Some(character) => format!("`{character}`"),
        };
        let span = self.offset..self.offset + self.peek().map_or(0, char::len_utf8);
        self.error(ErrorKind::Syntax, span, &format!("expected {what}, found {found}"))
    }

    pub fn error(&self, kind: ErrorKind, span: Span, message: &str) -> Error {
        let before = self.text[..span.start].trim_start_matches('\u{FEFF}');
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Error::new(kind, format!("line {line}, column {column}: {message}")).with_span(span)
    }

    /// Moves an error from some other text, such as a pattern, to `span`.
    pub fn relocate(&self, error: &Error, span: Span) -> Error {
        let message = error.message();
        let message = message.strip_prefix("line ").and_then(|rest| rest.split_once(": "));
        let message = message.map_or(error.message(), |(_, cause)| cause);
        let mut moved = self.error(error.kind(), span, message);
        if let Some(pointer) = error.pointer() {
            moved = moved.with_pointer(pointer);
        }
        error.help().into_iter().fold(moved, Error::with_help)
    }

    /// Reports at `span` an error in the text with this name, keeping its own line and column.
    pub fn quote(&self, name: &str, error: &Error, span: Span) -> Error {
        let quoted = self.error(error.kind(), span, &format!("in `{name}`, {}", error.message()));
        error.help().into_iter().fold(quoted, Error::with_help)
    }

    pub fn undefined<'n>(
        &self,
        name: &str,
        span: Span,
        known: impl Iterator<Item = &'n str>,
    ) -> Error {
        let error =
            self.error(ErrorKind::UnresolvedReference, span, &format!("`{name}` is not defined"));
        suggest(error, name, known)
    }
}
