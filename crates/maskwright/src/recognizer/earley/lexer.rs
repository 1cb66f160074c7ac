//! The terminals' automata, made deterministic over bytes as they are used.
//!
//! A state is the set of one terminal's nodes that the bytes so far can lead to. For
//! `"ab" | "ac"`, the start holds both nodes that read `a`, and the state after `a` holds the node
//! that reads `b` and the one that reads `c`. Every state can reach its terminal's end.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::binding::{Binding, EndingWriter};
use super::store::{Input, Interner, Keyed, Memo, Transitions, Usage};
use super::utf8::{CONTINUATION_BYTES, PartialCharacter};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::recognizer::network::analysis::{NEVER, add};
use crate::recognizer::network::{ASCII, Node, NodeId, SpecialTokens, SymbolId};

pub(super) type LexerId = u32;
pub(super) type Nodes = SmallVec<[NodeId; 4]>;

/// In a row of transitions: the byte is refused.
const REFUSED: LexerId = u32::MAX - 1;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// Sorted `Char` and `Accept` nodes.
    nodes: Nodes,
    partial: PartialCharacter,
    /// Inside a character: whether `nodes` are those after it. They are as soon as it cannot
    /// matter which character it becomes. Until then they are the nodes that may read it.
    is_past_character: bool,
    /// Whether the terminal is out of tokens, and keeps only the nodes nearest to its end.
    is_closing: bool,
    /// At a terminal's start: bytes that it could read, but that the terminal before it forbids.
    forbidden: ByteSet,
}

pub(super) struct LexerState {
    key: Key,
    pub symbol: SymbolId,
    /// If the terminal may end here, the bytes that must then not come next. Mostly there are none.
    pub ends_unless: Option<ByteSet>,
    pub next_bytes: ByteSet,
    /// The length of the shortest way to the terminal's end.
    pub distance: u32,
    transitions: Transitions,
    widest_loop: OnceLock<Option<Loop>>,
}

/// Any text of one class stays inside the terminal, as in `[a-z]+` or the inside of a string. A
/// counted repeat, such as `[a-z]{1,20}`, is a loop for texts up to some length.
pub(super) struct Loop {
    pub class: u32,
    pub ascii: ByteSet,
    /// In characters.
    pub most_rounds: usize,
    /// The shortest way to the terminal's end after such a text is no longer than this.
    pub distance: u32,
}

impl Keyed for LexerState {
    type Key = Key;

    fn key(&self) -> &Key {
        &self.key
    }
}

impl LexerState {
    /// Its nodes, if the network alone says what follows from them.
    pub fn plain_nodes(&self) -> Option<&[NodeId]> {
        let Key { nodes, partial, is_closing, forbidden, .. } = &self.key;
        (partial.bytes_left == 0 && !is_closing && forbidden.is_empty()).then_some(nodes)
    }

    pub fn is_closing(&self) -> bool {
        self.key.is_closing
    }

    /// Whether an ending may be written from here. If not, a configuration that has this state
    /// also has another with an ending at least as short.
    pub fn offers_ending(&self) -> bool {
        self.distance > 0 && self.key.forbidden.is_empty()
    }

    /// Whether a configuration has any use for it. A terminal that has ended for good is replaced
    /// by what follows it, but one that ends on a condition still knows its separator.
    pub fn is_open(&self) -> bool {
        !self.next_bytes.is_empty() || self.offers_ending()
    }
}

pub(super) struct Lexer {
    binding: Arc<Binding>,
    usage: Arc<Usage>,
    states: Interner<LexerState>,
    starts: Memo<SymbolId, LexerId>,
}

impl Lexer {
    pub fn new(binding: Arc<Binding>, usage: Arc<Usage>) -> Self {
        Self { binding, usage, states: Interner::default(), starts: Memo::default() }
    }

    #[inline]
    pub fn state(&self, id: LexerId) -> &LexerState {
        self.states.get(id)
    }

    pub fn start(&self, terminal: SymbolId) -> Result<LexerId> {
        let start = self.starts.get(&terminal, || {
            let nodes = self.follow_forks(&[self.binding.graph().symbol(terminal).start])?;
            self.intern(Key { nodes, ..Key::default() })
        });
        start.copied()
    }

    #[inline]
    pub fn step(&self, state: &LexerState, input: Input, byte: u8) -> Result<Option<LexerId>> {
        if !state.next_bytes.contains(byte) {
            return Ok(None);
        }
        let next = match state.transitions.get(&self.binding.columns, input, byte) {
            Some(known) => known,
            None => self.add_transition(state, input, byte)?,
        };
        Ok((next != REFUSED).then_some(next))
    }

