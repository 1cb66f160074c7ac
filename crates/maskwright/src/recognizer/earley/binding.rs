//! What a network means for one vocabulary: its tokens, and its shortest endings.
//!
//! Endings use only bytes that the vocabulary can spell.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::guest::Guest;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Ending;
use crate::recognizer::network::analysis::{Distances, NEVER};
use crate::recognizer::network::tokens::ResolvedTokens;
use crate::recognizer::network::{ASCII, Class, Graph, Kind, Network, Node, NodeId, SymbolId};
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

pub(super) const CONTINUATIONS: ByteSet = ByteSet::range(0x80, 0xBF);

pub(super) struct Binding {
    pub network: Arc<Network>,
    pub vocabulary: Vocabulary,
    /// Bytes that no class tells apart share a column of each transition table.
    pub columns: [u8; 256],
    pub column_count: usize,
    pub tokens: FxHashMap<SymbolId, ResolvedTokens>,
    /// The special tokens whose names occur in a marker.
    pub marker_tokens: Vec<TokenId>,
    pub has_token_limits: bool,
    /// In bytes and special tokens.
    distances: Arc<Distances>,
    /// A member of each class to write in an ending.
    examples: Vec<Option<char>>,
    guests: FxHashMap<SymbolId, Guest>,
    guest_endings: FxHashMap<SymbolId, Ending>,
}

impl Binding {
    pub fn new(network: Arc<Network>, vocabulary: &Vocabulary) -> Result<Self> {
        let graph = &network.graph;
        let (mut tokens, mut guest_endings) = (FxHashMap::default(), FxHashMap::default());
        let (mut guests, mut has_token_limits) = (FxHashMap::default(), false);
        for (id, symbol) in (0..).zip(&graph.symbols).filter(|(id, _)| network.facts(*id).used) {
            match &symbol.kind {
                Kind::Rule => {}
                Kind::Text { token_limit } => has_token_limits |= token_limit.is_some(),
                Kind::Tokens(choice) => drop(tokens.insert(id, choice.resolve(vocabulary)?)),
                Kind::Guest(schema) => {
                    let guest = Guest::new(schema.clone(), vocabulary)?;
                    guest_endings.insert(id, guest.shortest(&guest.start())?);
                    guests.insert(id, guest);
                }
            }
        }
        let examples: Vec<_> =
            graph.classes.iter().map(|class| example(class, vocabulary.spellable())).collect();
        let class_length =
            |class: u32| examples[class as usize].map_or(NEVER, |c| c.len_utf8() as u32);
        let outside_length = |symbol| {
            guest_endings.get(&symbol).map_or(1, |ending: &Ending| ending.text.len() as u32)
        };
        // With one byte for each character, the network's own distances hold.
        let is_ascii = examples.iter().all(|example| example.is_some_and(|c| c.is_ascii()));
        let distances = match is_ascii && guests.is_empty() {
            true => network.distances.clone(),
            false => Arc::new(Distances::new(graph, class_length, outside_length)),
        };
        let is_in_marker = |token: &TokenId| {
            let name = vocabulary.token_bytes(*token).and_then(|name| str::from_utf8(name).ok());
            name.is_some_and(|name| {
                !name.is_empty() && graph.markers.iter().any(|m| m.contains(name))
            })
        };
        let marker_tokens = vocabulary.special_token_ids().filter(is_in_marker).collect();
        let (columns, column_count) = columns(&graph.classes);
        let vocabulary = vocabulary.clone();
        Ok(Self {
            network,
            vocabulary,
            columns,
            column_count,
            tokens,
            marker_tokens,
            has_token_limits,
            distances,
            examples,
            guests,
            guest_endings,
        })
    }

    pub fn graph(&self) -> &Graph {
        &self.network.graph
    }

    pub fn class(&self, class: u32) -> &Class {
        &self.graph().classes[class as usize]
    }

    pub fn guest(&self, symbol: SymbolId) -> Option<&Guest> {
        self.guests.get(&symbol)
    }

    pub fn has_guests(&self) -> bool {
        !self.guests.is_empty()
    }

    pub fn token_limit(&self, symbol: SymbolId) -> Option<u32> {
        match self.graph().symbol(symbol).kind {
            Kind::Text { token_limit } => token_limit,
            _ => None,
        }
    }

    /// The length of what [`Binding::write_ending`] writes.
    pub fn distance(&self, node: NodeId) -> u32 {
        self.distances.lengths[node as usize]
    }

