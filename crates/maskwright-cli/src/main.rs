//! The `maskwright` command. Results go to standard output, and everything else to standard error.

mod check;
mod decoding;
mod generate;
mod grammar;
mod measure;
mod model;
mod options;
mod printer;
mod progress;
mod prompt;
mod report;
mod rows;
mod schema;
mod serve;
mod source;
mod turn;
mod yaml;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::report::Result;

/// Generates and checks text under a JSON Schema, a regex or a grammar.
#[derive(Parser)]
#[command(name = "maskwright", version)]
enum Command {
    /// Has a model answer a prompt, or a file of them, in text that the grammar allows.
    Generate(Box<generate::Arguments>),
    /// Says whether a grammar compiles, and where a text first leaves it. Needs no model.
    Check(Box<check::Arguments>),
    /// Measures how often the answers are right, against gold ones.
    Eval(Box<measure::eval::Arguments>),
    /// Finds where a grammar overrules the model, and says what to do about it.
    Doctor(Box<measure::doctor::Arguments>),
    /// Plots how a constraint's weight varies over outputs, or shows a grammar's entropy.
    Pressure(Box<measure::pressure::Arguments>),
    /// Runs an experiment on constrained decoding.
    #[command(subcommand)]
    Study(Box<measure::study::Arguments>),
    /// Serves a model, or fronts another server, through OpenAI's API, with a playground at `/`.
    Serve(Box<serve::Arguments>),
    /// Prints a completion script for a shell.
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Generate(arguments) => generate::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Eval(arguments) => measure::eval::run(&arguments),
        Command::Doctor(arguments) => measure::doctor::run(&arguments),
        Command::Pressure(arguments) => measure::pressure::run(&arguments),
        Command::Study(arguments) => measure::study::run(&arguments),
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Completions { shell } => print_completions(shell),
    };
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "maskwright", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
