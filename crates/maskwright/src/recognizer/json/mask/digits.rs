//! The tokens inside a number, or that start a number or a word.
//!
//! Most are digits alone, and a vocabulary may have a thousand of those. Under `maximum: 500`, any
//! two digits may follow `4`, so the walk takes all of that subtree without entering it.

use smallvec::SmallVec;

use super::Masker;
use super::tables::Scalars;
use crate::base::error::Result;
use crate::language::number::{NumberRule, Numeral};
use crate::recognizer::budget::leading_nodes;
use crate::recognizer::json::finish::adds_unique_items;
use crate::recognizer::json::read::State;
use crate::recognizer::json::unique::{ExhaustedPrefixes, SpareValues};
use crate::vocabulary::trie::{NodeIndex, Trie};

/// With room for so many more digits, a number has more completions than an array has items.
const AMPLE_DIGITS: usize = 10;

/// A walk of the digit tokens under a budget, or where the number may be a repeat.
struct CheckedWalk<'a> {
    state: &'a State,
    trie: &'a Trie,
    /// The digits on the way to the current node.
    path: Vec<u8>,
    later_numbers: LaterNumbers<'a>,
    verdicts: Vec<Verdict>,
}

/// The numbers that an ending may write and that this one would be compared with.
enum LaterNumbers<'a> {
    None,
    Spare(&'a SpareValues),
    Any,
}

/// Whether the numerals fit that each candidate would finish with these same digits.
struct Verdict {
    endings: SmallVec<[u8; 16]>,
    fits: bool,
}

impl<'a> Masker<'a, '_, '_> {
    /// `numeral` is the number so far, which is empty at the start of a value.
    pub(super) fn scalars(
        &mut self,
        state: &State,
        numeral: &Numeral,
        scalars: &Scalars,
    ) -> Result<()> {
        if scalars.digits.height(Trie::ROOT) > 0
            && self.reader.is_live_number(&state.frame, numeral)
        {
            match self.judge.has_budget() || state.may_repeat() {
                true => self.checked_digits(state, numeral, scalars)?,
                false => self.ordinary_digits(state, numeral, scalars),
            }
        }
        self.try_each(state, &scalars.others, Trie::ROOT)
    }

