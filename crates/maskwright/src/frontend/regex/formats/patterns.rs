//! The `regex` format: texts that are themselves ECMA-262 patterns.

use super::{Format, parse};
use crate::language::Expr;

/// How deep groups nest in the inner language.
const DEPTH: usize = 4;

/// Balanced parentheses and ordered ranges are not regular.
///
/// The inner language is valid with or without the `u` flag. It has groups and lookaheads
/// [`DEPTH`] deep, ranges that start or end where the digits or an alphabet do, and counts that
/// are plainly in order; it has no names, backreferences, lookbehind or properties. The outer one
/// only asks that classes and escapes are finished, and that the first character could be first.
pub(super) fn regex() -> Format {
    let escape = r"\\([dDsSwWfnrtv^$\\.*+?()[\]{}|/]|x[0-9A-Fa-f]{2}|u[0-9A-Ca-c][0-9A-Fa-f]{3})";
    let range = "0-[0-9]|[1-9]-9|1-[1-8]|a-[a-z]|[b-z]-z|A-[A-Z]|[B-Z]-Z";
    let member = format!(r"[^\\\]\-]|{escape}|\\-|{range}");
    let class = format!(r"\[(\^?-)?({member})*-?\]");
    let atom = parse(&format!(r"[^^$\\*+?()[\]{{}}|]|{escape}|{class}"));
    let small: String = (1..=9).map(|max| format!("|[0-{max}],{max}")).collect();
    let counts = format!(r"\d{{1,4}},?|\d,[1-9]\d{{1,3}}|\d\d,[1-9]\d{{2,3}}{small}");
    let quantifier = parse(&format!(r"(([*+?]|\{{({counts})\}})\??)?"));
    let (plain, close) = (parse(r"[|^$]|\\[bB]"), Expr::literal(")"));
    let (group, lookahead) = (parse(r"\((\?:)?"), parse(r"\(\?[=!]"));

    let pattern = |atom: Expr, assertion: Expr| {
        Expr::repeat(Expr::or([Expr::concat([atom, quantifier.clone()]), assertion]), 0, None)
    };
    let mut inner = pattern(atom.clone(), plain.clone());
    for _ in 0..DEPTH {
        let enclosed = |open: &Expr| Expr::concat([open.clone(), inner.clone(), close.clone()]);
        inner = pattern(
            Expr::or([atom.clone(), enclosed(&group)]),
            Expr::or([plain.clone(), enclosed(&lookahead)]),
        );
    }
    Format { inner, outer: parse(r"(?![*+?)])([^\\[]|\\[^]|\[([^\\\]]|\\[^])*\])*") }
}
