//! What becomes of some tokens within one frame, whatever lies below it on the stack.
//!
//! Say a `NUMBER` has started in a frame that waits for a `sum`. Then:
//!
//! | Token | Outcome |
//! |---|---|
//! | `7` | allowed: it stays inside the number |
//! | `7+(` | allowed: the predicted rules take the remainder `+(` |
//! | `7));` | it *exits*: the `sum` ends, and `));` is left for whoever waits for it |
//!
//! A [`Summary`] records this. It depends on the frame's prediction and not on its items, so one
//! summary serves every stack. The mask for a stack that has never been seen is put together by
//! handing the exits down from frame to frame, at one look-up for each item.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::allowed::Allowed;
use super::remainders::{Remainder, Remainders, RemaindersId};
use super::scan::{Scan, Scanned};
use crate::base::error::Result;
use crate::base::work::announce_slow_work;
use crate::recognizer::earley::binding::Binding;
use crate::recognizer::earley::lexer::{Lexer, LexerId};
use crate::recognizer::earley::prediction::{Prediction, PredictionId, Predictions};
use crate::recognizer::earley::store::{Interner, Memo, Tab, Usage};
use crate::recognizer::network::analysis::add;
use crate::recognizer::network::{Kind, Node, NodeId, SymbolId};

#[derive(Default)]
pub(super) struct Summary {
    pub allowed: Option<Arc<Allowed>>,
    /// After any allowed token, a symbol that the frame waits for can end within this length.
    pub distance: u32,
    pub exits: SmallVec<[Exit; 1]>,
    /// The tokens that run on into an embedded language, which only its own recogniser can judge.
    pub into_embedded: Box<[Remainder]>,
}

/// A symbol that the frame waits for ends inside some tokens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Exit {
    pub symbol: SymbolId,
    pub remainders: RemaindersId,
}

/// What a summary is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    /// Whole tokens, from a state of a terminal to the terminal's end.
    Whole(LexerId),
    /// Remainders, from the start of a symbol to its end.
    Symbol { remainders: RemaindersId, symbol: SymbolId },
    /// Remainders, from a node of a rule that started in a frame with this prediction.
    Rest { remainders: RemaindersId, node: NodeId, prediction: PredictionId },
}

/// The terminals that are open in one frame.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct OpenInFrame {
    pub states: SmallVec<[LexerId; 32]>,
    pub prediction: PredictionId,
}

pub(in crate::recognizer::earley) struct Summaries {
    binding: Arc<Binding>,
    usage: Arc<Usage>,
    lexer: Arc<Lexer>,
    predictions: Arc<Predictions>,
    remainders: Interner<Remainders>,
    answers: Memo<Question, Summary>,
    open_in_frames: Memo<OpenInFrame, Summary>,
}

impl Summaries {
    pub fn new(
        binding: Arc<Binding>,
        usage: Arc<Usage>,
        lexer: Arc<Lexer>,
        predictions: Arc<Predictions>,
    ) -> Self {
        Self {
            binding,
            usage,
            lexer,
            predictions,
            remainders: Interner::default(),
            answers: Memo::default(),
            open_in_frames: Memo::default(),
        }
    }

    /// Of every text token, from the terminals that are open in one frame.
    pub(super) fn of_open_terminals(&self, open: &OpenInFrame) -> Result<&Summary> {
        self.open_in_frames.get(open, || {
            self.usage.grow(size_of_val(open) + size_of_val(&open.states[..]));
            let mut search = Search::new(self, open.prediction);
            for &id in &open.states {
                let inside = self.answer(Question::Whole(id))?;
                search.end_with(self.lexer.state(id).symbol, inside)?;
            }
            search.finish()
        })
    }

    /// Of an exit's remainders, from the `node` at which an item goes on. `prediction` is that of
    /// the item's origin.
    pub(super) fn of_rest(
        &self,
        remainders: RemaindersId,
        node: NodeId,
        prediction: PredictionId,
    ) -> Result<&Summary> {
        self.answer(Question::Rest { remainders, node, prediction })
    }

    /// A question leads only to questions about shorter remainders, or to those about a symbol and
    /// then a terminal. So this recurses no deeper than twice the longest token.
    fn answer(&self, question: Question) -> Result<&Summary> {
        self.answers.get(&question, || match question {
            Question::Whole(id) => {
                announce_slow_work();
                let state = self.lexer.state(id);
                let scan = Scan::new(&self.binding, &self.lexer, &self.usage, state);
                self.summarise(state.symbol, scan.whole_tokens()?)
            }
            Question::Symbol { remainders, symbol } => self.of_symbol(remainders, symbol),
            Question::Rest { remainders, node, prediction } => {
                let mut search = Search::new(self, prediction);
                search.pending.push(Place { remainders, node });
                search.finish()
            }
        })
    }

    fn of_symbol(&self, id: RemaindersId, symbol: SymbolId) -> Result<Summary> {
        let remainders = self.remainders.get(id);
        match self.binding.graph().symbol(symbol).kind {
            Kind::Rule => {
                let prediction = self.predictions.of(&[symbol])?;
                let mut search = Search::new(self, prediction);
                let terminals = search.prediction.terminals.iter().map(|start| start.symbol);
                search.work.add_ticks(terminals.len() / 4)?;
                for first in terminals.chain(search.prediction.others.iter().copied()) {
                    if let Some(inside) = self.of_symbol_if_it_starts(id, first)? {
                        search.end_with(first, inside)?;
                    }
                }
                search.finish()
            }
            Kind::Text { .. } => {
                if remainders.is_large {
                    announce_slow_work();
                }
                let start = self.lexer.state(self.lexer.start(symbol)?);
                let scan = Scan::new(&self.binding, &self.lexer, &self.usage, start);
                self.summarise(
                    symbol,
                    scan.remainders(remainders.starting_with(&start.next_bytes))?,
                )
            }
            // A whole token cannot start inside another, so this leaves embedded languages.
            _ => {
                let first_bytes = self.binding.embedded(symbol).map(|e| e.edges.first_bytes);
                let entering = remainders.starting_with(&first_bytes.unwrap_or_default()).copied();
                Ok(self
                    .counted(Summary { into_embedded: entering.collect(), ..Summary::default() }))
            }
        }
    }

