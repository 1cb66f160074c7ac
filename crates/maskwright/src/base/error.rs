//! Errors and warnings. Each says where, what and, if it can, what to do.

use std::fmt;
use std::ops::Range;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source is not well-formed JSON, regex or grammar text.
    Syntax,
    /// The source parses, but is not a meaningful schema or grammar.
    Invalid,
    /// A constraint cannot be enforced.
    Unsupported,
    /// No text satisfies the grammar.
    Unsatisfiable,
    /// A reference leads nowhere.
    UnresolvedReference,
    /// One of the [`Limits`](crate::Limits) was reached.
    Limit,
    /// The vocabulary is malformed, or cannot spell what the grammar needs.
    Vocabulary,
    /// No output is known to fit in `max_tokens`.
    Budget,
    /// An argument is out of range, such as a token id or a mask's length.
    Argument,
}

/// A refusal, with its place and cause.
///
/// ```
/// use maskwright::{ErrorKind, Grammar};
///
/// let schema = r#"{"properties": {"code": {"pattern": "(.)\\1"}}}"#;
/// let error = Grammar::json_schema(schema, &Default::default()).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Unsupported);
/// assert_eq!(error.pointer(), Some("#/properties/code/pattern"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

// Boxed, so that a `Result` on the hot path stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    pointer: Option<String>,
    span: Option<Range<usize>>,
    help: Option<String>,
    missing_resource: Option<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let (pointer, span, help, missing_resource) = (None, None, None, None);
        Self(Box::new(Details { kind, message, pointer, span, help, missing_resource }))
    }

    pub(crate) fn with_pointer(mut self, pointer: impl Into<String>) -> Self {
        self.0.pointer = Some(pointer.into());
        self
    }

    pub(crate) fn without_pointer(mut self) -> Self {
        self.0.pointer = None;
        self
    }

    pub(crate) fn with_prefix(mut self, prefix: &str) -> Self {
        self.0.message.insert_str(0, prefix);
        self
    }

    pub(crate) fn with_span(mut self, span: Range<usize>) -> Self {
        self.0.span = Some(span);
        self
    }

    pub(crate) fn without_span(mut self) -> Self {
        self.0.span = None;
        self
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn with_missing_resource(mut self, uri: impl Into<String>) -> Self {
        self.0.missing_resource = Some(uri.into());
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place or the help.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place in a schema, as a URI fragment such as `#/properties/code`.
    pub fn pointer(&self) -> Option<&str> {
        self.0.pointer.as_deref()
    }

    /// The bytes of the source that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The URI of a document that a schema refers to and that was not supplied.
    pub fn missing_resource(&self) -> Option<&str> {
        self.0.missing_resource.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())?;
        match (self.pointer(), self.span()) {
            (Some(pointer), _) => write!(formatter, " (at {pointer})")?,
            (None, Some(span)) => write!(formatter, " (at byte {})", span.start)?,
            (None, None) => {}
        }
        self.help().map_or(Ok(()), |help| write!(formatter, "; help: {help}"))
    }
}

impl std::error::Error for Error {}

/// Something in the source that was ignored or dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pointer: String,
    message: String,
}

impl Warning {
    pub(crate) fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into() }
    }

    /// The place: a JSON pointer in a schema, or a rule's name in a grammar.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// What was ignored or dropped, and why.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.pointer, self.message)
    }
}
