//! A parsed JSON document, and handles to its values that know where they are.
//!
//! Pointers and spans are worked out from a value only when a message needs them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::json_parser::parse;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    True,
    False,
    Number,
    String,
    Array,
    Object,
}

/// A value or a key. Nodes are in source order, so a key comes just before its value.
pub(crate) struct Node<'a> {
    /// The source text; for a string, what is between its quotes.
    pub text: &'a str,
    /// The index after its last descendant.
    pub end: u32,
    pub parent: u32,
    /// Its position among its parent's items or members.
    pub ordinal: u32,
    pub kind: Kind,
    pub has_escapes: bool,
    /// False for an object with no string under `$schema`, `$id` or `id`.
    pub may_have_identity: bool,
}

pub(crate) struct Document<'a> {
    /// Its place in the library.
    pub number: u32,
    /// Empty for the main document.
    pub name: &'a str,
    pub text: &'a str,
    /// False if no `$dynamicAnchor` or `$recursiveAnchor` is anywhere in it.
    pub has_dynamic_anchors: bool,
    nodes: Vec<Node<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(number: u32, name: &'a str, text: &'a str, limits: &Limits) -> Result<Self> {
        let most = limits.source_bytes.min(u32::MAX as usize);
        if text.len() > most {
            let message = format!("the schema has {} bytes, and the limit is {most}", text.len());
            return Err(
                Error::new(ErrorKind::Limit, message).with_help("raise the `source_bytes` limit")
            );
        }
        let parsed = parse(text, limits.nesting)?;
        let has_dynamic_anchors = parsed.has_dynamic_anchors;
        Ok(Self { number, name, text, has_dynamic_anchors, nodes: parsed.nodes })
    }

    pub fn root(&self) -> Value<'_> {
        Value { document: self, index: 0 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub document: &'a Document<'a>,
    pub index: u32,
}

impl<'a> Value<'a> {
    #[inline]
    pub fn node(self) -> &'a Node<'a> {
        &self.document.nodes[self.index as usize]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.node().kind
    }

    pub(crate) fn location(self) -> Location {
        Location { document: self.document.number, node: self.index }
    }

    /// The values of an array or an object.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        let (keys, end) = (u32::from(self.kind() == Kind::Object), self.node().end);
        let at = move |index: u32| (index < end).then_some(Self { index: index + keys, ..self });
        std::iter::successors(at(self.index + 1), move |child| at(child.node().end))
    }

    /// The key of an object's value.
    #[inline]
    pub fn key(self) -> Self {
        Self { index: self.index - 1, ..self }
    }

    /// An object's value for a key; the last, if the key is repeated.
    pub fn member(self, name: &str) -> Option<Self> {
        let members = (self.kind() == Kind::Object).then(|| self.children())?;
        members.filter(|value| value.key().lossy_text() == name).last()
    }

    /// The decoded text of a string, with each lone surrogate left as its escape, which is how a
    /// pattern would name it.
    #[inline]
    pub fn lossy_text(self) -> Cow<'a, str> {
        let node = self.node();
        if !node.has_escapes {
            return Cow::Borrowed(node.text);
        }
        let mut text = String::with_capacity(node.text.len());
        for (source, character) in characters(node.text) {
            match character {
                Some(character) => text.push(character),
                None => text.push_str(&node.text[source]),
            }
        }
        Cow::Owned(text)
    }

    /// The decoded text, if this is a string.
    pub fn as_text(self) -> Option<Cow<'a, str>> {
        (self.kind() == Kind::String).then(|| self.lossy_text())
    }

    /// The decoded text of a string that an instance may have to repeat.
    #[inline]
    pub fn exact_text(self) -> Result<Cow<'a, str>> {
        self.expect(Kind::String)?;
        let node = self.node();
        if node.has_escapes && characters(node.text).any(|(_, character)| character.is_none()) {
            let error = self.error(ErrorKind::Unsupported, "a lone surrogate cannot be generated");
            return Err(error.with_help("escape both halves of the pair"));
        }
        Ok(self.lossy_text())
    }

    #[inline]
    pub fn expect(self, kind: Kind) -> Result<Self> {
        if self.kind() == kind { Ok(self) } else { Err(self.mismatch(describe(kind))) }
    }

    #[cold]
    pub fn mismatch(self, expected: &str) -> Error {
        let found = match self.kind() {
            Kind::Number if self.node().text.len() < 32 => self.node().text,
            kind => describe(kind),
        };
        self.error(ErrorKind::Invalid, format!("expected {expected}, found {found}"))
    }

    #[cold]
    pub fn error(self, kind: ErrorKind, message: impl Into<String>) -> Error {
        self.blame(Error::new(kind, message))
    }

    /// Places an error at this value, unless it has a place. A span that it already has is taken
    /// to be in this string's decoded text.
    #[cold]
    pub fn blame(self, error: Error) -> Error {
        if error.pointer().is_some() {
            return error;
        }
        let span = match (error.span(), self.kind()) {
            (Some(inside), Kind::String) => self.span_of(inside),
            _ => self.span(),
        };
        let error = error.with_pointer(self.pointer());
        // A span in another document would point at the wrong text.
        if self.document.number == 0 { error.with_span(span) } else { error.without_span() }
    }

    /// Such as `#/properties/name`, after the document's URI if it is not the main one. A key has
    /// the pointer of its value.
    pub fn pointer(self) -> String {
        let mut segments = Vec::new();
        let mut value = self;
        while value.index > 0 {
            let parent = Self { index: value.node().parent, ..self };
            segments.push(if parent.kind() == Kind::Array {
                value.node().ordinal.to_string()
            } else {
                let (node, before) = (value.node(), value.key().node());
                let is_value = value.index - 1 != parent.index
                    && (before.parent, before.ordinal) == (node.parent, node.ordinal);
                let key = if is_value { value.key() } else { value };
                key.lossy_text().replace('~', "~0").replace('/', "~1")
            });
            value = parent;
        }
        segments.push(format!("{}#", self.document.name));
        segments.reverse();
        segments.join("/")
    }

    fn offset(self) -> usize {
        self.node().text.as_ptr().addr() - self.document.text.as_ptr().addr()
    }

    pub fn span(self) -> Range<usize> {
        let quote = usize::from(self.kind() == Kind::String);
        self.offset() - quote..self.offset() + self.node().text.len() + quote
    }

    /// The source bytes of a part of this string's [`lossy_text`](Self::lossy_text).
    fn span_of(self, inside: Range<usize>) -> Range<usize> {
        let text = self.node().text;
        let in_source = |target: usize| {
            let mut decoded = 0;
            let reached = characters(text).find(|(source, character)| {
                let is_reached = decoded >= target;
                decoded += character.map_or(source.len(), char::len_utf8);
                is_reached
            });
            self.offset() + reached.map_or(text.len(), |(source, _)| source.start)
        };
        in_source(inside.start)..in_source(inside.end)
    }
}

