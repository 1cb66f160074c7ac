"""Makes an object of the wanted type from the start of its JSON."""

import dataclasses
import json
import re
import types
import typing
from typing import Any

import pydantic
import pydantic_core

from .._native import Grammar
from .._schemas import is_type
from .._types import adapter

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def partial_value(output: Any, text: str) -> Any:
    """`None` if the text has no value yet."""
    if isinstance(output, Grammar):
        return text
    if '"' not in _STRING.sub("", text):
        # `12` may be the start of `120.5`, and to show it would be to show a wrong number.
        text = text.rstrip("0123456789+-.")
    try:
        data = pydantic_core.from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return None
    return _typed(output, data) if is_type(output) else data


def _typed(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing.Required, typing.NotRequired):
        return _typed(arguments[0], data)
    if not isinstance(data, dict | list):
        try:
            return adapter(kind).validate_json(json.dumps(data))
        except pydantic.ValidationError:
            return None  # Half of a date, or of an enum's member.
    if origin in (typing.Union, types.UnionType):
        members = [member for member in arguments if member is not types.NoneType]
        return _typed(max(members, key=lambda member: _fit(member, data)), data)
    if isinstance(data, list):
        is_uniform = origin is not tuple and len(arguments) == 1
        return [_typed(arguments[0], item) for item in data] if is_uniform else data
    if origin is dict and len(arguments) == 2:
        return {key: _typed(arguments[1], value) for key, value in data.items()}
    fields = _fields(kind)
    values = {name: _typed(hint, data[key]) for name, key, hint in fields if key in data}
    values = {name: None for name, _, _ in fields} | values
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        return kind.model_construct(**values)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        # Its own constructor may check what is not there yet.
        instance = object.__new__(kind)
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        return instance
    return values if fields else data


def _fields(kind: Any) -> list[tuple[str, str, Any]]:
    """The name, the JSON key and the type of each of a class's fields."""
    if not isinstance(kind, type):
        return []
    if not issubclass(kind, pydantic.BaseModel):
        return [(name, name, hint) for name, hint in typing.get_type_hints(kind).items()]
    return [
        (name, alias if isinstance(alias := info.validation_alias, str) else name, info.annotation)
        for name, info in kind.model_fields.items()
    ]


def _fit(kind: Any, data: dict[str, Any] | list[Any]) -> int:
    """How well a member of a union suits the data so far. A tag that agrees counts for it."""
    if isinstance(data, list):
        return typing.get_origin(kind) is not None
    known = [(hint, data[key]) for _, key, hint in _fields(kind) if key in data]
    return bool(_fields(kind)) + sum(_typed(hint, value) is not None for hint, value in known)
