//! For each ordinary character beyond ASCII, the tokens that hold it.
//!
//! With these, a class such as `\p{L}` takes the blocks made for all such characters, less the
//! tokens that hold one outside the class.

use super::shape::characters;
use crate::TokenId;
use crate::base::mask::Mask;
use crate::language::lexeme::decoder::Span;

pub(super) struct Postings {
    /// In order, each character, or what a token's unfinished last one may become, with the end of
    /// its stretch of `tokens`.
    spans: Box<[(Span, u32)]>,
    tokens: Box<[TokenId]>,
}

impl Postings {
    pub fn new(tokens: &[&[u8]]) -> Self {
        let mut pairs = Vec::new();
        for (text, token) in tokens.iter().zip(0..).filter(|(text, _)| !text.is_ascii()) {
            let beyond_ascii = characters(text).flatten().filter(|span| span.0 >= 0x80);
            pairs.extend(beyond_ascii.map(|span| (span, token)));
        }
        pairs.sort_unstable();
        let mut end = 0;
        let spans = pairs.chunk_by(|a, b| a.0 == b.0).map(|group| {
            end += group.len() as u32;
            (group[0].0, end)
        });
        Self { spans: spans.collect(), tokens: pairs.iter().map(|pair| pair.1).collect() }
    }

    /// Denies the tokens that hold a character outside the sorted `ranges`.
    pub fn deny_outside(&self, mut ranges: &[Span], mask: &mut Mask) {
        let mut start = 0;
        for &((low, high), end) in &self.spans {
            while let [first, others @ ..] = ranges
                && first.1 < low
            {
                ranges = others;
            }
            if ranges.first().is_none_or(|range| high < range.0) {
                self.tokens[start..end as usize].iter().for_each(|&token| mask.deny(token));
            }
            start = end as usize;
        }
    }
}
