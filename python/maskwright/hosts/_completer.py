"""What `maskwright.generate` needs from a host."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from .._native import Grammar, Vocabulary
from ..errors import ArgumentError

if TYPE_CHECKING:
    from ..decode import LanguageModel

Messages = list[dict[str, Any]]


@dataclass(frozen=True)
class Completion:
    text: bytes
    tokens: list[int]
    """The output's first tokens: all of them, or all but the last."""
    cut_off_after: int | None
    """How many tokens there was room for, if the output did not end in them."""


class Completer(Protocol):
    """What is kept for one model. It holds no reference to the model."""

    vocabulary: Vocabulary
    tokenizer: Any

    def language_model(self, model: Any) -> "LanguageModel | None":
        """The model for a `Decoder`, unless only the host's own loop can run it."""

    def encode_chat(self, model: Any, messages: Messages) -> list[int]:
        """The prompt for a `Decoder`."""

    def complete(
        self,
        model: Any,
        messages: Messages,
        grammar: Grammar,
        max_tokens: int,
        options: dict[str, Any],
        opening: list[int] | None = None,
    ) -> Completion:
        """With an `opening`, the output starts with those tokens and is made to end in time."""


def refuse_options(options: dict[str, Any], names: Iterable[str]) -> None:
    """`generate` returns one whole answer, and decides itself where that ends."""
    for name in names:
        if options.get(name):
            raise ArgumentError(f"`generate` cannot honour {name}; help: use a `LogitsProcessor`")


def without_system_message(messages: Messages) -> Messages:
    """For a template that refuses one: its text goes before the first of the others."""
    system, first, *others = messages
    parts = [system["content"], first["content"]]
    if all(isinstance(part, str) for part in parts):
        return [{**first, "content": "\n\n".join(parts)}, *others]
    listed = [[{"type": "text", "text": part}] if isinstance(part, str) else part for part in parts]
    return [{**first, "content": listed[0] + listed[1]}, *others]
