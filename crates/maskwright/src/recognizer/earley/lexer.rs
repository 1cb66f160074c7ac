//! The terminals' automata, determinised over bytes as they are used.
//!
//! A state belongs to one terminal, and can always reach that terminal's end.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::binding::{Binding, CONTINUATIONS};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::budget::Ending;
use crate::recognizer::network::analysis::{NEVER, add};
use crate::recognizer::network::{ASCII, Node, NodeId, SymbolId};

pub(super) type LexerId = u32;

const DEAD: LexerId = u32::MAX - 1;
const UNKNOWN: LexerId = u32::MAX;

/// A character of which only some bytes have been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Pending {
    /// The code points that it may still become.
    low: u32,
    high: u32,
    bytes_left: u8,
    /// Whether they all lead to the same nodes, which the state then holds already.
    settled: bool,
}

impl Pending {
    fn first(byte: u8) -> Option<Self> {
        let (bits, bytes_left, least) = match byte {
            0x00..=0x7F => (byte, 0, 0),
            0xC2..=0xDF => (byte & 0x1F, 1, 0x80),
            0xE0..=0xEF => (byte & 0x0F, 2, 0x800),
            0xF0..=0xF4 => (byte & 0x07, 3, 0x1_0000),
            _ => return None,
        };
        let most = if byte == 0xED { 0xD7FF } else { char::MAX as u32 };
        Self { low: least, high: most, bytes_left, settled: false }.narrow(bits.into())
    }

    fn next(self, byte: u8) -> Option<Self> {
        let prefix = (self.low >> (6 * self.bytes_left)) << 6 | u32::from(byte & 0x3F);
        let next = Self { bytes_left: self.bytes_left - 1, ..self };
        CONTINUATIONS.contains(byte).then(|| next.narrow(prefix))?
    }

    fn narrow(self, prefix: u32) -> Option<Self> {
        let shift = 6 * self.bytes_left;
        let (low, high) =
            (self.low.max(prefix << shift), self.high.min(((prefix + 1) << shift) - 1));
        (low <= high).then_some(Self { low, high, ..self })
    }

