"""Runs the decoding methods over a causal model from `transformers`, on its own device."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from .._native import Vocabulary
from ..hosts.transformers import load_vocabulary
from ._model import Query

__all__ = ["TransformersModel"]


class TransformersModel:
    """A `LanguageModel` made of a `transformers` causal model and its tokenizer.

    Attention caches are forked and rolled back. A model with recurrent state, such as Mamba,
    cannot be rolled back, so it reads its whole sequence at each step.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        """`tokenizer` may also be a `Vocabulary` that is already made."""
        if model.training:
            raise ValueError("the model is in training mode, which is random; call model.eval()")
        self._model = model
        parameters = inspect.signature(model.forward).parameters
        self._keeps_logits = "logits_to_keep" in parameters
        self._can_pad = "position_ids" in parameters
        # transformers is renaming the argument, and the output's field with it.
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"
        with torch.no_grad():
            probe = model(input_ids=torch.tensor([[0]], device=model.device), use_cache=True)
        self._caches = _is_plain(getattr(probe, self._cache_name, None))
        is_made = isinstance(tokenizer, Vocabulary)
        self.vocabulary: Vocabulary = tokenizer if is_made else load_vocabulary(model, tokenizer)
        config = model.config.get_text_config(decoder=True)
        self.context_length: int | None = getattr(config, "max_position_embeddings", None)

    def forward(self, batch: Sequence[Query]) -> list[ArrayLike]:
        """Runs the queries with as many new tokens as one batch. Only their caches are padded."""
        groups: dict[tuple[int, int, int], list[int]] = defaultdict(list)
        for index, query in enumerate(batch):
            past = min(query.cached, 1) if self._can_pad else query.cached
            groups[past, len(query.tokens) - query.cached, query.rows].append(index)
        logits: dict[int, Any] = {}
        for indices in groups.values():
            logits.update(zip(indices, self._run([batch[index] for index in indices]), strict=True))
        return [row for index in range(len(batch)) for row in logits[index]]

    def _run(self, queries: list[Query]) -> Any:
        device, rows = self._model.device, queries[0].rows
        tokens = torch.tensor([query.tokens[query.cached :] for query in queries], device=device)
        longest = max(query.cached for query in queries)
        paddings = [longest - query.cached for query in queries]
        positions = torch.arange(longest + tokens.shape[1]) - torch.tensor(paddings)[:, None]
        inputs: dict[str, Any] = {"logits_to_keep": rows} if self._keeps_logits else {}
        if self._caches:
            inputs[self._cache_name] = _joined(queries, longest)
        if any(paddings):
            inputs["position_ids"] = positions[:, longest:].to(device)
        with torch.no_grad():
            output = self._model(
                input_ids=tokens,
                attention_mask=(positions >= 0).long().to(device),
                use_cache=self._caches,
                **inputs,
            )
        if self._caches:
            layers = getattr(output, self._cache_name).layers
            for index, (query, padding) in enumerate(zip(queries, paddings, strict=True)):
                query.cache = [
                    (layer.keys[index, :, padding:], layer.values[index, :, padding:])
                    for layer in layers
                ]
        return output.logits[:, -rows:].float().cpu().numpy()


def _is_plain(cache: Any) -> bool:
    """Whether a cache holds only each token's keys and values, so that it can be cut anywhere."""
    return type(cache) is DynamicCache and all(
        type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) and layer.is_initialized
        for layer in cache.layers
    )


def _joined(queries: list[Query], length: int) -> DynamicCache:
    """The usable part of each cache, padded on the left to `length`, as one batch.

    Sliding layers keep their whole past here, for rollback; the model's mask applies the window.
    """
    if length == 0:
        return DynamicCache()

    def padded(states: Any, query: Query) -> Any:
        usable, missing = states[:, : query.cached], length - query.cached
        return torch.nn.functional.pad(usable, (0, 0, missing, 0)) if missing else usable

    return DynamicCache(
        tuple(torch.stack(list(map(padded, part, queries))) for part in zip(*layer, strict=True))
        for layer in zip(*(query.cache for query in queries), strict=True)
    )
