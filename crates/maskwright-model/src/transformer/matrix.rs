//! A weight matrix for the CPU, laid out so that multiplying a few rows costs little more than one.
//!
//! Fast-forward, speculation, beams and particles all feed a handful of rows, and a general matrix
//! product spends most of its time on those repacking the weights. Here they are packed once, in
//! the order of use, and widened to `f32` in registers. Each sum runs over its inputs in order, so a
//! row's result is the same to the bit whatever else is in the batch.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::Precision;

/// A block covers this many outputs, and as many inputs. A panel is a full row of blocks.
const SIDE: usize = 32;

/// One number for each output of a panel.
type Lanes<T> = [T; SIDE];

pub(super) struct Matrix {
    outputs: usize,
    inputs: usize,
    blocks: Blocks,
}

enum Blocks {
    Float(Vec<Float>),
    Half(Vec<Half>),
    Byte(Vec<Byte>),
}

trait Block: Send + Sync {
    fn pack(weights: [Lanes<f32>; SIDE]) -> Self;

    /// The weights of one input.
    fn weights(&self, input: usize) -> Lanes<f32>;
}

#[repr(align(64))]
struct Float([Lanes<f32>; SIDE]);

/// The top halves of floats whose other halves are zero, as those from a `bfloat16` file are.
#[repr(align(64))]
struct Half([Lanes<u16>; SIDE]);

/// GGUF's Q8_0: each output's 32 weights are multiples of one scale.
#[repr(align(64))]
struct Byte {
    scales: Lanes<f32>,
    multiples: [Lanes<i8>; SIDE],
}

impl Block for Float {
    fn pack(weights: [Lanes<f32>; SIDE]) -> Self {
        Self(weights)
    }

    #[inline(always)]
    fn weights(&self, input: usize) -> Lanes<f32> {
        self.0[input]
    }
}

impl Block for Half {
    fn pack(weights: [Lanes<f32>; SIDE]) -> Self {
        Self(weights.map(|lanes| lanes.map(|weight| (weight.to_bits() >> 16) as u16)))
    }

    #[inline(always)]
    fn weights(&self, input: usize) -> Lanes<f32> {
        let mut weights = [0.0; SIDE];
        for (weight, &half) in weights.iter_mut().zip(&self.0[input]) {
            *weight = f32::from_bits(u32::from(half) << 16);
        }
        weights
    }
}

impl Block for Byte {
    fn pack(weights: [Lanes<f32>; SIDE]) -> Self {
        let largest = |lane: usize| {
            weights.iter().fold(0.0, |most, lanes: &Lanes<f32>| lanes[lane].abs().max(most))
        };
        let scales: Lanes<f32> = std::array::from_fn(|lane| largest(lane) / 127.0);
        // A zero scale gives NaN, which the cast turns into zero.
        let round = |ratio: f32| (ratio + 0.5_f32.copysign(ratio)) as i8;
        let multiples =
            weights.map(|lanes| std::array::from_fn(|lane| round(lanes[lane] / scales[lane])));
        Self { scales, multiples }
    }

    #[inline(always)]
    fn weights(&self, input: usize) -> Lanes<f32> {
        let mut weights = self.scales;
        for (weight, &multiple) in weights.iter_mut().zip(&self.multiples[input]) {
            *weight *= f32::from(multiple);
        }
        weights
    }
}

impl Matrix {
    /// `values` holds a row of `inputs` weights for each output.
    pub fn new(values: &[f32], inputs: usize, precision: Precision) -> Self {
        let fits_half = || values.iter().fold(0, |bits, value| bits | value.to_bits()) as u16 == 0;
        let blocks = match precision {
            Precision::Q8 => Blocks::Byte(pack(values, inputs)),
            Precision::F32 if fits_half() => Blocks::Half(pack(values, inputs)),
            Precision::F32 => Blocks::Float(pack(values, inputs)),
        };
        Self { outputs: values.len() / inputs, inputs, blocks }
    }

    pub fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        let first = output / SIDE * self.inputs.div_ceil(SIDE);
        (0..self.inputs).map(move |input| {
            let (block, input) = (first + input / SIDE, input % SIDE);
            let weights = match &self.blocks {
                Blocks::Float(blocks) => blocks[block].weights(input),
                Blocks::Half(blocks) => blocks[block].weights(input),
                Blocks::Byte(blocks) => blocks[block].weights(input),
            };
            weights[output % SIDE]
        })
    }

    /// Maps rows of inputs to rows of outputs.
    pub fn multiply(&self, rows: &[f32]) -> Vec<f32> {
        match &self.blocks {
            Blocks::Float(blocks) => self.multiply_blocks(blocks, rows),
            Blocks::Half(blocks) => self.multiply_blocks(blocks, rows),
            Blocks::Byte(blocks) => self.multiply_blocks(blocks, rows),
        }
    }

    fn multiply_blocks<B: Block>(&self, blocks: &[B], rows: &[f32]) -> Vec<f32> {
        let (count, depth) = (rows.len() / self.inputs, self.inputs.div_ceil(SIDE));
        // For each block of a panel, that block's inputs from every row.
        let mut inputs = vec![[0.0; SIDE]; depth * count];
        for (row, values) in rows.chunks(self.inputs).enumerate() {
            for (block, values) in values.chunks(SIDE).enumerate() {
                inputs[block * count + row][..values.len()].copy_from_slice(values);
            }
        }
        let mut sums = vec![[0.0; SIDE]; self.outputs.div_ceil(SIDE) * count];
        let arch = Arch::new();
        (blocks.par_chunks(depth).zip(sums.par_chunks_mut(count)))
            .for_each(|(blocks, sums)| arch.dispatch(Panel { blocks, inputs: &inputs, sums }));

        let mut product = Vec::with_capacity(count * self.outputs + SIDE);
        for row in 0..count {
            sums[row..].iter().step_by(count).for_each(|lanes| product.extend_from_slice(lanes));
            product.truncate((row + 1) * self.outputs);
        }
        product
    }
}

