//! The most tokens that each value, array and object can take, whatever surrounds it.
//!
//! Whole values and required keys have their prices. A text that the model has begun is counted
//! at one token a byte, since there is no telling where it will be cut.

use crate::Vocabulary;
use crate::base::error::Result;
use crate::recognizer::budget::Budget;
use crate::recognizer::json::finish::Catalogue;
use crate::recognizer::json::finish::prices::OUT_OF_REACH;
use crate::recognizer::json::finish::writer::Writer;
use crate::recognizer::json::mask::Reach;
use crate::recognizer::json::plan::NEVER;
use crate::recognizer::json::read::{Reader, State};
use crate::recognizer::json::rules::{
    ArrayRule, Case, LexemeId, ObjectRule, Repeats, RuleId, Rules, ValueSet,
};
use crate::recognizer::json::spelling::canonical;

/// What finishes a value of one set.
pub(super) struct ValueBounds {
    /// From its start.
    pub whole: u64,
    /// From anywhere inside a scalar.
    pub inside_scalar: u64,
    /// From anywhere that one token can lead to from its start.
    pub after_opening: u64,
}

impl ValueBounds {
    pub fn of_all(
        catalogue: &Catalogue,
        reader: &Reader,
        counter: &mut Budget<'_>,
    ) -> Result<Vec<Self>> {
        let rules = &reader.rules;
        // A price counts the cheapest item or key again and again. Where they must all differ,
        // only writing the value shows what it takes.
        let needs_several = |rule: &ArrayRule| rule.count.min > 1 || searched_items(rule) > 0;
        let is_price_too_low =
            rules.arrays.iter().any(|it| it.repeats != Repeats::Allowed && needs_several(it))
                || rules
                    .objects
                    .iter()
                    .any(|rule| !rule.key_classes.is_empty() && made_up_keys(rule) > 1);
        let mut all = Vec::with_capacity(rules.value_sets.len());
        for (id, set) in (0..).zip(&rules.value_sets) {
            let whole = match catalogue.cheapest.prices.of(id) {
                NEVER => 0,
                price
                    if is_price_too_low
                        && matches!(catalogue.cheapest.opening(id), b"[" | b"{") =>
                {
                    let writer = Writer::new(catalogue, reader, counter, usize::MAX);
                    let summary = writer.summarise(State::before_value(id), None)?;
                    summary
                        .map_or(OUT_OF_REACH, |summary| price.max(summary.tokens(counter) as u64))
                }
                price => price,
            };
            let inside_scalar = inside_scalar(rules, set, counter.vocabulary());
            let whole = whole.min(OUT_OF_REACH);
            all.push(Self { whole, inside_scalar, after_opening: whole.max(inside_scalar) });
        }
        Ok(all)
    }
}

fn inside_scalar(rules: &Rules, set: &ValueSet, vocabulary: &Vocabulary) -> u64 {
    let literals = set.literals().iter().map(|text| canonical(text.as_bytes()).len() as u64);
    let matched = set.lexemes.iter().map(|&lexeme| inside_lexeme(rules, lexeme, vocabulary));
    let strings = literals.chain(matched).map(|body| body + 2);
    let numbers = set.number.iter().map(|rule| rule.ending_ceiling() as u64);
    strings.chain(numbers).fold("false".len() as u64, u64::max)
}

fn inside_lexeme(rules: &Rules, lexeme: LexemeId, vocabulary: &Vocabulary) -> u64 {
    let tokens = rules.lexeme(lexeme).ending_tokens_anywhere(vocabulary);
    tokens.map_or(OUT_OF_REACH, |tokens| OUT_OF_REACH.min(tokens as u64))
}

fn most(cases: &[Case], values: &[ValueBounds], field: impl Fn(&ValueBounds) -> u64) -> u64 {
    cases.iter().map(|case| field(&values[case.values as usize])).max().unwrap_or(0)
}

pub(super) struct ArrayBounds {
    /// One whole item, with its comma.
    item: u64,
    /// How many items `contains` or a required repeat may call for.
    searched: u64,
    /// The most that a spare item takes, and whether the array has enough of those.
    spare: u64,
    has_spares: bool,
    /// What starting another item can add: if it opens no container, and if it does.
    pub next_started: u64,
    pub next_opened: u64,
    /// What one turn away from an earlier item can add.
    turn: u64,
}

impl ArrayBounds {
    pub fn of_all(catalogue: &Catalogue, rules: &Rules, values: &[ValueBounds]) -> Vec<Self> {
        let of_rule = |(id, rule): (RuleId, &ArrayRule)| {
            let items = rule.positions.iter().map(|cases| most(cases, values, |value| value.whole));
            let (spare, has_spares) = catalogue.spares.item_costs(rules, id);
            let (item, searched) = (spare.max(1 + items.max().unwrap_or(0)), searched_items(rule));
            Self { item, searched, spare, has_spares, next_started: 0, next_opened: 0, turn: 0 }
        };
        (0..).zip(&rules.arrays).map(of_rule).collect()
    }

    pub fn start_item(&mut self, rule: &ArrayRule, values: &[ValueBounds]) {
        let opened = rule.positions.iter().map(|cases| most(cases, values, |it| it.after_opening));
        self.next_opened = 1 + opened.max().unwrap_or(0);
    }

    /// `anywhere` is the most that one more member or item of any container can add.
    pub fn find_turn(&mut self, rules: &Rules, rule: &ArrayRule, anywhere: u64) {
        let mut cases = rule.positions.iter().flatten();
        self.turn = match rule.repeats {
            Repeats::Allowed => 0,
            _ if cases.any(|case| rules.value_set(case.values).has_containers()) => anywhere,
            _ => self.next_started,
        };
    }

