"""One call from a prompt to a value, with a transformers or llama-cpp-python model."""

import json
import weakref
from typing import Any, TypeVar, overload

from ._native import Grammar, Matcher, instruction, option_names
from ._schemas import is_type, schema_text
from .errors import ArgumentError, ClosedEarlyError, MaskwrightError
from .hosts._completer import Completer, Messages

T = TypeVar("T")
Prompt = str | Messages

_GRAMMAR_OPTIONS = {"limits", "resources", *(name for name, _ in option_names())}
# Building a vocabulary takes far longer than a short output does.
_COMPLETERS: weakref.WeakKeyDictionary[Any, Completer] = weakref.WeakKeyDictionary()


@overload
def generate(model: Any, prompt: Prompt, output: type[T], **options: Any) -> T: ...
@overload
def generate(model: Any, prompt: Prompt, output: Grammar, **options: Any) -> str: ...
@overload
def generate(model: Any, prompt: Prompt, output: Any, **options: Any) -> Any: ...
def generate(
    model: Any,
    prompt: Prompt,
    output: Any,
    *,
    tokenizer: Any = None,
    max_tokens: int = 512,
    accept_closed: bool = False,
    show_schema: bool = True,
    **options: Any,
) -> Any:
    """Has the model answer the prompt, within `max_tokens`.

    A type gives an instance of it, a function the dict of its arguments, a JSON Schema the parsed
    value and a `Grammar` the text. `prompt` is a user's message or a list of messages. An outline
    of a schema is added to the system message, unless `show_schema` is false.

    An answer that does not fit is closed early, and may have lost or invented data. That raises
    `ClosedEarlyError`, which carries the value, unless `accept_closed` is true.

    The options of `Grammar.json_schema` go to it, and all others to the model's own `generate` or
    `create_chat_completion`.
    """
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    for_grammar = {name: options.pop(name) for name in _GRAMMAR_OPTIONS & options.keys()}
    if isinstance(output, Grammar):
        if for_grammar:
            raise ArgumentError(f"give {', '.join(sorted(for_grammar))} where the grammar is made")
        grammar = output
    else:
        grammar = Grammar.json_schema(output, **for_grammar)
        if show_schema:
            messages = _with_instruction(messages, output, for_grammar)

    completer = _completer(model, tokenizer)
    text, is_closed = _answer(completer, model, messages, grammar, max_tokens, options)
    if accept_closed or not is_closed:
        return _load(output, text)
    error = ClosedEarlyError(
        f"the output reached max_tokens={max_tokens} or the end of the context and was closed "
        "early, so data may be missing or invented; help: raise max_tokens, or pass "
        "accept_closed=True"
    )
    error.text = text
    try:
        error.value = _load(output, text)
    except ValueError as refusal:
        raise error from refusal
    raise error


def _answer(
    completer: Completer,
    model: Any,
    messages: Messages,
    grammar: Grammar,
    max_tokens: int,
    options: dict[str, Any],
) -> tuple[str, bool]:
    """The text, and whether the limit overruled the model.

    The host draws the tokens, so a mask that keeps to the limit would hide what the model wanted.
    The model therefore writes with no such mask first. Only if it is cut off does it write again:
    the same tokens for as long as an ending still fits, and then an ending.
    """
    vocabulary = completer.vocabulary
    Matcher(vocabulary, grammar, max_tokens=max_tokens)  # Refuses a limit that nothing fits in.
    completion = completer.complete(model, messages, grammar, max_tokens, options)
    is_closed = completion.cut_off_after is not None
    if completion.cut_off_after is not None:
        budget = min(completion.cut_off_after, max_tokens)
        kept = Matcher(vocabulary, grammar, max_tokens=budget).validate_tokens(completion.tokens)
        opening = completion.tokens[:kept]
        completion = completer.complete(model, messages, grammar, budget, options, opening)
    if mismatch := grammar.check(completion.text):
        raise MaskwrightError(
            f"the output left the grammar at byte {mismatch.offset}, where {mismatch.expected} was "
            f"expected: {completion.text!r}; help: remove the options that ban tokens or stop early"
        )
    return completion.text.decode(), is_closed


def _with_instruction(messages: Messages, output: Any, options: dict[str, Any]) -> Messages:
    if is_type(output):
        from ._types import described_schema

        output = described_schema(output)
    text = instruction(output if isinstance(output, str) else schema_text(output), options)
    if not messages or messages[0].get("role") not in ("system", "developer"):
        return [{"role": "system", "content": text}, *messages]
    system, *others = messages
    content = system["content"]
    if isinstance(content, str):
        return [{**system, "content": f"{content}\n\n{text}"}, *others]
    return [{**system, "content": [*content, {"type": "text", "text": text}]}, *others]


def _load(output: Any, text: str) -> Any:
    if isinstance(output, Grammar):
        return text
    if not is_type(output):
        return json.loads(text)
    from ._types import adapter

    return adapter(output).validate_json(text)


def _completer(model: Any, tokenizer: Any) -> Completer:
    is_llama_cpp = hasattr(model, "create_completion")
    if not is_llama_cpp and not hasattr(model, "generation_config"):
        raise TypeError(f"the model must be from transformers or llama-cpp-python, not {model!r}")
    known = _COMPLETERS.get(model)
    if is_llama_cpp:
        from .hosts import llama_cpp

        if tokenizer is not None:
            raise ArgumentError("a llama-cpp-python model has its own tokenizer, so pass none")
        _COMPLETERS[model] = known or llama_cpp.Completer(model)
    elif known is None or (tokenizer is not None and tokenizer is not known.tokenizer):
        from .hosts import transformers

        _COMPLETERS[model] = transformers.Completer(model, tokenizer)
    return _COMPLETERS[model]
