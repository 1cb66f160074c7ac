"""Maskwright as vLLM's structured-output backend.

vLLM has no registry of backends, so `install` takes over its private validation of a request and
its creation of a grammar. It first checks that both still have a shape that it knows.
"""

import dataclasses
import inspect
import json
import os
from collections.abc import Callable, Iterable, Sized
from typing import Any

import torch
import vllm
from vllm.exceptions import VLLMValidationError
from vllm.logger import init_logger
from vllm.sampling_params import SamplingParams
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar
from vllm.v1.structured_output.request import get_structured_output_key

from .._native import Matcher
from ..errors import ArgumentError, BudgetError, MaskwrightError, UnsupportedError
from ._serving import (
    LIMITS,
    RequestMatcher,
    check_options,
    compile_request,
    load_vocabulary,
    operator_options,
)

__all__ = ["install"]

_NAME = "maskwright"
_KINDS = ("json", "json_object", "regex", "choice", "grammar", "structural_tag")
_SWITCHES = {
    "disable_any_whitespace": ("whitespace", "compact"),
    "disable_additional_properties": ("extra_keys", "forbid"),
}


def install() -> None:
    """Makes Maskwright the backend of every engine that this process goes on to create."""
    if getattr(SamplingParams, "_validate_structured_outputs", None) is _validate:
        return
    if differences := _differences(
        SamplingParams, StructuredOutputManager, StructuredOutputGrammar
    ):
        raise RuntimeError(
            f"Maskwright's plugin does not fit vLLM {vllm.__version__}: {'; '.join(differences)}. "
            "Upgrade Maskwright, or unset MASKWRIGHT_VLLM."
        )
    operator_options()  # A mistake in them stops the server now, not at its first request.
    initialise = StructuredOutputManager.__init__

    def initialise_with_backend(manager: Any, vllm_config: Any, *more: Any, **named: Any) -> None:
        initialise(manager, vllm_config, *more, **named)
        if vllm_config.model_config.skip_tokenizer_init:
            return
        config = vllm_config.structured_outputs_config
        backend = _Backend(vllm_config.model_config, config, manager.tokenizer)
        backend.draft_length = getattr(vllm_config.speculative_config, "num_speculative_tokens", 0)
        # 0.32 has one backend, and later releases a table of them.
        manager.backend, manager.backends = backend, {_NAME: backend}
        init_logger("vllm.maskwright").info("Structured outputs use Maskwright.")

    def create_grammar(manager: Any, request: Any, *_backend: Any) -> _Grammar:
        params, backend = request.sampling_params, manager.backends[_NAME]
        start = backend.prepare(params, params.all_stop_token_ids)
        budget = backend.budget(params, request.num_prompt_tokens)
        if budget is not None and backend.waits_for_reasoning:
            return _LateGrammar(start, budget, request.output_token_ids, backend.draft_length)
        return _Grammar(start(budget))

    StructuredOutputManager.__init__ = initialise_with_backend
    StructuredOutputManager._create_grammar = create_grammar
    SamplingParams._validate_structured_outputs = _validate


def _differences(params: type, manager: type, grammar: Any) -> list[str]:
    """How the parts of vLLM that are replaced or implemented here differ from those known."""

    def parameters(owner: type, name: str) -> list[str] | None:
        function = getattr(owner, name, None)
        if function is None:
            return None
        return [name for name in inspect.signature(function).parameters if name != "self"]

    validation = ["model_config", "structured_outputs_config", "tokenizer"]
    known: list[tuple[type, str, list[Any]]] = [
        (params, "_validate_structured_outputs", [validation]),
        (manager, "_create_grammar", [["request"], ["request", "backend"]]),
        *((grammar, name, [parameters(_Grammar, name)]) for name in grammar.__abstractmethods__),
    ]
    differences = []
    for owner, name, shapes in known:
        found = parameters(owner, name)
        if found is None:
            differences.append(f"{owner.__name__}.{name} is gone")
        elif found not in shapes or (owner is grammar and name not in vars(_Grammar)):
            differences.append(f"{owner.__name__}.{name}({', '.join(found)}) is new to it")
    return differences


class _Backend:
    draft_length = 0

    def __init__(self, model_config: Any, config: Any, tokenizer: Any) -> None:
        self._options = operator_options() | _switched(config)
        self._context_length = model_config.max_model_len
        size = model_config.get_vocab_size()
        self._vocabulary = load_vocabulary(tokenizer, self._options, size=size)
        self._accepts_closed = os.environ.get("MASKWRIGHT_VLLM_BUDGET", "0") not in ("", "0")
        self.waits_for_reasoning = bool(config.reasoning_parser) and not config.enable_in_reasoning

    def prepare(self, params: Any, stop_tokens: Iterable[int]) -> Callable[[int | None], Matcher]:
        """Compiles a request. The result starts a matcher, given its budget."""
        output = params.structured_outputs
        options = self._options | _switched(output) | _request_options(params)
        options.pop("accept_closed", None)
        grammar = compile_request(*_kind_and_source(output), **options)
        # vLLM lifts the mask after an end token, so they must be exactly the tokens it stops at.
        ends = list(stop_tokens)
        return lambda budget: Matcher(
            self._vocabulary, grammar, max_tokens=budget, eos_token_ids=ends
        )

    def budget(self, params: Any, prompt_length: int) -> int | None:
        """None unless it was asked for: vLLM has no way to say that an output was closed early."""
        if not _request_options(params).get("accept_closed", self._accepts_closed):
            return None
        room: int = self._context_length - prompt_length
        # A matcher counts the end token, but vLLM stops at its limit without one.
        return min(params.max_tokens or room, room) + 1

    def allocate_token_bitmask(self, max_num_seqs: int) -> torch.Tensor:
        return torch.full((max_num_seqs, self._vocabulary.mask_words), -1, dtype=torch.int32)

    def destroy(self) -> None:
        compile_request.cache_clear()


