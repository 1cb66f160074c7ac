//! What is refused, and which part of the pattern is blamed.

use crate::ErrorKind::{self, Limit, Syntax, Unsupported};
use crate::frontend::regex::{ecma, whole};
use crate::language::Expr;
use crate::{Limits, Result};

fn check(parse: fn(&str, &Limits) -> Result<Expr>, cases: &[(&str, ErrorKind, &str)]) {
    for &(pattern, kind, blamed) in cases {
        let error = parse(pattern, &Limits::default()).expect_err(pattern);
        assert_eq!((error.kind(), &pattern[error.span().unwrap()]), (kind, blamed), "{pattern}");
    }
}

#[test]
fn ecma_refusals_name_their_place() {
    check(
        ecma,
        &[
            (r"(a)\1", Unsupported, r"\1"),
            (r"(?<x>a)\k<x>", Unsupported, r"\k<x>"),
            (r"a(b", Syntax, "("),
            (r"a)", Syntax, ")"),
            (r"[a", Syntax, "["),
            (r"[z-a]", Syntax, "z-a"),
            (r"*a", Syntax, "*"),
            (r"(ab)++", Unsupported, "+"),
            (r"a{2,1}", Syntax, "{2,1}"),
            (r"(?>a)", Unsupported, "(?>"),
            (r"\h", Syntax, r"\h"),
            (r"\p{Klingon}", Syntax, r"\p{Klingon}"),
            (r"a{99999999999}", Limit, "{99999999999}"),
        ],
    );
}

#[test]
fn whole_pattern_refusals_name_their_place() {
    check(
        whole,
        &[
            (r"(a)\1", Unsupported, r"\1"),
            (r"{a}(?<=a)\<(b)\1", Unsupported, r"\1"),
            (r"(?P<x>a)(?P=x)", Unsupported, "(?P="),
            (r"\N{EM DASH}", Unsupported, r"\N{EM DASH}"),
            (r"a(?#b", Syntax, "(?#"),
            (r"[~&][~-#]", Syntax, "~-#"),
            (r"a{,2}b{3,1}", Syntax, "{3,1}"),
            (r"a(b", Syntax, "("),
            (r"(?-u:\xff)", Syntax, r"\xff"),
        ],
    );
}

#[test]
fn huge_patterns_reach_a_limit() {
    let (nested, classes) = ("(".repeat(100_000), r"(?i)\p{L}".repeat(20_000));
    for pattern in [nested.clone() + &")".repeat(100_000), classes, "a".repeat(17 << 20)] {
        for parse in [ecma, whole] {
            assert_eq!(parse(&pattern, &Limits::default()).unwrap_err().kind(), Limit);
        }
    }
}
