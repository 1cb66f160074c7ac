"""The backend under SGLang's own grammar code. Its server needs a GPU, so there is none here."""

import argparse
import json
import re
import shlex
from contextlib import contextmanager

import maskwright
import pytest
import torch
import transformers
from sglang.srt.constrained.base_grammar_backend import InvalidGrammarObject, create_grammar_backend
from sglang.srt.parser import answer_frame
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context
from sglang.srt.sampling.grammar_mask import build_grammar_mask, traverse_tree
from sglang.srt.server_args import ServerArgs
from support import MODEL, bits, code_blocks

WIDTH = 49200
END, ONE, TWO, THREE = 2, 33, 34, 35

load_plugins()
tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
tokenizer.add_tokens(["<think>", "</think>"])


@contextmanager
def serving(**options):
    with get_context().override_server_args(grammar_backend="maskwright", **options) as server_args:
        yield create_grammar_backend(server_args, tokenizer, WIDTH, {END})


@pytest.fixture(scope="module")
def backend():
    with serving(constrained_json_disable_any_whitespace=True) as backend:
        yield backend


def compiled(backend, *key, reasoning=False):
    """As the scheduler gets a grammar."""
    value, is_cached = backend.get_cached_or_future_value(key, reasoning)
    if not is_cached:
        value = value.result()
        backend.set_cache(key, value.copy())
    return value


def allowed(*grammars):
    logits = torch.zeros(len(grammars), WIDTH, dtype=torch.bfloat16)
    build_grammar_mask(list(grammars), vocab_size=WIDTH, device="cpu").apply(logits)
    return [row.isfinite().nonzero().flatten().tolist() for row in logits]


def test_the_command_in_the_docs_parses():
    (command,) = code_blocks("hosts/sglang.md", "sh")
    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    assert parser.parse_args(shlex.split(command)[3:]).grammar_backend == "maskwright"


STRUCTURES = [{"begin": "<f>", "schema": {"const": 1}, "end": "</f>"}]


@pytest.mark.parametrize(
    ("kind", "source", "good", "bad"),
    [
        ("json", '{"uniqueItems": true}', "[1,2]", "[1,1]"),
        ("json", "$$ANY$$", "[1,1]", "[1, 1]"),
        ("regex", "a+b", "aab", "aa"),
        ("ebnf", 'root ::= "(" root? ")"', "(())", "(()"),
        ("ebnf", 'start: "(" start? ")"', "(())", "(()"),
        (
            "structural_tag",
            json.dumps({"structures": STRUCTURES, "triggers": ["<f"]}),
            "a <f>1</f>",
            "a <f>2</f>",
        ),
    ],
)
def test_each_kind_of_request(backend, kind, source, good, bad):
    grammar = compiled(backend, kind, source)
    assert not grammar.try_accept_tokens([*tokenizer.encode(bad), END])
    for token in [*tokenizer.encode(good), END]:
        assert token in allowed(grammar)[0]
        grammar.accept_token(token)
    assert grammar.is_terminated() and grammar.current_token == END


def test_requests_that_share_a_cached_grammar_are_independent(backend):
    first, second, third = (compiled(backend, "regex", "12") for _ in range(3))
    second.accept_token(ONE)
    with pytest.raises(ValueError, match="token 35"):
        first.accept_token(THREE)
    assert allowed(first, None, second, third) == [[ONE], list(range(WIDTH)), [TWO], [ONE]]


def test_a_bad_schema_is_an_invalid_grammar(backend):
    grammar = compiled(backend, "json", json.dumps({"pattern": r"(.)\1"}))
    assert isinstance(grammar, InvalidGrammarObject) and "#/pattern" in grammar.error_message


def test_a_draft_tree_is_masked_and_rolled_back(backend):
    grammar = compiled(backend, "regex", "12|31")
    bitmask = grammar.allocate_vocab_mask(WIDTH, 4, "cpu")
    # The root has the children `1` and `3`, and `1` has the child `2`.
    tree = map(torch.tensor, ([1, 3, -1, -1], [-1, 2, -1, -1], [0, ONE, THREE, TWO]))
    traverse_tree(*tree, grammar, bitmask, WIDTH)
    assert [row.nonzero()[0].tolist() for row in bits(bitmask)] == [
        [ONE, THREE],
        [TWO],
        [ONE],
        [END],
    ]
    assert allowed(grammar) == [[ONE, THREE]]


@pytest.mark.parametrize("is_strict", [False, True])
def test_the_grammar_waits_for_the_reasoning_to_end(is_strict):
    with serving(reasoning_parser="qwen3", enable_strict_thinking=is_strict) as backend:
        grammar = compiled(backend, "regex", "1", reasoning=True)
    for token in tokenizer.encode("Let me think.</think>"):
        (options,) = allowed(grammar)
        assert token in options and (END in options) != is_strict
        grammar.accept_token(token)
    assert allowed(grammar) == [[ONE]]


def test_an_operator_sets_options_and_limits(monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_OPTIONS", "source_bytes=20 whitespace=compact cache_bytes=1000")
    with serving() as backend:
        assert not compiled(backend, "json", "true").try_accept_tokens(tokenizer.encode("[ 1"))
        assert "source_bytes" in compiled(backend, "regex", "a" * 21).error_message


def test_the_cache_charges_a_grammar_by_its_size(backend):
    charges = []
    for count in (1, 8000):
        before = backend.cache_size_bytes
        compiled(backend, "json", json.dumps({"enum": [f"item {n}" for n in range(count)]}))
        charges.append(backend.cache_size_bytes - before)
    assert charges[0] < backend.NOMINAL_GRAMMAR_BYTES < charges[1]
    # A parser is charged for the cache that it may come to fill.
    cache_bytes = int(re.search(r"cache_bytes: (\d+)", repr(maskwright.Limits()))[1])
    assert 0 < compiled(backend, "ebnf", 'root ::= "a"').memory_size_bytes() - cache_bytes < 2**20


@pytest.mark.parametrize(
    ("kind", "source"),
    [("json", '{"type": "string"}'), ("regex", '"[^"]*"'), ("ebnf", r'root ::= "\"" [^"]* "\""')],
)
def test_an_answer_is_framed_by_tokens_that_it_cannot_hold(monkeypatch, kind, source):
    # SGLang's own frame, with ordinary tokens of this tokenizer in the place of Inkling's.
    names = ["<|message_model|>", "<|content_thinking|>", "<|content_text|>", "<|end_message|>"]
    words = tokenizer.convert_tokens_to_ids(["model", "think", "text", "end"])
    for name, token in zip(names, words, strict=True):
        monkeypatch.setitem(answer_frame.INKLING_SPECIAL_TOKEN_IDS, name, token)
    model, think, text, end = words
    frame = answer_frame.InklingAnswerFrame()
    with serving() as backend:
        backend.reserve_framing_tokens(words)
        grammar = backend.compile_framed_grammar(
            compiled(backend, kind, source),
            lambda content: frame.structural_tag(
                content, in_answer_block=False, max_think_tokens=2
            ),
        )
    (quote,) = tokenizer.encode('"')
    assert grammar.try_accept_tokens([model, think, ONE, TWO]) and allowed(grammar) == [[end]]
    assert grammar.try_accept_tokens([end, model, text, quote, ONE])
    assert end not in allowed(grammar)[0]
    assert grammar.try_accept_tokens([quote, end, END]) and grammar.is_terminated()
