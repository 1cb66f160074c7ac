"""The part of a logits processor that does not depend on the host's array type."""

from itertools import takewhile
from typing import Any

import numpy

from .._bitmask import allocate_bitmask
from .._native import Grammar, Matcher, Vocabulary, fill_bitmasks
from ..errors import ArgumentError
from ._prefixes import Node, PrefixTree
from ._rows import allow_only


class Processor:
    def __init__(
        self, vocabulary: Vocabulary, grammar: Grammar, *, max_tokens: int | None = None
    ) -> None:
        self._vocabulary = vocabulary
        self._tree = PrefixTree(
            Matcher(vocabulary, grammar, max_tokens=max_tokens), vocabulary.size
        )
        self._bitmask = allocate_bitmask(vocabulary)

    def reset(self) -> None:
        """Forgets the last generation.

        This is only needed before a prompt that is the last prompt plus the start of its output
        or any one token, since that looks like the same generation going on.
        """
        self._tree.reset()

    def _fill(self, ids: Any) -> list[Node]:
        """Fills a row of the bitmask for each row of ids. One that left the grammar must end."""
        nodes = self._tree.advance(ids)
        if len(nodes) > len(self._bitmask):
            self._bitmask = allocate_bitmask(self._vocabulary, len(nodes))
        matchers = [node.matcher for node in nodes]
        fill_bitmasks(matchers, self._bitmask)
        for row, matcher in enumerate(matchers):
            if matcher is None:
                allow_only(self._bitmask, row, self._vocabulary.eos_token_ids)
        return nodes

    def _spell(self, tokens: list[int]) -> bytes:
        ends = self._vocabulary.eos_token_ids
        text = takewhile(lambda token: token not in ends, tokens)
        return b"".join(self._vocabulary.token_bytes(token) or b"" for token in text)

    def _path(self, sequence: Any) -> list[Node]:
        nodes = self._tree.path(numpy.array(sequence, dtype=numpy.int64))
        if not nodes:
            raise ArgumentError("the sequence does not start with a prompt of the last generation")
        return nodes
