//! Regular languages over code points: expressions, their syntaxes and their automata.

pub(crate) mod char_set;
pub(crate) mod expr;

pub(crate) use char_set::CharSet;
pub(crate) use expr::Expr;
