"""Limits are set from Python, and values that only Python can make are refused like texts."""

import pickle
from functools import reduce
from typing import Any

import pytest
from maskwright import Grammar, LimitError, Limits, Matcher
from support import BYTES, allowed


def nest(depth: int, width: int) -> Any:
    return reduce(lambda inner, _: {"allOf": [inner] * width}, range(depth), {"minLength": 1})


@pytest.mark.parametrize(
    "limits",
    [
        Limits(source_bytes=20),
        Limits(nesting=2),
        Limits(automaton_states=3),
        Limits(compile_work=9),
    ],
)
def test_each_limit_on_compiling_can_be_lowered(limits: Limits) -> None:
    schema = {"items": {"not": {"pattern": "^(?=.*b)[a-c]{8}$"}}}
    Grammar.json_schema(schema)
    with pytest.raises(LimitError):
        Grammar.json_schema(schema, limits=limits)


def test_a_step_at_its_limit_raises_and_can_be_rolled_back() -> None:
    matcher = Matcher(
        BYTES, Grammar.json_schema({"uniqueItems": True}, limits=Limits(step_work=900))
    )
    assert all(matcher.accept_token(byte) for byte in b"[[1],[2],")
    with pytest.raises(LimitError, match="step_work"):
        allowed(BYTES, matcher)
    matcher.rollback(1)
    assert ord("]") in allowed(BYTES, matcher)


def test_a_deep_dict_and_a_dict_of_aliases_are_refused() -> None:
    with pytest.raises(LimitError, match="nested"):
        Grammar.json_schema(nest(100_000, 1))
    with pytest.raises(LimitError, match="repeats"):
        Grammar.json_schema(nest(30, 9))
    with pytest.raises(LimitError, match="repeats"):
        Grammar.json_schema({"enum": ["a" * 100_000] * 100_000})
    assert Grammar.json_schema(nest(3, 9)).check('""') is not None


def test_a_vocabulary_keeps_its_limits_and_its_masks() -> None:
    forgetful = pickle.loads(pickle.dumps(BYTES.with_limits(Limits(cache_bytes=0))))
    assert "cache_bytes: 0" in repr(forgetful.__reduce__())
    assert allowed(forgetful, Matcher(forgetful, Grammar.regex("[a-c]+"))) == list(b"abc")
