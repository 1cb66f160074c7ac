"""A logits processor for llama-cpp-python."""

from typing import Any

import numpy

from .._bitmask import apply_bitmask
from .._native import Grammar, Vocabulary
from ._processor import Processor
from ._rows import allow_only

__all__ = ["LogitsProcessor"]


class LogitsProcessor(Processor):
    """Holds a completion to a grammar.

    Give `max_tokens` the completion's own, and the output finishes within it. The processor can be
    used again.
    """

    _host_function = "Llama.generate"

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        generation = self._generation()
        try:
            generation.fill(numpy.asarray(input_ids, dtype=numpy.int64)[None])
        except BaseException:
            # The host prints an exception and samples anyway, so leave it nothing but an end token.
            allow_only(generation.bitmask, 0, self._vocabulary.eos_token_ids)
            raise
        finally:
            apply_bitmask(scores, generation.bitmask)
        return scores


class Completer:
    """What `maskwright.generate` keeps for one model. It holds no reference to the model."""

    def __init__(self, model: Any) -> None:
        self._vocabulary = Vocabulary.from_tokenizer(model)

    def __call__(
        self, model: Any, messages: Any, grammar: Grammar, max_tokens: int, options: dict[str, Any]
    ) -> bytes:
        processor = LogitsProcessor(self._vocabulary, grammar, max_tokens=max_tokens)
        processors = [*options.pop("logits_processor", ()), processor]
        reply = model.create_chat_completion(
            messages, max_tokens=max_tokens, logits_processor=processors, **options
        )
        text: str = reply["choices"][0]["message"]["content"]
        return text.encode()
