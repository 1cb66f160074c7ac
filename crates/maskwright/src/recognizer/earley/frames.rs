//! The parser's stacks, as one graph of interned frames.
//!
//! A frame says where to go on once a symbol ends. It holds only what that symbol's
//! callers need, and no position, so a loop in the grammar comes back to the same
//! frame. A frame refers only to itself and to older frames.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::binding::Binding;
use crate::base::error::Result;
use crate::recognizer::budget::Ending;
use crate::recognizer::network::analysis::{NEVER, add};
use crate::recognizer::network::{NodeId, SymbolId};

pub(super) type FrameId = u32;

/// Stands for whatever was cut off a truncated stack.
pub(super) const UNKNOWN: FrameId = 0;
/// Ending a symbol here completes the output.
pub(super) const BOTTOM: FrameId = 1;
/// The frame that holds the item: left recursion.
pub(super) const SAME: FrameId = u32::MAX;

/// Once `symbol` ends, go on at `next`, in a rule that ends in `origin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Item {
    pub symbol: SymbolId,
    pub next: NodeId,
    pub origin: FrameId,
}

#[derive(Clone, Default)]
struct Frame {
    /// Sorted. Several symbols share a frame only if they are mutually left-recursive.
    items: Arc<[Item]>,
    /// For each symbol, the item that finishes the output soonest, and how soon.
    exits: SmallVec<[(Item, u32); 1]>,
    /// The longest exit of this frame or any below it.
    ceiling: u32,
}

pub(super) struct Frames {
    frames: Vec<Frame>,
    ids: FxHashMap<Arc<[Item]>, FrameId>,
    truncated: FxHashMap<(FrameId, u8), FrameId>,
    pub bytes: usize,
}

impl Default for Frames {
    fn default() -> Self {
        let frames = vec![Frame::default(); BOTTOM as usize + 1];
        Self { frames, ids: FxHashMap::default(), truncated: FxHashMap::default(), bytes: 0 }
    }
}

fn is_interned(frame: FrameId) -> bool {
    frame > BOTTOM && frame != SAME
}

impl Frames {
    /// Where to go on, and in which frame, once `symbol` ends in `frame`.
    pub fn returns(
        &self,
        frame: FrameId,
        symbol: SymbolId,
    ) -> impl Iterator<Item = (NodeId, FrameId)> {
        let items = &self.frames[frame as usize].items;
        let from = items.partition_point(|item| item.symbol < symbol);
        (items[from..].iter().take_while(move |item| item.symbol == symbol))
            .map(move |item| (item.next, if item.origin == SAME { frame } else { item.origin }))
    }

    /// The length of the shortest ending once `symbol` ends in `frame`.
    pub fn distance(&self, frame: FrameId, symbol: SymbolId) -> u32 {
        exit(&self.frames[frame as usize].exits, symbol).map_or(0, |exit| exit.1)
    }

    pub fn ceiling(&self, frame: FrameId) -> u32 {
        self.frames[frame as usize].ceiling
    }

    pub fn write_ending(
        &self,
        binding: &Binding,
        (mut frame, mut symbol): (FrameId, SymbolId),
        ending: &mut Ending,
    ) -> Result<()> {
        while let Some((item, 1..)) = exit(&self.frames[frame as usize].exits, symbol) {
            binding.write_ending(item.next, ending)?;
            symbol = binding.graph().owner(item.next);
            frame = if item.origin == SAME { frame } else { item.origin };
        }
        Ok(())
    }

    pub fn intern(&mut self, binding: &Binding, items: &mut Vec<Item>) -> FrameId {
        items.sort_unstable();
        items.dedup();
        if let Some(&known) = self.ids.get(items.as_slice()) {
            return known;
        }
        let exits = self.exits(binding, items);
        let below = items.iter().filter(|item| item.origin != SAME).map(|i| self.ceiling(i.origin));
        let ceiling = below.chain(exits.iter().map(|exit| exit.1)).max().unwrap_or(0);
        let items: Arc<[Item]> = items.as_slice().into();
        self.bytes += 2 * size_of::<Frame>() + size_of_val(&*items);
        self.ids.insert(items.clone(), self.frames.len() as FrameId);
        self.frames.push(Frame { items, exits, ceiling });
        self.frames.len() as FrameId - 1
    }

    /// Bellman-Ford. Only a strict gain changes an exit, so exits never form a cycle.
    fn exits(&self, binding: &Binding, items: &[Item]) -> SmallVec<[(Item, u32); 1]> {
        let groups = || items.chunk_by(|a, b| a.symbol == b.symbol);
        let mut exits: SmallVec<[_; 1]> = groups().map(|group| (group[0], NEVER)).collect();
        loop {
            let mut changed = false;
            for (index, group) in groups().enumerate() {
                for &item in group {
                    let caller = binding.graph().owner(item.next);
                    let rest = match item.origin {
                        SAME => exit(&exits, caller).map_or(NEVER, |exit| exit.1),
                        origin => self.distance(origin, caller),
                    };
                    let distance = add(binding.distance(item.next), rest);
                    if distance < exits[index].1 {
                        (exits[index], changed) = ((item, distance), true);
                    }
                }
            }
            if !changed || exits.len() == 1 {
                return exits;
            }
        }
    }

    /// The top `depth` frames of a stack, over [`UNKNOWN`].
    pub fn truncate(&mut self, binding: &Binding, frame: FrameId, depth: u8) -> FrameId {
        if !is_interned(frame) {
            return frame;
        } else if depth == 0 {
            return UNKNOWN;
        } else if let Some(&known) = self.truncated.get(&(frame, depth)) {
            return known;
        }
        let mut items = self.frames[frame as usize].items.to_vec();
        for item in &mut items {
            item.origin = self.truncate(binding, item.origin, depth - 1);
        }
        let truncated = self.intern(binding, &mut items);
        self.bytes += 24;
        self.truncated.insert((frame, depth), truncated);
        truncated
    }

    /// Copies whole stacks from an older set of frames, and returns each frame's new id.
    pub fn import(
        &mut self,
        binding: &Binding,
        older: &Self,
        mut pending: Vec<FrameId>,
    ) -> FxHashMap<FrameId, FrameId> {
        let mut reached = FxHashSet::default();
        while let Some(frame) = pending.pop() {
            if is_interned(frame) && reached.insert(frame) {
                pending.extend(older.frames[frame as usize].items.iter().map(|item| item.origin));
            }
        }
        let mut reached = Vec::from_iter(reached);
        reached.sort_unstable();
        let mut copies = FxHashMap::from_iter([(BOTTOM, BOTTOM), (SAME, SAME)]);
        for frame in reached {
            let items = older.frames[frame as usize].items.iter();
            let mut items =
                items.map(|&item| Item { origin: copies[&item.origin], ..item }).collect();
            copies.insert(frame, self.intern(binding, &mut items));
        }
        copies
    }
}

fn exit(exits: &[(Item, u32)], symbol: SymbolId) -> Option<(Item, u32)> {
    exits.binary_search_by_key(&symbol, |exit| exit.0.symbol).ok().map(|index| exits[index])
}
