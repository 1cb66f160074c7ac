//! Removes the assertions that read the previous character: multi-line `^` and Unicode `\b`.
//!
//! Each is settled from the characters that can precede it, after splitting a class just before it
//! in two if need be. One that stays unsettled is refused, never approximated.

use super::tree::{Behind, Edge, Tree};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::CharSet;

/// A superset of what can come just before a place.
#[derive(Clone, Default)]
struct Before {
    characters: CharSet,
    text_start: bool,
}

impl Before {
    fn one_of(characters: CharSet) -> Self {
        Self { characters, text_start: false }
    }

    fn add(&mut self, other: &Self, work: &mut Work) -> Result<()> {
        work.spend(1 + (self.characters.ranges().len() + other.characters.ranges().len()) / 4)?;
        self.characters = self.characters.union(&other.characters);
        self.text_start |= other.text_start;
        Ok(())
    }

    /// Whether the previous character is one of `characters`, if that is certain.
    fn is_among(&self, characters: &CharSet) -> Option<bool> {
        let shared = self.characters.intersection(characters);
        if shared.is_empty() {
            return Some(false);
        }
        (shared == self.characters && !self.text_start).then_some(true)
    }
}

/// The same language without [`Tree::Behind`], and pinned to the start of the text.
pub(super) fn resolve(tree: Tree, left: Edge, work: &mut Work) -> Result<Tree> {
    let start = Before { characters: CharSet::default(), text_start: true };
    if left != Edge::Open {
        return settle(tree, &start, work);
    }
    let branches = if let Tree::Choice(branches) = tree { branches } else { vec![tree] };
    let searches = branches.into_iter().map(|branch| {
        let mut items = vec![Tree::Class(CharSet::any()).repeat(0, None)];
        branch.append_to(&mut items);
        Tree::Sequence(items)
    });
    settle(Tree::choice(searches.collect()), &start, work)
}

fn settle(tree: Tree, before: &Before, work: &mut Work) -> Result<Tree> {
    Ok(match tree {
        Tree::Sequence(items) => Tree::Sequence(settle_sequence(items, before.clone(), work)?),
        Tree::Choice(branches) => {
            let settled = branches.into_iter().map(|branch| settle(branch, before, work));
            Tree::Choice(settled.collect::<Result<_>>()?)
        }
        Tree::Repeat { body, min, max } => {
            let before = if max == Some(1) { before } else { &looped(&body, before, work)? };
            settle(*body, before, work)?.repeat(min, max)
        }
        Tree::Ahead { body, negated } => settle(*body, before, work)?.ahead(negated),
        Tree::Behind(behind) => match before.is_among(&behind.characters) {
            Some(true) => settle(behind.then, before, work)?,
            Some(false) => settle(behind.otherwise, before, work)?,
            None => return Err(unsettled(&behind)),
        },
        leaf => leaf,
    })
}

fn settle_sequence(items: Vec<Tree>, mut before: Before, work: &mut Work) -> Result<Vec<Tree>> {
    let mut settled = Vec::with_capacity(items.len());
    let mut items = items.into_iter().peekable();
    while let Some(mut item) = items.next() {
        let next = after(&item, &before, work)?;
        if let Some(assertion @ Tree::Behind(behind)) = items.peek()
            && next.is_among(&behind.characters).is_none()
            && let Some(cases) = split(&item, &behind.characters, assertion)
        {
            item = cases;
            items.next();
        }
        settled.push(settle(item, &before, work)?);
        before = next;
    }
    Ok(settled)
}

/// A class or its repeat followed by `assertion`, as a choice by the last character.
fn split(item: &Tree, characters: &CharSet, assertion: &Tree) -> Option<Tree> {
    let (body, min, max) = match item {
        Tree::Repeat { body, min, max } if *max != Some(0) => (&**body, *min, *max),
        _ => (item, 1, Some(1)),
    };
    let class = match body {
        Tree::Class(class) => class.clone(),
        Tree::Literal(text) if text.chars().count() == 1 => CharSet::single(text.chars().next()?),
        _ => return None,
    };
    let endings = [characters, &characters.complement()]
        .map(|side| Tree::Sequence(vec![Tree::Class(class.intersection(side)), assertion.clone()]));
    let others = body.clone().repeat(min.saturating_sub(1), max.map(|max| max - 1));
    let mut cases = vec![Tree::Sequence(vec![others, Tree::Choice(endings.into())])];
    cases.extend((min == 0).then(|| assertion.clone()));
    Some(Tree::choice(cases))
}

/// What can come just before the end of `tree`.
fn after(tree: &Tree, before: &Before, work: &mut Work) -> Result<Before> {
    work.spend(1 + before.characters.ranges().len() / 16)?;
    Ok(match tree {
        Tree::Literal(text) => {
            Before::one_of(CharSet::from_ranges(text.chars().next_back().map(|last| (last, last))))
        }
        Tree::Class(class) => Before::one_of(class.clone()),
        Tree::Sequence(items) => {
            items.iter().try_fold(before.clone(), |before, item| after(item, &before, work))?
        }
        Tree::Choice(branches) => {
            let mut all = Before::default();
            for branch in branches {
                all.add(&after(branch, before, work)?, work)?;
            }
            all
        }
        Tree::Repeat { body, min: 0, .. } => looped(body, before, work)?,
        Tree::Repeat { body, .. } => after(body, before, work)?,
        _ => before.clone(),
    })
}

/// What can come just before any turn of a loop over `body`.
fn looped(body: &Tree, before: &Before, work: &mut Work) -> Result<Before> {
    let mut all = after(body, before, work)?;
    all.add(before, work)?;
    Ok(all)
}

fn unsettled(behind: &Behind) -> Error {
    Error::new(ErrorKind::Unsupported, "this assertion cannot be enforced after what precedes it")
        .with_span(behind.span.clone())
        .with_help("put it right after a literal or a class, or use the ASCII `(?-u:\\b)`")
}
