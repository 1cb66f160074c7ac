"""Random outputs for random types must load. Pydantic's validator is the oracle."""

import collections
import dataclasses
import datetime as dt
import enum
import json
import os
import random
import re
import uuid
from collections.abc import Hashable, Sequence
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

import maskwright as mw
import pydantic
import pytest
from pydantic import AfterValidator, AliasChoices, AliasPath, Field, StringConstraints
from support import random_text
from typing_extensions import TypeAliasType, TypedDict

SCALE = int(os.environ.get("MASKWRIGHT_TEST_SCALE", "1"))

Colour = enum.Enum("Colour", {"RED": "red", "HALF": 0.5, "TWO": 2.0})
Level = enum.IntEnum("Level", ["LOW", "HIGH"])
Size = enum.StrEnum("Size", ["S", "M"])
Name = TypeAliasType("Name", Annotated[str, Field(pattern=r"^\w*$")])

PLAIN = [
    *(bool, None, Any, Hashable, complex, Fraction, Path, uuid.UUID, IPv4Address, Name),
    *(dt.date, dt.time, dt.datetime, dt.timedelta, Colour, Level, Size),
    *(
        Literal[1, 2],
        Literal["a", True, None],
        Literal[Size.S, Colour.RED],
        Literal[b"a", 2.0, "b"],
    ),
    *(pydantic.SecretStr, pydantic.SecretBytes, pydantic.Base64Bytes, pydantic.Base64UrlBytes),
    *(pydantic.AnyUrl, pydantic.FileUrl, pydantic.PostgresDsn, pydantic.UUID7, pydantic.ByteSize),
    *(pydantic.EmailStr, pydantic.JsonValue, Annotated[pydantic.HttpUrl, Field(max_length=14)]),
]
PATTERNS = [r"^\w+$", r"[^\w\s]", r"^\D\S?$", r"^[^a-z]{2}$", r"^.\W", r"^ ?[A-C]+ ?$", r"\d$"]
SETTINGS = [
    {"strict": True},
    {"extra": "allow"},
    {"extra": "forbid"},
    {"frozen": True},
    {"populate_by_name": True},
    {"validate_by_alias": False, "validate_by_name": True},
    {"alias_generator": str.upper},
    {"val_json_bytes": "hex"},
    {"val_json_bytes": "base64"},
    {"ser_json_bytes": "base64"},
    {"regex_engine": "python-re"},
    {"str_strip_whitespace": True, "str_min_length": 1},
    {"str_to_lower": True},
    {"str_max_length": 3},
    {"use_enum_values": True},
]


def some(rng: random.Random, **choices: list[Any]) -> dict[str, Any]:
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.4}


def constrained(rng: random.Random, kind: Any, constraints: Any) -> Any:
    """Behind a validator, Pydantic checks a constraint by other code."""
    if rng.random() < 0.25:
        return Annotated[kind, AfterValidator(lambda value: value), constraints]
    return Annotated[kind, constraints]


def lengths(rng: random.Random) -> dict[str, Any]:
    return some(rng, min_length=[1, 2], max_length=[2, 3, 5])


def scalar(rng: random.Random) -> Any:
    match rng.randrange(9):
        case 0:
            bounds = some(rng, gt=[-3, 0], le=[7, 10**20], multiple_of=[2, 3])
            return constrained(rng, rng.choice([int, int, int | float]), Field(**bounds))
        case 1:
            bounds = some(rng, gt=[0, 0.1], lt=[0.7, 1e12], multiple_of=[0.01, 0.1, 0.25, 0.07, 3])
            return constrained(rng, float, Field(**bounds))
        case 2:
            digits = some(rng, max_digits=[2, 5, 30], decimal_places=[0, 2])
            bounds = some(rng, gt=[0, Decimal("0.1")], le=[10**18], multiple_of=[Decimal("0.05")])
            return constrained(rng, Decimal, Field(**digits, **bounds))
        case 3 | 4:
            patterns = [*PATTERNS, re.compile(rng.choice(PATTERNS), rng.choice([0, re.I, re.A]))]
            changes = some(rng, strip_whitespace=[True], to_lower=[True], pattern=patterns[::-1])
            return constrained(rng, str, StringConstraints(**changes, **lengths(rng)))
        case 5:
            return constrained(rng, bytes, Field(**lengths(rng)))
    return rng.choice(PLAIN)


def alias(rng: random.Random) -> Any:
    def path() -> AliasPath:
        return AliasPath(rng.choice("pq"), *rng.choices([0, 1, "x"], k=rng.randint(1, 2)))

    return rng.choice([None, None, None, rng.choice("abx"), path(), AliasChoices(path(), "b", "y")])


def record(rng: random.Random, depth: int) -> Any:
    kinds = {name: random_type(rng, depth) for name in "abc"[: rng.randint(1, 3)]}
    config: Any = {key: value for part in rng.sample(SETTINGS, 2) for key, value in part.items()}
    aliased = {name: Annotated[kinds[name], Field(validation_alias=alias(rng))] for name in kinds}
    match rng.randrange(6):
        case 0:
            return NamedTuple("Row", list(kinds.items()))
        case 1:
            fields = {name: rng.choice([kind, NotRequired[kind]]) for name, kind in aliased.items()}
            return pydantic.with_config(config)(TypedDict("Entry", fields))  # type: ignore
        case 2:
            made = dataclasses.make_dataclass("Data", aliased.items(), frozen=rng.random() < 0.5)
            return pydantic.with_config(config)(made)
    fields = {name: (kind, rng.choice([..., None])) for name, kind in aliased.items()}
    return pydantic.create_model("Model", __config__=config, **fields)


def random_type(rng: random.Random, depth: int) -> Any:
    def inner() -> Any:
        return random_type(rng, depth - 1)

    match rng.randrange(10) if depth else None:
        case 0:
            holder = rng.choice([list, set, frozenset, collections.deque, Sequence])
            return constrained(rng, holder[inner()], Field(**lengths(rng)))
        case 1:
            return rng.choice([tuple[inner(), inner()], tuple[inner(), ...]])
        case 2:
            holder = rng.choice([dict, collections.OrderedDict])
            return constrained(rng, holder[scalar(rng), inner()], Field(**lengths(rng)))
        case 3:
            return Annotated[inner(), None] | Annotated[inner(), None]
        case 4 | 5 | 6 | 7:
            return record(rng, depth - 1)
    return scalar(rng)


@pytest.mark.parametrize("batch", range(4 * SCALE))
def test_what_is_generated_loads(batch):
    enforced = 0
    for seed in range(batch * 40, batch * 40 + 40):
        kind = random_type(random.Random(seed), depth=2)
        kind = type(None) if kind is None else kind
        try:
            grammar = mw.Grammar.json_schema(json.dumps(mw.json_schema(kind)))
        except (mw.UnsupportedError, mw.UnsatisfiableError):
            continue
        enforced += 1
        loader = pydantic.TypeAdapter(kind)
        for walk in range(6):
            text = random_text(grammar, seed * 6 + walk, max_tokens=400)
            try:
                loader.validate_json(text)
            except Exception as error:
                pytest.fail(f"seed {seed}: {text} does not load as {kind}: {error}")
    # Refusing everything would pass too.
    assert enforced >= 24
