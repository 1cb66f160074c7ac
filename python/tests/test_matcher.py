"""The matcher's Python surface, and what it does with bad input."""

import array
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import maskwright as mw
import numpy as np
import pytest
from maskwright import Grammar, Matcher, Vocabulary
from support import BYTES, END, allowed, bits, code_blocks, random_text, run_examples

TOKENS = [b"a", b"b", b"ab", b"<s>", b"</s>", b"<", b"s>", b"s", b">"]
SMALL = Vocabulary.from_bytes(TOKENS, eos_token_ids=[4], special_token_ids=[3], size=40)


def test_a_walk_with_a_fork_and_a_rollback():
    matcher = Matcher(SMALL, Grammar.regex("ab+(<s>)?"))
    assert allowed(SMALL, matcher) == [0, 2]
    assert matcher.validate_tokens([2, 3, 3]) == 2 and not matcher.accept_token(39)
    assert matcher.validate_tokens([2, 5, 4]) == 2
    assert matcher.accept_token(np.int64(2)) and matcher.is_complete
    fork = matcher.fork()
    assert fork.accept_token(4) and fork.is_finished and not matcher.is_finished
    assert allowed(SMALL, matcher) == [1, 3, 4, 5]
    fork.rollback(2)
    assert allowed(SMALL, fork) == [0, 2]


def test_a_budget_closes_the_output():
    matcher = Matcher(SMALL, Grammar.regex("a+b"), max_tokens=3)
    assert matcher.accept_token(0) and allowed(SMALL, matcher) == [1, 2]
    assert matcher.budget_shaped
    with pytest.raises(mw.BudgetError, match="needs 2 tokens"):
        Matcher(SMALL, Grammar.regex("a+b"), max_tokens=1)


def test_end_tokens_for_one_request_replace_the_others():
    vocabulary = SMALL.with_eos_token_ids([1])
    matcher = Matcher(vocabulary, Grammar.regex("a[ab]*"))
    assert matcher.accept_token(0) and allowed(vocabulary, matcher) == [0, 1, 2]
    assert matcher.accept_token(1) and matcher.is_finished
    assert SMALL.with_eos_token_ids({4}) is SMALL
    with pytest.raises(mw.VocabularyError, match="0x62"):
        Matcher(vocabulary, Grammar.regex("b"))


def test_any_int32_buffer_takes_a_mask():
    matcher, words = Matcher(SMALL, Grammar.regex("ab")), array.array("i", [-1] * 3)
    matcher.fill_bitmask(words)
    assert words.tolist() == [0b101, 0, 0]
    rows = np.full((4, 2), -1, dtype=np.int32)
    matcher.fill_bitmask(rows[::-2], 1)
    assert rows[:, 0].tolist() == [-1, 0b101, -1, -1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: m.accept_token(40), mw.ArgumentError, "token 40 is outside"),
        (lambda m: m.accept_token(-1), mw.ArgumentError, "token id is -1"),
        (lambda m: m.accept_token(1 << 70), mw.ArgumentError, "out of range"),
        (lambda m: m.accept_token("a"), TypeError, "integer"),
        (lambda m: m.validate_tokens([1, 99]), mw.ArgumentError, "token 99"),
        (lambda m: m.rollback(2), mw.ArgumentError, "only 1"),
        (lambda m: m.fill_bitmask(np.zeros(2, np.float32)), TypeError, "int32"),
        (lambda m: m.fill_bitmask(np.zeros(2, np.int64)), TypeError, "int32"),
        (lambda m: m.fill_bitmask(np.zeros(2, ">i4")), TypeError, "int32"),
        (lambda m: m.fill_bitmask([0, 0]), TypeError, "writable array"),
        (lambda m: m.fill_bitmask(np.frombuffer(bytes(8), np.int32)), TypeError, "writable"),
        (lambda m: m.fill_bitmask(np.zeros(1, np.int32)), mw.ArgumentError, "needs 2"),
        (lambda m: m.fill_bitmask(np.zeros(4, np.int32)[::2]), mw.ArgumentError, "contiguous"),
        (lambda m: m.fill_bitmask(np.zeros((1, 2), np.int32), 1), mw.ArgumentError, "row 1"),
        (lambda m: m.fill_bitmask(np.zeros((1, 1, 2), np.int32)), mw.ArgumentError, "dimensions"),
    ],
)
def test_a_bad_call_changes_nothing(call, error, words):
    matcher = Matcher(SMALL, Grammar.regex("ab"))
    matcher.accept_token(0)
    with pytest.raises(error, match=words):
        call(matcher)
    assert allowed(SMALL, matcher) == [1]


