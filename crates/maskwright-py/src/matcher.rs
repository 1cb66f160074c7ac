//! `Matcher`.
//!
//! PERF: a step keeps the GIL, since handing it over costs about as much as the step.

use maskwright::{MatcherOptions, TokenId};
use pyo3::prelude::*;

use crate::error::{OrRaise, in_range, token_ids};
use crate::grammar::Grammar;
use crate::grid::{Purpose, with_grid};
use crate::vocabulary::Vocabulary;

#[pyclass(module = "maskwright")]
pub(crate) struct Matcher(pub maskwright::Matcher);

#[pymethods]
impl Matcher {
    #[new]
    #[pyo3(signature = (vocabulary, grammar, *, max_tokens=None, prefix=None))]
    fn new(
        py: Python<'_>,
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        max_tokens: Option<&Bound<'_, PyAny>>,
        prefix: Option<&[u8]>,
    ) -> PyResult<Self> {
        let mut options = MatcherOptions::default().prefix(prefix.unwrap_or_default());
        if let Some(max_tokens) = max_tokens {
            options = options.max_tokens(in_range("max_tokens", max_tokens)?);
        }
        let start = || maskwright::Matcher::with_options(&vocabulary.0, &grammar.0, &options);
        py.detach(start).or_raise().map(Self)
    }

    #[pyo3(signature = (bitmask, row=None))]
    fn fill_bitmask(
        &mut self,
        bitmask: &Bound<'_, PyAny>,
        row: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let row = row.map_or(Ok(0), |row| in_range("the row", row))?;
        with_grid(bitmask, Purpose::FillMask, |grid| {
            // SAFETY: `Grid::words` checked the row, and this is the only reference to it.
            self.0.fill_bitmask(unsafe { &mut *grid.words(row)? }).or_raise()
        })
    }

    fn accept_token(&mut self, token: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.0.accept_token(in_range("the token id", token)?).or_raise()
    }

    fn validate_tokens(&self, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
        self.0.validate_tokens(&token_ids(tokens)?).or_raise()
    }

    fn rollback(&mut self, count: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.rollback(in_range("the count", count)?).or_raise()
    }

    fn fork(&self) -> Self {
        Self(self.0.fork())
    }

    fn __copy__(&self) -> Self {
        self.fork()
    }

    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        self.fork()
    }

    fn forced_tokens(&self) -> PyResult<Vec<TokenId>> {
        self.0.forced_tokens().or_raise()
    }

    #[getter]
    fn is_complete(&self) -> bool {
        self.0.is_complete()
    }

    #[getter]
    fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    #[getter]
    fn budget_shaped(&self) -> bool {
        self.0.budget_shaped()
    }

    #[getter]
    fn place(&self) -> String {
        self.0.place()
    }
}
