"""Whatever is generated for a Python type must load as that type."""

import dataclasses
import datetime as dt
import enum
import json
import math
import re
import uuid
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network, IPv6Address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

import annotated_types
import maskwright as mw
import pydantic
import pytest
from maskwright import Grammar
from maskwright._types import adapter
from pydantic import AfterValidator, AliasChoices, AliasPath, Field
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


def model(config: Any = None, **fields: Any) -> Any:
    return pydantic.create_model("Model", __config__=config, **fields)


def patterned(pattern: Any) -> Any:
    return Annotated[str, Field(pattern=pattern)]


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = Field("cat", alias="Kind")


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = Field("dog", alias="Kind")


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]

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
        (search, '{"query":"a"}', '{"query":"a","limit":6}'),
    ],
)
def test_what_python_cannot_hold_is_left_out(kind, good, bad):
    grammar = Grammar.json_schema(kind)
    assert grammar.check(good) is None and grammar.check(bad) is not None


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (patterned(r"^\w+$"), ["José", "a b"]),
        (patterned(r"^[^\w\s]+$"), ["é", "?"]),
        (patterned("^[[:alpha:]]+$"), ["ab", "a]"]),
        (patterned("^a$"), ["a", "a\n"]),
        (patterned(re.compile("^a$")), ["a", "a\n", "a\n\n"]),
        (patterned(re.compile("^[^a-z]+$", re.I)), ["A", "1", "\u212a"]),
        (patterned(re.compile(r"^\w\s$")), ["½\x1c", "\u0301 "]),
        (patterned(re.compile(r"\bb", re.A)), ["éb", "ab"]),
        (model({"regex_engine": "python-re"}, a=patterned("^x{,2}$")), [{"a": "x"}, {"a": "xxx"}]),
        (Annotated[str, AfterValidator(str), Field(pattern="^a")], ["ab", "ba"]),
        (
            model({"str_strip_whitespace": True, "str_min_length": 1}, a=str),
            [{"a": "x y"}, {"a": " "}],
        ),
        (
            model(a=(int, Field(validation_alias=AliasPath("n", 1)))),
            [{"n": ["x", 0]}, {"a": 0}, {"n": [0]}],
        ),
        (
            model({"extra": "allow"}, a=(int, Field(0, validation_alias=AliasChoices("b", "c")))),
            [{"b": 1, "d": "x"}, {"c": "x"}],
        ),
        (Annotated[bytes, Field(max_length=2)], ["ab", "é", "éé", "水"]),
        (model({"val_json_bytes": "hex"}, a=bytes), [{"a": "0aFF"}, {"a": "0aF"}, {"a": "xy"}]),
        (model({"val_json_bytes": "base64"}, a=bytes), [{"a": "YQ=="}, {"a": "YR=="}, {"a": "Y"}]),
        (dict[Literal["a", 1], int], [{"a": 0}, {"1": 0}]),
        (Annotated[float, Field(multiple_of=0.01)], [0.07, 8000000.01, 5 * 10**10, 0.001]),
        (Annotated[int | float, Field(gt=0, multiple_of=2)], [2, 3, 0]),
        (Fraction, ["1/3", "1/0", "x", 0.5]),
        (Annotated[Decimal, Field(max_digits=3)], ["123", "1.23", "0.001", "12.34"]),
        (Annotated[Decimal, Field(gt=0)], [2e10, 1e-9, 0]),
        (dt.datetime, ["2031-03-01T10:00:00", "2031-02-30T10:00:00"]),
        (pydantic.HttpUrl, ["http://u:p@127.0.0.1:65535/", "http://1.2.3.256", "http://a:65536"]),
        (Annotated[pydantic.SecretStr, Field(min_length=2)], ["ab", "a"]),
        (dict[pydantic.PositiveInt, int], [{"10": 0}, {"0": 0}]),
        (model(a=(int, Field(None, validate_default=True))), [{"a": 1}, {}]),
        (Pet, [{"Kind": "dog"}, {}]),
        (set[Any], [[1, "a"], [[1]]]),
    ],
    ids=lambda value: str(value)[:60],
)
def test_the_grammar_and_pydantic_give_the_same_verdict(kind, values):
    def loads(text):
        try:
            pydantic.TypeAdapter(kind).validate_json(text)
        except (pydantic.ValidationError, ZeroDivisionError):
            return False
        return True

    grammar, texts = Grammar.json_schema(kind), [json.dumps(value) for value in values]
    verdicts = {text: loads(text) for text in texts}
    assert {text: grammar.check(text) is None for text in texts} == verdicts
    assert set(verdicts.values()) == {True, False}


def test_a_decimals_digits_come_to_an_end():
    grammar = Grammar.json_schema(Decimal)
    assert grammar.check(f'"{"9" * 64}"') is None and grammar.check(f'"{"9" * 65}"')


def test_the_exported_schema_is_the_whole_grammar():
    kind = model(name=patterned(r"^\w+$"), line=Line)
    exported = Grammar.json_schema(json.dumps(mw.json_schema(kind)))
    assert exported.check('{"name":"José","line":{"name":"a"}}') is None
    assert exported.check('{"name":"José","line":{"name":"a","other":1}}')
    assert Grammar.json_schema(Line, extra_keys="schema").check('{"name":"a","other":1}') is None


def test_a_refusal_names_the_field():
    with pytest.raises(mw.UnsupportedError, match=r"^Model\.due: the constraint now_op=past"):
        mw.json_schema(model(due=list[pydantic.PastDate]))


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
        dict[Literal[1, 2], int],
        Literal[Colour.RED],
        Annotated[Fraction, AfterValidator(abs), Field(gt=0)],
        Annotated[dt.date, AfterValidator(str), Field(gt=dt.date(2020, 1, 1))],
        Annotated[set[float], Field(min_length=2)],
        Annotated[str, Field(pattern=re.compile(r"(.)\1"))],
        Annotated[str, annotated_types.Predicate(str.islower)],
        set[Line],
        type[int],
        pydantic.Base64Str,
        pydantic.FilePath,
        pydantic.ImportString,
        model(a=(int, Field(alias="b")), b=(str, ...)),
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
