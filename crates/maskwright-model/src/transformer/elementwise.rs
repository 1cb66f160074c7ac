//! The arithmetic between matrix products. Rows of activations lie end to end in one slice.

use rayon::prelude::*;

/// Scales each run of `weights.len()` values to a root mean square of one, then weights it.
pub(super) fn rms_norm(values: &[f32], weights: &[f32], epsilon: f32) -> Vec<f32> {
    let mut normalised = Vec::with_capacity(values.len());
    for row in values.chunks_exact(weights.len()) {
        let mean_square = row.iter().map(|value| value * value).sum::<f32>() / row.len() as f32;
        let scale = (mean_square + epsilon).sqrt().recip();
        normalised.extend(row.iter().zip(weights).map(|(value, weight)| value * scale * weight));
    }
    normalised
}

pub(super) fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// Multiplies each value by the SiLU of its gate.
pub(super) fn apply_gates(values: &mut [f32], gates: &[f32]) {
    (values.par_iter_mut().zip(gates).with_min_len(4096))
        .for_each(|(value, gate)| *value *= gate / (1.0 + (-gate).exp()));
}
