//! `maskwright check`: compiles a grammar, and finds where a text first leaves it.

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::Args;
use maskwright::{Grammar, Mismatch};

use crate::grammar::{GRAMMAR_FLAGS, GrammarArguments};
use crate::report::{Failure, Message, Result};
use crate::source::Source;
use crate::turn::TurnArguments;

#[derive(Args)]
pub struct Arguments {
    /// A text to check against the grammar, or `-` for standard input.
    file: Option<PathBuf>,
    #[command(flatten)]
    grammar: GrammarArguments,
    #[command(flatten)]
    turn: TurnArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (compiled, flags) = (arguments.grammar.compile()?, &arguments.grammar.flags);
    let request = arguments.turn.read(compiled.as_ref(), &flags.options)?;
    let grammar = request.plan(&request.turn, None)?.grammar;
    let grammar =
        grammar.ok_or_else(|| Message::new("name a grammar to check").help(GRAMMAR_FLAGS))?;
    let Some(path) = &arguments.file else {
        return Ok(writeln!(stdout(), "the grammar compiles")?);
    };
    let text = Source::read(path)?;
    let Some((form, mismatch)) = find_mismatch(&grammar, &text)? else {
        return Ok(writeln!(stdout(), "{} matches the grammar", text.name)?);
    };

    let offset = mismatch.offset();
    let fault = if offset < form.text.len() { "leaves the grammar" } else { "ends too early" };
    let place = Some(mismatch.place()).filter(|place| !place.is_empty());
    let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
    let mut message = Message::new(format!("the text {fault}{place}"))
        .at(&form, Some(offset..offset + 1))
        .label(Some(format!("expected {}", mismatch.expected())));
    if let Some(mut schema) = compiled.and_then(|compiled| compiled.schema)
        && let Ok((_, wider)) = schema.compile(&flags.in_any_spelling()?.options)
        && matches!(find_mismatch(&wider, &text), Ok(None))
    {
        message = message.help(
            "it is valid, but not spelt as it would be generated; \
             pass --key-order any --whitespace any to accept it",
        );
    }
    Err(Failure::Mismatch(message.into()))
}

/// The kind of line break and a final one belong to the file, so the text may match with or without
/// them. If it matches in no form, this gives the form that went furthest.
fn find_mismatch(grammar: &Grammar, text: &Source) -> Result<Option<(Source, Mismatch)>> {
    let unix = text.with_unix_lines();
    let mut mismatches = Vec::new();
    for form in [text.clone(), unix.clone(), unix.without_last_line_break()] {
        match grammar.check(form.text.as_bytes())? {
            Some(mismatch) => mismatches.push((form, mismatch)),
            None => return Ok(None),
        }
    }
    Ok(mismatches.into_iter().max_by_key(|(form, mismatch)| {
        let read = form.text.bytes().take(mismatch.offset());
        read.filter(|byte| !b"\r\n".contains(byte)).count()
    }))
}
