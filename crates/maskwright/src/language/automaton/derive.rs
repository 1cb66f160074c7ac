//! The derivative of a term by one symbol: what is left to match after it.
//!
//! Derivatives are partial (Antimirov's): a list of alternatives. While it works, a derivation
//! notes which other symbols it never told apart from its own, and its answer serves for those too.
//!
//! An assertion consumes nothing, so stepping over one leaves a guard: the condition that the
//! text after this symbol must meet, which is carried forward as a [`Term::Rest`]. By `a`, the
//! derivative of `(?!ab)[a-z]+` is `(?!b)[a-z]*`.

use super::alphabet::{Alphabet, BLOCK, ascii_range};
use super::facts::Before;
use super::lengths::UNBOUNDED;
use super::term::{ANY_TEXT, EMPTY, NOTHING, Term, TermId, TermList, Terms};
use crate::base::error::Result;

pub(super) const WORD: u128 = ascii_range('0' as u32, '9' as u32)
    | ascii_range('A' as u32, 'Z' as u32)
    | ascii_range('_' as u32, '_' as u32)
    | ascii_range('a' as u32, 'z' as u32);

pub(super) struct Derivation<'a> {
    pub terms: &'a mut Terms,
    pub alphabet: &'a Alphabet,
    pub before: Before,
    pub symbol: usize,
    /// The symbols of this block that have behaved as `symbol` has.
    pub alike: u128,
}

