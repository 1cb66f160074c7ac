"""Typed objects from every prefix of a JSON text."""

import dataclasses
import datetime
from typing import Annotated, Literal

import maskwright as mw
import pydantic
from maskwright._generate.partial import partial_value


@dataclasses.dataclass(frozen=True)
class Stop:
    day: datetime.date
    hours: float


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Trip(pydantic.BaseModel):
    name: str = pydantic.Field(alias="Name")
    stops: list[Stop] | None
    pet: Cat | Dog


TEXT = (
    '{"Name": "A\\"1", "stops": [{"day": "2031-03-01", "hours": -12.5e1}], "pet": {"kind": "dog"}}'
)


def test_no_prefix_shows_a_value_that_the_whole_lacks():
    parts = [partial_value(Trip, TEXT[:length]) for length in range(1, len(TEXT) + 1)]
    assert parts[-1] == Trip.model_validate_json(TEXT)
    parts = [part for part in parts if part is not None]
    stops = [stop for part in parts for stop in part.stops or ()]
    assert {part.name for part in parts} == {None, "", "A", 'A"', 'A"1'}
    assert {stop.day for stop in stops} == {None, datetime.date(2031, 3, 1)}
    assert {stop.hours for stop in stops} == {None, -125}


def test_a_quote_is_a_span_of_its_source():
    class Fact(pydantic.BaseModel):
        who: list[Annotated[str, mw.Quote, pydantic.Field(min_length=2)]]

    grammar = mw.Grammar.json_schema(Fact, quote_source="Zoë met a man.")
    assert grammar.quotes('{"who": ["a man", "Zoë"]}') == {"/who/0": (8, 13), "/who/1": (0, 3)}
    assert all(grammar.check(f'{{"who": ["{text}"]}}') for text in ("Zo", "a", "a woman"))
