//! The one error type of this crate: a kind to match on, and a message for the user.

use std::fmt;

/// The result of a decoding operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why decoding failed.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    Message(String),
    Other(Source),
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is out of range, or does not apply to the method.
    InvalidOption,
    /// A prompt, a text to score or an n-gram table cannot be used.
    InvalidInput,
    /// The matcher refused; [`Error::cause`] is a [`maskwright::Error`].
    Grammar,
    /// The model failed, or returned logits of the wrong shape.
    Model,
    /// The server that runs the model failed.
    Upstream,
    /// That server showed no token that the grammar allows, and can show no more.
    Unseen,
    /// A logit is NaN or +∞, or no allowed token has a finite one.
    InvalidLogits,
    /// Beam search has returned every output that it found.
    Exhausted,
    /// The caller's callback asked to stop.
    Cancelled,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, cause: Cause::Message(message.into()) }
    }

    /// Wraps the failure of a [`LanguageModel`](crate::LanguageModel) implementation.
    pub fn model(cause: impl Into<Source>) -> Self {
        Self { kind: ErrorKind::Model, cause: Cause::Other(cause.into()) }
    }

    /// The failure of an [`Upstream`](crate::Upstream).
    pub fn upstream(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Upstream, message)
    }

    /// A model's refusal of a prompt, such as one that is too long for it.
    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The matcher's or the model's own error, if this one wraps a `T`.
    pub fn cause<T: std::error::Error + 'static>(&self) -> Option<&T> {
        match &self.cause {
            Cause::Message(_) => None,
            Cause::Other(cause) => cause.downcast_ref(),
        }
    }
}

impl From<maskwright::Error> for Error {
    fn from(error: maskwright::Error) -> Self {
        Self { kind: ErrorKind::Grammar, cause: Cause::Other(Box::new(error)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Cause::Message(message) => formatter.write_str(message),
            Cause::Other(cause) => cause.fmt(formatter),
        }
    }
}

impl std::error::Error for Error {}
