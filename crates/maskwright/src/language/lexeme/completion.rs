//! What lies ahead of a state: how many completions it has, and a short one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::{CONTINUATION_BYTES, LEAD_BYTES, Span, Spelling};
use super::{Decoder, Encoding, Lexeme, LexemeState};
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::CharSet;
use crate::language::automaton::{StateId, UNBOUNDED, Window};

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

impl Lexeme {
    /// Whether every live state is known to have infinitely many completions.
    pub fn is_endless(&self) -> bool {
        self.window.max == UNBOUNDED && self.automaton.is_endless()
    }

    /// How many distinct texts finish from `state`, or `cap` if there are more.
    pub fn completions(&self, state: &LexemeState, cap: u64) -> Result<u64> {
        let (automaton, work) = (&self.automaton, &mut self.automaton.work());
        let (mut window, mut decoder) = (self.remaining(state), state.decoder);
        let mut finished = u64::from(self.is_accepting(state));
        // How many live prefixes of the current length end in each state.
        let mut prefixes = FxHashMap::from_iter([(state.id, 1u64)]);
        let (mut seen, mut depth) = (FxHashSet::default(), 0);
        while let Some(next_window) = window.after(1).filter(|_| !prefixes.is_empty()) {
            if window.max == UNBOUNDED {
                seen.extend(prefixes.keys().copied());
                depth += 1;
                // A live path longer than the states that it passes has a cycle.
                if depth > seen.len() || prefixes.keys().any(|&id| automaton.state(id).is_endless())
                {
                    return Ok(cap);
                }
            }
            work.spend_ticks(8)?;
            let mut longer = FxHashMap::default();
            for (id, count) in prefixes {
                let row = automaton.row(id, work)?;
                for (edge, low, high) in decoder.candidates().into_iter().flat_map(|s| row.spans(s))
                {
                    work.spend_ticks(2)?;
                    if automaton.fits(edge.target, next_window, work)? {
                        let sum: &mut u64 = longer.entry(edge.target).or_default();
                        *sum = sum.saturating_add(count.saturating_mul((high - low + 1).into()));
                    }
                }
            }
            // Each live prefix has a completion of its own.
            if longer.values().fold(finished, |sum, &count| sum.saturating_add(count)) >= cap {
                return Ok(cap);
            }
            (prefixes, window, decoder) = (longer, next_window, Decoder::default());
            let ends = |id| window.min == 0 && automaton.state(id).is_accepting();
            finished += prefixes.iter().filter(|p| ends(*p.0)).map(|p| p.1).sum::<u64>();
        }
        Ok(finished.min(cap))
    }

    /// Appends a completion with as few characters as any.
    pub fn ending(&self, state: &LexemeState, out: &mut Vec<u8>) -> Result<()> {
        if self.is_accepting(state) {
            return Ok(());
        }
        let work = &mut self.automaton.work();
        let (mut id, mut decoder, mut window) = (state.id, state.decoder, self.remaining(state));
        loop {
            let (spelling, target, left) = self.next_in_ending(id, decoder, window, work)?;
            // An ending too long to write is refused before its states fill the automaton.
            work.afford_ticks(left as usize)?;
            out.extend_from_slice(&spelling);
            if left == 0 {
                return Ok(());
            }
            (id, decoder, window) = (target, Decoder::default(), Window::exactly(left));
        }
    }

    /// The best next character: its bytes, its state and how many characters must follow it.
    fn next_in_ending(
        &self,
        id: StateId,
        decoder: Decoder,
        window: Window,
        work: &mut Work,
    ) -> Result<(Spelling, StateId, u32)> {
        let dead = || Error::new(ErrorKind::Argument, "the state is not one of this lexeme's");
        let window = window.after(1).ok_or_else(dead)?;
        work.spend_ticks(2)?;
        let row = self.automaton.row(id, work)?;
        let mut best = None;
        for (edge, low, high) in decoder.candidates().into_iter().flat_map(|span| row.spans(span)) {
            work.spend_ticks(1)?;
            let Some(left) = self.least_length(edge.target, window, work)? else { continue };
            if best.as_ref().is_some_and(|(least, _, _)| *least < left) {
                continue;
            }
            let Some(choice) = self.choose(decoder, (low, high)) else { continue };
            if best.as_ref().is_none_or(|(least, old, _)| (left, &choice) < (*least, old)) {
                best = Some((left, choice, edge.target));
            }
        }
        let (left, (_, _, character), target) = best.ok_or_else(dead)?;
        Ok((decoder.spelling(self.encoding, character), target, left))
    }

