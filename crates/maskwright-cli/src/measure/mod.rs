//! The commands that measure a model under a grammar, and the output that they share.

pub mod doctor;
pub mod eval;
pub mod journal;
mod ngram;
pub mod pressure;
pub mod study;
pub mod trace;
mod trial;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::Args;
use maskwright_decode::measure::{Document, Progress, Report};

use crate::progress::Bar;
use crate::report::{Message, Result};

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
    let mut bar = Bar::new(unit);
    move |progress| {
        bar.show(progress.done, progress.total);
        ControlFlow::Continue(())
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be from 0 to 1")
}
