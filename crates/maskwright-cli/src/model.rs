//! The flags that choose a model, and the progress bar for its download.

use std::sync::Arc;

use clap::{Args, ValueEnum};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use maskwright::Limits;
use maskwright_decode::ChatModel;
use maskwright_model::{Download, ModelOptions, Precision, load_tokenizer};
use maskwright_remote::{RemoteModel, RemoteOptions};

use crate::report::{Message, Result, say};

/// One that runs here, or behind a server.
pub type Model = Arc<dyn ChatModel>;

/// Smaller files arrive before a line about them could be read.
const ANNOUNCED_BYTES: u64 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArguments {
    /// A folder, a GGUF file, `owner/name[/file.gguf]` on Hugging Face, or the URL of llama-server, Ollama or vLLM.
    #[arg(long, env = "MASKWRIGHT_MODEL", default_value = "HuggingFaceTB/SmolLM2-360M-Instruct")]
    pub model: String,
    /// Converts the weights [default: as their file has them].
    #[arg(long, value_enum)]
    pub precision: Option<PrecisionFlag>,
    /// With a URL: where the model's tokenizer and chat template are, named as a model is.
    #[arg(long, value_name = "MODEL", env = "MASKWRIGHT_TOKENIZER")]
    tokenizer: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum PrecisionFlag {
    /// Exact.
    F32,
    /// Eight bits: smaller, faster and less exact.
    Q8,
}

impl ModelArguments {
    /// Loads the model that `--model` names. `limits` bound its vocabulary's caches.
    pub fn load(&self, limits: Limits) -> Result<Model> {
        self.load_named(&self.model, limits)
    }

    /// Loads another, with the same flags.
    pub fn load_named(&self, name: &str, limits: Limits) -> Result<Model> {
        if RemoteModel::is_address(name) {
            return Ok(Arc::new(self.connect(name, limits)?));
        }
        if self.tokenizer.is_some() {
            return Err(Message::new(
                "--tokenizer is for a model behind a URL; others have their own",
            )
            .into());
        }
        Ok(Arc::new(
            self.with_files(limits, |options| maskwright_model::Model::load(name, options))?,
        ))
    }

    pub fn connect(&self, address: &str, limits: Limits) -> Result<RemoteModel> {
        if self.precision.is_some() {
            return Err(Message::new("--precision cannot change a model that a server runs").into());
        }
        let mut options = RemoteOptions::from_environment()?.limits(limits);
        if let Some(name) = &self.tokenizer {
            let (vocabulary, template) =
                self.with_files(limits, |options| load_tokenizer(name, options))?;
            options = options.tokenizer(vocabulary, template);
        }
        let refusal =
            |cause| Message::new(format_args!("cannot use the server in --model: {cause}"));
        Ok(RemoteModel::connect(address, options).map_err(refusal)?)
    }

    /// Runs `load` with a bar for what it downloads.
    fn with_files<T>(
        &self,
        limits: Limits,
        load: impl FnOnce(&ModelOptions) -> maskwright_model::Result<T>,
    ) -> Result<T> {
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
        let loaded = load(&options);
        bar.finish_and_clear();
        Ok(loaded?)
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
