"""What Maskwright raises and reports."""

from dataclasses import dataclass
from typing import Any


class MaskwrightError(ValueError):
    """A refusal. Its text names the place and the cause."""

    pointer: str | None = None
    """The place in a schema, such as `#/properties/code`."""
    span: tuple[int, int] | None = None
    """The UTF-8 bytes of the source that are at fault."""
    help: str | None = None
    """What to do about it."""


class GrammarError(MaskwrightError):
    """A schema, regex or grammar does not compile."""


class GrammarSyntaxError(GrammarError):
    """The source is not well-formed JSON, regex or grammar text."""


class InvalidGrammarError(GrammarError):
    """The source parses, but is not a meaningful schema or grammar."""


class UnsupportedError(GrammarError):
    """A constraint cannot be enforced."""


class UnsatisfiableError(GrammarError):
    """No text satisfies the grammar."""


class UnresolvedReferenceError(GrammarError):
    """A reference leads nowhere."""


class LimitError(MaskwrightError):
    """One of the `Limits` was reached."""


class VocabularyError(MaskwrightError):
    """The vocabulary is malformed, or cannot spell what the grammar needs."""


class BudgetError(MaskwrightError):
    """No output is known to fit in `max_tokens`."""


class ClosedEarlyError(MaskwrightError):
    """The output reached `max_tokens` and was closed early, so data may be missing or invented."""

    text: str = ""
    """The closed output, which follows the grammar."""
    value: Any = None
    """What `generate` would have returned for it; `None` if a validator refused it."""


class ArgumentError(MaskwrightError):
    """An argument is out of range, such as a token id or a mask's width."""


class ModelError(MaskwrightError):
    """A model's logits have the wrong shape, hold NaN or give no allowed token a chance, or its
    server has failed."""


@dataclass(frozen=True)
class GrammarWarning:
    """Something in the source that was ignored or dropped."""

    pointer: str
    message: str

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}"


@dataclass(frozen=True)
class Mismatch:
    """Where a text first leaves a grammar."""

    offset: int
    """In UTF-8 bytes. It is the text's length if the text ends too early."""
    expected: str
    place: str
    """A JSON pointer into the text, or a rule's name."""
