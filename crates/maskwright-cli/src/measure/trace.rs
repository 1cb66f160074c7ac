//! `maskwright generate --trace`: each output coloured by the mass that its steps kept.

use std::io::{Write, stdout};
use std::path::PathBuf;

use clap::Args;
use maskwright_decode::measure::trace;
use maskwright_decode::{LanguageModel, Output};

use super::{page_path, print, write_page};
use crate::report::Result;

#[derive(Args)]
pub struct TraceArguments {
    /// Shows what the grammar did at each token, and what the model wanted instead.
    #[arg(long = "trace")]
    pub is_on: bool,
    /// Also writes the trace as a web page.
    #[arg(long, value_name = "FILE", requires = "is_on", value_parser = page_path)]
    html: Option<PathBuf>,
}

impl TraceArguments {
    /// Lines of JSON hold the trace already, so with `json` only the page is left to write.
    pub fn show(&self, outputs: &[Output], model: &dyn LanguageModel, json: bool) -> Result<()> {
        let traced = outputs.iter().filter(|_| self.is_on);
        let mut documents = traced.map(|output| trace(&output.trace, model.vocabulary()));
        let Some(mut document) = documents.next() else { return Ok(()) };
        documents.for_each(|next| document.append(next));
        let written = self.html.as_deref().map_or(Ok(()), |path| write_page(path, &document));
        if !json {
            writeln!(stdout())?;
            print(&document)?;
        }
        written
    }
}
