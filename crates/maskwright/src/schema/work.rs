//! The work that lowering one schema may still do.
//!
//! Whatever a schema can make happen more than once per byte of its source is charged here.

use crate::error::{Error, ErrorKind, Result};

pub(super) struct Work {
    left: usize,
}

impl Work {
    pub fn new(limit: usize) -> Self {
        Self { left: limit }
    }

    #[inline]
    pub fn charge(&mut self, units: usize) -> Result<()> {
        self.left = self.left.saturating_sub(units);
        if self.is_spent() {
            let error = Error::new(ErrorKind::Limit, "the schema takes too much work to compile");
            return Err(error.with_help("simplify it, or raise the `compile_work` limit"));
        }
        Ok(())
    }

    /// Charges for reading or copying a text.
    #[inline]
    pub fn charge_text(&mut self, text: &str) -> Result<()> {
        self.charge(1 + text.len() / 16)
    }

    /// Charges for a number. One that is long, or has a long exponent, needs slow arithmetic.
    #[inline]
    pub fn charge_number(&mut self, text: &str) -> Result<()> {
        let exponent = text.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent);
        let is_extreme = exponent.trim_start_matches(['+', '-', '0']).len() > 2;
        self.charge(8 + 16 * text.len().saturating_sub(32) + 500 * usize::from(is_extreme))
    }

    pub fn left(&self) -> usize {
        self.left
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }
}
