//! Writes a short completion of a state, and bounds its size without writing it.

use super::decoder::{Span, Spelling};
use super::padding::Padding;
use super::view::{Position, View};
use super::{Decoder, Encoding, Lexeme, LexemeState, Tables};
use crate::Vocabulary;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::CharSet;
use crate::language::automaton::{Row, StateId, UNBOUNDED, Window, ascii_range};

/// Among spellings of one length, an ending takes the first character of the earliest range here.
/// Every character with a short escape starts a range, so that the shortest spelling is seen.
const PREFERRED: [(char, char); 16] = [
    ('a', 'z'),
    ('0', '9'),
    ('A', 'Z'),
    ('#', '['),
    (']', '~'),
    (' ', '!'),
    ('"', '"'),
    ('\\', '\\'),
    ('\n', '\n'),
    ('\t', '\t'),
    ('\r', '\r'),
    ('\u{c}', '\u{c}'),
    ('\u{8}', '\u{8}'),
    ('\u{a1}', char::MAX),
    ('\u{7f}', '\u{a0}'),
    ('\0', '\u{1f}'),
];

/// The longest spelling of one character: an escaped surrogate pair.
const LONGEST_SPELLING: usize = 12;

/// Writing so many characters of padding counts as one tick of work.
const PADDING_PER_TICK: usize = 64;

/// A candidate for an ending's next character. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Choice {
    bytes: usize,
    /// Its range's place in [`PREFERRED`].
    rank: usize,
    character: char,
}

/// The next character of an ending, and what it leaves.
struct Next {
    spelling: Spelling,
    target: StateId,
    /// How many characters must follow it.
    left: u32,
}

impl Lexeme {
    /// Appends a completion with as few characters as any.
    pub fn ending(&self, state: &LexemeState, out: &mut Vec<u8>) -> Result<()> {
        self.padded_ending(state, None, out)
    }

    /// The same, but reaches a minimum length in few of the vocabulary's tokens.
    pub fn ending_in(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.padded_ending(state, Some(&Tables::of(vocabulary).padding), out)
    }

    fn padded_ending(
        &self,
        state: &LexemeState,
        padding: Option<&Padding>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if self.is_accepting(state) {
            return Ok(());
        }
        if let Some((quotes, at)) = self.as_quote(state) {
            quotes.ending(at, out);
            return Ok(());
        }
        let length = out.len();
        self.query(state, |view, at, work| {
            out.truncate(length);
            view.ending(at, padding, out, work)
        })
    }

    /// An upper bound on the bytes of an ending from any state, if one is known.
    pub fn ending_ceiling(&self) -> Option<usize> {
        if let Some(quotes) = &self.quotes {
            return Some(quotes.longest_ending() + self.pending_bytes());
        }
        self.bytes_for(self.window.min.saturating_add(self.automaton.completion_bound()))
    }

    /// [`Lexeme::ending_ceiling`] for only the states that one token leads to from `state`. It is
    /// known more often and is mostly lower, but may cost as much as a mask.
    pub fn ending_ceiling_after(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
    ) -> Result<Option<usize>> {
        if self.is_quote() {
            return Ok(self.ending_ceiling());
        }
        let needed =
            self.query(state, |view, at, work| view.needed_after_token(vocabulary, at, work))?;
        Ok(self.bytes_for(needed))
    }

    /// An upper bound on the tokens of [`Lexeme::ending_in`] from any state, if one is known.
    pub fn ending_tokens_anywhere(&self, vocabulary: &Vocabulary) -> Option<usize> {
        let padding = self.padding_tokens(vocabulary, &self.start).ok().flatten();
        padding.or_else(|| self.ending_ceiling())
    }

    /// The same for only the states that one token leads to from `state`.
    pub fn ending_tokens_after_token(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
    ) -> Result<Option<usize>> {
        match self.padding_tokens(vocabulary, state)? {
            Some(tokens) => Ok(Some(tokens)),
            None => self.ending_ceiling_after(vocabulary, state),
        }
    }

