//! A language with a recogniser of its own, as one symbol of a grammar.
//!
//! In `"Score: " %json {"type": "integer"}` the parser reads the label, and the JSON machine reads
//! the number. The parser sees every such recogniser through one trait object, a [`Reader`].

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::{Recognizer, json};
use crate::{TokenId, Vocabulary};

/// The bytes that some JSON value starts with.
const VALUE_STARTS: ByteSet = ByteSet::of(b"{[\"tfn-0123456789");
const DIGITS: ByteSet = ByteSet::range(b'0', b'9');

/// False only if no text of a language ends with these bytes.
pub(crate) type EndTest = fn(&[u8]) -> bool;

/// A language other than JSON that a grammar can embed. The symbol stands for its texts that are
/// not empty.
pub(crate) trait EmbeddedLanguage: Send + Sync + 'static {
    type Recognizer: Recognizer<State: Send + Sync + 'static> + Send + Sync + 'static;

    /// At least the bytes that its texts start with.
    fn first_bytes(&self) -> ByteSet;

    /// At least the bytes that its texts end with.
    fn last_bytes(&self) -> ByteSet;

    /// Narrows [`EmbeddedLanguage::last_bytes`]. Languages that agree on both share the search for
    /// tokens that cross their end.
    fn may_end_with(&self) -> EndTest {
        |_| true
    }

    fn bind(self: Arc<Self>, vocabulary: &Vocabulary) -> Result<Self::Recognizer>;
}

/// An [`EmbeddedLanguage`] without its type.
pub(crate) trait AnyLanguage: Send + Sync {
    fn edges(&self) -> Edges;
    fn start(self: Arc<Self>, vocabulary: &Vocabulary) -> Result<Box<dyn Reader>>;
}

impl<L: EmbeddedLanguage> AnyLanguage for L {
    fn edges(&self) -> Edges {
        Edges {
            first_bytes: self.first_bytes(),
            last_bytes: self.last_bytes(),
            may_end_with: self.may_end_with(),
        }
    }

    fn start(self: Arc<Self>, vocabulary: &Vocabulary) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Running::new(self.bind(vocabulary)?)))
    }
}

/// How the texts of an embedded language may start and end.
#[derive(Clone, Copy)]
pub(crate) struct Edges {
    pub first_bytes: ByteSet,
    pub last_bytes: ByteSet,
    pub may_end_with: EndTest,
}

#[derive(Clone)]
pub(crate) enum Embedded {
    Schema(Arc<json::Schema>),
    Other(Arc<dyn AnyLanguage>),
}

impl Embedded {
    /// At least the bytes that a text starts with.
    pub fn first_bytes(&self) -> ByteSet {
        match self {
            Self::Schema(_) => VALUE_STARTS,
            Self::Other(language) => language.edges().first_bytes,
        }
    }

    pub fn may_take_special_tokens(&self) -> bool {
        matches!(self, Self::Other(_))
    }

    /// A reader at the start of a text.
    pub fn start(&self, vocabulary: &Vocabulary) -> Result<AnyReader> {
        Ok(match self {
            Self::Schema(schema) => {
                AnyReader::Schema(Running::new(json::Machine::bare(schema.clone(), vocabulary)?))
            }
            Self::Other(language) => AnyReader::Other(language.clone().start(vocabulary)?),
        })
    }

    /// `start` is this language's reader, which knows what types a schema allows.
    pub fn edges(&self, start: &AnyReader) -> Result<Edges> {
        if let Self::Other(language) = self {
            return Ok(language.edges());
        }
        let (mut first_bytes, mut last_bytes) = (ByteSet::EMPTY, ByteSet::EMPTY);
        for byte in (VALUE_STARTS & start.next_bytes()?).iter() {
            if start.clone().advance(byte)? {
                first_bytes.insert(byte);
                last_bytes |= match byte {
                    b'{' => ByteSet::of(b"}"),
                    b'[' => ByteSet::of(b"]"),
                    b'"' => ByteSet::of(b"\""),
                    b't' | b'f' => ByteSet::of(b"e"),
                    b'n' => ByteSet::of(b"l"),
                    _ => DIGITS,
                };
            }
        }
        Ok(Edges { first_bytes, last_bytes, may_end_with: json_may_end_with })
    }
}

/// Thousands of tokens have an `e` in them, but only `e`, `ue`, `rue` and the like can end a value.
fn json_may_end_with(text: &[u8]) -> bool {
    let words: [&[u8]; 3] = [b"true", b"false", b"null"];
    match text.last() {
        Some(b'e' | b'l') => words.iter().any(|word| word.ends_with(text)),
        _ => true,
    }
}

