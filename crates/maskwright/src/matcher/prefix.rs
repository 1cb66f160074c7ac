//! Puts fixed bytes before a recogniser's text, for token healing.

use std::sync::Arc;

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

impl<R: Recognizer> Prefixed<R> {
    fn unread(&self, state: &(usize, R::State)) -> &[u8] {
        &self.prefix[state.0..]
    }
}

impl<R: Recognizer> Recognizer for Prefixed<R> {
    /// How much of the prefix has been read, and the state of what follows it.
    type State = (usize, R::State);

    fn start(&self) -> Self::State {
        (0, self.inner.start())
    }

    fn advance(&self, state: &mut Self::State, byte: u8) -> Result<bool> {
        let Some(&expected) = self.unread(state).first() else {
            return self.inner.advance(&mut state.1, byte);
        };
        state.0 += 1;
        Ok(byte == expected)
    }

    fn advance_special(&self, state: &mut Self::State, token: TokenId) -> Result<bool> {
        Ok(self.unread(state).is_empty() && self.inner.advance_special(&mut state.1, token)?)
    }

    fn advance_text(&self, state: &mut Self::State, token: TokenId, text: &[u8]) -> Result<bool> {
        match self.unread(state) {
            [] => self.inner.advance_text(&mut state.1, token, text),
            _ => self.advance_all(state, text),
        }
    }

    fn takes_specials(&self) -> bool {
        self.inner.takes_specials()
    }

    fn next_bytes(&self, state: &Self::State) -> Result<ByteSet> {
        match self.unread(state) {
            [] => self.inner.next_bytes(&state.1),
            [byte, ..] => Ok(ByteSet::of(&[*byte])),
        }
    }

    fn is_complete(&self, state: &Self::State) -> Result<bool> {
        Ok(self.unread(state).is_empty() && self.inner.is_complete(&state.1)?)
    }

    fn fill(
        &self,
        state: &Self::State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        match self.unread(state) {
            [] => self.inner.fill(&state.1, vocabulary, mask, budget),
            _ => walk(self, state, (vocabulary.trie(), Trie::ROOT), mask, budget),
        }
    }

    fn endings(&self, state: &Self::State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        let unread = self.unread(state);
        self.inner.endings(&state.1, &mut |ending| {
            let specials = ending.specials.iter().map(|&(at, token)| (at + unread.len(), token));
            found(&Ending { text: [unread, &ending.text].concat(), specials: specials.collect() })
        })
    }

    fn ending_ceiling(&self, state: &Self::State, vocabulary: &Vocabulary) -> Option<usize> {
        // What is left of a token after the prefix need not be a token itself.
        self.inner.ending_ceiling(&state.1, vocabulary).filter(|_| self.unread(state).is_empty())
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        let missing = self.prefix.iter().copied().find(|&byte| !spellable.contains(byte));
        missing.or_else(|| self.inner.unspellable(spellable))
    }

    fn place(&self, state: &Self::State) -> String {
        self.inner.place(&state.1)
    }
}
