//! Raises the engine's errors as the exceptions in `maskwright.errors`.

use maskwright::{Error, ErrorKind};
use pyo3::prelude::*;

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for maskwright::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(&error))
    }
}

#[cold]
pub(crate) fn exception(error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Syntax => "GrammarSyntaxError",
        ErrorKind::Invalid => "InvalidGrammarError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Unsatisfiable => "UnsatisfiableError",
        ErrorKind::UnresolvedReference => "UnresolvedReferenceError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::Vocabulary => "VocabularyError",
        ErrorKind::Budget => "BudgetError",
        ErrorKind::Argument => "ArgumentError",
        _ => "MaskwrightError",
    };
    build(class, &error.to_string(), |exception| {
        exception.setattr("pointer", error.pointer())?;
        exception.setattr("span", error.span().map(|span| (span.start, span.end)))?;
        exception.setattr("help", error.help())
    })
}

/// An `ArgumentError` for a fault that the engine's own types rule out.
#[cold]
pub(crate) fn bad_argument(message: impl AsRef<str>) -> PyErr {
    build("ArgumentError", message.as_ref(), |_| Ok(()))
}

/// A `ModelError`, for logits that a decoder cannot use.
#[cold]
pub(crate) fn bad_model(message: &str) -> PyErr {
    build("ModelError", message, |_| Ok(()))
}

fn build(
    class: &str,
    message: &str,
    describe: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<()>,
) -> PyErr {
    let built = Python::attach(|py| {
        let exception = py.import("maskwright.errors")?.getattr(class)?.call1((message,))?;
        describe(&exception)?;
        Ok(PyErr::from_value(exception))
    });
    built.unwrap_or_else(|failure| failure)
}

/// Reads a whole number that must fit `T`, where Python would raise a bare `OverflowError`.
#[inline]
pub(crate) fn in_range<T: TryFrom<i64>>(name: &str, value: &Bound<'_, PyAny>) -> PyResult<T> {
    let outside = || bad_argument(format!("{name} is {value}, which is out of range"));
    match value.extract::<i64>() {
        Ok(number) => T::try_from(number).map_err(|_| outside()),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(value.py()) => {
            Err(outside())
        }
        Err(error) => Err(error),
    }
}

/// Reads an iterable of token ids.
pub(crate) fn token_ids(tokens: &Bound<'_, PyAny>) -> PyResult<Vec<maskwright::TokenId>> {
    tokens.try_iter()?.map(|token| in_range("the token id", &token?)).collect()
}