    #[inline]
    fn number_rules<'s>(
        &self,
        state: &'s State,
    ) -> impl Iterator<Item = &'a NumberRule> + use<'a, 's> {
        let rules = &self.reader.rules;
        state.frame.candidates.iter().filter_map(|it| rules.value_set(it.values).number.as_deref())
    }

    /// How many digits of any kind may follow.
    #[inline]
    fn free_digits(&self, state: &State, numeral: &Numeral) -> usize {
        self.number_rules(state).map(|rule| rule.free_digits(numeral)).max().unwrap_or(0)
    }

    #[inline]
    fn ordinary_digits(&mut self, state: &State, numeral: &Numeral, scalars: &Scalars) {
        if self.free_digits(state, numeral) >= scalars.digits.height(Trie::ROOT) {
            self.out.allow(&scalars.all_digits);
        } else {
            self.digits_below(state, numeral, &scalars.digits, Trie::ROOT);
        }
    }

    fn digits_below(&mut self, state: &State, numeral: &Numeral, trie: &Trie, node: NodeIndex) {
        for (digit, child) in trie.children(node) {
            let mut next = numeral.clone();
            if !next.push(digit) || !self.reader.is_live_number(&state.frame, &next) {
                continue;
            }
            if trie.height(child) == 0 || trie.height(child) <= self.free_digits(state, &next) {
                self.out.allow_all(trie.subtree_values(child));
            } else {
                self.out.allow_all(trie.values(child));
                self.digits_below(state, &next, trie, child);
            }
        }
    }

    fn checked_digits(
        &mut self,
        state: &State,
        numeral: &Numeral,
        scalars: &Scalars,
    ) -> Result<()> {
        let (reader, trie) = (self.reader, &scalars.digits);
        if !self.judge.has_budget() {
            if self.free_digits(state, numeral) >= trie.height(Trie::ROOT) + AMPLE_DIGITS {
                self.out.allow(&scalars.all_digits);
                return Ok(());
            }
            if let Some(written) = numeral.integer_text()
                && let Some(exhausted) = ExhaustedPrefixes::of(reader, &state.frame)?
            {
                // PERF: of four-digit codes only whole ones are used up, and no first token is that long.
                if !exhausted.any_within(written.len() + trie.height(Trie::ROOT)) {
                    self.ordinary_digits(state, numeral, scalars);
                    return Ok(());
                }
                let dead = exhausted.after(&written).flat_map(|(rest, shortest)| {
                    leading_nodes(trie, rest).skip(shortest.saturating_sub(1))
                });
                return self.allow_except(
                    dead.flat_map(|it| trie.values(it)).copied().collect(),
                    |masker| {
                        masker.ordinary_digits(state, numeral, scalars);
                        Ok(())
                    },
                );
            }
        }
        let later_numbers = if self.judge.has_budget() && adds_unique_items(reader, &state.frame) {
            let spares = self.machine.finisher()?.only_spares(reader, &state.frame);
            spares.map_or(LaterNumbers::Any, LaterNumbers::Spare)
        } else {
            LaterNumbers::None
        };
        let walk =
            &mut CheckedWalk { state, trie, path: Vec::new(), later_numbers, verdicts: Vec::new() };
        self.checked_digits_below(walk, numeral, Trie::ROOT)
    }

    fn checked_digits_below(
        &mut self,
        walk: &mut CheckedWalk<'_>,
        numeral: &Numeral,
        node: NodeIndex,
    ) -> Result<()> {
        let (state, trie) = (walk.state, walk.trie);
        for (digit, child) in trie.children(node) {
            let mut next = numeral.clone();
            if !next.push(digit) || !self.reader.is_live_number(&state.frame, &next) {
                continue;
            }
            walk.path.push(digit);
            let may_clash = self.may_clash(walk, &next);
            let (own, below) = trie.subtree_values(child).split_at(trie.values(child).len());
            let is_allowed = match may_clash {
                _ if own.is_empty() => false,
                true => self.judge.takes(state, &walk.path)?,
                false => self.fits_like_others(walk, &next)?,
            };
            self.out.allow_all(if is_allowed { own } else { &[] });
            // If each candidate takes all of the longer tokens or none, one answers for the rest.
            let is_alike = |rule: &NumberRule| {
                !rule.is_live(&next) || rule.free_digits(&next) >= trie.height(child)
            };
            if below.is_empty() {
            } else if may_clash || !self.number_rules(state).all(is_alike) {
                self.checked_digits_below(walk, &next, child)?;
            } else if next.push(b'1') {
                walk.path.push(b'1');
                let is_allowed = self.fits_like_others(walk, &next)?;
                self.out.allow_all(if is_allowed { below } else { &[] });
                walk.path.pop();
            }
            walk.path.pop();
        }
        Ok(())
    }

    /// Whether the numeral might become the number that an earlier or a later item has here.
    fn may_clash(&self, walk: &CheckedWalk<'_>, numeral: &Numeral) -> bool {
        let (frame, Some(record)) = (&walk.state.frame, &walk.state.frame.record) else {
            return false;
        };
        let is_later = match walk.later_numbers {
            LaterNumbers::None => false,
            LaterNumbers::Spare(spares) => spares.may_have_number(numeral),
            LaterNumbers::Any => true,
        };
        is_later || record.numbers_from(frame.slot(&self.reader.rules), numeral).next().is_some()
    }

    /// For a live numeral that clashes with nothing, and so differs from others only in its ending.
    fn fits_like_others(&mut self, walk: &mut CheckedWalk<'_>, numeral: &Numeral) -> Result<bool> {
        if !self.judge.has_budget() {
            return Ok(true);
        }
        let (mut endings, mut own) = (SmallVec::new(), Vec::new());
        for rule in self.number_rules(walk.state) {
            let is_live = rule.is_live(numeral);
            if is_live {
                rule.ending(numeral, &mut own);
            }
            endings.extend(own.drain(..).chain([u8::from(is_live)]));
        }
        if let Some(known) = walk.verdicts.iter().find(|verdict| verdict.endings == endings) {
            return Ok(known.fits);
        }
        let fits = self.judge.takes(walk.state, &walk.path)?;
        walk.verdicts.push(Verdict { endings, fits });
        Ok(fits)
    }
}
