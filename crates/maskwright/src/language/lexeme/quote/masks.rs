//! The tokens that go on with a quote, from a walk down the token trie beside the source.
//!
//! A few words into a quote there is one occurrence left, and the walk visits a dozen nodes. At the
//! start, or after `the`, it visits every word that can come next, so those masks are kept.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::spans::Start;
use super::{Occurrences, Quotes, leading};
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::{Mask, TokenSet};
use crate::base::work::announce_slow_work;
use crate::language::lexeme::Encoding;
use crate::language::lexeme::decoder::LEAD_BYTES;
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
        if !at.decoder.is_idle() {
            return self.walk_bytes(trie, node, at, &at.decoder.next_bytes(), visit);
        }
        // PERF: the node's children and the occurrences are both in the order of their next bytes,
        // so one pass over the two finds what they share, and each side skips to the other.
        let next_byte = |start: &Start| self.byte_after(start, at.length);
        let mut rest = at.range();
        while let Some(first) = self.starts[rest.clone()].first() {
            // An occurrence at the very end of the source has no next byte, and sorts first.
            let least = next_byte(first).unwrap_or(0);
            let Some((byte, child)) = trie.child_from(node, least).filter(|it| it.0.is_ascii())
            else {
                break;
            };
            let occurrences = &self.starts[rest.clone()];
            if next_byte(first) < Some(byte) {
                rest.start += leading(occurrences, |start| next_byte(start) < Some(byte));
                continue;
            }
            let count = 1 + leading(&occurrences[1..], |start| next_byte(start) == Some(byte));
            let group = rest.start..rest.start + count;
            rest.start = group.end;
            if Encoding::JsonString.is_verbatim(byte)
                && let Some(next) = self.live(group, at.length + 1)
            {
                self.enter(trie, child, next, visit)?;
            }
        }
        // The other ways on are a character of several bytes, and an escape.
        let last = self.starts[rest].last().and_then(next_byte);
        let mut bytes = if last > Some(0x7f) { LEAD_BYTES } else { ByteSet::EMPTY };
        if trie.child(node, b'\\').is_some() {
            bytes.insert(b'\\');
        }
        if bytes.is_empty() { Ok(()) } else { self.walk_bytes(trie, node, at, &bytes, visit) }
    }

    /// The part of a walk that is below the children with one of these `bytes`.
    fn walk_bytes(
        &self,
        trie: &Trie,
        node: NodeIndex,
        at: Occurrences,
        bytes: &ByteSet,
        visit: &mut impl FnMut(&[u32], Occurrences) -> Result<()>,
    ) -> Result<()> {
        for (byte, child) in trie.children_in(node, bytes) {
            if let Some(next) = self.step(at, byte) {
                self.enter(trie, child, next, visit)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn enter(
        &self,
        trie: &Trie,
        node: NodeIndex,
        at: Occurrences,
        visit: &mut impl FnMut(&[u32], Occurrences) -> Result<()>,
    ) -> Result<()> {
        if !trie.values(node).is_empty() {
            visit(trie.values(node), at)?;
        }
        if trie.height(node) == 0 { Ok(()) } else { self.walk(trie, node, at, visit) }
    }
}
