//! Tells the author when a schema says less than it seems to.
//!
//! JSON Schema ignores what it does not know, so a typo or a wrapper would silently allow anything.

use super::keyword::{Keyword, is_annotation};
use super::lowering::{A_SCHEMA, Lowering};
use super::references::Schema;
use crate::base::document::{Kind, Value};
use crate::base::error::{ErrorKind, Result};
use crate::frontend::regex::formats;

/// Where chat and tool APIs keep a schema: under one of these keys, beside a `name`.
const NAMED_WRAPPERS: [&str; 5] =
    ["schema", "parameters", "input_schema", "inputSchema", "parametersJsonSchema"];
/// The keys under which they keep that in turn.
const OUTER_WRAPPERS: [&str; 4] = ["response_format", "json_schema", "function", "format"];

impl<'a> Lowering<'a> {
    /// Refuses a schema that is still inside an API request, and warns of one that allows anything.
    pub fn check_root(&mut self, root: Schema<'a>) -> Result<()> {
        let value = root.value;
        if let Some(help) = help_for_non_schema(value) {
            return Err(value.mismatch(A_SCHEMA).with_help(help));
        }
        let constrains = |member: Value<'a>| match Keyword::named(&member.key().lossy_text()) {
            None | Some(Keyword::Schema) => false,
            Some(Keyword::Type) => !matches!(member.node().text, "function" | "json_schema"),
            Some(Keyword::Format) => member.kind() != Kind::Object,
            Some(_) => true,
        };
        if value.kind() != Kind::Object || value.children().any(constrains) {
            return Ok(());
        }
        if let Some(inner) = wrapped_schema(value) {
            let error =
                value.error(ErrorKind::Invalid, "this is an API request's wrapper, not a schema");
            let error =
                error.with_help(format!("pass only the schema inside it, at {}", inner.pointer()));
            return self.drop_or_refuse(error, value).map(|_| ());
        }
        let says_something = |member: Value<'a>| match &*member.key().lossy_text() {
            "$defs" | "definitions" => true,
            name => name != "$schema" && !is_annotation(name),
        };
        if value.children().any(says_something) {
            self.warn(value, "no keyword here constrains anything, so any JSON is allowed".into())?;
        }
        Ok(())
    }

    pub fn check_dialect(&mut self, schema: Schema<'a>, value: Value<'a>) -> Result<()> {
        let uri = value.expect(Kind::String)?.lossy_text();
        if self.resolver.rules_named(&uri)?.is_none() {
            self.warn(
                value,
                format!(
                    "this metaschema is unknown, so the schema is read as {}",
                    schema.rules.name()
                ),
            )?;
        }
        Ok(())
    }

    pub fn warn_of_repeat(&mut self, replaced: Value<'a>) -> Result<()> {
        self.warn(replaced, "this keyword is repeated; only its last value counts".into())
    }

    pub fn warn_of_sibling(
        &mut self,
        schema: Schema<'a>,
        keyword: Keyword,
        value: Value<'a>,
    ) -> Result<()> {
        let (name, dialect) = (keyword.name(), schema.rules.name());
        self.warn(
            value,
            format!("`{name}` is ignored beside `$ref` in {dialect}; put the `$ref` in an `allOf`"),
        )
    }

    pub fn warn_of_foreign_keyword(
        &mut self,
        schema: Schema<'a>,
        keyword: Keyword,
        value: Value<'a>,
    ) -> Result<()> {
        let reason = match keyword {
            Keyword::Nullable if value.kind() == Kind::False => return Ok(()),
            _ if schema.rules.defines(keyword) => "the metaschema leaves out its vocabulary".into(),
            Keyword::Nullable => {
                "add \"null\" to `type`, or ask for the OpenAPI 3.0 dialect".into()
            }
            _ => format!("it is not a keyword of {}", schema.rules.name()),
        };
        self.warn(value, format!("`{}` is ignored: {reason}", keyword.name()))
    }

    /// A keyword about a type that `type` rules out is harmless, unless it is draft 3's `required`.
    pub fn warn_of_moot_keyword(&mut self, keyword: Keyword, value: Value<'a>) -> Result<()> {
        if keyword != Keyword::Required || value.kind() != Kind::True {
            return Ok(());
        }
        self.warn(
            value,
            "`required: true` is ignored: list the key in its object's `required`".into(),
        )
    }

    pub fn warn_of_misspelt_format(&mut self, value: Value<'a>) -> Result<()> {
        let name = value.lossy_text();
        match formats::names().find(|meant| is_one_slip(name.as_bytes(), meant.as_bytes())) {
            Some(meant) => {
                self.warn(value, format!("the format `{name}` is ignored: did you mean `{meant}`?"))
            }
            None => Ok(()),
        }
    }

    pub fn warn_of_misspelling(&mut self, name: &str, value: Value<'a>) -> Result<()> {
        match meant_keyword(name) {
            Some(keyword) => {
                self.warn(value, format!("`{name}` is ignored: did you mean `{}`?", keyword.name()))
            }
            None => Ok(()),
        }
    }

    /// Warns of an object whose fields are written beside `type`, with no `properties` around them.
    pub fn warn_of_loose_field(&mut self, schema: Schema<'a>) -> Result<()> {
        let is_field = |value: &Value<'a>| {
            let name = value.key().lossy_text();
            Keyword::named(&name).is_none()
                && !is_annotation(&name)
                && !is_extension(&name)
                && value.member("type").is_some_and(|name| name.kind() == Kind::String)
        };
        let Some(field) = schema.value.children().find(is_field) else { return Ok(()) };
        let name = field.key().lossy_text();
        self.warn(field, format!("`{name}` is ignored: if it is a key, put it under `properties`"))
    }
}

