"""One call from a prompt to a value, with a transformers or llama-cpp-python model."""

import json
import weakref
from typing import Any, TypeVar, overload

from ._native import Grammar
from ._schemas import is_type
from .errors import MaskwrightError

T = TypeVar("T")
Prompt = str | list[dict[str, Any]]

# Building a vocabulary takes far longer than a short output does.
_COMPLETERS: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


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
    show_schema: bool = True,
    **options: Any,
) -> Any:
    """Has the model answer the prompt, within `max_tokens`.

    A type gives an instance of it, a function the dict of its arguments, a JSON Schema the parsed
    value and a `Grammar` the text. `prompt` is a user's message or a list of messages. A schema is
    appended to the last one, unless `show_schema` is false. Other options go to the model's own
    `generate` or `create_chat_completion`.
    """
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
    grammar = output if isinstance(output, Grammar) else Grammar.json_schema(output)
    adapter = None
    if is_type(output):
        from . import _types

        adapter = _types.adapter(output)
    if show_schema and grammar is not output:
        schema = output if adapter is None else adapter.json_schema()
        shown = schema if isinstance(schema, str) else json.dumps(schema, ensure_ascii=False)
        content = f"{messages[-1]['content']}\n\nAnswer in JSON that follows this schema:\n{shown}"
        messages[-1] = {**messages[-1], "content": content}

    text = _completer(model, tokenizer)(model, messages, grammar, max_tokens, options)
    if mismatch := grammar.check(text):
        raise MaskwrightError(
            f"the output left the grammar at byte {mismatch.offset}, where {mismatch.expected} was "
            f"expected: {text!r}; help: remove the options that ban tokens or stop early"
        )
    if grammar is output:
        return text.decode()
    return json.loads(text) if adapter is None else adapter.validate_json(text)


def _completer(model: Any, tokenizer: Any) -> Any:
    is_llama_cpp = hasattr(model, "create_completion")
    if not is_llama_cpp and not hasattr(model, "generation_config"):
        raise TypeError(f"the model must be from transformers or llama-cpp-python, not {model!r}")
    known = _COMPLETERS.get(model)
    if is_llama_cpp:
        from .hosts import llama_cpp

        _COMPLETERS[model] = known or llama_cpp.Completer(model)
    elif known is None or (tokenizer is not None and tokenizer is not known.tokenizer):
        from .hosts import transformers

        _COMPLETERS[model] = transformers.Completer(model, tokenizer)
    return _COMPLETERS[model]
