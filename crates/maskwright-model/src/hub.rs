//! Finds a model's files: on disk, in the Hugging Face cache, or on the hub, in that order.
//!
//! A file enters the cache only when it is whole, and weights are fetched last. So a cached model
//! that has its weights has its optional files too, and needs no network.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};

use crate::checkpoint::folder;
use crate::options::DownloadListener;
use crate::{Download, Error, ErrorKind, ModelOptions, Result};

/// The folder or GGUF file that `name` stands for.
pub(crate) fn locate(name: &str, options: &ModelOptions) -> Result<PathBuf> {
    if Path::new(name).exists() {
        return Ok(name.into());
    }
    let is_word = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let (owner, model, gguf) = match name.splitn(3, '/').collect::<Vec<_>>()[..] {
        [owner, model] if !model.ends_with(".gguf") => (owner, model, None),
        [owner, model, file] if file.ends_with(".gguf") => (owner, model, Some(file)),
        _ => ("", "", None),
    };
    if ![owner, model]
        .into_iter()
        .chain(gguf.into_iter().flat_map(|file| file.split('/')))
        .all(is_word)
    {
        let message = format!(
            "`{name}` is not a file or folder here, and a model on the hub is named \
             `owner/name` or `owner/name/file.gguf`"
        );
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    let client = HFClientSync::new().map_err(|cause| Error::new(ErrorKind::Download, cause))?;
    let repository =
        Repository { remote: client.model(owner, model), listener: options.on_download.clone() };
    match gguf {
        Some(file) => repository.cached(file).map_or_else(|| repository.require(file), Ok),
        None => repository.cached_folder().map_or_else(|| repository.download_folder(), Ok),
    }
}

/// The switch of Hugging Face's own tools, which the client does not read.
fn is_offline() -> bool {
    let setting = std::env::var("HF_HUB_OFFLINE").unwrap_or_default();
    ["1", "on", "yes", "true"].contains(&setting.to_lowercase().as_str())
}

struct Repository {
    remote: HFRepositorySync<RepoTypeModel>,
    listener: Option<DownloadListener>,
}

impl Repository {
    fn cached(&self, file: &str) -> Option<PathBuf> {
        self.remote.download_file().filename(file).local_files_only(true).send().ok()
    }

    fn cached_folder(&self) -> Option<PathBuf> {
        let path = self.cached(folder::CONFIG)?.parent()?.to_owned();
        let weights = folder::weight_files(&path).ok()?;
        let mut files = weights.iter().map(String::as_str).chain([folder::TOKENIZER]);
        files.all(|file| path.join(file).exists()).then_some(path)
    }

    fn download_folder(&self) -> Result<PathBuf> {
        let mut path = self.require(folder::CONFIG)?;
        path.pop();
        // Refuse an unsupported architecture before fetching gigabytes of it.
        folder::read_config(&path)?;
        for file in folder::OPTIONAL_FILES {
            self.download(file)?;
        }
        self.require(folder::TOKENIZER)?;
        for file in folder::weight_files(&path)? {
            self.require(&file)?;
        }
        Ok(path)
    }

    fn require(&self, file: &str) -> Result<PathBuf> {
        self.download(file)?.ok_or_else(|| self.not_found(&format!("the hub has no {file} for it")))
    }

    /// Returns `None` if the hub has no such file.
    fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        if is_offline() {
            return Err(self.not_found("it is not in the cache, and HF_HUB_OFFLINE is set"));
        }
        let progress = Arc::new(Progress {
            file: file.into(),
            total: 0.into(),
            listener: self.listener.clone(),
        });
        let request = self.remote.download_file().filename(file).progress(Arc::clone(&progress));
        let failed = |cause: &dyn std::fmt::Display| {
            let message = format!("cannot download {file} of {}: {cause}", self.remote.repo_path());
            Error::new(ErrorKind::Download, message)
        };
        let path = match request.send() {
            Ok(path) => path,
            Err(HFError::EntryNotFound { .. }) => return Ok(None),
            Err(
                HFError::RepoNotFound { .. }
                | HFError::AuthRequired { .. }
                | HFError::Forbidden { .. },
            ) => {
                let reason = "the hub refused it; check the name, and set HF_TOKEN if it is gated";
                return Err(self.not_found(reason));
            }
            Err(cause) => return Err(failed(&cause)),
        };
        // The client caches whatever answers its request for the body, an error page included.
        let size = fs::metadata(&path).map_err(|cause| failed(&cause))?.len();
        let total = progress.total.load(Relaxed);
        if size < total {
            let stored = fs::canonicalize(&path).map_err(|cause| failed(&cause))?;
            fs::remove_file(stored).map_err(|cause| failed(&cause))?;
            return Err(failed(&format_args!("{size} of its {total} bytes arrived")));
        }
        Ok(Some(path))
    }

    fn not_found(&self, reason: &str) -> Error {
        let name = self.remote.repo_path();
        Error::new(ErrorKind::NotFound, format!("cannot find the model `{name}`: {reason}"))
    }
}

struct Progress {
    file: String,
    total: AtomicU64,
    listener: Option<DownloadListener>,
}

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        let received = match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.total.store(*total_bytes, Relaxed);
                0
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().map(|file| file.bytes_completed).sum()
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => *bytes_completed,
            _ => return,
        };
        if let Some(listener) = &self.listener {
            listener(Download { file: &self.file, received, total: self.total.load(Relaxed) });
        }
    }
}
