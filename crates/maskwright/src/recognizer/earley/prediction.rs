//! Earley's prediction, worked out once for each rule that is waited for.
//!
//! With `sum ::= sum "+" product | product` and `product ::= NUMBER | "(" sum ")"`, waiting for a
//! `sum` predicts
//!
//! ```text
//! once this ends    go on in
//! sum               sum ::= sum • "+" product
//! product           sum ::= product •
//! NUMBER            product ::= NUMBER •
//! "("               product ::= "(" • sum ")"
//! ```
//!
//! None of this depends on who waits for the `sum`. So the fifteen levels of precedence in a
//! programming language cost each new stack nothing: its frame only names the prediction.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::binding::Binding;
use super::lexer::{Lexer, LexerId};
use super::store::{Interner, Keyed, Memo, Usage};
use crate::base::error::Result;
use crate::recognizer::network::analysis::{NEVER, add};
use crate::recognizer::network::{Kind, Node, NodeId, SymbolId};

pub(super) type PredictionId = u32;
/// Sorted rules.
pub(super) type Rules = SmallVec<[SymbolId; 4]>;

/// Predicts nothing. It belongs to the frames in which only terminals are waited for.
pub(super) const NO_PREDICTION: PredictionId = 0;

/// A prediction has a shortest way for each pair of a root and a symbol, so roots are kept few.
const MOST_ROOTS: usize = 16;

#[derive(Default)]
pub(super) struct Prediction {
    /// The rules that are waited for.
    pub roots: Rules,
    /// The terminals that they may start with, in the order of their states.
    pub terminals: Vec<Start>,
    /// The whole tokens and embedded languages that they may start with.
    pub others: Vec<SymbolId>,
    /// The roots, and every symbol that they may start with.
    symbols: FxHashMap<SymbolId, Predicted>,
    /// Where to go on once a symbol ends, grouped by symbol.
    returns: Vec<NodeId>,
    /// For each symbol in turn, its shortest way to the end of each root.
    ways: Vec<Way>,
}

pub(super) struct Start {
    pub symbol: SymbolId,
    pub state: LexerId,
}

/// Where a symbol's entries are in the lists of a [`Prediction`].
struct Predicted {
    returns: std::ops::Range<u32>,
    first_way: u32,
}

/// The shortest way from the end of a symbol to the end of a root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Way {
    pub length: u32,
    /// Where it goes on first. It means nothing for the way from a root to itself.
    pub next: NodeId,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PredictedCall {
    symbol: SymbolId,
    next: NodeId,
}

impl Keyed for Prediction {
    type Key = [SymbolId];

    fn key(&self) -> &[SymbolId] {
        &self.roots
    }
}

impl Prediction {
    /// Where the predicted rules go on once `symbol` ends.
    #[inline]
    pub fn returns(&self, symbol: SymbolId) -> &[NodeId] {
        self.symbols.get(&symbol).map_or(&[], |predicted| {
            &self.returns[predicted.returns.start as usize..predicted.returns.end as usize]
        })
    }

    /// One way for each root, in their order. There are none if nothing is predicted.
    #[inline]
    pub fn ways(&self, symbol: SymbolId) -> &[Way] {
        let first = self.symbols.get(&symbol).map(|predicted| predicted.first_way as usize);
        first.map_or(&[], |first| &self.ways[first..][..self.roots.len()])
    }

    /// From the end of `symbol` to the end of the nearest root.
    pub fn distance(&self, symbol: SymbolId) -> u32 {
        self.ways(symbol).iter().map(|way| way.length).min().unwrap_or(0)
    }

    /// Whether the frame that has this prediction waits for `symbol` itself.
    #[inline]
    pub fn is_waited_for(&self, symbol: SymbolId) -> bool {
        self.roots.is_empty() || self.roots.contains(&symbol)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Full,
    Shallow,
}

pub(super) struct Predictions {
    binding: Arc<Binding>,
    usage: Arc<Usage>,
    lexer: Arc<Lexer>,
    predictions: Interner<Prediction>,
    shallow: Memo<SymbolId, Prediction>,
    groups: Memo<Rules, Vec<PredictionId>>,
}

impl Predictions {
    pub fn new(binding: Arc<Binding>, usage: Arc<Usage>, lexer: Arc<Lexer>) -> Self {
        let predictions = Interner::starting_with(Prediction::default());
        Self {
            binding,
            usage,
            lexer,
            predictions,
            shallow: Memo::default(),
            groups: Memo::default(),
        }
    }

