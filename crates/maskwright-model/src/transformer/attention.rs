//! Causal attention of a sequence's last tokens over its cached chunks.
//!
//! The chunks are read where they lie, in the order of their tokens, so the result does not depend
//! on how the sequence was cut into passes.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::cache::Chunk;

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

    /// Replaces each query with what it attends to. `heads` has a row for each of the last tokens
    /// of `chunks`.
    pub fn attend(&self, heads: &mut [f32], chunks: &[Chunk]) {
        let key_width = self.key_heads * self.head_width;
        let rows: Vec<_> = chunks.iter().flat_map(Chunk::rows).collect();
        let first = rows.len() - heads.len() / (self.heads * self.head_width);
        // PERF: with one head's queries together, its keys and values stay in the CPU's cache.
        let mut heads: Vec<_> = heads.chunks_exact_mut(self.head_width).enumerate().collect();
        heads.sort_by_key(|(index, _)| index % self.heads);
        heads.into_par_iter().for_each(|(index, head)| {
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
        let (mean, mean_rest) = S::as_mut_simd_f32s(self.head);
        let weights: Vec<f32> = scores.iter().map(|score| score / total).collect();
        let (tiles, narrow) = mean.as_chunks_mut::<4>();
        let mut start = self.value;
        for tile in tiles {
            *tile = weighted_sum(simd, self.rows, &weights, start);
            start += 4 * S::F32_LANES;
        }
        for vector in narrow {
            [*vector] = weighted_sum(simd, self.rows, &weights, start);
            start += S::F32_LANES;
        }
        for (column, mean) in (start..).zip(mean_rest) {
            *mean = self.rows.iter().zip(&weights).map(|(row, weight)| row[column] * weight).sum();
        }
    }
}

/// The weighted sum of `VECTORS` vectors from each row, which stays in registers.
#[inline(always)]
fn weighted_sum<S: Simd, const VECTORS: usize>(
    simd: S,
    rows: &[&[f32]],
    weights: &[f32],
    start: usize,
) -> [S::f32s; VECTORS] {
    let mut sums = [simd.splat_f32s(0.0); VECTORS];
    for (row, &weight) in rows.iter().zip(weights) {
        let values = S::as_simd_f32s(&row[start..][..VECTORS * S::F32_LANES]).0;
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), value, *sum);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Result, Tensor};

    use super::*;

    /// The textbook formula, with whole matrices.
    fn by_formula(attention: &Attention, queries: &Tensor, chunks: &[Tensor]) -> Result<Tensor> {
        let Attention { heads, key_heads, head_width, .. } = *attention;
        let cached = Tensor::cat(chunks, 0)?;
        let (new, all, group) = (queries.dim(0)?, cached.dim(0)?, heads / key_heads);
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
        let weights = scores.exp()?.broadcast_div(&scores.exp()?.sum_keepdim(2)?)?;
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
            let flat = |tensor: &Tensor| tensor.flatten_all()?.to_vec1::<f32>();
            let cached = [flat(&chunks[0])?, flat(&chunks[1])?];
            let mut heads = flat(&queries)?;
            attention.attend(&mut heads, &cached.map(|rows| Chunk::new(rows, 4 * head_width)));
            let expected = flat(&by_formula(&attention, &queries, &chunks)?)?;
            assert!(heads.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5));
        }
        Ok(())
    }
}
