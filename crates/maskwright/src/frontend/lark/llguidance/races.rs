//! Patterns that read the same text side by side, as one automaton that is built as it is used.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dfa::State;
use super::terminals::{Manner, Pattern, PatternId};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::lark::alphabet::{Alphabet, Letter};

pub(super) type RaceId = u32;

/// A pattern that can still match, in one of its states.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Runner {
    pattern: PatternId,
    state: u32,
}

/// How some patterns that start together affect each other.
#[derive(Default)]
pub(super) struct Rivalry {
    /// For each pattern, in ascending order, those that can take a text away from it. `NAME` is a
    /// rival of `"if"`, which cannot end before the `f` of `iffy`; `"if"` is no rival of `NAME`.
    rivals: FxHashMap<PatternId, Vec<PatternId>>,
    /// The patterns that have a text in common with another.
    pub tied: BTreeSet<PatternId>,
    /// Each set of patterns that are all the winners of some text.
    pub outcomes: BTreeSet<Vec<PatternId>>,
}

impl Rivalry {
    pub fn rivals(&self, pattern: PatternId) -> &[PatternId] {
        self.rivals.get(&pattern).map_or(&[], Vec::as_slice)
    }
}

pub(super) struct Races<'a> {
    patterns: &'a [Pattern],
    pub alphabet: Alphabet,
    pub work: Work,
    /// The runners of each, in ascending order.
    races: Numbering<Rc<[Runner]>>,
    edges: FxHashMap<RaceId, Rc<[(Letter, RaceId)]>>,
    rivalries: FxHashMap<RaceId, Rc<Rivalry>>,
}

impl<'a> Races<'a> {
    pub fn new(patterns: &'a [Pattern], alphabet: Alphabet, work: Work) -> Self {
        let (edges, rivalries) = (FxHashMap::default(), FxHashMap::default());
        Self { patterns, alphabet, work, races: Numbering::default(), edges, rivalries }
    }

    pub fn start(&mut self, patterns: impl Iterator<Item = PatternId>) -> RaceId {
        let start = |pattern| Runner { pattern, state: self.patterns[pattern as usize].dfa.start };
        let mut runners = Vec::from_iter(patterns.map(start));
        self.work.charge_ticks(runners.len());
        runners.sort_unstable();
        runners.dedup();
        self.races.id(runners.into())
    }

    fn runners(&self, race: RaceId) -> &[Runner] {
        &self.races.list[race as usize]
    }

