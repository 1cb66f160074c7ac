"""Turns tool lists and structural tags into JSON text."""

import json
from typing import Any

from ._schemas import is_type, schema_text
from .errors import InvalidGrammarError, LimitError


def request_text(request: Any, options: dict[str, Any] | None = None) -> str:
    """The JSON text of a request, in which a Python type may stand for a schema."""
    try:
        return json.dumps(request, allow_nan=False, default=lambda value: _plain(value, options))
    except RecursionError:
        raise LimitError("the request is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise InvalidGrammarError(f"the request is not JSON: {error}") from None


def _plain(value: Any, options: dict[str, Any] | None) -> Any:
    if is_type(value):
        return json.loads(schema_text(value, options))
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    raise TypeError(f"{value!r} has no JSON form")
