//! Follows remainders through the rules that started in one frame, and makes their summary.
//!
//! It is Earley's completion, with a set of remainders in place of the input. In
//! `sum ::= sum • "+" product`, the remainders `+(` and `));` meet the call of `"+"`. Its summary
//! takes the first, and leaves `(` to go on at `product`. The second goes no further here.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::allowed::Allowed;
use super::remainders::{Remainder, RemaindersId, WHOLE_TOKENS};
use super::summary::{Attempt, Exit, Summaries, Summary};
use crate::base::error::Result;
use crate::recognizer::earley::prediction::Prediction;
use crate::recognizer::earley::store::Tab;
use crate::recognizer::network::analysis::add;
use crate::recognizer::network::{Node, NodeId, SymbolId};

/// Some remainders have come as far as a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    remainders: RemaindersId,
    node: NodeId,
}

pub(super) struct Search<'a> {
    summaries: &'a Summaries,
    prediction: &'a Prediction,
    /// How many searches are waiting for this one.
    depth: usize,
    work: Tab<'a>,
    pending: SmallVec<[Place; 16]>,
    seen: FxHashSet<Place>,
    allowed: Vec<&'a Arc<Allowed>>,
    distance: u32,
    exits: SmallVec<[Exit; 8]>,
    into_embedded: Vec<Remainder>,
}

impl<'a> Search<'a> {
    pub fn new(summaries: &'a Summaries, prediction: &'a Prediction, depth: usize) -> Self {
        Self {
            summaries,
            prediction,
            depth,
            work: summaries.usage.tab(),
            pending: SmallVec::new(),
            seen: FxHashSet::default(),
            allowed: Vec::new(),
            distance: 0,
            exits: SmallVec::new(),
            into_embedded: Vec::new(),
        }
    }

    /// Gives some remainders to a symbol that starts in the frame itself.
    #[inline]
    pub fn start(&mut self, symbol: SymbolId, remainders: RemaindersId) -> Attempt<()> {
        self.work.add_ticks(1)?;
        if self.may_start(symbol, remainders) {
            self.end_with(symbol, self.summaries.of_symbol(remainders, symbol, self.depth)?)?;
        }
        Ok(())
    }

    /// Gives every token to a root. Its summary has all that the prediction does for that root.
    pub fn start_whole_root(&mut self, root: SymbolId) -> Attempt<()> {
        let inside = self.summaries.of_symbol(WHOLE_TOKENS, root, self.depth)?;
        self.exits.extend_from_slice(&inside.exits);
        Ok(self.take_in(inside, root, 0)?)
    }

    /// Takes in what happens `inside` a symbol that started in the frame itself.
    pub fn end_with(&mut self, symbol: SymbolId, inside: &'a Summary) -> Result<()> {
        inside.exits.iter().for_each(|exit| self.end(symbol, exit.remainders));
        self.take_in(inside, symbol, 0)
    }

    /// Some remainders have reached a node.
    #[inline]
    pub fn go_on(&mut self, remainders: RemaindersId, node: NodeId) {
        // PERF: most calls are of an operator or a keyword that none of them starts with.
        let network = &self.summaries.binding.network;
        if let Node::Call { symbol, .. } = *network.graph.node(node)
            && !network.facts(symbol).nullable
            && !self.may_start(symbol, remainders)
        {
            return;
        }
        self.pending.push(Place { remainders, node });
    }

    #[inline]
    fn may_start(&self, symbol: SymbolId, remainders: RemaindersId) -> bool {
        let first = &self.summaries.binding.network.facts(symbol).first;
        self.summaries.remainders.get(remainders).may_start_with(first)
    }

