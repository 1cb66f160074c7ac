//! A compiled context-free grammar, with its parser for each vocabulary.

use std::sync::Arc;

use super::Parser;
use super::binding::TokenLimits;
use crate::base::error::Result;
use crate::recognizer::cache::PerVocabulary;
use crate::recognizer::compiled::Language;
use crate::recognizer::network::{Kind, Network};
use crate::{Grammar, Limits, TokenId, Vocabulary};

pub(crate) struct ContextFree {
    pub network: Arc<Network>,
    /// Whether it may have a use for a special token that no marker mentions.
    takes_other_tokens: bool,
    parsers: PerVocabulary<Parser>,
    text_parsers: PerVocabulary<Parser>,
}

impl ContextFree {
    pub fn grammar(mut network: Network) -> Grammar {
        let warnings = std::mem::take(&mut network.warnings);
        let graph = &network.graph;
        let takes_other_tokens = graph.takes_any_special_token()
            || graph.symbols.iter().any(|symbol| match &symbol.kind {
                Kind::Tokens(_) => true,
                Kind::Embedded(language) => language.may_take_special_tokens(),
                Kind::Rule | Kind::Text { .. } => false,
            });
        let (parsers, text_parsers) = Default::default();
        let language = Self { network: network.into(), takes_other_tokens, parsers, text_parsers };
        Grammar::new(Language::ContextFree(Arc::new(language)), warnings)
    }

    /// The parser that all of this grammar's matchers for `vocabulary` share.
    pub fn parser(&self, vocabulary: &Vocabulary) -> Result<Arc<Parser>> {
        self.shared(&self.parsers, vocabulary, TokenLimits::Enforced)
    }

    /// A parser for checking a text. It does not count tokens, since a text does not say how it was
    /// split: a thought of 20 tokens may well have 100 bytes.
    pub fn text_parser(&self, vocabulary: &Vocabulary) -> Result<Arc<Parser>> {
        self.shared(&self.text_parsers, vocabulary, TokenLimits::Ignored)
    }

    fn shared(
        &self,
        parsers: &PerVocabulary<Parser>,
        vocabulary: &Vocabulary,
        token_limits: TokenLimits,
    ) -> Result<Arc<Parser>> {
        let may_take = |token: TokenId| {
            let name = vocabulary.token_bytes(token).unwrap_or_default();
            self.takes_other_tokens || self.network.graph.markers.mention(name)
        };
        let build = || Parser::new(self.network.clone(), vocabulary, token_limits);
        parsers.get(vocabulary, may_take, build)
    }

    pub fn limits(&self) -> Limits {
        self.network.limits
    }
}
