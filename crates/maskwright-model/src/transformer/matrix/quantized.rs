//! Blocks of eight-bit weights, and their products in integers.
//!
//! A row's inputs are rounded to 16 bits, which adds 1/258 of the error that the weights already
//! have. A block's sums are then exact, so every CPU gives the same bits, and one instruction does
//! twice the work that it would on floats.

use super::{Block, Lanes, SIDE};

/// Inputs go in pairs, because the instruction multiplies two neighbours and adds the products.
const PAIRS: usize = SIDE / 2;

/// GGUF's Q8_0: each output's 32 weights are multiples of one scale.
#[repr(align(64))]
pub(super) struct Byte {
    scales: Lanes<f32>,
    multiples: [Lanes<[i8; 2]>; PAIRS],
}

/// One row's inputs to a block, as multiples of one scale.
pub(super) struct RoundedInputs {
    scale: f32,
    multiples: [[i16; 2]; PAIRS],
}

/// The nearest whole multiple of `scale`. A zero scale gives NaN, which the cast turns into zero.
fn multiple(value: f32, scale: f32) -> i16 {
    let ratio = value / scale;
    (ratio + 0.5_f32.copysign(ratio)) as i16
}

/// Compares bits, in which NaN is the largest, so that a damaged number is not rounded away.
fn largest_magnitude(values: impl Iterator<Item = f32>) -> f32 {
    f32::from_bits(values.fold(0, |largest, value| value.abs().to_bits().max(largest)))
}

impl Block for Byte {
    type Inputs = RoundedInputs;

    fn pack(weights: [Lanes<f32>; SIDE]) -> Self {
        let scales: Lanes<f32> = std::array::from_fn(|lane| {
            largest_magnitude(weights.iter().map(|lanes| lanes[lane])) / f32::from(i8::MAX)
        });
        let mut multiples = [[[0; 2]; SIDE]; PAIRS];
        for (input, lanes) in weights.iter().enumerate() {
            for lane in 0..SIDE {
                multiples[input / 2][lane][input % 2] = multiple(lanes[lane], scales[lane]) as i8;
            }
        }
        Self { scales, multiples }
    }

    fn weights(&self, input: usize) -> Lanes<f32> {
        let pairs = &self.multiples[input / 2];
        std::array::from_fn(|lane| self.scales[lane] * f32::from(pairs[lane][input % 2]))
    }

    fn inputs(values: Lanes<f32>) -> RoundedInputs {
        let scale = largest_magnitude(values.into_iter()) / f32::from(i16::MAX);
        let mut multiples = [[0; 2]; PAIRS];
        for (rounded, value) in multiples.as_flattened_mut().iter_mut().zip(values) {
            *rounded = multiple(value, scale);
        }
        RoundedInputs { scale, multiples }
    }

    fn multiply_panel(blocks: &[Self], inputs: &[RoundedInputs], sums: &mut [Lanes<f32>]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return simd.vectorize(avx2::Panel { simd, blocks, inputs, sums });
        }
        multiply_portably(blocks, inputs, sums);
    }
}

