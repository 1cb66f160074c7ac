//! Each terminal's automaton in the race with its rivals, and what it asks of the text after it.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::races::{RaceId, Races};
use super::states::Tie;
use super::terminals::{Halves, Manner, PatternId, Terminals};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::builder::{AutomatonState, Builder};
use crate::frontend::lark::alphabet::Letter;
use crate::frontend::lark::product::{Exit, Lexer, State};
use crate::recognizer::network::{ASCII, Kind, Network, SymbolId, Unless};

pub(super) struct StandIn<'t> {
    pub pattern: PatternId,
    pub rivals: Vec<PatternId>,
    pub role: Role<'t>,
    /// Which patterns must match its text too, and which must not.
    pub tie: Option<Tie>,
    /// Its text starts with no letter that one of these patterns may start with.
    pub unlike: Vec<PatternId>,
}

impl<'t> StandIn<'t> {
    pub fn new(pattern: PatternId, rivals: Vec<PatternId>, role: Role<'t>) -> Self {
        Self { pattern, rivals, role, tie: None, unlike: Vec::new() }
    }
}

/// Which part of its pattern's text a stand-in is for.
#[derive(Clone, Copy)]
pub(super) enum Role<'t> {
    Whole {
        may_end_early: bool,
    },
    Gap {
        repeats: bool,
        /// Whether it ends only where no pattern could go on.
        is_complete: bool,
    },
    /// All but the stop. That is read by a `Stop`, or left to the next terminal.
    Body {
        halves: &'t Halves,
        leaves_stop: bool,
    },
    Stop {
        halves: &'t Halves,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Boundary {
    /// The next letter is not in this set, since the race would have gone on with it.
    Forbids(GuardId),
    /// A body has ended, and its stop must be a text of this automaton.
    BeforeStop(u32),
}

/// An index into `GreedyLexer::guards`.
type GuardId = u32;

const NO_GUARD: GuardId = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    race: RaceId,
    /// What the first letter must not be, while there has been none.
    guard: Option<GuardId>,
    /// The state of the body's or the stop's own automaton.
    half: u32,
}

pub(super) struct GreedyLexer<'a, 't> {
    outline: &'a Network,
    stand_ins: FxHashMap<SymbolId, StandIn<'t>>,
    races: Races<'t>,
    /// Sets of letters, each in ascending order.
    guards: Numbering<Rc<[Letter]>>,
    stops: Numbering<Rc<[AutomatonState]>>,
    /// Whether a space may stand between any two symbols, and changes nothing about them.
    has_separator: bool,
}

impl Lexer for GreedyLexer<'_, '_> {
    type Boundary = Boundary;

    const START: Boundary = Boundary::Forbids(NO_GUARD);

    fn work(&mut self) -> &mut Work {
        &mut self.races.work
    }

    fn allows_end(&self, boundary: Boundary) -> bool {
        matches!(boundary, Boundary::Forbids(_))
    }

    fn relax(&mut self, boundary: Boundary, symbol: SymbolId) -> Result<Boundary> {
        let Boundary::Forbids(guard) = boundary else { return Ok(boundary) };
        let letters = self.guards.list[guard as usize].clone();
        self.races.work.spend_ticks(letters.len())?;
        Ok(Boundary::Forbids(self.guard(letters.iter().copied(), self.outline.facts(symbol).first)))
    }

    fn automaton(
        &mut self,
        symbol: SymbolId,
        boundary: Boundary,
        builder: &mut Builder,
    ) -> Result<Vec<State<Boundary>>> {
        let mut guard = match boundary {
            Boundary::Forbids(guard) => guard,
            Boundary::BeforeStop(stop) => {
                let states = self.stops.list[stop as usize].iter().map(|state| State {
                    exit: state.accepting.then_some(Exit::at(Self::START)),
                    moves: AutomatonState { accepting: false, ..state.clone() },
                });
                return Ok(states.collect());
            }
        };
        let StandIn { pattern, role, ref rivals, ref tie, ref unlike } = self.stand_ins[&symbol];
        let tie = tie.clone();
        let start = self.races.start(rivals.iter().copied().chain([pattern]));
        if !unlike.is_empty() {
            let others = self.races.start(unlike.iter().copied());
            let mut letters =
                BTreeSet::from_iter(self.races.edges(others)?.iter().map(|edge| edge.0));
            letters.extend(self.guards.list[guard as usize].iter());
            guard = self.guards.id(letters.into_iter().collect());
        }
        let guard = Some(guard);
        let body = if let Role::Body { halves, .. } = role { Some(&halves.body) } else { None };
        let (mut places, mut states) = (Numbering::default(), Vec::new());
        places.id(Place { race: start, guard, half: body.map_or(0, |body| body.start) });
        while let Some(&place) = places.list.get(states.len()) {
            let mut moves = self.moves(place, pattern, body, &mut places, builder)?;
            let exit = match role {
                Role::Body { halves, .. } if !halves.body.state(place.half).is_accepting => None,
                Role::Body { halves, leaves_stop } => {
                    let stop = self.stop(place, pattern, halves, builder)?;
                    stop.map(|stop| Exit::at(if leaves_stop { Self::START } else { stop }))
                }
                _ if !self.races.wins(place.race, pattern) => None,
                _ if tie.as_ref().is_some_and(|tie| !self.ends_in(place.race, tie)) => None,
                Role::Gap { is_complete: true, .. }
                    if !self.races.edges(place.race)?.is_empty() =>
                {
                    None
                }
                Role::Whole { may_end_early: true } => Some(Exit::at(Self::START)),
                _ => Some(self.exit(place.race, symbol, matches!(role, Role::Whole { .. }))?),
            };
            if exit.is_some() && matches!(role, Role::Gap { repeats: true, .. }) {
                let (letters, first) =
                    (self.races.edges(place.race)?, self.outline.facts(symbol).first);
                let guard = Some(self.guard(letters.iter().map(|edge| edge.0), first));
                moves.jumps.push(places.id(Place { race: start, guard, half: 0 }));
            }
            states.push(State { moves, exit });
        }
        Ok(states)
    }
}

