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

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }
}
