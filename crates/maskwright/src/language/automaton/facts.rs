//! What a term's syntax alone says about its texts. Facts are worked out once, from the parts'.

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
    pub farthest: u32,
    /// The length of some text that it is known to match, or [`UNBOUNDED`].
    witness: u32,
    /// After any text at all, it has completions of this length and of every greater one.
    pub padded: u32,
    /// The most characters that a repeat in it must read before its count can matter.
    pub counted: u32,
    /// A hash that leaves out the counts along its sequence.
    pub outline: u32,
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
            farthest: length,
            witness: length,
            padded: UNBOUNDED,
            counted: 0,
            outline: 0,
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
    fn nearest(&self) -> u32 {
        self.witness.min(self.farthest)
    }

    /// Whether it matches the empty span wherever it stands.
    pub fn is_optional(&self) -> bool {
        self.ends == ALWAYS && !self.has_assertion()
    }
}

impl Terms {
    pub fn facts_of(&self, id: TermId, term: &Term) -> Facts {
        let mut facts = self.combine_facts(term);
        facts.outline = FxBuildHasher.hash_one(match *term {
            Term::Concat(head, tail) => (0, self.facts(head).outline, self.facts(tail).outline),
            Term::Repeat(body, ..) => (1, body.0, 0),
            _ => (2, id.0, 0),
        }) as u32;
        if facts.has_assertion() {
            // Its parts' completions may not fit together.
            (facts.farthest, facts.witness) = (UNBOUNDED, UNBOUNDED);
        } else if facts.is_optional() {
            facts.witness = 0;
        }
        Facts { farthest: facts.farthest.min(facts.lengths.max).min(facts.padded), ..facts }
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
                let padded = match (head.is_optional(), tail.is_plain()) {
                    (true, true) => tail.padded.min(head.padded.saturating_add(tail.lengths.min)),
                    (false, true) => head.padded.saturating_add(tail.lengths.min),
                    (true, false) => tail.padded,
                    (false, false) => UNBOUNDED,
                };
                Facts {
                    padded,
                    outline: 0,
                    counted: head.counted.max(tail.counted),
                    lengths: head.lengths.then(tail.lengths),
                    farthest: tail.farthest.max(head.farthest.saturating_add(tail.nearest())),
                    witness: head.witness.saturating_add(tail.witness),
                    holds: head.holds | tail.holds,
                    ends: head.ends & tail.ends,
                    anchored: head.anchored || tail.anchored,
                    endless: tail.endless && !head.has_assertion(),
                }
            }
            Term::Repeat(body, min, max) => {
                let padded = if body == ANY_CHAR && max == UNBOUNDED { min } else { UNBOUNDED };
                let body = self.facts(body);
                let count = if max == UNBOUNDED { min } else { max };
                let others = body.nearest().saturating_mul(min.saturating_sub(1));
                Facts {
                    padded,
                    outline: 0,
                    counted: body.counted.max(count.saturating_mul(body.lengths.min.max(1))),
                    lengths: body.lengths.repeated(min, max),
                    farthest: body.farthest.saturating_add(others),
                    witness: body.witness.saturating_mul(min),
                    holds: body.holds,
                    ends: if min == 0 { ALWAYS } else { body.ends },
                    anchored: min > 0 && body.anchored,
                    endless: max == UNBOUNDED && body.is_plain(),
                }
            }
            Term::Or(ref members) => self.fold(members, |a, b| Facts {
                padded: a.padded.min(b.padded),
                outline: 0,
                counted: a.counted.max(b.counted),
                lengths: a.lengths.or(b.lengths),
                farthest: a.farthest.max(b.farthest),
                witness: a.witness.min(b.witness),
                holds: a.holds | b.holds,
                ends: a.ends | b.ends,
                anchored: a.anchored && b.anchored,
                endless: a.endless && b.endless,
            }),
            Term::And(ref members) => {
                let facts = self.fold(members, |a, b| Facts {
                    padded: a.padded.max(b.padded),
                    outline: 0,
                    counted: 0,
                    lengths: Lengths::between(
                        a.lengths.min.max(b.lengths.min),
                        a.lengths.max.min(b.lengths.max),
                    ),
                    farthest: UNBOUNDED,
                    witness: UNBOUNDED,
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
                    padded: body.lengths.max.saturating_add(1),
                    outline: 0,
                    counted: 0,
                    lengths: Lengths::between(body.is_optional().into(), UNBOUNDED),
                    farthest: UNBOUNDED,
                    witness: UNBOUNDED,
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
