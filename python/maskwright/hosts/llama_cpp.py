"""A logits processor for llama-cpp-python."""

from collections.abc import Sequence
from typing import Any

import numpy

from .._bitmask import apply_bitmask
from .._native import Grammar, Matcher, Vocabulary
from ..decode import LanguageModel
from ..errors import ArgumentError
from ._completer import Completion, Messages, refuse_options, without_system_message
from ._generation import Generation
from ._rows import allow_only

__all__ = ["LogitsProcessor"]

_TEMPLATE = "tokenizer.chat_template"


class LogitsProcessor:
    """Holds completions to a grammar, one after another.

    A completion that is cut off has the finish reason "length". Give `max_tokens` the completion's
    own to have it closed validly instead, at the risk of missing or invented data.
    """

    def __init__(
        self, vocabulary: Vocabulary, grammar: Grammar, *, max_tokens: int | None = None
    ) -> None:
        self._vocabulary = vocabulary
        self._start = Matcher(vocabulary, grammar, max_tokens=max_tokens)
        self._opening: Sequence[int] = ()
        self._failure: BaseException | None = None
        self._tokens: list[int] = []
        self.reset()

    def reset(self) -> None:
        """Makes the next call the start of an output, even if it could continue the last one."""
        self._generation = Generation(self._vocabulary, self._start, self._opening)
        self._tokens = []

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        row = numpy.asarray(input_ids, dtype=numpy.int64)
        try:
            # The host adds one allowed token between calls, and makes none after an end token.
            if self._generation.tree.is_next_step(row):
                self._tokens.append(row.item(-1))
            else:
                self.reset()
            self._generation.fill(row[None])
        except BaseException as failure:
            # The host prints an exception and samples anyway, so leave it nothing but an end token.
            allow_only(self._generation.bitmask, 0, self._vocabulary.eos_token_ids)
            self._failure = failure
            raise
        finally:
            apply_bitmask(scores, self._generation.bitmask)
        return scores


class Completer:
    """Runs `maskwright.generate` on one model."""

    def __init__(self, model: Any) -> None:
        self.vocabulary, self.tokenizer = Vocabulary.from_tokenizer(model), None

    def language_model(self, model: Any) -> LanguageModel | None:
        from llama_cpp.llama_chat_format import guess_chat_format_from_gguf_metadata

        from ..decode.llama_cpp import LlamaCppModel

        # Any other format is the user's own choice, which only the host can write.
        own = ("chat_template.default", guess_chat_format_from_gguf_metadata(model.metadata))
        is_plain = model.chat_handler is None and model.draft_model is None
        if not is_plain or model.chat_format not in own or _TEMPLATE not in model.metadata:
            return None
        return LlamaCppModel(model, self.vocabulary)

    def encode_chat(self, model: Any, messages: Messages) -> list[int]:
        from llama_cpp.llama_chat_format import Jinja2ChatFormatter

        end, start = (
            model.detokenize([token], special=True).decode() if token >= 0 else ""
            for token in (model.token_eos(), model.token_bos())
        )
        try:
            text = Jinja2ChatFormatter(model.metadata[_TEMPLATE], end, start)(messages=messages)
        except ValueError:
            if len(messages) < 2 or messages[0].get("role") != "system":
                raise
            return self.encode_chat(model, without_system_message(messages))
        return list(model.tokenize(text.prompt.encode(), add_bos=False, special=True))

    def complete(
        self,
        model: Any,
        messages: Messages,
        grammar: Grammar,
        max_tokens: int,
        options: dict[str, Any],
        opening: list[int] | None = None,
    ) -> Completion:
        refuse_options(options, ("stream", "grammar", "response_format", "tools", "functions"))
        if model.draft_model is not None:
            raise ArgumentError(
                "with a draft_model, the host shows tokens that it has not accepted"
            )
        budget = None if opening is None else max_tokens
        processor = LogitsProcessor(self.vocabulary, grammar, max_tokens=budget)
        processor._opening = opening or ()
        options = dict(options)
        processors = [*(options.pop("logits_processor", None) or ()), processor]
        # Given `logit_bias`, the host would drop every processor.
        if biases := options.pop("logit_bias", None):
            processors.insert(0, _biased(biases))

        def ask(messages: Messages) -> Any:
            return model.create_chat_completion(
                messages, max_tokens=max_tokens, logits_processor=processors, **options
            )

        try:
            (choice,) = ask(messages)["choices"]
        except ValueError:
            # That is how a chat template refuses a system message, before any token is drawn.
            if processor._tokens or len(messages) < 2 or messages[0].get("role") != "system":
                raise
            (choice,) = ask(without_system_message(messages))["choices"]
        if processor._failure is not None:
            raise processor._failure
        tokens, is_cut_off = processor._tokens, choice["finish_reason"] == "length"
        text = choice["message"]["content"].encode()
        return Completion(text, tokens, len(tokens) + 1 if is_cut_off else None)


def _biased(biases: dict[Any, float]) -> Any:
    def add_biases(_input_ids: Any, scores: Any) -> Any:
        for token, bias in biases.items():
            scores[int(token)] += bias
        return scores

    return add_biases
