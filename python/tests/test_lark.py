"""Lark grammars against Python's `lark`."""

import itertools
import random
import re

import lark
import pytest
from maskwright import Grammar, UnsatisfiableError
from walking import walk

TEXTS = ["".join(text) for length in range(5) for text in itertools.product("ab ", repeat=length)]
COMMON = """DIGIT HEXDIGIT INT SIGNED_INT DECIMAL FLOAT SIGNED_FLOAT NUMBER SIGNED_NUMBER
    ESCAPED_STRING LCASE_LETTER UCASE_LETTER LETTER WORD CNAME WS_INLINE WS CR LF NEWLINE
    SH_COMMENT CPP_COMMENT C_COMMENT SQL_COMMENT"""


def parses(parser: lark.Lark, text: str) -> bool:
    try:
        parser.parse(text)
    except lark.LarkError:
        return False
    except RuntimeError as error:
        # lark has matched the text in two ways, and cannot build one tree of them.
        assert "multiple start symbol items" in str(error)
    return True


def random_regex(chance: random.Random, depth: int = 2) -> str:
    if depth == 0:
        return chance.choice(["a", "b", "[ab]", ".", " ", "ab"])
    left, right = random_regex(chance, depth - 1), random_regex(chance, chance.randrange(depth))
    repeat = chance.choice(["*", "+", "?", "*?", "+?", "??", "{1,2}"])
    look = chance.choice([f"(?={right})", f"(?!{right})", r"\b", "(?<!a)", "$"])
    forms = [left + right, f"(?:{left}|{right})", f"{left}(?:{right}){repeat}", f"(?:{left})+"]
    return chance.choice([*forms, *forms, left + look])


def random_grammar(chance: random.Random) -> str:
    def item() -> str:
        name = chance.choice(["A", "A", "B", "B", "C", '"a"', '"b"', "rest"])
        return name + chance.choice(["", "", "", "?", "+", "*"])

    def branch() -> str:
        return " ".join(item() for _ in range(chance.randint(1, 3)))

    ignore = chance.choice(["", "", '%ignore " "', "%ignore / +/", "%ignore / b?/"])
    return (
        f'start: {branch()}\nrest: {branch()} | B\nC: A | "ba" | B "a"\n'
        f"A: /{random_regex(chance)}/\nB: /{random_regex(chance, 1)}/\n{ignore}\n"
    )


@pytest.mark.parametrize("seed", range(100))
def test_random_grammars_have_the_language_that_lark_parses(seed: int) -> None:
    source = random_grammar(random.Random(seed))
    try:
        parser = lark.Lark(source, parser="earley", lexer="dynamic")
    except lark.GrammarError:
        pytest.skip("lark refuses a rule with two equal expansions")
    expected = [text for text in TEXTS if parses(parser, text)]
    try:
        grammar = Grammar.lark(source)
    except UnsatisfiableError:
        assert expected == [], source
        return
    assert [text for text in TEXTS if grammar.check(text) is None] == expected, source
    for walk_seed in range(3):
        assert parses(parser, walk(grammar, walk_seed, 16)), source


@pytest.mark.parametrize("name", COMMON.split())
def test_common_terminals_match_as_in_lark(name: str) -> None:
    source = f"start: {name}\n%import common.{name}"
    grammar = Grammar.lark(source)
    pattern = re.compile(lark.Lark(source).get_terminal(name).pattern.to_regexp())
    chance = random.Random(name)
    for seed in range(150):
        text = list(walk(grammar, seed, 10))
        for _ in range(seed % 3):
            at = chance.randint(0, len(text))
            text[at : at + chance.randint(0, 1)] = chance.choice(
                ['"', "\\", "\n", "*/", *"1.e-_ é"]
            )
        changed = "".join(text)
        match = pattern.match(changed)
        assert (grammar.check(changed) is None) == bool(match and match.end() == len(changed))
