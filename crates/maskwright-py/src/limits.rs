//! `Limits`.

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::recipe::Recipe;

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Limits(pub maskwright::Limits, Recipe);

#[pymethods]
impl Limits {
    #[new]
    #[pyo3(signature = (*, source_bytes=None, nesting=None, automaton_states=None,
                        compile_work=None, step_work=None, cache_bytes=None))]
    fn new(
        py: Python<'_>,
        source_bytes: Option<usize>,
        nesting: Option<usize>,
        automaton_states: Option<usize>,
        compile_work: Option<usize>,
        step_work: Option<usize>,
        cache_bytes: Option<usize>,
    ) -> PyResult<Self> {
        let mut limits = maskwright::Limits::default();
        limits = source_bytes.map_or(limits, |most| limits.source_bytes(most));
        limits = nesting.map_or(limits, |most| limits.nesting(most));
        limits = automaton_states.map_or(limits, |most| limits.automaton_states(most));
        limits = compile_work.map_or(limits, |most| limits.compile_work(most));
        limits = step_work.map_or(limits, |most| limits.step_work(most));
        limits = cache_bytes.map_or(limits, |most| limits.cache_bytes(most));
        let keywords = [
            ("source_bytes", source_bytes),
            ("nesting", nesting),
            ("automaton_states", automaton_states),
            ("compile_work", compile_work),
            ("step_work", step_work),
            ("cache_bytes", cache_bytes),
        ];
        let (class, keywords) = (py.get_type::<Self>(), keywords.into_py_dict(py)?);
        Ok(Self(limits, Recipe::new(py, "__new__", (class,), Some(&keywords))?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "Limits")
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
