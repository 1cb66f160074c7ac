//! Refuses a value that has too many alternatives at once to read quickly.

use crate::Limits;
use crate::base::error::{Error, ErrorKind, Result};

/// What following one alternative through a mask costs, at worst.
const ALTERNATIVE_WORK: usize = 200;
/// So few alternatives are followed under any limit.
const NARROW: usize = 100;
/// A pattern is compared with the others too.
const ALTERNATIVES_IN_A_PATTERN: usize = 10;

/// Refuses a value that has so many alternatives at once that merely reading it would be slow.
#[inline]
pub(crate) fn check_alternatives(
    alternatives: usize,
    patterns: usize,
    limits: &Limits,
) -> Result<()> {
    let width = alternatives + patterns * ALTERNATIVES_IN_A_PATTERN;
    if width > NARROW && width > limits.step_work / ALTERNATIVE_WORK {
        let error = Error::new(ErrorKind::Limit, "one value has too many alternatives to follow");
        return Err(error.with_help("simplify the schema, or raise the `step_work` limit"));
    }
    Ok(())
}
