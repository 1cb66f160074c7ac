//! Earley's completion: from symbols that end to those that may start.
//!
//! When `NUMBER` ends in `(1`, so do `product` and `sum`. What is left waits for `"*"`, `"+"` or
//! `")"`. Those terminals share one new frame, and are the next frontier. Had the text been `(1+`,
//! the rule `product` would be waited for, and would get a frame with a prediction.

use rustc_hash::FxHashSet;

use super::binding::Binding;
use super::configuration::{Frontier, OpenTerminal, check_readings};
use super::frames::{BOTTOM, Call, FrameId, Frames, Item};
use super::lexer::Lexer;
use super::prediction::{Predictions, Rules};
use super::store::{Tab, Usage};
use crate::base::error::Result;
use crate::recognizer::network::{Graph, Kind, Node, NodeId};

/// A place in a rule that started in `origin`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    node: NodeId,
    origin: FrameId,
}

pub(super) struct Closure<'a> {
    binding: &'a Binding,
    lexer: &'a Lexer,
    predictions: &'a Predictions,
    frames: &'a Frames,
    work: Tab<'a>,
    pending: Vec<Place>,
    seen: FxHashSet<Place>,
    waiting_for_rules: Vec<Item>,
    waiting_for_others: Vec<Item>,
    frontier: Frontier,
}

impl<'a> Closure<'a> {
    pub fn new(
        binding: &'a Binding,
        lexer: &'a Lexer,
        predictions: &'a Predictions,
        frames: &'a Frames,
        usage: &'a Usage,
    ) -> Self {
        const USUAL_PLACES: usize = 100;
        Self {
            binding,
            lexer,
            predictions,
            frames,
            work: usage.tab(),
            pending: Vec::with_capacity(USUAL_PLACES / 4),
            seen: FxHashSet::with_capacity_and_hasher(USUAL_PLACES, Default::default()),
            waiting_for_rules: Vec::new(),
            waiting_for_others: Vec::with_capacity(USUAL_PLACES / 2),
            frontier: Frontier::default(),
        }
    }

    /// What the output may start with.
    pub fn at_the_start(mut self) -> Result<Frontier> {
        let node = self.binding.graph().symbol(self.binding.network.root).start;
        self.pending.push(Place { node, origin: BOTTOM });
        self.run()
    }

    /// What may start once these symbols end.
    pub fn after(mut self, ended: &[Call]) -> Result<Frontier> {
        ended.iter().for_each(|&call| self.complete(call));
        self.run()
    }

    fn complete(&mut self, call: Call) {
        self.frontier.is_complete |= call.frame == BOTTOM;
        self.frames.for_each_return(call, |node, origin| self.pending.push(Place { node, origin }));
    }

    fn run(mut self) -> Result<Frontier> {
        let (network, graph) = (&self.binding.network, self.binding.graph());
        while let Some(place @ Place { node, origin }) = self.pending.pop() {
            self.work.add_ticks(1)?;
            match *graph.node(node) {
                Node::Call { symbol, next } => {
                    // If it comes twice, its frame drops one.
                    let item = Item { symbol, next, origin };
                    match graph.is_rule(symbol) {
                        true => self.waiting_for_rules.push(item),
                        false => self.waiting_for_others.push(item),
                    }
                    if network.facts(symbol).nullable && self.seen.insert(place) {
                        self.pending.push(Place { node: next, origin });
                    }
                }
                _ if !self.seen.insert(place) => {}
                Node::Fork(ref branches) => {
                    self.pending.extend(branches.iter().map(|&node| Place { node, origin }));
                }
                _ => self.complete(Call { symbol: graph.owner(node), frame: origin }),
            }
        }
        self.start_others()?;
        self.start_rules()?;
        self.work.add_ticks(16 + self.frontier.terminals.len() / 4)?;
        self.work.pay()?;
        Ok(self.frontier)
    }

    /// Nothing starts inside a terminal, so their frame is never an origin, and they can share one
    /// without making later stacks differ.
    fn start_others(&mut self) -> Result<()> {
        let items = &mut self.waiting_for_others;
        self.work.add_ticks(2 * items.len())?;
        let frame = self.frames.intern(items)?;
        check_readings(self.binding, items)?;
        for waiting in items.chunk_by(|a, b| a.symbol == b.symbol) {
            let symbol = waiting[0].symbol;
            match self.binding.graph().symbol(symbol).kind {
                // This terminal is always empty, and has been stepped over.
                Kind::Text { .. } if self.binding.network.facts(symbol).first.is_empty() => {}
                Kind::Text { .. } => {
                    let state = self.lexer.start(symbol)?;
                    self.frontier.terminals.push(OpenTerminal { frame, state });
                }
                _ => self.frontier.others.push(Call { symbol, frame }),
            }
        }
        Ok(())
    }

    fn start_rules(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting_for_rules);
        if waiting.is_empty() {
            return Ok(());
        }
        waiting.sort_unstable();
        waiting.dedup();
        let mut rules = Rules::from_iter(waiting.iter().map(|item| item.symbol));
        rules.dedup();
        let mut items = Vec::new();
        for &id in self.predictions.group(&rules)? {
            let prediction = self.predictions.get(id);
            items.clear();
            for &root in &prediction.roots {
                let from_root = &waiting[waiting.partition_point(|item| item.symbol < root)..];
                items.extend(from_root.iter().take_while(|item| item.symbol == root));
            }
            self.skip_finished_rules(&mut items)?;
            check_readings(self.binding, &items)?;
            self.work.add_ticks(2 * items.len())?;
            let frame = self.frames.intern(&mut items)?;
            let starts = prediction.terminals.iter();
            self.frontier.terminals.extend(starts.map(|s| OpenTerminal { frame, state: s.state }));
            let others = prediction.others.iter();
            self.frontier.others.extend(others.map(|&symbol| Call { symbol, frame }));
        }
        Ok(())
    }

    /// Replaces each item at the very end of its rule by the items that wait for that rule (Leo).
    /// Right recursion, as in `list ::= item "," list`, then does not deepen the stack.
    fn skip_finished_rules(&mut self, items: &mut Vec<Item>) -> Result<()> {
        let graph = self.binding.graph();
        let is_finished = |item: &Item| item.origin != BOTTOM && is_end(graph, item.next);
        if !items.iter().any(is_finished) {
            return Ok(());
        }
        // Rules that consist of one another could lead round in a circle.
        let (mut pending, mut seen) = (std::mem::take(items), FxHashSet::default());
        while let Some(item) = pending.pop() {
            self.work.add_ticks(1)?;
            if !is_finished(&item) {
                items.push(item);
            } else if seen.insert(item) {
                let rule = Call { symbol: graph.owner(item.next), frame: item.origin };
                self.frames.for_each_return(rule, |next, origin| {
                    pending.push(Item { symbol: item.symbol, next, origin });
                });
            }
        }
        items.sort_unstable();
        items.dedup();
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
