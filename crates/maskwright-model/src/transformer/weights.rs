//! Takes tensors from a checkpoint by name, and checks that each has the shape its settings imply.

use candle_core::quantized::QTensor;
use candle_core::{DType, Device, Tensor};

use super::Linear;
use crate::{Error, Precision, Result};

/// A checkpoint's tensors, by their names in `transformers`.
pub(crate) trait Weights {
    fn contains(&self, name: &str) -> bool;

    fn read(&mut self, name: &str) -> candle_core::Result<Stored>;
}

/// A tensor as its file holds it.
pub(crate) enum Stored {
    Dense(Tensor),
    /// Any of GGUF's types.
    Blocks(QTensor),
}

impl Stored {
    /// The values, as `f32`.
    pub fn floats(&self) -> candle_core::Result<Tensor> {
        match self {
            Self::Dense(tensor) => tensor.to_dtype(DType::F32),
            Self::Blocks(blocks) => blocks.dequantize(&Device::Cpu),
        }
    }
}

pub(super) struct Loader {
    pub weights: Box<dyn Weights>,
    pub precision: Option<Precision>,
}

impl Loader {
    pub fn linear(&mut self, name: &str, shape: [usize; 2]) -> Result<Linear> {
        let stored = self.read(&format!("{name}.weight"), &shape)?;
        let bias = self.optional_vector(&format!("{name}.bias"), shape[0])?;
        Linear::new(stored, bias, self.precision).map_err(Error::device)
    }

    pub fn vector(&mut self, name: &str, length: usize) -> Result<Tensor> {
        self.read(name, &[length])?.floats().map_err(Error::device)
    }

    pub fn optional_vector(&mut self, name: &str, length: usize) -> Result<Option<Tensor>> {
        self.weights.contains(name).then(|| self.vector(name, length)).transpose()
    }

    fn read(&mut self, name: &str, shape: &[usize]) -> Result<Stored> {
        let stored = self.weights.read(name);
        let stored =
            stored.map_err(|cause| Error::invalid(format!("cannot read `{name}`: {cause}")))?;
        let found = match &stored {
            Stored::Dense(tensor) => tensor.dims(),
            Stored::Blocks(blocks) => blocks.shape().dims(),
        };
        if found != shape {
            let message =
                format!("`{name}` has the shape {found:?}, but the settings imply {shape:?}");
            return Err(Error::invalid(message));
        }
        Ok(stored)
    }
}
