"""Strings and bytes.

A `pattern` that starts with `(?u)` is read as the `regex` crate reads it, which is Pydantic's
engine. Any other is ECMA-262, in which `\\w` is ASCII and `[[:alpha:]]` is no class.
"""

import re

from . import python_re
from .core import (
    LENGTHS,
    Core,
    Schema,
    Unenforceable,
    any_of,
    checks,
    expect_only,
    length_range,
    require_pattern,
    values_of,
    with_lengths,
)

_CHANGES = ("strip_whitespace", "to_lower", "to_upper")
# For each of those, the texts that it leaves as they are.
_UNCHANGED = {
    "strip_whitespace": r"(?u)^(\S((?s).*\S)?)?$",
    "to_lower": r"(?u)^\P{Changes_When_Lowercased}*$",
    "to_upper": r"(?u)^\P{Changes_When_Uppercased}*$",
}
# The last code point that UTF-8 writes in one, two, three and four bytes.
_UTF8_ENDS = ("7F", "7FF", "FFFF", "10FFFF")


def with_settings(core: Core, config: Core) -> Core:
    """A `str` schema with what its model's configuration says of all strings."""
    names = (*LENGTHS, *_CHANGES)
    settings = {name: config[f"str_{name}"] for name in names if f"str_{name}" in config}
    later = [
        {**settings, **check} if check.get("type") == "str" else check
        for check in core.get("later", ())
    ]
    return {**settings, **core, "later": later}


def is_changed(core: Core) -> bool:
    """Whether loading can make two different strings the same."""
    return any(any(values_of(core, name)) for name in _CHANGES)


def string(core: Core, config: Core) -> Schema:
    core = with_settings(core, config)
    ignored = ("regex_engine", "coerce_numbers_to_str")
    expect_only(core, *LENGTHS, *_CHANGES, "pattern", "ascii_only", *ignored)
    schema = with_lengths({"type": "string"}, core, "Length")
    changes: set[str] = set()
    for check in checks(core):
        # A step strips, then checks, then changes the case. Where a check would see a changed
        # text, only the texts that do not change are allowed.
        changes |= {"strip_whitespace"} if check.get("strip_whitespace") else set()
        if "pattern" in check or check.get("min_length") or "max_length" in check:
            for change in sorted(changes):
                is_harmless = change == "strip_whitespace" and "pattern" not in check
                if not is_harmless or check.get("min_length"):
                    require_pattern(schema, _UNCHANGED[change])
        if "pattern" in check:
            engine = check.get("regex_engine", config.get("regex_engine"))
            require_pattern(schema, _pattern(check["pattern"], engine))
        if check.get("ascii_only"):
            require_pattern(schema, r"^[\x00-\x7F]*$")
        changes |= {name for name in _CHANGES if check.get(name)}
    return schema


def _pattern(pattern: str | re.Pattern[str], engine: str | None) -> str:
    if isinstance(pattern, re.Pattern) or engine == "python-re":
        return "(?u)" + python_re.translate(re.compile(pattern))
    return "(?u)" + pattern


def byte_string(core: Core, config: Core) -> Schema:
    """`bytes`, whose lengths count the decoded bytes and not the characters."""
    expect_only(core, *LENGTHS)
    (least, most), encoding = length_range(core), config.get("val_json_bytes", "utf8")
    if encoding == "hex":
        return {"type": "string", "pattern": f"^([0-9a-fA-F]{{2}}){_repeat(least, most)}$"}
    if encoding == "base64":
        forms = (_base64(last, least, most, padding="?") for last in ("_-", "+/"))
        return {"type": "string", "pattern": f"^({'|'.join(forms)})$"}
    if encoding != "utf8":
        raise Unenforceable(f"val_json_bytes={encoding!r}")
    if most is None:
        return with_lengths({"type": "string"}, core, "Length")
    # No keyword counts bytes, so every character is counted as wide as the text's widest.
    widths = [
        {"pattern": rf"(?u)^[\x00-\x{{{end}}}]*$", "maxLength": most // width}
        for width, end in enumerate(_UTF8_ENDS, 1)
        if most // width >= max(least, 1) or width == 1
    ]
    return {"type": "string", "minLength": least, **any_of(widths)}


def base64_text(is_url_safe: bool) -> str:
    """The pattern of `Base64Bytes` or `Base64UrlBytes`."""
    return f"^({_base64('_-' if is_url_safe else '+/', 0, None, padding='')})$"


def _base64(last_letters: str, least: int, most: int | None, padding: str) -> str:
    letter = f"[A-Za-z0-9{last_letters}]"
    # Four letters hold three bytes. The bits that one or two last bytes leave over must be zero.
    tails = ("", f"{letter}[AQgw](==){padding}", f"{letter}{{2}}[AEIMQUYcgkosw048]={padding}")
    forms = []
    for spare, tail in enumerate(tails):
        fewest = max(0, -((spare - least) // 3))
        groups = None if most is None else (most - spare) // 3
        if groups is None or groups >= fewest:
            forms.append(f"({letter}{{4}}){_repeat(fewest, groups)}{tail}")
    return "|".join(forms) or r"[^\s\S]"


def _repeat(least: int, most: int | None) -> str:
    return f"{{{least},{'' if most is None else most}}}"
