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

use smallvec::SmallVec;

use super::allowed::Allowed;
use super::remainders::{Remainder, Remainders, RemaindersId, WHOLE_TOKENS};
use super::scan::{Scan, Scanned, Subtrees};
use super::search::Search;
use crate::base::error::{Error, Result};
use crate::base::work::announce_slow_work;
use crate::recognizer::earley::binding::Binding;
use crate::recognizer::earley::lexer::{Lexer, LexerId};
use crate::recognizer::earley::prediction::{PredictionId, Predictions};
use crate::recognizer::earley::store::{Interner, Memo, Usage};
use crate::recognizer::network::{Kind, NodeId, SymbolId};

/// One summary is made from others, as deep as rules nest within the longest token. At this depth
/// the thread's stack is unwound, and the deepest one is made first.
const MOST_NESTED: usize = 48;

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
pub(super) enum Question {
    /// Whole tokens, from a state of a terminal to the terminal's end.
    Whole(LexerId),
    /// Remainders, from the start of a symbol to its end.
    Symbol { remainders: RemaindersId, symbol: SymbolId },
    /// Remainders, from a node of a rule that started in a frame with this prediction.
    Rest { remainders: RemaindersId, node: NodeId, prediction: PredictionId },
}

pub(super) type Attempt<T> = std::result::Result<T, Halt>;

