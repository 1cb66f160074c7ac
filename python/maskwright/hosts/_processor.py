"""The part of a logits processor that does not depend on the host's array type."""

import sys
from itertools import takewhile
from types import FrameType
from typing import Any, ClassVar

import numpy

from .._bitmask import allocate_bitmask
from .._native import Grammar, Matcher, Vocabulary, fill_bitmasks
from ..errors import ArgumentError
from ._prefixes import Node, PrefixTree
from ._rows import allow_only


class Generation:
    """The matchers and the bitmask of one call to the host."""

    def __init__(self, vocabulary: Vocabulary, start: Matcher) -> None:
        self._vocabulary = vocabulary
        self.tree = PrefixTree(start, vocabulary.size)
        self.bitmask = allocate_bitmask(vocabulary)

    def fill(self, ids: Any) -> list[Node]:
        """Fills a row of the bitmask for each row of ids. One that left the grammar must end."""
        nodes = self.tree.advance(ids)
        if len(nodes) > len(self.bitmask):
            self.bitmask = allocate_bitmask(self._vocabulary, len(nodes))
        matchers = [node.matcher for node in nodes]
        fill_bitmasks(matchers, self.bitmask)
        for row, matcher in enumerate(matchers):
            if matcher is None:
                allow_only(self.bitmask, row, self._vocabulary.eos_token_ids)
        return nodes


class Processor:
    _host_function: ClassVar[str]
    """The qualified name of the function that runs one generation in the host."""

    def __init__(
        self, vocabulary: Vocabulary, grammar: Grammar, *, max_tokens: int | None = None
    ) -> None:
        self._vocabulary = vocabulary
        self._start = Matcher(vocabulary, grammar, max_tokens=max_tokens)
        self.reset()

    def reset(self) -> None:
        """Forgets the last generation. Only a decoding loop of your own needs this."""
        self._latest = Generation(self._vocabulary, self._start)

    def _generation(self) -> Generation:
        """The generation that the caller belongs to.

        No host says when one starts, and the ids cannot: a new prompt may be the last one plus a
        token. So each is kept in the frame of the host's outermost call, and ends with it.
        """
        frame: FrameType | None = sys._getframe()
        outermost = None
        while frame is not None:
            if frame.f_code.co_qualname == self._host_function:
                outermost = frame
            frame = frame.f_back
        if outermost is None:
            return self._latest
        generations: dict[Processor, Generation] = outermost.f_locals.setdefault(__name__, {})
        if self not in generations:
            self._latest = generations[self] = Generation(self._vocabulary, self._start)
        return generations[self]

    def _spell(self, tokens: list[int]) -> bytes:
        ends = self._vocabulary.eos_token_ids
        text = takewhile(lambda token: token not in ends, tokens)
        return b"".join(self._vocabulary.token_bytes(token) or b"" for token in text)

    def _path(self, sequence: Any) -> list[Node]:
        nodes = self._latest.tree.path(numpy.array(sequence, dtype=numpy.int64))
        if not nodes:
            raise ArgumentError("the sequence does not start with a prompt of the last generation")
        return nodes
