//! `Grammar`'s constructors for tool calls and structural tags, and `ToolFormat`.

use maskwright::{JsonSchemaOptions, ToolChoice, ToolOptions};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyString};

use crate::compose::Thinking;
use crate::error::{OrRaise, bad_argument};
use crate::grammar::Grammar;
use crate::recipe::Recipe;
use crate::schema;

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct ToolFormat(maskwright::ToolFormat, Recipe);

#[pymethods]
impl ToolFormat {
    #[new]
    fn new(py: Python<'_>, format: &Bound<'_, PyAny>) -> PyResult<Self> {
        let text = json_text(format)?;
        let format = match text.contains('{') {
            true => maskwright::ToolFormat::from_json(&text),
            false => maskwright::ToolFormat::preset(&text),
        };
        Ok(Self(
            format.or_raise()?,
            Recipe::new(py, "__new__", (py.get_type::<Self>(), &text), None)?,
        ))
    }

    fn split<'a>(&self, output: &'a str) -> (&'a str, Vec<(&'a str, &'a str)>) {
        let (text, calls) = self.0.split(output);
        (text, calls.iter().map(|call| (call.name(), call.arguments())).collect())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "ToolFormat")
    }
}

#[pymethods]
impl Grammar {
    #[staticmethod]
    #[pyo3(signature = (tools, format, *, choice=None, parallel=true, answer=None, thinking=None, **options))]
    fn tools(
        tools: &Bound<'_, PyAny>,
        format: &Bound<'_, PyAny>,
        choice: Option<&Bound<'_, PyAny>>,
        parallel: bool,
        answer: Option<&Bound<'_, Self>>,
        thinking: Option<&Bound<'_, Thinking>>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (py, text) = (tools.py(), json_text(tools)?);
        let format = match format.cast::<ToolFormat>() {
            Ok(format) => format.clone(),
            Err(_) => Bound::new(py, ToolFormat::new(py, format)?)?,
        };
        let keywords = schema::snapshot(py, options)?;
        let mut options = ToolOptions::new(format.get().0.clone())
            .schema(schema::with_keywords(JsonSchemaOptions::default(), Some(&keywords))?)
            .parallel(parallel);
        if let Some(choice) = choice {
            options = options.choice(tool_choice(choice)?);
            keywords.set_item("choice", py.import("copy")?.call_method1("deepcopy", (choice,))?)?;
        }
        if let Some(answer) = answer {
            options = options.answer(answer.get().0.clone());
        }
        if let Some(thinking) = thinking {
            options = options.thinking(thinking.get().0.clone());
        }
        keywords.set_item("parallel", parallel)?;
        keywords.set_item("answer", answer)?;
        keywords.set_item("thinking", thinking)?;
        let recipe = Recipe::new(py, "tools", (&text, format), Some(&keywords))?;
        Self::compile(py, recipe, || maskwright::Grammar::tools(&text, &options))
    }

    #[staticmethod]
    #[pyo3(signature = (tag, **options))]
    fn structural_tag(
        tag: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let (py, text) = (tag.py(), json_text(tag)?);
        let keywords = schema::snapshot(py, options)?;
        let options = schema::with_keywords(JsonSchemaOptions::default(), Some(&keywords))?;
        let recipe = Recipe::new(py, "structural_tag", (&text,), Some(&keywords))?;
        Self::compile(py, recipe, || maskwright::Grammar::structural_tag(&text, &options))
    }
}

fn json_text(value: &Bound<'_, PyAny>) -> PyResult<PyBackedStr> {
    if value.is_instance_of::<PyString>() {
        return value.extract();
    }
    value.py().import("maskwright._requests")?.call_method1("request_text", (value,))?.extract()
}

/// Reads OpenAI's `tool_choice`.
fn tool_choice(choice: &Bound<'_, PyAny>) -> PyResult<ToolChoice> {
    let function = choice.get_item("function").unwrap_or_else(|_| choice.clone());
    match (choice.extract::<&str>(), function.get_item("name")) {
        (Ok("auto"), _) => Ok(ToolChoice::Auto),
        (Ok("required"), _) => Ok(ToolChoice::Required),
        (Ok("none"), _) => Ok(ToolChoice::None),
        (_, Ok(name)) => Ok(ToolChoice::Named(name.extract()?)),
        _ => Err(bad_argument(format!(
            r#"choice is {choice:?}; it must be "auto", "required", "none" or {{"name": …}}"#
        ))),
    }
}
