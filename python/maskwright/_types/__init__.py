"""Python types as JSON Schemas, by way of Pydantic.

Whatever is generated must load. Pydantic's own schema is only a description, and allows much that
its validator refuses. So each part of it is narrowed to what loads, or the type is refused.
"""

from typing import Any

import pydantic

from ..errors import InvalidGrammarError
from .adapters import adapter
from .generator import FieldsAsLoaded, LoadableSchema

__all__ = ["adapter", "described_schema", "loadable_schema"]


def loadable_schema(kind: Any, *, lenient: bool, is_closed: bool) -> dict[str, Any]:
    """The schema to enforce. If it `is_closed`, a class takes only the keys that it declares."""
    return _generate(kind, LoadableSchema(lenient=lenient, is_closed=is_closed))


def described_schema(kind: Any) -> dict[str, Any]:
    """The schema to show a model: the same keys, without the narrowing's bounds and patterns."""
    return _generate(kind, FieldsAsLoaded())


def _generate(kind: Any, generator: FieldsAsLoaded) -> dict[str, Any]:
    loader = adapter(kind)
    try:
        # A class that names a later one is only built when it is first used.
        loader.rebuild()
        return generator.generate(loader.core_schema)
    except (pydantic.PydanticUserError, NameError) as error:
        raise InvalidGrammarError(f"{kind!r} has no JSON Schema: {error}") from error