fn help_for_non_schema(root: Value<'_>) -> Option<&'static str> {
    match root.kind() {
        Kind::String if root.node().text.starts_with('{') => {
            Some("it seems to be encoded twice; pass the text that is inside the quotes")
        }
        Kind::Array => Some("pass one schema, or combine several with `anyOf`"),
        _ => None,
    }
}

/// A leading mark is how authors switch a keyword off, or add one of their own.
fn is_extension(name: &str) -> bool {
    name.starts_with(['_', '/', '@']) || name.starts_with("x-")
}

/// The schema inside a request's `response_format` or tool, if that is what `value` is.
fn wrapped_schema(mut value: Value<'_>) -> Option<Value<'_>> {
    let under = |value: Value<'_>, keys: &[&str]| {
        let objects = keys.iter().filter_map(|key| value.member(key));
        objects.filter(|inner| inner.kind() == Kind::Object).map(|inner| inner.index).next()
    };
    let mut is_wrapped = false;
    while let Some(index) = under(value, &OUTER_WRAPPERS) {
        value.index = index;
        is_wrapped = true;
    }
    let is_labelled = ["name", "strict", "type"].iter().any(|key| value.member(key).is_some());
    let inner = under(value, &NAMED_WRAPPERS).map(|index| Value { index, ..value });
    inner.filter(|_| is_wrapped || is_labelled).or(is_wrapped.then_some(value))
}

/// The keyword that an unknown name is one slip away from, ignoring case and `_` or `-` inside it.
fn meant_keyword(name: &str) -> Option<Keyword> {
    const LONGEST: usize = 24;
    if name.len() > LONGEST || is_extension(name) {
        return None;
    }
    match name {
        "min" | "minValue" => return Some(Keyword::Minimum),
        "max" | "maxValue" => return Some(Keyword::Maximum),
        "regex" => return Some(Keyword::Pattern),
        "unique" => return Some(Keyword::UniqueItems),
        "ref" => return Some(Keyword::Ref),
        _ => {}
    }
    let letters: smallvec::SmallVec<[u8; LONGEST]> =
        name.bytes().filter(|byte| !b"_- ".contains(byte)).collect();
    let candidates = Keyword::ALL.iter().copied().filter(|&keyword| keyword != Keyword::Schema);
    let mut near = candidates.filter(|keyword| keyword.name().len().abs_diff(letters.len()) <= 1);
    near.find(|keyword| {
        let meant = keyword.name().as_bytes();
        // Short words have too many innocent neighbours: `note`, `when`.
        let is_short = meant.len() < 4 || matches!(keyword, Keyword::Then | Keyword::Else);
        if is_short { letters.eq_ignore_ascii_case(meant) } else { is_one_slip(&letters, meant) }
    })
}

/// Whether two words differ by at most one letter added, dropped, changed or swapped with the next.
fn is_one_slip(first: &[u8], second: &[u8]) -> bool {
    let same = |(a, b): &(&u8, &u8)| a.eq_ignore_ascii_case(b);
    let head = first.iter().zip(second).take_while(same).count();
    let (first, second) = (&first[head..], &second[head..]);
    let tail = first.iter().rev().zip(second.iter().rev()).take_while(same).count();
    match (&first[..first.len() - tail], &second[..second.len() - tail]) {
        ([] | [_], [] | [_]) => true,
        ([a, b], [c, d]) => same(&(a, d)) && same(&(b, c)),
        _ => false,
    }
}