    #[inline(never)]
    fn add_transition(&self, state: &LexerState, input: Input, byte: u8) -> Result<LexerId> {
        let next = match self.key_after(&state.key, input, byte)? {
            Some(key) => self.intern(key)?,
            None => REFUSED,
        };
        state.transitions.set(&self.binding.columns, input, byte, next, &self.usage);
        Ok(next)
    }

    fn key_after(&self, key: &Key, input: Input, byte: u8) -> Result<Option<Key>> {
        let Some(partial) = key.partial.after(byte) else { return Ok(None) };
        let past_character = |nodes| Key {
            nodes,
            partial: partial.forget_bytes_read(),
            is_past_character: partial.bytes_left > 0,
            is_closing: key.is_closing,
            forbidden: ByteSet::EMPTY,
        };
        if key.is_past_character {
            return Ok(Some(past_character(key.nodes.clone())));
        }
        self.usage.spend_ticks(2 + key.nodes.len() / 2)?;
        let (mut readers, mut targets, mut all_agree) = (Nodes::new(), Nodes::new(), true);
        for &node in &key.nodes {
            if let Node::Char { class, next } = *self.binding.graph().node(node)
                && let class = self.binding.class(class)
                && may_read(class.special_tokens, input)
                && let Some(members) = class.within(partial.low, partial.high)
            {
                all_agree &= members == (partial.low, partial.high);
                readers.push(node);
                targets.push(next);
            }
        }
        Ok(if readers.is_empty() {
            None
        } else if all_agree {
            // Each reader takes every character that this one may become.
            Some(past_character(self.follow_forks(&targets)?))
        } else {
            Some(Key { nodes: readers, partial, is_closing: key.is_closing, ..Key::default() })
        })
    }

    /// The `Char` and `Accept` nodes that `from` leads to without reading, sorted.
    pub fn follow_forks(&self, from: &[NodeId]) -> Result<Nodes> {
        let mut pending = SmallVec::<[NodeId; 16]>::from_slice(from);
        let (mut nodes, mut forks_seen) = (Nodes::new(), FxHashSet::default());
        while let Some(node) = pending.pop() {
            match self.binding.graph().node(node) {
                Node::Fork(branches) if forks_seen.insert(node) => {
                    pending.extend_from_slice(branches);
                }
                Node::Fork(_) => {}
                _ => nodes.push(node),
            }
        }
        self.usage.spend_ticks(nodes.len() + forks_seen.len())?;
        nodes.sort_unstable();
        nodes.dedup();
        Ok(nodes)
    }

    /// The same place, in a terminal that now has to end by its shortest way.
    pub fn closing(&self, id: LexerId) -> Result<LexerId> {
        self.intern(Key { is_closing: true, ..self.state(id).key.clone() })
    }

    /// The same start, but for a first byte in `bytes`. `None` if nothing is left of it.
    pub fn forbid(&self, id: LexerId, bytes: &ByteSet) -> Result<Option<LexerId>> {
        let state = self.state(id);
        let forbidden = state.next_bytes & *bytes;
        Ok(match forbidden {
            _ if forbidden.is_empty() => Some(id),
            _ if forbidden == state.next_bytes => None,
            _ => Some(self.intern(Key { forbidden, ..state.key.clone() })?),
        })
    }

    /// This lexer's id for a state of another.
    pub fn import(&self, state: &LexerState) -> Result<LexerId> {
        self.intern(state.key.clone())
    }

    fn intern(&self, mut key: Key) -> Result<LexerId> {
        let (binding, graph) = (&*self.binding, self.binding.graph());
        let is_inside_character = key.partial.bytes_left > 0;
        if key.is_closing && (!is_inside_character || key.is_past_character) {
            let least = key.nodes.iter().map(|&node| binding.distance(node)).min();
            key.nodes.retain(|node| Some(binding.distance(*node)) == least);
        }
        self.states.intern(&key, || {
            self.usage.spend_ticks(8 + key.nodes.len() / 2)?;
            self.usage.grow(size_of::<LexerState>() + 16 + size_of_val(&key.nodes[..]));
            let (mut next_bytes, mut ends_unless) = (ByteSet::EMPTY, None);
            for &node in &key.nodes {
                if let Node::Char { class, .. } = *graph.node(node) {
                    next_bytes |= binding.class(class).first_bytes;
                } else {
                    // It is enough that one `Accept` allows the next byte.
                    let own = graph.conditions.get(&node).map_or(ByteSet::EMPTY, |c| c.bytes);
                    ends_unless = Some(ends_unless.unwrap_or(own) & own);
                }
            }
            if is_inside_character {
                (next_bytes, ends_unless) = (CONTINUATION_BYTES, None);
            }
            Ok(LexerState {
                symbol: graph.owner(key.nodes[0]),
                ends_unless,
                next_bytes: next_bytes & !key.forbidden,
                distance: add(nearest(binding, &key).distance, key.partial.bytes_left.into()),
                transitions: Transitions::default(),
                widest_loop: OnceLock::new(),
                key: key.clone(),
            })
        })
    }

