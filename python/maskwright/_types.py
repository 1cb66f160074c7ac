"""Python types as JSON Schemas, by way of Pydantic.

Whatever is generated must load, so a schema is narrowed to what its type can hold. A constraint
that Pydantic knows but leaves out of its schema is added, or refused.
"""

import functools
import inspect
import math
import operator
import sys
import types
import typing
import warnings
from typing import Any

import pydantic
import typing_extensions
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from .errors import InvalidGrammarError, UnsupportedError

_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?"
_DATE = (
    r"(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
)
_HOST = r"([a-z0-9]+(-[a-z0-9]+)*\.)+"
_RESERVED_DOMAINS = "arpa|invalid|local|localhost|onion|test"

# What each format must also match to load: no year 0, leap second or overflowing count.
_LOADABLE = {
    "date": "^(?!0000)",
    "date-time": r"^(?!0000).{17}[0-5]",
    "time": r"^.{6}[0-5]",
    "duration": r"^P(\d{1,6}[YMWD])*(T(\d{1,5}[HMS])*)?$",
    "email": rf"^(?=.{{0,254}}$)[\w+-]+(\.[\w+-]+)*@{_HOST}(?!({_RESERVED_DOMAINS})$)[a-z]{{2,}}$",
}
# Pydantic's own formats that any string meets.
_FREE = {"binary", "password", "path"}
_STANDARD = {"ipv4", "ipv6", "uuid", "uri", *_LOADABLE}
_NUMBER_KEYS = {"integer": r"^(0|-?[1-9]\d{0,63})$", "boolean": "^(true|false)$"}
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_UNENFORCED = {
    "date": (*_BOUNDS, "now_op"),
    "datetime": (*_BOUNDS, "now_op"),
    "time": (*_BOUNDS,),
    "timedelta": (*_BOUNDS,),
}


def adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    """Pydantic's view of a type. A function stands for the dict of its arguments."""
    try:
        return pydantic.TypeAdapter(
            _arguments(kind) if inspect.isroutine(kind) else _portable(kind, {})
        )
    except (pydantic.PydanticUserError, NameError) as error:
        raise InvalidGrammarError(f"{kind!r} has no JSON Schema: {error}") from error


def json_schema(kind: Any, *, lenient: bool = False) -> dict[str, Any]:
    generator = _LenientSchema if lenient else _LoadableSchema
    try:
        return adapter(kind).json_schema(schema_generator=generator)
    except pydantic.PydanticUserError as error:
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


