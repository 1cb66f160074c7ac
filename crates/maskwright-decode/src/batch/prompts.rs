//! Recent prompts that the model has read, so that a chat's next turn reads only what is new.
//!
//! It also knows the prompts that are being read. Sixteen requests with one long system message
//! often arrive together, and then one of them reads it for all.

use std::collections::VecDeque;

use super::JobId;
use crate::Sequence;

/// Fewer tokens than this are quicker to read again than to wait for.
const WORTH_WAITING_TOKENS: usize = 32;

pub(super) struct PromptCache {
    /// The least recently read come first, and leave first.
    prompts: VecDeque<Sequence>,
    /// The prompts of running jobs, each with a cache of as much as has been read. Their jobs hold
    /// those caches anyway, so they do not count against `max_tokens`.
    in_progress: Vec<(JobId, Sequence)>,
    max_tokens: usize,
}

fn shared_tokens(one: &Sequence, other: &Sequence) -> usize {
    one.tokens().iter().zip(other.tokens()).take_while(|(a, b)| a == b).count()
}

impl PromptCache {
    pub fn new(max_tokens: usize) -> Self {
        Self { prompts: VecDeque::new(), in_progress: Vec::new(), max_tokens }
    }

    /// Gives `sequence` the cache that covers the most of it, unless its own does.
    pub fn recall(&self, sequence: &mut Sequence) {
        let known = self.prompts.iter().chain(self.in_progress.iter().map(|(_, prompt)| prompt));
        let covered = |old: &Sequence| shared_tokens(old, sequence).min(old.cached());
        let closest = known.map(|old| (covered(old), old)).max_by_key(|found| found.0);
        if let Some((_, old)) = closest.filter(|(length, _)| *length > sequence.cached()) {
            let mut recalled = old.clone();
            recalled.become_tokens(sequence.tokens());
            *sequence = recalled;
        }
    }

    /// Whether some job is about to read a good part of what `sequence` has yet to.
    pub fn another_job_will_read(&self, sequence: &Sequence) -> bool {
        let wanted = sequence.cached() + WORTH_WAITING_TOKENS;
        self.in_progress.iter().any(|(_, prompt)| shared_tokens(prompt, sequence) >= wanted)
    }

    /// Notes how far `job` has come with its prompt.
    pub fn show_progress(&mut self, job: JobId, prompt: &Sequence) {
        self.end_progress(job);
        if self.max_tokens > 0 {
            self.in_progress.push((job, prompt.clone()));
        }
    }

    pub fn end_progress(&mut self, job: JobId) {
        self.in_progress.retain(|(other, _)| *other != job);
    }

    pub fn remember(&mut self, sequence: &Sequence) {
        // Nobody gains by waiting for a model that keeps no cache.
        if sequence.cached() == 0 {
            self.max_tokens = 0;
        }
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
