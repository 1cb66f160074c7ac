//! Earley's completion and prediction: from symbols that end to those that may start.
//!
//! A nullable symbol is stepped over when it is predicted (Aycock and Horspool), and a
//! call at the very end of a rule reuses its caller's returns (Leo), so right
//! recursion does not deepen the stack.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::binding::Binding;
use super::frames::{BOTTOM, FrameId, Item, SAME, UNKNOWN};
use super::tables::{Call, Readings, Tables, Thread, check_readings};
use crate::base::error::Result;
use crate::recognizer::network::{Graph, Kind, Node, NodeId};

/// The origin of a rule that starts at this position, whose frame is not built yet.
const HERE: FrameId = SAME;

/// Buffers that closures reuse.
#[derive(Default)]
pub(super) struct Scratch {
    pending: Vec<(NodeId, FrameId)>,
    seen: FxHashSet<(NodeId, FrameId)>,
    waiting: Vec<Item>,
    items: Vec<Item>,
    frames: FxHashMap<u32, FrameId>,
}

impl Tables {
    /// Everything that may start once the symbols in `ended` end, or at the node `start`.
    pub fn close(
        &mut self,
        binding: &Binding,
        ended: &[Call],
        start: Option<NodeId>,
    ) -> Result<Readings> {
        let mut scratch = std::mem::take(&mut self.scratch);
        let mut readings = Readings::default();
        scratch.pending.extend(start.map(|start| (start, BOTTOM)));
        for &call in ended {
            self.complete(binding, call, &mut scratch, &mut readings);
        }
        while let Some((node, origin)) = scratch.pending.pop() {
            self.spend(binding, 1)?;
            if !scratch.seen.insert((node, origin)) {
                continue;
            }
            match *binding.graph().node(node) {
                Node::Fork(ref branches) => {
                    scratch.pending.extend(branches.iter().map(|&b| (b, origin)))
                }
                Node::Call { symbol, next } => {
                    scratch.waiting.push(Item { symbol, next, origin });
                    let callee = binding.graph().symbol(symbol);
                    scratch
                        .pending
                        .extend(matches!(callee.kind, Kind::Rule).then_some((callee.start, HERE)));
                    scratch
                        .pending
                        .extend(binding.network.facts(symbol).nullable.then_some((next, origin)));
                }
                _ if origin == HERE => {}
                _ => {
                    let call = Call { symbol: binding.graph().owner(node), frame: origin };
                    self.complete(binding, call, &mut scratch, &mut readings);
                }
            }
        }
        self.push_frames(binding, &mut scratch, &mut readings)?;
        scratch.seen.clear();
        scratch.waiting.clear();
        scratch.frames.clear();
        self.scratch = scratch;
        Ok(readings)
    }

    fn complete(
        &self,
        binding: &Binding,
        call: Call,
        scratch: &mut Scratch,
        readings: &mut Readings,
    ) {
        match call.frame {
            UNKNOWN => {
                readings.complete = true;
                readings.escaped |= binding.network.facts(call.symbol).follow;
            }
            BOTTOM => readings.complete = true,
            frame => scratch.pending.extend(self.frames.returns(frame, call.symbol)),
        }
    }

    /// Makes a frame for each group of symbols that are waited for, callers first.
    fn push_frames(
        &mut self,
        binding: &Binding,
        scratch: &mut Scratch,
        readings: &mut Readings,
    ) -> Result<()> {
        let Scratch { waiting, items, frames, .. } = scratch;
        let graph = binding.graph();
        let group = |symbol| binding.network.facts(symbol).group;
        waiting.sort_unstable_by_key(|item| Reverse(group(item.symbol)));
        for members in waiting.chunk_by(|a, b| group(a.symbol) == group(b.symbol)) {
            items.clear();
            for &Item { symbol, next, origin } in members {
                let caller = graph.owner(next);
                let origin = match origin {
                    HERE => frames.get(&group(caller)).copied().unwrap_or(SAME),
                    earlier => earlier,
                };
                if is_end(graph, next) && !matches!(origin, UNKNOWN | BOTTOM | SAME) {
                    let returns = self.frames.returns(origin, caller);
                    items.extend(returns.map(|(next, origin)| Item { symbol, next, origin }));
                } else {
                    items.push(Item { symbol, next, origin });
                }
                self.spend(binding, items.len() / members.len())?;
            }
            let (symbol, frame) = (members[0].symbol, self.frames.intern(binding, items));
            check_readings(binding, items)?;
            match graph.symbol(symbol).kind {
                Kind::Rule => drop(frames.insert(group(symbol), frame)),
                Kind::Tokens(_) | Kind::Guest(_) => readings.entries.push(Call { symbol, frame }),
                Kind::Text { .. } if binding.network.facts(symbol).first.is_empty() => {}
                Kind::Text { .. } => {
                    readings
                        .threads
                        .push(Thread { lexer: self.lexer.start(binding, symbol), frame });
                }
            }
        }
        Ok(())
    }
}

/// Whether nothing is left of a rule at `node`.
fn is_end(graph: &Graph, mut node: NodeId) -> bool {
    loop {
        match graph.node(node) {
            Node::Fork(branches) if branches.len() == 1 => node = branches[0],
            other => return matches!(other, Node::Accept),
        }
    }
}
