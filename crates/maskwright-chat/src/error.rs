//! The one error type of this crate, by the part of a request that is at fault.

use std::fmt;

/// The result of rendering a chat or planning a turn.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a chat could not be rendered, or a turn planned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The messages are malformed, or the chat template refused them.
    Messages(String),
    /// The tools cannot be enforced. Spans count bytes of [`Tools::json`](crate::Tools::json).
    Tools(maskwright::Error),
    /// The chat template does not show for certain how calls are written.
    ToolFormat(String),
    /// The thought and the answer cannot be joined.
    Grammar(maskwright::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Messages(message) | Self::ToolFormat(message) => formatter.write_str(message),
            Self::Tools(error) | Self::Grammar(error) => error.fmt(formatter),
        }
    }
}

impl std::error::Error for Error {}
