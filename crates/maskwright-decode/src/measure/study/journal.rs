//! A study's finished trials in a file: a line of JSON for the settings, then one for each trial.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, ErrorKind, Result};

const VERSION: u32 = 1;

pub(super) struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Opens or starts a journal, and puts its trials in `trials`.
    pub fn open<Trial: DeserializeOwned>(
        path: &Path,
        mut header: Value,
        context: &str,
        trials: &mut Vec<Trial>,
    ) -> Result<Self> {
        (header["version"], header["context"]) = (VERSION.into(), context.into());
        let options = File::options().read(true).append(true).create(true).clone();
        let mut file = options.open(path).map_err(|cause| refusal(path, cause))?;
        file.try_lock().map_err(|_| refusal(path, "another study is writing it"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|cause| refusal(path, cause))?;
        let mut journal = Self { file, path: path.into() };
        trials.clear();
        if bytes.is_empty() {
            journal.append(&header)?;
            return Ok(journal);
        }

        // A line without its line break was cut off while it was written.
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let mut lines = bytes[..whole].split_inclusive(|&byte| byte == b'\n');
        let found = lines.next().and_then(|line| serde_json::from_slice::<Value>(line).ok());
        let found = found.filter(|found| found["study"].is_string());
        let found = found.ok_or_else(|| refusal(path, "it is not the journal of a study"))?;
        if found["version"] != VERSION {
            let cause = format!("it has version {}, and only {VERSION} is known", found["version"]);
            return Err(refusal(path, cause));
        }
        // Through text, so that both sides' numbers have been rounded the same way.
        let header: Value = header.to_string().parse().unwrap_or(header);
        let mut settings = header.as_object().into_iter().flatten();
        if let Some((name, _)) = settings.rfind(|(name, value)| found[name] != **value) {
            let name = if found["study"] == header["study"] { name } else { "study" };
            return Err(refusal(path, format_args!("it was started with another `{name}`")));
        }
        for (number, line) in (2..).zip(lines) {
            let trial = serde_json::from_slice(line);
            trials
                .push(trial.map_err(|_| refusal(path, format_args!("line {number} is damaged")))?);
        }
        journal.file.set_len(whole as u64).map_err(|cause| refusal(path, cause))?;
        Ok(journal)
    }

    pub fn append(&mut self, entry: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(entry).map_err(|cause| refusal(&self.path, cause))? + "\n";
        self.file.write_all(line.as_bytes()).map_err(|cause| refusal(&self.path, cause))
    }
}

fn refusal(path: &Path, cause: impl Display) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("cannot use the journal {}: {cause}", path.display()),
    )
}
