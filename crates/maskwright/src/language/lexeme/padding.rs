//! The characters that pad an ending out to a minimum length in the fewest tokens.
//!
//! With Llama 3's vocabulary, 2,000 letters `a` take 250 tokens, and 2,000 spaces take 16.

use crate::vocabulary::trie::Trie;

/// What a vocabulary has for repeating each ASCII character.
pub(super) struct Padding {
    runs: [Run; 128],
    /// The characters that are tokens, those with the longest runs first.
    by_run_length: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Run {
    /// The length of the longest token that only repeats the character.
    longest: usize,
    /// No run up to that length takes more tokens than this.
    most_tokens: usize,
}

impl Padding {
    pub fn new(trie: &Trie) -> Self {
        let runs: [Run; 128] = std::array::from_fn(|character| Run::new(trie, character as u8));
        let mut by_run_length = Vec::from_iter((0..128).filter(|&c| runs[c as usize].longest > 0));
        by_run_length.sort_by_key(|&c| std::cmp::Reverse(runs[c as usize].longest));
        Self { runs, by_run_length }
    }

    /// The one of `characters` to write `count` times. A short padding keeps to the `usual` one.
    pub fn character(&self, characters: u128, usual: u8, count: usize) -> u8 {
        let is_short = count <= self.runs[usual as usize].longest;
        self.with_longest_run(characters).filter(|_| !is_short).unwrap_or(usual)
    }

    /// A bound on the tokens in what [`Padding::character`] chooses for any count up to `count`.
    pub fn most_tokens(&self, characters: u128, usual: u8, count: usize) -> usize {
        let Some(character) = self.with_longest_run(characters) else { return count };
        let run = self.runs[character as usize];
        let rest = run.most_tokens.max(self.runs[usual as usize].most_tokens);
        count.min(count / run.longest + rest)
    }

    fn with_longest_run(&self, characters: u128) -> Option<u8> {
        self.by_run_length.iter().copied().find(|&character| characters >> character & 1 != 0)
    }
}

impl Run {
    fn new(trie: &Trie, character: u8) -> Self {
        let nodes = std::iter::successors(Some(Trie::ROOT), |&node| trie.child(node, character));
        let lengths = nodes.enumerate().skip(1).filter(|&(_, node)| !trie.values(node).is_empty());
        let lengths = Vec::from_iter(lengths.map(|(length, _)| length));
        // Without a token for the character alone, some runs could not be written at all.
        let (Some(1), Some(&longest)) = (lengths.first(), lengths.last()) else {
            return Self::default();
        };
        let mut fewest = vec![0; longest + 1];
        for total in 1..=longest {
            let fitting = lengths.iter().take_while(|&&length| length <= total);
            fewest[total] = 1 + fitting.map(|length| fewest[total - length]).min().unwrap_or(0);
        }
        Self { longest, most_tokens: fewest.into_iter().max().unwrap_or(0) }
    }
}
