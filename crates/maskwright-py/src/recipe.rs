//! Pickling. An object is stored as the call that made it, so no compiled form has to stay stable.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// The name of a class's static method, with its arguments. These must never change afterwards.
pub(crate) struct Recipe {
    method: &'static str,
    arguments: Py<PyTuple>,
    keywords: Py<PyDict>,
}

impl Recipe {
    pub fn new<'py>(
        py: Python<'py>,
        method: &'static str,
        arguments: impl IntoPyObject<'py, Target = PyTuple, Output = Bound<'py, PyTuple>, Error = PyErr>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let keywords = keywords.map_or_else(|| Ok(PyDict::new(py)), PyDictMethods::copy)?;
        Ok(Self {
            method,
            arguments: arguments.into_pyobject(py)?.unbind(),
            keywords: keywords.unbind(),
        })
    }

    /// The value of `__reduce__`.
    pub fn reduce<'py>(&self, py: Python<'py>, class: &str) -> PyResult<Bound<'py, PyAny>> {
        let call = (class, self.method, &self.arguments, &self.keywords);
        py.import("maskwright._pickling")?.call_method1("reduce", call)
    }
}
