//! `%regex` with substrings: any run of neighbouring chunks of a text.

use crate::language::Expr;

/// A text cut wherever it passes between word characters, whitespace and anything else.
pub(in crate::frontend::lark) fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let kind = |c: char| (c.is_whitespace(), c.is_alphanumeric() || c == '_');
    std::iter::from_fn(move || {
        let first = kind(text.chars().next()?);
        let word;
        (word, text) = text.split_at(text.find(|c| kind(c) != first).unwrap_or(text.len()));
        Some(word)
    })
}

/// Every run of the chunks, the empty one included.
pub(super) fn expr(chunks: &[String]) -> Expr {
    Runs::of(chunks).any
}

/// The runs of some chunks. Halving the chunks keeps the expressions shallow, where a chain such
/// as `a(b(c)?)?` would be as deep as the text is long.
struct Runs {
    whole: Expr,
    prefixes: Expr,
    suffixes: Expr,
    any: Expr,
}

impl Runs {
    fn of(chunks: &[String]) -> Self {
        if chunks.len() <= 1 {
            let whole = Expr::literal(&chunks.concat());
            let any = Expr::repeat(whole.clone(), 0, Some(1));
            return Self { whole, prefixes: any.clone(), suffixes: any.clone(), any };
        }
        let (left, right) = chunks.split_at(chunks.len() / 2);
        let (left, right) = (Self::of(left), Self::of(right));
        let join = |first: &Expr, second: &Expr| Expr::concat([first.clone(), second.clone()]);
        Self {
            whole: join(&left.whole, &right.whole),
            any: Expr::or([left.any, right.any, join(&left.suffixes, &right.prefixes)]),
            prefixes: Expr::or([left.prefixes, join(&left.whole, &right.prefixes)]),
            suffixes: Expr::or([right.suffixes, join(&left.suffixes, &right.whole)]),
        }
    }
}
