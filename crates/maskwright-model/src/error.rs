//! The one error type of this crate: a kind to match on, and a message for the user.

use std::fmt;
use std::path::Path;

/// The result of loading or prompting a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded or prompted.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The name is not a folder, a file or a model that the hub will serve.
    NotFound,
    /// The hub could not be reached, or a download broke off.
    Download,
    /// One of the model's files is missing or damaged.
    InvalidModel,
    /// The model uses an architecture or a feature that this crate does not run.
    Unsupported,
    /// The model has no chat template, or its template refused the chat.
    Chat,
    /// The arithmetic on its tensors failed.
    Device,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidModel, message)
    }

    pub(crate) fn unreadable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::invalid(format!("cannot read {}: {cause}", path.display()))
    }

    pub(crate) fn unsupported(what: impl fmt::Display, supported: &str) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{what} is not supported, only {supported}"))
    }

    // Not `From`, which would make the tensor library part of the public interface.
    pub(crate) fn device(cause: candle_core::Error) -> Self {
        Self::new(ErrorKind::Device, cause)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
