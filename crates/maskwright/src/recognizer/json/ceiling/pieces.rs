//! What each key, value and rule can cost, whatever surrounds it.

use super::{RuleCosts, ValueCosts};
use crate::base::error::Result;
use crate::recognizer::budget::{Budget, Ending};
use crate::recognizer::json::Schema;
use crate::recognizer::json::costs::OUT_OF_REACH;
use crate::recognizer::json::plan::NEVER;
use crate::recognizer::json::rules::{
    ArrayRule, Cell, LexemeId, Member, Node, NodeId, ObjectRule, Repeats, RuleId, Rules,
};
use crate::recognizer::json::spelling::canonical;
use crate::recognizer::json::state::{Frame, Mode, State};

/// A rule's required members, each with the tokens in its key, its colon and any comma.
type Keys = Vec<(u32, u64)>;

pub(super) fn required_keys(rule: &ObjectRule, counter: &mut Budget<'_>) -> Keys {
    let required = (0..).zip(&rule.members).filter(|entry| entry.1.is_required);
    let count = |member: u32| {
        let text = [b",\"", &*canonical(rule.key(member).as_bytes()), b"\":"].concat();
        let mut piece = Ending { text, specials: Vec::new() };
        let after_comma = counter.count(&piece)?;
        piece.text.remove(0);
        Some(after_comma.max(counter.count(&piece)?) as u64)
    };
    let counts = required.clone().map(|entry| entry.0).map(count);
    required.zip(counts).map(|(entry, count)| (entry.0, count.unwrap_or(OUT_OF_REACH))).collect()
}

/// The most tokens in each node's ending. `keys` has an entry for each object rule.
pub(super) fn whole_values(schema: &Schema, keys: &[Keys]) -> Result<Vec<u64>> {
    let (rules, prices) = (&schema.rules, &schema.costs()?.prices);
    let mut wholes = whole_bytes(schema)?;
    // The cheapest value of an object is made of cheaper ones.
    let mut cheapest_first: Vec<_> =
        (0..).zip(&rules.nodes).filter(|e| !e.1.objects.is_empty()).collect();
    cheapest_first.sort_unstable_by_key(|entry| prices.node(entry.0));
    for (id, node) in cheapest_first {
        if !matches!(schema.costs()?.opening(id), b"{") {
            continue;
        }
        let tokens = |&rule_id: &RuleId| {
            let rule = rules.object(rule_id);
            let members = keys[rule_id as usize].iter().map(|&(member, key)| {
                let cells = rule.member(member).cells.iter();
                key + cells.map(|cell| wholes[cell.node as usize]).max().unwrap_or(0)
            });
            if rule.is_bare() { 2 + members.sum::<u64>() } else { OUT_OF_REACH }
        };
        let is_chosen = |&&rule: &&RuleId| prices.objects[rule as usize] == prices.node(id);
        let most = node.objects.iter().filter(is_chosen).map(tokens).max();
        wholes[id as usize] = wholes[id as usize].min(most.unwrap_or(OUT_OF_REACH));
    }
    Ok(wholes)
}

pub(super) fn widest(
    cells: &[Cell],
    values: &[ValueCosts],
    by: impl Fn(&ValueCosts) -> u64,
) -> u64 {
    cells.iter().map(|cell| by(&values[cell.node as usize])).max().unwrap_or(0)
}

/// The bytes in each node's ending. That is its price, unless it must avoid repeating itself.
fn whole_bytes(schema: &Schema) -> Result<Vec<u64>> {
    let (rules, prices) = (&schema.rules, &schema.costs()?.prices);
    let has_several = |rule: &ArrayRule| rule.count.min > 1 || searched_items(rule) > 0;
    let may_repeat = rules.arrays.iter().any(|r| r.repeats != Repeats::Free && has_several(r))
        || rules.objects.iter().any(|rule| !rule.regions.is_empty() && spare_keys(rule) > 1);
    let whole = |(id, &price): (NodeId, &u64)| {
        let node = rules.node(id);
        if price == NEVER {
            return Ok(0);
        }
        if !may_repeat || node.arrays.is_empty() && node.objects.is_empty() {
            return Ok(price.min(OUT_OF_REACH));
        }
        let mut written = OUT_OF_REACH;
        schema.endings(
            &State::new(Frame::root(id).into(), Mode::Value),
            usize::MAX,
            &mut |ending| {
                written = ending.text.len() as u64;
                true
            },
        )?;
        Ok(written.max(price).min(OUT_OF_REACH))
    };
    (0..).zip(&prices.nodes).map(whole).collect()
}

