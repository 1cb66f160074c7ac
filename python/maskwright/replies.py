"""What a `ReplyParser` reports as a model's reply grows. No event is ever taken back.

A call is a `CallStart`, some `Arguments`, and a `CallEnd` or a `BrokenCall`. Calls are numbered
from 0, and do not overlap.
"""

from dataclasses import dataclass

__all__ = ["Arguments", "BrokenCall", "CallEnd", "CallStart", "Event", "Text", "Thought"]


@dataclass(frozen=True)
class Thought:
    """More of the thought, without its markers."""

    text: str


@dataclass(frozen=True)
class Text:
    """More of the text or the answer, without its markers."""

    text: str


@dataclass(frozen=True)
class CallStart:
    """A call has begun. It has an `id` if its format writes one before the arguments."""

    index: int
    name: str
    id: str | None


@dataclass(frozen=True)
class Arguments:
    """More of a call's arguments. In every format, the pieces add up to a JSON object."""

    index: int
    json: str


@dataclass(frozen=True)
class CallEnd:
    """A call is whole. It has an `id` if its format writes one anywhere."""

    index: int
    id: str | None


@dataclass(frozen=True)
class BrokenCall:
    """A call was cut off or malformed, and must not be run. `text` is what the model wrote."""

    index: int
    text: str


Event = Thought | Text | CallStart | Arguments | CallEnd | BrokenCall