    /// What it can take for one item to differ from `earlier` ones, of `largest` bytes at most.
    /// Each turn leaves an earlier item behind, and all but the last follow one.
    pub fn detour(&self, earlier: u32, largest: u64) -> u64 {
        let followed = (u64::from(earlier) * self.turn).min(largest);
        (followed + (2 + self.searched) * self.turn + self.spare).min(OUT_OF_REACH)
    }

    /// What closes an array of `count` items.
    pub fn closing(&self, rule: &ArrayRule, count: u32, detour: u64) -> u64 {
        let lacking = u64::from(rule.count.min.saturating_sub(count)).min(OUT_OF_REACH);
        let detours = self.searched + if self.has_spares { 0 } else { lacking };
        1 + (lacking + self.searched) * self.item + detours * detour
    }
}

fn searched_items(rule: &ArrayRule) -> u64 {
    let counted: u64 = rule.counters.iter().map(|count| u64::from(count.min)).sum();
    let is_searching = counted > 0 || rule.repeats == Repeats::Required;
    if is_searching { (counted + u64::from(rule.prefix_len()) + 2).min(OUT_OF_REACH) } else { 0 }
}

pub(super) struct ObjectBounds {
    pub required: Vec<RequiredMember>,
    /// For each member, its key from anywhere inside it, with the quotes, the colon and a comma.
    begun_keys: Vec<u64>,
    /// The closing brace, and the optional members that a condition or a count may call for.
    fixed: u64,
    /// How many of those may have to find an unused key byte by byte.
    searched_keys: u64,
    /// What starting another member can add: if it opens no container, and if it does.
    pub next_started: u64,
    pub next_opened: u64,
}

pub(super) struct RequiredMember {
    pub member: u32,
    pub tokens: u64,
}

impl ObjectBounds {
    pub fn of_all(
        catalogue: &Catalogue,
        rules: &Rules,
        values: &[ValueBounds],
        vocabulary: &Vocabulary,
    ) -> Vec<Self> {
        let of_rule = |(id, rule): (RuleId, &ObjectRule)| {
            let prices = catalogue.cheapest.prices.of_members(id);
            let (spare, has_spares) = catalogue.spares.key_costs(rules, id);
            let (mut required, mut begun_keys) = (Vec::new(), Vec::new());
            let (mut for_condition, mut dearest_optional) = (0, 0);
            for (index, member) in (0..).zip(&rule.members) {
                let body = match rule.key_class(index) {
                    None => canonical(rule.key(index).as_bytes()).len() as u64,
                    Some(lexeme) => inside_lexeme(rules, lexeme, vocabulary),
                };
                begun_keys.push((body + 4).max(prices.key(index)));
                let key = if rule.is_named(index) {
                    prices.key(index)
                } else {
                    spare.max(prices.key(index) + 2)
                };
                let tokens = key + most(&member.cases, values, |value| value.whole);
                if member.is_required {
                    required.push(RequiredMember { member: index, tokens });
                } else if !member.cases.is_empty() {
                    dearest_optional = tokens.max(dearest_optional);
                    for_condition +=
                        if member.has_effects() && rule.is_named(index) { tokens } else { 0 };
                }
            }
            let made_up = made_up_keys(rule).min(OUT_OF_REACH);
            let fixed = 1 + for_condition + made_up * dearest_optional;
            let searched_keys = if has_spares && rule.condition.is_none() { 0 } else { made_up };
            Self { required, begun_keys, fixed, searched_keys, next_started: 0, next_opened: 0 }
        };
        (0..).zip(&rules.objects).map(of_rule).collect()
    }

    pub fn start_member(&mut self, rule: &ObjectRule, values: &[ValueBounds]) {
        let mut required = self.required.iter().peekable();
        let allowed = (0..).zip(&rule.members).filter(|(_, member)| !member.cases.is_empty());
        let added = allowed.map(|(index, member)| {
            // A required member is in the bound already.
            let counted = required.next_if(|it| it.member == index).map_or(0, |it| it.tokens);
            let value = most(&member.cases, values, |value| value.after_opening);
            (self.begun_keys[index as usize] + value).saturating_sub(counted)
        });
        self.next_opened = added.max().unwrap_or(0);
    }

    /// What it can take for a key to become unlike the used ones: to outgrow the longest of them,
    /// or one that the same token writes.
    pub fn detour(&self, rule: &ObjectRule, longest_used: usize, reach: Reach) -> u64 {
        let detour = longest_used as u64 + reach.bytes + self.searched_keys;
        if rule.key_classes.is_empty() { 0 } else { detour.min(OUT_OF_REACH) }
    }

    /// What closes the object, apart from its required members.
    pub fn closing(&self, detour: u64) -> u64 {
        self.fixed + self.searched_keys * detour
    }
}

/// The most optional members that an ending may add for a count, or from the classes of keys for
/// a condition.
fn made_up_keys(rule: &ObjectRule) -> u64 {
    let thresholds = rule.condition.iter().flat_map(|condition| &condition.thresholds);
    let fewest = thresholds.map(|threshold| threshold.count).fold(rule.count.min, u32::max);
    let facts = rule.condition.iter().flat_map(|condition| &condition.providers);
    let by_class = facts.filter(|providers| providers.iter().any(|it| !rule.is_named(it.member)));
    u64::from(fewest.saturating_sub(rule.required)).min(OUT_OF_REACH) + by_class.count() as u64
}
