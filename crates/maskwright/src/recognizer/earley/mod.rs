//! Recognises a network for one vocabulary: an Earley parser, memoised into an automaton.
//!
//! Every state is live, because every node of a network can finish. From the bottom up:
//!
//! | File | What it holds |
//! |---|---|
//! | [`binding`] | the network as this vocabulary sees it: named tokens, and shortest endings |
//! | [`lexer`] | the states of single terminals |
//! | [`prediction`] | what a rule may start with |
//! | [`frames`] | the stacks |
//! | [`closure`] | what may start once some symbols end |
//! | [`configuration`] | the open terminals with their stacks, and where each byte leads from there |
//! | [`position`] | a configuration, with the embedded languages and [token limits](token_limit) |
//! | [`masks`], [`finish`] | the tokens that a position takes, and how soon it can finish |
//! | [`generation`] | all the tables, kept within the limits |

mod binding;
mod closure;
mod configuration;
mod context_free;
mod finish;
mod frames;
mod generation;
mod lexer;
mod masks;
mod position;
mod prediction;
mod store;
#[cfg(test)]
mod tests;
mod token_limit;
mod utf8;

use std::sync::{Arc, PoisonError, RwLock};

use smallvec::SmallVec;

use self::binding::{Binding, TokenLimits};
pub(crate) use self::context_free::ContextFree;
use self::generation::Generation;
pub(crate) use self::masks::VocabularyTables;
use self::position::Position;
use super::network::Network;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::base::work::announce_slow_work;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::{TokenId, Vocabulary};

pub(crate) struct Parser {
    binding: Arc<Binding>,
    /// Its generation is the newest.
    start: RwLock<State>,
    unspellable: Option<u8>,
}

#[derive(Clone)]
pub(crate) struct State {
    generation: Arc<Generation>,
    position: Position,
}

impl State {
    fn moved_to(&self, generation: Arc<Generation>) -> Result<Self> {
        Ok(Self { position: generation.import(&self.generation, &self.position)?, generation })
    }
}

/// What an operation gave, and the state that it ran on if that had to move to other tables.
struct Outcome<T> {
    value: T,
    moved: Option<State>,
}

impl Parser {
    fn new(network: Arc<Network>, vocabulary: &Vocabulary, limits: TokenLimits) -> Result<Self> {
        let binding = Arc::new(Binding::new(network, vocabulary, limits)?);
        let generation = Generation::empty(&binding)?;
        let start = State { position: Position::start(&generation)?, generation };
        let parser =
            Self { unspellable: binding.unspellable(), binding, start: RwLock::new(start) };
        if limits == TokenLimits::Enforced {
            // The first mask is the costliest, and hosts make matchers outside their decoding loop.
            // If it fails, it will fail again when it is asked for.
            _ = parser.ask(&parser.start(), masks::prepare);
        }
        Ok(parser)
    }

    /// Runs an operation on tables that have room for it. See [`generation`] for why it fails only
    /// if it would on empty ones.
    #[inline]
    fn run<T>(
        &self,
        state: &State,
        mut operation: impl FnMut(&Generation, &Position) -> Result<T>,
    ) -> Result<Outcome<T>> {
        if !state.generation.is_full() {
            match operation(&state.generation, &state.position) {
                Err(_) if state.generation.is_spent() => {}
                result => return Ok(Outcome { value: result?, moved: None }),
            }
        }
        self.run_on_newer_tables(state, &mut operation)
    }

    #[cold]
    fn run_on_newer_tables<T>(
        &self,
        state: &State,
        operation: &mut dyn FnMut(&Generation, &Position) -> Result<T>,
    ) -> Result<Outcome<T>> {
        announce_slow_work();
        let mut attempt = |generation| {
            let moved = state.moved_to(generation)?;
            Ok(Outcome {
                value: operation(&moved.generation, &moved.position)?,
                moved: Some(moved),
            })
        };
        let newest = self.newest()?;
        match attempt(newest.clone()) {
            // No other matcher has these tables, so the work in them is this step's alone.
            Err(_) if newest.is_spent() => attempt(Generation::empty(&self.binding)?),
            outcome => outcome,
        }
    }

    /// The generation that matchers move to. A new one starts if that is full.
    fn newest(&self) -> Result<Arc<Generation>> {
        let mut start = self.start.write().unwrap_or_else(PoisonError::into_inner);
        if start.generation.is_full() {
            let moved = start.moved_to(start.generation.succeed()?);
            *start = moved.or_else(|_| start.moved_to(Generation::empty(&self.binding)?))?;
        }
        Ok(start.generation.clone())
    }

