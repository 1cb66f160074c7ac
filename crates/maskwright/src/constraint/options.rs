//! The one table of options and limits, by the names that every surface uses.

use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::suggest::suggest;
use crate::frontend::lark::LarkDialect;
use crate::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Limits, Whitespace};

/// The options and limits of a [`Constraint`](crate::Constraint), which are set by name.
#[derive(Clone, Debug, Default)]
pub struct Options {
    schema: JsonSchemaOptions,
    lark_dialect: Option<LarkDialect>,
}

/// One entry of [`Options::ALL`], from which a surface can make a flag or a field.
#[derive(Clone, Copy, Debug)]
pub struct OptionInfo {
    /// Its name, such as `key_order`.
    pub name: &'static str,
    /// One sentence for a user.
    pub help: &'static str,
    /// Whether it is one of the [`Limits`]. A server lets only its operator set those.
    pub is_limit: bool,
    field: Field,
}

/// Where a value goes, which also says how it is read.
#[derive(Clone, Copy, Debug)]
enum Field {
    Whitespace,
    KeyOrder,
    ExtraKeys,
    Dialect,
    BaseUri,
    QuoteSource,
    Flag(fn(&mut JsonSchemaOptions) -> &mut bool),
    Count(fn(&mut JsonSchemaOptions) -> &mut usize),
}

const FLAGS: &[(&str, bool)] = &[("true", true), ("false", false)];

const fn option(name: &'static str, field: Field, help: &'static str) -> OptionInfo {
    OptionInfo { name, help, is_limit: false, field }
}

const fn limit(
    name: &'static str,
    field: fn(&mut JsonSchemaOptions) -> &mut usize,
    help: &'static str,
) -> OptionInfo {
    OptionInfo { name, help, is_limit: true, field: Field::Count(field) }
}

impl Options {
    /// Every option, and then every limit.
    pub const ALL: &[OptionInfo] = &[
        option("whitespace", Field::Whitespace, "The whitespace between JSON tokens"),
        option("key_order", Field::KeyOrder, "The order of an object's keys"),
        option("extra_keys", Field::ExtraKeys, "Keys that an object's `properties` do not name"),
        option(
            "assert_formats",
            Field::Flag(|all| &mut all.assert_formats),
            "Whether `format` is enforced",
        ),
        option(
            "lenient",
            Field::Flag(|all| &mut all.lenient),
            "Drops and lists what cannot be enforced, instead of refusing the schema",
        ),
        option(
            "dialect",
            Field::Dialect,
            "The draft of a schema that names none, or whose Lark a grammar is",
        ),
        option("base_uri", Field::BaseUri, "The URI that relative references start from"),
        option("quote_source", Field::QuoteSource, "The text that `x-quote` strings are spans of"),
        option(
            "max_whitespace",
            Field::Count(|all| &mut all.max_whitespace),
            "The most bytes in a run of bounded whitespace",
        ),
        option(
            "max_digits",
            Field::Count(|all| &mut all.max_digits),
            "The most digits on each side of a number's point",
        ),
        limit("source_bytes", |all| &mut all.limits.source_bytes, "The longest source, in bytes"),
        limit("nesting", |all| &mut all.limits.nesting, "The deepest nesting in a source"),
        limit(
            "automaton_states",
            |all| &mut all.limits.automaton_states,
            "The most states in one regex's automaton",
        ),
        limit(
            "compile_work",
            |all| &mut all.limits.compile_work,
            "The most work in one compile, in units of about 100 ns",
        ),
        limit(
            "step_work",
            |all| &mut all.limits.step_work,
            "The most work in one search during a step, in the same units",
        ),
        limit("cache_bytes", |all| &mut all.limits.cache_bytes, "The most bytes in each cache"),
    ];