    /// The loop of the state that has the most characters, if it has one of several.
    #[inline]
    pub fn widest_loop<'s>(&self, state: &'s LexerState) -> Result<Option<&'s Loop>> {
        if let Some(known) = state.widest_loop.get() {
            return Ok(known.as_ref());
        }
        let found = self.find_loop(state)?;
        Ok(state.widest_loop.get_or_init(|| found).as_ref())
    }

    #[inline(never)]
    fn find_loop(&self, state: &LexerState) -> Result<Option<Loop>> {
        const MOST_TRIED: usize = 4;
        let (mut widest, mut tried) = (None, 0);
        for &node in state.plain_nodes().unwrap_or_default() {
            let Node::Char { class, next } = *self.binding.graph().node(node) else { continue };
            let ascii = self.binding.class(class).first_bytes & ASCII;
            // Two characters are mostly one letter in either case.
            let to_beat = widest.as_ref().map_or(2, |known: &Loop| known.ascii.len());
            if ascii.len() > to_beat && tried < MOST_TRIED {
                tried += 1;
                let first_round = Loop { class, ascii, most_rounds: 1, distance: 0 };
                widest = self.further_rounds(first_round, next)?.or(widest);
            }
        }
        Ok(widest)
    }

    /// Follows a class on from the `next` node of its first round. `None` if there is no second.
    fn further_rounds(&self, mut found: Loop, mut next: NodeId) -> Result<Option<Loop>> {
        // Few tokens are longer, and a walk simply goes on into those.
        const MOST_COUNTED: usize = 32;
        while found.most_rounds < MOST_COUNTED {
            found.distance = found.distance.max(self.binding.distance(next));
            let nodes = self.follow_forks(&[next])?;
            let again = nodes.iter().filter_map(|&node| match *self.binding.graph().node(node) {
                Node::Char { class, next } if class == found.class => Some(next),
                _ => None,
            });
            if again.clone().any(|after| after == next) {
                return Ok(Some(Loop { most_rounds: usize::MAX, ..found }));
            }
            let Some(after) = again.min() else { break };
            (next, found.most_rounds) = (after, found.most_rounds + 1);
        }
        found.distance = found.distance.max(self.binding.distance(next));
        Ok((found.most_rounds > 1).then_some(found))
    }

    /// The node that the state's shortest ending starts from. Unlike the state's id, it does not
    /// depend on what the lexer has seen before.
    pub fn nearest_node(&self, id: LexerId) -> NodeId {
        nearest(&self.binding, &self.state(id).key).node
    }

    /// Writes the shortest input that ends the terminal.
    pub fn write_ending(&self, id: LexerId, writer: &mut EndingWriter<'_>) -> Result<()> {
        let key = &self.state(id).key;
        let Nearest { node, code_point, .. } = nearest(&self.binding, key);
        writer.write_text(&SmallVec::<[u8; 4]>::from_iter(key.partial.rest(code_point)));
        writer.write_from(node)
    }
}

fn may_read(class: SpecialTokens, input: Input) -> bool {
    match input {
        Input::Text => true,
        Input::SpecialTokenName => class != SpecialTokens::None,
        Input::EndTokenName => class == SpecialTokens::InMarker,
    }
}

/// The node that is nearest to the terminal's end once any partial character is whole.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Nearest {
    distance: u32,
    node: NodeId,
    /// What the partial character has to become to get there.
    code_point: u32,
}

fn nearest(binding: &Binding, key: &Key) -> Nearest {
    let PartialCharacter { low, high, bytes_left } = key.partial;
    let candidates = key.nodes.iter().filter_map(|&node| match *binding.graph().node(node) {
        Node::Char { class, next } if bytes_left > 0 && !key.is_past_character => {
            let (code_point, _) = binding.class(class).within(low, high)?;
            Some(Nearest { distance: binding.distance(next), node: next, code_point })
        }
        _ => Some(Nearest { distance: binding.distance(node), node, code_point: low }),
    });
    candidates.min().unwrap_or(Nearest { distance: NEVER, node: key.nodes[0], code_point: 0 })
}
