//! Settings for reaching a model server.

use std::time::Duration;

use maskwright::{Limits, Vocabulary};
use maskwright_chat::ChatTemplate;
use maskwright_decode::{Error, Result};

/// Settings for [`RemoteModel::connect`](crate::RemoteModel::connect).
#[derive(Clone)]
#[must_use]
pub struct RemoteOptions {
    pub(crate) api_key: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) vocabulary: Option<Vocabulary>,
    pub(crate) template: Option<ChatTemplate>,
    pub(crate) limits: Limits,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        let (api_key, vocabulary, template, limits) = Default::default();
        Self { api_key, timeout: Duration::from_secs(300), vocabulary, template, limits }
    }
}

impl RemoteOptions {
    /// The defaults, with `MASKWRIGHT_UPSTREAM_API_KEY` and `MASKWRIGHT_UPSTREAM_TIMEOUT`, in
    /// seconds, where they are set. No other service's key is ever read.
    pub fn from_environment() -> Result<Self> {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let mut options = Self::default();
        options = setting("MASKWRIGHT_UPSTREAM_API_KEY").into_iter().fold(options, Self::api_key);
        if let Some(seconds) = setting("MASKWRIGHT_UPSTREAM_TIMEOUT") {
            let seconds = seconds.trim().parse().ok().filter(|&seconds| seconds > 0.0);
            let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            options.timeout = timeout.ok_or_else(|| {
                Error::invalid_input("MASKWRIGHT_UPSTREAM_TIMEOUT must be a number of seconds")
            })?;
        }
        Ok(options)
    }

    /// Sends this key to the server, as a bearer token.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into().trim().into()), ..self }
    }

    /// Sets how long the server may stay silent; five minutes by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Gives the model's tokens and its chat template, which only llama-server tells by itself.
    /// The tokens are checked against the server's.
    pub fn tokenizer(self, vocabulary: Vocabulary, template: Option<ChatTemplate>) -> Self {
        Self { vocabulary: Some(vocabulary), template, ..self }
    }

    /// Sets the limits of a vocabulary that is taken from the server.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }
}