def _switched(settings: Any) -> dict[str, Any]:
    """vLLM's own switches, on the server or in a request, as our options."""
    return dict(option for name, option in _SWITCHES.items() if getattr(settings, name, False))


def _request_options(params: Any) -> dict[str, Any]:
    """The `vllm_xargs` whose names start with `maskwright_`."""
    options = {}
    for key, value in (params.extra_args or {}).items():
        name = key.removeprefix(f"{_NAME}_")
        if name == key:
            continue
        if name in LIMITS:
            raise ArgumentError(f"only the operator can set the limit `{name}`")
        # vLLM turns a Boolean into a number.
        if name in ("accept_closed", "assert_formats", "lenient"):
            if value not in (0, 1, "false", "true"):
                raise ArgumentError(f"{key} is {value!r}; it must be true or false")
            value = value in (1, "true")
        options[name] = value
    check_options({name: options[name] for name in options if name != "accept_closed"})
    return options


def _kind_and_source(output: Any) -> tuple[str, Any]:
    # This also catches a field of a later release, which must not be ignored.
    for field in dataclasses.fields(output):
        is_known = field.name in (*_KINDS, *_SWITCHES) or field.name.startswith("_")
        if not is_known and getattr(output, field.name) != field.default:
            raise UnsupportedError(f"structured_outputs.{field.name} is not supported")
    option, source = get_structured_output_key(output)
    kind = option.name.lower()
    if kind == "json_object":
        return "json", '{"type": "object"}'
    return kind, tuple(json.loads(source)) if kind == "choice" else source


class _Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    def __init__(self, start: Matcher) -> None:
        self._start = start
        self._output = RequestMatcher(start)

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        return self._output.accept_all(tokens)

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self._output.count_valid(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self._output.rollback(num_tokens)

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        self._output.fill(bitmask.numpy(), batch_index)

    def is_terminated(self) -> bool:
        return self._output.matcher.is_finished

    def reset(self) -> None:
        self._output = RequestMatcher(self._start)


class _LateGrammar(_Grammar):
    """Starts after the reasoning, with the budget that this has left."""

    def __init__(
        self, start: Callable[[int | None], Matcher], budget: int, written: Sized, draft_length: int
    ) -> None:
        super().__init__(start(None))
        self._start_with, self._budget, self._written = start, budget, written
        self._draft_length = draft_length
        self._started_at: int | None = None

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        self._start_unless_recent(0)
        super().fill_bitmask(bitmask, batch_index)

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        # The tokens of this step have been written by now, and must meet the matcher that masked
        # them. There is none if they ended the reasoning themselves, as a tool call can.
        self._start_unless_recent(self._draft_length + 1)
        return super().accept_tokens(request_id, tokens)

    def _start_unless_recent(self, tokens_ago: int) -> None:
        written = len(self._written)
        is_recent = self._started_at is not None and written - self._started_at <= tokens_ago
        if self._output.accepted or is_recent:
            return
        self._started_at = written
        # The reasoning may end anywhere in a draft, which is not written yet.
        left = self._budget - written - self._draft_length
        try:
            self._output = RequestMatcher(self._start_with(max(left, 0)))
        except BudgetError:
            self.reset()  # No answer fits, so vLLM will cut it off and say so.


# The API server is another process than the engine, with a backend of its own for each model.
_validators: dict[int, tuple[Any, _Backend]] = {}


def _validate(self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
    """Starts a matcher and drops it, so that a bad request gets a 400 and never reaches a batch."""
    params, config, output = self, structured_outputs_config, self.structured_outputs
    if config is None or output is None:
        return
    if tokenizer is None or model_config.is_diffusion:
        raise VLLMValidationError("Structured outputs need a tokenizer and a left-to-right model.")
    if output.json_object is False:
        raise VLLMValidationError("structured_outputs.json_object must be true if it is given.")
    if id(model_config) not in _validators:
        # Holding the config keeps its id from being reused.
        _validators[id(model_config)] = model_config, _Backend(model_config, config, tokenizer)
    backend = _validators[id(model_config)][1]
    try:
        start = backend.prepare(params, [tokenizer.eos_token_id, *params.all_stop_token_ids])
        start(backend.budget(params, 0))
    except (MaskwrightError, UnicodeError, RecursionError) as error:
        raise VLLMValidationError(str(error), parameter="structured_outputs") from error
    output._backend = _NAME
