//! The tokens that go on with a quote, from a walk down the token trie beside the source.
//!
//! A few words into a quote there is one occurrence left, and the walk visits a dozen nodes. At the
//! start, or after `the`, it visits every word that can come next, so those masks are kept.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{Occurrences, Quotes};
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::{Mask, TokenSet};
use crate::base::work::announce_slow_work;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// PERF: a walk over fewer occurrences is quicker to repeat than to keep.
const FEWEST_KEPT_OCCURRENCES: usize = 16;

/// Masks by vocabulary and state. All are dropped when they could fill `cache_bytes`.
#[derive(Default)]
pub(super) struct Cache(Mutex<FxHashMap<(u64, Occurrences), Arc<TokenSet>>>);

impl Quotes {
    pub(in crate::language::lexeme) fn allow_inside(
        &self,
        vocabulary: &Vocabulary,
        at: Occurrences,
        mask: &mut Mask,
    ) -> Result<()> {
        if at.range().len() < FEWEST_KEPT_OCCURRENCES {
            return self.walk(vocabulary.trie(), Trie::ROOT, at, &mut |tokens, _| {
                mask.allow_all(tokens);
                Ok(())
            });
        }
        let kept = || self.cache.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (vocabulary.id(), at);
        let known = kept().get(&key).cloned();
        if let Some(tokens) = known {
            mask.allow_set(&tokens);
            return Ok(());
        }
        announce_slow_work();
        let mut found = Vec::new();
        self.walk(vocabulary.trie(), Trie::ROOT, at, &mut |tokens, _| {
            found.extend(tokens);
            Ok(())
        })?;
        let tokens = TokenSet::new(found, vocabulary.mask_words());
        mask.allow_set(&tokens);
        let mut kept = kept();
        if kept.len() * vocabulary.mask_words() * size_of::<u32>() >= self.limits.cache_bytes {
            kept.clear();
        }
        kept.insert(key, Arc::new(tokens));
        Ok(())
    }

    /// Shows `visit` the values of each key below `node` that steps, and the state after it.
    pub(in crate::language::lexeme) fn walk(
        &self,
        trie: &Trie,
        node: NodeIndex,
        at: Occurrences,
        visit: &mut impl FnMut(&[u32], Occurrences) -> Result<()>,
    ) -> Result<()> {
        // PERF: whichever side has fewer ways on is the one to list.
        let is_narrower = at.range().len() < trie.children(node).len();
        let bytes = if is_narrower { self.next_bytes(at) } else { ByteSet::ALL };
        for (byte, child) in trie.children_in(node, &bytes) {
            let Some(next) = self.step(at, byte) else { continue };
            if !trie.values(child).is_empty() {
                visit(trie.values(child), next)?;
            }
            self.walk(trie, child, next, visit)?;
        }
        Ok(())
    }
}
