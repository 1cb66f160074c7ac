//! Settings for a server.

use std::num::NonZeroUsize;

use maskwright::{Limits, ToolFormat};

/// Settings for [`serve`](crate::serve).
#[derive(Clone)]
#[must_use]
pub struct ServerOptions {
    pub(crate) model_name: String,
    pub(crate) api_key: Option<String>,
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) parallel: usize,
    pub(crate) queue: usize,
    pub(crate) body_bytes: usize,
    pub(crate) max_tokens: usize,
    pub(crate) cached_tokens: usize,
    pub(crate) tool_format: Option<ToolFormat>,
    pub(crate) limits: Limits,
}

impl ServerOptions {
    /// The default settings, for a model that replies will call `model_name`.
    pub fn new(model_name: impl Into<String>) -> Self {
        Self {
            model_name: model_name.into(),
            api_key: None,
            allowed_hosts: Vec::new(),
            parallel: 16,
            queue: 64,
            body_bytes: 2 << 20,
            max_tokens: 1024,
            cached_tokens: 2048,
            tool_format: None,
            limits: Limits::default(),
        }
    }

    /// Requires this bearer token for everything but `/health` and the playground's own files.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Answers to this host name, besides `localhost` and IP addresses.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.allowed_hosts.push(name.into());
        self
    }

    /// Sets how many requests decode at once; 16 by default.
    pub fn parallel(self, requests: NonZeroUsize) -> Self {
        Self { parallel: requests.get(), ..self }
    }

    /// Sets how many more may wait before the next is refused with 429; 64 by default.
    pub fn queue(self, requests: usize) -> Self {
        Self { queue: requests, ..self }
    }

    /// Sets the largest body of a request; 2 MiB by default.
    pub fn body_bytes(self, bytes: usize) -> Self {
        Self { body_bytes: bytes, ..self }
    }

    /// Sets `max_tokens` for a request that gives none; 1,024 by default.
    pub fn max_tokens(self, tokens: NonZeroUsize) -> Self {
        Self { max_tokens: tokens.get(), ..self }
    }

    /// Sets how many tokens of recent prompts stay read; 2,048 by default.
    pub fn cached_tokens(self, tokens: usize) -> Self {
        Self { cached_tokens: tokens, ..self }
    }

    /// Sets how the model writes tool calls. By default its chat template tells.
    pub fn tool_format(self, format: ToolFormat) -> Self {
        Self { tool_format: Some(format), ..self }
    }

    /// Sets the limits on each request's grammar.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }
}
