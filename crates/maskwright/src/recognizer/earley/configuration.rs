//! The parser as a deterministic automaton over bytes, built as it is used.
//!
//! A *frontier* is every way to read the input so far: the terminals that are open, each with its
//! stack. After `(12` it has `NUMBER`, which may go on, and the starts of `"*"`, `"+"` and `")"`,
//! in case it has ended. A *configuration* is an interned frontier with a row of transitions, so
//! reading a byte for the second time is one look-up.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::binding::{Binding, EndingWriter};
use super::closure::Closure;
use super::frames::{Call, Calls, FrameId, Frames};
use super::lexer::{Lexer, LexerId};
use super::prediction::Predictions;
use super::store::{Input, Interner, Keyed, Memo, Transitions, Usage};
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::recognizer::budget::Ending;
use crate::recognizer::network::analysis::{NEVER, add};

pub(super) type ConfigurationId = u32;

/// The empty frontier.
pub(super) const DEAD: ConfigurationId = 0;

/// A terminal that is being read, with the frame in which it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct OpenTerminal {
    pub frame: FrameId,
    pub state: LexerId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Frontier {
    pub terminals: Vec<OpenTerminal>,
    /// The whole tokens and embedded languages that may start here.
    pub others: Calls,
    /// Whether the output may end here.
    pub is_complete: bool,
}

impl Frontier {
    fn merge(&mut self, other: &Self) {
        self.terminals.extend_from_slice(&other.terminals);
        self.others.extend_from_slice(&other.others);
        self.is_complete |= other.is_complete;
    }
}

pub(super) struct Configuration {
    /// Sorted, so the terminals of one frame are neighbours.
    pub frontier: Frontier,
    /// The bytes that some terminal takes.
    pub next_bytes: ByteSet,
    /// Whether an embedded language may start here.
    pub starts_embedded: bool,
    transitions: Transitions,
    /// Only a budget or an error message needs it.
    nearest: OnceLock<Option<Nearest>>,
}

/// The part of a frontier that can finish the output soonest.
#[derive(Clone, Copy)]
pub(super) struct Nearest {
    pub distance: u32,
    pub call: Call,
    /// If the symbol is a terminal.
    state: Option<LexerId>,
}

impl Keyed for Configuration {
    type Key = Frontier;

    fn key(&self) -> &Frontier {
        &self.frontier
    }
}

pub(super) struct Configurations {
    binding: Arc<Binding>,
    pub usage: Arc<Usage>,
    pub lexer: Arc<Lexer>,
    predictions: Arc<Predictions>,
    pub frames: Frames,
    configurations: Interner<Configuration>,
    /// What follows when some symbols end together.
    continuations: Memo<Calls, ConfigurationId>,
    /// A continuation without some first bytes.
    restrictions: Memo<(ConfigurationId, ByteSet), ConfigurationId>,
}

/// The symbols that end on one byte, and on the same condition.
struct Ended {
    unless: ByteSet,
    calls: Calls,
}

impl Configurations {
    pub fn new(
        binding: Arc<Binding>,
        lexer: Arc<Lexer>,
        predictions: Arc<Predictions>,
    ) -> Result<Self> {
        let usage = Arc::new(Usage::new(binding.network.limits.step_work));
        let tables = Self {
            frames: Frames::new(binding.clone(), usage.clone(), predictions.clone()),
            binding,
            usage,
            lexer,
            predictions,
            configurations: Interner::default(),
            continuations: Memo::default(),
            restrictions: Memo::default(),
        };
        tables.intern(Frontier::default())?;
        Ok(tables)
    }

    #[inline]
    pub fn get(&self, id: ConfigurationId) -> &Configuration {
        self.configurations.get(id)
    }

    pub fn start(&self) -> Result<ConfigurationId> {
        self.intern(self.closure().at_the_start()?)
    }

