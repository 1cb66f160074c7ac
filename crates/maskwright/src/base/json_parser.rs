//! Parses JSON into a flat list of nodes that borrow from the source.
//!
//! General JSON libraries round numbers to floats and forget where values were, and we need both.
//! Strings are checked but not decoded, since most are descriptions. Nothing here recurses.

use super::document::{Kind, Node};
use crate::base::error::{Error, ErrorKind, Result};

pub(super) struct Parsed<'a> {
    pub nodes: Vec<Node<'a>>,
    pub has_dynamic_anchors: bool,
}

pub(super) fn parse(text: &str, nesting: usize) -> Result<Parsed<'_>> {
    let position = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let nodes = Vec::with_capacity(text.len() / 12 + 4);
    let mut parser = Parser { text, position, nodes, open: Vec::new(), has_dynamic_anchors: false };
    loop {
        if parser.begin_value(nesting)? && !parser.continue_after_value()? {
            let Parser { nodes, has_dynamic_anchors, .. } = parser;
            return Ok(Parsed { nodes, has_dynamic_anchors });
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    nodes: Vec<Node<'a>>,
    open: Vec<Container>,
    has_dynamic_anchors: bool,
}

/// An array or object whose closing bracket is still to come.
struct Container {
    node: u32,
    start: usize,
    children: u32,
    is_object: bool,
}

impl<'a> Parser<'a> {
    /// Reads a whole value (true), or a container up to its first value (false).
    fn begin_value(&mut self, nesting: usize) -> Result<bool> {
        match self.peek() {
            Some(b'"') => {
                self.string()?;
                self.note_identity();
            }
            Some(bracket @ (b'{' | b'[')) => return self.open(bracket == b'{', nesting),
            Some(b't') => self.word("true", Kind::True)?,
            Some(b'f') => self.word("false", Kind::False)?,
            Some(b'n') => self.word("null", Kind::Null)?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => return Err(self.expected("a value")),
        }
        Ok(true)
    }

    /// Reads up to the next value (true), or to the end of the document (false).
    fn continue_after_value(&mut self) -> Result<bool> {
        loop {
            let next = self.peek();
            let Some(container) = self.open.last_mut() else {
                return next.map_or(Ok(false), |_| Err(self.expected("the end of the document")));
            };
            match (next, container.is_object) {
                (Some(b','), is_object) => {
                    container.children += 1;
                    self.position += 1;
                    if is_object {
                        self.key()?;
                    }
                    return Ok(true);
                }
                (Some(b'}'), true) | (Some(b']'), false) => self.close(),
                (_, true) => return Err(self.expected("`,` or `}`")),
                (_, false) => return Err(self.expected("`,` or `]`")),
            }
        }
    }

    fn open(&mut self, is_object: bool, nesting: usize) -> Result<bool> {
        let start = self.position;
        if self.open.len() >= nesting {
            let message = format!("the schema is nested more than {nesting} levels deep");
            let error = Error::new(ErrorKind::Limit, message).with_span(start..start + 1);
            return Err(error.with_help("flatten it with `$ref`, or raise the `nesting` limit"));
        }
        let node = self.nodes.len() as u32;
        self.push(if is_object { Kind::Object } else { Kind::Array }, start, start);
        self.open.push(Container { node, start, children: 0, is_object });
        self.position += 1;
        if self.peek() == Some(if is_object { b'}' } else { b']' }) {
            self.close();
            return Ok(true);
        }
        if is_object {
            self.key()?;
        }
        Ok(false)
    }

    fn close(&mut self) {
        self.position += 1;
        if let Some(container) = self.open.pop() {
            let end = self.nodes.len() as u32;
            let node = &mut self.nodes[container.node as usize];
            node.end = end;
            node.text = &self.text[container.start..self.position];
        }
    }

    fn key(&mut self) -> Result<()> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        self.string()?;
        if let Some(key) = self.nodes.last() {
            self.has_dynamic_anchors |=
                key.has_escapes || matches!(key.text, "$dynamicAnchor" | "$recursiveAnchor");
        }
        if self.peek() != Some(b':') {
            return Err(self.expected("`:`"));
        }
        self.position += 1;
        Ok(())
    }

    /// Marks the object around the string just read if that may be its id or its dialect.
    fn note_identity(&mut self) {
        if let Some(container) = self.open.last().filter(|container| container.is_object)
            && let [.., key, _] = &self.nodes[..]
            && (key.has_escapes || matches!(key.text, "$schema" | "$id" | "id"))
        {
            self.nodes[container.node as usize].may_have_identity = true;
        }
    }

    fn string(&mut self) -> Result<()> {
        let bytes = self.text.as_bytes();
        let start = self.position + 1;
        let mut has_escapes = false;
        self.position = start;
        loop {
            self.position += ordinary_bytes(&bytes[self.position..]);
            self.position += match &bytes[self.position..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) =>
                {
                    6
                }
                [b'\\', ..] => {
                    let error = self.error("this is not a JSON escape".into());
                    return Err(error.with_help("write a backslash as `\\\\`, in patterns too"));
                }
                _ => return Err(self.expected("the string's closing `\"`")),
            };
            has_escapes = true;
        }
        self.push(Kind::String, start, self.position).has_escapes = has_escapes;
        self.position += 1;
        Ok(())
    }

    fn number(&mut self) -> Result<()> {
        let start = self.position;
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        self.push(Kind::Number, start, self.position);
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        let count = self.text[self.position..].bytes().take_while(u8::is_ascii_digit).count();
        self.position += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn word(&mut self, word: &str, kind: Kind) -> Result<()> {
        if !self.text[self.position..].starts_with(word) {
            return Err(self.expected("a value"));
        }
        self.push(kind, self.position, self.position + word.len());
        self.position += word.len();
        Ok(())
    }

    fn skip(&mut self, choices: &[u8]) -> bool {
        let found = self.text.as_bytes().get(self.position).is_some_and(|b| choices.contains(b));
        self.position += usize::from(found);
        found
    }

    /// The next byte that is not whitespace.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.position)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.position += 1,
                byte => return Some(byte),
            }
        }
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let rest = &self.text[self.position..];
        let found = rest.chars().next().map_or("the end of the text".into(), |c| format!("{c:?}"));
        let error = self.error(format!("expected {what}, found {found}"));
        if rest.starts_with(['}', ']']) && self.text[..self.position].trim_end().ends_with(',') {
            error.with_help("JSON allows no comma after the last member or item")
        } else if rest.starts_with(['/', '#']) {
            error.with_help("JSON has no comments; use `$comment`")
        } else {
            error
        }
    }

    #[cold]
    fn error(&self, message: String) -> Error {
        let width = self.text[self.position..].chars().next().map_or(0, char::len_utf8);
        Error::new(ErrorKind::Syntax, format!("the schema is not JSON: {message}"))
            .with_span(self.position..self.position + width)
    }

    #[inline]
    fn push(&mut self, kind: Kind, start: usize, end: usize) -> &mut Node<'a> {
        let index = self.nodes.len();
        let (parent, ordinal) = self.open.last().map_or((0, 0), |open| (open.node, open.children));
        self.nodes.push(Node {
            text: &self.text[start..end],
            end: index as u32 + 1,
            parent,
            ordinal,
            kind,
            has_escapes: false,
            may_have_identity: false,
        });
        &mut self.nodes[index]
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
fn ordinary_bytes(bytes: &[u8]) -> usize {
    // PERF: strings are most of a schema, so they are scanned a word at a time. A borrow can only
    // mark bytes after a true match, and the lowest mark is all that is used.
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word & (ONES << 7);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let marks = equal(b'"') | equal(b'\\') | below(word, 0x20);
        if marks != 0 {
            return index * 8 + marks.trailing_zeros() as usize / 8;
        }
    }
    let is_ordinary = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..0x20);
    words.len() * 8 + rest.iter().take_while(is_ordinary).count()
}
