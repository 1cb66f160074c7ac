//! The native half of `maskwright.decode`: a decoder whose model is a Python object.
//!
//! The GIL is held only while Python code runs, and what that code raises reaches the caller as
//! it was raised.

use std::ops::ControlFlow;

use maskwright_decode::{DecodeOptions, Error, ErrorKind, LanguageModel, Query};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use pythonize::pythonize;

use crate::error::{bad_argument, bad_model, exception, in_range, token_ids};
use crate::grammar::Grammar;
use crate::vocabulary::Vocabulary;

#[pyclass(module = "maskwright._native")]
pub(crate) struct Decoder(maskwright_decode::Decoder<'static>);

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
    ) -> PyResult<Self> {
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
            Ok(Self(decoder))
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
                if let Some(listener) = listener.as_ref().filter(|_| !bytes.is_empty()) {
                    heard = Python::attach(|py| {
                        listener.call1(py, (PyBytes::new(py, bytes),)).map(drop)
                    });
                }
                if heard.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        });
        heard?;
        match output {
            Ok(output) => Ok(Some(pythonize(py, &output)?)),
            Err(error) if error.kind() == ErrorKind::Exhausted => Ok(None),
            Err(error) => Err(raised(py, &error)),
        }
    }

    fn score<'py>(&self, tokens: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, tokens) = (tokens.py(), token_ids(tokens)?);
        let steps = py.detach(|| self.0.score(&tokens)).map_err(|error| raised(py, &error))?;
        Ok(pythonize(py, &steps)?)
    }
}

/// A `maskwright.decode._model.Bridge`.
#[derive(FromPyObject)]
pub(crate) struct PythonModel {
    vocabulary: Py<Vocabulary>,
    context_length: Option<usize>,
    forward: Py<PyAny>,
}

impl PythonModel {
    fn call(&self, py: Python<'_>, batch: &mut [Query<'_>]) -> PyResult<Vec<Vec<f32>>> {
        let queries = batch.iter().map(|query| {
            let (cache, cached) = query.cache::<Py<PyAny>>().unzip();
            (query.tokens(), query.rows(), cache, cached.unwrap_or(0))
        });
        let (rows, caches): (Vec<PyBackedBytes>, Vec<Option<Py<PyAny>>>) =
            self.forward.bind(py).call1((queries.collect::<Vec<_>>(),))?.extract()?;
        for (query, cache) in batch.iter_mut().zip(caches) {
            if let Some(cache) = cache {
                query.set_cache(cache);
            }
        }
        let floats =
            |row: &[u8]| row.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
        Ok(rows.iter().map(|row| floats(row)).collect())
    }
}

impl LanguageModel for PythonModel {
    fn vocabulary(&self) -> &maskwright::Vocabulary {
        &self.vocabulary.get().0
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> maskwright_decode::Result<Vec<Vec<f32>>> {
        Python::attach(|py| self.call(py, batch)).map_err(Error::model)
    }

    fn context_length(&self) -> Option<usize> {
        self.context_length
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
    } else if matches!(error.kind(), ErrorKind::Model | ErrorKind::InvalidLogits) {
        bad_model(&error.to_string())
    } else {
        bad_argument(error.to_string())
    }
}
