//! Finds the quotes in an output, and where in their source they stand.

use std::ops::Range;

use super::Schema;
use super::read::{Mode, State};
use crate::base::error::{Error, ErrorKind, Result};

/// A string under `x-quote`, and its place in the source. If the source has the same words more
/// than once, that is the first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quote {
    /// The JSON pointer of the string in the output.
    pub pointer: String,
    /// The string.
    pub text: String,
    /// Its bytes in the source.
    pub bytes: Range<usize>,
    /// The same in code points, as Python counts.
    pub characters: Range<usize>,
}

impl Schema {
    /// The quotes in an output, or in the start of one. An empty string quotes nothing.
    pub fn quotes(&self, output: &[u8]) -> Result<Vec<Quote>> {
        let (mut state, mut quotes) = (State::before_value(self.reader.rules.root), Vec::new());
        if !self.reader.rules.lexemes.iter().any(|lexeme| lexeme.is_quote()) {
            return Ok(quotes);
        }
        for (offset, &byte) in output.iter().enumerate() {
            if byte == b'"' {
                quotes.extend(self.closing_quote(&state));
            }
            if !self.reader.advance(&mut state, byte)? {
                let message = format!("the text leaves the schema at byte {offset}");
                return Err(Error::new(ErrorKind::Argument, message));
            }
        }
        Ok(quotes)
    }

    /// The quote that a quotation mark would close here.
    fn closing_quote(&self, state: &State) -> Option<Quote> {
        let (Mode::String(text), rules) = (&state.mode, &self.reader.rules) else { return None };
        let mut runs = text.runs.iter().filter(|_| text.decoder.is_idle());
        let (source, bytes) =
            runs.find_map(|run| rules.lexeme(run.lexeme).quoted_span(&run.state))?;
        let (start, text) = (source[..bytes.start].chars().count(), &source[bytes.clone()]);
        let characters = start..start + text.chars().count();
        Some(Quote { pointer: state.place(rules), text: text.into(), bytes, characters })
    }
}
