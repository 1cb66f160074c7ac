"""A logits processor for `transformers`."""

import functools
from collections.abc import Sequence
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

import jinja2
import numpy
import torch
import transformers

from .._bitmask import apply_bitmask
from .._native import Grammar, Matcher, Vocabulary
from .._pretrained import as_ids
from ..decode import LanguageModel
from ..errors import ArgumentError, MaskwrightError
from ._completer import Completion, Messages, refuse_options, without_system_message
from ._generation import Generation
from ._prefixes import Node

__all__ = ["LogitsProcessor", "load_vocabulary"]

# Within a call to `model.generate`, what each processor keeps for that call.
_CALL: ContextVar[dict["LogitsProcessor", Generation] | None] = ContextVar("call", default=None)


def _marking_calls(generate: Any) -> Any:
    """Wraps `generate`, which tells a processor nothing of where a generation starts.

    The ids cannot tell it either: a new prompt may be the last one plus a token, and an assistant
    model goes back to such prefixes within one generation.
    """

    @functools.wraps(generate)
    def marked(*arguments: Any, **keywords: Any) -> Any:
        # An assistant's own call belongs to the one around it.
        outer = _CALL.get()
        token = _CALL.set({} if outer is None else outer)
        try:
            return generate(*arguments, **keywords)
        finally:
            _CALL.reset(token)

    return marked


transformers.GenerationMixin.generate = _marking_calls(transformers.GenerationMixin.generate)


def load_vocabulary(model: Any, tokenizer: Any) -> Vocabulary:
    """The tokenizer's vocabulary, as wide as the model's logits and with all of its end tokens."""
    config = model.config.get_text_config(decoder=True)
    sources = (model.config, config, model.generation_config)
    ends = [token for source in sources for token in as_ids(getattr(source, "eos_token_id", None))]
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends, size=config.vocab_size)


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Holds every row of `model.generate` to a grammar.

    A row that is cut off has no end token. Give `max_tokens` the value of `max_new_tokens` to have
    it closed validly instead, at the risk of missing or invented data. The processor can be used
    again, and by several threads at once. `in_place` saves a copy of the scores, but
    `output_logits` then returns masked ones.
    """

    # That mode shows a processor each request's last token alone.
    supports_continuous_batching = False

    def __init__(
        self,
        vocabulary: Vocabulary,
        grammar: Grammar,
        *,
        max_tokens: int | None = None,
        record_mass: bool = False,
        in_place: bool = False,
    ) -> None:
        self._vocabulary = vocabulary
        self._start = Matcher(vocabulary, grammar, max_tokens=max_tokens)
        self._record_mass, self._in_place = record_mass, in_place
        self._opening: Sequence[int] = ()
        self.reset()

    def reset(self) -> None:
        """Starts another generation. Only a decoding loop of your own needs this."""
        self._latest = Generation(self._vocabulary, self._start, self._opening)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        call = _CALL.get()
        if call is not None and self not in call:
            self._latest = call[self] = Generation(self._vocabulary, self._start, self._opening)
        generation = self._latest if call is None else call[self]
        nodes = generation.fill(input_ids.long().numpy(force=True))
        total = scores.float().logsumexp(-1) if self._record_mass else None
        # `generate` returns the tensor that it passed in as the raw logits.
        masked = scores if self._in_place else scores.clone()
        apply_bitmask(masked, generation.bitmask)
        if total is not None:
            masses = masked.float().logsumexp(-1) - total
            for node, mass in zip(nodes, masses.tolist(), strict=True):
                node.log_mass = mass
        return masked

    def matcher(self, sequence: torch.Tensor) -> Matcher | None:
        """The matcher at the end of a row that the last `generate` call returned.

        It is `None` if the row left the grammar, which takes another processor that bans every
        allowed token, or more beams than the grammar has texts.
        """
        matcher = self._path(sequence)[-1].matcher
        return matcher and matcher.fork()

    def text(self, sequence: torch.Tensor) -> bytes:
        """The output in a row, as the grammar saw it: decoding may strip a leading space."""
        ends = self._vocabulary.eos_token_ids
        tokens = takewhile(lambda token: token not in ends, self._output(sequence))
        return b"".join(self._vocabulary.token_bytes(token) or b"" for token in tokens)

    def log_masses(self, sequence: torch.Tensor) -> list[float]:
        """log Z_t for each generated token of a row: the model's mass on the allowed tokens."""
        masses = [node.log_mass for node in self._path(sequence)[:-1]]
        if None in masses:
            raise ArgumentError("no masses were recorded for this sequence; pass record_mass=True")
        return [mass for mass in masses if mass is not None]

    def _output(self, sequence: torch.Tensor) -> list[int]:
        return list(sequence.tolist()[self._latest.tree.prompt_length :])

    def _path(self, sequence: torch.Tensor) -> list[Node]:
        nodes = self._latest.tree.path(numpy.array(sequence.tolist(), dtype=numpy.int64))
        if not nodes:
            raise ArgumentError("the sequence does not start with a prompt of the last generation")
        return nodes


class Completer:
    """Runs `maskwright.generate` on one model."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        if tokenizer is None:
            tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
        self.tokenizer, self.vocabulary = tokenizer, load_vocabulary(model, tokenizer)

    def language_model(self, model: Any) -> LanguageModel | None:
        from ..decode.transformers import TransformersModel

        if model.config.is_encoder_decoder or model.training:
            return None
        adapted = TransformersModel(model, self.vocabulary)
        # The host's loop keeps a recurrent state, where a decoder would read everything again.
        return adapted if adapted._caches else None

    def encode_chat(self, model: Any, messages: Messages) -> list[int]:
        return list(self._encode(messages)["input_ids"][0].tolist())

    def complete(
        self,
        model: Any,
        messages: Messages,
        grammar: Grammar,
        max_tokens: int,
        options: dict[str, Any],
        opening: list[int] | None = None,
    ) -> Completion:
        refuse_options(options, ("max_new_tokens", "max_length", "eos_token_id"))
        if (options.get("num_return_sequences") or 1) > 1:
            refuse_options(options, ("num_return_sequences",))
        budget = None if opening is None else max_tokens
        processor = LogitsProcessor(self.vocabulary, grammar, max_tokens=budget)
        processor._opening = opening or ()
        options = dict(options)
        processors = [*(options.pop("logits_processor", None) or ()), processor]
        sequences = model.generate(
            **self._encode(messages).to(model.device),
            max_new_tokens=max_tokens,
            eos_token_id=self.vocabulary.eos_token_ids,
            logits_processor=transformers.LogitsProcessorList(processors),
            **options,
        )
        row = getattr(sequences, "sequences", sequences)[0]
        text, tokens, end = processor.text(row), processor._output(row), processor.matcher(row)
        is_cut_off = end is not None and not end.is_finished
        if is_cut_off and len(tokens) < max_tokens:
            raise MaskwrightError(
                f"the output was stopped before its end: {text!r}; help: remove the options that "
                "stop early"
            )
        return Completion(text, tokens, max_tokens if is_cut_off else None)

    def _encode(self, messages: Messages) -> Any:
        if self.tokenizer.chat_template is None:
            text = "\n\n".join(message["content"] for message in messages)
            return self.tokenizer(text, return_tensors="pt")
        try:
            return self.tokenizer.apply_chat_template(
                messages,
                add_generation_prompt=True,
                return_dict=True,
                return_tensors="pt",
                # The grammar leaves no room for a thought, so a model that thinks must be told.
                enable_thinking=False,
            )
        except jinja2.TemplateError:
            if len(messages) < 2 or messages[0].get("role") != "system":
                raise
            return self._encode(without_system_message(messages))