    fn closure(&self) -> Closure<'_> {
        Closure::new(&self.binding, &self.lexer, &self.predictions, &self.frames, &self.usage)
    }

    #[inline]
    pub fn step(&self, from: &Configuration, input: Input, byte: u8) -> Result<ConfigurationId> {
        if !from.next_bytes.contains(byte) {
            return Ok(DEAD);
        }
        if let Some(known) = from.transitions.get(&self.binding.columns, input, byte) {
            return Ok(known);
        }
        let next = self.step_while_ending(from, input, byte, Calls::new())?;
        from.transitions.set(&self.binding.columns, input, byte, next, &self.usage);
        Ok(next)
    }

    /// Reads a byte with which the embedded languages in `also_ended` end.
    #[inline(never)]
    pub fn step_while_ending(
        &self,
        from: &Configuration,
        input: Input,
        byte: u8,
        also_ended: Calls,
    ) -> Result<ConfigurationId> {
        self.usage.spend_ticks(8 + from.frontier.terminals.len() / 4)?;
        let mut frontier = Frontier::default();
        let mut ended = SmallVec::<[Ended; 2]>::new();
        ended.push(Ended { unless: ByteSet::EMPTY, calls: also_ended });
        for &OpenTerminal { frame, state } in &from.frontier.terminals {
            let Some(id) = self.lexer.step(self.lexer.state(state), input, byte)? else { continue };
            let state = self.lexer.state(id);
            if let Some(unless) = state.ends_unless {
                let call = Call { symbol: state.symbol, frame };
                match ended.iter_mut().find(|group| group.unless == unless) {
                    Some(group) => group.calls.push(call),
                    None => ended.push(Ended { unless, calls: Calls::from_slice(&[call]) }),
                }
            }
            if state.is_open() {
                frontier.terminals.push(OpenTerminal { frame, state: id });
            }
        }
        ended.retain(|group| !group.calls.is_empty());
        let is_only_one_end = frontier.terminals.is_empty() && ended.len() == 1;
        for Ended { unless, calls } in ended {
            let continuation = self.without_first_bytes(self.continuation(calls)?, unless)?;
            if is_only_one_end {
                return Ok(continuation);
            }
            frontier.merge(&self.get(continuation).frontier);
        }
        check_readings(&self.binding, &frontier.terminals)?;
        self.intern(frontier)
    }

    /// What follows when these symbols end. They are completed together, which merges their
    /// stacks: kept apart, those of an ambiguous grammar would multiply.
    pub fn continuation(&self, mut ended: Calls) -> Result<ConfigurationId> {
        if ended.is_empty() {
            return Ok(DEAD);
        }
        ended.sort_unstable();
        ended.dedup();
        let continuation = self.continuations.get(&ended, || {
            self.usage.grow(2 * size_of::<Calls>() + size_of_val(&ended[..]));
            self.intern(self.closure().after(&ended)?)
        });
        continuation.copied()
    }

    fn without_first_bytes(&self, id: ConfigurationId, bytes: ByteSet) -> Result<ConfigurationId> {
        let whole = self.get(id);
        if (whole.next_bytes & bytes).is_empty() {
            return Ok(id);
        }
        let restricted = self.restrictions.get(&(id, bytes), || {
            self.usage.spend_ticks(whole.frontier.terminals.len())?;
            self.with_states(id, |state| self.lexer.forbid(state, &bytes))
        });
        restricted.copied()
    }

    /// The configuration with each terminal's state replaced, or dropped for `None`.
    pub fn with_states(
        &self,
        id: ConfigurationId,
        mut replace: impl FnMut(LexerId) -> Result<Option<LexerId>>,
    ) -> Result<ConfigurationId> {
        let mut frontier = self.get(id).frontier.clone();
        for OpenTerminal { frame, state } in std::mem::take(&mut frontier.terminals) {
            frontier.terminals.extend(replace(state)?.map(|state| OpenTerminal { frame, state }));
        }
        self.intern(frontier)
    }

    /// The configuration that reads the input in the ways of both.
    pub fn union(
        &self,
        first: ConfigurationId,
        second: ConfigurationId,
    ) -> Result<ConfigurationId> {
        if first == DEAD || second == DEAD {
            return Ok(first.max(second));
        }
        let mut frontier = self.get(first).frontier.clone();
        frontier.merge(&self.get(second).frontier);
        self.intern(frontier)
    }

    pub fn intern(&self, mut frontier: Frontier) -> Result<ConfigurationId> {
        frontier.terminals.sort_unstable();
        frontier.terminals.dedup();
        frontier.others.sort_unstable();
        frontier.others.dedup();
        self.configurations.intern(&frontier, || {
            self.usage.grow(size_of::<Configuration>() + 32 + size_of_val(&*frontier.terminals));
            let states = frontier.terminals.iter().map(|open| self.lexer.state(open.state));
            let mut others = frontier.others.iter();
            Ok(Configuration {
                next_bytes: states.fold(ByteSet::EMPTY, |all, state| all | state.next_bytes),
                starts_embedded: others.any(|call| self.binding.embedded(call.symbol).is_some()),
                frontier: frontier.clone(),
                transitions: Transitions::default(),
                nearest: OnceLock::new(),
            })
        })
    }

    /// `None` if the output is complete already, or if the configuration is [`DEAD`].
    pub fn nearest(&self, id: ConfigurationId) -> Option<Nearest> {
        let Configuration { frontier, nearest, .. } = self.get(id);
        *nearest.get_or_init(|| {
            if frontier.is_complete {
                return None;
            }
            let graph = self.binding.graph();
            let terminals = frontier.terminals.iter().filter_map(|open| {
                let state = self.lexer.state(open.state);
                let call = Call { symbol: state.symbol, frame: open.frame };
                let distance = add(state.distance, self.frames.distance(call));
                state.offers_ending().then_some(Nearest { distance, call, state: Some(open.state) })
            });
            let others = frontier.others.iter().map(|&call| {
                let own = self.binding.distance(graph.symbol(call.symbol).start);
                Nearest { distance: add(own, self.frames.distance(call)), call, state: None }
            });
            // Ties are broken by what the grammar and the stack are, never by an id.
            terminals.chain(others).min_by_key(|Nearest { distance, call, state }| {
                let node = state.map(|state| self.lexer.nearest_node(state));
                (*distance, call.symbol, node, self.frames.get(call.frame).fingerprint)
            })
        })
    }

    /// At least the bytes and whole tokens in the shortest ending.
    pub fn distance(&self, id: ConfigurationId) -> u32 {
        self.nearest(id).map_or(0, |nearest| nearest.distance)
    }

    /// The shortest ending, if the vocabulary can spell one.
    pub fn ending(&self, id: ConfigurationId) -> Result<Option<Ending>> {
        let Some(Nearest { distance, call, state }) = self.nearest(id) else {
            return Ok(self.get(id).frontier.is_complete.then(Ending::default));
        };
        let mut writer = EndingWriter::new(&self.binding);
        match state {
            _ if distance == NEVER => return Ok(None),
            Some(state) => self.lexer.write_ending(state, &mut writer)?,
            None => writer.write_from(self.binding.graph().symbol(call.symbol).start)?,
        }
        self.frames.write_ending(call, &mut writer)?;
        Ok(Some(writer.finish()))
    }
}

/// Fails if ambiguity has added too many readings to those that the grammar's size explains.
/// Every step keeps its own for rollback, so memory would grow with the square of their number.
pub(super) fn check_readings<T>(binding: &Binding, readings: &[T]) -> Result<()> {
    const WORK_PER_BYTE: usize = 48;
    let added = readings.len().saturating_sub(binding.graph().nodes.len());
    if added * size_of::<T>() <= binding.network.limits.step_work / WORK_PER_BYTE {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Limit, "the output can be read in too many ways")
        .with_help("make the grammar less ambiguous, or raise `step_work`"))
}
