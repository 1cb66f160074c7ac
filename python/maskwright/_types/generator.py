"""Pydantic's schema generator, with each kind of value narrowed to what loads."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema

from ..errors import UnsupportedError
from . import constraints, fields, formats, members, numbers, strings
from .core import (
    ARRAYS,
    LENGTHS,
    MAPPINGS,
    Core,
    Schema,
    Unenforceable,
    any_of,
    choices,
    expect_only,
    length_range,
    library_validator,
    require_pattern,
    validator,
    with_lengths,
)

Method = Callable[[Any], Schema]

_WITH_FIELDS = ("model-fields", "typed-dict", "dataclass-args")
_CLASSES = ("model", "dataclass", "typed-dict", "enum")
# Pydantic's functions that take whatever the schema inside them takes, or only call the user's.
_ACCEPT_ALL = (
    "pydantic._internal._decorators_v1.",
    "pydantic._internal._generate_schema.GenerateSchema._path_schema",
    "pydantic._internal._validators.defaultdict_validator",
    "pydantic._internal._validators.deque_validator",
    "pydantic._internal._validators.forbid_inf_nan_check",
    "pydantic.functional_validators.",
    "pydantic.networks._BaseMultiHostUrl.",
    "pydantic.networks._BaseUrl.",
    "pydantic.types.Secret",
)


class FieldsAsLoaded(GenerateJsonSchema):
    """Pydantic's own schema, but with every field where the validator looks for it."""

    _is_closed = False

    def __init__(self) -> None:
        # Fields come back under their names, and `_fields` moves them.
        super().__init__(by_alias=False)
        self._configs: list[Core] = [{}]
        self._place: list[str] = []
        self._field_names: dict[int, str] = {}

    @property
    def mode(self) -> Literal["validation"]:
        return "validation"

    @property
    def config(self) -> Core:
        """The settings of the innermost class."""
        return self._configs[-1]

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def refuse(self, what: Unenforceable) -> None:
        """A description need not be exact."""

    def replacements(self) -> dict[str, Callable[[Core, Method], Schema]]:
        """For a kind of core schema, a function of it and of Pydantic's own method for it."""
        return dict.fromkeys(_WITH_FIELDS, self._fields)

    def build_schema_type_to_method(self) -> Any:
        def replaced(replacement: Any, original: Method, core: Core) -> Any:
            try:
                return replacement(core, original)
            except Unenforceable as what:
                self.refuse(what)
                return original(core)

        methods: dict[Any, Any] = super().build_schema_type_to_method()
        for kind, replacement in self.replacements().items():
            # Older releases of Pydantic have fewer kinds.
            if kind in methods:
                methods[kind] = functools.partial(replaced, replacement, methods[kind])
        return methods

    def generate_inner(self, schema: Any) -> Schema:
        configs, place = self._configs, self._place
        if "config" in schema:
            self._configs = [*configs, schema["config"]]
        if schema["type"] in _CLASSES and "cls" in schema:
            self._place = place if schema["type"] == "enum" else [schema["cls"].__name__]
        elif id(schema) in self._field_names:
            self._place = [*place, self._field_names[id(schema)]]
        try:
            return self.generate_here(schema)
        finally:
            self._configs, self._place = configs, place

    def generate_here(self, core: Any) -> Schema:
        return super().generate_inner(core)

    def field_is_present(self, field: Any) -> bool:
        return field.get("init") is not False

    def _fields(self, core: Core, original: Method) -> Schema:
        declared = core["fields"]
        if isinstance(declared, list):
            declared = {field["name"]: field for field in declared}
        self._field_names |= {id(field): name for name, field in declared.items()}
        schema = original(core)
        listed, placed = schema.pop("properties"), []
        schema.pop("required", None)
        for name, field in declared.items():
            is_required = self.field_is_required(field, core.get("total", True))
            if name in listed:
                lookups = fields.lookups(name, field, self.config)
                placed.append(fields.Field(name, listed[name], is_required, lookups))
            elif is_required and self.field_is_present(field):
                raise Unenforceable(f"the required field `{name}`, which has no schema,")

        extra = core.get("extra_behavior") or self.config.get("extra_fields_behavior")
        is_open = extra == "allow" or (extra != "forbid" and not self._is_closed)
        schema = {**fields.arrange(placed, is_open, self._is_closed), **schema}
        if not is_open:
            schema["additionalProperties"] = False
        elif "extras_keys_schema" in core:
            named = {"enum": list(schema["properties"])}
            keys = self.generate_inner(core["extras_keys_schema"])
            schema["propertyNames"] = any_of([named, keys] if named["enum"] else [keys])
        return schema


