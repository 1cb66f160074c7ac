//! Finds the tokens that a position takes, without trying most of them.
//!
//! | File | Its part of a mask | Remembered for each |
//! |---|---|---|
//! | [`scan`] | the tokens that stay inside one terminal, and what is left of the others | state of the lexer |
//! | [`summary`], [`search`] | what the rules of one frame do with what is left | prediction |
//! | [`plan`] | all that, along one stack | configuration |
//! | [`tiers`] | the same near the limit on tokens, by how soon the output can finish | configuration |
//! | [`crossing`] | the tokens that run out of an embedded language | what follows it |
//!
//! An embedded language finds the tokens that stay inside it. No lock is held while any of these is
//! worked out.

mod allowed;
mod crossing;
mod explore;
mod plan;
mod remainders;
mod run;
mod scan;
mod search;
mod summary;
mod tiers;
mod vocabulary;

use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

pub(super) use self::allowed::{Allowed, Merger};
use self::crossing::{Crossing, CrossingKey};
pub(super) use self::explore::special_tokens;
use self::plan::Plan;
pub(super) use self::summary::Summaries;
use self::tiers::TieredPlan;
pub(super) use self::vocabulary::PlainSubtrees;
pub(crate) use self::vocabulary::VocabularyTables;
use super::configuration::{ConfigurationId, DEAD};
use super::frames::Calls;
use super::generation::Generation;
use super::position::{OpenEmbedded, Position};
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::budget::Budget;

/// The masks that depend on a stack.
#[derive(Default)]
pub(super) struct Masks {
    plans: Clearable<ConfigurationId, Plan>,
    tiered_plans: Clearable<ConfigurationId, TieredPlan>,
    crossings: Clearable<CrossingKey, Arc<Crossing>>,
}

impl Masks {
    /// For a generation that only states kept for rollback still refer to. Plans are small, and
    /// freeing them takes a step's time, so they go only if the summaries that they share do.
    pub fn retire(&self, plans_too: bool) {
        self.tiered_plans.clear();
        self.crossings.clear();
        if plans_too {
            self.plans.clear();
        }
    }
}

/// A memo that can be emptied, at the price of a read lock for each use.
struct Clearable<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Default for Clearable<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Hash + Eq, V> Clearable<K, V> {
    /// `read` runs under the read lock, and `work_out` under none.
    #[inline]
    fn with<T>(
        &self,
        key: K,
        work_out: impl FnOnce() -> Result<V>,
        read: impl FnOnce(&V) -> T,
    ) -> Result<T> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(read(known));
        }
        let value = work_out()?;
        let result = read(&value);
        self.0.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(value);
        Ok(result)
    }

    fn clear(&self) {
        let old = std::mem::take(&mut *self.0.write().unwrap_or_else(PoisonError::into_inner));
        // Freed here, after the lock is let go.
        drop(old);
    }
}

/// `room` is the number of tokens left after this one, if that may matter.
#[inline]
pub(super) fn fill(
    tables: &Generation,
    position: &Position,
    mask: &mut Mask<'_>,
    room: Option<usize>,
) -> Result<()> {
    for embedded in &position.embedded {
        fill_embedded(tables, position, embedded, mask, room)?;
    }
    // In each case text comes first, so that a reserved token is allowed only as a whole.
    let (id, named_tokens) = (position.configuration, &tables.binding.named_tokens);
    match room {
        _ if id == DEAD => named_tokens.deny_reserved(mask),
        None => {
            let write = |plan: &Plan| {
                plan.text.iter().for_each(|text| text.write(mask, tables.merger()));
                named_tokens.deny_reserved(mask);
                plan.whole.iter().for_each(|whole| whole.write(mask, tables.merger()));
            };
            tables.masks.plans.with(id, || Plan::new(tables, id), write)?;
        }
        Some(room) => {
            let write = |plan: &TieredPlan| {
                plan.text.write(room, mask);
                named_tokens.deny_reserved(mask);
                plan.whole.write(room, mask);
            };
            tables.masks.tiered_plans.with(id, || TieredPlan::new(tables, id), write)?;
        }
    }
    Ok(())
}

/// Works out the plan of a position's configuration before its mask is asked for.
pub(super) fn prepare(tables: &Generation, position: &Position) -> Result<()> {
    let id = position.configuration;
    tables.masks.plans.with(id, || Plan::new(tables, id), |_| ())
}

fn fill_embedded(
    tables: &Generation,
    position: &Position,
    embedded: &OpenEmbedded,
    mask: &mut Mask<'_>,
    room: Option<usize>,
) -> Result<()> {
    let (reader, vocabulary) = (&embedded.reader, &tables.binding.spelling);
    let crossing = crossing(tables, embedded)?;
    let Some(room) = room else {
        reader.fill(vocabulary, mask, None)?;
        return crossing.tokens(reader, &mut |tokens| mask.allow_all(tokens));
    };
    if let Some(room) = embedded.room_inside(tables, room)? {
        reader.fill(vocabulary, mask, Some(&mut Budget::new(vocabulary, room)))?;
    }
    let mut leaving = Vec::new();
    crossing.tokens(reader, &mut |tokens| leaving.extend_from_slice(tokens))?;
    for token in leaving {
        let mut next = position.clone();
        if next.read_token(tables, token)? && next.fits(tables, room)? {
            mask.allow(token);
        }
    }
    Ok(())
}

fn crossing(tables: &Generation, embedded: &OpenEmbedded) -> Result<Arc<Crossing>> {
    let continuation = tables.configurations.continuation(Calls::from_slice(&[embedded.call]))?;
    let edges = embedded.edges(tables);
    let work_out = || Crossing::new(tables, continuation, edges).map(Arc::new);
    tables.masks.crossings.with(CrossingKey::new(continuation, edges), work_out, Arc::clone)
}

/// An upper bound on the shortest ending after any one token.
pub(super) fn bound_after_one_token(
    tables: &Generation,
    position: &Position,
) -> Result<Option<usize>> {
    let mut bound = match position.configuration {
        DEAD => 0,
        id => tables.masks.plans.with(id, || Plan::new(tables, id), |plan| plan.bound)?,
    };
    for embedded in &position.embedded {
        let Some(inside) = embedded.reader.bound_after_one_token(&tables.binding.spelling) else {
            return Ok(None);
        };
        let rest = tables.configurations.frames.distance(embedded.call) as usize;
        bound = bound.max(inside.saturating_add(rest)).max(crossing(tables, embedded)?.bound);
    }
    Ok(Some(bound))
}
