//! The texts about a grammar that end up in a study's journal, or a file of answers.
//!
//! A journal resumes only if they are the same as when it was started, so they are a stored format
//! and do not follow changes to the planner's wording or to the names of options.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use maskwright::{Constraint, Options, Source};

use crate::grammar::{Compiled, GrammarArguments};
use crate::options::OptionFlags;
use crate::report::Result;

/// What a study's prompts say of the grammar. A free output is judged by all of it, so the model
/// is shown all of it, and not an outline.
pub fn instruction(compiled: &Compiled) -> String {
    match (&compiled.schema, &compiled.constraint.source) {
        (Some(schema), _) => {
            format!("Answer in JSON that follows this schema:\n{}", schema.in_full())
        }
        (_, Source::Regex(text)) => {
            format!("Answer only with text that matches this regex:\n{text}")
        }
        (_, Source::Choice(texts)) => {
            format!("Answer with exactly one of these: {}", texts.join(", "))
        }
        (_, Source::Gbnf(text) | Source::Lark(text) | Source::StructuralTag(text)) => {
            format!("Answer only with text that follows this grammar:\n{text}")
        }
        (_, source) => format!("Answer only with text that follows this grammar:\n{source:?}"),
    }
}

/// The text of a constraint, whatever its kind.
pub fn source_text(constraint: &Constraint) -> String {
    match &constraint.source {
        Source::JsonSchema(text)
        | Source::Regex(text)
        | Source::Gbnf(text)
        | Source::Lark(text)
        | Source::StructuralTag(text) => text.clone(),
        Source::Choice(texts) => texts.join("\n"),
        source => format!("{source:?}"),
    }
}

/// What a journal remembers of a grammar, so that it is refused for another.
pub fn describe(flags: &OptionFlags, compiled: &Compiled) -> String {
    let capitalised = |name, default| {
        let value: &str = flags.given(name).unwrap_or(default);
        value[..1].to_uppercase() + &value[1..]
    };
    let is_openapi = flags.given("dialect") == Some("openapi-3.0");
    let mut description = format!(
        "SchemaArguments {{ whitespace: {}, key_order: {}, extra_keys: {}, no_formats: {}, \
         lenient: {}, openapi: {is_openapi} }} ",
        capitalised("whitespace", "bounded"),
        capitalised("key_order", "relaxed"),
        capitalised("extra_keys", "schema"),
        flags.given("assert_formats") == Some("false"),
        flags.given("lenient") == Some("true"),
    );
    // The other options appear only when set. A limit changes no trial.
    let listed = ["whitespace", "key_order", "extra_keys", "assert_formats", "lenient"];
    for info in Options::ALL.iter().filter(|info| !info.is_limit && !listed.contains(&info.name)) {
        if let Some(value) = flags.given(info.name).filter(|&value| value != "openapi-3.0") {
            description += &format!("{}={value} ", info.name);
        }
    }
    description + &instruction(compiled)
}

/// The flags with which to resume a journal. One that was started in the key order `schema`, which
/// was once the default, goes on in it unless a flag names another.
pub fn resumed(journal: Option<&Path>, grammar: &GrammarArguments) -> Result<GrammarArguments> {
    let file = journal.and_then(|path| File::open(path).ok());
    let header = file.and_then(|file| BufReader::new(file).lines().next()?.ok());
    let mut grammar = grammar.clone();
    if header.is_some_and(|header| header.contains(", key_order: Schema, extra_keys: "))
        && grammar.flags.given("key_order").is_none()
    {
        grammar.flags = grammar.flags.with("key_order", "schema")?;
    }
    Ok(grammar)
}
