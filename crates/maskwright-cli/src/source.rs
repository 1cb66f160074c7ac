//! The one place that reads the user's files, so that all of them may be saved the same ways.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::report::{Message, Result};

/// Well above the largest grammar, so that a wrong file, or an endless pipe, is refused quickly.
const MAX_BYTES: u64 = 64 << 20;

/// A text, and what to call it in a message.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: &str, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file, or standard input for `-`. It is UTF-8 unless a byte-order mark says otherwise.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = if is_standard_input(path) {
            ("standard input".into(), read_standard_input())
        } else {
            (path.display().to_string(), File::open(path).and_then(read_bounded))
        };
        let bytes = bytes.map_err(|cause| Message::new(format!("cannot read {name}: {cause}")))?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self { name, text: text.into() };
        if malformed {
            let start = source.text.find(char::REPLACEMENT_CHARACTER);
            let message = Message::new(format!("{} is not valid {}", source.name, encoding.name()));
            let message = message.at(&source, start.map(|start| start..start + 1));
            return Err(message.help("save it as UTF-8").into());
        }
        Ok(source)
    }

    /// The same source with `\n` for every line break.
    pub fn with_unix_lines(&self) -> Self {
        Self::new(&self.name, self.text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// The same source without the line break that an editor or `echo` puts at its end.
    pub fn without_last_line_break(&self) -> Self {
        Self::new(&self.name, self.text.strip_suffix('\n').unwrap_or(&self.text))
    }
}

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn read_standard_input() -> io::Result<Vec<u8>> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    if TAKEN.swap(true, Ordering::Relaxed) {
        return Err(io::Error::other("only one argument can be `-`"));
    }
    read_bounded(io::stdin())
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}
