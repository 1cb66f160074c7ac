//! A compiled context-free grammar, with its parser for each vocabulary.

use std::sync::Arc;

use super::Parser;
use crate::base::error::Result;
use crate::recognizer::cache::PerVocabulary;
use crate::recognizer::compiled::Language;
use crate::recognizer::network::{Kind, Network};
use crate::{Grammar, Limits, TokenId, Vocabulary};

pub(crate) struct ContextFree {
    pub network: Arc<Network>,
    /// Whether some symbol stands for whole tokens.
    names_tokens: bool,
    parsers: PerVocabulary<Parser>,
}

impl ContextFree {
    pub fn grammar(mut network: Network) -> Grammar {
        let warnings = std::mem::take(&mut network.warnings);
        let names_tokens =
            network.graph.symbols.iter().any(|symbol| matches!(symbol.kind, Kind::Tokens(_)));
        let language =
            Self { network: Arc::new(network), names_tokens, parsers: PerVocabulary::default() };
        Grammar::new(Language::ContextFree(Arc::new(language)), warnings)
    }

    /// The parser that all of this grammar's matchers for `vocabulary` share.
    pub fn parser(&self, vocabulary: &Vocabulary) -> Result<Arc<Parser>> {
        let may_take = |token: TokenId| {
            let name = vocabulary.token_bytes(token).and_then(|name| str::from_utf8(name).ok());
            let markers = &self.network.graph.markers;
            self.names_tokens || name.is_some_and(|name| markers.iter().any(|m| m.contains(name)))
        };
        self.parsers.get(vocabulary, may_take, || Parser::new(self.network.clone(), vocabulary))
    }

    pub fn limits(&self) -> Limits {
        self.network.limits
    }
}
