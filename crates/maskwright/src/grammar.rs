//! A compiled constraint, whatever it was written in. It knows no vocabulary.

use std::fmt;
use std::sync::Arc;

use crate::cfg::ContextFree;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::regex::{Expr, syntax};
use crate::regular::Regular;
use crate::{JsonSchemaOptions, Limits, json};

/// The texts that an output may be. Cloning is cheap, and threads may share one.
///
/// ```
/// use maskwright::Grammar;
///
/// let grammar = Grammar::regex(r"\d{4}-\d{2}")?;
/// assert!(grammar.check(b"2024-05")?.is_none());
/// # Ok::<(), maskwright::Error>(())
/// ```
#[derive(Clone)]
pub struct Grammar {
    language: Language,
    warnings: Arc<[Warning]>,
}

#[derive(Clone)]
pub(crate) enum Language {
    Regular(Arc<Regular>),
    ContextFree(Arc<ContextFree>),
    Json(Arc<json::Schema>),
}

impl Grammar {
    pub(crate) fn new(language: Language, warnings: Vec<Warning>) -> Self {
        Self { language, warnings: warnings.into() }
    }

    /// The JSON texts that a JSON Schema allows, in the spellings that `options` allow.
    ///
    /// ```
    /// let schema = r#"{"type": "integer", "maximum": 5}"#;
    /// let grammar = maskwright::Grammar::json_schema(schema, &Default::default())?;
    /// assert!(grammar.check(b"7")?.is_some());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn json_schema(schema: &str, options: &JsonSchemaOptions) -> Result<Self> {
        let (schema, warnings) = json::Schema::new(schema, options)?;
        Ok(Self::new(Language::Json(Arc::new(schema)), warnings))
    }

    /// The texts that `pattern` matches from end to end. The syntax is the `regex` crate's, with
    /// lookahead and an ASCII `\d`.
    pub fn regex(pattern: &str) -> Result<Self> {
        Self::regex_with_limits(pattern, &Limits::default())
    }

    /// [`Grammar::regex`] under other limits than the default ones.
    pub fn regex_with_limits(pattern: &str, limits: &Limits) -> Result<Self> {
        Self::regular(syntax::whole(pattern, limits)?, limits, "no text matches the regex")
    }

    /// Exactly these texts.
    ///
    /// ```
    /// let grammar = maskwright::Grammar::choice(["yes", "no"])?;
    /// assert_eq!(grammar.check(b"yep")?.map(|mismatch| mismatch.offset()), Some(2));
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn choice<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Result<Self> {
        let (texts, limits) = (texts.into_iter().collect::<Vec<T>>(), Limits::default());
        if texts.iter().map(|text| text.as_ref().len()).sum::<usize>() > limits.source_bytes {
            let message = format!("the choices are longer than {} bytes", limits.source_bytes);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let expr = Expr::literals(texts.iter().map(T::as_ref));
        Self::regular(expr, &limits, "there is nothing to choose from")
    }

    fn regular(expr: Expr, limits: &Limits, if_empty: &str) -> Result<Self> {
        let regular = Regular::new(expr, limits)?;
        let regular = regular.ok_or_else(|| Error::new(ErrorKind::Unsatisfiable, if_empty))?;
        Ok(Self::new(Language::Regular(Arc::new(regular)), Vec::new()))
    }

    /// What was ignored in the source or, in lenient mode, dropped from it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    pub(crate) fn language(&self) -> &Language {
        &self.language
    }
}

impl fmt::Debug for Grammar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Grammar").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
