//! What a term's syntax alone says about its texts. Facts are worked out once, from the parts'.
//!
//! They spare most searches. For `ab{2,3}` the syntax says that a match has three or four
//! characters, and that no prefix of one is more than three from an end. Every fact errs on the
//! side of knowing nothing, which for a length is [`UNBOUNDED`].

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::lengths::{Lengths, UNBOUNDED};
use super::term::{ANY_CHAR, Term, TermId, Terms};

/// What precedes a place in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Before {
    Start = 1,
    Word = 2,
    Other = 4,
}

const ALWAYS: u8 = 7;

/// Flags for what a term holds anywhere inside it.
pub(super) mod holds {
    pub const LOGIC: u8 = 1;
    pub const REST: u8 = 2;
    pub const START: u8 = 4;
    pub const BOUNDARY: u8 = 8;
    pub const BEHIND: u8 = 16;
    /// The assertions that read a state's [`Before`](super::Before).
    pub const READS_BEFORE: u8 = START | BOUNDARY;
    pub const ASSERTION: u8 = REST | BEHIND | READS_BEFORE;
}

/// What is known of a term from its syntax alone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    pub lengths: Lengths,
    /// No live derivative needs more characters than this to finish.
    pub completion_bound: u32,
    /// The length of some text that it is known to match, or [`UNBOUNDED`].
    known_length: u32,
    /// After any text at all, it has completions of this length and of every greater one. For a
    /// search for `abc`, which is `.*abc.*`, that is 3.
    pub length_after_any_text: u32,
    /// The most characters that a repeat in it must read before its count can matter.
    pub count_horizon: u32,
    /// A hash that leaves out the counts along its sequence.
    pub hash_without_counts: u32,
    pub holds: u8,
    /// The [`Before`]s after which it matches the empty span at the end of the text.
    ends: u8,
    /// Every match starts at the start of the text.
    pub anchored: bool,
    /// Every derivative matches either nothing or infinitely many texts.
    pub endless: bool,
}

impl Facts {
    const fn leaf(length: u32, ends: u8, holds: u8) -> Self {
        let lengths = Lengths::between(length, length);
        Self {
            lengths,
            completion_bound: length,
            known_length: length,
            length_after_any_text: UNBOUNDED,
            count_horizon: 0,
            hash_without_counts: 0,
            holds,
            ends,
            anchored: false,
            endless: false,
        }
    }

    /// A plain term has no intersection, complement or assertion, so it matches some text.
    pub fn is_plain(&self) -> bool {
        self.holds == 0
    }

    pub fn has_assertion(&self) -> bool {
        self.holds & holds::ASSERTION != 0
    }

    pub fn ends_after(&self, before: Before) -> bool {
        self.ends & before as u8 != 0
    }

    /// If it matches any text, it matches one no longer than this.
    fn shortest_match_bound(&self) -> u32 {
        self.known_length.min(self.completion_bound)
    }

    /// Whether it matches the empty span wherever it stands.
    pub fn is_optional(&self) -> bool {
        self.ends == ALWAYS && !self.has_assertion()
    }
}

impl Terms {
    pub fn facts_of(&self, id: TermId, term: &Term) -> Facts {
        let mut facts = self.combine_facts(term);
        // `a{3}b` and `a{5}b` hash alike, so that a union can find the branches worth comparing.
        facts.hash_without_counts = FxBuildHasher.hash_one(match *term {
            Term::Concat(head, tail) => {
                (0, self.facts(head).hash_without_counts, self.facts(tail).hash_without_counts)
            }
            Term::Repeat(body, ..) => (1, body.0, 0),
            _ => (2, id.0, 0),
        }) as u32;
        if facts.has_assertion() {
            // Its parts' completions may not fit together.
            (facts.completion_bound, facts.known_length) = (UNBOUNDED, UNBOUNDED);
        } else if facts.is_optional() {
            facts.known_length = 0;
        }
        Facts {
            completion_bound: facts
                .completion_bound
                .min(facts.lengths.max)
                .min(facts.length_after_any_text),
            ..facts
        }
    }

