"""Numbers. JSON Schema compares exact decimals, but Pydantic first rounds a number to a float."""

import math
import operator
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .core import BOUNDS, Core, Schema, Unenforceable, any_of, checks, expect_only, values_of

_COMPARE = {"ge": operator.ge, "gt": operator.gt, "le": operator.le, "lt": operator.lt}
_KEYWORDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
# As many as a JSON number may have by default. Without an end, a model can write digits for ever.
_MOST_DIGITS = 64
_DIGITS = rf"\d{{1,{_MOST_DIGITS}}}"
# A decimal of this many digits comes back unchanged from a float.
_FLOAT_DIGITS = 15


def integer(core: Core) -> Schema:
    expect_only(core, *BOUNDS, "multiple_of")
    schema: Schema = {"type": "integer"}
    for name, keyword in _KEYWORDS.items():
        if bounds := [bound for bound in values_of(core, name) if abs(bound) != math.inf]:
            is_lower = name.startswith("g")
            bound = max(bounds) if is_lower else min(bounds)
            # Above 0.5 is above 0, and at least 0.5 is at least 1.
            schema[keyword] = math.ceil(bound) if name in ("ge", "lt") else math.floor(bound)
    if multiples := values_of(core, "multiple_of"):
        if any(multiple != int(multiple) for multiple in multiples):
            raise Unenforceable("a fractional multiple_of on an int")
        schema["multipleOf"] = math.lcm(*map(int, multiples))
    return schema


def integer_text(schema: Schema) -> str | None:
    """A pattern for an integer that is a key, if the schema limits no more than its sign."""
    positive = rf"[1-9]\d{{0,{_MOST_DIGITS - 1}}}"
    match {name: value for name, value in schema.items() if name != "type"}:
        case {"minimum": 0, **others} if not others:
            return f"^(0|{positive})$"
        case {"minimum": 1, **others} | {"exclusiveMinimum": 0, **others} if not others:
            return f"^{positive}$"
        case limits:
            return None if limits else f"^(0|-?{positive})$"


def floating(core: Core) -> Schema:
    expect_only(core, *BOUNDS, "multiple_of", "allow_inf_nan")
    schema = _within_bounds(core, loaded=lambda number: number)
    multiples = [
        _float_multiples(check["multiple_of"], is_exact=check is not core)
        for check in checks(core)
        if "multiple_of" in check
    ]
    return {**schema, "allOf": multiples} if multiples else schema


def _within_bounds(core: Core, loaded: Any) -> Schema:
    """Finite numbers whose bounds hold after rounding: `1e-999` exceeds 0, but loads as 0.0."""
    least, most = -sys.float_info.max, sys.float_info.max
    for name in BOUNDS:
        inwards = math.inf if name.startswith("g") else -math.inf
        for bound in values_of(core, name):
            edge = float(bound)
            if math.isfinite(edge) and not _COMPARE[name](loaded(edge), bound):
                edge = math.nextafter(edge, inwards)
            least, most = (max(least, edge), most) if inwards > 0 else (least, min(most, edge))
    return {"type": "number", "minimum": least, "maximum": most}


def _float_multiples(multiple: Any, is_exact: bool) -> Schema:
    """Pydantic wants `round(x / m) * m` within 1e-9 of `x`, or in a later step `x % m == 0`."""
    step = float(multiple)
    written = Fraction(repr(step))
    rounding = abs(Fraction(step) / written - 1)
    if rounding == 0:
        # Such as 0.25 or 5. Their multiples are exact for as long as a float has the bits.
        return _multiples_within(step, 2**53 / written.denominator)
    if is_exact:
        raise Unenforceable(f"multiple_of={multiple} on a float behind a validator or in a union")
    # The two sides may be neighbouring floats, which are over 1e-9 apart from 2^23 on.
    # Past `largest`, the quotient itself could round to the wrong whole number.
    largest = step * 2**49
    allowed = [_multiples_within(step, min(2**23, largest))]
    if rounding <= 2**-54 and largest > 2**23:
        # The step, such as 0.01, is so close to its float that a whole `x` comes back exactly.
        allowed.append(_multiples_within(written.numerator, min(largest, 2**53)))
    return any_of(allowed)