/// A recogniser together with one of its states. The methods are [`Recognizer`]'s.
pub(crate) trait Reader: Send + Sync {
    fn advance(&mut self, byte: u8) -> Result<bool>;
    fn advance_text(&mut self, token: TokenId, text: &[u8]) -> Result<bool>;
    fn advance_special(&mut self, token: TokenId) -> Result<bool>;
    fn takes_specials(&self) -> bool;
    fn whole_tokens(&self, vocabulary: &Vocabulary) -> Result<Vec<TokenId>>;
    fn next_bytes(&self) -> Result<ByteSet>;
    fn is_complete(&self) -> Result<bool>;
    fn fill(
        &self,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()>;
    fn endings(&self, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()>;
    fn fits(&self, budget: &mut Budget<'_>) -> Result<bool>;
    fn bound_after_one_token(&self, vocabulary: &Vocabulary) -> Option<usize>;
    fn unspellable(&self, spellable: &ByteSet) -> Option<u8>;
    fn place(&self) -> String;
    fn boxed_clone(&self) -> Box<dyn Reader>;

    /// The shortest of the endings.
    fn shortest_ending(&self) -> Result<Ending> {
        let length = |ending: &Ending| ending.text.len() + ending.specials.len();
        let mut shortest: Option<Ending> = None;
        self.endings(&mut |ending| {
            if shortest.as_ref().is_none_or(|known| length(ending) < length(known)) {
                shortest = Some(ending.clone());
            }
            false
        })?;
        Ok(shortest.unwrap_or_default())
    }
}

pub(crate) struct Running<R: Recognizer> {
    recognizer: Arc<R>,
    state: R::State,
}

impl<R: Recognizer> Running<R> {
    fn new(recognizer: R) -> Self {
        Self { state: recognizer.start(), recognizer: Arc::new(recognizer) }
    }
}

impl<R: Recognizer> Clone for Running<R> {
    fn clone(&self) -> Self {
        Self { recognizer: self.recognizer.clone(), state: self.state.clone() }
    }
}

impl<R> Reader for Running<R>
where
    R: Recognizer<State: Send + Sync + 'static> + Send + Sync + 'static,
{
    fn advance(&mut self, byte: u8) -> Result<bool> {
        self.recognizer.advance(&mut self.state, byte)
    }

    fn advance_text(&mut self, token: TokenId, text: &[u8]) -> Result<bool> {
        self.recognizer.advance_text(&mut self.state, token, text)
    }

    fn advance_special(&mut self, token: TokenId) -> Result<bool> {
        self.recognizer.advance_special(&mut self.state, token)
    }

    fn takes_specials(&self) -> bool {
        self.recognizer.takes_specials()
    }

    fn whole_tokens(&self, vocabulary: &Vocabulary) -> Result<Vec<TokenId>> {
        self.recognizer.whole_tokens(&self.state, vocabulary)
    }

    fn next_bytes(&self) -> Result<ByteSet> {
        self.recognizer.next_bytes(&self.state)
    }

    fn is_complete(&self) -> Result<bool> {
        self.recognizer.is_complete(&self.state)
    }

    fn fill(
        &self,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        self.recognizer.fill(&self.state, vocabulary, mask, budget)
    }

    fn endings(&self, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.recognizer.endings(&self.state, found)
    }

    fn fits(&self, budget: &mut Budget<'_>) -> Result<bool> {
        budget.fits(&*self.recognizer, &self.state)
    }

    fn bound_after_one_token(&self, vocabulary: &Vocabulary) -> Option<usize> {
        self.recognizer.bound_after_one_token(&self.state, vocabulary)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.recognizer.unspellable(spellable)
    }

    fn place(&self) -> String {
        self.recognizer.place(&self.state)
    }

    fn boxed_clone(&self) -> Box<dyn Reader> {
        Box::new(self.clone())
    }
}

/// A [`Reader`] that can be cloned. PERF: each step clones it, and a schema's needs no allocation.
pub(crate) enum AnyReader {
    Schema(Running<json::Machine>),
    Other(Box<dyn Reader>),
}

impl Clone for AnyReader {
    fn clone(&self) -> Self {
        match self {
            Self::Schema(reader) => Self::Schema(reader.clone()),
            Self::Other(reader) => Self::Other(reader.boxed_clone()),
        }
    }
}

impl Deref for AnyReader {
    type Target = dyn Reader;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Schema(reader) => reader,
            Self::Other(reader) => &**reader,
        }
    }
}

impl DerefMut for AnyReader {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Schema(reader) => reader,
            Self::Other(reader) => &mut **reader,
        }
    }
}
