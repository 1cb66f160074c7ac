//! `Grammar`'s constructors for context-free grammars and composition, and `Thinking`.

use maskwright::{JsonSchemaOptions, ThinkingMode};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::error::in_range;
use crate::grammar::Grammar;
use crate::limits::Limits;
use crate::recipe::Recipe;
use crate::schema;

const MODES: &[(&str, ThinkingMode)] = &[
    ("required", ThinkingMode::Required),
    ("optional", ThinkingMode::Optional),
    ("opened", ThinkingMode::Opened),
];

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Thinking(pub maskwright::Thinking, Recipe);

#[pymethods]
impl Thinking {
    #[new]
    #[pyo3(signature = (*, mode=None, open="<think>", close="</think>", max_tokens=None))]
    fn new(
        py: Python<'_>,
        mode: Option<&Bound<'_, PyAny>>,
        open: &str,
        close: &str,
        max_tokens: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut thinking = maskwright::Thinking::default().markers(open, close);
        if let Some(mode) = mode {
            thinking = thinking.mode(schema::named("mode", mode, MODES)?);
        }
        if let Some(max_tokens) = max_tokens {
            thinking = thinking.max_tokens(in_range("max_tokens", max_tokens)?);
        }
        let keywords = [("open", open), ("close", close)].into_py_dict(py)?;
        keywords.set_item("mode", mode)?;
        keywords.set_item("max_tokens", max_tokens)?;
        Ok(Self(thinking, Recipe::new(py, "__new__", (py.get_type::<Self>(),), Some(&keywords))?))
    }

    fn split<'a>(&self, output: &'a str) -> (&'a str, &'a str) {
        self.0.split(output)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "Thinking")
    }
}

#[pymethods]
impl Grammar {
    #[staticmethod]
    #[pyo3(signature = (text, *, limits=None))]
    fn gbnf(py: Python<'_>, text: &str, limits: Option<&Bound<'_, Limits>>) -> PyResult<Self> {
        let recipe =
            Recipe::new(py, "gbnf", (text,), Some(&[("limits", limits)].into_py_dict(py)?))?;
        let limits = Limits::or_default(limits.map(Bound::get));
        Self::compile(py, recipe, || maskwright::Grammar::gbnf_with_limits(text, &limits))
    }

    #[staticmethod]
    #[pyo3(signature = (text, **options))]
    fn lark(py: Python<'_>, text: &str, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let keywords = schema::snapshot(py, options)?;
        let options = schema::with_keywords(JsonSchemaOptions::default(), Some(&keywords))?;
        let recipe = Recipe::new(py, "lark", (text,), Some(&keywords))?;
        Self::compile(py, recipe, || maskwright::Grammar::lark_with_options(text, &options))
    }

    #[staticmethod]
    fn literal(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::compile(py, Recipe::new(py, "literal", (text,), None)?, || {
            maskwright::Grammar::literal(text)
        })
    }

    #[staticmethod]
    fn marker(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::compile(py, Recipe::new(py, "marker", (text,), None)?, || {
            maskwright::Grammar::marker(text)
        })
    }

    #[staticmethod]
    fn token(py: Python<'_>, token: &Bound<'_, PyAny>) -> PyResult<Self> {
        let recipe = Recipe::new(py, "token", (token,), None)?;
        if let Ok(name) = token.extract::<&str>() {
            return Self::compile(py, recipe, || maskwright::Grammar::token(name));
        }
        let id = in_range("the token id", token)?;
        Self::compile(py, recipe, || maskwright::Grammar::token_id(id))
    }

    #[staticmethod]
    #[pyo3(signature = (excluded=Vec::new()))]
    fn free_text(py: Python<'_>, excluded: Vec<String>) -> PyResult<Self> {
        let recipe = Recipe::new(py, "free_text", (&excluded,), None)?;
        let excluded = Vec::from_iter(excluded.iter().map(String::as_str));
        Self::compile(py, recipe, || maskwright::Grammar::free_text(&excluded))
    }

    #[staticmethod]
    fn text_until(py: Python<'_>, marker: &str) -> PyResult<Self> {
        let recipe = Recipe::new(py, "text_until", (marker,), None)?;
        Self::compile(py, recipe, || maskwright::Grammar::text_until(marker))
    }

    #[staticmethod]
    fn sequence(members: &Bound<'_, PyAny>) -> PyResult<Self> {
        join("sequence", members, |members| maskwright::Grammar::sequence(members))
    }

    #[staticmethod]
    fn alternatives(members: &Bound<'_, PyAny>) -> PyResult<Self> {
        join("alternatives", members, |members| maskwright::Grammar::alternatives(members))
    }

    #[pyo3(signature = (min=None, max=None))]
    fn repeat(
        this: &Bound<'_, Self>,
        min: Option<&Bound<'_, PyAny>>,
        max: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let min = min.map_or(Ok(0), |min| in_range("min", min))?;
        let max = max.map(|max| in_range("max", max)).transpose()?;
        let (py, grammar) = (this.py(), &this.get().0);
        Self::compile(py, Recipe::new(py, "repeat", (this, min, max), None)?, || {
            grammar.repeat(min, max)
        })
    }

    #[staticmethod]
    #[pyo3(signature = (answer, thinking=None))]
    fn think(answer: &Bound<'_, Self>, thinking: Option<&Bound<'_, Thinking>>) -> PyResult<Self> {
        let (py, recipe) =
            (answer.py(), Recipe::new(answer.py(), "think", (answer, thinking), None)?);
        let thinking = thinking.map(|thinking| thinking.get().0.clone()).unwrap_or_default();
        let answer = &answer.get().0;
        Self::compile(py, recipe, || maskwright::Grammar::think(&thinking, answer))
    }
}

/// Composes grammars, among which a string is a literal.
fn join(
    method: &'static str,
    members: &Bound<'_, PyAny>,
    compose: fn(&[maskwright::Grammar]) -> maskwright::Result<maskwright::Grammar>,
) -> PyResult<Grammar> {
    let py = members.py();
    if members.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("give a list of grammars and strings, not one string"));
    }
    let members = members.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    let grammars = members.iter().map(|member| match member.extract::<&str>() {
        Ok(text) => Ok(Grammar::literal(py, text)?.0),
        Err(_) => Ok(member.cast::<Grammar>()?.get().0.clone()),
    });
    let grammars = grammars.collect::<PyResult<Vec<_>>>()?;
    Grammar::compile(py, Recipe::new(py, method, (members,), None)?, || compose(&grammars))
}
