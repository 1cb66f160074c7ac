//! Replays schemas and their instances, once each and with cold caches, and lists the slowest steps.

mod corpus;
mod replay;
mod report;
mod scaling;
mod tokenizer;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use maskwright::{JsonSchemaOptions, KeyOrder, Whitespace};

use crate::tokenizer::Tokenizer;

/// Times Maskwright's masks on real schemas, without Python in the way.
#[derive(Parser)]
struct Arguments {
    /// A tiktoken file of ranks, such as Llama 3's tokenizer.model
    ranks: PathBuf,
    /// A JSON Lines file, or a folder of JSON files, of {"schema", "tests": [{"data", "valid"}]}
    cases: PathBuf,
    /// Take every Nth schema
    #[arg(long, default_value = "1")]
    every: std::num::NonZeroUsize,
    /// Take the schemas whose name contains this
    #[arg(long, default_value = "")]
    only: String,
    /// Indent the instances by two spaces
    #[arg(long)]
    indent: bool,
    /// Which spelling rules to compile with
    #[arg(long, value_enum, default_value = "any")]
    spelling: Spelling,
    /// Give each valid instance a budget of its own length plus this
    #[arg(long)]
    slack: Option<usize>,
    /// How many of the slowest steps and first masks to list
    #[arg(long, default_value_t = 15)]
    slowest: usize,
    /// Check every Nth mask against trying each token, instead of timing
    #[arg(long, value_name = "N")]
    verify: Option<std::num::NonZeroUsize>,
    /// Compare the masks a second of this many threads, which share each grammar, with one's
    #[arg(long)]
    threads: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Spelling {
    /// Any whitespace and any order of keys
    Any,
    /// Bounded whitespace and the schema's order
    Default,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let tokenizer = Tokenizer::read(&arguments.ranks)?;
    let cases = corpus::read(&arguments, &tokenizer)?;
    let options = match arguments.spelling {
        Spelling::Any => {
            JsonSchemaOptions::default().whitespace(Whitespace::Any).key_order(KeyOrder::Any)
        }
        Spelling::Default => JsonSchemaOptions::default(),
    };
    let setting =
        replay::Setting { vocabulary: &tokenizer.vocabulary, options, slack: arguments.slack };
    match (arguments.verify, arguments.threads) {
        (Some(every), _) => setting.verify(&cases, every.get()),
        (_, Some(threads)) => scaling::compare(&setting, &cases, threads.get()),
        _ => report::show(&setting, &cases, &setting.time(&cases)?, arguments.slowest),
    }
}
