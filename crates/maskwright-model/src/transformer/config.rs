//! The numbers that tell one model of the Llama kind from another.

use crate::{Error, Result};

/// Far above any real model, so that a damaged file gives an error instead of exhausting memory.
const LARGEST_SIZE: usize = 1 << 22;

pub(crate) struct Config {
    pub vocabulary_size: usize,
    pub context_length: usize,
    pub width: usize,
    pub feed_forward_width: usize,
    pub heads: usize,
    /// Heads of keys and values, each shared by a group of query heads.
    pub key_heads: usize,
    pub head_width: usize,
    pub epsilon: f32,
    /// For each layer, how many tokens one token attends to, if not all.
    pub windows: Vec<Option<usize>>,
    /// The angle, for each position, by which each pair of a head's components turns.
    pub frequencies: Vec<f32>,
    /// Whether a pair is two neighbours, instead of one from each half of the head.
    pub interleaved_rotation: bool,
    pub tied_embeddings: bool,
}

impl Config {
    pub fn checked(self) -> Result<Self> {
        let Self { vocabulary_size, width, feed_forward_width, heads, key_heads, .. } = self;
        for size in [vocabulary_size, width, feed_forward_width, heads, key_heads] {
            plausible(size)?;
        }
        if !heads.is_multiple_of(key_heads) {
            let message = format!("{heads} heads cannot share {key_heads} heads of keys evenly");
            return Err(Error::invalid(message));
        }
        if self.windows.contains(&Some(0)) {
            return Err(Error::invalid("a sliding window must hold at least one token"));
        }
        Ok(self)
    }
}

pub(crate) fn each_layer<T>(layers: usize, setting: impl Fn(usize) -> T) -> Result<Vec<T>> {
    Ok((0..plausible(layers)?).map(setting).collect())
}

/// Unscaled rotary frequencies, rounded as `transformers` rounds them.
pub(crate) fn frequencies(base: f32, head_width: usize) -> Result<Vec<f32>> {
    if !plausible(head_width)?.is_multiple_of(2) {
        return Err(Error::invalid(format!("a head's width must be even, not {head_width}")));
    }
    let frequency = |index| 1.0 / base.powf(index as f32 / head_width as f32);
    Ok((0..head_width).step_by(2).map(frequency).collect())
}

fn plausible(size: usize) -> Result<usize> {
    if (1..=LARGEST_SIZE).contains(&size) {
        return Ok(size);
    }
    Err(Error::invalid(format!("the model's settings hold an impossible size, {size}")))
}
