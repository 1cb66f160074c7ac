//! Limits on size and work, so that a hostile grammar gets a quick refusal.

/// How large a grammar may be, and how much work it may take.
///
/// Past any limit the answer is an error of kind [`Limit`](crate::ErrorKind::Limit).
///
/// ```
/// let limits = maskwright::Limits::default().source_bytes(64 << 10).nesting(32);
/// let options = maskwright::JsonSchemaOptions::default().limits(limits);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub(crate) source_bytes: usize,
    pub(crate) nesting: usize,
    pub(crate) automaton_states: usize,
    pub(crate) compile_work: usize,
    pub(crate) step_work: usize,
    pub(crate) cache_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            source_bytes: 16 << 20,
            nesting: 256,
            automaton_states: 100_000,
            compile_work: 5_000_000,
            step_work: 2_000_000,
            cache_bytes: 32 << 20,
        }
    }
}

impl Limits {
    /// The longest source text, in bytes. The default is 16 MiB.
    #[must_use]
    pub fn source_bytes(self, source_bytes: usize) -> Self {
        Self { source_bytes, ..self }
    }

    /// The deepest nesting in a schema, regex or grammar. The default is 256;
    /// a much larger one needs a larger stack.
    #[must_use]
    pub fn nesting(self, nesting: usize) -> Self {
        Self { nesting, ..self }
    }

    /// The most states in one regex's automaton. The default is 100,000.
    #[must_use]
    pub fn automaton_states(self, automaton_states: usize) -> Self {
        Self { automaton_states, ..self }
    }

    /// The most work in one compile, in units of roughly 100 ns. The default is 5 million.
    #[must_use]
    pub fn compile_work(self, compile_work: usize) -> Self {
        Self { compile_work, ..self }
    }

    /// The most work in one search during a step, in the same units. The default is 2 million.
    /// A whole step may take four times as much.
    #[must_use]
    pub fn step_work(self, step_work: usize) -> Self {
        Self { step_work, ..self }
    }

    /// The most bytes in each cache of masks. The default is 32 MiB.
    #[must_use]
    pub fn cache_bytes(self, cache_bytes: usize) -> Self {
        Self { cache_bytes, ..self }
    }
}
