//! The JSON Schema front end: from source text to a [`Formula`].
//!
//! Drafts, references and annotations end here. Only the subschemas that the root can reach are
//! lowered, so only they can cause a refusal, and no constraint is dropped without a warning.

mod advice;
mod applicators;
mod assertions;
mod builder;
mod constants;
mod dialect;
pub(crate) mod document;
pub(crate) mod formula;
mod keyword;
mod library;
mod lowering;
pub(crate) mod options;
mod parser;
mod references;
mod unevaluated;
mod work;

pub(crate) use formula::{Count, Formula, FormulaId, Formulas, Key, TypeSet};
pub(crate) use keyword::is_annotation;
pub(crate) use lowering::{Lowered, lower};
pub use options::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Whitespace};
