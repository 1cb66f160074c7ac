//! Regular languages over code points: expressions, their syntaxes and their automata.

pub(crate) mod automaton;
pub(crate) mod char_set;
pub(crate) mod expr;
pub(crate) mod formats;
pub(crate) mod syntax;

pub(crate) use char_set::CharSet;
pub(crate) use expr::Expr;
