//! Recognises a network for one vocabulary: an Earley parser, memoised into an automaton.
//!
//! Every state is live, because every node of a network can finish.

mod binding;
mod closure;
mod context_free;
mod crossing;
mod fill;
mod frames;
mod generation;
pub(crate) mod guest;
mod lexer;
mod masks;
mod position;
mod run;
mod tables;
mod walk;

use std::sync::{Arc, PoisonError, RwLock};

use self::binding::Binding;
pub(crate) use self::context_free::ContextFree;
use self::generation::{Generation, Session};
use self::position::Position;
use super::network::Network;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::{Budget, Ending};
use crate::{TokenId, Vocabulary};

pub(crate) struct Parser {
    binding: Binding,
    /// Its generation is the newest.
    start: RwLock<State>,
    unspellable: Option<u8>,
}

#[derive(Clone)]
pub(crate) struct State {
    generation: Arc<Generation>,
    position: Position,
    is_complete: bool,
}

impl Parser {
    pub fn new(network: Arc<Network>, vocabulary: &Vocabulary) -> Result<Self> {
        let binding = Binding::new(network, vocabulary)?;
        let generation = Arc::new(Generation::new(&binding));
        let (mut session, mut position) = (generation.session(&binding), Position::default());
        let (root, tables) = (binding.graph().symbol(binding.network.root), session.tables_mut());
        let readings = tables.close(&binding, &[], Some(root.start))?;
        let (is_complete, id) = (readings.complete, tables.intern(&binding, readings));
        session.enter(&mut position, id);
        session.count_token(&mut position);
        drop(session);
        let start = RwLock::new(State { generation, position, is_complete });
        Ok(Self { unspellable: binding.unspellable(), binding, start })
    }

    /// Reads any token but an end token, on the terms of [`Recognizer::advance`].
    fn advance_token(&self, state: &mut State, token: TokenId) -> Result<bool> {
        self.read(state, |session, position| session.read_token(position, token))
    }

    #[inline]
    fn read(
        &self,
        state: &mut State,
        read: impl FnOnce(&mut Session<'_>, &mut Position) -> Result<bool>,
    ) -> Result<bool> {
        if state.generation.is_full() {
            self.renew(state);
        }
        let mut session = state.generation.session(&self.binding);
        let is_live = read(&mut session, &mut state.position)?;
        state.is_complete = session.tables().get(state.position.configuration).readings.complete;
        Ok(is_live)
    }

    /// Moves a state out of a full generation, starting a new one unless there is one.
    #[cold]
    fn renew(&self, state: &mut State) {
        let mut start = self.start.write().unwrap_or_else(PoisonError::into_inner);
        if start.generation.is_full() {
            let older = start.generation.clone();
            self.import(&mut start, Arc::new(Generation::new(&self.binding)));
            older.retire();
        }
        let newest = start.generation.clone();
        drop(start);
        self.import(state, newest);
    }

    fn import(&self, state: &mut State, generation: Arc<Generation>) {
        generation.import(&self.binding, &state.generation, &mut state.position);
        state.generation = generation;
    }

    #[inline]
    fn session<'a>(&'a self, state: &'a State) -> Session<'a> {
        state.generation.session(&self.binding)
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

    fn advance_special(&self, state: &mut State, token: TokenId) -> Result<bool> {
        self.advance_token(state, token)
    }

    #[inline]
    fn advance_text(&self, state: &mut State, token: TokenId, _text: &[u8]) -> Result<bool> {
        self.advance_token(state, token)
    }

    fn takes_specials(&self) -> bool {
        !self.binding.marker_tokens.is_empty() || !self.binding.tokens.is_empty()
    }

    fn advance_all(&self, state: &mut State, bytes: &[u8]) -> Result<bool> {
        self.read(state, |session, position| session.read_bytes(position, bytes))
    }

    fn next_bytes(&self, state: &State) -> Result<ByteSet> {
        self.session(state).next_bytes(&state.position)
    }

    fn is_complete(&self, state: &State) -> Result<bool> {
        Ok(state.is_complete)
    }

    fn fill(
        &self,
        state: &State,
        _vocabulary: &Vocabulary,
        mask: &mut Mask<'_>,
        budget: Option<&mut Budget<'_>>,
    ) -> Result<()> {
        self.session(state).fill(&state.position, mask, budget.map(|budget| budget.room()))
    }

    fn endings(&self, state: &State, found: &mut dyn FnMut(&Ending) -> bool) -> Result<()> {
        self.session(state).endings(&state.position, found)
    }

    fn ending_ceiling(&self, state: &State, _vocabulary: &Vocabulary) -> Option<usize> {
        // An error here comes back from `fill`, which does the same work.
        self.session(state).ceiling(&state.position).ok().flatten()
    }

    fn unspellable(&self, _spellable: &ByteSet) -> Option<u8> {
        self.unspellable
    }

    fn place(&self, state: &State) -> String {
        let session = self.session(state);
        let name = |symbol| &*self.binding.graph().symbol(symbol).name;
        if let Some(visit) = state.position.visits.first() {
            let inside = session.guest(visit).place(&visit.state);
            return format!("{} {inside}", name(visit.call.symbol)).trim().to_owned();
        }
        let tables = session.tables();
        let readings = &tables.get(state.position.configuration).readings;
        let threads = readings.threads.iter().map(|thread| tables.lexer.state(thread.lexer).symbol);
        let nearest = tables.nearest(&self.binding, readings).map(|nearest| nearest.1.symbol);
        nearest.into_iter().chain(threads).next().map_or("", name).to_owned()
    }
}