    /// Appends the shortest input that leads from `node` to the end of its symbol.
    pub fn write_ending(&self, node: NodeId, ending: &mut Ending) -> Result<()> {
        let limit = self.network.limits.step_work;
        if ending.text.len() + self.distance(node) as usize > limit {
            let message = format!("the shortest way to finish is longer than {limit} bytes");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut pending = smallvec::SmallVec::<[NodeId; 16]>::from_slice(&[node]);
        while let Some(node) = pending.pop() {
            match *self.graph().node(node) {
                _ if self.distance(node) == 0 => {}
                Node::Fork(_) => pending.push(self.distances.branches[node as usize]),
                Node::Call { symbol, next } => {
                    pending.extend([next, self.graph().symbol(symbol).start])
                }
                Node::Char { class, next } => {
                    let example = self.examples[class as usize].unwrap_or_default();
                    ending.text.extend_from_slice(example.encode_utf8(&mut [0; 4]).as_bytes());
                    pending.push(next);
                }
                Node::Accept => {
                    let symbol = self.graph().owner(node);
                    match self.tokens.get(&symbol) {
                        Some(tokens) => ending.specials.push((ending.text.len(), tokens.first)),
                        None => ending.text.extend_from_slice(&self.guest_endings[&symbol].text),
                    }
                }
            }
        }
        Ok(())
    }

    /// A byte without a token, if some state that tokens can reach might need it to finish.
    pub fn unspellable(&self) -> Option<u8> {
        let (graph, spellable) = (self.graph(), self.vocabulary.spellable());
        if *spellable == ByteSet::ALL {
            return None;
        }
        let in_tokens = *self.vocabulary.trie().bytes_below(Trie::ROOT);
        let mut guests = self.guests.values();
        let mut is_stuck = self.distance(graph.symbol(self.network.root).start) == NEVER;
        let mut missing = None;
        for node in &graph.nodes {
            match *node {
                Node::Char { class, next } => {
                    let entering = self.class(class).first_bytes & in_tokens;
                    is_stuck |= !entering.is_empty() && self.distance(next) == NEVER;
                    if !entering.is_subset(&ASCII) && !CONTINUATIONS.is_subset(spellable) {
                        return (CONTINUATIONS & !*spellable).iter().next();
                    }
                    if self.examples[class as usize].is_none() {
                        let first = self.class(class).set.ranges()[0].0.to_string();
                        missing = missing.or(first.bytes().find(|&byte| !spellable.contains(byte)));
                    }
                }
                Node::Call { next, .. } => is_stuck |= self.distance(next) == NEVER,
                _ => {}
            }
        }
        missing
            .filter(|_| is_stuck)
            .or_else(|| guests.find_map(|guest| guest.unspellable(spellable)))
    }
}

/// A member that the vocabulary can spell: a plain one, or else a short one.
fn example(class: &Class, spellable: &ByteSet) -> Option<char> {
    let firsts = class.first_bytes & *spellable;
    let preferred = [(b'a', b'z'), (b'0', b'9'), (b' ', b'~'), (0, 0x7F)];
    let plain = preferred
        .iter()
        .find_map(|&(low, high)| (firsts & ByteSet::range(low, high)).iter().next());
    let members = class.set.ranges().iter().flat_map(|&(low, high)| (low..=high).take(1 << 12));
    let mut members = members.take_while(|_| !firsts.is_empty());
    let is_spellable =
        |member: &char| member.encode_utf8(&mut [0; 4]).bytes().all(|b| spellable.contains(b));
    plain.map(char::from).or_else(|| members.find(is_spellable))
}

fn columns(classes: &[Class]) -> ([u8; 256], usize) {
    let mut blocks = vec![ASCII];
    for class in classes {
        for index in 0..blocks.len() {
            let (inside, outside) =
                (blocks[index] & class.first_bytes, blocks[index] & !class.first_bytes);
            if !inside.is_empty() && !outside.is_empty() {
                blocks[index] = inside;
                blocks.push(outside);
            }
        }
    }
    let is_uniform = |class: &Class| match class.within(0x80, char::MAX as u32) {
        None | Some((0x80, 0x10_FFFF)) => true,
        Some(_) => false,
    };
    if classes.iter().all(is_uniform) {
        // Only the structure of UTF-8 tells these bytes apart.
        let ends =
            [0x7F, 0x8F, 0x9F, 0xBF, 0xC1, 0xDF, 0xE0, 0xEC, 0xED, 0xEF, 0xF0, 0xF3, 0xF4, 0xFF];
        blocks.extend(ends.windows(2).map(|pair| ByteSet::range(pair[0] + 1, pair[1])));
    } else {
        blocks.extend((0x80..=0xFF).map(|byte| ByteSet::of(&[byte])));
    }
    let mut columns = [0; 256];
    for (block, column) in blocks.iter().zip(0..=u8::MAX) {
        block.iter().for_each(|byte| columns[byte as usize] = column);
    }
    (columns, blocks.len())
}
