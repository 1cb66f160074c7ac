//! A bound, found by arithmetic alone, on the bytes of the ending of any state one token away.
//!
//! While it is below the tokens that are left, a budget cannot touch a mask.

use super::Schema;
use super::costs::OUT_OF_REACH;
use super::masks::Reach;
use super::plan::Prices;
use super::rules::{ArrayRule, Cell, LexemeId, Node, ObjectRule, Repeats};
use super::spelling::canonical;
use super::state::{Frame, Kind};
use crate::error::Result;

pub(super) struct Ceilings {
    root: Bound,
    arrays: Vec<Bound>,
    objects: Vec<Bound>,
    /// The most that starting any value can add.
    growth: u64,
    reach: Reach,
}

/// For one rule.
#[derive(Clone, Copy, Default)]
struct Bound {
    /// The most bytes that close it from any point, unless a container is open inside.
    own: u64,
    /// The most that the containers which one token opens inside it can add.
    inner: u64,
    /// How many items or keys may have to steer clear of earlier ones.
    fresh: u64,
}

impl Ceilings {
    pub fn new(schema: &Schema, reach: Reach) -> Result<Self> {
        let (rules, prices) = (&schema.rules, &schema.costs()?.prices);
        let lexeme = |id: LexemeId| {
            rules.lexeme(id).ending_ceiling().map_or(OUT_OF_REACH, |bytes| bytes as u64)
        };
        let values: Vec<u64> = (rules.nodes.iter().zip(&prices.nodes))
            .map(|(node, &price)| scalar_ceiling(node, &lexeme).max(price).min(OUT_OF_REACH))
            .collect();
        let widest = |cells: &[Cell], by: &[u64]| {
            cells.iter().map(|cell| by[cell.node as usize]).max().unwrap_or(0)
        };
        let priced = |price: u64| price.min(OUT_OF_REACH);
        let arrays = rules.arrays.iter().zip(&prices.arrays).map(|(rule, &price)| {
            array_bound(
                rule,
                priced(price),
                rule.positions.iter().map(|cells| widest(cells, &values)).max().unwrap_or(0),
            )
        });
        let objects = rules.objects.iter().zip(&prices.objects).map(|(rule, &price)| {
            object_bound(rule, priced(price), prices, &lexeme, |cells| widest(cells, &values))
        });
        let (mut arrays, mut objects): (Vec<_>, Vec<_>) = (arrays.collect(), objects.collect());

        // For each node, what opening so many containers in it can add.
        let mut opened = vec![0; rules.nodes.len()];
        for _ in 0..reach.brackets {
            let deeper = rules.nodes.iter().map(|node| {
                let bounds = node.arrays.iter().map(|&id| arrays[id as usize]);
                let bounds = bounds.chain(node.objects.iter().map(|&id| objects[id as usize]));
                bounds
                    .map(|bound| {
                        (bound.own + bound.inner + bound.fresh * reach.bytes).min(OUT_OF_REACH)
                    })
                    .max()
                    .unwrap_or(0)
            });
            opened = deeper.collect();
            for (bound, rule) in arrays.iter_mut().zip(&rules.arrays) {
                bound.inner =
                    rule.positions.iter().map(|cells| widest(cells, &opened)).max().unwrap_or(0);
            }
            for (bound, rule) in objects.iter_mut().zip(&rules.objects) {
                bound.inner = rule
                    .members
                    .iter()
                    .map(|member| widest(&member.cells, &opened))
                    .max()
                    .unwrap_or(0);
            }
        }
        let root = Bound {
            own: values[rules.root as usize],
            inner: opened[rules.root as usize],
            fresh: 0,
        };
        Ok(Self { root, arrays, objects, growth: opened.into_iter().max().unwrap_or(0), reach })
    }

    #[inline]
    pub fn at(&self, frame: &Frame) -> Option<usize> {
        let (_, ceiling) =
            frame.memo.ceilings.get().copied().unwrap_or_else(|| self.work_out(frame));
        (u64::from(ceiling) < OUT_OF_REACH).then_some(ceiling as usize)
    }

