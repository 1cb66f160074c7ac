//! The grammar of one tool's arguments.

use std::sync::Arc;

use super::definition::{InputGrammar, InputSyntax, Tool};
use super::schema_options;
use crate::base::error::{Result, Warning};
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::frontend::request::written::{Draft, WritableSchema};
use crate::frontend::{json_schema, lark, regex};
use crate::recognizer::compiled::Language;
use crate::recognizer::notation::Notation;
use crate::recognizer::notation::input::{INPUT, Input};
use crate::recognizer::notation::syntax::Syntax;
use crate::{Grammar, JsonSchemaOptions};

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
        let pattern = match self.input_grammar()? {
            Some(input) => match input.compile(builder, options)?.language() {
                Language::Regular(regular) => Some(regular.expr.clone()),
                Language::ContextFree(language) => {
                    let (input, keys) = (Input(language.clone()), vec![INPUT.into()]);
                    return builder.embed_written(&self.name, input, keys, notation, options);
                }
                Language::Json(_) => unreachable!("a Lark grammar or a regex is no schema"),
            },
            None if notation.description.syntax == Syntax::Json => {
                return builder.embed_at(
                    &self.name,
                    source,
                    json_schema::compile(&schema, options),
                );
            }
            None => None,
        };
        let compiled = Draft::new(&schema, options).and_then(|mut draft| {
            pattern.iter().for_each(|pattern| draft.require_pattern(INPUT, pattern));
            draft.compile(notation, options)
        });
        if notation.description.syntax == Syntax::Json {
            return builder.embed_at(
                &self.name,
                source,
                compiled.map(WritableSchema::into_grammar),
            );
        }
        builder.embed_written_at(&self.name, source, compiled, notation, options)
    }
}

impl InputGrammar<'_> {
    fn compile(&self, builder: &mut Builder, options: &JsonSchemaOptions) -> Result<Grammar> {
        let text = self.source.exact_text()?;
        let compiled = match self.syntax {
            InputSyntax::Lark => lark::compile(&text, options),
            InputSyntax::Regex => regex::compile(&text, &options.limits),
        };
        builder.adopt(self.source, compiled)
    }
}