    #[inline]
    pub fn get(&self, id: PredictionId) -> &Prediction {
        self.predictions.get(id)
    }

    /// The prediction for these sorted rules together.
    pub fn of(&self, roots: &[SymbolId]) -> Result<PredictionId> {
        self.predictions.intern(roots, || self.predict(roots, Depth::Full))
    }

    /// A rule's prediction down to the rules that [stand alone](Self::stands_alone), which are among its
    /// `others`. What a mask finds out about `expression` then serves every kind of statement.
    pub fn shallow(&self, rule: SymbolId) -> Result<&Prediction> {
        self.shallow.get(&rule, || self.predict(&[rule], Depth::Shallow))
    }

    /// Predictions whose roots, between them, are the `rules` that are waited for at one place.
    ///
    /// Rules that can start with the same rule go together, or it would be parsed once for each.
    /// Others stay apart, so that a frame holds only what its own rules need. In `statement*`, the
    /// second statement then has the same frame as the first, whatever the first could go on with.
    pub fn group(&self, rules: &Rules) -> Result<&[PredictionId]> {
        let groups = self.groups.get(rules, || {
            if rules.len() == 1 {
                return Ok(vec![self.of(rules)?]);
            }
            // Union-find over the indices of `rules`.
            let mut parents = Vec::from_iter(0..rules.len());
            let find = |parents: &mut [usize], mut index: usize| {
                while parents[index] != index {
                    parents[index] = parents[parents[index]];
                    index = parents[index];
                }
                index
            };
            // Each rule is entered once, for the first of `rules` that reaches it.
            let (graph, mut reached_from) = (self.binding.graph(), FxHashMap::default());
            for (index, &root) in rules.iter().enumerate() {
                let mut pending = vec![root];
                while let Some(rule) = pending.pop() {
                    if let Some(&other) = reached_from.get(&rule) {
                        let (own, other) = (find(&mut parents, index), find(&mut parents, other));
                        parents[own.max(other)] = own.min(other);
                    } else {
                        reached_from.insert(rule, index);
                        let corners =
                            self.own_first_calls(rule).into_iter().map(|call| call.symbol);
                        pending.extend(corners.filter(|&corner| graph.is_rule(corner)));
                    }
                }
            }
            self.usage.spend_ticks(4 * reached_from.len())?;
            let mut groups = vec![Rules::new(); rules.len()];
            for (index, &rule) in rules.iter().enumerate() {
                groups[find(&mut parents, index)].push(rule);
            }
            self.usage.grow(96 + 8 * rules.len());
            groups.iter().flat_map(|group| group.chunks(MOST_ROOTS)).map(|r| self.of(r)).collect()
        });
        Ok(groups?)
    }

    fn predict(&self, roots: &[SymbolId], depth: Depth) -> Result<Prediction> {
        let network = &self.binding.network;
        let (mut calls, entered) = self.first_calls(roots, depth);
        self.usage.spend_ticks(16 + calls.len() * (4 + roots.len()))?;
        calls.sort_unstable();
        calls.dedup();

        let mut prediction = Prediction { roots: roots.into(), ..Prediction::default() };
        prediction.symbols.reserve(calls.len());
        for calls in calls.chunk_by(|a, b| a.symbol == b.symbol) {
            let (symbol, start) = (calls[0].symbol, prediction.returns.len() as u32);
            prediction.returns.extend(calls.iter().map(|call| call.next));
            let first_way = (prediction.symbols.len() * roots.len()) as u32;
            let returns = start..prediction.returns.len() as u32;
            prediction.symbols.insert(symbol, Predicted { returns, first_way });
            match network.graph.symbol(symbol).kind {
                Kind::Rule if entered.contains(&symbol) => {}
                // This terminal is always empty, and has been stepped over.
                Kind::Text { .. } if network.facts(symbol).first.is_empty() => {}
                Kind::Text { .. } => {
                    prediction.terminals.push(Start { symbol, state: self.lexer.start(symbol)? });
                }
                _ => prediction.others.push(symbol),
            }
        }
        for &root in roots {
            let first_way = (prediction.symbols.len() * roots.len()) as u32;
            prediction.symbols.entry(root).or_insert(Predicted { returns: 0..0, first_way });
        }
        prediction.terminals.sort_unstable_by_key(|start| start.state);
        prediction.ways = self.shortest_ways(&prediction, calls);
        self.usage.grow(
            size_of::<Prediction>() + 40 * prediction.returns.len() + 8 * prediction.ways.len(),
        );
        Ok(prediction)
    }

