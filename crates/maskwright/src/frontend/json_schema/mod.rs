//! The JSON Schema front end: from source text to a Boolean formula, which the JSON machine compiles.
//!
//! Drafts, references and annotations end here. Only the subschemas that the root can reach are
//! lowered, so only they can cause a refusal, and no constraint is dropped without a warning.

mod advice;
mod applicators;
mod assertions;
mod builder;
mod constants;
mod dialect;
mod keyword;
mod library;
mod lowering;
mod references;
mod unevaluated;

use std::sync::Arc;

pub(crate) use self::lowering::lower;
use crate::base::error::Result;
use crate::recognizer::compiled::Language;
use crate::recognizer::json::Schema;
use crate::{Grammar, JsonSchemaOptions};

pub(crate) fn compile(source: &str, options: &JsonSchemaOptions) -> Result<Grammar> {
    let (schema, warnings) = Schema::new(lower(source, options)?, options)?;
    Ok(Grammar::new(Language::Json(Arc::new(schema)), warnings))
}
