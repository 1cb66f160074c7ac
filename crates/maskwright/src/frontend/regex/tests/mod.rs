//! Both dialects against independent engines, on seeded random patterns and texts.

mod dialects;
mod generate;
pub(crate) mod oracles;
mod refusals;

use crate::language::Expr;
use crate::language::lexeme::{Encoding, Lexeme};
use crate::{Limits, Result};

/// Membership in an expression's language, by the automaton that generation uses.
pub(crate) struct Language(pub Option<Lexeme>);

impl Language {
    pub fn of(expr: &Expr) -> Result<Self> {
        Lexeme::new(expr, 0..=u32::MAX, Encoding::Utf8, &Limits::default()).map(Self)
    }

    pub fn has(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|lexeme| lexeme.matches(text).unwrap())
    }
}
