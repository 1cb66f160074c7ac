//! Rotary position embedding, for the positions of one pass.

use candle_core::{Device, Result, Tensor};

use super::Config;

pub(super) struct Rotation {
    cosines: Tensor,
    sines: Tensor,
    interleaved: bool,
}

impl Rotation {
    pub fn new(config: &Config, positions: &[usize]) -> Result<Self> {
        let angles = positions.iter().flat_map(|&position| {
            config.frequencies.iter().map(move |frequency| position as f32 * frequency)
        });
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((positions.len(), ()))?;
        Ok(Self {
            cosines: angles.cos()?,
            sines: angles.sin()?,
            interleaved: config.interleaved_rotation,
        })
    }

    /// Turns `(tokens, heads, head width)`, and returns it with a row for each token.
    pub fn apply(&self, heads: &Tensor) -> Result<Tensor> {
        let (tokens, count, width) = heads.dims3()?;
        let mut heads = heads.clone();
        if self.interleaved {
            // Queries and keys are reordered alike, so their products are the same.
            heads = heads.reshape((tokens, count, width / 2, 2))?.transpose(2, 3)?;
        }
        let heads = heads.reshape((1, tokens, count, width))?;
        candle_nn::rotary_emb::rope_thd(&heads, &self.cosines, &self.sines)?.reshape((tokens, ()))
    }
}
