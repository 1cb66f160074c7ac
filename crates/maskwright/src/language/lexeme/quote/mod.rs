//! A lexeme whose texts are verbatim spans of a source: the strings under `x-quote`.
//!
//! The places where a quote may start are sorted by the text that follows them, so those that match
//! what has been written are a range. Each character narrows it:
//!
//! ```text
//! source: to be or not to be       written:  ""   "to"  "to be o"
//!   be                                       *
//!   be or not to be                          *
//!   not to be                                *
//!   or not to be                             *
//!   to be                                    *     *
//!   to be or not to be                       *     *      *
//! ```
//!
//! A pattern or a length is applied once, while compiling: each start keeps the ends that make a
//! text which passes. A state is live while some start in its range has an end ahead.

mod masks;
mod source;
mod spans;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::source::QuoteSource;
use self::spans::{Ends, Start};
use super::view::Position;
use super::{Decoded, Decoder, Encoding, Lexeme, LexemeState};
use crate::Limits;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::automaton::StateId;

pub(crate) struct Quotes {
    source: Arc<QuoteSource>,
    /// Only those that have an end, in the order of the texts that follow them.
    starts: Vec<Start>,
    /// Each start's, one after another.
    ends: Vec<Ends>,
    /// The empty string stands for "nothing to quote", unless a pattern or a length forbids it.
    allows_empty: bool,
    /// The most bytes of the source from a live place to the next end.
    longest_gap: usize,
    limits: Limits,
    cache: masks::Cache,
}

/// Where the text so far occurs in the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Occurrences {
    /// A range of `starts`. Its first has an end ahead, and its others may not.
    first: u32,
    past_last: u32,
    /// The bytes of the finished characters, as the source has them.
    length: u32,
    decoder: Decoder,
}

impl Occurrences {
    fn range(self) -> Range<usize> {
        self.first as usize..self.past_last as usize
    }

    /// PERF: a quote borrows the fields of an automaton's position, so that no other string's state
    /// grows. The id is never that of free text, for which callers take short cuts.
    pub fn state(self) -> LexemeState {
        let id = StateId::new(self.first + 1);
        LexemeState {
            position: Position { id, count: self.length, decoder: self.decoder },
            saved: None,
        }
    }
}

impl Lexeme {
    /// The texts of this lexeme that are quotes of `source`. `None` if there is none.
    pub fn quoting(
        self,
        source: Arc<QuoteSource>,
        limits: &Limits,
        work: &mut Work,
    ) -> Result<Option<Self>> {
        let quotes = Quotes::new(source, &self, limits, work)?;
        let has_text = quotes.allows_empty || !quotes.starts.is_empty();
        let start = Occurrences { first: 0, past_last: 0, length: 0, decoder: Decoder::default() };
        Ok(has_text.then(|| Self { start: start.state(), quotes: Some(Arc::new(quotes)), ..self }))
    }

    /// If this is a quote that may end here, the source and the first bytes of it that were quoted.
    pub fn quoted_span(&self, state: &LexemeState) -> Option<(&str, Range<usize>)> {
        let (quotes, at) = self.as_quote(state)?;
        let whole = quotes.starts[at.range()].iter().filter(|it| quotes.ends_after(it, at.length));
        let offset = whole.map(|start| start.offset as usize).min()?;
        Some((&quotes.source.text, offset..offset + at.length as usize))
    }
}

impl Quotes {
    pub(super) fn occurrences(&self, state: &LexemeState) -> Occurrences {
        let Position { id, count: length, decoder } = state.position;
        let first = id.index() - 1;
        let written = |start: &Start| self.bytes_from(start, 0).get(..length as usize);
        let candidates = &self.starts[first as usize..];
        let count = leading(candidates, |start| written(start) == written(&candidates[0]));
        Occurrences { first, past_last: first + count as u32, length, decoder }
    }

    fn bytes_from(&self, start: &Start, length: u32) -> &[u8] {
        &self.source.text.as_bytes()[(start.offset + length) as usize..]
    }

    #[inline]
    fn byte_after(&self, start: &Start, length: u32) -> Option<u8> {
        self.source.text.as_bytes().get((start.offset + length) as usize).copied()
    }

    #[inline]
    fn character_after(&self, start: &Start, length: u32) -> Option<char> {
        self.source.text[(start.offset + length) as usize..].chars().next()
    }

    /// The occurrences grouped by the character that follows, from `least` upwards.
    fn groups(
        &self,
        at: Occurrences,
        least: Option<char>,
    ) -> impl Iterator<Item = (Option<char>, Range<usize>)> {
        let next = move |start: &Start| self.character_after(start, at.length);
        let Range { mut start, end } = at.range();
        if least.is_some() {
            start += self.starts[start..end].partition_point(|start| next(start) < least);
        }
        std::iter::from_fn(move || {
            let rest = &self.starts[start..end];
            let character = next(rest.first()?);
            let group = start..start + leading(rest, |start| next(start) == character);
            start = group.end;
            Some((character, group))
        })
    }

    /// The live states after each next character from `low` to `high`.
    fn branches(
        &self,
        at: Occurrences,
        (low, high): (u32, u32),
    ) -> impl Iterator<Item = (char, Occurrences)> {
        let groups = self.groups(at, char::from_u32(low).or(Some('\0')));
        let wanted = groups.map_while(move |(next, group)| {
            Some((next.filter(|&next| next as u32 <= high)?, group))
        });
        wanted.filter_map(move |(character, group)| {
            Some((character, self.live(group, at.length + character.len_utf8() as u32)?))
        })
    }

