//! A schema's regular languages, each compiled once.

use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::Limits;
use crate::base::error::Result;
use crate::base::work::{Task, Work};
use crate::language::Expr;
use crate::language::formula::Count;
use crate::language::lexeme::{Encoding, Lexeme, QuoteSource};
use crate::recognizer::json::rules::LexemeId;

/// The texts that match all of some expressions and have a length in a range.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Language {
    exprs: SmallVec<[Expr; 2]>,
    pub length: Count,
    /// The text that they must also be spans of. A schema has only one.
    quote_source: Option<Arc<str>>,
}

impl Language {
    pub fn everything() -> Self {
        Self { exprs: SmallVec::new(), length: Count::ANY, quote_source: None }
    }

    pub fn quoting(self, source: &Arc<str>) -> Self {
        Self { quote_source: Some(source.clone()), ..self }
    }

    pub fn and(mut self, expr: Expr) -> Self {
        if !expr.is_any_text() && !self.exprs.contains(&expr) {
            self.exprs.push(expr);
        }
        self
    }

    pub fn with_length(&self, length: Count) -> Self {
        Self { length, ..self.clone() }
    }
}

pub(super) struct Lexemes {
    list: Vec<Lexeme>,
    ids: HashMap<Language, Option<LexemeId>>,
    limits: Limits,
    /// Indexed when the first quote needs it.
    quote_source: Option<Arc<QuoteSource>>,
}

impl Lexemes {
    pub fn new(limits: Limits) -> Self {
        Self { list: Vec::new(), ids: HashMap::new(), limits, quote_source: None }
    }

    pub fn into_list(self) -> Vec<Lexeme> {
        self.list
    }

    pub fn get(&self, id: LexemeId) -> &Lexeme {
        &self.list[id as usize]
    }

    /// `None` if the language is empty.
    pub fn id_of(&mut self, language: &Language, work: &mut Work) -> Result<Option<LexemeId>> {
        if let Some(&known) = self.ids.get(language) {
            return Ok(known);
        }
        work.spend(if language.exprs.is_empty() { 4 } else { 200 * language.exprs.len() })?;
        let expr = Expr::and(language.exprs.iter().cloned());
        let length = language.length.min..=language.length.max;
        let mut lexeme = work.subtask(Task::AnalyseRegex, |work| {
            Lexeme::metered(&expr, length, Encoding::JsonString, &self.limits, work)
        })?;
        if let Some(text) = &language.quote_source
            && let Some(filter) = lexeme
        {
            // Each kind of quote keeps a list of the source's words.
            work.spend(text.len() / 32)?;
            lexeme = filter.quoting(self.indexed(text)?, &self.limits, work)?;
        }
        let id = lexeme.as_ref().map(|_| self.list.len() as LexemeId);
        self.list.extend(lexeme);
        self.ids.insert(language.clone(), id);
        Ok(id)
    }

    fn indexed(&mut self, text: &Arc<str>) -> Result<Arc<QuoteSource>> {
        let known = self.quote_source.take();
        let source = known.map_or_else(|| QuoteSource::new(text.clone()).map(Arc::new), Ok)?;
        Ok(self.quote_source.insert(source).clone())
    }

    pub fn contains(&mut self, language: &Language, text: &str, work: &mut Work) -> Result<bool> {
        work.spend(1 + text.len() / 8)?;
        self.id_of(language, work)?.map_or(Ok(false), |id| self.get(id).matches(text))
    }
}
