//! `Vocabulary`.

use maskwright::{TokenId, VocabularyOptions};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::error::{OrRaise, in_range, token_ids};
use crate::options::Limits;
use crate::recipe::Recipe;

/// The bytes of every token of a model. Make it once and share it: it holds the mask cache.
// The later fields are the `encode` and the `limits` that it was made with.
#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Vocabulary(pub maskwright::Vocabulary, Option<Py<PyAny>>, Option<Py<Limits>>);

#[pymethods]
impl Vocabulary {
    /// From each token's bytes, in id order.
    ///
    /// `size` is the width of the logits, if they are wider than the tokenizer. `encode` is the
    /// model's own tokeniser, which `Matcher.forced_tokens` uses.
    #[staticmethod]
    #[pyo3(signature = (tokens, *, eos_token_ids, special_token_ids=None, size=None, encode=None,
                        limits=None))]
    fn from_bytes(
        tokens: &Bound<'_, PyAny>,
        eos_token_ids: &Bound<'_, PyAny>,
        special_token_ids: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
        encode: Option<Py<PyAny>>,
        limits: Option<Py<Limits>>,
    ) -> PyResult<Self> {
        let py = tokens.py();
        let options = options(eos_token_ids, special_token_ids, size, encode.as_ref())?;
        let options = options.limits(Limits::or_default(limits.as_ref().map(Py::get)));
        let tokens = tokens.try_iter()?.map(|token| Ok(token?.extract::<PyBackedBytes>()?));
        let tokens = tokens.collect::<PyResult<Vec<_>>>()?;
        let read = || maskwright::Vocabulary::from_bytes(&tokens, &options);
        Ok(Self(py.detach(read).or_raise()?, encode, limits))
    }

    /// From the text of a Hugging Face `tokenizer.json`.
    #[staticmethod]
    #[pyo3(signature = (text, *, eos_token_ids, special_token_ids=None, size=None, encode=None,
                        limits=None))]
    fn from_tokenizer_json(
        text: &str,
        eos_token_ids: &Bound<'_, PyAny>,
        special_token_ids: Option<&Bound<'_, PyAny>>,
        size: Option<&Bound<'_, PyAny>>,
        encode: Option<Py<PyAny>>,
        limits: Option<Py<Limits>>,
    ) -> PyResult<Self> {
        let options = options(eos_token_ids, special_token_ids, size, encode.as_ref())?;
        let options = options.limits(Limits::or_default(limits.as_ref().map(Py::get)));
        let read = || maskwright::Vocabulary::from_tokenizer_json(text, &options);
        Ok(Self(eos_token_ids.py().detach(read).or_raise()?, encode, limits))
    }

    /// From a model on the Hugging Face hub, a folder or a GGUF file. No weights are read.
    ///
    /// The end tokens are all that the model's files name, and any that are given.
    #[staticmethod]
    #[pyo3(
        signature = (*arguments, **keywords),
        text_signature = "(name_or_path, *, eos_token_ids=(), size=None, revision=None)"
    )]
    fn from_pretrained<'py>(
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let module = arguments.py().import("maskwright._pretrained")?;
        module.call_method("from_pretrained", arguments, keywords)
    }

    /// From a tokenizer of transformers, tokenizers, tiktoken, mistral-common or sentencepiece,
    /// or a llama-cpp-python model. The end tokens are its own, and any that are given.
    #[staticmethod]
    #[pyo3(
        signature = (*arguments, **keywords),
        text_signature = "(tokenizer, *, eos_token_ids=(), size=None)"
    )]
    fn from_tokenizer<'py>(
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let module = arguments.py().import("maskwright._tokenizers")?;
        module.call_method("from_tokenizer", arguments, keywords)
    }

    /// The same tokens with exactly these end tokens. It is built anew, with an empty cache: for one
    /// request's stop tokens, give `eos_token_ids` to the `Matcher` instead.
    fn with_eos_token_ids<'py>(
        this: &Bound<'py, Self>,
        eos_token_ids: &Bound<'_, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut ends = token_ids(eos_token_ids)?;
        ends.sort_unstable();
        ends.dedup();
        if ends == this.get().0.eos_token_ids() {
            return Ok(this.clone().into_any());
        }
        let (tokens, keywords) = this.get().parts(this.py(), &ends)?;
        this.get_type().call_method("from_bytes", (tokens,), Some(&keywords))
    }

    /// The same tokens with an empty cache of `limits`' `cache_bytes`. It is built anew.
    fn with_limits<'py>(
        this: &Bound<'py, Self>,
        limits: &Bound<'py, Limits>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (tokens, keywords) = this.get().parts(this.py(), this.get().0.eos_token_ids())?;
        keywords.set_item("limits", limits)?;
        this.get_type().call_method("from_bytes", (tokens,), Some(&keywords))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (tokens, keywords) = self.parts(py, self.0.eos_token_ids())?;
        Recipe::new(py, "from_bytes", (tokens,), Some(&keywords))?.reduce(py, "Vocabulary")
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'_, PyAny>) -> Bound<'py, Self> {
        this
    }

    /// The width of the model's logits.
    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    /// The number of int32 words in one row of a bitmask.
    #[getter]
    fn mask_words(&self) -> usize {
        self.0.mask_words()
    }

    /// The tokens that end an output, in ascending order.
    #[getter]
    fn eos_token_ids(&self) -> Vec<TokenId> {
        self.0.eos_token_ids().to_vec()
    }

    /// A text token's bytes or a special token's name; `None` past the tokenizer's last id.
    fn token_bytes(&self, token: &Bound<'_, PyAny>) -> PyResult<Option<&[u8]>> {
        Ok(self.0.token_bytes(in_range("the token id", token)?))
    }

    /// Whether the token is never text. End tokens are special too.
    fn is_special(&self, token: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(self.0.is_special(in_range("the token id", token)?))
    }

    fn __repr__(&self) -> String {
        format!("Vocabulary(size={}, eos_token_ids={:?})", self.0.size(), self.0.eos_token_ids())
    }
}

