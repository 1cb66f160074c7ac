//! The parser's stacks, as one graph of interned frames.
//!
//! A frame is a place at which some symbols were waited for, and says where to go on once one of
//! them ends. After `f((` in `call ::= NAME "(" sum ")"`, the stack is
//!
//! ```text
//! frame 3   sum ends: go on in  product ::= "(" sum • ")"   which started in frame 2
//! frame 2   sum ends: go on in  call ::= NAME "(" sum • ")" which started in frame 1
//! frame 1   call ends: the output is complete
//! ```
//!
//! The rules that start in a frame, such as `product` in frame 2, are in its
//! [prediction](super::prediction). A frame holds no offset into the text, so a loop in the grammar
//! comes back to the same frame. It refers only to older frames.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::binding::{Binding, EndingWriter};
use super::prediction::{NO_PREDICTION, Prediction, PredictionId, Predictions, Rules};
use super::store::{Interner, Keyed, Usage};
use crate::base::error::Result;
use crate::recognizer::network::analysis::add;
use crate::recognizer::network::{NodeId, SymbolId};

pub(super) type FrameId = u32;

/// The frame of the root rule. Ending a symbol here completes the output.
pub(super) const BOTTOM: FrameId = 0;

/// Once `symbol` ends, go on at `next`, in a rule that started in `origin`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Item {
    pub symbol: SymbolId,
    pub next: NodeId,
    pub origin: FrameId,
}

/// A symbol that is being read, with the frame in which it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Call {
    pub symbol: SymbolId,
    pub frame: FrameId,
}

pub(super) type Calls = SmallVec<[Call; 2]>;

#[derive(Default)]
pub(super) struct Frame {
    /// Sorted. Their symbols are all rules, which are the prediction's roots, or none of them is.
    items: Box<[Item]>,
    pub prediction: PredictionId,
    /// For each of those symbols in order, the item that finishes the output soonest.
    exits: SmallVec<[Exit; 1]>,
    /// The greatest length among the exits.
    pub longest_exit: u32,
    /// A hash of the whole stack. It breaks ties between endings, which ids must not do: they
    /// depend on what other matchers have read.
    pub fingerprint: u64,
}

#[derive(Clone, Copy)]
struct Exit {
    item: Item,
    length: u32,
}

impl Keyed for Frame {
    type Key = [Item];

    fn key(&self) -> &[Item] {
        &self.items
    }
}

impl Frame {
    /// The items of earlier rules that wait for `symbol`.
    #[inline]
    pub fn waiting_for(&self, symbol: SymbolId) -> impl Iterator<Item = &Item> {
        let from = self.items.partition_point(|item| item.symbol < symbol);
        self.items[from..].iter().take_while(move |item| item.symbol == symbol)
    }
}

/// The shortest way to finish the output once some symbol has ended in a frame.
struct WayOut {
    /// The index of the exit, which is also that of its root if there is a prediction.
    exit: usize,
    length: u32,
}

pub(super) struct Frames {
    binding: Arc<Binding>,
    usage: Arc<Usage>,
    predictions: Arc<Predictions>,
    frames: Interner<Frame>,
}

impl Frames {
    pub fn new(binding: Arc<Binding>, usage: Arc<Usage>, predictions: Arc<Predictions>) -> Self {
        Self { binding, usage, predictions, frames: Interner::starting_with(Frame::default()) }
    }

    #[inline]
    pub fn get(&self, id: FrameId) -> &Frame {
        self.frames.get(id)
    }

    #[inline]
    pub fn prediction(&self, frame: &Frame) -> &Prediction {
        self.predictions.get(frame.prediction)
    }

    /// Shows `found` each node at which to go on once `call` ends, and where its rule started.
    #[inline]
    pub fn for_each_return(&self, call: Call, mut found: impl FnMut(NodeId, FrameId)) {
        let frame = self.get(call.frame);
        let prediction = self.prediction(frame);
        prediction.returns(call.symbol).iter().for_each(|&next| found(next, call.frame));
        if prediction.is_waited_for(call.symbol) {
            frame.waiting_for(call.symbol).for_each(|item| found(item.next, item.origin));
        }
    }

