//! `%regex` with substrings: any run of neighbouring chunks of a text.

use std::collections::BTreeMap;

use super::dfa::State;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::numbering::Numbering;
use crate::frontend::lark::alphabet::Classes;
use crate::language::{CharSet, Expr};

/// A text cut wherever it passes between word characters, whitespace and anything else.
pub(in crate::frontend::lark) fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let kind = |c: char| (c.is_whitespace(), c.is_alphanumeric() || c == '_');
    std::iter::from_fn(move || {
        let first = kind(text.chars().next()?);
        let word;
        (word, text) = text.split_at(text.find(|c| kind(c) != first).unwrap_or(text.len()));
        Some(word)
    })
}

/// The states of an automaton for every run of the chunks. PERF: it takes time in proportion to the
/// text, where determinising [`expr`] runs out of work at a few thousand words.
pub(super) fn states(
    chunks: &[String],
    classes: &mut Classes,
    work: &mut Work,
) -> Result<Vec<State>> {
    let by_chunk = suffix_automaton(chunks);
    // A place is each chunk that may be under way: what is left of it, and where it leads.
    let (mut places, mut states) = (Numbering::<Vec<(&str, usize)>>::default(), Vec::new());
    places.id(vec![("", 0)]);
    while let Some(place) = places.list.get(states.len()) {
        let (mut moves, mut state) = (BTreeMap::<char, Vec<_>>::new(), State::default());
        let ended = || place.iter().filter(|(rest, _)| rest.is_empty());
        state.is_accepting = ended().next().is_some();
        let starting = ended().flat_map(|&(_, target)| &by_chunk[target]);
        for (rest, target) in
            starting.map(|(&chunk, &target)| (chunk, target)).chain(place.iter().copied())
        {
            work.spend_ticks(4)?;
            let mut characters = rest.chars();
            if let Some(first) = characters.next() {
                moves.entry(first).or_default().push((characters.as_str(), target));
            }
        }
        for (character, mut next) in moves {
            // Hashing a place reads its chunks.
            work.spend_ticks(8 + next.iter().map(|(rest, _)| rest.len() / 32).sum::<usize>())?;
            next.sort_unstable();
            next.dedup();
            state.edges.push((classes.id(&CharSet::single(character), work)?, places.id(next)));
        }
        states.push(state);
    }
    Ok(states)
}

/// The edges of the smallest automaton in which the paths from state 0 are the runs of the chunks
/// (Blumer et al., 1985). A state stands for the runs that end at the same places in the text.
fn suffix_automaton(chunks: &[String]) -> Vec<BTreeMap<&str, usize>> {
    struct Suffixes {
        /// How many chunks the state's longest run has.
        longest: usize,
        /// The state of its longest suffix that also ends somewhere else.
        shorter: Option<usize>,
    }
    let mut edges = vec![BTreeMap::new()];
    let (mut suffixes, mut whole) = (vec![Suffixes { longest: 0, shorter: None }], 0);
    for chunk in chunks.iter().map(String::as_str).filter(|chunk| !chunk.is_empty()) {
        let (mut suffix, new) = (Some(whole), edges.len());
        suffixes.push(Suffixes { longest: suffixes[whole].longest + 1, shorter: Some(0) });
        edges.push(BTreeMap::new());
        whole = new;
        // Each suffix that this chunk has never followed now leads to the new end of the text.
        while let Some(state) = suffix.filter(|&state| !edges[state].contains_key(chunk)) {
            edges[state].insert(chunk, new);
            suffix = suffixes[state].shorter;
        }
        let Some(seen) = suffix else { continue };
        let (target, longest) = (edges[seen][chunk], suffixes[seen].longest + 1);
        if suffixes[target].longest == longest {
            suffixes[new].shorter = Some(target);
            continue;
        }
        // Only the shorter runs of the target end here too, so they get a state of their own.
        let split = edges.len();
        edges.push(edges[target].clone());
        suffixes.push(Suffixes { longest, shorter: suffixes[target].shorter });
        (suffixes[target].shorter, suffixes[new].shorter) = (Some(split), Some(split));
        while let Some(state) = suffix.filter(|&state| edges[state].get(chunk) == Some(&target)) {
            edges[state].insert(chunk, split);
            suffix = suffixes[state].shorter;
        }
    }
    edges
}

/// Every run of the chunks, the empty one included, for a terminal that has more in it.
pub(super) fn expr(chunks: &[String]) -> Expr {
    Runs::of(chunks).any
}

/// The runs of some chunks. Halving the chunks keeps the expressions shallow, where a chain such
/// as `a(b(c)?)?` would be as deep as the text is long.
struct Runs {
    whole: Expr,
    prefixes: Expr,
    suffixes: Expr,
    any: Expr,
}

impl Runs {
    fn of(chunks: &[String]) -> Self {
        if chunks.len() <= 1 {
            let whole = Expr::literal(&chunks.concat());
            let any = Expr::repeat(whole.clone(), 0, Some(1));
            return Self { whole, prefixes: any.clone(), suffixes: any.clone(), any };
        }
        let (left, right) = chunks.split_at(chunks.len() / 2);
        let (left, right) = (Self::of(left), Self::of(right));
        let join = |first: &Expr, second: &Expr| Expr::concat([first.clone(), second.clone()]);
        Self {
            whole: join(&left.whole, &right.whole),
            any: Expr::or([left.any, right.any, join(&left.suffixes, &right.prefixes)]),
            prefixes: Expr::or([left.prefixes, join(&left.whole, &right.prefixes)]),
            suffixes: Expr::or([right.suffixes, join(&left.suffixes, &right.whole)]),
        }
    }
}
