"""Grammars with `_INDENT` and `_DEDENT`, against `lark` with its `Indenter`."""

import itertools
import os
import random

import lark
import pytest
from lark.indenter import PythonIndenter
from maskwright import Grammar
from walking import walk

SCALE = int(os.environ.get("MASKWRIGHT_TEST_SCALE", "1"))

TREE = r"""
start: node+
node: "a" _NEWLINE [_INDENT node+ _DEDENT]
_NEWLINE: /\n */
%declare _INDENT _DEDENT
"""
# Blocks that may be empty or lack their last line break, and brackets.
BLOCKS = r"""
start: (_NEWLINE | item)*
item: value (_NEWLINE | block)?
block: _NEWLINE _INDENT item* _DEDENT
value: "a" | "(" value* ")"
_NEWLINE: /(\n[\t ]*)+/
%ignore " "
%declare _INDENT _DEDENT
"""
CODE = r"""
start: (_NEWLINE | statement)*
statement: simple | "if" value ":" suite ["else" ":" suite]
simple: NAME ["=" value] _NEWLINE
suite: simple | _NEWLINE _INDENT statement+ _DEDENT
value: NAME | DEC_NUMBER | FLOAT_NUMBER | STRING | "[" [value ("," value)*] "]" | value "in" value
%import python (NAME, DEC_NUMBER, FLOAT_NUMBER, STRING, _NEWLINE)
%ignore /[\t ]+/
%ignore /\\\n/
%declare _INDENT _DEDENT
"""
CODE_LINES = [
    *["if x:", "if x:", "else:", "x", "x = 1", "x = [1,", "2]", "# note", "", "if x: y"],
    *["ifx:", "if = 1", "x = 1in y", "x = y in'z'", "x = \\", "x = yin y", "x = 1.e5"],
]


def oracle(source: str, lexer: str = "basic") -> lark.Lark:
    parser = "earley" if lexer == "basic" else "lalr"
    return lark.Lark(source, parser=parser, lexer=lexer, postlex=PythonIndenter())


def parses(parser: lark.Lark, text: str) -> bool:
    try:
        parser.parse(text)
    # The Indenter itself fails on a stray bracket, and on a last comment with no line break.
    except (lark.LarkError, AssertionError, IndexError):
        return False
    return True


@pytest.mark.parametrize(
    ("source", "pieces", "longest"),
    [(TREE, ["a\n", " ", "\n", "a"], 6), (BLOCKS, ["a", "\n", " ", "\t", "(", ")"], 5)],
)
def test_every_short_text_is_judged_as_lark_judges_it(
    source: str, pieces: list[str], longest: int
) -> None:
    grammar, parser = Grammar.lark(source), oracle(source)
    for length in range(longest + 1):
        for text in map("".join, itertools.product(pieces, repeat=length)):
            assert (grammar.check(text) is None) == parses(parser, text), repr(text)


def test_random_programs_are_judged_as_lark_judges_them() -> None:
    grammar, parser, chance = Grammar.lark(CODE), oracle(CODE), random.Random(0)
    longest = 0
    for _ in range(40 * SCALE):
        text = ""
        for _ in range(30):
            blanks = chance.choice(["", "", " ", "  ", "    ", "\t", " " * 8, " \t"])
            longer = text + blanks + chance.choice(CODE_LINES) + "\n"
            mismatch = grammar.check(longer)
            assert (mismatch is None) == parses(parser, longer), repr(longer)
            # A text that only lacks its end is worth going on with.
            if mismatch is None or mismatch.offset == len(longer):
                text = longer
        longest = max(longest, text.count("\n"))
    assert longest > 10


@pytest.mark.parametrize("source", [TREE, BLOCKS, CODE])
def test_random_outputs_parse(source: str) -> None:
    grammar, parser = Grammar.lark(source), oracle(source)
    for seed in range(30 * SCALE):
        text = walk(grammar, seed, 40, stop=0.02)
        assert parses(parser, text), repr(text)


def test_terminals_that_are_never_expected_together_do_not_compete() -> None:
    source = r"""
start: entry+
entry: KEY ":" (VALUE _NEWLINE | _NEWLINE _INDENT entry+ _DEDENT)
KEY: /[a-z][a-z_]*/
VALUE: /[^\n]+/
_NEWLINE: /(\n *)+/
%declare _INDENT _DEDENT
"""
    text = "tea:\n  kind:green: loose\n  cups:2\nmilk:no\n"
    assert parses(oracle(source, "contextual"), text)
    assert Grammar.lark(source).check(text) is None