    fn combine_facts(&self, term: &Term) -> Facts {
        match *term {
            Term::Nothing => Facts::leaf(0, 0, 0),
            Term::Empty => Facts::leaf(0, ALWAYS, 0),
            Term::Char(_) | Term::Class(_) => Facts::leaf(1, 0, 0),
            Term::TextStart => {
                Facts { anchored: true, ..Facts::leaf(0, Before::Start as u8, holds::START) }
            }
            Term::WordBoundary => Facts::leaf(0, Before::Word as u8, holds::BOUNDARY),
            Term::Rest(rest) => {
                let rest = self.facts(rest);
                Facts::leaf(0, rest.ends, rest.holds | holds::REST)
            }
            Term::Behind(earlier) => {
                let earlier = self.facts(earlier);
                Facts::leaf(0, earlier.ends, earlier.holds | holds::BEHIND)
            }
            Term::Concat(head, tail) => {
                let (head, tail) = (self.facts(head), self.facts(tail));
                // Arbitrary text can go to the head, if a whole tail can then follow; or to the
                // tail, if the head can be empty.
                let length_after_any_text = match (head.is_optional(), tail.is_plain()) {
                    (true, true) => tail
                        .length_after_any_text
                        .min(head.length_after_any_text.saturating_add(tail.lengths.min)),
                    (false, true) => head.length_after_any_text.saturating_add(tail.lengths.min),
                    (true, false) => tail.length_after_any_text,
                    (false, false) => UNBOUNDED,
                };
                Facts {
                    length_after_any_text,
                    hash_without_counts: 0,
                    count_horizon: head.count_horizon.max(tail.count_horizon),
                    lengths: head.lengths.then(tail.lengths),
                    // A text may stop in the tail, or in the head with a whole tail still to come.
                    completion_bound: tail
                        .completion_bound
                        .max(head.completion_bound.saturating_add(tail.shortest_match_bound())),
                    known_length: head.known_length.saturating_add(tail.known_length),
                    holds: head.holds | tail.holds,
                    ends: head.ends & tail.ends,
                    anchored: head.anchored || tail.anchored,
                    endless: tail.endless && !head.has_assertion(),
                }
            }
            Term::Repeat(body, min, max) => {
                let length_after_any_text =
                    if body == ANY_CHAR && max == UNBOUNDED { min } else { UNBOUNDED };
                let body = self.facts(body);
                let count = if max == UNBOUNDED { min } else { max };
                // At worst a text stops in the first repeat, with the other required ones to come.
                let others = body.shortest_match_bound().saturating_mul(min.saturating_sub(1));
                Facts {
                    length_after_any_text,
                    hash_without_counts: 0,
                    count_horizon: body
                        .count_horizon
                        .max(count.saturating_mul(body.lengths.min.max(1))),
                    lengths: body.lengths.repeated(min, max),
                    completion_bound: body.completion_bound.saturating_add(others),
                    known_length: body.known_length.saturating_mul(min),
                    holds: body.holds,
                    ends: if min == 0 { ALWAYS } else { body.ends },
                    anchored: min > 0 && body.anchored,
                    endless: max == UNBOUNDED && body.is_plain(),
                }
            }
            Term::Or(ref members) => self.fold(members, |a, b| Facts {
                length_after_any_text: a.length_after_any_text.min(b.length_after_any_text),
                hash_without_counts: 0,
                count_horizon: a.count_horizon.max(b.count_horizon),
                lengths: a.lengths.or(b.lengths),
                completion_bound: a.completion_bound.max(b.completion_bound),
                known_length: a.known_length.min(b.known_length),
                holds: a.holds | b.holds,
                ends: a.ends | b.ends,
                anchored: a.anchored && b.anchored,
                endless: a.endless && b.endless,
            }),
            Term::And(ref members) => {
                let facts = self.fold(members, |a, b| Facts {
                    length_after_any_text: a.length_after_any_text.max(b.length_after_any_text),
                    hash_without_counts: 0,
                    count_horizon: 0,
                    lengths: Lengths::between(
                        a.lengths.min.max(b.lengths.min),
                        a.lengths.max.min(b.lengths.max),
                    ),
                    completion_bound: UNBOUNDED,
                    known_length: UNBOUNDED,
                    holds: a.holds | b.holds | holds::LOGIC,
                    ends: a.ends & b.ends,
                    anchored: a.anchored || b.anchored,
                    endless: a.endless && b.endless,
                });
                // Taking finitely many texts from an endless term leaves it endless.
                let others = members.iter().filter(|&&id| !matches!(self.get(id), Term::Not(_)));
                Facts { endless: facts.endless && others.count() <= 1, ..facts }
            }
            Term::Not(body) => {
                let body = self.facts(body);
                Facts {
                    // Any text that is longer than all the body's is in the complement.
                    length_after_any_text: body.lengths.max.saturating_add(1),
                    hash_without_counts: 0,
                    count_horizon: 0,
                    lengths: Lengths::between(body.is_optional().into(), UNBOUNDED),
                    completion_bound: UNBOUNDED,
                    known_length: UNBOUNDED,
                    holds: body.holds | holds::LOGIC,
                    ends: ALWAYS & !body.ends,
                    anchored: false,
                    endless: body.lengths.max != UNBOUNDED,
                }
            }
        }
    }

    fn fold(&self, members: &[TermId], combine: impl Fn(Facts, Facts) -> Facts) -> Facts {
        members[1..].iter().fold(*self.facts(members[0]), |all, &id| combine(all, *self.facts(id)))
    }
}
