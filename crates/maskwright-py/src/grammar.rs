//! `Grammar`.

use maskwright::JsonSchemaOptions;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::error::OrRaise;
use crate::limits::Limits;
use crate::recipe::Recipe;
use crate::schema;

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Grammar(pub maskwright::Grammar, Recipe);

impl Grammar {
    /// Compiles without the GIL. `recipe` is the call that would do so again.
    pub fn compile(
        py: Python<'_>,
        recipe: Recipe,
        compile: impl FnOnce() -> maskwright::Result<maskwright::Grammar> + Send,
    ) -> PyResult<Self> {
        Ok(Self(py.detach(compile).or_raise()?, recipe))
    }
}

#[pymethods]
impl Grammar {
    #[staticmethod]
    #[pyo3(signature = (schema, **options))]
    fn json_schema(
        schema: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let py = schema.py();
        let keywords = schema::snapshot(py, options)?;
        let lenient = keywords.get_item("lenient")?.map_or(Ok(false), |value| value.is_truthy())?;
        let (text, is_type) = schema::text(schema, lenient)?;
        if is_type && keywords.get_item("extra_keys")?.is_none_or(|value| value.is_none()) {
            keywords.set_item("extra_keys", "forbid")?;
        }
        let options = schema::with_keywords(JsonSchemaOptions::default(), Some(&keywords))?;
        let recipe = Recipe::new(py, "json_schema", (&text,), Some(&keywords))?;
        Self::compile(py, recipe, || maskwright::Grammar::json_schema(&text, &options))
    }

    #[staticmethod]
    #[pyo3(signature = (text, *, limits=None))]
    fn regex(py: Python<'_>, text: &str, limits: Option<&Bound<'_, Limits>>) -> PyResult<Self> {
        let recipe =
            Recipe::new(py, "regex", (text,), Some(&[("limits", limits)].into_py_dict(py)?))?;
        let limits = Limits::or_default(limits.map(Bound::get));
        Self::compile(py, recipe, || maskwright::Grammar::regex_with_limits(text, &limits))
    }

    #[staticmethod]
    fn choice(strings: &Bound<'_, PyAny>) -> PyResult<Self> {
        if strings.is_instance_of::<PyString>() {
            return Err(PyTypeError::new_err("give a list of strings, not one string"));
        }
        let texts = strings.try_iter()?.map(|text| text?.extract::<String>());
        let (py, texts) = (strings.py(), texts.collect::<PyResult<Vec<_>>>()?);
        let recipe = Recipe::new(py, "choice", (&texts,), None)?;
        Self::compile(py, recipe, || maskwright::Grammar::choice(texts))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "Grammar")
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'_, PyAny>) -> Bound<'py, Self> {
        this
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
