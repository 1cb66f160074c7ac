//! Counts the tokens in an ending, to decide whether a state can finish on time.
//!
//! A count is that of a real tokenisation, the shortest there is, so an ending
//! that fits can always be written.

use smallvec::SmallVec;

use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::vocabulary::trie::{NodeIndex, Trie};
use crate::{TokenId, Vocabulary};

/// An input that completes an output, without the end token.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ending {
    pub text: Vec<u8>,
    /// Special tokens, in order, each with the offset in `text` that it stands before.
    pub specials: Vec<(usize, TokenId)>,
}

impl Ending {
    /// The stretches of text around the special tokens, each with the token after it.
    fn stretches(&self) -> impl Iterator<Item = (&[u8], Option<TokenId>)> {
        let cuts = self.specials.iter().map(|&(offset, token)| (offset, Some(token)));
        let mut start = 0;
        cuts.chain([(self.text.len(), None)])
            .map(move |(end, token)| (&self.text[std::mem::replace(&mut start, end)..end], token))
    }
}

const UNSPELLABLE: u32 = u32::MAX;

/// The room left after the token that is being chosen.
pub(crate) struct Budget<'a> {
    vocabulary: &'a Vocabulary,
    /// In tokens, the end token's aside.
    room: usize,
    /// The text counted last, and the fewest tokens in its last `n` bytes for each `n`.
    /// PERF: endings within one mask differ only near their start.
    counted: Vec<u8>,
    fewest: Vec<u32>,
}

impl<'a> Budget<'a> {
    pub fn new(vocabulary: &'a Vocabulary, room: usize) -> Self {
        Self { vocabulary, room, counted: Vec::new(), fewest: vec![0] }
    }

    pub fn vocabulary(&self) -> &'a Vocabulary {
        self.vocabulary
    }

    pub fn room(&self) -> usize {
        self.room
    }

    /// No longer text can fit.
    pub fn most_bytes(&self) -> usize {
        self.room.saturating_mul(self.vocabulary.trie().height(Trie::ROOT))
    }

    /// Whether there is room for so many tokens, if their number is known.
    #[inline]
    pub fn covers(&self, tokens: Option<usize>) -> bool {
        tokens.is_some_and(|tokens| tokens <= self.room)
    }

    /// Whether `state` fits, if there is a budget at all.
    #[inline]
    pub fn permits<R: Recognizer>(
        budget: Option<&mut Self>,
        recognizer: &R,
        state: &R::State,
    ) -> Result<bool> {
        budget.map_or(Ok(true), |budget| budget.fits(recognizer, state))
    }

    /// Whether one of the state's endings fits.
    pub fn fits<R: Recognizer>(&mut self, recognizer: &R, state: &R::State) -> Result<bool> {
        recognizer.fits(state, self)
    }

    /// Whether `ending` fits with `spare` tokens left over.
    pub fn holds(&mut self, ending: &Ending, spare: usize) -> bool {
        let Some(room) = self.room.checked_sub(spare) else { return false };
        let spellable = self.vocabulary.spellable();
        let fits_byte_by_byte = ending.text.len() + ending.specials.len() <= room
            && ending.text.iter().all(|&byte| spellable.contains(byte));
        fits_byte_by_byte || self.count(ending).is_some_and(|count| count <= room)
    }

    /// The same for a text with no special token.
    pub fn holds_text(&mut self, text: &[u8], spare: usize) -> bool {
        let Some(room) = self.room.checked_sub(spare) else { return false };
        let spellable = self.vocabulary.spellable();
        text.len() <= room && text.iter().all(|&byte| spellable.contains(byte))
            || text.len() <= self.most_bytes()
                && self.count_text(text).is_some_and(|count| count <= room)
    }

    /// The fewest tokens that spell `ending`, if any do.
    pub fn count(&mut self, ending: &Ending) -> Option<usize> {
        let counts = ending.stretches().map(|(text, _)| self.count_text(text));
        Some(counts.sum::<Option<usize>>()? + ending.specials.len())
    }

    /// The tokens that [`Budget::count`] counts.
    pub fn spell(&mut self, ending: &Ending) -> Option<Vec<TokenId>> {
        let mut tokens = Vec::new();
        for (mut text, special) in ending.stretches() {
            self.count_text(text)?;
            while !text.is_empty() {
                let rest = self.fewest[text.len()] - 1;
                let (length, token) = leading_tokens(self.vocabulary, text)
                    .filter(|(length, _)| self.fewest[text.len() - length] == rest)
                    .last()?;
                tokens.push(token);
                text = &text[length..];
            }
            tokens.extend(special);
        }
        Some(tokens)
    }

    /// The fewest tokens that spell `text`, if any do.
    pub fn count_text(&mut self, text: &[u8]) -> Option<usize> {
        let pairs = text.iter().rev().zip(self.counted.iter().rev());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        if shared < text.len() {
            self.fewest.truncate(shared + 1);
            // The lengths of the tokens that start at the place in hand, and how often its byte repeats.
            let (mut lengths, mut run) = (SmallVec::<[u16; 16]>::new(), 0);
            for left in shared + 1..=text.len() {
                let rest = &text[text.len() - left..];
                run = if rest.get(1) == rest.first() { run + 1 } else { 1 };
                // PERF: padding for `minLength` repeats one byte, and starts the same tokens throughout.
                if run <= self.vocabulary.longest_token() {
                    lengths.clear();
                    lengths.extend(
                        leading_tokens(self.vocabulary, rest).map(|(length, _)| length as u16),
                    );
                }
                let after = lengths.iter().map(|&length| self.fewest[left - usize::from(length)]);
                let fewest = after.min().unwrap_or(UNSPELLABLE).saturating_add(1);
                self.fewest.push(fewest);
            }
            text.clone_into(&mut self.counted);
        }
        Some(self.fewest[text.len()]).filter(|&count| count != UNSPELLABLE).map(|n| n as usize)
    }
}

/// The nodes on the way to `text`, as far as the trie goes.
pub(crate) fn leading_nodes(trie: &Trie, text: &[u8]) -> impl Iterator<Item = NodeIndex> {
    text.iter().scan(Trie::ROOT, |node, &byte| trie.child(*node, byte).inspect(|&at| *node = at))
}

/// A token for each prefix of `text` that is one, shortest first, with its length. An end token
/// does not count, since the text could not go on after it.
pub(crate) fn leading_tokens(
    vocabulary: &Vocabulary,
    text: &[u8],
) -> impl Iterator<Item = (usize, TokenId)> {
    let (trie, may_end) = (vocabulary.trie(), vocabulary.has_text_end_token());
    (1..).zip(leading_nodes(trie, text)).filter_map(move |(length, node)| {
        let token =
            trie.values(node).iter().find(|&&token| !(may_end && vocabulary.is_eos(token)))?;
        Some((length, *token))
    })
}
