//! A compiled constraint, whatever it was written in. It knows no vocabulary.
//!
//! Its public constructors and methods are all in `grammar.rs`, above the front ends.

use std::fmt;
use std::sync::Arc;

use super::earley::ContextFree;
use super::json;
use super::regular::Regular;
use crate::base::error::Warning;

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
    pub(crate) warnings: Arc<[Warning]>,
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

    pub(crate) fn language(&self) -> &Language {
        &self.language
    }
}

impl fmt::Debug for Grammar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Grammar").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
