//! The commands that measure a model under a grammar, and the output that they share.

pub mod doctor;
mod journal;
mod ngram;
pub mod pressure;
pub mod study;
pub mod trace;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use maskwright_decode::measure::{Document, Progress, Report};
use serde::de::DeserializeOwned;

use crate::report::{Message, Result, say};
use crate::source::Source;

/// How often a log file, which gets no bar, gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(next_help_heading = "Report")]
pub struct ReportArguments {
    /// Prints the result as JSON.
    #[arg(long)]
    json: bool,
    /// Also writes it as a web page, with plots.
    #[arg(long, value_name = "FILE", value_parser = page_path)]
    html: Option<PathBuf>,
}

impl ReportArguments {
    fn show(&self, report: &impl Report) -> Result<()> {
        let document = report.document();
        // The page comes first, since a reader of standard output may leave early.
        let written = self.html.as_deref().map_or(Ok(()), |path| write_page(path, &document));
        if self.json {
            serde_json::to_writer(io::stdout(), report).map_err(io::Error::from)?;
            writeln!(io::stdout())?;
        } else {
            print(&document)?;
        }
        written
    }
}

/// Refuses a page in a missing folder before the measurement, and not after it.
fn page_path(text: &str) -> Result<PathBuf, String> {
    let path = std::path::absolute(text).map_err(|cause| cause.to_string())?;
    match path.parent() {
        Some(folder) if folder.is_dir() && !path.is_dir() => Ok(text.into()),
        _ => Err("it must name a file in a folder that exists".into()),
    }
}

fn write_page(path: &Path, document: &Document) -> Result<()> {
    let refusal = |cause| Message::new(format!("cannot write {}: {cause}", path.display())).into();
    std::fs::write(path, document.to_html()).map_err(refusal)
}

fn print(document: &Document) -> Result<()> {
    Ok(anstream::stdout().write_all(document.to_terminal(true).as_bytes())?)
}

/// A listener that shows progress on standard error until it is dropped.
fn progress<Item>(unit: &'static str) -> impl FnMut(Progress<'_, Item>) -> ControlFlow<()> {
    let style = ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} {msg}, {elapsed}");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or(ProgressStyle::default_bar()))
        .with_message(unit)
        .with_finish(ProgressFinish::AndClear);
    let mut logged = Instant::now();
    move |progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        if bar.is_hidden() && logged.elapsed() > LOG_INTERVAL {
            say(format_args!("{} of {} {unit}", progress.done, progress.total));
            logged = Instant::now();
        }
        ControlFlow::Continue(())
    }
}

/// A file with a prompt on each line. In a `.jsonl` file each line is a JSON string.
fn read_prompts(path: &Path) -> Result<Vec<String>> {
    match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("jsonl")) {
        true => read_json_lines(path),
        false => read_lines(path, |line| Ok(line.to_owned())),
    }
}

fn read_json_lines<Item: DeserializeOwned>(path: &Path) -> Result<Vec<Item>> {
    read_lines(path, |line| serde_json::from_str(line))
}

fn read_lines<Item>(
    path: &Path,
    parse: impl Fn(&str) -> serde_json::Result<Item>,
) -> Result<Vec<Item>> {
    let source = Source::read(path)?.with_unix_lines();
    let (mut items, mut start) = (Vec::new(), 0);
    for line in source.text.split('\n') {
        if !line.trim().is_empty() {
            items.push(parse(line).map_err(|cause| {
                // The parser saw one line, so its own position would mislead.
                let cause = cause.to_string();
                let cause = cause.rsplit_once(" at line ").map_or(&*cause, |parts| parts.0);
                Message::new(cause).at(&source, Some(start..start + line.len()))
            })?);
        }
        start += line.len() + 1;
    }
    if items.is_empty() {
        return Err(Message::new(format!("{} is empty", source.name)).into());
    }
    Ok(items)
}