/// Cuts a matrix into blocks, panel by panel, with zeros past its edges.
fn pack<B: Block>(values: &[f32], inputs: usize) -> Vec<B> {
    let depth = inputs.div_ceil(SIDE);
    let block = |index: usize| {
        let mut weights = [[0.0; SIDE]; SIDE];
        let rows = values[index / depth * SIDE * inputs..].chunks(inputs).take(SIDE);
        for (lane, row) in rows.enumerate() {
            for (lanes, &weight) in weights.iter_mut().zip(&row[index % depth * SIDE..]) {
                lanes[lane] = weight;
            }
        }
        B::pack(weights)
    };
    (0..(values.len() / inputs).div_ceil(SIDE) * depth).into_par_iter().map(block).collect()
}

/// The product of one panel with every row.
struct Panel<'a, B> {
    blocks: &'a [B],
    inputs: &'a [Lanes<f32>],
    sums: &'a mut [Lanes<f32>],
}

impl<B: Block> WithSimd for Panel<'_, B> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // As many rows at once as have their sums in registers, beside the weights.
        let most = (S::REGISTER_COUNT * S::F32_LANES / SIDE).saturating_sub(2).clamp(1, 8);
        let mut row = 0;
        while row < self.sums.len() {
            row += match most.min(self.sums.len() - row) {
                1 => self.tile::<S, 1>(simd, row),
                2 => self.tile::<S, 2>(simd, row),
                3 => self.tile::<S, 3>(simd, row),
                4 | 5 => self.tile::<S, 4>(simd, row),
                6 | 7 => self.tile::<S, 6>(simd, row),
                _ => self.tile::<S, 8>(simd, row),
            };
        }
    }
}

impl<B: Block> Panel<'_, B> {
    /// Finishes `ROWS` rows from `first` on, and returns their number.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize>(&mut self, simd: S, first: usize) -> usize {
        let mut sums = [[0.0; SIDE]; ROWS];
        for (block, inputs) in self.blocks.iter().zip(self.inputs.chunks_exact(self.sums.len())) {
            let inputs = &inputs[first..][..ROWS];
            for input in 0..SIDE {
                let weights = block.weights(input);
                for (sums, inputs) in sums.iter_mut().zip(inputs) {
                    let factor = simd.splat_f32s(inputs[input]);
                    let sums = S::as_mut_simd_f32s(sums).0;
                    for (sum, &weights) in sums.iter_mut().zip(S::as_simd_f32s(&weights).0) {
                        *sum = simd.mul_add_e_f32s(factor, weights, *sum);
                    }
                }
            }
        }
        self.sums[first..][..ROWS].copy_from_slice(&sums);
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(count: usize) -> Vec<f32> {
        (0..count).map(|index| ((index * index) as f32).sin()).collect()
    }

    #[test]
    fn products_match_the_plain_sum_at_every_size_and_precision() {
        let (outputs, inputs) = (45, 70);
        let exact = wave(outputs * inputs);
        let halves: Vec<_> =
            exact.iter().map(|value| f32::from_bits(value.to_bits() >> 16 << 16)).collect();
        for (values, precision, tolerance) in [
            (&exact, Precision::F32, 0.0),
            (&halves, Precision::F32, 0.0),
            (&exact, Precision::Q8, 0.5 / 127.0),
        ] {
            let matrix = Matrix::new(values, inputs, precision);
            let held: Vec<_> = (0..outputs).flat_map(|output| matrix.row(output)).collect();
            assert!(held.iter().zip(values).all(|(held, value)| (held - value).abs() <= tolerance));
            for count in 1..20 {
                let rows = wave(count * inputs);
                let expected = rows.chunks(inputs).flat_map(|row| {
                    held.chunks(inputs)
                        .map(move |weights| weights.iter().zip(row).map(|(a, b)| a * b).sum())
                });
                let product = matrix.multiply(&rows);
                assert_eq!(product.len(), count * outputs);
                assert!(
                    product
                        .iter()
                        .zip(expected)
                        .all(|(ours, sum): (_, f32)| (ours - sum).abs() < 1e-4)
                );
            }
        }
    }
}
