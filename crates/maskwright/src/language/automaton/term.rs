//! Hash-consed terms: the form in which an automaton holds an expression and its derivatives.
//!
//! A term matches a span of the text, and its assertions may read what lies on either side.
//! Unions and intersections are flat, sorted and distinct, which keeps the derivatives of a term
//! finite in number. No constructor recurses.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::facts::Facts;
use super::lengths::{Lengths, UNBOUNDED};
use crate::base::work::Work;
use crate::language::CharSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TermId(pub u32);

pub(super) type TermList = SmallVec<[TermId; 8]>;

pub(super) const NOTHING: TermId = TermId(0);
pub(super) const EMPTY: TermId = TermId(1);
pub(super) const ANY_CHAR: TermId = TermId(2);
pub(super) const ANY_TEXT: TermId = TermId(3);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Nothing,
    Empty,
    Char(char),
    /// One character of a set in [`Terms::sets`].
    Class(u32),
    /// Long sequences nest to the right, so code loops over tails and recurses only into heads.
    Concat(TermId, TermId),
    Or(Arc<[TermId]>),
    And(Arc<[TermId]>),
    Not(TermId),
    /// The body, the least count and the greatest.
    Repeat(TermId, u32, u32),
    /// The empty span, where all the rest of the text matches the term.
    Rest(TermId),
    /// The empty span, where all the text from the state's position up to there matches the term.
    /// See [`behind`](super::behind).
    Behind(TermId),
    TextStart,
    WordBoundary,
}

impl Term {
    pub fn parts(&self) -> TermList {
        match *self {
            Self::Concat(head, tail) => TermList::from_slice(&[head, tail]),
            Self::Or(ref members) | Self::And(ref members) => TermList::from_slice(members),
            Self::Not(body) | Self::Repeat(body, ..) | Self::Rest(body) | Self::Behind(body) => {
                TermList::from_slice(&[body])
            }
            Self::Nothing
            | Self::Empty
            | Self::Char(_)
            | Self::Class(_)
            | Self::TextStart
            | Self::WordBoundary => TermList::new(),
        }
    }

    /// The same term with each part under a new id.
    pub fn with_parts(&self, renumber: impl Fn(TermId) -> TermId) -> Self {
        let sorted = |members: &[TermId]| {
            let mut members = TermList::from_iter(members.iter().map(|&id| renumber(id)));
            members.sort_unstable();
            members[..].into()
        };
        match *self {
            Self::Concat(head, tail) => Self::Concat(renumber(head), renumber(tail)),
            Self::Or(ref members) => Self::Or(sorted(members)),
            Self::And(ref members) => Self::And(sorted(members)),
            Self::Not(body) => Self::Not(renumber(body)),
            Self::Repeat(body, min, max) => Self::Repeat(renumber(body), min, max),
            Self::Rest(body) => Self::Rest(renumber(body)),
            Self::Behind(body) => Self::Behind(renumber(body)),
            Self::Nothing
            | Self::Empty
            | Self::Char(_)
            | Self::Class(_)
            | Self::TextStart
            | Self::WordBoundary => self.clone(),
        }
    }
}

pub(super) struct Terms {
    entries: Vec<(Term, Facts)>,
    ids: FxHashMap<Term, TermId>,
    pub sets: Vec<CharSet>,
    /// Terms from this id on came from derivatives, and not from reading the expression.
    pub first_added: TermId,
    /// The meter of the call in progress.
    pub work: Work,
    pub bytes: usize,
}

impl Terms {
    pub fn new(work: Work) -> Self {
        let ids = FxHashMap::with_capacity_and_hasher(56, Default::default());
        let entries = Vec::with_capacity(56);
        let mut terms =
            Self { entries, ids, sets: vec![CharSet::any()], first_added: NOTHING, work, bytes: 0 };
        terms.intern(Term::Nothing);
        terms.intern(Term::Empty);
        terms.intern(Term::Class(0));
        let any_text = terms.intern(Term::Repeat(ANY_CHAR, 0, UNBOUNDED));
        debug_assert_eq!(any_text, ANY_TEXT);
        terms
    }

    /// Notes that the expression has been read.
    pub fn finish_reading(&mut self) {
        self.first_added = TermId(self.entries.len() as u32);
    }

    pub fn get(&self, id: TermId) -> &Term {
        &self.entries[id.0 as usize].0
    }

    pub fn facts(&self, id: TermId) -> &Facts {
        &self.entries[id.0 as usize].1
    }

    /// The first part of a sequence and the rest, which is empty for any other term.
    pub fn split(&self, id: TermId) -> (TermId, TermId) {
        match *self.get(id) {
            Term::Concat(head, tail) => (head, tail),
            _ => (id, EMPTY),
        }
    }

    /// The characters that occur on their own.
    pub fn chars(&self) -> impl Iterator<Item = char> {
        self.entries.iter().filter_map(|entry| match entry.0 {
            Term::Char(character) => Some(character),
            _ => None,
        })
    }

