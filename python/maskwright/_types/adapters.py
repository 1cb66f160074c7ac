"""Hands types and functions to Pydantic."""

import functools
import inspect
import operator
import sys
import types
import typing
from typing import Any

import pydantic
import typing_extensions

from ..errors import InvalidGrammarError


def adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    """Pydantic's view of a type. A function stands for the dict of its arguments."""
    try:
        return pydantic.TypeAdapter(
            _arguments(kind) if inspect.isroutine(kind) else _portable(kind, {})
        )
    except (pydantic.PydanticUserError, NameError) as error:
        raise InvalidGrammarError(f"{kind!r} has no JSON Schema: {error}") from error


def _arguments(function: Any) -> Any:
    hints, fields = typing.get_type_hints(function, include_extras=True), {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        hint = _portable(hints.get(name, Any), {})
        has_default = parameter.default is not parameter.empty
        fields[name] = typing.NotRequired[hint] if has_default else hint
    return _typed_dict(function.__name__, fields)


_typed_dict: Any = typing_extensions.TypedDict


def _portable(hint: Any, done: dict[Any, Any]) -> Any:
    """The hint with `typing_extensions`' TypedDict, the only one that Pydantic reads on 3.11."""
    if sys.version_info >= (3, 12):
        return hint
    if typing.is_typeddict(hint):
        if hint not in done:
            # Made before its fields, which may refer to it.
            done[hint] = twin = _typed_dict(hint.__name__, {})
            twin.__required_keys__ = hint.__required_keys__
            for name, field in typing.get_type_hints(hint, include_extras=True).items():
                twin.__annotations__[name] = _portable(field, done)
        return done[hint]
    origin, given = typing.get_origin(hint), typing.get_args(hint)
    parts = tuple(_portable(part, done) for part in given)
    if parts == given:
        return hint
    if origin is types.UnionType:
        return functools.reduce(operator.or_, parts)
    return origin[parts[0] if len(parts) == 1 else parts]
