//! Suggests the name that a misspelt one was meant to be.

use super::error::Error;

/// Adds "did you mean" to an error, if some known name is a slip away from `name`.
pub(crate) fn suggest<'n>(error: Error, name: &str, known: impl Iterator<Item = &'n str>) -> Error {
    const LONGEST: usize = 64;
    let allowed = name.len().div_ceil(3);
    let near =
        known.filter(|other| name.len() <= LONGEST && other.len().abs_diff(name.len()) <= allowed);
    match near.take(10_000).map(|other| (edits(name, other), other)).min() {
        Some((edits, other)) if edits <= allowed => {
            error.with_help(format!("did you mean `{other}`?"))
        }
        _ => error,
    }
}

/// Levenshtein distance, ignoring ASCII case.
fn edits(first: &str, second: &str) -> usize {
    let mut row: Vec<usize> = (0..=second.len()).collect();
    for (line, a) in (1..).zip(first.bytes()) {
        let mut diagonal = std::mem::replace(&mut row[0], line);
        for (column, b) in (1..).zip(second.bytes()) {
            let replaced = diagonal + usize::from(!a.eq_ignore_ascii_case(&b));
            diagonal = row[column];
            row[column] = replaced.min(diagonal + 1).min(row[column - 1] + 1);
        }
    }
    row[second.len()]
}
