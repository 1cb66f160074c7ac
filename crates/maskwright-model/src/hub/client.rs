//! The two requests that a download needs: what a file is, and its bytes from some offset on.

use std::error::Error as _;
use std::time::Duration;
use std::{fs, io};

use reqwest::blocking::{self, RequestBuilder, Response};
use reqwest::header::{CONTENT_LENGTH, ETAG, LOCATION, RANGE};
use reqwest::{StatusCode, Url, redirect};

use super::{cache, is_plain_name, is_switched_on, setting};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// How long the hub may stay silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a model that is already in the cache waits to hear of files that it may lack.
const SHORT_TIMEOUT: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_RETRIES: u32 = 4;
const MAX_REDIRECTS: usize = 8;

pub(super) enum Failure {
    /// The repository is private, gated or not there.
    Refused,
    /// Another try may go better.
    Transient(String),
    Permanent(String),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Permanent(format!("cannot write to the cache: {cause}"))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The outer errors only say that a request failed, and may hold a signed link.
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        Self::Transient(cause.map_or_else(|| error.to_string(), ToString::to_string))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Retry,
    OneTry,
}

/// Pauses between tries, twice as long each time.
#[derive(Default)]
pub(super) struct Retries(u32);

impl Retries {
    /// Waits if the failure deserves another try, and otherwise returns it.
    pub fn after(&mut self, failure: Failure) -> Result<(), Failure> {
        if !matches!(failure, Failure::Transient(_)) || self.0 == MAX_RETRIES {
            return Err(failure);
        }
        std::thread::sleep(FIRST_PAUSE * (1 << self.0));
        self.0 += 1;
        Ok(())
    }
}

/// What the hub says of a file.
pub(super) struct RemoteFile {
    pub name: String,
    pub commit: String,
    /// The hash of its content.
    pub etag: String,
    pub size: u64,
    url: Url,
}

pub(super) struct Client {
    endpoint: Url,
    token: Option<String>,
    timeout: Duration,
    /// A large file's description comes with the redirect to its storage, so this follows none.
    for_descriptions: blocking::Client,
    for_bodies: blocking::Client,
}

impl Client {
    pub fn new() -> Result<Self, Failure> {
        let endpoint = setting("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into());
        let endpoint = Url::parse(&endpoint).ok().filter(|url| url.has_host());
        let endpoint = endpoint.ok_or(Failure::Permanent("HF_ENDPOINT is not a URL".into()))?;
        let seconds = setting("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse::<u32>().ok());
        let timeout = match seconds {
            None | Some(0) => DEFAULT_TIMEOUT,
            Some(seconds) => Duration::from_secs(seconds.into()),
        };
        // In a blocking client the timeout holds for each read, not for the whole body.
        let client = |policy| {
            let agent = concat!("maskwright/", env!("CARGO_PKG_VERSION"));
            blocking::Client::builder().user_agent(agent).timeout(timeout).redirect(policy).build()
        };
        Ok(Self {
            endpoint,
            token: token(),
            timeout,
            for_descriptions: client(redirect::Policy::none())?,
            for_bodies: client(redirect::Policy::limited(MAX_REDIRECTS))?,
        })
    }

    /// Returns `None` if the hub has no such file.
    pub fn look_up(
        &self,
        repository: &str,
        revision: &str,
        file: &str,
        patience: Patience,
    ) -> Result<Option<RemoteFile>, Failure> {
        if patience == Patience::OneTry {
            return self.describe(repository, revision, file, self.timeout.min(SHORT_TIMEOUT));
        }
        let mut retries = Retries::default();
        loop {
            match self.describe(repository, revision, file, self.timeout) {
                Err(failure) => retries.after(failure)?,
                described => return described,
            }
        }
    }

    fn describe(
        &self,
        repository: &str,
        revision: &str,
        file: &str,
        timeout: Duration,
    ) -> Result<Option<RemoteFile>, Failure> {
        let response = self.head(self.url(repository, revision, file), timeout)?;
        match response.status() {
            StatusCode::NOT_FOUND => return Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Err(Failure::Refused),
            status if status.is_success() || status.is_redirection() => {}
            status => return Err(Failure::Transient(format!("the hub answered {status}"))),
        }
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let described = || {
            let etag = header("x-linked-etag").or(header(ETAG.as_str()))?;
            let etag = etag.trim_start_matches("W/").trim_matches('"');
            let length = header(CONTENT_LENGTH.as_str()).filter(|_| response.status().is_success());
            let commit = header("x-repo-commit")?;
            // Both become the names of files.
            (is_plain_name(etag) && is_plain_name(commit)).then_some(RemoteFile {
                name: file.into(),
                commit: commit.into(),
                etag: etag.into(),
                size: header("x-linked-size").or(length)?.parse().ok()?,
                url: self.url(repository, commit, file),
            })
        };
        let impostor = "what answered is not the hub; check HF_ENDPOINT and your proxy";
        described().map(Some).ok_or_else(|| Failure::Permanent(impostor.into()))
    }

    /// Follows redirects, as after a repository is renamed, up to the one that leads to storage.
    fn head(&self, mut url: Url, timeout: Duration) -> Result<Response, Failure> {
        for _ in 0..MAX_REDIRECTS {
            let request = self.for_descriptions.head(url.clone()).timeout(timeout);
            let response = self.with_token(request, &url).send()?;
            let is_final = !response.status().is_redirection()
                || response.headers().contains_key("x-linked-size");
            let location = response.headers().get(LOCATION).and_then(|text| text.to_str().ok());
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) if !is_final => url = next,
                _ => return Ok(response),
            }
        }
        Err(Failure::Permanent("the hub redirects without end".into()))
    }

    /// Asks for the bytes from `offset` on. The client drops the token when it leaves the hub.
    pub fn body(&self, file: &RemoteFile, offset: u64) -> Result<Response, Failure> {
        let mut request = self.with_token(self.for_bodies.get(file.url.clone()), &file.url);
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        Ok(request.send()?)
    }

    fn with_token(&self, request: RequestBuilder, url: &Url) -> RequestBuilder {
        match &self.token {
            Some(token) if url.origin() == self.endpoint.origin() => request.bearer_auth(token),
            _ => request,
        }
    }

    fn url(&self, repository: &str, revision: &str, file: &str) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(repository.split('/'));
            path.extend(["resolve", revision]).extend(file.split('/'));
        }
        url
    }
}

/// The user's token, where Hugging Face's own tools look for it.
fn token() -> Option<String> {
    if is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let stored = || {
        let path = cache::path_setting("HF_TOKEN_PATH");
        fs::read_to_string(path.or_else(|| Some(cache::home()?.join("token")))?).ok()
    };
    let token = setting("HF_TOKEN").or_else(stored)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}