    #[inline]
    fn of_symbol_if_it_starts(
        &self,
        remainders: RemaindersId,
        symbol: SymbolId,
    ) -> Result<Option<&Summary>> {
        let first = &self.binding.network.facts(symbol).first;
        let starts = self.remainders.get(remainders).may_start_with(first);
        starts.then(|| self.answer(Question::Symbol { remainders, symbol })).transpose()
    }

    fn summarise(&self, terminal: SymbolId, scanned: Scanned) -> Result<Summary> {
        let Scanned { allowed, distance, remainders } = scanned;
        let exit = self.intern(remainders)?.map(|remainders| Exit { symbol: terminal, remainders });
        let exits = exit.into_iter().collect();
        Ok(self.counted(Summary { allowed, distance, exits, ..Summary::default() }))
    }

    fn counted(&self, summary: Summary) -> Summary {
        let owned = size_of_val(&summary.exits[..]) + size_of_val(&*summary.into_embedded);
        self.usage.grow(size_of::<Summary>() + 40 + owned);
        summary
    }

    /// `None` for no remainders.
    fn intern(&self, mut members: Vec<Remainder>) -> Result<Option<RemaindersId>> {
        if members.is_empty() {
            return Ok(None);
        }
        members.sort_unstable();
        members.dedup();
        let id = self.remainders.intern(&members, || {
            self.usage.grow(size_of::<Remainders>() + 32 + size_of_val(&members[..]));
            Ok(Remainders::new(&members, &self.binding.vocabulary))
        });
        id.map(Some)
    }
}

/// Some remainders have come as far as a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    remainders: RemaindersId,
    node: NodeId,
}

/// Follows remainders through the rules that started in one frame, and makes their summary.
struct Search<'a> {
    summaries: &'a Summaries,
    prediction: &'a Prediction,
    work: Tab<'a>,
    pending: Vec<Place>,
    seen: FxHashSet<Place>,
    allowed: Vec<&'a Arc<Allowed>>,
    distance: u32,
    exits: Vec<Exit>,
    into_embedded: Vec<Remainder>,
}

impl<'a> Search<'a> {
    fn new(summaries: &'a Summaries, prediction: PredictionId) -> Self {
        Self {
            summaries,
            prediction: summaries.predictions.get(prediction),
            work: summaries.usage.tab(),
            pending: Vec::new(),
            seen: FxHashSet::default(),
            allowed: Vec::new(),
            distance: 0,
            exits: Vec::new(),
            into_embedded: Vec::new(),
        }
    }

    /// Takes in what happens `inside` a symbol that started in the frame itself.
    fn end_with(&mut self, symbol: SymbolId, inside: &'a Summary) -> Result<()> {
        self.take_in(inside, symbol, 0)?;
        inside.exits.iter().for_each(|exit| self.end(symbol, exit.remainders));
        Ok(())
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
        let returns = self.prediction.returns(symbol).iter();
        self.pending.extend(returns.map(|&node| Place { remainders, node }));
    }

    fn finish(mut self) -> Result<Summary> {
        let (summaries, binding) = (self.summaries, &*self.summaries.binding);
        while let Some(place @ Place { remainders, node }) = self.pending.pop() {
            self.work.add_ticks(1)?;
            let rule = binding.graph().owner(node);
            match *binding.graph().node(node) {
                _ if !self.seen.insert(place) => {}
                Node::Fork(ref branches) => {
                    self.pending.extend(branches.iter().map(|&node| Place { remainders, node }));
                }
                Node::Call { symbol, next } => {
                    if binding.network.facts(symbol).nullable {
                        self.pending.push(Place { remainders, node: next });
                    }
                    if let Some(inside) = summaries.of_symbol_if_it_starts(remainders, symbol)? {
                        self.take_in(inside, rule, binding.distance(next))?;
                        let exits = inside.exits.iter();
                        self.pending
                            .extend(exits.map(|e| Place { remainders: e.remainders, node: next }));
                    }
                }
                _ => self.end(rule, remainders),
            }
        }
        let exits = self.merged_exits()?;
        self.work.add_ticks(8)?;
        self.work.pay()?;
        self.into_embedded.sort_unstable();
        self.into_embedded.dedup();
        let mask_words = binding.vocabulary.mask_words();
        Ok(summaries.counted(Summary {
            allowed: Allowed::union(self.allowed, Vec::new(), mask_words, &summaries.usage),
            distance: self.distance,
            exits,
            into_embedded: self.into_embedded.into(),
        }))
    }

    /// Joins the small sets that exit by one symbol, so that they go down the stack together.
    fn merged_exits(&mut self) -> Result<SmallVec<[Exit; 1]>> {
        let (summaries, mut merged) = (self.summaries, SmallVec::new());
        let remainders = |exit: &Exit| summaries.remainders.get(exit.remainders);
        self.exits.sort_unstable();
        self.exits.dedup();
        for exits in self.exits.chunk_by(|a, b| a.symbol == b.symbol) {
            let small = exits.iter().filter(|exit| !remainders(exit).is_large);
            if small.clone().count() <= 1 {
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
