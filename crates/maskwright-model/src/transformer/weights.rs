//! Takes tensors from a checkpoint by name, and checks that each has the shape its settings imply.

use candle_core::Device;
use candle_core::quantized::QTensor;

use super::Linear;
use crate::{Error, Precision, Result};

/// A checkpoint's tensors, by their names in `transformers`.
pub(crate) trait Weights {
    fn contains(&self, name: &str) -> bool;

    fn read(&mut self, name: &str) -> candle_core::Result<Stored>;
}

/// A tensor as its file holds it.
pub(crate) enum Stored {
    Dense {
        shape: Vec<usize>,
        values: Vec<f32>,
    },
    /// Any of GGUF's types.
    Blocks(QTensor),
}

impl Stored {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Dense { shape, .. } => shape,
            Self::Blocks(blocks) => blocks.shape().dims(),
        }
    }

    pub fn into_floats(self) -> candle_core::Result<Vec<f32>> {
        match self {
            Self::Dense { values, .. } => Ok(values),
            Self::Blocks(blocks) => blocks.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1(),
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

    pub fn vector(&mut self, name: &str, length: usize) -> Result<Vec<f32>> {
        self.read(name, &[length])?.into_floats().map_err(Error::device)
    }

    pub fn optional_vector(&mut self, name: &str, length: usize) -> Result<Option<Vec<f32>>> {
        self.weights.contains(name).then(|| self.vector(name, length)).transpose()
    }

    fn read(&mut self, name: &str, shape: &[usize]) -> Result<Stored> {
        let stored = self.weights.read(name);
        let stored =
            stored.map_err(|cause| Error::invalid(format!("cannot read `{name}`: {cause}")))?;
        let found = stored.shape();
        if found != shape {
            let message =
                format!("`{name}` has the shape {found:?}, but the settings imply {shape:?}");
            return Err(Error::invalid(message));
        }
        Ok(stored)
    }
}
