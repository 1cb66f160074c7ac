//! How a JSON Schema is read, and how its instances are spelt.
//!
//! The spelling options only narrow what is generated. None of them makes an invalid text valid.

use std::sync::Arc;

use crate::base::limits::Limits;

/// The whitespace allowed between JSON tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Whitespace {
    /// Compact, spaced or indented JSON: each run has at most one line break and
    /// [`max_whitespace`](JsonSchemaOptions::max_whitespace) bytes, since models loop on whitespace.
    #[default]
    Bounded,
    /// All that JSON allows.
    Any,
    /// None.
    Compact,
}

impl Whitespace {
    /// What every surface calls the values. The default comes first.
    pub(crate) const NAMES: &[(&str, Self)] =
        &[("bounded", Self::Bounded), ("any", Self::Any), ("compact", Self::Compact)];
}

/// The order of an object's keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyOrder {
    /// The schema's order, except that an optional key which was skipped may still come later. No
    /// undeclared key comes while a required one is missing.
    #[default]
    Relaxed,
    /// Declared keys in the order that the schema names them, then any others.
    Schema,
    /// Any order.
    Any,
}

impl KeyOrder {
    /// What every surface calls the values. The default comes first.
    pub(crate) const NAMES: &[(&str, Self)] =
        &[("relaxed", Self::Relaxed), ("schema", Self::Schema), ("any", Self::Any)];
}

/// Whether an object may have keys that its schema does not declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExtraKeys {
    /// As the schema says, which is yes unless it says otherwise.
    #[default]
    Schema,
    /// Not in an object that declares `properties` and is silent on other keys.
    Forbid,
}

impl ExtraKeys {
    /// What every surface calls the values. The default comes first.
    pub(crate) const NAMES: &[(&str, Self)] = &[("schema", Self::Schema), ("forbid", Self::Forbid)];
}

/// The version of JSON Schema in which to read a schema that has no `$schema`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Draft 4.
    Draft4,
    /// Draft 6.
    Draft6,
    /// Draft 7.
    Draft7,
    /// Draft 2019-09.
    Draft2019,
    /// Draft 2020-12, which OpenAPI 3.1 also uses.
    Draft2020,
    /// The schema objects of OpenAPI 3.0: draft 4 with `nullable` and without `id`.
    OpenApi30,
}

impl Dialect {
    /// What every surface calls the values. The default comes first.
    pub(crate) const NAMES: &[(&str, Self)] = &[
        ("2020-12", Self::Draft2020),
        ("2019-09", Self::Draft2019),
        ("draft7", Self::Draft7),
        ("draft6", Self::Draft6),
        ("draft4", Self::Draft4),
        ("openapi-3.0", Self::OpenApi30),
    ];
}

/// Options for compiling a JSON Schema.
///
/// ```
/// use maskwright::{JsonSchemaOptions, KeyOrder, Whitespace};
///
/// let options = JsonSchemaOptions::default()
///     .whitespace(Whitespace::Compact)
///     .key_order(KeyOrder::Any)
///     .resource("https://example.com/id.json", r#"{"type": "integer"}"#);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct JsonSchemaOptions {
    pub(crate) whitespace: Whitespace,
    pub(crate) key_order: KeyOrder,
    pub(crate) extra_keys: ExtraKeys,
    pub(crate) assert_formats: bool,
    pub(crate) lenient: bool,
    pub(crate) dialect: Dialect,
    pub(crate) base_uri: Option<String>,
    pub(crate) resources: Vec<(String, Arc<str>)>,
    pub(crate) quote_source: Option<Arc<str>>,
    pub(crate) max_whitespace: usize,
    pub(crate) max_digits: usize,
    pub(crate) limits: Limits,
}

impl Default for JsonSchemaOptions {
    fn default() -> Self {
        Self {
            whitespace: Whitespace::default(),
            key_order: KeyOrder::default(),
            extra_keys: ExtraKeys::default(),
            assert_formats: true,
            lenient: false,
            dialect: Dialect::Draft2020,
            base_uri: None,
            resources: Vec::new(),
            quote_source: None,
            max_whitespace: 64,
            max_digits: 64,
            limits: Limits::default(),
        }
    }
}

impl JsonSchemaOptions {
    /// Sets the whitespace allowed between tokens; bounded by default.
    pub fn whitespace(self, whitespace: Whitespace) -> Self {
        Self { whitespace, ..self }
    }

    /// Sets the order of keys; [`KeyOrder::Relaxed`] by default.
    pub fn key_order(self, key_order: KeyOrder) -> Self {
        Self { key_order, ..self }
    }

    /// Sets whether undeclared keys are generated; as the schema says by default.
    pub fn extra_keys(self, extra_keys: ExtraKeys) -> Self {
        Self { extra_keys, ..self }
    }

    /// Sets whether the standard formats are enforced, as they are by default in every draft.
    pub fn assert_formats(self, assert_formats: bool) -> Self {
        Self { assert_formats, ..self }
    }

    /// Drops what cannot be enforced instead of refusing the schema, and lists it in the grammar's
    /// warnings. This only ever widens the language.
    pub fn lenient(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    /// Sets the dialect of a schema that has no `$schema`; draft 2020-12 by default.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Sets the schema's own URI, against which its relative references are resolved.
    pub fn base_uri(self, uri: impl Into<String>) -> Self {
        Self { base_uri: Some(uri.into()), ..self }
    }

    /// Adds a document that `$ref` or `$schema` may name. Nothing is ever fetched, and a document
    /// is parsed only if a reference needs it.
    pub fn resource(mut self, uri: impl Into<String>, json_text: impl Into<Arc<str>>) -> Self {
        self.resources.push((uri.into(), json_text.into()));
        self
    }

    /// Sets the text that each string under `"x-quote": true` must be a span of.
    ///
    /// ```
    /// use maskwright::{Grammar, JsonSchemaOptions};
    ///
    /// let options = JsonSchemaOptions::default().quote_source("Fly to New York.");
    /// let grammar = Grammar::json_schema(r#"{"type": "string", "x-quote": true}"#, &options)?;
    /// assert_eq!(grammar.quotes(br#""New York""#)?[0].bytes, 7..15);
    /// assert!(grammar.check(br#""New Yor""#)?.is_some());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn quote_source(self, text: impl Into<Arc<str>>) -> Self {
        Self { quote_source: Some(text.into()), ..self }
    }

    /// Sets the most bytes in a run of [`Whitespace::Bounded`]; 64 by default.
    pub fn max_whitespace(self, bytes: usize) -> Self {
        Self { max_whitespace: bytes, ..self }
    }

    /// Sets the most digits on each side of a number's point: 64 by default, and from 1 to 4,096.
    /// A number gets more where its schema's own bounds have more.
    pub fn max_digits(self, max_digits: usize) -> Self {
        Self { max_digits, ..self }
    }

    /// Sets the limits on size and work.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }
}