    /// The length of the shortest ending once `call` ends.
    pub fn distance(&self, call: Call) -> u32 {
        self.way_out(call).map_or(0, |way| way.length)
    }

    /// `None` at the bottom.
    fn way_out(&self, call: Call) -> Option<WayOut> {
        let frame = self.get(call.frame);
        if frame.prediction == NO_PREDICTION {
            let exit = frame.exits.binary_search_by_key(&call.symbol, |e| e.item.symbol).ok()?;
            return Some(WayOut { exit, length: frame.exits[exit].length });
        }
        let ways = self.prediction(frame).ways(call.symbol).iter().zip(&frame.exits);
        let lengths = ways.map(|(way, exit)| add(way.length, exit.length));
        lengths.enumerate().map(|(exit, length)| WayOut { exit, length }).min_by_key(|w| w.length)
    }

    /// Writes the ending that [`Frames::distance`] measures, which must be finite.
    pub fn write_ending(&self, mut call: Call, writer: &mut EndingWriter<'_>) -> Result<()> {
        let graph = self.binding.graph();
        while let Some(WayOut { exit, length: 1.. }) = self.way_out(call) {
            let frame = self.get(call.frame);
            let Item { symbol: root, next, origin } = frame.exits[exit].item;
            // First the rules that started in this frame, and then the one that waits in it.
            while call.symbol != root {
                let way = self.prediction(frame).ways(call.symbol)[exit];
                writer.write_from(way.next)?;
                call.symbol = graph.owner(way.next);
            }
            writer.write_from(next)?;
            call = Call { symbol: graph.owner(next), frame: origin };
        }
        Ok(())
    }

    /// Sorts `items`, and gives the frame that has them.
    pub fn intern(&self, items: &mut Vec<Item>) -> Result<FrameId> {
        items.sort_unstable();
        items.dedup();
        self.frames.intern(items, || {
            let graph = self.binding.graph();
            let mut frame = Frame { items: items[..].into(), ..Frame::default() };
            for waiting in items.chunk_by(|a, b| a.symbol == b.symbol) {
                let ranked = waiting.iter().map(|&item| {
                    let caller = Call { symbol: graph.owner(item.next), frame: item.origin };
                    let length = add(self.binding.distance(item.next), self.distance(caller));
                    let below = self.get(item.origin).fingerprint;
                    // A sum does not depend on the order of the items, which depends on ids.
                    let own = FxBuildHasher.hash_one((item.symbol, item.next, below));
                    frame.fingerprint = frame.fingerprint.wrapping_add(own);
                    ((length, item.next, below), Exit { item, length })
                });
                let best = ranked.min_by_key(|(rank, _)| *rank).map(|(_, exit)| exit);
                frame.exits.extend(best);
            }
            frame.longest_exit = frame.exits.iter().map(|exit| exit.length).max().unwrap_or(0);
            let symbols = frame.exits.iter().map(|exit| exit.item.symbol);
            let roots = Rules::from_iter(symbols.take_while(|&symbol| graph.is_rule(symbol)));
            frame.prediction = self.predictions.of(&roots)?;
            let owned = size_of_val(&*frame.items) + size_of_val(&*frame.exits);
            self.usage.grow(size_of::<Frame>() + 32 + owned);
            Ok(frame)
        })
    }

    /// Copies the whole stacks of `tops` from older frames, and gives each frame's new id.
    pub fn import(&self, older: &Self, tops: Vec<FrameId>) -> Result<FxHashMap<FrameId, FrameId>> {
        let (mut pending, mut reached) = (tops, FxHashSet::default());
        while let Some(frame) = pending.pop() {
            if reached.insert(frame) {
                pending.extend(older.get(frame).items.iter().map(|item| item.origin));
            }
        }
        // Oldest first, so that each frame's origins have been copied before it.
        let mut reached = Vec::from_iter(reached);
        reached.sort_unstable();
        let (mut copies, mut items) = (FxHashMap::default(), Vec::new());
        for frame in reached {
            items.clear();
            for &item in &older.get(frame).items {
                items.push(Item { origin: copies[&item.origin], ..item });
            }
            copies.insert(frame, self.intern(&mut items)?);
        }
        Ok(copies)
    }
}