impl Derivation<'_> {
    /// Whether the symbol is among `members` of its block.
    fn is_among(&mut self, members: u128) -> bool {
        let found = members >> (self.symbol % BLOCK) & 1 != 0;
        self.alike &= if found { members } else { !members };
        found
    }

    pub fn is_word(&mut self) -> bool {
        self.symbol < BLOCK && self.is_among(WORD)
    }

    pub fn derivative(&mut self, id: TermId) -> Result<TermId> {
        let mut alternatives = TermList::new();
        self.derive(id, &mut alternatives)?;
        Ok(self.terms.or(&alternatives))
    }

    fn derive(&mut self, id: TermId, out: &mut TermList) -> Result<()> {
        self.terms.work.spend_ticks(1)?;
        let block = self.symbol / BLOCK;
        match *self.terms.get(id) {
            Term::Nothing
            | Term::Empty
            | Term::Rest(_)
            | Term::Behind(_)
            | Term::TextStart
            | Term::WordBoundary => {}
            Term::Char(character) => {
                let symbol = self.alphabet.symbol(character);
                if symbol / BLOCK == block && self.is_among(1 << (symbol % BLOCK)) {
                    out.push(EMPTY);
                }
            }
            Term::Class(set) => {
                if self.is_among(self.alphabet.members(set, block)) {
                    out.push(EMPTY);
                }
            }
            Term::Concat(..) => self.sequence(id, out)?,
            Term::Repeat(..) if id == ANY_TEXT => out.push(id),
            Term::Repeat(body, min, max) => self.repeat(body, min, max, out)?,
            Term::Or(ref members) => {
                for &member in members.clone().iter() {
                    self.derive(member, out)?;
                }
            }
            Term::And(ref members) => self.intersection(&members.clone(), out)?,
            Term::Not(body) => {
                let body = self.derivative(body)?;
                out.push(self.terms.not(body));
            }
        }
        Ok(())
    }

    fn sequence(&mut self, mut id: TermId, out: &mut TermList) -> Result<()> {
        // The symbol may go to any part, if those before it can be empty. `guard` is what it takes
        // for them to be: `ANY_TEXT` if nothing, and `NOTHING` if they cannot.
        let mut guard = ANY_TEXT;
        while guard != NOTHING {
            let (head, tail) = self.terms.split(id);
            let start = out.len();
            self.derive(head, out)?;
            for alternative in &mut out[start..] {
                let whole = self.terms.concat(*alternative, tail);
                *alternative = self.guarded(guard, whole);
            }
            if tail == EMPTY {
                break;
            }
            guard = match self.guard(head)? {
                ANY_TEXT => guard,
                NOTHING => NOTHING,
                further => self.terms.and(&[guard, further]),
            };
            id = tail;
        }
        Ok(())
    }

    fn repeat(&mut self, body: TermId, min: u32, max: u32, out: &mut TermList) -> Result<()> {
        let start = out.len();
        self.derive(body, out)?;
        if out.len() == start {
            return Ok(());
        }
        let max = if max == UNBOUNDED { max } else { max - 1 };
        let tail = self.terms.repeat(body, min.saturating_sub(1), max);
        // Where the body matches the empty span, it can use up the minimum before this symbol.
        let guard = if min > 1 { self.guard(body)? } else { NOTHING };
        for index in start..out.len() {
            let head = out[index];
            out[index] = self.terms.concat(head, tail);
            if guard != NOTHING {
                let optional = self.terms.repeat(body, 0, max);
                let whole = self.terms.concat(head, optional);
                out.push(self.guarded(guard, whole));
            }
        }
        Ok(())
    }

    fn intersection(&mut self, members: &[TermId], out: &mut TermList) -> Result<()> {
        let (mut products, mut common) = (TermList::from_slice(&[ANY_TEXT]), TermList::new());
        for &member in members {
            let derivative = self.derivative(member)?;
            match self.terms.get(derivative).clone() {
                Term::Nothing => return Ok(()),
                // A lookahead in a loop adds a guard at every symbol. Left undistributed,
                // unions and intersections would nest without end.
                Term::Or(branches) if self.terms.facts(member).has_assertion() => {
                    self.terms.work.spend_ticks(products.len() * branches.len())?;
                    let pairs =
                        products.iter().flat_map(|&a| branches.iter().map(move |&b| [a, b]));
                    products = pairs.map(|pair| self.terms.and(&pair)).collect();
                    products.sort_unstable();
                    products.dedup();
                }
                _ => common.push(derivative),
            }
        }
        for product in products {
            common.push(product);
            out.push(self.terms.and(&common));
            common.pop();
        }
        Ok(())
    }

    /// What the text after this symbol must match for `id` to match the empty span before it.
    fn guard(&mut self, mut id: TermId) -> Result<TermId> {
        let verdict = |holds| if holds { ANY_TEXT } else { NOTHING };
        let facts = self.terms.facts(id);
        if !facts.has_assertion() || facts.lengths.min > 0 {
            return Ok(verdict(facts.is_optional()));
        }
        self.terms.work.spend_ticks(1)?;
        Ok(match self.terms.get(id).clone() {
            Term::Rest(rest) => self.derivative(rest)?,
            Term::Behind(earlier) => self.guard(earlier)?,
            Term::TextStart => verdict(self.before == Before::Start),
            Term::WordBoundary => verdict((self.before == Before::Word) != self.is_word()),
            Term::Repeat(body, 1.., _) => self.guard(body)?,
            Term::Not(body) => {
                let guard = self.guard(body)?;
                self.terms.not(guard)
            }
            Term::Or(members) => {
                let guards = self.guards(&members)?;
                self.terms.or(&guards)
            }
            Term::And(members) => {
                let guards = self.guards(&members)?;
                self.terms.and(&guards)
            }
            Term::Concat(..) => {
                let mut parts = TermList::new();
                while let Term::Concat(head, tail) = *self.terms.get(id) {
                    parts.push(head);
                    id = tail;
                }
                parts.push(id);
                let guards = self.guards(&parts)?;
                self.terms.and(&guards)
            }
            // Only a repeat with no minimum is left.
            _ => ANY_TEXT,
        })
    }

    fn guards(&mut self, ids: &[TermId]) -> Result<TermList> {
        ids.iter().map(|&id| self.guard(id)).collect()
    }

    /// `id` behind `guard`. Guards at one place are merged, or they would pile up.
    fn guarded(&mut self, guard: TermId, id: TermId) -> TermId {
        if guard == ANY_TEXT {
            return id;
        }
        let (head, tail) = self.terms.split(id);
        let (guard, id) = match *self.terms.get(head) {
            Term::Rest(other) => (self.terms.and(&[guard, other]), tail),
            _ => (guard, id),
        };
        let head = self.terms.rest(guard);
        self.terms.concat(head, id)
    }
}
