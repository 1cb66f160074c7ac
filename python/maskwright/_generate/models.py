"""The kinds of model that `generate` takes, behind one class."""

from __future__ import annotations

import functools
import weakref
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from .._native import Batcher
from ..errors import ArgumentError
from ..hosts._completer import Completer, Messages

if TYPE_CHECKING:
    from ..decode import LanguageModel, RemoteModel

# Building a vocabulary takes far longer than a short output does.
_COMPLETERS: weakref.WeakKeyDictionary[Any, Completer] = weakref.WeakKeyDictionary()


class Runner:
    """A model, and the two ways of running it: in a `Decoder`, or in its host's own loop."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        from ..decode import RemoteModel

        if isinstance(model, str) and model.lower().startswith(("http://", "https://")):
            model = _connect(model, tokenizer)
        elif tokenizer is not None and not hasattr(model, "generation_config"):
            raise ArgumentError("this model has its own tokenizer, so pass none")
        self.model = model
        self.completer = None if isinstance(model, RemoteModel) else _completer(model, tokenizer)
        # llama-cpp-python holds one sequence, so prompts that took turns would each be read anew.
        self.can_batch = not hasattr(model, "create_completion")

    @functools.cached_property
    def language_model(self) -> LanguageModel | None:
        return self.model if self.completer is None else self.completer.language_model(self.model)

    def encode_chat(self, messages: Messages) -> list[int]:
        if self.completer is None:
            return list(self.model.encode_chat(messages))
        return self.completer.encode_chat(self.model, messages)

    def batcher(self) -> Batcher:
        from ..decode._model import Bridge

        assert self.language_model is not None
        return Batcher(Bridge(self.language_model))

    def for_decoder(self, batcher: Batcher | None) -> Any:
        """The model itself, or a view of it that shares its passes with other threads."""
        model = self.language_model
        if batcher is None or model is None:
            return model
        return SimpleNamespace(
            vocabulary=model.vocabulary,
            context_length=getattr(model, "context_length", None),
            _native_model=batcher.join(),
        )


@functools.lru_cache(maxsize=4)
def _connect(url: str, tokenizer: Any) -> RemoteModel:
    from ..decode import RemoteModel

    return RemoteModel(url, tokenizer)


def _completer(model: Any, tokenizer: Any) -> Completer:
    is_llama_cpp = hasattr(model, "create_completion")
    if not is_llama_cpp and not hasattr(model, "generation_config"):
        raise TypeError(
            f"the model must be from transformers or llama-cpp-python, or a URL, not {model!r}"
        )
    known = _COMPLETERS.get(model)
    if is_llama_cpp:
        from ..hosts import llama_cpp

        _COMPLETERS[model] = known or llama_cpp.Completer(model)
    elif known is None or (tokenizer is not None and tokenizer is not known.tokenizer):
        from ..hosts import transformers

        _COMPLETERS[model] = transformers.Completer(model, tokenizer)
    return _COMPLETERS[model]
