//! `ToolFormat`, and the `ReplyParser` that it makes.

use maskwright::ReplyEvent;
use maskwright_chat::ChatTemplate;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyString};

use super::{json_text, turn_options};
use crate::compose::Thinking;
use crate::error::{OrRaise, bad_argument};
use crate::grammar::Grammar;
use crate::recipe::Recipe;

/// How a model writes its tool calls, and the markers around its thought and its text.
///
/// Give a preset's name, such as "hermes", or a description of your own. `from_pretrained` and
/// `from_chat_template` infer a model's format.
#[pyclass(frozen, eq, module = "maskwright")]
pub(crate) struct ToolFormat(pub maskwright::ToolFormat, Recipe);

impl PartialEq for ToolFormat {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl ToolFormat {
    /// `source` is the name or the description that would make it again.
    fn with_source(py: Python<'_>, format: maskwright::ToolFormat, source: &str) -> PyResult<Self> {
        Ok(Self(format, Recipe::new(py, "__new__", (py.get_type::<Self>(), source), None)?))
    }

    /// A pickle holds the result, which a later release might infer differently.
    fn inferred(py: Python<'_>, template: &ChatTemplate) -> PyResult<Self> {
        match py.detach(|| template.tool_format()) {
            Ok(format) => Self::with_source(py, format.clone(), &format.to_json()),
            Err(error) => {
                let help = "name a preset or describe the format, as in ToolFormat(\"hermes\")";
                let class = py.import("maskwright.errors")?.getattr("UnsupportedError")?;
                let exception = class.call1((format!("{error}; help: {help}"),))?;
                exception.setattr("help", help)?;
                Err(PyErr::from_value(exception))
            }
        }
    }
}

/// Reads a `maskwright._pretrained.ChatTemplates`.
pub(crate) fn chat_template(found: &Bound<'_, PyAny>) -> PyResult<Option<ChatTemplate>> {
    let config = pythonize::depythonize(&found.getattr("config")?)?;
    let source = |name| found.getattr(name)?.extract::<Option<String>>();
    let (default, for_tools) = (source("default")?, source("for_tools")?);
    Ok(ChatTemplate::from_tokenizer_config(&config, default.as_deref(), for_tools.as_deref()))
}

#[pymethods]
impl ToolFormat {
    #[new]
    pub(super) fn new(py: Python<'_>, format: &Bound<'_, PyAny>) -> PyResult<Self> {
        let text = json_text(format)?;
        let format = match text.contains('{') {
            true => maskwright::ToolFormat::from_json(&text),
            false => maskwright::ToolFormat::preset(&text),
        };
        Self::with_source(py, format.or_raise()?, &text)
    }

    /// The format that a Jinja chat template writes calls in.
    ///
    /// It is inferred from what the template renders, and then tried on other calls. If it is not
    /// certain, this raises `UnsupportedError` and says why.
    #[staticmethod]
    fn from_chat_template(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::inferred(py, &ChatTemplate::new(text))
    }

    /// The format of a model on the Hugging Face hub, in a folder, or in a GGUF file.
    ///
    /// It is inferred as in `from_chat_template`. A `response_template` supplies what the chat
    /// template does not show. No weights are downloaded.
    #[staticmethod]
    #[pyo3(signature = (name_or_path, *, revision=None))]
    fn from_pretrained(name_or_path: &Bound<'_, PyAny>, revision: Option<&str>) -> PyResult<Self> {
        let py = name_or_path.py();
        let module = py.import("maskwright._pretrained")?;
        let found = module.call_method1("chat_templates", (name_or_path, revision))?;
        let template = chat_template(&found)?;
        let missing = || bad_argument(format!("{name_or_path} has no chat template"));
        Self::inferred(py, &template.ok_or_else(missing)?)
    }

    /// The names that the constructor takes.
    #[staticmethod]
    fn preset_names() -> Vec<&'static str> {
        maskwright::ToolFormat::preset_names().collect()
    }

