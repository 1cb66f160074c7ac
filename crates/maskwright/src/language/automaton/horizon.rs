//! Lifts the counts that no short text can exhaust.
//!
//! Within 128 characters `a{0,900}b` and `a{0,899}b` both behave as `a*b`, so one mask serves for
//! all three. This holds only for plain terms, where a text is live if it begins a match.

use rustc_hash::FxHashMap;

use super::lengths::UNBOUNDED;
use super::term::{Term, TermId, TermList, Terms};
use crate::base::error::Result;

#[derive(Default)]
pub(super) struct Horizons {
    done: FxHashMap<(TermId, u32), TermId>,
}

impl Horizons {
    /// A term whose matches begin with the same texts of at most `horizon` characters.
    pub fn lift(&mut self, terms: &mut Terms, id: TermId, horizon: u32) -> Result<TermId> {
        if terms.facts(id).count_horizon <= horizon {
            return Ok(id);
        }
        if let Some(&done) = self.done.get(&(id, horizon)) {
            return Ok(done);
        }
        terms.work.spend_ticks(2)?;
        let lifted = match terms.get(id).clone() {
            Term::Repeat(body, min, max) => {
                // No text within the horizon can finish this many repeats.
                let beyond = horizon / terms.facts(body).lengths.min.max(1) + 1;
                let body = self.lift(terms, body, horizon)?;
                terms.repeat(body, min.min(beyond), if max < beyond { max } else { UNBOUNDED })
            }
            Term::Or(members) => {
                let members = members.iter().map(|&member| self.lift(terms, member, horizon));
                let members = members.collect::<Result<TermList>>()?;
                terms.or(&members)
            }
            _ => {
                let (mut heads, mut rest) = (TermList::new(), id);
                while terms.facts(rest).count_horizon > horizon
                    && let Term::Concat(head, tail) = *terms.get(rest)
                {
                    terms.work.spend_ticks(1)?;
                    heads.push(self.lift(terms, head, horizon)?);
                    rest = tail;
                }
                let last = self.lift(terms, rest, horizon)?;
                heads.iter().rfold(last, |tail, &head| terms.concat(head, tail))
            }
        };
        terms.bytes += 16;
        self.done.insert((id, horizon), lifted);
        Ok(lifted)
    }
}
