//! Which spans of a source pass a string's other keywords: for each start, the ends that it may have.
//!
//! Under `"pattern": "^[A-Z]", "maxLength": 8`, in `Ada met Tom here`, the start at `Ada` may end
//! after `Ada` or `met`, the one at `Tom` after `Tom` or `here`, and the others nowhere.

use std::sync::Arc;

use super::source::Boundary;
use super::{QuoteSource, Quotes};
use crate::Limits;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::automaton::Window;
use crate::language::lexeme::Lexeme;

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub offset: u32,
    pub last_end: u32,
    /// The index of the first of its [`Ends`]. They go on until the one that has `last_end`.
    first_ends: u32,
}

/// Two of the source's ends, as offsets, and all those between them.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    first: u32,
    last: u32,
}

impl Quotes {
    /// The spans whose text `filter` accepts.
    pub(super) fn new(
        source: Arc<QuoteSource>,
        filter: &Lexeme,
        limits: &Limits,
        work: &mut Work,
    ) -> Result<Self> {
        let steps = source.ends.array_windows().map(|[before, end]| end.offset - before.offset);
        let mut longest_gap = steps.max().unwrap_or(0);
        let (mut starts, mut ends) = (Vec::with_capacity(source.starts.len()), Vec::<Ends>::new());
        let mut later_ends = &source.ends[..];
        for &start in &source.starts {
            while later_ends.first().is_some_and(|end| end.offset <= start.offset) {
                later_ends = &later_ends[1..];
            }
            let (first_ends, mut last_end) = (ends.len(), start.offset);
            let read = find_ends(&source.text, start, later_ends, filter, &mut ends)?;
            work.spend_ticks(read).map_err(|_| too_slow())?;
            for found in &ends[first_ends..] {
                longest_gap = longest_gap.max(found.first - last_end);
                last_end = found.last;
            }
            starts.push(Start { offset: start.offset, last_end, first_ends: first_ends as u32 });
        }
        let sorted = source.sorted_starts.iter().map(|&index| starts[index as usize]);
        Ok(Self {
            starts: sorted.filter(|start| start.last_end > start.offset).collect(),
            ends,
            allows_empty: filter.is_accepting(filter.start()),
            longest_gap: longest_gap as usize,
            limits: *limits,
            cache: Default::default(),
            source,
        })
    }

    /// The first of a start's stretches of ends that reaches `offset`.
    fn ends_from(&self, start: &Start, offset: u32) -> Option<&Ends> {
        let mut own = self.ends[start.first_ends as usize..].iter();
        (offset <= start.last_end).then(|| own.find(|ends| ends.last >= offset)).flatten()
    }

    /// Whether the `length` bytes from `start` are a quote.
    pub(super) fn ends_after(&self, start: &Start, length: u32) -> bool {
        let offset = start.offset + length;
        self.ends_from(start, offset).is_some_and(|ends| ends.first <= offset)
            && self.source.is_end(offset)
    }

    /// Where the shortest quote from `start` ends that has at least `length` bytes.
    pub(super) fn next_end(&self, start: &Start, length: u32) -> Option<u32> {
        let offset = start.offset + length;
        self.source.next_end(offset.max(self.ends_from(start, offset)?.first))
    }
}

/// Appends those of `candidates` that make an accepted text from `start`. Returns how many
/// characters it had to read.
fn find_ends(
    text: &str,
    start: Boundary,
    candidates: &[Boundary],
    filter: &Lexeme,
    found: &mut Vec<Ends>,
) -> Result<usize> {
    if filter.takes_any_text(filter.start(), 0) {
        found.extend(within_length(start, candidates, filter.window));
        return Ok(0);
    }
    let known = found.len();
    filter.query(filter.start(), |view, mut at, work| {
        found.truncate(known);
        let (mut candidates, mut follows_found, mut read) = (candidates, false, 0);
        for (index, character) in text[start.offset as usize..].char_indices() {
            let Some(next) = view.advance(at, character, work)? else { break };
            (at, read) = (next, read + 1);
            // Once the pattern has been met for good, only the length is left to matter.
            if at.takes_any_text(view.window, 0) {
                found.extend(within_length(start, candidates, view.window));
                break;
            }
            let offset = start.offset + (index + character.len_utf8()) as u32;
            if candidates.first().is_none_or(|end| end.offset != offset) {
                continue;
            }
            candidates = &candidates[1..];
            let is_accepted = view.is_accepting(at);
            match found.last_mut() {
                Some(ends) if is_accepted && follows_found => ends.last = offset,
                _ => found.extend(is_accepted.then_some(Ends { first: offset, last: offset })),
            }
            follows_found = is_accepted;
        }
        Ok(read)
    })
}

fn within_length(start: Boundary, candidates: &[Boundary], window: Window) -> Option<Ends> {
    let length = |end: &Boundary| end.characters - start.characters;
    let long_enough = &candidates[super::leading(candidates, |end| length(end) < window.min)..];
    let fitting = match long_enough.last() {
        Some(last) if length(last) <= window.max => long_enough,
        _ => &long_enough[..super::leading(long_enough, |end| length(end) <= window.max)],
    };
    Some(Ends { first: fitting.first()?.offset, last: fitting.last()?.offset })
}

fn too_slow() -> Error {
    Error::new(ErrorKind::Limit, "trying this pattern on each span of the source takes too long")
        .with_help("add a `maxLength`, anchor the pattern, or raise the `compile_work` limit")
}
