"""Turns what users pass as a schema into JSON text."""

import json
import reprlib
import typing
from typing import Any

from .errors import InvalidGrammarError, LimitError

_MOST_REPEATED_BYTES = 16 << 20


def is_type(schema: Any) -> bool:
    """Whether this is a class, a function or an annotation such as `list[int] | None`."""
    return callable(schema) or typing.get_origin(schema) is not None or hasattr(schema, "__value__")


def schema_text(schema: Any, lenient: bool = False) -> tuple[str, bool]:
    """The schema's JSON text, and whether it was made from a Python type."""
    if from_type := is_type(schema):
        from ._types import json_schema

        schema = json_schema(schema, lenient=lenient)
    if not isinstance(schema, dict | bool):
        shown = reprlib.repr(schema)
        raise TypeError(f"a schema is JSON text, a dict, a bool or a type, not {shown}")
    try:
        _check_repeats(schema)
        return json.dumps(schema, allow_nan=False), from_type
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
