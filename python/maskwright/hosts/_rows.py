"""Edits single bits of a mask's row."""

from collections.abc import Iterable
from typing import Any

import numpy


def set_bits(bitmask: Any, row: int, tokens: Iterable[int], allowed: bool) -> None:
    words = numpy.asarray(bitmask)[row].view(numpy.uint32)
    for token in tokens:
        bit = numpy.uint32(1 << (token & 31))
        words[token >> 5] = words[token >> 5] | bit if allowed else words[token >> 5] & ~bit


def allow_only(bitmask: Any, row: int, tokens: Iterable[int]) -> None:
    bitmask[row] = 0
    set_bits(bitmask, row, tokens, True)