    /// Forgets the bytes read, so that all characters of one length share their states.
    fn settle(self) -> Self {
        let kept = (1 << (6 * self.bytes_left)) - 1;
        Self { low: self.low & kept, high: self.high & kept, settled: self.bytes_left > 0, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// Sorted `Char` and `Accept` nodes.
    nodes: Arc<[NodeId]>,
    pending: Pending,
}

pub(super) struct LexerState {
    pub key: Key,
    pub symbol: SymbolId,
    pub accepts: bool,
    pub next_bytes: ByteSet,
    /// The length of the shortest way to the terminal's end.
    pub distance: u32,
    /// Any text of these bytes stays inside the terminal, at most `loop_distance` from its end.
    pub looping: ByteSet,
    pub loop_distance: u32,
}

impl LexerState {
    pub fn is_inside_character(&self) -> bool {
        self.key.pending.bytes_left > 0
    }

    /// Its `Char` and `Accept` nodes, if it is between characters.
    pub fn nodes(&self) -> Option<&[NodeId]> {
        (!self.is_inside_character()).then_some(&self.key.nodes)
    }
}

#[derive(Default)]
pub(super) struct Lexer {
    states: Vec<LexerState>,
    ids: FxHashMap<Key, LexerId>,
    starts: FxHashMap<SymbolId, LexerId>,
    transitions: Vec<LexerId>,
    /// The closure that last reached each node.
    stamps: Vec<u32>,
    stamp: u32,
    pub bytes: usize,
    pub work: usize,
}

impl Lexer {
    pub fn state(&self, id: LexerId) -> &LexerState {
        &self.states[id as usize]
    }

    pub fn start(&mut self, binding: &Binding, symbol: SymbolId) -> LexerId {
        if let Some(&known) = self.starts.get(&symbol) {
            return known;
        }
        let nodes = self.close(binding, vec![binding.graph().symbol(symbol).start]).into();
        let id = self.intern(binding, Key { nodes, pending: Pending::default() });
        self.starts.insert(symbol, id);
        id
    }

    pub fn step(&mut self, binding: &Binding, id: LexerId, byte: u8) -> Option<LexerId> {
        if !self.state(id).next_bytes.contains(byte) {
            return None;
        }
        let cell = id as usize * binding.column_count + binding.columns[byte as usize] as usize;
        if self.transitions[cell] == UNKNOWN {
            self.transitions[cell] = self.derive(binding, id, byte, false).unwrap_or(DEAD);
        }
        Some(self.transitions[cell]).filter(|&next| next != DEAD)
    }

    /// The state after `byte`, through marker classes alone if `markers_only`.
    pub fn derive(
        &mut self,
        binding: &Binding,
        id: LexerId,
        byte: u8,
        markers_only: bool,
    ) -> Option<LexerId> {
        let Key { nodes, pending } = self.state(id).key.clone();
        let pending =
            if pending.bytes_left == 0 { Pending::first(byte) } else { pending.next(byte) }?;
        if pending.settled {
            return Some(self.intern(binding, Key { nodes, pending: pending.settle() }));
        }
        self.work += nodes.len() / 8;
        let (mut readers, mut targets, mut is_uniform) = (Vec::new(), Vec::new(), true);
        for &node in nodes.iter() {
            if let Node::Char { class, next } = *binding.graph().node(node)
                && (binding.class(class).marker || !markers_only)
                && let Some(range) = binding.class(class).within(pending.low, pending.high)
            {
                is_uniform &= range == (pending.low, pending.high);
                readers.push(node);
                targets.push(next);
            }
        }
        let key = match is_uniform {
            _ if readers.is_empty() => return None,
            true => Key { nodes: self.close(binding, targets).into(), pending: pending.settle() },
            false => Key { nodes: readers.into(), pending },
        };
        Some(self.intern(binding, key))
    }

    pub fn close(&mut self, binding: &Binding, mut pending: Vec<NodeId>) -> Vec<NodeId> {
        self.stamps.resize(binding.graph().nodes.len(), 0);
        if self.stamp == u32::MAX {
            self.stamps.fill(0);
            self.stamp = 0;
        }
        self.stamp += 1;
        let mut nodes = Vec::new();
        while let Some(node) = pending.pop() {
            match binding.graph().node(node) {
                _ if std::mem::replace(&mut self.stamps[node as usize], self.stamp)
                    == self.stamp => {}
                Node::Fork(branches) => pending.extend_from_slice(branches),
                _ => nodes.push(node),
            }
        }
        self.work += nodes.len() / 4;
        nodes.sort_unstable();
        nodes
    }

    pub fn intern(&mut self, binding: &Binding, key: Key) -> LexerId {
        if let Some(&known) = self.ids.get(&key) {
            return known;
        }
        let mut state = LexerState {
            symbol: binding.graph().owner(key.nodes[0]),
            accepts: false,
            next_bytes: ByteSet::EMPTY,
            distance: add(nearest(binding, &key).0, key.pending.bytes_left.into()),
            looping: ByteSet::EMPTY,
            loop_distance: 0,
            key: key.clone(),
        };
        if state.is_inside_character() {
            state.next_bytes = CONTINUATIONS;
        } else {
            self.survey(binding, &mut state);
        }
        self.bytes += 2 * size_of::<LexerState>() + 4 * (key.nodes.len() + binding.column_count);
        self.transitions.resize(self.transitions.len() + binding.column_count, UNKNOWN);
        self.ids.insert(key, self.states.len() as LexerId);
        self.states.push(state);
        self.states.len() as LexerId - 1
    }

    fn survey(&mut self, binding: &Binding, state: &mut LexerState) {
        const LOOPS_TRIED: usize = 4;
        let mut tried = 0;
        for &node in state.key.nodes.iter() {
            let Node::Char { class, next } = *binding.graph().node(node) else {
                state.accepts = true;
                continue;
            };
            let bytes = binding.class(class).first_bytes;
            state.next_bytes |= bytes;
            if (bytes & ASCII).len() > state.looping.len().max(1) && tried < LOOPS_TRIED {
                tried += 1;
                if self.close(binding, vec![next]).contains(&node) {
                    (state.looping, state.loop_distance) = (bytes & ASCII, binding.distance(next));
                }
            }
        }
    }

    /// Appends the shortest input that ends the terminal.
    pub fn write_ending(&self, binding: &Binding, id: LexerId, ending: &mut Ending) -> Result<()> {
        let key = &self.state(id).key;
        let (_, node, code_point) = nearest(binding, key);
        let shifts = (0..key.pending.bytes_left).rev().map(|byte| 6 * byte);
        ending.text.extend(shifts.map(|shift| 0x80 | (code_point >> shift) as u8 & 0x3F));
        binding.write_ending(node, ending)
    }
}

/// The node nearest to the end once any pending character is finished, with its
/// distance, and the code point that leads there.
fn nearest(binding: &Binding, Key { nodes, pending }: &Key) -> (u32, NodeId, u32) {
    let candidates = nodes.iter().filter_map(|&node| match *binding.graph().node(node) {
        Node::Char { class, next } if pending.bytes_left > 0 && !pending.settled => {
            let (code_point, _) = binding.class(class).within(pending.low, pending.high)?;
            Some((binding.distance(next), next, code_point))
        }
        _ => Some((binding.distance(node), node, pending.low)),
    });
    candidates.min().unwrap_or((NEVER, nodes[0], 0))
}
