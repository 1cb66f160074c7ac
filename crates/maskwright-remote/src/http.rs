//! Requests to one server, from ordinary threads. Each wait is bounded, and can be cancelled.

use std::error::Error as _;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use maskwright_decode::{Error, Pulse};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::RemoteOptions;

/// How often a waiting caller is asked whether it still wants the answer.
const PULSE: Duration = Duration::from_millis(50);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Room for every token of the largest vocabularies, with its probability.
const MOST_BYTES: usize = 256 << 20;

/// A blocking client cannot be interrupted while it waits, so requests run on this.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("upstream").enable_all().build()
});

pub(crate) enum Failure {
    /// It may go away: the server is busy, restarting or has dropped the connection.
    Passing {
        cause: String,
        wait: Option<Duration>,
    },
    /// The server has no such route or model.
    Missing(String),
    Final(Error),
}

impl Failure {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self::Passing { cause: cause.into(), wait: None }
    }

    /// For an answer that is not what this kind of server gives.
    pub fn strange(what: impl std::fmt::Display) -> Self {
        Error::upstream(format!("the model server's answer is not as expected: {what}")).into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Passing { cause, .. } | Failure::Missing(cause) => Error::upstream(cause),
            Failure::Final(error) => error,
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The innermost cause says the most, and leaves out an address that is not for clients.
        let error = error.without_url();
        let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
        let cause = innermost.map_or_else(|| error.to_string(), ToString::to_string);
        Self::passing(format!("the connection to the model server failed: {cause}"))
    }
}

/// Runs `attempt` until it succeeds, fails for good, or has failed a few times.
pub(crate) fn with_retries<T>(
    pulse: Pulse<'_>,
    mut attempt: impl FnMut(Pulse<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut retries = 0;
    loop {
        match attempt(pulse) {
            Err(Failure::Passing { wait, .. }) if retries < MOST_RETRIES => {
                let pause = wait.unwrap_or(FIRST_PAUSE * (1 << retries)).min(LONGEST_PAUSE);
                let started = Instant::now();
                while started.elapsed() < pause {
                    pulse()?;
                    std::thread::sleep(PULSE.min(pause));
                }
                retries += 1;
            }
            result => return result,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    base: String,
    api_key: Option<String>,
    timeout: Duration,
}

impl Client {
    /// Also returns what follows `#` in the address, which names one of the server's models.
    pub fn new(address: &str, options: &RemoteOptions) -> Result<(Self, Option<String>), Error> {
        let (address, model) = address.split_once('#').unwrap_or((address, ""));
        let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| url.query().is_none()).ok_or_else(|| {
            Error::invalid_input("a model server's address is like http://127.0.0.1:8080")
        })?;
        if !url.username().is_empty() || url.password().is_some() {
            let message = "keep the key out of the address, and set MASKWRIGHT_UPSTREAM_API_KEY";
            return Err(Error::invalid_input(message));
        }
        // A redirect could take the key and the prompts to a host that nobody named.
        let mut builder = reqwest::Client::builder().redirect(redirect::Policy::none());
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let http = builder.connect_timeout(CONNECT_TIMEOUT).build().map_err(Failure::from)?;
        // OpenAI's clients are given the address with `/v1`, so users write that too.
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/v1").into();
        let client =
            Self { http, base, api_key: options.api_key.clone(), timeout: options.timeout };
        Ok((client, Some(model.to_owned()).filter(|model| !model.is_empty())))
    }

    /// One attempt: a POST if there is a body, and otherwise a GET.
    pub fn open(
        &self,
        path: &str,
        body: Option<&Value>,
        pulse: Pulse<'_>,
    ) -> Result<Body, Failure> {
        let url = format!("{}{path}", self.base);
        let mut request = match body {
            Some(body) => {
                self.http.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string())
            }
            None => self.http.get(url),
        };
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key);
        }
        let response = wait(async { request.send().await }, self.timeout, pulse)??;
        let (status, retry_after) =
            (response.status(), response.headers().get(RETRY_AFTER).cloned());
        let body = Body { response, unread: Vec::new(), timeout: self.timeout };
        if status.is_success() {
            return Ok(body);
        }
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            // Some servers repeat the key that they refuse, so what they say is left out.
            let message =
                format!("the model server answered {status}; set MASKWRIGHT_UPSTREAM_API_KEY");
            return Err(Error::upstream(message).into());
        }
        let said = body.json::<Value>(pulse).ok().and_then(|body| error_message(&body));
        let cause = format!("the model server answered {status}");
        let cause = said.map_or(cause.clone(), |said| format!("{cause}: {said}"));
        Err(match status.as_u16() {
            404 | 405 => Failure::Missing(cause),
            400 | 413 | 422 => Error::invalid_input(cause).into(),
            408 | 429 | 500.. => {
                let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
                Failure::Passing { cause, wait: seconds.map(Duration::from_secs) }
            }
            _ => Error::upstream(cause).into(),
        })
    }

    /// A whole JSON answer, after any retries.
    pub fn ask<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
        pulse: Pulse<'_>,
    ) -> Result<T, Failure> {
        with_retries(pulse, |pulse| self.open(path, body, pulse)?.json(pulse))
    }
}