    /// The least length in `window` that completes a state.
    fn least_length(&self, id: StateId, window: Window, work: &mut Work) -> Result<Option<u32>> {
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

    /// The best character of a span, after the length of its spelling and its rank.
    fn choose(&self, decoder: Decoder, (low, high): Span) -> Option<(usize, usize, char)> {
        let mut best = None;
        for (rank, &(first, last)) in PREFERRED.iter().enumerate() {
            let code_point = low.max(first as u32);
            if code_point <= high.min(last as u32) {
                let character = char::from_u32(code_point)?;
                if decoder.is_idle() && self.encoding.is_verbatim(code_point.min(0x80) as u8) {
                    return Some((1, rank, character));
                }
                let choice = (decoder.spelling(self.encoding, character).len(), rank, character);
                best = Some(best.map_or(choice, |old| choice.min(old)));
            }
        }
        best
    }

    /// An upper bound on the bytes of [`Lexeme::ending`] from any state, if one is known.
    pub fn ending_ceiling(&self) -> Option<usize> {
        self.bytes_for(self.window.min.saturating_add(self.automaton.farthest()))
    }

    /// [`Lexeme::ending_ceiling`] for only the states that one token leads to from `state`. It is
    /// known more often and is mostly lower, but may cost as much as a mask.
    pub fn ending_ceiling_after(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
    ) -> Result<Option<usize>> {
        Ok(self.bytes_for(self.needed_after_token(vocabulary, state)?))
    }

    /// Appends a completion that takes few of the vocabulary's tokens.
    #[allow(dead_code)]
    pub fn ending_in(
        &self,
        _vocabulary: &Vocabulary,
        state: &LexemeState,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.ending(state, out)
    }

    /// An upper bound on the tokens of [`Lexeme::ending_in`] from any state, if one is known.
    #[allow(dead_code)]
    pub fn ending_tokens_anywhere(&self, _vocabulary: &Vocabulary) -> Option<usize> {
        self.ending_ceiling()
    }

    /// The same for only the states that one token leads to from `state`.
    pub fn ending_tokens_after_token(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
    ) -> Result<Option<usize>> {
        self.ending_ceiling_after(vocabulary, state)
    }

    /// The most bytes in an ending that finishes a pending character and adds so many more.
    fn bytes_for(&self, characters: u32) -> Option<usize> {
        let characters = characters.min(self.window.max);
        let widest = *self.automaton.widest_spelling[self.encoding as usize].get_or_init(|| {
            let narrowest = |atom: &CharSet| {
                let spans = atom.ranges().iter().map(|&(low, high)| (low as u32, high as u32));
                spans.filter_map(|span| Some(self.choose(Decoder::default(), span)?.0)).min()
            };
            let atoms = self.automaton.atoms();
            atoms.and_then(|all| all.iter().filter_map(narrowest).max()).unwrap_or(LONGEST_SPELLING)
        });
        let pending = if self.encoding == Encoding::Utf8 { 3 } else { LONGEST_SPELLING - 1 };
        (characters != UNBOUNDED)
            .then(|| (characters as usize).saturating_mul(widest).saturating_add(pending))
    }

    /// A byte outside `spellable` without which some live state might not finish.
    pub fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        let missing = |bytes: ByteSet| (bytes & !*spellable).iter().next();
        let Some(atoms) = self.automaton.atoms() else { return missing(ByteSet::ALL) };
        // A character that has been started must be finished, whichever it is.
        let is_wide =
            |atom: &CharSet| atom.ranges().last().is_some_and(|range| !range.1.is_ascii());
        let starts_wide = !(*spellable & LEAD_BYTES).is_empty() && atoms.iter().any(is_wide);
        if let Some(byte) = missing(CONTINUATION_BYTES).filter(|_| starts_wide) {
            return Some(byte);
        }
        if self.encoding == Encoding::JsonString && spellable.contains(b'\\') {
            return missing(const { ByteSet::of(b"u0123456789abcdef") });
        }
        atoms.iter().find_map(|atom| {
            let members = atom.ranges().iter().flat_map(|&(low, high)| low..=high).take(256);
            let gaps = members.map(|member| {
                missing(Decoder::default().spelling(self.encoding, member).into_iter().collect())
            });
            // `None` as soon as one member can be spelled.
            gaps.collect::<Option<Vec<u8>>>()?.first().copied()
        })
    }
}
