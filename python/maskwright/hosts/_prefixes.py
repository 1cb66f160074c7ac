"""Finds the matcher for each row of a batch, in hosts that show a processor only the token ids.

Such a host may reorder its rows, go back to a shorter prefix or probe an invalid one, so matchers
are kept in a tree of token prefixes and never by row.
"""

from typing import Any

from .._native import Matcher
from ..errors import ArgumentError


class Node:
    """One prefix of an output. Its matcher is `None` if the prefix has left the grammar."""

    __slots__ = ("children", "log_mass", "matcher")

    def __init__(self, matcher: Matcher | None) -> None:
        self.matcher = matcher
        self.children: dict[int, Node] = {}
        self.log_mass: float | None = None

    def child(self, token: int, size: int) -> "Node":
        matcher = self.matcher
        if matcher is not None and matcher.is_finished:
            return self  # What follows the end token is padding.
        if token not in self.children:
            fork = matcher.fork() if matcher is not None and 0 <= token < size else None
            self.children[token] = Node(fork if fork and fork.accept_token(token) else None)
        return self.children[token]


class PrefixTree:
    """Follows one generation. The first rows that it is shown are the prompts."""

    def __init__(self, start: Matcher, size: int) -> None:
        self._start, self._size = start, size
        self._roots: dict[bytes, Node] = {}
        self.prompt_length = 0
        self._latest: list[tuple[bytes, Node]] = []

    def advance(self, ids: Any) -> list[Node]:
        """The node of each row of a two-dimensional NumPy array.

        Each row must be a prefix that the tree has seen, or one token longer.
        """
        if not self._roots:
            return self._begin(ids)
        latest = []
        for index, row in enumerate(ids):
            key = row.tobytes()
            node = self._follow(index, row, key) or self._search(row)
            if node is None:
                raise ArgumentError(
                    "these tokens are not part of the generation that the processor is following; "
                    "help: call its reset() before each generation"
                )
            latest.append((key, node))
        self._latest = latest
        return [node for _, node in latest]

    def is_next_step(self, row: Any) -> bool:
        """Whether the row is the last one and an allowed token that does not end it."""
        node = self._follow(0, row, row.tobytes()) if len(row) else None
        return node is not None and node.matcher is not None and not node.matcher.is_finished

    def path(self, row: Any) -> list[Node]:
        """The nodes from a sequence's prompt to its end; none if the prompt is another's."""
        root = self._roots.get(row[: self.prompt_length].tobytes())
        nodes = [] if root is None else [root]
        for token in row[self.prompt_length :].tolist() if nodes else ():
            if (node := nodes[-1].child(token, self._size)) is not nodes[-1]:
                nodes.append(node)
        return nodes

    def _begin(self, ids: Any) -> list[Node]:
        keys = [row.tobytes() for row in ids]
        self._roots = {key: Node(self._start.fork()) for key in keys}
        self.prompt_length = ids.shape[1]
        self._latest = [(key, self._roots[key]) for key in keys]
        return [node for _, node in self._latest]

    def _follow(self, index: int, row: Any, key: bytes) -> Node | None:
        """The usual step: the row extends one of the last call's, most likely its own."""
        length = len(key) - row.itemsize
        for rows in (self._latest[index : index + 1], self._latest):
            for parent_key, parent in rows:
                if len(parent_key) == length and key.startswith(parent_key):
                    return parent.child(row.item(-1), self._size)
        return None

    def _search(self, row: Any) -> Node | None:
        node = self._roots.get(row[: self.prompt_length].tobytes())
        output = row[self.prompt_length :].tolist()
        for token in output[:-1]:
            node = node and node.children.get(token)
        return node.child(output[-1], self._size) if node and output else node
