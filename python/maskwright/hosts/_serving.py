"""What the vLLM and SGLang backends share: the operator's options, and failing closed."""

import functools
import logging
import os
from collections.abc import Callable, Iterable
from typing import Any

from .._native import Grammar, Limits, Matcher, Vocabulary, option_names
from ..errors import ArgumentError, MaskwrightError
from ._rows import allow_only

logger = logging.getLogger("maskwright")

LIMITS = frozenset(name for name, is_limit in option_names() if is_limit)

_CONSTRUCTORS: dict[str, Callable[..., Grammar]] = {
    "json": Grammar.json_schema,
    "regex": Grammar.regex,
    "choice": Grammar.choice,
    "grammar": Grammar.gbnf_or_lark,
    "structural_tag": Grammar.structural_tag,
}


def operator_options() -> dict[str, Any]:
    """Reads `MASKWRIGHT_OPTIONS`, such as "key_order=any compile_work=20000000"."""
    settings = os.environ.get("MASKWRIGHT_OPTIONS", "").split()
    options: dict[str, Any] = dict(setting.partition("=")[::2] for setting in settings)
    try:
        check_options(options)
    except ArgumentError as error:
        raise ArgumentError(f"MASKWRIGHT_OPTIONS: {error}") from None
    return options


def check_options(options: dict[str, Any]) -> None:
    """Refuses an unknown name or value, without waiting for a grammar to need it."""
    try:
        Grammar.choice([""], **options)
    except TypeError as error:
        raise ArgumentError(str(error)) from None
    except ArgumentError:
        raise
    except MaskwrightError:
        pass  # The options were read, and a limit is very low.


def load_vocabulary(tokenizer: Any, options: dict[str, Any], **keywords: Any) -> Vocabulary:
    """A vocabulary has a cache too, so the operator's limits hold for it."""
    vocabulary = Vocabulary.from_tokenizer(tokenizer, **keywords)
    if "cache_bytes" in options:
        return vocabulary.with_limits(Limits(cache_bytes=options["cache_bytes"]))
    return vocabulary


@functools.lru_cache(maxsize=64)
def compile_request(kind: str, source: Any, **options: Any) -> Grammar:
    """`kind` is "json", "regex", "choice", "grammar" or "structural_tag"."""
    grammar = _CONSTRUCTORS[kind](source, **options)
    for warning in grammar.warnings:
        logger.warning("%r", str(warning))
    return grammar


class RequestMatcher:
    """A matcher whose errors fail its own request, where an exception would stop the server."""

    def __init__(self, start: Matcher) -> None:
        self.matcher = start.fork()
        self.accepted = 0
        self._failed_at: int | None = None

    def accept_all(self, tokens: Iterable[int]) -> bool:
        """Accepts every token up to an end token, or none of them."""
        before = self.accepted
        for token in tokens:
            if self.matcher.is_finished:
                break
            if not self._accept(token):
                self.rollback(self.accepted - before)
                return False
        return True

    def count_valid(self, tokens: Iterable[int]) -> int:
        """How many tokens, up to an end token, would be accepted."""
        before = self.accepted
        for token in tokens:
            if self.matcher.is_finished or not self._accept(token):
                break
        count = self.accepted - before
        self.rollback(count)
        return count

    def rollback(self, count: int) -> None:
        self.matcher.rollback(count)
        self.accepted -= count

    def fill(self, bitmask: Any, row: int) -> None:
        """A step that fails offers only end tokens, since the host must draw something.

        That token is then refused even if the text is complete: `12` may have been `125`.
        """
        try:
            self.matcher.fill_bitmask(bitmask, row)
        except MaskwrightError:
            logger.exception("a mask could not be computed")
            allow_only(bitmask, row, self.matcher.eos_token_ids)
            self._failed_at = self.accepted
        else:
            if self._failed_at is not None and self._failed_at >= self.accepted:
                # The failure was further along a draft that has been given up.
                self._failed_at = None

    def _accept(self, token: int) -> bool:
        try:
            is_taken = self.accepted != self._failed_at and self.matcher.accept_token(token)
        except ArgumentError:
            return False  # Hosts pad their drafts with -1.
        except MaskwrightError:
            logger.exception("a token could not be checked")
            return False
        self.accepted += is_taken
        return is_taken
