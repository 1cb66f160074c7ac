//! Meters the work of one compile or one search, so that neither can hang.

use crate::error::{Error, ErrorKind, Result};

/// [`Limits`](crate::Limits) counts in about 100 ns, and a tick is about 25.
const TICKS_PER_UNIT: usize = 4;

/// The work that is left.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    ticks: usize,
    is_for_grammar: bool,
}

impl Work {
    pub fn new(units: usize) -> Self {
        Self { ticks: units.saturating_mul(TICKS_PER_UNIT), is_for_grammar: false }
    }

    /// A meter whose error blames a whole grammar.
    pub fn for_grammar(units: usize) -> Self {
        Self { is_for_grammar: true, ..Self::new(units) }
    }

    pub fn units_left(self) -> usize {
        self.ticks / TICKS_PER_UNIT
    }

    /// Records work in a place that cannot fail; the next [`Work::spend`] notices an overrun.
    #[inline]
    pub fn charge(&mut self, ticks: usize) {
        self.ticks = self.ticks.saturating_sub(ticks);
    }

    /// Fails now if so much work, which is sure to come, will not fit.
    pub fn afford(mut self, ticks: usize) -> Result<()> {
        self.spend(ticks)
    }

    #[inline]
    pub fn spend(&mut self, ticks: usize) -> Result<()> {
        self.charge(ticks);
        if self.ticks == 0 { Err(self.overrun()) } else { Ok(()) }
    }

    pub fn spend_units(&mut self, units: usize) -> Result<()> {
        self.spend(units.saturating_mul(TICKS_PER_UNIT))
    }

    #[cold]
    fn overrun(&self) -> Error {
        if !self.is_for_grammar {
            return too_complex("takes too much work to analyse");
        }
        Error::new(ErrorKind::Limit, "the grammar takes too much work to compile")
            .with_help("simplify it, or raise `compile_work`")
    }
}

#[cold]
pub(super) fn too_complex(cause: &str) -> Error {
    Error::new(ErrorKind::Limit, format!("the regular expression {cause}"))
        .with_help("simplify it or its length bounds, or raise the limits")
}
