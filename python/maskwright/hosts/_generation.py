"""The part of a logits processor that does not depend on the host's array type."""

from collections.abc import Sequence
from typing import Any

from .._bitmask import allocate_bitmask
from .._native import Matcher, Vocabulary, fill_bitmasks
from ._prefixes import Node, PrefixTree
from ._rows import allow_only


class Generation:
    """The matchers and the bitmask of one call to the host. Outputs start with `opening`."""

    def __init__(self, vocabulary: Vocabulary, start: Matcher, opening: Sequence[int]) -> None:
        self._vocabulary, self._opening = vocabulary, opening
        self.tree = PrefixTree(start, vocabulary.size)
        self.bitmask = allocate_bitmask(vocabulary)

    def fill(self, ids: Any) -> list[Node]:
        """Fills a row of the bitmask for each row of ids. One that left the grammar must end."""
        nodes = self.tree.advance(ids)
        if len(nodes) > len(self.bitmask):
            self.bitmask = allocate_bitmask(self._vocabulary, len(nodes))
        matchers = [node.matcher for node in nodes]
        fill_bitmasks(matchers, self.bitmask)
        written = ids.shape[1] - self.tree.prompt_length
        for row, matcher in enumerate(matchers):
            if matcher is None:
                allow_only(self.bitmask, row, self._vocabulary.eos_token_ids)
            elif written < len(self._opening):
                allow_only(self.bitmask, row, [self._opening[written]])
        return nodes