impl<'a, 't> GreedyLexer<'a, 't> {
    pub fn new(
        outline: &'a Network,
        stand_ins: FxHashMap<SymbolId, StandIn<'t>>,
        terminals: &Terminals,
        races: Races<'t>,
    ) -> Self {
        let has_schema = outline.graph.symbols.iter().any(|s| matches!(s.kind, Kind::Embedded(_)));
        let has_separator = !has_schema && is_space_a_separator(terminals, &races);
        let (mut guards, stops) = (Numbering::default(), Numbering::default());
        guards.id(Rc::default());
        Self { outline, stand_ins, races, guards, stops, has_separator }
    }

    fn ends_in(&self, race: RaceId, tie: &Tie) -> bool {
        tie.among
            .iter()
            .all(|&pattern| self.races.wins(race, pattern) == tie.winners.contains(&pattern))
    }

    /// A guard against those of the letters that could start with one of the `next_bytes`.
    fn guard(&mut self, letters: impl Iterator<Item = Letter>, next_bytes: ByteSet) -> GuardId {
        let may_come =
            |&letter: &Letter| !(self.races.alphabet.first_bytes(letter) & next_bytes).is_empty();
        let letters = letters.filter(may_come).collect();
        self.guards.id(letters)
    }

    /// How a terminal ends where it has won a race that could go on.
    fn exit(
        &mut self,
        race: RaceId,
        symbol: SymbolId,
        has_gap_after: bool,
    ) -> Result<Exit<Boundary>> {
        let (edges, follow) = (self.races.edges(race)?, self.outline.facts(symbol).follow);
        let letters = || edges.iter().map(|edge| edge.0);
        let bytes = letters()
            .fold(ByteSet::EMPTY, |all, letter| all | self.races.alphabet.first_bytes(letter));
        let matters = bytes & follow;
        let is_for_parser =
            !matters.is_empty() && matters.is_subset(&ASCII) && !bytes.contains(b' ');
        if self.has_separator && has_gap_after && is_for_parser {
            let unless = Some(Unless { bytes: bytes & ASCII, separator: b' ' });
            return Ok(Exit { boundary: Self::START, unless });
        }
        Ok(Exit::at(Boundary::Forbids(self.guard(letters(), follow))))
    }

    /// The edges from a place on which the pattern, and the half if there is one, can go on.
    fn moves(
        &mut self,
        place: Place,
        pattern: PatternId,
        half: Option<&super::dfa::Dfa>,
        places: &mut Numbering<Place>,
        builder: &mut Builder,
    ) -> Result<AutomatonState> {
        let (edges, mut moves) = (self.races.edges(place.race)?, Vec::new());
        self.races.work.spend_ticks(16 + 2 * edges.len())?;
        let forbidden = &self.guards.list[place.guard.unwrap_or(NO_GUARD) as usize];
        for &(letter, race) in edges.iter() {
            let half =
                half.map_or(Some(0), |dfa| dfa.step(place.half, letter, &self.races.alphabet));
            if let Some(half) = half
                && self.races.is_running(race, pattern)
                && forbidden.binary_search(&letter).is_err()
            {
                moves.push((places.id(Place { race, guard: None, half }), letter));
            }
        }
        let edges = self.races.alphabet.edges(&mut moves, builder);
        Ok(AutomatonState { edges, ..AutomatonState::default() })
    }

    /// The boundary after a body that ends at this place, if some stop can then win the race.
    fn stop(
        &mut self,
        place: Place,
        pattern: PatternId,
        halves: &Halves,
        builder: &mut Builder,
    ) -> Result<Option<Boundary>> {
        let (mut places, mut states) = (Numbering::default(), Vec::new());
        places.id(Place { half: halves.stop.start, ..place });
        while let Some(&place) = places.list.get(states.len()) {
            let moves = self.moves(place, pattern, Some(&halves.stop), &mut places, builder)?;
            let accepting =
                halves.stop.state(place.half).is_accepting && self.races.wins(place.race, pattern);
            states.push(AutomatonState { accepting, ..moves });
        }
        // PERF: for a string these states are the same after any body, which so has one variant.
        let can_match = states.iter().any(|state| state.accepting);
        Ok(can_match.then(|| Boundary::BeforeStop(self.stops.id(states.into()))))
    }
}

/// Whether one space is ignored everywhere, whatever terminal comes after it.
fn is_space_a_separator(terminals: &Terminals, races: &Races<'_>) -> bool {
    let &[Some(ignored)] = &terminals.ignored[..] else { return false };
    let (ignored, alphabet) = (&terminals.patterns[ignored as usize].dfa, &races.alphabet);
    let next_bytes = |state: &super::dfa::State| {
        let letters = state.edges.iter().flat_map(|edge| alphabet.members(edge.0));
        letters.fold(ByteSet::EMPTY, |all, &letter| all | alphabet.first_bytes(letter))
    };
    let Some(after) = ignored.step(ignored.start, alphabet.letter_of(' '), alphabet) else {
        return false;
    };
    let taken = next_bytes(ignored.state(after)) | ByteSet::of(b" ");
    let mut others = terminals.patterns.iter().filter(|pattern| pattern.manner != Manner::Ignored);
    ignored.state(after).is_accepting
        && others.all(|other| (next_bytes(other.dfa.state(other.dfa.start)) & taken).is_empty())
}
