//! The tokens that a grammar asks for otherwise than by their text.
//!
//! | The grammar has | It takes |
//! |---|---|
//! | a reference, such as `</think>` | that token, which is then never matched as text |
//! | a marker, such as `"</think>"` | its spelling, or a special token with that name |
//! | either of these, naming an end token | that token, where it completes the output |

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::mask::{Mask, TokenSet};
use crate::recognizer::earley::masks::Allowed;
use crate::recognizer::network::tokens::ResolvedTokens;
use crate::recognizer::network::{Kind, Network, SymbolId, end_tokens};
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

pub(in crate::recognizer::earley) struct NamedTokens {
    references: FxHashMap<SymbolId, Reference>,
    /// The special tokens that may be read as their names, under those names.
    pub special: Trie,
    /// The end tokens that the grammar may end in.
    pub closing: Vec<TokenId>,
    /// The text tokens that are never matched as text, in ascending order.
    pub reserved: Vec<TokenId>,
    reserved_set: TokenSet,
}

pub(in crate::recognizer::earley) struct Reference {
    pub tokens: ResolvedTokens,
    as_set: OnceLock<Arc<Allowed>>,
}

impl NamedTokens {
    pub fn new(network: &Network, vocabulary: &Vocabulary) -> Result<Self> {
        let graph = &network.graph;
        let (mut references, mut closing, mut reserved) = (FxHashMap::default(), vec![], vec![]);
        for (id, symbol) in (0..).zip(&graph.symbols).filter(|(id, _)| network.facts(*id).used) {
            if let Kind::Tokens(choice) = &symbol.kind {
                let tokens = choice.resolve(vocabulary)?;
                closing.extend_from_slice(&tokens.end_tokens);
                reserved.extend_from_slice(&tokens.reserved);
                references.insert(id, Reference { tokens, as_set: OnceLock::new() });
            }
        }
        let name = |token: TokenId| vocabulary.token_bytes(token).unwrap_or_default();
        // A text token that only this request stops at is not what a marker means.
        let end_tokens = vocabulary.eos_token_ids().iter().filter(|&&id| vocabulary.is_special(id));
        closing.extend(end_tokens.filter(|&&token| graph.markers.mention(name(token))));
        for tokens in [&mut closing, &mut reserved] {
            tokens.sort_unstable();
            tokens.dedup();
        }
        let takes_any = graph.takes_any_special_token();
        let special = (vocabulary.special_token_ids().map(|token| (name(token), token)))
            .filter(|(name, _)| takes_any && !name.is_empty() || graph.markers.mention(name));
        let reserved_set = TokenSet::new(reserved.clone(), vocabulary.mask_words());
        Ok(Self { references, special: Trie::new(special), closing, reserved, reserved_set })
    }

    /// The network without the outputs in which something follows an end token.
    pub fn cut_after_end_tokens(&self, network: Arc<Network>) -> Result<Arc<Network>> {
        let mut symbols = Vec::from_iter(self.references.keys().copied());
        symbols.retain(|symbol| self.closing.contains(&self.references[symbol].tokens.example));
        symbols.sort_unstable();
        let Some(&first) = symbols.first() else { return Ok(network) };
        end_tokens::only_at_the_end(&network, &symbols).map(Arc::new).map_err(|_| {
            let name = &network.graph.symbol(first).name;
            Error::new(ErrorKind::Vocabulary, format!("the grammar goes on after `{name}`"))
                .with_help("it is an end token, so nothing can follow it")
        })
    }

    #[inline]
    pub fn has_references(&self) -> bool {
        !self.references.is_empty()
    }

    pub fn reference(&self, symbol: SymbolId) -> Option<&Reference> {
        self.references.get(&symbol)
    }

    /// Whether a token is ever taken other than as text or at the end.
    pub fn takes_whole_tokens(&self) -> bool {
        self.has_references() || self.special.height(Trie::ROOT) > 0
    }

    #[inline]
    pub fn is_reserved(&self, token: TokenId) -> bool {
        self.reserved.binary_search(&token).is_ok()
    }

    /// The tables are made for all text tokens, so this takes the reserved ones out again.
    #[inline]
    pub fn deny_reserved(&self, mask: &mut Mask<'_>) {
        match &self.reserved_set {
            TokenSet::Sparse(tokens) => tokens.iter().for_each(|&token| mask.deny(token)),
            TokenSet::Dense(words) => {
                mask.words().iter_mut().zip(words).for_each(|(word, bits)| *word &= !bits);
            }
        }
    }
}

impl Reference {
    /// Its tokens but for end tokens. A negation has nearly all, so masks share one copy.
    pub fn as_set(&self, vocabulary: &Vocabulary) -> &Arc<Allowed> {
        let members = || self.tokens.members(vocabulary).collect();
        self.as_set.get_or_init(|| Allowed::of(members(), vocabulary.mask_words()))
    }
}
