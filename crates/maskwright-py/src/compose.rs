//! `Grammar`'s constructors that compose other grammars, and `Thinking`.

use maskwright::ThinkingMode;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyString};

use crate::error::{OrRaise, bad_argument, in_range};
use crate::grammar::Grammar;
use crate::recipe::Recipe;

const MODES: &[(&str, ThinkingMode)] = &[
    ("required", ThinkingMode::Required),
    ("optional", ThinkingMode::Optional),
    ("opened", ThinkingMode::Opened),
];

/// How a model thinks before it answers. After `max_tokens` of thought, `close` is forced.
#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Thinking(pub maskwright::Thinking, Recipe);

#[pymethods]
impl Thinking {
    #[new]
    #[pyo3(signature = (*, mode=None, open="<think>", close="</think>", max_tokens=None))]
    fn new(
        py: Python<'_>,
        mode: Option<&str>,
        open: &str,
        close: &str,
        max_tokens: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut thinking = maskwright::Thinking::default().markers(open, close);
        if let Some(mode) = mode {
            thinking = thinking.mode(thinking_mode(mode)?);
        }
        if let Some(max_tokens) = max_tokens {
            thinking = thinking.max_tokens(in_range("max_tokens", max_tokens)?);
        }
        let keywords = [("open", open), ("close", close)].into_py_dict(py)?;
        keywords.set_item("mode", mode)?;
        keywords.set_item("max_tokens", max_tokens)?;
        Ok(Self(thinking, Recipe::new(py, "__new__", (py.get_type::<Self>(),), Some(&keywords))?))
    }

    /// The thought and the answer, without the markers and the line breaks between them.
    fn split<'a>(&self, output: &'a str) -> (&'a str, &'a str) {
        self.0.split(output)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "Thinking")
    }
}

#[pymethods]
impl Grammar {
    /// Exactly this text.
    #[staticmethod]
    fn literal(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::compile(py, Recipe::new(py, "literal", (text,), None)?, || {
            maskwright::Grammar::literal(text)
        })
    }

    /// This text, in which a special token may stand for its name.
    #[staticmethod]
    fn marker(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::compile(py, Recipe::new(py, "marker", (text,), None)?, || {
            maskwright::Grammar::marker(text)
        })
    }

    /// One whole token, by its name or its id.
    #[staticmethod]
    fn token(py: Python<'_>, token: &Bound<'_, PyAny>) -> PyResult<Self> {
        let recipe = Recipe::new(py, "token", (token,), None)?;
        if let Ok(name) = token.extract::<&str>() {
            return Self::compile(py, recipe, || maskwright::Grammar::token(name));
        }
        let id = in_range("the token id", token)?;
        Self::compile(py, recipe, || maskwright::Grammar::token_id(id))
    }

    /// Any text that holds none of these strings.
    #[staticmethod]
    #[pyo3(signature = (excluded=Vec::new()), text_signature = "(excluded=())")]
    fn free_text(py: Python<'_>, excluded: Vec<String>) -> PyResult<Self> {
        let recipe = Recipe::new(py, "free_text", (&excluded,), None)?;
        let excluded = Vec::from_iter(excluded.iter().map(String::as_str));
        Self::compile(py, recipe, || maskwright::Grammar::free_text(&excluded))
    }

    /// Any text, up to and including the first occurrence of the marker.
    #[staticmethod]
    fn text_until(py: Python<'_>, marker: &str) -> PyResult<Self> {
        let recipe = Recipe::new(py, "text_until", (marker,), None)?;
        Self::compile(py, recipe, || maskwright::Grammar::text_until(marker))
    }

    /// A text of each member, one after another. A string is a literal.
    #[staticmethod]
    fn sequence(members: &Bound<'_, PyAny>) -> PyResult<Self> {
        let literal = |texts: &[&str]| maskwright::Grammar::literal(&texts.concat());
        join("sequence", members, literal, |members| maskwright::Grammar::sequence(members))
    }

    /// A text of any one member. A string is a literal.
    #[staticmethod]
    fn alternatives(members: &Bound<'_, PyAny>) -> PyResult<Self> {
        let choice = |texts: &[&str]| maskwright::Grammar::choice(texts);
        join("alternatives", members, choice, |members| maskwright::Grammar::alternatives(members))
    }

    /// From `min` to `max` texts of this grammar; any number by default.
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

    /// A thought in free text, its closing marker, up to two line breaks, and the answer.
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

fn thinking_mode(given: &str) -> PyResult<ThinkingMode> {
    MODES.iter().find(|(name, _)| *name == given).map(|(_, mode)| *mode).ok_or_else(|| {
        let names = Vec::from_iter(MODES.iter().map(|(name, _)| name));
        bad_argument(format!("mode is {given:?}; it must be one of {names:?}"))
    })
}

/// Composes grammars and strings. `merge` makes one grammar of neighbouring strings, since 100,000
/// literals would each have an automaton.
fn join(
    method: &'static str,
    members: &Bound<'_, PyAny>,
    merge: fn(&[&str]) -> maskwright::Result<maskwright::Grammar>,
    compose: fn(&[maskwright::Grammar]) -> maskwright::Result<maskwright::Grammar>,
) -> PyResult<Grammar> {
    let py = members.py();
    if members.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err("give a list of grammars and strings, not one string"));
    }
    let members = members.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    let is_string = |member: &Bound<'_, PyAny>| member.is_instance_of::<PyString>();
    let mut grammars = Vec::new();
    for run in members.chunk_by(|first, second| is_string(first) && is_string(second)) {
        grammars.push(if is_string(&run[0]) {
            let texts = run.iter().map(|text| text.extract()).collect::<PyResult<Vec<&str>>>()?;
            py.detach(|| merge(&texts)).or_raise()?
        } else {
            run[0].cast::<Grammar>()?.get().0.clone()
        });
    }
    Grammar::compile(py, Recipe::new(py, method, (members,), None)?, || compose(&grammars))
}