    /// The calls that `roots` can reach without reading anything, and the rules entered on the way.
    fn first_calls(
        &self,
        roots: &[SymbolId],
        depth: Depth,
    ) -> (Vec<PredictedCall>, FxHashSet<SymbolId>) {
        let (mut calls, mut entered) = (Vec::new(), FxHashSet::from_iter(roots.iter().copied()));
        let mut pending = roots.to_vec();
        while let Some(rule) = pending.pop() {
            for call in self.own_first_calls(rule) {
                let enters = self.binding.graph().is_rule(call.symbol)
                    && (depth == Depth::Full || !self.stands_alone(call.symbol, rule));
                if enters && entered.insert(call.symbol) {
                    pending.push(call.symbol);
                }
                calls.push(call);
            }
        }
        (calls, entered)
    }

    /// Whether a shallow prediction of `rule` stops at `corner`, a rule that it starts with. That
    /// pays if other rules share the corner, or if a token's first byte can rule it out. It does not
    /// for the levels of precedence in an expression, which all start alike.
    fn stands_alone(&self, corner: SymbolId, rule: SymbolId) -> bool {
        let (network, corners) = (&self.binding.network, &self.binding.left_corners);
        let is_narrower = network.facts(corner).first != network.facts(rule).first;
        !corners.are_in_a_cycle(corner, rule) && (is_narrower || corners.users(corner) > 1)
    }

    /// The same within one rule's own nodes. Some may come twice.
    fn own_first_calls(&self, rule: SymbolId) -> SmallVec<[PredictedCall; 8]> {
        let (network, graph) = (&self.binding.network, self.binding.graph());
        let mut pending = SmallVec::<[NodeId; 16]>::from_slice(&[graph.symbol(rule).start]);
        let (mut calls, mut seen) = (SmallVec::new(), FxHashSet::default());
        // The start is not counted as seen, so that most rules need no set at all.
        let mut is_start = true;
        while let Some(node) = pending.pop() {
            let mut is_new = || is_start || seen.insert(node);
            match *graph.node(node) {
                Node::Call { symbol, next } => {
                    calls.push(PredictedCall { symbol, next });
                    // A symbol that may be empty is stepped over at once (Aycock and Horspool), so
                    // nothing has to end at the place where it starts.
                    if network.facts(symbol).nullable && is_new() {
                        pending.push(next);
                    }
                }
                Node::Fork(ref branches) if is_new() => pending.extend_from_slice(branches),
                _ => {}
            }
            is_start = false;
        }
        calls
    }

    /// Dijkstra's algorithm, from each root down to the symbols that it starts with.
    fn shortest_ways(&self, prediction: &Prediction, mut calls: Vec<PredictedCall>) -> Vec<Way> {
        let caller = |call: &PredictedCall| self.binding.graph().owner(call.next);
        calls.sort_unstable_by_key(caller);
        let unknown = Way { length: NEVER, next: 0 };
        let mut ways = vec![unknown; prediction.symbols.len() * prediction.roots.len()];
        let mut queue = BinaryHeap::new();
        for (root_index, &root) in prediction.roots.iter().enumerate() {
            queue.push(Reverse((Way { length: 0, next: 0 }, root)));
            while let Some(Reverse((way, symbol))) = queue.pop() {
                let known = &mut ways[prediction.symbols[&symbol].first_way as usize + root_index];
                if known.length != NEVER || way.length == NEVER {
                    continue;
                }
                *known = way;
                let from_here = &calls[calls.partition_point(|call| caller(call) < symbol)..];
                for call in from_here.iter().take_while(|call| caller(call) == symbol) {
                    let length = add(way.length, self.binding.distance(call.next));
                    let way = Way { length, next: call.next };
                    if self.binding.graph().is_rule(call.symbol) {
                        queue.push(Reverse((way, call.symbol)));
                    } else {
                        // Nothing starts inside a terminal, so it need not wait in the queue.
                        let index =
                            prediction.symbols[&call.symbol].first_way as usize + root_index;
                        ways[index] = ways[index].min(way);
                    }
                }
            }
        }
        ways
    }
}
