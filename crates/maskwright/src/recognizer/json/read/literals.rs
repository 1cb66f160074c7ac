//! The literals that a text may still become: the strings of an `enum`, or an object's named keys.
//!
//! They are visited in sorted order, and a visitor can skip all that start alike. Among the keys
//! `k0000` to `k4999`, a mask that finds no token `k0` skips a thousand keys at once.

use super::frame::{Candidate, Frame};
use super::text::Text;
use crate::recognizer::json::rules::{Rules, compare_start, first_index_where, first_nearby_where};

/// PERF: so few literals are quicker to try one by one than to search among.
const FEW: u32 = 4;

#[derive(Clone, Copy)]
pub(crate) struct Literal<'a> {
    pub text: &'a [u8],
    /// The candidate that would take it, and as which member if it is a key.
    pub candidate: &'a Candidate,
    pub member: u32,
}

/// What a visitor wants after a literal.
pub(crate) enum Visit {
    Next,
    /// The next literal that differs from this one within its first so many bytes.
    Skip(usize),
    Stop,
}

impl Text {
    #[inline]
    pub fn has_literal_ahead(&self, rules: &Rules, frame: &Frame) -> bool {
        self.visit_literals(rules, frame, |_| Visit::Stop)
    }

    /// Shows `visit` each candidate's literals that the text may become, and says whether it
    /// stopped.
    #[inline]
    pub fn visit_literals<'a>(
        &self,
        rules: &'a Rules,
        frame: &'a Frame,
        mut visit: impl FnMut(Literal<'a>) -> Visit,
    ) -> bool {
        if !self.may_be_literal {
            return false;
        }
        // The pending bytes of a UTF-8 character can be compared as they are; an escape cannot.
        let is_escaping = self.written().get(self.decoded().len()) == Some(&b'\\');
        let prefix = if is_escaping { self.decoded() } else { self.written() };
        let mut visit = |literal: Literal<'a>| {
            if is_escaping && self.canonical_rest(literal.text).is_none() {
                return Visit::Skip(prefix.len() + 1);
            }
            visit(literal)
        };
        frame.candidates.iter().any(|candidate| {
            if !self.is_key {
                let all = rules.value_set(candidate.values).literals();
                let list = SortedList {
                    length: all.len(),
                    is_short: all.len() <= FEW as usize,
                    text: |rank: usize| all[rank].as_bytes(),
                    first_from: |rank: usize| (rank < all.len()).then_some(rank),
                };
                return list.visit(prefix, |_, text| visit(Literal { text, candidate, member: 0 }));
            }
            let (rule, due) = (rules.object(candidate.rule), &candidate.due_keys);
            let list = SortedList {
                length: rule.sorted.len(),
                is_short: matches!(due.words[..], [word] if word.count_ones() <= FEW),
                text: |rank: usize| rule.key(rule.sorted[rank]).as_bytes(),
                first_from: |rank| due.first_from(rank),
            };
            list.visit(prefix, |rank, text| match rule.sorted[rank] {
                member if candidate.allows(rule, frame.count, member) => {
                    visit(Literal { text, candidate, member })
                }
                _ => Visit::Next,
            })
        })
    }
}

/// Sorted texts, of which perhaps only some are on offer.
struct SortedList<T, F> {
    length: usize,
    /// Whether few are on offer.
    is_short: bool,
    text: T,
    /// The first rank on offer from a given one on.
    first_from: F,
}

impl<'a, T: Fn(usize) -> &'a [u8], F: Fn(usize) -> Option<usize>> SortedList<T, F> {
    #[inline]
    fn visit(&self, prefix: &[u8], mut visit: impl FnMut(usize, &'a [u8]) -> Visit) -> bool {
        let order = |rank, start| compare_start((self.text)(rank), start);
        let mut from = match self.is_short || prefix.is_empty() {
            true => 0,
            false => first_index_where(0..self.length, |rank| order(rank, prefix).is_ge()),
        };
        while let Some(rank) = (self.first_from)(from) {
            from = rank + 1;
            let text = (self.text)(rank);
            match compare_start(text, prefix) {
                std::cmp::Ordering::Less => continue,
                std::cmp::Ordering::Greater => break,
                std::cmp::Ordering::Equal => {}
            }
            match visit(rank, text) {
                Visit::Skip(length) if length <= text.len() && !self.is_short => {
                    let differs = |rank| compare_start((self.text)(rank), &text[..length]).is_gt();
                    from = first_nearby_where(from..self.length, differs);
                }
                Visit::Next | Visit::Skip(_) => {}
                Visit::Stop => return true,
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visitor_can_skip_all_that_start_alike() {
        let all = ["a", "k00", "k01", "k10", "k11", "k20", "z"];
        let list = SortedList {
            length: all.len(),
            is_short: false,
            text: |rank: usize| all[rank].as_bytes(),
            // As if `k10` had been written already.
            first_from: |from| (from..all.len()).find(|&rank| rank != 3),
        };
        let mut seen = Vec::new();
        list.visit(b"k", |rank, _| {
            seen.push(all[rank]);
            Visit::Skip(2)
        });
        assert_eq!(seen, ["k00", "k11", "k20"]);
    }
}
