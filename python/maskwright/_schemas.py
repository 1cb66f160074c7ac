"""Turns what users pass as a schema into JSON text."""

import json
import typing
from typing import Any

from .errors import InvalidGrammarError, LimitError


def is_type(schema: Any) -> bool:
    """Whether this is a class, a function or an annotation such as `list[int] | None`."""
    return callable(schema) or typing.get_origin(schema) is not None or hasattr(schema, "__value__")


def schema_text(schema: Any, lenient: bool = False) -> tuple[str, bool]:
    """The schema's JSON text, and whether it was made from a Python type."""
    if from_type := is_type(schema):
        from ._types import json_schema

        schema = json_schema(schema, lenient=lenient)
    if not isinstance(schema, dict | bool):
        raise TypeError(f"a schema is JSON text, a dict, a bool or a type, not {schema!r}")
    try:
        return json.dumps(schema, allow_nan=False), from_type
    except RecursionError:
        raise LimitError("the schema is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise InvalidGrammarError(f"the schema is not JSON: {error}") from None
