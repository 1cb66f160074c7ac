//! Free text that holds none of some strings, as an Aho-Corasick automaton.

use std::collections::BTreeMap;

use super::numbering::Numbering;
use super::part::Part;
use super::{AutomatonState, Builder, Edges};
use crate::base::error::{Error, ErrorKind, Result};
use crate::language::CharSet;

#[derive(Clone, Copy, Default)]
pub(crate) struct FreeText<'a> {
    pub excluded: &'a [&'a str],
    /// What comes next. No excluded string may start in the text and end in this, so a marker
    /// that overlaps itself still counts where it first occurs.
    pub before: &'a str,
    pub max_tokens: Option<u32>,
    pub max_characters: Option<u32>,
}

/// A prefix of some excluded string: the longest that the text ends with.
#[derive(Clone, Default)]
struct Prefix {
    /// Any other character leads to the empty prefix.
    moves: BTreeMap<char, usize>,
    /// The characters in the longest excluded string that it ends with, or 0.
    matched: usize,
}

impl Builder {
    pub fn free_text(&mut self, name: &str, text: FreeText<'_>) -> Result<Part> {
        if text.excluded.contains(&"") {
            return Err(Error::new(ErrorKind::Invalid, "a marker cannot be empty"));
        }
        if text.max_tokens == Some(0) {
            return Ok(Part::empty());
        }
        let prefixes = self.prefixes(text.excluded)?;
        let longest = text.excluded.iter().map(|excluded| excluded.len()).max().unwrap_or(0);
        let may_end = |mut prefix: usize| {
            text.before.chars().take(longest).zip(1..).all(|(character, read)| {
                prefix = prefixes[prefix].moves.get(&character).copied().unwrap_or(0);
                prefixes[prefix].matched <= read
            })
        };
        self.work.spend_ticks(prefixes.len().saturating_mul(longest.min(text.before.len())))?;
        let endings: Vec<bool> = (0..prefixes.len()).map(may_end).collect();

        let (mut places, mut states, mut size) = (Numbering::default(), Vec::new(), 0);
        places.id((0, 0));
        while let Some(&(prefix, length)) = places.list.get(states.len()) {
            let (moves, mut edges) = (&prefixes[prefix].moves, Edges::new());
            if text.max_characters != Some(length) {
                let length = length + u32::from(text.max_characters.is_some());
                let others = CharSet::from_ranges(moves.keys().map(|&c| (c, c))).complement();
                edges.push((self.class(others, false), places.id((0, length))));
                for (&character, &next) in moves.iter().filter(|m| prefixes[*m.1].matched == 0) {
                    edges.push((
                        self.class(CharSet::single(character), false),
                        places.id((next, length)),
                    ));
                }
            }
            size += 1 + edges.len();
            self.work.spend_ticks(8 * edges.len())?;
            self.reserve(size)?;
            let accepting = endings[prefix];
            states.push(AutomatonState { edges, accepting, ..AutomatonState::default() });
        }
        Ok(Part::symbol(match text.max_tokens {
            // Tokens are counted for each symbol, so this one is never shared.
            Some(limit) => self.distinct_automaton(name, &states, Some(limit))?,
            None => self.automaton(name, states)?,
        }))
    }

    fn prefixes(&mut self, excluded: &[&str]) -> Result<Vec<Prefix>> {
        self.work.spend_ticks(excluded.iter().map(|text| 16 * text.len()).sum())?;
        let mut prefixes = vec![Prefix::default()];
        for text in excluded {
            let end = text.chars().fold(0, |prefix, character| {
                let fresh = prefixes.len();
                let next = *prefixes[prefix].moves.entry(character).or_insert(fresh);
                prefixes.resize_with(fresh.max(next + 1), Prefix::default);
                next
            });
            prefixes[end].matched = text.chars().count();
        }
        // Breadth first, each prefix with its longest proper suffix that is a prefix too.
        let mut pending: std::collections::VecDeque<_> =
            prefixes[0].moves.values().map(|&prefix| (prefix, 0)).collect();
        while let Some((prefix, suffix)) = pending.pop_front() {
            let Prefix { mut moves, matched } = prefixes[suffix].clone();
            for (&character, &longer) in &prefixes[prefix].moves {
                pending.push_back((longer, moves.insert(character, longer).unwrap_or(0)));
            }
            self.work.spend_ticks(8 * moves.len())?;
            prefixes[prefix] = Prefix { moves, matched: matched.max(prefixes[prefix].matched) };
        }
        Ok(prefixes)
    }
}
