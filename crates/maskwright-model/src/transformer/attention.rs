//! Causal attention of a sequence's last tokens over its cached chunks.
//!
//! The chunks are read where they lie, in the order of their tokens, so the result does not depend
//! on how the sequence was cut into passes.

use candle_core::{Result, Storage, Tensor, bail};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::cache::tokens;

pub(super) struct Attention {
    pub heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
    pub window: Option<usize>,
}

impl Attention {
    fn visible_from(&self, position: usize) -> std::ops::Range<usize> {
        self.window.map_or(0, |window| (position + 1).saturating_sub(window))..position + 1
    }

    fn scale(&self) -> f32 {
        1.0 / (self.head_width as f32).sqrt()
    }

    /// `queries` has a row for each of the last tokens of `chunks`.
    pub fn forward(&self, queries: &Tensor, chunks: &[Tensor]) -> Result<Tensor> {
        let key_width = self.key_heads * self.head_width;
        let guards: Vec<_> = chunks.iter().map(Tensor::storage_and_layout).collect();
        let mut rows = Vec::new();
        for (storage, layout) in &guards {
            let (Storage::Cpu(storage), Some((start, end))) =
                (&**storage, layout.contiguous_offsets())
            else {
                bail!("a cached chunk is not contiguous in main memory");
            };
            rows.extend(storage.as_slice::<f32>()?[start..end].chunks_exact(2 * key_width));
        }
        let first = rows.len() - tokens(queries);
        let mut heads = queries.flatten_all()?.to_vec1::<f32>()?;
        heads.par_chunks_mut(self.head_width).enumerate().for_each(|(index, head)| {
            let key = index % self.heads / (self.heads / self.key_heads) * self.head_width;
            let rows = &rows[self.visible_from(first + index / self.heads)];
            Arch::new().dispatch(Head {
                head,
                rows,
                key,
                value: key_width + key,
                scale: self.scale(),
            });
        });
        Tensor::from_vec(heads, queries.shape(), queries.device())
    }
}

/// Replaces one head's query with the mean of the values, weighted by how well their keys match.
struct Head<'a> {
    head: &'a mut [f32],
    rows: &'a [&'a [f32]],
    /// Where in a row this head's key and value start.
    key: usize,
    value: usize,
    scale: f32,
}

impl WithSimd for Head<'_> {
    type Output = ();

    // Closures are avoided here: they would be compiled without the CPU's vector instructions.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.head.len();
        let mut scores = Vec::with_capacity(self.rows.len());
        let (query, query_rest) = S::as_simd_f32s(self.head);
        for row in self.rows {
            let (key, key_rest) = S::as_simd_f32s(&row[self.key..][..width]);
            let mut sum = simd.splat_f32s(0.0);
            for (&query, &key) in query.iter().zip(key) {
                sum = simd.mul_add_e_f32s(query, key, sum);
            }
            let mut score = simd.reduce_sum_f32s(sum);
            for (query, key) in query_rest.iter().zip(key_rest) {
                score += query * key;
            }
            scores.push(score * self.scale);
        }
        let largest = scores.iter().copied().fold(f32::MIN, f32::max);
        let mut total = 0.0;
        for score in &mut scores {
            // The floor keeps products out of the subnormal range, where arithmetic is slow.
            *score = (*score - largest).clamp(-50.0, 0.0).exp();
            total += *score;
        }
        self.head.fill(0.0);
        let (mean, mean_rest) = S::as_mut_simd_f32s(self.head);
        for (row, score) in self.rows.iter().zip(scores) {
            let weight = score / total;
            let (value, value_rest) = S::as_simd_f32s(&row[self.value..][..width]);
            for (mean, &value) in mean.iter_mut().zip(value) {
                *mean = simd.mul_add_e_f32s(simd.splat_f32s(weight), value, *mean);
            }
            for (mean, value) in mean_rest.iter_mut().zip(value_rest) {
                *mean += weight * value;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    /// The textbook formula, with whole matrices.
    fn by_formula(attention: &Attention, queries: &Tensor, chunks: &[Tensor]) -> Result<Tensor> {
        let Attention { heads, key_heads, head_width, .. } = *attention;
        let cached = Tensor::cat(chunks, 0)?;
        let (new, all, group) = (tokens(queries), tokens(&cached), heads / key_heads);
        let cached = cached.reshape((all, 2, key_heads, head_width))?.permute((1, 2, 0, 3))?;
        let (keys, values) = (cached.get(0)?.contiguous()?, cached.get(1)?.contiguous()?);
        let grouped = queries.reshape((new, heads, head_width))?.transpose(0, 1)?;
        let grouped = grouped.reshape((key_heads, group * new, head_width))?;

        let hidden = (all - new..all).flat_map(|position| {
            let visible = attention.visible_from(position);
            (0..all)
                .map(move |other| if visible.contains(&other) { 0.0 } else { f32::NEG_INFINITY })
        });
        let hidden = Tensor::from_iter(hidden, queries.device())?.reshape((new, all))?;
        let scores = (grouped.matmul(&keys.t()?)? * f64::from(attention.scale()))?;
        let scores = scores.reshape((heads, new, all))?.broadcast_add(&hidden)?;
        let weights = candle_nn::ops::softmax_last_dim(&scores)?;
        let mixed = weights.reshape((key_heads, group * new, all))?.matmul(&values)?;
        mixed.reshape((heads, new, head_width))?.transpose(0, 1)?.reshape(queries.shape())
    }

    #[test]
    fn it_agrees_with_the_formula() -> Result<()> {
        let wave = |rows: usize, width: usize| {
            let values = (0..rows * width).map(|index| ((index * index + rows) as f32).sin());
            Tensor::from_iter(values, &Device::Cpu)?.reshape((rows, width))
        };
        for (window, head_width) in [(None, 32), (Some(4), 22)] {
            let attention = Attention { heads: 6, key_heads: 2, head_width, window };
            let chunks = [wave(7, 4 * head_width)?.narrow(0, 0, 5)?, wave(4, 4 * head_width)?];
            let queries = wave(3, 6 * head_width)?;
            let gap = (attention.forward(&queries, &chunks)?
                - by_formula(&attention, &queries, &chunks)?)?;
            assert!(gap.abs()?.max_all()?.to_scalar::<f32>()? < 1e-5);
        }
        Ok(())
    }
}
