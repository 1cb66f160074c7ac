//! The parser as a deterministic automaton over bytes, built as it is used.
//!
//! A configuration is every way to read the input so far: the terminals under way,
//! each with its stack. Tables only grow, so an id stays valid as long as they live.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::binding::Binding;
use super::closure::Scratch;
use super::frames::{self, FrameId, Frames};
use super::lexer::{Lexer, LexerId};
use super::masks::Masks;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::recognizer::budget::Ending;
use crate::recognizer::network::SymbolId;
use crate::recognizer::network::analysis::{NEVER, add};

pub(super) type ConfigurationId = u32;

pub(super) const DEAD: ConfigurationId = 0;
const UNKNOWN: ConfigurationId = u32::MAX;

/// A terminal under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Thread {
    pub lexer: LexerId,
    pub frame: FrameId,
}

/// A symbol on its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Call {
    pub symbol: SymbolId,
    pub frame: FrameId,
}

pub(super) type Calls = SmallVec<[Call; 2]>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Readings {
    pub threads: SmallVec<[Thread; 8]>,
    /// Tokens and guests that may start here.
    pub entries: Calls,
    /// The bytes that may come next if a symbol has ended in the unknown part of a stack.
    pub escaped: ByteSet,
    /// Whether some stack has been emptied.
    pub complete: bool,
}

impl Readings {
    pub fn merge(&mut self, other: &Self) {
        self.threads.extend_from_slice(&other.threads);
        self.entries.extend_from_slice(&other.entries);
        self.escaped |= other.escaped;
        self.complete |= other.complete;
    }
}

pub(super) struct Configuration {
    pub readings: Arc<Readings>,
    /// The bytes that some thread takes.
    pub next_bytes: ByteSet,
    /// The bytes that something outside the tables might take: a guest, or an unknown frame.
    pub beyond: ByteSet,
    /// No text of these bytes is refused, or leaves an ending longer than `loop_distance`.
    pub looping: ByteSet,
    pub loop_distance: u32,
    /// The length of the shortest ending.
    pub distance: u32,
    pub has_guests: bool,
}

#[derive(Default)]
pub(super) struct Tables {
    pub lexer: Lexer,
    pub frames: Frames,
    pub masks: Masks,
    pub scratch: Scratch,
    configurations: Vec<Configuration>,
    ids: FxHashMap<Arc<Readings>, ConfigurationId>,
    transitions: Vec<ConfigurationId>,
    /// What follows when some symbols end together.
    sequels: FxHashMap<Calls, ConfigurationId>,
    own_bytes: usize,
    /// Since the lock was taken.
    work: usize,
}

impl Tables {
    pub fn new(binding: &Binding) -> Self {
        let mut tables = Self::default();
        tables.intern(binding, Readings::default());
        tables
    }

    pub fn bytes(&self) -> usize {
        self.own_bytes + self.lexer.bytes + self.frames.bytes + self.masks.bytes
    }

    pub fn reset_work(&mut self) {
        (self.work, self.lexer.work) = (0, 0);
    }

    pub fn spend(&mut self, binding: &Binding, units: usize) -> Result<()> {
        self.work += units;
        if self.work + self.lexer.work <= binding.network.limits.step_work {
            return Ok(());
        }
        Err(too_ambiguous("one step of the grammar takes too much work"))
    }

    #[inline]
    pub fn get(&self, id: ConfigurationId) -> &Configuration {
        &self.configurations[id as usize]
    }

    #[inline]
    pub fn known_step(
        &self,
        binding: &Binding,
        id: ConfigurationId,
        byte: u8,
    ) -> Option<ConfigurationId> {
        Some(self.transitions[cell(binding, id, byte)]).filter(|&next| next != UNKNOWN)
    }

    #[inline]
    pub fn step(
        &mut self,
        binding: &Binding,
        id: ConfigurationId,
        byte: u8,
    ) -> Result<ConfigurationId> {
        if let Some(next) = self.known_step(binding, id, byte) {
            return Ok(next);
        }
        let next =
            self.derive(binding, id, Calls::new(), |lexer, id| lexer.step(binding, id, byte))?;
        self.transitions[cell(binding, id, byte)] = next;
        Ok(next)
    }

    /// Moves each thread by `step`, while the symbols in `ended` end too.
    #[inline(never)]
    pub fn derive(
        &mut self,
        binding: &Binding,
        id: ConfigurationId,
        mut ended: Calls,
        step: impl Fn(&mut Lexer, LexerId) -> Option<LexerId>,
    ) -> Result<ConfigurationId> {
        self.spend(binding, 1 + self.get(id).readings.threads.len() / 4)?;
        let mut readings = Readings::default();
        for &Thread { lexer, frame } in &self.configurations[id as usize].readings.threads {
            let Some(lexer) = step(&mut self.lexer, lexer) else { continue };
            let state = self.lexer.state(lexer);
            ended.extend(state.accepts.then_some(Call { symbol: state.symbol, frame }));
            if !state.next_bytes.is_empty() {
                readings.threads.push(Thread { lexer, frame });
            }
        }
        let sequel = self.sequel(binding, ended)?;
        if readings.threads.is_empty() {
            return Ok(sequel);
        }
        readings.merge(&self.get(sequel).readings);
        check_readings(binding, &readings.threads)?;
        Ok(self.intern(binding, readings))
    }

