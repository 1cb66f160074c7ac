"""Limits are set from Python, and values that only Python can make are refused like texts."""

import pickle
from functools import reduce
from typing import Any

import pytest
from maskwright import ArgumentError, Grammar, LimitError, Limits, Matcher, allocate_bitmask
from maskwright._native import option_names
from maskwright.hosts._serving import RequestMatcher, compile_request, operator_options
from support import BYTES, END, allowed, bits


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


SOURCES = {
    "json_schema": '{"const": 123}',
    "regex": "123",
    "choice": ["123"],
    "gbnf": 'root ::= "123"',
    "lark": 'start: "123"',
    "gbnf_or_lark": 'root ::= "123"',
    "structural_tag": {
        "type": "structural_tag",
        "format": {"type": "const_string", "value": "123"},
    },
}
LIMITS = [name for name, is_limit in option_names() if is_limit]


@pytest.mark.parametrize("kind", SOURCES)
def test_every_limit_reaches_every_kind(kind: str) -> None:
    make, ample = getattr(Grammar, kind), dict.fromkeys(LIMITS, 100_000)
    assert make(SOURCES[kind], **ample).check("123") is None
    assert make(SOURCES[kind], limits=Limits(**ample)).check("123") is None
    with pytest.raises(LimitError):
        make(SOURCES[kind], source_bytes=2, limits=Limits(**ample))
    for name in LIMITS:
        assert f"{name}: 12345" in repr(Limits(**{name: 12345}))


def test_a_wrong_option_says_what_would_be_right() -> None:
    with pytest.raises(TypeError, match="step_work"):
        Grammar.regex("a", step_wrok=1)
    with pytest.raises(TypeError, match="not a limit"):
        Limits(lenient=True)
    with pytest.raises(ArgumentError, match="compact"):
        Grammar.json_schema({}, whitespace="none")
    with pytest.raises(ArgumentError, match="whole number"):
        Grammar.choice(["a"], nesting=-1)


def test_an_operator_sets_limits_for_the_plugins(monkeypatch: pytest.MonkeyPatch) -> None:
    settings = " ".join(f"{name}=100000" for name in LIMITS)
    monkeypatch.setenv("MASKWRIGHT_OPTIONS", f"{settings} source_bytes=2")
    assert compile_request("choice", ("a",), **operator_options()).check("a") is None
    with pytest.raises(LimitError):
        compile_request("choice", ("abc",), **operator_options())
    monkeypatch.setenv("MASKWRIGHT_OPTIONS", "step_wrok=1")
    with pytest.raises(ArgumentError, match=r"MASKWRIGHT_OPTIONS.*step_work"):
        operator_options()


def test_the_plugins_read_lark_as_llguidance_does() -> None:
    assert compile_request("grammar", "start: /<|<=/", dialect="draft7").check("<=") is None
    assert compile_request("grammar", "start: /<|<=/", dialect="lark").check("<=") is not None


def test_a_plugins_failed_step_never_passes_for_an_ending() -> None:
    class Failing:
        """A complete text whose next mask reaches a limit."""

        eos_token_ids, is_finished = (END,), False

        def fork(self) -> Any:
            return self

        def fill_bitmask(self, *_: Any) -> None:
            raise LimitError("too much work")

        def accept_token(self, _: int) -> bool:
            return True

        def rollback(self, _: int) -> None: ...

    output, bitmask = RequestMatcher(Failing()), allocate_bitmask(BYTES)
    output.fill(bitmask, 0)
    assert bits(bitmask)[0].nonzero()[0].tolist() == [END] and not output.accept_all([END])


def test_a_step_at_its_limit_raises_and_can_be_rolled_back() -> None:
    matcher = Matcher(BYTES, Grammar.regex("wyz|wyx" + "a?" * 2000 + "!", step_work=1000))
    assert all(matcher.accept_token(byte) for byte in b"wy")
    with pytest.raises(LimitError, match="step_work"):
        allowed(BYTES, matcher)
    matcher.rollback(1)
    assert allowed(BYTES, matcher) == [ord("y")]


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
