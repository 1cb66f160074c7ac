"""One call from a prompt to a value."""

import queue
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, overload

from .._native import Grammar
from ..errors import ArgumentError
from ..hosts._completer import Messages
from .request import Request, Result

__all__ = ["Result", "generate", "stream"]

T = TypeVar("T")
Prompt = str | Messages
Prompts = list[str] | list[Messages] | tuple[Prompt, ...]


@overload
def generate(
    model: Any, prompt: Prompt, output: type[T], *, details: Literal[True], **options: Any
) -> Result[T]: ...
@overload
def generate(
    model: Any, prompt: Prompt, output: type[T], *, details: Literal[False] = ..., **options: Any
) -> T: ...
@overload
def generate(
    model: Any, prompt: Prompts, output: type[T], *, details: Literal[True], **options: Any
) -> list[Result[T]]: ...
@overload
def generate(
    model: Any, prompt: Prompts, output: type[T], *, details: Literal[False] = ..., **options: Any
) -> list[T]: ...
@overload
def generate(
    model: Any, prompt: Prompt, output: Grammar, *, details: Literal[False] = ..., **options: Any
) -> str: ...
@overload
def generate(model: Any, prompt: Prompt | Prompts, output: Any, **options: Any) -> Any: ...
def generate(
    model: Any,
    prompt: Prompt | Prompts,
    output: Any,
    *,
    details: bool = False,
    batch_size: int = 8,
    return_exceptions: bool = False,
    **options: Any,
) -> Any:
    """Has the model answer the prompt.

    `model` is from transformers or llama-cpp-python, or is a `RemoteModel` or a server's URL.
    `prompt` is a user's message or a list of messages. A list of prompts gives a list of answers,
    `batch_size` at a time; with `return_exceptions`, one that fails is its exception.

    A type gives an instance of it, a function the dict of its arguments, a JSON Schema the parsed
    value and a `Grammar` the text. With `details`, that is the `value` of a `Result`.

    Options:
    - `tokenizer`: for transformers, if it is not the model's own; for a URL, as in `RemoteModel`.
    - `max_tokens`, 512: an answer that does not fit is closed early, and may have lost or invented
      data. That raises `ClosedEarlyError`, which carries the value, unless `accept_closed` is true.
    - `show_schema`, true: whether an outline of the schema is added to the system message.
    - `retries`, 3: how often a field that a Pydantic validator rejects is written again.
    - Those of `Grammar.json_schema`.
    - Those of `Decoder`, where `method` is "auto" and `temperature` 0 by default.

    Any other option is for the host's own `generate` or `create_chat_completion`, which then draws
    the tokens under a plain mask.
    """
    request = Request(model, output, options, needs_decoder="details" if details else None)
    is_batch = not isinstance(prompt, str) and not any(isinstance(part, dict) for part in prompt)
    prompts: Sequence[Any] = list(prompt) if is_batch else [prompt]
    if batch_size < 1:
        raise ArgumentError(f"batch_size is {batch_size}, but must be at least 1")

    answers = []
    for result in request.answer_all(prompts, batch_size, return_exceptions):
        if isinstance(result, Result) and not details:
            for note in result.notes:
                warnings.warn(note, stacklevel=2)
            answers.append(result.value)
        else:
            answers.append(result)
    return answers if is_batch else answers[0]


class _AbandonedError(Exception):
    """Stops a decoder whose reader has left."""


@overload
def stream(model: Any, prompt: Prompt, output: type[T], **options: Any) -> Iterator[T]: ...
@overload
def stream(model: Any, prompt: Prompt, output: Any, **options: Any) -> Iterator[Any]: ...
def stream(model: Any, prompt: Prompt, output: Any, **options: Any) -> Iterator[Any]:
    """`generate` for one prompt, but gives the answer so far each time that it grows.

    A partial object has the wanted type. It has not been validated, and a field that is still to
    come is `None`. The last one is the whole, validated answer. If a validator rejects a field, the
    answer goes back to that field.
    """
    request = Request(model, output, options, needs_decoder="stream")
    return _partial_answers(request, prompt)


def _partial_answers(request: Request, prompt: Prompt) -> Iterator[Any]:
    from .partial import partial_value

    events: queue.SimpleQueue[str | Result[Any] | BaseException] = queue.SimpleQueue()
    has_left = threading.Event()

    def on_text(text: str) -> None:
        if has_left.is_set():
            raise _AbandonedError
        events.put(text)

    def work() -> None:
        try:
            events.put(request.answer(prompt, on_text=on_text))
        except BaseException as error:
            events.put(error)

    worker, last = threading.Thread(target=work, name="maskwright.stream", daemon=True), None
    worker.start()
    try:
        while isinstance(event := events.get(), str):
            value = partial_value(request.output, event)
            if value is not None and value != last:
                yield (last := value)
    finally:
        # The model is the caller's again only once the decoder has let go of it.
        has_left.set()
        worker.join()
    if isinstance(event, BaseException):
        raise event
    for note in event.notes:
        warnings.warn(note, stacklevel=2)
    yield event.value
