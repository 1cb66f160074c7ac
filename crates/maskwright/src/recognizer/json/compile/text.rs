//! Sets of strings: a list of constants, or a regular language with a length.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Compiler;
use super::shape::{Shape, Shapes, narrow};
use super::term::Term;
use crate::base::error::Result;
use crate::base::work::Task;
use crate::language::Expr;
use crate::language::formula::{Count, Formula, Key, TypeSet};
use crate::language::lexeme::{Encoding, Lexeme};
use crate::recognizer::json::rules::{LexemeId, Node};

#[derive(Clone, PartialEq)]
pub(super) enum TextShape {
    /// Sorted, and not empty.
    Listed(Arc<[Key]>),
    Matched(Language),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Language {
    exprs: SmallVec<[Expr; 2]>,
    length: Count,
}

impl Language {
    pub fn everything() -> Self {
        Self { exprs: SmallVec::new(), length: Count::ANY }
    }

    pub fn and(mut self, expr: Expr) -> Self {
        if !expr.is_any_text() && !self.exprs.contains(&expr) {
            self.exprs.push(expr);
        }
        self
    }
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
                compiler.is_narrowed |= inner != outer;
                out.extend(compiler.with_pattern(
                    shape,
                    if wanted { inner } else { outer },
                    wanted,
                )?);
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
                out.extend(compiler.keep(list, |compiler, text| compiler.is_in(&language, text))?);
            }
            (Self::Matched(language), &Formula::Length(bounds)) => {
                let lengths = narrow(language.length, bounds, term.is_negated);
                out.extend(
                    lengths.map(|length| Self::Matched(Language { length, ..language.clone() })),
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, compiler: &mut Compiler) -> Result<bool> {
        match self {
            Self::Listed(_) => Ok(true),
            Self::Matched(language) => Ok(compiler.lexeme(language)?.is_some()),
        }
    }
}

impl Compiler<'_> {
    /// `None` if the language is empty.
    pub fn lexeme(&mut self, language: &Language) -> Result<Option<LexemeId>> {
        if let Some(&known) = self.lexemes.get(language) {
            return Ok(known);
        }
        self.work.spend(if language.exprs.is_empty() { 4 } else { 200 * language.exprs.len() })?;
        let expr = Expr::and(language.exprs.iter().cloned());
        let length = language.length.min..=language.length.max;
        let limits = &self.options.limits;
        let lexeme = self.work.subtask(Task::AnalyseRegex, |work| {
            Lexeme::metered(&expr, length, Encoding::JsonString, limits, work)
        })?;
        let id = lexeme.map(|lexeme| {
            self.rules.lexemes.push(lexeme);
            self.rules.lexemes.len() as LexemeId - 1
        });
        self.lexemes.insert(language.clone(), id);
        Ok(id)
    }

    pub fn is_in(&mut self, language: &Language, text: &str) -> Result<bool> {
        self.work.spend(1 + text.len() / 8)?;
        self.lexeme(language)?.map_or(Ok(false), |id| self.rules.lexeme(id).matches(text))
    }

    pub fn matches(&mut self, pattern: &Expr, text: &str) -> Result<bool> {
        self.is_in(&Language::everything().and(pattern.clone()), text)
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

    pub fn add_strings(&mut self, node: &mut Node, shapes: &[TextShape]) -> Result<()> {
        let mut lists: SmallVec<[&Arc<[Key]>; 1]> = SmallVec::new();
        for shape in shapes {
            match shape {
                TextShape::Listed(list) => lists.push(list),
                TextShape::Matched(language) => node.lexemes.extend(self.lexeme(language)?),
            }
        }
        node.literals = match lists[..] {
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
