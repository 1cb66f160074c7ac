//! `Vocabulary`.

use maskwright::VocabularyOptions;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::{OrRaise, in_range, token_ids};

#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Vocabulary(pub maskwright::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[staticmethod]
    #[pyo3(signature = (tokens, *, eos_token_ids, special_token_ids=None, size=None, encode=None))]
    fn from_bytes(
        tokens: &Bound<'_, PyAny>,
        eos_token_ids: &Bound<'_, PyAny>,
        special_token_ids: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
        encode: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let (py, options) = (tokens.py(), options(eos_token_ids, special_token_ids, size, encode)?);
        let tokens = tokens.try_iter()?.map(|token| Ok(token?.extract::<PyBackedBytes>()?));
        let tokens = tokens.collect::<PyResult<Vec<_>>>()?;
        py.detach(|| maskwright::Vocabulary::from_bytes(&tokens, &options)).or_raise().map(Self)
    }

    #[staticmethod]
    #[pyo3(signature = (text, *, eos_token_ids, special_token_ids=None, size=None, encode=None))]
    fn from_tokenizer_json(
        text: &str,
        eos_token_ids: &Bound<'_, PyAny>,
        special_token_ids: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
        encode: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let options = options(eos_token_ids, special_token_ids, size, encode)?;
        let read = || maskwright::Vocabulary::from_tokenizer_json(text, &options);
        eos_token_ids.py().detach(read).or_raise().map(Self)
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    #[getter]
    fn mask_words(&self) -> usize {
        self.0.mask_words()
    }

    #[getter]
    fn eos_token_ids(&self) -> Vec<maskwright::TokenId> {
        self.0.eos_token_ids().to_vec()
    }

    fn token_bytes(&self, token: &Bound<'_, PyAny>) -> PyResult<Option<&[u8]>> {
        Ok(self.0.token_bytes(in_range("the token id", token)?))
    }

    fn is_special(&self, token: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.0.is_special(in_range("the token id", token)?))
    }

    fn __repr__(&self) -> String {
        format!("Vocabulary(size={}, eos_token_ids={:?})", self.0.size(), self.0.eos_token_ids())
    }
}

fn options(
    eos_token_ids: &Bound<'_, PyAny>,
    special_token_ids: Option<&Bound<'_, PyAny>>,
    size: Option<&Bound<'_, PyAny>>,
    encode: Option<Py<PyAny>>,
) -> PyResult<VocabularyOptions> {
    let mut options = VocabularyOptions::new(token_ids(eos_token_ids)?);
    if let Some(special_token_ids) = special_token_ids {
        options = options.special_token_ids(token_ids(special_token_ids)?);
    }
    if let Some(size) = size {
        options = options.size(in_range("the size", size)?);
    }
    if let Some(encode) = encode {
        options = options.encode(move |text| {
            Python::attach(|py| {
                let encode = encode.bind(py);
                // The engine checks what it is given, and splits the text itself if that is wrong.
                encode.call1((text,)).and_then(|ids| token_ids(&ids)).unwrap_or_else(|error| {
                    error.write_unraisable(py, Some(encode));
                    Vec::new()
                })
            })
        });
    }
    Ok(options)
}