def _multiples_within(step: float, size: float) -> Schema:
    return {"multipleOf": step, "exclusiveMinimum": -size, "exclusiveMaximum": size}


def decimal(core: Core) -> Schema:
    expect_only(core, *BOUNDS, "multiple_of", "allow_inf_nan", "max_digits", "decimal_places")
    multiples = [Decimal(str(multiple)) for multiple in values_of(core, "multiple_of")]
    if not multiples and not any(values_of(core, name) for name in BOUNDS):
        # A string keeps every digit.
        forms = "|".join(_decimal_text(*shape) for shape in _shapes(core))
        return {"type": "string", "pattern": f"^-?({forms})$"}

    # Only a number can be bounded. It loads as the shortest decimal that gives its float.
    schema = _within_bounds(core, loaded=lambda number: Decimal(repr(number)))
    needs = [{"multipleOf": float(multiple)} for multiple in multiples]
    if multiples or values_of(core, "max_digits") or values_of(core, "decimal_places"):
        # Rounding must then change no digit, so the two sides of the point share 15.
        finest = min((_places(multiple) for multiple in multiples), default=_FLOAT_DIGITS)
        most_places: dict[int, int] = {}
        for whole, places in _shapes(core):
            for kept in range(min(places, finest, _FLOAT_DIGITS) + 1):
                size = min(whole, _FLOAT_DIGITS - kept)
                most_places[size] = max(kept, most_places.get(size, 0))
        needs.append(any_of(_decimal_number(*shape) for shape in most_places.items()))
    return {**schema, "allOf": needs} if needs else schema


def _shapes(core: Core) -> list[tuple[int, int]]:
    """The most digits before and after the point, for each way to share `max_digits`."""
    digits = min(values_of(core, "max_digits"), default=None)
    places = min(values_of(core, "decimal_places"), default=None)
    if digits is None:
        return [(_MOST_DIGITS, _MOST_DIGITS if places is None else places)]
    if places is None:
        return [(digits - after, after) for after in range(min(digits, _MOST_DIGITS) + 1)]
    return [(max(digits - places, 0), min(digits, places))]


def _decimal_text(whole: int, places: int) -> str:
    fraction = rf"(\.\d{{1,{places}}})" if places else "()"
    # Pydantic counts a digit before the point in `0`, and none in `0.0`.
    return rf"(0|[1-9]\d{{0,{whole - 1}}}){fraction}?" if whole else f"0{fraction}"


def _decimal_number(whole: int, places: int) -> Schema:
    schema = _multiples_within(float(f"1e-{places}"), 10**whole)
    return schema if whole else {**schema, "not": {"const": 0}}


def _places(number: Decimal) -> int:
    return max(0, -int(number.normalize().as_tuple().exponent))


def fraction(core: Core) -> Schema:
    expect_only(core)
    text = rf"^-?{_DIGITS}(/[1-9]\d{{0,{_MOST_DIGITS - 1}}}|\.{_DIGITS})?$"
    return any_of([{"type": "string", "pattern": text}, floating({"type": "float"})])


def complex_number(core: Core) -> Schema:
    expect_only(core)
    real = rf"{_DIGITS}(\.{_DIGITS})?"
    return {"type": "string", "pattern": f"^-?{real}(j|[+-]{real}j)?$"}


def byte_size() -> Schema:
    """`pydantic.ByteSize`, whose own pattern takes any word for a unit."""
    text = rf"^{_DIGITS}(\.{_DIGITS})? ?(([kKmMgGtTpPeE][iI]?)?([bB]|bit))?$"
    return any_of([{"type": "string", "pattern": text}, {"type": "integer", "minimum": 0}])
