//! The native half of `maskwright.measure`. Measurements run without the GIL.

mod study;

use std::ops::ControlFlow;

use maskwright::TokenId;
use maskwright_decode::measure::{self, Comparison, Diagnosis, Document, MaxEntropy, Progress};
use maskwright_decode::{NGramModel, Step};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};
use serde::de::DeserializeOwned;

use crate::decode::raised;
use crate::error::{bad_argument, in_range, token_ids};
use crate::grammar::Grammar;
use crate::model::PythonModel;
use crate::vocabulary::Vocabulary;

/// A finished measurement. Each static method makes one kind.
#[pyclass(frozen, module = "maskwright._native")]
pub(crate) struct Measurement {
    #[pyo3(get)]
    fields: Py<PyAny>,
    document: Document,
    /// Kept for `compare`.
    diagnosis: Option<Diagnosis>,
}

#[pymethods]
impl Measurement {
    #[staticmethod]
    fn doctor(
        model: PythonModel,
        grammar: &Grammar,
        prompts: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
        on_progress: Py<PyAny>,
    ) -> PyResult<Self> {
        let (py, options) = (options.py(), settings(options)?);
        let prompts = prompts.try_iter()?.map(|prompt| token_ids(&prompt?));
        let prompts = prompts.collect::<PyResult<Vec<_>>>()?;
        let diagnosis = watched(py, &on_progress, |watcher| {
            measure::doctor(&model, &grammar.0, &prompts, &options, |now| watcher.tell(&now))
        })?;
        let measurement = Self::new(py, &diagnosis)?;
        Ok(Self { diagnosis: Some(diagnosis), ..measurement })
    }

    #[staticmethod]
    fn compare(py: Python<'_>, before: &Self, after: &Self) -> PyResult<Self> {
        let both = before.diagnosis.clone().zip(after.diagnosis.clone());
        let (before, after) =
            both.ok_or_else(|| bad_argument("only the doctor's reports can be compared"))?;
        Self::new(py, &Comparison::new(before, after))
    }

    #[staticmethod]
    fn pressure(
        model: PythonModel,
        grammar: Option<&Grammar>,
        prompt: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
        on_progress: Py<PyAny>,
    ) -> PyResult<Self> {
        let (py, prompt, options) = (options.py(), token_ids(prompt)?, settings(options)?);
        let grammar = grammar.map(|grammar| &grammar.0);
        let curve = watched(py, &on_progress, |watcher| {
            measure::pressure(&model, grammar, &prompt, &options, |now| watcher.tell(&now))
        })?;
        Self::new(py, &curve)
    }

    #[staticmethod]
    fn exact_pressure(
        vocabulary: &Vocabulary,
        table: Vec<(Vec<TokenId>, Vec<f64>)>,
        grammar: Option<&Grammar>,
        prompt: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let (py, prompt, options) = (options.py(), token_ids(prompt)?, settings(options)?);
        let curve = py.detach(|| {
            let model = NGramModel::from_table(&vocabulary.0, table)?;
            measure::exact_pressure(&model, grammar.map(|grammar| &grammar.0), &prompt, &options)
        });
        Self::new(py, &curve.map_err(|error| raised(py, &error))?)
    }

    #[staticmethod]
    fn entropy(
        grammar: &Grammar,
        length: Option<&Bound<'_, PyAny>>,
        samples: &Bound<'_, PyAny>,
        seed: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let py = seed.py();
        let length = length.map(|length| in_range("length", length)).transpose()?;
        let (samples, seed) = (in_range("samples", samples)?, in_range("seed", seed)?);
        let entropy = py.detach(|| {
            let counts = MaxEntropy::new(&grammar.0)?;
            counts.measure(length.unwrap_or_else(|| counts.length_near(16)), samples, seed)
        });
        Self::new(py, &entropy.map_err(|error| raised(py, &error))?)
    }

    #[staticmethod]
    fn trace(fields: &Bound<'_, PyDict>, vocabulary: &Vocabulary) -> PyResult<Self> {
        let steps: Vec<Step> = depythonize(&fields.as_any().get_item("steps")?)?;
        let document = measure::trace(&steps, &vocabulary.0);
        Ok(Self { fields: fields.clone().into_any().unbind(), document, diagnosis: None })
    }

    fn to_terminal(&self, colour: bool) -> String {
        self.document.to_terminal(colour)
    }

    fn to_html(&self) -> String {
        self.document.to_html()
    }
}

impl Measurement {
    fn new(py: Python<'_>, report: &impl measure::Report) -> PyResult<Self> {
        let fields = pythonize(py, report)?.unbind();
        Ok(Self { fields, document: report.document(), diagnosis: None })
    }
}

/// Reads keyword arguments, each alone first, so that a refusal can name the one at fault.
fn settings<Options: DeserializeOwned>(keywords: &Bound<'_, PyDict>) -> PyResult<Options> {
    for (name, value) in keywords {
        let alone = PyDict::new(keywords.py());
        alone.set_item(&name, value)?;
        depythonize::<Options>(&alone)
            .map_err(|cause| bad_argument(format!("cannot use the option `{name}`: {cause}")))?;
    }
    Ok(depythonize(keywords)?)
}

/// A Python callback for progress, and what it raised.
struct Watcher<'a> {
    callback: &'a Py<PyAny>,
    heard: PyResult<()>,
}

impl Watcher<'_> {
    fn tell<Item>(&mut self, progress: &Progress<'_, Item>) -> ControlFlow<()> {
        let counts = (progress.done, progress.total);
        self.heard = Python::attach(|py| self.callback.call1(py, counts).map(drop));
        if self.heard.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

fn watched<T: Send>(
    py: Python<'_>,
    callback: &Py<PyAny>,
    work: impl FnOnce(&mut Watcher<'_>) -> maskwright_decode::Result<T> + Send,
) -> PyResult<T> {
    let mut watcher = Watcher { callback, heard: Ok(()) };
    let result = py.detach(|| work(&mut watcher));
    watcher.heard?;
    result.map_err(|error| raised(py, &error))
}
