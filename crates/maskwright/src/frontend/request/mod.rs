//! Reads the JSON that holds grammars: a list of tools, or a structural tag.
//!
//! Every error and warning is placed in that JSON, those of a schema inside it too. A field that
//! is `null` counts as absent, as clients write it.

pub(crate) mod syntax;
pub(crate) mod template;
pub(crate) mod written;

use std::borrow::Cow;

use crate::base::document::{Kind, Value};
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::suggest::suggest;
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::json_schema;
use crate::{Grammar, JsonSchemaOptions};

impl<'a> Value<'a> {
    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.member(name).filter(|value| value.kind() != Kind::Null)
    }

    pub(crate) fn required(self, name: &str) -> Result<Self> {
        let missing = || self.error(ErrorKind::Invalid, format!("`{name}` is missing"));
        self.expect(Kind::Object)?.field(name).ok_or_else(missing)
    }

    pub(crate) fn items(self) -> Result<impl Iterator<Item = Self>> {
        Ok(self.expect(Kind::Array)?.children())
    }

    /// The items of a field, or none if it is absent.
    pub(crate) fn list(self, name: &str) -> Result<Vec<Self>> {
        self.field(name).map_or(Ok(Vec::new()), |list| Ok(list.items()?.collect()))
    }

    pub(crate) fn texts(self, name: &str) -> Result<Vec<Cow<'a, str>>> {
        self.list(name)?.into_iter().map(Value::exact_text).collect()
    }

    /// One value, or a list of a few alternatives to it.
    pub(crate) fn alternatives(self) -> Result<Vec<Self>> {
        const MOST: usize = 16;
        if self.kind() != Kind::Array {
            return Ok(vec![self]);
        }
        let items = Vec::from_iter(self.children());
        match items.len() {
            1..=MOST => Ok(items),
            _ => Err(self.error(ErrorKind::Invalid, format!("give 1 to {MOST} alternatives"))),
        }
    }

    /// Refuses an object that has any other field.
    pub(crate) fn only(self, known: &[&str]) -> Result<Self> {
        let mut keys = self.expect(Kind::Object)?.children().map(Value::key);
        match keys.find(|key| !known.contains(&&*key.lossy_text())) {
            Some(key) => Err(key.unknown("field", known.iter().copied())),
            None => Ok(self),
        }
    }

    /// The same JSON with no whitespace, and only the escapes that it needs.
    pub(crate) fn compact(self) -> Result<String> {
        let mut json = String::new();
        self.write_compact(&mut json).map(|()| json)
    }

    fn write_compact(self, json: &mut String) -> Result<()> {
        let (open, close) = match self.kind() {
            Kind::Array => ('[', ']'),
            Kind::Object => ('{', '}'),
            Kind::String => {
                json.push_str(&quoted(&self.exact_text()?));
                return Ok(());
            }
            _ => {
                json.push_str(self.node().text);
                return Ok(());
            }
        };
        json.push(open);
        for (index, child) in self.children().enumerate() {
            json.extend((index > 0).then_some(','));
            if self.kind() == Kind::Object {
                child.key().write_compact(json)?;
                json.push(':');
            }
            child.write_compact(json)?;
        }
        json.push(close);
        Ok(())
    }

    pub(crate) fn flag(self, name: &str) -> Result<Option<bool>> {
        let read = |value: Self| match value.kind() {
            Kind::True | Kind::False => Ok(value.kind() == Kind::True),
            _ => Err(value.mismatch("a Boolean")),
        };
        self.field(name).map(read).transpose()
    }

    pub(crate) fn count(self) -> Result<u32> {
        let count = self.node().text.parse().ok().filter(|_| self.kind() == Kind::Number);
        count.ok_or_else(|| self.mismatch("a count"))
    }

    /// The error for a name that is none of the `known` ones.
    pub(crate) fn unknown<'n>(self, what: &str, known: impl Iterator<Item = &'n str>) -> Error {
        let name = self.lossy_text();
        let error = self.error(ErrorKind::Unsupported, format!("`{name}` is not a known {what}"));
        suggest(error, &name, known)
    }

    /// Warns of each other field, since a misspelt one would quietly lose its constraint.
    pub(crate) fn expect_only(self, known: &[&str], warnings: &mut Vec<Warning>) {
        for value in self.children().filter(|value| value.kind() != Kind::Null) {
            if !known.contains(&&*value.key().lossy_text()) {
                let error = value.key().unknown("field", known.iter().copied());
                let help = error.help().map_or(String::new(), |help| format!("; {help}"));
                let message = format!("{}, so it is ignored{help}", error.message());
                warnings.push(Warning::new(value.pointer(), message));
            }
        }
    }

    /// Moves an error from this value's own text into the whole document.
    fn adopt(self, error: Error) -> Error {
        let Some(pointer) = error.pointer().filter(|_| self.kind() != Kind::String) else {
            return self.blame(error.without_pointer());
        };
        let (whole, pointer) = (self.span(), self.nested(pointer));
        let moved = |inside: std::ops::Range<usize>| {
            whole.end.min(whole.start + inside.start)..whole.end.min(whole.start + inside.end)
        };
        let span = error.span().map_or(whole.clone(), moved);
        error.with_pointer(pointer).with_span(span)
    }

    /// A pointer into this value, from the document's root.
    fn nested(self, pointer: &str) -> String {
        pointer.strip_prefix('#').map_or_else(|| pointer.to_owned(), |path| self.pointer() + path)
    }
}

/// A text as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Builder {
    /// Takes on what was compiled from the text of `source`: its error, its cost and its warnings.
    pub(crate) fn adopt(
        &mut self,
        source: Value<'_>,
        compiled: Result<Grammar>,
    ) -> Result<Grammar> {
        let grammar = compiled.map_err(|error| source.adopt(error))?;
        self.charge_for(&grammar, source.span().len()).map_err(|error| source.adopt(error))?;
        let warnings = grammar.warnings.iter();
        self.warnings
            .extend(warnings.map(|w| Warning::new(source.nested(w.pointer()), w.message())));
        Ok(grammar)
    }

    /// Embeds what was compiled from the text of `source`.
    pub(crate) fn embed_at(
        &mut self,
        name: &str,
        source: Value<'_>,
        compiled: Result<Grammar>,
    ) -> Result<Part> {
        let grammar = self.adopt(source, compiled)?;
        self.embed(name, &grammar).map_err(|error| source.adopt(error))
    }

    /// Embeds a schema, which may be given as a string of JSON.
    pub(crate) fn schema_at(
        &mut self,
        source: Value<'_>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let text = source.as_text().unwrap_or(source.node().text.into());
        self.embed_at("", source, json_schema::compile(&text, options))
    }
}
