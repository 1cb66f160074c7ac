//! The flags that name a grammar, which every command shares.

use std::path::{Path, PathBuf};

use clap::Args;
use maskwright::Grammar;

use crate::report::{Message, Result, warn_about};
use crate::schema::{Schema, SchemaArguments};
use crate::source::Source;

#[derive(Args)]
#[group(skip)]
pub struct GrammarArguments {
    #[command(flatten)]
    kind: Kind,
    #[command(flatten)]
    pub schema_options: SchemaArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Grammar")]
#[group(id = "grammar", multiple = false, required = true)]
struct Kind {
    /// A JSON Schema in JSON or YAML, or a part of one as in `api.yaml#/components/schemas/Pet`.
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// A regex that the whole text must match.
    #[arg(long, allow_hyphen_values = true)]
    regex: Option<String>,
    /// One of the allowed texts; repeat the flag for each.
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    choice: Vec<String>,
    /// A grammar in llama.cpp's GBNF.
    #[arg(long, value_name = "FILE")]
    gbnf: Option<PathBuf>,
    /// A grammar in Lark's syntax.
    #[arg(long, value_name = "FILE")]
    lark: Option<PathBuf>,
}

/// A compiled grammar, and what else the commands need from its source.
pub struct Constraint {
    pub grammar: Grammar,
    /// Tells a model what to write.
    pub instruction: String,
    pub schema: Option<Schema>,
}

impl GrammarArguments {
    /// The same flags, with another file of the same kind, or else with a regex.
    pub fn with_source(&self, source: &str) -> Self {
        let Kind { schema, gbnf, lark, .. } = &self.kind;
        let [schema, gbnf, lark] =
            [schema, gbnf, lark].map(|flag| flag.as_ref().map(|_| source.into()));
        let regex =
            [&schema, &gbnf, &lark].iter().all(|file| file.is_none()).then(|| source.into());
        Self { kind: Kind { schema, regex, choice: Vec::new(), gbnf, lark }, ..*self }
    }

    /// The file or regex that names the grammar.
    pub fn name(&self) -> String {
        let Kind { schema, regex, choice, gbnf, lark } = &self.kind;
        let file = [schema, gbnf, lark].into_iter().flatten().next();
        file.map(|path| path.display().to_string()).or(regex.clone()).unwrap_or(choice.join("|"))
    }

    /// Compiles the grammar, if one is named, and prints its warnings.
    pub fn compile(&self) -> Result<Option<Constraint>> {
        let Kind { schema, regex, choice, gbnf, lark } = &self.kind;
        let constraint = if let Some(path) = schema {
            let mut schema = Schema::read(path)?;
            let grammar = schema.compile(self.schema_options)?;
            warn_about(&grammar, schema.source());
            let instruction =
                format!("Answer in JSON that follows this schema:\n{}", schema.for_prompt());
            Constraint { grammar, instruction, schema: Some(schema) }
        } else if let Some(regex) = regex {
            let source = Source::new("--regex", regex);
            from_source(&source, Grammar::regex, "Answer only with text that matches this regex:")?
        } else if let Some(path) = gbnf {
            from_file(path, Grammar::gbnf)?
        } else if let Some(path) = lark {
            from_file(path, |text| {
                Grammar::lark_with_options(text, &self.schema_options.options())
            })?
        } else if !choice.is_empty() {
            let instruction = format!("Answer with exactly one of these: {}", choice.join(", "));
            Constraint { grammar: Grammar::choice(choice)?, instruction, schema: None }
        } else {
            return Ok(None);
        };
        Ok(Some(constraint))
    }
}

fn from_file(
    path: &Path,
    compile: impl Fn(&str) -> maskwright::Result<Grammar>,
) -> Result<Constraint> {
    let source = Source::read(path)?.with_unix_lines();
    from_source(&source, compile, "Answer only with text that follows this grammar:")
}

fn from_source(
    source: &Source,
    compile: impl Fn(&str) -> maskwright::Result<Grammar>,
    request: &str,
) -> Result<Constraint> {
    let grammar =
        compile(&source.text).map_err(|error| Message::from(&error).at(source, error.span()))?;
    warn_about(&grammar, source);
    Ok(Constraint { grammar, instruction: format!("{request}\n{}", source.text), schema: None })
}
