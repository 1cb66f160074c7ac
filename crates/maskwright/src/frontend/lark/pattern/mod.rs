//! Python's regexes, with the order of their alternatives and the laziness of their repeats.
//!
//! The other regex readers drop both, since a whole match does not depend on them.

mod classes;
mod reader;

use super::literal::Literal;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;

#[derive(Clone, Debug)]
pub(super) enum Pattern {
    Class(CharSet),
    Sequence(Vec<Pattern>),
    /// Earlier branches are preferred.
    Choice(Vec<Pattern>),
    Repeat {
        body: Box<Pattern>,
        min: u32,
        max: Option<u32>,
        lazy: bool,
    },
    Ahead {
        body: Box<Pattern>,
        negated: bool,
    },
    /// Whether the previous character is in the set.
    Behind {
        set: CharSet,
        negated: bool,
    },
}

impl Pattern {
    pub fn new(literal: &Literal, nesting: usize, work: &mut Work) -> Result<Self> {
        work.spend_ticks(8 * literal.value.len())?;
        if literal.is_regex {
            return reader::read(&literal.to_regex(), nesting, work);
        }
        let class = |character: char| match (literal.flags.is_empty(), character.is_ascii()) {
            (true, _) => CharSet::single(character),
            // Python also takes `ſ` for `s`, but whatever reads a keyword such as "select"i won't.
            (false, true) => CharSet::from_ranges(
                [character.to_ascii_lowercase(), character.to_ascii_uppercase()].map(|c| (c, c)),
            ),
            (false, false) => classes::fold_case(&CharSet::single(character)),
        };
        Ok(Self::Sequence(literal.value.chars().map(class).map(Self::Class).collect()))
    }

    /// The least and the most characters in a match, as Python counts them.
    pub fn widths(&self) -> (u64, u64) {
        match self {
            Self::Class(_) => (1, 1),
            Self::Ahead { .. } | Self::Behind { .. } => (0, 0),
            Self::Sequence(items) => (items.iter().map(Self::widths)).fold((0, 0), |sum, item| {
                (item.0.saturating_add(sum.0), item.1.saturating_add(sum.1))
            }),
            Self::Choice(branches) => (branches.iter().map(Self::widths))
                .fold((u64::MAX, 0), |all, branch| (all.0.min(branch.0), all.1.max(branch.1))),
            Self::Repeat { body, min, max, .. } => {
                let (least, most) = body.widths();
                let max = max.map_or(u64::MAX, u64::from);
                (least.saturating_mul((*min).into()), most.saturating_mul(max))
            }
        }
    }

    /// At least the characters that a match can start with.
    pub fn first(&self) -> CharSet {
        let mut ranges = Vec::new();
        self.add_first(&mut ranges);
        CharSet::from_ranges(ranges)
    }

    /// Returns whether a match may be empty.
    fn add_first(&self, ranges: &mut Vec<(char, char)>) -> bool {
        match self {
            Self::Class(set) => {
                ranges.extend_from_slice(set.ranges());
                false
            }
            Self::Ahead { .. } | Self::Behind { .. } => true,
            Self::Sequence(items) => items.iter().all(|item| item.add_first(ranges)),
            Self::Choice(branches) => branches.iter().filter(|b| b.add_first(ranges)).count() > 0,
            Self::Repeat { body, min, .. } => body.add_first(ranges) || *min == 0,
        }
    }

    /// Whether it may look at the character before its start.
    pub fn looks_back(&self) -> bool {
        match self {
            Self::Class(_) => false,
            Self::Behind { .. } => true,
            Self::Ahead { body, .. } | Self::Repeat { body, .. } => body.looks_back(),
            Self::Choice(branches) => branches.iter().any(Self::looks_back),
            Self::Sequence(items) => {
                let empty = items.iter().take_while(|item| item.widths().0 == 0).count();
                items.iter().take(empty + 1).any(Self::looks_back)
            }
        }
    }
}
