//! What an object must satisfy beyond its members' own schemas: a Boolean formula over facts.
//!
//! A fact starts false, and only a member can make it true. So dependencies and negations cost
//! one bit each, where splitting them into cases would double the rules each time.
//!
//! `dependentRequired: {"card": ["address"]}` has two facts, "has `card`" and "has `address`", and
//! the claim `Any([Fact(0, false), Fact(1, true)])`.

use crate::recognizer::json::rules::Member;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    /// The fact has this value.
    Fact(u32, bool),
    All(Vec<Claim>),
    Any(Vec<Claim>),
    /// Whether exactly one holds has this value.
    One(Vec<Claim>, bool),
}

pub(crate) struct Condition {
    pub claim: Claim,
    /// For each fact, the ways to make it true.
    pub providers: Vec<Vec<Provider>>,
    /// By ascending count.
    pub thresholds: Vec<Threshold>,
}

/// A member with a value of one of its cases.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Provider {
    pub member: u32,
    pub case: u32,
}

/// A fact that says "has at least `count` members".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Threshold {
    pub count: u32,
    pub fact: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Known(bool),
    /// It depends on `choices` facts, and `fact` is the best to decide first.
    Open {
        fact: u32,
        choices: u32,
    },
}

impl Claim {
    pub fn constant(value: bool) -> Self {
        if value { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) if parts.is_empty() => Some(true),
            Self::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn rename_facts(&mut self, rename: &mut impl FnMut(u32) -> u32) {
        match self {
            Self::Fact(fact, _) => *fact = rename(*fact),
            Self::All(parts) | Self::Any(parts) | Self::One(parts, _) => {
                parts.iter_mut().for_each(|part| part.rename_facts(rename));
            }
        }
    }

    /// Three-valued: `value` gives `None` for a fact that is still open.
    pub fn judge(&self, value: &mut impl FnMut(u32) -> Option<bool>) -> Verdict {
        // One part with the `decisive` value settles the whole.
        let (parts, decisive) = match self {
            &Self::Fact(fact, wanted) => {
                let open = Verdict::Open { fact, choices: 1 };
                return value(fact).map_or(open, |value| Verdict::Known(value == wanted));
            }
            Self::All(parts) => (parts, Some(false)),
            Self::Any(parts) => (parts, Some(true)),
            Self::One(parts, _) => (parts, None),
        };
        let (mut held, mut open) = (0, None);
        for part in parts {
            match part.judge(value) {
                Verdict::Known(known) if Some(known) == decisive => return Verdict::Known(known),
                Verdict::Known(known) => held += u32::from(known),
                // The tightest clause goes first, so that a contradiction is found early.
                Verdict::Open { fact, choices } => {
                    open = Some(match open {
                        None => (choices, fact),
                        Some(old) if decisive == Some(false) => (choices, fact).min(old),
                        Some((others, first)) => (choices + others, first),
                    });
                }
            }
        }
        match (self, open) {
            (&Self::One(_, wanted), _) if held > 1 => Verdict::Known(!wanted),
            (_, Some((choices, fact))) => Verdict::Open { fact, choices },
            (&Self::One(_, wanted), None) => Verdict::Known((held == 1) == wanted),
            (_, None) => Verdict::Known(decisive == Some(false)),
        }
    }
}

impl Condition {
    pub fn find_providers(&mut self, members: &[Member]) {
        self.providers.iter_mut().for_each(Vec::clear);
        for (index, member) in (0..).zip(members) {
            for (position, case) in (0..).zip(&member.cases) {
                for &fact in &case.effects {
                    self.providers[fact as usize].push(Provider { member: index, case: position });
                }
            }
        }
    }

    /// A fact's value in an object of `count` members, if it is about their number.
    pub fn counted(&self, fact: u32, count: u32) -> Option<bool> {
        self.thresholds.iter().find(|it| it.fact == fact).map(|it| count >= it.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_is_open_until_its_facts_settle_it() {
        let card_needs_address = Claim::Any(vec![Claim::Fact(0, false), Claim::Fact(1, true)]);
        let judge =
            |facts: [Option<bool>; 2]| card_needs_address.judge(&mut |it| facts[it as usize]);
        assert!(judge([Some(false), None]) == Verdict::Known(true));
        assert!(judge([Some(true), None]) == Verdict::Open { fact: 1, choices: 1 });
        assert!(judge([Some(true), Some(false)]) == Verdict::Known(false));
    }
}
