//! Checks a whole text against a grammar, and says where it first goes wrong.

mod expectation;

use std::sync::LazyLock;

use crate::base::error::Result;
use crate::recognizer::compiled::Language;
use crate::{Grammar, Matcher, Vocabulary, VocabularyOptions};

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
    let expected = expectation::describe(&matcher, text.get(offset).copied())?;
    Ok(Some(Mismatch { offset, expected, place: matcher.place() }))
}
