//! What a grammar's machine offers the matcher.
//!
//! Every state that a recogniser returns is live: some input leads from it to a
//! complete output. A recogniser is immutable, and its states are cheap handles.

pub(crate) mod budget;
pub(crate) mod byte_automaton;
mod cache;
pub(crate) mod compiled;
pub(crate) mod earley;
pub(crate) mod json;
pub(crate) mod network;
pub(crate) mod notation;
pub(crate) mod regular;

use smallvec::SmallVec;

use self::budget::{Budget, Ending};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{TokenId, Vocabulary};

pub(crate) trait Recognizer {
    type State: Clone;

    fn start(&self) -> Self::State;

    /// Reads one byte. After `false` or an error the state is meaningless, so try on a clone.
    fn advance(&self, state: &mut Self::State, byte: u8) -> Result<bool>;

    /// Reads a special token other than an end token, on the terms of [`Recognizer::advance`].
    fn advance_special(&self, _state: &mut Self::State, _token: TokenId) -> Result<bool> {
        Ok(false)
    }

    /// Reads a text token. Only a grammar that names tokens needs more than its bytes.
    #[inline]
    fn advance_text(&self, state: &mut Self::State, _token: TokenId, text: &[u8]) -> Result<bool> {
        self.advance_all(state, text)
    }

    /// Whether [`Recognizer::advance_special`] ever takes a token.
    fn takes_specials(&self) -> bool {
        false
    }

    /// Up to two of the tokens, end tokens aside, that `state` takes whole and not as their text.
    fn whole_tokens(&self, state: &Self::State, vocabulary: &Vocabulary) -> Result<Vec<TokenId>> {
        if !self.takes_specials() {
            return Ok(Vec::new());
        }
        let taken = vocabulary.special_token_ids().filter_map(|token| {
            let is_taken = self.advance_special(&mut state.clone(), token);
            is_taken.map(|is_taken| is_taken.then_some(token)).transpose()
        });
        taken.take(2).collect()
    }

    /// The end tokens that finish the output although `state` is not complete, since the grammar
    /// itself ends in them. An ending leaves such a token out.
    #[inline]
    fn closing_tokens(&self, _state: &Self::State) -> Result<SmallVec<[TokenId; 2]>> {
        Ok(SmallVec::new())
    }

    /// Reads bytes until one is refused.
    fn advance_all(&self, state: &mut Self::State, bytes: &[u8]) -> Result<bool> {
        for &byte in bytes {
            if !self.advance(state, byte)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// At least the bytes that `advance` would take.
    fn next_bytes(&self, state: &Self::State) -> Result<ByteSet>;

    fn is_complete(&self, state: &Self::State) -> Result<bool>;

    /// Adds to `mask` exactly the tokens, end tokens aside, that lead to a state
    /// and, given a budget, to one that [`Recognizer::fits`]. It never clears a bit
    /// that was set before the call.
    fn fill(
        &self,
        state: &Self::State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()>;

    /// Shows `found` a few short inputs that lead to a complete output, until it
    /// returns `true`. They depend on the state alone.
    fn endings(&self, state: &Self::State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()>;

    /// [`Recognizer::endings`], perhaps without those of more than `_most_bytes`.
    fn endings_within(
        &self,
        state: &Self::State,
        _most_bytes: usize,
        found: &mut dyn FnMut(&Ending) -> bool,
    ) -> Result<()> {
        self.endings(state, found)
    }

    /// Whether the state is known to be able to finish within the budget. If so, one of its
    /// [`Recognizer::endings`] fits. Masks and the acceptance of a token both go by this.
    fn fits(&self, state: &Self::State, budget: &mut Budget<'_>) -> Result<bool> {
        if budget.covers(self.bound_here(state, budget.vocabulary())) {
            return Ok(true);
        }
        let mut fits = false;
        self.endings_within(state, budget.most_bytes(), &mut |ending| {
            fits = budget.holds(ending, 0);
            fits
        })?;
        Ok(fits)
    }

    /// A cheap upper bound on the tokens in some ending of every state within one token of this
    /// one. While that fits, a budget costs nothing.
    fn bound_after_one_token(&self, state: &Self::State, vocabulary: &Vocabulary) -> Option<usize>;

    /// The same for this state alone, where that is quicker to find than an ending.
    fn bound_here(&self, _state: &Self::State, _vocabulary: &Vocabulary) -> Option<usize> {
        None
    }

    /// A byte outside `spellable` without which some state might not finish.
    fn unspellable(&self, spellable: &ByteSet) -> Option<u8>;

    /// Where in the grammar the next byte falls: a JSON pointer or a rule's name.
    fn place(&self, state: &Self::State) -> String;

    /// What kind of state it is, for `Debug`.
    fn describe(&self, _state: &Self::State) -> String {
        String::new()
    }
}

/// Fills a mask with the tokens below `node` by stepping through each one. It is
/// right for every state, and quick for those that allow few bytes.
pub(crate) fn walk<R: Recognizer>(
    recognizer: &R,
    state: &R::State,
    (trie, node): (&Trie, NodeIndex),
    mask: &mut Mask<'_>,
    mut budget: Option<&mut Budget<'_>>,
) -> Result<()> {
    for (byte, child) in trie.children_in(node, &recognizer.next_bytes(state)?) {
        let mut next = state.clone();
        if !recognizer.advance(&mut next, byte)? {
            continue;
        }
        let tokens = trie.values(child);
        if !tokens.is_empty() && Budget::permits(budget.as_deref_mut(), recognizer, &next)? {
            mask.allow_all(tokens);
        }
        if trie.height(child) > 0 {
            walk(recognizer, &next, (trie, child), mask, budget.as_deref_mut())?;
        }
    }
    Ok(())
}
