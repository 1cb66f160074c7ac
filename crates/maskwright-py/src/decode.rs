//! The native half of `maskwright.decode`: a decoder whose model is a Python object.
//!
//! The GIL is held only while Python code runs, and what that code raises reaches the caller as
//! it was raised.

use std::ops::ControlFlow;

use maskwright::TokenId;
use maskwright_chat::{Chat, Question};
use maskwright_decode::{DecodeOptions, Error, ErrorKind, LanguageModel};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pythonize::pythonize;

use crate::error::{bad_argument, bad_model, exception, in_range, token_ids};
use crate::grammar::Grammar;
use crate::model::PythonModel;
use crate::schema;

#[pyclass(module = "maskwright._native")]
pub(crate) struct Decoder(maskwright_decode::Decoder<'static>, maskwright::Vocabulary);

#[pymethods]
impl Decoder {
    #[new]
    fn new(
        model: PythonModel,
        grammar: Option<&Grammar>,
        prompt: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
        draft_model: Option<PythonModel>,
        draft_context: Option<Py<PyAny>>,
        asked: Option<Asked<'_>>,
    ) -> PyResult<Self> {
        let (asked, vocabulary) = (asked.map(Asked::read).transpose()?, model.vocabulary().clone());
        let (py, prompt, options) = (prompt.py(), token_ids(prompt)?, read_options(options)?);
        let grammar = grammar.map(|grammar| &grammar.0);
        let build = || {
            let mut decoder = maskwright_decode::Decoder::new(model, grammar, &prompt, &options)?;
            if let Some(draft_model) = draft_model {
                decoder = decoder.with_draft_model(draft_model)?;
            }
            if let Some(context) = draft_context {
                decoder = decoder.with_draft_context(move |draft| {
                    Python::attach(|py| token_ids(&context.bind(py).call1((draft,))?))
                        .map_err(Error::model)
                });
            }
            if let Some((Some(question), encode)) = asked {
                decoder = decoder.with_question(&question, move |chat| {
                    let call = |py: Python<'_>| {
                        token_ids(&encode.bind(py).call1((pythonize(py, chat.messages())?,))?)
                    };
                    Python::attach(call).map_err(Error::model)
                });
            }
            Ok(Self(decoder, vocabulary))
        };
        py.detach(build).map_err(|error| raised(py, &error))
    }

    /// `None` once beam search has returned all that it found.
    fn sample<'py>(
        &mut self,
        py: Python<'py>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut heard = Ok(());
        let output = py.detach(|| {
            self.0.sample_streaming(|bytes| {
                heard =
                    Python::attach(|py| match listener.as_ref().filter(|_| !bytes.is_empty()) {
                        Some(listener) => listener.call1(py, (PyBytes::new(py, bytes),)).map(drop),
                        // With a model behind a server, no other Python code would notice a Ctrl-C.
                        None => py.check_signals(),
                    });
                if heard.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        });
        heard?;
        match output {
            Ok(output) => {
                let members = pythonize(py, &output)?;
                members
                    .set_item("fields", pythonize(py, &output.fields(&self.1, &output.text))?)?;
                members.set_item("notes", output.statistics.notes())?;
                Ok(Some(members))
            }
            Err(error) if error.kind() == ErrorKind::Exhausted => Ok(None),
            Err(error) => Err(raised(py, &error)),
        }
    }

    fn set_output_prefix(&mut self, py: Python<'_>, tokens: Vec<TokenId>) -> PyResult<()> {
        self.0.set_output_prefix(&tokens).map_err(|error| raised(py, &error))
    }

    fn runners_up(
        &self,
        py: Python<'_>,
        output: Vec<TokenId>,
        start: usize,
        end: usize,
    ) -> PyResult<Vec<(Vec<TokenId>, f64)>> {
        let found = py.detach(|| self.0.runners_up(&output, start..end));
        let found = found.map_err(|error| raised(py, &error))?.into_iter();
        Ok(found.map(|runner_up| (runner_up.tokens, runner_up.probability)).collect())
    }

    fn score<'py>(&self, tokens: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, tokens) = (tokens.py(), token_ids(tokens)?);
        let steps = py.detach(|| self.0.score(&tokens)).map_err(|error| raised(py, &error))?;
        Ok(pythonize(py, &steps)?)
    }
}

/// What `Auto` is told of a chat, and the function that makes a prompt of any messages.
#[derive(FromPyObject)]
struct Asked<'py> {
    /// They are still without the instruction.
    messages: Bound<'py, PyAny>,
    /// The schema that the model is shown, and its options.
    schema: Option<(String, Bound<'py, PyDict>)>,
    encode: Py<PyAny>,
}

impl Asked<'_> {
    fn read(self) -> PyResult<(Option<Question>, Py<PyAny>)> {
        let messages: Vec<_> = pythonize::depythonize(&self.messages)?;
        let chat = messages.into_iter().fold(Chat::default(), Chat::json_message);
        let instruction = self.schema.map(|(text, options)| schema::describe(text, &options));
        Ok((Question::new(&chat, instruction.transpose()?.as_ref()), self.encode))
    }
}

fn read_options(keywords: &Bound<'_, PyDict>) -> PyResult<DecodeOptions> {
    let mut options = DecodeOptions::default();
    for (name, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
        options = match name.extract::<&str>()? {
            "method" => {
                let method = value.extract::<&str>()?.parse();
                options.method(method.map_err(|error| raised(value.py(), &error))?)
            }
            name @ "seed" => options.seed(in_range(name, &value)?),
            name @ "max_tokens" => options.max_tokens(in_range(name, &value)?),
            name @ "top_k" => options.top_k(in_range(name, &value)?),
            name @ "beams" => options.beams(in_range(name, &value)?),
            name @ "lookahead" => options.lookahead(in_range(name, &value)?),
            name @ "max_attempts" => options.max_attempts(in_range(name, &value)?),
            name @ "trie_bytes" => options.trie_bytes(in_range(name, &value)?),
            name @ "particles" => options.particles(in_range(name, &value)?),
            name @ "drafts" => options.drafts(in_range(name, &value)?),
            "temperature" => options.temperature(value.extract()?),
            "top_p" => options.top_p(value.extract()?),
            "min_p" => options.min_p(value.extract()?),
            "frequency_penalty" => options.frequency_penalty(value.extract()?),
            "presence_penalty" => options.presence_penalty(value.extract()?),
            "repetition_penalty" => options.repetition_penalty(value.extract()?),
            "logit_bias" => options.logit_bias(value.cast::<PyDict>()?.items().extract()?),
            "resample_below" => options.resample_below(value.extract()?),
            "budget" => options.budget(value.extract()?),
            "global_normalisation" => options.global_normalisation(value.extract()?),
            "fast_forward" => options.fast_forward(value.extract()?),
            "token_healing" => options.token_healing(value.extract()?),
            "trace" => options.trace(value.extract()?),
            name => return Err(PyTypeError::new_err(format!("unknown decoding option `{name}`"))),
        };
    }
    Ok(options)
}

pub(crate) fn raised(py: Python<'_>, error: &Error) -> PyErr {
    if let Some(original) = error.cause::<PyErr>() {
        original.clone_ref(py)
    } else if let Some(refusal) = error.cause::<maskwright::Error>() {
        exception(refusal)
    } else if matches!(
        error.kind(),
        ErrorKind::Model | ErrorKind::InvalidLogits | ErrorKind::Upstream | ErrorKind::Unseen
    ) {
        bad_model(&error.to_string())
    } else {
        bad_argument(error.to_string())
    }
}
