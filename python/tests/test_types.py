"""Whatever is generated for a Python type must load as that type."""

import dataclasses
import datetime as dt
import enum
import json
import math
import uuid
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

import maskwright as mw
import pydantic
import pytest
from maskwright import Grammar
from maskwright._types import adapter
from pydantic import Field
from support import random_text


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclasses.dataclass
class Line:
    name: Annotated[str, Field(max_length=3)]
    colour: Colour = Colour.RED


class Invoice(pydantic.BaseModel):
    total: float = Field(gt=0, alias="Total")
    lines: list[Line] = Field(max_length=2)
    due: dt.date | None = None


class Tree(TypedDict):
    size: int
    children: NotRequired[list["Tree"]]


class Point(NamedTuple):
    x: int
    y: bool


def search(query: str, *rest: int, limit: Annotated[int, Field(ge=1, le=5)] = 3) -> None:
    raise AssertionError("a function is never called")


TYPES = [
    *(Colour, Line, Invoice, Tree, list[Tree] | None, Point, search, Literal["a", 1]),
    *(dt.date, dt.time, dt.datetime, dt.timedelta, pydantic.NaiveDatetime, pydantic.AwareDatetime),
    *(uuid.UUID, pydantic.UUID4, IPv4Address, IPv6Address, pydantic.IPvAnyAddress, bytes, Path),
    *(pydantic.HttpUrl, pydantic.AnyUrl, pydantic.EmailStr, complex, Decimal, set[Level]),
    *(dict[int, bool], dict[Level, bool], dict[Colour, bool], dict[dt.date, bool]),
    dict[Annotated[str, Field(pattern="^a+$")], bool],
    Annotated[float, Field(gt=0, lt=1)],
    Annotated[int, pydantic.AfterValidator(int), Field(gt=5)],
    Annotated[Decimal, Field(max_digits=4, decimal_places=2)],
    Annotated[Decimal, Field(gt=0, max_digits=5, decimal_places=2)],
    Annotated[Decimal, Field(ge=1)],
]


@pytest.mark.parametrize("kind", TYPES, ids=str)
def test_random_outputs_load(kind):
    grammar, load = Grammar.json_schema(kind), adapter(kind).validate_json
    assert grammar.warnings == []
    for seed in range(40):
        load(random_text(grammar, seed, max_tokens=120))


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (dt.date, '"0001-01-01"', '"0000-01-01"'),
        (dt.datetime, '"2016-12-31T23:59:59Z"', '"2016-12-31T23:59:60Z"'),
        (dt.time, '"23:59:59Z"', '"23:59:60Z"'),
        (dt.timedelta, '"P1DT2H"', '"P1000000000D"'),
        (float, "1.7e308", "1.8e308"),
        (Annotated[float, Field(gt=0)], "1e-300", "1e-999"),
        (Annotated[float, Field(lt=1)], "0.99", "0.99999999999999999999"),
        (pydantic.HttpUrl, '"https://a-1.example.org:8080/x?y"', '"ftp://example.org"'),
        (pydantic.EmailStr, '"a.b+c@example.org"', '"a@example.invalid"'),
        (Line, '{"name":"a"}', '{"name":"a","other":1}'),
        (Tree, '{"size":1,"children":[{"size":2}]}', '{"size":1,"children":[{}]}'),
        (search, '{"query":"a"}', '{"limit":3,"query":"a"}'),
    ],
)
def test_what_python_cannot_hold_is_left_out(kind, good, bad):
    grammar = Grammar.json_schema(kind)
    assert grammar.check(good) is None and grammar.check(bad) is not None


def test_floats_are_finite():
    grammar = Grammar.json_schema(float)
    assert all(math.isfinite(json.loads(random_text(grammar, seed))) for seed in range(200))


@pytest.mark.parametrize(
    "kind",
    [
        pydantic.PastDate,
        Annotated[dt.date, Field(gt=dt.date(2020, 1, 1))],
        IPv4Network,
        dict[float, int],
    ],
    ids=str,
)
def test_a_constraint_outside_json_schema_is_refused_unless_lenient(kind):
    with pytest.raises(mw.UnsupportedError, match="lenient"):
        Grammar.json_schema(kind)
    with pytest.warns(UserWarning, match="not enforced"):
        Grammar.json_schema(kind, lenient=True)


def test_a_class_without_fields_is_refused():
    with pytest.raises(mw.InvalidGrammarError, match="has no JSON Schema"):
        Grammar.json_schema(json.JSONDecoder)
