//! The tokens inside a key, where very many declared keys start alike.
//!
//! After `"field_`, with the keys `field_0` to `field_4999`, a thousand tokens may come, and every
//! member asks again. Each token leads on to one range of the sorted keys. Those ranges are kept, so
//! a later mask only asks whether each has a key that is still due.

use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::Masker;
use crate::language::formula::Count;
use crate::recognizer::budget::leading_nodes;
use crate::recognizer::json::read::{State, Text};
use crate::recognizer::json::rules::{ObjectRule, RuleId};
use crate::recognizer::json::spelling::canonical;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// Fewer keys are as quick to walk.
const MANY_KEYS: usize = 48;
/// Past this, other prefixes are walked each time.
const MOST_KEPT: usize = 256;

/// An entry is `None` if ranges cannot describe its keys.
#[derive(Default)]
pub(super) struct AlikeKeys(RwLock<FxHashMap<Prefix, Option<Arc<[Continuation]>>>>);

/// The start of some of a rule's keys.
#[derive(PartialEq, Eq, Hash)]
struct Prefix {
    rule: RuleId,
    first_member: u32,
    length: usize,
}

/// The tokens at a node of the vocabulary's trie, and the ranks of the keys that go on with them.
struct Continuation {
    node: NodeIndex,
    ranks: Range<u32>,
}

impl Masker<'_, '_, '_> {
    /// Allows what [`Masker::along_literals`] would for whole tokens, or returns `false`.
    #[inline]
    pub(super) fn along_alike_keys(&mut self, state: &State, text: &Text) -> bool {
        let [only] = &state.frame.candidates[..] else { return false };
        let rule = self.reader.rules.object(only.rule);
        // Otherwise a key that is due might still not be allowed.
        let is_plain = !rule.needs_search() && rule.count.max == Count::ANY.max;
        if rule.keys.len() < MANY_KEYS
            || !is_plain
            || !text.decoder.is_idle()
            || only.due_keys.count() < MANY_KEYS
        {
            return false;
        }
        let (members, length) = (rule.named_starting_with(text.decoded()), text.decoded().len());
        if members.len() < MANY_KEYS {
            return false;
        }
        let (trie, prefix) = (
            self.machine.vocabulary().trie(),
            Prefix { rule: only.rule, first_member: members[0], length },
        );
        let find = || continuations(rule, members, length, trie);
        let Some(all) = self.machine.token_cache().alike_keys.get(prefix, find) else {
            return false;
        };
        let mask = self.out.mask();
        for Continuation { node, ranks } in all.iter() {
            if only.due_keys.has_any_in(ranks.start as usize..ranks.end as usize) {
                mask.allow_all(trie.values(*node));
            }
        }
        true
    }
}

impl AlikeKeys {
    fn get(
        &self,
        prefix: Prefix,
        find: impl FnOnce() -> Option<Arc<[Continuation]>>,
    ) -> Option<Arc<[Continuation]>> {
        let kept = self.0.read().unwrap_or_else(PoisonError::into_inner);
        match kept.get(&prefix) {
            Some(known) => return known.clone(),
            None if kept.len() >= MOST_KEPT => return None,
            None => drop(kept),
        }
        let found = find();
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(prefix, found.clone());
        found
    }
}

/// For `members`, in sorted order, whose keys have their first `length` bytes in common.
fn continuations(
    rule: &ObjectRule,
    members: &[u32],
    length: usize,
    trie: &Trie,
) -> Option<Arc<[Continuation]>> {
    let mut ranks = FxHashMap::<NodeIndex, Range<u32>>::default();
    for &index in members {
        let (member, rest) = (rule.member(index), &rule.key(index).as_bytes()[length..]);
        // A forbidden key would leave a gap in a range, and an escape would sort out of place.
        if member.cases.is_empty() || canonical(rest).len() > rest.len() {
            return None;
        }
        for node in leading_nodes(trie, rest).filter(|&node| !trie.values(node).is_empty()) {
            ranks.entry(node).or_insert(member.rank..member.rank).end = member.rank + 1;
        }
    }
    Some(ranks.into_iter().map(|(node, ranks)| Continuation { node, ranks }).collect())
}