    /// `rest` is the way from the end of what `inside` is about to the end of `symbol`.
    fn take_in(&mut self, inside: &'a Summary, symbol: SymbolId, rest: u32) -> Result<()> {
        if let Some(allowed) = &inside.allowed {
            self.allowed.push(allowed);
            let distance = add(add(inside.distance, rest), self.prediction.distance(symbol));
            self.distance = self.distance.max(distance);
        }
        self.into_embedded.extend_from_slice(&inside.into_embedded);
        self.work.add_ticks(2 + inside.into_embedded.len())
    }

    /// A symbol that started in the frame ends, and these remainders are left.
    fn end(&mut self, symbol: SymbolId, remainders: RemaindersId) {
        let follow = &self.summaries.binding.network.facts(symbol).follow;
        if !self.summaries.remainders.get(remainders).may_start_with(follow) {
            return;
        }
        if self.prediction.is_waited_for(symbol) {
            self.exits.push(Exit { symbol, remainders });
        }
        self.prediction.returns(symbol).iter().for_each(|&node| self.go_on(remainders, node));
    }

    pub fn finish(mut self) -> Attempt<Summary> {
        let (summaries, binding) = (self.summaries, &*self.summaries.binding);
        if !self.pending.is_empty() {
            self.seen.reserve(24 + 8 * self.pending.len());
        }
        while let Some(place @ Place { remainders, node }) = self.pending.pop() {
            let rule = binding.graph().owner(node);
            self.work.add_ticks(1)?;
            match *binding.graph().node(node) {
                _ if !self.seen.insert(place) => {}
                Node::Fork(ref branches) => {
                    self.work.add_ticks(branches.len() / 4)?;
                    branches.iter().for_each(|&branch| self.go_on(remainders, branch));
                }
                Node::Call { symbol, next } => {
                    if binding.network.facts(symbol).nullable {
                        self.go_on(remainders, next);
                    }
                    if self.may_start(symbol, remainders) {
                        let inside = summaries.of_symbol(remainders, symbol, self.depth)?;
                        self.take_in(inside, rule, binding.distance(next))?;
                        inside.exits.iter().for_each(|exit| self.go_on(exit.remainders, next));
                    }
                }
                _ => self.end(rule, remainders),
            }
        }
        Ok(self.into_summary()?)
    }

    #[inline(never)]
    fn into_summary(mut self) -> Result<Summary> {
        let (summaries, exits) = (self.summaries, self.merged_exits()?);
        self.work.add_ticks(8)?;
        self.work.pay()?;
        self.into_embedded.sort_unstable();
        self.into_embedded.dedup();
        let mask_words = summaries.binding.vocabulary.mask_words();
        Ok(summaries.counted(Summary {
            allowed: Allowed::union(self.allowed, Vec::new(), mask_words, &summaries.usage),
            distance: self.distance,
            exits,
            into_embedded: self.into_embedded.into(),
        }))
    }

    /// Joins the small sets that exit by one symbol, so that they go down the stack together. A few
    /// stay apart: other summaries have met those very sets, and would not have met their union.
    fn merged_exits(&mut self) -> Result<SmallVec<[Exit; 1]>> {
        const FEW: usize = 2;
        let (summaries, mut merged) = (self.summaries, SmallVec::new());
        let remainders = |exit: &Exit| summaries.remainders.get(exit.remainders);
        self.exits.sort_unstable();
        self.exits.dedup();
        for exits in self.exits.chunk_by(|a, b| a.symbol == b.symbol) {
            let small = exits.iter().filter(|exit| !remainders(exit).is_large);
            if small.clone().count() <= FEW {
                merged.extend_from_slice(exits);
                continue;
            }
            merged.extend(exits.iter().copied().filter(|exit| remainders(exit).is_large));
            let symbol = exits[0].symbol;
            let follow = &summaries.binding.network.facts(symbol).follow;
            let members = small.flat_map(|exit| remainders(exit).starting_with(follow));
            let members = Vec::from_iter(members.copied());
            self.work.add_ticks(members.len())?;
            merged.extend(summaries.intern(members)?.map(|remainders| Exit { symbol, remainders }));
        }
        Ok(merged)
    }
}