    /// Sets an option or a limit from text: a value's name, `true`, `false` or a whole number.
    /// An error says what would have been right, and changes nothing.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let schema = &mut self.schema;
        match OptionInfo::named(name)?.field {
            Field::Whitespace => schema.whitespace = one_of(Whitespace::NAMES, name, value)?,
            Field::KeyOrder => schema.key_order = one_of(KeyOrder::NAMES, name, value)?,
            Field::ExtraKeys => schema.extra_keys = one_of(ExtraKeys::NAMES, name, value)?,
            // A Lark grammar can hold schemas, so the option keeps one value for each of them.
            Field::Dialect => match one_of(LarkDialect::NAMES, name, value) {
                Ok(dialect) => self.lark_dialect = Some(dialect),
                Err(_) => {
                    let all = format!("one of {:?}", OptionInfo::named(name)?.values());
                    let draft = one_of(Dialect::NAMES, name, value);
                    schema.dialect = draft.map_err(|_| bad_value(name, value, &all))?;
                }
            },
            Field::BaseUri => schema.base_uri = Some(value.to_owned()),
            Field::QuoteSource => schema.quote_source = Some(value.into()),
            Field::Flag(field) => *field(schema) = one_of(FLAGS, name, value)?,
            Field::Count(field) => {
                *field(schema) =
                    value.parse().map_err(|_| bad_value(name, value, "a whole number"))?;
            }
        }
        Ok(())
    }

    /// The dialect of a Lark grammar. Without one, it is the one that its syntax shows.
    pub fn lark_dialect(&self) -> Option<LarkDialect> {
        self.lark_dialect
    }

    /// Sets the dialect of a Lark grammar, unless the option `dialect` names one.
    pub fn default_lark_dialect(&mut self, dialect: LarkDialect) {
        self.lark_dialect.get_or_insert(dialect);
    }

    /// Takes the option `quote_source` away.
    pub fn clear_quote_source(&mut self) {
        self.schema.quote_source = None;
    }

    /// Sets the text that quotes are spans of, unless the option `quote_source` gives one.
    pub fn default_quote_source(&mut self, text: &str) {
        self.schema.quote_source.get_or_insert_with(|| text.into());
    }

    /// Adds a document that `$ref` or `$schema` may name, or a grammar for Lark's `%import`.
    /// Nothing is ever fetched.
    pub fn add_resource(&mut self, uri: impl Into<String>, json_text: impl Into<Arc<str>>) {
        self.schema.resources.push((uri.into(), json_text.into()));
    }

    /// The documents that `$ref` may name: each URI with its JSON text.
    pub fn resources(&self) -> impl Iterator<Item = (&str, &str)> {
        self.schema.resources.iter().map(|(uri, text)| (&**uri, &**text))
    }

    /// The URI that relative references start from.
    pub fn base_uri(&self) -> Option<&str> {
        self.schema.base_uri.as_deref()
    }

    /// Sets all the limits at once.
    pub fn set_limits(&mut self, limits: Limits) {
        self.schema.limits = limits;
    }

    /// The limits.
    pub fn limits(&self) -> Limits {
        self.schema.limits
    }

    /// The options for each JSON Schema, limits included.
    pub fn json_schema(&self) -> &JsonSchemaOptions {
        &self.schema
    }
}

impl From<JsonSchemaOptions> for Options {
    fn from(schema: JsonSchemaOptions) -> Self {
        Self { schema, lark_dialect: None }
    }
}

impl OptionInfo {
    /// The entry with this name. The error suggests one that is spelt much like it.
    pub fn named(name: &str) -> Result<&'static Self> {
        Options::ALL.iter().find(|info| info.name == name).ok_or_else(|| {
            let error = Error::new(ErrorKind::Argument, format!("`{name}` is not an option"));
            suggest(error, name, Options::ALL.iter().map(|info| info.name))
        })
    }

    /// The values that it takes. There are none for a number or a text.
    pub fn values(&self) -> Vec<&'static str> {
        match self.field {
            Field::Whitespace => names(Whitespace::NAMES),
            Field::KeyOrder => names(KeyOrder::NAMES),
            Field::ExtraKeys => names(ExtraKeys::NAMES),
            Field::Dialect => [names(Dialect::NAMES), names(LarkDialect::NAMES)].concat(),
            Field::Flag(_) => names(FLAGS),
            Field::BaseUri | Field::QuoteSource | Field::Count(_) => Vec::new(),
        }
    }

    /// Its value where nobody sets it, as [`Options::set`] would read it.
    pub fn default_value(&self) -> Option<String> {
        let defaults = &mut JsonSchemaOptions::default();
        match self.field {
            Field::BaseUri | Field::QuoteSource => None,
            Field::Flag(field) => Some(field(defaults).to_string()),
            Field::Count(field) => Some(field(defaults).to_string()),
            _ => self.values().first().map(ToString::to_string),
        }
    }
}

fn names<T>(table: &[(&'static str, T)]) -> Vec<&'static str> {
    table.iter().map(|(name, _)| *name).collect()
}

fn one_of<T: Copy>(table: &[(&'static str, T)], option: &str, value: &str) -> Result<T> {
    let found = table.iter().find(|(name, _)| *name == value).map(|(_, meaning)| *meaning);
    found.ok_or_else(|| bad_value(option, value, &format!("one of {:?}", names(table))))
}

fn bad_value(option: &str, value: &str, expected: &str) -> Error {
    Error::new(ErrorKind::Argument, format!("{option} is {value:?}; it must be {expected}"))
}
