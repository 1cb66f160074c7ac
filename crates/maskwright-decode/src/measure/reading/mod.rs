//! Reads an output beside its grammar: what each byte is for, and whether it was a choice.
//!
//! JSON is recognised in the text and not in the grammar's source, so JSON that a regex, a GBNF
//! grammar or a composed one describes is read like a schema's.

mod speller;

use maskwright::{Grammar, Matcher, TokenId, Vocabulary};
use serde::Serialize;
use serde::de::IgnoredAny;

pub(super) use self::speller::Speller;
use crate::Result;
use crate::scanner::{Scanner, State};

/// What a step is for. All but [`Role::Value`] are structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Choosing content: a JSON value, or any other text that the grammar leaves open.
    Value,
    /// The name of a member.
    Key,
    /// Commas, colons and closing brackets.
    Punctuation,
    /// Whitespace between JSON's lexemes.
    Layout,
    /// Text outside JSON that the grammar fixes.
    Literal,
    /// The start of the JSON text.
    Opening,
    /// The end token, after a text that cannot go on.
    Ending,
    /// A token that only the token budget ruled out.
    Budget,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Value => "value",
            Self::Key => "key",
            Self::Punctuation => "punctuation",
            Self::Layout => "whitespace",
            Self::Literal => "fixed text",
            Self::Opening => "opening",
            Self::Ending => "ending",
            Self::Budget => "token budget",
        }
    }
}

/// What is known about one byte of an output.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// Whether it is whitespace between JSON's lexemes.
    pub layout: bool,
    /// Whether nothing but layout could have come in its place.
    pub forced: bool,
    /// Whether it starts a JSON lexeme or, outside JSON, a rule or a forced or open stretch.
    pub boundary: bool,
}

/// A place in one output. Its matcher has no token budget.
#[derive(Clone)]
pub(super) struct Reader {
    pub matcher: Matcher,
    pub scanner: Scanner,
    pub speller: Speller,
    /// The bytes read so far.
    pub offset: usize,
    /// The matcher before the latest lexeme.
    pub lexeme_start: Matcher,
    /// The offset from which the output is read as JSON.
    pub json_start: Option<usize>,
    vocabulary: Vocabulary,
    /// Whether the grammar is a list of texts. Then ` Hague` after `The` is part of the answer.
    is_choice: bool,
    /// Outside JSON: whether the last byte was forced, and its rule.
    stretch: (bool, String),
}

impl Reader {
    /// Starts an output, which is read as JSON if it can only open with a bracket.
    pub fn new(vocabulary: &Vocabulary, grammar: &Grammar) -> Result<Self> {
        let (matcher, speller) = (Matcher::new(vocabulary, grammar)?, Speller::new(vocabulary));
        let first = speller.next_bytes(&matcher, u8::is_ascii_whitespace, 3)?;
        let is_json = !first.is_empty() && first.iter().all(|byte| b"{[".contains(byte));
        Ok(Self {
            lexeme_start: matcher.clone(),
            matcher,
            scanner: Scanner::default(),
            speller,
            offset: 0,
            json_start: is_json.then_some(0),
            vocabulary: vocabulary.clone(),
            is_choice: grammar.is_choice(),
            stretch: (false, String::new()),
        })
    }

    /// The reader for a known text, of which the longest tail that is JSON is read as JSON.
    pub fn for_text(&self, text: &[u8]) -> Self {
        let opens = |&start: &usize| {
            (b"{[".contains(&text[start])
                || (text[start] == b'"' && text[..start].trim_ascii().is_empty()))
                && serde_json::from_slice::<IgnoredAny>(&text[start..]).is_ok()
        };
        let start = (0..text.len()).find(opens);
        Self { json_start: start.map(|start| text[..start].trim_ascii_end().len()), ..self.clone() }
    }

    pub fn is_in_json(&self) -> bool {
        self.json_start.is_some_and(|start| self.offset >= start)
    }

    fn is_layout(&self, byte: &u8) -> bool {
        self.is_in_json() && !self.scanner.is_quoted() && byte.is_ascii_whitespace()
    }

    /// Up to `limit` of the bytes that may come next, layout aside.
    pub fn next_bytes(&self, limit: usize) -> Result<Vec<u8>> {
        self.speller.next_bytes(&self.matcher, |byte| self.is_layout(byte), limit)
    }

    /// Whether the grammar leaves only one way on, be it a byte or the end.
    pub fn is_forced(&self) -> Result<bool> {
        Ok(self.next_bytes(2)?.len() + usize::from(self.matcher.is_complete()) <= 1)
    }

    /// Reads a token that the grammar allows.
    pub fn push(&mut self, token: TokenId) -> Result<Vec<Mark>> {
        // A grammar may count or name tokens, so the bytes are only a side trip.
        let mut matcher = self.matcher.clone();
        matcher.accept_token(token)?;
        let mut marks = Vec::new();
        for byte in crate::hypothesis::spell(&self.vocabulary, &[token]) {
            marks.push(self.mark(byte)?);
            self.speller.accept(&mut self.matcher, byte)?;
        }
        self.matcher = matcher;
        Ok(marks)
    }

    fn mark(&mut self, byte: u8) -> Result<Mark> {
        let layout = self.is_layout(&byte);
        let forced = !layout && !self.matcher.is_complete() && self.next_bytes(2)? == [byte];
        let boundary = if self.is_in_json() {
            self.scanner.push(byte)
        } else {
            let stretch = (forced, self.matcher.place());
            std::mem::replace(&mut self.stretch, stretch) != self.stretch
        };
        if boundary {
            self.lexeme_start = self.matcher.clone();
        }
        self.offset += 1;
        Ok(Mark { layout, forced, boundary })
    }

    /// Reads a token as far as the grammar allows, and returns the byte that it refuses.
    pub fn push_until_refused(&mut self, token: TokenId) -> Result<Option<u8>> {
        if self.vocabulary.is_special(token) {
            return Ok(None);
        }
        for byte in crate::hypothesis::spell(&self.vocabulary, &[token]) {
            let mut matcher = self.matcher.clone();
            if !self.speller.accept(&mut matcher, byte)? {
                return Ok(Some(byte));
            }
            self.mark(byte)?;
            self.matcher = matcher;
        }
        Ok(None)
    }

    /// What a `refused` byte, or else the next one, is for, and where.
    pub fn locate(&self, refused: Option<u8>) -> Result<(Role, String)> {
        let (scanner, next) = (&self.scanner, self.next_bytes(256)?);
        if self.matcher.is_complete() && next.is_empty() {
            return Ok((Role::Ending, String::new()));
        }
        if !self.is_in_json() {
            let role =
                if !self.is_choice && self.is_forced()? { Role::Literal } else { Role::Value };
            return Ok((role, self.matcher.place()));
        }
        let closes = |byte: &u8| b",]}".contains(byte);
        let wants_to_close = refused.as_ref().is_some_and(closes);
        Ok(match scanner.state {
            State::BeforeValue if scanner.depth() == 0 => (Role::Opening, String::new()),
            State::InWord if !next.iter().any(closes) => (Role::Value, scanner.member()),
            _ if refused.is_some_and(|byte| self.is_layout(&byte)) => (Role::Layout, String::new()),
            State::BeforeColon | State::AfterValue => (Role::Punctuation, scanner.container()),
            State::BeforeKey | State::BeforeValue | State::InWord if wants_to_close => {
                (Role::Punctuation, scanner.container())
            }
            State::BeforeKey | State::InKey => (Role::Key, scanner.container()),
            State::BeforeValue | State::InString | State::InWord => (Role::Value, scanner.member()),
        })
    }
}
