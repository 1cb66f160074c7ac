//! `Limits`.

use pyo3::prelude::*;

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Limits(pub maskwright::Limits);

#[pymethods]
impl Limits {
    #[new]
    #[pyo3(signature = (*, source_bytes=None, nesting=None, automaton_states=None,
                        compile_work=None, step_work=None, cache_bytes=None))]
    fn new(
        source_bytes: Option<usize>,
        nesting: Option<usize>,
        automaton_states: Option<usize>,
        compile_work: Option<usize>,
        step_work: Option<usize>,
        cache_bytes: Option<usize>,
    ) -> Self {
        let mut limits = maskwright::Limits::default();
        limits = source_bytes.map_or(limits, |most| limits.source_bytes(most));
        limits = nesting.map_or(limits, |most| limits.nesting(most));
        limits = automaton_states.map_or(limits, |most| limits.automaton_states(most));
        limits = compile_work.map_or(limits, |most| limits.compile_work(most));
        limits = step_work.map_or(limits, |most| limits.step_work(most));
        Self(cache_bytes.map_or(limits, |most| limits.cache_bytes(most)))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

impl Limits {
    pub fn or_default(limits: Option<&Self>) -> maskwright::Limits {
        limits.map(|limits| limits.0).unwrap_or_default()
    }
}