/// Why a summary could not be made.
pub(super) enum Halt {
    Failed(Error),
    /// This one has to be answered first.
    TooDeep(Question),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The terminals that are open in one frame.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct OpenInFrame {
    pub states: SmallVec<[LexerId; 32]>,
    pub prediction: PredictionId,
}

pub(in crate::recognizer::earley) struct Summaries {
    pub(super) binding: Arc<Binding>,
    pub(super) usage: Arc<Usage>,
    lexer: Arc<Lexer>,
    predictions: Arc<Predictions>,
    pub(super) remainders: Interner<Remainders>,
    answers: Memo<Question, Summary>,
    open_in_frames: Memo<OpenInFrame, Summary>,
    subtrees: Subtrees,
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
            remainders: Interner::starting_with(Remainders::whole_tokens()),
            answers: Memo::default(),
            open_in_frames: Memo::default(),
            subtrees: Memo::default(),
        }
    }

    /// Of every text token, from the terminals that are open in one frame.
    pub(super) fn of_open_terminals(&self, open: &OpenInFrame) -> Result<&Summary> {
        self.open_in_frames.get(open, || {
            self.usage.grow(size_of_val(open) + size_of_val(&open.states[..]));
            let prediction = self.predictions.get(open.prediction);
            let starts = prediction.terminals.iter().map(|start| &start.state);
            self.with_room_to_nest(|| {
                let mut search = Search::new(self, prediction, 0);
                if starts.clone().eq(&open.states) {
                    // Nothing has been read in this frame, so its rules' own summaries serve.
                    for &root in &prediction.roots {
                        search.start_whole_root(root)?;
                    }
                } else {
                    for &id in &open.states {
                        let inside = self.answer(Question::Whole(id), 0)?;
                        search.end_with(self.lexer.state(id).symbol, inside)?;
                    }
                }
                search.finish()
            })
        })
    }

    /// Of an exit's remainders, from the `node` at which an item goes on. `prediction` is that of
    /// the item's origin.
    #[inline]
    pub(super) fn of_rest(
        &self,
        remainders: RemaindersId,
        node: NodeId,
        prediction: PredictionId,
    ) -> Result<&Summary> {
        self.with_room_to_nest(|| self.answer(Question::Rest { remainders, node, prediction }, 0))
    }

    /// Tries again and again, each time after answering the question that lay too deep.
    #[inline]
    fn with_room_to_nest<T>(&self, attempt: impl Fn() -> Attempt<T>) -> Result<T> {
        let mut postponed = Vec::new();
        loop {
            let halt = match postponed.last() {
                None => match attempt() {
                    Ok(value) => return Ok(value),
                    Err(halt) => Some(halt),
                },
                Some(&question) => self.answer(question, 0).err(),
            };
            match halt {
                None => _ = postponed.pop(),
                Some(Halt::TooDeep(question)) => postponed.push(question),
                Some(Halt::Failed(error)) => return Err(error),
            }
        }
    }

    /// No question leads back to itself: the next is about shorter remainders, or about a symbol
    /// that cannot start with this one.
    fn answer(&self, question: Question, depth: usize) -> Attempt<&Summary> {
        self.answers.get_or_halt(&question, || match question {
            _ if depth > MOST_NESTED => Err(Halt::TooDeep(question)),
            Question::Whole(id) => Ok(self.of_whole_tokens(id)?),
            Question::Symbol { remainders, symbol } if self.binding.graph().is_rule(symbol) => {
                let prediction = self.predictions.shallow(symbol)?;
                let mut search = Search::new(self, prediction, depth + 1);
                let terminals = prediction.terminals.iter().map(|start| start.symbol);
                for first in terminals.chain(prediction.others.iter().copied()) {
                    search.start(first, remainders)?;
                }
                search.finish()
            }
            Question::Symbol { remainders, symbol } => Ok(self.of_terminal(remainders, symbol)?),
            Question::Rest { remainders, node, prediction } => {
                let mut search = Search::new(self, self.predictions.get(prediction), depth + 1);
                search.go_on(remainders, node);
                search.finish()
            }
        })
    }

    /// Of some remainders, from the start of a symbol to its end.
    pub(super) fn of_symbol(
        &self,
        remainders: RemaindersId,
        symbol: SymbolId,
        depth: usize,
    ) -> Attempt<&Summary> {
        let question = match self.binding.graph().symbol(symbol).kind {
            Kind::Text { .. } if remainders == WHOLE_TOKENS => {
                Question::Whole(self.lexer.start(symbol)?)
            }
            _ => Question::Symbol { remainders, symbol },
        };
        self.answer(question, depth)
    }

    #[inline(never)]
    fn of_whole_tokens(&self, id: LexerId) -> Result<Summary> {
        announce_slow_work();
        let state = self.lexer.state(id);
        let scan = Scan::new(&self.binding, &self.lexer, &self.usage, &self.subtrees, state);
        self.summarise(state.symbol, scan.whole_tokens()?)
    }

    #[inline(never)]
    fn of_terminal(&self, id: RemaindersId, symbol: SymbolId) -> Result<Summary> {
        let remainders = self.remainders.get(id);
        if !matches!(self.binding.graph().symbol(symbol).kind, Kind::Text { .. }) {
            // A whole token cannot start inside another, so this leaves embedded languages.
            let first_bytes = self.binding.embedded(symbol).map(|bound| bound.edges.first_bytes);
            let entering = remainders.starting_with(&first_bytes.unwrap_or_default()).copied();
            return Ok(
                self.counted(Summary { into_embedded: entering.collect(), ..Summary::default() })
            );
        }
        if remainders.is_large {
            announce_slow_work();
        }
        let start = self.lexer.state(self.lexer.start(symbol)?);
        let scan = Scan::new(&self.binding, &self.lexer, &self.usage, &self.subtrees, start);
        self.summarise(symbol, scan.remainders(remainders.starting_with(&start.next_bytes))?)
    }

    fn summarise(&self, terminal: SymbolId, scanned: Scanned) -> Result<Summary> {
        let Scanned { allowed, distance, remainders } = scanned;
        let exit = self.intern(remainders)?.map(|remainders| Exit { symbol: terminal, remainders });
        let exits = exit.into_iter().collect();
        Ok(self.counted(Summary { allowed, distance, exits, ..Summary::default() }))
    }

    pub(super) fn counted(&self, summary: Summary) -> Summary {
        let owned = size_of_val(&summary.exits[..]) + size_of_val(&*summary.into_embedded);
        self.usage.grow(size_of::<Summary>() + 40 + owned);
        summary
    }

    /// `None` for no remainders.
    pub(super) fn intern(&self, mut members: Vec<Remainder>) -> Result<Option<RemaindersId>> {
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
