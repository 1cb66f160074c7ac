//! Regex source text to [`Expr`], in two dialects that share one tree.
//!
//! A pattern is translated exactly or refused with its span. Nesting and work are limited, so
//! every later pass may recurse over the tree.

mod behind;
mod classes;
mod ecma;
mod rust;
#[cfg(test)]
pub(super) mod tests;
mod tree;

use std::ops::Range;

use super::Expr;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use tree::Edge;

/// The texts in which a search for the ECMA-262 `pattern` succeeds, as JSON Schema asks.
pub(crate) fn ecma(pattern: &str, limits: &Limits) -> Result<Expr> {
    ecma_and_work(pattern, limits).0
}

/// [`ecma`], and the work that it took, for a caller whose many patterns share one limit.
pub(crate) fn ecma_and_work(pattern: &str, limits: &Limits) -> (Result<Expr>, usize) {
    let mut work = match Work::new(pattern, limits) {
        Ok(work) => work,
        Err(error) => return (Err(error), 0),
    };
    let tree = ecma::parse(pattern, limits.nesting, &mut work);
    let expr = tree.and_then(|tree| lower(tree, Edge::Open, &mut work));
    (expr, limits.compile_work - work.0)
}

/// The texts that `pattern` matches from end to end, in the `regex` crate's syntax plus lookahead
/// and with an ASCII `\d`.
pub(crate) fn whole(pattern: &str, limits: &Limits) -> Result<Expr> {
    let mut work = Work::new(pattern, limits)?;
    let tree = rust::parse(pattern, limits.nesting, &mut work)?;
    lower(tree, Edge::Pinned, &mut work)
}

fn lower(tree: tree::Tree, edge: Edge, work: &mut Work) -> Result<Expr> {
    Ok(if tree.looks_behind() {
        behind::resolve(tree, edge, work)?.lower(Edge::Pinned, edge)
    } else {
        tree.lower(edge, edge)
    })
}

/// What is left of [`Limits::compile_work`].
struct Work(usize);

impl Work {
    /// Parsing and lowering one byte of a pattern.
    const BYTE: usize = 4;

    fn new(pattern: &str, limits: &Limits) -> Result<Self> {
        if pattern.len() > limits.source_bytes {
            let message = format!("the regex is longer than {} bytes", limits.source_bytes);
            return Err(Error::new(ErrorKind::Limit, message).with_help("raise `source_bytes`"));
        }
        let mut work = Self(limits.compile_work);
        work.spend(pattern.len() * Self::BYTE)?;
        Ok(work)
    }

    fn spend(&mut self, units: usize) -> Result<()> {
        self.0 = self.0.checked_sub(units).ok_or_else(|| {
            Error::new(ErrorKind::Limit, "the regex takes too much work to read")
                .with_help("shorten it, use fewer Unicode classes, or raise `compile_work`")
        })?;
        Ok(())
    }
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

fn look_behind(span: Range<usize>) -> Error {
    Error::new(ErrorKind::Unsupported, "lookbehind cannot be enforced")
        .with_span(span)
        .with_help("use a lookahead: `^[a-z-]+(?<!-)$` is `^(?!.*-$)[a-z-]+$`")
}
