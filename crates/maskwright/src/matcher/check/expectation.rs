//! Says in words what may come next, for a matcher whose tokens are single bytes.

use crate::base::error::Result;
use crate::{Matcher, TokenId};

/// The most forced characters that are quoted.
const MOST_QUOTED: usize = 60;
/// A state that refuses no more printable characters than this takes "any text but" those.
const MOST_EXCEPTIONS: usize = 12;

/// `refused` is the byte that came instead, if the text goes on.
pub(super) fn describe(matcher: &Matcher, refused: Option<u8>) -> Result<String> {
    let forced = matcher.forced_text()?;
    if let Some(chunk) = forced.utf8_chunks().next().filter(|chunk| !chunk.valid().is_empty()) {
        return Ok(format!(
            "`{}`",
            String::from_iter(chunk.valid().chars().take(MOST_QUOTED).map(shown))
        ));
    }
    let allowed = allowed_bytes(matcher)?;
    if exceptions(&allowed).is_some() {
        return describe_free_text(matcher, &allowed, refused);
    }
    let (ascii, beyond_ascii) = allowed.split_at(allowed.partition_point(u8::is_ascii));
    let takes_whitespace = b" \t".iter().all(|byte| ascii.contains(byte));
    let is_visible = |byte: &u8| !takes_whitespace || !b" \t\r\n".contains(byte);
    let mut options = ranges(&Vec::from_iter(ascii.iter().copied().filter(is_visible)));
    options.extend(takes_whitespace.then(|| "whitespace".into()));
    options.extend((!beyond_ascii.is_empty()).then(|| "a character beyond ASCII".into()));
    options.extend(matcher.is_complete().then(|| "the end".into()));
    Ok(if options.is_empty() { "a special token".into() } else { one_of(&options) })
}

/// Inside a string or other free text, a list of all that is allowed would say nothing.
fn describe_free_text(matcher: &Matcher, allowed: &[u8], refused: Option<u8>) -> Result<String> {
    let mut missing = exceptions(allowed).unwrap_or_default();
    // Control characters are named only when one is the culprit, such as a raw line break in JSON.
    missing.extend(refused.filter(u8::is_ascii_control));
    let mut words = match missing.as_slice() {
        [] => "any text".to_owned(),
        _ => format!("any text but {}", one_of(&ranges(&missing))),
    };
    let mut after_quote = matcher.fork();
    if after_quote.accept_token(b'"'.into())? && exceptions(&allowed_bytes(&after_quote)?).is_none()
    {
        words += ", or a closing quote";
    }
    if matcher.is_complete() {
        words += ", or the end";
    }
    Ok(words)
}

fn allowed_bytes(matcher: &Matcher) -> Result<Vec<u8>> {
    let mut allowed = Vec::new();
    for byte in 0..=u8::MAX {
        if matcher.validate_tokens(&[TokenId::from(byte)])? == 1 {
            allowed.push(byte);
        }
    }
    Ok(allowed)
}

/// The few printable characters that are missing, or `None` if this is not free text.
fn exceptions(allowed: &[u8]) -> Option<Vec<u8>> {
    let missing = Vec::from_iter((b' '..=b'~').filter(|byte| !allowed.contains(byte)));
    let goes_beyond_ascii = allowed.last().is_some_and(|byte| !byte.is_ascii());
    (goes_beyond_ascii && missing.len() <= MOST_EXCEPTIONS).then_some(missing)
}

/// Each byte quoted, but three or more in a row as one range.
fn ranges(bytes: &[u8]) -> Vec<String> {
    let quoted = |byte: &u8| format!("`{}`", shown(char::from(*byte)));
    let described = bytes.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{}-{}", quoted(first), quoted(last))],
        _ => run.iter().map(quoted).collect(),
    });
    described.collect()
}

fn one_of(options: &[String]) -> String {
    match options {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => options.concat(),
    }
}

fn shown(character: char) -> String {
    if character.is_control() { character.escape_debug().to_string() } else { character.into() }
}

#[cfg(test)]
mod tests {
    use crate::Grammar;

    fn expected(grammar: &Grammar, text: &str) -> String {
        grammar.check(text.as_bytes()).unwrap().unwrap().expected().to_owned()
    }

    #[test]
    fn free_text_is_described_by_what_it_lacks() {
        let string = Grammar::json_schema(r#"{"type": "string"}"#, &Default::default()).unwrap();
        assert_eq!(expected(&string, "\"Ada"), "any text, or a closing quote");
        assert_eq!(expected(&string, "\"Ada\n"), "any text but `\\n`, or a closing quote");
        let no_digits = Grammar::regex("[^0-9,]*").unwrap();
        assert_eq!(expected(&no_digits, "a1"), "any text but `,` or `0`-`9`, or the end");
    }

    #[test]
    fn a_few_choices_are_listed() {
        let grammar = Grammar::regex("(true|[a-cé] ?)x?").unwrap();
        assert_eq!(expected(&grammar, "?"), "`a`-`c`, `t` or a character beyond ASCII");
        assert_eq!(expected(&grammar, "t?"), "`rue`");
        assert_eq!(expected(&grammar, "a?"), "` `, `x` or the end");
    }
}
