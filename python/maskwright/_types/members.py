"""Literals, enums, the keys of a dict and the items of a set."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from . import strings
from .core import ARRAYS, MAPPINGS, WRAPPED, Core, Definitions, Schema, choices, library_validator

SCALARS = {"type": ["string", "number", "boolean", "null"]}


def loadable_values(core: Core, listed: Schema, config: Core) -> list[Any]:
    """The values of Pydantic's `enum` or `const` that its own validator takes.

    `Literal[Colour.RED]` is listed as "red", which loads only if `Colour` is a `str` too.
    """
    check = _validator(core, config)
    return [value for value in _listed(listed) if all(map(check, _spellings(value)))]


def loadable_keys(core: Core, listed: Schema, config: Core) -> list[str]:
    """The same for keys: `"1"` loads as a member of an `IntEnum`, but not as `Literal[1]`."""
    check = _validator({"type": "dict", "keys_schema": core}, config)
    keys = (value if isinstance(value, str) else json.dumps(value) for value in _listed(listed))
    return [key for key in dict.fromkeys(keys) if check({key: None})]


def _listed(schema: Schema) -> list[Any]:
    return schema["enum"] if "enum" in schema else [schema["const"]]


def _spellings(value: Any) -> list[Any]:
    """JSON Schema holds 2.0 and 2 to be one value, so either could be written."""
    return [value, int(value)] if isinstance(value, float) and value.is_integer() else [value]


def _validator(core: Core, config: Core) -> Any:
    validator = SchemaValidator(core, {"strict": config.get("strict", False)})

    def loads(value: Any) -> bool:
        try:
            validator.validate_json(json.dumps(value))
        except ValidationError:
            return False
        return True

    return loads


def parts(core: Core, definitions: Definitions, seen: set[str]) -> Iterator[Core]:
    """A schema, and all those that its values are built from."""
    yield core
    inner: list[Core] = []
    if core["type"] == "definition-ref" and core["schema_ref"] not in seen:
        seen.add(core["schema_ref"])
        inner = [definitions[core["schema_ref"]]]
    elif core["type"] in WRAPPED:
        inner = [core[WRAPPED[core["type"]]]]
    elif "choices" in core:
        inner = choices(core)
    elif core["type"] in ARRAYS:
        items = core.get("items_schema", {"type": "any"})
        inner = items if isinstance(items, list) else [items]
    elif "steps" in core:
        inner = core["steps"]
    elif "schema" in core:
        inner = [core["schema"]]
    elif fields := core.get("fields") or core.get("arguments_schema"):
        inner = list(fields.values()) if core["type"].endswith("-fields") else fields
        inner = [fields] if core["type"] == "call" else inner
        inner = [] if core["type"] == "typed-dict" else inner
    for part in inner:
        yield from parts(part if "type" in part else part["schema"], definitions, seen)


def has_invalid_default(core: Core, definitions: Definitions, config: Core) -> bool:
    """Whether leaving this field out fails, as for `int = Field(None, validate_default=True)`."""
    is_validated = core.get("validate_default", config.get("validate_default"))
    if core["type"] != "default" or "default" not in core or not is_validated:
        return False
    # The user's own code is not run here.
    inside = parts(core["schema"], definitions, set())
    if any("function" in part or "cls" in part or "schema_ref" in part for part in inside):
        return False
    return not SchemaValidator(core["schema"]).isinstance_python(core["default"])


def is_hashable(core: Core) -> bool:
    """Whether this part of a value lets the value into a set."""
    if core["type"] in ("model", "dataclass"):
        return core["cls"].__hash__ is not None
    return core["type"] not in ("any", "list", "deque", "set", "typed-dict", *MAPPINGS)


def stay_distinct(all_parts: list[Core], config: Core) -> bool:
    """Whether different JSON values load as different Python ones.

    `0.1` and `0.10000000000000001` do not, nor `true` and `1`, nor two spellings of one UUID.
    """
    kinds = {part["type"] for part in all_parts}
    listed = [value for part in all_parts for value in part.get("expected", ())]
    has_truth = "bool" in kinds or any(isinstance(value, bool) for value in listed)
    if has_truth and kinds & {"union", "literal"}:
        return False
    texts = [strings.with_settings(part, config) for part in all_parts if part["type"] == "str"]
    if any(map(strings.is_changed, texts)) or any(map(library_validator, all_parts)):
        return False
    values = {"int", "str", "bool", "none", "date", "literal", "enum"}
    return kinds <= {*values, *WRAPPED, "tuple", "union", "definition-ref"}