    /// The state for a group of starts that share their first `length` bytes, if one has an end ahead.
    #[inline]
    fn live(&self, mut group: Range<usize>, length: u32) -> Option<Occurrences> {
        let past_last = group.end as u32;
        let is_live = |start: &Start| start.last_end - start.offset >= length;
        let first = group.find(|&index| is_live(&self.starts[index]))? as u32;
        Some(Occurrences { first, past_last, length, decoder: Decoder::default() })
    }

    /// The branches that the character in progress may still take.
    fn possible_branches(&self, at: Occurrences) -> impl Iterator<Item = (char, Occurrences)> {
        let spans = at.decoder.candidates().into_iter().filter(|span| span.0 <= span.1);
        spans.flat_map(move |span| self.branches(at, span))
    }

    fn advance(&self, at: Occurrences, character: char) -> Option<Occurrences> {
        self.branches(at, (character as u32, character as u32)).next().map(|(_, next)| next)
    }

    pub(super) fn step(&self, mut at: Occurrences, byte: u8) -> Option<Occurrences> {
        match at.decoder.push(Encoding::JsonString, byte) {
            Decoded::Invalid => None,
            Decoded::Char(character) => self.advance(at, character),
            Decoded::Pending => self.possible_branches(at).next().map(|_| at),
        }
    }

    pub(super) fn is_accepting(&self, at: Occurrences) -> bool {
        // Whether a quote may end depends only on its text and the character after it, so one
        // occurrence answers for each group.
        let ends =
            |(_, group): (_, Range<usize>)| self.ends_after(&self.starts[group.start], at.length);
        at.decoder.is_idle()
            && if at.length == 0 { self.allows_empty } else { self.groups(at, None).any(ends) }
    }

    /// A superset of the bytes that [`Quotes::step`] takes.
    pub(super) fn next_bytes(&self, at: Occurrences) -> ByteSet {
        if !at.decoder.is_idle() {
            return at.decoder.next_bytes();
        }
        // Any character can be written as an escape.
        let mut bytes = ByteSet::of(b"\\");
        for (_, group) in self.groups(at, Some('\0')) {
            bytes.insert(self.bytes_from(&self.starts[group.start], at.length)[0]);
        }
        bytes
    }

    pub(super) fn matches(&self, start: Occurrences, text: &str) -> bool {
        let end = text.chars().try_fold(start, |at, next| self.advance(at, next));
        end.is_some_and(|end| self.is_accepting(end))
    }

    /// Appends the shortest rest of a quote, from a state that is not accepting.
    pub(super) fn ending(&self, at: Occurrences, out: &mut Vec<u8>) {
        let rest = |start: &Start| {
            let may_follow = at.decoder.may_become(self.character_after(start, at.length)?);
            let end = self.next_end(start, at.length + 1).filter(|_| may_follow)?;
            Some(&self.source.text[(start.offset + at.length) as usize..end as usize])
        };
        let shortest = self.starts[at.range()].iter().filter_map(rest).min_by_key(|it| it.len());
        let mut decoder = at.decoder;
        for character in shortest.unwrap_or_default().chars() {
            out.extend(std::mem::take(&mut decoder).spelling(Encoding::JsonString, character));
        }
    }

    /// The most bytes in an ending, apart from those that finish a pending character.
    pub(super) fn longest_ending(&self) -> usize {
        self.longest_gap * self.source.widest_spelling
    }

    /// How many distinct texts finish from here, or `cap` if there are more.
    pub(super) fn completions(&self, at: Occurrences, cap: u64) -> Result<u64> {
        let work = &mut Work::for_step(&self.limits);
        let (mut pending, mut finished) = (vec![at], 0);
        while let Some(at) = pending.pop() {
            finished += u64::from(self.is_accepting(at));
            let before = pending.len();
            pending.extend(self.possible_branches(at).map(|(_, next)| next));
            work.spend_ticks(2 + pending.len() - before)?;
            // Each live prefix has a completion of its own.
            if finished + pending.len() as u64 >= cap {
                return Ok(cap);
            }
        }
        Ok(finished.min(cap))
    }

    /// A byte outside `spellable` without which some quote might not finish.
    pub(super) fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        let mut needed = self.source.bytes;
        if spellable.contains(b'\\') {
            needed |= ByteSet::of(b"u0123456789abcdef");
        }
        (needed & !*spellable).iter().next()
    }
}

/// How many of the first `items` pass, given that all those which pass come first.
///
/// PERF: the answer is mostly all of them, or else small. So the search tries the last item, and
/// then doubles its stride before it bisects.
#[inline]
fn leading<T>(items: &[T], passes: impl Fn(&T) -> bool) -> usize {
    if items.last().is_none_or(&passes) {
        return items.len();
    }
    let mut past = 1;
    while items.get(past).is_some_and(&passes) {
        past *= 2;
    }
    // The item that the stride came from has passed, unless it is the first.
    let known = if past == 1 { 0 } else { past / 2 + 1 };
    known + items[known..past.min(items.len() - 1)].partition_point(passes)
}
