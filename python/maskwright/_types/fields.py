"""Puts each field of a class under the key, or the path of keys, that Pydantic loads it from."""

from dataclasses import dataclass
from typing import Any

from .core import Core, Schema, Unenforceable

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Field:
    name: str
    schema: Schema
    is_required: bool
    lookups: list[Path]
    """Where Pydantic looks for it, in order."""

    @property
    def path(self) -> Path:
        """Where it is written: under a plain key if it has one."""
        return next((path for path in self.lookups if len(path) == 1), self.lookups[0])

    @property
    def searched(self) -> list[Path]:
        """The other places that Pydantic may look in before it has found the field."""
        end = self.lookups.index(self.path) if self.is_required else len(self.lookups)
        return [path for path in self.lookups[:end] if path != self.path]


def lookups(name: str, field: Core, config: Core) -> list[Path]:
    alias = field.get("validation_alias")
    if alias is None or not config.get("validate_by_alias", True):
        return [(name,)]
    # An alias is a key, a path, or a list of paths.
    alias = [alias] if isinstance(alias, str) else alias
    paths = [tuple(path) for path in (alias if isinstance(alias[0], list) else [alias])]
    return [*paths, (name,)] if config.get("validate_by_name") else paths


def arrange(fields: list[Field], is_open: bool, is_closed: bool) -> Schema:
    """The `properties` and `required` of a class. It `is_open` if it takes undeclared keys."""
    _refuse_shared_places(fields)
    schema = _container(fields, 0, is_closed)
    if is_open:
        # An undeclared key must not be one that a field is then loaded from.
        for path in (path for field in fields for path in field.searched):
            schema["properties"].setdefault(path[0], False)
    return schema


def _refuse_shared_places(fields: list[Field]) -> None:
    by_key: dict[str | int, list[Field]] = {}
    for field in fields:
        by_key.setdefault(field.path[0], []).append(field)
    for field in fields:
        for path in (field.path, *field.searched):
            for other in by_key.get(path[0], ()):
                if other is not field and path[: len(other.path)] == other.path[: len(path)]:
                    raise Unenforceable(f"one key for both `{field.name}` and `{other.name}`")


def _container(fields: list[Field], depth: int, is_closed: bool) -> Schema:
    """The object or array that holds these fields, whose paths agree in their first steps."""
    groups: dict[Any, list[Field]] = {}
    for field in fields:
        groups.setdefault(field.path[depth], []).append(field)
    members: dict[Any, Schema] = {}
    for step, group in groups.items():
        is_last = len(group[0].path) == depth + 1
        members[step] = group[0].schema if is_last else _container(group, depth + 1, is_closed)
    required = [step for step in groups if any(field.is_required for field in groups[step])]
    if depth and not required:
        # With `extra="forbid"`, a key in which no field was found is an extra one.
        required = list(groups)[:1]

    if all(isinstance(step, str) for step in members):
        schema: Schema = {"type": "object", "properties": members}
        schema |= {"required": required} if required else {}
        return {**schema, "additionalProperties": False} if depth and is_closed else schema
    if not all(isinstance(step, int) and step >= 0 for step in members):
        raise Unenforceable(f"the alias path {fields[0].path}")
    items = [members.get(index, {}) for index in range(max(members) + 1)]
    least = max(required, default=-1) + 1
    return {"type": "array", "prefixItems": items, "minItems": least, "maxItems": len(items)}
