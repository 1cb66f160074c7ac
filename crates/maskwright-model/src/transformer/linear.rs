//! A matrix and its bias, held in the form that suits its precision.

use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{Device, Module, Result, Tensor};

use super::Stored;
use super::matrix::Matrix;
use crate::Precision;

pub(super) struct Linear {
    weights: Form,
    bias: Option<Tensor>,
}

enum Form {
    /// Exact or in eight bits.
    Packed(Matrix),
    /// In one of GGUF's smaller types.
    Candle(QMatMul),
}

impl Linear {
    pub fn new(stored: Stored, bias: Option<Tensor>, precision: Option<Precision>) -> Result<Self> {
        let (precision, floats) = match (stored, precision) {
            (stored, Some(precision)) => (precision, stored.floats()?),
            (Stored::Blocks(blocks), None) if blocks.dtype().block_size() > 1 => {
                if blocks.dtype() != GgmlDType::Q8_0 {
                    let weights = Form::Candle(QMatMul::from_qtensor(blocks)?);
                    return Ok(Self { weights, bias });
                }
                (Precision::Q8, blocks.dequantize(&Device::Cpu)?)
            }
            (stored, None) => (Precision::F32, stored.floats()?),
        };
        let matrix = Matrix::new(&floats.flatten_all()?.to_vec1()?, floats.dim(1)?, precision);
        Ok(Self { weights: Form::Packed(matrix), bias })
    }

    /// Multiplies each row of `input`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let product = match &self.weights {
            Form::Packed(matrix) => {
                let product = matrix.multiply(&input.flatten_all()?.to_vec1()?);
                Tensor::from_vec(product, (input.dim(0)?, ()), input.device())?
            }
            Form::Candle(weights) => weights.forward(input)?,
        };
        match &self.bias {
            Some(bias) => product.broadcast_add(bias),
            None => Ok(product),
        }
    }

    /// Rows of the matrix itself, for when it is an embedding.
    pub fn rows(&self, indices: &[u32]) -> Result<Tensor> {
        match &self.weights {
            Form::Packed(matrix) => {
                let values = indices.iter().flat_map(|&index| matrix.row(index as usize));
                Tensor::from_iter(values, &Device::Cpu)?.reshape((indices.len(), ()))
            }
            Form::Candle(weights) => weights.embedding(&Tensor::new(indices, &Device::Cpu)?),
        }
    }
}
