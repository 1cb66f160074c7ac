//! Puts fixed bytes before a recogniser's text, for token healing.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::{Recognizer, walk};
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

pub(super) struct Prefixed<R> {
    pub prefix: Vec<u8>,
    pub inner: Arc<R>,
}

#[derive(Clone)]
pub(super) struct State<S> {
    /// How many bytes of the prefix have been read.
    read: usize,
    inner: S,
}

impl<R: Recognizer> Prefixed<R> {
    fn unread(&self, state: &State<R::State>) -> &[u8] {
        &self.prefix[state.read..]
    }
}

impl<R: Recognizer> Recognizer for Prefixed<R> {
    type State = State<R::State>;

    fn start(&self) -> Self::State {
        State { read: 0, inner: self.inner.start() }
    }

    fn advance(&self, state: &mut Self::State, byte: u8) -> Result<bool> {
        let Some(&expected) = self.unread(state).first() else {
            return self.inner.advance(&mut state.inner, byte);
        };
        state.read += 1;
        Ok(byte == expected)
    }

    fn advance_special(&self, state: &mut Self::State, token: TokenId) -> Result<bool> {
        Ok(self.unread(state).is_empty() && self.inner.advance_special(&mut state.inner, token)?)
    }

    fn advance_text(&self, state: &mut Self::State, token: TokenId, text: &[u8]) -> Result<bool> {
        match self.unread(state) {
            [] => self.inner.advance_text(&mut state.inner, token, text),
            _ => self.advance_all(state, text),
        }
    }

    fn takes_specials(&self) -> bool {
        self.inner.takes_specials()
    }

    fn whole_tokens(&self, state: &Self::State, vocabulary: &Vocabulary) -> Result<Vec<TokenId>> {
        match self.unread(state) {
            [] => self.inner.whole_tokens(&state.inner, vocabulary),
            _ => Ok(Vec::new()),
        }
    }

    fn closing_tokens(&self, state: &Self::State) -> Result<SmallVec<[TokenId; 2]>> {
        match self.unread(state) {
            [] => self.inner.closing_tokens(&state.inner),
            _ => Ok(SmallVec::new()),
        }
    }

    fn next_bytes(&self, state: &Self::State) -> Result<ByteSet> {
        match self.unread(state) {
            [] => self.inner.next_bytes(&state.inner),
            [byte, ..] => Ok(ByteSet::of(&[*byte])),
        }
    }

    fn is_complete(&self, state: &Self::State) -> Result<bool> {
        Ok(self.unread(state).is_empty() && self.inner.is_complete(&state.inner)?)
    }

    fn fill(
        &self,
        state: &Self::State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        match self.unread(state) {
            [] => self.inner.fill(&state.inner, vocabulary, mask, budget),
            _ => walk(self, state, (vocabulary.trie(), Trie::ROOT), mask, budget),
        }
    }

    fn endings(&self, state: &Self::State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        let unread = self.unread(state);
        self.inner.endings(&state.inner, &mut |ending| {
            let specials = ending.specials.iter().map(|&(at, token)| (at + unread.len(), token));
            found(&Ending { text: [unread, &ending.text].concat(), specials: specials.collect() })
        })
    }

    fn fits(&self, state: &Self::State, budget: &mut Budget<'_>) -> Result<bool> {
        if self.unread(state).is_empty() {
            return self.inner.fits(&state.inner, budget);
        }
        let mut fits = false;
        self.endings(state, &mut |ending| {
            fits = budget.holds(ending, 0);
            fits
        })?;
        Ok(fits)
    }

    fn bound_after_one_token(&self, state: &Self::State, vocabulary: &Vocabulary) -> Option<usize> {
        // What is left of a token after the prefix need not be a token itself.
        self.inner
            .bound_after_one_token(&state.inner, vocabulary)
            .filter(|_| self.unread(state).is_empty())
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        let missing = self.prefix.iter().copied().find(|&byte| !spellable.contains(byte));
        missing.or_else(|| self.inner.unspellable(spellable))
    }

    fn place(&self, state: &Self::State) -> String {
        self.inner.place(&state.inner)
    }
}
