"""Runs the decoding methods over a model from llama-cpp-python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy
from numpy.typing import ArrayLike

from .._native import Vocabulary
from ._model import Query

__all__ = ["LlamaCppModel"]


class LlamaCppModel:
    """A `LanguageModel` made of a `llama_cpp.Llama`.

    The host holds one sequence, so each query reads again whatever it does not share with the one
    before. That makes the methods with many hypotheses, such as "beam", slow.
    """

    def __init__(self, model: Any, vocabulary: Vocabulary | None = None) -> None:
        self._model = model
        self.vocabulary = vocabulary or Vocabulary.from_tokenizer(model)
        self.context_length: int = model.n_ctx() - 1

    def forward(self, batch: Sequence[Query]) -> list[ArrayLike]:
        """The logits of each query's last tokens."""
        return [
            self._logits_after(query.tokens[:end])
            for query in batch
            for end in range(len(query.tokens) - query.rows + 1, len(query.tokens) + 1)
        ]

    def _logits_after(self, tokens: list[int]) -> ArrayLike:
        model = self._model
        held = model.input_ids[: model.n_tokens].tolist()
        model.n_tokens = model.longest_token_prefix(held, tokens[:-1])
        model.eval(tokens[model.n_tokens :])
        logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return numpy.ctypeslib.as_array(logits, (model.n_vocab(),)).copy()
