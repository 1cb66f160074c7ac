"""Reads Pydantic's core schemas: the nested dicts from which it builds a validator."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Core = dict[str, Any]
Schema = dict[str, Any]
Definitions = Mapping[str, Core]

BOUNDS = ("ge", "gt", "le", "lt")
LENGTHS = ("min_length", "max_length")
ARRAYS = ("list", "deque", "tuple", "set", "frozenset", "generator")
MAPPINGS = ("dict", "frozendict", "ordered-dict", "counter")

# For each kind that only wraps another, the key of the one that reads JSON.
WRAPPED = {
    "custom-error": "schema",
    "default": "schema",
    "function-after": "schema",
    "function-before": "schema",
    "function-wrap": "schema",
    "json-or-python": "json_schema",
    "lax-or-strict": "lax_schema",
    "nullable": "schema",
}

_NOT_CONSTRAINTS = {"type", "ref", "metadata", "serialization", "strict", "later"}


class Unenforceable(Exception):
    """Its text names something that Pydantic checks and no schema can."""


def expect_only(core: Core, *handled: str) -> None:
    """Refuses any other constraint, so that one from a later Pydantic is never dropped."""
    for check in checks(core):
        for name in check.keys() - _NOT_CONSTRAINTS - set(handled):
            raise Unenforceable(f"the constraint {name}={check[name]} on a {core['type']}")


def checks(core: Core) -> list[Core]:
    """A value's own constraints, and then those that `with_constraints` added."""
    return [core, *core.get("later", ())]


def values_of(core: Core, name: str) -> list[Any]:
    return [check[name] for check in checks(core) if check.get(name) is not None]


def length_range(core: Core) -> tuple[int, int | None]:
    least = max(values_of(core, "min_length"), default=0)
    return least, min(values_of(core, "max_length"), default=None)


def with_lengths(schema: Schema, core: Core, unit: str) -> Schema:
    """Adds `minItems` and `maxItems`, say, if `unit` is "Items"."""
    least, most = length_range(core)
    if least:
        schema[f"min{unit}"] = max(least, schema.get(f"min{unit}", 0))
    if most is not None:
        schema[f"max{unit}"] = min(most, schema.get(f"max{unit}", most))
    return schema


def require_pattern(schema: Schema, pattern: str) -> Schema:
    """Adds a pattern to any that the schema has, once."""
    if schema.setdefault("pattern", pattern) != pattern:
        others = schema.get("allOf", [])
        if {"pattern": pattern} not in others:
            schema["allOf"] = [*others, {"pattern": pattern}]
    return schema


def any_of(schemas: Iterable[Schema]) -> Schema:
    listed = list(schemas)
    return listed[0] if len(listed) == 1 else {"anyOf": listed}


def choices(union: Core) -> list[Core]:
    """A union's members. A member may be paired with a label."""
    members = union["choices"]
    members = members.values() if isinstance(members, dict) else members
    return [member[0] if isinstance(member, tuple) else member for member in members]


def validator(core: Core) -> Callable[..., Any] | None:
    """The function of a `function-…` schema."""
    return core["function"]["function"] if core["type"].startswith("function-") else None


def library_validator(core: Core) -> str | None:
    """The name of the schema's function, if that is Pydantic's and not the user's own."""
    function = validator(core)
    function = function.func if isinstance(function, functools.partial) else function
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    if package not in ("pydantic", "pydantic_extra_types"):
        return None
    return f"{function.__module__}.{getattr(function, '__qualname__', '')}"
