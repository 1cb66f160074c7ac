//! The tokens that stay inside a lexeme and leave it in a state that the caller wants.

use rustc_hash::FxHashMap;

use crate::Vocabulary;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::language::lexeme::{Lexeme, LexemeState};
use crate::vocabulary::trie::Trie;

impl Lexeme {
    /// Allows the tokens that stay inside the lexeme and end in a state that is `wanted`, which
    /// must depend only on that state's ending.
    pub fn allow_inside_where(
        &self,
        vocabulary: &Vocabulary,
        state: &LexemeState,
        mask: &mut Mask<'_>,
        mut wanted: impl FnMut(&LexemeState) -> Result<bool>,
    ) -> Result<()> {
        let (trie, mut answers) = (vocabulary.trie(), FxHashMap::default());
        let mut pending = vec![(Trie::ROOT, state.clone())];
        while let Some((node, state)) = pending.pop() {
            for (byte, child) in trie.children(node) {
                let Some(next) = self.step(&state, byte)? else { continue };
                if !trie.values(child).is_empty() {
                    let answer = match answers.get(&next) {
                        Some(&answer) => answer,
                        None => *answers.entry(next.clone()).or_insert(wanted(&next)?),
                    };
                    if answer {
                        mask.allow_all(trie.values(child));
                    }
                }
                if trie.height(child) > 0 {
                    pending.push((child, next));
                }
            }
        }
        Ok(())
    }
}
