//! `Grammar`.

use maskwright::{Constraint, LarkDialect, Source};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::error::OrRaise;
use crate::recipe::Recipe;
use crate::{options, schema};

/// The texts that an output may be. It knows no vocabulary, and threads may share it.
///
/// Each constructor that takes `options` takes every option and limit by name, such as
/// `whitespace="compact"` or `compile_work=20_000_000`, and `limits=Limits(…)` for several limits.
/// The limits hold for the whole grammar, and the other options for each JSON Schema in it.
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

    /// Compiles what the constructor named `method` made of its `argument`.
    pub fn from_source<'py>(
        py: Python<'py>,
        method: &'static str,
        argument: impl IntoPyObject<'py>,
        options: Option<&Bound<'py, PyDict>>,
        source: Source,
    ) -> PyResult<Self> {
        let keywords = schema::snapshot(py, options)?;
        let constraint = Constraint { source, options: options::read(&keywords)? };
        let recipe = Recipe::new(py, method, (argument,), Some(&keywords))?;
        Self::compile(py, recipe, || constraint.compile())
    }
}

#[pymethods]
impl Grammar {
    /// From a JSON Schema, given as JSON text, a dict, a bool or a Python type.
    ///
    /// `extra_keys` is "forbid" by default for a type, and otherwise "schema". `resources` maps
    /// the URIs that `$ref` may name to their schemas; nothing is ever fetched.
    #[staticmethod]
    #[pyo3(signature = (schema, **options))]
    fn json_schema<'py>(
        schema: &Bound<'py, PyAny>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let text = schema::text(schema, options)?;
        let source = Source::JsonSchema(text.to_string());
        Self::from_source(schema.py(), "json_schema", text, options, source)
    }

    /// The texts that the regex matches from end to end.
    #[staticmethod]
    #[pyo3(signature = (text, **options))]
    fn regex(py: Python<'_>, text: &str, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        Self::from_source(py, "regex", text, options, Source::Regex(text.into()))
    }

    /// Exactly these texts.
    #[staticmethod]
    #[pyo3(signature = (strings, **options))]
    fn choice(strings: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        if strings.is_instance_of::<PyString>() {
            return Err(PyTypeError::new_err("give a list of strings, not one string"));
        }
        let texts = strings.try_iter()?.map(|text| text?.extract::<String>());
        let texts = texts.collect::<PyResult<Vec<_>>>()?;
        Self::from_source(strings.py(), "choice", &texts, options, Source::Choice(texts.clone()))
    }

    /// From GBNF, the format of llama.cpp. The start rule is `root`.
    #[staticmethod]
    #[pyo3(signature = (text, **options))]
    fn gbnf(py: Python<'_>, text: &str, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        Self::from_source(py, "gbnf", text, options, Source::Gbnf(text.into()))
    }

    /// From Lark's format. The start rule is `start`.
    ///
    /// `dialect` is "lark" or "llguidance"; by default it is the one that the syntax shows.
    /// `resources` maps the names that `%import` may use to the texts of other grammars.
    #[staticmethod]
    #[pyo3(signature = (text, **options))]
    fn lark(py: Python<'_>, text: &str, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        Self::from_source(py, "lark", text, options, Source::Lark(text.into()))
    }

    /// For an API that takes both formats in one field: GBNF if the first rule starts with
    /// `name ::=`, and otherwise Lark. As in those APIs, its `dialect` is llguidance's by default.
    #[staticmethod]
    #[pyo3(signature = (text, **options))]
    fn gbnf_or_lark(
        py: Python<'_>,
        text: &str,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let keywords = schema::snapshot(py, options)?;
        let mut options = options::read(&keywords)?;
        options.default_lark_dialect(LarkDialect::Llguidance);
        let recipe = Recipe::new(py, "gbnf_or_lark", (text,), Some(&keywords))?;
        Self::compile(py, recipe, || {
            Constraint { source: Source::grammar(text), options }.compile()
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "Grammar")
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'_, PyAny>) -> Bound<'py, Self> {
        this
    }

    /// What was ignored in the source or, in lenient mode, dropped from it.
    #[getter]
    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let class = py.import("maskwright.errors")?.getattr("GrammarWarning")?;
        let warnings = self.0.warnings().iter();
        warnings.map(|warning| class.call1((warning.pointer(), warning.message()))).collect()
    }

    /// The start and the end, in its source, of each string of an output that is under `x-quote`, by
    /// the string's JSON pointer.
    fn quotes<'py>(&self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyDict>> {
        let quotes = py.detach(|| self.0.quotes(text.as_bytes())).or_raise()?.into_iter();
        quotes.map(|it| (it.pointer, (it.characters.start, it.characters.end))).into_py_dict(py)
    }

    /// Where the text first leaves the grammar, or `None` if it could be generated.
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
