//! Turns an [`Expr`] into a term, and moves a count that spans the whole text into a window.

use rustc_hash::FxHashMap;

use super::lengths::{UNBOUNDED, Window};
use super::rewrite::{Place, Rewriter};
use super::term::{ANY_TEXT, EMPTY, NOTHING, Term, TermId, TermList, Terms};
use crate::base::error::Result;
use crate::language::expr::Node;
use crate::language::{CharSet, Expr};

/// A text matches `expr` exactly when it matches the term and its length is in the window.
pub(super) fn lower(
    expr: &Expr,
    terms: &mut Terms,
    rewriter: &mut Rewriter,
) -> Result<(TermId, Window)> {
    let mut lowering = Lowering { terms, done: FxHashMap::default(), sets: FxHashMap::default() };
    let term = lowering.lower(expr)?;
    let term = rewriter.rewrite(terms, term, Place::AtStart)?;
    let term = rewriter.rewrite(terms, term, Place::AtEnd)?;
    let mut window = Window::ALL;
    let parts: TermList = match terms.get(term).clone() {
        Term::And(parts) => parts.iter().map(|&part| uncount(terms, part, &mut window)).collect(),
        _ => [uncount(terms, term, &mut window)].into_iter().collect(),
    };
    Ok((terms.and(&parts), window))
}

/// If one repeated class decides the length of `term`, lifts its count into `window`, so that
/// one state serves for every count: `id[0-9]{1,500}` becomes `id[0-9]*` with 3 to 502 characters.
fn uncount(terms: &mut Terms, term: TermId, window: &mut Window) -> TermId {
    let facts = *terms.facts(term);
    let (mut parts, mut tail) = (TermList::new(), term);
    while let Term::Concat(head, next) = *terms.get(tail) {
        parts.push(head);
        tail = next;
    }
    parts.push(tail);
    let varies = |&part: &TermId| terms.facts(part).lengths.min != terms.facts(part).lengths.max;
    let index = parts.iter().position(varies).unwrap_or(parts.len() - 1);
    let Term::Repeat(body, min, max) = *terms.get(parts[index]) else { return term };
    let counted = min > 1 || (max > 1 && max != UNBOUNDED);
    let is_class = matches!(terms.get(body), Term::Char(_) | Term::Class(_));
    // A length that overflowed would turn into no limit at all.
    let saturated =
        facts.lengths.min == UNBOUNDED || (facts.lengths.max == UNBOUNDED && max != UNBOUNDED);
    if !counted
        || !is_class
        || saturated
        || !facts.is_plain()
        || parts[index + 1..].iter().any(varies)
    {
        return term;
    }
    *window = window.intersection(Window { min: facts.lengths.min, max: facts.lengths.max });
    parts[index] = terms.repeat(body, 0, UNBOUNDED);
    parts.iter().rfold(EMPTY, |tail, &head| terms.concat(head, tail))
}

struct Lowering<'a> {
    terms: &'a mut Terms,
    /// An expression may share a subtree many times over.
    done: FxHashMap<&'a Expr, TermId>,
    sets: FxHashMap<&'a CharSet, u32>,
}

impl<'a> Lowering<'a> {
    fn lower(&mut self, expr: &'a Expr) -> Result<TermId> {
        self.terms.work.spend_ticks(1)?;
        let is_large = expr.depth() > 2 || matches!(expr.node(), Node::Literals(_));
        if is_large && let Some(&term) = self.done.get(expr) {
            return Ok(term);
        }
        let mut children = TermList::new();
        for child in expr.node().children() {
            children.push(self.lower(child)?);
        }
        let term = self.combine(expr.node(), &children)?;
        if is_large {
            self.done.insert(expr, term);
        }
        Ok(term)
    }

    #[inline(never)] // Keeps the recursive frame small.
    fn combine(&mut self, node: &'a Node, children: &[TermId]) -> Result<TermId> {
        let terms = &mut *self.terms;
        let (term, negated) = match *node {
            Node::Class(ref set) => return Ok(self.class(set)),
            Node::Literals(ref texts) => return literals(terms, texts),
            Node::Concat(_) => {
                return Ok(children.iter().rfold(EMPTY, |tail, &head| terms.concat(head, tail)));
            }
            Node::Or(_) => return Ok(terms.or(children)),
            Node::And(_) => return Ok(terms.and(children)),
            Node::Not(_) => return Ok(terms.not(children[0])),
            Node::Repeat { min, max, .. } => {
                return Ok(terms.repeat(children[0], min, max.unwrap_or(UNBOUNDED)));
            }
            Node::LookBehind { negated, .. } => {
                let earlier = terms.concat(ANY_TEXT, children[0]);
                let earlier = if negated { terms.not(earlier) } else { earlier };
                return Ok(terms.behind(earlier));
            }
            Node::TextStart => return Ok(terms.intern(Term::TextStart)),
            Node::TextEnd => return Ok(terms.rest(EMPTY)),
            Node::WordBoundary { negated: false } => return Ok(terms.intern(Term::WordBoundary)),
            Node::WordBoundary { negated: true } => (terms.intern(Term::WordBoundary), true),
            Node::LookAhead { negated, .. } => (children[0], negated),
        };
        // `(?=a)` says that all the rest of the text matches `a.*`.
        let rest = terms.concat(term, ANY_TEXT);
        let rest = if negated { terms.not(rest) } else { rest };
        Ok(terms.rest(rest))
    }

    fn class(&mut self, set: &'a CharSet) -> TermId {
        let index = match *set.ranges() {
            [] => return NOTHING,
            [(low, high)] if low == high => return self.terms.intern(Term::Char(low)),
            _ if set.is_any() => 0,
            _ => *self.sets.entry(set).or_insert_with(|| {
                self.terms.bytes += size_of_val(set.ranges());
                self.terms.sets.push(set.clone());
                self.terms.sets.len() as u32 - 1
            }),
        };
        self.terms.work.charge_ticks(set.ranges().len() / 8);
        self.terms.intern(Term::Class(index))
    }
}

/// Builds sorted `texts` into a trie, so that a derivative does not read all of them.
fn literals(terms: &mut Terms, texts: &[Box<str>]) -> Result<TermId> {
    // The path to the last text: each character, with the finished branches that follow it.
    let mut path = vec![('\0', TermList::new())];
    for text in texts {
        terms.work.spend_ticks(text.len())?;
        let shared = text.chars().zip(&path[1..]).take_while(|(a, b)| *a == b.0).count();
        close_path(terms, &mut path, shared);
        path.extend(text.chars().skip(shared).map(|character| (character, TermList::new())));
        let last = path.len() - 1;
        path[last].1.push(EMPTY);
    }
    close_path(terms, &mut path, 0);
    Ok(terms.or(&path[0].1))
}

fn close_path(terms: &mut Terms, path: &mut Vec<(char, TermList)>, kept: usize) {
    for depth in (kept + 1..path.len()).rev() {
        let (head, tail) = (terms.intern(Term::Char(path[depth].0)), terms.or(&path[depth].1));
        path[depth - 1].1.push(terms.concat(head, tail));
    }
    path.truncate(kept + 1);
}
