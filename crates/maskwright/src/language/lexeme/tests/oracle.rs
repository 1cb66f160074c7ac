//! Matches an expression by its definition, sharing no code with the automaton.

use std::collections::BTreeSet;

use crate::language::Expr;
use crate::language::expr::Node;
use crate::language::lexeme::Encoding;

pub fn matches(expr: &Expr, text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    ends(expr, &text, 0).contains(&text.len())
}

/// The text that `bytes` spell, according to the standard library or `serde_json`.
pub fn decode(encoding: Encoding, bytes: &[u8]) -> Option<String> {
    match encoding {
        Encoding::Utf8 => String::from_utf8(bytes.to_vec()).ok(),
        Encoding::JsonString => serde_json::from_slice(&[b"\"", bytes, b"\""].concat()).ok(),
    }
}

/// Where the matches that begin at `start` end.
fn ends(expr: &Expr, text: &[char], start: usize) -> BTreeSet<usize> {
    let here_if = |holds: bool| holds.then_some(start).into_iter().collect();
    let of = |part: &Expr| ends(part, text, start);
    let then = |starts: BTreeSet<usize>, part: &Expr| -> BTreeSet<usize> {
        starts.into_iter().flat_map(|start| ends(part, text, start)).collect()
    };
    let is_word = |at: usize| text.get(at).is_some_and(|&c| c.is_ascii_alphanumeric() || c == '_');
    match expr.node() {
        Node::Class(set) => {
            text.get(start).filter(|&&c| set.contains(c)).map(|_| start + 1).into_iter().collect()
        }
        Node::Literals(literals) => {
            (literals.iter().map(|literal| Vec::from_iter(literal.chars())))
                .filter(|literal| text[start..].starts_with(literal))
                .map(|literal| start + literal.len())
                .collect()
        }
        Node::Concat(parts) => parts.iter().fold(here_if(true), then),
        Node::Or(branches) => branches.iter().flat_map(of).collect(),
        Node::And(parts) => parts.iter().map(of).reduce(|a, b| &a & &b).unwrap(),
        Node::Not(body) => &BTreeSet::from_iter(start..=text.len()) - &of(body),
        Node::Repeat { body, min, max } => {
            let mut newest = (0..*min).fold(here_if(true), |starts, _| then(starts, body));
            let mut all = newest.clone();
            for _ in *min..max.unwrap_or(u32::MAX) {
                newest = &then(newest, body) - &all;
                if newest.is_empty() {
                    break;
                }
                all.extend(&newest);
            }
            all
        }
        Node::LookAhead { body, negated } => here_if(of(body).is_empty() == *negated),
        Node::LookBehind { body, negated } => {
            here_if((0..=start).any(|from| ends(body, text, from).contains(&start)) != *negated)
        }
        Node::TextStart => here_if(start == 0),
        Node::TextEnd => here_if(start == text.len()),
        Node::WordBoundary { negated } => {
            here_if((is_word(start.wrapping_sub(1)) != is_word(start)) != *negated)
        }
    }
}
