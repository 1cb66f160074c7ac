//! Blocks that hold every weight exactly, and their products in `f32`.

use pulp::{Arch, Simd, WithSimd};

use super::{Block, Lanes, SIDE};

pub(super) type Float = Exact<f32>;
/// The top halves of floats whose other halves are zero, as those from a `bfloat16` file are.
pub(super) type Half = Exact<u16>;

#[repr(align(64))]
pub(super) struct Exact<W>([Lanes<W>; SIDE]);

/// How one weight is stored.
pub(super) trait Weight: Copy + Send + Sync {
    fn narrowed(weight: f32) -> Self;

    fn widened(self) -> f32;
}

impl Weight for f32 {
    fn narrowed(weight: f32) -> Self {
        weight
    }

    #[inline(always)]
    fn widened(self) -> f32 {
        self
    }
}

impl Weight for u16 {
    fn narrowed(weight: f32) -> Self {
        (weight.to_bits() >> 16) as u16
    }

    #[inline(always)]
    fn widened(self) -> f32 {
        f32::from_bits(u32::from(self) << 16)
    }
}

impl<W: Weight> Block for Exact<W> {
    type Inputs = Lanes<f32>;

    fn inputs(values: Lanes<f32>) -> Lanes<f32> {
        values
    }

    fn multiply_panel(blocks: &[Self], inputs: &[Lanes<f32>], sums: &mut [Lanes<f32>]) {
        Arch::new().dispatch(Panel { blocks, inputs, sums });
    }

    fn pack(weights: [Lanes<f32>; SIDE]) -> Self {
        Self(weights.map(|lanes| lanes.map(W::narrowed)))
    }

    #[inline(always)]
    fn weights(&self, input: usize) -> Lanes<f32> {
        let mut weights = [0.0; SIDE];
        for (weight, stored) in weights.iter_mut().zip(&self.0[input]) {
            *weight = stored.widened();
        }
        weights
    }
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
