"""Sorts `generate`'s options to whoever can honour them, and answers prompts under those."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .._native import Batcher, Grammar, option_names
from .._schemas import is_type, schema_text
from ..errors import ArgumentError, ClosedEarlyError
from ..hosts._completer import Messages
from .chat import NOT_LOADED, Chat
from .models import Runner

T = TypeVar("T")

_GRAMMAR_OPTIONS = {"limits", "resources", *(name for name, _ in option_names())}
_RETRIES = 3


@dataclass(frozen=True, kw_only=True)
class Result(Generic[T]):
    """An answer, and how far to trust it. Fields are named by JSON pointers, such as `/total`."""

    value: T
    text: str
    confidences: dict[str, float] = field(default_factory=dict)
    """The model's probability for each value, among all that were allowed there."""
    quotes: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The start and the end of each `Quote` in its source."""
    retries: int = 0
    """How often a field was written again, because a validator rejected it."""
    is_closed: bool = False
    """Whether it was closed early, which `accept_closed` allows."""
    notes: list[str] = field(default_factory=list)
    """What else was done to it, such as cutting a loop. Without `details` these are warnings."""


class Request:
    """All that `generate` is given, but for the prompts."""

    def __init__(
        self, model: Any, output: Any, options: dict[str, Any], needs_decoder: str | None
    ) -> None:
        """`needs_decoder` names something that was asked for, and that a host's loop cannot do."""
        from ..decode import DecodeOptions

        self.output, options = output, dict(options)
        self._runner = Runner(model, options.pop("tokenizer", None))
        self._max_tokens: int = options.pop("max_tokens", 512)
        self._accepts_closed: bool = options.pop("accept_closed", False)
        shows_schema, retries = options.pop("show_schema", True), options.pop("retries", None)
        self._retries: int = _RETRIES if retries is None else retries
        self._for_grammar = {name: options.pop(name) for name in _GRAMMAR_OPTIONS & options.keys()}
        self._schema: str | None = None
        self._shown: str | None = None
        if not isinstance(output, Grammar):
            is_text = isinstance(output, str)
            self._schema = output if is_text else schema_text(output, self._for_grammar)
            self._shown = _described(output) if shows_schema else None
        elif self._for_grammar:
            raise ArgumentError(f"give {_listed(self._for_grammar)} where the grammar is made")

        self._options = options
        for_host = options.keys() - {*DecodeOptions.__annotations__, "seed"}
        self._uses_host = bool(for_host) or self._runner.language_model is None
        if not self._uses_host:
            return
        wanted = [needs_decoder, "method" in options and "method", retries and "retries"]
        cause = f"with {_listed(for_host)}" if for_host else "for this kind of model"
        if self._runner.completer is None:
            raise ArgumentError(f"`generate` has no option {_listed(for_host)} for a server")
        if any(wanted):
            raise ArgumentError(
                f"{cause} the host's own loop draws the tokens, and that cannot honour "
                f"{_listed(filter(None, wanted))}"
            )

    def answer_all(
        self, prompts: Sequence[Any], batch_size: int, return_exceptions: bool
    ) -> list[Result[Any] | Exception]:
        """Each prompt is decoded on a thread of its own, and their passes are merged."""
        from concurrent.futures import ThreadPoolExecutor

        def attempt(prompt: Any, batcher: Batcher | None = None) -> Result[Any] | Exception:
            try:
                return self.answer(prompt, batcher=batcher)
            except Exception as error:
                if return_exceptions:
                    return error
                raise

        if self._uses_host or not self._runner.can_batch or min(len(prompts), batch_size) < 2:
            return [attempt(prompt) for prompt in prompts]
        batcher, pool = self._runner.batcher(), ThreadPoolExecutor(batch_size)
        try:
            return list(pool.map(attempt, prompts, [batcher] * len(prompts)))
        finally:
            batcher.cancel()
            pool.shutdown(cancel_futures=True)

    def answer(
        self,
        prompt: str | Messages,
        *,
        batcher: Batcher | None = None,
        on_text: Callable[[str], None] | None = None,
    ) -> Result[Any]:
        """`on_text` gets the whole text so far, each time that it changes."""
        from . import decoding, host

        chat = Chat.of(prompt, self._shown, self._for_grammar)
        grammar = self.output
        if self._schema is not None:
            options: Any = {"quote_source": chat.user_text(), **self._for_grammar}
            grammar = Grammar.json_schema(self._schema, **options)
        if self._uses_host:
            draft = host.write(self._runner, chat, grammar, self._max_tokens, self._options)
        else:
            options = {**self._options, "max_tokens": self._max_tokens}
            writer = decoding.Writer(self._runner, batcher, grammar, options, on_text)
            draft = writer.write(chat, self._load, self._retries)
        if draft.is_closed and not self._accepts_closed:
            self._refuse_closed(draft.text)
        return Result(
            value=self._load(draft.text) if draft.value is NOT_LOADED else draft.value,
            text=draft.text,
            confidences=draft.confidences,
            quotes=grammar.quotes(draft.text),
            retries=draft.retries,
            is_closed=draft.is_closed,
            notes=draft.notes,
        )

    def _refuse_closed(self, text: str) -> None:
        error = ClosedEarlyError(
            f"the output reached max_tokens={self._max_tokens} or the end of the context and was "
            "closed early, so data may be missing or invented; help: raise max_tokens, or pass "
            "accept_closed=True"
        )
        error.text = text
        try:
            error.value = self._load(text)
        except ValueError as refusal:
            raise error from refusal
        raise error

    def _load(self, text: str) -> Any:
        if isinstance(self.output, Grammar):
            return text
        if not is_type(self.output):
            return json.loads(text)
        from .._types import adapter

        return adapter(self.output).validate_json(text)


def _described(output: Any) -> str:
    """The text of the schema that the model is told of."""
    if is_type(output):
        from .._types import described_schema

        output = described_schema(output)
    return output if isinstance(output, str) else schema_text(output)


def _listed(names: Any) -> str:
    return ", ".join(sorted(names))