fn lexeme_ceiling(rules: &Rules, id: LexemeId) -> u64 {
    rules.lexeme(id).ending_ceiling().map_or(OUT_OF_REACH, |bytes| OUT_OF_REACH.min(bytes as u64))
}

pub(super) fn scalar_ceiling(rules: &Rules, node: &Node) -> u64 {
    let literals = node.literals_from(b"").iter().map(|text| canonical(text.as_bytes()).len());
    let matched = node.lexemes.iter().map(|&id| lexeme_ceiling(rules, id));
    let strings = literals.map(|bytes| bytes as u64).chain(matched).map(|body| body + 2);
    strings.chain(node.number.iter().map(|rule| rule.ending_ceiling() as u64)).fold(5, u64::max)
}

/// With its quotes, its colon and a comma.
pub(super) fn key_bytes(rules: &Rules, rule: &ObjectRule, member: u32) -> u64 {
    4 + match (member as usize).checked_sub(rule.keys.len()) {
        None => canonical(rule.key(member).as_bytes()).len() as u64,
        Some(region) => lexeme_ceiling(rules, rule.regions[region]),
    }
}

/// The most items that `contains` or a required repeat may call for.
fn searched_items(rule: &ArrayRule) -> u64 {
    let counted: u64 = rule.counters.iter().map(|count| u64::from(count.min)).sum();
    let is_searching = counted > 0 || rule.repeats == Repeats::Required;
    if is_searching { (counted + u64::from(rule.prefix_len()) + 2).min(OUT_OF_REACH) } else { 0 }
}

/// The most optional members that a count may call for.
fn padding(rule: &ObjectRule) -> u64 {
    let thresholds = rule.condition.iter().flat_map(|condition| &condition.thresholds);
    let fewest = thresholds.map(|entry| entry.0).fold(rule.count.min, u32::max);
    u64::from(fewest.saturating_sub(rule.required)).min(OUT_OF_REACH)
}

/// The most keys that an ending may take from the regions.
fn spare_keys(rule: &ObjectRule) -> u64 {
    let providers = rule.condition.iter().flat_map(|condition| &condition.providers);
    let by_region = providers.filter(|cells| cells.iter().any(|cell| !rule.is_named(cell.0)));
    padding(rule) + by_region.count() as u64
}

pub(super) fn array_costs(rule: &ArrayRule, values: &[ValueCosts]) -> RuleCosts {
    let items = rule.positions.iter().map(|cells| widest(cells, values, |value| value.whole));
    let (item, fresh) = (1 + items.max().unwrap_or(0), searched_items(rule));
    RuleCosts { item, fixed: 1 + fresh * item, fresh, ..RuleCosts::default() }
}

pub(super) fn object_costs(
    rules: &Rules,
    rule: &ObjectRule,
    mut required: Keys,
    values: &[ValueCosts],
) -> RuleCosts {
    let whole = |member: u32| widest(&rule.member(member).cells, values, |value| value.whole);
    required.iter_mut().for_each(|(member, tokens)| *tokens += whole(*member));
    let (mut marked, mut most) = (0, 0);
    let is_optional = |member: &Member| !member.is_required && !member.cells.is_empty();
    for (index, member) in (0..).zip(&rule.members).filter(|entry| is_optional(entry.1)) {
        let bytes = key_bytes(rules, rule, index) + whole(index);
        most = most.max(bytes);
        let is_marked = member.cells.iter().any(|cell| !cell.marks.is_empty());
        marked += if is_marked && rule.is_named(index) { bytes } else { 0 };
    }
    let fresh = spare_keys(rule).min(OUT_OF_REACH);
    RuleCosts { required, fixed: 1 + marked + fresh * most, fresh, ..RuleCosts::default() }
}
