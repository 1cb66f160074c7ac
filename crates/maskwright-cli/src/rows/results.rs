//! The answers to a file of prompts, a line of JSON each, which a later run can go on from.
//!
//! Lines are only ever appended, in the order of the rows. So an interrupted run leaves a prefix of
//! the answers, and at worst part of one more line.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Answered, Row};
use crate::printer::Parts;
use crate::report::{Failure, Message, Result};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Value>,
    #[serde(flatten)]
    parts: Option<&'a Parts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    request: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    references: Option<&'a str>,
}

/// What a later run reads of a line.
#[derive(Deserialize)]
struct Stored {
    version: u32,
    request: String,
    references: Option<String>,
    error: Option<String>,
}

pub struct Results {
    output: Box<dyn Write>,
    /// All that the answers depend on, but for their rows.
    settings: String,
    /// A digest of the other files that the schema refers to, if there are any.
    references: Option<String>,
    /// The rows that have their lines.
    pub done: usize,
    pub failed: usize,
    pub over_limit: usize,
}

impl Results {
    /// Writes to standard output, or goes on with a file. `references` are the texts of the files
    /// that the schema refers to.
    pub fn open(
        path: Option<&Path>,
        settings: String,
        references: &[&str],
        rows: &[Row],
    ) -> Result<Self> {
        let mut results = Self {
            output: Box::new(io::stdout()),
            settings,
            references: (!references.is_empty()).then(|| digest(&json!(references))),
            done: 0,
            failed: 0,
            over_limit: 0,
        };
        let Some(path) = path else { return Ok(results) };
        let refusal = |cause: &dyn std::fmt::Display| {
            Message::new(format!("cannot write to {}: {cause}", path.display()))
        };
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .map_err(|cause| refusal(&cause))?;
        // Some network file systems have no locks.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(refusal(&"another run is writing to it").into());
        }
        let mut stored = Vec::new();
        file.read_to_end(&mut stored).map_err(|cause| refusal(&cause))?;
        let kept = results.resume(&stored, rows).map_err(|cause| {
            refusal(&cause).help("run the command that wrote it, or name another --output")
        })?;
        file.set_len(kept as u64).map_err(|cause| refusal(&cause))?;
        results.output = Box::new(file);
        Ok(results)
    }

    /// Counts the stored answers, and returns how many bytes they take.
    fn resume(&mut self, stored: &[u8], rows: &[Row]) -> Result<usize, String> {
        let opening = format!(r#"{{"version":{VERSION},"line":"#);
        let mut kept = 0;
        for line in stored.split_inclusive(|&byte| byte == b'\n') {
            let shared = line.len().min(opening.len());
            if !line.ends_with(b"\n") && line[..shared] == opening.as_bytes()[..shared] {
                break;
            }
            let number = self.done + 1;
            let stored: Stored = serde_json::from_slice(line)
                .map_err(|_| format!("its line {number} is not an answer"))?;
            if stored.version != VERSION {
                return Err(format!(
                    "it is in version {} of the format, and only {VERSION} is known",
                    stored.version
                ));
            }
            if rows.get(self.done).is_none_or(|row| self.fingerprint(row) != stored.request) {
                return Err(format!(
                    "its line {number} is for another prompt, grammar, model or setting"
                ));
            }
            if stored.references.is_some() && stored.references != self.references {
                return Err(format!(
                    "a file that the schema refers to has changed since its line {number}"
                ));
            }
            self.done += 1;
            self.failed += usize::from(stored.error.is_some());
            kept += line.len();
        }
        Ok(kept)
    }

    fn fingerprint(&self, row: &Row) -> String {
        digest(&json!([self.settings, row.prompt, row.id]))
    }

    pub fn write(&mut self, row: &Row, answer: &Answered) -> Result<()> {
        let line = Line {
            version: VERSION,
            line: row.line,
            id: row.id.as_ref(),
            parts: answer.as_ref().ok(),
            error: answer.as_ref().err().map(Failure::to_string),
            request: self.fingerprint(row),
            references: self.references.as_deref(),
        };
        let text = serde_json::to_string(&line).map_err(io::Error::from)? + "\n";
        self.output.write_all(text.as_bytes())?;
        self.done += 1;
        self.failed += usize::from(answer.is_err());
        self.over_limit += usize::from(matches!(answer, Err(Failure::TokenLimit(_))));
        Ok(self.output.flush()?)
    }
}

fn digest(value: &Value) -> String {
    Sha256::digest(value.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
