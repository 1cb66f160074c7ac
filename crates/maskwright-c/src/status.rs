//! Error codes, and each thread's last message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use maskwright::ErrorKind;

/// How a call went. Later versions may add errors.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum mw_status {
    MW_OK = 0,
    /// The source is not well-formed JSON, regex or grammar text.
    MW_ERROR_SYNTAX = 1,
    /// The source parses, but is not a meaningful schema or grammar.
    MW_ERROR_INVALID = 2,
    /// A constraint cannot be enforced.
    MW_ERROR_UNSUPPORTED = 3,
    /// No text satisfies the grammar.
    MW_ERROR_UNSATISFIABLE = 4,
    /// A reference leads nowhere.
    MW_ERROR_UNRESOLVED_REFERENCE = 5,
    /// A limit on size or work was reached.
    MW_ERROR_LIMIT = 6,
    /// The vocabulary is malformed, or cannot spell what the grammar needs.
    MW_ERROR_VOCABULARY = 7,
    /// No output is known to fit in `max_tokens`.
    MW_ERROR_BUDGET = 8,
    /// An argument is null or out of range.
    MW_ERROR_ARGUMENT = 9,
    /// The grammar does not allow the token here.
    MW_ERROR_TOKEN_REFUSED = 10,
    /// A fault in this library. Free the matcher that was involved.
    MW_ERROR_INTERNAL = 11,
}

pub(crate) struct Failure(pub mw_status, pub String);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) fn bad_argument(message: String) -> Failure {
    Failure(mw_status::MW_ERROR_ARGUMENT, message)
}

impl From<maskwright::Error> for Failure {
    fn from(error: maskwright::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Syntax => mw_status::MW_ERROR_SYNTAX,
            ErrorKind::Invalid => mw_status::MW_ERROR_INVALID,
            ErrorKind::Unsupported => mw_status::MW_ERROR_UNSUPPORTED,
            ErrorKind::Unsatisfiable => mw_status::MW_ERROR_UNSATISFIABLE,
            ErrorKind::UnresolvedReference => mw_status::MW_ERROR_UNRESOLVED_REFERENCE,
            ErrorKind::Limit => mw_status::MW_ERROR_LIMIT,
            ErrorKind::Vocabulary => mw_status::MW_ERROR_VOCABULARY,
            ErrorKind::Budget => mw_status::MW_ERROR_BUDGET,
            ErrorKind::Argument => mw_status::MW_ERROR_ARGUMENT,
            _ => mw_status::MW_ERROR_INTERNAL,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function, and turns its failure or panic into a status.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> mw_status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Failure(mw_status::MW_ERROR_INTERNAL, format!("internal error: {cause}")))
    });
    let Err(Failure(status, message)) = outcome else { return mw_status::MW_OK };
    // A thread that is exiting has nowhere left to keep a message.
    _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
    status
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// The place and cause of this thread's last error. It is valid until the thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn mw_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(|| panic!("a\0b")), mw_status::MW_ERROR_INTERNAL);
        assert_eq!(LAST_ERROR.take().as_c_str(), c"internal error: a\\0b");
    }
}
