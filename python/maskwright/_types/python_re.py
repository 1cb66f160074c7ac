"""Rewrites a pattern of Python's `re` in the syntax of the `regex` crate.

The two differ in what `\\w`, `\\s`, `$` and case-insensitivity mean, and `re`'s classes follow the
interpreter's Unicode version. So `re` itself parses the pattern and lists each class's characters.
"""

import functools
import re
import sys
from array import array
from re import _parser
from typing import Any

from .core import Unenforceable

_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_NOTHING = r"[^\s\S]"


def translate(pattern: re.Pattern[str]) -> str:
    if not isinstance(pattern.pattern, str):
        raise Unenforceable("a pattern of bytes")
    parsed = _parser.parse(pattern.pattern, pattern.flags)
    return _sequence(parsed, parsed.state.flags)


def _sequence(items: Any, flags: int) -> str:
    return "".join(_item(kind.name, value, flags) for kind, value in items)


def _item(kind: str, value: Any, flags: int) -> str:
    match kind:
        case "LITERAL" if not flags & re.IGNORECASE:
            return _NOTHING if 0xD800 <= value <= 0xDFFF else _character(value)
        case "LITERAL" | "NOT_LITERAL":
            return _class(f"[{'^' if kind == 'NOT_LITERAL' else ''}{_escape(value)}]", flags)
        case "IN":
            return _class(f"[{''.join(_member(*member) for member in value)}]", flags)
        case "ANY":
            return "(?s:.)" if flags & re.DOTALL else r"[^\n]"
        case "BRANCH":
            return f"(?:{'|'.join(_sequence(branch, flags) for branch in value[1])})"
        case "SUBPATTERN":
            _, added, removed, inner = value
            removed |= re.ASCII if added & re.UNICODE else 0
            return f"(?:{_sequence(inner, (flags | added) & ~removed)})"
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, inner = value
            most = "" if most == _parser.MAXREPEAT else most
            return f"(?:{_sequence(inner, flags)}){{{least},{most}}}"
        case "ASSERT" | "ASSERT_NOT":
            direction, inner = value
            look = ("<" if direction < 0 else "") + ("=" if kind == "ASSERT" else "!")
            return f"(?{look}{_sequence(inner, flags)})"
        case "AT":
            return _anchor(value.name, flags)
        case "FAILURE":
            return _NOTHING
    raise Unenforceable("a backreference, an atomic group or a possessive repeat in a pattern")


def _anchor(name: str, flags: int) -> str:
    match name:
        case "AT_BEGINNING" if flags & re.MULTILINE:
            return "(?m:^)"
        case "AT_BEGINNING" | "AT_BEGINNING_STRING":
            return "^"
        case "AT_END":
            return "(?m:$)" if flags & re.MULTILINE else r"(?=\n?$)"
        case "AT_END_STRING":
            return "$"
    word = _class(r"[\w]", flags & re.ASCII)
    if name == "AT_BOUNDARY":
        return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
    # Before Python 3.14, `\B` does not match in an empty text.
    unless_empty = "" if re.search(r"\B", "") else "(?!^$)"
    return f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}){unless_empty})"


def _member(kind: Any, value: Any) -> str:
    """One member of a class, in `re`'s own syntax."""
    match kind.name:
        case "NEGATE":
            return "^"
        case "LITERAL":
            return _escape(value)
        case "RANGE":
            return "-".join(map(_escape, value))
    category = _CATEGORIES[value.name.rpartition("_")[2]]
    return category.upper() if "_NOT_" in value.name else category


@functools.lru_cache(maxsize=512)
def _class(text: str, flags: int) -> str:
    """The characters that `re` finds for a class, as ranges."""
    runs = re.compile(f"{text}+", flags & (re.IGNORECASE | re.ASCII))
    ranges = ""
    for characters in _all_characters():
        for run in runs.finditer(characters):
            first, last = ord(characters[run.start()]), ord(characters[run.end() - 1])
            ranges += _character(first) + ("" if last == first else f"-{_character(last)}")
    return f"[{ranges}]" if ranges else _NOTHING


@functools.cache
def _all_characters() -> list[str]:
    """Those before the surrogates, and those after."""
    blocks = (range(0xD800), range(0xE000, sys.maxunicode + 1))
    return [array("I", block).tobytes().decode(f"utf-32-{sys.byteorder[0]}e") for block in blocks]


def _escape(code: int) -> str:
    return rf"\U{code:08X}"


def _character(code: int) -> str:
    return chr(code) if code < 128 and chr(code).isalnum() else rf"\x{{{code:X}}}"
