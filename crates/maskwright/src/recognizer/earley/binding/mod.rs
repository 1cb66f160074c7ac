//! What a network means for one vocabulary: its tokens, and its shortest endings.
//!
//! A binding never changes. Endings use only bytes that the vocabulary can spell.

mod columns;
mod ending;
mod named_tokens;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(super) use self::columns::Columns;
pub(super) use self::ending::EndingWriter;
use self::named_tokens::NamedTokens;
use super::masks::{PlainSubtrees, VocabularyTables};
use super::utf8::CONTINUATION_BYTES;
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::budget::Ending;
use crate::recognizer::network::analysis::{Distances, LeftCorners, NEVER};
use crate::recognizer::network::embedded::{AnyReader, Edges};
use crate::recognizer::network::{ASCII, Class, Graph, Kind, Network, Node, NodeId, SymbolId};
use crate::vocabulary::trie::Trie;

/// Whether a terminal's limit on tokens counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenLimits {
    Enforced,
    /// For checking a text, which does not say how it was split into tokens.
    Ignored,
}

pub(super) struct Binding {
    pub network: Arc<Network>,
    pub vocabulary: Vocabulary,
    /// The vocabulary for spelling text. The tokens that are never matched as text count as its
    /// end tokens, since those are never used to spell either.
    pub spelling: Vocabulary,
    pub named_tokens: NamedTokens,
    pub columns: Columns,
    pub left_corners: LeftCorners,
    pub has_token_limits: bool,
    /// For each class that has many characters beyond ASCII.
    pub plain_subtrees: FxHashMap<u32, Arc<PlainSubtrees>>,
    /// In bytes and whole tokens.
    distances: Arc<Distances>,
    /// A member of each class to write in an ending.
    examples: Vec<Option<char>>,
    embedded: FxHashMap<SymbolId, BoundEmbedded>,
}

/// An embedded language, for this vocabulary.
pub(super) struct BoundEmbedded {
    pub start: AnyReader,
    pub edges: Edges,
    shortest: Ending,
}

impl Binding {
    pub fn new(
        network: Arc<Network>,
        vocabulary: &Vocabulary,
        token_limits: TokenLimits,
    ) -> Result<Self> {
        let named_tokens = NamedTokens::new(&network, vocabulary)?;
        let network = named_tokens.cut_after_end_tokens(network)?;
        let spelling = match &named_tokens.reserved[..] {
            [] => vocabulary.clone(),
            reserved => {
                vocabulary.with_end_tokens(&[vocabulary.eos_token_ids(), reserved].concat())?
            }
        };
        let graph = &network.graph;
        let (mut embedded, mut has_token_limits) = (FxHashMap::default(), false);
        for (id, symbol) in (0..).zip(&graph.symbols).filter(|(id, _)| network.facts(*id).used) {
            match &symbol.kind {
                Kind::Rule | Kind::Tokens(_) => {}
                Kind::Text { token_limit } => has_token_limits |= token_limit.is_some(),
                Kind::Embedded(language) => {
                    let start = language.start(&spelling)?;
                    let (edges, shortest) = (language.edges(&start)?, start.shortest_ending()?);
                    embedded.insert(id, BoundEmbedded { start, edges, shortest });
                }
            }
        }
        let examples: Vec<_> =
            graph.classes.iter().map(|class| example(class, spelling.spellable())).collect();
        // With one byte for each character, the network's own distances hold.
        let is_ascii = examples.iter().all(|example| example.is_some_and(|c| c.is_ascii()));
        let distances = if is_ascii && embedded.is_empty() {
            network.distances.clone()
        } else {
            let class_length =
                |class: u32| examples[class as usize].map_or(NEVER, |c| c.len_utf8() as u32);
            let outside_length = |symbol| {
                let shortest = embedded.get(&symbol).map(|bound: &BoundEmbedded| &bound.shortest);
                shortest.map_or(1, |ending| (ending.text.len() + ending.specials.len()).max(1) as _)
            };
            Arc::new(Distances::new(graph, class_length, outside_length))
        };
        Ok(Self {
            columns: Columns::new(graph),
            left_corners: LeftCorners::new(graph, |symbol| network.facts(symbol).nullable),
            has_token_limits: has_token_limits && token_limits == TokenLimits::Enforced,
            plain_subtrees: VocabularyTables::of(vocabulary)
                .for_classes(vocabulary, &graph.classes),
            vocabulary: vocabulary.clone(),
            network,
            spelling,
            named_tokens,
            distances,
            examples,
            embedded,
        })
    }

