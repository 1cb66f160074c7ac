//! The five studies, over models and tokenizers that are Python objects.

use std::path::PathBuf;

use maskwright::TokenId;
use maskwright_decode::measure::study::{
    Methods, Problem, Prompter, Reasoning, Rung, Study, Subject, Task, Tokenizer, Universality,
    Validity, word_problems,
};
use maskwright_decode::{Error, Result};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Measurement, settings, watched};
use crate::error::token_ids;
use crate::grammar::Grammar;
use crate::model::PythonModel;

/// A name, a model, and the functions that encode a chat and a text.
#[derive(FromPyObject)]
struct PythonSubject(String, PythonModel, Py<PyAny>, Py<PyAny>);

impl PythonSubject {
    fn borrowed(&self) -> Subject<'_> {
        Subject::new(&self.0, &self.1, self)
    }
}

impl Prompter for PythonSubject {
    fn chat(&self, turns: &[&str]) -> Result<Vec<TokenId>> {
        Python::attach(|py| token_ids(&self.2.bind(py).call1((turns,))?)).map_err(Error::model)
    }

    fn text(&self, text: &str) -> Result<Vec<TokenId>> {
        Python::attach(|py| token_ids(&self.3.bind(py).call1((text,))?)).map_err(Error::model)
    }
}

/// A `maskwright.measure.study.Task`.
#[derive(FromPyObject)]
struct PythonTask {
    grammar: Py<Grammar>,
    prompts: Vec<String>,
    judge: Option<Py<Grammar>>,
    examples: Vec<(String, String)>,
}

impl From<PythonTask> for Task {
    fn from(given: PythonTask) -> Self {
        let mut task = Self::new(given.grammar.get().0.clone(), given.prompts);
        if let Some(judge) = given.judge {
            task.judge = judge.get().0.clone();
        }
        task.examples = problems(given.examples);
        task
    }
}

fn problems(pairs: Vec<(String, String)>) -> Vec<Problem> {
    pairs.into_iter().map(|(question, answer)| Problem::new(question, answer)).collect()
}

/// The journal if there is one, what it remembers of the grammars, and the callback for progress.
#[derive(FromPyObject)]
struct Running(Option<PathBuf>, String, Py<PyAny>);

impl Running {
    fn run<S: Study<Report: Send>>(
        &self,
        py: Python<'_>,
        study: impl FnOnce() -> Result<S> + Send,
    ) -> PyResult<Measurement> {
        let Self(journal, context, on_progress) = self;
        let report = watched(py, on_progress, |watcher| {
            let (study, trials) = (study()?, &mut Vec::new());
            match journal {
                Some(path) => study.resume(path, context, trials, |now| watcher.tell(&now)),
                None => study.run(trials, |now| watcher.tell(&now)),
            }
        })?;
        Measurement::new(py, &report)
    }
}

#[pymethods]
impl Measurement {
    #[staticmethod]
    fn validity(
        subject: PythonSubject,
        task: Option<PythonTask>,
        options: &Bound<'_, PyDict>,
        running: Running,
    ) -> PyResult<Self> {
        let (py, task, options) = (options.py(), task.map(Task::from), settings(options)?);
        running.run(py, || Validity::new(subject.borrowed(), task, options))
    }

    #[staticmethod]
    fn tokenizer(
        subject: PythonSubject,
        task: Option<PythonTask>,
        options: &Bound<'_, PyDict>,
        running: Running,
    ) -> PyResult<Self> {
        let (py, task, options) = (options.py(), task.map(Task::from), settings(options)?);
        running.run(py, || Tokenizer::new(subject.borrowed(), task, options))
    }

    #[staticmethod]
    fn methods(
        subject: PythonSubject,
        task: Option<PythonTask>,
        options: &Bound<'_, PyDict>,
        running: Running,
    ) -> PyResult<Self> {
        let (py, task, options) = (options.py(), task.map(Task::from), settings(options)?);
        running.run(py, || Methods::new(subject.borrowed(), task, options))
    }

    #[staticmethod]
    fn reasoning(
        subject: PythonSubject,
        grammar: Option<&Grammar>,
        pairs: Option<Vec<(String, String)>>,
        options: &Bound<'_, PyDict>,
        running: Running,
    ) -> PyResult<Self> {
        let (py, options) = (options.py(), settings(options)?);
        let grammar = grammar.map(|grammar| grammar.0.clone());
        let problems = pairs.map_or_else(|| word_problems(Reasoning::PROBLEMS, 0), problems);
        running.run(py, || Reasoning::new(subject.borrowed(), grammar, problems, options))
    }

    #[staticmethod]
    fn universality(
        subjects: Vec<PythonSubject>,
        ladder: Option<Vec<(String, Py<Grammar>)>>,
        options: &Bound<'_, PyDict>,
        running: Running,
    ) -> PyResult<Self> {
        let (py, options) = (options.py(), settings(options)?);
        let rung =
            |(name, grammar): (String, Py<Grammar>)| Rung::new(name, grammar.get().0.clone());
        let ladder = ladder.map(|ladder| ladder.into_iter().map(rung).collect());
        let subjects: Vec<_> = subjects.iter().map(PythonSubject::borrowed).collect();
        running.run(py, || Universality::new(&subjects, ladder, options))
    }
}
