"""Maskwright as vLLM's structured-output backend.

vLLM has no registry of backends, so `install` takes over its private validation of a request and
its creation of a grammar. That is only done in the releases that it was tested with.
"""

import functools
import json
import os
from collections.abc import Iterable
from typing import Any

import torch
import vllm
from vllm.exceptions import VLLMValidationError
from vllm.logger import init_logger
from vllm.sampling_params import SamplingParams
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import (
    StructuredOutputGrammar,
    StructuredOutputOptions,
)
from vllm.v1.structured_output.request import get_structured_output_key

from .._native import Matcher, Vocabulary
from ..errors import MaskwrightError, UnsupportedError
from ._serving import accept_all, compile_request, fill_or_end

__all__ = ["TESTED_RELEASES", "install"]

TESTED_RELEASES = ("0.32", "0.35")
_NAME = "maskwright"


def install() -> None:
    """Makes Maskwright the backend of every engine that this process goes on to create."""
    release = ".".join(vllm.__version__.split(".")[:2])
    if release not in TESTED_RELEASES:
        raise RuntimeError(
            f"Maskwright's plugin is tested with vLLM {' and '.join(TESTED_RELEASES)}, not "
            f"{vllm.__version__}; install one of those, or unset MASKWRIGHT_VLLM"
        )
    if SamplingParams._validate_structured_outputs is _validate:
        return
    initialise = StructuredOutputManager.__init__

    def initialise_with_backend(manager: Any, vllm_config: Any) -> None:
        initialise(manager, vllm_config)
        if vllm_config.model_config.skip_tokenizer_init:
            return
        config = vllm_config.structured_outputs_config
        backend = _Backend(vllm_config.model_config, config, manager.tokenizer)
        # 0.32 has one backend, and 0.35 a table of them.
        manager.backend, manager.backends = backend, {_NAME: backend}
        init_logger("vllm.maskwright").info("Structured outputs use Maskwright.")

    StructuredOutputManager.__init__ = initialise_with_backend
    StructuredOutputManager._create_grammar = _create_grammar
    SamplingParams._validate_structured_outputs = _validate


class _Backend:
    def __init__(self, model_config: Any, config: Any, tokenizer: Any) -> None:
        self._config = config
        self._context_length = model_config.max_model_len
        self._vocabulary = Vocabulary.from_tokenizer(tokenizer, size=model_config.get_vocab_size())
        self._vocabulary_ending_with = functools.lru_cache(8)(self._vocabulary.with_eos_token_ids)
        # Behind a reasoning parser the grammar starts late, after an unknown share of the tokens.
        self._keeps_budget = os.environ.get("MASKWRIGHT_VLLM_BUDGET") != "0" and (
            config.enable_in_reasoning or not config.reasoning_parser
        )

    def start(self, params: Any, stop_tokens: Iterable[int], prompt_length: int) -> "_Grammar":
        output, config = params.structured_outputs, self._config
        if output.whitespace_pattern is not None:
            raise UnsupportedError(
                "whitespace_pattern is not supported; use disable_any_whitespace"
            )
        is_compact = output.disable_any_whitespace or config.disable_any_whitespace
        is_closed = output.disable_additional_properties or config.disable_additional_properties
        grammar = compile_request(
            *_kind_and_source(output),
            whitespace="compact" if is_compact else "bounded",
            extra_keys="forbid" if is_closed else "schema",
        )
        # vLLM lifts the mask after an end token, so they must be exactly the tokens it stops at.
        vocabulary = self._vocabulary_ending_with(frozenset(stop_tokens))
        room = self._context_length - prompt_length
        budget = min(params.max_tokens or room, room) if self._keeps_budget else None
        return _Grammar(vocabulary, Matcher(vocabulary, grammar, max_tokens=budget))

    def allocate_token_bitmask(self, max_num_seqs: int) -> torch.Tensor:
        return torch.full((max_num_seqs, self._vocabulary.mask_words), -1, dtype=torch.int32)

    def destroy(self) -> None:
        self._vocabulary_ending_with.cache_clear()


def _kind_and_source(output: Any) -> tuple[str, Any]:
    kind, source = get_structured_output_key(output)
    if kind is StructuredOutputOptions.JSON_OBJECT:
        return "json", '{"type": "object"}'
    if kind is StructuredOutputOptions.CHOICE:
        return "choice", tuple(json.loads(source))
    return kind.name.lower(), source


class _Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    def __init__(self, vocabulary: Vocabulary, start: Matcher) -> None:
        self._vocabulary, self._start = vocabulary, start
        self.reset()

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        return accept_all(self._matcher, tokens)

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        trial = self._matcher.fork()
        for count, token in enumerate(tokens):
            if trial.is_finished or not accept_all(trial, (token,)):
                return tokens[:count]
        return tokens

    def rollback(self, num_tokens: int) -> None:
        self._matcher.rollback(num_tokens)

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        fill_or_end(self._matcher, self._vocabulary, bitmask.numpy(), batch_index)

    def is_terminated(self) -> bool:
        return self._matcher.is_finished

    def reset(self) -> None:
        self._matcher = self._start.fork()


def _create_grammar(manager: Any, request: Any, *_backend: Any) -> _Grammar:
    params = request.sampling_params
    backend: _Backend = manager.backends[_NAME]
    return backend.start(params, params.all_stop_token_ids, request.num_prompt_tokens)


# The API server is another process than the engine, with a backend of its own for each model.
_validators: dict[int, tuple[Any, _Backend]] = {}


def _validate(params: Any, model_config: Any, config: Any, tokenizer: Any) -> None:
    """Starts a matcher and drops it, so that a bad request gets a 400 and never reaches a batch."""
    output = params.structured_outputs
    if config is None or output is None:
        return
    if tokenizer is None or model_config.is_diffusion:
        raise VLLMValidationError("Structured outputs need a tokenizer and a left-to-right model.")
    if output.json_object is False:
        raise VLLMValidationError("structured_outputs.json_object must be true if it is given.")
    if id(model_config) not in _validators:
        # Holding the config keeps its id from being reused.
        _validators[id(model_config)] = model_config, _Backend(model_config, config, tokenizer)
    try:
        stop_tokens = [tokenizer.eos_token_id, *params.all_stop_token_ids]
        _validators[id(model_config)][1].start(params, stop_tokens, 0)
    except (MaskwrightError, UnicodeError, RecursionError) as error:
        raise VLLMValidationError(str(error), parameter="structured_outputs") from error
    output._backend = _NAME
