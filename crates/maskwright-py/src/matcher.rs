//! `Matcher`.

use maskwright::{MatcherOptions, TokenId};
use pyo3::prelude::*;

use crate::error::{OrRaise, in_range, token_ids};
use crate::grammar::Grammar;
use crate::grid::{Purpose, with_grid};
use crate::vocabulary::Vocabulary;
use crate::{numpy_row, slow_step};

/// Follows one output, and says which tokens may come next.
///
/// With `max_tokens`, the output finishes within that many tokens, its end token included, or this
/// raises `BudgetError`. `eos_token_ids` end this output in place of the vocabulary's, and are
/// never allowed as text. `prefix` must come before the grammar's text, for token healing.
#[pyclass(module = "maskwright")]
pub(crate) struct Matcher(pub maskwright::Matcher);

#[pymethods]
impl Matcher {
    #[new]
    #[pyo3(signature = (vocabulary, grammar, *, max_tokens=None, eos_token_ids=None, prefix=None))]
    fn new(
        py: Python<'_>,
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        max_tokens: Option<&Bound<'_, PyAny>>,
        eos_token_ids: Option<&Bound<'_, PyAny>>,
        prefix: Option<&[u8]>,
    ) -> PyResult<Self> {
        let mut options = MatcherOptions::default().prefix(prefix.unwrap_or_default());
        if let Some(max_tokens) = max_tokens {
            options = options.max_tokens(in_range("max_tokens", max_tokens)?);
        }
        if let Some(eos_token_ids) = eos_token_ids {
            options = options.eos_token_ids(token_ids(eos_token_ids)?);
        }
        let start = || maskwright::Matcher::with_options(&vocabulary.0, &grammar.0, &options);
        py.detach(start).or_raise().map(Self)
    }

    /// Writes a row of an int32 array: bit `t & 31` of word `t >> 5` allows token `t`.
    #[pyo3(signature = (bitmask, row=None), text_signature = "($self, bitmask, row=0)")]
    fn fill_bitmask(
        &mut self,
        bitmask: &Bound<'_, PyAny>,
        row: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        fill_row(bitmask, row, |words| self.0.fill_bitmask(words))
    }

    /// Writes the mask that there would be with no `max_tokens`.
    ///
    /// Draw from it, and offer the token to `accept_token`. Only the limit can refuse it. If it
    /// does, draw again from `fill_bitmask`, and report that the output was closed early.
    #[pyo3(signature = (bitmask, row=None), text_signature = "($self, bitmask, row=0)")]
    fn fill_bitmask_without_budget(
        &self,
        bitmask: &Bound<'_, PyAny>,
        row: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        fill_row(bitmask, row, |words| self.0.fill_bitmask_without_budget(words))
    }

    /// Appends a token if the mask allows it. `False` changes nothing.
    fn accept_token(&mut self, token: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (py, token) = (token.py(), in_range("the token id", token)?);
        slow_step::run(py, || self.0.accept_token(token)).or_raise()
    }

    /// How many of the tokens, from the first on, would be accepted.
    fn validate_tokens(&self, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (py, tokens) = (tokens.py(), token_ids(tokens)?);
        slow_step::run(py, || self.0.validate_tokens(&tokens)).or_raise()
    }

    /// Takes back the last `count` tokens, end tokens included.
    fn rollback(&mut self, count: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.rollback(in_range("the count", count)?).or_raise()
    }

    /// An independent matcher at the same place.
    fn fork(&self) -> Self {
        Self(self.0.fork())
    }

    fn __copy__(&self) -> Self {
        self.fork()
    }

    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        self.fork()
    }

    /// What the grammar forces next, but for a tail that a longer token could replace.
    ///
    /// Without the vocabulary's `encode`, the longest token is taken each time.
    fn forced_tokens(&self) -> PyResult<Vec<TokenId>> {
        self.0.forced_tokens().or_raise()
    }

    /// The name and text of each rule that a Lark grammar marks `capture`, in the order in which
    /// they ended. It reads the output again, so do not call it at every step.
    fn captures(&self, py: Python<'_>) -> PyResult<Vec<(String, String)>> {
        let captures = py.detach(|| self.0.captures()).or_raise()?;
        Ok(captures.iter().map(|found| (found.name().into(), found.text().into())).collect())
    }

    /// Whether an end token may follow.
    #[getter]
    fn is_complete(&self) -> bool {
        self.0.is_complete()
    }

    /// Whether an end token was accepted.
    #[getter]
    fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Whether `max_tokens` may remove a token from the next mask.
    #[getter]
    fn is_near_limit(&self) -> bool {
        self.0.is_near_limit()
    }

    /// Whether `max_tokens` has removed a token from a mask of this output. A matcher sees no
    /// logits, so it cannot say whether the model wanted that token.
    #[getter]
    fn budget_shaped(&self) -> bool {
        self.0.budget_shaped()
    }

    /// The tokens that end this output, in ascending order.
    #[getter]
    fn eos_token_ids(&self) -> Vec<TokenId> {
        self.0.eos_token_ids().to_vec()
    }

    /// Where the next token falls: a JSON pointer into the output, or a rule's name.
    #[getter]
    fn place(&self) -> String {
        self.0.place()
    }
}

#[inline]
fn fill_row(
    bitmask: &Bound<'_, PyAny>,
    row: Option<&Bound<'_, PyAny>>,
    fill: impl FnOnce(&mut [u32]) -> maskwright::Result<()> + Send,
) -> PyResult<()> {
    let row = row.map_or(Ok(0), |row| in_range("the row", row))?;
    let _held = bitmask.clone();
    let fill = |words: *mut [u32]| {
        // SAFETY: the row was checked, and this is the only reference to it. Our own reference to
        // the array makes NumPy refuse to resize it, even while the GIL is released.
        let words = unsafe { &mut *words };
        slow_step::run(bitmask.py(), || fill(words)).or_raise()
    };
    match numpy_row::find(bitmask, row) {
        Some(words) => fill(words),
        None => with_grid(bitmask, Purpose::FillMask, |grid| fill(grid.words(row)?)),
    }
}
