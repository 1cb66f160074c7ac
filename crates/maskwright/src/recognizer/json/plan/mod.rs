//! How an unfinished array or object can be finished, and at what price.
//!
//! One search serves three ends: which rules have a value at all, whether a member may come next,
//! and the shortest ending.

mod array;
pub(super) mod condition;
mod object;

use smallvec::SmallVec;

use super::rules::{Cell, LexemeId, NodeId, RuleId, Rules};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::formula::TypeSet;

/// The price of what cannot be written.
pub(super) const NEVER: u64 = u64::MAX;
/// Higher prices count as this one, so that sums cannot overflow.
const HIGHEST: u64 = 1 << 30;

/// What one rule remembers of a container so far.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Progress {
    /// In an object, the ordered members before this one can no longer be written.
    floor: u32,
    /// The required keys, or the required repeat, still to come.
    missing: u32,
    /// In an object, a bit for each named key and then each fact. In an array, the counters.
    words: SmallVec<[u64; 2]>,
}

/// A way to finish a container.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub price: u64,
    /// The member to write next, or 0 for another item; `None` to close at once.
    pub next: Option<u32>,
}

/// The price of the cheapest value of each node and container rule.
#[derive(Default)]
pub(super) struct Prices {
    pub nodes: Vec<u64>,
    pub arrays: Vec<u64>,
    pub objects: Vec<u64>,
    /// Empty unless prices are in bytes. Otherwise any plan will do, and all that exists is free.
    pub lexemes: Vec<u64>,
    pub is_in_bytes: bool,
}

/// For rules in which every cell has a value.
pub(super) static FREE: Prices = Prices {
    nodes: Vec::new(),
    arrays: Vec::new(),
    objects: Vec::new(),
    lexemes: Vec::new(),
    is_in_bytes: false,
};

impl Prices {
    /// Lowers `self.nodes`, which holds the scalars' prices, to the least fixed point.
    pub fn settle(mut self, rules: &Rules, work: &mut Work) -> Result<Self> {
        self.arrays = vec![NEVER; rules.arrays.len()];
        self.objects = vec![NEVER; rules.objects.len()];
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            work.spend(1 + rules.nodes.len() / 16)?;
            // Children mostly come after their parents.
            for (id, node) in rules.nodes.iter().enumerate().rev() {
                let arrays = node.arrays.iter().map(|&rule| (TypeSet::ARRAY, rule));
                for (kind, rule) in arrays.chain(node.objects.iter().map(|&r| (TypeSet::OBJECT, r)))
                {
                    let price = self.reprice(rules, kind, rule, work)?;
                    is_changed |= price < self.nodes[id];
                    self.nodes[id] = self.nodes[id].min(price);
                }
            }
        }
        Ok(self)
    }

    fn reprice(
        &mut self,
        rules: &Rules,
        kind: TypeSet,
        id: RuleId,
        work: &mut Work,
    ) -> Result<u64> {
        let is_array = kind == TypeSet::ARRAY;
        if if is_array { &self.arrays } else { &self.objects }[id as usize] == 0 {
            return Ok(0);
        }
        let plan = match is_array {
            true => rules.array(id).plan(&rules.array(id).start(), 0, self, work)?,
            false => rules.object(id).plan(&rules.object(id).start(), 0, self, work)?,
        };
        let brackets =
            |plan: Plan| if self.is_in_bytes { (plan.price + 2).min(HIGHEST) } else { 0 };
        let price = plan.map_or(NEVER, brackets);
        (if is_array { &mut self.arrays } else { &mut self.objects })[id as usize] = price;
        Ok(price)
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> u64 {
        self.nodes.get(id as usize).copied().unwrap_or(0)
    }

    fn lexeme(&self, id: LexemeId) -> u64 {
        self.lexemes.get(id as usize).copied().unwrap_or(0)
    }

    /// The price of the cheapest cell that has a value.
    pub fn cheapest(&self, cells: &[Cell]) -> Option<u64> {
        cells.iter().map(|cell| self.node(cell.node)).filter(|&price| price != NEVER).min()
    }
}

// PERF: a derived clone would copy the words one by one.
impl Clone for Progress {
    #[inline]
    fn clone(&self) -> Self {
        Self { words: SmallVec::from_slice(&self.words), ..*self }
    }
}

impl Progress {
    #[inline]
    fn bit(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 != 0
    }

    #[inline]
    fn set_bit(&mut self, index: usize) {
        self.words[index / 64] |= 1 << (index % 64);
    }
}

/// The price of `count` things.
fn times(price: u64, count: u32) -> u64 {
    price.saturating_mul(count.into()).min(HIGHEST)
}
