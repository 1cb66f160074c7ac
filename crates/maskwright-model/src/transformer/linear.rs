//! A matrix and its bias, held in the form that suits the device and the precision.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Module, Result, Tensor};

use super::Stored;
use super::matrix::Matrix;
use crate::Precision;

pub(super) struct Linear {
    weights: Form,
    bias: Option<Tensor>,
}

enum Form {
    /// On the CPU, exact or in eight bits.
    Packed(Matrix),
    /// On a GPU, or in one of GGUF's smaller types.
    Candle(QMatMul),
}

impl Linear {
    pub fn new(
        stored: Stored,
        bias: Option<Tensor>,
        precision: Option<Precision>,
        device: &Device,
    ) -> Result<Self> {
        let (precision, floats) = match (stored, precision) {
            (stored, Some(precision)) => (precision, stored.floats()?),
            (Stored::Blocks(blocks), None) if blocks.dtype().block_size() > 1 => {
                if blocks.dtype() != GgmlDType::Q8_0 || !device.is_cpu() {
                    return Ok(Self {
                        weights: Form::Candle(QMatMul::from_qtensor(blocks)?),
                        bias,
                    });
                }
                (Precision::Q8, blocks.dequantize(device)?)
            }
            (stored, None) => (Precision::F32, stored.floats()?),
        };
        let weights = if device.is_cpu() {
            Form::Packed(Matrix::new(&floats.flatten_all()?.to_vec1()?, floats.dim(1)?, precision))
        } else if precision == Precision::Q8 {
            let blocks = QTensor::quantize_onto(&floats, GgmlDType::Q8_0, device)?;
            Form::Candle(QMatMul::from_qtensor(blocks)?)
        } else {
            Form::Candle(QMatMul::Tensor(floats.to_device(device)?))
        };
        Ok(Self { weights, bias })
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
    pub fn rows(&self, indices: &[u32], device: &Device) -> Result<Tensor> {
        match &self.weights {
            Form::Packed(matrix) => {
                let values = indices.iter().flat_map(|&index| matrix.row(index as usize));
                Tensor::from_iter(values, device)?.reshape((indices.len(), ()))
            }
            Form::Candle(weights) => weights.embedding(&Tensor::new(indices, device)?),
        }
    }
}
