//! `Grammar`.

use maskwright::{ExtraKeys, JsonSchemaOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::OrRaise;
use crate::limits::Limits;
use crate::schema;

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Grammar(pub maskwright::Grammar);

#[pymethods]
impl Grammar {
    #[staticmethod]
    #[pyo3(signature = (schema, **options))]
    fn json_schema(
        schema: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (text, is_type) = schema::text(schema)?;
        let extra_keys = if is_type { ExtraKeys::Forbid } else { ExtraKeys::Schema };
        let defaults = JsonSchemaOptions::default().extra_keys(extra_keys);
        let options = schema::with_keywords(defaults, options)?;
        let compile = || maskwright::Grammar::json_schema(&text, &options);
        schema.py().detach(compile).or_raise().map(Self)
    }

    #[staticmethod]
    #[pyo3(signature = (text, *, limits=None))]
    fn regex(py: Python<'_>, text: &str, limits: Option<&Limits>) -> PyResult<Self> {
        let limits = Limits::or_default(limits);
        py.detach(|| maskwright::Grammar::regex_with_limits(text, &limits)).or_raise().map(Self)
    }

    #[staticmethod]
    fn choice(strings: &Bound<'_, PyAny>) -> PyResult<Self> {
        if strings.is_instance_of::<PyString>() {
            return Err(PyTypeError::new_err("give a list of strings, not one string"));
        }
        let texts = strings.try_iter()?.map(|text| text?.extract::<String>());
        let texts = texts.collect::<PyResult<Vec<_>>>()?;
        strings.py().detach(|| maskwright::Grammar::choice(texts)).or_raise().map(Self)
    }

    #[getter]
    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let class = py.import("maskwright.errors")?.getattr("GrammarWarning")?;
        let warnings = self.0.warnings().iter();
        warnings.map(|warning| class.call1((warning.pointer(), warning.message()))).collect()
    }

    fn check<'py>(&self, text: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, bytes) = match text.cast::<PyString>() {
            Ok(string) => (text.py(), string.to_str()?.as_bytes()),
            Err(_) => (text.py(), text.extract::<&[u8]>()?),
        };
        let Some(found) = py.detach(|| self.0.check(bytes)).or_raise()? else { return Ok(None) };
        let class = py.import("maskwright.errors")?.getattr("Mismatch")?;
        class.call1((found.offset(), found.expected(), found.place())).map(Some)
    }
}
