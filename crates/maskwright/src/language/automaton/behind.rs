//! Keeps lookbehinds up to date, so that no state has to remember the text that led to it.
//!
//! `(?<=ab)` starts as `Behind(.*ab)`: "the text from here up to the assertion matches `.*ab`".
//! Each character moves "here" on, so it replaces the inner term by its derivative, wherever the
//! assertion stands. After `a` it is `Behind(.*ab|b)`, and after `ab` it is `Behind(.*ab|)`. When
//! matching reaches the assertion, it holds if the inner term matches the empty text.

use rustc_hash::FxHashMap;

use super::derive::Derivation;
use super::facts::holds;
use super::rewrite::{Place, Rewriter};
use super::term::{Term, TermId, TermList};
use crate::base::error::Result;

/// `id`, with every lookbehind in it moved past the derivation's symbol.
pub(super) fn advance(
    derivation: &mut Derivation<'_>,
    rewriter: &mut Rewriter,
    id: TermId,
) -> Result<TermId> {
    Advance { derivation, rewriter, done: FxHashMap::default() }.term(id)
}

struct Advance<'a, 'b> {
    derivation: &'a mut Derivation<'b>,
    rewriter: &'a mut Rewriter,
    /// The branches of a state mostly share their tails.
    done: FxHashMap<TermId, TermId>,
}

impl Advance<'_, '_> {
    fn looks_behind(&self, id: TermId) -> bool {
        self.derivation.terms.facts(id).holds & holds::BEHIND != 0
    }

    fn term(&mut self, id: TermId) -> Result<TermId> {
        if !self.looks_behind(id) {
            return Ok(id);
        }
        if let Some(&done) = self.done.get(&id) {
            return Ok(done);
        }
        self.derivation.terms.work.spend_ticks(2)?;
        let advanced = match self.derivation.terms.get(id).clone() {
            Term::Behind(earlier) => {
                let earlier = self.derivation.derivative(earlier)?;
                // It may hold lookbehinds of its own, and a `^` that can no longer match.
                let earlier = self.term(earlier)?;
                let earlier =
                    self.rewriter.rewrite(self.derivation.terms, earlier, Place::PastStart)?;
                self.derivation.terms.behind(earlier)
            }
            Term::Concat(..) => self.sequence(id)?,
            Term::Or(members) => {
                let members = self.each(&members)?;
                self.derivation.terms.or(&members)
            }
            Term::And(members) => {
                let members = self.each(&members)?;
                self.derivation.terms.and(&members)
            }
            Term::Not(body) => {
                let body = self.term(body)?;
                self.derivation.terms.not(body)
            }
            Term::Repeat(body, min, max) => {
                let body = self.term(body)?;
                self.derivation.terms.repeat(body, min, max)
            }
            Term::Rest(rest) => {
                let rest = self.term(rest)?;
                self.derivation.terms.rest(rest)
            }
            _ => id,
        };
        self.done.insert(id, advanced);
        Ok(advanced)
    }

    fn each(&mut self, ids: &[TermId]) -> Result<TermList> {
        ids.iter().map(|&id| self.term(id)).collect()
    }

    /// Loops over the tails, since a sequence can be too long to recurse through.
    fn sequence(&mut self, mut id: TermId) -> Result<TermId> {
        let mut heads = TermList::new();
        while self.looks_behind(id)
            && let Term::Concat(head, tail) = *self.derivation.terms.get(id)
        {
            self.derivation.terms.work.spend_ticks(1)?;
            heads.push(self.term(head)?);
            id = tail;
        }
        let last = self.term(id)?;
        Ok(heads.iter().rfold(last, |tail, &head| self.derivation.terms.concat(head, tail)))
    }
}
