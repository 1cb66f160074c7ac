"""What the vLLM and SGLang backends share: compiling requests, and failing closed."""

import functools
import logging
import re
from collections.abc import Iterable
from typing import Any

from .._native import Grammar, Matcher, Vocabulary
from ..errors import MaskwrightError
from ._rows import allow_only

logger = logging.getLogger("maskwright")

# Both servers take GBNF and Lark in one field. Only GBNF starts with `name ::=`.
_GBNF = re.compile(r"(?:[\s\ufeff]|#.*+)*+[\w.-]++\s*::=")


@functools.lru_cache(maxsize=64)
def compile_request(kind: str, source: Any, **schema_options: Any) -> Grammar:
    """`kind` is "json", "regex", "choice", "grammar" or "structural_tag"."""
    if kind == "json":
        grammar = Grammar.json_schema(source, **schema_options)
    elif kind == "structural_tag":
        grammar = Grammar.structural_tag(source, **schema_options)
    elif kind == "grammar":
        grammar = Grammar.gbnf(source) if _GBNF.match(source) else Grammar.lark(source)
    else:
        grammar = Grammar.regex(source) if kind == "regex" else Grammar.choice(source)
    for warning in grammar.warnings:
        logger.warning("%r", str(warning))
    return grammar


def accept_all(matcher: Matcher, tokens: Iterable[int]) -> bool:
    """Accepts every token up to an end token, or none of them."""
    accepted = 0
    try:
        for token in tokens:
            if matcher.is_finished:
                break
            if not matcher.accept_token(token):
                matcher.rollback(accepted)
                return False
            accepted += 1
    except MaskwrightError:
        logger.exception("a token could not be checked")
        matcher.rollback(accepted)
        return False
    return True


def fill_or_end(matcher: Matcher, vocabulary: Vocabulary, bitmask: Any, row: int) -> None:
    """An exception would stop the whole server, so a step that fails offers only end tokens.

    The matcher then refuses that token unless the text is complete, which fails the one request.
    """
    try:
        matcher.fill_bitmask(bitmask, row)
    except MaskwrightError:
        logger.exception("a mask could not be computed")
        allow_only(bitmask, row, vocabulary.eos_token_ids)
