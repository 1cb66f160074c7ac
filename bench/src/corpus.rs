//! Reads the schemas, and spells their instances as a model would.

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result};
use maskwright::TokenId;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::Arguments;
use crate::tokenizer::Tokenizer;

pub struct Case {
    pub name: String,
    pub schema: String,
    /// Each instance's tokens, and whether it is valid.
    pub texts: Vec<(Vec<TokenId>, bool)>,
}

#[derive(Deserialize)]
struct Stored {
    name: Option<String>,
    schema: Box<RawValue>,
    #[serde(default)]
    tests: Vec<Test>,
}

#[derive(Deserialize)]
struct Test {
    data: Value,
    valid: bool,
}

pub fn read(arguments: &Arguments, tokenizer: &Tokenizer) -> Result<Vec<Case>> {
    let path = &arguments.cases;
    let mut sources: Vec<(String, String)> = Vec::new();
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            let file = entry?.path();
            sources.push((file.display().to_string(), fs::read_to_string(&file)?));
        }
        sources.sort();
    } else {
        let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let lines = (1..).zip(text.lines()).filter(|line| !line.1.trim().is_empty());
        sources.extend(lines.map(|(number, line)| (format!("line {number}"), line.to_owned())));
    }
    let mut cases = Vec::new();
    for (place, source) in sources.into_iter().step_by(arguments.every.get()) {
        let stored: Stored = serde_json::from_str(&source).with_context(|| place.clone())?;
        let name = stored.name.unwrap_or(place);
        if name.contains(&arguments.only) {
            let encode = |test: &Test| {
                Ok((tokenizer.encode(&spell(&test.data, arguments.indent)?), test.valid))
            };
            let texts = stored.tests.iter().map(encode).collect::<Result<_>>()?;
            cases.push(Case { name, schema: stored.schema.get().to_owned(), texts });
        }
    }
    Ok(cases)
}

fn spell(value: &Value, is_indented: bool) -> Result<String> {
    if is_indented {
        return Ok(serde_json::to_string_pretty(value)?);
    }
    let mut text = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, Spaced))?;
    Ok(String::from_utf8(text)?)
}

/// A space after each comma and colon.
struct Spaced;

impl serde_json::ser::Formatter for Spaced {
    fn begin_array_value<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        out.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