    /// A bound on the tokens in every ending from `state` on, if all of those are only padding.
    /// They are if every character leads back to the state, as in free text or under `[^<>]*`.
    fn padding_tokens(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
    ) -> Result<Option<usize>> {
        let count = state.position.remaining(self.window).min as usize;
        // The padding's tokens could be among the end tokens, which cannot be written as text.
        if count == 0 || self.is_quote() || vocabulary.has_text_end_token() {
            return Ok(None);
        }
        let characters = self.query(state, |view, at, work| {
            let row = view.automaton.row(at.id, work)?;
            let only_loops = row.edges().iter().all(|edge| edge.target == at.id);
            Ok(if only_loops { view.looping(at.id, row) } else { 0 })
        })?;
        let padding = &Tables::of(vocabulary).padding;
        let tokens = |usual| padding.most_tokens(characters, usual, count) + self.pending_bytes();
        Ok(preferred_ascii(characters).map(tokens))
    }

    /// The most bytes that it can take to finish a character.
    fn pending_bytes(&self) -> usize {
        if self.encoding == Encoding::Utf8 { 3 } else { LONGEST_SPELLING - 1 }
    }

    /// The most bytes in an ending that finishes a pending character and adds so many more.
    fn bytes_for(&self, characters: u32) -> Option<usize> {
        let characters = characters.min(self.window.max);
        let widest = *self.automaton.widest_spelling[self.encoding as usize].get_or_init(|| {
            // Wherever an ending needs a character of some set, it takes the narrowest.
            let narrowest = |set: &CharSet| {
                let spans = set.ranges().iter().map(|&(low, high)| (low as u32, high as u32));
                let choices =
                    spans.filter_map(|span| choose(self.encoding, Decoder::default(), span));
                choices.map(|choice| choice.bytes).min()
            };
            let interchangeable_sets = self.automaton.interchangeable_sets();
            interchangeable_sets
                .and_then(|all| all.iter().filter_map(narrowest).max())
                .unwrap_or(LONGEST_SPELLING)
        });
        (characters != UNBOUNDED).then(|| {
            (characters as usize).saturating_mul(widest).saturating_add(self.pending_bytes())
        })
    }
}