    #[inline]
    fn ask<T>(
        &self,
        state: &State,
        question: impl FnMut(&Generation, &Position) -> Result<T>,
    ) -> Result<T> {
        Ok(self.run(state, question)?.value)
    }

    #[inline]
    fn read(
        &self,
        state: &mut State,
        read: impl Fn(&Generation, &mut Position) -> Result<bool>,
    ) -> Result<bool> {
        // It reads on a copy, since it may have to start again.
        let Outcome { value: next, moved } = self.run(state, |tables, position| {
            let mut next = position.clone();
            Ok(read(tables, &mut next)?.then_some(next))
        })?;
        let Some(next) = next else { return Ok(false) };
        if let Some(moved) = moved {
            state.generation = moved.generation;
        }
        state.position = next;
        Ok(true)
    }
}

impl Recognizer for Parser {
    type State = State;

    fn start(&self) -> State {
        self.start.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn advance(&self, state: &mut State, byte: u8) -> Result<bool> {
        self.advance_all(state, &[byte])
    }

    fn advance_all(&self, state: &mut State, bytes: &[u8]) -> Result<bool> {
        self.read(state, |tables, position| position.read_bytes(tables, bytes))
    }

    fn advance_special(&self, state: &mut State, token: TokenId) -> Result<bool> {
        self.advance_text(state, token, &[])
    }

    #[inline]
    fn advance_text(&self, state: &mut State, token: TokenId, _text: &[u8]) -> Result<bool> {
        self.read(state, |tables, position| position.read_token(tables, token))
    }

    fn takes_specials(&self) -> bool {
        self.binding.takes_whole_tokens()
    }

    fn whole_tokens(&self, state: &State, _vocabulary: &Vocabulary) -> Result<Vec<TokenId>> {
        const ENOUGH: usize = 2;
        let (named_tokens, vocabulary) = (&self.binding.named_tokens, &self.binding.vocabulary);
        self.ask(state, |tables, position| {
            let mut tokens = Vec::new();
            masks::special_tokens(tables, position.configuration, &mut |special, _| {
                tokens.extend_from_slice(special);
                Ok(())
            })?;
            for call in &tables.configurations.get(position.configuration).frontier.others {
                if let Some(reference) = named_tokens.reference(call.symbol) {
                    tokens.extend(reference.tokens.members(vocabulary).take(ENOUGH));
                }
            }
            for open in &position.embedded {
                tokens.extend(open.reader.whole_tokens(vocabulary)?);
            }
            tokens.sort_unstable();
            tokens.dedup();
            tokens.truncate(ENOUGH);
            Ok(tokens)
        })
    }

    #[inline]
    fn closing_tokens(&self, state: &State) -> Result<SmallVec<[TokenId; 2]>> {
        if self.binding.named_tokens.closing.is_empty() {
            return Ok(SmallVec::new());
        }
        self.ask(state, |tables, position| position.closing_tokens(tables))
    }

    fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        state.position.next_bytes(&state.generation)
    }

    #[inline]
    fn is_complete(&self, state: &State) -> Result<bool> {
        Ok(state.generation.configurations.get(state.position.configuration).frontier.is_complete)
    }

    #[inline]
    fn fill(
        &self,
        state: &State,
        _vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        let room = budget.map(|budget| budget.room());
        self.ask(state, |tables, position| masks::fill(tables, position, mask, room))
    }

    fn endings(&self, state: &State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.ask(state, |tables, position| position.endings(tables, found))
    }

    fn fits(&self, state: &State, budget: &mut Budget<'_>) -> Result<bool> {
        self.ask(state, |tables, position| position.fits(tables, budget.room()))
    }

    fn bound_after_one_token(&self, state: &State, _vocabulary: &Vocabulary) -> Option<usize> {
        // An error here comes back from `fill`, which does the same work.
        self.ask(state, masks::bound_after_one_token).ok().flatten()
    }

    fn unspellable(&self, _spellable: &ByteSet) -> Option<u8> {
        self.unspellable
    }

    fn place(&self, state: &State) -> String {
        let name = |symbol| &*self.binding.graph().symbol(symbol).name;
        if let Some(open) = state.position.embedded.first() {
            return format!("{} {}", name(open.call.symbol), open.reader.place()).trim().to_owned();
        }
        let (configurations, id) = (&state.generation.configurations, state.position.configuration);
        let terminals = configurations.get(id).frontier.terminals.iter();
        let any_open = terminals.map(|open| configurations.lexer.state(open.state).symbol).min();
        let nearest = configurations.nearest(id).map(|nearest| nearest.call.symbol);
        nearest.or(any_open).map_or("", name).to_owned()
    }
}
