//! Sets of texts and of values, apart from the syntax that they were written in.

pub(crate) mod automaton;
pub(crate) mod char_set;
pub(crate) mod expr;
pub(crate) mod formula;
pub(crate) mod json_options;
pub(crate) mod lexeme;
pub(crate) mod number;

pub(crate) use char_set::CharSet;
pub(crate) use expr::Expr;
