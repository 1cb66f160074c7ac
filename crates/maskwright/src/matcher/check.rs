//! Checks a whole text against a grammar, and says where it first goes wrong.

use std::sync::LazyLock;

use crate::base::error::Result;
use crate::recognizer::compiled::Language;
use crate::{Grammar, Matcher, TokenId, Vocabulary, VocabularyOptions};

/// Each byte is the token with its own value, and the end token comes last.
static BYTES: LazyLock<Result<Vocabulary>> = LazyLock::new(|| {
    let bytes = (0..=u8::MAX).map(|byte| [byte]);
    Vocabulary::new(bytes, &VocabularyOptions::new([256]).size(257))
});

/// The first place at which a text cannot be continued into the language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    offset: usize,
    expected: String,
    place: String,
}

impl Mismatch {
    /// The first byte that is refused, or the text's length if it ends too early.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// What could have come there, in words.
    pub fn expected(&self) -> &str {
        &self.expected
    }

    /// A JSON pointer into the text, or a rule's name.
    pub fn place(&self) -> &str {
        &self.place
    }
}

/// `None` if the text could be generated.
pub(crate) fn check(grammar: &Grammar, text: &[u8]) -> Result<Option<Mismatch>> {
    let vocabulary = BYTES.as_ref().map_err(Clone::clone)?;
    let mut matcher = match grammar.language() {
        // Each byte is a token here, so a limit on a thought's tokens must not count them.
        Language::ContextFree(language) => {
            Matcher::over(language.text_parser(vocabulary)?, vocabulary, &Default::default())?
        }
        _ => Matcher::new(vocabulary, grammar)?,
    };
    let mut offset = 0;
    while offset < text.len() && matcher.accept_token(text[offset].into())? {
        offset += 1;
    }
    if offset == text.len() && matcher.is_complete() {
        return Ok(None);
    }
    Ok(Some(Mismatch { offset, expected: expectation(&matcher)?, place: matcher.place() }))
}

fn expectation(matcher: &Matcher) -> Result<String> {
    let forced = matcher.forced_text()?;
    if let Some(chunk) = forced.utf8_chunks().next().filter(|chunk| !chunk.valid().is_empty()) {
        return Ok(
            chunk.valid().chars().take(60).map(shown).fold("`".to_owned(), |a, b| a + &b) + "`"
        );
    }
    let mut allowed = Vec::new();
    for byte in 0..=u8::MAX {
        if matcher.validate_tokens(&[TokenId::from(byte)])? == 1 {
            allowed.push(byte);
        }
    }
    let (ascii, beyond) = allowed.split_at(allowed.partition_point(u8::is_ascii));
    let mut options = Vec::new();
    let mut visible = ascii.to_vec();
    if b" \t".iter().all(|byte| ascii.contains(byte)) {
        visible.retain(|byte| !b" \t\r\n".contains(byte));
    }
    for run in visible.chunk_by(|a, b| a + 1 == *b) {
        let quoted = |byte: &u8| format!("`{}`", shown(char::from(*byte)));
        match run {
            [first, _, .., last] => options.push(format!("{}-{}", quoted(first), quoted(last))),
            _ => options.extend(run.iter().map(quoted)),
        }
    }
    let others = [
        (visible.len() < ascii.len(), "whitespace"),
        (!beyond.is_empty(), "a character beyond ASCII"),
        (matcher.is_complete(), "the end"),
    ];
    options.extend(others.iter().filter(|other| other.0).map(|other| other.1.to_owned()));
    Ok(match options.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
        None => "a special token".to_owned(),
    })
}

fn shown(character: char) -> String {
    if character.is_control() { character.escape_debug().to_string() } else { character.into() }
}