    /// The description, as JSON text that the constructor reads back.
    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// Calls as the model would write them, from each one's name and its arguments as a dict or
    /// as JSON text.
    fn render(&self, calls: &Bound<'_, PyAny>) -> PyResult<String> {
        let calls = calls.try_iter()?.map(|call| {
            let (name, arguments): (String, Bound<'_, PyAny>) = call?.extract()?;
            Ok((name, json_text(&arguments)?))
        });
        let calls = calls.collect::<PyResult<Vec<_>>>()?;
        self.0.render(calls.iter().map(|(name, arguments)| (&**name, &**arguments))).or_raise()
    }

    /// The text of an output, and each call's name and JSON arguments. A thought between the
    /// format's own markers is left out.
    ///
    /// Given the `tools`, only calls of those are found, and a value in tags takes its type from
    /// its schema. Without them, such a value is JSON if it reads as JSON.
    #[pyo3(signature = (output, tools=None))]
    fn split(
        &self,
        py: Python<'_>,
        output: &str,
        tools: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<(String, Vec<(String, String)>)> {
        let tools = tools.map(json_text).transpose()?;
        let parse = || self.0.parser(tools.as_deref(), None).map(|parser| parser.parse(output));
        let reply = py.detach(parse).or_raise()?;
        let calls = reply.calls.iter().map(|call| (call.name().into(), call.arguments().into()));
        Ok((reply.text, calls.collect()))
    }

    /// A parser for one reply, as it is written. The arguments are those of `Grammar.tools`.
    #[pyo3(signature = (tools=None, *, choice=None, answer=None, thinking=None))]
    fn parser(
        &self,
        tools: Option<&Bound<'_, PyAny>>,
        choice: Option<&Bound<'_, PyAny>>,
        answer: Option<&Bound<'_, Grammar>>,
        thinking: Option<&Bound<'_, Thinking>>,
    ) -> PyResult<ReplyParser> {
        let parser = match tools {
            Some(tools) => {
                let options = turn_options(self, choice, answer, thinking)?;
                maskwright::ReplyParser::new(&json_text(tools)?, &options)
            }
            None if choice.is_some() || answer.is_some() => {
                return Err(bad_argument("`choice` and `answer` need the tools"));
            }
            None => self.0.parser(None, thinking.map(|thinking| &thinking.get().0)),
        };
        Ok(ReplyParser(parser.or_raise()?))
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyString::new(py, &self.0.to_json()).hash()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let description = py.import("json")?.call_method1("loads", (self.0.to_json(),))?;
        Ok(format!("ToolFormat({})", description.cast::<PyDict>()?.repr()?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "ToolFormat")
    }
}

/// Splits one reply, as it grows, into the events of `maskwright.replies`.
///
/// They add up to the same reply wherever its chunks are cut. `ToolFormat.parser` makes one.
#[pyclass(module = "maskwright")]
pub(crate) struct ReplyParser(maskwright::ReplyParser);

#[pymethods]
impl ReplyParser {
    /// Reads more of the reply, with special tokens written as their names and the end token left
    /// out. Bytes may end inside a character.
    fn push<'py>(&mut self, chunk: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let events = match chunk.cast::<PyString>() {
            Ok(text) => self.0.push(text.to_str()?.as_bytes()),
            Err(_) => self.0.push(&chunk.extract::<PyBackedBytes>()?),
        };
        as_objects(chunk.py(), events)
    }

    /// Ends the reply, and gives what was being held back.
    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        as_objects(py, self.0.finish())
    }
}

fn as_objects(py: Python<'_>, events: Vec<ReplyEvent>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let classes = py.import("maskwright.replies")?;
    let object = |event| match event {
        ReplyEvent::Thought(text) => classes.call_method1("Thought", (text,)),
        ReplyEvent::Text(text) => classes.call_method1("Text", (text,)),
        ReplyEvent::CallStart { index, name, id } => {
            classes.call_method1("CallStart", (index, name, id))
        }
        ReplyEvent::Arguments { index, json } => classes.call_method1("Arguments", (index, json)),
        ReplyEvent::CallEnd { index, id } => classes.call_method1("CallEnd", (index, id)),
        ReplyEvent::BrokenCall { index, text } => classes.call_method1("BrokenCall", (index, text)),
    };
    events.into_iter().map(object).collect()
}
