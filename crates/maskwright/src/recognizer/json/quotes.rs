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
        let mut quotes = Vec::new();
        self.read_with_quotes(output, |state| quotes.extend(self.closing_quote(state)))?;
        Ok(quotes)
    }

    pub fn ends_in_quote(&self, output: &[u8]) -> Result<bool> {
        let state = self.read_with_quotes(output, |_| ())?;
        let Some(Mode::String(text)) = state.as_ref().map(|state| &state.mode) else {
            return Ok(false);
        };
        Ok(!text.runs.is_empty()
            && text.runs.iter().all(|run| self.reader.rules.lexeme(run.lexeme).is_quote()))
    }

    /// The state after `output`, unless the schema has no quote. `at_mark` sees the state before
    /// each quotation mark.
    fn read_with_quotes(
        &self,
        output: &[u8],
        mut at_mark: impl FnMut(&State),
    ) -> Result<Option<State>> {
        if !self.reader.rules.lexemes.iter().any(|lexeme| lexeme.is_quote()) {
            return Ok(None);
        }
        let mut state = State::before_value(self.reader.rules.root);
        for (offset, &byte) in output.iter().enumerate() {
            if byte == b'"' {
                at_mark(&state);
            }
            if !self.reader.advance(&mut state, byte)? {
                let message = format!("the text leaves the schema at byte {offset}");
                return Err(Error::new(ErrorKind::Argument, message));
            }
        }
        Ok(Some(state))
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
