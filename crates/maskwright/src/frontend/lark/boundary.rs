//! What one terminal asks of the next, and each terminal's automaton between two such boundaries.
//!
//! Ignored text is part of the terminal after it. PERF: a token such as ` name` then stays inside
//! one terminal, and its place in the mask does not depend on the parser's stack.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::condition::{Condition, Conditions, FALSE, TRUE};
use super::program::{Context, Letter, Program, TEXT_START};
use super::rules::Outline;
use super::scanner::{ScanId, Scanner};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::{AutomatonState, Builder, Edges};
use crate::language::CharSet;
use crate::recognizer::network::{SymbolId, first_bytes};

/// Enough for a keyword and the ignored text before it.
const USUAL_STATES: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Boundary {
    /// What the text must be, for the earlier terminals to have ended where they did.
    guard: Condition,
    context: Context,
}

impl Boundary {
    pub const START: Self = Self { guard: TRUE, context: TEXT_START };
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// Where ignored text or the terminal itself may start.
    Gap(Boundary),
    Inside {
        scan: ScanId,
        guard: Condition,
        is_ignored: bool,
    },
}

pub(super) struct Terminals<'a> {
    outline: &'a Outline,
    scanner: Scanner,
    /// For each pattern, the bytes that it may start with; all of them if it may be empty.
    firsts: Vec<ByteSet>,
    /// Whether any pattern looks at the character before it.
    looks_back: bool,
    classes: FxHashMap<Letters, u32>,
}

impl<'a> Terminals<'a> {
    pub fn new(outline: &'a Outline, mut work: Work) -> Result<Self> {
        let patterns = || outline.patterns.iter();
        let program = Program::new(patterns(), &mut work)?;
        let firsts = patterns().map(|pattern| match pattern.widths().0 {
            0 => ByteSet::ALL,
            _ => first_bytes(&pattern.first()),
        });
        Ok(Self {
            outline,
            scanner: Scanner::new(program, Conditions::new(work)),
            firsts: firsts.collect(),
            looks_back: patterns().any(|pattern| pattern.looks_back()),
            classes: FxHashMap::default(),
        })
    }

    pub fn work(&self) -> Work {
        self.scanner.conditions.work
    }

    pub fn spend(&mut self, ticks: usize) -> Result<()> {
        self.scanner.conditions.work.spend_ticks(ticks)
    }

    pub fn allows_end(&self, boundary: Boundary) -> bool {
        self.scanner.conditions.holds_at_end(boundary.guard)
    }

    /// The same boundary for text that starts with one of `next_bytes`, and simpler if it can be.
    pub fn relax(&mut self, boundary: Boundary, next_bytes: &ByteSet) -> Result<Boundary> {
        Ok(Boundary { guard: self.scanner.relax(boundary.guard, next_bytes)?, ..boundary })
    }

    /// A terminal's states from a boundary on, and the boundary at which each may end it.
    pub fn automaton(
        &mut self,
        stand_in: SymbolId,
        boundary: Boundary,
        builder: &mut Builder,
    ) -> Result<(Vec<AutomatonState>, Vec<Option<Boundary>>)> {
        let mut places = Places::with_capacity(USUAL_STATES);
        places.id(Place::Gap(boundary));
        let mut states = Vec::with_capacity(USUAL_STATES);
        let mut exits = Vec::with_capacity(USUAL_STATES);
        while let Some(&place) = places.list.get(states.len()) {
            self.spend(32)?;
            let (mut state, mut exit) = (AutomatonState::default(), None);
            match place {
                Place::Gap(Boundary { guard, context }) => {
                    for pattern in
                        (0..self.outline.ignored).chain([self.outline.stand_ins[&stand_in]])
                    {
                        let guard = self.scanner.relax(guard, &self.firsts[pattern])?;
                        let is_ignored = pattern < self.outline.ignored;
                        let scan = self.scanner.start(pattern, context)?;
                        state.jumps.extend(
                            scan.map(|scan| places.id(Place::Inside { scan, guard, is_ignored })),
                        );
                    }
                }
                Place::Inside { scan, guard, is_ignored } => {
                    state.edges = self.edges(scan, guard, is_ignored, &mut places, builder)?;
                    match self.end(scan, guard)? {
                        Some(end) if is_ignored => state.jumps.push(places.id(Place::Gap(end))),
                        Some(end) => {
                            exit =
                                Some(self.relax(end, &self.outline.network.facts(stand_in).follow)?)
                        }
                        None => {}
                    }
                }
            }
            states.push(state);
            exits.push(exit);
        }
        Ok((states, exits))
    }

    fn end(&mut self, scan: ScanId, guard: Condition) -> Result<Option<Boundary>> {
        let scan = self.scanner.get(scan);
        let context = if self.looks_back { scan.context } else { TEXT_START };
        let guard = self.scanner.conditions.and(guard, scan.end)?;
        Ok((guard != FALSE).then_some(Boundary { guard, context }))
    }

    fn edges(
        &mut self,
        scan: ScanId,
        guard: Condition,
        is_ignored: bool,
        places: &mut Places,
        builder: &mut Builder,
    ) -> Result<Edges> {
        let (mut moves, mut previous) = (SmallVec::<[_; 64]>::new(), None);
        for &(letter, scan) in self.scanner.edges(scan)?.iter() {
            let guard = self.scanner.after(guard, letter)?;
            if guard != FALSE {
                // PERF: neighbouring letters mostly lead to the same place.
                let place = Place::Inside { scan, guard, is_ignored };
                let target = match previous {
                    Some((same, target)) if same == place => target,
                    _ => previous.insert((place, places.id(place))).1,
                };
                moves.push((target, letter));
            }
        }
        self.spend(2 * moves.len())?;
        moves.sort_unstable();
        let edges = moves.chunk_by(|a, b| a.0 == b.0).map(|group| {
            let letters = group.iter().map(|&(_, letter)| letter).collect();
            let class = self.classes.entry(letters).or_insert_with_key(|letters: &Letters| {
                let sets =
                    letters.iter().map(|&letter| &self.scanner.program.letters[letter as usize]);
                builder.class(CharSet::from_ranges(sets.flat_map(CharSet::ranges).copied()), false)
            });
            (*class, group[0].0)
        });
        Ok(edges.collect())
    }
}

type Letters = SmallVec<[Letter; 4]>;
type Places = crate::frontend::builder::numbering::Numbering<Place>;
