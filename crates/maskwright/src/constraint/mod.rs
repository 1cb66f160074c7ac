//! One request's constraint: its kind, its source, its options and its limits.
//!
//! The command, the server, C, Python and the plugins only translate into a [`Constraint`], so
//! they cannot disagree on what one means.

mod options;

pub use self::options::{OptionInfo, Options};
use crate::Grammar;
use crate::base::error::Result;
use crate::frontend::{gbnf, json_schema, lark, regex, structural_tag};

/// What a constraint says, and the syntax that it says it in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The text of a JSON Schema.
    JsonSchema(String),
    /// A regex that the whole output must match.
    Regex(String),
    /// The only texts allowed.
    Choice(Vec<String>),
    /// A grammar in GBNF.
    Gbnf(String),
    /// A grammar in Lark's syntax.
    Lark(String),
    /// The JSON text of a structural tag.
    StructuralTag(String),
}

impl Source {
    /// A grammar in GBNF or in Lark's syntax, for an API that takes both in one field. It is GBNF
    /// if its first rule starts with `name ::=`.
    ///
    /// ```
    /// use maskwright::Source;
    ///
    /// assert!(matches!(Source::grammar("# digits\nroot ::= [0-9]+"), Source::Gbnf(_)));
    /// assert!(matches!(Source::grammar(r#"start: "a ::= b""#), Source::Lark(_)));
    /// ```
    pub fn grammar(text: impl Into<String>) -> Self {
        let text = text.into();
        if starts_as_gbnf(&text) { Self::Gbnf(text) } else { Self::Lark(text) }
    }
}

fn starts_as_gbnf(text: &str) -> bool {
    let mut rest = text.trim_start_matches('\u{FEFF}').trim_start();
    while rest.starts_with('#') {
        rest = rest.trim_start_matches(|character| !matches!(character, '\r' | '\n')).trim_start();
    }
    let is_in_name = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    let after_name = rest.trim_start_matches(is_in_name);
    after_name.len() < rest.len() && after_name.trim_start().starts_with("::=")
}

/// A source with its options.
///
/// ```
/// use maskwright::{Constraint, Options, Source};
///
/// let mut options = Options::default();
/// options.set("whitespace", "compact")?;
/// options.set("compile_work", "20000000")?;
/// let source = Source::JsonSchema(r#"{"type": "array"}"#.into());
/// let grammar = Constraint { source, options }.compile()?;
/// assert!(grammar.check(b"[1, 2]")?.is_some());
/// # Ok::<(), maskwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Constraint {
    /// What the output must follow.
    pub source: Source,
    /// How it is read. The limits hold for every kind, and the rest for each schema in it.
    pub options: Options,
}

impl Constraint {
    /// Compiles it.
    pub fn compile(&self) -> Result<Grammar> {
        let (schema_options, limits) = (self.options.json_schema(), &self.options.limits());
        match &self.source {
            Source::JsonSchema(text) => json_schema::compile(text, schema_options),
            Source::Regex(pattern) => regex::compile(pattern, limits),
            Source::Choice(texts) => regex::choice(texts, limits),
            Source::Gbnf(text) => gbnf::compile(text, limits),
            Source::Lark(text) => {
                lark::compile_in(text, self.options.lark_dialect(), schema_options)
            }
            Source::StructuralTag(text) => structural_tag::compile(text, schema_options),
        }
    }
}
