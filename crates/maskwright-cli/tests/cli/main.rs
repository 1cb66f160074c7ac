//! Runs the built command as a user would, in a folder of its own.

mod check;
mod download;
mod generate;
mod measure;
mod rows;
mod serve;
mod turn;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const REAL_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// A path from the root of the repository.
fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A model with random weights, which gives a grammar no help at all.
fn tiny_model() -> PathBuf {
    repository("crates/maskwright-model/tests/reference/mistral")
}

struct Folder(TempDir);

#[derive(Debug, PartialEq)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// The command with these words, which reads the file `input` as its standard input.
    fn command(&self, words: &str) -> Command {
        let input = self.0.path().join("input");
        let input = fs::File::options().read(true).append(true).create(true).open(input).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_maskwright"));
        command.args(words.split_whitespace()).current_dir(self.0.path()).stdin(input);
        command.env("MASKWRIGHT_MODEL", tiny_model()).env("NO_COLOR", "1");
        command
    }

    fn run(&self, words: &str) -> Outcome {
        Outcome::of(&mut self.command(words))
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Asserts the exit status, and that standard error holds each phrase.
    #[track_caller]
    fn expect(self, status: i32, phrases: &[&str]) -> Self {
        let said = phrases.iter().all(|phrase| self.stderr.contains(phrase));
        assert!(
            self.status == Some(status) && said,
            "{:?}\n{}{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }
}

#[test]
fn completions_know_the_flags() {
    assert!(Folder::new().run("completions bash").expect(0, &[]).stdout.contains("--max-tokens"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for words in ["generate --raw --regex a{9} hi", "generate --raw --json hi", "completions zsh"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            Outcome::of(Folder::new().command(words).stdout(writer)).expect(0, &[]).stderr,
            ""
        );
    }
}
