//! Sets of strings: a list of constants, or a regular language with a length.
//!
//! A list stays a list. Under `{"enum": ["a", "bb"], "minLength": 2}` it is filtered down to
//! `["bb"]`, and no automaton is made.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Compiler;
use super::lexemes::Language;
use super::shape::{Shape, Shapes, narrow};
use super::term::Term;
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::Expr;
use crate::language::formula::{Formula, Key, TypeSet};
use crate::recognizer::json::rules::ValueSet;

#[derive(Clone, PartialEq)]
pub(super) enum TextShape {
    /// Sorted, and not empty.
    Listed(Arc<[Key]>),
    Matched(Language),
}

impl Shape for TextShape {
    const TYPE: TypeSet = TypeSet::STRING;

    fn everything() -> Self {
        Self::Matched(Language::everything())
    }

    fn constrain(self, term: Term, compiler: &mut Compiler, out: &mut Shapes<Self>) -> Result<()> {
        let wanted = !term.is_negated;
        match (self, compiler.formulas.get(term.formula)) {
            (shape, Formula::Pattern { inner, outer }) => {
                // Some formats are approximated. Taking the smaller language, or the complement
                // of the larger one, keeps every generated string valid.
                compiler.is_narrowed |= inner != outer;
                out.extend(compiler.with_pattern(
                    shape,
                    if wanted { inner } else { outer },
                    wanted,
                )?);
            }
            (Self::Listed(list), Formula::Quote { source, within }) => {
                let quotes = Language::everything().and(within.clone()).quoting(source);
                out.extend(compiler.keep(&list, |compiler, text| {
                    Ok(compiler.lexemes.contains(&quotes, text, compiler.work)? == wanted)
                })?);
            }
            (Self::Matched(language), Formula::Quote { source, within }) if wanted => {
                out.push(Self::Matched(language.and(within.clone()).quoting(source)));
            }
            (Self::Matched(_), Formula::Quote { .. }) => {
                compiler.suspect = term.formula;
                let message = "a string cannot be held to not being a quote";
                let help = "use `anyOf` for `oneOf`, and keep `x-quote` out of `not` and `if`";
                return Err(Error::new(ErrorKind::Unsupported, message).with_help(help));
            }
            (Self::Listed(list), Formula::Strings(others)) => {
                out.extend(
                    compiler
                        .keep(&list, |_, text| Ok(others.binary_search(text).is_ok() == wanted))?,
                );
            }
            (Self::Listed(list), Formula::Length(bounds)) => {
                let fits =
                    |text: &Key| (bounds.min..=bounds.max).contains(&(text.chars().count() as u32));
                out.extend(compiler.keep(&list, |_, text| Ok(fits(text) == wanted))?);
            }
            (Self::Matched(language), Formula::Strings(list)) if !wanted => {
                compiler.work.spend(list.len())?;
                out.push(Self::Matched(language.and(Expr::not(Expr::literals(list.iter())))));
            }
            (Self::Matched(language), Formula::Strings(list))
                if language == Language::everything() =>
            {
                out.push(Self::Listed(list.clone()));
            }
            (Self::Matched(language), Formula::Strings(list)) => {
                out.extend(compiler.keep(list, |compiler, text| {
                    compiler.lexemes.contains(&language, text, compiler.work)
                })?);
            }
            (Self::Matched(language), &Formula::Length(bounds)) => {
                let lengths = narrow(language.length, bounds, term.is_negated);
                out.extend(lengths.map(|length| Self::Matched(language.with_length(length))));
            }
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, compiler: &mut Compiler) -> Result<bool> {
        match self {
            Self::Listed(_) => Ok(true),
            Self::Matched(language) => {
                Ok(compiler.lexemes.id_of(language, compiler.work)?.is_some())
            }
        }
    }
}

impl Compiler<'_> {
    pub fn matches(&mut self, pattern: &Expr, text: &str) -> Result<bool> {
        self.lexemes.contains(&Language::everything().and(pattern.clone()), text, self.work)
    }

    /// The strings of `shape` that match `pattern`, or those that do not.
    pub fn with_pattern(
        &mut self,
        shape: TextShape,
        pattern: &Expr,
        wanted: bool,
    ) -> Result<Option<TextShape>> {
        match shape {
            TextShape::Listed(list) => {
                self.keep(&list, |compiler, text| Ok(compiler.matches(pattern, text)? == wanted))
            }
            TextShape::Matched(language) => {
                let expr = if wanted { pattern.clone() } else { Expr::not(pattern.clone()) };
                Ok(Some(TextShape::Matched(language.and(expr))))
            }
        }
    }

    /// `None` if none is kept.
    fn keep(
        &mut self,
        list: &Arc<[Key]>,
        mut is_kept: impl FnMut(&mut Self, &Key) -> Result<bool>,
    ) -> Result<Option<TextShape>> {
        self.work.spend(list.len())?;
        let mut kept = Vec::new();
        for text in list.iter() {
            kept.extend(is_kept(self, text)?.then(|| text.clone()));
        }
        Ok((!kept.is_empty()).then(|| TextShape::Listed(kept.into())))
    }

    pub fn add_strings(&mut self, set: &mut ValueSet, shapes: &[TextShape]) -> Result<()> {
        let mut lists: SmallVec<[&Arc<[Key]>; 1]> = SmallVec::new();
        for shape in shapes {
            match shape {
                TextShape::Listed(list) => lists.push(list),
                TextShape::Matched(language) => {
                    set.lexemes.extend(self.lexemes.id_of(language, self.work)?)
                }
            }
        }
        set.literals = match lists[..] {
            [] => None,
            [only] => Some(only.clone()),
            _ => {
                let mut all: Vec<Key> =
                    lists.iter().flat_map(|list| list.iter().cloned()).collect();
                self.work.spend(all.len())?;
                all.sort_unstable();
                all.dedup();
                Some(all.into())
            }
        };
        Ok(())
    }
}
