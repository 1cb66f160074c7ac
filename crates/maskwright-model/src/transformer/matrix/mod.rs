//! A weight matrix for the CPU, laid out so that multiplying a few rows costs little more than one.
//!
//! Fast-forward, speculation, beams and particles all feed a handful of rows, and a general matrix
//! product spends most of its time on those repacking the weights. Here they are packed once, in
//! the order of use, and widened in registers. Each sum runs over its inputs in order, so a row's
//! result is the same to the bit whatever else is in the batch.

mod float;
mod quantized;

use rayon::prelude::*;

use self::float::{Float, Half};
use self::quantized::Byte;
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

trait Block: Send + Sync + Sized {
    /// The inputs that one row gives one block.
    type Inputs: Send + Sync;

    fn pack(weights: [Lanes<f32>; SIDE]) -> Self;

    /// The weights of one input.
    fn weights(&self, input: usize) -> Lanes<f32>;

    fn inputs(values: Lanes<f32>) -> Self::Inputs;

    /// Fills `sums`, which start at zero, with one panel's outputs for each row. `inputs` has every
    /// row's inputs for the first block, then those for the second, and so on.
    fn multiply_panel(blocks: &[Self], inputs: &[Self::Inputs], sums: &mut [Lanes<f32>]);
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
        let block_inputs = |index: usize| {
            let row = &rows[index % count * self.inputs..][..self.inputs];
            let values = &row[index / count * SIDE..];
            B::inputs(std::array::from_fn(|input| values.get(input).copied().unwrap_or(0.0)))
        };
        let inputs: Vec<_> =
            (0..depth * count).into_par_iter().with_min_len(256).map(block_inputs).collect();
        let mut sums = vec![[0.0; SIDE]; self.outputs.div_ceil(SIDE) * count];
        (blocks.par_chunks(depth).zip(sums.par_chunks_mut(count)))
            .for_each(|(blocks, sums)| B::multiply_panel(blocks, &inputs, sums));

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
                        .all(|(ours, sum): (_, f32)| (ours - sum).abs() < 3e-4)
                );
            }
        }
    }
}
