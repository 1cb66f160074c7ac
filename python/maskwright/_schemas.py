"""Turns what users pass as a schema into JSON text."""

import json
import reprlib
import typing
from typing import Any

from .errors import InvalidGrammarError, LimitError

_MOST_REPEATED_BYTES = 16 << 20


class Quote:
    """In `Annotated[str, Quote]`, holds a string to a verbatim span of a source.

    For `generate` that is the user's messages. For a `Grammar`, give it as `quote_source`.
    """

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        return {**handler(core_schema), "x-quote": True}


def is_type(schema: Any) -> bool:
    """Whether this is a class, a function or an annotation such as `list[int] | None`."""
    return callable(schema) or typing.get_origin(schema) is not None or hasattr(schema, "__value__")


def json_schema(kind: Any, *, lenient: bool = False, extra_keys: str = "forbid") -> dict[str, Any]:
    """The JSON Schema that `Grammar.json_schema` enforces for a Python type or function.

    It is narrower than Pydantic's own, so that whatever follows it loads. Give it to the command
    or to a server, and they enforce the same grammar.
    """
    from ._types import loadable_schema

    if not is_type(kind):
        raise TypeError(f"{reprlib.repr(kind)} is not a type or a function")
    return loadable_schema(kind, lenient=lenient, is_closed=extra_keys == "forbid")


def schema_text(schema: Any, options: dict[str, Any] | None = None) -> str:
    """The JSON text of a dict, a bool or a type, for a grammar with these options."""
    if is_type(schema):
        given = options or {}
        lenient, extra_keys = given.get("lenient") in (True, "true"), given.get("extra_keys")
        schema = json_schema(schema, lenient=lenient, extra_keys=extra_keys or "forbid")
    if not isinstance(schema, dict | bool):
        shown = reprlib.repr(schema)
        raise TypeError(f"a schema is JSON text, a dict, a bool or a type, not {shown}")
    try:
        _check_repeats(schema)
        return json.dumps(schema, allow_nan=False)
    except RecursionError:
        raise LimitError("the schema is nested too deeply") from None
    except LimitError:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidGrammarError(f"the schema is not JSON: {error}") from None


def _check_repeats(schema: Any) -> None:
    """Refuses a small value whose text would be huge, as YAML's aliases can make one."""
    sizes: dict[int, int] = {}
    repeated = 0

    def size(value: Any) -> int:
        nonlocal repeated
        if not isinstance(value, str | dict | list | tuple):
            return 1
        if id(value) in sizes:
            repeated += sizes[id(value)]
            if repeated > _MOST_REPEATED_BYTES:
                raise LimitError("the schema repeats its own parts too often; use `$ref`")
            return sizes[id(value)]
        sizes[id(value)] = total = len(value)
        if isinstance(value, dict):
            total += sum(map(size, value)) + sum(map(size, value.values()))
        elif not isinstance(value, str):
            total += sum(map(size, value))
        sizes[id(value)] = total
        return total

    size(schema)
