//! Which of a fixed set of texts a lexeme would accept next.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Tables;
use super::cache::RecipeKey;
use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::automaton::Window;
use crate::language::lexeme::view::{Position, View};
use crate::language::lexeme::{Lexeme, LexemeState};
use crate::vocabulary::trie::{NodeIndex, Trie};

/// PERF: a shorter walk is quicker to repeat than to keep.
const FEWEST_KEPT_STEPS: usize = 12;

/// Numbered texts, under an id that is never reused.
#[derive(Default)]
pub(crate) struct Candidates {
    id: u64,
    pub trie: Trie,
}

impl Candidates {
    pub fn new(trie: Trie) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self { id: NEXT_ID.fetch_add(1, Relaxed), trie }
    }
}

#[derive(Default)]
struct Found {
    numbers: Vec<u32>,
    steps: usize,
}

impl Lexeme {
    /// Shows `accept` the number of each non-empty candidate after which the state is accepting.
    /// It may be shown one more than once.
    pub fn accepted_among(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
        candidates: &Candidates,
        mut accept: impl FnMut(u32),
    ) -> Result<()> {
        if let Some((quotes, at)) = self.as_quote(state) {
            return quotes.walk(&candidates.trie, Trie::ROOT, at, &mut |numbers, next| {
                if quotes.is_accepting(next) {
                    numbers.iter().copied().for_each(&mut accept);
                }
                Ok(())
            });
        }
        let cache = &Tables::of(vocabulary).cache;
        let mut show = |numbers: &[u32]| numbers.iter().copied().for_each(&mut accept);
        let found = self.query(state, |view, at, work| {
            let (remaining, longest) =
                (at.remaining(self.window), candidates.trie.height(Trie::ROOT));
            // No candidate can tell longer lengths apart.
            let clipped = |length: u32| length.min(longest as u32 + 1);
            let window = Window { min: clipped(remaining.min), max: clipped(remaining.max) };
            let key = (RecipeKey { window, ..view.recipe_key(at, false) }, candidates.id);
            let mut found = Found::default();
            if cache.with_accepted(&key, &mut show).is_none() {
                view.find_accepted(at, &candidates.trie, Trie::ROOT, &mut found, work)?;
                if found.steps >= FEWEST_KEPT_STEPS {
                    cache.keep_accepted(key, found.numbers.as_slice().into());
                }
            }
            Ok(found.numbers)
        })?;
        show(&found);
        Ok(())
    }
}

impl View<'_> {
    fn find_accepted(
        self,
        at: Position,
        trie: &Trie,
        node: NodeIndex,
        found: &mut Found,
        work: &mut Work,
    ) -> Result<()> {
        let bytes = if node == Trie::ROOT { self.next_bytes(at, work)? } else { ByteSet::ALL };
        for (byte, child) in trie.children_in(node, &bytes) {
            found.steps += 1;
            let Some(next) = self.step(at, byte, work)? else { continue };
            if self.is_accepting(next) {
                if next.takes_any_text(self.window, trie.height(child)) {
                    found.numbers.extend(trie.subtree_values(child));
                    continue;
                }
                found.numbers.extend(trie.values(child));
            }
            if trie.height(child) > 0 {
                self.find_accepted(next, trie, child, found, work)?;
            }
        }
        Ok(())
    }
}