fn multiply_portably(blocks: &[Byte], inputs: &[RoundedInputs], sums: &mut [Lanes<f32>]) {
    for (block, inputs) in blocks.iter().zip(inputs.chunks_exact(sums.len())) {
        for (row, sums) in inputs.iter().zip(&mut *sums) {
            // At most 32 × 127 × 32,767, which fits.
            let mut totals = [0_i32; SIDE];
            for (lanes, pair) in block.multiples.iter().zip(row.multiples) {
                for (total, weights) in totals.iter_mut().zip(lanes) {
                    *total += i32::from(weights[0]) * i32::from(pair[0])
                        + i32::from(weights[1]) * i32::from(pair[1]);
                }
            }
            for lane in 0..SIDE {
                sums[lane] += totals[lane] as f32 * (block.scales[lane] * row.scale);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::_MM_HINT_T0;

    use pulp::x86::V3;
    use pulp::{NullaryFnOnce, cast};

    use super::{Byte, Lanes, PAIRS, RoundedInputs, SIDE};

    /// The lanes in a register.
    const WIDTH: usize = 8;
    const BLOCKS_AHEAD: usize = 3;

    /// [`multiply_portably`](super::multiply_portably), with the totals kept in registers.
    pub(super) struct Panel<'a> {
        pub simd: V3,
        pub blocks: &'a [Byte],
        pub inputs: &'a [RoundedInputs],
        pub sums: &'a mut [Lanes<f32>],
    }

    impl NullaryFnOnce for Panel<'_> {
        type Output = ();

        #[inline(always)]
        fn call(self) {
            let rows = self.sums.len();
            for (block, inputs) in self.blocks.iter().zip(self.inputs.chunks_exact(rows)) {
                // PERF: a few rows wait on memory, and the CPU's own prefetch does not keep up.
                let ahead = std::ptr::from_ref(block).wrapping_add(BLOCKS_AHEAD).cast::<i8>();
                for offset in (0..size_of::<Byte>()).step_by(align_of::<Byte>()) {
                    self.simd.sse._mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(offset));
                }
                for (inputs, sums) in inputs.chunks(4).zip(self.sums.chunks_mut(4)) {
                    match inputs.len() {
                        1 => add_block::<1>(self.simd, block, inputs, sums),
                        2 => add_block::<2>(self.simd, block, inputs, sums),
                        3 => add_block::<3>(self.simd, block, inputs, sums),
                        _ => add_block::<4>(self.simd, block, inputs, sums),
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn add_block<const ROWS: usize>(
        simd: V3,
        block: &Byte,
        inputs: &[RoundedInputs],
        sums: &mut [Lanes<f32>],
    ) {
        let V3 { avx, avx2, .. } = simd;
        let (inputs, sums) = (&inputs[..ROWS], &mut sums[..ROWS]);
        // Two registers of lanes for each of four rows leave room for the weights and an input.
        for first in [0, SIDE / WIDTH / 2] {
            let mut totals = [[avx._mm256_setzero_si256(); 2]; ROWS];
            for pair in 0..PAIRS {
                let weights = block.multiples[pair].as_chunks::<WIDTH>().0;
                let weights = [
                    avx2._mm256_cvtepi8_epi16(cast(weights[first])),
                    avx2._mm256_cvtepi8_epi16(cast(weights[first + 1])),
                ];
                for (totals, row) in totals.iter_mut().zip(inputs) {
                    let factors = avx._mm256_set1_epi32(cast(row.multiples[pair]));
                    for (total, weights) in totals.iter_mut().zip(weights) {
                        let products = avx2._mm256_madd_epi16(weights, factors);
                        *total = avx2._mm256_add_epi32(*total, products);
                    }
                }
            }
            for ((totals, row), sums) in totals.into_iter().zip(inputs).zip(&mut *sums) {
                for (register, total) in (first..).zip(totals) {
                    let scales = cast(block.scales.as_chunks::<WIDTH>().0[register]);
                    let scales = avx._mm256_mul_ps(scales, avx._mm256_set1_ps(row.scale));
                    let product = avx._mm256_mul_ps(avx._mm256_cvtepi32_ps(total), scales);
                    let sum = &mut sums.as_chunks_mut::<WIDTH>().0[register];
                    *sum = cast(avx._mm256_add_ps(cast(*sum), product));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(seed: usize) -> Lanes<f32> {
        std::array::from_fn(|index| ((index * index + 97 * seed) as f32).sin())
    }

    #[test]
    fn vector_instructions_give_the_bits_of_the_portable_code() {
        // The last block and inputs have the largest totals that there can be.
        let blocks = [Byte::pack(std::array::from_fn(wave)), Byte::pack([[-1.0; SIDE]; SIDE])];
        for rows in 1..10 {
            let values = (0..rows).map(wave).chain(vec![[-1.0; SIDE]; rows]);
            let inputs: Vec<_> = values.map(Byte::inputs).collect();
            let (mut quick, mut portable) = (vec![[0.0; SIDE]; rows], vec![[0.0; SIDE]; rows]);
            Byte::multiply_panel(&blocks, &inputs, &mut quick);
            multiply_portably(&blocks, &inputs, &mut portable);
            assert_eq!(quick, portable);
        }
    }

    #[test]
    fn an_input_that_is_not_a_number_reaches_the_output() {
        let (mut values, mut sums) = (wave(0), [[0.0; SIDE]]);
        values[5] = f32::NAN;
        let block = Byte::pack(std::array::from_fn(wave));
        Byte::multiply_panel(&[block], &[Byte::inputs(values)], &mut sums);
        assert!(sums[0].iter().all(|sum| sum.is_nan()));
    }
}
