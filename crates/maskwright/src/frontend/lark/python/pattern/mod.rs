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
    /// Its body has no assertions of its own.
    Behind {
        body: Box<Pattern>,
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

    /// How many characters before its start it may look at.
    pub fn reach(&self) -> u64 {
        match self {
            Self::Behind { body, .. } => body.widths().1,
            Self::Sequence(items) => {
                let (mut read, mut reach) = (0_u64, 0);
                for item in items {
                    reach = reach.max(item.reach().saturating_sub(read));
                    read = read.saturating_add(item.widths().0);
                }
                reach
            }
            _ => self.parts().iter().map(Self::reach).max().unwrap_or(0),
        }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Class(_) => &[],
            Self::Sequence(parts) | Self::Choice(parts) => parts,
            Self::Repeat { body, .. } | Self::Ahead { body, .. } | Self::Behind { body, .. } => {
                std::slice::from_ref(body)
            }
        }
    }

    /// Whether it, or any part of it, passes the test.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.has(test))
    }

    pub fn has_assertion(&self) -> bool {
        self.has(&|part| matches!(part, Self::Ahead { .. } | Self::Behind { .. }))
    }

    /// Whether it is a run of single characters, like `[ \t]+`. Two of its matches in a row are
    /// then one match.
    pub fn is_run(&self) -> bool {
        matches!(self, Self::Repeat { body, min: 0 | 1, max: None, lazy: false }
            if body.widths() == (1, 1) && !body.has_assertion())
    }

    /// The same, where the text must end after it. That leaves no alternative preferred.
    pub fn until_end(self) -> Self {
        let more = Self::Class(CharSet::any()).into();
        Self::Sequence(vec![self, Self::Ahead { body: more, negated: true }])
    }

    fn behind(set: CharSet, negated: bool) -> Self {
        Self::Behind { body: Self::Class(set).into(), negated }
    }
}