impl View<'_> {
    pub(super) fn ending(
        self,
        at: Position,
        padding: Option<&Padding>,
        out: &mut Vec<u8>,
        work: &mut Work,
    ) -> Result<()> {
        let (mut id, mut decoder, mut window) = (at.id, at.decoder, at.remaining(self.window));
        loop {
            if decoder.is_idle() {
                window = self.pad(id, window, padding, out, work)?;
                if window.min == 0 && self.automaton.state(id).is_accepting() {
                    return Ok(());
                }
            }
            let Next { spelling, target, left } = self.next_in_ending(id, decoder, window, work)?;
            // An ending too long to write is refused before its states fill the automaton.
            work.afford_ticks(left as usize)?;
            out.extend_from_slice(&spelling);
            (id, decoder, window) = (target, Decoder::default(), Window::exactly(left));
        }
    }

    /// If the state has a loop, goes round it until its shortest completion is long enough for
    /// `window`. Returns the window that is left.
    fn pad(
        self,
        id: StateId,
        window: Window,
        padding: Option<&Padding>,
        out: &mut Vec<u8>,
        work: &mut Work,
    ) -> Result<Window> {
        if window.min == 0 {
            return Ok(window);
        }
        let shortest = self.automaton.shortest(id, work)?.unwrap_or(0);
        if window.min <= shortest {
            return Ok(window);
        }
        let characters = self.looping(id, self.automaton.row(id, work)?);
        let Some(usual) = preferred_ascii(characters) else { return Ok(window) };
        let count = (window.min - shortest) as usize;
        work.afford_ticks(count)?;
        work.spend_ticks(count / PADDING_PER_TICK)?;
        let character =
            padding.map_or(usual, |padding| padding.character(characters, usual, count));
        out.resize(out.len() + count, character);
        Ok(Window::exactly(shortest))
    }

    /// The characters of one byte that lead from a state back to itself.
    fn looping(self, id: StateId, row: &Row) -> u128 {
        let own = row.edges().iter().find(|edge| edge.target == id);
        own.map_or(0, |edge| edge.ascii & self.encoding.verbatim())
    }

    /// Of the characters that start a shortest ending, the one that is best to write.
    fn next_in_ending(
        self,
        id: StateId,
        decoder: Decoder,
        window: Window,
        work: &mut Work,
    ) -> Result<Next> {
        let dead = || Error::new(ErrorKind::Argument, "the state is not one of this lexeme's");
        let window = window.after(1).ok_or_else(dead)?;
        work.spend_ticks(2)?;
        let row = self.automaton.row(id, work)?;
        if decoder.is_idle()
            && let Some(next) = self.next_single_byte(row, window, work)?
        {
            return Ok(next);
        }
        let mut best = None;
        for (edge, low, high) in decoder.candidates().into_iter().flat_map(|span| row.spans(span)) {
            work.spend_ticks(1)?;
            let Some(left) = self.least_length(edge.target, window, work)? else { continue };
            if best.is_some_and(|(least, _, _)| least < left) {
                continue;
            }
            let Some(choice) = choose(self.encoding, decoder, (low, high)) else { continue };
            if best.is_none_or(|(least, old, _)| (left, choice) < (least, old)) {
                best = Some((left, choice, edge.target));
            }
        }
        let (left, choice, target) = best.ok_or_else(dead)?;
        Ok(Next { spelling: decoder.spelling(self.encoding, choice.character), target, left })
    }

    /// PERF: the best character nearly always takes one byte, and is then found from the edges
    /// alone. `\w` has one edge, but 770 ranges.
    fn next_single_byte(self, row: &Row, window: Window, work: &mut Work) -> Result<Option<Next>> {
        let (mut left, mut characters) = (UNBOUNDED, 0);
        for edge in row.edges() {
            work.spend_ticks(1)?;
            match self.least_length(edge.target, window, work)? {
                Some(length) if length < left => (left, characters) = (length, edge.ascii),
                Some(length) if length == left => characters |= edge.ascii,
                _ => {}
            }
        }
        Ok(preferred_ascii(characters & self.encoding.verbatim()).and_then(|byte| {
            let target = row.edge(byte.into())?.target;
            Some(Next { spelling: Spelling::from_slice(&[byte]), target, left })
        }))
    }

    /// The least length in `window` that completes a state.
    fn least_length(self, id: StateId, window: Window, work: &mut Work) -> Result<Option<u32>> {
        if !self.automaton.fits(id, window, work)? {
            return Ok(None);
        }
        let mut length = window.min.max(self.automaton.shortest(id, work)?.unwrap_or(0));
        while length < window.max && !self.automaton.fits(id, Window::exactly(length), work)? {
            work.spend_ticks(1)?;
            length += 1;
        }
        Ok(Some(length))
    }
}

fn preferred_ascii(characters: u128) -> Option<u8> {
    let ranges = PREFERRED.iter().map(|&(low, high)| ascii_range(low as u32, high as u32));
    let found = ranges.map(|range| range & characters).find(|&found| found != 0)?;
    Some(found.trailing_zeros() as u8)
}

/// The best character of a span.
fn choose(encoding: Encoding, decoder: Decoder, (low, high): Span) -> Option<Choice> {
    let candidates = PREFERRED.iter().enumerate().filter_map(|(rank, &(first, last))| {
        let code_point =
            Some(low.max(first as u32)).filter(|&code| code <= high.min(last as u32))?;
        let character = char::from_u32(code_point)?;
        Some(Choice { bytes: decoder.spelling(encoding, character).len(), rank, character })
    });
    candidates.min()
}
