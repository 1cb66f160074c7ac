//! Finds a model's files: on disk, in the Hugging Face cache, or on the hub, in that order.
//!
//! A file enters the cache only when it is whole and has the hash that the hub gave for it. All of
//! a model's files come from one commit.

mod cache;
mod client;
mod transfer;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use self::cache::{Cache, Snapshot};
use self::client::{Client, Failure, Patience};
use crate::checkpoint::folder;
use crate::{Error, ErrorKind, ModelOptions, Result};

const LATEST: &str = "main";

/// The folder or GGUF file that `name` stands for.
pub(crate) fn locate(name: &str, options: &ModelOptions) -> Result<PathBuf> {
    locate_with(name, options, |repository| repository.folder())
}

/// The same for a folder that needs no weights.
pub(crate) fn locate_tokenizer(name: &str, options: &ModelOptions) -> Result<PathBuf> {
    locate_with(name, options, |repository| repository.tokenizer_folder())
}

fn locate_with(
    name: &str,
    options: &ModelOptions,
    fetch_folder: fn(&Repository<'_>) -> Result<PathBuf>,
) -> Result<PathBuf> {
    if Path::new(name).exists() {
        return Ok(name.into());
    }
    let (owner, model, gguf) = match name.splitn(3, '/').collect::<Vec<_>>()[..] {
        [owner, model] if !model.ends_with(".gguf") => (owner, model, None),
        [owner, model, file] if file.ends_with(".gguf") => (owner, model, Some(file)),
        _ => ("", "", None),
    };
    let mut parts = [owner, model].into_iter().chain(gguf.iter().flat_map(|file| file.split('/')));
    if !parts.all(is_plain_name) {
        let message = format!(
            "`{name}` is not a file or folder here, and a model on the hub is named \
             `owner/name` or `owner/name/file.gguf`"
        );
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    let repository = Repository {
        name: format!("{owner}/{model}"),
        cache: Cache::of(owner, model)?,
        client: OnceCell::new(),
        options,
    };
    match gguf {
        Some(file) => repository.single_file(file),
        None => fetch_folder(&repository),
    }
}

/// Whether a text is safe as one part of a path or a URL.
fn is_plain_name(part: &str) -> bool {
    part.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

/// One of the settings of Hugging Face's own tools. An empty one is not set.
fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_switched_on(name: &str) -> bool {
    setting(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

struct Repository<'a> {
    name: String,
    cache: Cache,
    /// Made when first needed, since a cached model needs none.
    client: OnceCell<Client>,
    options: &'a ModelOptions,
}

impl Repository<'_> {
    fn single_file(&self, file: &str) -> Result<PathBuf> {
        let snapshot = match self.cache.latest().filter(|snapshot| snapshot.has(file)) {
            Some(snapshot) => snapshot,
            None => {
                let snapshot = self.require(LATEST, file)?;
                self.mark_latest(&snapshot)?;
                snapshot
            }
        };
        Ok(snapshot.folder().join(file))
    }

    fn folder(&self) -> Result<PathBuf> {
        if let Some(snapshot) = self.cache.latest().filter(has_required_files) {
            // Another tool may have fetched only what it needed, and left the chat template. If
            // the hub cannot say, what is here may well be all there is.
            let _ = self.fetch_optional_files(&snapshot, Patience::OneTry);
            return Ok(snapshot.folder());
        }
        let snapshot = self.require(LATEST, folder::CONFIG)?;
        // Refuse an unsupported architecture before fetching gigabytes of it.
        folder::read_config(&snapshot.folder())?;
        self.fetch_optional_files(&snapshot, Patience::Retry)?;
        let weights = folder::weight_files(&snapshot.folder())?;
        let files = [folder::TOKENIZER].into_iter().chain(weights.iter().map(String::as_str));
        for file in files.filter(|file| !snapshot.has(file)) {
            self.require(snapshot.commit(), file)?;
        }
        self.mark_latest(&snapshot)?;
        Ok(snapshot.folder())
    }

    fn tokenizer_folder(&self) -> Result<PathBuf> {
        if let Some(snapshot) = self.cache.latest().filter(|it| it.has(folder::TOKENIZER)) {
            let _ = self.fetch_optional_files(&snapshot, Patience::OneTry);
            return Ok(snapshot.folder());
        }
        let snapshot = self.require(LATEST, folder::TOKENIZER)?;
        self.fetch(snapshot.commit(), folder::CONFIG, Patience::Retry)?;
        self.fetch_optional_files(&snapshot, Patience::Retry)?;
        self.mark_latest(&snapshot)?;
        Ok(snapshot.folder())
    }

    fn fetch_optional_files(&self, snapshot: &Snapshot<'_>, patience: Patience) -> Result<()> {
        for file in folder::OPTIONAL_FILES {
            if !snapshot.has(file)
                && !snapshot.is_known_to_lack(file)
                && self.fetch(snapshot.commit(), file, patience)?.is_none()
            {
                // A cache that cannot be written only costs this question again.
                let _ = snapshot.note_lack_of(file);
            }
        }
        Ok(())
    }

    fn require(&self, revision: &str, file: &str) -> Result<Snapshot<'_>> {
        let snapshot = self.fetch(revision, file, Patience::Retry)?;
        snapshot.ok_or_else(|| self.not_found(&format!("the hub has no {file} for it")))
    }

    /// The snapshot that now holds the file, or `None` if the hub has no such file.
    fn fetch(
        &self,
        revision: &str,
        file: &str,
        patience: Patience,
    ) -> Result<Option<Snapshot<'_>>> {
        if is_switched_on("HF_HUB_OFFLINE") {
            return Err(self.not_found("it is not in the cache, and HF_HUB_OFFLINE is set"));
        }
        let fetch = || {
            let client = self.client()?;
            let Some(remote) = client.look_up(&self.name, revision, file, patience)? else {
                return Ok(None);
            };
            transfer::fetch(client, &remote, &self.cache, self.options.on_download.as_ref())?;
            let snapshot = self.cache.snapshot(&remote.commit);
            snapshot.link(file, &remote.etag)?;
            Ok(Some(snapshot))
        };
        fetch().map_err(|failure| match failure {
            Failure::Refused => self
                .not_found("the hub refused it; check the name, and set HF_TOKEN if it is gated"),
            Failure::Transient(cause) | Failure::Permanent(cause) => {
                let message = format!("cannot download {file} of {}: {cause}", self.name);
                Error::new(ErrorKind::Download, message)
            }
        })
    }

    fn client(&self) -> Result<&Client, Failure> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::new()?;
        Ok(self.client.get_or_init(|| client))
    }

    fn mark_latest(&self, snapshot: &Snapshot<'_>) -> Result<()> {
        snapshot.mark_latest().map_err(|cause| {
            Error::new(ErrorKind::Download, format!("cannot write to the cache: {cause}"))
        })
    }

    fn not_found(&self, reason: &str) -> Error {
        Error::new(ErrorKind::NotFound, format!("cannot find the model `{}`: {reason}", self.name))
    }
}

fn has_required_files(snapshot: &Snapshot<'_>) -> bool {
    folder::weight_files(&snapshot.folder()).is_ok_and(|weights| {
        let weights = weights.iter().map(String::as_str);
        weights.chain([folder::CONFIG, folder::TOKENIZER]).all(|file| snapshot.has(file))
    })
}
