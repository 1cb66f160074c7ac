//! The grammar of one tool's arguments.

use std::sync::Arc;

use super::definition::Tool;
use super::schema_options;
use crate::JsonSchemaOptions;
use crate::base::error::{ErrorKind, Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::json_schema;
use crate::recognizer::notation::Notation;
use crate::recognizer::notation::syntax::Syntax;

impl Tool<'_> {
    /// Each error and warning names the tool.
    pub(super) fn arguments(
        &self,
        builder: &mut Builder,
        notation: &Arc<Notation>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        let (earlier, prefix) = (builder.warnings.len(), format!("tool `{}`: ", self.name));
        let part =
            self.compile(builder, notation, options).map_err(|error| error.with_prefix(&prefix))?;
        for warning in &mut builder.warnings[earlier..] {
            *warning = Warning::new(warning.pointer(), [&prefix, warning.message()].concat());
        }
        Ok(part)
    }

    fn compile(
        &self,
        builder: &mut Builder,
        notation: &Arc<Notation>,
        options: &JsonSchemaOptions,
    ) -> Result<Part> {
        self.warn_of_unknown_fields(&mut builder.warnings);
        let (schema, source) = (self.schema()?, self.schema_source());
        let options = &schema_options(options, self.is_strict()?);
        if notation.description.syntax != Syntax::Json || self.input_grammar()?.is_some() {
            return Err(source.error(ErrorKind::Unsupported, "only JSON arguments can be enforced"));
        }
        builder.embed_at(&self.name, source, json_schema::compile(&schema, options))
    }
}