fn describe(kind: Kind) -> &'static str {
    match kind {
        Kind::Null => "null",
        Kind::True | Kind::False => "a Boolean",
        Kind::Number => "a number",
        Kind::String => "a string",
        Kind::Array => "an array",
        Kind::Object => "an object",
    }
}

/// The characters of a well-formed string body with their bytes; `None` for a lone surrogate.
fn characters(body: &str) -> impl Iterator<Item = (Range<usize>, Option<char>)> {
    let unit = |at: usize| {
        let digits = body.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut position = 0;
    std::iter::from_fn(move || {
        let start = position;
        let first = body[start..].chars().next()?;
        let (width, character) = match body.as_bytes()[start..] {
            [b'\\', b'u', ..] => {
                let units = [unit(start), unit(start + 6)].into_iter().flatten();
                let character = char::decode_utf16(units).next()?.ok();
                (6 * character.map_or(1, char::len_utf16), character)
            }
            [b'\\', b'b', ..] => (2, Some('\u{8}')),
            [b'\\', b'f', ..] => (2, Some('\u{c}')),
            [b'\\', b'n', ..] => (2, Some('\n')),
            [b'\\', b'r', ..] => (2, Some('\r')),
            [b'\\', b't', ..] => (2, Some('\t')),
            [b'\\', itself, ..] => (2, Some(char::from(itself))),
            _ => (first.len_utf8(), Some(first)),
        };
        position += width;
        Some((start..position, character))
    })
}

/// A value's identity, which outlives its parsed document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    document: u32,
    node: u32,
}

/// A document's text, kept so that a [`Location`] can be described later.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    number: u32,
    name: Box<str>,
    text: Arc<str>,
}

impl From<&Document<'_>> for Source {
    fn from(document: &Document<'_>) -> Self {
        Self { number: document.number, name: document.name.into(), text: document.text.into() }
    }
}

impl Location {
    /// Its pointer, and its bytes if it is in the main document.
    pub fn describe(self, sources: &[Source]) -> (String, Option<Range<usize>>) {
        let unlimited = Limits::default().source_bytes(usize::MAX).nesting(usize::MAX);
        let source = sources.iter().find(|source| source.number == self.document);
        let parse = |source: &'_ Source| {
            let document =
                Document::parse(source.number, &source.name, &source.text, &unlimited).ok()?;
            let value = Value { document: &document, index: self.node };
            Some((value.pointer(), (self.document == 0).then(|| value.span())))
        };
        source.and_then(parse).unwrap_or_else(|| ("#".into(), None))
    }
}
