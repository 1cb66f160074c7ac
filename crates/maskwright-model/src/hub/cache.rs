//! One repository's folder in the cache that Hugging Face's own tools use.
//!
//! ```text
//! .locks/models--owner--name/ETAG.lock   held while that file is fetched
//! models--owner--name/
//!   refs/main                            the commit last fetched
//!   blobs/ETAG                           a file's content
//!   snapshots/COMMIT/FILE                a link to its blob
//!   .no_exist/COMMIT/FILE                empty; the commit has no such file
//! ```

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{LATEST, is_plain_name};
use crate::{Error, ErrorKind, Result};

/// Our own notes of missing files. A mirror's bare 404 is good enough for these, but not for
/// `.no_exist`, which other tools trust.
const OWN_ABSENCES: &str = ".no_exist_maskwright";

/// The folder that holds the token and, by default, the cache.
pub(super) fn home() -> Option<PathBuf> {
    let caches = || path_setting("XDG_CACHE_HOME").or(Some(std::env::home_dir()?.join(".cache")));
    path_setting("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

/// Hugging Face's tools expand a `~` that the shell has left, as in a `.env` file.
pub(super) fn path_setting(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Some(home.join(rest)),
        _ => Some(path),
    }
}

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn of(owner: &str, model: &str) -> Result<Self> {
        let root = path_setting("HF_HUB_CACHE")
            .or_else(|| path_setting("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(home()?.join("hub")))
            .ok_or_else(|| {
                Error::new(ErrorKind::Download, "there is no home folder; set HF_HOME")
            })?;
        let name = format!("models--{owner}--{model}");
        Ok(Self { folder: root.join(&name), locks: root.join(".locks").join(name) })
    }

    pub fn latest(&self) -> Option<Snapshot<'_>> {
        let commit = fs::read_to_string(self.folder.join("refs").join(LATEST)).ok()?;
        is_plain_name(commit.trim()).then(|| self.snapshot(commit.trim()))
    }

    pub fn snapshot(&self, commit: &str) -> Snapshot<'_> {
        Snapshot { cache: self, commit: commit.into() }
    }

    pub fn blob(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    /// Opens the file that is locked while a blob is fetched.
    pub fn lock_file(&self, etag: &str) -> io::Result<File> {
        open_to_append(&self.locks.join(format!("{etag}.lock")))
    }
}

/// The files of one commit.
pub(super) struct Snapshot<'a> {
    cache: &'a Cache,
    commit: String,
}

impl Snapshot<'_> {
    pub fn commit(&self) -> &str {
        &self.commit
    }

    pub fn folder(&self) -> PathBuf {
        self.path_in("snapshots")
    }

    fn path_in(&self, folder: &str) -> PathBuf {
        self.cache.folder.join(folder).join(&self.commit)
    }

    pub fn has(&self, file: &str) -> bool {
        self.folder().join(file).exists()
    }

    pub fn is_known_to_lack(&self, file: &str) -> bool {
        [".no_exist", OWN_ABSENCES].iter().any(|notes| self.path_in(notes).join(file).exists())
    }

    pub fn note_lack_of(&self, file: &str) -> io::Result<()> {
        open_to_append(&self.path_in(OWN_ABSENCES).join(file)).map(drop)
    }

    /// Gives a blob its name in this commit. Another process may be doing the same.
    pub fn link(&self, file: &str, etag: &str) -> io::Result<()> {
        let path = self.folder().join(file);
        if path.exists() {
            return Ok(());
        }
        create_parent(&path)?;
        // A relative link lets the cache be moved, or mounted elsewhere.
        #[cfg(unix)]
        let linked = {
            let up = "../".repeat(2 + file.matches('/').count());
            std::os::unix::fs::symlink(format!("{up}blobs/{etag}"), &path)
        };
        #[cfg(not(unix))]
        let linked = fs::hard_link(self.cache.blob(etag), &path);
        match linked {
            Err(_) if path.exists() => Ok(()),
            // Some file systems have no links.
            Err(_) => {
                replace(&path, |temporary| fs::copy(self.cache.blob(etag), temporary).map(drop))
            }
            linked => linked,
        }
    }

    pub fn mark_latest(&self) -> io::Result<()> {
        let path = self.cache.folder.join("refs").join(LATEST);
        create_parent(&path)?;
        replace(&path, |temporary| fs::write(temporary, &self.commit))
    }
}

/// Writes a file under another name first, so that no reader finds half of it.
fn replace(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let (process, thread) = (std::process::id(), std::thread::current().id());
    let unique = format!("{process}-{thread:?}").replace(['(', ')'], "");
    let temporary = path.with_added_extension(unique);
    write(&temporary).and_then(|()| fs::rename(&temporary, path))
}

pub(super) fn open_to_append(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    File::options().read(true).append(true).create(true).open(path)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
