//! Removes the assertions whose answer follows from where a term stands in the text.
//!
//! Derivatives are right without these rewrites. With them, most anchored patterns become plain,
//! and a lookahead becomes an intersection: where the text ends, `(?=a)[a-z]+` is `a.*` and `[a-z]+`.

use rustc_hash::FxHashMap;

use super::facts::{Before, holds};
use super::term::{ANY_TEXT, EMPTY, NOTHING, Term, TermId, TermList, Terms};
use crate::base::error::Result;

/// What is known of the span that a term must match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// It starts where the text does.
    AtStart,
    /// It starts after some character.
    PastStart,
    /// It ends where the text does.
    AtEnd,
}

#[derive(Default)]
pub(super) struct Rewriter {
    done: FxHashMap<(TermId, Place), TermId>,
}

impl Rewriter {
    /// A term that matches the same spans as `id` in that place.
    pub fn rewrite(&mut self, terms: &mut Terms, id: TermId, place: Place) -> Result<TermId> {
        let wanted = if place == Place::AtEnd { holds::REST } else { holds::START };
        if terms.facts(id).holds & wanted == 0 {
            return Ok(id);
        }
        if let Some(&done) = self.done.get(&(id, place)) {
            return Ok(done);
        }
        terms.work.spend_ticks(2)?;
        let rewritten = match (terms.get(id).clone(), place) {
            (Term::TextStart, Place::AtStart) => EMPTY,
            (Term::TextStart, _) => NOTHING,
            (Term::Concat(..), Place::AtEnd) => self.sequence_at_end(terms, id)?,
            (Term::Concat(..), _) => self.sequence(terms, id, place)?,
            (Term::Or(members), _) => {
                let members = self.each(terms, &members, place)?;
                terms.or(&members)
            }
            (Term::And(members), _) => {
                let members = self.each(terms, &members, place)?;
                terms.and(&members)
            }
            (Term::Not(body), _) => {
                let body = self.rewrite(terms, body, place)?;
                terms.not(body)
            }
            (Term::Repeat(body, min, max), _) if max == 1 || place == Place::PastStart => {
                let body = self.rewrite(terms, body, place)?;
                terms.repeat(body, min, max)
            }
            (Term::Rest(rest), Place::AtEnd) => match terms.facts(rest) {
                facts if facts.holds & (holds::READS_BEFORE | holds::BEHIND) != 0 => id,
                facts if facts.ends_after(Before::Other) => EMPTY,
                _ => NOTHING,
            },
            (Term::Rest(rest), _) => {
                let rest = self.rewrite(terms, rest, place)?;
                terms.rest(rest)
            }
            _ => id,
        };
        terms.bytes += 16;
        self.done.insert((id, place), rewritten);
        Ok(rewritten)
    }

    fn each(&mut self, terms: &mut Terms, ids: &[TermId], place: Place) -> Result<TermList> {
        ids.iter().map(|&id| self.rewrite(terms, id, place)).collect()
    }

    fn sequence(&mut self, terms: &mut Terms, mut id: TermId, mut place: Place) -> Result<TermId> {
        let mut heads = TermList::new();
        let last = loop {
            match *terms.get(id) {
                Term::Concat(head, tail) if terms.facts(id).holds & holds::START != 0 => {
                    terms.work.spend_ticks(1)?;
                    let head = self.rewrite(terms, head, place)?;
                    heads.push(head);
                    id = tail;
                    let lengths = terms.facts(head).lengths;
                    // After a part that may or may not be empty, a `^` cannot be settled.
                    if lengths.min > 0 {
                        place = Place::PastStart;
                    } else if lengths.max > 0 && place == Place::AtStart {
                        break id;
                    }
                }
                _ => break self.rewrite(terms, id, place)?,
            }
        };
        Ok(heads.iter().rfold(last, |tail, &head| terms.concat(head, tail)))
    }

    fn sequence_at_end(&mut self, terms: &mut Terms, id: TermId) -> Result<TermId> {
        // Takes parts from the right, opening each nested sequence that holds a lookahead.
        let (mut parts, mut tail) = (vec![id], EMPTY);
        while let Some(part) = parts.pop() {
            terms.work.spend_ticks(1)?;
            tail = match terms.get(part).clone() {
                _ if terms.facts(part).holds & holds::REST == 0 => terms.concat(part, tail),
                Term::Concat(first, second) => {
                    parts.extend([first, second]);
                    tail
                }
                _ if tail == EMPTY => self.rewrite(terms, part, Place::AtEnd)?,
                Term::Rest(rest) => {
                    let rest = self.rewrite(terms, rest, Place::AtEnd)?;
                    terms.and(&[rest, tail])
                }
                // A search for `a$|b`: only some branches let text follow.
                Term::Or(branches) if tail == ANY_TEXT => {
                    let branches: TermList =
                        branches.iter().map(|&branch| terms.concat(branch, tail)).collect();
                    let branches = self.each(terms, &branches, Place::AtEnd)?;
                    terms.or(&branches)
                }
                _ => terms.concat(part, tail),
            };
        }
        Ok(tail)
    }
}
