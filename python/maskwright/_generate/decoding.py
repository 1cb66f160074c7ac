"""Writes an answer with a `Decoder`, and goes back to a field that a validator rejects.

The model is told what was wrong, and goes on from the start of that field. If it writes a rejected
value again all the same, it is made to start the next likeliest one.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pydantic

from .._native import AFTER_DRAFT, Batcher, Grammar
from ..decode import Decoder, Field, Output
from ..errors import ArgumentError
from .chat import Chat, Draft
from .models import Runner

_SAMPLERS = ("exact", "asap", "smc")


class _ChatDecoder(Decoder):
    """A decoder that knows the chat behind its prompt."""

    def __init__(
        self, runner: Runner, model: Any, grammar: Grammar, chat: Chat, options: dict[str, Any]
    ) -> None:
        self._runner, self._chat = runner, chat
        messages = chat.instructed()

        def after_draft(draft: str) -> list[int]:
            request = {"role": "user", "content": AFTER_DRAFT}
            return runner.encode_chat([*messages, {"role": "assistant", "content": draft}, request])

        prompt = runner.encode_chat(messages)
        super().__init__(model, grammar, prompt, draft_context=after_draft, **options)

    def _asked(self) -> object:
        chat, encode = self._chat, self._runner.encode_chat
        asked = SimpleNamespace(messages=chat.messages, schema=chat.schema, encode=encode)
        return asked if chat.is_plain() else None


class Writer:
    """Writes the answer to one prompt."""

    def __init__(
        self,
        runner: Runner,
        batcher: Batcher | None,
        grammar: Grammar,
        options: dict[str, Any],
        on_text: Callable[[str], None] | None,
    ) -> None:
        if options.get("budget") is False or options.get("trace") or options.get("token_healing"):
            raise ArgumentError("for budget=False, trace or token_healing, use a `Decoder`")
        samples = options.get("method") in _SAMPLERS or any(
            options.get(name) is not None for name in ("seed", "top_k", "top_p", "min_p")
        )
        defaults = {"method": "auto", "temperature": float(samples)}
        given = {name: value for name, value in options.items() if value is not None}
        if "logit_bias" in given:
            given["logit_bias"] = {int(token): bias for token, bias in given["logit_bias"].items()}
        self._options = defaults | given
        self._runner, self._model = runner, runner.for_decoder(batcher)
        self._grammar, self._on_text = grammar, on_text

    def write(self, chat: Chat, load: Callable[[str], Any], retries: int) -> Draft:
        """`load` validates a text. Its last error is raised if the retries run out."""
        output = self._sample(self._decoder(chat))
        draft = Draft(output.text, output.finish != "end", notes=output.notes)
        draft.confidences = {each.pointer: each.confidence for each in output.fields}
        tried: dict[str, list[Any]] = {}
        while not draft.is_closed:
            try:
                draft.value = load(output.text)
                break
            except pydantic.ValidationError as error:
                can_retry = draft.retries < retries and self._options["method"] in ("auto", "mask")
                blamed = _blame(error, output, draft.confidences) if can_retry else None
                if blamed is None:
                    raise
                rejected, reason = blamed
                value = _value_at(output.text, rejected.pointer)
                name = rejected.pointer[1:] or "The answer"
                chat = chat.with_remark(f"{name} cannot be {json.dumps(value)}: {reason}")
                values = tried.setdefault(rejected.pointer, [])
                values.append(value)
                again = self._write_again(self._decoder(chat), output, rejected, values)
                if again is None:
                    raise
            output, probability = again
            kept = {
                each.pointer for each in output.fields if each.tokens.stop <= rejected.tokens.start
            }
            draft.confidences = {
                each.pointer: draft.confidences[each.pointer]
                if each.pointer in kept
                else each.confidence * (probability if each.pointer == rejected.pointer else 1)
                for each in output.fields
            }
            draft.text, draft.is_closed = output.text, output.finish != "end"
            draft.notes, draft.retries = [*draft.notes, *output.notes], draft.retries + 1
        return draft

    def _write_again(
        self, decoder: Decoder, output: Output, rejected: Field, values: list[Any]
    ) -> tuple[Output, float] | None:
        """An output with none of `values` there, and the probability of what was forced on it."""

        def repeated(output: Output) -> Field | None:
            same = (each for each in output.fields if each.pointer == rejected.pointer)
            return next((it for it in same if _value_at(output.text, it.pointer) in values), None)

        again = self._sample(decoder, output.tokens[: rejected.tokens.start])
        if (repeat := repeated(again)) is None:
            return again, 1.0
        runners_up = decoder._native.runners_up(
            again.tokens, repeat.tokens.start, repeat.tokens.stop
        )
        # Each of the other rejected values may be among the runners-up.
        for tokens, probability in runners_up[: len(values) + 1]:
            if repeated(other := self._sample(decoder, tokens)) is None:
                return other, probability
        return None

    def _decoder(self, chat: Chat) -> Decoder:
        return _ChatDecoder(self._runner, self._model, self._grammar, chat, self._options)

    def _sample(self, decoder: Decoder, start: list[int] | None = None) -> Output:
        if start is not None:
            decoder._native.set_output_prefix(start)
        pieces: list[str] = []

        def listen(piece: str) -> None:
            pieces.append(piece)
            if self._on_text is not None:
                self._on_text("".join(pieces))

        return decoder.sample(listen if self._on_text else None)


def _blame(
    error: pydantic.ValidationError, output: Output, confidences: dict[str, float]
) -> tuple[Field, str] | None:
    """The earliest field that an error is about, and the reason.

    A validator of a whole object or list names no field, so the least sure one in it is taken.
    """
    blamed = []
    for detail in error.errors():
        pointer, value = "", json.loads(output.text)
        for step in detail["loc"]:
            # A union adds the name of its member, which is no step into the data.
            is_item = isinstance(value, list) and isinstance(step, int)
            if is_item or (isinstance(value, dict) and step in value):
                pointer += "/" + str(step).replace("~", "~0").replace("/", "~1")
                value = value[step]
        inside = [each for each in output.fields if f"{each.pointer}/".startswith(f"{pointer}/")]
        if inside:
            least_sure = min(inside, key=lambda each: confidences[each.pointer])
            blamed.append((least_sure, detail["msg"].removeprefix("Value error, ")))
    return min(blamed, key=lambda pair: pair[0].tokens.start, default=None)


def _value_at(text: str, pointer: str) -> Any:
    value = json.loads(text)
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        value = value[int(key) if isinstance(value, list) else key]
    return value
