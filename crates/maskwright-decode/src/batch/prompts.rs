//! Recent prompts that the model has read, so that a chat's next turn reads only what is new.

use std::collections::VecDeque;

use crate::Sequence;

/// The least recently read come first, and leave first.
pub(super) struct PromptCache {
    prompts: VecDeque<Sequence>,
    max_tokens: usize,
}

impl PromptCache {
    pub fn new(max_tokens: usize) -> Self {
        Self { prompts: VecDeque::new(), max_tokens }
    }

    /// Gives `sequence` the cache of the prompt that shares the longest beginning with it.
    pub fn recall(&self, sequence: &mut Sequence) {
        let tokens = sequence.tokens();
        let shared =
            |old: &Sequence| old.tokens().iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let closest = self.prompts.iter().map(|old| (shared(old), old)).max_by_key(|found| found.0);
        if let Some((length @ 1.., old)) = closest {
            let mut recalled = old.clone();
            recalled.truncate(length);
            recalled.extend(&tokens[length..]);
            *sequence = recalled;
        }
    }

    pub fn remember(&mut self, sequence: &Sequence) {
        if sequence.tokens().len() > self.max_tokens {
            return;
        }
        self.prompts.retain(|old| !sequence.tokens().starts_with(old.tokens()));
        self.prompts.push_back(sequence.clone());
        let mut held: usize = self.prompts.iter().map(|prompt| prompt.tokens().len()).sum();
        while let Some(oldest) = self.prompts.pop_front_if(|_| held > self.max_tokens) {
            held -= oldest.tokens().len();
        }
    }
}

#[cfg(test)]
mod tests {
    use maskwright::TokenId;

    use super::*;

    #[test]
    fn the_longest_beginning_is_recalled_until_it_is_the_oldest() {
        let mut cache = PromptCache::new(8);
        let remember = |cache: &mut PromptCache, tokens: &[TokenId]| {
            let mut sequence = Sequence::new(tokens);
            sequence.query(1).set_cache(());
            cache.remember(&sequence);
        };
        let recalled = |cache: &PromptCache| {
            let mut sequence = Sequence::new(&[1, 2, 3, 9]);
            cache.recall(&mut sequence);
            assert_eq!(sequence.tokens(), [1, 2, 3, 9]);
            sequence.cached()
        };
        remember(&mut cache, &[1, 2, 3, 4]);
        remember(&mut cache, &[1, 5, 5]);
        remember(&mut cache, &[7; 9]);
        assert_eq!(recalled(&cache), 3);
        remember(&mut cache, &[6, 6]);
        assert_eq!(recalled(&cache), 1);
    }
}
