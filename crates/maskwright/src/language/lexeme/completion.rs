//! What lies ahead of a state: how many completions it has, and which bytes they need.

use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::{CONTINUATION_BYTES, LEAD_BYTES};
use super::view::{Position, View};
use super::{Decoder, Encoding, Lexeme, LexemeState};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;
use crate::language::automaton::UNBOUNDED;

impl Lexeme {
    /// Whether every live state is known to have infinitely many completions.
    pub fn is_endless(&self) -> bool {
        !self.is_quote() && self.window.max == UNBOUNDED && self.automaton.is_endless()
    }

    /// How many distinct texts finish from `state`, or `cap` if there are more.
    pub fn completions(&self, state: &LexemeState, cap: u64) -> Result<u64> {
        match self.as_quote(state) {
            Some((quotes, at)) => quotes.completions(at, cap),
            None => self.query(state, |view, at, work| view.completions(at, cap, work)),
        }
    }

    /// A byte outside `spellable` without which some live state might not finish.
    pub fn unspellable(&self, spellable: &ByteSet) -> Option<u8> {
        if let Some(quotes) = &self.quotes {
            return quotes.unspellable(spellable);
        }
        let missing = |bytes: ByteSet| (bytes & !*spellable).iter().next();
        let Some(interchangeable_sets) = self.automaton.interchangeable_sets() else {
            return missing(ByteSet::ALL);
        };
        // A character that has been started must be finished, whichever it is.
        let is_wide = |set: &CharSet| set.ranges().last().is_some_and(|range| !range.1.is_ascii());
        let starts_wide =
            !(*spellable & LEAD_BYTES).is_empty() && interchangeable_sets.iter().any(is_wide);
        if let Some(byte) = missing(CONTINUATION_BYTES).filter(|_| starts_wide) {
            return Some(byte);
        }
        if self.encoding == Encoding::JsonString && spellable.contains(b'\\') {
            return missing(const { ByteSet::of(b"u0123456789abcdef") });
        }
        interchangeable_sets.iter().find_map(|set| {
            let members = set.ranges().iter().flat_map(|&(low, high)| low..=high).take(256);
            let gaps = members.map(|member| {
                missing(Decoder::default().spelling(self.encoding, member).into_iter().collect())
            });
            // `None` as soon as one member can be spelled.
            gaps.collect::<Option<Vec<u8>>>()?.first().copied()
        })
    }
}

impl View<'_> {
    /// Counts texts one length at a time, by the state that they lead to.
    fn completions(self, at: Position, cap: u64, work: &mut Work) -> Result<u64> {
        let automaton = self.automaton;
        let (mut window, mut decoder) = (at.remaining(self.window), at.decoder);
        let mut finished = u64::from(self.is_accepting(at));
        // How many live prefixes of the current length end in each state.
        let mut prefixes = FxHashMap::from_iter([(at.id, 1u64)]);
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
}
