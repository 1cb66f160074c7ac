//! A matrix and its bias, held in the form that suits its precision.

use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{Device, Module, Result, Tensor};

use super::Stored;
use super::elementwise::add;
use super::matrix::Matrix;
use crate::Precision;

pub(super) struct Linear {
    inputs: usize,
    weights: Form,
    bias: Option<Vec<f32>>,
}

enum Form {
    /// Exact or in eight bits.
    Packed(Matrix),
    /// In one of GGUF's smaller types.
    Candle(QMatMul),
}

impl Linear {
    pub fn new(
        stored: Stored,
        bias: Option<Vec<f32>>,
        precision: Option<Precision>,
    ) -> Result<Self> {
        let inputs = stored.shape()[1];
        let packed = |stored: Stored, precision| -> Result<Form> {
            Ok(Form::Packed(Matrix::new(&stored.into_floats()?, inputs, precision)))
        };
        let weights = match (stored, precision) {
            (stored, Some(precision)) => packed(stored, precision)?,
            (Stored::Blocks(blocks), None) if blocks.dtype() == GgmlDType::Q8_0 => {
                packed(Stored::Blocks(blocks), Precision::Q8)?
            }
            (Stored::Blocks(blocks), None) if blocks.dtype().block_size() > 1 => {
                Form::Candle(QMatMul::from_qtensor(blocks)?)
            }
            (stored, None) => packed(stored, Precision::F32)?,
        };
        Ok(Self { inputs, weights, bias })
    }

    /// Multiplies each of `rows`.
    pub fn forward(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let mut product = match &self.weights {
            Form::Packed(matrix) => matrix.multiply(rows),
            Form::Candle(weights) => {
                let rows = Tensor::from_slice(rows, ((), self.inputs), &Device::Cpu)?;
                weights.forward(&rows)?.flatten_all()?.to_vec1()?
            }
        };
        if let Some(bias) = &self.bias {
            product.chunks_exact_mut(bias.len()).for_each(|row| add(row, bias));
        }
        Ok(product)
    }

    /// Rows of the matrix itself, for when it is an embedding.
    pub fn rows(&self, indices: &[u32]) -> Result<Vec<f32>> {
        match &self.weights {
            Form::Packed(matrix) => {
                Ok(indices.iter().flat_map(|&index| matrix.row(index as usize)).collect())
            }
            Form::Candle(weights) => {
                weights.embedding(&Tensor::new(indices, &Device::Cpu)?)?.flatten_all()?.to_vec1()
            }
        }
    }
}
