//! An ending in the making, whose long stretches may be counted and not written.
//!
//! For an object that still needs the keys `a` to `e`, the text `,"a":0,"b":0,"c":0,"d":0,"e":0}`
//! is drafted as `,"`, then "so many tokens", then `e":0}`. The count is that of a real
//! tokenisation, which is cut at those two places. Cuts fall between a quote and a letter, or
//! after a comma, where real tokenizers cut too, so they seldom cost a token.

use smallvec::SmallVec;

use crate::recognizer::budget::Budget;

/// A longer head is cut off, so that deep nesting cannot make summaries take quadratic memory.
const LONGEST_HEAD: usize = 256;
/// The count of a text that the vocabulary cannot spell. No budget is this large.
const UNSPELLABLE: usize = 1 << 40;

/// An ending, as its first bytes and the number of tokens after them.
#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub head: Vec<u8>,
    pub later_tokens: usize,
}

impl Summary {
    pub fn fits(&self, budget: &mut Budget<'_>) -> bool {
        budget.holds_text(&self.head, self.later_tokens)
    }

    pub fn tokens(&self, counter: &mut Budget<'_>) -> usize {
        tokens_in(&self.head, counter).saturating_add(self.later_tokens)
    }
}

pub(super) fn tokens_in(text: &[u8], counter: &mut Budget<'_>) -> usize {
    counter.count_text(text).unwrap_or(UNSPELLABLE)
}

#[derive(Default)]
pub(super) struct Draft {
    pub text: Vec<u8>,
    /// In order. There are none unless the ending is only being counted.
    omissions: SmallVec<[Omission; 4]>,
}

struct Omission {
    /// Where in the text it belongs.
    offset: usize,
    tokens: usize,
}

/// A place in a draft.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    bytes: usize,
    omissions: usize,
}

impl Draft {
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.text.len(), omissions: self.omissions.len() }
    }

    pub fn go_back_to(&mut self, mark: Mark) {
        self.text.truncate(mark.bytes);
        self.omissions.truncate(mark.omissions);
    }

    /// Leaves out a stretch of so many tokens here.
    pub fn omit(&mut self, tokens: usize, since: Mark) {
        let offset = self.text.len();
        match self.omissions[since.omissions..].last_mut() {
            Some(last) if last.offset == offset => last.tokens += tokens,
            _ => self.omissions.push(Omission { offset, tokens }),
        }
    }

    /// Moves all that follows `mark` to the front of `rest`.
    pub fn move_into(&mut self, mark: Mark, rest: &mut Summary, counter: &mut Budget<'_>) {
        let cut = |rest: &mut Summary, counter: &mut Budget<'_>| {
            rest.later_tokens = rest.tokens(counter);
            rest.head.clear();
        };
        if rest.head.len() > LONGEST_HEAD && self.text.len() > mark.bytes {
            cut(rest, counter);
        }
        for omission in self.omissions.drain(mark.omissions..).rev() {
            rest.head.splice(..0, self.text.drain(omission.offset..));
            cut(rest, counter);
            rest.later_tokens = rest.later_tokens.saturating_add(omission.tokens);
        }
        rest.head.splice(..0, self.text.drain(mark.bytes..));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Vocabulary, VocabularyOptions};

    #[test]
    fn a_summary_keeps_the_text_before_the_first_omission_and_counts_the_rest() {
        let tokens = ["a", "b", "ab", "</s>"];
        let vocabulary = Vocabulary::from_bytes(tokens, &VocabularyOptions::new([3])).unwrap();
        let mut draft = Draft { text: b"aba".into(), ..Draft::default() };
        draft.omit(10, Mark::default());
        draft.text.extend(b"ba");
        let mut rest = Summary { head: b"b".into(), later_tokens: 100 };
        draft.move_into(Mark::default(), &mut rest, &mut Budget::new(&vocabulary, 0));
        // After the omission, `ba` and `b` are the two tokens `b` and `ab`.
        assert_eq!((&rest.head[..], rest.later_tokens), (&b"aba"[..], 112));
    }
}
