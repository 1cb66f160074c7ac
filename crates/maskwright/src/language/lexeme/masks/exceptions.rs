//! Makes the mask of a state that takes nearly any text, by finding the few tokens that it refuses.
//!
//! Shapes cannot help where some lower-case words are refused and others are not, as under `[^e]*`
//! or "does not contain `ing`". But a token can only die at a few pairs of characters: under the
//! second, at `ng`. So this starts from every token and looks those pairs up. The characters before
//! a pair mostly decide: `ing` is dead and `ong` is not. The tokens still in doubt are read.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cache::BlockKey;
use super::explorer::{Explorer, Live, States};
use super::pairs::{SYMBOLS, Symbol, TOKEN_START};
use super::shape::{self, Characters, LOWER};
use super::tables::{Tables, contains, remove};
use crate::base::error::Result;
use crate::base::work::announce_slow_work;
use crate::language::automaton::{OrdinarySet, StateId, UNBOUNDED};
use crate::language::lexeme::{Decoded, Decoder, Encoding};
use crate::{TokenId, Vocabulary};

/// A state that takes fewer of the 26 lower-case letters prunes a walk well.
const FEWEST_LETTERS: u32 = 20;

/// Words longer than this are few, so it costs little to walk them.
const COMMON_WORD_LENGTH: u32 = 10;

/// Past any of these a walk is as quick. The last two are for each word of a mask.
const MOST_STATES: usize = 512;
const MOST_PLACES: usize = 48;
const MOST_READ_TOKENS: usize = 4;

/// Which next characters leave a text live, over some set of states that it may be in.
#[derive(Clone, Copy)]
struct Outlook {
    surely: Characters,
    possibly: Characters,
}

/// What becomes of a text at one of its characters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Live,
    Dead,
    InDoubt,
}

impl Outlook {
    /// Over no states. The text is dead already, and an earlier pair says so.
    const VACUOUS: Self = Self { surely: Characters::ALL, possibly: Characters::NONE };

    fn fate(self, symbol: Symbol) -> Fate {
        match (self.possibly.has(symbol), self.surely.has(symbol)) {
            (_, true) => Fate::Live,
            (false, _) => Fate::Dead,
            (true, false) => Fate::InDoubt,
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            surely: self.surely.intersection(other.surely),
            possibly: self.possibly.union(other.possibly),
        }
    }
}

/// A state that some token may reach, with its live edges. Targets are indices among these.
struct Reached {
    edges: SmallVec<[(Characters, usize); 4]>,
    outlook: Outlook,
}

/// The tokens of [`shape::in_blocks`] that are live from `origin`, if this method suits the state.
pub(super) fn live_tokens(
    explorer: &mut Explorer<'_>,
    vocabulary: &Vocabulary,
    origin: StateId,
    encoding: Encoding,
) -> Result<Option<Vec<u32>>> {
    if explorer.window.max != UNBOUNDED || !splits_words(explorer, origin)? {
        return Ok(None);
    }
    announce_slow_work();
    let (tables, longest) = (Tables::of(vocabulary), vocabulary.longest_token() as u32);
    let Some((ids, states)) = explore(explorer, origin, longest)? else { return Ok(None) };
    let start = states[0].outlook;
    if start.surely.ordinary != start.possibly.ordinary {
        return Ok(None);
    }
    let first = start.surely.intersection(Characters::with_ordinary(encoding.verbatim()));
    let key =
        BlockKey { first, shapes: shape::in_blocks(encoding), ordinary_set: OrdinarySet::All };
    let mut words = tables.block(vocabulary.trie(), &key).to_vec();
    let Some(doubtful) = deny_dead_pairs(tables, &states, &mut words) else { return Ok(None) };
    for token in doubtful {
        if contains(&words, token)
            && !reads(explorer, origin, vocabulary.text(token).unwrap_or_default())?
        {
            remove(&mut words, token);
        }
    }
    for id in ids {
        explorer.note(id, 1, longest)?;
    }
    Ok(Some(words))
}

/// Whether the state takes most words, with a space before them or not, but refuses some.
fn splits_words(explorer: &mut Explorer<'_>, origin: StateId) -> Result<bool> {
    let taken = explorer.row(origin)?.edges().iter().fold(0, |all, edge| all | edge.ascii);
    if (taken & LOWER).count_ones() < FEWEST_LETTERS || taken >> b' ' & 1 == 0 {
        return Ok(false);
    }
    let (mut from, mut to) = (States::from_slice(&[origin]), States::new());
    for length in 1..=COMMON_WORD_LENGTH {
        match explorer.follow(&from, Characters::of(LOWER), length, &mut to)? {
            Live::Some => return Ok(true),
            Live::All if !to.iter().all(|id| from.contains(id)) => {
                std::mem::swap(&mut from, &mut to)
            }
            _ => break,
        }
    }
    Ok(false)
}