    fn work_out(&self, frame: &Frame) -> (u32, u32) {
        let frames = std::iter::successors(Some(frame), |frame| frame.parent.as_deref());
        let unknown: smallvec::SmallVec<[&Frame; 4]> =
            frames.take_while(|frame| frame.memo.ceilings.get().is_none()).collect();
        let known =
            unknown.last().and_then(|frame| frame.parent.as_ref()?.memo.ceilings.get().copied());
        unknown.iter().rev().fold(known.unwrap_or_default(), |(outer, outer_ceiling), frame| {
            let (mut own, mut ceiling) = (0, 0);
            for thread in &frame.threads {
                let bound = match frame.kind {
                    Kind::Root => self.root,
                    Kind::Array => self.arrays[thread.rule as usize],
                    Kind::Object => self.objects[thread.rule as usize],
                };
                let closing = bound.own
                    + bound.fresh.saturating_mul(self.detour(frame, bound)).min(OUT_OF_REACH);
                (own, ceiling) = (own.max(closing), ceiling.max(closing + bound.inner));
            }
            // The root has no bracket, so it adds nothing once a container is open.
            let own = if frame.kind == Kind::Root { 0 } else { own };
            let total = |bytes: u64| (u64::from(outer) + bytes).min(OUT_OF_REACH) as u32;
            let later =
                if frame.depth == 1 { total(ceiling) } else { total(ceiling).max(outer_ceiling) };
            *frame.memo.ceilings.get_or_init(|| (total(own), later))
        })
    }

    /// The most bytes that it takes one item or key to become unlike the earlier ones.
    fn detour(&self, frame: &Frame, bound: Bound) -> u64 {
        match (&frame.record, frame.kind) {
            (Some(record), Kind::Array) => {
                record.largest as u64
                    + self.reach.bytes
                    + bound.fresh * bound.inner.min(self.growth)
            }
            _ => frame.other_keys.size() as u64 + self.reach.bytes,
        }
    }
}

fn scalar_ceiling(node: &Node, lexeme: &impl Fn(LexemeId) -> u64) -> u64 {
    let literals =
        node.literals_from(b"").iter().map(|text| canonical(text.as_bytes()).len() as u64);
    let strings = literals.chain(node.lexemes.iter().map(|&id| lexeme(id))).map(|body| body + 2);
    strings.chain(node.number.iter().map(|rule| rule.ending_ceiling() as u64)).fold(5, u64::max)
}

fn array_bound(rule: &ArrayRule, price: u64, widest: u64) -> Bound {
    let counted: u64 = rule.counters.iter().map(|count| u64::from(count.min)).sum();
    let is_plain = rule.counters.is_empty() && rule.repeats == Repeats::Free;
    let is_searching = counted > 0 || rule.repeats == Repeats::Required;
    let searched = if is_searching { counted + u64::from(rule.prefix_len()) + 2 } else { 0 };
    let items = u64::from(rule.count.min).max(searched).clamp(1, OUT_OF_REACH);
    let own = if is_plain { price + widest + 1 } else { (items + 1) * (widest + 1) + 1 };
    Bound {
        own: own.min(OUT_OF_REACH),
        inner: 0,
        fresh: if rule.repeats == Repeats::Forbidden { items } else { 0 },
    }
}

fn object_bound(
    rule: &ObjectRule,
    price: u64,
    prices: &Prices,
    lexeme: &impl Fn(LexemeId) -> u64,
    widest: impl Fn(&[Cell]) -> u64,
) -> Bound {
    let facts = rule.condition.as_ref().map_or(0, |condition| condition.providers.len() as u64);
    let thresholds = rule.condition.iter().flat_map(|condition| &condition.thresholds);
    let padding = u64::from(
        thresholds
            .map(|entry| entry.0)
            .fold(rule.count.min, u32::max)
            .saturating_sub(rule.required),
    );
    let (mut most, mut required, mut marked) = (0, 0, 0);
    for (index, member) in (0..).zip(&rule.members).filter(|entry| !entry.1.cells.is_empty()) {
        let region = rule.region_members().find(|region| region.0 == index);
        let bytes = region.map_or(rule.key_price(index, prices), |r| lexeme(r.1) + 4)
            + widest(&member.cells);
        most = most.max(bytes);
        if member.is_required {
            required += bytes;
        } else if member.cells.iter().any(|cell| !cell.marks.is_empty()) {
            marked += if region.is_some() { facts * bytes } else { bytes };
        }
    }
    let planned = if rule.condition.is_none() && padding == 0 {
        price
    } else {
        2 + required + marked + padding * most
    };
    let fresh = if rule.regions.is_empty() { 0 } else { 1 + padding + facts };
    Bound { own: (planned + most).min(OUT_OF_REACH), inner: 0, fresh: fresh.min(OUT_OF_REACH) }
}
