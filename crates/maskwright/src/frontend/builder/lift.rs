//! Lifts regular rules into the rules that use them, so that they become terminals.
//!
//! The language never changes. A grammar written character by character then costs
//! the parser one step for a whole name or string.

use rustc_hash::FxHashMap;

use super::part::{Part, Shape};
use crate::recognizer::network::SymbolId;
use crate::recognizer::network::analysis::components;

/// Larger or deeper rules stay rules, so that copies cannot multiply.
const MAX_SIZE: usize = 2_000;
const MAX_DEPTH: usize = 64;

pub(crate) fn lift(rules: &mut [(SymbolId, Part)]) {
    let indices: FxHashMap<SymbolId, u32> = rules.iter().map(|rule| rule.0).zip(0..).collect();
    let mut uses = vec![Vec::new(); rules.len()];
    for ((_, body), uses) in rules.iter().zip(&mut uses) {
        body.for_each_symbol(&mut |symbol| uses.extend(indices.get(&symbol).copied()));
    }
    let component = components(&uses);
    let mut order: Vec<usize> = (0..rules.len()).collect();
    order.sort_by_key(|&index| component[index]);

    let mut lifted: FxHashMap<SymbolId, Part> = FxHashMap::default();
    for index in order {
        let (symbol, body) = &mut rules[index];
        *body = body.substitute(&|symbol| lifted.get(&symbol).cloned());
        for side in [Side::Left, Side::Right] {
            if mentions(body, *symbol)
                && let Some(solved) = solve(body, *symbol, side)
            {
                *body = solved;
            }
        }
        if body.is_regular() && body.size() <= MAX_SIZE && body.depth() <= MAX_DEPTH {
            *body = body.clone().lifted();
            lifted.insert(*symbol, body.clone());
        }
    }
}

/// The end of its own body at which a rule refers to itself.
#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

impl Side {
    /// Puts `inner` on this side of `rest`.
    fn join(self, inner: Part, rest: Part) -> Part {
        Part::sequence(if matches!(self, Self::Left) { [inner, rest] } else { [rest, inner] })
    }
}

/// Arden's rule: `a = step a | base` is `step* base`, and likewise on the left.
fn solve(body: &Part, rule: SymbolId, side: Side) -> Option<Part> {
    let Linear { steps, bases } = split(body, rule, side)?;
    Some(side.join(Part::choice(bases), Part::choice(steps).star()))
}

#[derive(Default)]
struct Linear {
    steps: Vec<Part>,
    bases: Vec<Part>,
}

fn split(part: &Part, rule: SymbolId, side: Side) -> Option<Linear> {
    let mut linear = Linear::default();
    match part.shape() {
        _ if !mentions(part, rule) => linear.bases.push(part.clone()),
        Shape::Symbol(_) => linear.steps.push(Part::empty()),
        Shape::Repeat { body, min: 0, max: Some(1) } => {
            linear = split(body, rule, side)?;
            linear.bases.push(Part::empty());
        }
        Shape::Choice(branches) => {
            for branch in branches {
                let Linear { steps, bases } = split(branch, rule, side)?;
                linear.steps.extend(steps);
                linear.bases.extend(bases);
            }
        }
        Shape::Sequence(parts) => {
            let (end, rest) = match side {
                Side::Left => parts.split_first()?,
                Side::Right => parts.split_last()?,
            };
            let rest = Part::sequence(rest.iter().cloned());
            if mentions(&rest, rule) {
                return None;
            }
            let Linear { steps, bases } = split(end, rule, side)?;
            for (from, into) in [(steps, &mut linear.steps), (bases, &mut linear.bases)] {
                if !from.is_empty() {
                    into.push(side.join(Part::choice(from), rest.clone()));
                }
            }
        }
        _ => return None,
    }
    Some(linear)
}

fn mentions(part: &Part, rule: SymbolId) -> bool {
    let mut found = false;
    part.for_each_symbol(&mut |symbol| found |= symbol == rule);
    found
}