/// The live states within `longest` characters of `origin`, which comes first. `None` if they are
/// too many, or if a minimum length makes one live only in longer tokens.
fn explore(
    explorer: &mut Explorer<'_>,
    origin: StateId,
    longest: u32,
) -> Result<Option<(Vec<StateId>, Vec<Reached>)>> {
    let (mut ids, mut depths, mut states) = (vec![origin], vec![0], Vec::new());
    let mut indices = FxHashMap::from_iter([(origin, 0)]);
    while let Some(&id) = ids.get(states.len()) {
        let depth = depths[states.len()];
        if depth == longest {
            // No token goes on from here.
            states.push(Reached { edges: SmallVec::new(), outlook: Outlook::VACUOUS });
            continue;
        }
        let row = explorer.row(id)?;
        let (mut edges, mut possibly) = (SmallVec::new(), Characters::NONE);
        let mut takes_all_ordinary = *row.ordinary_set() == OrdinarySet::All;
        for edge in row.edges() {
            if !explorer.is_live(edge, 1)? {
                if explorer.is_live(edge, UNBOUNDED)? {
                    return Ok(None);
                }
                takes_all_ordinary &= !edge.ordinary;
                continue;
            }
            let target = *indices.entry(edge.target).or_insert_with(|| {
                ids.push(edge.target);
                depths.push(depth + 1);
                ids.len() - 1
            });
            possibly = possibly.union(Characters::taking(edge));
            edges.push((Characters::taking(edge), target));
        }
        if ids.len() > MOST_STATES {
            return Ok(None);
        }
        let surely = Characters { ordinary: takes_all_ordinary, ..possibly };
        states.push(Reached { edges, outlook: Outlook { surely, possibly } });
    }
    Ok(Some((ids, states)))
}

/// Denies the tokens that a pair and the symbols before it prove dead, and returns those in doubt.
/// `None` if there would be too many to look at.
fn deny_dead_pairs(tables: &Tables, states: &[Reached], words: &mut [u32]) -> Option<Vec<TokenId>> {
    let after = states_after_each_symbol(states);
    // The outlook just after some symbols, wherever in a token they stand.
    let outlook_after = |symbols: &[Symbol]| {
        let mut ids = after[usize::from(symbols[0])].clone();
        for &symbol in &symbols[1..] {
            let edges = ids.iter().flat_map(|&id| &states[id].edges);
            ids =
                edges.filter(|(characters, _)| characters.has(symbol)).map(|&(_, id)| id).collect();
        }
        ids.iter().fold(Outlook::VACUOUS, |all, &id| all.or(states[id].outlook))
    };
    let outlooks = Vec::from_iter((0..SYMBOLS as Symbol).map(|symbol| outlook_after(&[symbol])));
    let risky = |first: Symbol| outlooks[usize::from(first)].surely.complement().symbols();

    let pairs =
        || (0..SYMBOLS as Symbol).flat_map(|first| risky(first).map(move |second| (first, second)));
    let places: usize =
        pairs().map(|(first, second)| tables.pairs.places(first, second).len()).sum();
    if places > MOST_PLACES * tables.mask_words {
        return None;
    }

    let mut doubtful = Vec::new();
    for (first, second) in pairs() {
        let places = tables.pairs.places(first, second);
        if places.len() == 0 || outlooks[usize::from(first)].fate(second) == Fate::Dead {
            places.for_each(|(token, _)| remove(words, token));
            continue;
        }
        // The pair's fate after one more symbol, and after two, worked out as tokens need it.
        let (mut after_one, mut after_two) = ([None; SYMBOLS + 1], FxHashMap::default());
        for (token, [earlier, previous]) in places {
            let mut fate = *after_one[usize::from(previous)]
                .get_or_insert_with(|| outlook_after(&[previous, first]).fate(second));
            if fate == Fate::InDoubt && previous != TOKEN_START {
                fate = *after_two
                    .entry([earlier, previous])
                    .or_insert_with(|| outlook_after(&[earlier, previous, first]).fate(second));
            }
            match fate {
                Fate::Live => {}
                Fate::Dead => remove(words, token),
                Fate::InDoubt => doubtful.push(token),
            }
        }
    }
    (doubtful.len() <= MOST_READ_TOKENS * tables.mask_words).then_some(doubtful)
}

/// For each symbol, the states that a text may be in just after it.
fn states_after_each_symbol(states: &[Reached]) -> Vec<SmallVec<[usize; 4]>> {
    let mut entered_by = vec![Characters::NONE; states.len()];
    for &(characters, target) in states.iter().flat_map(|state| &state.edges) {
        entered_by[target] = entered_by[target].union(characters);
    }
    let mut after = vec![SmallVec::new(); SYMBOLS + 1];
    for (id, characters) in entered_by.into_iter().enumerate() {
        characters.symbols().for_each(|symbol| after[usize::from(symbol)].push(id));
    }
    after[usize::from(TOKEN_START)].push(0);
    after
}

/// Whether a text without escapes is live from `origin`.
fn reads(explorer: &mut Explorer<'_>, origin: StateId, text: &[u8]) -> Result<bool> {
    let (mut id, mut decoder) = (origin, Decoder::default());
    for &byte in text {
        if let Decoded::Char(character) = decoder.push(Encoding::Utf8, byte) {
            match explorer.row(id)?.edge(character) {
                Some(edge) if explorer.is_live(edge, 1)? => id = edge.target,
                _ => return Ok(false),
            }
        }
    }
    if decoder.is_idle() {
        return Ok(true);
    }
    let row = explorer.row(id)?;
    explorer.can_finish(row, decoder, 1)
}
