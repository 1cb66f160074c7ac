//! Regex source text to [`Expr`]: ECMA-262 for a schema's `pattern`, and otherwise the `regex`
//! crate's syntax together with Python's. Both readers build one [`tree::Tree`].
//!
//! A pattern is translated exactly or refused with its span. Nesting and work are limited, so
//! every later pass may recurse over the tree.

mod classes;
mod ecma;
pub(crate) mod formats;
mod rust;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use crate::Grammar;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::Limits;
use crate::base::work::{Task, Work};
use crate::language::Expr;
use crate::recognizer::compiled::Language;
use crate::recognizer::regular::Regular;
use rust::Spellings;
use tree::{Edge, Tree};

/// The grammar of the texts that `pattern` matches from end to end.
pub(crate) fn compile(pattern: &str, limits: &Limits) -> Result<Grammar> {
    regular(whole(pattern, limits)?, limits, "no text matches the regex")
}

/// The grammar of exactly these texts.
pub(crate) fn choice<T: AsRef<str>>(texts: &[T], limits: &Limits) -> Result<Grammar> {
    if texts.iter().map(|text| text.as_ref().len()).sum::<usize>() > limits.source_bytes {
        let message = format!("the choices are longer than {} bytes", limits.source_bytes);
        return Err(Error::new(ErrorKind::Limit, message).with_help("raise `source_bytes`"));
    }
    regular(Expr::literals(texts.iter().map(T::as_ref)), limits, "there is nothing to choose from")
}

fn regular(expr: Expr, limits: &Limits, if_empty: &str) -> Result<Grammar> {
    let regular = Regular::new(expr, limits)?;
    let regular = regular.ok_or_else(|| Error::new(ErrorKind::Unsatisfiable, if_empty))?;
    Ok(Grammar::new(Language::Regular(Arc::new(regular)), Vec::new()))
}

/// The texts in which a search for a schema's `pattern` succeeds.
pub(crate) fn ecma(pattern: &str, limits: &Limits) -> Result<Expr> {
    ecma_and_work(pattern, limits).0
}

/// [`ecma`], and the work that it took, for a caller whose many patterns share one limit.
pub(crate) fn ecma_and_work(pattern: &str, limits: &Limits) -> (Result<Expr>, usize) {
    let mut work = match meter(pattern, limits) {
        Ok(work) => work,
        Err(error) => return (Err(error), 0),
    };
    let tree = parse_schema_pattern(pattern, limits.nesting, &mut work);
    (tree.map(|tree| tree.lower(Edge::Open, Edge::Open)), limits.compile_work - work.left())
}

/// JSON Schema asks for ECMA-262. A pattern that cannot be that was written for another engine,
/// and gets the meaning that it has there.
fn parse_schema_pattern(pattern: &str, nesting: usize, work: &mut Work) -> Result<Tree> {
    let tree = if opens_with_unicode_flag(pattern) {
        rust::parse(pattern, Spellings::CrateOnly, nesting, work)
    } else {
        ecma::parse(pattern, nesting, work)
    };
    match tree {
        Err(error) if error.kind() == ErrorKind::Syntax => {
            // If nobody can read it, the first reader's complaint is the more useful one.
            rust::parse(pattern, Spellings::AlsoPython, nesting, work)
                .map_err(|other| if other.kind() == ErrorKind::Syntax { error } else { other })
        }
        tree => tree,
    }
}

/// Whether the pattern starts like `(?u)` or `(?iu)`. That is how a schema asks for the `regex`
/// crate's meaning, which is Pydantic's.
fn opens_with_unicode_flag(pattern: &str) -> bool {
    let flags = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    flags.is_some_and(|(flags, _)| flags.contains('u') && flags.chars().all(char::is_alphabetic))
}

/// The texts that `pattern` matches from end to end, in the syntax of the `regex` crate or of
/// Python's `re`, with an ASCII `\d`.
pub(crate) fn whole(pattern: &str, limits: &Limits) -> Result<Expr> {
    let mut work = meter(pattern, limits)?;
    let tree = rust::parse(pattern, Spellings::AlsoPython, limits.nesting, &mut work)?;
    Ok(tree.lower(Edge::Pinned, Edge::Pinned))
}

/// The work of parsing and lowering one byte of a pattern.
const WORK_PER_BYTE: usize = 4;

/// A meter for reading `pattern`, with its length already paid for.
fn meter(pattern: &str, limits: &Limits) -> Result<Work> {
    if pattern.len() > limits.source_bytes {
        let message = format!("the regex is longer than {} bytes", limits.source_bytes);
        return Err(Error::new(ErrorKind::Limit, message).with_help("raise `source_bytes`"));
    }
    let mut work = Work::new(limits.compile_work, Task::ReadRegex);
    work.spend(pattern.len() * WORK_PER_BYTE)?;
    Ok(work)
}

fn malformed(message: impl Into<String>, span: Range<usize>) -> Error {
    Error::new(ErrorKind::Syntax, message).with_span(span)
}

fn too_deep(nesting: usize, span: Range<usize>) -> Error {
    Error::new(ErrorKind::Limit, format!("the regex nests more than {nesting} deep"))
        .with_span(span)
        .with_help("flatten it, or raise `nesting`")
}

fn backreference(span: Range<usize>) -> Error {
    Error::new(ErrorKind::Unsupported, "backreferences cannot be enforced")
        .with_span(span)
        .with_help("write out the alternatives: `(a|b)\\1` is `aa|bb`")
}
