//! What a sampler needs from a model: logits for a batch of token sequences.
//!
//! A model's cache is immutable and shared, so forking a [`Sequence`] is a clone and
//! truncating it is bookkeeping. Samplers only edit tokens; the model is told how many of
//! them its cache still covers.

use std::any::Any;
use std::sync::Arc;

use maskwright::{TokenId, Vocabulary};

use crate::{Result, Upstream};

/// A causal language model.
pub trait LanguageModel: Send + Sync {
    /// The model's tokens. Its size is the width of a row of logits.
    fn vocabulary(&self) -> &Vocabulary;

    /// Runs a batch, and returns each query's [`rows`](Query::rows) of logits, in order.
    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>>;

    /// The longest sequence that the model takes, if it has a limit.
    fn context_length(&self) -> Option<usize> {
        None
    }

    /// The server that runs the model, if one does. Then a row from [`forward`](Self::forward)
    /// holds log-probabilities, with −∞ for each token that the server did not show.
    fn upstream(&self) -> Option<&dyn Upstream> {
        None
    }
}

/// So that a [`Decoder`](crate::Decoder) can borrow its model, or share it and outlive the caller.
macro_rules! forward_through {
    ($($pointer:ty),*) => {$(
        impl<Model: LanguageModel + ?Sized> LanguageModel for $pointer {
            fn vocabulary(&self) -> &Vocabulary {
                (**self).vocabulary()
            }

            fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
                (**self).forward(batch)
            }

            fn context_length(&self) -> Option<usize> {
                (**self).context_length()
            }

            fn upstream(&self) -> Option<&dyn Upstream> {
                (**self).upstream()
            }
        }
    )*};
}

forward_through!(&Model, Arc<Model>);

/// Turns text into a model's tokens, for the studies, which write their own prompts.
pub trait Prompter: Send + Sync {
    /// A conversation up to the model's next turn. The user has the first turn and the last.
    fn chat(&self, turns: &[&str]) -> Result<Vec<TokenId>>;

    /// A text for the model to continue as it is.
    fn text(&self, text: &str) -> Result<Vec<TokenId>>;
}

/// Tokens, and what one model has cached about them. A clone shares the cache.
#[derive(Clone, Default)]
pub struct Sequence {
    tokens: Vec<TokenId>,
    cache: Option<Arc<dyn Any + Send + Sync>>,
    /// How many leading tokens are unchanged since the cache was stored.
    cached: usize,
}

impl Sequence {
    /// A sequence that no model has seen yet.
    pub fn new(tokens: &[TokenId]) -> Self {
        Self { tokens: tokens.to_vec(), cache: None, cached: 0 }
    }

    /// The tokens so far.
    pub fn tokens(&self) -> &[TokenId] {
        &self.tokens
    }

    /// How many leading tokens the model need not read again.
    pub fn cached(&self) -> usize {
        self.cached
    }

    /// Appends tokens. The model sees them at its next pass.
    pub fn extend(&mut self, tokens: &[TokenId]) {
        self.tokens.extend_from_slice(tokens);
    }

    /// Keeps the first `length` tokens, and the part of the cache that covers them.
    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.cached = self.cached.min(length);
    }

    /// Asks for the logits that follow each of the last `rows` tokens, or all if there are fewer.
    pub fn query(&mut self, rows: usize) -> Query<'_> {
        let rows = rows.min(self.tokens.len());
        self.cached = self.cached.min(self.tokens.len() - rows);
        Query { sequence: self, rows }
    }

    /// Replaces the tokens, keeping the cache for the prefix that stays.
    pub(crate) fn become_tokens(&mut self, tokens: &[TokenId]) {
        let shared = self.tokens.iter().zip(tokens).take_while(|(old, new)| old == new).count();
        self.truncate(shared);
        self.extend(&tokens[shared..]);
    }
}

/// One sequence's part in a [`LanguageModel::forward`] pass.
pub struct Query<'a> {
    sequence: &'a mut Sequence,
    rows: usize,
}

impl Query<'_> {
    /// The whole sequence, cached tokens included.
    pub fn tokens(&self) -> &[TokenId] {
        &self.sequence.tokens
    }

    /// How many of the last tokens need the logits that follow them.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The sequence itself, for a model that passes queries on to another.
    ///
    /// A server can take it, run it in one batch with other threads' sequences, and put it back.
    pub fn sequence(&mut self) -> &mut Sequence {
        self.sequence
    }

    /// The cache last stored, and how many leading tokens it may be used for.
    ///
    /// The cache can hold more than that, and never covers a token whose logits are wanted.
    pub fn cache<T: Any>(&self) -> Option<(&T, usize)> {
        Some((self.sequence.cache.as_ref()?.downcast_ref()?, self.sequence.cached))
    }

    /// Stores a cache that covers all of [`tokens`](Self::tokens). A model need not keep one.
    pub fn set_cache<T: Any + Send + Sync>(&mut self, cache: T) {
        self.sequence.cache = Some(Arc::new(cache));
        self.sequence.cached = self.sequence.tokens.len();
    }
}
