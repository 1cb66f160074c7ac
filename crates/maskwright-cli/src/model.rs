//! The flags that choose a model, and the progress bar for its download.

use clap::{Args, ValueEnum};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use maskwright::Limits;
use maskwright_model::{Download, Model, ModelOptions, Precision};

use crate::report::{Result, say};

/// Smaller files arrive before a line about them could be read.
const ANNOUNCED_BYTES: u64 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArguments {
    /// A folder, a GGUF file, or `owner/name[/file.gguf]` on Hugging Face.
    #[arg(long, env = "MASKWRIGHT_MODEL", default_value = "HuggingFaceTB/SmolLM2-360M-Instruct")]
    pub model: String,
    /// Converts the weights [default: as their file has them].
    #[arg(long, value_enum)]
    pub precision: Option<PrecisionFlag>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum PrecisionFlag {
    /// Exact.
    F32,
    /// Eight bits: smaller, faster and less exact.
    Q8,
}

impl ModelArguments {
    /// Loads the model that `--model` names, or another at the same precision. `limits` bound its
    /// vocabulary's caches.
    pub fn load(&self, name: &str, limits: Limits) -> Result<Model> {
        let template = "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left";
        let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style);
        let listener = bar.clone();
        let mut options = ModelOptions::default()
            .limits(limits)
            .on_download(move |download| show(&listener, download));
        if let Some(precision) = self.precision {
            options = options.precision(match precision {
                PrecisionFlag::F32 => Precision::F32,
                PrecisionFlag::Q8 => Precision::Q8,
            });
        }
        let model = Model::load(name, &options);
        bar.finish_and_clear();
        Ok(model?)
    }
}

fn show(bar: &ProgressBar, download: Download<'_>) {
    if download.total < ANNOUNCED_BYTES {
        return;
    }
    if bar.message() != download.file {
        // A log file gets no bar, so it gets a line.
        if bar.is_hidden() {
            say(format_args!("downloading {} ({})", download.file, HumanBytes(download.total)));
        }
        bar.reset();
        bar.set_length(download.total);
        bar.set_message(download.file.to_owned());
    }
    bar.set_position(download.received);
}
