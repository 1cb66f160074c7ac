//! How an unfinished array or object can be finished, and at what price.
//!
//! One search serves three ends. With every value free, it says whether a rule has a value at all,
//! and whether a member may come next. With [`Prices`] in tokens, it gives the cheapest ending.

mod array;
mod bits;
mod cache;
mod condition;
mod object;
mod object_search;

pub(crate) use self::bits::Bits;
pub(crate) use self::cache::{ObjectSoFar, SearchCache};
pub(crate) use self::condition::{Claim, Condition, Threshold};
use super::rules::{Case, RuleId, Rules, ValueSetId};
use crate::base::error::Result;
use crate::base::work::Work;

/// The price of what cannot be written.
pub(crate) const NEVER: u64 = u64::MAX;
/// Higher prices count as this one, so that sums cannot overflow.
const HIGHEST: u64 = 1 << 30;

/// What one rule remembers of a container so far. Arrays and objects share the type so that one
/// kind of frame serves both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    /// The members of an object that the order of keys allows next, written or not.
    due: std::ops::Range<u32>,
    /// How many required keys are still to come. In an array, 1 while a required repeat is.
    missing: u32,
    /// In an object, a bit for each written key and then for each true fact. In an array, a word
    /// for each counter.
    bits: Bits,
}

/// A way to finish a container.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub price: u64,
    /// The member to write next, or 0 for another item; `None` to close at once.
    pub next: Option<u32>,
    /// Whether it has members or items beyond an object's required keys.
    pub has_extras: bool,
}

/// The price of the cheapest value of each set and rule. Whatever is not listed is free.
#[derive(Default)]
pub(crate) struct Prices {
    pub value_sets: Vec<u64>,
    pub arrays: Vec<u64>,
    pub objects: Vec<u64>,
    /// By object rule and member: its key, with the quotes, the colon and a comma.
    pub keys: Vec<Box<[u32]>>,
    /// If not, the only prices are 0 and [`NEVER`], and any plan will do.
    pub is_in_tokens: bool,
}

/// For rules in which every case has a value.
static FREE: Prices = Prices {
    value_sets: Vec::new(),
    arrays: Vec::new(),
    objects: Vec::new(),
    keys: Vec::new(),
    is_in_tokens: false,
};

impl Prices {
    /// Given the prices of the sets' scalars, finds those of the rules, and lowers the sets' to
    /// match. Containers hold each other, so this repeats until nothing gets cheaper.
    pub fn with_containers(mut self, rules: &Rules, work: &mut Work) -> Result<Self> {
        self.arrays = vec![NEVER; rules.arrays.len()];
        self.objects = vec![NEVER; rules.objects.len()];
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            work.spend(1 + rules.value_sets.len() / 16)?;
            // Children mostly come after their parents, so backwards takes the fewest rounds.
            for (id, set) in rules.value_sets.iter().enumerate().rev() {
                let before = self.value_sets[id];
                for &rule in &set.arrays {
                    let price = self.price_array(rules, rule, work)?;
                    self.value_sets[id] = self.value_sets[id].min(price);
                }
                for &rule in &set.objects {
                    let price = self.price_object(rules, rule, work)?;
                    self.value_sets[id] = self.value_sets[id].min(price);
                }
                is_changed |= self.value_sets[id] < before;
            }
        }
        Ok(self)
    }

    fn price_array(&mut self, rules: &Rules, id: RuleId, work: &mut Work) -> Result<u64> {
        if self.arrays[id as usize] > 0 {
            let rule = rules.array(id);
            self.arrays[id as usize] =
                self.with_brackets(rule.plan(&rule.start(), 0, self, work)?);
        }
        Ok(self.arrays[id as usize])
    }

    fn price_object(&mut self, rules: &Rules, id: RuleId, work: &mut Work) -> Result<u64> {
        if self.objects[id as usize] > 0 {
            let rule = rules.object(id);
            let plan = rule.plan(&rule.start(), 0, self.of_members(id), work)?;
            self.objects[id as usize] = self.with_brackets(plan);
        }
        Ok(self.objects[id as usize])
    }

    fn with_brackets(&self, plan: Option<Plan>) -> u64 {
        plan.map_or(NEVER, |plan| if self.is_in_tokens { (plan.price + 2).min(HIGHEST) } else { 0 })
    }

    #[inline]
    pub fn of(&self, id: ValueSetId) -> u64 {
        self.value_sets.get(id as usize).copied().unwrap_or(0)
    }

    /// The price of the cheapest case that has a value.
    pub fn cheapest(&self, cases: &[Case]) -> Option<u64> {
        cases.iter().map(|case| self.of(case.values)).filter(|&price| price != NEVER).min()
    }

    pub fn of_members(&self, rule: RuleId) -> MemberPrices<'_> {
        MemberPrices { values: self, keys: self.keys.get(rule as usize).map_or(&[], |keys| keys) }
    }
}

/// The prices that one object rule needs.
#[derive(Clone, Copy)]
pub(crate) struct MemberPrices<'a> {
    values: &'a Prices,
    keys: &'a [u32],
}

impl MemberPrices<'_> {
    pub fn key(self, member: u32) -> u64 {
        self.keys.get(member as usize).map_or(1, |&price| price.into())
    }
}

/// The price of `count` things.
fn times(price: u64, count: u32) -> u64 {
    price.saturating_mul(count.into()).min(HIGHEST)
}