class LoadableSchema(FieldsAsLoaded):
    def __init__(self, *, lenient: bool, is_closed: bool) -> None:
        super().__init__()
        self._lenient, self._is_closed = lenient, is_closed
        self._definitions: dict[str, Core] = {}
        self._inlined: list[str] = []

    def refuse(self, what: Unenforceable) -> None:
        place = f"{'.'.join(self._place)}: " if self._place else ""
        if self._lenient:
            warnings.warn(f"{place}{what} is not enforced", stacklevel=2)
            return
        advice = "use a string with a pattern, or pass lenient=True to leave it to validation"
        error = UnsupportedError(f"{place}{what} cannot be enforced; help: {advice}")
        error.help = advice
        raise error from None

    def replacements(self) -> dict[str, Callable[[Core, Method], Schema]]:
        def alone(narrow: Callable[[Core], Schema]) -> Callable[[Core, Method], Schema]:
            return lambda core, _: narrow(core)

        return {
            **super().replacements(),
            "int": alone(numbers.integer),
            "float": alone(numbers.floating),
            "decimal": alone(numbers.decimal),
            "fraction": alone(numbers.fraction),
            "complex": alone(numbers.complex_number),
            "str": lambda core, _: strings.string(core, self.config),
            "bytes": lambda core, _: strings.byte_string(core, self.config),
            "date": alone(formats.date),
            "time": alone(formats.time),
            "datetime": alone(formats.datetime),
            "timedelta": alone(formats.timedelta),
            "uuid": alone(formats.uuid),
            "url": alone(formats.url),
            "multi-host-url": alone(formats.url),
            "literal": self._members,
            "enum": self._members,
            **dict.fromkeys(ARRAYS, self._array),
            **dict.fromkeys(MAPPINGS, self._mapping),
            "tagged-union": self._tagged_union,
            "chain": self._chain,
            "definitions": self._with_definitions,
            "definition-ref": self._reference,
            "json": _refusing("JSON inside a string"),
            "is-subclass": _refusing("a class as a value"),
        }

    def generate_here(self, core: Any) -> Schema:
        if split := constraints.split_last_check(core):
            try:
                inner = constraints.with_constraints(*split, self._definitions)
            except Unenforceable as what:
                self.refuse(what)
                inner = split[0]
            return self.generate_inner(constraints.in_place_of(core, inner))
        schema = super().generate_here(core)
        # Pydantic's own types set their `format` after the method for their kind has returned.
        name = library_validator(core)
        if (name and not name.startswith(_ACCEPT_ALL)) or core["type"] in ("lax-or-strict", "uuid"):
            try:
                self._narrow_library_type(core, self.resolve_ref_schema(schema))
            except Unenforceable as what:
                self.refuse(what)
        return schema

    def _narrow_library_type(self, core: Core, schema: Schema) -> None:
        """Edits the schema of a type whose checks are Python functions."""
        name, form = library_validator(core) or "", schema.get("format", "")
        if core["type"] == "uuid":
            schema["format"] = "uuid"
        elif "enum" in schema or "const" in schema:
            pass
        elif name.endswith("EmailStr._validate"):
            require_pattern(schema, formats.EMAIL)
        elif name.endswith("EncodedBytes.decode") and form in ("base64", "base64url"):
            encoder = validator(core).__self__.encoder  # type: ignore[union-attr]
            is_plain = schema.keys() <= {"type", "format", "title", "description", "examples"}
            if not is_plain or not encoder.__module__.startswith("pydantic."):
                raise Unenforceable("a constraint on encoded bytes")
            schema["pattern"] = strings.base64_text(schema.pop("format") == "base64url")
        elif name.endswith("ByteSize._validate"):
            schema |= numbers.byte_size()
        elif form == "ipvanyaddress":
            del schema["format"]
            schema["anyOf"] = [{"format": "ipv4"}, {"format": "ipv6"}]
        elif form == "fraction":
            schema.clear()
            schema |= numbers.fraction({"type": "fraction"})
        elif name:
            raise Unenforceable(f"the format {form}" if form else f"the check {name}")
        elif form in ("path", "password"):
            del schema["format"]
            # A secret's own schema leaves out the checks of the string inside it.
            schema |= self.generate_inner(core["lax_schema"])
        elif form not in ("", "ipv4", "ipv6"):
            raise Unenforceable(f"the format {form}")

    def field_is_required(self, field: Any, total: bool) -> bool:
        return super().field_is_required(field, total) or members.has_invalid_default(
            field["schema"], self._definitions, self.config
        )

    def _members(self, core: Core, original: Method) -> Schema:
        schema = original(core)
        values = members.loadable_values(core, schema, self.config)
        if not values:
            raise Unenforceable(f"a {core['type']} whose values never load from JSON")
        return {**schema, "enum": values} if "enum" in schema else schema

    def _array(self, core: Core, original: Method) -> Schema:
        expect_only(core, *LENGTHS, "items_schema", "variadic_item_index", "fail_fast")
        schema = with_lengths(original(core), core, "Items")
        if core["type"] == "tuple":
            count, repeated = len(core["items_schema"]), core.get("variadic_item_index")
            if repeated not in (None, count - 1):
                raise Unenforceable("a tuple with items after its repeated one")
            # Pydantic lets a declared length replace the tuple's own.
            own = {"min_length": count, "max_length": count}
            with_lengths(schema, own if repeated is None else {"min_length": repeated}, "Items")
        elif core["type"] in ("set", "frozenset"):
            items = core.get("items_schema", {"type": "any"})
            parts = list(members.parts(items, self._definitions, set()))
            if items["type"] == "any":
                schema["items"] = dict(members.SCALARS)
            elif not all(map(members.is_hashable, parts)):
                raise Unenforceable("a set of values that may not be hashable")
            self._expect_distinct(core, parts)
        return schema

    def _expect_distinct(self, core: Core, parts: list[Core]) -> None:
        if length_range(core)[0] > 1 and not members.stay_distinct(parts, self.config):
            raise Unenforceable("a min_length on values that may be equal once loaded")

    def _mapping(self, core: Core, _original: Method) -> Schema:
        expect_only(core, *LENGTHS, "keys_schema", "values_schema", "fail_fast")
        keys, values = (core.get(f"{part}_schema", {"type": "any"}) for part in ("keys", "values"))
        schema = {"type": "object", "additionalProperties": self.generate_inner(values) or True}
        if keys["type"] != "any":
            parts = list(members.parts(keys, self._definitions, set()))
            self._expect_distinct(core, parts)
            if any(part["type"] == "union" for part in parts):
                # Both `1` and `"1"` are written "1".
                self._expect_distinct(core, [{"type": "any"}])
            if (names := self._keys(keys)) != {"type": "string"}:
                schema["propertyNames"] = names
        return with_lengths(schema, core, "Properties")

    def _keys(self, core: Core) -> Schema:
        """The strings that load as a key of this type."""
        kind = core["type"]
        if kind == "definition-ref":
            return self._keys(self._definitions[core["schema_ref"]])
        if kind == "nullable":
            return self._keys(core["schema"])
        if kind == "union":
            return any_of(map(self._keys, choices(core)))
        schema = self.resolve_ref_schema(self.generate_inner(core))
        if kind in ("literal", "enum"):
            if keys := members.loadable_keys(core, schema, self.config):
                return {"enum": keys}
        elif schema.get("type") == "string" or not schema:
            return {**schema, "type": "string"}
        elif schema.get("type") == "integer" and (pattern := numbers.integer_text(schema)):
            return {"pattern": pattern}
        elif schema == {"type": "boolean"}:
            return {"enum": ["true", "false"]}
        raise Unenforceable(f"a key of this {kind} type")

    def _tagged_union(self, core: Core, original: Method) -> Schema:
        schema = original(core)
        tag = schema.pop("discriminator", {}).get("propertyName")
        schema["anyOf"] = schema.pop("oneOf")
        if callable(core["discriminator"]):
            return schema
        paths = core["discriminator"]
        # Fields have their aliases by now, and a tag's alias comes after its name.
        tag = tag or (paths[-1][0] if all(len(path) == 1 for path in paths) else None)
        if tag is None:
            raise Unenforceable(f"the discriminator {paths}")
        # A tag that has a default is still needed to choose the member.
        return {**schema, "required": [tag]}

    def _chain(self, core: Core, original: Method) -> Schema:
        first, *later = core["steps"]
        if first["type"] == "any" and [step["type"] for step in later] == ["is-instance"]:
            # `Hashable`.
            return dict(members.SCALARS)
        for step in later:
            if library_validator(step) or not (validator(step) or step["type"] == "is-instance"):
                raise Unenforceable(f"a further {step['type']} step of validation")
        return original(core)

    def _with_definitions(self, core: Core, original: Method) -> Schema:
        self._definitions |= {known["ref"]: known for known in core["definitions"]}
        # An alias such as `type Name = str` is only made where it is used; see `_reference`.
        classes = [known for known in core["definitions"] if self._is_class(known)]
        return original({**core, "definitions": classes})

    def _is_class(self, core: Core) -> bool:
        while validator(core) and "schema" in core:
            core = core["schema"]
        return core["type"] in _CLASSES

    def _reference(self, core: Core, original: Method) -> Schema:
        """An alias has no settings of its own, so it takes those of the class that uses it."""
        name = core["schema_ref"]
        known = self._definitions.get(name)
        if known is None or self._is_class(known) or name in self._inlined:
            return original(core)
        self._inlined.append(name)
        try:
            if not self.config.keys() - {"title"}:
                return self.generate_inner(known)
            # A recursive alias refers to its definition, so that must exist too.
            self.generate_inner(known)
            return self.generate_inner({key: known[key] for key in known if key != "ref"})
        finally:
            self._inlined.pop()


def _refusing(what: str) -> Callable[[Core, Method], Schema]:
    def refuse(_core: Core, _original: Method) -> Schema:
        raise Unenforceable(what)

    return refuse
