//! Files of prompts: reading their rows, answering many at once, and keeping the answers.

mod answer;
mod results;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::answer::{Answered, Answerer, PARALLEL};
pub use self::results::Results;
use crate::report::{Message, Result};
use crate::source::Source;

/// One line of a file of prompts.
#[derive(Clone, Default)]
pub struct Row {
    /// Its line in the file, from 1.
    pub line: usize,
    pub prompt: String,
    /// The user's own name for it, which its answer repeats.
    pub id: Option<Value>,
    pub gold: Option<Value>,
    /// Why it has no prompt, if it has none.
    pub fault: Option<String>,
}

impl Row {
    fn from_json(text: &str) -> Self {
        let faulty = |fault: String| Self { fault: Some(fault), ..Self::default() };
        match serde_json::from_str(text) {
            Ok(Value::String(prompt)) => Self { prompt, ..Self::default() },
            Ok(mut row) => {
                let mut take = |key| row.as_object_mut().and_then(|members| members.remove(key));
                let (id, gold) = (take("id"), take("gold"));
                match take("prompt") {
                    Some(Value::String(prompt)) => Self { prompt, id, gold, ..Self::default() },
                    _ => Self {
                        id,
                        ..faulty("a row is a string, or an object with a `prompt` string".into())
                    },
                }
            }
            Err(cause) => faulty(without_position(&cause)),
        }
    }
}

/// The rows of a file, with those that cannot be read. In a `.jsonl` file or on standard input each
/// line is JSON. In any other file it is the prompt itself.
pub fn read(path: &Path) -> Result<(Source, Vec<Row>)> {
    let is_json = crate::source::is_standard_input(path)
        || path.extension().is_some_and(|end| {
            ["jsonl", "ndjson", "json"].iter().any(|known| end.eq_ignore_ascii_case(known))
        });
    let source = Source::read(path)?.with_unix_lines();
    let row = |(line, text): (usize, &str)| match is_json {
        true => Row { line, ..Row::from_json(text) },
        false => Row { line, prompt: text.into(), ..Row::default() },
    };
    let rows = lines(&source)?.into_iter().map(row).collect();
    Ok((source, rows))
}

/// The same for a measurement, which a missing row would bias.
pub fn read_all(path: &Path, needs_gold: bool) -> Result<Vec<Row>> {
    let (source, rows) = read(path)?;
    for row in &rows {
        let lacks_gold = needs_gold && row.gold.is_none();
        let fault = row.fault.as_deref().or(lacks_gold.then_some("this row has no `gold` answer"));
        if let Some(fault) = fault {
            let message = at_line(fault, &source, row.line);
            return Err(message
                .help(r#"in a .jsonl file, a row is like {"prompt": "…", "gold": …}"#)
                .into());
        }
    }
    Ok(rows)
}

pub fn read_json_lines<Item: DeserializeOwned>(path: &Path) -> Result<Vec<Item>> {
    let source = Source::read(path)?.with_unix_lines();
    let parse = |(line, text)| {
        serde_json::from_str(text)
            .map_err(|cause| at_line(&without_position(&cause), &source, line).into())
    };
    lines(&source)?.into_iter().map(parse).collect()
}

/// The lines that are not blank, with their numbers.
fn lines(source: &Source) -> Result<Vec<(usize, &str)>> {
    let lines = (1..).zip(source.text.split('\n')).filter(|(_, line)| !line.trim().is_empty());
    let lines = Vec::from_iter(lines);
    if lines.is_empty() {
        return Err(Message::new(format!("{} is empty", source.name)).into());
    }
    Ok(lines)
}

fn at_line(fault: &str, source: &Source, line: usize) -> Message {
    let mut lengths = source.text.split('\n').map(str::len);
    let start: usize = lengths.by_ref().take(line - 1).map(|length| length + 1).sum();
    Message::new(fault).at(source, Some(start..start + lengths.next().unwrap_or(0)))
}

/// The parser saw one line, so its own position would mislead.
fn without_position(cause: &serde_json::Error) -> String {
    let cause = cause.to_string();
    cause.rsplit_once(" at line ").map_or(&*cause, |parts| parts.0).into()
}

/// What `x-quote` is compiled against before any one row is known.
pub fn sample_text(rows: &[Row]) -> String {
    Vec::from_iter(rows.iter().take(100).map(|row| row.prompt.as_str())).join("\n")
}