@pytest.mark.parametrize(
    ("schema", "error", "pointer"),
    [
        ('{"type": ', mw.GrammarSyntaxError, None),
        ({"items": {"type": "text"}}, mw.InvalidGrammarError, "#/items/type"),
        ({"items": {"pattern": r"(.)\1"}}, mw.UnsupportedError, "#/items/pattern"),
        ({"$ref": "#/$defs/missing"}, mw.UnresolvedReferenceError, "#/$ref"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, mw.UnsatisfiableError, "#"),
        ({"const": float("nan")}, mw.InvalidGrammarError, None),
        ({"const": {1, 2}}, mw.InvalidGrammarError, None),
    ],
)
def test_a_bad_schema_is_refused_with_its_place(schema, error, pointer):
    with pytest.raises(error) as raised:
        Grammar.json_schema(schema)
    assert (raised.value.pointer or "").startswith(pointer or "")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Grammar.regex("é("), mw.GrammarSyntaxError, "at byte 2"),
        (lambda: Grammar.regex("((a))", limits=mw.Limits(nesting=1)), mw.LimitError, "nests"),
        (lambda: Grammar.choice([]), mw.UnsatisfiableError, "nothing to choose"),
        (lambda: Grammar.choice("yes"), TypeError, "list of strings"),
        (lambda: Grammar.json_schema(7), TypeError, "JSON text"),
        (lambda: Grammar.json_schema({}, whitespace="none"), mw.ArgumentError, "compact"),
        (lambda: Grammar.json_schema({}, strict=True), TypeError, "strict"),
        (lambda: Vocabulary.from_bytes([b"a"], eos_token_ids=[]), mw.VocabularyError, "no end"),
        (lambda: Vocabulary.from_bytes([b"a"], eos_token_ids=[1]), mw.VocabularyError, "outside"),
        (lambda: Vocabulary.from_bytes(["a"], eos_token_ids=[0]), TypeError, "bytes"),
        (lambda: mw.generate(object(), "", Grammar.regex("a")), TypeError, "transformers"),
    ],
)
def test_other_bad_input_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_threads_share_a_grammar_and_a_vocabulary():
    pattern = r"(\w{1,5}@[a-f]+, ){2,6}end"
    shared = Grammar.regex(pattern)
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda seed: random_text(shared, seed), range(40)))
    assert texts == [random_text(Grammar.regex(pattern), seed) for seed in range(40)]
    assert Matcher(BYTES, shared).validate_tokens([*texts[0].encode(), END]) > len(texts[0])


def test_importing_loads_no_large_library():
    code = "import sys, maskwright; print(*{'numpy', 'pydantic', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


@pytest.mark.parametrize(
    "page", ["json-schema.md", "limits.md", "python.md#A decoding loop", "regex.md"]
)
def test_the_examples_in_the_docs(page):
    run_examples(page)


def test_the_readmes_loop():
    # Its first example needs transformers, and runs with that host's tests.
    variables = {}
    exec(code_blocks("../README.md", "python")[1], variables)
    vocabulary, mask = variables["vocabulary"], bits(variables["bitmask"])[0]
    first = {vocabulary.token_bytes(token).strip()[:1] for token in mask.nonzero()[0]}
    assert first == {b"", b"["}


def test_an_output_has_its_own_end_tokens():
    matcher = Matcher(BYTES, Grammar.regex("[1-3]+"), eos_token_ids=[ord("3")])
    assert allowed(BYTES, matcher) == list(b"12") and matcher.eos_token_ids == [ord("3")]
    assert matcher.accept_token(ord("1")) and allowed(BYTES, matcher) == list(b"123")
    assert matcher.accept_token(ord("3")) and matcher.is_finished


def test_the_mask_without_the_budget_shows_what_the_limit_removes():
    matcher, bitmask = Matcher(BYTES, Grammar.regex("1+"), max_tokens=2), mw.allocate_bitmask(BYTES)
    assert matcher.accept_token(ord("1")) and matcher.is_near_limit
    matcher.fill_bitmask_without_budget(bitmask)
    assert np.flatnonzero(bits(bitmask)).tolist() == [ord("1"), END]
    assert allowed(BYTES, matcher) == [END]


def test_a_row_is_found_in_any_view_of_an_array():
    matcher, words = Matcher(BYTES, Grammar.regex("1")), BYTES.mask_words
    for dtype in (np.int32, np.uint32):
        whole = np.zeros((6, words + 2), dtype)
        matcher.fill_bitmask(whole[::-2, 1:-1], 1)
        assert np.argwhere(whole).tolist() == [[3, 1 + ord("1") // 32]]


def test_many_strings_are_one_choice():
    grammar = Grammar.alternatives([*(f"item {n}" for n in range(20_000)), Grammar.regex("x+")])
    assert [grammar.check(text) is None for text in ("item 19999", "xx", "item 01")] == [1, 1, 0]
    assert Grammar.sequence(["a", "b", Grammar.regex("x+"), "c", ""]).check("abxxc") is None


def test_other_threads_run_during_a_slow_step():
    words = ["".join(letters).encode() for letters in itertools.product("abcdefgh", repeat=5)]
    tokens = [*(bytes([byte]) for byte in range(256)), b"", *words]
    vocabulary = mw.Vocabulary.from_bytes(tokens, eos_token_ids=[END])
    bitmask, turns, is_over = mw.allocate_bitmask(vocabulary), [], threading.Event()

    def take_turns():
        while not is_over.wait(0.0001):
            turns.append(None)

    def step_gives_a_turn(count):
        matcher = Matcher(vocabulary, Grammar.regex(f"([a-d][a-h]{{{count}}})*"))
        before = len(turns)
        matcher.fill_bitmask(bitmask)
        return len(turns) > before

    # The interpreter then never takes the GIL away by itself.
    interval, other = sys.getswitchinterval(), threading.Thread(target=take_turns)
    sys.setswitchinterval(1000)
    other.start()
    try:
        assert any(map(step_gives_a_turn, range(1, 500)))
    finally:
        is_over.set()
        other.join()
        sys.setswitchinterval(interval)
