//! The flags that name a grammar, which every command shares. They only make a [`Constraint`].

use std::path::PathBuf;

use clap::Args;
use maskwright::{Constraint, Grammar};
use maskwright_chat::Answer;

use crate::options::OptionFlags;
use crate::report::{Message, Result, warn_about};
use crate::schema::{Document, Schema};
use crate::source::Source;

/// Ends the help of an error that says that there is no grammar.
pub const GRAMMAR_FLAGS: &str =
    "pass --schema, --regex, --choice, --gbnf, --lark, --structural-tag or --tools";

#[derive(Args, Clone)]
#[group(skip)]
pub struct GrammarArguments {
    #[command(flatten)]
    kind: Kind,
    #[command(flatten)]
    pub flags: OptionFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Grammar")]
#[group(id = "grammar", multiple = false)]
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
    /// A structural tag, in JSON or YAML.
    #[arg(long, value_name = "FILE")]
    structural_tag: Option<PathBuf>,
}

/// A constraint with its grammar, and its files if it is a schema.
pub struct Compiled {
    pub constraint: Constraint,
    pub grammar: Grammar,
    pub schema: Option<Schema>,
}

impl Compiled {
    pub fn answer(&self) -> Answer {
        Answer::with_grammar(self.grammar.clone(), &self.constraint)
    }
}

impl GrammarArguments {
    /// The same flags, with another file of the same kind, or else with a regex.
    pub fn with_source(&self, source: &str) -> Self {
        let files = self.kind.files().map(|file| file.as_ref().map(|_| source.into()));
        let regex = files.iter().all(Option::is_none).then(|| source.into());
        let [schema, gbnf, lark, structural_tag] = files;
        let kind = Kind { schema, regex, choice: Vec::new(), gbnf, lark, structural_tag };
        Self { kind, flags: self.flags.clone() }
    }

    /// The same flags, with `x-quote` held to `text` unless a flag gave a source.
    pub fn quoting(&self, text: &str) -> Self {
        let mut quoting = self.clone();
        quoting.flags.options.default_quote_source(text);
        quoting
    }

    /// The file or regex that names the grammar.
    pub fn name(&self) -> String {
        let Kind { regex, choice, .. } = &self.kind;
        let file = self.kind.files().into_iter().flatten().next();
        file.map(|path| path.display().to_string()).or(regex.clone()).unwrap_or(choice.join("|"))
    }

    /// Compiles the grammar, if one is named, and prints its warnings.
    pub fn compile(&self) -> Result<Option<Compiled>> {
        use maskwright::Source::{Choice, Gbnf, Lark, Regex, StructuralTag};
        let Kind { schema, regex, choice, gbnf, lark, structural_tag } = &self.kind;
        let compiled = if let Some(path) = schema {
            let mut schema = Schema::read(path)?;
            let (constraint, grammar) = schema.compile(&self.flags.options)?;
            warn_about(grammar.warnings(), schema.source());
            Compiled { constraint, grammar, schema: Some(schema) }
        } else if let Some(regex) = regex {
            self.compile_text(Regex, &Source::new("--regex", regex))?
        } else if let Some(path) = gbnf {
            self.compile_text(Gbnf, &Source::read(path)?.with_unix_lines())?
        } else if let Some(path) = lark {
            self.compile_text(Lark, &Source::read(path)?.with_unix_lines())?
        } else if let Some(path) = structural_tag {
            let document = Document::read(path)?;
            let compiled = self.compile_source(StructuralTag(document.json.clone()));
            let compiled = compiled.map_err(|error| document.locate(&error))?;
            warn_about(compiled.grammar.warnings(), &document.source);
            compiled
        } else if !choice.is_empty() {
            self.compile_source(Choice(choice.clone()))?
        } else {
            return Ok(None);
        };
        Ok(Some(compiled))
    }

    fn compile_text(
        &self,
        syntax: fn(String) -> maskwright::Source,
        source: &Source,
    ) -> Result<Compiled> {
        let compiled = self.compile_source(syntax(source.text.clone()));
        let compiled = compiled.map_err(|error| Message::from(&error).at(source, error.span()))?;
        warn_about(compiled.grammar.warnings(), source);
        Ok(compiled)
    }

    fn compile_source(&self, source: maskwright::Source) -> maskwright::Result<Compiled> {
        let constraint = Constraint { source, options: self.flags.options.clone() };
        Ok(Compiled { grammar: constraint.compile()?, constraint, schema: None })
    }
}

impl Kind {
    fn files(&self) -> [&Option<PathBuf>; 4] {
        [&self.schema, &self.gbnf, &self.lark, &self.structural_tag]
    }
}