    /// What follows when these symbols end. They are closed over together, which
    /// merges their stacks: kept apart, those of an ambiguous grammar would multiply.
    pub fn sequel(&mut self, binding: &Binding, mut ended: Calls) -> Result<ConfigurationId> {
        if ended.is_empty() {
            return Ok(DEAD);
        }
        ended.sort_unstable();
        ended.dedup();
        if let Some(known) = self.known_sequel(&ended) {
            return Ok(known);
        }
        let readings = self.close(binding, &ended, None)?;
        let id = self.intern(binding, readings);
        self.own_bytes += 2 * size_of::<Calls>() + size_of_val(ended.as_slice());
        self.sequels.insert(ended, id);
        Ok(id)
    }

    pub fn known_sequel(&self, ended: &[Call]) -> Option<ConfigurationId> {
        self.sequels.get(ended).copied()
    }

    pub fn intern(&mut self, binding: &Binding, mut readings: Readings) -> ConfigurationId {
        readings.threads.sort_unstable();
        readings.threads.dedup();
        readings.entries.sort_unstable();
        readings.entries.dedup();
        if let Some(&known) = self.ids.get(&readings) {
            return known;
        }
        let readings = Arc::new(readings);
        let mut configuration = Configuration {
            next_bytes: ByteSet::EMPTY,
            beyond: readings.escaped,
            looping: ByteSet::EMPTY,
            loop_distance: 0,
            distance: self.nearest(binding, &readings).map_or(0, |nearest| nearest.0),
            has_guests: false,
            readings: readings.clone(),
        };
        for thread in &readings.threads {
            let state = self.lexer.state(thread.lexer);
            configuration.next_bytes |= state.next_bytes;
            if state.looping.len() > configuration.looping.len() {
                let rest = self.frames.distance(thread.frame, state.symbol);
                configuration.looping = state.looping;
                configuration.loop_distance = add(state.loop_distance, rest);
            }
        }
        for guest in readings.entries.iter().filter_map(|entry| binding.guest(entry.symbol)) {
            configuration.beyond |= guest.first_bytes;
            configuration.has_guests = true;
        }
        self.own_bytes += size_of::<Configuration>() + size_of::<Readings>() + 64;
        self.own_bytes += 8 * readings.threads.len() + 4 * binding.column_count;
        self.transitions.resize(self.transitions.len() + binding.column_count, UNKNOWN);
        self.ids.insert(readings, self.configurations.len() as ConfigurationId);
        self.configurations.push(configuration);
        self.configurations.len() as ConfigurationId - 1
    }

    /// The reading that can finish soonest, unless one is complete: its distance, its
    /// symbol and, if that is a terminal, its state.
    pub fn nearest(
        &self,
        binding: &Binding,
        readings: &Readings,
    ) -> Option<(u32, Call, Option<LexerId>)> {
        let threads = readings.threads.iter().map(|&Thread { lexer, frame }| {
            let state = self.lexer.state(lexer);
            (state.distance, Call { symbol: state.symbol, frame }, Some(lexer))
        });
        let entries = (readings.entries.iter())
            .map(|&call| (binding.distance(binding.graph().symbol(call.symbol).start), call, None));
        let whole = threads.chain(entries).map(|(distance, call, lexer)| {
            (add(distance, self.frames.distance(call.frame, call.symbol)), call, lexer)
        });
        whole.min().filter(|_| !readings.complete)
    }

    /// The shortest ending of a configuration that is not [`DEAD`].
    pub fn ending(&self, binding: &Binding, id: ConfigurationId) -> Result<Option<Ending>> {
        let mut ending = Ending::default();
        let Some((distance, call, lexer)) = self.nearest(binding, &self.get(id).readings) else {
            return Ok((id != DEAD).then_some(ending));
        };
        match lexer {
            _ if distance == NEVER => return Ok(None),
            Some(lexer) => self.lexer.write_ending(binding, lexer, &mut ending)?,
            None => binding.write_ending(binding.graph().symbol(call.symbol).start, &mut ending)?,
        }
        self.frames.write_ending(binding, (call.frame, call.symbol), &mut ending)?;
        Ok(Some(ending))
    }

    /// The threads of a configuration, each with only the top `depth` frames of its stack.
    pub fn truncate(
        &mut self,
        binding: &Binding,
        id: ConfigurationId,
        depth: Option<u8>,
    ) -> ConfigurationId {
        let mut threads = self.get(id).readings.threads.clone();
        if let Some(depth) = depth {
            for thread in &mut threads {
                thread.frame = self.frames.truncate(binding, thread.frame, depth);
            }
        }
        self.intern(binding, Readings { threads, ..Readings::default() })
    }

    /// One terminal's state with no stack at all.
    pub fn isolate(&mut self, binding: &Binding, lexer: LexerId) -> ConfigurationId {
        let threads = SmallVec::from_slice(&[Thread { lexer, frame: frames::UNKNOWN }]);
        self.intern(binding, Readings { threads, ..Readings::default() })
    }
}

/// Fails if ambiguity has added too many readings to those that the grammar's size explains.
/// Every step keeps its own for rollback, so memory would grow with the square of their number.
pub(super) fn check_readings<T>(binding: &Binding, readings: &[T]) -> Result<()> {
    const WORK_PER_BYTE: usize = 48;
    let added = readings.len().saturating_sub(binding.graph().nodes.len());
    match added * size_of::<T>() <= binding.network.limits.step_work / WORK_PER_BYTE {
        true => Ok(()),
        false => Err(too_ambiguous("the output can be read in too many ways")),
    }
}

#[cold]
fn too_ambiguous(message: &str) -> Error {
    Error::new(ErrorKind::Limit, message)
        .with_help("make the grammar less ambiguous, or raise `step_work`")
}

#[inline]
fn cell(binding: &Binding, id: ConfigurationId, byte: u8) -> usize {
    id as usize * binding.column_count + binding.columns[byte as usize] as usize
}
