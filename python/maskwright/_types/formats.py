"""Values that are written as strings: dates, times, UUIDs, URLs and addresses."""

import re

from .core import (
    Core,
    Schema,
    Unenforceable,
    any_of,
    expect_only,
    length_range,
    require_pattern,
    with_lengths,
)

_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?"
_DATE = (
    r"(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
)
# Two hyphens in a row could start Punycode, which must decode.
_LABEL = "[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# A URL parser takes a host that ends in a number for an IPv4 address.
_HOST = rf"(({_LABEL}\.)*(?=[a-zA-Z]){_LABEL}|{_OCTET}(\.{_OCTET}){{3}})"
_PORT = r"(:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
_RESERVED_DOMAINS = "arpa|invalid|local|localhost|onion|test"

EMAIL = (
    rf"^(?=.{{0,254}}$)[\w+'-]+(\.[\w+'-]+)*@({_LABEL}\.)+(?!({_RESERVED_DOMAINS})$)[a-z]{{2,}}$"
)


def date(core: Core) -> Schema:
    expect_only(core)
    return {"type": "string", "format": "date", "pattern": "^(?!0000)"}


def time(core: Core) -> Schema:
    return _with_zone(core, {"format": "time", "pattern": "^.{6}[0-5]"}, _TIME)


def datetime(core: Core) -> Schema:
    aware = {"format": "date-time", "pattern": "^(?!0000).{17}[0-5]"}
    return _with_zone(core, aware, f"{_DATE}T{_TIME}")


def _with_zone(core: Core, aware: Schema, naive: str) -> Schema:
    """The standard formats need an offset, and allow a year 0 and a leap second."""
    expect_only(_truncating(core), "tz_constraint")
    forms = {"aware": aware, "naive": {"pattern": f"^{naive}$"}}
    wanted = core.get("tz_constraint")
    if wanted is not None and wanted not in forms:
        raise Unenforceable(f"a fixed offset on a {core['type']}")
    return {"type": "string", **any_of(forms[name] for name in forms if wanted in (name, None))}


def timedelta(core: Core) -> Schema:
    expect_only(_truncating(core))
    # Larger counts could add up to more days than a `timedelta` holds.
    counts = r"^P(\d{1,6}[YMWD])*(T(\d{1,5}[HMS])*)?$"
    return {"type": "string", "format": "duration", "pattern": counts}


def _truncating(core: Core) -> Core:
    """Without the setting that says that extra digits of a second are no error."""
    harmless = ("microseconds_precision", "truncate")
    return {key: value for key, value in core.items() if (key, value) != harmless}


def uuid(core: Core) -> Schema:
    expect_only(core, "version")
    schema = {"type": "string", "format": "uuid"}
    if "version" in core:
        require_pattern(schema, f"^.{{14}}{core['version']}.{{4}}[89abAB]")
    return schema


def url(core: Core) -> Schema:
    """A URL parser is stricter than RFC 3986 about hosts and ports."""
    defaults = ("default_host", "default_port", "default_path")
    settings = ("allowed_schemes", "host_required", "preserve_empty_path")
    expect_only(core, "max_length", *settings, *defaults)
    schemes = core.get("allowed_schemes") or ()
    named = "|".join(re.sub("[+.]", r"[\g<0>]", scheme) for scheme in schemes)
    after_scheme = rf"://([\w.~%-]+(:[\w.~%-]+)?@)?{_HOST}{_PORT}([/?#]|$)"
    forms = [f"(?!file:)({named or '[a-z][a-z0-9+]*'}){after_scheme}"]
    if not core.get("host_required"):
        forms += ["file:///"] if not schemes or "file" in schemes else []
        forms += [] if schemes else [r"(mailto|tel|urn|data):[\w+]"]
    schema: Schema = {"type": "string", "format": "uri", "pattern": f"^({'|'.join(forms)})"}
    with_lengths(schema, core, "Length")
    if "later" in core:
        # A later step measures the URL once it is normalised, which may add a `/` and escape `'`.
        if any(name in core for name in defaults):
            raise Unenforceable("the length of a URL that has defaults")
        require_pattern(schema, "^[^']*$")
        schema["maxLength"] = max((length_range(core)[1] or 0) - 1, 0)
    return schema