    fn state(&self, runner: Runner) -> &'a State {
        self.patterns[runner.pattern as usize].dfa.state(runner.state)
    }

    fn manner(&self, pattern: PatternId) -> Manner {
        self.patterns[pattern as usize].manner
    }

    pub fn is_running(&self, race: RaceId, pattern: PatternId) -> bool {
        self.runners(race).binary_search_by_key(&pattern, |runner| runner.pattern).is_ok()
    }

    /// The patterns that match the text so far.
    fn matches(&self, race: RaceId) -> impl Iterator<Item = PatternId> {
        let runners = self.runners(race).iter();
        runners.filter(|&&runner| self.state(runner).is_accepting).map(|runner| runner.pattern)
    }

    /// Which manner of pattern takes the text if the race ends here.
    fn winning_manner(&self, race: RaceId) -> Manner {
        let has_match = |&manner: &Manner| self.matches(race).any(|p| self.manner(p) == manner);
        [Manner::Lazy, Manner::Ignored].into_iter().find(has_match).unwrap_or(Manner::Greedy)
    }

    /// Whether the pattern takes the text if the race ends here. Several may.
    pub fn wins(&self, race: RaceId, pattern: PatternId) -> bool {
        self.matches(race).any(|matched| matched == pattern)
            && self.manner(pattern) == self.winning_manner(race)
    }

    /// The letters that some pattern takes, in ascending order. A lazy match leaves none.
    pub fn edges(&mut self, race: RaceId) -> Result<Rc<[(Letter, RaceId)]>> {
        if let Some(known) = self.edges.get(&race) {
            return Ok(known.clone());
        }
        let mut moves = Vec::new();
        if self.winning_manner(race) != Manner::Lazy {
            for runner in self.races.list[race as usize].clone().iter() {
                for &(class, state) in &self.state(*runner).edges {
                    let letters = self.alphabet.members(class);
                    self.work.spend_ticks(2 + 2 * letters.len())?;
                    moves.extend(
                        letters.iter().map(|&letter| (letter, Runner { state, ..*runner })),
                    );
                }
            }
        }
        moves.sort_unstable();
        let mut edges = Vec::<(Letter, RaceId)>::new();
        for group in moves.chunk_by(|a, b| a.0 == b.0) {
            let runners = || group.iter().map(|(_, runner)| runner);
            // PERF: neighbouring letters mostly move the same runners.
            let same = edges.last().map(|edge| edge.1).filter(|&r| runners().eq(self.runners(r)));
            let target = same.unwrap_or_else(|| self.races.id(runners().copied().collect()));
            edges.push((group[0].0, target));
        }
        Ok(self.edges.entry(race).or_insert(edges.into()).clone())
    }

    pub fn rivalry(&mut self, start: RaceId) -> Result<Rc<Rivalry>> {
        if let Some(known) = self.rivalries.get(&start) {
            return Ok(known.clone());
        }
        let (mut rivalry, mut pairs) = (Rivalry::default(), FxHashSet::default());
        let (mut pending, mut seen) = (vec![start], FxHashSet::default());
        while let Some(race) = pending.pop() {
            if let [only] = self.runners(race) {
                // With nothing in its way, it wins sooner or later.
                rivalry.outcomes.insert(vec![only.pattern]);
                continue;
            } else if !seen.insert(race) {
                continue;
            }
            let mut targets = Vec::from_iter(self.edges(race)?.iter().map(|edge| edge.1));
            self.work.spend_ticks(4 + targets.len() + self.runners(race).len())?;
            targets.sort_unstable();
            targets.dedup();
            self.find_rivals(race, &targets, &mut pairs)?;
            let manner = self.winning_manner(race);
            let winners = Vec::from_iter(self.matches(race).filter(|&p| self.manner(p) == manner));
            rivalry.tied.extend(winners.iter().filter(|_| winners.len() > 1));
            rivalry.outcomes.extend((!winners.is_empty()).then_some(winners));
            pending.extend(targets);
        }
        for (pattern, rival) in pairs {
            rivalry.rivals.entry(pattern).or_default().push(rival);
        }
        rivalry.rivals.values_mut().for_each(|rivals| rivals.sort_unstable());
        Ok(self.rivalries.entry(start).or_insert(rivalry.into()).clone())
    }

    /// Adds each pattern that loses something at this point, with a rival that it loses it to.
    fn find_rivals(
        &mut self,
        race: RaceId,
        targets: &[RaceId],
        pairs: &mut FxHashSet<(PatternId, PatternId)>,
    ) -> Result<()> {
        let manner = self.winning_manner(race);
        let (winners, beaten): (Vec<_>, Vec<_>) =
            self.matches(race).partition(|&pattern| self.manner(pattern) == manner);
        let mut work = self.work;
        let mut add = |pattern: PatternId, rival: PatternId| {
            pairs.insert((pattern, rival));
            work.spend_ticks(2)
        };
        let Some(&first_winner) = winners.first() else { return Ok(()) };
        if manner == Manner::Lazy {
            // It cuts short all that have not matched lazily too.
            for runner in self.runners(race).iter().filter(|r| !winners.contains(&r.pattern)) {
                add(runner.pattern, first_winner)?;
            }
        }
        beaten.iter().try_for_each(|&pattern| add(pattern, first_winner))?;
        // A match cannot end before a letter that another pattern takes.
        for &winner in &winners {
            for &target in targets.iter().filter(|&&target| !self.is_running(target, winner)) {
                self.runners(target).iter().try_for_each(|runner| add(winner, runner.pattern))?;
            }
        }
        self.work = work;
        Ok(())
    }
}