/// The message of an error in any of the three servers' forms.
fn error_message(body: &Value) -> Option<String> {
    let error = body.get("error").filter(|error| !error.is_null())?;
    let message = error.as_str().or(error["message"].as_str()).unwrap_or("an error");
    Some(message.chars().take(500).collect())
}

fn wait<T>(
    future: impl Future<Output = T>,
    timeout: Duration,
    pulse: Pulse<'_>,
) -> Result<T, Failure> {
    let runtime = RUNTIME.as_ref().map_err(|cause| Error::upstream(cause.to_string()))?;
    let (mut future, started) = (pin!(future), Instant::now());
    loop {
        if let Ok(result) =
            runtime.block_on(async { tokio::time::timeout(PULSE, &mut future).await })
        {
            return Ok(result);
        }
        pulse()?;
        // A retry would only add to the queue of a server that is this slow.
        if started.elapsed() >= timeout {
            let message = format!(
                "the model server was silent for {timeout:?}; MASKWRIGHT_UPSTREAM_TIMEOUT sets that"
            );
            return Err(Error::upstream(message).into());
        }
    }
}

/// A response that is being read. Dropping it closes the connection, which stops the server.
pub(crate) struct Body {
    response: Response,
    unread: Vec<u8>,
    timeout: Duration,
}

impl Body {
    /// Returns `false` at the end.
    fn receive(&mut self, pulse: Pulse<'_>) -> Result<bool, Failure> {
        let Some(chunk) = wait(self.response.chunk(), self.timeout, pulse)?? else {
            return Ok(false);
        };
        self.unread.extend_from_slice(&chunk);
        if self.unread.len() > MOST_BYTES {
            return Err(Failure::strange("it is over 256 MiB"));
        }
        Ok(true)
    }

    pub fn json<T: DeserializeOwned>(mut self, pulse: Pulse<'_>) -> Result<T, Failure> {
        while self.receive(pulse)? {}
        serde_json::from_slice(&self.unread).map_err(Failure::strange)
    }

    /// The next object in server-sent events or in lines of JSON. Every server says when it has
    /// finished, so a stream that merely ends has been dropped.
    pub fn event<T: DeserializeOwned>(&mut self, pulse: Pulse<'_>) -> Result<T, Failure> {
        loop {
            let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') else {
                if self.receive(pulse)? {
                    continue;
                }
                return Err(Failure::passing("the model server dropped its stream"));
            };
            let line = Vec::from_iter(self.unread.drain(..=end));
            let data = line.strip_prefix(b"data:").unwrap_or(&line).trim_ascii();
            if !data.starts_with(b"{") {
                continue;
            }
            let event: Value = serde_json::from_slice(data).map_err(Failure::strange)?;
            return match error_message(&event) {
                Some(said) => Err(Failure::passing(format!("the model server failed: {said}"))),
                None => T::deserialize(event).map_err(Failure::strange),
            };
        }
    }
}