    #[inline]
    pub fn graph(&self) -> &Graph {
        &self.network.graph
    }

    #[inline]
    pub fn class(&self, class: u32) -> &Class {
        &self.graph().classes[class as usize]
    }

    pub fn embedded(&self, symbol: SymbolId) -> Option<&BoundEmbedded> {
        self.embedded.get(&symbol)
    }

    pub fn token_limit(&self, symbol: SymbolId) -> Option<u32> {
        match self.graph().symbol(symbol).kind {
            Kind::Text { token_limit } => token_limit,
            _ => None,
        }
    }

    /// At least the length of what [`EndingWriter::write_from`] writes.
    #[inline]
    pub fn distance(&self, node: NodeId) -> u32 {
        self.distances.lengths[node as usize]
    }

    /// Whether a token is ever taken other than as text or at the end.
    pub fn takes_whole_tokens(&self) -> bool {
        self.named_tokens.takes_whole_tokens()
            || self.embedded.values().any(|embedded| embedded.start.takes_specials())
    }

    /// A byte without a token, if some state that tokens can reach might need it to finish.
    pub fn unspellable(&self) -> Option<u8> {
        let (graph, spellable) = (self.graph(), self.spelling.spellable());
        if *spellable == ByteSet::ALL {
            return None;
        }
        let in_tokens = *self.vocabulary.trie().bytes_below(Trie::ROOT);
        // A missing byte does no harm if no token leads to a place that needs it.
        let mut can_get_stuck = self.distance(graph.symbol(self.network.root).start) == NEVER;
        let mut missing = None;
        for node in &graph.nodes {
            match *node {
                Node::Char { class, next } => {
                    let entering = self.class(class).first_bytes & in_tokens;
                    can_get_stuck |= !entering.is_empty() && self.distance(next) == NEVER;
                    // A token may stop inside a character, which then has to be finished.
                    if !entering.is_subset(&ASCII) && !CONTINUATION_BYTES.is_subset(spellable) {
                        return (CONTINUATION_BYTES & !*spellable).iter().next();
                    }
                    if self.examples[class as usize].is_none() {
                        let first = self.class(class).set.ranges()[0].0.to_string();
                        missing = missing.or(first.bytes().find(|&byte| !spellable.contains(byte)));
                    }
                }
                Node::Call { next, .. } => can_get_stuck |= self.distance(next) == NEVER,
                _ => {}
            }
        }
        let mut separators = graph.conditions.values().map(|condition| condition.separator);
        (missing.filter(|_| can_get_stuck))
            .or_else(|| separators.find(|&byte| !spellable.contains(byte)))
            .or_else(|| self.embedded.values().find_map(|bound| bound.start.unspellable(spellable)))
    }
}

/// A member that the vocabulary can spell: a plain one, or else a short one.
fn example(class: &Class, spellable: &ByteSet) -> Option<char> {
    const PREFERRED: [ByteSet; 4] =
        [ByteSet::range(b'a', b'z'), ByteSet::range(b'0', b'9'), ByteSet::range(b' ', b'~'), ASCII];
    const TRIED_IN_A_RANGE: usize = 1 << 12;
    let firsts = class.first_bytes & *spellable;
    if firsts.is_empty() {
        return None;
    }
    let plain = PREFERRED.iter().find_map(|&bytes| (firsts & bytes).iter().next());
    let ranges = class.set.ranges().iter();
    let mut members = ranges.flat_map(|&(low, high)| (low..=high).take(TRIED_IN_A_RANGE));
    let is_spellable =
        |member: &char| member.encode_utf8(&mut [0; 4]).bytes().all(|b| spellable.contains(b));
    plain.map(char::from).or_else(|| members.find(is_spellable))
}
