"""Turns what users pass as a schema into JSON text."""

import json
from typing import Any

from .errors import InvalidGrammarError, LimitError


def schema_text(schema: Any) -> tuple[str, bool]:
    """The schema's JSON text, and whether it was made from a Python type."""
    is_type = hasattr(schema, "model_json_schema")
    if is_type:
        schema = schema.model_json_schema()
    if not isinstance(schema, dict | bool):
        raise TypeError(f"a schema is JSON text, a dict, a bool or a type, not {schema!r}")
    try:
        return json.dumps(schema, allow_nan=False), is_type
    except RecursionError:
        raise LimitError("the schema is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise InvalidGrammarError(f"the schema is not JSON: {error}") from None
