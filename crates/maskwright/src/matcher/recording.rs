//! The tokens of an output, which a matcher keeps if its grammar has captures.

use std::sync::Arc;

use super::history::History;
use crate::base::error::Result;
use crate::frontend::lark::captures::{self, Capture};
use crate::recognizer::earley::ContextFree;
use crate::recognizer::network::Network;
use crate::{TokenId, Vocabulary};

#[derive(Clone)]
pub(super) struct Recording {
    network: Arc<Network>,
    vocabulary: Vocabulary,
    /// How many bytes the tokens start with that are not the grammar's.
    prefix_length: usize,
    pub tokens: History<TokenId>,
}

impl Recording {
    pub fn new(
        language: &ContextFree,
        vocabulary: &Vocabulary,
        prefix_length: usize,
    ) -> Option<Self> {
        language.network.graph.symbols.iter().any(|symbol| symbol.mark.is_some()).then(|| Self {
            network: language.network.clone(),
            vocabulary: vocabulary.clone(),
            prefix_length,
            tokens: History::EMPTY,
        })
    }

    pub fn captures(&self) -> Result<Vec<Capture>> {
        let mut tokens = Vec::from_iter(self.tokens.iter().copied());
        tokens.reverse();
        captures::captures(&self.network, &self.vocabulary, &tokens, self.prefix_length)
    }
}
