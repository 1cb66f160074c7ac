//! The standard string formats of JSON Schema, as regular languages.
//!
//! Some formats are not regular, or would need a huge automaton. Each therefore has an inner
//! language to generate from and an outer one to negate, and inner ⊆ format ⊆ outer always holds.
//! Every approximation is described where it is defined.

mod addresses;
mod identifiers;
mod patterns;
#[cfg(test)]
mod tests;
mod times;

use std::sync::OnceLock;

use crate::base::limits::Limits;
use crate::frontend::regex as syntax;
use crate::language::Expr;

/// Bounds on a format's texts, which are equal when the format is exact.
#[derive(Clone, Debug)]
pub(crate) struct Format {
    pub(crate) inner: Expr,
    pub(crate) outer: Expr,
}

type Definition = fn() -> Format;

const FORMATS: [(&str, Definition); 19] = [
    ("date", times::date),
    ("date-time", times::date_time),
    ("duration", times::duration),
    ("time", times::time),
    ("email", addresses::email),
    ("hostname", addresses::hostname),
    ("idn-email", addresses::idn_email),
    ("idn-hostname", addresses::idn_hostname),
    ("ipv4", addresses::ipv4),
    ("ipv6", addresses::ipv6),
    ("iri", identifiers::iri),
    ("iri-reference", identifiers::iri_reference),
    ("json-pointer", identifiers::json_pointer),
    ("relative-json-pointer", identifiers::relative_json_pointer),
    ("uri", identifiers::uri),
    ("uri-reference", identifiers::uri_reference),
    ("uri-template", identifiers::uri_template),
    ("uuid", identifiers::uuid),
    ("regex", patterns::regex),
];

/// The standard format of this name, built on first use.
pub(crate) fn lookup(name: &str) -> Option<Format> {
    static BUILT: [OnceLock<Format>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];
    let index = FORMATS.iter().position(|&(known, _)| known == name)?;
    Some(BUILT[index].get_or_init(FORMATS[index].1).clone())
}

/// The names of the standard formats.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|&(name, _)| name)
}

impl Format {
    fn exactly(pattern: &str) -> Self {
        let expr = parse(pattern);
        Self { inner: expr.clone(), outer: expr }
    }

    fn between(inner: &str, outer: &str) -> Self {
        Self { inner: parse(inner), outer: parse(outer) }
    }
}

/// Definitions are ECMA-262 patterns for the whole text, since that parser is the quicker one.
fn parse(pattern: &str) -> Expr {
    syntax::ecma(&format!("^(?:{pattern})$"), &Limits::default())
        .expect("every format's definition is tested")
}

const HEX: &str = "[0-9A-Fa-f]";