class _LoadableSchema(GenerateJsonSchema):
    def refuse(self, what: str) -> None:
        raise UnsupportedError(
            f"{what} cannot be enforced; help: use a string with a pattern, or pass lenient=True "
            "to leave it to validation"
        )

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        result = super().generate_inner(schema)
        kind = schema["type"]
        for name in _UNENFORCED.get(kind, ()):
            if name in schema:
                self.refuse(f"the constraint {name}={schema[name]} on a {kind}")
        # Behind a validator, Pydantic gives bounds under names that are not keywords.
        for name in _BOUNDS.keys() & result.keys():
            result[_BOUNDS[name]] = result.pop(name)
        if result.get("type") == "number" and kind != "decimal":
            _bound_to_floats(result)
        if schema.get("tz_constraint") == "naive":
            result = {**result, "pattern": f"^{_TIME}$" if kind == "time" else f"^{_DATE}T{_TIME}$"}
            result.pop("format", None)
        if "format" in result and result.get("type") == "string":
            self._narrow_format(result, schema)
        return result

    def _narrow_format(self, result: JsonSchemaValue, schema: Any) -> None:
        name = result["format"]
        if name in _LOADABLE:
            _require(result, _LOADABLE[name])
        elif name.startswith("uuid") and name[4:].isdigit():
            result["format"] = "uuid"
            _require(result, f"^.{{14}}{name[4:]}.{{4}}[89abAB]")
        elif name == "ipvanyaddress":
            result["anyOf"] = [{"format": "ipv4"}, {"format": "ipv6"}]
            del result["format"]
        elif name in _FREE and schema["type"] != "str":
            del result["format"]
        elif name not in _STANDARD and schema["type"] != "str":
            self.refuse(f"the format {name}")

    def url_schema(self, schema: Any) -> JsonSchemaValue:
        # A URL parser is stricter than RFC 3986 about hosts and ports.
        result = super().url_schema(schema)
        schemes = "|".join(schema.get("allowed_schemes") or ()).replace("+", r"\+")
        port = r"(:([1-5]?\d{1,4}|6[0-4]\d{3}))?"
        pattern = rf"^({schemes or '(?!file:)[a-z]+'})://({_HOST})?[a-z]+{port}([/?#]|$)"
        return _require(result, pattern)

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        digits, places = schema.get("max_digits"), schema.get("decimal_places")
        limits = {_BOUNDS[name]: schema[name] for name in _BOUNDS.keys() & schema.keys()}
        if "multiple_of" in schema:
            limits["multipleOf"] = schema["multiple_of"]
        if digits is not None and places is None:
            self.refuse("max_digits without decimal_places")
        if not limits:
            # A string keeps every digit.
            whole = "*" if digits is None or places is None else f"{{0,{digits - places - 1}}}"
            whole = "0" if digits is not None and digits == places else rf"(0|[1-9]\d{whole})"
            fraction = "" if places == 0 else rf"(\.\d{{1,{places or 64}}})?"
            return {"type": "string", "pattern": f"^-?{whole}{fraction}$"}
        # Pydantic reads a number as a float, which keeps 15 digits.
        places = 6 if places is None else places
        size = 10 ** (min(digits or 15, 15) - places)
        exact = {
            "exclusiveMinimum": -size,
            "exclusiveMaximum": size,
            "multipleOf": float(f"1e-{places}"),
        }
        return {"type": "number", **exact, "allOf": [{k: float(v) for k, v in limits.items()}]}

    def complex_schema(self, schema: Any) -> JsonSchemaValue:
        real = r"\d{1,64}(\.\d{1,64})?"
        return {"type": "string", "pattern": f"^-?{real}(j|[+-]{real}j)?$"}

    def json_schema(self, schema: Any) -> JsonSchemaValue:
        self.refuse("JSON inside a string")
        return super().json_schema(schema)

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().dict_schema(schema)
        keys = self.generate_inner(schema.get("keys_schema", {"type": "any"}))
        if "$ref" in keys:
            keys = self.get_schema_from_definitions(keys["$ref"]) or keys
        if keys.get("type", "string") == "string":
            # Pydantic's `patternProperties` leaves the other keys free.
            return {**result, "propertyNames": keys} if "pattern" in keys else result
        if keys["type"] == "integer" and "enum" in keys:
            return {**result, "propertyNames": {"enum": [str(key) for key in keys["enum"]]}}
        if keys in ({"type": "integer"}, {"type": "boolean"}):
            return {**result, "propertyNames": {"pattern": _NUMBER_KEYS[keys["type"]]}}
        self.refuse(f"the key type {keys}")
        return result


class _LenientSchema(_LoadableSchema):
    def refuse(self, what: str) -> None:
        warnings.warn(f"{what} is not enforced", stacklevel=2)


def _require(schema: JsonSchemaValue, pattern: str) -> JsonSchemaValue:
    """Adds a pattern, once."""
    if schema.setdefault("pattern", pattern) != pattern:
        others = schema.setdefault("allOf", [])
        others += [] if {"pattern": pattern} in others else [{"pattern": pattern}]
    return schema


def _bound_to_floats(schema: JsonSchemaValue) -> None:
    """Makes the bounds hold after rounding: `1e-999` exceeds 0 but loads as 0.0."""
    for name, sign, tighter in (("Minimum", 1, max), ("Maximum", -1, min)):
        bounds = [-sign * sys.float_info.max, schema.get(name.lower(), -sign * math.inf)]
        if f"exclusive{name}" in schema:
            bounds.append(math.nextafter(schema.pop(f"exclusive{name}"), sign * math.inf))
        schema[name.lower()] = tighter(bounds)
