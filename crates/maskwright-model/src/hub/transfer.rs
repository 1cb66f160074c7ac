//! Brings one file's content into the cache: one process at a time, from where the last try ended.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::CONTENT_RANGE;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::cache::{Cache, open_to_append};
use super::client::{Client, Failure, RemoteFile, Retries};
use crate::Download;
use crate::options::DownloadListener;

const CHUNK_BYTES: usize = 1 << 18;
const LOCK_POLL: Duration = Duration::from_millis(100);

/// Makes sure that the cache has the blob of `remote`.
pub(super) fn fetch(
    client: &Client,
    remote: &RemoteFile,
    cache: &Cache,
    listener: Option<&DownloadListener>,
) -> Result<(), Failure> {
    let blob = cache.blob(&remote.etag);
    let partial_path = blob.with_added_extension("incomplete");
    let is_cached = || fs::metadata(&blob).is_ok_and(|found| found.len() == remote.size);
    let report = |received| {
        if let Some(listener) = listener {
            listener(Download { file: &remote.name, received, total: remote.size });
        }
    };
    if is_cached() {
        return Ok(());
    }
    let lock = cache.lock_file(&remote.etag)?;
    // While another process fetches the file, its progress is ours. If this file system has no
    // locks, the hash still keeps a muddled file out.
    while let Err(TryLockError::WouldBlock) = lock.try_lock() {
        report(fs::metadata(&partial_path).map_or(0, |found| found.len()));
        std::thread::sleep(LOCK_POLL);
    }
    if is_cached() {
        return Ok(());
    }

    let mut partial = open_to_append(&partial_path)?;
    let (mut retries, mut furthest) = (Retries::default(), 0);
    while let Err(failure) =
        receive(client, remote, &mut partial, &report).and_then(|()| verify(remote, &mut partial))
    {
        // A poor connection may break any number of times, so long as it gets further.
        let length = partial.metadata()?.len();
        if length > furthest {
            (retries, furthest) = (Retries::default(), length);
        }
        retries.after(failure)?;
    }
    partial.sync_all()?;
    Ok(fs::rename(&partial_path, &blob)?)
}

/// Appends what `partial` lacks.
fn receive(
    client: &Client,
    remote: &RemoteFile,
    partial: &mut File,
    report: &dyn Fn(u64),
) -> Result<(), Failure> {
    let mut received = partial.metadata()?.len();
    if received >= remote.size {
        return Ok(());
    }
    let mut body = client.body(remote, received)?;
    let range = body.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
    let continues = range.is_some_and(|range| range.starts_with(&format!("bytes {received}-")));
    match body.status() {
        StatusCode::PARTIAL_CONTENT if continues => {}
        // A proxy's page of apology, which must not cost us the bytes that we have.
        StatusCode::OK if body.content_length().is_some_and(|length| length != remote.size) => {
            return Err(not_the_file());
        }
        StatusCode::OK => {
            partial.set_len(0)?;
            received = 0;
        }
        status => return Err(Failure::Transient(format!("the hub answered {status}"))),
    }
    let mut chunk = vec![0; CHUNK_BYTES];
    while received < remote.size {
        report(received);
        let length = match body.read(&mut chunk) {
            Ok(length @ 1..) => length,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => {
                let cause = format!(
                    "the connection stalled or broke after {received} of {} bytes",
                    remote.size
                );
                return Err(Failure::Transient(cause));
            }
        };
        partial.write_all(&chunk[..length])?;
        received += length as u64;
    }
    report(received);
    Ok(())
}

/// Empties the file unless it has the size and the hash that the hub gave.
fn verify(remote: &RemoteFile, partial: &mut File) -> Result<(), Failure> {
    let is_hexadecimal = remote.etag.bytes().all(|digit| digit.is_ascii_hexdigit());
    // A large file is named by its SHA-256, and a small one as Git names it. A mirror that has
    // tags of its own leaves only the size to check.
    let hash = match remote.etag.len() {
        64 if is_hexadecimal => Some(hash::<Sha256>("", partial)?),
        40 if is_hexadecimal => Some(hash::<Sha1>(&format!("blob {}\0", remote.size), partial)?),
        _ => None,
    };
    let has_hash = hash.is_none_or(|hash| hash.eq_ignore_ascii_case(&remote.etag));
    if has_hash && partial.metadata()?.len() == remote.size {
        return Ok(());
    }
    partial.set_len(0)?;
    Err(not_the_file())
}

fn hash<D: Digest>(header: &str, file: &mut File) -> io::Result<String> {
    let (mut digest, mut chunk) = (D::new_with_prefix(header), vec![0; CHUNK_BYTES]);
    file.rewind()?;
    while let length @ 1.. = file.read(&mut chunk)? {
        digest.update(&chunk[..length]);
    }
    Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn not_the_file() -> Failure {
    Failure::Transient("what arrived is not that file; a proxy may have answered instead".into())
}
