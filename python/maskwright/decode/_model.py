"""What a decoder needs from a model, and how the extension reaches one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy
from numpy.typing import ArrayLike

from .._native import NativeModel, Vocabulary


@dataclass(kw_only=True)
class Query:
    """One sequence's part in a forward pass."""

    tokens: list[int]
    """The whole sequence, cached tokens included."""
    rows: int
    """How many of the last tokens need the logits that follow them."""
    cache: Any = None
    """What the model last left here. Replace it with a new object that covers all of `tokens`.

    Forks of a sequence share it, so never change it in place.
    """
    cached: int = 0
    """How many leading tokens the cache may be used for. It can hold more."""


class LanguageModel(Protocol):
    """A causal language model. It may also have a `context_length`."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens. Its size is the width of a row of logits."""

    def forward(self, batch: Sequence[Query]) -> Iterable[ArrayLike]:
        """Returns `rows` rows of logits for each query, in order, as one flat series of rows."""


class Bridge:
    """A model as the extension calls it: plain containers in, and rows of 32-bit floats out."""

    def __init__(self, model: LanguageModel) -> None:
        if not isinstance(getattr(model, "vocabulary", None), Vocabulary):
            raise TypeError(
                f"a {type(model).__name__} has no Maskwright `vocabulary`; wrap a model from "
                "transformers in maskwright.decode.transformers.TransformersModel"
            )
        self._model = model
        self.vocabulary = model.vocabulary
        self.context_length: int | None = getattr(model, "context_length", None)
        native = getattr(model, "_native_model", None)
        self.native = native if isinstance(native, NativeModel) else None

    def forward(
        self, batch: list[tuple[list[int], int, Any, int]]
    ) -> tuple[list[bytes], list[Any]]:
        """Returns the rows, and each query's new cache."""
        queries = [
            Query(tokens=tokens, rows=rows, cache=cache, cached=cached)
            for tokens, rows, cache, cached in batch
        ]
        rows = [numpy.asarray(row, numpy.float32).tobytes() for row in self._model.forward(queries)]
        # A cache that the model left alone covers no more than it did.
        return rows, [
            None if query.cache is old else query.cache
            for query, (_, _, old, _) in zip(queries, batch, strict=True)
        ]
