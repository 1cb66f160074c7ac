//! Writes one row of a token bitmask: bit `t & 31` of word `t >> 5` allows token `t`.
//!
//! The row is zeroed only when it must be, so a mask that starts from a dense set
//! costs one copy.

/// A token's index in the model's logits.
pub type TokenId = u32;

pub(crate) struct Mask<'a> {
    words: &'a mut [u32],
    /// Whether `words` holds this mask yet, rather than whatever the caller left there.
    started: bool,
}

impl<'a> Mask<'a> {
    /// An empty mask over `words`. Call [`Mask::words`] before the row is read.
    pub fn new(words: &'a mut [u32]) -> Self {
        Self { words, started: false }
    }

    #[inline]
    pub fn words(&mut self) -> &mut [u32] {
        if !self.started {
            self.words.fill(0);
            self.started = true;
        }
        self.words
    }

    #[inline]
    pub fn allow(&mut self, token: TokenId) {
        self.words()[(token >> 5) as usize] |= 1 << (token & 31);
    }

    #[inline]
    pub fn allows(&mut self, token: TokenId) -> bool {
        self.words()[(token >> 5) as usize] >> (token & 31) & 1 != 0
    }

    #[inline]
    pub fn deny(&mut self, token: TokenId) {
        self.words()[(token >> 5) as usize] &= !(1 << (token & 31));
    }

    #[inline]
    pub fn allow_all(&mut self, tokens: &[TokenId]) {
        let words = self.words();
        for token in tokens {
            words[(token >> 5) as usize] |= 1 << (token & 31);
        }
    }

    /// Allows a dense set, which is as wide as the row.
    pub fn allow_words(&mut self, set: &[u32]) {
        if std::mem::replace(&mut self.started, true) {
            widely(|| self.words.iter_mut().zip(set).for_each(|(word, bits)| *word |= bits));
        } else {
            copy(self.words, set);
        }
    }

    /// Allows the tokens that are in both dense sets.
    pub fn allow_both(&mut self, first: &[u32], second: &[u32]) {
        let kept = if std::mem::replace(&mut self.started, true) { u32::MAX } else { 0 };
        let triples = self.words.iter_mut().zip(first).zip(second);
        widely(|| triples.for_each(|((word, a), b)| *word = *word & kept | a & b));
    }

    #[inline]
    pub fn allow_set(&mut self, set: &TokenSet) {
        match set {
            TokenSet::Sparse(tokens) => self.allow_all(tokens),
            TokenSet::Dense(words) => self.allow_words(words),
        }
    }
}

/// A set of tokens, in whichever form is quicker to add to a mask.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TokenSet {
    Sparse(Box<[TokenId]>),
    Dense(Box<[u32]>),
}

impl TokenSet {
    pub fn new(tokens: Vec<TokenId>, mask_words: usize) -> Self {
        // PERF: setting one bit costs about as much as a vector pass over 16 words.
        if tokens.len() * 16 <= mask_words {
            return Self::Sparse(tokens.into());
        }
        let mut words = vec![0; mask_words];
        Mask::new(&mut words).allow_all(&tokens);
        Self::Dense(words.into())
    }
}

/// PERF: on AMD's Zen 3, `memcpy` is twenty times slower if the target lies just after the source
/// within a page, and the caller chooses the target. The opaque zero keeps this from becoming one.
#[inline]
fn copy(target: &mut [u32], source: &[u32]) {
    let unaligned = target.as_ptr().align_offset(32).min(target.len());
    let ((head, target), (start, source)) =
        (target.split_at_mut(unaligned), source.split_at(unaligned));
    head.copy_from_slice(start);
    let zero = std::hint::black_box(0);
    widely(move || target.iter_mut().zip(source).for_each(|(word, bits)| *word = bits | zero));
}

/// Runs a loop over words with the widest vectors that pay on this processor.
#[inline]
pub(crate) fn widely<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has AVX2. PERF: halves the cost of a pass over a row.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_passes_agree_with_word_by_word_arithmetic() {
        for width in [0, 1, 7, 8, 33, 4008] {
            let noise = |seed: u32| -> Vec<u32> {
                (0..width).map(|index| (index + seed).wrapping_mul(0x9E37_79B9)).collect()
            };
            let (a, b, c, mut row) = (noise(1), noise(77), noise(901), noise(5));
            let mut mask = Mask::new(&mut row);
            mask.allow_both(&a, &b);
            mask.allow_both(&a, &c);
            mask.allow_words(&noise(3));
            let expected = (0..width as usize).map(|i| a[i] & (b[i] | c[i])).zip(noise(3));
            assert_eq!(mask.words(), expected.map(|(x, y)| x | y).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_first_dense_set_replaces_the_row_at_any_alignment() {
        for (offset, width) in (0..8).flat_map(|offset| [0, 3, 8, 77].map(|w| (offset, w))) {
            let (mut row, set) = (vec![u32::MAX; 100], Vec::from_iter(0..width as u32));
            let mut expected = row.clone();
            expected[offset..offset + width].copy_from_slice(&set);
            Mask::new(&mut row[offset..offset + width]).allow_words(&set);
            assert_eq!(row, expected);
        }
    }
}
