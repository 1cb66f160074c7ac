//! `Grammar`'s constructors for tool calls and structural tags.

mod format;

use maskwright::{Source, TokenId, ToolChoice, ToolOptions};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyString};

pub(crate) use self::format::{ReplyParser, ToolFormat, chat_template};
use crate::compose::Thinking;
use crate::error::{OrRaise, bad_argument};
use crate::grammar::Grammar;
use crate::recipe::Recipe;
use crate::{options, schema};

#[pymethods]
impl Grammar {
    /// A turn that may call these tools, given as a list or as JSON text.
    ///
    /// `choice` is OpenAI's `tool_choice`. With `answer`, the turn is calls or that answer, with
    /// no free text.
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
        let (py, text) = (tools.py(), request_text(tools, options)?);
        let format = match format.cast::<ToolFormat>() {
            Ok(format) => format.clone(),
            Err(_) => Bound::new(py, ToolFormat::new(py, format)?)?,
        };
        let keywords = schema::snapshot(py, options)?;
        let options = turn_options(format.get(), choice, answer, thinking)?
            .schema(options::read(&keywords)?.json_schema().clone())
            .parallel(parallel);
        keywords.set_item("choice", py.import("copy")?.call_method1("deepcopy", (choice,))?)?;
        keywords.set_item("parallel", parallel)?;
        keywords.set_item("answer", answer)?;
        keywords.set_item("thinking", thinking)?;
        let recipe = Recipe::new(py, "tools", (&text, format), Some(&keywords))?;
        Self::compile(py, recipe, || maskwright::Grammar::tools(&text, &options))
    }

    /// From a structural tag, as a dict or as JSON text.
    #[staticmethod]
    #[pyo3(signature = (tag, **options))]
    fn structural_tag<'py>(
        tag: &Bound<'py, PyAny>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let text = request_text(tag, options)?;
        let source = Source::StructuralTag(text.to_string());
        Self::from_source(tag.py(), "structural_tag", &text, options, source)
    }
}

/// The ids of the tokens that end a turn by their names alone, given every token's name in order.
#[pyfunction]
pub(crate) fn end_of_turn_tokens(names: Vec<PyBackedStr>) -> Vec<TokenId> {
    maskwright_chat::end_of_turn_tokens(&Vec::from_iter(names.iter().map(|name| &**name)))
}

/// The options that a turn's grammar and its parser share.
fn turn_options(
    format: &ToolFormat,
    choice: Option<&Bound<'_, PyAny>>,
    answer: Option<&Bound<'_, Grammar>>,
    thinking: Option<&Bound<'_, Thinking>>,
) -> PyResult<ToolOptions> {
    let mut options = ToolOptions::new(format.0.clone());
    if let Some(choice) = choice {
        options = options.choice(tool_choice(choice)?);
    }
    if let Some(answer) = answer {
        options = options.answer(answer.get().0.clone());
    }
    if let Some(thinking) = thinking {
        options = options.thinking(thinking.get().0.clone());
    }
    Ok(options)
}

fn json_text(value: &Bound<'_, PyAny>) -> PyResult<PyBackedStr> {
    request_text(value, None)
}

/// A string is JSON text already. The `options` say how a Python type in a value is narrowed.
fn request_text(
    value: &Bound<'_, PyAny>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<PyBackedStr> {
    if value.is_instance_of::<PyString>() { value.extract() } else { as_json(value, options) }
}

fn as_json(value: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<PyBackedStr> {
    let module = value.py().import("maskwright._requests")?;
    module.call_method1("request_text", (value, options))?.extract()
}

/// Reads OpenAI's `tool_choice`.
fn tool_choice(choice: &Bound<'_, PyAny>) -> PyResult<ToolChoice> {
    match ToolChoice::from_json(&as_json(choice, None)?) {
        Err(_) if choice.is_instance_of::<PyString>() => Err(bad_argument(format!(
            r#"choice is {choice:?}; it must be "auto", "required", "none" or {{"name": …}}"#
        ))),
        read => read.or_raise(),
    }
}