    pub fn intern(&mut self, term: Term) -> TermId {
        self.work.charge_ticks(1);
        if let Some(&id) = self.ids.get(&term) {
            return id;
        }
        let id = TermId(self.entries.len() as u32);
        self.work.charge_ticks(4);
        self.bytes += 96;
        if let Term::Or(members) | Term::And(members) = &term {
            self.bytes += size_of_val(&**members);
        }
        self.entries.push((term.clone(), self.facts_of(id, &term)));
        self.ids.insert(term, id);
        id
    }

    pub fn concat(&mut self, head: TermId, tail: TermId) -> TermId {
        let (first, second) = (self.facts(head), self.facts(tail));
        match (head, tail) {
            (NOTHING, _) | (_, NOTHING) => NOTHING,
            (EMPTY, only) | (only, EMPTY) => only,
            // `a*.*` is `.*`, and in `a*^b` the `a*` can only be empty.
            (_, ANY_TEXT) if first.is_optional() => ANY_TEXT,
            (ANY_TEXT, _) if second.is_optional() => ANY_TEXT,
            _ if second.anchored && first.is_optional() => tail,
            _ => self.intern(Term::Concat(head, tail)),
        }
    }

    pub fn or(&mut self, branches: &[TermId]) -> TermId {
        if let [only] = branches {
            return *only;
        }
        let mut members = self.flatten(branches, NOTHING, |term| match term {
            Term::Or(members) => Some(members),
            _ => None,
        });
        self.shorten(&mut members);
        match members[..] {
            [] => NOTHING,
            [only] => only,
            _ if members.contains(&ANY_TEXT) => ANY_TEXT,
            _ => self.intern(Term::Or(members[..].into())),
        }
    }

    pub fn and(&mut self, parts: &[TermId]) -> TermId {
        let members = self.flatten(parts, ANY_TEXT, |term| match term {
            Term::And(members) => Some(members),
            _ => None,
        });
        let contradicts = |&id: &TermId| match self.get(id) {
            Term::Not(body) => members.binary_search(body).is_ok(),
            _ => false,
        };
        let id = match members[..] {
            [] => return ANY_TEXT,
            [only] => return only,
            [NOTHING, ..] => return NOTHING,
            _ if members.iter().any(contradicts) => return NOTHING,
            _ => self.intern(Term::And(members[..].into())),
        };
        // The members' lengths may leave no text, or only the empty one.
        let facts = self.facts(id);
        match facts.lengths {
            Lengths { min, max, .. } if min > max => NOTHING,
            Lengths { max: 0, .. } if facts.is_optional() => EMPTY,
            Lengths { max: 0, .. } if !facts.has_assertion() => NOTHING,
            _ => id,
        }
    }

    fn flatten(
        &mut self,
        ids: &[TermId],
        identity: TermId,
        nested: impl Fn(&Term) -> Option<&Arc<[TermId]>>,
    ) -> TermList {
        let mut members = TermList::new();
        for &id in ids.iter().filter(|&&id| id != identity) {
            match nested(self.get(id)) {
                Some(inner) => members.extend_from_slice(inner),
                None => members.push(id),
            }
        }
        self.work.charge_ticks(members.len());
        members.sort_unstable();
        members.dedup();
        members
    }

    pub fn not(&mut self, body: TermId) -> TermId {
        match (body, self.get(body)) {
            (NOTHING, _) => ANY_TEXT,
            (ANY_TEXT, _) => NOTHING,
            (_, &Term::Not(inner)) => inner,
            _ => self.intern(Term::Not(body)),
        }
    }

    pub fn repeat(&mut self, body: TermId, min: u32, max: u32) -> TermId {
        let min = if self.facts(body).is_optional() { 0 } else { min };
        match (body, self.get(body)) {
            _ if max == 0 => EMPTY,
            (NOTHING, _) if min == 0 => EMPTY,
            (NOTHING | EMPTY, _) | (_, Term::Repeat(_, 0, UNBOUNDED)) => body,
            _ if (min, max) == (1, 1) => body,
            // `(a+){2,5}` is `a{2,}`.
            (_, &Term::Repeat(inner, 1, UNBOUNDED)) => {
                self.intern(Term::Repeat(inner, min, UNBOUNDED))
            }
            _ => self.intern(Term::Repeat(body, min, max)),
        }
    }

    pub fn behind(&mut self, earlier: TermId) -> TermId {
        match earlier {
            NOTHING => NOTHING,
            ANY_TEXT => EMPTY,
            _ => self.intern(Term::Behind(earlier)),
        }
    }

    pub fn rest(&mut self, rest: TermId) -> TermId {
        match rest {
            NOTHING => NOTHING,
            ANY_TEXT => EMPTY,
            _ => self.intern(Term::Rest(rest)),
        }
    }
}
