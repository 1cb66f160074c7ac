//! For each pair of neighbouring characters, the tokens that hold it.
//!
//! Here each ASCII character is a symbol of its own, and all the ordinary ones share one more.
//! Tokens of no regular shape are left out.

use super::shape::{Characters, SHAPES, characters};
use crate::TokenId;

/// An ASCII character, [`ORDINARY`] or [`TOKEN_START`].
pub(super) type Symbol = u8;
pub(super) const ORDINARY: Symbol = 128;
/// In place of the symbols before a token's first.
pub(super) const TOKEN_START: Symbol = 129;
/// How many symbols stand for characters.
pub(super) const SYMBOLS: usize = ORDINARY as usize + 1;

pub(super) struct Pairs {
    /// Where each pair's stretch of the two lists starts, and where the last one ends.
    starts: Box<[u32]>,
    tokens: Box<[TokenId]>,
    /// The two symbols before the pair, in each of those tokens.
    previous: Box<[[Symbol; 2]]>,
}

impl Pairs {
    /// `shapes` holds the index of each token's shape.
    pub fn new(texts: &[&[u8]], shapes: &[u8]) -> Self {
        // A counting sort: one pass sizes the stretches, and a second fills them.
        let mut starts = vec![0u32; SYMBOLS * SYMBOLS + 1];
        for_each_pair(texts, shapes, |pair, _, _| starts[pair + 1] += 1);
        for pair in 1..starts.len() {
            starts[pair] += starts[pair - 1];
        }
        let total = starts[SYMBOLS * SYMBOLS] as usize;
        let (mut tokens, mut previous, mut free) =
            (vec![0; total], vec![[0; 2]; total], starts.clone());
        for_each_pair(texts, shapes, |pair, token, symbols| {
            (tokens[free[pair] as usize], previous[free[pair] as usize]) = (token, symbols);
            free[pair] += 1;
        });
        Self { starts: starts.into(), tokens: tokens.into(), previous: previous.into() }
    }

    /// Each place where `first` is followed by `second`: the token, and the two symbols before.
    pub fn places(
        &self,
        first: Symbol,
        second: Symbol,
    ) -> impl ExactSizeIterator<Item = (TokenId, [Symbol; 2])> {
        let pair = pair_index(first, second);
        let stretch = self.starts[pair] as usize..self.starts[pair + 1] as usize;
        self.tokens[stretch.clone()].iter().copied().zip(self.previous[stretch].iter().copied())
    }
}

fn pair_index(first: Symbol, second: Symbol) -> usize {
    usize::from(first) * SYMBOLS + usize::from(second)
}

fn for_each_pair(
    texts: &[&[u8]],
    shapes: &[u8],
    mut found: impl FnMut(usize, TokenId, [Symbol; 2]),
) {
    let mut symbols = Vec::new();
    for ((text, &shape), token) in texts.iter().zip(shapes).zip(0..) {
        if usize::from(shape) == SHAPES.len() {
            continue;
        }
        symbols.clear();
        symbols.extend([TOKEN_START; 2]);
        if text.is_ascii() {
            symbols.extend_from_slice(text);
        } else {
            symbols
                .extend(characters(text).flatten().map(|span| span.0.min(ORDINARY.into()) as u8));
        }
        for four in symbols.windows(4) {
            found(pair_index(four[2], four[3]), token, [four[0], four[1]]);
        }
    }
}

impl Characters {
    pub(super) fn has(self, symbol: Symbol) -> bool {
        if symbol == ORDINARY { self.ordinary } else { self.ascii >> symbol & 1 != 0 }
    }

    pub(super) fn symbols(self) -> impl Iterator<Item = Symbol> {
        let mut left = self.ascii;
        let ascii = std::iter::from_fn(move || {
            let symbol = (left != 0).then(|| left.trailing_zeros() as Symbol)?;
            left &= left - 1;
            Some(symbol)
        });
        ascii.chain(self.ordinary.then_some(ORDINARY))
    }
}