impl From<maskwright::Vocabulary> for Vocabulary {
    fn from(vocabulary: maskwright::Vocabulary) -> Self {
        Self(vocabulary, None, None)
    }
}

impl Vocabulary {
    /// The arguments of `from_bytes` for these tokens.
    fn parts<'py>(
        &self,
        py: Python<'py>,
        eos_token_ids: &[TokenId],
    ) -> PyResult<(Vec<Bound<'py, PyBytes>>, Bound<'py, PyDict>)> {
        let tokens = (0..).map_while(|id| self.0.token_bytes(id));
        let special = (0..).take(self.0.size()).filter(|&id| self.0.is_special(id));
        let keywords = PyDict::new(py);
        keywords.set_item("eos_token_ids", eos_token_ids)?;
        keywords.set_item("special_token_ids", special.collect::<Vec<_>>())?;
        keywords.set_item("size", self.0.size())?;
        keywords.set_item("encode", &self.1)?;
        keywords.set_item("limits", &self.2)?;
        Ok((tokens.map(|token| PyBytes::new(py, token)).collect(), keywords))
    }
}

fn options(
    eos_token_ids: &Bound<'_, PyAny>,
    special_token_ids: Option<&Bound<'_, PyAny>>,
    size: Option<&Bound<'_, PyAny>>,
    encode: Option<&Py<PyAny>>,
) -> PyResult<VocabularyOptions> {
    let mut options = VocabularyOptions::new(token_ids(eos_token_ids)?);
    if let Some(special_token_ids) = special_token_ids {
        options = options.special_token_ids(token_ids(special_token_ids)?);
    }
    if let Some(size) = size {
        options = options.size(in_range("the size", size)?);
    }
    if let Some(encode) = encode.map(|encode| encode.clone_ref(eos_token_ids.py())) {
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
