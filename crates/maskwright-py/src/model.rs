//! The models that a decoder can be given: a Python object, a server, or one job's share of either.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use maskwright::TokenId;
use maskwright_chat::Chat;
use maskwright_decode::{ChatModel, Error, LanguageModel, Query, Upstream};
use maskwright_remote::{RemoteModel, RemoteOptions};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::decode::raised;
use crate::error::bad_argument;
use crate::tools::chat_template;
use crate::vocabulary::Vocabulary;

/// A `maskwright.decode._model.Bridge`.
#[derive(FromPyObject)]
pub(crate) struct PythonModel {
    vocabulary: Py<Vocabulary>,
    context_length: Option<usize>,
    forward: Py<PyAny>,
    /// What runs in place of `forward`, with no Python in between.
    native: Option<Py<NativeModel>>,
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
        match &self.native {
            Some(native) => native.get().0.forward(batch),
            None => Python::attach(|py| self.call(py, batch)).map_err(Error::model),
        }
    }

    fn context_length(&self) -> Option<usize> {
        self.context_length
    }

    fn upstream(&self) -> Option<&dyn Upstream> {
        self.native.as_ref()?.get().0.upstream()
    }
}

#[pyclass(frozen, module = "maskwright._native")]
pub(crate) struct NativeModel(Arc<dyn LanguageModel>);

/// Merges the passes of decoders on several threads.
#[pyclass(frozen, module = "maskwright._native")]
pub(crate) struct Batcher {
    batcher: maskwright_decode::Batcher,
    is_cancelled: Arc<AtomicBool>,
}

#[pymethods]
impl Batcher {
    #[new]
    fn new(model: PythonModel) -> PyResult<Self> {
        let batcher = maskwright_decode::Batcher::for_prompts(Arc::new(model))?;
        Ok(Self { batcher, is_cancelled: Arc::default() })
    }

    fn join(&self) -> NativeModel {
        let is_cancelled = self.is_cancelled.clone();
        NativeModel(Arc::new(self.batcher.join(move || is_cancelled.load(Ordering::Relaxed))))
    }

    fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// The native half of `maskwright.decode.RemoteModel`.
#[pyclass(frozen, module = "maskwright._native")]
pub(crate) struct Connection(Arc<RemoteModel>);

#[pymethods]
impl Connection {
    /// `tokenizer` is a vocabulary and the `ChatTemplates` that go with it.
    #[new]
    fn new(
        py: Python<'_>,
        address: &str,
        tokenizer: Option<(Py<Vocabulary>, Bound<'_, PyAny>)>,
    ) -> PyResult<Self> {
        let mut options = RemoteOptions::from_environment().map_err(|error| raised(py, &error))?;
        if let Some((vocabulary, templates)) = tokenizer {
            options = options.tokenizer(vocabulary.get().0.clone(), chat_template(&templates)?);
        }
        let model = py.detach(|| RemoteModel::connect(address, options));
        Ok(Self(Arc::new(model.map_err(|error| raised(py, &error))?)))
    }

    fn model(&self) -> NativeModel {
        NativeModel(self.0.clone())
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn vocabulary(&self) -> Vocabulary {
        Vocabulary::from(self.0.vocabulary().clone())
    }

    fn context_length(&self) -> Option<usize> {
        self.0.context_length()
    }

    fn encode_prompt(&self, py: Python<'_>, text: &str) -> PyResult<Vec<TokenId>> {
        py.detach(|| self.0.encode_prompt(text)).map_err(|error| raised(py, &error))
    }

    fn encode_chat(&self, messages: &Bound<'_, PyAny>) -> PyResult<Vec<TokenId>> {
        let (py, messages): (_, Vec<_>) = (messages.py(), pythonize::depythonize(messages)?);
        // The planner fits the messages to the template, and tells it that there is no thought.
        let chat =
            Chat::from_messages(&messages).map_err(|error| bad_argument(error.to_string()))?;
        let turn = maskwright_chat::Turn { chat, thinking_budget: Some(0), ..Default::default() };
        let plan = turn.plan(self.0.template()).map_err(|error| bad_argument(error.to_string()))?;
        py.detach(|| self.0.encode_chat(&plan.chat)).map_err(|error| raised(py, &error))
    }

    fn top_tokens(
        &self,
        py: Python<'_>,
        prompt: Vec<TokenId>,
        count: usize,
    ) -> PyResult<Vec<(TokenId, f32)>> {
        let count = count.min(self.0.most_top_tokens());
        py.detach(|| self.0.top_tokens(&prompt, count, &mut || Ok(())))
            .map_err(|error| raised(py, &error))
    }
}
