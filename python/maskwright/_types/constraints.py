"""Moves a constraint that Pydantic checks in a later step down to the value that it is about.

`Annotated[int | float, Field(gt=0)]` is validated as a union, and then by a function that compares
with 0. Pydantic's JSON Schema has no keyword for that function, or the wrong one. Here it becomes
a union of an `int` and a `float` that each have `{"gt": 0}` in their list of `later` checks.
"""

import functools

from .core import (
    ARRAYS,
    BOUNDS,
    LENGTHS,
    MAPPINGS,
    WRAPPED,
    Core,
    Definitions,
    Unenforceable,
    choices,
    library_validator,
    validator,
)

_CHECKED_BY_FUNCTION = {*BOUNDS, *LENGTHS, "multiple_of", "max_digits", "decimal_places"}
_VALUES = {"int", "float", "decimal", "str", "bytes", "url", *ARRAYS, *MAPPINGS}
# Pydantic's functions whose result has its input's length.
_KEEP_LENGTH = ("SecretStr", "SecretBytes", "EmailStr._validate", "wrap_val", "dict_validator")


def split_last_check(core: Core) -> tuple[Core, Core] | None:
    """The schema without its last step, and that step's constraints, if it is only a check."""
    function, name = validator(core), library_validator(core) or ""
    if name and isinstance(function, functools.partial) and core["type"] == "function-after":
        if function.keywords and function.keywords.keys() <= _CHECKED_BY_FUNCTION:
            return core["schema"], dict(function.keywords)
    elif core["type"] == "chain" and len(core["steps"]) > 1:
        *earlier, last = core["steps"]
        last = last["schema"] if library_validator(last) and "schema" in last else last
        if last["type"] == "str":
            return earlier[0] if len(earlier) == 1 else {"type": "chain", "steps": earlier}, last
    return None


def in_place_of(outer: Core, inner: Core) -> Core:
    """`inner`, under the name, title and description of the schema that it replaces."""
    metadata = dict(outer.get("metadata", {}))
    updates = metadata.get("pydantic_js_updates", {})
    misnamed = {*_CHECKED_BY_FUNCTION, "minLength", "maxLength", "minItems", "maxItems"}
    metadata["pydantic_js_updates"] = {key: updates[key] for key in updates if key not in misnamed}
    name = {"ref": outer["ref"]} if "ref" in outer else {}
    return {"type": "custom-error", "schema": inner, "metadata": metadata, **name}


def with_constraints(core: Core, constraints: Core, definitions: Definitions) -> Core:
    def into(inner: Core) -> Core:
        return with_constraints(inner, constraints, definitions)

    kind, name = core["type"], library_validator(core)
    if kind == "definition-ref" and core["schema_ref"] in definitions:
        others = {ref: known for ref, known in definitions.items() if ref != core["schema_ref"]}
        return with_constraints(definitions[core["schema_ref"]], constraints, others)
    # With more constraints it is no longer the definition of that name.
    core = {key: value for key, value in core.items() if key != "ref"}
    if kind in _VALUES:
        return {**core, "later": [*core.get("later", ()), constraints]}
    if split := split_last_check(core):
        return in_place_of(core, into(with_constraints(*split, definitions)))
    if kind == "union":
        return {**core, "choices": [into(choice) for choice in choices(core)]}
    if "json_schema_input_schema" in core:
        return {**core, "json_schema_input_schema": into(core["json_schema_input_schema"])}
    if kind in WRAPPED and (name is None or name.endswith((*_KEEP_LENGTH, "inf_nan_check"))):
        return {**core, WRAPPED[kind]: into(core[WRAPPED[kind]])}
    shown = ", ".join(f"{key}={value}" for key, value in constraints.items() if key != "type")
    raise Unenforceable(f"the constraint {shown} on a {name or kind}")
