//! Lets a regex take the special tokens whose names it spells out, as XGrammar does.
//!
//! `\[TOOL_CALLS\][a-z]+` takes the token `[TOOL_CALLS]` wherever it takes that text. `.*` takes no
//! special token, since a host may leave those out of the text that it returns.

use std::sync::Arc;

use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::language::Expr;
use crate::language::expr::Node;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::network::Markers;
use crate::{TokenId, Vocabulary};

/// Every new matcher looks through its regex, so it looks at no more parts than this.
const MOST_PARTS: usize = 4096;

/// The special tokens whose names are in the regex's literal text. A choice has none: its texts are
/// the caller's data.
pub(super) fn special_tokens_in(expr: &Expr, vocabulary: &Vocabulary) -> Vec<TokenId> {
    if matches!(expr.node(), Node::Literals(_)) {
        return Vec::new();
    }
    let (mut literals, mut run, mut pending) = (Markers::default(), String::new(), vec![expr]);
    for _ in 0..MOST_PARTS {
        let Some(expr) = pending.pop() else { break };
        match expr.node() {
            Node::Literals(texts) => texts.iter().take(MOST_PARTS).for_each(|t| literals.insert(t)),
            // Neighbouring characters are one literal.
            Node::Concat(parts) => {
                for part in parts {
                    match part.node() {
                        Node::Literals(texts) if let [text] = &texts[..] => run.push_str(text),
                        Node::Class(set)
                            if let &[(low, high)] = set.ranges()
                                && low == high =>
                        {
                            run.push(low);
                        }
                        _ => {
                            literals.insert(&run);
                            run.clear();
                            pending.push(part);
                        }
                    }
                }
                literals.insert(&run);
                run.clear();
            }
            other => pending.extend(other.children()),
        }
    }
    let is_named =
        |token: &TokenId| vocabulary.token_bytes(*token).is_some_and(|n| literals.mention(n));
    vocabulary.special_token_ids().filter(is_named).collect()
}

/// A recogniser of text that also reads some special tokens as their names.
pub(super) struct SpeltOut<R> {
    pub inner: Arc<R>,
    pub tokens: Vec<TokenId>,
    pub vocabulary: Vocabulary,
}

impl<R: Recognizer> SpeltOut<R> {
    /// Each of the tokens that `state` takes, with the state after it.
    fn taken(&self, state: &R::State) -> Result<Vec<(TokenId, R::State)>> {
        let mut taken = Vec::new();
        for &token in &self.tokens {
            let mut next = state.clone();
            if self.advance_special(&mut next, token)? {
                taken.push((token, next));
            }
        }
        Ok(taken)
    }
}

impl<R: Recognizer> Recognizer for SpeltOut<R> {
    type State = R::State;

    fn start(&self) -> Self::State {
        self.inner.start()
    }

    fn advance(&self, state: &mut Self::State, byte: u8) -> Result<bool> {
        self.inner.advance(state, byte)
    }

    fn advance_text(&self, state: &mut Self::State, token: TokenId, text: &[u8]) -> Result<bool> {
        self.inner.advance_text(state, token, text)
    }

    fn advance_special(&self, state: &mut Self::State, token: TokenId) -> Result<bool> {
        let name = self.vocabulary.token_bytes(token).filter(|_| self.tokens.contains(&token));
        name.map_or(Ok(false), |name| self.inner.advance_all(state, name))
    }

    fn takes_specials(&self) -> bool {
        true
    }

    fn whole_tokens(&self, state: &Self::State, _: &Vocabulary) -> Result<Vec<TokenId>> {
        Ok(self.taken(state)?.into_iter().map(|(token, _)| token).take(2).collect())
    }

    fn next_bytes(&self, state: &Self::State) -> Result<ByteSet> {
        self.inner.next_bytes(state)
    }

    fn is_complete(&self, state: &Self::State) -> Result<bool> {
        self.inner.is_complete(state)
    }

    fn fill(
        &self,
        state: &Self::State,
        vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        mut budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        self.inner.fill(state, vocabulary, mask, budget.as_deref_mut())?;
        for (token, next) in self.taken(state)? {
            if Budget::permits(budget.as_deref_mut(), &*self.inner, &next)? {
                mask.allow(token);
            }
        }
        Ok(())
    }

    fn endings(&self, state: &Self::State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.inner.endings(state, found)
    }

    fn fits(&self, state: &Self::State, budget: &mut Budget<'_>) -> Result<bool> {
        self.inner.fits(state, budget)
    }

    fn bound_after_one_token(&self, state: &Self::State, vocabulary: &Vocabulary) -> Option<usize> {
        let mut bound = self.inner.bound_after_one_token(state, vocabulary)?;
        for (_, next) in self.taken(state).ok()? {
            // From there, one token more and then the bound will do.
            bound =
                bound.max(self.inner.bound_after_one_token(&next, vocabulary)?.saturating_add(1));
        }
        Some(bound)
    }

    fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        self.inner.unspellable(spellable)
    }

    fn place(&self, state: &Self::State) -> String {
        self.inner.place(state)
    }
}
