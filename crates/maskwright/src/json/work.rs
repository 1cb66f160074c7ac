//! The work that one compile, or one search during a step, may still do.

use crate::Limits;
use crate::error::{Error, ErrorKind, Result};

pub(super) struct Work {
    left: usize,
    is_step: bool,
}

impl Work {
    pub fn for_compile(limits: &Limits) -> Self {
        Self { left: limits.compile_work, is_step: false }
    }

    #[inline]
    pub fn for_step(limits: &Limits) -> Self {
        Self { left: limits.step_work, is_step: true }
    }

    #[inline]
    pub fn spend(&mut self, units: usize) -> Result<()> {
        self.left = self.left.saturating_sub(units);
        if self.left == 0 { Err(self.refusal()) } else { Ok(()) }
    }

    /// For a part that keeps its own count.
    pub fn left_mut(&mut self) -> &mut usize {
        &mut self.left
    }

    #[cold]
    fn refusal(&self) -> Error {
        let (message, limit) = match self.is_step {
            true => ("deciding how this output can finish takes too much work", "step_work"),
            false => ("this subschema has too many cases to explore", "compile_work"),
        };
        Error::new(ErrorKind::Limit, message)
            .with_help(format!("simplify the schema, or raise the `{limit}` limit"))
    }
}
