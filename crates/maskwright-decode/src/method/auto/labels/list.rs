//! Lists the texts that a string may still become, by asking a matcher one byte at a time.

use maskwright::{Grammar, Matcher, TokenId, Vocabulary};

use crate::Result;
use crate::distribution::allows;

/// Longer texts are sentences rather than labels, and would need many rows of logits each.
const LONGEST_LABEL_BYTES: usize = 64;
/// Bounds the work where the string follows a pattern, and has texts without number.
const MOST_VISITS: usize = 20_000;

/// The texts that can finish the string that `output` ends in. `None` if they are too many or too
/// long, or have an escape.
pub(super) fn list_labels(
    vocabulary: &Vocabulary,
    grammar: &Grammar,
    output: &[TokenId],
) -> Result<Option<Vec<String>>> {
    // The output's own matcher would count each byte against the token limit.
    let mut start = Matcher::new(vocabulary, grammar)?;
    for &token in output {
        if !start.accept_token(token)? {
            return Ok(None);
        }
    }
    let mut byte_tokens = Vec::from_iter((0..vocabulary.size() as TokenId).filter_map(|token| {
        let &[byte] = vocabulary.token_bytes(token)? else { return None };
        (!vocabulary.is_special(token)).then_some((byte, token))
    }));
    byte_tokens.sort_unstable();
    byte_tokens.dedup_by_key(|(byte, _)| *byte);

    let (mut labels, mut pending) = (Vec::new(), vec![(start, Vec::new())]);
    let mut mask = vec![0; vocabulary.mask_words()];
    for _ in 0..MOST_VISITS {
        let Some((mut matcher, text)) = pending.pop() else { return Ok(Some(labels)) };
        matcher.fill_bitmask(&mut mask)?;
        for &(byte, token) in byte_tokens.iter().filter(|(_, token)| allows(&mask, *token)) {
            if byte == b'"' {
                labels.push(String::from_utf8_lossy(&text).into_owned());
                continue;
            }
            let mut longer = matcher.fork();
            if byte == b'\\' || text.len() == LONGEST_LABEL_BYTES || !longer.accept_token(token)? {
                return Ok(None);
            }
            pending.push((longer, [&text[..], &[byte]].concat()));
        }
    }
    Ok(None)
}
